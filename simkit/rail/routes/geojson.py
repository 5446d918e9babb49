"""Reads the lines and points of GeoJSON, however they are nested."""

import re
from collections import Counter
from typing import Any

from simkit import reading
from simkit.errors import brief
from simkit.rail.routes.notes import count
from simkit.rail.routes.source import MAX_POINTS, Source

_NAME_KEYS = ("name", "station", "station_name", "stop_name", "title", "label", "name:en")
_MEMBERS = {"featurecollection": "features", "geometrycollection": "geometries"}
_Steps = tuple[str | int, ...]


def read_geojson(text: str, source: Source) -> None:
    if text.count("[") > MAX_POINTS:
        source.check_size(re.subn(r"\[\s*[-\d]", "", text, count=MAX_POINTS + 1)[1])
    document = reading.parse_json(text, source.name)
    ignored: Counter[str] = Counter()

    def items(value: Any, steps: _Steps) -> list[Any]:
        if not isinstance(value, list):
            raise source.fault(f"{reading.place(steps)}: must be a list, not {brief(value)}")
        return value

    def add(positions: Any, steps: _Steps) -> range:
        start = len(source.rows)
        for position in items(positions, steps):
            if type(position) is not list or len(position) < 2 or bool in map(type, position):
                raise source.fault(
                    f"{reading.place(steps)}: {brief(position)} is not [longitude, latitude]"
                )
            source.add(*position[:3])
        return range(start, len(source.rows))

    def visit(node: Any, steps: _Steps, name: str) -> None:
        if not isinstance(node, dict) or not isinstance(node.get("type"), str):
            raise source.fault(
                f'{reading.place(steps)}: is not GeoJSON, which has a "type" such as "LineString"'
            )
        kind = node["type"].lower()
        coordinates, inside = node.get("coordinates"), (*steps, "coordinates")
        if kind in _MEMBERS:
            key = _MEMBERS[kind]
            for i, member in enumerate(items(node.get(key), (*steps, key))):
                visit(member, (*steps, key, i), name)
        elif kind == "feature":
            if node.get("geometry") is None:
                ignored["empty feature"] += 1
            else:
                visit(node["geometry"], (*steps, "geometry"), _name(node.get("properties")))
        elif kind == "linestring":
            source.end_piece(add(coordinates, inside).start)
        elif kind == "multilinestring":
            for i, part in enumerate(items(coordinates, inside)):
                source.end_piece(add(part, (*inside, i)).start)
        elif kind in ("point", "multipoint"):
            for row in add(
                [coordinates] if kind == "point" and coordinates else coordinates, inside
            ):
                source.loose.append(row)
                source.name_row(row, name)
        elif kind in ("polygon", "multipolygon"):
            ignored["polygon"] += 1
        else:
            raise source.fault(f"{reading.place(steps)}: GeoJSON has no type {brief(node['type'])}")

    if isinstance(document, list):
        for i, feature in enumerate(document):
            visit(feature, (i,), "")
    else:
        visit(document, (), "")
        match document:
            case {"crs": {"properties": {"name": str(crs)}}}:  # From before RFC 7946.
                source.crs = crs
    for noun, number in ignored.items():
        source.notes.add(f"Ignored {count(number, noun)}")


def _name(properties: Any) -> str:
    if not isinstance(properties, dict):
        return ""
    found = {key.lower(): value for key, value in properties.items() if type(value) in (str, int)}
    return next(
        (str(found[key]) for key in _NAME_KEYS if key in found), _name(properties.get("tags"))
    )
