"""The arrays behind the entity tree, and the kernels that compose them in bulk."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from simkit.space.transforms import NO_ROTATION, Floats, write_rotation

Rows = NDArray[np.int64]
Flags = NDArray[np.bool_]

NO_PARENT = -1
_INACTIVE, _UNKNOWN = -1, -2  # In place of a root.
_COLUMNS = ("parent", "position_m", "rotation", "scale", "active", "distant", "in_render_frame")


class EntityTable:
    """One row for each entity. The arrays are replaced as they grow, so do not keep them."""

    def __init__(self) -> None:
        self.count = 0
        self.parent: Rows = np.empty(64, np.int64)
        self.position_m: Floats = np.empty((64, 3))
        self.rotation: Floats = np.empty((64, 4))
        self.scale: Floats = np.empty((64, 3))
        self.active: Flags = np.empty(64, np.bool_)
        self.distant: Flags = np.empty(64, np.bool_)
        self.in_render_frame: Flags = np.empty(64, np.bool_)

    def add_row(self) -> int:
        if self.count == len(self.parent):
            for name in _COLUMNS:
                setattr(self, name, np.concatenate([getattr(self, name)] * 2))
        row, self.count = self.count, self.count + 1
        self.parent[row], self.position_m[row], self.rotation[row] = NO_PARENT, 0, NO_ROTATION
        self.scale[row], self.active[row] = 1, True
        self.distant[row] = self.in_render_frame[row] = False
        return row

    def compose(self, rows: Rows, out_from_world: Floats, out_from_render: Floats) -> Floats:
        """The (n, 4, 4) matrices from the entities' own frames to one common frame, `out`."""
        out = np.empty((len(rows), 4, 4))
        _compose(
            self.parent,
            self.position_m,
            self.rotation,
            self.scale,
            self.in_render_frame,
            out_from_world,
            out_from_render,
            rows,
            np.empty(self.count, np.int64),
            np.zeros(self.count, np.int64),
            np.empty((self.count + 2, 4, 4)),
            out,
        )
        return out

    def present(self, positions_m: Floats, center_m: Floats, size_m: Floats, focus: int) -> Flags:
        """Which rows are active and belong to a tree that has a member in the box.

        Whole trees are in or out, so that a train across the edge stays in one piece. The
        focus's tree and distant trees are always in.
        """
        out, root = np.zeros(self.count, np.bool_), np.full(self.count, _UNKNOWN)
        _find_roots(self.parent, self.active, np.empty(self.count, np.int64), root)
        _present(root, self.distant, positions_m, center_m, size_m / 2, focus, out)
        return out


@njit(cache=True)
def _compose(
    parent: Rows,
    position_m: Floats,
    rotation: Floats,
    scale: Floats,
    in_render_frame: Flags,
    out_from_world: Floats,
    out_from_render: Floats,
    rows: Rows,
    chain: Rows,
    slot: Rows,
    known: Floats,
    out: Floats,
) -> None:
    """Each entity on the way is composed once, and kept in `known[slot[row]]`."""
    local, free = known[0], 2
    for n in range(len(rows)):
        depth, row = 0, rows[n]
        while row != NO_PARENT and slot[row] == 0:
            chain[depth] = row
            depth, row = depth + 1, parent[row]
        # From the root down: the origin is subtracted first, and children meet only small numbers.
        if row == NO_PARENT:
            above, in_render = 1, in_render_frame[chain[depth - 1]]
            for i in range(3):
                for j in range(4):
                    known[1, i, j] = out_from_render[i, j] if in_render else out_from_world[i, j]
        else:
            above = slot[row]
        for level in range(depth - 1, -1, -1):
            row = chain[level]
            write_rotation(rotation[row], local)
            for i in range(3):
                for j in range(3):
                    local[i, j] *= scale[row, j]
                local[i, 3] = position_m[row, i]
            for i in range(3):
                x, y, z = known[above, i, 0], known[above, i, 1], known[above, i, 2]
                for j in range(4):
                    known[free, i, j] = x * local[0, j] + y * local[1, j] + z * local[2, j]
                known[free, i, 3] += known[above, i, 3]
            slot[row], above, free = free, free, free + 1
        for j in range(4):
            for i in range(3):
                out[n, i, j] = known[above, i, j]
            out[n, 3, j] = j == 3


@njit(cache=True)
def _find_roots(parent: Rows, active: Flags, chain: Rows, root: Rows) -> None:
    for start in range(len(root)):
        depth, row = 0, start
        while row != NO_PARENT and root[row] == _UNKNOWN:
            chain[depth] = row
            depth, row = depth + 1, parent[row]
        top = chain[depth - 1] if row == NO_PARENT else root[row]
        for level in range(depth - 1, -1, -1):
            top = top if active[chain[level]] else _INACTIVE
            root[chain[level]] = top


@njit(cache=True)
def _present(
    root: Rows,
    distant: Flags,
    positions_m: Floats,
    center_m: Floats,
    half_m: Floats,
    focus: int,
    out: Flags,
) -> None:
    for row in range(len(out)):
        inside = True
        for axis in range(3):
            inside = inside and abs(positions_m[row, axis] - center_m[axis]) <= half_m[axis]
        if root[row] != _INACTIVE and (inside or distant[row] or row == focus):
            out[root[row]] = True
    for row in range(len(out)):
        out[row] = root[row] != _INACTIVE and out[root[row]]
