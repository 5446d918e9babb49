import math

import numpy as np
import pytest

import simkit as sk
from simkit.scene import Camera, FreeCameraController
from simkit.space.transforms import looking, quaternion_about


def flyer(tick_hz=60, rotation=(0, 0, 0, 1)):
    world = sk.GameWorld()
    world.spawn("eye", Camera(), FreeCameraController(7.3, 4, 0.25), rotation=rotation)
    return sk.Simulation(world, tick_hz=tick_hz)


def hold(sim, keys, duration_s=1):
    sim.inputs.keys = frozenset(keys.split())
    sim.run(duration_s)
    return sim.camera.world_position_m


def drag(sim, right_px, down_px):
    sim.inputs.drag_px = right_px, down_px
    sim.step()
    return sim.camera.world_from_entity[:3, :3]


@pytest.mark.parametrize(
    ("keys", "direction"),
    {
        "KeyW": (0, 0, -1),
        "KeyS": (0, 0, 1),
        "KeyA": (-1, 0, 0),
        "KeyD": (1, 0, 0),
        "KeyQ": (0, -1, 0),
        "KeyE": (0, 1, 0),
        "KeyW KeyS": (0, 0, 0),
        "KeyW ShiftLeft": (0, 0, -4),
        "KeyW KeyD": (math.sqrt(0.5), 0, -math.sqrt(0.5)),
    }.items(),
)
def test_each_key_flies_its_way_at_the_controllers_speed(keys, direction):
    assert hold(flyer(), keys) == pytest.approx(7.3 * np.array(direction))


@pytest.mark.parametrize("tick_hz", [7, 30, 144])
def test_the_flight_is_the_same_at_any_rate(tick_hz):
    sim = flyer(tick_hz)
    for _ in range(tick_hz):
        drag(sim, 360 / tick_hz, -120 / tick_hz)
    expected_m = 3 * 7.3 * np.array([math.sqrt(3) / 2, 0.5, 0])  # 90° right and 30° up.
    assert hold(sim, "KeyW", 3) == pytest.approx(expected_m, abs=1e-9)


def test_no_dragging_rolls_the_view_or_tips_it_over():
    sim = flyer()
    for drag_px in np.random.default_rng(0).normal(0, 300, (200, 2)):
        right, top, _ = drag(sim, *drag_px).T
        assert abs(right[1]) < 1e-9 and top[1] > 0


def test_a_view_straight_down_tilts_up_towards_its_top():
    sim = flyer(rotation=looking((0, -1, 0), up=(1, 0, 0)))
    assert -drag(sim, 0, -360)[:, 2] == pytest.approx((1, 0, 0))


def test_a_camera_under_a_turned_and_scaled_parent_flies_in_world_metres():
    sim = flyer()
    rig = sim.world.spawn("rig", rotation=quaternion_about((1, 2, 3), 50), scale=3)
    sim.camera.set_parent(rig, keep_world_pose=True)
    drag(sim, 360, 0)
    assert hold(sim, "KeyW") == pytest.approx((7.3, 0, 0), abs=1e-9)


def test_the_keys_fly_only_the_camera_in_use():
    sim = flyer()
    other = sim.world.spawn("other", Camera(), FreeCameraController())
    assert hold(sim, "KeyW").any() and not other.position_m.any()


@pytest.mark.parametrize(
    "bad", [{"speed_mps": -1}, {"shift_factor": 0}, {"look_deg_per_px": math.nan}]
)
def test_a_bad_controller_is_refused_by_name(bad):
    with pytest.raises(sk.SimkitError, match=next(iter(bad))):
        FreeCameraController(**bad)
