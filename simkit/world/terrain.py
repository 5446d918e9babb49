"""Streams the landscape as square tiles, whose blocks double in size with distance."""

import heapq
import math
from typing import NamedTuple

from simkit.scene.scenery import Piece, Sight
from simkit.world.landscape import Landscape
from simkit.world.voxel_pieces import voxel_pieces

CELLS = 32  # Along a tile's side.
COARSEST_STEP = 16
_SPLIT_WITHIN = 1.1  # A tile gives way to four finer ones within this many of its own widths.


class Tile(NamedTuple):
    x: int
    z: int
    step: int  # Metres to a cell.

    def quarters(self) -> list["Tile"]:
        step = self.step // 2
        offsets = (0, step * CELLS)
        return [Tile(self.x + dx, self.z + dz, step) for dx in offsets for dz in offsets]

    def distance_m(self, x_m: float, z_m: float) -> float:
        half_m = self.step * CELLS / 2
        outside_m = (abs(x_m - self.x - half_m) - half_m, abs(z_m - self.z - half_m) - half_m)
        return math.hypot(max(outside_m[0], 0), max(outside_m[1], 0))


class Terrain:
    def __init__(self, landscape: Landscape) -> None:
        self._landscape = landscape
        self._built: dict[Tile, list[Piece]] = {}

    def pieces(self, sight: Sight) -> list[Piece]:
        """Refines the nearest tiles first. A coarse tile stays until all its quarters are ready."""
        x_m, _, z_m = sight.eye_m.tolist()
        height_m = max(abs(sight.eye_m[1] - sight.focus_m[1]) - 20, 0)
        pending = [(tile.distance_m(x_m, z_m), tile) for tile in self._roots(sight)]
        heapq.heapify(pending)
        kept, drawn = {}, []
        while pending:
            distance_m, tile = heapq.heappop(pending)
            kept[tile] = self._built.get(tile) or self._build(tile)
            near = math.hypot(distance_m, height_m) < _SPLIT_WITHIN * tile.step * CELLS
            quarters = tile.quarters() if near and tile.step > 1 else []
            if quarters and (quarters[0] in self._built or sight.has_time()):
                for quarter in quarters:
                    heapq.heappush(pending, (quarter.distance_m(x_m, z_m), quarter))
            else:
                drawn += kept[tile]
        self._built = kept
        return drawn

    def _roots(self, sight: Sight) -> list[Tile]:
        """The coarsest tiles within reach whose middles are in the box."""
        width_m = COARSEST_STEP * CELLS
        x_m, _, z_m = sight.focus_m.tolist()
        xs, zs = (
            range(math.ceil(low_m / width_m - 0.5), math.floor(high_m / width_m - 0.5) + 1)
            for low_m, high_m in zip(
                sight.box.min_corner_m[::2], sight.box.max_corner_m[::2], strict=True
            )
        )
        tiles = [Tile(i * width_m, j * width_m, COARSEST_STEP) for i in xs for j in zs]
        return [tile for tile in tiles if tile.distance_m(x_m, z_m) <= sight.reach_m]

    def _build(self, tile: Tile) -> list[Piece]:
        rise = max(tile.step // 2, 1)
        ids, y = self._landscape.blocks(tile.x, tile.z, CELLS, tile.step, rise)
        return voxel_pieces(ids, (tile.x, y, tile.z), (tile.step, rise, tile.step))
