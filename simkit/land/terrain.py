"""Streams the blocks as a quadtree of tiles, whose cells double in size with distance.

A tile is 32 by 32 columns of blocks at one level of detail, and one draw for each material.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from simkit.land.landscape import Landscape, Volume, rise_of
from simkit.land.relief import Relief
from simkit.land.voxel_pieces import voxel_pieces
from simkit.scene import Material, Mesh
from simkit.scene.builder import MeshBuilder
from simkit.scene.scenery import DrawRequest, Piece
from simkit.space import SimBox
from simkit.space.transforms import translation
from simkit.voxels import VoxelWorld
from simkit.voxels.addressing import SECTION, WORLD_LIMIT_M, Cell, Ints

CELLS = 32
FARTHEST_M = Relief.farthest_m  # Only real land is drawn beyond this.
# For the borders of tiles, by step: Okabe and Ito's palette.
BORDER_COLORS = {
    1: "#f0e442",
    2: "#e69f00",
    4: "#d55e00",
    8: "#cc79a7",
    16: "#0072b2",
    32: "#56b4e9",
    64: "#009e73",
}
_FENCE = Material(shader="unlit", opacity=0.6, two_sided=True)
_PLINTH_M = 96  # How far below the box's centre the cut edge of the land reaches.
_WIDEST_GAP = 256  # Edits more layers than this from everything else get a mesh of their own.
COARSEST_STEP = 64
# A tile gives way to four finer ones within this many of its own widths. From 1 up, tiles that
# touch differ by one level at most, which is what their skirts are made for.
_SPLIT_WITHIN = 1.0
FINEST_WITHIN_M = _SPLIT_WITHIN * 2 * CELLS  # Up to here, what is drawn is what `get_block` says.
_OVERVIEW_ZOOM = 10  # The overview's narrow lens makes things look about this much nearer.
_OUTLINE = Material(shader="unlit")
Layers = tuple[int, int]  # The lowest, and the one above the highest.


class Cut(NamedTuple):
    """The part of a tile, rim included, that is inside the box; and the foot of the cut face."""

    xs: slice
    zs: slice
    foot: int


class Tile(NamedTuple):
    """A square of the land, at one level of detail."""

    x: int  # The low corner, in metres.
    z: int
    step: int  # Metres to a cell.

    @property
    def width_m(self) -> int:
        return self.step * CELLS

    def quarters(self) -> list["Tile"]:
        """The four finer tiles that cover it."""
        offsets = (0, self.width_m // 2)
        return [Tile(self.x + dx, self.z + dz, self.step // 2) for dx in offsets for dz in offsets]

    def distance_m(self, x_m: float, z_m: float) -> float:
        """In plan, from `x_m` and `z_m` to its nearest point."""
        half_m = self.width_m / 2
        outside_m = abs(x_m - self.x - half_m) - half_m, abs(z_m - self.z - half_m) - half_m
        return math.hypot(max(outside_m[0], 0), max(outside_m[1], 0))

    def meets(self, sections: Ints, rim_m: int) -> np.ndarray:
        """Which of `sections` (n, 3) reach into it in plan, or into a rim of `rim_m` round it."""
        offsets_m = sections[:, ::2] * SECTION - (self.x, self.z)
        along_x, along_z = ((offsets_m + SECTION > -rim_m) & (offsets_m < self.width_m + rim_m)).T
        return along_x & along_z

    def cut_by(self, box: SimBox) -> Cut | None:
        """None if the whole tile is inside `box`. A cell is inside if its middle is."""
        (x_m, y_m, z_m), (width_m, _, length_m) = box.center_m.tolist(), box.size_m.tolist()

        def inside(from_corner_m: float, size_m: float) -> slice:
            ends = ((from_corner_m + side * size_m / 2) / self.step + 0.5 for side in (-1, 1))
            return slice(*(min(max(math.ceil(end), 0), CELLS + 2) for end in ends))

        xs, zs = inside(x_m - self.x, width_m), inside(z_m - self.z, length_m)
        if xs == zs == slice(0, CELLS + 2):
            return None
        return Cut(xs, zs, int((y_m - min(_PLINTH_M, width_m / 8)) // rise_of(self.step)))


def tile_pieces(
    tile: Tile, natural: Volume | None, voxels: VoxelWorld, edited: Ints, cut: Cut | None
) -> list[Piece]:
    """Mesh the `natural` blocks of `tile` under the edits of `voxels`, within any `cut`.

    `edited` lists the edited sections (n, 3).
    """
    step, rise = tile.step, rise_of(tile.step)
    near = tile.meets(edited, step)
    # One layer more on either side, whose faces an edit may lay bare.
    runs = [
        (y * SECTION // rise - 1, (y + 1) * SECTION // rise + 1)
        for y in np.unique(edited[near, 1]).tolist()
    ]
    if natural is not None:
        foot = min(natural.bottom + 4, cut.foot) if cut else natural.bottom
        runs.append((max(foot, natural.bottom - _WIDEST_GAP), natural.bottom + len(natural.ids)))

    pieces = []
    for bottom, top in _joined(runs):
        if natural is None:
            ids = np.zeros((top - bottom + 2, CELLS + 2, CELLS + 2), np.uint8)
        else:
            ids = natural.layers(bottom - 1, top - bottom + 2)
        if near.any():
            low = tile.x - step, (bottom - 1) * rise, tile.z - step
            voxels.overlay(low, ids, (step, rise, step))
        if cut:
            whole, ids = ids, np.zeros_like(ids)
            ids[:, cut.zs, cut.xs] = whole[:, cut.zs, cut.xs]
        corner_m = tile.x, bottom * rise, tile.z
        pieces += voxel_pieces(ids, corner_m, (step, rise, step), occlusion=step == 1)
    return pieces


def border(tile: Tile, natural: Volume) -> Piece:
    """A low fence on the `natural` ground round `tile`; in the finest, round each 16 m chunk."""
    lines = range(0, CELLS + 1, SECTION if tile.step == 1 else CELLS)
    posts = np.arange(0, CELLS + 1, 4)
    base_m = natural.bottom * rise_of(tile.step)
    mesh = MeshBuilder()
    for tops_m, axes in ((natural.tops_m, [0, 1, 2]), (natural.tops_m.T, [2, 1, 0])):
        for line in lines:
            ground_m = tops_m[min(line + 1, CELLS), np.minimum(posts + 1, CELLS)] - base_m
            feet_m = np.column_stack([posts * tile.step, ground_m, 0 * posts + line * tile.step])
            edges_m = feet_m + np.array([[(0, -1, 0)], [(0, 0.8, 0)]]) * tile.step
            mesh.skin(edges_m[..., axes], BORDER_COLORS[tile.step])
    return Piece(mesh.build(), _FENCE, translation((tile.x, base_m, tile.z)))


def _joined(runs: list[Layers]) -> list[Layers]:
    """Runs of layers that lie near each other become one."""
    joined: list[Layers] = []
    for bottom, top in sorted(runs):
        if joined and bottom <= joined[-1][1] + _WIDEST_GAP:
            joined[-1] = joined[-1][0], max(top, joined[-1][1])
        else:
            joined.append((bottom, top))
    return joined


@dataclass
class _Loaded:
    natural: Volume | None
    pieces: list[Piece] | None = None  # None until it is first drawn, and after an edit.
    cut: Cut | None = None
    border: Piece | None = None


class Terrain:
    """Draws `voxels`, which holds `landscape` and the edits to it, or else edits alone."""

    def __init__(self, voxels: VoxelWorld, landscape: Landscape | None = None) -> None:
        self.borders = False  # Whether to show those of chunks and tiles.
        self.outlined: Cell | None = None
        self.shown: list[Tile] = []  # In the last frame, before culling.
        self.voxels, self._landscape = voxels, landscape
        self._farthest_m = landscape.farthest_m if landscape else FARTHEST_M
        self._loaded: dict[Tile, _Loaded] = {}
        self._revision, self._edited = 0, np.empty((0, 3), np.int64)

    def pieces(self, request: DrawRequest) -> list[Piece]:
        """The tiles that `request` can see, as fine as there is time for."""
        self._notice_edits()
        if self._landscape and self._landscape.strip and request.reach_m > FARTHEST_M / 2:
            request.far_m = max(request.far_m, 1.2 * min(request.reach_m, self._farthest_m))
        self.shown = self._refine(request) if self._landscape else self._with_edits(request)
        pieces = []
        for tile in self.shown:
            loaded, cut = self._loaded[tile], tile.cut_by(request.box)
            if loaded.pieces is None or cut != loaded.cut:
                loaded.pieces = tile_pieces(tile, loaded.natural, self.voxels, self._edited, cut)
                loaded.cut = cut
            pieces += loaded.pieces
            if self.borders and loaded.natural:
                loaded.border = loaded.border or border(tile, loaded.natural)
                pieces.append(loaded.border)
        if self.outlined is not None:
            pieces.append(Piece(_outline(), _OUTLINE, translation(self.outlined)))
        return pieces

    def release(self) -> None:
        """Free the tiles until they are next needed."""
        self._loaded, self.shown = {}, []

    def _notice_edits(self) -> None:
        """Forget the meshes of the tiles that new edits touch."""
        if self.voxels.revision == self._revision:
            return
        changed = np.array([*self.voxels.changed_since(self._revision)])
        for tile, loaded in self._loaded.items():
            # The sections named allow for a rim of one metre.
            if tile.meets(changed, tile.step - 1).any():
                loaded.pieces = None
        self._revision = self.voxels.revision
        self._edited = np.array(self.voxels.edited_sections(), np.int64).reshape(-1, 3)

    def _refine(self, request: DrawRequest) -> list[Tile]:
        """Coarse to fine and near to far, for as long as there is time.

        A tile stays until all its quarters are ready, and the coarsest never wait, so the land
        has no holes at any moment.
        """
        before, level = self._loaded, self._roots(request)
        self._loaded = {tile: before.get(tile) or self._load(tile) for tile in level}
        x_m, z_m, height_m = self._viewpoint(request)
        shown = []
        while level:
            finer = []
            for distance_m, tile in sorted((tile.distance_m(x_m, z_m), tile) for tile in level):
                near = math.hypot(distance_m, height_m) < _SPLIT_WITHIN * tile.width_m
                quarters = self._in_view(tile.quarters(), request) if near and tile.step > 1 else []
                if quarters and (any(q in before for q in quarters) or request.has_time()):
                    self._loaded |= {q: before.get(q) or self._load(q) for q in quarters}
                    finer += quarters
                else:
                    shown.append(tile)
            level = finer
        return shown

    def _viewpoint(self, request: DrawRequest) -> tuple[float, float, float]:
        """The x and z from which detail falls off, and the height above the land."""
        if request.whole_box:
            x_m, _, z_m = request.box.center_m.tolist()
            return x_m, z_m, math.dist(request.eye_m, request.box.center_m) / _OVERVIEW_ZOOM
        x_m, y_m, z_m = request.eye_m.tolist()
        tops_m = [held.natural.tops_m.max() for held in self._loaded.values() if held.natural]
        return x_m, z_m, max(y_m - max(tops_m, default=y_m) - FINEST_WITHIN_M, 0.0)

    def _roots(self, request: DrawRequest) -> list[Tile]:
        """The coarsest tiles, of a size that takes about four to cross the land in request."""
        reach_m = min(request.reach_m, self._farthest_m)
        across_m = min(2 * reach_m, float(request.box.size_m[::2].max()))
        step = min(2 ** max(math.ceil(math.log2(across_m / 4 / CELLS)), 0), COARSEST_STEP)
        if np.abs(request.focus_m).max() > WORLD_LIMIT_M / 2:
            return []
        width_m = step * CELLS
        xs, zs = (
            range(int((at_m - reach_m) // width_m), int((at_m + reach_m) // width_m) + 1)
            for at_m in request.focus_m[::2].tolist()
        )
        return self._in_view(
            [Tile(i * width_m, j * width_m, step) for i in xs for j in zs], request
        )

    def _with_edits(self, request: DrawRequest) -> list[Tile]:
        """Where there is no land: the finest tiles, wherever a block was set."""
        if not len(self._edited):
            self._loaded = {}
            return []
        corners = np.unique(self._edited[:, ::2] * SECTION // CELLS, axis=0) * CELLS
        tiles = self._in_view([Tile(x, z, 1) for x, z in corners.tolist()], request)
        self._loaded = {tile: self._loaded.get(tile) or _Loaded(None) for tile in tiles}
        return tiles

    def _in_view(self, tiles: list[Tile], request: DrawRequest) -> list[Tile]:
        """Those that are within reach and touch the box."""
        focus_m, reach_m = request.focus_m[::2].tolist(), min(request.reach_m, self._farthest_m)
        (x_m, _, z_m), (width_m, _, length_m) = (
            request.box.center_m.tolist(),
            request.box.size_m.tolist(),
        )
        return [
            tile
            for tile in tiles
            if tile.distance_m(*focus_m) <= reach_m
            and abs(2 * (tile.x - x_m) + tile.width_m) < width_m + tile.width_m
            and abs(2 * (tile.z - z_m) + tile.width_m) < length_m + tile.width_m
        ]

    def _load(self, tile: Tile) -> _Loaded:
        assert self._landscape is not None
        return _Loaded(self._landscape.volume(tile.x, tile.z, CELLS, tile.step, skirts=True))

    def __getstate__(self) -> dict[str, object]:
        """A copy meshes for itself."""
        return self.__dict__ | {"_loaded": {}, "shown": []}


@cache
def _outline() -> Mesh:
    """The twelve edges of a block, as bars."""
    mesh, pen_m = MeshBuilder(), 0.03
    for axis in np.eye(3):
        for corner in np.ndindex(2, 2, 2):
            if not axis @ corner:
                mesh.box(np.subtract(corner, pen_m), corner + axis + pen_m, "#ffffff")
    return mesh.build()
