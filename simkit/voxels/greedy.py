"""The tuned mesher: the faces of `plain.py`, found 64 at a time and merged into rectangles.

A row of 64 blocks along x becomes a few 64-bit masks, with one bit for each block:

    blocks            stone stone stone air dirt dirt
    shows[TOP]          1     1     1    0   1    1     its top face can be seen
    joins[X]            0     1     1    0   0    1     it is the same as the block before it

`_find_faces` makes the masks. `_merge` then needs nothing else to take out rectangles, each as long
as it can be and then as wide. Three idioms recur: `m & -m` is the lowest set bit of m, `m & m - 1`
is m without that bit, and `m & run == run` asks whether m has all the bits of `run`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit.common.compiling import kernel, lean_kernel
from simkit.voxels.addressing import Face
from simkit.voxels.bits import ROW, above, copy_row, count_bits, equal, from_one_to, lowest_bit
from simkit.voxels.blocks import LAST_CUBE, LAST_LIQUID, LAST_OPAQUE, Bytes
from simkit.voxels.occlusion import shaded_joins
from simkit.voxels.quads import BLOCK, DIAGONALS, FACE, QUAD_FIELDS, Quads, refuse_too_many

Masks = NDArray[np.int64]
Place = tuple[int, int, int, int]  # The height, length and width inside the rim; and the first x.

# Liquid merges only within squares this wide, over which the shader keeps a wave flat.
WAVE_PATCH = 4
_PATCH_STARTS = 0x1111_1111_1111_1111  # Every fourth bit.

_TOP, _BOTTOM, _RIGHT, _LEFT, _BACK, _FORWARD = map(int, Face)
_PLANTS = 6  # `shows` has a mask for each face, and then this one.
_X, _Y, _Z = range(3)
# For each face, the axis along which it merges first, and then the other.
_MERGE_AXES = ((_X, _Z), (_X, _Z), (_Z, _Y), (_Z, _Y), (_X, _Y), (_X, _Y))
# Most rows are all air or all buried, so the others are listed, each as row << 32 | y. There is a
# list for the faces that lie along x, one for those that look along x, and one to sift either into.
_ALONG, _ACROSS, _SIFTED = range(3)
index = np.uint64  # Spares numba's check for negative indices.


def with_slack(shape: tuple[int, ...]) -> tuple[Bytes, Bytes]:
    """An array of air, and its flat memory, with room to read the last row as 64 bytes."""
    size = shape[0] * shape[1] * shape[2]
    flat = np.zeros(size + ROW, np.uint8)
    return flat[:size].reshape(shape), flat


def with_rim(ids: Bytes) -> tuple[Bytes, Bytes]:
    """As `with_slack`, but holding `ids`, with one block of air all round."""
    height, length, width = ids.shape
    padded, flat = with_slack((height + 2, length + 2, width + 2))
    if width >= ROW and ids.flags.carray:  # numpy would take as long as finding the faces.
        _copy_inside(ids.ravel(), height, length, width, flat)
    else:
        padded[1:-1, 1:-1, 1:-1] = ids
    return padded, flat


def greedy_quads(
    padded: Bytes, flat: Bytes, highest_id: int, occlusion: bool, waves: bool
) -> Quads:
    """Merged quads for the blocks inside the rim of an array made by `with_slack`."""
    height, length, width = (size - 2 for size in padded.shape)
    # A spare row after each layer, and a spare layer, stay empty: merging stops there.
    rows = (height + 1) * (length + 1)
    listed, counts = np.empty((3, rows), np.int64), np.empty(2, np.int64)
    opaque = np.empty((height + 2) * (length + 2), np.int64)
    found: list[Quads] = []
    for x0 in range(0, width, ROW):
        place = height, length, width, x0
        masks = np.zeros((10, rows), np.int64)
        shows, joins = masks[:7], masks[7:]
        faces = _find_faces(flat, place, waves, opaque, shows, joins, listed, counts)
        refuse_too_many(sum(map(len, found)) + faces)
        if occlusion:
            joins = shaded_joins(padded, flat, x0, shows, joins, _MERGE_AXES)
        quads = np.empty((faces, QUAD_FIELDS), np.int32)
        count = _merge(flat, place, listed, counts, shows, joins, quads.ravel().view(np.int64))
        if highest_id > LAST_LIQUID and shows[_PLANTS].any():
            count = _add_plants(padded, x0, shows[_PLANTS], quads, count)
        found.append(quads[:count])
    return found[0] if len(found) == 1 else np.concatenate(found)


@lean_kernel
def _copy_inside(ids: Bytes, height: int, length: int, width: int, flat: Bytes) -> None:
    for x0 in range(0, width, ROW):
        x = min(x0, width - ROW)  # The last 64 overlap those before.
        for y in range(height):
            start = y * length * width + x
            to = ((y + 1) * (length + 2) + 1) * (width + 2) + 1 + x
            for z in range(length):
                copy_row(ids, start + z * width, flat, to + z * (width + 2))


@lean_kernel
def _find_faces(
    flat: Bytes,
    place: Place,
    waves: bool,
    opaque: Masks,
    shows: Masks,
    joins: Masks,
    listed: Masks,
    counts: Masks,
) -> int:
    """Fills `shows` and `joins`, and lists the rows that show a face. Returns how many faces."""
    height, length, width, x0 = place
    z_step, layer = width + 2, length + 2
    y_step = z_step * layer
    steps = (y_step, -y_step, 1, -1, z_step, -z_step)  # To the block beyond each face.
    inside = -1 if width - x0 >= ROW else (1 << (width - x0)) - 1  # The bits before the rim.
    for n in range(len(opaque)):
        opaque[index(n)] = from_one_to(flat, n * z_step + x0 + 1, LAST_OPAQUE)

    faces = rows_along = rows_across = 0
    for y in range(height):
        for z in range(length):
            row = index(y * (length + 1) + z)
            n = (y + 1) * layer + z + 1  # The same row in `opaque`, which has the rim's too.
            at = n * z_step + x0 + 1  # And its first block in `flat`.
            solid = opaque[index(n)]
            filled = inside if solid & inside == inside else above(flat, at, 0) & inside
            if filled == 0:
                continue

            # A face shows unless the block beyond it is opaque. Along x that is the next bit, and
            # at each end of the row a block that the mask does not hold.
            before = 0 < flat[index(at - 1)] <= LAST_OPAQUE
            after = 0 < flat[index(at + ROW)] <= LAST_OPAQUE if inside == -1 else False
            right = filled & ~(_shifted_down(solid) | np.int64(after) << 63)
            left = filled & ~(solid << 1 | before)
            top, bottom = filled & ~opaque[index(n + layer)], filled & ~opaque[index(n - layer)]
            back, forward = filled & ~opaque[index(n + 1)], filled & ~opaque[index(n - 1)]
            shows[_RIGHT, row], shows[_LEFT, row] = right, left
            see_through, liquid = filled & ~solid, 0

            if top | bottom | back | forward | see_through:
                shows[_TOP, row], shows[_BOTTOM, row] = top, bottom
                shows[_BACK, row], shows[_FORWARD, row] = back, forward
                if see_through:  # Only these need the rest of the rule in `plain._shows`.
                    plants = shows[_PLANTS, row] = above(flat, at, LAST_LIQUID) & inside
                    cubes = filled & ~above(flat, at, LAST_CUBE)
                    liquid = filled & ~cubes & ~plants
                    faces += 2 * count_bits(plants)
                    for face in range(6):
                        beyond, wet = at + steps[face], liquid
                        if face != _TOP:
                            wet &= ~from_one_to(flat, beyond, LAST_LIQUID)
                        unlike = ~equal(flat, at, beyond)
                        shows[face, row] = (shows[face, row] & cubes | wet) & unlike
                faces += count_bits(shows[_TOP, row]) + count_bits(shows[_BOTTOM, row])
                faces += count_bits(shows[_BACK, row]) + count_bits(shows[_FORWARD, row])
                new_patch = liquid & _PATCH_STARTS if waves else 0
                joins[_X, row] = equal(flat, at, at - 1) & ~new_patch
                listed[_ALONG, index(rows_along)] = np.int64(row) << 32 | y
                rows_along += 1
            elif not right | left:
                continue

            faces += count_bits(shows[_RIGHT, row]) + count_bits(shows[_LEFT, row])
            new_patch = liquid if waves and z % WAVE_PATCH == 0 else 0
            joins[_Y, row] = equal(flat, at, at - y_step)
            joins[_Z, row] = equal(flat, at, at - z_step) & ~new_patch
            listed[_ACROSS, index(rows_across)] = np.int64(row) << 32 | y
            rows_across += 1
    counts[_ALONG], counts[_ACROSS] = rows_along, rows_across
    return faces


@lean_kernel
def _merge(
    flat: Bytes, place: Place, listed: Masks, counts: Masks, shows: Masks, joins: Masks, out: Masks
) -> int:
    """Writes the quads to `out`, clearing their bits in `shows` as it goes. Returns how many."""
    count = np.int64(0)
    for face in range(6):
        has_own_joins = len(joins) > 3
        first, second = (2 * face, 2 * face + 1) if has_own_joins else _MERGE_AXES[face]
        masks = shows[face], joins[first], joins[second]
        which = _ACROSS if _RIGHT <= face <= _LEFT else _ALONG
        # Sifting out the rows without this face needs no branch, which would often be mispredicted.
        kept = 0
        for entry in listed[which, : counts[which]]:
            listed[_SIFTED, index(kept)] = entry
            kept += shows[face, index(entry >> 32)] != 0
        if which == _ACROSS:
            count = _merge_across(flat, place, face, listed[_SIFTED, :kept], masks, out, count)
        else:
            count = _merge_along(flat, place, face, listed[_SIFTED, :kept], masks, out, count)
    return int(count)


@lean_kernel
def _merge_along(
    flat: Bytes, place: Place, face: int, listed: Masks, masks: Any, out: Masks, count: Any
) -> Any:
    """For faces that lie along x. Each run of bits grows over the next rows that have all of it."""
    shows, joins_x, joins_rows = masks
    layer = place[1] + 1
    is_level = face <= _BOTTOM
    step = 1 if is_level else layer  # To the next row in the face's plane.
    for entry in listed:
        row, y = entry >> 32, entry & 0xFFFF_FFFF
        z = row - y * layer
        remaining = shows[index(row)]
        if not remaining:
            continue
        continued = remaining & remaining << 1 & joins_x[index(row)]
        starts, ends = remaining & ~continued, remaining & ~_shifted_down(continued)
        # Most quads are one or two rows deep, which the next two rows decide without a loop.
        second, third = index(row + step), index(min(row + 2 * step, len(shows) - 1))
        two_deep = shows[second] & joins_rows[second]
        three_deep = two_deep & shows[third] & joins_rows[third]
        taken = 0  # From the second row.
        while starts:
            x = lowest_bit(starts)
            wide = lowest_bit(ends) - x + 1
            run = ((ends & -ends) << 1) - (starts & -starts)  # The bits from its start to its end.
            starts, ends = starts & starts - 1, ends & ends - 1
            deep = 1 + (two_deep & run == run)
            taken |= run * (deep - 1)
            if three_deep & run == run:
                shows[third] ^= run
                deep, n = 3, row + 3 * step
                while shows[index(n)] & joins_rows[index(n)] & run == run:
                    shows[index(n)] ^= run
                    deep, n = deep + 1, n + step
            size = (wide, 1, deep) if is_level else (wide, deep, 1)
            count = _emit(flat, place, face, x, y, z, size, out, count)
        shows[second] ^= taken
    return count


@lean_kernel
def _merge_across(
    flat: Bytes, place: Place, face: int, listed: Masks, masks: Any, out: Masks, count: Any
) -> Any:
    """For faces that look along x. A quad is the same one bit in each of many rows."""
    shows, joins_z, joins_y = masks
    layer = place[1] + 1
    for entry in listed:
        row, y = entry >> 32, entry & 0xFFFF_FFFF
        z = row - y * layer
        remaining = shows[index(row)]
        if not remaining:
            continue
        # Quads of at most two by two are found for the whole row at once, with no branch.
        up, higher = row + layer, min(row + 2 * layer, len(shows) - 2)
        longer = remaining & shows[index(row + 1)] & joins_z[index(row + 1)]
        taller = remaining & shows[index(up)] & joins_y[index(up)]
        taller &= ~longer | shows[index(up + 1)] & joins_y[index(up + 1)]  # Over all its length.
        large = taller & shows[index(higher)] & joins_y[index(higher)]
        large |= longer & shows[index(row + 2)] & joins_z[index(row + 2)]
        small = remaining & ~large
        shows[index(row + 1)] ^= small & longer
        shows[index(up)] ^= small & taller
        shows[index(up + 1)] ^= small & taller & longer
        while small:
            x = lowest_bit(small)
            small &= small - 1
            size = 1, 1 + (taller >> x & 1), 1 + (longer >> x & 1)
            count = _emit(flat, place, face, x, y, z, size, out, count)

        # The others grow one at a time: along z, and then up while a whole strip is there.
        while large:
            x, bit = lowest_bit(large), large & -large
            large ^= bit
            high = long = 1
            while shows[index(row + long)] & joins_z[index(row + long)] & bit:
                shows[index(row + long)] ^= bit
                long += 1
            strip = up
            while shows[index(strip)] & joins_y[index(strip)] & bit:
                n = strip + 1
                while n < strip + long and shows[index(n)] & joins_y[index(n)] & bit:
                    n += 1
                if n < strip + long:
                    break
                while n > strip:
                    n -= 1
                    shows[index(n)] ^= bit
                high, strip = high + 1, strip + layer
            count = _emit(flat, place, face, x, y, z, (1, high, long), out, count)
    return count


@kernel(inline="always")
def _shifted_down(mask: Any) -> Any:
    """`mask >> 1`, with 0 coming in at the top, where a signed shift would copy the sign."""
    return np.int64(np.uint64(mask) >> np.uint64(1))


@kernel(inline="always")
def _emit(
    flat: Bytes, place: Place, face: int, x: int, y: int, z: int, size: Any, out: Masks, count: int
) -> int:
    """`out` sees the quads as int64, so their eight fields are written two at a time."""
    _, length, width, x0 = place
    block = np.int64(flat[index(((y + 1) * (length + 2) + z + 1) * (width + 2) + x0 + 1 + x)])
    out[index(4 * count)] = x0 + x | y << 32
    out[index(4 * count + 1)] = z | size[0] << 32
    out[index(4 * count + 2)] = size[1] | size[2] << 32
    out[index(4 * count + 3)] = face | block << 32
    return count + 1


def _add_plants(padded: Bytes, x0: int, plants: Masks, out: Quads, count: int) -> int:
    """Plants never merge: each is two crossed quads of size 1."""
    rows = np.flatnonzero(plants)
    which, x = np.nonzero(plants[rows, None] >> np.arange(ROW) & 1)
    y, z = np.divmod(rows[which], padded.shape[1] - 1)
    pairs = out[count : count + 2 * len(x)].reshape(-1, 2, QUAD_FIELDS)
    pairs[..., :3] = np.column_stack([x0 + x, y, z])[:, None]
    pairs[..., 3:6] = 1
    pairs[..., FACE] = DIAGONALS
    pairs[..., BLOCK] = padded[y + 1, z + 1, x0 + x + 1, None]
    return count + 2 * len(x)
