"""The arrays that meshes are made of: a cube's faces, an outline turned about y, and normals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit.space.transforms import Floats

# A unit cube's corners are numbered 4x + 2y + z. Each face is counter-clockwise from outside,
# starting at the lower left of its picture.
CUBE_CORNERS = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
CUBE_FACES = np.array(
    [(3, 7, 6, 2), (0, 4, 5, 1), (5, 4, 6, 7), (0, 1, 3, 2), (1, 5, 7, 3), (4, 0, 2, 6)]
)
QUAD_UV = np.array([(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)])


def quad_indices(count: int) -> NDArray[np.int64]:
    """Two triangles for each run of four vertices."""
    return 4 * np.arange(count)[:, None] + np.array([0, 1, 2, 0, 2, 3])


def revolve(
    outline_m: Floats, outward: Floats, v: ArrayLike, segments: int
) -> tuple[Floats, NDArray[Any], dict[str, Floats]]:
    """The arguments of a Mesh: an outline of (radius, y), bottom to top, turned about y.

    Each point has an `outward` normal, and a height `v` in the picture, whose seam is at -z.
    """
    u = np.linspace(0, 1, segments + 1)
    angle = 2 * np.pi * (u % 1)

    def turned(pairs: Floats) -> Floats:
        radius, y = pairs[:, :1], pairs[:, 1:]
        axes = np.broadcast_arrays(-radius * np.sin(angle), y, -radius * np.cos(angle))
        return np.stack(axes, axis=-1).reshape(-1, 3)

    number = np.arange(len(outline_m) * len(u)).reshape(-1, len(u))
    a, b, c, d = number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1]
    # A band of no width, or a triangle with two corners on the axis, would have no area.
    band, off_axis = np.diff(outline_m, axis=0).any(axis=1), outline_m[:, 0] > 0
    lower = np.stack([a, b, c], axis=-1)[band & off_axis[:-1]]
    upper = np.stack([a, c, d], axis=-1)[band & off_axis[1:]]
    uv = np.stack(np.meshgrid(u, v), axis=-1).reshape(-1, 2)
    attributes = {"normal": turned(outward), "uv": uv}
    return turned(outline_m), np.concatenate([lower, upper]), attributes


def vertex_normals(positions_m: NDArray[Any], indices: NDArray[Any]) -> Floats:
    """At each vertex, the mean of its triangles' normals, weighted by their areas."""
    a, b, c = positions_m.astype(np.float64)[indices.reshape(-1, 3).T]
    faces = np.cross(b - a, c - a).repeat(3, axis=0)
    sums = np.column_stack([np.bincount(indices, axis, len(positions_m)) for axis in faces.T])
    return unit_normals(sums)


def unit_normals(normals: NDArray[Any]) -> Floats:
    """`normals` (n, 3), each of length 1. One that has no length points up."""
    length = np.linalg.norm(normals, axis=1, keepdims=True)
    return np.where(length > 0, normals / np.maximum(length, 1e-300), (0.0, 1.0, 0.0))
