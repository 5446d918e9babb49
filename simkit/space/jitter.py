"""Jitter: how far from the truth the GPU's float32 arithmetic draws a point."""

import math
from typing import NamedTuple

import numpy as np

from simkit.space.techniques import Technique
from simkit.space.transforms import Floats, Floats32, invert, transform_points

# Nine points across the middle of the view, one metre ahead. They are not round numbers, which
# float32 would store exactly.
PROBES_EYE = np.array([(x, y, -1.0) for x in (-0.37, 0.03, 0.41) for y in (-0.23, 0.01, 0.19)])


class Jitter(NamedTuple):
    error_m: float
    error_px: float


def spacing_m(coordinates_m: Floats | Floats32 | float) -> float:
    """The gap between neighbouring float32 values at the largest of the coordinates."""
    return float(np.spacing(np.float32(np.abs(coordinates_m).max())))


def focal_length_px(height_px: float, fov_deg: float) -> float:
    """Pixels covered by one metre, one metre from the eye. `fov_deg` is vertical."""
    return height_px / 2 / math.tan(math.radians(fov_deg) / 2)


def shader_product(matrix: Floats32, points_m: Floats32) -> Floats32:
    """A (4, 4) matrix times points (n, 3) in float32, summed left to right as the shader does.

    numpy's `@` sums in another order, and so rounds differently.
    """
    x, y, z = points_m[:, 0:1], points_m[:, 1:2], points_m[:, 2:3]
    return ((matrix[:3, 0] * x + matrix[:3, 1] * y) + matrix[:3, 2] * z) + matrix[:3, 3]


def measure_jitter(
    technique: Technique,
    render_from_model: Floats,
    render_from_eye: Floats,
    probe_distance_m: float,
    focal_px: float,
) -> Jitter:
    """The worst error among nine vertices of a model, `probe_distance_m` in front of the eye."""
    model_from_eye = invert(render_from_model) @ render_from_eye
    vertices_m = transform_points(model_from_eye, PROBES_EYE * probe_distance_m).astype(np.float32)
    true_eye_m = transform_points(invert(model_from_eye), vertices_m)

    models, view = technique.narrow(render_from_model[None], render_from_eye)
    error_m = shader_product(view, shader_product(models[0], vertices_m)) - true_eye_m

    # To first order. An error along a probe's own line of sight does not move it on the screen.
    across_m = error_m[:, :2] + PROBES_EYE[:, :2] * error_m[:, 2:]
    return Jitter(_longest(error_m), _longest(across_m) / probe_distance_m * focal_px)


def _longest(vectors: Floats) -> float:
    return math.sqrt((vectors * vectors).sum(axis=1).max())
