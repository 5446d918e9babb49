"""Walks a ray through the grid, from each cell to the next that it enters, and so misses none."""

import math
from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import ArrayLike

from simkit.common import errors
from simkit.voxels.addressing import Cell, Face, cell_at
from simkit.voxels.blocks import BLOCKS, Block, Kind

MAX_RAY_M = 100_000.0  # Each cell takes about a microsecond.
_STOPS = [block.kind not in (Kind.AIR, Kind.LIQUID) for block in BLOCKS]
# By axis, the face through which a ray enters when it goes down that axis, and when it goes up.
_ENTERED = ((Face.RIGHT, Face.LEFT), (Face.TOP, Face.BOTTOM), (Face.BACK, Face.FORWARD))


class Hit(NamedTuple):
    """A ray met `block` in `cell` after `distance_m`.

    It entered through `face`, from the cell `before`. Those two are None if it started inside.
    """

    cell: Cell
    block: Block
    face: Face | None
    before: Cell | None
    distance_m: float


def raycast(
    id_at: Callable[[int, int, int], int],
    origin_m: ArrayLike,
    direction: ArrayLike,
    max_distance_m: float,
) -> Hit | None:
    origin = errors.vector("origin_m", origin_m).tolist()
    cell = cell_at("origin_m", origin).tolist()
    heading = errors.vector("direction", direction).tolist()
    max_distance_m = errors.within("max_distance_m", max_distance_m, 0, MAX_RAY_M)
    if not any(heading):
        raise errors.SimkitError("direction must not be (0, 0, 0); its length does not matter")
    # Scaling by a power of two rounds nothing, and keeps 1e-320 and 1e308 in range.
    exponent = math.frexp(max(map(abs, heading)))[1]
    heading = [math.ldexp(part, -exponent) for part in heading]
    length = math.hypot(*heading)

    def leaves_at(axis: int) -> float:
        """When the ray meets the cell's far wall. Worked out afresh, so no error piles up."""
        wall = cell[axis] + (heading[axis] > 0)
        return abs((wall - origin[axis]) / heading[axis]) if heading[axis] else math.inf

    times = [leaves_at(axis) for axis in range(3)]
    time, face, before = 0.0, None, None
    while time * length <= max_distance_m:
        x, y, z = cell
        if _STOPS[block := id_at(x, y, z)]:
            return Hit((x, y, z), BLOCKS[block], face, before, time * length)
        time = min(times)
        axis = times.index(time)
        face, before = _ENTERED[axis][heading[axis] > 0], (x, y, z)
        cell[axis] += 1 if heading[axis] > 0 else -1
        times[axis] = leaves_at(axis)
    return None
