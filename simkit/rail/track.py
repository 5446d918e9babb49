"""A track: curvature, gradient, cant and limits by chainage, and the poses that follow."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from simkit.common import errors
from simkit.rail import geometry
from simkit.rail.stock import MAX_SPEED_MPS
from simkit.space.transforms import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

# The line runs straight, at its first gradient, for this far before chainage 0, so that a train
# whose front is at 0 has rails under it. European freight trains are up to 750 m long.
LEAD_IN_M = 800.0
MAX_CANT_M = 0.3
Definition = dict[str, Any]  # The arguments that make a Track, by name.
_SIGNED = ("curvature", "gradient", "cant")  # Knots whose sign depends on the way one faces.


@dataclass(frozen=True)
class Station:
    """A place called `name`, where the autopilot stops the train's front at `chainage_m` metres."""

    name: str
    chainage_m: float

    def __post_init__(self) -> None:
        errors.instance("a station's name", self.name, str)
        at_m = errors.within(f"chainage_m of {errors.brief(self.name)}", self.chainage_m, 0)
        object.__setattr__(self, "chainage_m", at_m)


class Structure(NamedTuple):
    """Of the `kind` "tunnel" or "bridge", between the chainages `from_m` and `to_m` in metres."""

    kind: str
    from_m: float
    to_m: float


class Track:
    """A line whose curvature, gradient and cant change linearly between knots.

    `curvature` has rows of (chainage_m, 1 / radius_m), positive to the left; `gradient` rows of
    (chainage_m, rise per metre); `cant` rows of (chainage_m, height of the right rail over the
    left, in metres). A chainage given twice makes a step. `limits` has rows of (chainage_m,
    speed_mps), each of which holds until the next. All start at 0, and the last row of `curvature`
    ends the line. Chainage is measured in plan. A `heading_deg` of 0 starts along +x, and 90
    along -z.

    `start_m` is the world position (x, y, z) of the rails at chainage 0, and `stations` a list of
    Station. `structures` has rows of (kind, from_m, to_m), where kind is "tunnel" or "bridge"; a
    GameWorld shapes its land to suit them. Two of a kind that touch become one.
    """

    def __init__(
        self,
        curvature: ArrayLike,
        gradient: ArrayLike = ((0.0, 0.0),),
        start_m: ArrayLike = (0.0, 0.0, 0.0),
        heading_deg: float = 0.0,
        *,
        limits: ArrayLike = ((0.0, MAX_SPEED_MPS),),
        cant: ArrayLike = ((0.0, 0.0),),
        stations: Iterable[Station] = (),
        structures: Iterable[tuple[str, float, float]] = (),
    ) -> None:
        self.curvature_knots = _checked_knots("curvature", curvature)
        self.gradient_knots = _checked_knots("gradient", gradient, -1, 1)
        self.cant_knots = _checked_knots("cant", cant, -MAX_CANT_M, MAX_CANT_M)
        self.limits = _checked_knots("limits", limits, 0.1, MAX_SPEED_MPS)
        self.start_m = errors.read_only(errors.vector("start_m", start_m))
        self.heading_deg = errors.finite("heading_deg", heading_deg)
        self._length_m = errors.positive("the track's length", self.curvature_knots[-1, 0])
        self.stations = _checked_stations(stations, self.length_m)
        self.structures = checked_structures(structures, self.length_m)

        self._plan = geometry.plan_table(
            self.curvature_knots, self.start_m, math.radians(self.heading_deg)
        )
        self.gradient_table = geometry.integral_table(self.gradient_knots, self.start_m[1])
        self.cant_table = geometry.integral_table(self.cant_knots)

    @property
    def length_m(self) -> float:
        """The chainage of the end, in metres."""
        return self._length_m

    @property
    def definition(self) -> Definition:
        """The arguments that make this line again, bit for bit: `Track(**track.definition)`."""
        return {
            "curvature": self.curvature_knots,
            "gradient": self.gradient_knots,
            "start_m": self.start_m,
            "heading_deg": self.heading_deg,
            "limits": self.limits,
            "cant": self.cant_knots,
            "stations": self.stations,
            "structures": [list(structure) for structure in self.structures],
        }

    def pose(self, chainage_m: ArrayLike) -> Floats:
        """`world_from_track` (..., 4, 4) on top of the rails: x right, y up, -z ahead.

        `chainage_m` is in metres, one number or an array, as for all that follows. The pose leans
        with the cant; to stand something beside the line, see `GameWorld.place`.
        """
        chainages_m = self._on_the_line(chainage_m)
        return self.poses_unchecked(chainages_m.ravel()).reshape(*chainages_m.shape, 4, 4)

    def poses_unchecked(self, chainages_m: Floats) -> Floats:
        """`pose` for a flat float64 array of chainages that are known to be on the line."""
        out = np.zeros((len(chainages_m), 4, 4))
        geometry.write_poses(self._plan, self.gradient_table, self.cant_table, chainages_m, out)
        return out

    def locate(self, way: Floats, count: int) -> None:
        """Fill in x, y and z for the first `count` ticks of a train's `way`: see `Train.run`."""
        geometry.write_positions(self._plan, self.gradient_table, way, count)

    def gradient(self, chainage_m: ArrayLike) -> Floats:
        """Rise per metre, at `chainage_m`."""
        (at_m, values), lead_in = self.gradient_knots.T, self.gradient_table[0, 2]
        return np.interp(self._on_the_line(chainage_m), at_m, values, left=lead_in)

    def curvature(self, chainage_m: ArrayLike) -> Floats:
        """1 / radius_m at `chainage_m`, positive to the left."""
        at_m, values = self.curvature_knots.T
        return np.interp(self._on_the_line(chainage_m), at_m, values, left=0.0)

    def cant_m(self, chainage_m: ArrayLike) -> Floats:
        """How far the right rail is above the left at `chainage_m`: positive in a left curve."""
        return np.interp(self._on_the_line(chainage_m), *self.cant_knots.T)

    def limit_mps(self, chainage_m: ArrayLike) -> Floats:
        """The speed limit at `chainage_m`, in metres per second."""
        return self.limits[geometry.rows_at(self.limits[:, 0], self._on_the_line(chainage_m)), 1]

    def station_after(self, chainage_m: float) -> Station | None:
        """The first station beyond `chainage_m`, if there is one."""
        n = bisect_right(self.stations, chainage_m, key=lambda station: station.chainage_m)
        return self.stations[n] if n < len(self.stations) else None

    def structures_between(self, from_m: float, to_m: float) -> tuple[Structure, ...]:
        """Those of `structures` that reach in between the chainages `from_m` and `to_m`."""
        first = bisect_right(self.structures, from_m, key=lambda each: each.to_m)
        last = bisect_left(self.structures, to_m, key=lambda each: each.from_m)
        return self.structures[first:last]

    def cut(self, from_m: float = 0.0, to_m: float | None = None) -> Self:
        """The part from chainage `from_m` to `to_m`, or to the end, as a new line that starts at 0.

        It lies where it did. Like the three methods below, it leaves this line as it is.

        >>> Track([(0, 0), (5000, 0)]).cut(1000, 3500).reversed().with_station("Halt", 900)
        Track(2.500 km)
        """
        from_m = errors.within("from_m", from_m, 0, self.length_m)
        to_m = self.length_m if to_m is None else errors.within("to_m", to_m, 0, self.length_m)
        if to_m < from_m + 1:
            raise errors.SimkitError(
                f"to_m={to_m:,.12g} must be at least a metre beyond from_m={from_m:,.12g}; "
                "to run the other way, use reversed()"
            )
        return self._altered(_cut(self.definition, from_m, to_m), from_m, to_m)

    def reversed(self) -> Self:
        """The same rails, from the other end."""
        return self._altered(_reverse(self.definition, self.length_m), self.length_m, 0.0)

    def with_station(self, name: str, chainage_m: float) -> Self:
        """This line with one more station, called `name`, at `chainage_m` metres."""
        return self._with({"stations": [*self.stations, Station(name, chainage_m)]})

    def with_top_speed(self, speed_kmh: float) -> Self:
        """This line with no limit above `speed_kmh`, in kilometres an hour. Lower limits stay."""
        top_mps = errors.within("speed_kmh", speed_kmh, 1, MAX_SPEED_MPS * 3.6) / 3.6
        limits = np.minimum(self.limits, (math.inf, top_mps))
        changes = {"limits": limits[np.diff(limits[:, 1], prepend=0) != 0]}
        return self._with(changes, f"Limited the speed to {speed_kmh:g} km/h.")

    def _altered(self, changes: Definition, from_m: float, to_m: float) -> Self:
        """With `changes`, the line that runs from one of these chainages to the other."""
        start = Track.poses_unchecked(self, np.array([from_m]))[0]  # In the flat world.
        back_x, _, back_z = start[:3, 2] * math.copysign(1, to_m - from_m)
        heading_deg = math.degrees(math.atan2(back_z, -back_x))
        return self._with(changes | {"start_m": start[:3, 3], "heading_deg": heading_deg})

    def _with(self, changes: Definition, note: str = "") -> Self:
        """A Route adds the `note` to its report."""
        return type(self)(**self.definition | changes)

    @cached_property
    def sharpness_table(self) -> Floats:
        """The running integral of unsigned curvature, which curve resistance averages."""
        table = geometry.integral_table(geometry.magnitudes(self.curvature_knots))
        table[0, 2] = 0.0  # The lead-in is straight.
        return table

    def _on_the_line(self, chainage_m: ArrayLike) -> Floats:
        chainages_m = errors.finite_array("chainage_m", chainage_m)
        off = (chainages_m < -LEAD_IN_M) | (chainages_m > self.length_m)
        if off.any():
            raise errors.SimkitError(
                f"chainage_m={chainages_m[off].flat[0]:,.12g} is off the line, "
                f"which runs from 0 to {self.length_m:,.12g} m"
            )
        return chainages_m

    def plot(self, figure: "FigureBase | None" = None) -> "tuple[Axes, Axes, Axes]":
        """Draw the plan, the profile and the limits, in `figure` or a new one. Gives their axes."""
        from simkit.rail import plots  # matplotlib loads only when something is drawn.

        return plots.plan_and_profile(self, partial(Track.poses_unchecked, self), figure)

    def _repr_png_(self) -> bytes:
        from simkit.rail import plots

        return plots.png(self.plot, 4.2)

    def __deepcopy__(self, memo: object) -> "Track":
        return self  # It never changes.

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.length_m / 1000:,.3f} km)"


def _checked_knots(
    name: str, knots: ArrayLike, low: float = -math.inf, high: float = math.inf
) -> Floats:
    rows = errors.finite_array(name, knots).copy()
    if rows.ndim != 2 or rows.shape[1] != 2 or not len(rows):
        raise errors.SimkitError(f"{name} must be rows of (chainage_m, value), not {rows.shape}")
    if rows[0, 0] != 0 or (np.diff(rows[:, 0]) < 0).any():
        raise errors.SimkitError(f"the chainages of {name} must start at 0 and never decrease")
    for at_m, value in rows[(rows[:, 1] < low) | (rows[:, 1] > high)][:1]:
        errors.within(f"{name} at chainage {at_m:,.12g} m", value, low, high)
    return errors.read_only(rows)


def _checked_stations(stations: Iterable[Station], length_m: float) -> tuple[Station, ...]:
    """`stations` in order, if all are on the line."""
    if not np.iterable(stations):
        raise errors.SimkitError(f"stations must be a list, not {errors.brief(stations)}")
    found = [errors.instance("each station", station, Station) for station in stations]
    for station in found:
        errors.within(
            f"chainage_m of {errors.brief(station.name)}", station.chainage_m, 0, length_m
        )
    return tuple(sorted(found, key=lambda station: station.chainage_m))


def checked_structures(
    rows: Iterable[tuple[str, float, float]], length_m: float
) -> tuple[Structure, ...]:
    """`rows` in order and joined, if all are on a line `length_m` metres long."""
    try:
        given = [Structure(*row) for row in rows]
    except TypeError:
        raise errors.SimkitError(
            f"structures must be rows of (kind, from_m, to_m), not {errors.brief(rows)}"
        ) from None
    checked = []
    for kind, from_m, to_m in given:
        errors.one_of("a structure's kind", kind, ("tunnel", "bridge"))
        from_m = errors.within(f"from_m of a {kind}", from_m, 0, length_m)
        to_m = errors.within(f"to_m of a {kind}", to_m, 0, length_m)
        if to_m <= from_m:
            raise errors.SimkitError(
                f"a {kind} from {from_m:,.12g} m must end after that, not at {to_m:,.12g} m"
            )
        checked.append(Structure(str(kind), from_m, to_m))
    joined: list[Structure] = []
    for new in sorted(checked, key=lambda structure: structure.from_m):
        if joined and new.kind == joined[-1].kind and new.from_m <= joined[-1].to_m:
            joined[-1] = joined[-1]._replace(to_m=max(new.to_m, joined[-1].to_m))
        elif joined and new.from_m < joined[-1].to_m:
            raise errors.SimkitError(
                f"a {new.kind} starts at {new.from_m:,.12g} m, inside the {joined[-1].kind} "
                f"that ends at {joined[-1].to_m:,.12g} m"
            )
        else:
            joined.append(new)
    return tuple(joined)


def _cut(line: Definition, from_m: float, to_m: float) -> Definition:
    """What `line` has by chainage, from `from_m` to `to_m` metres, counted afresh from 0."""
    limits = line["limits"][geometry.rows_at(line["limits"][:, 0], from_m) :]
    limits = limits[limits[:, 0] < to_m]
    return {name: knots_between(line[name], from_m, to_m) for name in _SIGNED} | {
        "limits": np.column_stack([np.maximum(limits[:, 0] - from_m, 0), limits[:, 1]]),
        "stations": [
            replace(station, chainage_m=station.chainage_m - from_m)
            for station in line["stations"]
            if from_m <= station.chainage_m <= to_m
        ],
        "structures": [
            (kind, max(first_m, from_m) - from_m, min(last_m, to_m) - from_m)
            for kind, first_m, last_m in line["structures"]
            if first_m < to_m and last_m > from_m
        ],
    }


def _reverse(line: Definition, length_m: float) -> Definition:
    """What `line`, which is `length_m` long, has by chainage from its other end."""
    line = _cut(line, 0.0, length_m)
    ends_m, speeds_mps = np.append(line["limits"][1:, 0], length_m), line["limits"][:, 1]
    return {name: (length_m, 0) - line[name][::-1] for name in _SIGNED} | {
        "limits": np.column_stack([length_m - ends_m, speeds_mps])[::-1],
        "stations": [replace(s, chainage_m=length_m - s.chainage_m) for s in line["stations"]],
        "structures": [(kind, length_m - b, length_m - a) for kind, a, b in line["structures"]],
    }


def knots_between(knots: Floats, from_m: float, to_m: float) -> Floats:
    """Cut `knots`, and count from 0. Where a step falls on an end, the value inside is kept."""
    at_m, values = knots.T
    first, last = at_m.searchsorted(from_m, "right"), at_m.searchsorted(to_m, "left")
    start = np.interp(from_m, at_m[first - 1 : first + 1], values[first - 1 : first + 1])
    end = np.interp(to_m, at_m[last - 1 : last + 1], values[last - 1 : last + 1])
    return np.vstack([(from_m, start), knots[first:last], (to_m, end)]) - (from_m, 0)
