"""Builds flat-shaded meshes out of coloured boxes and quads."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from simkit.scene.mesh import Color, Mesh, rgb
from simkit.scene.shapes import CUBE_CORNERS, CUBE_FACES, quad_indices, unit_normals
from simkit.space.transforms import Floats, transform_points


class MeshBuilder:
    def __init__(self) -> None:
        self._quads: list[Floats] = [np.empty((0, 4, 3))]
        self._colors: list[Floats] = [np.empty((0, 3))]

    def quads(self, corners_m: ArrayLike, color: Color) -> Self:
        """Add quads (..., 4, 3), each counter-clockwise from its visible side."""
        quads = np.asarray(corners_m, np.float64).reshape(-1, 4, 3)
        self._quads.append(quads)
        self._colors.append(np.broadcast_to(rgb(color), (len(quads), 3)))
        return self

    def box(
        self, low_m: ArrayLike, high_m: ArrayLike, color: Color, poses: Floats | None = None
    ) -> Self:
        """Add the box between two opposite corners, once at each of `poses` (n, 4, 4) if given."""
        low, high = np.minimum(low_m, high_m), np.maximum(low_m, high_m)
        quads = np.where(CUBE_CORNERS, high, low)[CUBE_FACES]
        return self.quads(quads if poses is None else placed(poses, quads), color)

    def mirrored_box(self, low_m: ArrayLike, high_m: ArrayLike, color: Color) -> Self:
        """Add a box and its mirror image on the other side of x = 0."""
        flip = np.array([-1, 1, 1])
        return self.box(low_m, high_m, color).box(flip * low_m, flip * high_m, color)

    def sweep(self, outline_m: ArrayLike, poses: Floats, color: Color) -> Self:
        """Drag an outline (k, 2) of x and y, clockwise seen from +z, through `poses` along -z."""
        outline_m = np.pad(np.asarray(outline_m, np.float64), ((0, 0), (0, 1)))
        return self.skin(placed(poses, outline_m), color)

    def skin(self, rings_m: Floats, color: Color) -> Self:
        """Join each of the outlines (n, k, 3) to the next."""
        near, far = rings_m[:-1], rings_m[1:]
        return self.quads(np.stack([near[:, :-1], near[:, 1:], far[:, 1:], far[:, :-1]], 2), color)

    def ring(
        self, pose: Floats, inner_m: float, outer_m: float, color: Color, sides: int = 24
    ) -> Self:
        """Add a flat ring that faces along the z axis of `pose` (4, 4)."""
        angles = np.linspace(0, 2 * np.pi, sides + 1)
        circle = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        return self.skin(transform_points(pose, [circle * outer_m, circle * inner_m]), color)

    def build(self) -> Mesh:
        quads = np.concatenate(self._quads)
        normals = unit_normals(np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]))
        colors = np.rint(np.concatenate(self._colors) * 255).astype(np.uint8)
        return Mesh(
            quads.reshape(-1, 3),
            quad_indices(len(quads)),
            {"normal": normals.repeat(4, axis=0), "color": colors.repeat(4, axis=0)},
        )


def placed(poses: Floats, points_m: Floats) -> Floats:
    """Points (..., 3) carried to each of `poses` (n, 4, 4): (n, ..., 3)."""
    return transform_points(poses, points_m.reshape(-1, 3)).reshape(len(poses), *points_m.shape)
