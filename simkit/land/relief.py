"""The land as it was before the railway came: a valley that follows the line, and its lakes."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from simkit.common.compiling import lean_kernel
from simkit.land.noise import chance, noise, ramp
from simkit.rail.nearby import SPACING_M, STRETCH_M, TrackFinder
from simkit.space.transforms import Floats
from simkit.voxels import block_id
from simkit.voxels.addressing import Ints
from simkit.voxels.blocks import Bytes

ROCK_LINE_M, SNOW_LINE_M = 76.0, 104.0  # Above the valley floor.
STONE, GRASS, SAND, SNOW = map(block_id, ("stone", "grass", "sand", "snow"))
_LATTICE_M = 256  # The valley follows the track on a grid this coarse.
_LAKE_PLOT_M = 768  # A lake and its banks stay inside one plot, so no two can drain each other.
_BANKS = 1.5  # How far a lake's banks reach, in radii.
_LAKE_SALT = 1
_PLOTS_FROM_M = np.array([-270, -305])  # Puts a plot's middle in view of a generated line's start.
_MARK_M = 8.0  # Structures are marked out this closely.
_ALONG_M, _ACROSS_M = 110.0, 250.0  # How far a ridge or a dale reaches from a mark.
_CLOSE_M = 36.0  # How far the least cover and the least headroom reach.
_LEAST_COVER_M, _LEAST_DROP_M = 10.5, 4.0  # Above the rails of a tunnel; below those of a bridge.


class Land(NamedTuple):
    """One value for each place asked about."""

    ground_m: Floats
    water_m: Floats  # The level of the lake here, or minus infinity.
    shore: Floats  # Below 1 in a lake, 1 on its shore, and more inland.
    altitude_m: Floats  # Above the valley floor, and more in high country. It sets the snow line.


class Cover(NamedTuple):
    """What lies and grows on the land, for each place asked about."""

    surface: Bytes
    woods: Floats  # The chance of a tree in each plot.
    conifers: Floats  # Their share of the trees.


class Lake(NamedTuple):
    """It is roughly round."""

    middle_m: Floats  # x and z.
    radius_m: float
    level_m: float


class Relief:
    """Made land, along the track of `finder`. Each `seed` gives another."""

    farthest_m = 4096.0  # No more of it is drawn, however large the box.
    highest_bank_m = 6.5  # A line that is higher above it gets a bridge.
    is_steep = False  # Whether the line may run along a mountainside.
    _landforms = True  # Whether a structure gets a whole ridge or dale, or only its clearance.

    def __init__(self, finder: TrackFinder, seed: int) -> None:
        self._finder, self._seed = finder, seed
        self._lake_in = lru_cache(maxsize=512)(self._find_lake)
        self._knots_at = lru_cache(maxsize=64)(self._find_knots)  # Near tiles share theirs.
        self._marks_in = lru_cache(maxsize=512)(self._mark_out)

    def at(self, x_m: Floats, z_m: Floats) -> Land:
        """The land at places `x_m` and `z_m` (n,) within a few kilometres of each other."""
        ground_m, floor_m = self._dry(x_m, z_m)
        self._shape(x_m, z_m, ground_m)
        water_m, shore = np.full(len(x_m), -np.inf), np.full(len(x_m), np.inf)
        for i in _covering(x_m - _PLOTS_FROM_M[0], _LAKE_PLOT_M):
            for j in _covering(z_m - _PLOTS_FROM_M[1], _LAKE_PLOT_M):
                if lake := self._lake_in(i, j):
                    self._flood(lake, x_m, z_m, ground_m, water_m, shore)
        return Land(ground_m, water_m, shore, self._altitude_m(ground_m, floor_m))

    def cover(self, land: Land, x_m: Floats, z_m: Floats) -> Cover:
        """Grass in the valley, with woods in patches; rock and snow above; and sand by a lake."""
        patches = noise(self._seed, 61, x_m, z_m)
        altitude_m = land.altitude_m + 22 * patches
        surface = np.full(len(x_m), GRASS, np.uint8)
        surface[altitude_m > ROCK_LINE_M] = STONE
        surface[altitude_m > SNOW_LINE_M] = SNOW
        surface[land.shore < 1.025] = SAND

        wooded = noise(self._seed, 260, x_m, z_m) + 0.3 * patches + np.minimum(altitude_m, 40) / 250
        woods = np.where(wooded > 0.14, 0.52, 0.02)
        woods[(surface != GRASS) | (altitude_m > ROCK_LINE_M - 10)] = 0
        return Cover(surface, woods, 0.25 + altitude_m / 45 + patches)

    @staticmethod
    def _altitude_m(ground_m: Floats, floor_m: Floats) -> Floats:
        return ground_m - floor_m + np.clip((floor_m - 1200) / 10, 0, 150)

    def _dry(self, x_m: Floats, z_m: Floats) -> tuple[Floats, Floats]:
        """The height of the ground without its lakes, and that of the valley floor."""
        from_line_m, floor_m, from_stop_m = self._valley(x_m, z_m)

        def waves(wavelength_m: int) -> Floats:
            return noise(self._seed, wavelength_m, x_m, z_m)

        wild = ramp(from_stop_m, 250, 750)  # Stations stand on level ground.
        rolling_m = (4 + 7 * wild) * waves(210) + 1.2 * waves(53)
        # Knolls and dales lie across the line, and call for tunnels and viaducts.
        folds = waves(730)
        folds_m = wild * (52 * ramp(folds, 0.16, 0.6) - 26 * ramp(-folds, 0.14, 0.5))
        # The crease of an absolute value makes a sharp ridge.
        ridges = 1 - 1.1 * np.abs(waves(330)) - 0.3 * np.abs(waves(120))
        massifs = ramp(waves(910), -0.22, 0.5)
        mountains_m = ramp(from_line_m, 130, 560) * (14 + (22 + 215 * massifs) * ridges)
        return floor_m - 1.5 + rolling_m + folds_m + mountains_m, floor_m

    def _valley(self, x_m: Floats, z_m: Floats) -> Floats:
        """Distance to the line, the line's height and distance to a stop, smoothed: (3, n).

        The nearest rails jump from one limb of a spiral to another; a quadratic B-spline over a
        lattice turns that jump into a hillside.
        """
        xs, zs = (_covering(at_m, _LATTICE_M, rim=1) for at_m in (x_m, z_m))
        knots = self._knots_at(xs, zs)
        (i, along_x), (j, along_z) = _spline(x_m), _spline(z_m)
        first = (j - zs[0]) * len(xs) + i - xs[0]
        smooth = np.zeros((3, len(x_m)))
        for dj, z_weight in enumerate(along_z):
            for di, x_weight in enumerate(along_x):
                smooth += knots.take(first + dj * len(xs) + di, axis=1) * (z_weight * x_weight)
        return smooth

    def _find_knots(self, xs: range, zs: range) -> Floats:
        knots_m = (np.stack(np.meshgrid(xs, zs), axis=-1).reshape(-1, 2) + 0.5) * _LATTICE_M
        return np.array([*self._finder.nearest(knots_m)[:2], self._stops.query(knots_m)[0]])

    @cached_property
    def _stops(self) -> "scipy.spatial.KDTree":
        track = self._finder.track
        stops_m = [0.0, track.length_m, *(station.chainage_m for station in track.stations)]
        return scipy.spatial.KDTree(track.pose(stops_m)[:, 0:3:2, 3])

    def _find_lake(self, i: int, j: int) -> Lake | None:
        """That of plot (`i`, `j`), if the line comes by it and nothing stands in its way."""
        size, *jitter = chance(self._seed, _LAKE_SALT, np.arange(3.0) + 3 * i, np.full(3, 1.0 * j))
        radius_m = 170 + 80 * size
        slack_m = _LAKE_PLOT_M - 2 * _BANKS * radius_m
        middle_m = _PLOTS_FROM_M + (np.array([i, j]) + 0.5) * _LAKE_PLOT_M
        middle_m += (np.array(jitter) - 0.5) * slack_m
        starts_m = self._finder.stretches(middle_m, _BANKS * radius_m + 64, SPACING_M)
        rails_m = self._finder.positions_m(starts_m[:, None] + np.linspace(0, SPACING_M, 5))
        if not len(rails_m) or self._stops.query(middle_m)[0] < 0.75 * radius_m:
            return None
        if len(self._marks(middle_m, _BANKS * radius_m)):  # A dale would drain it.
            return None
        ground_m = self._dry(*middle_m[:, None])[0].item()
        # Lower than all rails near it, so that no cutting or tunnel lets the water out.
        level_m = (min(rails_m[:, 1].min() - 4, ground_m + 2) // 2) * 2
        return Lake(middle_m, radius_m, level_m) if ground_m - level_m < 30 else None

    def _flood(
        self, lake: Lake, x_m: Floats, z_m: Floats, ground_m: Floats, water_m: Floats, shore: Floats
    ) -> None:
        """Dig the lake out of the last three arrays, with banks that hold it all round."""
        radii = (
            np.sqrt((x_m - lake.middle_m[0]) ** 2 + (z_m - lake.middle_m[1]) ** 2) / lake.radius_m
        )
        near = np.flatnonzero(radii < _BANKS)
        bays, coves = (noise(self._seed, size_m, x_m[near], z_m[near]) for size_m in (170, 57))
        shore[near] = out = radii[near] + np.maximum(0.22 + 0.5 * bays + 0.14 * coves, 0)
        bank_m = lake.level_m + 0.3 + ramp(out, 1, _BANKS) * (ground_m[near] - lake.level_m - 0.3)
        ground_m[near] = np.where(out < 1, lake.level_m - 1 - 2 * ramp(-out, -1, -0.8), bank_m)
        water_m[near[out < 1]] = lake.level_m

    def _shape(self, x_m: Floats, z_m: Floats, ground_m: Floats) -> None:
        """Give `ground_m` a ridge over the track's tunnels, and a dale under its bridges."""
        if not self._finder.track.structures:
            return
        low_m, high_m = np.array([(x_m.min(), z_m.min()), (x_m.max(), z_m.max())])
        marks = self._marks((low_m + high_m) / 2, math.dist(low_m, high_m) / 2)
        # Tunnels and then bridges, so that dales cut through ridges.
        kinds = [own for side in (1, -1) if len(own := marks[marks[:, 5] == side])]
        if kinds and self._landforms:
            rough_m = 9 * noise(self._seed, 97, x_m, z_m) + 2 * noise(self._seed, 31, x_m, z_m)
            for own in kinds:
                _write_landforms(own, x_m, z_m, rough_m, ground_m)
        for own in kinds:
            _write_clearances(own, x_m, z_m, ground_m)

    def _marks(self, plan_m: Floats, radius_m: float) -> Floats:
        """Those of `_mark_out` that may move any ground within `radius_m` of (x, z) `plan_m`."""
        radius_m += _ACROSS_M if self._landforms else _CLOSE_M
        starts_m = self._finder.stretches(plan_m, radius_m).tolist()
        marks = np.concatenate([np.empty((0, 7)), *map(self._marks_in, starts_m)])
        return marks[np.hypot(*(marks[:, 0:3:2] - plan_m).T) <= radius_m]

    def _mark_out(self, start_m: float) -> Floats:
        """Rows of x, y and z; the heading's x and z; +1 in a tunnel or -1; the way to an end."""
        track, rows = self._finder.track, [np.empty((0, 7))]
        for kind, from_m, to_m in track.structures_between(start_m, start_m + STRETCH_M):
            at_m = np.unique((start_m + np.arange(0, STRETCH_M, _MARK_M)).clip(from_m, to_m))
            poses, side = track.pose(at_m), np.full(len(at_m), 1 if kind == "tunnel" else -1)
            inside_m = np.minimum(at_m - from_m, to_m - at_m)
            rows.append(np.column_stack([poses[:, :3, 3], poses[:, 0:3:2, 2], side, inside_m]))
        return np.concatenate(rows)


def _covering(at_m: Floats, width_m: int, rim: int = 0) -> range:
    """The numbers of the cells of `width_m` that hold all of `at_m`, and `rim` more each side."""
    return range(int(at_m.min() // width_m) - rim, int(at_m.max() // width_m) + rim + 1)


def _spline(at_m: Floats) -> tuple[Ints, tuple[Floats, Floats, Floats]]:
    """The first of the three knots round each place, and their weights."""
    cell = np.floor(at_m / _LATTICE_M)
    t = at_m / _LATTICE_M - cell
    return cell.astype(np.int64) - 1, ((1 - t) ** 2 / 2, 0.5 + t * (1 - t), t * t / 2)


@lean_kernel
def _write_landforms(
    marks: Floats, xs_m: Floats, zs_m: Floats, rough_m: Floats, out: Floats
) -> None:
    """Each mark asks for a mound or a hollow that is long across the line, and the most wins."""
    for n, before_m in enumerate(out):
        for mark in marks:
            x_m, z_m, side = xs_m[n] - mark[0], zs_m[n] - mark[2], mark[5]
            along = (x_m * mark[3] + z_m * mark[4]) / _ALONG_M
            across = (x_m * mark[4] - z_m * mark[3]) / _ACROSS_M
            if along * along + across * across < 1:
                away = math.sqrt(along * along + across * across)
                size_m = (15.0 if side > 0 else 8.0) + min(0.35 * mark[6], 22.0)
                size_m += rough_m[n] - 85 * away**2 / (away + (0.6 if side > 0 else 0.2))
                out[n] = _pulled_m(out[n], before_m, mark, size_m, away)


@lean_kernel
def _write_clearances(marks: Floats, xs_m: Floats, zs_m: Floats, out: Floats) -> None:
    """Whatever else was done, there is rock over a tunnel and air under a bridge."""
    for n, before_m in enumerate(out):
        for mark in marks:
            away_m2 = (xs_m[n] - mark[0]) ** 2 + (zs_m[n] - mark[2]) ** 2
            if away_m2 < _CLOSE_M**2:
                away_m, side = math.sqrt(away_m2), mark[5]
                size_m = (_LEAST_COVER_M if side > 0 else _LEAST_DROP_M) - 1.3 * max(away_m - 7, 0)
                out[n] = _pulled_m(out[n], before_m, mark, size_m, away_m / _CLOSE_M)


@lean_kernel
def _pulled_m(now_m: float, before_m: float, mark: Floats, size_m: float, away: float) -> float:
    """The ground once `mark` has pulled it from `before_m` towards `size_m` above or below itself.

    The pull is full while `away` is under 0.4, and fades out at 1. The farthest pull wins.
    """
    side, t = mark[5], min((1 - away) / 0.6, 1.0)
    wanted_m = before_m + (mark[1] + side * size_m - before_m) * (t * t * (3 - 2 * t))
    return wanted_m if side * wanted_m > side * now_m else now_m
