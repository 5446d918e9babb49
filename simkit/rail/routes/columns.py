"""Works out what the columns of a table mean, and reads numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Mapping

from simkit import errors

# The words that mark each role's column, the likelier first.
ROLES = {
    "lat": "latitude lat breite breitengrad latitud 緯度 纬度 northing y",
    "lon": "longitude lon lng long laenge lange langengrad longitud 経度 经度 easting x",
    "height": "ele elevation elev altitude alt height hohe hoehe altitud altura 標高 海拔 z h",
    "name": "station stop name bahnhof gare nom 駅名",
    "piece": "shape segment seg trkseg piece part",
    "sequence": "sequence seq",
}
# Words that may stand beside a role's own without changing the meaning.
_FILLERS = frozenset(
    re.findall(
        r"\S+",
        "deg degree degrees dd decimal wgs wgs84 84 gps gnss position pos coord coordinate point "
        "pt n e north east in m meter meters metre metres ft feet km msl asl above sea level id "
        "no number track shape stop station name",
    )
)
_DOUBTS = frozenset(["acc", "accuracy", "error", "err", "sigma", "std", "sd", "dev", "delta"])
_MISSING = frozenset(["", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "\\n"])
_ANGLE = re.compile(
    r"([-+NSEW]?) ?([\d.]+) ?(?:[°º˚:d ]|deg)? ?(?:(?<![\d.])([\d.]+) ?['′’: ]? ?)?"
    r"(?:(?<![\d.])([\d.]+) ?(?:[\"″”]|'')? ?)?([NSEW]?)"
)
_HEMISPHERE = re.compile(r"(n ?s|e ?w)( indicator)?|.*hemi.*|.*(lat|lon)\w* (dir\w*|ref|ns|ew)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*")


def words(header: str) -> list[str]:
    """ "Altitude (m)" and "altitudeM" as ["altitude", "m"]."""
    plain = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200]))
    return re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", plain).lower())


def candidates(headers: list[str], role: str) -> list[int]:
    """The columns that suit `role` best: more than one if the header does not settle it."""
    ranks: dict[int, tuple[bool, bool, int]] = {}
    marks = ROLES[role].split()
    for column, header in enumerate(headers):
        found = words(header)
        mark = next((mark for mark in marks if mark in found), None)
        if mark is None or _DOUBTS.intersection(found):
            continue
        qualified = bool(set(found) - _FILLERS - set(marks))
        vague = len(mark) == 1 or mark.endswith("ing")
        if role in ("lat", "lon"):
            ranks[column] = (vague, qualified, 0)
        elif not qualified or (role == "height" and not vague):
            if role == "piece" and {"pt", "point"} & set(found):
                continue
            ranks[column] = (vague, qualified, "name" not in found if role == "name" else 0)
    return [column for column, rank in ranks.items() if rank == min(ranks.values())]


def chosen(headers: list[str], key: str | int) -> int | None:
    """The column that the user means by `key`: its header in any case, or its number from 0."""
    if isinstance(key, int):
        return key if key < len(headers) else None
    tidy = [header.strip().casefold() for header in headers]
    return tidy.index(key.strip().casefold()) if key.strip().casefold() in tidy else None


def checked_choice(columns: object) -> Mapping[str, str | int] | None:
    if columns is None:
        return None
    if not isinstance(columns, Mapping):
        raise errors.SimkitError(
            f'columns must be like {{"lat": "north", "lon": 3}}, not {errors.brief(columns)}'
        )
    return {
        errors.one_of("each key of columns", role, ROLES): (
            key if isinstance(key, str) else errors.integer(f'columns["{role}"]', key, 0)
        )
        for role, key in columns.items()
    }


def metres_per_unit(header: str) -> float:
    found = set(words(header))
    return 0.3048 if found & {"ft", "feet"} else 1000.0 if "km" in found else 1.0


def is_hemisphere(header: str) -> bool:
    """Whether a column holds N or S, or E or W, as GPS loggers write beside a coordinate."""
    return bool(_HEMISPHERE.fullmatch(" ".join(words(header))))


def degrees_per_unit(header: str) -> float:
    """Negative for a column that counts southwards or westwards."""
    found = set(words(header))
    back = found & {"s", "south", "w", "west"} and not found & {"n", "north", "e", "east"}
    return (-1 if back else 1) * (math.degrees(1) if found & {"rad", "radians"} else 1.0)


def coordinate(cell: str) -> float | None:
    """46,5 or 46.5°N or 46°30'00"N or 2'600'000.5; NaN if it is left out, None if it is text."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        text = _tidy(cell)
    if text.lower() in _MISSING:
        return math.nan
    number = _number(text.replace(" ", "") if re.match(r"-?\d+ \d{3}\b", text) else text)
    if number is not None or not (angle := _ANGLE.fullmatch(text.replace(",", "."))):
        return number
    try:
        whole, minutes, seconds = (float(part or 0) for part in angle.group(2, 3, 4))
    except ValueError:
        return None
    sign = -1 if {angle[1], angle[5]} & set("-SW") else 1
    return sign * (whole + minutes / 60 + seconds / 3600) if max(minutes, seconds) <= 60 else None


def height(cell: str, decimal_mark: str) -> float | None:
    """Like `coordinate`. The file's `decimal_mark` tells 1,234 from 1.234."""
    text = _tidy(cell).lower()
    if text in _MISSING:
        return math.nan
    scale = 0.3048 if text.endswith("ft") else 1.0
    text = text.removesuffix("ft").removesuffix("m").replace(" ", "")
    if (grouped := _GROUPED.fullmatch(text)) and grouped[1] != decimal_mark:
        text = text.replace(grouped[1], "")
    number = _number(text)
    return None if number is None else number * scale


def _tidy(cell: str) -> str:
    """Without the marks that keep a spreadsheet from changing a number, and with a plain minus."""
    text = " ".join(cell[:100].split()).replace("\u2212", "-").replace("\u2013", "-")
    return text[2:-1] if text.startswith('="') else text.removeprefix("'")


def _number(text: str) -> float | None:
    """The last point or comma is the decimal mark, unless it comes more than once."""
    text = re.sub(r"['’](?=\d{3}\b)", "", text)
    mark = max(".,", key=text.rfind)
    whole, _, fraction = text.rpartition(mark)
    if _GROUPED.fullmatch(whole):
        text = re.sub("[.,]", "", whole) + ("" if mark in whole else ".") + fraction
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
