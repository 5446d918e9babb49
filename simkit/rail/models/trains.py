"""What each kind of train looks like. A car's origin is its middle, on the rails, facing -z."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple, Self

import numpy as np

from simkit.scene import Mesh
from simkit.scene.builder import MeshBuilder
from simkit.space.transforms import Floats, compose, quaternion_about, translation

_GAP_M = 0.3  # At each end of a body.
_SHORTEST_M = 14.0  # A shorter car is drawn this long and squeezed.
_GLASS, _STEEL, _SOOT, _ROOF, _GEAR = "#1d3144", "#2b2e33", "#3c4047", "#a3a9b1", "#6b7179"
_RED, _CREAM, _WHITE, _YELLOW = "#d0342c", "#f2ead8", "#f6f8fa", "#f2b71d"
_TEAL, _BLUE, _NAVY, _ORANGE = "#0f9488", "#1565c8", "#1f3f73", "#ee7b22"
_HEADLAMP, _TAIL_LAMP = "#fffbe0", "#ff3326"

# Round a nose from its shoulder to its tip: shares of the half width, and of the nose's depth.
_ROUNDING = np.array([(1.0, 1.0), (0.9, 0.52), (0.6, 0.15), (0.0, 0.0)])
_PROUD_M = 0.02  # How far a window or lamp stands off the body.


class Slice(NamedTuple):
    y_m: float
    half_width_m: float
    setback_m: float  # Of a nose at this height, from the end of the car.
    color: str  # Of the band above.
    nose_color: str = ""  # Where that band goes round the front of a nose, if it differs.


class Hull(MeshBuilder):
    """The body of a car: level slices, rounded in plan at a nose, and joined by painted bands.

    It runs from `z_m[0]` to `z_m[1]`. An end whose `noses_m` is 0 is cut flat.
    """

    def __init__(
        self, slices: Sequence[Slice], z_m: tuple[float, float], noses_m: tuple[float, float]
    ) -> None:
        super().__init__()
        self._side_m = max(each.half_width_m for each in slices)
        self._ends = self.shell(slices, z_m, noses_m)

    def shell(
        self, slices: Sequence[Slice], z_m: tuple[float, float], noses_m: tuple[float, float]
    ) -> list[Floats]:
        """Add a body, and return the points of its two ends."""
        ends = [_end(slices, *end) for end in zip(z_m, (1, -1), noses_m, strict=True)]
        # The right half, from the front tip to the rear one.
        contours = np.concatenate([ends[0][:, ::-1], ends[1]], axis=1)
        for (low, high), band in zip(pairwise(contours), slices, strict=False):
            quads = np.stack([low[1:], low[:-1], high[:-1], high[1:]], axis=1)
            front, rear = (2 if depth_m else 0 for depth_m in noses_m)
            self.both_sides(quads[front : len(quads) - rear], band.color)
            tips = np.concatenate([quads[:front], quads[len(quads) - rear :]])
            self.both_sides(tips, band.nose_color or band.color)
        return ends

    def both_sides(self, right_m: Floats, color: str) -> Self:
        return self.quads([right_m, right_m[..., ::-1, :] * (-1, 1, 1)], color)

    def panel(self, z_m: Sequence[float], y_m: Sequence[float], color: str, layer: int = 1) -> Self:
        """A flat panel on each side. It faces outwards only, so it cannot be seen from the cab."""
        (z0, z1), (y0, y1), x = sorted(z_m), y_m, self._side_m + layer * _PROUD_M
        return self.both_sides(
            np.array([(x, y0, z1), (x, y0, z0), (x, y1, z0), (x, y1, z1)]), color
        )

    def windows(
        self, z_m: Sequence[float], y_m: Sequence[float], pitch_m: float, color: str, layer: int = 1
    ) -> Self:
        count = max(round((z_m[1] - z_m[0]) / pitch_m), 1)
        for z0_m, z1_m in pairwise(np.linspace(z_m[0], z_m[1], count + 1)):
            self.panel((z0_m + 0.18, z1_m - 0.18), y_m, color, layer)
        return self

    def lamps(self, end: int, band: int, color: str) -> Self:
        """A pair on the front (0) or rear (1) nose."""
        (low_outer, low_inner), (high_outer, high_inner) = self._ends[end][band : band + 2, 1:3]
        corners = np.array([low_outer, low_inner, high_inner, high_outer])[:: -1 if end else 1]
        normal = np.cross(corners[2] - corners[0], corners[3] - corners[1])
        middle = corners.mean(axis=0)
        shift = 2 * _PROUD_M * normal / np.linalg.norm(normal)
        return self.both_sides(middle + (corners - middle) * 0.7 + shift, color)


def _end(slices: Sequence[Slice], z_m: float, inwards: int, depth_m: float) -> Floats:
    """Points (slices, rounding, 3) on the right half of one end."""
    y_m, half_width_m, setback_m = np.array([each[:3] for each in slices]).T[..., None]
    width, depth = _ROUNDING.T if depth_m else np.array([(1.0, 0.0), (0.0, 0.0)])
    into_m = (setback_m if depth_m else 0 * setback_m) + depth * depth_m
    return np.stack(np.broadcast_arrays(half_width_m * width, y_m, z_m + inwards * into_m), axis=-1)


_EXPRESS = (
    Slice(0.85, 1.38, 0.12, _SOOT),
    Slice(1.1, 1.45, 0.03, _RED),
    Slice(1.6, 1.45, 0.0, _CREAM, _STEEL),
    Slice(1.95, 1.45, 0.04, _RED),
    Slice(2.4, 1.45, 0.16, _RED, _GLASS),
    Slice(3.35, 1.45, 0.7, _RED),
    Slice(3.65, 1.3, 0.95, _ROOF),
    Slice(3.9, 0.85, 1.45, _ROOF),
    Slice(3.98, 0.0, 2.0, _ROOF),
)
_COACH = (
    Slice(0.85, 1.38, 0, _SOOT),
    Slice(1.1, 1.45, 0, _RED),
    Slice(1.95, 1.45, 0, _CREAM),
    Slice(3.35, 1.45, 0, _RED),
    Slice(3.5, 1.4, 0, _ROOF),
    Slice(3.88, 0.9, 0, _ROOF),
    Slice(3.98, 0.0, 0, _ROOF),
)
_REGIONAL = (
    Slice(0.7, 1.36, 0.3, _SOOT),
    Slice(1.0, 1.45, 0.08, _TEAL, _YELLOW),
    Slice(1.45, 1.45, 0.0, _TEAL, _STEEL),
    Slice(1.8, 1.45, 0.05, _WHITE, _YELLOW),
    Slice(2.1, 1.45, 0.15, _STEEL, _GLASS),
    Slice(3.15, 1.45, 0.85, _WHITE, _GLASS),
    Slice(3.45, 1.38, 1.2, _TEAL),
    Slice(3.78, 1.0, 1.9, _ROOF),
    Slice(3.86, 0.0, 2.5, _ROOF),
)
_HIGH_SPEED = (
    Slice(0.7, 1.3, 0.5, _GEAR),
    Slice(1.05, 1.45, 0.0, _WHITE),
    Slice(1.5, 1.45, 0.25, _BLUE),
    Slice(1.9, 1.45, 0.95, _WHITE),
    Slice(2.4, 1.45, 2.1, _WHITE, _GLASS),
    Slice(3.05, 1.45, 3.7, _WHITE),
    Slice(3.45, 1.3, 4.9, _BLUE, _WHITE),
    Slice(3.6, 1.16, 5.5, _WHITE),
    Slice(3.8, 0.75, 6.8, _WHITE),
    Slice(3.87, 0.0, 8.0, _WHITE),
)
_DIESEL_CAB = (
    Slice(1.3, 1.45, 0.0, _YELLOW),
    Slice(1.85, 1.45, 0.0, _ORANGE, _STEEL),
    Slice(2.15, 1.45, 0.0, _ORANGE),
    Slice(2.55, 1.45, 0.1, _ORANGE, _GLASS),
    Slice(3.45, 1.45, 0.5, _ORANGE),
    Slice(3.7, 1.36, 0.6, _NAVY),
    Slice(4.05, 0.85, 0.95, _NAVY),
    Slice(4.1, 0.0, 1.2, _NAVY),
)


def bogie_inset_m(length_m: float) -> float:
    return min(0.19 * length_m, 3.8)


def bogie() -> Mesh:
    mesh = MeshBuilder().box((-0.95, 0.38, -1.35), (0.95, 0.66, 1.35), "#1f2226")
    angles = np.linspace(0, 2 * np.pi, 11)
    rim = np.column_stack([np.zeros(11), np.cos(angles), np.sin(angles)]) * 0.46
    disc = np.array([[(0, 0, 0), *rim[i : i + 3]] for i in range(0, 10, 2)])
    hub = np.array([(0, -1, 1), (0, -1, -1), (0, 1, -1), (0, 1, 1)]) * 0.12
    for z_m in (-1.1, 1.1):
        for shape, x_m, color in ((disc, 0.82, "#5b5f66"), (hub[None], 0.98, "#c9a227")):
            right = np.add(shape, (x_m, 0.48, z_m))
            mesh.quads([right, right[:, ::-1] * (-1, 1, 1)], color)
    return mesh.build()


def _underframe(mesh: MeshBuilder, half_m: float, top_m: float) -> None:
    between_m = half_m - bogie_inset_m(2 * half_m) - 1.8
    mesh.box((-1.25, 0.3, -between_m), (1.25, top_m, between_m), _SOOT)


def _buffers(mesh: MeshBuilder, half_m: float) -> None:
    for end in (-1, 1):
        mesh.mirrored_box(
            (0.7, 0.9, end * (half_m - 0.6)), (1.05, 1.2, end * (half_m + 0.29)), _STEEL
        )


def _gangway(mesh: MeshBuilder, z_m: float) -> None:
    mesh.box((-1.1, 1.0, z_m - _GAP_M), (1.1, 3.45, z_m + _GAP_M), _STEEL)


def _door(hull: Hull, z_m: float, width_m: float, color: str) -> None:
    hull.panel((z_m - width_m / 2, z_m + width_m / 2), (1.1, 3.1), color, 2)
    hull.windows((z_m - width_m / 2, z_m + width_m / 2), (2.15, 2.95), 0.8, _GLASS, 3)


def _pantograph(mesh: MeshBuilder, y_m: float, z_m: float) -> None:
    mesh.box((-0.5, y_m - 0.15, z_m - 0.7), (0.5, y_m + 0.12, z_m + 0.7), _STEEL)
    for foot_m, lean_deg in (((0, 0.1, 0.5), -68), ((0, 0.6, -0.75), 68)):
        arm = compose(np.add(foot_m, (0, y_m, z_m)), quaternion_about((1, 0, 0), lean_deg))
        mesh.box((-0.05, 0, -0.04), (0.05, 1.35, 0.04), _STEEL, arm[None])
    mesh.box((-0.8, y_m + 1.08, z_m + 0.38), (0.8, y_m + 1.14, z_m + 0.62), _STEEL)


def _fans(mesh: MeshBuilder, y_m: float, *at_m: float) -> None:
    poses = np.array([translation((0, y_m, z_m)) for z_m in at_m])
    mesh.box((-0.6, -0.1, -0.6), (0.6, 0.1, 0.6), _STEEL, poses)


def _express_locomotive(half_m: float) -> Hull:
    hull = Hull(_EXPRESS, (-half_m, half_m), (0.7, 0.7))
    hull.lamps(0, 2, _HEADLAMP).lamps(1, 2, _TAIL_LAMP)
    hull.windows((4.2 - half_m, half_m - 4.2), (2.5, 3.2), 1.6, "#7d2420")
    for end in (-1, 1):
        hull.panel((end * (half_m - 2.8), end * (half_m - 1.55)), (2.5, 3.25), _GLASS)
        hull.box((-1.1, 0.25, end * (half_m - 0.7)), (1.1, 0.85, end * (half_m - 0.25)), _YELLOW)
        hull.box((-0.7, 3.85, end * 2.9), (0.7, 4.15, end * (half_m - 3.4)), _GEAR)
    _fans(hull, 4.0, -1.7, 0, 1.7)
    _underframe(hull, half_m, 0.85)
    _buffers(hull, half_m)
    return hull


def _coach(half_m: float) -> Hull:
    hull = Hull(_COACH, (-half_m, half_m), (0, 0))
    hull.windows((2.1 - half_m, half_m - 2.1), (2.2, 3.05), 1.9, _GLASS)
    for end in (-1, 1):
        _door(hull, end * (half_m - 1.15), 1.0, "#8f2a25")
        _gangway(hull, end * half_m)
        hull.box((-0.6, 3.85, end * (half_m - 5.5)), (0.6, 4.08, end * (half_m - 3.5)), _GEAR)
    _underframe(hull, half_m, 0.85)
    return hull


def _unit_car(
    slices: tuple[Slice, ...], half_m: float, noses: tuple[bool, bool], depth_m: float
) -> Hull:
    """The body of a multiple unit's car, with a cab or else a gangway at each end."""
    hull = Hull(slices, (-half_m, half_m), (depth_m * noses[0], depth_m * noses[1]))
    for end, (nose, lamp) in enumerate(zip(noses, (_HEADLAMP, _TAIL_LAMP), strict=True)):
        if nose:
            hull.lamps(end, 2, lamp)
        else:
            _gangway(hull, (2 * end - 1) * half_m)
    _underframe(hull, half_m, 0.7)
    return hull


def _regional(front: bool, rear: bool, half_m: float) -> Hull:
    hull = _unit_car(_REGIONAL, half_m, (front, rear), 1.0)
    z_m = (2.0 if front else 0.4) - half_m, half_m - (2.0 if rear else 0.4)
    hull.windows(z_m, (2.2, 3.05), 1.7, "#4f7c9c")
    for end in (-1, 1):
        _door(hull, end * half_m * 0.42, 1.6, _YELLOW)
        hull.box((-0.75, 3.7, end * 1.2), (0.75, 4.1, end * (half_m - 4.4)), _WHITE)
        _fans(hull, 4.05, end * 2.0)
    return hull


def _high_speed(front: bool, rear: bool, half_m: float) -> Hull:
    hull = _unit_car(_HIGH_SPEED, half_m, (front, rear), 2.2)
    z_m = (6.6 if front else 0.5) - half_m, half_m - (6.6 if rear else 0.5)
    hull.panel((z_m[0] + 1.3, z_m[1] - 1.3), (2.3, 3.0), _STEEL)
    hull.windows((z_m[0] + 1.3, z_m[1] - 1.3), (2.38, 2.92), 1.5, "#4f7c9c", 2)
    for door_m in (z_m[0] + 0.5, z_m[1] - 0.5):
        _door(hull, door_m, 0.9, "#c5ced8")
    hull.box((-0.6, 3.7, 0.5), (0.6, 3.98, 4.0), "#c5ced8")
    if front or rear:
        _pantograph(hull, 3.9, half_m - 2.5 if front else 2.5 - half_m)
    return hull


def _diesel(half_m: float) -> Hull:
    cab_m = 4.2 - half_m
    hull = Hull(_DIESEL_CAB, (-half_m, cab_m), (0.45, 0)).lamps(0, 1, _HEADLAMP)
    hull.windows((1.0 - half_m, cab_m - 0.3), (2.6, 3.35), 1.4, _GLASS)
    hull.box((-1.45, 0.95, 0.4 - half_m), (1.45, 1.3, half_m), _STEEL)
    hull.box((-1.2, 0.25, 0.1 - half_m), (1.2, 1.3, 0.5 - half_m), _YELLOW)
    hull.box((-1.0, 1.3, cab_m), (1.0, 3.8, half_m - 0.7), _NAVY)
    hull.box((-1.03, 1.85, cab_m), (1.03, 2.3, half_m - 0.67), _ORANGE)
    hull.box((-1.25, 3.3, half_m - 5.4), (1.25, 3.95, half_m - 0.9), _ORANGE)
    hull.box((-0.25, 3.8, cab_m + 2), (0.25, 4.25, cab_m + 3), _STEEL)
    _fans(hull, 3.97, half_m - 4.6, half_m - 3.15, half_m - 1.7)
    hull.mirrored_box((1.38, 2.2, cab_m), (1.44, 2.26, half_m), _YELLOW)
    for z_m in np.linspace(cab_m + 1.5, half_m - 0.03, 6):
        hull.mirrored_box((1.38, 1.3, z_m - 0.03), (1.44, 2.2, z_m + 0.03), _YELLOW)
    for z_m in np.arange(cab_m + 0.6, half_m - 7, 1.6):
        hull.box((-1.02, 2.6, z_m), (1.02, 3.5, z_m + 1.2), "#152b50")
    _underframe(hull, half_m, 0.95)
    _buffers(hull, half_m)
    return hull


def _hopper(color: str, load: str, half_m: float) -> Hull:
    slices = (
        Slice(1.1, 0.9, 0, color),
        Slice(1.9, 1.45, 0, color),
        Slice(3.3, 1.45, 0, _STEEL),
        Slice(3.42, 1.45, 0, _STEEL),
        Slice(3.42, 0.0, 0, _STEEL),
    )
    hull = Hull(slices, (0.5 - half_m, half_m - 0.5), (0, 0))
    heap = (Slice(3.42, 1.3, 0, load), Slice(3.8, 0.6, 0.9, load), Slice(3.95, 0, 1.6, load))
    hull.shell(heap, (0.7 - half_m, half_m - 0.7), (0.5, 0.5))
    for z_m in np.linspace(0.6 - half_m, half_m - 0.6, 8):
        hull.panel((z_m - 0.07, z_m + 0.07), (1.1, 3.3), _STEEL)
    hull.box((-1.45, 0.9, -half_m), (1.45, 1.12, half_m), _STEEL)
    hull.box((-0.15, 0.92, -half_m - _GAP_M), (0.15, 1.1, half_m + _GAP_M), _STEEL)
    _underframe(hull, half_m, 0.9)
    return hull


Kind = Callable[[float], Hull]  # Builds a car's body from half its length.
Formation = Callable[[int, int], Kind]  # The kind of car number n, in a train of so many.


class Look(NamedTuple):
    """A train's cars, its cab, and where the chase camera stands."""

    kind: Formation
    names: tuple[str, str]  # Of the first car, and of the rest.
    cab_behind_nose_m: float
    desk_color: str
    chase_eye_m: tuple[float, float, float]  # From the middle of the first car.
    chase_target_m: tuple[float, float, float]

    def name(self, n: int) -> str:
        return f"{self.names[1]} {n}" if n else self.names[0]

    def mesh(self, kind: Kind, length_m: float) -> Mesh:
        drawn_m = max(length_m, _SHORTEST_M)
        mesh = kind(drawn_m / 2 - _GAP_M).build()
        return Mesh(mesh.positions * (1, 1, length_m / drawn_m), mesh.indices, mesh.attributes)


def _unit(car: Callable[[bool, bool, float], Hull]) -> Formation:
    """A multiple unit: its first car has a cab at the front, and its last one at the rear."""
    kinds = {cabs: partial(car, *cabs) for cabs in product((False, True), repeat=2)}
    return lambda n, count: kinds[n == 0, n == count - 1]


def _hauled(locomotive: Kind, *wagons: Kind) -> Formation:
    """The `wagons` take turns unevenly, as in a real train."""
    return lambda n, count: wagons[n * n // 3 % len(wagons)] if n else locomotive


_FREIGHT = _hauled(
    _diesel,
    partial(_hopper, "#8a4a32", "#2a2a2e"),  # Coal.
    partial(_hopper, "#5f7482", "#9a5a3c"),  # Ore.
    partial(_hopper, "#4f7350", "#b9b4a6"),  # Stone.
)
_HAULED = _hauled(_express_locomotive, _coach)
LOOKS = {
    "regional": Look(
        _unit(_regional), ("cab car", "car"), 1.9, "#2f6f6a", (13, 8, 27), (-1, 2, -1)
    ),
    "express": Look(_HAULED, ("locomotive", "coach"), 1.3, "#44606e", (13, 9, 33), (-1, 2, -3)),
    "high-speed": Look(
        _unit(_high_speed), ("cab car", "car"), 6.0, "#33405c", (13, 7, 14), (-1, 2, -5)
    ),
    "freight": Look(_FREIGHT, ("locomotive", "wagon"), 1.0, "#5a5347", (13, 10, 30), (-1, 2, -1)),
}
