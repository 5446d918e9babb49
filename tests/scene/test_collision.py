import itertools

import numpy as np
import pytest
from scipy.optimize import brentq, linprog, minimize_scalar
from scipy.spatial.transform import Rotation

import simkit as sk
from simkit.scene import Collider

SPHERE, BOX = {"radius_m": 0.5}, {"size_m": (1, 1, 1)}


def moving(world, steps_m):
    """A simulation of one tick a second, in which each entity takes its step on every tick."""

    @world.add_system
    def move(tick):
        for entity, step_m in steps_m.items():
            entity.position_m = entity.position_m + step_m

    return sk.Simulation(world, tick_hz=1)


def story(entity):
    return [(e.kind, e.other.name, e.time_s) for e in entity.get(Collider).history]


@pytest.mark.parametrize(("shot", "target"), list(itertools.product([SPHERE, BOX], repeat=2)))
@pytest.mark.parametrize("speed_mps", [37.0, 3.7e9])
def test_nothing_tunnels_at_any_speed_or_distance(shot, target, speed_mps):
    world, far_m = sk.GameWorld(), np.array([-4.1e11, 3e10, 7e11])
    wall = world.spawn("wall", Collider(**target), position_m=far_m)
    start_m = far_m - (2.25 * speed_mps, 0, 0)
    hit = world.spawn("hit", Collider(**shot), position_m=start_m)
    miss = world.spawn("miss", Collider(**shot), position_m=start_m + np.array([0, 1.01, 0]))
    moving(world, dict.fromkeys((hit, miss), (speed_mps, 0, 0))).run(5)
    enter_s, exit_s = (pytest.approx(2.25 + side / speed_mps, abs=1e-14) for side in (-1, 1))
    assert story(hit) == [("enter", "wall", enter_s), ("exit", "wall", exit_s)]
    assert story(wall) == [("enter", "hit", enter_s), ("exit", "hit", exit_s)]
    assert story(miss) == []


def test_paths_that_cross_at_different_times_do_not_collide():
    world = sk.GameWorld()
    early = world.spawn("early", Collider(**SPHERE), position_m=(-20, 0, 0))
    late = world.spawn("late", Collider(**BOX), position_m=(0, -80, 0))
    moving(world, {early: (100, 0, 0), late: (0, 100, 0)}).step()
    assert story(early) == []


def test_a_long_touch_is_one_enter_and_one_exit():
    world = sk.GameWorld()
    room = world.spawn("room", Collider(**BOX), scale=(9, 1, 1))
    ball = world.spawn("ball", Collider(**SPHERE), position_m=(-6.5, 0, 0))
    sim = moving(world, {ball: (1, 0, 0)})
    sim.run(6)
    assert ball.get(Collider).touching == (room,) and ball.get(Collider).events == ()
    sim.run(9)
    assert story(ball) == [("enter", "room", 1.5), ("exit", "room", 11.5)]


@pytest.mark.parametrize(
    "leave",
    [
        lambda entity: entity.scene.remove(entity),
        lambda entity: entity.remove(Collider),
        lambda entity: setattr(entity, "active", False),
    ],
)
def test_what_is_taken_away_stops_touching(leave):
    world = sk.GameWorld()
    one, other = (world.spawn(name, Collider(**SPHERE)) for name in ("one", "other"))
    sim = moving(world, {})
    sim.step()
    leave(other)
    sim.step(2)
    assert story(one) == [("enter", "other", 0), ("exit", "other", 1)]


def test_a_position_set_between_ticks_is_a_jump_and_not_a_sweep():
    world = sk.GameWorld()
    world.spawn("wall", Collider(**BOX))
    ball = world.spawn("ball", Collider(**SPHERE), position_m=(-9, 0, 0))
    sim = moving(world, {})
    sim.step()
    ball.position_m = (9, 0, 0)
    sim.step()
    assert story(ball) == []


def first_touch_by_scipy(box, other, step_m):
    """Boxes: the least time at which a point lies in both. A sphere: the closest approach."""
    turn, half_m = box.world_from_entity[:3, :3].T, np.divide(box.get(Collider).size_m, 2)
    collider, start_m = other.get(Collider), other.position_m
    if collider.radius_m:

        def gap_m(time):
            outside_m = np.maximum(np.abs(turn @ (start_m + time * step_m)) - half_m, 0)
            return np.linalg.norm(outside_m) - collider.radius_m

        closest = minimize_scalar(gap_m, bounds=(0, 1), options={"xatol": 1e-12}).x
        return brentq(gap_m, 0, closest) if gap_m(closest) < 0 else None
    other_turn, other_half_m = other.world_from_entity[:3, :3].T, np.divide(collider.size_m, 2)
    rows = np.block([[turn, np.zeros((3, 1))], [other_turn, -other_turn @ step_m[:, None]]])
    halves_m, middles_m = np.r_[half_m, other_half_m], np.r_[0, 0, 0, other_turn @ start_m]
    limits_m = np.r_[halves_m + middles_m, halves_m - middles_m]
    bounds = [(None, None)] * 3 + [(0, 1)]
    return linprog((0, 0, 0, 1), np.vstack([rows, -rows]), limits_m, bounds=bounds).fun


@pytest.mark.parametrize("shape", ["sphere", "box"])
def test_turned_shapes_first_touch_when_scipy_says(shape):
    rng, hits = np.random.default_rng(3), 0
    for _ in range(120):
        world, (turn, other_turn) = sk.GameWorld(), Rotation.random(2, rng).as_quat()
        box = world.spawn("box", Collider(size_m=rng.uniform(0.05, 4, 3)), rotation=turn)
        size_m = rng.uniform(0.05, 3, 3)
        collider = Collider(size_m=size_m) if shape == "box" else Collider(size_m[0] / 2)
        start_m = Rotation.random(None, rng).apply((20, 0, 0))
        other = world.spawn("other", collider, position_m=start_m, rotation=other_turn)
        step_m = -2 * start_m + rng.normal(0, 3, 3)
        expected = first_touch_by_scipy(box, other, step_m)
        moving(world, {other: step_m}).step()
        entered = [time_s for kind, _, time_s in story(other) if kind == "enter"]
        assert entered == ([] if expected is None else [pytest.approx(expected, abs=1e-7)])
        hits += len(entered)
    assert 20 < hits < 100


def test_in_a_crowd_exactly_the_overlapping_pairs_touch():
    rng, world = np.random.default_rng(5), sk.GameWorld()
    at_m, radii_m = rng.uniform(-15, 15, (300, 3)) * (1, 2, 0.5), rng.uniform(0.1, 2, 300)
    balls = [
        world.spawn("ball", Collider(radius_m), position_m=position_m)
        for radius_m, position_m in zip(radii_m, at_m, strict=True)
    ]
    moving(world, {}).step()
    close = np.linalg.norm(at_m - at_m[:, None], axis=2) <= radii_m + radii_m[:, None]
    found = [[other in ball.get(Collider).touching for other in balls] for ball in balls]
    assert (found == close & ~np.eye(300, dtype=bool)).all() and np.sum(found) > 100


@pytest.mark.parametrize(
    "bad", [{}, SPHERE | BOX, {"radius_m": 0}, {"size_m": (1, 2)}, {"size_m": (1, -2, 3)}]
)
def test_a_collider_is_one_sphere_or_one_box(bad):
    with pytest.raises(sk.SimkitError, match=r"radius_m|size_m"):
        Collider(**bad)
