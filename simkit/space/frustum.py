"""The frustum: the part of space that a camera can see."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit.space.transforms import Floats


def perspective(fov_deg: float, aspect: float, near_m: float, far_m: float) -> Floats:
    """OpenGL's (4, 4) `clip_from_eye` for an eye that looks along -z. `fov_deg` is vertical."""
    zoom = 1 / math.tan(math.radians(fov_deg) / 2)
    depth_m = far_m - near_m
    return np.array(
        [
            [zoom / aspect, 0, 0, 0],
            [0, zoom, 0, 0],
            [0, 0, -(far_m + near_m) / depth_m, -2 * far_m * near_m / depth_m],
            [0, 0, -1, 0],
        ]
    )


def orthographic(height_m: float, aspect: float, near_m: float, far_m: float) -> Floats:
    """The same for parallel rays, which show `height_m` at every distance."""
    clip_from_eye = np.diag([2 / height_m / aspect, 2 / height_m, -2 / (far_m - near_m), 1])
    clip_from_eye[2, 3] = -(far_m + near_m) / (far_m - near_m)
    return clip_from_eye


class Frustum:
    """Six planes, in whichever frame the (4, 4) matrix `clip_from_frame` starts from."""

    def __init__(self, clip_from_frame: Floats) -> None:
        # A point is in view when -w <= x, y, z <= w, and each of those six tests is a plane.
        w, xyz = clip_from_frame[3], clip_from_frame[:3]
        self.planes = np.concatenate([w + xyz, w - xyz])

    def sees_boxes(self, center_m: ArrayLike, half_size_m: ArrayLike) -> NDArray[np.bool_]:
        """False for each axis-aligned box (..., 3) that lies wholly behind one plane.

        A box just off a corner may pass, but a visible one never fails.
        """
        half_edges_m = np.asarray(half_size_m, np.float64)[..., None, :] * np.eye(3)
        return self.sees_turned_boxes(np.asarray(center_m, np.float64), half_edges_m)

    def sees_turned_boxes(self, center_m: Floats, half_edges_m: Floats) -> NDArray[np.bool_]:
        """The same for boxes whose three half edges are the columns of (..., 3, 3)."""
        normals, offsets = self.planes[:, :3], self.planes[:, 3]
        reach = np.abs(normals @ half_edges_m).sum(axis=-1)
        return np.asarray((center_m @ normals.T + offsets + reach >= 0).all(axis=-1))
