"""Dynamic bodies in different frames meet as they would in one."""

import numpy as np
import pytest

import simkit as sk
from simkit.physics import Body, Joint
from simkit.scene import Collider, ReferenceFrame
from simkit.space.transforms import compose, quaternion_about
from tests.physics.things import ball, box, velocity, watched

G = 9.80665


def put_in(frame, *entities):
    for entity in entities:
        entity.set_parent(frame, keep_world_pose=True)


def turned_frame(world, dice, velocity_mps=(0, 0, 0), **more):
    """One that lies askew, and whose gravity is the world's."""
    rotation = quaternion_about(dice.normal(size=3), dice.uniform(0, 180))
    down_mps2 = np.array([0, -G, 0]) @ compose((0, 0, 0), rotation)[:3, :3]
    frame = ReferenceFrame(gravity_mps2=down_mps2, velocity_mps=velocity_mps, **more)
    return world.spawn("frame", frame, position_m=dice.uniform(-50, 50, 3), rotation=rotation)


@pytest.mark.parametrize("seed", range(12))
def test_two_balls_bounce_as_momentum_and_restitution_say(seed):
    dice, world = np.random.default_rng(seed), sk.GameWorld()
    way = dice.normal(size=3)
    way /= np.linalg.norm(way)
    speed_mps, bounce = dice.choice([3, 20, 150]), dice.uniform(0.2, 0.9)
    masses_kg = dice.uniform(1, 15, 2)
    balls = [
        world.spawn(
            "ball",
            Collider(radius_m=0.4),
            Body(mass_kg=mass_kg, velocity_mps=way * its_mps, restitution=bounce),
            position_m=-way * (its_mps and 0.8 + its_mps * dice.uniform(0.01, 0.1)),
        )
        for mass_kg, its_mps in zip(masses_kg, (speed_mps, 0), strict=True)
    ]
    for each in balls[: 1 + seed % 2]:
        frame_mps = dice.normal(size=3) * dice.choice([0, 5, 300])
        put_in(turned_frame(world, dice, frame_mps, cell_m=dice.choice([None, 7.0])), each)
    watched(world).step(15)
    put_in(None, *balls)
    share = masses_kg[0] / masses_kg.sum()
    expected = speed_mps * np.array([share - bounce * (1 - share), share * (1 + bounce)])
    found_mps = np.array([velocity(each) for each in balls]) + np.array([0, G / 4, 0])
    assert found_mps == pytest.approx(np.outer(expected, way), abs=0.02 * speed_mps)


@pytest.mark.parametrize("seed", range(4))
def test_a_stack_stands_whose_crates_are_each_in_another_frame(seed):
    dice, world = np.random.default_rng(seed), sk.GameWorld()
    world.voxels.fill((-4, -1, -4), (8, 1, 8), "stone")
    crates = [box(world, (0.03 * n, 0.5 + n, 0), mass_kg=dice.uniform(1, 5)) for n in range(3)]
    for crate in crates[1:]:
        put_in(turned_frame(world, dice), crate)
    (sim := watched(world)).run(1)
    (copy := sim.copy()).run(0.3)
    sim.run(0.3)
    assert crates[2].world_position_m == pytest.approx((0.06, 2.5, 0), abs=0.006)
    assert copy.world.at_row(crates[2].row).position_m.tolist() == crates[2].position_m.tolist()


def test_a_slow_body_shares_its_momentum_too():
    world, free = sk.GameWorld(), {"gravity_scale": 0}
    slow = box(world, (-1.002, 0, 0), mass_kg=3, velocity_mps=(0.008, 0, 0), **free)
    put_in(turned_frame(world, np.random.default_rng(0)), still := box(world, (0, 0, 0), **free))
    watched(world).run(1)
    put_in(None, still)
    assert [velocity(slow)[0], velocity(still)[0]] == pytest.approx([0.006] * 2, rel=0.1)


def test_a_joint_holds_two_bodies_in_different_frames():
    world, free = sk.GameWorld(), {"gravity_scale": 0}
    tug = box(world, (30, 0, 0), mass_kg=3, velocity_mps=(4, 0, 0), **free)
    barge = box(world, (0, 0, 0), **free)
    put_in(turned_frame(world, np.random.default_rng(0), (0, 2, 0)), barge)
    tug.add(Joint("ball", to=barge, anchor_m=(-15, 0, 0)))
    watched(world).run(1)
    assert velocity(tug) == pytest.approx((3, 0, 0), abs=0.01)
    assert tug.position_in(barge) == pytest.approx((30, 0, 0), abs=0.01)


def test_a_body_that_is_a_frame_bears_its_load_and_is_not_pushed_by_it():
    world = sk.GameWorld()
    raft = box(world, (0, 0, 0), size_m=(8, 1, 8), gravity_scale=0, velocity_mps=(50, 0, 0))
    raft.add(ReferenceFrame())
    crate = world.spawn("crate", Collider(size_m=(1, 1, 1)), Body(), parent=raft)
    crate.position_m = (2, 1.5, 0)
    sk.Simulation(world, focus=raft).run(2)
    assert crate.position_m == pytest.approx((2, 1, 0), abs=0.01)
    assert raft.get(Body).motion.tolist() == [50, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("how", ["teleported", "driven", "removed"])
def test_a_body_is_not_struck_by_one_that_only_seems_to_come_at_it(how):
    world, along_mps = sk.GameWorld(), (7800 if how == "driven" else 0, 0, 0)
    ship = world.spawn("ship", ReferenceFrame(gravity_mps2=(0, 0, 0)))
    load = world.spawn("load", Collider(size_m=(1, 1, 1)), Body(), parent=ship)
    bystander = box(world, (3 if how == "driven" else 303, 0, 0), gravity_scale=0)
    bystander.get(Body).velocity_mps = along_mps

    @world.add_system
    def move(tick):
        ship.position_m += np.multiply(along_mps, tick.dt_s)
        if how == "teleported" and tick.time_s > 0.05:
            ship.position_m = (300, 0, 0)
        if how == "removed" and tick.time_s > 0.05 and ship in world:
            world.remove(ship)

    sk.Simulation(world, focus=bystander).step(12)
    assert velocity(bystander).tolist() == list(along_mps)
    assert how == "removed" or load.position_m.tolist() == [0, 0, 0]


@pytest.mark.parametrize("kind", ["dynamic", "kinematic"])
def test_a_ship_does_not_run_into_the_load_of_one_that_flies_ahead_of_it(kind):
    world, coasting = sk.GameWorld(), {"gravity_scale": 0, "velocity_mps": (7800, 0, 0)}
    behind, ahead = box(world, (0, 0, 3), **coasting), box(world, (24, 0, 0), kind, **coasting)
    ahead.add(ReferenceFrame(gravity_mps2=(0, 0, 0)))
    load = box(world, (24, 0, 3), **coasting)
    put_in(ahead, load)
    sk.Simulation(world, focus=behind).step(5)
    assert velocity(behind).tolist() == [7800, 0, 0] and not velocity(load).any()


@pytest.mark.parametrize("scale", [1, 0.5, 2])
def test_bodies_dock_with_their_momentum_whatever_the_gravity_and_scale_of_the_frame(scale):
    world = sk.GameWorld()
    frame = world.spawn("frame", ReferenceFrame(gravity_mps2=(0, 0, 0)), scale=scale)
    capsule = box(world, (0, 1.05, 0), gravity_scale=0, velocity_mps=(0, -0.1, 0))
    put_in(frame, station := box(world, (0, 0, 0)))
    watched(world).step(90)
    put_in(None, station)
    assert [velocity(capsule)[1], velocity(station)[1]] == pytest.approx([-0.05] * 2, abs=0.003)
    assert capsule.position_m[1] - station.position_m[1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("speed_mps", [300, 5000])
def test_a_shot_that_a_system_fires_hits_a_body_in_another_frame_on_that_tick(speed_mps):
    world, free = sk.GameWorld(), {"gravity_scale": 0}
    target = box(world, (speed_mps / 100, 0, 0), **free)
    put_in(turned_frame(world, np.random.default_rng(1)), target)

    @world.add_system
    def fire(tick):
        if round(tick.time_s * 60) == 3:
            ball(world, (0, 0, 0), velocity_mps=(speed_mps, 0, 0), **free)

    watched(world).step(6)
    assert velocity(world.find("ball"))[0] == pytest.approx(speed_mps / 2, rel=0.01)


def test_a_crate_rests_on_a_bridge_whose_piers_are_far_from_it():
    world = sk.GameWorld()
    for x_m in (-25, 25):
        box(world, (x_m, -0.5, 0), "fixed")
    box(world, (0, 0.25, 0), size_m=(52, 0.5, 2), mass_kg=10)
    moon = world.spawn("moon", ReferenceFrame(gravity_mps2=(0, -1.62, 0)))
    put_in(moon, crate := box(world, (0, 1, 0), mass_kg=5))
    watched(world).step(90)
    assert crate.position_m == pytest.approx((0, 1, 0), abs=0.003)


def test_a_crate_from_outside_rests_on_the_load_of_a_raft():
    world = sk.GameWorld()
    box(world, (0, -0.5, 0), "fixed", (20, 1, 20))
    raft = box(world, (0, 0.5, 0), size_m=(8, 1, 8), mass_kg=10)
    raft.add(ReferenceFrame())
    put_in(raft, box(world, (0, 1.5, 0)))
    crate = box(world, (0, 2.5, 0))
    watched(world).step(120)
    assert crate.position_m == pytest.approx((0, 2.5, 0), abs=0.006)


def test_cargo_is_measured_and_restacked_from_whichever_frame_a_crate_is_in():
    sim = sk.Simulation()
    cargo = sim.world.add_cargo()
    put_in(sim.world.spawn("frame", ReferenceFrame(), parent=cargo.deck), cargo.crates[2])
    sim.step(20)
    assert cargo.standing and cargo.slip_m < 0.01
    cargo.restack()
    assert cargo.crates[2].position_in(cargo.crates[1]) == pytest.approx((0, 1, 0), abs=1e-9)
