"""The height of the real ground, by latitude and longitude, from grids of measurements."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from simkit.common import errors
from simkit.common.wording import count
from simkit.geo.coordinates import flat_columns
from simkit.space.transforms import Floats

LOWEST_M, HIGHEST_M = -11_500.0, 9000.0  # The Challenger Deep and Everest, with room to spare.
MAX_CELLS = 200_000_000  # In all: 800 MB, or 15 tiles at one arc second.
_DEGREE_M = 111_195.0  # On a sphere of the Earth's mean radius.
_WIDEST_VOID_M = 1500.0  # Farther than this from any measurement, there is no data.
_ON_THE_EDGE = 1e-6  # Of a cell, for rounding.
_WGS84 = "EPSG:4326"
_SWEEPS = 24  # Of averaging over a void, at each size of grid.


class Grid:
    """One tile of `heights_m` [row, column], with NaN for a void.

    `map_from_cell` (2, 3) takes (column, row, 1) to the x and y of that measurement in `crs`: by
    default, its longitude and latitude. The tile ends `rim` cells beyond its outermost
    measurements.
    """

    def __init__(
        self, heights_m: np.ndarray, map_from_cell: Floats, crs: Any = _WGS84, rim: float = 0.0
    ) -> None:
        from pyproj import CRS, Transformer  # It is slow to import.

        self._map_from_cell, self._rim = map_from_cell, rim
        self._cell_from_map = np.linalg.inv([*map_from_cell, (0, 0, 1)])[:2]
        self._last = np.array(heights_m.shape[::-1]) - 1.0
        self._in_degrees = CRS(crs).is_geographic
        self._to_map = Transformer.from_crs(_WGS84, crs, always_xy=True)
        lat_deg, lon_deg = self.degrees(*(self._last / 2 + [(0, 0), (1, 0), (0, 1)]).T)
        east_deg = ((lon_deg[1:] - lon_deg[0] + 180) % 360 - 180) * np.cos(np.radians(lat_deg[0]))
        self.cell_m = np.hypot(east_deg, lat_deg[1:] - lat_deg[0]) * _DEGREE_M  # Along, and down.
        if not (np.isfinite(self.cell_m) & (self.cell_m > 0)).all():
            raise errors.SimkitError("its coordinates lie outside its coordinate system")

        voids = np.isnan(heights_m)
        self.cells, self.voids = voids.size, int(voids.sum())
        if self.voids == voids.size:
            raise errors.SimkitError("holds no heights, only voids")
        # With one more cell all round, for `meet`.
        self._heights_m = np.pad(filled(heights_m), 1, "edge")
        # How far the middles of wide voids are from the data, on a grid of about 100 m.
        self._stride, self._past_m = max(int(100 / self.cell_m.max()), 1), None
        if (sparse := voids[:: self._stride, :: self._stride]).any() and not sparse.all():
            gap_m = scipy.ndimage.distance_transform_edt(sparse, self.cell_m[::-1] * self._stride)
            self._past_m = np.maximum(gap_m - _WIDEST_VOID_M, 0).astype(np.float32)

    def degrees(self, columns: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """The latitude and longitude of places given as `columns` and `rows`."""
        x, y = self._map_from_cell @ np.stack([columns, rows, np.ones(len(rows))])
        lon_deg, lat_deg = self._to_map.transform(x, y, direction="INVERSE")
        return lat_deg, lon_deg

    def locate(self, lat_deg: Floats, lon_deg: Floats) -> tuple[Floats, Floats]:
        """The tile's nearest (column, row) to each place, and how many metres off that is."""
        on_map = self._to_map.transform(lon_deg, lat_deg)
        x, y = np.where(np.isfinite(on_map), on_map, 1e12)  # What a map cannot show is far off it.
        if self._in_degrees:  # Some files count from 0 to 360.
            x = x - 360 * np.rint((x - self._map_from_cell[0] @ (*self._last / 2, 1)) / 360)
        cells = self._cell_from_map @ np.stack([x, y, np.ones(len(x))])
        rim = self._rim + _ON_THE_EDGE
        inside = cells.clip(-rim, self._last[:, None] + rim)
        beyond_m = np.hypot(*(cells - inside) * self.cell_m[:, None])
        if self._past_m is not None:
            beyond_m += _bilinear(self._past_m, inside / self._stride)
        return inside, beyond_m

    def heights_m(self, cells: Floats) -> Floats:
        """The heights at `cells` (2, n), as `locate` gives them."""
        return _bilinear(self._heights_m, cells + 1)

    def meet(self, other: "Grid") -> None:
        """Take the cells just outside this tile from `other`, so that no seam shows between."""
        height, width = self._heights_m.shape
        rows = np.r_[np.repeat([0, height - 1], width), np.tile(np.arange(height), 2)]
        columns = np.r_[np.tile(np.arange(width), 2), np.repeat([0, width - 1], height)]
        cells, beyond_m = other.locate(*self.degrees(columns - 1.0, rows - 1.0))
        met = beyond_m == 0
        self._heights_m[rows[met], columns[met]] = other.heights_m(cells[:, met])


class Heights:
    """The ground's height above sea level, from a grid of your own or from `load_heights`.

    `heights_m` is laid out like a map: its first row is the northernmost, and its first column the
    westernmost. NaN is a void, and is filled in. `lat_deg` is (south, north) and `lon_deg` (west,
    east), both of the outermost measurements.

    >>> heights = Heights([[900, 1100], [500, 700]], lat_deg=(46, 47), lon_deg=(9, 10))
    >>> heights.at(46.5, 9.25)
    750.0
    """

    def __init__(self, heights_m: ArrayLike, lat_deg: ArrayLike, lon_deg: ArrayLike) -> None:
        if isinstance(heights_m, np.ndarray):  # Before it is copied.
            check_cells(heights_m.size)
        try:
            grid_m = np.ma.filled(np.ma.array(heights_m, np.float32), np.nan)
        except (TypeError, ValueError):
            grid_m = np.empty(0, np.float32)
        if grid_m.ndim != 2 or min(grid_m.shape) < 2:
            raise errors.SimkitError(
                f"heights_m must be numbers, 2 by 2 or more, not {errors.brief(heights_m)}"
            )
        check_cells(grid_m.size)
        for height_m in grid_m[(grid_m < LOWEST_M) | (grid_m > HIGHEST_M)][:1]:
            errors.within("each of heights_m (a void is NaN)", height_m, LOWEST_M, HIGHEST_M)
        south, north = errors.vector("lat_deg", lat_deg, 2)
        west, east = errors.vector("lon_deg", lon_deg, 2)
        if not (-90 <= south < north <= 90 and west < east <= west + 360):
            raise errors.SimkitError(
                "lat_deg is (south, north), from -90 to 90, and lon_deg (west, east), "
                f"not ({south:g}, {north:g}) and ({west:g}, {east:g})"
            )
        self._grids = [grid_in_degrees(grid_m, south, north, west, east)]

    @classmethod
    def _of(cls, grids: Iterable[Grid]) -> Self:
        """Joins tiles, the finest first. Of those about equally fine, the earlier counts."""
        heights = cls.__new__(cls)
        heights._grids = sorted(grids, key=lambda grid: round(math.log2(grid.cell_m.max())))
        for grid in heights._grids:
            for other in reversed(heights._grids):
                if other is not grid:
                    grid.meet(other)
        return heights

    @property
    def cell_m(self) -> float:
        """About how far apart the measurements are in the finest tile, in metres."""
        return math.sqrt(self._grids[0].cell_m.prod())

    def at(self, lat_deg: ArrayLike, lon_deg: ArrayLike) -> Any:
        """The height in metres at `lat_deg` and `lon_deg`: numbers, or arrays of one shape.

        It is interpolated bilinearly, in the finest tile there. A place outside the data is an
        error; `nearest` takes any.
        """
        height_m, beyond_m = self.nearest(lat_deg, lon_deg)
        for n in np.flatnonzero(beyond_m)[:1]:
            lat, lon = (each.flat[n] for each in np.broadcast_arrays(lat_deg, lon_deg))
            raise errors.SimkitError(
                f"lat_deg={lat:.5f}, lon_deg={lon:.5f} is {beyond_m.flat[n] / 1000:,.1f} km "
                f"outside the heights; the SRTM tile there is {tile_name(lat, lon)}"
            )
        return height_m if height_m.ndim else float(height_m)

    def nearest(self, lat_deg: ArrayLike, lon_deg: ArrayLike) -> tuple[Floats, Floats]:
        """The height in metres at the data's nearest place to each `lat_deg` and `lon_deg`.

        Also about how far off that place is, in metres: 0 wherever there is data.
        """
        shape, (lats, lons, _) = flat_columns(lat_deg, lon_deg)
        height_m, beyond_m = np.zeros(len(lats)), np.full(len(lats), np.inf)
        for grid in self._grids:
            if len(left := np.flatnonzero(beyond_m)):
                cells, away_m = grid.locate(lats[left], lons[left])
                nearer = away_m < beyond_m[left]
                height_m[left[nearer]] = grid.heights_m(cells[:, nearer])
                beyond_m[left[nearer]] = away_m[nearer]
        return height_m.reshape(shape), beyond_m.reshape(shape)

    def along(self, lat_deg: Floats, lon_deg: Floats) -> tuple[Floats, Floats]:
        """`nearest` for the points of a line, which must meet the data somewhere."""
        ground_m, beyond_m = self.nearest(lat_deg, lon_deg)
        if beyond_m.min() > 0:
            raise errors.SimkitError(
                f"the heights come no nearer to the line than {beyond_m.min() / 1000:,.1f} km; "
                f"it starts in the SRTM tile {tile_name(lat_deg[0], lon_deg[0])}"
            )
        return ground_m, beyond_m

    def __deepcopy__(self, memo: object) -> "Heights":
        return self  # It never changes.

    def __repr__(self) -> str:
        tiles, voids = len(self._grids), sum(grid.voids for grid in self._grids)
        return (
            f"Heights({count(tiles, 'tile')}, every {self.cell_m:,.0f} m, {voids:,} voids filled)"
        )


def check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise errors.SimkitError(
            f"{cells:,} heights are more than the limit of {MAX_CELLS:,}; "
            "take fewer tiles, or crop or resample them, as with gdalwarp"
        )


def vertical_unit_m(crs: Any) -> float | None:
    """What one unit of height is under `crs`, a pyproj CRS or None. Negative for a depth.

    A map in metres or degrees has heights in metres. One in feet may have either, and gives None.
    """
    axes = crs.axis_info if crs else []
    for axis in axes:
        if axis.direction in ("up", "down"):
            return axis.unit_conversion_factor * (1 if axis.direction == "up" else -1)
    return None if axes and crs.is_projected and axes[0].unit_conversion_factor != 1 else 1.0


def grid_in_degrees(
    heights_m: np.ndarray, south: float, north: float, west: float, east: float
) -> Grid:
    """A tile that is laid out like a map. The bounds are those of its outermost measurements."""
    rows, columns = heights_m.shape
    across, down = (east - west) / (columns - 1), (south - north) / (rows - 1)
    return Grid(heights_m, np.array([(across, 0, west), (0, down, north)]))


def tile_name(lat_deg: float, lon_deg: float) -> str:
    """The name of the SRTM tile that holds a place, such as N46E009."""
    south, west = math.floor(lat_deg), math.floor((lon_deg + 180) % 360 - 180)
    return f"{'NS'[south < 0]}{abs(south):02}{'EW'[west < 0]}{abs(west):03}"


def _bilinear(values: np.ndarray, cells: Floats) -> Floats:
    return scipy.ndimage.map_coordinates(values, cells[::-1], np.float64, order=1, mode="nearest")


def filled(heights_m: np.ndarray) -> np.ndarray:
    """`heights_m` [row, column] with each NaN made about the mean of its four neighbours.

    Repeated averaging gets there slowly across a wide void, so it starts from the answer for a
    grid of half the size. At least one height must be known.
    """
    voids = np.isnan(heights_m)
    if not voids.any():
        return heights_m
    height, width = voids.shape
    even = np.pad(heights_m, ((0, height % 2), (0, width % 2)), "edge")
    fours = even.reshape(len(even) // 2, 2, -1, 2)
    with np.errstate(invalid="ignore"):  # Four voids make a void.
        coarse = np.nansum(fours, (1, 3)) / (~np.isnan(fours)).sum((1, 3), np.float32)

    out = heights_m.copy()
    rows, columns = (each.astype(np.int32) for each in np.nonzero(voids))
    out[rows, columns] = filled(coarse)[rows // 2, columns // 2]
    above, below = np.maximum(rows - 1, 0), np.minimum(rows + 1, height - 1)
    left, right = np.maximum(columns - 1, 0), np.minimum(columns + 1, width - 1)
    for _ in range(_SWEEPS if len(rows) < 10**6 else 2):
        around_m = out[above, columns] + out[below, columns] + out[rows, left] + out[rows, right]
        out[rows, columns] = (around_m + out[rows, columns]) / 5
    return out
