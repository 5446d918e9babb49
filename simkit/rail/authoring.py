"""Lays a track piece by piece, or through given points, and gives its curves a limit and cant.

A curve is balanced when cant = s v^2 / (g R), where s is the spacing of the rails.
"""

import math
from itertools import pairwise
from typing import Self

import numpy as np
import scipy  # It loads each of its parts when that is first used.
from numpy.typing import ArrayLike

from simkit.common import errors
from simkit.rail.geometry import RAIL_SPACING_M, rows_at
from simkit.rail.stock import MAX_SPEED_MPS
from simkit.rail.track import MAX_CANT_M, Station, Track, checked_structures
from simkit.scene.frames import GRAVITY_MPS2
from simkit.space.transforms import Floats

MIN_RADIUS_M = 15.0  # A tram's. Round less, a car would be longer than the circle is wide.
_MAX_PIECE_M = 1e8
_STEEPEST_PER_MILLE = 250.0
_SHARPEST_CORNER_DEG = 150.0  # Between the chords to and from a waypoint.
# Usual for ballasted main lines: the most cant that is built, and the most that may be missing.
_CANT_M, _DEFICIENCY_M = 0.16, 0.13
_RAMP_M = 40.0  # Over which cant changes, where a curve has no transition.
# Gauss-Legendre points, as shares of a clothoid's length, and their weights.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_SHARES = (_NODES + 1) / 2
_NUDGE_RAD = 1e-7  # Of a heading, to measure what depends on it.


class TrackBuilder:
    """Each call adds to the end of the line, and returns the builder; `build()` gives the Track.

    The rails begin at the world position `start_m`. A `heading_deg` of 0 runs along +x, and 90
    along -z. A gradient, limit or station applies where the line ends so far, or at the chainage
    `at_m`. All lengths are in metres.

    >>> TrackBuilder().straight(500).tunnel(400).bridge(200, radius_m=-600).build().structures[1]
    Structure(kind='bridge', from_m=900.0, to_m=1100.0)
    """

    def __init__(self, start_m: ArrayLike = (0.0, 0.0, 0.0), heading_deg: float = 0.0) -> None:
        self._start_m = errors.vector("start_m", start_m)
        self._heading_deg = errors.finite("heading_deg", heading_deg)
        self._plan: list[tuple[float, float, float]] = [(0.0, 0.0, math.nan)]  # NaN: default cant.
        self._first_gradient = 0.0
        self._gradients: dict[float, tuple[float, float]] = {}  # The new one, and its easing.
        self._limits = {0.0: MAX_SPEED_MPS}
        self._stations: list[Station] = []
        self._structures: list[tuple[str, float, float]] = []

    @classmethod
    def through(cls, waypoints_m: ArrayLike, stations: dict[int, str] | None = None) -> Self:
        """A smooth line exactly through `waypoints_m` (x, y, z), or level through points (x, z).

        `stations` names some of them by their index.
        """
        points_m = errors.finite_array("waypoints_m", waypoints_m)
        if points_m.ndim != 2 or len(points_m) < 2 or points_m.shape[1] not in (2, 3):
            raise errors.SimkitError(
                "waypoints_m must be two or more rows of (x, y, z) or of (x, z), "
                f"not an array of shape {points_m.shape}"
            )
        if points_m.shape[1] == 2:
            points_m = np.insert(points_m, 1, 0.0, axis=1)
        at_m, curvatures, heading_deg = _plan_through(points_m[:, ::2])
        _length("the line's length", at_m[-1])
        for n in np.flatnonzero(np.abs(curvatures) > 1 / MIN_RADIUS_M)[:1]:
            raise errors.SimkitError(
                f"the curve at waypoint {n} has a radius of {1 / abs(curvatures[n]):.1f} m, under "
                f"the least of {MIN_RADIUS_M:g} m; spread the points out (they are in metres)"
            )
        profile = _profile_through(at_m, points_m[:, 1])
        for n in np.flatnonzero(np.abs(profile[:, 1]) > _STEEPEST_PER_MILLE / 1000)[:1]:
            raise errors.SimkitError(
                f"the line is steeper than {_STEEPEST_PER_MILLE:g} per mille at waypoint {n // 2}; "
                "points are (x, y, z), and y is the height"
            )

        line = cls(points_m[0], heading_deg)
        # Knots between the waypoints let the limit follow the curvature.
        quarters_m = np.interp(np.arange(1, 4 * len(at_m) - 3) / 4, range(len(at_m)), at_m)
        bends = np.interp(quarters_m, at_m, curvatures)
        line._plan += [(*knot, math.nan) for knot in zip(quarters_m, bends, strict=True)]
        line._first_gradient = profile[0, 1]
        line._gradients = {a[0]: (b[1], b[0] - a[0]) for a, b in pairwise(profile.tolist())}
        for n, name in errors.instance("stations", stations or {}, dict).items():
            line.station(
                name, at_m[errors.integer("a station's index", n, -len(at_m), len(at_m) - 1)]
            )
        return line

    @property
    def length_m(self) -> float:
        """The chainage at which the line ends so far."""
        return self._plan[-1][0]

    def straight(self, length_m: float) -> Self:
        """Go straight on for `length_m`."""
        return self._lay(length_m, 0.0)

    def tunnel(
        self, length_m: float, radius_m: float | None = None, at_m: float | None = None
    ) -> Self:
        """Go through a tunnel for `length_m`. A GameWorld raises a hill over it.

        It is straight, or an `arc` of `radius_m`. With `at_m` no track is laid: the tunnel starts
        at that chainage, over whatever is laid there.
        """
        return self._structure("tunnel", length_m, radius_m, at_m)

    def bridge(
        self, length_m: float, radius_m: float | None = None, at_m: float | None = None
    ) -> Self:
        """Cross a dale for `length_m`. `radius_m` and `at_m` are as for `tunnel`."""
        return self._structure("bridge", length_m, radius_m, at_m)

    def left(
        self,
        radius_m: float,
        angle_deg: float,
        transition_m: float = 0.0,
        cant_m: float | None = None,
    ) -> Self:
        """Turn through `angle_deg` in all: an arc, with a clothoid `transition_m` long at each end.

        The arc has `radius_m`. Without `cant_m`, the curve is canted for the limit on it.
        """
        return self._curve(1, radius_m, angle_deg, transition_m, cant_m)

    def right(
        self,
        radius_m: float,
        angle_deg: float,
        transition_m: float = 0.0,
        cant_m: float | None = None,
    ) -> Self:
        """As `left`, but the other way."""
        return self._curve(-1, radius_m, angle_deg, transition_m, cant_m)

    def arc(self, length_m: float, radius_m: float) -> Self:
        """A plain arc, `length_m` long. A positive `radius_m` turns left, a negative one right."""
        return self._lay(length_m, _curvature(radius_m))

    def transition(self, length_m: float, radius_m: float | None = None) -> Self:
        """A clothoid of `length_m`, from the present curvature to `radius_m`, or to straight."""
        self._plan.append(
            (self.length_m + _length("length_m", length_m), _curvature(radius_m), math.nan)
        )
        return self

    def gradient(self, per_mille: float, over_m: float = 100.0, at_m: float | None = None) -> Self:
        """Ease into `per_mille`, positive uphill, along a vertical curve `over_m` long.

        The curve starts here, or at `at_m`. The line starts on a gradient that is given at 0.
        """
        rise = (
            errors.within("per_mille", per_mille, -_STEEPEST_PER_MILLE, _STEEPEST_PER_MILLE) / 1000
        )
        over_m, at_m = errors.within("over_m", over_m, 0), self._place(at_m)
        self._gradients[at_m] = rise, over_m
        if not at_m:
            self._first_gradient = rise
        return self

    def limit(self, speed_kmh: float | None, at_m: float | None = None) -> Self:
        """A limit of `speed_kmh` from here on, or from `at_m`; None lifts it. Curves lower it."""
        most_kmh = MAX_SPEED_MPS * 3.6
        kmh = most_kmh if speed_kmh is None else errors.within("speed_kmh", speed_kmh, 1, most_kmh)
        self._limits[self._place(at_m)] = kmh / 3.6
        return self

    def station(self, name: str, at_m: float | None = None) -> Self:
        """A stop called `name`: here, or at `at_m`."""
        self._stations.append(Station(name, self._place(at_m)))
        return self

    def build(self) -> Track:
        """The line as laid so far."""
        if not self.length_m:
            raise errors.SimkitError("the line has no length yet: lay a straight or a curve first")
        for what, places_m in (("gradient", self._gradients), ("limit", self._limits)):
            errors.within(f"at_m of a {what}", max(places_m, default=0), 0, self.length_m)
        plan = np.array(self._plan)
        curvature = plan[:, :2]
        limits = _within_curves(np.array(sorted(self._limits.items())), curvature)
        return Track(
            curvature,
            self._gradient_knots(),
            self._start_m,
            self._heading_deg,
            limits=limits,
            cant=cant_for(curvature, limits, given_m=plan[:, 2]),
            stations=self._stations,
            structures=self._structures,
        )

    def _structure(
        self, kind: str, length_m: float, radius_m: float | None, at_m: float | None
    ) -> Self:
        from_m, length_m = self._place(at_m), _length("length_m", length_m)
        if at_m is not None and radius_m is not None:
            raise errors.SimkitError(f"a {kind} with at_m lays no track, so it takes no radius_m")
        structures = [*self._structures, (kind, from_m, from_m + length_m)]
        checked_structures(structures, math.inf)
        if at_m is None:
            self._lay(length_m, _curvature(radius_m))
        self._structures = structures
        return self

    def _curve(
        self,
        side: int,
        radius_m: float,
        angle_deg: float,
        transition_m: float,
        cant_m: float | None,
    ) -> Self:
        radius_m = errors.within("radius_m", radius_m, MIN_RADIUS_M)
        turned_m = _length(
            "the curve's length", math.radians(errors.positive("angle_deg", angle_deg)) * radius_m
        )
        transition_m = errors.within("transition_m", transition_m, 0)
        cant_m = (
            math.nan if cant_m is None else side * errors.within("cant_m", cant_m, 0, MAX_CANT_M)
        )
        if transition_m > turned_m:
            raise errors.SimkitError(
                f"two transitions of {transition_m:g} m into a radius of {radius_m:g} m turn more "
                f"than angle_deg={angle_deg:g}; use transition_m={math.floor(turned_m)} or less"
            )
        start_m, curvature = self.length_m, side / radius_m
        knots = [(transition_m, curvature, cant_m), (turned_m, curvature, cant_m)]
        if transition_m:
            knots = [(0.0, 0.0, math.nan), *knots, (turned_m + transition_m, 0.0, math.nan)]
        self._plan += [(start_m + into_m, bend, cant) for into_m, bend, cant in knots]
        return self

    def _lay(self, length_m: float, curvature: float) -> Self:
        end_m = self.length_m + _length("length_m", length_m)
        if curvature != self._plan[-1][1]:
            self._plan.append((self.length_m, curvature, math.nan))
        self._plan.append((end_m, curvature, math.nan))
        return self

    def _place(self, at_m: float | None) -> float:
        return self.length_m if at_m is None else errors.within("at_m", at_m, 0)

    def _gradient_knots(self) -> list[tuple[float, float]]:
        """A vertical curve is shortened if the next one begins before it ends."""
        changes, knots = sorted(self._gradients.items()), [(0.0, self._first_gradient)]
        for (at_m, (rise, over_m)), (next_m, _) in pairwise([*changes, (math.inf, (0, 0))]):
            knots += [(at_m, knots[-1][1]), (min(at_m + over_m, next_m), rise)]
        return knots

    def _repr_png_(self) -> bytes | None:
        return self.build()._repr_png_() if self.length_m else None

    def __repr__(self) -> str:
        return f"TrackBuilder({self.length_m / 1000:,.3f} km so far)"


def curve_speed_mps(curvature: ArrayLike) -> Floats:
    """The most for a fully canted curve of `curvature` (1/m): 4.96 sqrt(radius_m) km/h."""
    sideways_mps2 = GRAVITY_MPS2 * (_CANT_M + _DEFICIENCY_M) / RAIL_SPACING_M
    return np.sqrt(sideways_mps2 / np.maximum(np.abs(curvature), sideways_mps2 / MAX_SPEED_MPS**2))


def cant_for(curvature: ArrayLike, limits: ArrayLike, given_m: ArrayLike = np.nan) -> Floats:
    """Knots of cant for a Track's `curvature` and `limits`.

    Cant takes the same share of the balance at every speed, so it is full at `curve_speed_mps`.
    Where `given_m` has a number for a knot, that is its cant.
    """
    (at_m, bend), (from_m, speeds_mps) = np.transpose(curvature), np.transpose(limits)
    # At a knot where the limit changes, the lower one is the curve's.
    rows = np.maximum([from_m.searchsorted(at_m), from_m.searchsorted(at_m, "right")], 1) - 1
    balanced_m = RAIL_SPACING_M * speeds_mps[rows].min(axis=0) ** 2 * bend / GRAVITY_MPS2
    cant_m = np.clip(balanced_m * _CANT_M / (_CANT_M + _DEFICIENCY_M), -_CANT_M, _CANT_M)
    return _ramped(np.column_stack([at_m, np.where(np.isnan(given_m), cant_m, given_m)]))


def _ramped(cant: Floats) -> Floats:
    """`cant` with its steps, as where a curve has no transition, drawn out into ramps."""
    at_m, cant_m = np.vstack([(0.0, 0.0), cant]).T
    gaps_m = np.diff(at_m)
    room_m = np.minimum(np.concatenate([[0], gaps_m, [0]]), _RAMP_M) / 2
    steps = np.flatnonzero((gaps_m == 0) & (np.diff(cant_m) != 0))
    at_m[steps] -= room_m[steps]
    at_m[steps + 1] += room_m[steps + 2]
    return np.column_stack([np.maximum.accumulate(at_m), cant_m])


def _within_curves(limits: Floats, curvature: Floats) -> Floats:
    """`limits`, lowered along each span to what its sharper end allows, in steps of 5 km/h."""
    sharpest = np.maximum(np.abs(curvature[:-1, 1]), np.abs(curvature[1:, 1]))
    curves_mps = np.floor(curve_speed_mps(sharpest) * 3.6 / 5 + 1e-9) * 5 / 3.6
    at_m = np.union1d(limits[:, 0], curvature[:-1, 0])
    at_m = at_m[at_m < curvature[-1, 0]]
    speeds_mps = np.minimum(
        limits[rows_at(limits[:, 0], at_m), 1], curves_mps[rows_at(curvature[:-1, 0], at_m)]
    )
    return np.column_stack([at_m, speeds_mps])[np.diff(speeds_mps, prepend=0) != 0]


def _length(name: str, length_m: float) -> float:
    return errors.within(name, errors.positive(name, length_m), 0, _MAX_PIECE_M)


def _curvature(radius_m: float | None) -> float:
    if radius_m is None:
        return 0.0
    errors.within("the size of radius_m", abs(errors.finite("radius_m", radius_m)), MIN_RADIUS_M)
    return 1 / radius_m


def _plan_through(plan_m: Floats) -> tuple[Floats, Floats, float]:
    """Chainage and curvature at each (x, z) of `plan_m`, and the first heading in degrees.

    One clothoid leads from each point to the next. Given the headings at its ends, it follows as
    in Bertolazzi and Frego's "G1 fitting with clothoids". Newton's method then finds the headings
    at which the curvatures meet.
    """
    east_m, south_m = np.diff(plan_m, axis=0).T
    chords_m, bearings = np.hypot(east_m, south_m), np.unwrap(np.arctan2(-south_m, east_m))
    for n in np.flatnonzero(chords_m < 1)[:1]:
        raise errors.SimkitError(f"waypoints {n} and {n + 1} are under 1 m apart in plan; drop one")
    for n in np.flatnonzero(np.degrees(np.abs(np.diff(bearings))) > _SHARPEST_CORNER_DEG)[:1] + 1:
        raise errors.SimkitError(f"the line doubles back at waypoint {n}; add points round a loop")

    def ends(leaving: Floats, arriving: Floats) -> Floats:
        return _clothoids(leaving - bearings, arriving - bearings, chords_m)

    # To begin with, each heading leans towards the shorter of its chords, as on a circle.
    share = chords_m[:-1] / (chords_m[:-1] + chords_m[1:])
    headings = np.concatenate(
        [bearings[:1], bearings[:-1] + np.diff(bearings) * share, bearings[-1:]]
    )
    for _ in range(100):
        now = ends(headings[:-1], headings[1:])
        lengths_m, first, last = now
        jumps = np.append(0, last) - np.append(first, 0)  # The line is straight at both ends.
        by_leaving = (ends(headings[:-1] + _NUDGE_RAD, headings[1:]) - now) / _NUDGE_RAD
        by_arriving = (ends(headings[:-1], headings[1:] + _NUDGE_RAD) - now) / _NUDGE_RAD
        # Each jump depends on three headings, so the matrix of derivatives has three bands.
        bands = [
            np.append(0, -by_arriving[1]),
            np.append(0, by_arriving[2]) - np.append(by_leaving[1], 0),
            np.append(by_leaving[2], 0),
        ]
        if not np.isfinite(bands).all():
            break
        steps = scipy.linalg.solve_banded((1, 1), bands, -jumps)
        if np.abs(steps).max() < 1e-12 and (lengths_m > 0).all():
            curvatures = np.concatenate([[0], first[1:], [0]])
            return np.append(0, np.cumsum(lengths_m)), curvatures, float(np.degrees(headings[0]))
        headings += np.clip(steps, -0.2, 0.2)
    raise errors.SimkitError(
        f"no smooth line was found through waypoint {np.argmax(np.abs(jumps))}; "
        "add points on either side of it, or ease the corner"
    )


def _profile_through(chainages_m: Floats, heights_m: Floats) -> Floats:
    """Knots of gradient that meet `heights_m` at `chainages_m`: two parabolas to each step."""
    slopes = scipy.interpolate.PchipInterpolator(chainages_m, heights_m)(chainages_m, 1)
    middles = 2 * np.diff(heights_m) / np.diff(chainages_m) - (slopes[:-1] + slopes[1:]) / 2
    halfway = np.column_stack([(chainages_m[:-1] + chainages_m[1:]) / 2, middles])
    return np.insert(np.column_stack([chainages_m, slopes]), np.arange(1, len(slopes)), halfway, 0)


def _clothoids(leaving: Floats, arriving: Floats, chords_m: Floats) -> Floats:
    """Length, first and last curvature of the clothoids with these angles to their chords."""
    turn, bow = arriving - leaving, 3 * (leaving + arriving)
    sag = _SHARES * (_SHARES - 1)
    for _ in range(8):  # Find the bow at which the far end lies on the chord.
        angles = leaving[:, None] + turn[:, None] * _SHARES + bow[:, None] * sag
        bow = bow - (np.sin(angles) @ _WEIGHTS) / ((np.cos(angles) * sag) @ _WEIGHTS)
    lengths_m = 2 * chords_m / (np.cos(angles) @ _WEIGHTS)
    return np.array([lengths_m, (turn - bow) / lengths_m, (turn + bow) / lengths_m])
