"""The tuned mesher: the faces of `plain.py`, found 64 at a time and merged into rectangles.

A row of 64 blocks along x becomes a few 64-bit masks: which show each face, and which are the
same as the block before them along x, y and z. Merging then needs only the masks.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from simkit.voxels.bits import ROW, above, copy_row, count_bits, equal, lowest_bit
from simkit.voxels.blocks import LAST_IDS, Bytes
from simkit.voxels.occlusion import part_unequal_shades
from simkit.voxels.quads import BLOCK, DIAGONALS, FACE, QUAD_FIELDS, Quads, refuse_too_many

Masks = NDArray[np.int64]

# Liquid merges only within squares this wide, over which the shader keeps a wave flat.
WAVE_PATCH = 4
_PATCH_STARTS = 0x1111_1111_1111_1111
# For each face, the axis along which it merges first, and then the other.
_MERGE_AXES = ((0, 2), (0, 2), (2, 1), (2, 1), (0, 1), (0, 1))


def with_slack(shape: tuple[int, ...]) -> tuple[Bytes, Bytes]:
    """An array of air, and its flat memory, with room to read the last row as 64 bytes."""
    size = shape[0] * shape[1] * shape[2]
    flat = np.zeros(size + ROW, np.uint8)
    return flat[:size].reshape(shape), flat


def with_rim(ids: Bytes) -> tuple[Bytes, Bytes]:
    """The same, holding `ids` with one block of air all round."""
    height, length, width = ids.shape
    padded, flat = with_slack((height + 2, length + 2, width + 2))
    if width >= ROW and ids.flags.carray:  # numpy would take as long as finding the faces.
        _copy_inside(ids.ravel(), height, length, width, flat)
    else:
        padded[1:-1, 1:-1, 1:-1] = ids
    return padded, flat


def greedy_quads(padded: Bytes, flat: Bytes, occlusion: bool, waves: bool) -> Quads:
    """Merged quads for the blocks inside the rim of an array made by `with_slack`."""
    height, length, width = (size - 2 for size in padded.shape)
    # A spare row after each layer, and a spare layer, stay empty: merging stops there.
    rows = (height + 1) * (length + 1)
    found: list[Quads] = []
    for x0 in range(0, width, ROW):
        masks = np.zeros((10, rows), np.int64)
        shows, same = masks[:7], masks[7:]
        faces = _find_faces(flat, height, length, width, x0, LAST_IDS, waves, shows, same)
        refuse_too_many(sum(map(len, found)) + faces)
        quads, count = np.empty((faces, QUAD_FIELDS), np.int32), 0
        for face, (first, second) in enumerate(_MERGE_AXES):
            joins = same[first], same[second]
            if occlusion:
                joins = joins[0].copy(), joins[1].copy()
                part_unequal_shades(padded, flat, x0, face, shows[face], (first, second), joins)
            count = _merge(flat, height, length, width, x0, face, shows[face], *joins, quads, count)
        if count < faces and shows[6].any():
            count = _plants(padded, x0, shows[6], quads, count)
        found.append(quads[:count])
    return found[0] if len(found) == 1 else np.concatenate(found)


@njit(cache=True)
def _copy_inside(ids: Bytes, height: int, length: int, width: int, flat: Bytes) -> None:
    for x0 in range(0, width, ROW):
        x = min(x0, width - ROW)
        for y in range(height):
            start, to = y * length * width + x, ((y + 1) * (length + 2) + 1) * (width + 2) + 1 + x
            for z in range(length):
                copy_row(ids, start + z * width, flat, to + z * (width + 2))


@njit(cache=True)
def _find_faces(
    flat: Bytes,
    height: int,
    length: int,
    width: int,
    x0: int,
    last_ids: tuple[int, int, int],
    waves: bool,
    shows: Masks,
    same: Masks,
) -> int:
    """Fill `shows` (six faces, then plants) and `same` (x, y, z). Returns the count of faces."""
    last_opaque, last_cube, last_liquid = last_ids
    z_step = width + 2
    y_step = z_step * (length + 2)
    steps = (y_step, -y_step, 1, -1, z_step, -z_step)
    inside = -1 if width - x0 >= ROW else (1 << (width - x0)) - 1
    faces = 0
    for y in range(height):
        for z in range(length):
            at, row = (y + 1) * y_step + (z + 1) * z_step + x0 + 1, np.uint64(y * (length + 1) + z)
            filled = above(flat, at, 0) & inside
            if filled == 0:
                continue
            plants = above(flat, at, last_liquid) & inside
            cubes = filled & ~above(flat, at, last_cube)
            liquid = filled & ~cubes & ~plants
            for face in range(6):
                beyond = at + steps[face]
                air = ~above(flat, beyond, 0)
                shown = cubes & (air | above(flat, beyond, last_opaque))
                shown |= liquid if face == 0 else liquid & (air | above(flat, beyond, last_liquid))
                shown &= ~equal(flat, at, beyond)
                shows[face, row] = shown
                faces += count_bits(shown)
            shows[6, row] = plants
            faces += 2 * count_bits(plants)
            waving = liquid if waves else 0
            same[0, row] = equal(flat, at, at - 1) & ~(waving & _PATCH_STARTS)
            same[1, row] = equal(flat, at, at - y_step)
            same[2, row] = equal(flat, at, at - z_step) & ~(0 if z % WAVE_PATCH else waving)
    return faces


@njit(cache=True)
def _merge(
    flat: Bytes,
    height: int,
    length: int,
    width: int,
    x0: int,
    face: int,
    shows: Masks,
    joins_first: Masks,
    joins_second: Masks,
    out: Quads,
    count: int,
) -> int:
    """Take rectangles out of `shows`: each as long as it can be, and then as wide."""
    index = np.uint64  # Spares numba's check for negative indices.
    layer = length + 1
    for y in range(height):
        for z in range(length):
            row = y * layer + z
            left = shows[index(row)]
            while left:
                x, bit = lowest_bit(left), left & -left
                wide = high = long = 1
                if face == 2 or face == 3:  # Facing along x, so one bit in each of many rows.
                    run = bit
                    while shows[index(row + long)] & joins_first[index(row + long)] & bit:
                        shows[index(row + long)] ^= bit
                        long += 1
                    while True:
                        start, whole = row + high * layer, bit
                        for n in range(start, start + long):
                            whole &= shows[index(n)] & joins_second[index(n)]
                            if not whole:
                                break
                        if not whole:
                            break
                        for n in range(start, start + long):
                            shows[index(n)] ^= bit
                        high += 1
                else:
                    # Adding the first bit carries through the run of joined faces, and clears it.
                    joined = left & joins_first[index(row)] | bit
                    run = joined & ~np.int64(index(joined) + index(bit))
                    wide, step, rows = count_bits(run), 1 if face < 2 else layer, 1
                    n = row + step
                    while shows[index(n)] & joins_second[index(n)] & run == run:
                        shows[index(n)] ^= run
                        rows, n = rows + 1, n + step
                    high, long = (1, rows) if face < 2 else (rows, 1)
                left ^= run
                quad, at = index(count), ((y + 1) * (length + 2) + z + 1) * (width + 2) + x0 + x + 1
                out[quad, 0], out[quad, 1], out[quad, 2] = x0 + x, y, z
                out[quad, 3], out[quad, 4], out[quad, 5] = wide, high, long
                out[quad, FACE], out[quad, BLOCK] = face, flat[index(at)]
                count += 1
    return count


def _plants(padded: Bytes, x0: int, plants: Masks, out: Quads, count: int) -> int:
    rows = np.flatnonzero(plants)
    which, x = np.nonzero(plants[rows, None] >> np.arange(ROW) & 1)
    y, z = np.divmod(rows[which], padded.shape[1] - 1)
    pairs = out[count : count + 2 * len(x)].reshape(-1, 2, QUAD_FIELDS)
    pairs[..., :3] = np.column_stack([x0 + x, y, z])[:, None]
    pairs[..., 3:6], pairs[..., FACE] = 1, DIAGONALS
    pairs[..., BLOCK] = padded[y + 1, z + 1, x0 + x + 1, None]
    return count + 2 * len(x)
