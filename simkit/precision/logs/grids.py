"""Finds the grid that one column of logged numbers lies on.

`examine` asks whether it is float32's own. A number *fits* if it is what some float32 gives when
printed to as many digits. Any number fits when its last digit is coarser than float32's spacing,
so only finer ones are witnesses. A float64 then fits by luck, with a chance of the last digit over
the spacing. But round numbers lie on every grid, and are no witnesses however many there are.

An offset or a scale takes the numbers off float32's grid, but leaves them evenly spaced.
`lattice_steps` looks for any such lattice, a few dozen rows at a time.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from simkit.common.compiling import kernel
from simkit.precision.floats import spacing
from simkit.space.transforms import Floats

_SAMPLE = 1500  # Numbers looked at on each axis.
_DIGITS = np.arange(1, 15)[:, None]  # Parsers and spreadsheets may change any later one.
_ENOUGH_BITS = 30  # Luck of one in a billion.
ROUND_GRID = 1 / 16  # People choose halves and quarters, but nothing much finer.
_WINDOWS = (64, 512, 4096)  # Rows. The longer ones are for motion too steady to show a lattice.
_FINEST = 2.03  # In last digits. At 2 or under, any two numbers fit some pair of lattice points.
_LEAPS = 20_000  # The most that `coarsest_lattice` takes in one window.
# What a window is. Its numbers fit no lattice; or they fit one because a formula made them, or
# perhaps from rounding, or surely so.
_NO_FIT, _FORMULA, _SUSPECT, _ROUNDED = range(4)


class Digits(NamedTuple):
    """What the digits of one column show."""

    on_grid: bool | None  # Whether it holds float32 values. None where the digits cannot tell.
    fits: bool  # Whether it may.
    why: str
    printed: float  # The worth of the last digit, far out; 0 if the numbers never change.


def remainder(values: Any, unit: Any = 1) -> Any:
    """How far each of `values` is from the nearest whole number of `unit`."""
    return np.abs(values - np.rint(values / unit) * unit)


def last_digit(values: Floats) -> Floats:
    """What the last significant decimal digit of each of `values` is worth. None may be 0."""
    units = 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - _DIGITS)
    counts = values / units
    whole = remainder(counts) <= 1e-15 * np.abs(counts)
    whole[-1] = True
    return np.maximum(units[whole.argmax(axis=0), np.arange(len(values))], 4e-16)


def resolution(values: Floats) -> float:
    """The last digit to which the largest of `values` are printed; 0 if they never change."""
    sample = _sample(values)
    if len(sample) < 2:
        return 0.0
    # Some end in zeros, and some were printed in full, so take a digit near the middle.
    largest = sample[np.argsort(np.abs(sample))[-max(len(sample) // 5, 10) :]]
    return float(np.sort(last_digit(largest))[int(0.4 * (len(largest) - 1))])


def printing_blur(values: Floats) -> Floats:
    """How wide a span of numbers prints as each of `values`, by decimals or significant digits."""
    sample = _sample(values)
    if not len(sample):
        return np.zeros(len(values))
    if any(float(f"{value:.15g}") != value for value in sample[:: len(sample) // 20 + 1]):
        return 2 * np.spacing(np.abs(values))  # Every digit is there.

    def decade(numbers: Floats) -> Floats:
        return 10.0 ** np.floor(np.log10(np.maximum(np.abs(numbers), 1e-30)))

    digits = last_digit(sample)
    return np.maximum(digits.min(), (digits / decade(sample)).min() * decade(values))


def is_irregular(values: Floats, quantum: Any) -> bool:
    """Whether `values` stray from a smooth curve by about a `quantum`, as rounded ones do."""
    kinks = np.abs(np.diff(values, 3)) > 0.5 * np.broadcast_to(quantum, len(values))[3:]
    return bool(kinks.sum() > max(8, 0.03 * np.count_nonzero(np.diff(values))))


def witnesses(values: Floats) -> tuple[bool | None, Floats]:
    """Whether `values` lie on float32's grid, round or not, and those of them that can tell."""
    sample = _sample(values)
    if len(sample) < 2:  # A constant may have been typed as 0.1f in any engine.
        return None, sample
    digit = last_digit(sample)
    # With d decimals, one number in 5^d lies just half a digit from the grid, and fits too.
    chance = 1.002 * digit / spacing(sample) + np.where(digit < 1, digit ** np.log10(5), 0)
    sample, chance = sample[chance < 1], chance[chance < 1]
    missed, expected = _misses(sample), (1 - chance).sum()  # How many do miss, and float64's would.
    if missed >= max(3, 0.3 * expected):
        return False, sample
    proven = missed <= 0.01 * expected and -np.log2(chance).sum() >= _ENOUGH_BITS
    return (True if proven else None), sample


def examine(column: Any, row_hz: float | None) -> Digits:
    """Whether one axis of a position holds float32 values. It has `row_hz` rows a second."""
    values = column.astype(float)
    printed = resolution(values)
    if column.dtype == np.float32:
        return Digits(True, True, "the table's columns are themselves float32", printed)
    on_grid, tested = witnesses(values)
    if on_grid is None:
        why = "the digits are too few or too round" if printed else "nothing moves"
    elif not on_grid:
        why = "the numbers lie between float32's values, and on no other lattice"
    elif _is_round(values, tested, row_hz):
        on_grid, why = None, "the numbers lie on float32's grid, but are round, as on any grid"
    else:
        why = f"{len(tested):,} numbers tested are printed finer than float32's grid, yet lie on it"
    sample = _sample(values)
    return Digits(on_grid, _misses(sample) <= 0.01 * len(sample), why, printed)


def _misses(sample: Floats) -> int:
    """How many of these numbers no float32 prints as."""
    return int((np.abs(sample - sample.astype(np.float32)) > 0.501 * last_digit(sample)).sum())


def _sample(values: Floats) -> Floats:
    """Different values, from all along. Rows are drawn by lot, since a stride could be a period."""
    if len(values) > _SAMPLE:
        values = values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]
    return np.unique(values[np.abs(values) > 1e-30])


def _is_a_formula(values: Floats) -> bool:
    """Whether only printing parts `values` from a parabola, which may keep step with a grid."""
    parts = [part[:100] for part in np.array_split(values, np.clip(len(values) // 100, 1, 5))]
    return all(
        _off_a_parabola(part - part[0]) <= 0.7 * resolution(part) + 1e-14 * np.abs(part).max()
        for part in parts
    )


def _is_round(values: Floats, tested: Floats, row_hz: float | None) -> bool:
    """Whether a float64 engine could have been given round numbers, and so stayed on the grid."""
    tested, stored = (v.astype(np.float32).astype(float) for v in (tested, values))
    places = tested / spacing(tested)
    mostly_even = (places % 2 != 0).mean() < 0.35  # Rounding makes half of them odd.
    if (places % 32 != 0).mean() < 0.6:  # The last bits lie idle: it is some coarser grid.
        return True
    coarse = not (tested % ROUND_GRID).any()
    if is_irregular(stored, spacing(stored)):
        return (coarse and mostly_even) or _is_a_formula(values)
    if (mostly_even and (coarse or row_hz is None)) or (coarse and row_hz is None):
        return True
    # The motion is steady. A float32 engine rounds its step to something that nobody would type.
    steps = np.abs(np.diff(stored))
    steps = steps[steps > 0]
    cents = steps * (row_hz or 60) * 100
    typed = (remainder(cents) < 1e-6) | (np.frexp(steps)[0] == 0.5)
    changes = np.abs(np.diff(steps))  # Under a round acceleration, no step need be round.
    if not len(changes):
        return True
    usual = np.median(changes)
    return bool(typed.mean() > 0.5 or (usual > 0 and (changes == usual).mean() > 0.5))


def lattice_steps(
    values: Floats, blurs: Floats, gaps: Floats, cuts: Any, wanted: Any, enough: float, metre: float
) -> tuple[Floats, Floats, bool]:
    """At each row, the step of the lattice that `values` are seen on, or 0, and the most that an
    unseen one's can be. Last, whether the motion is nearly all steady, and so could hide any.

    `blurs` is how wide a span of numbers prints as each value. `gaps` (2, n - 1) holds two readings
    of the time between rows. No window spans a row in `cuts`, and only those with a row that is
    `wanted` are looked at. A step under `enough` is looked for only briefly. `metre` is one metre,
    in the unit of `values`.
    """
    seen, unsettled = np.zeros(len(values)), np.ones(len(values), bool)
    for rows in _WINDOWS:
        spans = itertools.pairwise([0, *cuts, len(values)])
        # The last window of a span takes the rows that are left over.
        firsts = np.concatenate([np.arange(a, max(b - rows, a) + 1, rows) for a, b in spans])
        sizes = np.diff(firsts, append=len(values))
        steps, kinds = _scan(values, blurs, gaps, firsts, firsts + sizes, wanted, enough)
        if rows == _WINDOWS[0]:
            formula, doubts = kinds == _FORMULA, np.maximum.reduceat(blurs, firsts) / sizes
            hidden = np.maximum(*(_binary_step(steps, doubts, enough, m) for m in (1, metre)))
            most = np.maximum(np.repeat(np.where(formula, hidden, steps), sizes), _FINEST * blurs)
            most[np.repeat(steps == 0, sizes)] = 0
            strides = np.abs(np.diff(values))
            steady = formula & (steps > 0.4 * np.median(strides[strides > 0]))
            is_steady = steady.sum() > 4 * np.count_nonzero(steps[kinds == _NO_FIT])
        # A lattice of tenths or hundredths is printing again, done before the offset.
        decades = np.log10(np.maximum(steps, 1e-300))
        rounded = (kinds == _ROUNDED) & (remainder(decades) > 1e-4)
        seen = np.where(np.repeat(rounded, sizes) & unsettled, np.repeat(steps, sizes), seen)
        unsettled &= np.repeat((kinds == _FORMULA) | (kinds == _SUSPECT), sizes)
        wanted = wanted & np.repeat(kinds == _SUSPECT, sizes)
        if not wanted.any():
            break
    return seen, np.where(seen > 0, 0, most), is_steady


def _binary_step(strides: Floats, doubts: Floats, enough: float, unit: float) -> Floats:
    """The coarsest step, a power of two times `unit`, that each of `strides` is a multiple of.

    A float32 sum at a steady speed never kinks, but it adds a whole number of such steps. Each
    stride is known to its doubt. It is 0 where any such step would be too fine to matter.
    """
    finest = unit * 2.0 ** math.floor(math.log2(4 * enough / unit))
    counts = np.rint(np.minimum(strides / finest, 2.0**60)).astype(np.int64)
    is_multiple = np.abs(strides - counts * finest) <= 2 * doubts + 1e-9 * finest
    lowest_bit = counts & -counts
    return np.where(is_multiple, lowest_bit * finest, 0)


@kernel
def _scan(
    values: Floats, blurs: Floats, gaps: Floats, firsts: Any, ends: Any, wanted: Any, enough: float
) -> tuple[Floats, Any]:
    """The step and the kind of each window that has a `wanted` row. A still one has no step."""
    steps, kinds = np.zeros(len(firsts)), np.zeros(len(firsts), np.int64)
    for n in range(len(firsts)):
        first, end = firsts[n], ends[n]
        moved, blur = values[first:end] - values[first], 1.001 * blurs[first:end].max()
        span = moved.max() - moved.min()
        if span == 0 or not wanted[first:end].any():
            continue
        # Coarse digits leave only short leaps, and a long log of them gets no more time in all.
        patience = _LEAPS if blur < enough / 2 else min(_LEAPS, _LEAPS * 500 // len(firsts))
        steps[n], fits = coarsest_lattice(moved, blur, enough, patience)
        if fits:
            places = np.rint(moved / steps[n])
            kinds[n] = _judge(places, gaps[:, first : end - 1], steps[n] / blur)
            if kinds[n] != _FORMULA and _off_a_parabola(moved) <= 0.7 * blur:
                kinds[n] = _FORMULA  # The squares of round numbers keep near a lattice unaided.
            power = 2.0 ** np.rint(np.log2(steps[n]))  # Report 2^-8 as that, and not nearly so.
            if abs(steps[n] / power - 1) < 2 * blur / span:
                steps[n] = power
    return steps, kinds


@kernel
def _off_a_parabola(values: Floats) -> float:
    """How far the worst of `values` is from the parabola that fits them best."""
    line = np.arange(len(values)) - (len(values) - 1) / 2
    bow = line * line - (line * line).mean()
    left = values - values.mean()
    for shape in (line, bow):  # They are at right angles, so each is taken out by itself.
        left -= shape * (shape * left).sum() / (shape * shape).sum()
    return np.abs(left).max()


@kernel
def coarsest_lattice(
    moved: Floats, blur: float, enough: float, patience: int
) -> tuple[float, bool]:
    """The largest step that `moved`, which starts at 0, is within half a `blur` of multiples of.

    With False, there is none that is coarser than the step returned. It gives up after
    `patience` leaps, or after a few once the step is under `enough`.

    This is Euclid's algorithm for blurred numbers. Differences between lattice points are whole
    steps, and so are differences of those, with twice the blur. The frequency, 1 / step, rises
    from zero. Whenever some difference is not a whole number of steps, it leaps to the next
    frequency at which it is. The smallest differences give the longest leaps, so they go first.
    """
    count, span = len(moved) - 1, moved.max() - moved.min()
    if span <= blur:
        return _FINEST * blur, False
    # Level 0 is from the first number, level 1 between rows, and each later level between
    # neighbours in the sorted level before it.
    differences = np.zeros((5, count))
    for n in range(count):
        differences[0, n], differences[1, n] = abs(moved[n + 1]), abs(moved[n + 1] - moved[n])
    for level in range(1, 5):
        for n in range(1, count if level > 1 else 0):
            differences[level, n] = differences[level - 1, n] - differences[level - 1, n - 1]
        differences[level].sort()
    frequency = 0.5 / span
    for leaps in range(patience):
        if frequency * blur * _FINEST > 1:
            return _FINEST * blur, False
        if leaps > 30 and frequency * enough > 1:
            break
        leap = _first_leap(differences, blur, frequency)
        if not leap:  # Each fits by itself, so try the two that are farthest from agreeing.
            places = np.rint(moved * frequency)
            astray = moved * frequency - places
            high, low = astray.argmax(), astray.argmin()
            if astray[high] - astray[low] <= blur * frequency * (1 + 1e-4):
                return 1 / frequency, True
            leap = abs(places[high] - places[low]) / (abs(moved[high] - moved[low]) + blur)
            if leap <= frequency:  # They give no leap, so creep on by a sliver of a step.
                leap = frequency + 0.007 / span
        frequency = leap * (1 + 1e-15)
    return 1 / frequency, False


@kernel
def _first_leap(differences: Floats, blur: float, frequency: float) -> float:
    """The next frequency that suits the first difference that `frequency` does not; else 0."""
    for level in range(4, -1, -1):
        doubt = blur * 2 ** max(level - 1, 0)
        if 2 * doubt * frequency < 1:
            for difference in differences[level]:
                steps = np.ceil((difference - doubt) * frequency)
                if steps > (difference + doubt) * frequency:
                    return steps / (difference + doubt)
    return 0.0


@kernel
def _judge(places: Floats, gaps: Floats, sharpness: float) -> int:
    """Whether it is rounding that put a window on a lattice, at these whole `places`.

    A steady speed or acceleration makes a lattice too, and so do a few round speeds in turn. But
    rounding kinks the motion on most rows, or by a step or two of a far longer stride.
    `sharpness` is the lattice's step over the blur.
    """
    strides = places[1:] - places[:-1]
    bends = strides[1:] - strides[:-1]
    # A kink is a change of stride. It is a blip if it stands out from the bends on both sides,
    # and a hop if it is one step that is taken back at once. A rough bend is off any quartic.
    kinks = blips = small_blips = hops = rough = 0
    for n in range(len(bends)):
        rough += n >= 3 and bends[n] - bends[n - 3] != 3 * (bends[n - 1] - bends[n - 2])
        # A longer stride in a longer time is no kink.
        timely = False
        for gap in gaps:
            timely |= abs(strides[n] * gap[n + 1] - strides[n + 1] * gap[n]) <= 0.25 * gap[n]
        if timely:
            continue
        kinks += 1
        before, after = bends[max(n - 1, 0)], bends[min(n + 1, len(bends) - 1)]
        hops += abs(bends[n]) == 1 and after == -bends[n]
        if (bends[n] - before) * (bends[n] - after) > 0:
            blips += 1
            small_blips += max(abs(bends[n] - before), abs(bends[n] - after)) <= 4
    dense = kinks >= 6 and rough > 0.5 * len(bends)
    striding = np.abs(strides).max() >= 8
    # Single hops that printing blurs could as well be the ticks of a judder.
    telling = sharpness >= 16 or np.abs(strides).max() >= 2
    if (dense and telling) or (striding and small_blips >= max(6, 0.9 * blips)):
        # How unlikely the fit is by luck, less the freedom to choose a step and a start.
        distinct = len(set(places))
        bits = (distinct - 2) * np.log2(sharpness) - np.log2(places.max() - places.min() + 1)
        if distinct >= 6 and bits >= _ENOUGH_BITS:
            return _ROUNDED
    if dense or hops or (striding and small_blips):
        return _SUSPECT
    return _FORMULA
