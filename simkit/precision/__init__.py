"""The precision lab: measure, plot and predict the error of each large-world technique."""

from simkit.precision.advisor import advise
from simkit.precision.comparison import compare
from simkit.precision.drawing import cracks, depth_resolution_m, vertex_jitter, z_fighting
from simkit.precision.floats import inspect, plot_spacing, spacing
from simkit.precision.motion import clock, drift, thrashing, wrong_speed
from simkit.precision.pixels import predict_pixels
from simkit.precision.predictions import stall_distance_m, step_px
from simkit.precision.sweeps import sweep
from simkit.precision.trip import Trip

__all__ = [
    "Trip",
    "advise",
    "clock",
    "compare",
    "cracks",
    "depth_resolution_m",
    "drift",
    "inspect",
    "plot_spacing",
    "predict_pixels",
    "spacing",
    "stall_distance_m",
    "step_px",
    "sweep",
    "thrashing",
    "vertex_jitter",
    "wrong_speed",
    "z_fighting",
]
