"""One line, saved in every way, gives one track."""

import io
import zipfile

import numpy as np
import pyproj
import pytest

from simkit import SimkitError
from simkit.rail import load_route
from simkit.rail.routes.source import MAX_BYTES
from tests.rail.routes.drawing import lon_lat, winding

POINTS = np.column_stack([lon_lat(winding(2000)), np.linspace(500, 520, 101)]).round(7).tolist()
KML = '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2">'


def each(form, points=POINTS):
    return "".join(form.format(lon=lon, lat=lat, ele=ele) for lon, lat, ele in points)


def gpx(tag, points=POINTS):
    return each(f'<{tag} lat="{{lat}}" lon="{{lon}}"><ele>{{ele}}</ele></{tag}>', points)


def zipped(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", text)
    return data.getvalue()


CSV = "lat,lon,ele\n" + each("{lat},{lon},{ele}\n")
LINE = f"<LineString><coordinates>{each('{lon},{lat},{ele} ')}</coordinates></LineString>"
TRACK = f"<gx:Track>{each('<gx:coord>{lon} {lat} {ele}</gx:coord>')}</gx:Track>"
HALVES = POINTS[:51], POINTS[50:]
SEGMENTS = "".join(f"<trkseg>{gpx('trkpt', half)}</trkseg>" for half in HALVES)
FILES = {
    "segments.gpx": f"<gpx><trk>{SEGMENTS}</trk></gpx>",
    "ROUTE.GPX": f"<gpx><rte>{gpx('rtept')}</rte></gpx>".encode("utf-16"),
    "line.geojson": f'{{"type": "LineString", "coordinates": {POINTS}}}'.encode("utf-8-sig"),
    "multi.json": f'{{"type": "MultiLineString", "coordinates": {list(HALVES)}}}',
    "line.kml": f"{KML}<Placemark>{LINE}</Placemark></kml>",
    "track.kmz": zipped(f"{KML}<Placemark>{TRACK}</Placemark></kml>"),
    "excel.CSV": CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs.csv": CSV.replace(",", "\t").encode("utf-16"),
    "titled.csv": ("Zürich–Chur\n\n" + CSV.replace("\n", "\n,,\n")).encode("cp1252"),
    "feet.csv": "lat,lon,ele\ndeg,deg,ft\n"
    + each("{lat},{lon},{ele}\n", np.divide(POINTS, (1, 1, 0.3048))),
    "radians.csv": "lat (rad),lon (rad),ele\n"
    + each("{lat},{lon},{ele}\n", np.multiply(POINTS, (np.pi / 180, np.pi / 180, 1))),
    "headers.csv": "Altitude (m),lng,LATITUDE\n" + each("{ele},{lon},{lat}\n"),
}


@pytest.fixture
def load(tmp_path):
    def load(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_route(tmp_path / name, **options)

    return load


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_track(name, load):
    clean, route = load("clean.csv", CSV), load(name, FILES[name])
    assert route.length_m == pytest.approx(clean.length_m, abs=1e-6)
    along_m = np.linspace(0, 1990, 20)
    assert np.allclose(route.pose(along_m), clean.pose(along_m), atol=1e-6)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("LATITUDE,N/S,LONGITUDE,E/W", "{lat},S,{lon},W"),
        ("Latitude (°S),Longitude (W)", "{lat},{lon}"),
        ("Latitude (°S),Longitude (W)", "-{lat},-{lon}"),
        ("lat,lon", "{lat}S,{lon}W"),
    ],
)
def test_south_and_west_are_read_wherever_they_are_written(header, row, load):
    route = load("line.csv", f"{header}\n" + each(f"{row}\n"))
    assert route.geodetic(0)[:2] == pytest.approx((-46.7, -9.4), abs=1e-4)


def test_degrees_with_three_decimals_do_not_make_a_staircase(load):
    points = lon_lat(np.pad(winding(8000, 40, 1500), ((0, 0), (0, 1))))
    route = load("line.csv", "lat,lon\n" + each("{lat:.3f},{lon:.3f}\n", points))
    assert route.length_m == pytest.approx(8000, rel=0.03) and "three decimals" in route.report


def test_rows_sorted_as_text_are_not_taken_for_bad_fixes(load):
    points = lon_lat(np.pad(winding(20_000), ((0, 0), (0, 1))))[sorted(range(1001), key=str)]
    with pytest.raises(SimkitError, match='order="nearest"'):
        load("line.csv", "lat,lon\n" + each("{lat},{lon}\n", points))


SWISS = pyproj.Transformer.from_crs(4326, 2056, always_xy=True)
SHUFFLED = np.random.default_rng(0).permutation(POINTS).tolist()
AMBIGUOUS = {
    "crs": ("x,y,z\n" + each("{lon},{lat},{ele}\n", [SWISS.transform(*p) for p in POINTS]), 2056),
    "order": ("lat,lon\n" + each("{lat},{lon}\n", SHUFFLED), "nearest"),
    "columns": ("a,b\n" + each("{lat},{lon}\n"), {"lat": "a", "lon": "b"}),
    "swap_lat_lon": ("lat,lon\n" + each("10{lon},{lat}\n"), True),
}


@pytest.mark.parametrize("argument", AMBIGUOUS)
def test_an_ambiguous_file_names_the_argument_that_settles_it(argument, load):
    text, value = AMBIGUOUS[argument]
    with pytest.raises(SimkitError, match=argument):
        load("line.csv", text)
    assert load("line.csv", text, **{argument: value}).length_m == pytest.approx(2000, rel=0.005)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gpx", '<!DOCTYPE g [<!ENTITY e "text">]><gpx><name>&e;</name></gpx>', "entit"),
        ("a.gpx", FILES["segments.gpx"][:900], "XML"),
        ("a.kmz", FILES["track.kmz"][:200], "ZIP"),
        ("a.csv", "", "empty"),
        ("a.csv", "lat,lon\n46,9\n", "point"),
    ],
    ids=["entity", "cut", "cut zip", "empty", "one point"],
)
def test_what_is_no_line_is_refused_with_its_cause(name, content, message, load):
    with pytest.raises(SimkitError, match=message):
        load(name, content)


def test_a_file_past_the_limit_is_refused_also_when_zipped(load, tmp_path):
    with (tmp_path / "large.gpx").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(SimkitError, match="200"):
        load_route(tmp_path / "large.gpx")
    with pytest.raises(SimkitError, match="200"):
        load("large.kmz", zipped(bytes(MAX_BYTES + 1)))
