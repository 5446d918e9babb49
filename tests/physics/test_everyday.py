"""Only rounding may go wrong: scenes follow their closed forms, wherever they are staged."""

import math

import numpy as np
import pytest

import simkit as sk
from simkit import SimkitError
from simkit.physics import Body, Joint, rapier
from simkit.scene import Collider, ReferenceFrame
from simkit.space.transforms import quaternion_about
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


def floor(world, kind):
    if kind == "blocks":
        world.voxels.fill((-8, -1, -8), (16, 1, 16), "stone")
    else:
        box(world, (0, -0.5, 0), kind, (16, 1, 16))


@pytest.mark.parametrize("spin_radps", [6, 40])
@pytest.mark.parametrize("kind", ["fixed", "blocks"])
def test_a_slab_that_spins_slides_as_far_as_coulomb_friction_at_its_corners_says(kind, spin_radps):
    floor(world := sk.GameWorld(), kind)
    motion = {"velocity_mps": (2, 0, 0), "spin_radps": (0, spin_radps, 0)}
    slab = box(world, (0.3, 0.1, 0.2), size_m=(1, 0.2, 1), **motion)
    watched(world).step(170)
    # In the complex plane, for a unit square of unit mass, whose inertia is 1/6.
    arms_m, at_m, speed_mps, dt_s = (0.5 + 0.5j) * 1j ** np.arange(4), 0, 2, 1e-3
    while abs(speed_mps) + abs(spin_radps) > 0.05:
        slips_mps = speed_mps + 1j * spin_radps * arms_m
        pulls_mps2 = -0.6 * everyday.G * slips_mps / abs(slips_mps)
        speed_mps += pulls_mps2.mean() * dt_s
        spin_radps += 6 * (arms_m.conj() * pulls_mps2).imag.mean() * dt_s
        at_m, arms_m = at_m + speed_mps * dt_s, arms_m * np.exp(1j * spin_radps * dt_s)
    assert math.dist(slab.position_m, (0.3 + abs(at_m), 0.1, 0.2)) < 0.06 * abs(at_m)


@pytest.mark.parametrize("mass_kg", [1e-6, 1e12])
def test_the_lightest_box_and_the_heaviest_have_friction(mass_kg):
    floor(world := sk.GameWorld(), "fixed")
    slab = box(world, (0, 0.1, 0), size_m=(1, 0.2, 2), mass_kg=mass_kg, velocity_mps=(5, 0, 0))
    watched(world).step(60)
    assert slab.position_m[0] == pytest.approx(5**2 / (2 * 0.6 * everyday.G), abs=0.03)


@pytest.mark.parametrize("seed", range(6))
def test_a_box_gains_no_energy_by_bouncing_on_blocks(seed):
    floor(world := sk.GameWorld(), "blocks")
    dice = np.random.default_rng(seed)
    cube = box(world, (dice.uniform(-1, 1), 2.5, dice.uniform(-1, 1)), restitution=0.9)
    cube.rotation = quaternion_about(dice.normal(size=3), seed % 2 * 5)
    sim = watched(world)
    for _ in range(15):
        sim.step(10)
        motion = cube.get(Body).motion
        moving = motion[:3] @ motion[:3] / 2 + motion[3:] @ motion[3:] / 12
        assert moving / everyday.G + cube.position_m[1] < 2.5


@pytest.mark.parametrize("spin_radps", [5, 20, 80])
def test_a_bar_that_spins_strikes_a_ball_in_its_way(spin_radps):
    for angle in np.random.default_rng(3).uniform(0.5, 1.5, 5):
        world = sk.GameWorld()
        box(world, (0, 0, 0), size_m=(4, 0.2, 0.05), spin_radps=(0, spin_radps, 0), mass_kg=15)
        at_m = 1.5 * math.cos(angle), 0, -1.5 * math.sin(angle)
        marble = world.spawn("marble", Collider(radius_m=0.04), Body(), position_m=at_m)
        watched(world).step(math.ceil(60 * 2 / spin_radps))
        assert np.linalg.norm(velocity(marble)[::2]) > spin_radps


@pytest.mark.parametrize("seed", range(4))
def test_a_box_that_tumbles_freely_keeps_its_energy_and_angular_momentum(seed):
    dice, world = np.random.default_rng(seed), sk.GameWorld()
    size_m, spin_radps = dice.uniform(0.1, 2, 3), dice.uniform(-1, 1, 3) * dice.choice([4, 30, 55])
    slab = box(world, (0, 0, 0), size_m=size_m, spin_radps=spin_radps, gravity_scale=0)
    watched(world).step(300)
    inertia, axes = size_m @ size_m - size_m**2, slab.world_from_entity[:3, :3]
    own_radps, momentum = slab.get(Body).spin_radps @ axes, inertia * spin_radps
    assert inertia @ own_radps**2 == pytest.approx(momentum @ spin_radps, rel=2e-3)
    assert math.dist(axes @ (inertia * own_radps), momentum) < 2e-3 * math.hypot(*momentum)


@pytest.mark.parametrize("shape", [Collider(radius_m=0.05), Collider(size_m=(0.1, 0.1, 0.1))])
def test_a_body_that_is_whirled_on_a_joint_keeps_its_speed(shape):
    world, body = sk.GameWorld(), Body(velocity_mps=(0, 0, 10), spin_radps=(0, -10, 0))
    bob, body.gravity_scale = world.spawn("bob", shape, body, position_m=(1, 0, 0)), 0
    bob.add(Joint("ball", to=ball(world, (0, 0, 0), "fixed"), anchor_m=(-1, 0, 0)))
    weight = ball(world, (9, 2.1, 0), gravity_scale=0)  # Which must neither gain nor lose by it.
    weight.add(Joint("spring", to=ball(world, (9, 0, 0), "fixed"), length_m=2, stiffness_npm=400))
    watched(world).step(120)
    swing_m = math.hypot(weight.position_m[1] - 2, velocity(weight)[1] / 20)
    assert swing_m == pytest.approx(0.1, rel=0.05)
    # Each substep h loses (ω h)² / 2 of the speed: in 2 s, with 64 a tick, that is 2.6%.
    assert np.linalg.norm(velocity(bob)) == pytest.approx(10, rel=0.03)


@pytest.mark.parametrize("gap_m", [0.003, 0.01, 0.05])
def test_newtons_cradle_passes_the_speed_to_the_last_ball(gap_m):
    world, elastic = sk.GameWorld(), {"gravity_scale": 0, "restitution": 1, "friction": 0}
    balls = [ball(world, (-0.5, 0, 0), velocity_mps=(2, 0, 0), **elastic)]
    balls += [ball(world, (n * (0.2 + gap_m), 0, 0), **elastic) for n in range(4)]
    watched(world).step(40)
    assert [velocity(each)[0] for each in balls] == pytest.approx([0, 0, 0, 0, 2], abs=0.05)


def test_a_spring_gains_no_energy_while_something_else_splits_the_ticks():
    world, free = sk.GameWorld(), {"gravity_scale": 0}
    bob = ball(world, (2.1, 0, 0), **free)
    bob.add(Joint("spring", to=ball(world, (0, 0, 0), "fixed"), length_m=2, stiffness_npm=2000))
    for x_m in (-1, 1):
        box(world, (x_m, 0, 20), "kinematic", (0.2, 2, 2))
    ball(world, (0, 0, 20), restitution=1, friction=0, velocity_mps=(45, 0, 0), **free)
    watched(world).step(180)
    swing_m = math.hypot(bob.position_m[0] - 2, velocity(bob)[0] / math.sqrt(2000))
    assert swing_m == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize("is_a_frame", [False, True])
def test_a_body_is_not_held_up_or_pushed_by_its_own_parts(is_a_frame):
    world = sk.GameWorld()
    raft = box(world, (0, 0, 0), size_m=(8, 1, 8), velocity_mps=(900, 5, 0))
    if is_a_frame:
        raft.add(ReferenceFrame())
    for y_m in (-1, 1):
        box(world, (3, y_m, 0), "fixed").set_parent(raft)
    beside = box(world, (1.5, 1.2, 0), velocity_mps=(900, 5, 0))
    sk.Simulation(world, focus=raft).step(30)
    for each in (raft, beside):
        assert each.get(Body).motion == pytest.approx(
            [900, 5 - everyday.G / 2, 0, 0, 0, 0], abs=1e-3
        )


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
    assert wheel.position_m[1] == pytest.approx(radius_m, abs=0.0005)
    assert abs(velocity(wheel)[1]) < 0.005  # Or it would dive once it left a ledge.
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
