"""What the readers hand over, and the check that its numbers are places on Earth."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simkit import errors
from simkit.rail.routes import surface
from simkit.rail.routes.notes import Notes, count
from simkit.space.transforms import Floats

MAX_BYTES = 200_000_000
MAX_POINTS = 2_000_000
_HEIGHTS_M = (-1000.0, 9000.0)  # Beyond lie only codes for "unknown", such as -32768.


@dataclass
class Source:
    """The points of a file, in its own order and coordinates."""

    name: str
    notes: Notes
    rows: list[tuple[float, float, float]] = field(default_factory=list)  # x, y, height or NaN.
    pieces: list[Sequence[int]] = field(default_factory=list)  # Of rows.
    times: list[tuple[str, str]] = field(default_factory=list)  # Each piece's first and last.
    loose: list[int] = field(default_factory=list)  # Rows that belong to no line.
    names: dict[int, str] = field(default_factory=dict)  # By row.
    crs: str | None = None  # As the file states it.
    where: Callable[[int], str] = field(default=lambda row: f"point {row + 1:,}")

    def fault(self, message: str) -> errors.SimkitError:
        return errors.SimkitError(f"{self.name}: {message}")

    def check_size(self, points: int) -> None:
        if points > MAX_POINTS:
            raise self.fault(
                f"holds too many points; the limit is {MAX_POINTS:,}. Thin it out or split it"
            )

    def add(self, x: Any, y: Any, height: Any = None) -> None:
        """Takes numbers or their text."""
        try:
            self.rows.append((float(x), float(y), math.nan if height is None else float(height)))
        except (TypeError, ValueError, OverflowError):
            height = None if str(height).strip() == "" else height
            self.rows.append((self._number(x), self._number(y), self._number(height)))

    def end_piece(self, start: int, times: tuple[str, str] = ("", "")) -> None:
        """The rows from `start` on are one line."""
        if len(self.rows) > start:
            self.pieces.append(range(start, len(self.rows)))
            self.times.append(times)

    def name_row(self, row: int, name: Any) -> None:
        if text := " ".join(str(name).split()):
            self.names[row] = text.encode(errors="replace").decode()  # No lone surrogates.

    def _number(self, value: Any) -> float:
        try:
            return math.nan if value is None else float(str(value).replace(",", "."))
        except ValueError:
            where = self.where(len(self.rows))
            raise self.fault(f"{where}: {errors.brief(value)} is not a number") from None


def on_the_ellipsoid(source: Source, crs: Any, swap_lat_lon: bool) -> Floats:
    """Every row as a row of a line (see `surface`), or as NaN if it has no position."""
    source.check_size(len(source.rows))
    x, y, heights_m = np.array(source.rows).reshape(-1, 3).T
    if swap_lat_lon:
        x, y = y, x
    placed = ~np.isnan(x) & ~np.isnan(y)
    zero = (x == 0) & (y == 0)  # What a receiver logs while it has no fix.
    if (others := placed & ~zero).sum() > 2 and np.hypot(x, y)[others].min() > 2:
        placed = others
    if not placed.all():
        source.notes.add(
            f"Dropped {count((~placed).sum(), 'point')} with no position, "
            f"first at {source.where(int(placed.argmin()))}"
        )
    if (crs := source.crs if crs is None else crs) is not None:
        x, y = _unprojected(source, crs, x, y, placed)
    _check_degrees(source, x, y, placed)

    wild = (heights_m < _HEIGHTS_M[0]) | (heights_m > _HEIGHTS_M[1]) | _false_zeros(heights_m)
    if wild.any():
        source.notes.add(
            f"Dropped {count(wild.sum(), 'height')} that cannot be right, "
            f"such as {heights_m[wild][0]:,.6g} m at {source.where(int(wild.argmax()))}"
        )
    x, y = np.where(placed, (x, y), np.nan)
    return np.column_stack([surface.ecef(y, x), np.where(wild, np.nan, heights_m)])


def _false_zeros(heights_m: Floats) -> surface.Mask:
    """Zeros that stand for "unknown": a minority, with a cliff on either side."""
    false = np.zeros(len(heights_m), bool)
    if 3 * (heights_m == 0).sum() < len(heights_m):
        padded = np.pad(heights_m, 1, constant_values=np.inf)
        for first, stop in surface.runs(heights_m == 0):
            false[first:stop] = min(padded[first], padded[stop + 1]) > 50
    return false


def _unprojected(
    source: Source, crs: Any, x: Floats, y: Floats, placed: surface.Mask
) -> tuple[Floats, Floats]:
    import pyproj

    try:
        system = pyproj.CRS.from_user_input(crs)
        if system.is_geocentric or not (system.is_projected or system.is_geographic):
            raise pyproj.exceptions.CRSError(crs)
        transformer = pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True)
    except (pyproj.exceptions.ProjError, TypeError, ValueError):
        raise source.fault(
            f"{errors.brief(crs)} is no known system of map coordinates; "
            'pass one such as crs="EPSG:25832"'
        ) from None
    if system.to_2d().equals("EPSG:4326", ignore_axis_order=True):
        return x, y
    lon_deg, lat_deg = transformer.transform(x.tolist(), y.tolist())
    if (lost := placed & ~np.isfinite([lon_deg, lat_deg]).all(axis=0)).any():
        where = source.where(int(lost.argmax()))
        raise source.fault(f"{where} lies outside {system.name}; check crs=")
    source.notes.add(f"Converted the coordinates from {system.name} to WGS 84")
    return np.array(lon_deg), np.array(lat_deg)


def _check_degrees(source: Source, lon_deg: Floats, lat_deg: Floats, placed: surface.Mask) -> None:
    bad = placed & ((np.abs(lat_deg) > 90) | (np.abs(lon_deg) > 360))
    if not bad.any():
        if (wrapped := (np.abs(lon_deg) > 180).sum()) > 0:
            source.notes.add(f"Wrapped {count(wrapped, 'longitude')} into -180 to 180 degrees")
        return
    row = int(bad.argmax())
    sizes = np.abs([lon_deg[placed], lat_deg[placed]])
    if np.median(sizes.max(axis=0)) > 360:
        cure = 'These look like projected coordinates: name their system, as in crs="EPSG:25832"'
    elif sizes[0].max() <= 90 and sizes[1].max() <= 180 and 2 * bad.sum() >= placed.sum():
        cure = "If the two are the wrong way round, pass swap_lat_lon=True"
    else:
        cure = "Mend the file, or pass crs= if these are not degrees"
    raise source.fault(
        f"{source.where(row)}: latitude {lat_deg[row]:.12g}, longitude {lon_deg[row]:.12g} is out "
        f"of range; degrees run from -90 to 90 and from -180 to 180. {cure}"
    )
