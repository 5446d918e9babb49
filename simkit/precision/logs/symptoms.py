"""The marks in a log's motion: first its jumps, and then what rounding does between them.

A shift moves every body by one vector, keeps their velocities, and brings something back towards
zero. With one body, a teleport that does all that looks just the same, and `evidence` says so.
A body that stays behind at a shift was missed by it.

Between jumps, rounding shows as false acceleration, noisy gaps, stalls and drift.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage, spatial

from simkit.common.tables import Table
from simkit.precision.logs.body import Body, Rows, lengths
from simkit.precision.logs.grids import remainder
from simkit.space.transforms import Floats

MOVES = ["dx_m", "dy_m", "dz_m"]
STALLS = ["body", "axis", "from_s", "to_s", "rows", "spacing_m", "evidence"]
_COLUMNS = ["time_s", *MOVES, "length_m", "from_m", "to_m", "bodies", "certain", "evidence"]
_LEAST_M = 0.5  # A shorter jump cannot be told from a knock.
_LATEST_S = 2.0  # A body that follows a shift within this time was reached late.
_AROUND = np.array([-3, -2, -1, 1, 2, 3])  # The steps that say what a step should have been.
_AGAIN = "one body goes back to zero again and again, at its speed"
_WINDOW = np.hanning(11)[1:-1] / np.hanning(11).sum()  # Real motion is what is smooth over this.
_VISIBLE_M = 1e-4  # Everything that comes to rest stalls at last, on however fine a grid.
_ZIGZAG_ROWS = 64  # About a second.
_SUBSTEPS = 8  # An engine may add a tick's step in this many parts, and round each.


def find_jumps(bodies: list[Body], up: int, origin: Rows | None, unit_m: float) -> list[Table]:
    """The shifts, teleports and missed shifts of `bodies`, whose `jumped` it fills in.

    `up` is the vertical axis, which many engines never shift. `origin` is the engine's own in
    units of `unit_m` metres, if it was logged.
    """
    each = pd.concat(_jumps_of(body, up) for body in bodies)
    each = each.sort_values("time_s", kind="stable", ignore_index=True)
    half_row_s = 0.5 / max(body.clock.row_hz for body in bodies)
    each["event"] = _events(each, half_row_s)

    together = each.groupby("event")
    rules = dict.fromkeys(MOVES, "median") | dict.fromkeys(["time_s", "body"], "first")
    rules |= {"kept": "mean", "step_m": "max"}
    rules |= dict.fromkeys(["smooth", "home", "nearer", "centred", "restarts"], "any")
    events = together.agg(rules).assign(bodies=together.size())
    events["lag_s"] = together.time_s.max() - events.time_s
    nearest = each.sort_values("to_m", kind="stable").groupby("event")[["from_m", "to_m"]].first()
    events = events.join(nearest).assign(length_m=lengths(events[MOVES].to_numpy(float)))

    if origin is not None and np.ptp(origin.positions, axis=0).any():
        # Each move of the origin is a shift, and the bodies' jump at that time goes with it.
        logged = pd.DataFrame(-np.diff(origin.positions, axis=0) * unit_m, columns=MOVES)
        logged = logged.assign(length_m=lengths(logged.to_numpy()), time_s=origin.times_s[1:])
        shifts = pd.merge_asof(
            logged[logged.length_m > 0],
            events[["time_s", "from_m", "to_m", "bodies"]].reset_index(),
            "time_s",
            direction="nearest",
            tolerance=half_row_s,
        )
        shifts = shifts.assign(certain=True, evidence="the origin is logged")
        shifts["bodies"] = shifts.bodies.fillna(0).astype(int)
        teleports = events[~events.index.isin(shifts.event)]
        teleports = teleports.assign(certain=True, evidence="the logged origin stayed where it was")
    else:
        shifted, events["certain"], events["evidence"] = _verdicts(events, bodies, half_row_s)
        shifts, teleports = events[shifted].copy(), events[~shifted]
    missed = _missed(shifts, bodies, each, half_row_s)
    tables = shifts[_COLUMNS], teleports[["body", *_COLUMNS]], missed
    return [Table(table).reset_index(drop=True) for table in tables]


def _events(each: pd.DataFrame, half_row_s: float) -> Any:
    """A number for each jump, shared by bodies that moved by one vector at about one time."""
    numbers = []
    recent: list[Any] = []  # Each event as its first jump, and the names of its bodies.
    for jump in each.itertuples():
        recent = [event for event in recent[-16:] if jump.time_s - event[0].time_s <= _LATEST_S]
        for first, members in reversed(recent):
            # Bodies that jump from one place in turn are going through a door.
            in_turn = jump.time_s - first.time_s > 3 * half_row_s
            is_door = in_turn and abs(jump.from_m - first.from_m) < jump.step_m
            apart_m = math.hypot(
                jump.dx_m - first.dx_m, jump.dy_m - first.dy_m, jump.dz_m - first.dz_m
            )
            if apart_m <= jump.slack_m + first.slack_m and jump.body not in members and not is_door:
                break
        else:
            first, members = jump, set()
            recent.append((first, members))
        members.add(jump.body)
        numbers.append(first.Index)
    return np.array(numbers, int)


def _verdicts(events: pd.DataFrame, bodies: list[Body], half_row_s: float) -> list[Any]:
    """Whether each of `events` is a shift, whether that is certain, and why."""
    begun, ended = (np.sort([body.times_s[n] for body in bodies]) for n in (0, -1))
    before_s = events.time_s.to_numpy(float) - half_row_s
    present = np.searchsorted(begun, before_s) - np.searchsorted(ended, before_s)
    # Whether the event leaves some bodies out, and whether it takes more than one.
    some, several = events.bodies < present, events.bodies > 1
    kept, nearer, home = events.kept >= 0.5, events.nearer, events.home

    def alike(among: Any, slack_m: Any) -> Any:
        """For each event, how many of those `among` them are as long, to within `slack_m`."""
        sizes_m, ends_m = np.sort(events.length_m[among]), np.outer([-1, 1], slack_m)
        low, high = np.searchsorted(sizes_m, events.length_m.to_numpy() + ends_m)
        return high - low

    recurs = alike(nearer | several, 0.05 * events.length_m) >= 3
    # Shifts are made as a threshold is crossed, so they are as long as each other to a step or so.
    exactly_m, roughly_m = 1.5 * events.step_m + 0.002 * events.length_m, 0.3 * events.length_m
    homing, whole = kept & home & (events.centred | ~events.restarts), several & ~some & kept
    lone = some & kept & events.smooth
    if whole.any():  # There are shifts that take everyone, so a lone jump like them is one too.
        again = kept & (alike(whole, exactly_m) > 0) & (homing | ~events.restarts)
        again |= homing & (alike(homing & some, exactly_m) >= 3)
        sure = again
    else:
        # A respawn may look just so. But only a threshold sends a body to zero from one distance,
        # at uneven times.
        matches, waits_s = alike(homing, exactly_m), np.diff(events.time_s[homing])
        again, uneven = homing & (matches >= 2), (np.abs(np.diff(waits_s)) > 5 * half_row_s).any()
        sure = again & uneven & (matches == homing.sum()) & (events.to_m < 0.1 * events.length_m)
    # An offset in the log hides where zero is, but not that shifts recur.
    perhaps = (alike(kept, roughly_m) >= 2) & (~events.restarts | (alike(kept, exactly_m) >= 3))
    late = events.lag_s > half_row_s
    verdicts = [  # The first that holds.
        (several & kept & events.smooth & late, True, True, "bodies moved alike in turn"),
        (some & several & kept & (home | recurs), True, True, "most bodies moved alike"),
        (lone & sure, True, True, "one body goes back as it does at other shifts"),
        (lone & again, True, False, _AGAIN),
        (lone & (perhaps | homing & events.centred), True, False, "some went back at speed"),
        (some, False, True, "other bodies stayed where they were"),
        (several & (home | (nearer | recurs) & kept), True, True, "all bodies moved alike"),
        (several, False, False, "all bodies moved alike, but just once and not towards zero"),
        (~kept, False, True, "its velocity changed too"),
        (nearer & recurs, True, True, "it goes back towards zero again and again, at its speed"),
        (home, True, False, "it went back towards zero at its speed, as a teleport might"),
        (np.ones(len(events), bool), False, False, "it did not go back to zero"),
    ]
    first = np.argmax([np.asarray(verdict[0], bool) for verdict in verdicts], axis=0)
    return [np.array([verdict[n] for verdict in verdicts])[first] for n in (1, 2, 3)]


def _missed(
    shifts: pd.DataFrame, bodies: list[Body], each: pd.DataFrame, half_row_s: float
) -> pd.DataFrame:
    """A row for each body that did not go with a shift. `late_s` is NaN if it never followed.

    This also settles whether `shifts` that might have been respawns are `certain`.
    """
    times_s, moves_m = shifts.time_s.to_numpy(float), shifts[MOVES].to_numpy(float)
    sizes_m = lengths(moves_m)
    # For each body at each shift: its usual step, and how much farther it went, if the log shows.
    usual_m, extra_m = np.empty((2, len(bodies), len(shifts), 3))
    knock_m = np.full(usual_m.shape[:2], _LEAST_M)  # The most that its own motion could explain.
    for n, body in enumerate(bodies):
        wanted = np.searchsorted(body.times_s, times_s - half_row_s) - 1
        rows = wanted.clip(0, len(body.steps_m) - 1)
        around_m = _steps_around(body, rows)
        usual_m[n] = np.median(around_m, axis=1)
        knock_m[n] += lengths(np.ptp(around_m, axis=1))
        extra_m[n] = body.steps_m[rows] - usual_m[n]
        paused = body.clock.steps[rows] >= 4
        extra_m[n, (rows != wanted) | paused | (lengths(usual_m[n]) >= 2 * sizes_m)] = math.nan
    slack_m = np.minimum(knock_m, 0.1 * sizes_m)
    went = lengths(extra_m - moves_m) < slack_m
    # Positions that include a logged origin should not move with it at all.
    astray_m = lengths(extra_m - moves_m if went.any() else extra_m)
    # On each axis, a bug applies the shift not at all, or backwards, or twice. Any other jump may
    # be a respawn on the tick of a shift.
    applied = np.rint(extra_m / np.where(moves_m == 0, 1, moves_m)).clip(-1, 2)
    is_bug = lengths(extra_m - applied * moves_m) < slack_m
    astray = astray_m > np.where(is_bug, slack_m, 2 * knock_m)

    # A body that again and again leaves its travelling companion behind is not respawning.
    leader_m = usual_m[went.argmax(axis=0), np.arange(len(shifts))]
    companions = astray & (lengths(usual_m - leader_m) < 0.1 * lengths(leader_m))
    if (again := shifts.evidence == _AGAIN).any() and companions.any(axis=0)[again].all():
        shifts["certain"] |= again

    found = []
    for n in np.flatnonzero(astray.any(axis=1)).tolist():
        own = each[each.body == bodies[n].name]
        own_s, own_m = own.time_s.to_numpy(), own[MOVES].to_numpy()
        for k in np.flatnonzero(astray[n]):
            soon = slice(*np.searchsorted(own_s - times_s[k], [half_row_s, _LATEST_S]))
            follows_s = own_s[soon][lengths(own_m[soon] - moves_m[k]) < 0.1 * sizes_m[k]]
            late_s = min(follows_s, default=math.nan) - times_s[k]
            certain = shifts.certain.iloc[k] and is_bug[n, k]
            found.append((bodies[n].name, times_s[k], late_s, sizes_m[k], certain))
    table = pd.DataFrame(found, columns=["body", "time_s", "late_s", "length_m", "certain"])
    return table.astype({"certain": bool}).sort_values("time_s", kind="stable")


def _steps_around(body: Body, rows: Any) -> Floats:
    """What each of the steps near those `rows` would have covered in that row's time: (n, 6, 3)."""
    near, count = rows[:, None] + _AROUND, len(body.steps_m)
    near = np.where((near < 0) | (near >= count), rows[:, None] - _AROUND, near).clip(0, count - 1)
    return body.steps_m[near] * (body.gaps_s[rows, None] / body.gaps_s[near])[..., None]


def _jumps_of(body: Body, up: int) -> pd.DataFrame:
    """A row for each step that is nothing like those around it."""
    changes_m = lengths(np.diff(body.steps_m / body.gaps_s[:, None], axis=0)) * body.gaps_s[1:]
    quanta_m = np.maximum(body.coarsest_m, min(body.printed_m.max(), 1))
    quanta_m = np.maximum(quanta_m[1:], quanta_m[:-1])
    least_m = np.maximum(8 * quanta_m, max(_LEAST_M, 10 * np.quantile(changes_m, 0.25)))
    rows = np.flatnonzero(np.append(changes_m[0], changes_m) > least_m)

    around_m = _steps_around(body, rows)
    before_m, after_m = np.median(around_m[:, :3], axis=1), np.median(around_m[:, 3:], axis=1)
    step_m, usual_m = body.steps_m[rows], np.maximum(lengths(before_m), lengths(after_m))
    move_m = step_m - np.median(around_m, axis=1)
    size_m = np.minimum(lengths(step_m - before_m), lengths(step_m - after_m))
    # A long frame is a long step forwards, so a jump that way must be far longer.
    onward = np.einsum("ni,ni->n", move_m, before_m) > 0.99 * lengths(move_m) * lengths(before_m)
    found = size_m > np.maximum(least_m[rows], np.where(onward, 20, 2.5) * usual_m)
    rows, move_m, usual_m = rows[found], move_m[found], usual_m[found]
    body.jumped[rows] = True

    turn_m, blur_m = lengths(after_m - before_m)[found], 4 * quanta_m[rows]
    landed_m = body.positions_m[rows + 1]
    left_m = landed_m - move_m
    # Only the axes that were moved count, and height only if it is the main one.
    moved = np.abs(move_m) > (turn_m + blur_m + 0.02 * usual_m)[:, None]
    moved[:, up] &= np.abs(move_m).argmax(axis=1) == up
    from_m, to_m = lengths(left_m * moved), lengths(landed_m * moved)
    nearer, by_cells = to_m < from_m + usual_m, _by_cells(move_m * moved, from_m, usual_m)
    close_m = 2 * usual_m + blur_m
    bend_m = lengths(np.diff(around_m[found], axis=1))[:, [0, 1, 3, 4]].max(axis=1)
    columns = {
        "body": body.name,
        "time_s": body.times_s[rows + 1],
        **dict(zip(MOVES, move_m.T, strict=True)),
        "from_m": lengths(left_m),
        "to_m": lengths(landed_m),
        "step_m": usual_m,
        "slack_m": turn_m + blur_m + 0.1 * usual_m + 1e-3 * lengths(move_m),  # The move's doubt.
        "kept": turn_m <= 0.3 * usual_m + blur_m,  # Whether it keeps its velocity, roughly.
        # Or exactly, but for the forces on it, and for the rounding that an offset may hide.
        "smooth": turn_m <= 6 * bend_m + blur_m + 0.002 * usual_m,
        "nearer": nearer,  # Whether it ends nearer to zero.
        "home": nearer & ((to_m < 0.25 * from_m) | by_cells),  # Or much nearer.
        "centred": (to_m <= close_m) | by_cells,  # Or just where a shift would put it.
        "restarts": lengths(landed_m - body.positions_m[0]) <= close_m,  # Or where it began.
    }
    return pd.DataFrame(columns)


def _by_cells(move_m: Floats, from_m: Floats, step_m: Floats) -> Any:
    """Whether each move is one cell, of a round width, and was made near that cell's edge."""
    width_m, slack_m = np.abs(move_m).max(axis=1, initial=1e-9), 0.05 * step_m + 1e-3
    binary_m, decimal_m = 2 ** np.rint(np.log2(width_m)), 10 ** np.floor(np.log10(width_m)) / 2
    is_round = np.minimum(remainder(width_m, binary_m), remainder(width_m, decimal_m)) < slack_m
    return is_round & (from_m < 1.5 * lengths(move_m))


def rms(values: Floats, firsts: Any = (0,)) -> Floats:
    """The root mean square of the `values` that are not NaN, in each bin that `firsts` begin."""
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(np.nan_to_num(values**2), firsts)
        return np.sqrt(sums / np.add.reduceat(~np.isnan(values), firsts))


def find_shake(body: Body) -> None:
    """Fill in `body.shake_mps2`: the acceleration that is both rough and of rounding's size.

    Rounding three positions changes their second difference by at most two spacings. Anything
    larger may be a real knock, and is left out.
    """
    gaps_s, clock = body.gaps_s, body.clock
    velocities_mps = body.steps_m / gaps_s[:, None]
    blur_m = body.printed_m.max() / 1e3 if body.number_type == "float64" else 0.0
    if not np.array_equal(gaps_s, clock.steps / clock.row_hz):  # Then the printed times are used.
        blur_m = max(blur_m, clock.blur_s * np.median(lengths(velocities_mps)))
    if body.number_type and blur_m <= body.coarsest_m.max() / 2:
        felt_mps2 = np.diff(velocities_mps, axis=0) / (gaps_s[1:] + gaps_s[:-1])[:, None] * 2
        rough_mps2 = lengths(_roughness(felt_mps2, body.jumped))
        most_mps2 = 2 * lengths(body.spacings_m[1:-1]) / (gaps_s[1:] * gaps_s[:-1])
        body.shake_mps2[1:-1] = np.where(rough_mps2 <= 1.25 * most_mps2, rough_mps2, math.nan)


def zigzag(body: Body) -> tuple[float, float]:
    """How far `body` zigzags from row to row in its worst second or so, in metres, and when.

    Forces bend a path, and a knock kinks it once. Only an error in the positions or in their times
    bends it one way and then the other on most rows, so this catches causes that have no test.
    """
    rough_m = np.nan_to_num(_rough_bends_m(body.steps_m, body.gaps_s[:, None], body.jumped))
    rows = min(_ZIGZAG_ROWS, len(rough_m))
    firsts = np.append(np.arange(0, len(rough_m) - rows, rows), len(rough_m) - rows)
    spells_m = rough_m[firsts[:, None] + np.arange(rows)]
    turning = np.einsum("nri,nri->n", spells_m[:, 1:], spells_m[:, :-1])
    alternates = turning < -0.5 * np.einsum("nri,nri->n", spells_m, spells_m)
    sizes_m = np.median(lengths(spells_m), axis=1) * alternates
    return float(sizes_m.max()), float(body.times_s[firsts[sizes_m.argmax()]])


def gaps(bodies: list[Body]) -> Table:
    """Each of `bodies` with the one that starts nearest to it. It fills in their `gap_noise_m`."""
    starts_m = [body.positions_m[0] for body in bodies]
    pairs: Any = np.sort(spatial.KDTree(starts_m).query(starts_m, 2)[1]) if len(bodies) > 1 else []
    rows = []
    for a, b in np.unique(pairs, axis=0):
        body, other = pair = bodies[a], bodies[b]
        # The rows of each that are at the same moments.
        half_row_s = 0.5 / body.clock.row_hz
        theirs = np.searchsorted(other.times_s[:-1], body.times_s - half_row_s)
        ours = np.flatnonzero(np.abs(other.times_s[theirs] - body.times_s) < half_row_s)
        theirs = theirs[ours]
        if len(ours) < len(_WINDOW):
            continue
        gaps_m = lengths(body.positions_m[ours] - other.positions_m[theirs])
        jumped = _between(ours, body.jumped) + _between(theirs, other.jumped) > 0
        # Independent errors of one size have second differences sqrt(6) times as large.
        noise_m = _rough_bends_m(np.diff(gaps_m), _between(ours, body.gaps_s), jumped) / math.sqrt(
            6
        )
        body.gap_noise_m[ours[1:-1]] = other.gap_noise_m[theirs[1:-1]] = noise_m
        spacing_m = max(each.coarsest_m.max() for each in pair)
        printed_m = max(each.printed_m.max() for each in pair)
        rows.append([body.name, other.name, np.median(gaps_m), *rms(noise_m), spacing_m, printed_m])
    return Table(rows, columns=["body", "other", "gap_m", "noise_m", "spacing_m", "printed_m"])


def _between(rows: Any, of_steps: Any) -> Floats:
    """The sum of a value of each step, from each of `rows` to the next."""
    return np.diff(np.append(0, np.cumsum(of_steps))[rows])


def stalls(body: Body) -> Iterator[tuple[Any, ...]]:
    """Spells in which rounding, and not rest, held `body` still on some axis, as rows of STALLS."""
    if body.number_type == "float64":
        return
    coarsest_m = body.coarsest_m
    for axis, name in enumerate("xyz"):
        # Each run of rows on which it stands still, with the last step before and the next after.
        steps_m = body.steps_m[:, axis]
        edges = np.diff((steps_m == 0).astype(np.int8), prepend=0, append=0)
        first, end = np.flatnonzero(edges == 1), np.flatnonzero(edges == -1)
        gap_m, at_m = body.spacings_m[first, axis], body.positions_m[first, axis]
        padded_m = np.pad(steps_m, 1)
        last_m, next_m = padded_m[first], padded_m[end + 1]
        # The step that it lost is one that the finer grid just before could still hold.
        past_m = np.abs(at_m) - gap_m * 2**23
        signs = {
            "it stopped dead where the spacing doubles": (np.abs(last_m) <= _SUBSTEPS * gap_m / 2)
            & (np.abs(past_m) <= np.abs(last_m))
            & (end - first >= 5)
            & (last_m * at_m > 0)
            & (gap_m > body.printed_m[axis] / 2),
            "it waits, then hops by one spacing": (last_m * next_m > 0)
            & (np.maximum(np.abs(last_m), np.abs(next_m)) <= 1.01 * gap_m)
            & (gap_m >= coarsest_m[first])
            & ~body.steps_m[first].any(axis=1)
            & (body.number_type == "float32"),
        }
        if body.velocities_mps is not None:
            owed_m = np.nancumsum(np.append(0, body.velocities_mps[1:, axis] * body.gaps_s))
            owed_m = np.abs(owed_m[end] - owed_m[first])
            seen_m = 0.0 if body.number_type else min(body.printed_m[axis] or 1, 1)
            signs["its logged velocity is not zero"] = (owed_m > 2 * np.maximum(gap_m, seen_m)) & (
                owed_m / (end - first) <= _SUBSTEPS * gap_m / 2
            )
        # A run takes the surest sign that it shows, and runs within a second make one spell.
        taken = gap_m < _VISIBLE_M
        for evidence, holds in reversed(signs.items()):
            runs, taken = np.flatnonzero(holds & ~taken), taken | holds
            apart = np.flatnonzero(first[runs][1:] - end[runs][:-1] > body.clock.row_hz) + 1
            for spell in np.split(runs, apart) if len(runs) else ():
                from_s, to_s = body.times_s[[first[spell[0]], end[spell[-1]]]]
                rows = (end - first)[spell].sum()
                yield body.name, name, from_s, to_s, rows, gap_m[spell].max(), evidence


def drift_m(body: Body) -> float:
    """How far `body` ends from where its logged velocity leads. NaN if the log cannot tell."""
    if body.velocities_mps is None or body.number_type == "float64":
        return math.nan
    speeds_mps = body.velocities_mps
    kept = ~body.jumped & np.isfinite(speeds_mps[1:] + speeds_mps[:-1]).all(axis=1)
    gaps_s, moved_m = body.gaps_s[kept, None], body.steps_m[kept].sum(axis=0)
    # A step may use the velocity at its start, at its end, or anything between.
    early_m, late_m = (
        (each[kept] * gaps_s).sum(axis=0) for each in (speeds_mps[:-1], speeds_mps[1:])
    )
    doubt_m = np.abs(late_m - early_m) / 2 + body.printed_m * (body.number_type is None)
    astray_m = float(lengths(np.maximum(np.abs(moved_m - (early_m + late_m) / 2) - doubt_m, 0)))
    # More than rounding could do is something else: a wall, or a velocity in another frame.
    return astray_m if kept.any() and astray_m <= _SUBSTEPS * most_drift_m(body) else math.nan


def most_drift_m(body: Body) -> float:
    """The drift of `body` if every row's step were rounded by half a spacing, all the same way."""
    return float(lengths(body.clock.steps @ body.spacings_m[1:] / 2))


def _rough_bends_m(steps_m: Floats, gaps_s: Floats, jumped: Any) -> Floats:
    """The rough part of how each step differs from the last, allowing for the time that it took."""
    bends_m = np.diff(steps_m / gaps_s, axis=0) * np.minimum(gaps_s[1:], gaps_s[:-1])
    return _roughness(bends_m, jumped)


def _roughness(bends: Floats, jumped: Any) -> Floats:
    """What is left of `bends` without their smooth part. It is NaN within reach of a jump."""
    bends = bends.copy()
    bends[jumped[1:] | jumped[:-1]] = math.nan
    return bends - ndimage.convolve1d(bends, _WINDOW, axis=0, mode="reflect")
