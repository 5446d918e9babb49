"""What the dashboard tells its user, with no browser."""

import html
import re
from types import SimpleNamespace
from unittest.mock import Mock

import ipywidgets
import numpy as np
import pytest
from PIL import Image

import simkit as sk
from simkit import draw, geo, rail, scene
from simkit.scene.systems import Inputs
from simkit.space.transforms import quaternion_about
from simkit.view import lifetime, saving
from simkit.view.charts import Map
from simkit.view.lifetime import widgets_within
from simkit.view.shifts import ShiftReport
from simkit.view.tabs import Entities
from simkit.view.tour import STEPS, Tour
from simkit.world import build_drawing, finding
from simkit.world.globe_tour import GlobeTour
from tests.view.test_dashboard import field, press

LAKESIDE = "notebooks/data/lakeside.gpx"
LINE = rail.TrackBuilder().straight(1000).station("Mill").straight(900).station("<b>Quay")
LINE = LINE.straight(60_000).build()


@pytest.fixture
def drive():
    """`sk.drive`, with nothing to mesh."""
    opened = []

    def drive(*source, **options):
        opened.append(dashboard := sk.drive(*source, **options))
        dashboard.sim.world.scenery.clear()
        dashboard.viewer.link.watched = True
        dashboard.frame_for(dashboard.viewer, 0)
        return dashboard

    yield drive
    for dashboard in opened:
        dashboard.close()
        assert dashboard.error is None


def markup(dashboard, tab=None):
    if tab:
        tabs = next(w for w in widgets_within(dashboard) if isinstance(w, ipywidgets.Tab))
        tabs.selected_index = [*map(tabs.get_title, range(len(tabs.children)))].index(tab)
    dashboard.turn()
    dashboard._charts_due_s = 0
    dashboard.refresh()
    return " ".join(w.value for w in widgets_within(dashboard) if isinstance(w, ipywidgets.HTML))


def text(dashboard, tab=None):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", markup(dashboard, tab))).split())


def click(dashboard, description):
    buttons = (w for w in widgets_within(dashboard) if isinstance(w, ipywidgets.Button))
    next(w for w in buttons if description in (w.description, w.tooltip)).click()
    dashboard.turn()


def next_shift(dashboard):
    """The report's rows, by their first cell: an array (sums, 3) for each."""
    dashboard.warp = 100
    dashboard.pause_at_next_shift()
    while dashboard.playing and dashboard.sim.time_s < 100:
        dashboard.turn(0.1)
    assert not dashboard.playing
    found = {}
    for line in re.findall("<tr><td>(.*?)</td></tr>", dashboard.panels[ShiftReport]._sums.value):
        name, *numbers = line.split("</td><td>")
        found.setdefault(name, []).append([float(n.replace(",", "")) for n in numbers])
    return {name: np.array(rows) for name, rows in found.items()}


def in_space(speed_mps=1e6):
    world = sk.GameWorld()
    start_m = np.array([4e11, -2e11, 3e11])
    world.spawn("Vulcan", scene.Orb(radius_m=2e6), position_m=np.add(start_m, (0, 0, -9e6)))
    scene.spawn_ship(world, start_m, speed_mps=speed_mps)
    return world


@pytest.mark.parametrize("technique", ["simbox", "cells", "camera-relative", "continuous"])
def test_a_shift_is_shown_as_two_sums_that_add_up_and_differ(drive, technique):
    dashboard = drive()
    sim = dashboard.sim
    sim.technique, sim.train.speed_mps, sim.train.throttle = technique, 31.7, 1
    sim.teleport(5_000e3)
    rows = next_shift(dashboard)
    assert rows["world"] == pytest.approx(np.tile(sim.train.position_m, (2, 1)), abs=5e-4)
    assert rows["world"] - rows["− centre"] == pytest.approx(rows["= render"], abs=1.6e-3)
    assert np.ptp(rows["= render"], axis=0).max() > 0.1
    if technique == "simbox":
        assert sim.shifts.time_s.iloc[-1] == sim.time_s and not rows["= render"][1].any()
        assert 256 < np.linalg.norm(rows["= render"][0]) < 257


def test_a_shift_in_space_shows_every_digit(drive):
    dashboard = drive(in_space(speed_mps=5e3))
    dashboard.sim.inputs.keys = frozenset({"KeyE"})
    rows = next_shift(dashboard)
    assert rows["world"] - rows["− centre"] == pytest.approx(rows["= render"], abs=1)
    dashboard.sim.run(1)
    heights = re.findall(r"-199,999,99\d,\d{3}", text(dashboard, "Shifts"))
    assert len(set(heights)) > 10 and not re.search(r"\d,\d{3} mm", text(dashboard))


def test_a_wait_that_cannot_end_and_a_technique_that_never_shifts_say_so(drive):
    dashboard = drive(LINE)
    dashboard.pause_at_next_shift()
    assert "stands still: open the throttle" in text(dashboard)
    dashboard.sim.technique, dashboard.sim.train.throttle = "float32", 1
    assert "float32 never shifts" in text(dashboard)
    assert len(next_shift(dashboard)["world"]) == 1 and "No origin shift" in text(dashboard)


@pytest.mark.parametrize("key", ["Period", "KeyC", "KeyT", "KeyP", "Digit1", "Escape", None])
def test_the_report_goes_once_it_is_closed_or_out_of_date(drive, key):
    dashboard = drive(LINE)
    dashboard.sim.train.throttle = 1
    next_shift(dashboard)
    assert "Shift 1: train 1 was 256." in text(dashboard)
    press(dashboard, key) if key else click(dashboard, "Close the report")
    assert "Shift 1" not in text(dashboard)


def test_the_readouts_give_the_way_to_the_threshold_and_the_whole_error(drive):
    dashboard = drive(LINE, camera="free")
    dashboard.sim.camera.position_m = start_m = (5e6, 0, 0)
    dashboard.sim.inputs.keys = frozenset({"KeyW"})
    dashboard.sim.run(5)
    dashboard.sim.inputs = Inputs()
    away_m = np.linalg.norm(dashboard.sim.focus.position_m - start_m)
    error_m = dashboard.sim.telemetry.no_shift_error_m.iloc[-1]
    assert f"from the centre {away_m:.0f} m of 256 m" in text(dashboard)
    assert re.search(rf"whole error \S+ \S+ {error_m:#.3g} m", text(dashboard))


def test_on_a_globe_the_sub_level_is_named_and_the_report_turns(drive):
    dashboard = drive(LAKESIDE, globe=True)
    train = dashboard.sim.train
    station, train.speed_mps, train.throttle = train.track.stations[0], 20, 1
    assert f"on leaving the sub-level {station.name}" in text(dashboard, "Shifts")
    rows = next_shift(dashboard)
    assert f"left the sub-level {station.name}" in text(dashboard)
    assert f"out of {station.name}" in text(dashboard, "Shifts")
    assert rows["world"] - rows["− centre"] == pytest.approx(rows["= offset"], abs=1.6e-3)
    lengths_m = [np.linalg.norm(rows[name], axis=1) for name in ("= offset", "↻ render")]
    assert lengths_m[0] == pytest.approx(lengths_m[1], abs=2e-3) and lengths_m[0][0] > 400


def test_a_ghost_that_is_out_of_the_picture_is_pointed_to_and_recalled(drive):
    dashboard = drive(camera="cab", playing=False)
    sim, dashboard.ghost = dashboard.sim, True
    sim.technique, sim.train.speed_mps = "float32", 9
    sim.teleport(10_000e3)
    sim.run(10)
    assert re.search(r"[←↙↓↘→] ghost, [\d.]+ m behind", text(dashboard))
    click(dashboard, "Recall ghost")
    assert np.linalg.norm(sim.gauges.twin.position_m - sim.train.position_m) < 1


@pytest.mark.parametrize(
    ("how", "why"),
    [
        ("ArrowUp", "you set the throttle"),
        ("ArrowRight", "you set the brake"),
        ("KeyR", "you set the reverser"),
        ("KeyO", "you switched it off"),
        (("brake", 0.2), "code set the brake"),
        (("autopilot", False), "code switched it off"),
    ],
)
def test_the_view_says_why_the_autopilot_is_off(drive, how, why):
    dashboard = drive(LINE)
    train = dashboard.sim.train
    for _ in range(2):
        train.autopilot = True
        assert "Autopilot off" not in text(dashboard)
        press(dashboard, how) if isinstance(how, str) else setattr(train, *how)
        assert not train.autopilot and f"Autopilot off: {why}" in text(dashboard)


def test_the_driver_is_told_of_an_overshoot_and_of_the_buffers(drive):
    dashboard = drive(LINE)
    sim = dashboard.sim
    for chainage_m, told in ((1000, "Mill here"), (1001, "Mill 1 m past"), (1300, "<b>Quay 600 m")):
        sim.teleport(chainage_m)
        assert told in text(dashboard)
    sim.teleport(LINE.length_m - 1)
    sim.train.speed_mps = 10
    sim.run(5)
    assert "Hit the buffers at 36 km/h" in text(dashboard)
    field(dashboard, "Jump to km").value = "70"
    assert "km 70 is not on the line, which runs from km 0 to km 61.9" in text(dashboard)


def test_the_dashboard_follows_the_last_train_going_and_a_new_one_coming(drive):
    dashboard = drive(LINE)
    world, alive = dashboard.sim.world, ipywidgets.Widget.widgets
    dashboard.sim.teleport(50e3)
    text(dashboard)
    count, place_m = len(alive), dashboard.sim.train.position_m
    world.remove(dashboard.sim.train.entity)
    press(dashboard, "ArrowUp")
    assert "throttle" not in text(dashboard, "Keys") and dashboard.playing
    assert np.linalg.norm(dashboard.sim.camera.world_position_m - place_m) < 100
    train = world.add_train()
    press(dashboard, "ArrowUp")
    assert train.throttle == 0.25 and len(alive) == count


def test_what_is_outside_the_box_is_named_listed_and_gone_to(drive):
    world = sk.GameWorld(LINE)
    second = world.add_train(50e3)
    hut = world.spawn("<i>hut", scene.MeshRenderer(scene.Mesh.box()), position_m=(5e6, 0, 0))
    dashboard = drive(world)
    sim, told = dashboard.sim, text(dashboard, "Entities")
    assert "Frozen outside the box: train 2 (50 km)" in told and "hut (" not in told
    assert (
        "here in the box 50 km outside, frozen 5,000 km outside" in told
        and told.count("frozen") == 1
    )
    click(dashboard, "<i>hut")
    at, seen = finding.on_screen(sim.observers[0], hut.position_m[None], 2)
    assert sim.box.contains(hut.position_m) and seen.all() and np.abs(at).max() < 1e-6
    assert "Left outside the box: train 1 (5,000 km)" in text(dashboard)
    click(dashboard, "train 2")
    assert sim.focus is second.entity and sim.camera.root is second.entity


def test_a_sleeping_sub_level_is_listed_where_it_lies_and_wakes_when_gone_to(drive):
    dashboard = drive(LAKESIDE, globe=True)
    sim, track = dashboard.sim, dashboard.sim.train.track
    station = track.stations[2]
    away_m = np.linalg.norm(track.pose(station.chainage_m)[:3, 3] - sim.train.position_m)
    assert f"{away_m / 1000:.2f} km outside, off" in text(dashboard, "Entities")
    dashboard.go_to(station.name)
    assert sim.world.globe.sub_level.name == station.name


def test_any_of_many_entities_can_be_paged_to_or_found(drive):
    world = sk.GameWorld()
    orbs = scene.scatter_orbs(planets=200, world=world)
    dashboard = drive(world)
    text(dashboard, "Entities")
    panel = dashboard.panels[Entities]
    click(dashboard, "Show the next ones")
    assert text(dashboard) and panel.shown[0] is orbs[20].entity
    panel.named = "Planet 199"
    text(dashboard)
    click(dashboard, "planet 199")
    orb = world.find("planet 199").get(scene.Orb)
    assert 2 < np.linalg.norm(dashboard.sim.camera.position_m - orb.position_m) / orb.radius_m < 6


def test_orbs_are_named_and_flying_through_one_is_remarked_on(drive):
    dashboard = drive(in_space())
    assert "Vulcan, 7,000 km" in text(dashboard)
    dashboard.sim.inputs.keys = frozenset({"KeyW"})
    dashboard.sim.run(15)
    assert "Flew through Vulcan" in text(dashboard)


def test_the_map_names_stations_and_shows_the_whole_route_on_request(drive):
    dashboard = drive(LINE)
    panel = dashboard.panels[Map]
    text(dashboard)
    assert "Mill" in panel._names.text and np.ptp(panel._line.x) < 30
    panel._whole.value = True
    text(dashboard)
    scale = panel._plan.axes[0].scale
    assert np.ptp(panel._line.x) == pytest.approx(61.9)
    assert scale.min < panel._line.x.min() and panel._line.x.max() < scale.max


def test_a_map_that_has_not_changed_sends_nothing(drive):
    dashboard, changes = drive(LINE, playing=False), []
    text(dashboard)
    for widget in widgets_within(dashboard.panels[Map].widget):
        widget.observe(changes.append)
    text(dashboard)
    assert not changes
    dashboard.sim.teleport(30e3)
    assert text(dashboard) and changes


def test_the_overview_is_held_and_zoomed_by_its_controls(drive):
    dashboard = drive(LINE, camera="overview")
    field(dashboard, "Hold").value, field(dashboard, "Zoom").value = "world", 4
    dashboard.turn()
    assert (dashboard.observer.overview.hold, dashboard.observer.overview.zoom) == ("world", 4)


def test_no_card_shows_before_the_first_refresh_only_to_go_again(drive):
    dashboard = drive(LINE)
    boxes = [each for each in widgets_within(dashboard) if hasattr(each, "layout")]
    at_first = [each.layout.display for each in boxes]
    text(dashboard)
    assert [each.layout.display for each in boxes] == at_first and "none" in at_first


def test_paused_on_foot_the_keys_say_why_nothing_moves(drive):
    dashboard = drive(LINE, camera="walk", playing=False)
    press(dashboard, "KeyW")
    assert "Paused: press P" in text(dashboard) and "W A S D walk" in text(dashboard, "Keys")


def break_a_block(dashboard):
    dashboard.handle(dashboard.viewer, {"kind": "click", "at": (0.3, -0.9), "shift": False})


def test_save_goes_back_to_the_file_that_was_opened_unless_that_has_changed(
    drive, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    sk.Simulation(in_space()).save("mine.json")
    first, second = drive("mine.json"), drive(sk.Simulation.load("mine.json"))
    first.sim.world.voxels.set_block((1, 2, 3), "stone")
    again = drive(first.sim)
    assert again.panels[saving.Saving].has_unsaved_edits
    click(again, "Save")
    assert not first.panels[saving.Saving].has_unsaved_edits
    click(second, "Save")
    assert drive("mine.json").sim.world.voxels.get_block((1, 2, 3)).name == "stone"
    assert {path.name for path in tmp_path.iterdir()} == {"mine.json", "simulation.json"}


def test_opening_the_throttle_releases_the_autopilots_brake_but_not_the_drivers(drive):
    dashboard = drive(LINE)
    train = dashboard.sim.train
    dashboard.sim.teleport(900)
    train.autopilot = True
    while train.chainage_m < 999 or train.speed_mps:
        dashboard.sim.run(1)
    assert train.brake > 0
    press(dashboard, "ArrowUp")
    assert train.brake == 0 and "brake is on" not in text(dashboard)
    for key in ("ArrowRight", "ArrowUp"):
        press(dashboard, key)
    assert train.brake == 0.25 and "The brake is on" in text(dashboard)


@pytest.mark.parametrize("chainage_m", [520, 903, 1330])
def test_a_walk_from_the_chase_camera_starts_in_the_tunnel(chainage_m):
    line = rail.TrackBuilder().straight(400).tunnel(900).straight(500).build()
    sim = sk.Simulation(sk.GameWorld(line))
    sim.teleport(chainage_m)
    for sim.camera in ("chase", "walk"):
        pass
    _, up_m, aside_m = sim.camera.position_m - sim.train.position_m
    assert 0 < up_m < 3 and 2.9 < abs(aside_m) < 5


@pytest.mark.parametrize("size_m", [(6000, 900, 900), (20, 30, 6000), (9000, 9000, 9000)])
def test_going_to_a_huge_model_stands_outside_it_and_sees_it(size_m):
    world, mesh = sk.GameWorld(), scene.Mesh.box(size_m)
    world.spawn("eye", scene.Camera())
    model = world.spawn("hull", scene.MeshRenderer(mesh), position_m=(7e4, 0, 0))
    model.rotation = quaternion_about((1, 2, 3), 40)
    sim = sk.Simulation(world)
    finding.go_to(sim.observers[0], model)
    beyond_m = np.abs(sim.camera.position_in(model)) - np.divide(size_m, 2)
    assert 0 < np.linalg.norm(beyond_m.clip(0)) < sim.view_distance_m
    assert mesh in build_drawing(sim).meshes


def test_the_tour_can_be_followed_and_what_it_says_happens(drive):
    dashboard = drive(tour=True)
    sim, tour = dashboard.sim, dashboard.panels[Tour]
    sim.view_height_px = 320

    def follow(*keys, technique=None, camera=None, wait_s=0):
        assert text(dashboard) and not tour.done
        lit = [
            w for w in widgets_within(dashboard) if "simkit-lit" in getattr(w, "_dom_classes", ())
        ]
        assert len(lit) == len(STEPS[tour.number].controls.split())
        sim.technique, sim.camera = technique or sim.technique, camera or sim.camera
        for key in keys:
            next_shift(dashboard) if key == "KeyN" else press(dashboard, key)
        sim.run(wait_s)
        told = text(dashboard)
        assert tour.done
        click(dashboard, "Next" if tour.number < len(STEPS) - 1 else "End")
        return told

    follow(*["ArrowUp"] * 4, wait_s=3)
    assert "256." in follow("KeyN", camera="overview")
    assert "float32 clean" in follow(technique="float32", camera="cab", wait_s=1)
    assert "float32 destroyed" in follow("Digit6", wait_s=1)
    assert "simbox clean" in follow(technique="simbox")
    assert re.search(
        r"ghost, [\d.]+ m", follow("KeyG", technique="float32", camera="chase", wait_s=5)
    )
    sim.physics_technique = "float32"
    follow("Digit3", "KeyL", technique="simbox", wait_s=8)
    assert "of 7" not in text(dashboard)


def test_blocks_are_edited_only_on_foot_or_in_flight_and_saved(drive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "simulation.json").write_text("someone's")
    dashboard = drive(LINE)
    voxels = dashboard.sim.world.voxels
    for dashboard.camera in ("cab", "chase", "overview"):
        break_a_block(dashboard)
    assert voxels.revision == 0
    dashboard.camera = "walk"
    for _ in range(2):
        break_a_block(dashboard)
        click(dashboard, "Save")
        assert drive("simulation-2.json").sim.world.voxels.edits() == voxels.edits()
    assert voxels.revision == 2 and 'sk.drive("simulation-2.json")' in text(dashboard)
    assert (tmp_path / "simulation.json").read_text() == "someone's"
    assert len([*tmp_path.iterdir()]) == 2


def test_unsaved_edits_outlive_their_dashboard(drive, monkeypatch, capsys):
    shell = SimpleNamespace(user_ns={"unsaved": "the user's own"}, events=Mock())
    monkeypatch.setattr(lifetime, "get_ipython", lambda: shell)
    drive(LINE).close()
    first = drive(LINE, camera="walk")
    break_a_block(first)
    first.close()
    assert shell.user_ns == {"unsaved": "the user's own", "unsaved_2": first.sim}
    assert "sk.drive(unsaved_2)" in capsys.readouterr().out


def test_a_simulation_that_was_left_with_a_key_down_opens_at_rest(drive):
    sim = sk.Simulation(in_space())
    sim.inputs.keys, start_m = frozenset({"KeyW"}), sim.focus.position_m
    drive(sim).turn(0.1)
    assert sim.ticks and (sim.focus.position_m == start_m).all()


def test_the_picture_button_saves_the_view_or_says_what_is_missing(drive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dashboard = drive(in_space(), size_px=(400, 200))
    click(dashboard, "Picture")
    if "OpenGL" in text(dashboard):
        pytest.skip("this machine has no OpenGL")
    picture = Image.open("picture.png")
    assert picture.size == (1600, 800) and np.asarray(picture).std() > 5

    def refuse(*_, **__):
        raise draw.NoOpenGLError("no OpenGL here", "install it")

    monkeypatch.setattr(draw, "picture", refuse)
    click(dashboard, "Picture")
    assert "no OpenGL here" in text(dashboard) and len([*tmp_path.iterdir()]) == 1


def test_the_wheel_zooms_the_globe():
    globe = sk.view.GlobeView()
    far_m = globe.tour.range_m
    globe.handle(globe.viewer, {"kind": "wheel", "by": -2})
    assert globe.tour.range_m < far_m / 2
    globe.close()


def test_the_globe_does_not_turn_round_when_it_is_dragged_over_a_pole():
    tour = GlobeTour({"north": (80, 20), "south": (-35, 150)}, "east-up-south", geo.WGS84)
    eye, lats_deg = tour.sim.camera, []
    for right, down in [(0.0, 0.01), (0.003, 0.01)] * 10:
        before = eye.world_from_entity[:3, :3]
        tour.drag(right, down)
        tour.sim.step()
        assert np.abs(eye.world_from_entity[:3, :3] - before).max() < 0.03
        lats_deg.append(tour.target.geodetic.lat_deg)
    assert max(lats_deg) > 88 and lats_deg[-1] < 82
    tour.fly_to("south")
    tour.sim.run(6.9)
    assert tour.heading_deg == pytest.approx(0, abs=1)
