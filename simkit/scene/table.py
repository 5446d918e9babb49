"""The arrays behind the entity tree, and the kernels that compose them in bulk."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from simkit.space.transforms import NO_ROTATION, Floats, write_rotation

Rows = NDArray[np.int64]
Flags = NDArray[np.bool_]

NO_PARENT = -1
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
            np.empty((3, 4, 4)),
            out,
        )
        return out

    def present(self, positions_m: Floats, center_m: Floats, size_m: Floats, focus: int) -> Flags:
        """Which rows are active and belong to a tree that has a member in the box.

        Whole trees are in or out, so that a train across the edge stays in one piece. The
        focus's tree and distant trees are always in.
        """
        out, root = np.zeros(self.count, np.bool_), np.empty(self.count, np.int64)
        half_m = size_m / 2
        _present(
            self.parent, self.active, self.distant, positions_m, center_m, half_m, focus, root, out
        )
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
    scratch: Floats,
    out: Floats,
) -> None:
    above, local = scratch[0], scratch[1]
    for n in range(len(rows)):
        depth, row = 0, rows[n]
        while row != NO_PARENT:
            chain[depth] = row
            depth, row = depth + 1, parent[row]
        # From the root down: the origin is subtracted first, and children meet only small numbers.
        start = out_from_render if in_render_frame[chain[depth - 1]] else out_from_world
        for i in range(4):
            for j in range(4):
                out[n, i, j] = start[i, j]
        for level in range(depth - 1, -1, -1):
            row = chain[level]
            write_rotation(rotation[row], local)
            for i in range(3):
                for j in range(3):
                    local[i, j] *= scale[row, j]
                local[i, 3] = position_m[row, i]
                for j in range(4):
                    above[i, j] = out[n, i, j]
            for i in range(3):
                x, y, z = above[i, 0], above[i, 1], above[i, 2]
                for j in range(4):
                    out[n, i, j] = x * local[0, j] + y * local[1, j] + z * local[2, j]
                out[n, i, 3] += above[i, 3]


@njit(cache=True)
def _present(
    parent: Rows,
    active: Flags,
    distant: Flags,
    positions_m: Floats,
    center_m: Floats,
    half_m: Floats,
    focus: int,
    root: Rows,
    out: Flags,
) -> None:
    for row in range(len(out)):
        top, on = row, active[row]
        while parent[top] != NO_PARENT:
            top = parent[top]
            on = on and active[top]
        root[row] = top if on else NO_PARENT
        inside = True
        for axis in range(3):
            inside = inside and abs(positions_m[row, axis] - center_m[axis]) <= half_m[axis]
        if on and (inside or distant[row] or row == focus):
            out[top] = True
    for row in range(len(out)):
        out[row] = root[row] != NO_PARENT and out[root[row]]
