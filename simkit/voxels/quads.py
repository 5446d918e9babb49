"""Quads, which both meshers find, and how they become vertices and triangles.

A quad is one face of a box of equal blocks: a row (x, y, z, width, height, length, face, block).
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from simkit.voxels.blocks import BLOCKS, Block, Bytes, Kind

Quads = NDArray[np.int32]
Words = NDArray[np.uint32]

QUAD_FIELDS = 8
FACE, BLOCK = 6, 7  # Their places in a row.
DIAGONALS = (6, 7)  # A plant's two quads count as faces after a cube's six.

# Counter-clockwise from outside, and in one pattern, on which the shaders rely: from the lowest
# corner along one axis, then along the other, then back.
CORNERS = np.array(
    [
        [[0, 1, 0], [0, 1, 1], [1, 1, 1], [1, 1, 0]],
        [[0, 0, 0], [1, 0, 0], [1, 0, 1], [0, 0, 1]],
        [[1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1]],
        [[0, 0, 0], [0, 0, 1], [0, 1, 1], [0, 1, 0]],
        [[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]],
        [[0, 0, 0], [0, 1, 0], [1, 1, 0], [1, 0, 0]],
        [[0, 0, 0], [1, 0, 1], [1, 1, 1], [0, 1, 0]],
        [[1, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 0]],
    ],
    np.int32,
)

# A vertex's paint is four bytes: red, green, blue and these fields. See shaders/voxel.part.
_CORNER_BIT, SHADE_BIT, MARK_BIT = 3, 5, 7


def _paint(block: Block, face: int, corner: int) -> list[int]:
    """The mark tells glass from other solids, and flowers from grass."""
    marked = block.kind == Kind.GLASS or (block.kind == Kind.PLANT and block.name != "tall_grass")
    color = bytes.fromhex((block.side if face else block.top)[1:])
    return [*color, face | corner << _CORNER_BIT | marked << MARK_BIT]


PAINTS = np.array(
    [_paint(block, face, corner) for block in BLOCKS for face in range(8) for corner in range(4)],
    np.uint8,
).view(np.uint32)[:, 0]
_OFFSETS = CORNERS.astype(np.float32).ravel()
_TWO_TRIANGLES = (0, 1, 2, 0, 2, 3)


@njit(cache=True)
def write_vertices(
    quads: Quads,
    mesh_of: Bytes,
    paints: Words,
    next_slot: NDArray[np.int64],
    positions: NDArray[np.float32],
    paint: Words,
) -> None:
    """Give each quad four vertices, at the next free slot of its block's mesh. Outputs are flat."""
    # numba checks every signed index for being negative, which keeps LLVM from using vectors.
    index = np.uint64
    for n in range(len(quads)):
        face, block = quads[n, FACE], index(quads[n, BLOCK])
        slot = next_slot[mesh_of[block]]
        next_slot[mesh_of[block]] = slot + 1
        for axis in range(3):
            low, size = np.float32(quads[n, axis]), np.float32(quads[n, 3 + axis])
            for corner in range(4):
                at = 3 * corner + axis
                positions[index(12 * slot + at)] = low + size * _OFFSETS[index(12 * face + at)]
        for corner in range(4):
            paint[index(4 * slot + corner)] = paints[
                index(32 * quads[n, BLOCK] + 4 * face + corner)
            ]


@njit(cache=True)
def write_indices(indices: Words) -> None:
    for quad in range(len(indices) // 6):
        for n in range(6):
            indices[np.uint64(6 * quad + n)] = 4 * quad + _TWO_TRIANGLES[n]


@njit(cache=True)
def count_by_mesh(quads: Quads, mesh_of: Bytes) -> tuple[int, int, int]:
    flora = liquid = 0
    for n in range(len(quads)):
        mesh = mesh_of[np.uint64(quads[n, BLOCK])]
        flora += mesh == 1
        liquid += mesh == 2
    return len(quads) - flora - liquid, flora, liquid
