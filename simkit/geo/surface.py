"""The globe as it is drawn: tiles that halve as the eye comes near.

Each tile's vertices are measured from its own middle. So the ground under one's feet is made of
small numbers, and is as steady as anything else near the origin.
"""

import math
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit.geo.coordinates import ecef_from_geodetic, local_axes
from simkit.geo.ellipsoid import MARS, WGS84, Ellipsoid
from simkit.scene import Material, Mesh
from simkit.scene.scenery import Piece
from simkit.space.transforms import Floats, compose, looking, translation

if TYPE_CHECKING:
    from simkit.geo.earth import Earth

_ROOT_DEG = 30
_SMALLEST_M = 100.0  # Float32 holds the corners of such a tile to 4 micrometres.
_SPLIT_WITHIN = 1.4  # Of a tile's own size, from its middle.
_GROUND = Material(shader="globe")
_AIR_SHARE = 0.035  # Of the radius. Thicker than the real air, so that it shows.


class Tile:
    def __init__(self, surface: "Surface", lat_deg: Floats, lon_deg: Floats) -> None:
        """The angles are those of its two edges."""
        self.surface, self.lat_deg, self.lon_deg = surface, lat_deg, lon_deg
        self.middle_m = surface.points_m(lat_deg.mean(), lon_deg.mean()).tolist()
        metres_per_deg = math.radians(surface.radius_m)
        self._high_m = float(lat_deg[1] - lat_deg[0]) * metres_per_deg
        widest = math.cos(math.radians(np.abs(lat_deg).min()))
        self._wide_m = float(lon_deg[1] - lon_deg[0]) * metres_per_deg * widest
        self.size_m = max(self._high_m, self._wide_m)
        self.children: list[Tile] = []

    def split(self) -> list["Tile"]:
        """Quarters; near a pole, where a tile is narrow already, halves."""
        if not self.children:
            columns = _halves(self.lon_deg) if self._wide_m > self._high_m / 2 else [self.lon_deg]
            rows = _halves(self.lat_deg)
            self.children = [Tile(self.surface, lat, lon) for lat in rows for lon in columns]
        return self.children

    @cached_property
    def piece(self) -> Piece:
        surface, span_deg = self.surface, self.lat_deg[1] - self.lat_deg[0]
        shares, hem, indices = _grid(20 if span_deg > 5 else 8)
        lat_deg = self.lat_deg[0] + shares[:, 0] * span_deg
        lon_deg = self.lon_deg[0] + shares[:, 1] * (self.lon_deg[1] - self.lon_deg[0])
        # A hem hangs from the edge, and hides the crack beside a coarser neighbour.
        points_m = surface.points_m(lat_deg, lon_deg, -hem * self.size_m / 100)
        # The graticule repeats, so its angles can be measured from a round number nearby.
        period_deg = min(10 ** math.ceil(math.log10(8 * span_deg)), 30)
        grid_deg = np.column_stack([lon_deg, lat_deg])
        grid_deg -= np.round(grid_deg[0] / period_deg) * period_deg
        deg_per_m = np.full(len(hem), math.degrees(1 / surface.radius_m))
        color, inland_deg = surface.paint(lat_deg, lon_deg)
        attributes: dict[str, ArrayLike] = {
            "normal": local_axes(lat_deg, lon_deg)[..., 1],
            "color": color,
            "chart": np.column_stack([grid_deg, deg_per_m, inland_deg]),
        }
        mesh = Mesh(points_m - self.middle_m, indices, attributes)
        return Piece(mesh, _GROUND, translation(self.middle_m))


class Surface:
    """Meshes an ellipsoid at `height_m`, in its own ECEF. It is only a cache."""

    def __init__(self, ellipsoid: Ellipsoid, height_m: float) -> None:
        self.ellipsoid, self.height_m = ellipsoid, height_m
        self.radius_m = ellipsoid.radius_m + height_m
        self.radii_m = np.array([ellipsoid.radius_m] * 2 + [ellipsoid.polar_radius_m]) + height_m
        self.is_earth = math.isclose(ellipsoid.radius_m, WGS84.radius_m, rel_tol=0.005)
        # Rows of (lat_deg, lon_deg) that are drawn as land, wherever the sketched coast runs.
        self.dry_land: Floats = np.empty((0, 2))
        edges = np.array([0.0, _ROOT_DEG])
        self._roots = [
            Tile(self, south + edges, west + edges)
            for south in range(-90, 90, _ROOT_DEG)
            for west in range(-180, 180, _ROOT_DEG)
        ]

    def points_m(self, lat_deg: Floats, lon_deg: Floats, above_m: Floats | float = 0.0) -> Floats:
        return ecef_from_geodetic(lat_deg, lon_deg, self.height_m + above_m, self.ellipsoid)

    def pieces(self, eye_m: Floats, reach_m: float = math.inf) -> list[Piece]:
        """The tiles on this side of the horizon and within reach of the eye, and the air."""
        radii = math.hypot(*(eye_m / self.radii_m))
        # From below the ground, or on it, there is still a little to see.
        horizon_m = self.radius_m * math.sqrt(max(abs(radii * radii - 1), 1e-7))
        reach_m, eye = min(reach_m, horizon_m), eye_m.tolist()
        smallest_m = min(_SMALLEST_M, self.radius_m / 20)
        pieces, pending = [], self._roots.copy()
        while pending:
            tile = pending.pop()
            distance_m = math.dist(tile.middle_m, eye)
            if distance_m < _SPLIT_WITHIN * tile.size_m and tile.size_m > smallest_m:
                pending += tile.split()
                continue
            if distance_m > 2 * _SPLIT_WITHIN * tile.size_m:
                tile.children = []
            if distance_m - 0.75 * tile.size_m < reach_m:
                pieces.append(tile.piece)
        if self.is_earth and radii > 1.005:
            pieces.append(self._air(eye_m, radii))
        return pieces

    def paint(self, lat_deg: Floats, lon_deg: Floats) -> tuple[NDArray[np.uint8], Floats]:
        """The colour that land has at each point, and how many degrees inland the point is."""
        if self.is_earth:
            color, inland_deg = (
                self._earth.color(lat_deg, lon_deg),
                self._earth.inland_deg(lat_deg, lon_deg),
            )
        else:
            inland_deg = np.full(len(lat_deg), 90.0)
            rock = (193, 116, 74) if self.ellipsoid == MARS else (150, 150, 154)
            color = np.tile(rock, (len(lat_deg), 1))
        return color.astype(np.uint8), inland_deg

    @cached_property
    def _earth(self) -> "Earth":
        from simkit.geo.earth import Earth  # Loads Pillow, which a flat world never needs.

        return Earth(self.dry_land)

    def _air(self, eye_m: Floats, radii: float) -> Piece:
        """A glowing ring, on the circle where the lines of sight graze the globe."""
        toward_eye = eye_m / self.radii_m / radii
        size = math.sqrt(1 - 1 / radii**2)
        sphere_from_ring = compose(toward_eye / radii, looking(-toward_eye), size)
        glow = Material("#7db8ff", "air", opacity=min((radii - 1.005) / 0.02, 0.9), two_sided=True)
        return Piece(_ring(), glow, np.diag([*self.radii_m, 1]) @ sphere_from_ring)


def _halves(edges: Floats) -> list[Floats]:
    return [np.array([edges[0], edges.mean()]), np.array([edges.mean(), edges[1]])]


@cache
def _grid(cells: int) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """For each vertex its share of the way north and east, and 1 on the hem; and the triangles."""
    steps = np.mgrid[-1 : cells + 2, -1 : cells + 2].reshape(2, -1).T
    inside, side = np.clip(steps, 0, cells), cells + 3
    corners = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).reshape(-1, 1)
    indices = corners + np.array([0, 1, side + 1, 0, side + 1, side])
    return inside / cells, (steps != inside).any(axis=1).astype(float), indices


@cache
def _ring() -> Mesh:
    angles = np.linspace(0, 2 * np.pi, 97).repeat(2)
    outer = np.arange(len(angles)) % 2
    circle = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    indices = 2 * np.arange(96)[:, None] + np.array([0, 1, 3, 0, 3, 2])
    radius = np.where(outer, 1 + _AIR_SHARE, 0.998)[:, None]
    return Mesh(circle * radius, indices, {"thickness": 1.0 - outer[:, None]})
