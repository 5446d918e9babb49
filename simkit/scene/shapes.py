"""The arrays of the primitive meshes. Each is centred on (0, 0, 0), with y as its axis."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit.space.transforms import Floats

# A unit cube's corners are numbered 4x + 2y + z. Each face is counter-clockwise from outside,
# starting at the lower left of its picture.
CUBE_CORNERS = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
CUBE_FACES = np.array(
    [(3, 7, 6, 2), (0, 4, 5, 1), (5, 4, 6, 7), (0, 1, 3, 2), (1, 5, 7, 3), (4, 0, 2, 6)]
)
_QUAD_UV = np.array([(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)])


class Shape(NamedTuple):
    """The arguments of a Mesh."""

    positions: Floats
    indices: NDArray[Any]
    attributes: dict[str, NDArray[Any]]


def quad_indices(count: int) -> NDArray[np.int64]:
    """Two triangles for each run of four vertices."""
    return 4 * np.arange(count)[:, None] + np.array([0, 1, 2, 0, 2, 3])


def box(size_m: Floats) -> Shape:
    corners_m = (CUBE_CORNERS[CUBE_FACES].reshape(-1, 3) - 0.5) * size_m
    return Shape(corners_m, quad_indices(6), {"uv": np.tile(_QUAD_UV, (6, 1))})


def plane(size_m: Floats) -> Shape:
    x_m, back_m = ((_QUAD_UV - 0.5) * size_m).T
    return Shape(np.column_stack([x_m, np.zeros(4), -back_m]), quad_indices(1), {"uv": _QUAD_UV})


def sphere(radius_m: float, segments: int) -> Shape:
    from_south = np.linspace(0, np.pi, max(segments // 2, 2) + 1)
    outward = np.column_stack([np.sin(from_south), -np.cos(from_south)])
    outward[-1, 0] = 0.0
    return _revolve(outward * radius_m, outward, from_south / np.pi, segments)


def cylinder(bottom_radius_m: float, top_radius_m: float, height_m: float, segments: int) -> Shape:
    """Closed at both ends. Each rim comes twice, so that its edge is sharp."""
    bottom, top = (bottom_radius_m, -height_m / 2), (top_radius_m, height_m / 2)
    side = np.array([height_m, bottom_radius_m - top_radius_m])
    side /= np.hypot(*side)
    outline_m = [(0, bottom[1]), bottom, bottom, top, top, (0, top[1])]
    outward = [(0, -1), (0, -1), side, side, (0, 1), (0, 1)]
    return _revolve(np.array(outline_m), np.array(outward), [0, 0, 0, 1, 1, 1], segments)


def _revolve(outline_m: Floats, outward: Floats, v: ArrayLike, segments: int) -> Shape:
    """Turn an outline of (radius, y), bottom to top, about y. The picture's seam is at -z."""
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
    uv = np.stack(np.meshgrid(u, np.asarray(v, np.float64)), axis=-1).reshape(-1, 2)
    attributes = {"normal": turned(outward), "uv": uv}
    return Shape(turned(outline_m), np.concatenate([lower, upper]), attributes)


def vertex_normals(positions_m: NDArray[Any], indices: NDArray[Any]) -> Floats:
    """At each vertex, the mean of its triangles' normals, weighted by their areas."""
    a, b, c = positions_m.astype(np.float64)[indices.reshape(-1, 3).T]
    faces = np.cross(b - a, c - a).repeat(3, axis=0)
    sums = np.column_stack([np.bincount(indices, axis, len(positions_m)) for axis in faces.T])
    length = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.where(length > 0, sums / np.maximum(length, 1e-300), (0.0, 1.0, 0.0))
