"""Reads a GTFS feed: each shape is a whole line, known by its own id and by its routes' names."""

from collections import defaultdict
from typing import Any

import numpy as np

from simkit.common.archives import Files
from simkit.common.csv_table import NoTable, Table
from simkit.common.wording import count, quoted
from simkit.rail.routes.source import MAX_POINTS, Piece, Source, distinct_names

_MAX_CALLS_BYTES = 100_000_000  # Of stop_times.txt, which a feed with shapes can do without.
# The route types that run on rails, in the standard and in its extension.
_ON_RAILS = {0, 1, 2, 5, 7, 12, *range(100, 200), *range(300, 700), *range(900, 1000), 1400}
# The columns that are read of each file: those that it must have, and those that it may.
_COLUMNS = {
    "shapes.txt": ("shape_id shape_pt_lon shape_pt_lat", ""),
    "stops.txt": ("stop_id", "stop_name location_type parent_station stop_lon stop_lat"),
    "routes.txt": ("route_id", "route_type route_short_name route_long_name"),
    "trips.txt": ("route_id", "trip_id shape_id"),
    "stop_times.txt": ("trip_id stop_id", ""),
}


def read_gtfs(files: Files, folder: str, source: Source) -> None:
    """`folder` is what the names of the feed's files start with."""
    *names, calls_name = (folder + name for name in _COLUMNS)
    data = files.read(names)
    has_shapes = data.get(names[0], b"").count(b"\n") > 1
    room_bytes = min(_MAX_CALLS_BYTES, files.bytes_left)
    if has_shapes and calls_name in files and files.size(calls_name) > room_bytes:
        source.note("Skipped stop_times.txt, which is too large")
    else:
        data |= files.read([calls_name])
    points, stops, routes, trips, stop_times = (
        _rows(source, name, data.get(folder + name, b"")) for name in _COLUMNS
    )

    shapes, calls = defaultdict(list), defaultdict(list)
    for row, (shape, lon, lat) in enumerate(points):
        source.rows.append((lon, lat, np.nan))
        shapes[shape].append(row)
    if "" in shapes:
        raise source.fault(f"shapes.txt has no shape_id in {count(len(shapes['']), 'row')}")
    if lone := [shape for shape, rows in shapes.items() if len(rows) == 1]:
        source.note(f"Ignored the shapes that have only one point: {quoted(lone)}")
    stations = _add_stations(source, stops, bool(stop_times))
    for trip, stop in stop_times:
        if stop in stations:
            calls[trip].append(stations[stop])

    journeys = defaultdict(list)  # The stations of each trip of a route.
    users: dict[str, dict[str, None]] = defaultdict(dict)  # The routes of each shape, in order.
    for route, trip, shape in trips:
        journeys[route].append(calls[trip])
        users[shape][route] = None
    # A route and a shape may have the same id, so these are not kept by it.
    lines = [(shape, rows, users[shape]) for shape, rows in shapes.items()]
    shaped = {route for shape in shapes for route in users[shape]}
    for route, each in journeys.items():
        if route not in shaped and len(longest := max(each, key=len)) > 1:
            rows = list(source.add_rows([source.rows[row] for row in longest]))
            lines.append((route, rows, {route: None}))
            source.note("A route with no shape runs from stop to stop, and cuts the corners")
    if not lines:
        raise source.fault("is a GTFS feed with no line in it: it needs shapes.txt, or timed trips")

    served = {route: set().union(*each) for route, each in journeys.items()}
    labels = {route: names for route, _, *names in routes}
    buses = {r for r, kind, *_ in routes if kind.isdecimal() and int(kind[:9]) not in _ON_RAILS}
    for shape, rows, own in lines:
        names = [shape, *(name for route in own for name in labels.get(route, ())), *own]
        spare = "bus or ferry route" if buses and buses.issuperset(own or labels) else ""
        stopping = frozenset().union(*map(served.__getitem__, own))
        source.pieces.append(Piece(rows, distinct_names(names), {}, True, spare, stopping))


def _rows(source: Source, name: str, data: bytes) -> list[tuple[Any, ...]]:
    """The `_COLUMNS` of each row of one file, in the order of any sequence numbers."""
    needed, optional = map(str.split, _COLUMNS[name])
    text = source.text(data) if data.strip() else ""
    if "\n" not in text.strip():
        return []

    def is_key(cell: str) -> bool:
        return cell.strip().lower() == needed[0]

    try:
        table = Table(
            text,
            name if source.name == name else f"{source.name}: {name}",
            lambda cells: [n for n, cell in enumerate(cells) if is_key(cell)],
            lambda cell: not is_key(cell),
            MAX_POINTS if name in ("shapes.txt", "stops.txt") else np.inf,
        )
    except NoTable:
        raise source.fault(f"{name} has no column {needed[0]}") from None
    for note in table.notes:
        source.note(f"{note} of {name}")
    headers, columns = list(map(str.lower, table.headers)), list[Any]()
    for header in needed + optional:
        is_number = header.endswith(("_lat", "_lon"))
        if header in headers:
            read = table.numbers if is_number else table.texts
            columns.append(read(headers.index(header)))
        elif header in needed:
            raise source.fault(f"{name} has no column {header}")
        else:
            columns.append([np.nan if is_number else ""] * len(table))
    rows = list(zip(*columns, strict=True))
    for n, header in enumerate(headers):
        if header in ("shape_pt_sequence", "stop_sequence"):
            return [rows[row] for row in table.numbers(n).argsort(kind="stable")]
    return rows


def _add_stations(source: Source, stops: list[Any], has_calls: bool) -> dict[str, int]:
    """The row of each stop's station: the one that it is a platform of, or else itself."""
    keys = {key for key, *_ in stops}
    platforms = {key: parent for key, _, kind, parent, *_ in stops if kind in ("", "0")}
    parents = {key: parent for key, parent in platforms.items() if parent in keys}
    # Where most stops are platforms of stations, the rest are for shuttles and the like.
    takes_lone = has_calls or 2 * len(parents) < len(platforms)
    rows = {}
    for key, name, kind, _, *place in stops:
        if kind == "1" or (takes_lone and key in platforms and key not in parents):
            rows[key] = len(source.rows)
            source.add_point([place], {"name": name or key})
    return rows | {key: rows[parent] for key, parent in parents.items() if parent in rows}
