"""Meshes blocks one 16x16x16 section at a time, dropping hidden faces and merging the rest."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from simkit.voxels.blocks import COLORS

Bytes = NDArray[np.uint8]

SECTION = 16
# Top, Bottom, Right, Left, Back, Forward: the axis that each faces along, and which way.
_AXIS, _SIGN = np.array([1, 1, 0, 0, 2, 2]), np.array([1, -1, 1, -1, 1, -1])


def mesh_padded(padded: Bytes) -> tuple[Bytes, Bytes, NDArray[np.int64]]:
    """Positions (n, 3), colour and face (n, 4) and indices for blocks [y, z, x].

    `padded` is whole sections with one more block all round, which only hides faces.
    """
    quads = np.empty((3 * padded.size, 4, 7), np.uint8)
    count = _emit_faces(padded, COLORS, np.empty((SECTION, SECTION), np.uint8), quads)
    vertices = quads[:count].reshape(-1, 7)
    indices = 4 * np.arange(count)[:, None] + np.array([0, 1, 2, 0, 2, 3])
    return vertices[:, :3], vertices[:, 3:], indices.ravel()


@njit(cache=True)
def _emit_faces(padded: Bytes, colors: Bytes, mask: Bytes, out: Bytes) -> int:
    count, flat = 0, padded.reshape(padded.size)
    sizes = (padded.shape[2] - 2, padded.shape[0] - 2, padded.shape[1] - 2)
    strides = (1, padded.shape[1] * padded.shape[2], padded.shape[2])
    for face in range(6):
        w, sign = _AXIS[face], _SIGN[face]
        u, v = (w + 1) % 3, (w + 2) % 3
        for layer in range(sizes[w]):
            for u0 in range(0, sizes[u], SECTION):
                for v0 in range(0, sizes[v], SECTION):
                    start = (layer + 1) * strides[w] + (u0 + 1) * strides[u] + (v0 + 1) * strides[v]
                    for i in range(SECTION):
                        for j in range(SECTION):
                            at = start + i * strides[u] + j * strides[v]
                            mask[i, j] = flat[at] if flat[at + sign * strides[w]] == 0 else 0
                    for i in range(SECTION):
                        for j in range(SECTION):
                            block = mask[i, j]
                            if block == 0:
                                continue
                            i1, j1 = _take_rectangle(mask, i, j)
                            for corner in range(4):
                                turn = corner if sign > 0 else 3 - corner
                                vertex = out[count, corner]
                                vertex[w] = layer + (sign > 0)
                                vertex[u] = u0 + (i1 if turn == 1 or turn == 2 else i)
                                vertex[v] = v0 + (j1 if turn >= 2 else j)
                                for channel in range(3):
                                    vertex[3 + channel] = colors[block, min(face, 1), channel]
                                vertex[6] = face
                            count += 1
    return count


@njit(cache=True)
def _take_rectangle(mask: Bytes, i: int, j: int) -> tuple[int, int]:
    """Clear the rectangle of equal faces that starts at (i, j), and return its far corner."""
    block, i1, j1 = mask[i, j], i + 1, j + 1
    while j1 < SECTION and mask[i, j1] == block:
        j1 += 1
    while i1 < SECTION:
        k = j
        while k < j1 and mask[i1, k] == block:
            k += 1
        if k < j1:
            break
        i1 += 1
    for row in range(i, i1):
        for k in range(j, j1):
            mask[row, k] = 0
    return i1, j1
