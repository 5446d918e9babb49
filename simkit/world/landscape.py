"""The landscape along a railway: which block is where, from seed, track and position alone."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from simkit.rail.nearby import TrackFinder
from simkit.space.transforms import Floats
from simkit.voxels import block_id

Ints = NDArray[np.int64]

_LATTICE_M = 256  # The lie of the land follows the track's height on a grid this coarse.
_FORMATION_M = 4.5  # Half the width of the level ground under the track.
_EARTHWORKS_M = 48.0
_TREE_PLOT_M = 8
_STONE, _DIRT, _GRASS, _LEAVES, _WOOD, _GRAVEL = map(
    block_id, ("stone", "dirt", "grass", "leaves", "wood", "gravel")
)


class Landscape:
    def __init__(self, finder: TrackFinder, seed: int) -> None:
        self._finder, self._seed = finder, seed

    def heights(self, x: int, z: int, cells: int, step: int = 1) -> tuple[Floats, Floats]:
        """The ground's height and its distance from the track, as [z, x] from the corner (x, z)."""
        along_m = (np.arange(cells) + 0.5) * step
        first = np.array([x, z]) // _LATTICE_M
        knots = np.arange(cells * step // _LATTICE_M + 3)
        lattice_m = (np.stack(np.meshgrid(knots, knots), axis=-1) + first) * float(_LATTICE_M)
        away_m, level_m = self._finder.nearest(lattice_m)
        half_m = cells * step / 2
        radius_m = half_m * math.sqrt(2) + _EARTHWORKS_M + step
        line_m = self._finder.points(np.array([x, z]) + half_m, radius_m, min(max(step, 2), 64))
        ground_m, distance_m = np.empty((2, cells, cells))
        _natural(self._seed, x + along_m, z + along_m, first, away_m, level_m, ground_m)
        _earthworks(x + along_m, z + along_m, line_m, step, ground_m, distance_m)
        return ground_m, distance_m

    def blocks(
        self, x: int, z: int, cells: int, step: int, rise: int
    ) -> tuple[NDArray[np.uint8], int]:
        """Blocks [y, z, x] of `step` by `rise` metres with a rim of one, and the first real y."""
        ground_m, distance_m = self.heights(x - step, z - step, cells + 2, step)
        tops = np.floor(ground_m / rise).astype(np.int64)
        # A lowered rim leaves a skirt, which hides the gap to a neighbour of another scale.
        inner = tops[1:-1, 1:-1].copy()
        tops -= 2 + step // rise * 2
        tops[1:-1, 1:-1] = inner
        low = int(tops.min())
        layers = min((int(tops.max()) - low + 27) // 16 * 16, 240)
        ids = np.zeros((layers + 2, cells + 2, cells + 2), np.uint8)
        _fill(self._seed, x, z, step, rise, tops - low + 1, distance_m, ids)
        return ids, low * rise


@njit(cache=True)
def _hash(seed: int, i: int, j: int) -> float:
    """From 0 to 1. Whole-number arithmetic, so that it is as good far out as near 0."""
    h = np.uint64(seed) + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)
    h += np.uint64(j) * np.uint64(0xC2B2AE3D27D4EB4F)
    h = (h ^ (h >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    h = (h ^ (h >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(h >> np.uint64(40)) / 2**24


@njit(cache=True)
def _noise(seed: int, x_m: float, z_m: float, wavelength_m: int) -> float:
    """Smooth value noise, from -1 to 1."""
    u, v = x_m / wavelength_m, z_m / wavelength_m
    i, j, seed = math.floor(u), math.floor(v), seed ^ wavelength_m
    u, v = (u - i) ** 2 * (3 - 2 * (u - i)), (v - j) ** 2 * (3 - 2 * (v - j))
    near = _hash(seed, i, j) * (1 - u) + _hash(seed, i + 1, j) * u
    far = _hash(seed, i, j + 1) * (1 - u) + _hash(seed, i + 1, j + 1) * u
    return 2 * (near * (1 - v) + far * v) - 1


@njit(cache=True)
def _between(grid: Floats, u: float, v: float) -> float:
    i, j = int(u), int(v)
    u, v = u - i, v - j
    near = grid[j, i] * (1 - u) + grid[j, i + 1] * u
    return near * (1 - v) + (grid[j + 1, i] * (1 - u) + grid[j + 1, i + 1] * u) * v


@njit(cache=True)
def _natural(
    seed: int, xs_m: Floats, zs_m: Floats, first: Ints, away_m: Floats, level_m: Floats, out: Floats
) -> None:
    for j, z_m in enumerate(zs_m):
        for i, x_m in enumerate(xs_m):
            u, v = x_m / _LATTICE_M - first[0], z_m / _LATTICE_M - first[1]
            # Railways keep to the valleys, so the hills grow with the distance from the line.
            hills_m = min(max(_between(away_m, u, v) - 110, 0.0) / 4.5, 110.0)
            rolling_m = 7 * _noise(seed, x_m, z_m, 170) + 1.6 * _noise(seed, x_m, z_m, 47)
            ridges = 0.5 + 0.6 * _noise(seed, x_m, z_m, 520) + 0.2 * _noise(seed, x_m, z_m, 190)
            out[j, i] = _between(level_m, u, v) - 1 + rolling_m + hills_m * ridges


@njit(cache=True)
def _earthworks(
    xs_m: Floats, zs_m: Floats, line_m: Floats, step: int, ground_m: Floats, distance_m: Floats
) -> None:
    """Cut and fill to slopes of one in one."""
    for j, z_m in enumerate(zs_m):
        for i, x_m in enumerate(xs_m):
            nearest_m2, rails_m = np.inf, 0.0
            for n in range(len(line_m)):
                squared_m2 = (line_m[n, 0] - x_m) ** 2 + (line_m[n, 2] - z_m) ** 2
                if squared_m2 < nearest_m2:
                    nearest_m2, rails_m = squared_m2, line_m[n, 1]
            distance_m[j, i] = away_m = min(math.sqrt(nearest_m2), _EARTHWORKS_M + step)
            if away_m < _EARTHWORKS_M + step:
                bed_m, slope_m = rails_m - 0.6, max(away_m - _FORMATION_M - 0.7 * (step - 1), 0.0)
                ground_m[j, i] = min(max(ground_m[j, i], bed_m - slope_m), bed_m + slope_m)


@njit(cache=True)
def _fill(
    seed: int,
    x: int,
    z: int,
    step: int,
    rise: int,
    tops: Ints,
    distance_m: Floats,
    out: NDArray[np.uint8],
) -> None:
    for j in range(len(tops)):
        for i in range(len(tops)):
            top = min(tops[j, i], len(out) - 12)
            for y in range(top):
                out[y, j, i] = _GRASS
            if distance_m[j, i] < _FORMATION_M and step <= 2:
                out[top - 1, j, i] = _GRAVEL
    plot = max(_TREE_PLOT_M // step, 1)
    for j in range(1, len(tops) - 1, plot):
        for i in range(1, len(tops) - 1, plot):
            x_m, z_m = x + (i - 1) * step, z + (j - 1) * step
            chance = _hash(seed, x_m, z_m)
            ti, tj = i + plot // 2 - (step == 1) * (int(chance * 999) % 3 - 1), j + plot // 2
            if chance > 1.3 * _noise(seed, x_m, z_m, 230) - 0.1 or distance_m[tj, ti] < 14:
                continue
            foot, wide = min(tops[tj, ti], len(out) - 12), 2 // step
            if step >= 8:
                out[foot - 1, tj, ti] = _LEAVES
                continue
            crown = foot + (3 + int(chance * 997) % 2) // rise
            for y in range(foot, crown + 4 // rise):
                reach = -1 if y < crown else wide - (y - crown) * rise // 3
                out[y, tj, ti] = _WOOD if step < 4 else _LEAVES
                for b in range(max(tj - reach, 1), min(tj + reach + 1, len(tops) - 1)):
                    for a in range(max(ti - reach, 1), min(ti + reach + 1, len(tops) - 1)):
                        out[y, b, a] = _LEAVES
