"""Random everyday scenes. Each says what it spawns, and where mechanics says that it ends.

A scene is made by `scene(dice)`, and is staged on blocks or on a deck whose top is y = 0.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import simkit as sk
from simkit.physics import Body, Joint
from simkit.scene import Collider, ReferenceFrame

G = 9.80665
FLOOR_FRICTION = 0.6


class Thing(NamedTuple):
    size_m: Any  # A radius, or three sides.
    at_m: Any
    fields: dict[str, Any] = {}
    joint: Any = None  # The fields of a Joint to the thing before.


class Scene(NamedTuple):
    things: list[Thing]
    ticks: int
    end_m: Any  # Of the last thing, or NaN where there is no closed form.
    within_m: float


def _level(dice, length):
    angle = dice.uniform(0, 2 * math.pi)
    return length * np.array([math.cos(angle), 0, math.sin(angle)])


def thrown(dice):
    velocity_mps = _level(dice, dice.uniform(0, 9)) + np.array([0, dice.uniform(5, 9), 0])
    shape = dice.uniform(0.1, 1, 3) if dice.random() < 0.5 else dice.uniform(0.05, 0.5)
    fields = {"velocity_mps": velocity_mps, "spin_radps": dice.uniform(-9, 9, 3)}
    # Euler's method is ahead by g t dt / 2, with a substep for dt.
    end_m = velocity_mps + np.array([0, 2 - G / 2 * (1 + 1 / 240), 0])
    return Scene([Thing(shape, (0, 2, 0), fields)], 60, end_m, 0.002)


def dropped(dice):
    size_m = dice.uniform(0.4, 1.5, 3) * (1, 0.4, 1)
    crate = Thing(size_m, (0, dice.uniform(0.5, 4), 0), {"mass_kg": dice.uniform(1, 500)})
    return Scene([crate], 100, (0, size_m[1] / 2, 0), 0.06)


def bounced(dice):
    radius_m, ticks, bounce = dice.uniform(0.1, 0.5), dice.integers(30, 60), dice.uniform(0.4, 0.9)
    high_m = G / 2 * (ticks / 60) ** 2
    ball = Thing(radius_m, (0, radius_m + high_m, 0), {"restitution": bounce})
    # A contact is found up to a tick late, and that much of the height is lost.
    top_m = (0, radius_m + bounce**2 * high_m, 0)
    return Scene([ball], round(ticks * (1 + bounce)), top_m, G * ticks / 60**2)


def stacked(dice):
    side_m, count = dice.uniform(0.2, 1.2), dice.integers(2, 5)
    seats_m = [
        _level(dice, side_m / 20) + np.array([0, side_m * (n + 0.5), 0]) for n in range(count)
    ]
    return Scene([Thing((side_m,) * 3, at_m) for at_m in seats_m], 60, seats_m[-1], 0.006)


def slid(dice):
    velocity_mps, friction = _level(dice, dice.uniform(2, 7)), dice.uniform(0.2, 0.8)
    stop_s = np.linalg.norm(velocity_mps) / ((friction + FLOOR_FRICTION) / 2 * G)
    long_m, wide_m = dice.uniform(0.3, 3, 2)
    high_m = min(long_m, wide_m) * dice.uniform(0.1, 0.9)  # Any higher, and it might tip.
    fields = {"velocity_mps": velocity_mps, "friction": friction}
    slab = Thing((long_m, high_m, wide_m), (0, high_m / 2, 0), fields)
    # Euler's method stops short by half a substep's way, which is up to 15 mm.
    return Scene([slab], round(stop_s * 60) + 10, velocity_mps * stop_s / 2 + slab.at_m, 0.025)


def rolled(dice):
    radius_m, velocity_mps = dice.uniform(0.1, 0.6), _level(dice, dice.choice([0.003, 0.05, 1, 4]))
    # It skids until it rolls, at 5/7 of its speed.
    skid_s = 2 / 7 * np.linalg.norm(velocity_mps) / (FLOOR_FRICTION * G)
    end_m = velocity_mps * (5 / 7 * 1.5 + skid_s / 7) + (0, radius_m, 0)
    ball = Thing(radius_m, (0, radius_m, 0), {"velocity_mps": velocity_mps})
    return Scene([ball], 90, end_m, 0.002 + 0.015 * np.linalg.norm(velocity_mps))


def hung(dice):
    long_m, angle_rad = dice.uniform(0.5, 3), math.radians(dice.choice([0.5, 2, 10]))
    arm_m = _level(dice, long_m * math.sin(angle_rad)) - (0, long_m * math.cos(angle_rad), 0)
    hook = Thing(0.02, (0, 4, 0), {"kind": "kinematic"})
    bob = Thing(0.02, np.add(arm_m, hook.at_m), joint={"kind": "ball", "anchor_m": -arm_m})
    swing = math.cos(math.sqrt(G / long_m) * (1 - angle_rad**2 / 16) * 1.5)
    end_m = arm_m * (swing, np.nan, swing) + hook.at_m
    return Scene([hook, bob], 90, end_m, 0.001 + 0.03 * long_m * angle_rad)


def sprung(dice):
    mass_kg, omega_radps = dice.uniform(0.5, 50), dice.uniform(4, 20)
    spring = {"kind": "spring", "stiffness_npm": mass_kg * omega_radps**2}
    things = [Thing(0.02, (0, 5, 0), {"kind": "kinematic"})]
    things += [Thing(0.1, (0, 3, 0), {"mass_kg": mass_kg}, spring)]
    sag_m = G / omega_radps**2
    end_m = (0, 3 - sag_m * (1 - math.cos(omega_radps * 1.5)), 0)
    return Scene(things, 90, end_m, 0.001 + 0.06 * sag_m)


def struck(dice):
    """A box meets a box head on, in mid-air, and both go on with the momentum of the two."""
    speed_mps, side_m = dice.choice([3, 40, 180]), dice.uniform(0.2, 0.8)
    heavy_kg, free = dice.uniform(1, 4), {"gravity_scale": 0}
    slug = {"velocity_mps": (speed_mps, 0, 0), **free}
    things = [Thing((side_m,) * 3, (-side_m - speed_mps / 20, 3, 0), slug)]
    things += [Thing((side_m,) * 3, (0, 3, 0), {"mass_kg": heavy_kg, **free})]
    end_m = speed_mps / (1 + heavy_kg) * 0.05
    return Scene(things, 6, (end_m, 3, 0), 0.1 + 0.1 * end_m)


KINDS = thrown, dropped, bounced, stacked, slid, rolled, hung, sprung, struck
WHERE = "at the origin", "far out", "in a moving frame"


def play(scene, where="at the origin", deck_mps=None, corner_m=(15.3, 0, -0.4)):
    """Where the last thing ends, as seen from the floor: blocks, or a deck at `deck_mps`."""
    world, frame, zero_m = sk.GameWorld(), None, np.array(corner_m)
    if where == "far out":
        zero_m += (4_000_000, 1024, -3_000_000)
    if where == "in a moving frame":
        moving = ReferenceFrame(velocity_mps=(30e3, 0, -2e3), spin_radps=(0.1, 0.3, 0))
        frame = world.spawn("planet", moving, position_m=(1.5e11, 0, 0))
        deck_mps = deck_mps if deck_mps is not None else np.zeros(3)  # A frame has no blocks.
    along_mps, before = np.zeros(3) if deck_mps is None else deck_mps, None
    if deck_mps is None:
        world.voxels.fill(zero_m.astype(int) - (12, 1, 12), (24, 1, 24), "stone")
    floor = [Thing((24, 1, 24), (0, -0.5, 0), {"kind": "kinematic"})] * (deck_mps is not None)
    for thing in floor + scene.things:
        shape = Collider(size_m=thing.size_m) if np.ndim(thing.size_m) else Collider(thing.size_m)
        body = Body(**thing.fields)
        body.velocity_mps += along_mps
        entity = world.spawn("thing", shape, body, parent=frame, position_m=zero_m + thing.at_m)
        if thing.joint:
            entity.add(Joint(to=before, **thing.joint))
        before = entity
    eye = world.spawn("eye", parent=frame, position_m=zero_m)

    @world.add_system
    def wander(tick):
        turn = 9 * tick.time_s * (where == "far out")
        ahead_m = zero_m + along_mps * (tick.time_s + tick.dt_s)
        eye.position_m = ahead_m + 4 * np.array([math.sin(turn), 0, 1 - math.cos(turn)])

    sim = sk.Simulation(world, focus=eye, threshold_m=2 if where == "far out" else None)
    sim.step(int(scene.ticks))
    assert where != "far out" or len(sim.shifts) >= scene.ticks // 5
    return entity.position_m - zero_m - along_mps * sim.time_s
