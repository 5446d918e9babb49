"""Reads CSV as people save it: any delimiter, title rows, empty rows, decimal commas."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Mapping

from simkit.errors import brief
from simkit.rail.routes import columns
from simkit.rail.routes.notes import count, listing
from simkit.rail.routes.source import MAX_POINTS, Source

_DELIMITERS = "\t;,| "
_HEAD_ROWS = 100  # The header must be among these.
_Choice = Mapping[str, str | int]
_Rows = Iterator[tuple[int, list[str]]]


def read_table(text: str, source: Source, choice: _Choice | None) -> None:
    delimiter, first_line, headers, roles = _layout(text, source, choice or {})
    if text.count("\n") >= MAX_POINTS:
        data = text.split("\n", first_line - 1)[-1]
        source.check_size(re.subn(r"\d.*", "", data, count=MAX_POINTS + 1)[1])
    rows = (row for row in _rows(text, delimiter, source) if row[0] >= first_line)
    _, cells = first = next(rows)
    if headers and not re.search(r"\d", "".join(cells)):  # A row of units, such as deg, deg, ft.
        units = cells + [""] * len(headers)
        headers = [f"{header} {unit}".strip() for header, unit in zip(headers, units, strict=False)]
    groups = _read_points(itertools.chain([first], rows), source, headers, roles, delimiter)
    if headers:
        _to_degrees(source, headers[roles["lon"]], headers[roles["lat"]])
    _split(source, groups)


def _to_degrees(source: Source, *headers: str) -> None:
    """Apply what the headers of x and y say: radians, or south or west."""
    for axis, header in enumerate(headers):
        scale = columns.degrees_per_unit(header)
        if scale < 0 and not any(row[axis] > 0 for row in source.rows):
            scale = -scale  # They have their sign already.
        if scale != 1:
            x, y = (1, scale) if axis else (scale, 1)
            source.rows[:] = [(row[0] * x, row[1] * y, row[2]) for row in source.rows]
            source.notes.add(f"Converted {brief(header)} to degrees {('east', 'north')[axis]}")


def _rows(text: str, delimiter: str, source: Source) -> _Rows:
    """Each row that is not empty, with its line number."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield reader.line_num, cells
    except csv.Error:
        raise source.fault(
            f"line {reader.line_num}: is not CSV, GPX, KML or GeoJSON, or has an unclosed quote"
        ) from None


def _layout(
    text: str, source: Source, choice: _Choice
) -> tuple[str, int, list[str], dict[str, int]]:
    """The delimiter, the first line of data, the headers, and the column of each role."""
    heads = {
        delimiter: list(itertools.islice(_rows(text[:100_000], delimiter, source), _HEAD_ROWS))
        for delimiter in _DELIMITERS
    }
    # The header is the last row before the data that names both coordinates: a title may too.
    for delimiter, head in heads.items():
        header = None
        for line, cells in head:
            if header and _is_data(cells, header[2]):
                return delimiter, header[0] + 1, header[1], _roles(header[1], source, choice)
            found = [_options(cells, role, choice)[:1] for role in ("lat", "lon")]
            if all(found) and found[0] != found[1] and not _is_data(cells, found[0] + found[1]):
                header = line, cells, found[0] + found[1]
    for delimiter, head in heads.items():
        for index, (line, cells) in enumerate(head):
            if len(numeric := [i for i in range(len(cells)) if _is_data(cells, [i])]) >= 2:
                above = head[index - 1][1] if index else []
                return delimiter, line, [], _unnamed_roles(above, cells, numeric, source, choice)
    raise source.fault(
        "holds no coordinates; a route is GPX, KML, KMZ, GeoJSON, or CSV with lat and lon"
    )


def _is_data(cells: list[str], numeric: list[int]) -> bool:
    values = [columns.coordinate(cells[i]) if i < len(cells) else None for i in numeric]
    return all(value is not None and not math.isnan(value) for value in values)


def _options(headers: list[str], role: str, choice: _Choice) -> list[int]:
    if role not in choice:
        return columns.candidates(headers, role)
    column = columns.chosen(headers, choice[role])
    return [] if column is None else [column]


def _roles(headers: list[str], source: Source, choice: _Choice) -> dict[str, int]:
    roles = {}
    for role in columns.ROLES:
        options = _options(headers, role, choice)
        if role in choice and not options:
            raise source.fault(f"has no column {brief(choice[role])}, only {_quoted(headers)}")
        if len(options) > 1 and role in ("lat", "lon"):
            raise source.fault(
                f"any of {_quoted([headers[i] for i in options])} could be {role}; choose, as in "
                f'columns={{"lat": ..., "lon": ...}}, by header or by number from 0'
            )
        if options:
            roles[role] = options[0]
    used = ", ".join(f"{role} from {brief(headers[i].strip())}" for role, i in roles.items())
    others = len([header for header in headers if header.strip()]) - len(set(roles.values()))
    source.notes.add(
        f"Took {used}" + (f"; ignored {count(others, 'other column')}" if others else "")
    )
    return roles


def _unnamed_roles(
    above: list[str], cells: list[str], numeric: list[int], source: Source, choice: _Choice
) -> dict[str, int]:
    roles = {role: key for role, key in choice.items() if isinstance(key, int) and key < len(cells)}
    if len(roles) == len(choice) and {"lat", "lon"} <= set(roles):
        return roles
    found = f"its headers are {_quoted(above)}" if above else "it has no header"
    raise source.fault(
        f"cannot tell which columns are latitude and longitude: {found}. Head them lat and lon, "
        f'or pass headers or numbers from 0, as in columns={{"lat": {numeric[0]}, '
        f'"lon": {numeric[1]}}}'
    )


def _quoted(headers: list[str]) -> str:
    return listing(map(brief, headers), len(headers))


def _read_points(
    rows: _Rows, source: Source, headers: list[str], roles: dict[str, int], delimiter: str
) -> list[tuple[str, str]]:
    """Fills `source.rows`, and returns each one's piece and sequence number."""
    lines: list[int] = []
    skipped: list[int] = []
    groups = []
    source.where = lambda row: f"line {lines[row]:,}"
    lat, lon = roles["lat"], roles["lon"]
    # A role with no column reads the empty cell that is added to every row.
    height, name, piece, sequence = (roles.get(role, -1) for role in list(columns.ROLES)[2:])
    scale = columns.metres_per_unit(headers[height]) if headers and height >= 0 else 1.0
    if scale != 1:
        source.notes.add(f"Converted {brief(headers[height])} to metres")
    signs = [i for i, header in enumerate(headers) if columns.is_hemisphere(header)]
    if signs:
        source.notes.add(f"Took the hemispheres from {_quoted([headers[i] for i in signs])}")
    padding, mark = [""] * (max([*roles.values(), *signs]) + 1), "."
    for line, cells in rows:
        spills = headers and delimiter != " " and "".join(cells[len(headers) :]).strip()
        cells += padding
        y, x = columns.coordinate(cells[lat]), columns.coordinate(cells[lon])
        if (x is None or y is None) and (
            cells[0].startswith("#") or not any(_is_data(cells, [i]) for i in (lat, lon))
        ):
            skipped.append(line)
            continue
        if spills:
            raise source.fault(
                f"line {line:,}: has more cells than the header's {len(headers)}; put quotes "
                f"round any cell that holds {delimiter!r}, or save with another delimiter"
            )
        mark = "," if "," in cells[lat] else "." if "." in cells[lat] else mark
        z = columns.height(cells[height], mark) if cells[height] else math.nan
        if x is None or y is None or z is None:
            cell = cells[lat if y is None else lon if x is None else height]
            raise source.fault(f"line {line:,}: {brief(cell)} is not a number")
        for sign in signs:
            letter = cells[sign].strip()[:1].upper()
            x, y = -abs(x) if letter == "W" else x, -abs(y) if letter == "S" else y
        if cells[name]:
            source.name_row(len(lines), cells[name])
        lines.append(line)
        source.rows.append((x, y, z if cells[height].endswith("ft") else z * scale))
        if piece >= 0 or sequence >= 0:
            groups.append((cells[piece].strip(), cells[sequence]))
    if skipped:
        where = listing(map(str, skipped), len(skipped))
        source.notes.add(f"Skipped {count(len(skipped), 'row')} of text, at line {where}")
    return groups


def _split(source: Source, groups: list[tuple[str, str]]) -> None:
    """Makes a piece of each group of rows, in the order of their sequence numbers."""
    if not groups:
        source.end_piece(0)
        return
    members: dict[str, list[int]] = {}
    for row, (piece, _) in enumerate(groups):
        members.setdefault(piece, []).append(row)
    pieces = (
        list(members.values()) if 2 * len(members) <= len(groups) else [list(range(len(groups)))]
    )
    numbers = [columns.coordinate(sequence) for _, sequence in groups]
    for rows in pieces:
        keys = {number: row for row in rows if (number := numbers[row]) is not None and number >= 0}
        # Numbers that repeat or have holes do not settle an order.
        source.pieces.append([keys[k] for k in sorted(keys)] if len(keys) == len(rows) else rows)
        source.times.append(("", ""))
    if source.pieces != pieces:
        source.notes.add("Sorted the rows by their sequence numbers")
