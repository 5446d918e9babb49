"""Which line is taken from a file of several, and what its tags say."""

import numpy as np
import pytest

from simkit import SimkitError
from tests.rail.routes.drawing import archive, circle, features, lon_lat, names, through, winding

MAIN = through((0, 0), (3000, 0), (6000, 0))
RAIL = {"railway": "rail"}


def lat_lon(*xy_m):
    return tuple(lon_lat(np.array(xy_m, float))[0, ::-1])


@pytest.mark.parametrize(
    ("other", "own_name", "other_name", "length_m"),
    [
        (through((6000, 900), (9000, 3000)), None, None, 6000),
        (through((3000, 200), (3000, 4200)), None, None, 6000),
        (through((10_000, 0), (14_000, 0)), None, None, 6000),
        (through((7000, 0), (11_000, 0)), "Valley", "Hill", 6000),
        (through((7000, 0), (11_000, 0)), "Line 1", "Line 2", 6000),
        (through((3000, -2000), (3000, 0), (3000, 3500)), "Red", "Blue", 6000),
        (through((3500, 0), (6500, 3000)), "Red", "Blue", 6000),
        (through((7000, 0), (11_000, 0)), None, None, 11_000),
        (through((7000, 0), (11_000, 0)), "Part 1", "Part 2", 11_000),
        (through((14_000, 0), (10_000, 0)), "Valley", "Valley", 14_000),
        (through((10_000, 0), (6000, 0)), "A to B", "B to C", 10_000),
    ],
)
def test_only_pieces_of_one_railway_are_joined(other, own_name, other_name, length_m, load):
    text = features((other, {"name": other_name}), (MAIN, {"name": own_name}))
    route = load("lines.geojson", text)
    assert route.length_m == pytest.approx(length_m, rel=0.002)
    assert ("line= chooses" in route.report) == (length_m == 6000)


def test_a_line_is_chosen_by_name_or_number_and_a_wrong_name_lists_them(load):
    text = features((MAIN, {"name": "Valley"}), (through((7000, 0), (9000, 0)), {"name": "Hill"}))
    for line in ("hill", 2):
        assert load("a.geojson", text, line=line).length_m == pytest.approx(2000, abs=1)
    assert load("a.geojson", text, max_gap_m=1100).length_m == pytest.approx(9000, abs=1)
    with pytest.raises(SimkitError, match="'Valley', 'Hill'"):
        load("a.geojson", text, line="Dale")
    with pytest.raises(SimkitError, match="no track leads"):
        load("a.geojson", text, via=[lat_lon(0, 0), lat_lon(9000, 0)])


JUNCTION = features(
    (MAIN, {}),
    (through((3000, 0), (3300, 30), (4500, 930)), {}),
    *((at, {"name": name}) for name, at in [("West", (0, 9)), ("East Halt", (6000, 9))]),
    ((4500, 930), {"name": "Quarry"}),
)


@pytest.mark.parametrize(
    ("via", "length_m", "stations", "loops"),
    [
        (["West", "Quarry"], 4801, ["West", "Quarry"], 0),
        (["east", "west"], 6000, ["East Halt", "West"], 0),
        ([lat_lon(1000, 50), lat_lon(2500, -50)], 1500, [], 0),
        (["East", "Quarry"], 4801, ["East Halt", "Quarry"], 1),
        (["West", "Quarry", "West"], 9602, ["West", "Quarry", "Quarry", "West"], 1),
    ],
)
def test_via_goes_from_the_first_to_the_last(via, length_m, stations, loops, load):
    route = load("a.geojson", JUNCTION, via=via)
    assert route.length_m - np.diff(route.loops_m).sum() == pytest.approx(length_m, rel=0.01)
    assert names(route) == stations and len(route.loops_m) == loops


@pytest.mark.parametrize(
    ("via", "message"),
    [
        (["West"], "from the first to the last"),
        ("West", "from the first to the last"),
        (["West", "Qarry"], "Quarry"),
        (["West", lat_lon(0, 0)[::-1]], r"\(lat_deg, lon_deg\)"),
    ],
)
def test_a_bad_via_says_why(via, message, load):
    with pytest.raises(SimkitError, match=message):
        load("a.geojson", JUNCTION, via=via)


def test_a_loop_at_the_end_of_a_tail_is_followed_all_the_way_round(load):
    ring = circle(500, 121)
    text = features((ring[60:], {}), (through((0, 0), (-2000, 0)), {}), (ring[:61], {}))
    assert load("a.geojson", text).length_m == pytest.approx(2000 + 1000 * np.pi, rel=0.01)
    via = [lat_lon(-2000, 0), lat_lon(500, 500), lat_lon(-500, 500), lat_lon(0, 0)]
    route = load("a.geojson", text, via=via)
    assert route.length_m == pytest.approx(2000 + 1000 * np.pi, rel=0.01)


def test_tags_give_limits_tunnels_and_bridges_whichever_way_the_pieces_are_drawn(load):
    line = winding(6000, radius_m=1500)
    text = features(
        (line[200:], RAIL | {"maxspeed": "50 mph", "bridge": "no"}),
        (line[100:151][::-1], RAIL | {"maxspeed:backward": 70, "maxspeed": 90, "tunnel": "yes"}),
        (line[:101], RAIL | {"maxspeed": "100;120"}),
        (line[150:201], RAIL | {"maxspeed": "signals", "bridge": "viaduct"}),
    )
    route = load("a.geojson", text)
    wanted = [(0, 100), (2000, 70), (3000, 100), (4000, 80.5)]
    assert route.limits * (1, 3.6) == pytest.approx(np.array(wanted), abs=1)
    assert [kind for kind, *_ in route.structures] == ["tunnel", "bridge"]
    spans_m = np.array([span for _, *span in route.structures])
    assert spans_m == pytest.approx(np.array([(2000, 3000), (3000, 4000)]), abs=1)


@pytest.mark.parametrize(
    "tags",
    [
        {"railway": "abandoned"},
        {"railway": "construction"},
        {"disused:railway": "rail"},
        {"railway": "platform"},
        {"highway": "path"},
        RAIL | {"service": "spur"},
    ],
)
def test_the_line_keeps_to_running_rails_and_only_stations_are_stations(tags, load):
    text = features(
        (MAIN, RAIL),
        (through((4000, 0), (4400, 40), (9000, 3000)), tags),
        ((1000, 5), {"railway": "signal", "name": "A12"}),
        ((2000, 50), {"railway": "tram_stop", "name": "Market"}),
        ((2500, 50), {"public_transport": "stop_position", "bus": "yes", "name": "Bus"}),
        ((3000, 20), {"railway": "halt", "name": "Midway"}),
    )
    route = load("a.geojson", text)
    assert route.length_m == pytest.approx(6000, abs=1) and names(route) == ["Midway"]


@pytest.mark.parametrize(("radius_m", "top_kmh"), [(120, 70), (1500, 160)])
def test_a_straight_on_a_winding_line_is_no_race_track(radius_m, top_kmh, load):
    line = winding(12_000, radius_m=radius_m)
    straight = line[-1] + np.outer(np.arange(1, 150), line[-1] - line[-2])
    route = load("a.geojson", features((np.vstack([line, straight]), {})))
    assert route.limits[:, 1].max() * 3.6 <= top_kmh + 1e-9 and "top speed" in route.report
    assert route.limits[:, 1].max() * 3.6 > 0.7 * top_kmh


def feed(**replaced):
    def places(*lines):
        return [(n, y, x) for line in lines for n, (x, y) in enumerate(lon_lat(line).tolist())]

    shapes = {"s1": MAIN, "s2": MAIN[:151], "s3": through((0, 0), (9000, 5000))}
    stops = places([(0, 0), (3000, 0), (6000, 0), (4000, 90)])
    files = {
        "shapes": "shape_id,shape_pt_sequence,shape_pt_lat,shape_pt_lon\n"
        + "".join(f"{k},{n},{y},{x}\n" for k, v in shapes.items() for n, y, x in places(v)[::-1]),
        "stops": "\ufeffstop_id,stop_name,stop_lat,stop_lon\n"
        + "".join(f'{n},"Stop, {n}",{y},{x}\n' for n, y, x in stops),
        "routes": "route_id,route_short_name,route_long_name,route_type\nr,M,Main,2\nb,7,Coach,3",
        "trips": "route_id,trip_id,shape_id\nr,t1,s1\nr,t2,s2\nb,t3,s3\n",
        "stop_times": "trip_id,stop_id,stop_sequence\nt1,2,3\nt1,0,1\nt1,1,2\nt3,0,1\nt3,3,2\n",
    } | replaced
    return archive({f"feed/{name}.txt": text for name, text in files.items() if text})


@pytest.mark.parametrize(
    ("options", "length_m", "stops"),
    [
        ({}, 6000, "012"),
        ({"line": "main"}, 6000, "012"),
        ({"line": "s2"}, 3000, "01"),
        ({"line": "Coach"}, 10_296, "0"),
        ({"via": ["Stop, 2", "Stop, 1"]}, 3000, "21"),
    ],
)
def test_a_feed_gives_its_longest_rail_line_and_the_stops_of_that(options, length_m, stops, load):
    route = load("feed.zip", feed(), **options)
    assert route.length_m == pytest.approx(length_m, abs=10)
    assert names(route) == [f"Stop, {n}" for n in stops]


def test_a_feed_without_shapes_runs_from_stop_to_stop(load):
    route = load("feed.zip", feed(shapes=None))
    assert route.length_m == pytest.approx(6000, abs=1) and "no shape" in route.report


def test_a_route_with_no_shape_leaves_alone_the_shape_that_has_its_id(load):
    routes = "route_id,route_short_name,route_type\nr,M,2\ns1,Shuttle,2"
    data = feed(routes=routes, trips="route_id,trip_id,shape_id\nr,t1,s1\ns1,t3,\n")
    assert load("feed.zip", data, line="M").length_m == pytest.approx(6000, abs=10)
    assert load("feed.zip", data, line="Shuttle").length_m == pytest.approx(4001, abs=10)


def test_a_table_whose_numbering_starts_again_holds_two_lines(load):
    lines = lon_lat(MAIN), lon_lat(through((0, 3000), (2000, 3000)))
    rows = (f"{n},{y},{x}\n" for line in lines for n, (x, y) in enumerate(line.tolist()))
    assert load("a.csv", "seq,lat,lon\n" + "".join(rows)).length_m == pytest.approx(6000, abs=1)


def test_a_feed_of_buses_says_that_it_is_one(load):
    buses = "route_id,route_short_name,route_type\nr,M,3\nb,7,3"
    for changes in ({}, {"trips": None}):
        assert "took the bus" in load("feed.zip", feed(routes=buses, **changes)).report


@pytest.mark.parametrize("seed", range(6))
def test_no_track_is_invented_among_separate_lines_however_much_there_is(seed, load):
    rng = np.random.default_rng(seed)
    lines = [through((0, y_m), (60_000, y_m), step_m=500) for y_m in range(0, 90_000, 9000)]
    stubs = []
    for line in lines:  # Straight ahead, or anywhere ahead, but too short or too far to count.
        start_m = line[-1] + (rng.uniform(1600, 20_000), rng.choice([0, 1]) * rng.uniform(0, 3000))
        stubs.append(through(start_m, start_m + np.array([rng.uniform(100, 700), 0])))
    tags = [{}, RAIL, RAIL | {"name": "Valley"}][seed % 3]
    route = load("a.geojson", features(*((piece, tags) for piece in lines + stubs)))
    assert route.length_m == pytest.approx(60_000, rel=0.001) and "Bridged" not in route.report


@pytest.mark.parametrize("key", ["railway", "type", "fclass"])
def test_a_railway_is_not_joined_to_a_tramway_ahead_of_it_or_across_it(key, load):
    trams = through((6100, 0), (9000, 0)), through((5000, 0), (5000, 4000))
    rails = MAIN[:251], MAIN[250:]
    text = features(*((p, {key: "rail"}) for p in rails), *((p, {key: "tram"}) for p in trams))
    assert load("a.geojson", text).length_m == pytest.approx(6000, abs=1)


@pytest.mark.parametrize(
    "closed",
    [
        {"type": "abandoned"},
        {"use": "Closed (1966)"},
        {"STATUS": "Out of Service"},
        {"conditionOfFacility": "underConstruction"},
        {"Zustand": "stillgelegt"},
        {"etat": "Fermée"},
        {"railway": "rail", "phase": "Proposed"},
        {"abandoned": True},
        {"in_use": "N"},
        {"EXS_DESCRI": "Not Usable"},
        {"status_name": "OOS"},
        {"estado": "Abandonada"},
    ],
)
def test_what_is_not_in_use_is_left_out_and_not_bridged_whatever_says_so(closed, load):
    running = {"name": "Valley", "electrified": "proposed", "historic": "no"}
    pieces = (
        (MAIN, running),
        (through((6000, 0), (6200, 0)), running | closed),
        (through((6200, 0), (9000, 0)), running),
    )
    assert load("a.geojson", features(*pieces)).length_m == pytest.approx(6000, abs=1)


def test_a_table_s_column_may_close_a_stretch(load):
    points = enumerate(lon_lat(MAIN).tolist())
    rows = (f"{y},{x},{'open' if n <= 200 else 'disused'}\n" for n, (x, y) in points)
    assert load("a.csv", "lat,lon,state\n" + "".join(rows)).length_m == pytest.approx(4000, abs=1)


def test_a_line_that_is_only_proposed_is_called_so(load):
    report = load("a.geojson", features((MAIN, {"railway": "proposed"}))).report
    assert "took the proposed railway" in report and "closed" not in report


def test_the_report_gives_the_top_speed_that_the_line_has(load):
    text = features((MAIN[:151], RAIL | {"maxspeed": 180}), (MAIN[150:], RAIL))
    assert "top speed is 180 km/h" in load("a.geojson", text).report
