"""Distant surfaces stay apart, and no seam shows where one pass ends and the next begins."""

import numpy as np
import pytest

import simkit as sk
from simkit import scene
from simkit.space.transforms import quaternion_about
from simkit.world import build_drawing
from tests.draw.scenes import share_that_differs


def looking_at(things, turn=(0, 0, 0, 1), **lens):
    """`things` are a component and a position each, before a black sky."""
    world = sk.GameWorld()
    world.sky = scene.Sky("#000000", "#000000", (0, 0, 1), fog=False)
    eye = world.spawn("eye", scene.Camera(**lens), rotation=turn)
    for look, position_m in things:
        world.spawn("thing", look, position_m=position_m).distant = True
    return sk.Simulation(world, focus=eye)


def flat(mesh, color, **material):
    return scene.MeshRenderer(mesh, scene.Material(color, "unlit", **material))


def pixels(sim):
    return np.asarray(sk.picture(sim, size_px=(160, 100)), int)


@pytest.mark.parametrize("seed", range(12))
def test_panels_a_ten_thousandth_of_their_distance_apart_are_told_apart(seed):
    dice = np.random.default_rng(seed)
    away_m = 1000 if seed < 6 else dice.uniform(0.5, 1.5) * 1000 * 256.0 ** dice.integers(-1, 4)
    panel = scene.Mesh.box((away_m, away_m, away_m * 1e-7))
    things = [
        (flat(panel, color), (0, 0, -away_m * share))
        for color, share in (("#0000ff", 1.0001), ("#ff0000", 1), ("#0000ff", 1.0001))
    ]
    things.append((flat(scene.Mesh.box(0.02), "#00ff00"), (0.2, 0.2, -0.5)))
    turn = quaternion_about(dice.normal(size=3), dice.uniform(2, 8))
    sim = looking_at(things, turn, far_m=away_m * dice.choice([4, 1e9]))
    assert (pixels(sim)[35:65, 60:90] == (255, 0, 0)).all()
    sim.camera.get(scene.Camera).depth = "linear"
    assert away_m < 100 or (pixels(sim)[35:65, 60:90] != (255, 0, 0)).any()


@pytest.mark.parametrize("seed", range(6))
def test_a_floor_and_the_glass_over_it_show_no_seam(seed):
    dice, floor = np.random.default_rng(seed), scene.Mesh.plane(3000)
    down_m = dice.uniform(8, 14)
    glass = flat(floor, "#0000ff", opacity=0.5), (0, 1 - down_m, 0)
    turn = quaternion_about((-1, 0, dice.uniform(-0.2, 0.2)), 50)
    sim = looking_at([(flat(floor, "#ff0000"), (0, -down_m, 0)), glass], turn)
    assert len(build_drawing(sim).passes) == 3
    odd = np.abs(pixels(sim) - (127.5, 0, 127.5)).max(axis=2) > 2
    assert odd.sum() <= 4 and pixels(sim)[..., 0].min() > 60  # Of a seam 160 pixels long.


def test_passes_lose_nothing_that_one_buffer_draws():
    dice, box = np.random.default_rng(1), scene.Mesh.box()
    sim = looking_at([], near_m=1.0, far_m=200.0, fov_deg=100)
    for n in range(150):
        pose = {"position_m": dice.uniform((-40, -25, -40), (40, 25, 0))}
        pose |= {"rotation": dice.normal(size=4), "scale": dice.uniform(0.2, (2, 2, 25))}
        sim.world.spawn("beam", flat(box, dice.random(3), two_sided=n % 2), **pose)
    in_passes = pixels(sim)
    sim.camera.get(scene.Camera).depth = "linear"
    assert in_passes.std() > 30 and share_that_differs(in_passes, pixels(sim)) < 0.002


def test_an_orb_hides_what_is_behind_it_and_not_what_stands_on_it():
    planet = scene.Orb("moon", 1e5, "#ffffff"), (0, -1e5 - 50, 0)
    house = flat(scene.Mesh.box(40), "#ff0000"), (0, -31, -300)
    beyond = flat(scene.Mesh.box(1e4), "#00ff00"), (0, -4e4, -3e5)
    seen = pixels(looking_at([planet, house, beyond], far_m=1e9))
    assert (seen == (255, 0, 0)).all(axis=2).sum() > 100
    assert not (seen == (0, 255, 0)).all(axis=2).any()


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("lens", [{}, {"projection": "orthographic", "height_m": 300}])
def test_an_orb_hides_what_is_sunk_into_it_as_a_solid_ball_does(lens, mirror):
    def rod_and_rest(ball):
        rod = flat(scene.Mesh.box((260, 30, 10)), "#ff0000"), (7, -30, -245)
        buried = flat(scene.Mesh.box(30), "#00ff00"), (0, 9, -240)
        glass = flat(scene.Mesh.box(20), "#00ff00", opacity=0.9), (20, 40, -250)
        sim = looking_at([(ball, (0, 0, -300)), rod, buried, glass], far_m=1000, **lens)
        sim.world.find("thing").scale = (mirror, 1, 1)
        red, green, blue = np.moveaxis(pixels(sim), 2, 0)
        return red > blue + 128, green > blue + 128

    rod, rest = rod_and_rest(scene.Orb("moon", 100, "#ffffff"))
    wanted, _ = rod_and_rest(flat(scene.Mesh.sphere(100, 256), "#ffffff"))
    assert not rest.any() and wanted.sum() > 200
    assert (rod != wanted).sum() < 0.05 * wanted.sum()


@pytest.mark.parametrize("radius_m", [1e4, 6.371e6])
def test_from_low_over_an_orb_a_post_ends_at_the_ground(radius_m):
    def shown(height_m, middle_m):
        post = flat(scene.Mesh.box((30, height_m, 1)), "#ff0000"), (0, middle_m - 50, -150)
        planet = scene.Orb("moon", radius_m, "#ffffff"), (0, -radius_m - 50, 0)
        return (pixels(looking_at([planet, post], far_m=1e9)) == (255, 0, 0)).all(axis=2).sum()

    assert shown(30, -20) == 0
    assert shown(40, 20) <= shown(80, 0) < 1.15 * shown(40, 20)


def test_a_crowd_of_orbs_gets_few_domes_and_the_largest_in_view_has_one():
    crowd = [(scene.Orb("moon", 20), (n - 100, 0, -400 - n)) for n in range(200)]
    behind = [(scene.Orb("moon", 90), (0, 0, 100 + n)) for n in range(50)]
    largest = scene.Orb("moon", 10), (0, 0, -50)
    assert len(build_drawing(looking_at([largest, *behind])).meshes) == 2  # With the sky.
    sunk = flat(scene.Mesh.box(), "#ff0000"), (0, 0, -45)
    frame = build_drawing(looking_at([*crowd, *behind, largest, sunk]))
    solid = [m.shader == "orb" and not m.blended for m in frame.materials]
    assert sum(solid) == 16 and [0, 0, -50] in frame.models[solid, :3, 3].tolist()
