"""Reads heights from SRTM tiles and GeoTIFFs, packed or not."""

import math
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from simkit.common import archives, formats, reading, spellings
from simkit.common.errors import SimkitError, brief, located
from simkit.geo.heights import (
    HIGHEST_M,
    LOWEST_M,
    Grid,
    Heights,
    check_cells,
    grid_in_degrees,
    vertical_unit_m,
)

MAX_TILES = 100
MAX_FILE_BYTES = 512 * 2**20  # Packed, and unpacked too.
_SUFFIXES = (".hgt", ".tif", ".tiff")
_CORNER = re.compile(r"([NS])(\d\d)_?([EW])(\d{3})", re.IGNORECASE)
_VOIDS = (-32768, -32767, -9999)  # What files use, whether they say so or not.
_SAY_THE_UNIT = 'pass unit="ft" or unit="m"'


def load_heights(
    paths: reading.PathLike | Iterable[reading.PathLike], unit: str | None = None
) -> Heights:
    """The real ground, from the file or folder at `paths`, or from a list of them.

    A file is an SRTM tile named for its corner, such as `N46E009.hgt`, or a GeoTIFF in any
    coordinate system, which needs rasterio. Either may be zipped or gzipped. Voids are filled in.
    Where tiles overlap, the finer one counts.

    `unit`, such as "m", "ft" or "us-ft", is that of the heights, whatever the files say. Where a
    file leaves it in doubt, the error asks for it.
    """
    unit_m = spellings.checked_unit_m("unit", unit)
    if isinstance(paths, str | bytes) or not np.iterable(paths):
        paths = [paths]
    files = [file for path in paths for file in _files_in(reading.as_path(path))]
    if not files:
        raise SimkitError("paths must name at least one .hgt or GeoTIFF file")
    grids: list[Grid] = []
    cells = 0
    for path in dict.fromkeys(files):
        for name, data in _unpacked(path).items():
            with located(name):
                if len(grids) == MAX_TILES:
                    raise SimkitError(f"is one tile more than the limit of {MAX_TILES}")
                if formats.of_bytes(data) == "tiff":
                    grid = _geotiff(data, cells, unit_m)
                else:
                    grid = _srtm(name, data, cells, unit_m or 1.0)
            grids.append(grid)
            cells += grid.cells
    return Heights._of(grids)


def _files_in(path: Path) -> list[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib raises on a name that is too long)
        return [path]
    shown = sorted(path.glob("[!.]*"))  # Not the "._" twins that macOS adds.
    if found := [file for file in shown if file.suffix.lower() in (*_SUFFIXES, ".zip", ".gz")]:
        return found
    raise SimkitError(f"{path}: is a folder with no .hgt or GeoTIFF file in it")


def _unpacked(path: Path) -> dict[str, bytes]:
    """The bytes of each tile in a file, by its name."""
    name = path.name
    data = archives.decompressed(reading.read_bytes(path, MAX_FILE_BYTES), name, MAX_FILE_BYTES)
    if formats.of_bytes(data) != "zip":
        return {name: data}
    files = archives.Files.in_zip(data, name, MAX_FILE_BYTES)
    if tiles := files.read(files.ending(*_SUFFIXES)):
        return {f"{name}: {member}": data for member, data in tiles.items()}
    raise SimkitError(f"{name}: holds no .hgt or GeoTIFF file; unpack any archive inside it first")


def _srtm(name: str, data: bytes, cells_before: int, unit_m: float) -> Grid:
    """A square of big-endian 16-bit heights over one degree, with rows from the north."""
    side, corners = math.isqrt(len(data) // 2), _CORNER.findall(name)
    is_square = side >= 2 and 2 * side**2 == len(data)
    if not data:
        raise SimkitError("is empty")
    if data[:200].lstrip().lower().startswith((b"<!doctype", b"<html")):
        raise SimkitError("is a web page, not heights; the download may have needed a login")
    if ".hgt" not in name.lower() and not (is_square and corners):
        raise SimkitError("is neither an SRTM .hgt tile nor a GeoTIFF; export it as a GeoTIFF")
    if not is_square:
        raise SimkitError(
            f"has {len(data):,} bytes, which is no square of 16-bit heights; it may be cut short. "
            "A tile has 2,884,802 or 25,934,402"
        )
    if not corners:
        raise SimkitError("must be named for its south-west corner, as N46E009.hgt is")
    hemisphere, lat, half, lon = corners[-1]
    south = int(lat) * (1 if hemisphere in "Nn" else -1)
    west = int(lon) * (1 if half in "Ee" else -1)
    if not (-90 <= south < 90 and -180 <= west < 180):
        raise SimkitError("is named for a corner that is not on the Earth")
    check_cells(cells_before + side**2)
    heights_m = np.frombuffer(data, ">i2").reshape(side, side).astype(np.float32)
    heights_m[np.isin(heights_m, _VOIDS)] = np.nan
    heights_m *= unit_m
    _drop_impossible(heights_m, "a tile holds big-endian 16-bit metres")
    return grid_in_degrees(heights_m, south, south + 1, west, west + 1)


def _geotiff(data: bytes, cells_before: int, unit_m: float | None) -> Grid:
    try:
        import rasterio
    except ImportError:
        raise SimkitError(
            'reading a GeoTIFF needs rasterio; install the "gis" extra, or pip install rasterio'
        ) from None
    from pyproj import CRS
    from pyproj.exceptions import ProjError

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.MemoryFile(data) as memory,
            memory.open(driver="GTiff") as file,
        ):
            if file.crs is None or file.transform.is_identity or file.transform.is_degenerate:
                raise SimkitError("does not say where it lies; export it as a GeoTIFF with a CRS")
            if file.count >= 3 and file.dtypes[0] == "uint8":
                raise SimkitError("is a colour picture, not heights; get the elevation model")
            check_cells(cells_before + file.width * file.height)
            raw, crs = file.read(1, masked=True), CRS.from_user_input(file.crs)
            notes = {key.lower(): text for key, text in (file.tags() | file.tags(1)).items()}
            stated = file.units[0] or notes.get("units") or notes.get("unit")
            unit_m = unit_m or _unit_m(stated, crs)
            scale, offset = file.scales[0], file.offsets[0]
            map_from_corner = np.reshape(file.transform, (3, 3))[:2]
            heights_m = raw.astype(np.float32).filled(np.nan)
        heights_m[np.isin(heights_m, _VOIDS) | ~(np.abs(heights_m) < 1e30)] = np.nan
        heights_m = (heights_m * np.float32(scale) + np.float32(offset)) * np.float32(unit_m)
        _drop_impossible(heights_m, "pass its unit=, or give it a scale and a no-data value")
        # The transform is of a cell's corner, and its height is that of its middle.
        map_from_cell = map_from_corner @ np.array([(1, 0, 0.5), (0, 1, 0.5), (0, 0, 1)])
        return Grid(heights_m, map_from_cell, crs.to_2d(), rim=0.5)
    except ProjError:
        raise SimkitError("has a coordinate system that is not tied to the Earth") from None
    except (rasterio.errors.RasterioError, rasterio.errors.CRSError, UnicodeError):
        raise SimkitError("is a damaged TIFF; it may be cut short") from None


def _unit_m(stated: str | None, crs: Any) -> float:
    """Of a GeoTIFF's heights, from the unit that is `stated` for its band, and its `crs`."""
    by_crs_m = vertical_unit_m(crs)
    if not stated:
        if by_crs_m is None:
            raise SimkitError(f"is a map in feet that gives its heights no unit; {_SAY_THE_UNIT}")
        return by_crs_m
    if (unit_m := spellings.length_unit_m(stated)) is None:
        raise SimkitError(
            f"gives its heights in {brief(stated)}, which is unknown; {_SAY_THE_UNIT}"
        )
    if by_crs_m is None or len(crs.axis_info) < 3:
        return unit_m
    if not math.isclose(unit_m, abs(by_crs_m), rel_tol=1e-4):
        raise SimkitError(f"has heights in {brief(stated)}, but not by its CRS; {_SAY_THE_UNIT}")
    return by_crs_m


def _drop_impossible(heights_m: np.ndarray, cure: str) -> None:
    """A stray spike is a void, but many mean that the numbers are not metres."""
    impossible = (heights_m < LOWEST_M) | (heights_m > HIGHEST_M)
    if impossible.mean() > 0.01:
        raise SimkitError(f"holds heights such as {heights_m[impossible][0]:,.0f} m; {cure}")
    heights_m[impossible] = np.nan
