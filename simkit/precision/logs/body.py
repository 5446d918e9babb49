"""One body's motion in metres: its clock, its judder, and how finely its numbers are stored."""

import math
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from simkit.common.wording import length
from simkit.precision.floats import spacing
from simkit.precision.logs import grids
from simkit.precision.logs.grids import remainder
from simkit.space.transforms import Floats

_PAUSE = 10  # Times the usual gap between rows.
_FLOAT64_NOISE_M = 1e-8  # What adding an offset of an Earth or two in float64 leaves behind.
_LEAP_M = 4.0  # A shorter jump may be a step of the lattice itself.


class Rows(NamedTuple):
    """One body's part of a log, in order of time. Lengths are in the log's own unit."""

    name: str
    times_s: Floats
    positions: Any  # (n, 3), float32 if the table's were.
    velocities: Floats | None  # A second.


class Clock(NamedTuple):
    """The rate of a body's rows."""

    row_hz: float
    even: bool  # Whether each row is a whole number of steps after the last, as far as is printed.
    steps: Floats  # How many, for each gap between rows.
    blur_s: float  # How far a printed time may be from the true one.


class Judder(NamedTuple):
    """Rows on which a body moves by one tick more, or one less, than on the rows around them."""

    rows: int
    time_s: float  # Of the worst.
    length_m: float  # What it then moves in a tick.
    tick_m: Floats  # What it usually does, on each axis.
    tick_hz: float
    row_hz: float
    holds: bool  # Whether some rows take no tick at all.
    certain: bool


class Body:
    """`rows` of a log whose unit is `unit_m` metres. `timed` is False if its rate was assumed.

    `symptoms.py` fills in `jumped`, and only then can `find_lattices` be called. After that it
    fills in `shake_mps2` and `gap_noise_m`, which are NaN on rows where they cannot be measured.
    """

    def __init__(self, rows: Rows, unit_m: float, timed: bool) -> None:
        self.name = rows.name
        times_s, doubled = rows.times_s, np.diff(rows.times_s) == 0
        self.clock_step_s, self.clock_is_float32 = float32_clock(times_s) if timed else (0.0, False)
        if self.clock_is_float32:
            times_s = _evened(times_s, self.clock_step_s)
        elif doubled.any() and np.diff(rows.positions, axis=0)[doubled].any(axis=1).mean() >= 0.5:
            # The body moves between rows of one time, so it is printing that gave them that time.
            times_s = _evened(times_s, np.diff(times_s)[~doubled].min())
        kept = np.append(np.diff(times_s) > 0, True)  # Of two rows at one moment, the later stands.
        self.doubled_rows = int((~kept).sum())
        self._take(rows, times_s, kept, unit_m, timed)
        self.judder = _find_judder(self, timed)
        if self.judder and self.judder.holds and self.judder.certain:
            kept[kept] = np.append(True, self.steps_m.any(axis=1))  # One row for each tick.
            self._take(rows, times_s, kept, unit_m, timed)
        self.jumped = np.zeros(len(self.steps_m), bool)  # At each step.
        self.shake_mps2, self.gap_noise_m = np.full((2, len(self.times_s)), math.nan)

    def _take(self, rows: Rows, times_s: Floats, kept: Any, unit_m: float, timed: bool) -> None:
        """Keep those rows, and see what their digits show."""
        self.times_s, self.stamps_s = times_s[kept], rows.times_s[kept]
        self.clock, logged = clock_of(self.times_s), rows.positions[kept]
        self.velocities_mps = None if rows.velocities is None else rows.velocities[kept] * unit_m
        row_hz = self.clock.row_hz if timed else None
        digits = [grids.examine(axis, row_hz) for axis in logged.T]
        if {each.on_grid for each in digits} - {None} == {False} and unit_m == 1:
            # The engine may hold centimetres, and have divided them as it wrote the log.
            scaled = [grids.examine(axis * 100, row_hz) for axis in logged.T]
            # But a lattice of 2^-n metres, less 0.9 m, is on the grid of centimetres as well.
            counts = np.diff(logged[:1000], axis=0).T * 2**14
            astray = remainder(counts).mean(axis=1)
            if any(each.on_grid and off > 0.02 for each, off in zip(scaled, astray, strict=True)):
                digits = [each._replace(why=f"in centimetres, {each.why}") for each in scaled]
                logged, unit_m = logged * 100, 0.01
        self._logged, self._unit_m, self._digits = logged.astype(float), unit_m, digits
        # One axis off the grid proves nothing about the others, so one that is on it comes first.
        rank = {True: 2, False: 1, None: 0}
        telling = max(digits, key=lambda each: (rank[each.on_grid], each.printed > 0))
        on_grid, self.evidence = telling.on_grid, telling.why
        self.number_type = {True: "float32", False: "float64", None: None}[on_grid]
        self.printed_m = np.array([each.printed for each in digits]) * unit_m

        fits = np.array([each.fits for each in digits])
        self._narrow = fits & (on_grid is True)
        wide = ~fits | ((on_grid is False) & (self.printed_m == 0))
        # Where they are float32, take the engine's own values, which printing only blurred.
        self.positions_m = np.where(self._narrow, logged.astype(np.float32), self._logged) * unit_m
        self.steps_m = np.diff(self.positions_m, axis=0)
        self.spacings_m = spacing(logged) * unit_m  # Where the type is unknown, float32's.
        self.spacings_m[:, wide] = spacing(logged[:, wide], "float64") * unit_m

    def find_lattices(self, enough_m: float) -> None:
        """Work out `least_step_m` and `most_step_m`, between which each row's rounding lies.

        Each is the length of one step on every axis at once. Where a lattice is found,
        `spacings_m` and `number_type` follow it. Steps under `enough_m` may be overlooked.
        """
        unit_m = self._unit_m
        cuts = np.flatnonzero(self.jumped & (lengths(self.steps_m) > _LEAP_M)) + 1
        gaps = np.array([self.clock.steps, np.diff(self.stamps_s)])
        least_m = np.where(self._narrow, self.spacings_m, spacing(self.positions_m, "float64"))
        unseen_m, coarsest_m = np.zeros(len(least_m)), 0.0
        for axis, digits in enumerate(self._digits):
            values = np.ascontiguousarray(self._logged[:, axis])
            if (values == values[0]).all():
                continue
            blurs = np.maximum(grids.printing_blur(values), _FLOAT64_NOISE_M / unit_m)
            if digits.fits:  # The offset may have been added in float32.
                blurs += spacing(values)
            # float32 values hide a coarser lattice only if a scale was applied in float32. That is
            # so all along, and a few hundred places show it.
            wanted = np.zeros(len(values), bool)
            wanted[:: -(len(values) // 200 + 1) if digits.on_grid else 1] = True
            sizes = enough_m / unit_m, 1 / unit_m
            seen, most, is_steady = grids.lattice_steps(values, blurs, gaps, cuts, wanted, *sizes)
            seen_m = seen * unit_m
            if self.judder:  # At a steady speed, the ticks themselves are a lattice.
                seen_m[seen_m > 0.5 * self.judder.tick_m[axis]] = 0
            if self.judder and not self.judder.holds:
                # Ticks that are left out disguise a parabola's lattice, so trust only float32's.
                seen_m[(np.frexp(seen)[0] != 0.5) & (np.frexp(seen_m)[0] != 0.5)] = 0
            if not digits.on_grid:
                # A lattice that is put down to a judder is still not ruled out.
                unseen_m = np.maximum(unseen_m, np.where(seen_m > 0, 0, (seen + most) * unit_m))
            may_hide = is_steady and not self._narrow[axis]
            if may_hide and not self._is_typed(axis, blurs.max() * unit_m):
                # Under some scale, each of these strides is one step of a float32.
                unseen_m = np.maximum(unseen_m, np.quantile(np.abs(self.steps_m[:, axis]), 0.9))
                if self.number_type == "float64":
                    self.number_type, self.evidence = None, "the motion is too steady to tell"
                    self.spacings_m[:, axis] = spacing(values) * unit_m
            if seen_m.any() and not self._narrow[axis]:  # float32's own grid is beside the point.
                self.spacings_m[:, axis] = 0
            least_m[:, axis] = np.maximum(least_m[:, axis], seen_m)
            self.spacings_m[:, axis] = np.maximum(self.spacings_m[:, axis], least_m[:, axis])
            if seen_m.max() > max(coarsest_m, self.spacings_m[:, self._narrow].max(initial=0)):
                coarsest_m, self.number_type = seen_m.max(), "float32"
                self.evidence = (
                    f"{'xyz'[axis]} lies on a lattice of {length(coarsest_m)}, as a float32 does "
                    "under an offset or a scale"
                )
        self.least_step_m = lengths(least_m)
        self.most_step_m = np.maximum(
            lengths(self.spacings_m), np.hypot(self.least_step_m, unseen_m)
        )

    def _is_typed(self, axis: int, blur_m: float) -> bool:
        """Whether the usual speed, on `axis` or in all, is a number that someone might type.

        That is one of four figures, in m/s or in km/h. A float32 sum would have changed it.
        """
        for moved_m in (np.abs(self.steps_m[:, axis]), lengths(self.steps_m)):
            usual_mps = np.quantile((moved_m / self.gaps_s)[moved_m > 0], 0.5, method="higher")
            usual = np.abs(moved_m - usual_mps * self.gaps_s) <= 4 * blur_m
            total_m, total_s = moved_m[usual].sum(), self.gaps_s[usual].sum()
            for unit_mps in (1, 1 / 3.6):
                typed_mps = float(f"{total_m / total_s / unit_mps:.4g}") * unit_mps
                if abs(typed_mps * total_s - total_m) <= 4 * blur_m:
                    return True
        return False

    @property
    def coarsest_m(self) -> Floats:
        """The spacing of each row's coarsest axis."""
        return reduce(np.maximum, self.spacings_m.T)

    @cached_property
    def clock_jitter_m(self) -> float:
        """How far the body moves, at about its fastest, in one step of a float32 clock."""
        speeds_mps = np.where(self.jumped, 0, lengths(self.steps_m) / self.gaps_s)
        return self.clock_step_s * np.quantile(speeds_mps, 0.98)

    @cached_property
    def gaps_s(self) -> Floats:
        """The time that the engine took each step to last."""
        # Fixed steps may have been stamped by a wall clock. The smoother reading is the true one.
        fixed_s, logged_s = self.clock.steps / self.clock.row_hz, np.diff(self.times_s)
        moved_m = lengths(self.steps_m)
        rough = [np.abs(np.diff(moved_m / each)) for each in (fixed_s, logged_s)]
        telling = (rough[0] > 0) | (rough[1] > 0)
        if not telling.any():
            return fixed_s
        fixed, logged = (np.quantile(each[telling], 0.7) for each in rough)
        return logged_s if logged < 0.9 * fixed else fixed_s


def lengths(vectors: Floats) -> Floats:
    """The length of each of `vectors` (..., 3)."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def clock_of(times_s: Floats) -> Clock:
    """The clock of `times_s`, which increase."""
    gaps_s = np.diff(times_s)
    usual_s = np.quantile(gaps_s, 0.5, method="higher")
    usual_s = gaps_s[np.abs(gaps_s / usual_s - 1) < 0.6].mean()
    steps = np.maximum(np.rint(gaps_s / usual_s), 1)
    running = gaps_s < _PAUSE * usual_s
    step_s = gaps_s[running].sum() / steps[running].sum()
    blur_s = min(grids.resolution(times_s), 0.61 * step_s)
    blur_s += 2 * float(spacing(times_s[-1], "float64"))
    # An engine may keep its clock in float32 too, though not one that counts from 1970.
    slack_s = blur_s + min(float(spacing(times_s[-1])), 0.1 * step_s) * (times_s[-1] < 1e6)
    even = (np.abs(gaps_s - steps * step_s)[running] <= slack_s + 1e-3 * step_s).mean() > 0.98
    if not even:  # Then each gap is one step, unless it is a pause.
        return Clock(1 / gaps_s[running].mean(), False, np.where(running, 1.0, steps), blur_s)
    return Clock(tidy_hz(1 / step_s, blur_s / gaps_s[running].sum()), True, steps, blur_s)


def tidy_hz(rate_hz: float, doubt: float) -> float:
    """`rate_hz`, made whole if it is within the share `doubt` of being so."""
    near = remainder(rate_hz) <= rate_hz * min(max(doubt, 1e-4), 0.02)
    return float(round(rate_hz) if near else rate_hz)


def float32_clock(times_s: Floats) -> tuple[float, bool]:
    """The step of the float32 that may have held `times_s`, or 0; and whether one surely did."""
    last_s = times_s[-512:]
    gaps_s, step_s = np.diff(last_s), float(spacing(np.abs(times_s).max()))
    if not gaps_s.any():
        return 0.0, False
    blur_s = float(grids.printing_blur(last_s).max()) + 1e-10
    # The time since the log began is on the clock's lattice as much as the time itself.
    lattice_s, fits = grids.coarsest_lattice(last_s - last_s[0], 1.001 * blur_s, 1e-5, 1000)
    power_s = 2.0 ** round(math.log2(lattice_s))
    in_ms = float(spacing(1000 * last_s[-1]))  # The clock may count milliseconds.
    if in_ms != 1 and math.isclose(1000 * lattice_s, in_ms, rel_tol=1e-3):
        power_s = in_ms / 1000
    if fits and abs(lattice_s / power_s - 1) < 1e-3 and power_s < grids.ROUND_GRID:
        # A rate such as 128 Hz is on a lattice too. But its strides are equal, or miss whole ticks.
        strides = np.rint(gaps_s / power_s)
        drops_ticks = strides.min() == 1 and _astray_s(last_s)[1] > 0.75 * power_s
        if np.count_nonzero(np.diff(strides)) >= 8 and not drops_ticks:
            return power_s, True
    # No lattice shows in the gaps, so see whether the times themselves are float32.
    least_s, on_grid = gaps_s[gaps_s > 0].min(), grids.witnesses(last_s)[0]
    if not on_grid:
        return (step_s if on_grid is None and step_s <= least_s + blur_s else 0.0), False
    # Any clock that ticks at 64 Hz, or in quarters of a second, keeps to float32's grid.
    round_s = min(2.0 ** round(math.log2(least_s)), grids.ROUND_GRID)
    is_round = (remainder(gaps_s, round_s) <= 1.01 * blur_s).all()
    if not is_round or (round_s <= step_s and np.ptp(gaps_s) > 2.01 * blur_s):
        return step_s, True
    return step_s, False


def _astray_s(times_s: Floats) -> tuple[float, float]:
    """The even gap that suits `times_s` best, and how far the worst of them is from it."""
    rows, since_s = np.arange(len(times_s)) - (len(times_s) - 1) / 2, times_s - times_s.mean()
    gap_s = rows @ since_s / (rows @ rows)
    return gap_s, np.abs(since_s - rows * gap_s).max()


def _evened(times_s: Floats, step_s: float) -> Floats:
    """The times of even ticks, if `times_s` are such, stamped coarsely by a clock of `step_s`."""
    gap_s, astray_s = _astray_s(times_s)
    if astray_s > 0.75 * step_s or step_s < 0.01 * gap_s:
        return times_s
    rate_hz = tidy_hz(1 / gap_s, step_s / (times_s[-1] - times_s[0]))
    return times_s[0] + np.arange(len(times_s)) / rate_hz


def _find_judder(body: Body, timed: bool) -> Judder | None:
    """Looks for frames that each show the latest tick of a physics that runs at another rate.

    Most frames then take k ticks, and one here and there takes k + 1 or k - 1. So a lone step
    differs from both its neighbours, along the way, by just 1/k of them, and not for want of time.
    """
    steps_m, sizes_m = body.steps_m, lengths(body.steps_m)
    # What rounding or printing could do to a step, on the axes that move.
    quanta_m = np.maximum(body.spacings_m, body.printed_m)[:, steps_m.any(axis=0)]
    quanta_m = lengths(quanta_m)[2:-1]
    around_m = (sizes_m[:-2] + sizes_m[2:]) / 2
    ticks_m = np.abs(sizes_m[1:-1] - around_m)
    lone = (ticks_m > np.maximum(4 * quanta_m, around_m / 30)) & (
        np.abs(sizes_m[:-2] - sizes_m[2:]) < 0.25 * ticks_m
    )
    lone &= (ticks_m < 2.5 * around_m) | (around_m == 0)  # Else it is a jump.
    rows = np.flatnonzero(lone) + 1
    for gaps in (body.clock.steps, np.diff(body.stamps_s)):  # Drop those that their times explain.
        beside = (gaps[rows - 1] + gaps[rows + 1]) / 2
        owed = np.abs(sizes_m[rows] * beside - around_m[rows - 1] * gaps[rows])
        timely = (owed <= 0.3 * ticks_m[rows - 1] * beside) & (sizes_m[rows] * beside > 0)
        timely |= (sizes_m[rows] == 0) & (gaps[rows] == 0)
        timely |= (around_m[rows - 1] == 0) & (beside == 0)
        rows = rows[~timely]
    # One step between two rests is a tick only if the next comes soon.
    apart_s = np.diff(body.times_s[rows], prepend=-np.inf, append=np.inf)
    rows = rows[(around_m[rows - 1] > 0) | (np.minimum(apart_s[1:], apart_s[:-1]) < 0.3)]
    if not len(rows):
        return None

    # Their neighbours must be a whole number of ticks, and the extra tick must go the same way.
    ticks_m, counts = ticks_m[rows - 1], around_m[rows - 1] / ticks_m[rows - 1]
    extra_m = steps_m[rows] - (steps_m[rows - 1] + steps_m[rows + 1]) / 2
    slack = np.minimum(0.05 + 2 * (counts + 1) * quanta_m[rows - 1] / ticks_m, 0.15)
    alike = (remainder(counts) <= slack) & (lengths(extra_m) < 1.05 * ticks_m)
    if alike.mean() < 0.7:
        return None
    rows, ticks_m, extra_m = rows[alike], ticks_m[alike], np.abs(extra_m[alike])
    holds = bool(((sizes_m[rows] == 0) | (around_m[rows - 1] == 0)).mean() > 0.5)
    if len(rows) < 2 and not holds:
        return None

    tick_hz, keeps_time = _tick_rate(body, rows, ticks_m, counts.max())
    doubtful = not keeps_time and _may_be_rounding(steps_m, rows, extra_m, quanta_m[rows - 1])
    power = math.log2(np.median(extra_m.max(axis=1)))
    if doubtful and remainder(power) < 0.02:  # It is float32's own step.
        return None
    worst = ticks_m.argmax()
    return Judder(
        rows=len(rows),
        time_s=float(body.times_s[rows[worst] + 1]),
        length_m=float(ticks_m[worst]),
        tick_m=np.median(extra_m, axis=0),
        tick_hz=tidy_hz(tick_hz, 0.01),
        row_hz=body.clock.row_hz,
        holds=holds,
        # With no time, a long step may be a long frame.
        certain=not doubtful and len(rows) >= 6 and (timed or holds),
    )


def _tick_rate(body: Body, rows: Any, ticks_m: Floats, most: float) -> tuple[float, bool]:
    """The rate of the ticks that are `ticks_m` long on those `rows`, and whether it is an engine's.

    It is measured in the longest run of rows that take no more than about `most` ticks each.
    """
    span = np.arange(rows[0] - 1, rows[-1] + 2)
    taken = np.rint(lengths(body.steps_m[span]) / np.interp(span, rows, ticks_m))
    breaks = np.flatnonzero(np.concatenate([[True], taken > 2 * most + 3, [True]]))
    longest = np.diff(breaks).argmax()
    run = slice(breaks[longest], breaks[longest + 1] - 1)
    times_s, total = body.times_s[span[run] + 1] - body.times_s[span[run][0]], np.cumsum(taken[run])
    rate_hz, start = np.polyfit(times_s, total, 1)
    # An engine keeps to its rate, which is a whole number such as 30, 50 or 64.
    steady = np.abs(total - start - rate_hz * times_s).max() < 1.5
    whole = remainder(rate_hz) < max(0.3 / times_s[-1], 1e-3)
    usual = any(round(rate_hz) % factor == 0 for factor in (4, 5, 6))
    power = math.log2(np.median(ticks_m))
    binary = remainder(power) < 1e-3 and 2**power < grids.ROUND_GRID
    return float(rate_hz), bool(steady and whole and usual and not binary)


def _may_be_rounding(steps_m: Floats, rows: Any, extra_m: Floats, quanta_m: Floats) -> bool:
    """Whether the `extra_m` on those `rows` are equal hops along one axis, as on a lattice."""
    main_m, second_m = np.sort(extra_m)[:, :0:-1].T
    equal = np.abs(np.diff(main_m)) <= 2 * quanta_m[1:] + 1e-6 * main_m[1:]
    # A tick moves every axis at once, and each by its share.
    way_m = np.sort(np.abs(steps_m[rows - 1] + steps_m[rows] + steps_m[rows + 1]))
    owed_m = main_m * way_m[:, 1] / np.maximum(way_m[:, 2], 1e-300)
    in_step = (np.abs(second_m - owed_m) < 0.1 * owed_m).mean() > 0.8
    return bool(equal.sum() >= 0.5 * len(equal) and not in_step)
