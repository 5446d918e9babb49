"""`load_route`: its arguments, and the way from a file to a Route."""

from collections.abc import Mapping

from simkit import errors, reading
from simkit.rail.routes.route import Route


def load_route(
    path: reading.PathLike,
    *,
    max_gradient: float = 0.035,
    station_distance_m: float = 300.0,
    max_gap_m: float | None = None,
    order: str = "auto",
    columns: Mapping[str, str | int] | None = None,
    crs: str | int | None = None,
    swap_lat_lon: bool = False,
) -> Route:
    """A drivable track from a GPX, GeoJSON, KML, KMZ or CSV file. Its `report` says what changed.

    `max_gradient` is rise per metre. Named points within `station_distance_m` of the line become
    stations. Pieces up to `max_gap_m` apart are joined: by default 5 km, or a tenth of their
    length if that is more.

    The rest settle ambiguous files, and an error names the one that is needed. `order` is "file"
    to take points and pieces as they come, or "nearest" to sort them along the line. `columns`
    maps "lat", "lon", "height", "name", "piece" or "sequence" to a CSV header or a column's number
    from 0. `crs` names a projected system, such as "EPSG:2056".
    """
    # These load scipy, which takes longer than the rest of `import simkit`.
    from simkit.rail.routes import build, formats, ordering, source
    from simkit.rail.routes.columns import checked_choice

    if errors.within("max_gradient", max_gradient, 0) > 1:
        raise errors.SimkitError(
            f"max_gradient is rise per metre, at most 1; for {max_gradient:g} per mille "
            f"pass {max_gradient / 1000:g}"
        )
    within_m = errors.within("station_distance_m", station_distance_m, 0)
    gap_m = None if max_gap_m is None else errors.within("max_gap_m", max_gap_m, 0)
    errors.one_of("order", order, ("auto", "file", "nearest"))
    errors.instance("swap_lat_lon", swap_lat_lon, bool)

    found = formats.read_source(path, checked_choice(columns))
    points = source.on_the_ellipsoid(found, crs, swap_lat_lon)
    line = ordering.one_line(found, points, order, gap_m)
    return build.build_route(found, points, line, float(max_gradient), within_m)
