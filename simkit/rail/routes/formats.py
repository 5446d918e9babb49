"""Opens a file, unpacks it, and picks its reader by what it holds rather than by its name."""

import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Mapping

from simkit import reading
from simkit.rail.routes.geojson import read_geojson
from simkit.rail.routes.markup import read_markup
from simkit.rail.routes.notes import Notes, count
from simkit.rail.routes.source import MAX_BYTES, Source
from simkit.rail.routes.table import read_table

_DECLARED = re.compile(rb"\s*<\?xml[^>]{0,100}encoding\s*=\s*[\"']([-\w]{1,30})")
_JSON = re.compile(r"\s*(\{|\[\s*[\[{])")
_MARKUP = re.compile(r"\s*<[?!\w]")


def read_source(path: reading.PathLike, columns: Mapping[str, str | int] | None) -> Source:
    file = reading.as_path(path)
    source, data = Source(file.name, Notes()), reading.read_bytes(file, MAX_BYTES)
    suffix = file.suffix.lower()
    texts = [
        _decoded(d, source) for d in (_unzipped(data, source) if data[:2] == b"PK" else [data])
    ]
    for text in texts:
        is_markup = bool(_MARKUP.match(text))
        is_json = not is_markup and bool(_JSON.match(text))
        if is_markup or (not is_json and suffix in (".gpx", ".kml", ".kmz")):
            read_markup(text, source)
        elif is_json or suffix.endswith("json"):
            read_geojson(text, source)
        else:
            read_table(text, source, columns)
            return source
    if columns is not None:
        raise source.fault("is no CSV table, so columns= does not apply")
    return source


def _unzipped(data: bytes, source: Source) -> list[bytes]:
    """Every KML file in a KMZ, as its main one may only link to the others."""
    if not data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return [data]  # A table whose first column is the "point kilométrique".
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [
                member
                for member in archive.infolist()
                if member.filename.lower().endswith(".kml") and "__MACOSX" not in member.filename
            ]
            if not members:
                raise source.fault(
                    "is a ZIP archive with no .kml file in it; unpack it, or save a "
                    "spreadsheet as CSV"
                )
            if (size := sum(member.file_size for member in members)) > MAX_BYTES:
                raise source.fault(
                    f"is too large, {size:,} bytes unzipped; the limit is {MAX_BYTES:,}"
                )
            # Only these two are unpacked a piece at a time, so a false size cannot fill memory.
            if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise source.fault("is not packed as a KMZ must be; unpack it and load the KML")
            if len(members) > 1:
                source.notes.add(f"Read all {count(len(members), 'KML file')} in the archive")
            return [archive.open(member).read(member.file_size + 1) for member in members]
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError):
        raise source.fault("is a ZIP archive that is damaged, cut short or encrypted") from None


def _decoded(data: bytes, source: Source) -> str:
    """Believes XML's declared encoding only if the file is not UTF-8: editors leave it stale."""
    if declared := _DECLARED.match(data):
        try:
            data.decode()
        except UnicodeDecodeError:
            with contextlib.suppress(LookupError, UnicodeError):
                if not re.fullmatch(rb"(?i)utf.*|iso-8859-1", declared[1]):  # Left to the guess.
                    data = data.decode(declared[1].decode()).encode()
    return reading.decode_text(data, source.name)
