"""Only rounding may go wrong: scenes follow their closed forms, wherever they are staged."""

import math

import numpy as np
import pytest

import simkit as sk
from simkit import SimkitError
from simkit.physics import Body, rapier
from simkit.scene import Collider
from tests.physics import everyday
from tests.physics.things import ball, box, velocity, watched


@pytest.mark.parametrize("on_a_deck", [False, True])
@pytest.mark.parametrize("kind", everyday.KINDS, ids=lambda kind: kind.__name__)
def test_a_scene_follows_its_closed_form_and_is_the_same_everywhere(kind, on_a_deck):
    dice = np.random.default_rng([21, everyday.KINDS.index(kind), on_a_deck])
    scene = kind(dice)
    deck_mps = dice.uniform(-1, 1, 3) * dice.choice([3, 20, 5000]) if on_a_deck else None
    ends_m = [everyday.play(scene, where, deck_mps) for where in everyday.WHERE]
    assert np.nanmax(np.abs(np.subtract(ends_m, scene.end_m))) < scene.within_m
    assert np.ptp(ends_m, axis=0).max() < scene.within_m / 3


@pytest.mark.parametrize("seed", range(12))
def test_a_box_of_any_shape_slides_straight_wherever_it_lies_on_the_triangles(seed):
    dice = np.random.default_rng(seed)
    scene, corner_m = everyday.slid(dice), (dice.uniform(10, 20), 0, dice.uniform(-5, 5))
    assert everyday.play(scene, corner_m=corner_m) == pytest.approx(scene.end_m, abs=scene.within_m)


def test_a_copy_of_a_box_in_mid_slide_goes_on_to_the_same_bits():
    world = sk.GameWorld()
    world.voxels.fill((-9, -1, -9), (18, 1, 18), "stone")
    slab = box(world, (0.3, 0.2, -0.4), size_m=(2, 0.4, 0.6), velocity_mps=(4, 0, 3))
    (sim := watched(world)).step(10)
    (copy := sim.copy()).step(50)
    sim.step(50)
    assert copy.world.find(slab.name).position_m.tolist() == slab.position_m.tolist()


@pytest.mark.parametrize("kind", ["fixed", "kinematic", "dynamic", "blocks"])
def test_no_shot_passes_through_a_wall(kind):
    dice = np.random.default_rng(5)
    for speed_mps in (15, 90, 400, 1000):
        world, side_m = sk.GameWorld(), dice.uniform(0.02, 0.5)
        if kind == "blocks":
            world.voxels.fill((0, -9, -9), (1, 18, 18), "stone")
        else:
            box(world, (0.1, 0, 0), kind, (0.2, 18, 18), mass_kg=1e6, gravity_scale=0)
        shape = Collider(side_m) if dice.random() < 0.5 else Collider(size_m=(side_m,) * 3)
        body = Body(gravity_scale=0, velocity_mps=(speed_mps, 0, 0))
        from_m = (-1 - speed_mps * dice.uniform(0.01, 0.05), 0.3, 0.2)
        shot = world.spawn("shot", shape, body, position_m=from_m)
        (sk.Simulation(world, focus=shot) if dice.random() < 0.5 else watched(world)).step(10)
        assert shot.position_m[0] < 0.01


@pytest.mark.parametrize("technique", ["simbox", "camera-relative"])
@pytest.mark.parametrize("how", ["removed", "put", "driven", "off", "shrunk", "dug"])
def test_a_sleeper_falls_when_its_support_goes_on_the_tick_of_a_shift(how, technique):
    world = sk.GameWorld()
    shelf = box(world, (0.5, -0.5 - 50 * (how == "dug"), 0.5), "kinematic")
    world.voxels.set_block((0, -1, 0), "stone" if how == "dug" else "air")
    crates = [box(world, (0.5, 0.5 + n, 0.5)) for n in range(2)]
    (sim := watched(world, technique=technique, threshold_m=1)).step(100)
    assert crates[1].get(Body).asleep
    world.add_system(lambda tick: setattr(tick.focus, "position_m", tick.focus.position_m + 0.7))
    sim.focus.position_m = (300, 0, 0)
    {
        "removed": lambda: world.remove(shelf),
        "put": lambda: setattr(shelf, "position_m", (9, 0, 0)),
        "driven": lambda: setattr(shelf.get(Body), "velocity_mps", (0, -20, 0)),
        "off": lambda: setattr(shelf, "active", False),
        "shrunk": lambda: setattr(shelf, "scale", 0.01),
        "dug": lambda: world.voxels.set_block((0, -1, 0), "air"),
    }[how]()
    sim.step(15)
    assert velocity(crates[1])[1] == pytest.approx(-9.80665 / 4, rel=0.1)


@pytest.mark.parametrize("mass_kg", [19, 300, 1000])
def test_a_heavy_crate_does_not_crush_a_light_one(mass_kg):
    world = sk.GameWorld()
    world.voxels.fill((-4, -1, -4), (8, 1, 8), "stone")
    box(world, (0, 0.5, 0))
    heavy = box(world, (0.05, 1.5, 0), mass_kg=mass_kg)
    watched(world).run(2)
    assert heavy.position_m == pytest.approx((0.05, 1.5, 0), abs=0.01)


@pytest.mark.parametrize("speed_mps", [0.08, 2e-5])
def test_a_slow_body_drifts_on(speed_mps):
    world = sk.GameWorld()
    capsule = box(world, (0, 0, 0), gravity_scale=0, velocity_mps=(speed_mps, 0, 0))
    watched(world).run(2)
    assert capsule.position_m[0] == pytest.approx(2 * speed_mps, rel=1e-4)


@pytest.mark.parametrize(("radius_m", "speed_mps"), [(0.05, 3.5), (0.3, 21), (0.5, 30)])
def test_a_ball_that_rolls_fast_stays_on_top_and_keeps_its_speed(radius_m, speed_mps):
    world = sk.GameWorld()
    world.voxels.fill((-4, -1, -4), (40, 1, 8), "stone")
    body = Body(velocity_mps=(speed_mps, 0, 0), spin_radps=(0, 0, -speed_mps / radius_m))
    wheel = world.spawn("wheel", Collider(radius_m), body, position_m=(0, radius_m, 0.3))
    watched(world).run(1)
    assert wheel.position_m[1] == pytest.approx(radius_m, abs=0.005)
    assert wheel.position_m[0] == pytest.approx(speed_mps, rel=0.005)


def test_a_wheel_spins_as_fast_as_it_is_told_and_is_damped_as_its_docstring_says():
    world = sk.GameWorld()
    free, damped = (
        ball(world, (n, 0, 0), spin_radps=(0, 0, 60), spin_damping=3 * n) for n in (0, 1)
    )
    watched(world).run(1)
    assert free.get(Body).spin_radps[2] == pytest.approx(60, rel=1e-4)
    assert damped.get(Body).spin_radps[2] == pytest.approx(60 * math.exp(-3), rel=1e-4)


def test_what_the_engine_cannot_do_is_refused_and_what_it_has_done_is_saved(tmp_path):
    world = sk.GameWorld()
    plate = box(world, (0, -0.0025, 0), "fixed", (99, 0.005, 99))
    for attempt in (
        lambda: Body(spin_radps=(0, 1000, 0)),
        lambda: box(world, (0, 0, 0), size_m=(0.005,) * 3),
        lambda: setattr(plate.get(Body), "kind", "dynamic"),
    ):
        with pytest.raises(SimkitError, match="must be from"):
            attempt()
    marble = world.spawn(
        "marble", Collider(0.01), Body(velocity_mps=(3, 0, 0)), position_m=(0, 0.01, 0)
    )
    (sim := watched(world)).run(0.5)
    sim.save(tmp_path / "run.simkit")
    loaded = sk.Simulation.load(tmp_path / "run.simkit").world.find("marble").get(Body)
    assert loaded.spin_radps[2] == marble.get(Body).spin_radps[2] < -200


def test_a_panic_is_a_simkit_error_after_which_the_simulation_runs(monkeypatch):
    class PanicException(BaseException):
        """As Rust's, which no scene is known to raise."""

    def panic(bodies):
        raise PanicException("index out of bounds")

    world = sk.GameWorld()
    stone = ball(world, (0, 0, 0), velocity_mps=(2, 0, 0), gravity_scale=0)
    (sim := watched(world)).step(30)
    with monkeypatch.context() as patch, pytest.raises(SimkitError, match="out of bounds"):
        patch.setattr(rapier, "read_poses", panic)
        sim.step(5)
    sim.copy().step()
    sim.step(30)
    assert sim.ticks == 61 and stone.position_m[0] == pytest.approx(2, abs=1e-3)
