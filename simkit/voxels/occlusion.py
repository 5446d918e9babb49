"""Ambient occlusion: a face's corner is darker for each opaque block that stands around it."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit.common.compiling import kernel
from simkit.voxels.addressing import NORMALS, Ints
from simkit.voxels.bits import above, from_one_to
from simkit.voxels.blocks import LAST_CUBE, LAST_OPAQUE, Bytes
from simkit.voxels.quads import BLOCK, CORNERS, FACE, SHADE_BIT, Quads


def _blocks_around(face: int, corner: int) -> list[Ints]:
    """In the layer before a face: the two blocks beside a corner, and the one across it."""
    outwards = np.diag(2 * CORNERS[face, corner] - 1)[NORMALS[face] == 0]
    return [NORMALS[face] + step for step in (*outwards, outwards.sum(axis=0))]


_AROUND = np.array([[_blocks_around(face, corner) for corner in range(4)] for face in range(6)])


def shade_corners(padded: Bytes, quads: Quads, indices: NDArray[np.uint32], paint: Bytes) -> None:
    """Add each vertex's shade to its paint: from 0 (open) to 3 (in a nook)."""
    _shade(padded.ravel(), *_steps(padded.shape), quads, indices, paint)


def shaded_joins(padded: Bytes, flat: Bytes, x0: int, shows: Ints, joins: Ints, axes: Any) -> Ints:
    """The tuned mesher's `joins`, less those between faces whose shades differ.

    Shades differ from face to face, so each gets two masks of its own, one for each of its `axes`.
    """
    strides, around = _steps(padded.shape)
    own = joins.take(axes, axis=0)
    for face in range(6):
        shades = np.zeros((shows.shape[1], 8), np.int64)
        _unjoin(flat, strides, around[face], x0, shows[face], shades, axes[face], own[face])
    return own.reshape(12, -1)


@lru_cache(maxsize=16)
def _steps(shape: tuple[int, int, int]) -> tuple[Ints, Ints]:
    """Steps in the flat array: along x, y and z, and to the blocks [face, corner, 3] around."""
    strides = np.array([1, shape[1] * shape[2], shape[2]], np.int64)
    return strides, _AROUND @ strides


@kernel
def _shade(
    flat: Bytes,
    strides: Ints,
    around: Ints,
    quads: Quads,
    indices: NDArray[np.uint32],
    paint: Bytes,
) -> None:
    for n in range(len(quads)):
        if quads[n, BLOCK] > LAST_CUBE:
            continue
        # Faces merge only if they are shaded alike, so a quad's first block speaks for all.
        at = quads[n, 0] + 1 + (quads[n, 1] + 1) * strides[1] + (quads[n, 2] + 1) * strides[2]
        face = np.uint64(quads[n, FACE])
        lean = 0  # How much darker corners 0 and 2 are than corners 1 and 3.
        for corner in range(4):
            shade = 0
            for k in range(3):
                block = flat[np.uint64(at + around[face, corner, k])]
                is_opaque = (block > 0) & (block <= LAST_OPAQUE)
                # Two walls that meet hide the block across the corner, so it counts as there.
                shade += is_opaque | (shade == 2)
            paint[4 * n + corner, 3] |= shade << SHADE_BIT
            lean += -shade if corner % 2 else shade
        # Split along the lighter diagonal, or the shade would depend on which way the quad faces.
        if lean > 0:
            indices[6 * n + 2], indices[6 * n + 3] = 4 * n + 3, 4 * n + 1


@kernel
def _unjoin(
    flat: Bytes,
    strides: Ints,
    around: Ints,
    x0: int,
    shows: Ints,
    shades: Ints,
    axes: tuple[int, int],
    joins: Ints,
) -> None:
    """`_shade`'s sums for 64 faces at once.

    A shade has two bits, so a row of `shades` is two masks for each of the four corners.
    """
    layer = strides[1] // strides[2] - 1
    for row in range(len(shows)):
        if not shows[row]:
            continue
        at = (row // layer + 1) * strides[1] + (row % layer + 1) * strides[2] + x0 + 1
        cubes = ~above(flat, at, LAST_CUBE)
        for corner in range(4):
            left = cubes & from_one_to(flat, at + around[corner, 0], LAST_OPAQUE)
            right = cubes & from_one_to(flat, at + around[corner, 1], LAST_OPAQUE)
            across = cubes & from_one_to(flat, at + around[corner, 2], LAST_OPAQUE)
            across |= left & right
            # The low and the high bit of left + right + across.
            shades[row, 2 * corner] = left ^ right ^ across
            shades[row, 2 * corner + 1] = (left | right) & across
        for n in range(2):
            # The face before is the next bit down along x, and in an earlier row along y or z.
            before = max(row - (layer if axes[n] == 1 else 1), 0)
            for k in range(8):
                other = shades[row, k] << 1 if axes[n] == 0 else shades[before, k]
                joins[n, row] &= ~(shades[row, k] ^ other)
