"""The fastest run: full power up to the ceiling that limits, stops and brakes allow.

The ceiling is the highest speed at each place from which a train can still keep to every limit
ahead. Speeds are held as energies, v^2 / 2, because braking takes those off in proportion to
distance. The autopilot drives under the same ceiling.
"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simkit.common import errors
from simkit.common.compiling import kernel
from simkit.rail.geometry import means_behind, rows_at
from simkit.rail.stock import RollingStock, as_stock
from simkit.rail.track import Station, Track
from simkit.space.transforms import Floats

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_STEP_M = 2.0
_MAX_STEPS = 1_000_000  # A longer line takes longer steps.
_SPEED_STEP_MPS = 0.01  # Of the table of forces that the kernel reads.


class Survey(NamedTuple):
    """A stretch of line as one train meets it: n + 1 chainages, and the n steps between them."""

    chainages_m: Floats
    limits_mps: Floats
    climb_mps2: Floats  # What gradient and curves take from the acceleration.


def survey(
    stock: RollingStock, track: Track, from_m: float, to_m: float, step_m: float, also_m: ArrayLike
) -> Survey:
    """Steps end at each of `also_m`, and wherever the limit changes."""
    changes_m = track.limits[:, 0]
    marks_m = np.concatenate([changes_m, changes_m + stock.length_m, np.ravel(also_m)])
    marks_m = marks_m[(marks_m > from_m) & (marks_m < to_m)]
    chainages_m = np.unique(np.concatenate([np.arange(from_m, to_m, step_m), marks_m, [to_m]]))
    middles_m = (chainages_m[:-1] + chainages_m[1:]) / 2
    gradient = means_behind(track.gradient_table, middles_m, stock.averaged_over_m)
    sharpness = means_behind(track.sharpness_table, middles_m, stock.averaged_over_m)
    climb_mps2 = stock.gravity_mps2 * (gradient + stock.curve_resistance_m * sharpness)
    limits_mps = np.minimum(limits_under(stock, track, middles_m), stock.max_speed_mps)
    return Survey(chainages_m, limits_mps, climb_mps2)


def limits_under(stock: RollingStock, track: Track, fronts_m: Floats) -> Floats:
    """A lower limit binds once the front reaches it, a higher one once the rear has cleared."""
    starts_m, speeds_mps = track.limits.T
    rear = rows_at(starts_m, fronts_m - stock.length_m)
    past_front = starts_m.searchsorted(fronts_m, "right")
    spans = np.column_stack([rear, past_front]).ravel()
    return np.minimum.reduceat(np.append(speeds_mps, np.inf), spans)[::2]


def ceiling(stock: RollingStock, line: Survey, stops_m: ArrayLike, brake_share: float) -> Floats:
    """v^2 / 2 at each chainage; negative where even a standing start would overrun.

    The train slows at its planned rate, or at what `brake_share` of its service brake gives on
    that gradient, if that is less.
    """
    brake_mps2 = brake_share * stock.braking_mps2(stock.brake_mps2, line.limits_mps)
    able_mps2 = brake_mps2 + line.climb_mps2 + stock.resistance_n(0.0) / stock.inertia_kg
    slowing_mps2 = np.minimum(able_mps2, stock.planned_braking_mps2)
    shed = np.append(0.0, np.cumsum(slowing_mps2 * np.diff(line.chainages_m)))

    either_side_mps = np.pad(line.limits_mps, 1, "edge")
    allowed = np.minimum(either_side_mps[:-1], either_side_mps[1:]) ** 2 / 2
    allowed[np.isin(line.chainages_m, stops_m)] = 0.0
    # The least, over all places ahead, of what is allowed there plus what is shed on the way.
    return np.minimum(np.minimum.accumulate((allowed + shed)[::-1])[::-1] - shed, allowed)


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """A run from a stand to a stand. The arrays have a value for each step along the line."""

    stock: RollingStock
    stops: tuple[Station, ...]
    chainage_m: Floats
    speed_mps: Floats
    limit_mps: Floats  # Under any part of the train, from that chainage on.
    elapsed_s: Floats  # On reaching that chainage.

    @property
    def time_s(self) -> float:
        return float(self.elapsed_s[-1])

    @property
    def timetable(self) -> "pd.DataFrame":
        """When each stop is reached."""
        import pandas as pd

        from simkit.common.tables import Table

        at_m = [stop.chainage_m for stop in self.stops]
        names = pd.Index([stop.name for stop in self.stops], name="station")
        arrival_s = np.interp(at_m, self.chainage_m, self.elapsed_s)
        return Table({"chainage_m": at_m, "arrival_s": arrival_s}, names)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Speed against distance, under the limit."""
        from simkit.rail import plots

        return plots.speed_distance(self, ax)

    def _repr_png_(self) -> bytes:
        from simkit.rail import plots

        return plots.png(lambda figure: self.plot(figure.subplots()), 3.2)

    def __repr__(self) -> str:
        far = f"{self.chainage_m[-1] / 1000:,.3f} km"
        return f"Run({self.stock.name!r}, {far} in {self.time_s:,.1f} s)"


def fastest_run(
    train: RollingStock | str,
    path: Track,
    gradient: str | None = None,
    limit_adhesion: bool | None = None,
    *,
    stop_at_stations: bool = True,
    dwell_s: float = 0.0,
) -> Run:
    """The ideal run of `train`, a RollingStock or a preset's name, over the whole of `path`.

    It has the forces of the live train, and brakes that come on at once. `gradient` ("mean" or
    "front") and `limit_adhesion` override the train's own. Where the train stalls, or its brakes
    cannot hold it, a SimkitError says where.

    With `stop_at_stations` it stands at each for `dwell_s`.
    """
    errors.instance("path", path, Track)
    changes: dict[str, Any] = {"gradient": gradient, "limit_adhesion": limit_adhesion}
    stock = replace(as_stock(train), **{k: v for k, v in changes.items() if v is not None})
    dwell_s = errors.within("dwell_s", dwell_s, 0)
    stops = path.stations if errors.instance("stop_at_stations", stop_at_stations, bool) else ()
    stands_m = np.unique([0.0, *(stop.chainage_m for stop in stops), path.length_m])

    # Steps are short after a start, where the force changes quickly with distance.
    starts_m = (stands_m[:, None] + np.append(0, 2.0 ** np.arange(-6, 7))).ravel()
    marks_m = [starts_m, (stands_m[:-1] + stands_m[1:]) / 2, path.gradient_knots[:, 0]]
    step_m = max(_STEP_M, path.length_m / _MAX_STEPS)
    line = survey(stock, path, 0.0, path.length_m, step_m, np.concatenate(marks_m))
    chainages_m, steps_m = line.chainages_m, np.diff(line.chainages_m)
    energies = ceiling(stock, line, stands_m, brake_share=1.0)
    for at_m in chainages_m[energies < 0][-1:]:
        raise errors.SimkitError(
            f"the brakes of {stock!r} cannot hold it on the descent at {at_m:,.0f} m; "
            "ease the gradient, or raise brake_mps2 or adhesion"
        )

    speeds_mps = np.arange(0, stock.max_speed_mps + 2 * _SPEED_STEP_MPS, _SPEED_STEP_MPS)
    spare_n = stock.tractive_effort_n(speeds_mps) - stock.resistance_n(speeds_mps)
    energies[0] = 0.0
    n, into_m = _accelerate(steps_m, line.climb_mps2, spare_n / stock.inertia_kg, energies)
    if n >= 0:
        needed_n = line.climb_mps2[n] * stock.inertia_kg + stock.resistance_n(0.0)
        raise errors.SimkitError(
            f"{stock!r} stalls at {chainages_m[n] + into_m:,.0f} m, on a gradient of "
            f"{path.gradient(chainages_m[n]) * 1000:.1f} per mille: to start there it needs "
            f"{needed_n / 1000:,.0f} kN, and it has {stock.tractive_effort_n(0.0) / 1000:,.0f} kN"
        )

    speed_mps = np.sqrt(2 * energies)
    # Rounding can leave a step of almost no length beside a stop, with no speed at either end.
    steps_s = 2 * steps_m / np.maximum(speed_mps[:-1] + speed_mps[1:], 1e-3)
    steps_s[np.isin(chainages_m[:-1], stands_m[1:])] += dwell_s
    limit_mps = np.append(line.limits_mps, line.limits_mps[-1])
    return Run(stock, stops, chainages_m, speed_mps, limit_mps, np.append(0, np.cumsum(steps_s)))


@kernel
def _spare_at(spare_mps2: Floats, energy: float) -> float:
    """What full power leaves over after resistance, from the table by speed."""
    place = min(math.sqrt(2 * max(energy, 0.0)) / _SPEED_STEP_MPS, len(spare_mps2) - 1.001)
    n = int(place)
    return spare_mps2[n] + (spare_mps2[n + 1] - spare_mps2[n]) * (place - n)


@kernel
def _accelerate(
    steps_m: Floats, climb_mps2: Floats, spare_mps2: Floats, energies: Floats
) -> tuple[int, float]:
    """Lower `energies` to what full power reaches, by the midpoint rule on d(v^2 / 2)/ds = a.

    Returns the step in which the train stalls and how far into it, or else -1.
    """
    for n in range(len(steps_m)):
        first_mps2 = _spare_at(spare_mps2, energies[n]) - climb_mps2[n]
        middle = min(energies[n] + first_mps2 * steps_m[n] / 2, max(energies[n], energies[n + 1]))
        mean_mps2 = _spare_at(spare_mps2, middle) - climb_mps2[n]
        reached = energies[n] + mean_mps2 * steps_m[n]
        if reached <= 0:
            if spare_mps2[0] <= climb_mps2[n]:
                return n, energies[n] / max(-mean_mps2, 1e-12)
            # It crawls at the speed where the forces balance, which the step has jumped over.
            reached = (np.argmax(spare_mps2 <= climb_mps2[n]) * _SPEED_STEP_MPS) ** 2 / 2
        energies[n + 1] = min(energies[n + 1], reached)
    return -1, 0.0
