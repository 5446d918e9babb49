"""Reads GPX and KML as a stream of tags. Namespaces are ignored, and entities are refused."""

import re
from collections.abc import Mapping
from typing import Any
from xml.sax import ContentHandler, SAXParseException

from simkit.errors import brief
from simkit.rail.routes.notes import count
from simkit.rail.routes.source import MAX_POINTS, Source

_POINT_TAGS = ("trkpt", "rtept", "wpt")


def read_markup(text: str, source: Source) -> None:
    from defusedxml import DefusedXmlException, sax

    source.check_size(sum(text.count(f"<{tag}") for tag in (*_POINT_TAGS, "gx:coord")))
    if text.count(",") > MAX_POINTS:
        points = 0
        for found in re.finditer(r"coordinates>([^<]*)", text):
            source.check_size(points + found[1].count(",") // 2)
            source.check_size(points := points + len(_tuples(found[1])))
    body = text.lstrip()
    parser, tags = sax.make_parser(), _Tags(source)
    parser.setContentHandler(tags)
    try:
        parser.feed(body)
        parser.close()
    except DefusedXmlException:
        raise source.fault(
            "declares XML entities or an outside DTD, which are never expanded; "
            "remove its <!DOCTYPE>"
        ) from None
    except SAXParseException as error:
        line = (error.getLineNumber() or 1) + text.count("\n", 0, len(text) - len(body))
        cause = error.getMessage()
        if cause.startswith(("no element", "unclosed")):
            cause = "it ends too soon; the file may be cut short"
        elif "invalid token" in cause or "undefined entity" in cause:
            cause += "; in text, & must be written &amp; and < must be written &lt;"
        raise source.fault(f"line {line}: not valid XML: {cause}") from None
    tags.reader.finish()


class _Tags(ContentHandler):
    """Hands each tag to the reader that the first tag calls for."""

    reader: "_Gpx | _Kml"

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self._open: list[str] = []
        self._text: list[str] = []

    def startElement(self, name: str, attrs: Any) -> None:
        tag = name.rpartition(":")[2].lower()
        if not self._open:
            if tag not in ("gpx", "kml", "document", "folder", "placemark"):
                raise self._source.fault(f"is XML, but starts with {brief(name)}, not gpx or kml")
            self.reader = (_Gpx if tag == "gpx" else _Kml)(self._source)
        self._open.append(tag)
        self._text.clear()
        self.reader.start(tag, attrs)

    def characters(self, content: str) -> None:
        self._text.append(content)

    def endElement(self, name: str) -> None:
        tag = self._open.pop()
        self.reader.end(tag, self._open[-1] if self._open else "", "".join(self._text))
        self._text.clear()


class _Gpx:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._point: dict[str, str] = {}
        self._start, self._times = 0, ("", "")
        self._kinds: list[str] = []  # Of each piece: "trk" or "rte".

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag in _POINT_TAGS:
            self._point = dict(attributes.items())
        elif tag == "trkseg":
            self._end_piece("trk")

    def end(self, tag: str, parent: str, text: str) -> None:
        source, point = self._source, self._point
        if parent in _POINT_TAGS:
            point[tag] = text
        elif tag in _POINT_TAGS:
            row = len(source.rows)
            if "lat" not in point or "lon" not in point:
                raise source.fault(f"{source.where(row)}: a <{tag}> needs both lat and lon")
            source.add(point["lon"], point["lat"], point.get("ele"))
            if "name" in point:
                source.name_row(row, point["name"])
            time = point.get("time", "")
            self._times = (time if row == self._start else self._times[0], time)
            if tag == "wpt":
                source.loose.append(row)
                self._start = row + 1
        elif tag in ("trkseg", "trk", "rte"):
            self._end_piece(tag[:3])

    def _end_piece(self, kind: str) -> None:
        if len(self._source.rows) > self._start:
            self._source.end_piece(self._start, self._times)
            self._kinds.append(kind)
        self._start = len(self._source.rows)

    def finish(self) -> None:
        """A rte is most often the coarse plan of the trk beside it, and would cut its corners."""
        source = self._source
        tracks = [i for i, kind in enumerate(self._kinds) if kind == "trk"]
        if any(len(source.pieces[i]) > 1 for i in tracks) and len(tracks) < len(self._kinds):
            routes = count(len(self._kinds) - len(tracks), "planned route")
            source.notes.add(f"Dropped {routes} (rte) in favour of the track (trk)")
            source.pieces = [source.pieces[i] for i in tracks]
            source.times = [source.times[i] for i in tracks]


class _Kml:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._name, self._start = "", 0
        self._points: list[int] = []
        self._times: list[str] = []
        self._ignored = dict.fromkeys(("polygon", "networklink"), 0)
        self._in_polygon = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "placemark":
            self._name, self._points = "", []
        elif tag == "track":
            self._start, self._times = len(self._source.rows), []
        elif tag in self._ignored:
            self._ignored[tag] += 1
            self._in_polygon = tag == "polygon"

    def end(self, tag: str, parent: str, text: str) -> None:
        source = self._source
        if tag == "coordinates" and not self._in_polygon:
            start = len(source.rows)
            if parent == "point":
                self._add_tuples(text)
                self._points += range(start, len(source.rows))
            elif parent in ("linestring", "linearring"):
                self._add_tuples(text)
                source.end_piece(start)
        elif tag == "coord" and parent == "track":
            self._add(text.replace(",", " ").split() or ["nan", "nan"], text)
        elif tag == "when" and parent == "track":
            self._times.append(text)
        elif tag == "track":
            times = self._times or [""]
            source.end_piece(self._start, (times[0], times[-1]))
        elif tag == "name" and parent == "placemark":
            self._name = text
        elif tag == "polygon":
            self._in_polygon = False
        elif tag == "placemark":
            source.loose += self._points
            for row in self._points:
                source.name_row(row, self._name)

    def _add_tuples(self, text: str) -> None:
        tuples = _tuples(text)
        self._source.check_size(len(self._source.rows) + len(tuples))
        for numbers in tuples:
            self._add(numbers.split(","), numbers)

    def _add(self, numbers: list[str], text: str) -> None:
        source = self._source
        if len(numbers) not in (2, 3):
            raise source.fault(
                f"{source.where(len(source.rows))}: {brief(text)} is not longitude, latitude "
                "and perhaps height, with decimal points"
            )
        source.add(*numbers)

    def finish(self) -> None:
        for tag, noun in (("polygon", "polygon"), ("networklink", "link")):
            if self._ignored[tag]:
                self._source.notes.add(f"Ignored {count(self._ignored[tag], noun)}")


def _tuples(text: str) -> list[str]:
    """KML's "lon,lat,height" points, which some programs write with spaces round the commas."""
    tuples = text.split()
    tidy = " ".join(tuples)
    spaced = " ," in tidy or ", " in tidy
    return tidy.replace(" ,", ",").replace(", ", ",").split() if spaced else tuples
