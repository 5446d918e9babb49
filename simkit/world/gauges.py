"""Measures a simulation's jitter and drift, beside what they would be with no origin shift."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simkit.scene import Camera
from simkit.scene.tree import rows_of
from simkit.space import TECHNIQUES, Technique
from simkit.space.jitter import Jitter, focal_length_px, measure_jitter
from simkit.space.transforms import Floats
from simkit.space.twin import Twin

if TYPE_CHECKING:
    from simkit.world.simulation import Simulation

NO_SHIFT = TECHNIQUES["float32"]


class Reading(NamedTuple):
    """One row of telemetry. Chainage is NaN unless the focus is a train."""

    time_s: float
    chainage_m: float
    speed_mps: float
    jitter_m: float
    jitter_px: float
    drift_m: float
    no_shift_jitter_m: float
    no_shift_jitter_px: float
    no_shift_drift_m: float
    travelled_m: float
    x_m: float
    y_m: float
    z_m: float
    technique: str


class Gauges:
    """Follows the focus with two twins: one in the chosen technique, and one that never shifts."""

    def __init__(self, sim: "Simulation") -> None:
        self.travelled_m = 0.0
        self.reset(sim)

    def reset(self, sim: "Simulation") -> None:
        self.position_m = sim.focus.world_position_m
        start = self.position_m, sim.center_m, sim.threshold_m
        self.twin, self.no_shift_twin = Twin(sim.technique, *start), Twin(NO_SHIFT, *start)
        self.direction, self.speed_mps = np.zeros(3), 0.0

    def advance(self, sim: "Simulation", position_m: Floats) -> None:
        step_m = position_m - self.position_m
        self.twin.advance(step_m, sim.center_m, sim.threshold_m)
        self.no_shift_twin.advance(step_m, sim.center_m, sim.threshold_m)
        length_m = math.hypot(*step_m.tolist())
        if length_m:
            self.direction = step_m / length_m
        self.position_m, self.speed_mps = position_m, length_m * sim.tick_hz
        self.travelled_m += length_m

    def twin_under(self, sim: "Simulation", technique: Technique) -> Twin:
        """The running twin of that technique, or else a fresh one."""
        for twin in (self.twin, self.no_shift_twin):
            if twin.technique is technique:
                return twin
        return Twin(technique, self.position_m, sim.center_m, sim.threshold_m)

    def read(self, sim: "Simulation") -> Reading:
        train = sim.focused_train
        x_m, y_m, z_m = self.position_m.tolist()
        return Reading(
            sim.time_s,
            train.chainage_m if train else math.nan,
            train.speed_mps if train else self.speed_mps,
            *jitter_of(sim, sim.technique),
            self.twin.drift_m(self.position_m, self.direction),
            *jitter_of(sim, NO_SHIFT),
            self.no_shift_twin.drift_m(self.position_m, self.direction),
            self.travelled_m,
            x_m,
            y_m,
            z_m,
            sim.technique.name,
        )


def jitter_of(sim: "Simulation", technique: Technique) -> Jitter:
    """The jitter of whatever carries the camera, or else of the focus, under `technique`."""
    eye = sim.camera
    lens = eye.get(Camera) or Camera()
    rows = rows_of([eye.parent or sim.focus, eye])
    render_from_model, render_from_eye = sim.world.render_from(rows, sim.origin_under(technique))
    focal_px = focal_length_px(sim.view_height_px, lens.fov_deg)
    if parallel := lens.is_orthographic:
        focal_px = sim.view_height_px / lens.height_m * lens.probe_distance_m
    return measure_jitter(
        technique, render_from_model, render_from_eye, lens.probe_distance_m, focal_px, parallel
    )
