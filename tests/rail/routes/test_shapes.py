"""Rough lines become the right track."""

import numpy as np
import pytest

import simkit as sk
from simkit import rail
from simkit.rail.routes.build import _line_speeds_kmh
from simkit.scene import Scene
from simkit.view.lifetime import widgets_within
from tests.rail.routes.drawing import GEOD, geojson, lon_lat, rough_lines, winding, without_loops_m

# The geodesic length along the points, and the share by which the track may differ.
REAL_FILES = {
    "shanghai_kunming.kml": (2252.949e3, 0.005),
    "tohoku_shinkansen.geojson": (675.231e3, 0.005),
    "albula_josm.geojson": (25.868e3, 0.005),
    "buchs_tirano.geojson": (178.178e3, 0.03),
    "astram_rte_trk.gpx": (17.844e3, 0.03),
}
ROUGH = rough_lines()


@pytest.fixture
def load(tmp_path):
    def load(*pieces, **options):
        (tmp_path / "line.geojson").write_text(geojson(*pieces, **options))
        return rail.load_route(tmp_path / "line.geojson")

    return load


def autopilot_reaches_the_end(route):
    """In ticks of half a second, which are harder to stop on than a sixtieth."""
    train = rail.Train(Scene(), route)
    train.autopilot = True
    for _ in range(int(4 * rail.fastest_run(train.stock, route, dwell_s=30).time_s)):
        train.step(0.5)
        if train.chainage_m > route.length_m - 1:
            return True
    return False


@pytest.mark.parametrize("name", REAL_FILES)
def test_a_real_file_keeps_its_length_and_can_be_driven_to_its_end(name, shared_data):
    route, (length_m, share) = rail.load_route(shared_data / "routes" / name), REAL_FILES[name]
    assert without_loops_m(route) == pytest.approx(length_m, rel=share)
    assert np.abs(route.gradient(np.arange(0, route.length_m, 20))).max() <= 0.035 + 1e-12
    assert len(route.loops_m) == (name == "buchs_tirano.geojson")
    assert autopilot_reaches_the_end(route)


def test_brussels_loads_and_reports_its_jump(shared_data):
    route = rail.load_route(shared_data / "routes/brussels_airport_gnss.csv")
    assert "2.95 km" in route.report and autopilot_reaches_the_end(route)


@pytest.mark.parametrize("name", ROUGH)
def test_a_rough_line_keeps_its_length_and_only_true_reversals_get_loops(name, load):
    pieces, length_m, reversals = ROUGH[name]
    route = load(*pieces)
    assert without_loops_m(route) == pytest.approx(length_m, rel=0.03)
    assert len(route.loops_m) == reversals
    assert autopilot_reaches_the_end(route)


@pytest.mark.parametrize("at", [(0, 0), (-16.5, 179.97), (89.99, 40), (-70, -60)])
def test_length_curvature_and_place_are_true_anywhere_on_earth(at, load):
    route = load(winding(), at=at)
    along_m = np.arange(500, 7500, 100)
    assert route.length_m == pytest.approx(8000, rel=5e-4)
    assert route.curvature(along_m) == pytest.approx(np.cos(along_m / 400) / 400, abs=2e-4)
    lat_deg, lon_deg, _ = route.geodetic(along_m)
    assert GEOD.inv(lon_deg, lat_deg, *lon_lat(winding()[along_m // 20], at).T)[2].max() < 3


def test_a_mountain_over_a_tunnel_is_smoothed_away_and_reported(load):
    line = winding()
    heights_m = 500 + 400 * np.exp(-(((np.arange(len(line)) - 200) / 20) ** 2))
    route = load(np.column_stack([line, heights_m]))
    change_m = np.abs(
        route.geodetic(np.linspace(0, route.length_m, len(line))).height_m - heights_m
    )
    reported_m = float(route.report.split("largest change of height is ")[1].split()[0])
    assert reported_m == pytest.approx(change_m.max(), rel=0.02) and reported_m > 250


def test_a_name_that_looks_like_a_formula_stays_text_in_the_timetable(load):
    route = load(winding(), marks=[("=1+1", winding()[99])])
    assert "\n'=1+1," in rail.fastest_run("regional", route).timetable.to_csv()


def test_named_points_near_the_line_become_stations_and_their_names_stay_text(load):
    name, line = "<img src=x> $\\frac$", winding()
    route = load(line, marks=[(name, line[15] + (0, 30)), ("Summit", line[100] + (0, 5000))])
    (station,) = route.stations
    assert station.name == name and station.chainage_m == pytest.approx(300, abs=40)
    assert "Summit" in route.report and route._repr_png_()
    dashboard = sk.drive(route)
    dashboard.turn()
    shown = "".join(str(getattr(w, "value", "")) for w in widgets_within(dashboard))
    assert "&lt;img" in shown and "<img" not in shown
    dashboard.close()


def test_a_fast_district_lies_in_the_same_place_from_either_end():
    steps = np.repeat([5, 11, 5], [250, 400, 300])  # Into the table of limits, for each 50 m.
    there, back = (_line_speeds_kmh(each, 47_500, 0) for each in (steps, steps[::-1]))
    assert there.max() > there.min() and there.tolist() == back[::-1].tolist()
