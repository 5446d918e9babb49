"""Ambient occlusion: a face's corner is darker for each opaque block that stands around it."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from simkit.voxels.addressing import NORMALS
from simkit.voxels.bits import lowest_bit
from simkit.voxels.blocks import Bytes, Kind
from simkit.voxels.quads import CORNERS, FACE, Quads


def _blocks_around(face: int, corner: int) -> list[NDArray[np.int64]]:
    """In the layer before a face: the two blocks beside a corner, and the one across it."""
    outwards = np.diag(2 * CORNERS[face, corner] - 1)[NORMALS[face] == 0]
    return [NORMALS[face] + step for step in (*outwards, outwards.sum(axis=0))]


_AROUND = np.array([[_blocks_around(face, corner) for corner in range(4)] for face in range(6)])


@njit(cache=True)
def _shades(padded: Bytes, kinds: Bytes, x: int, y: int, z: int, face: int) -> int:
    """Two bits for each corner of a face, from 0 (open) to 3 (in a nook)."""
    if kinds[padded[y + 1, z + 1, x + 1]] > Kind.LEAVES.value:
        return 0
    shades = 0
    for corner in range(4):
        shade = 0
        for n in range(3):
            dx, dy = _AROUND[face, corner, n, 0], _AROUND[face, corner, n, 1]
            block = padded[y + 1 + dy, z + 1 + _AROUND[face, corner, n, 2], x + 1 + dx]
            # Two walls that meet hide the block across the corner, so it counts as there.
            shade += kinds[block] == Kind.OPAQUE.value or shade == 2
        shades |= shade << 2 * corner
    return shades


@njit(cache=True)
def shade_corners(padded: Bytes, kinds: Bytes, quads: Quads, out: Bytes) -> None:
    """Shades (n, 4). Faces merge only if shaded alike, so a quad's first block speaks for all."""
    for n in range(len(quads)):
        x, y, z = np.int64(quads[n, 0]), np.int64(quads[n, 1]), np.int64(quads[n, 2])
        shades = _shades(padded, kinds, x, y, z, np.int64(quads[n, FACE]))
        for corner in range(4):
            out[n, corner] = shades >> 2 * corner & 3


@njit(cache=True)
def part_unequal_shades(
    padded: Bytes,
    kinds: Bytes,
    x0: int,
    face: int,
    shows: NDArray[np.int64],
    first: int,
    second: int,
    joins_first: NDArray[np.int64],
    joins_second: NDArray[np.int64],
) -> None:
    """For the tuned mesher: unjoin each face from the one before it, if their shades differ."""
    layer = padded.shape[1] - 1
    for row in range(len(shows)):
        left = shows[row]
        while left:
            x, y, z, bit = x0 + lowest_bit(left), row // layer, row % layer, left & -left
            left ^= bit
            shades = _shades(padded, kinds, x, y, z, face)
            for axis, joins in ((first, joins_first), (second, joins_second)):
                px, py, pz = x - (axis == 0), y - (axis == 1), z - (axis == 2)
                if min(px, py, pz) < 0 or not joins[row] & bit:
                    continue
                if _shades(padded, kinds, px, py, pz, face) != shades:
                    joins[row] ^= bit
