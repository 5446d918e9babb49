"""What a train looks like. A car's origin is its middle, on top of the rails, facing -z."""

from itertools import pairwise

import numpy as np

from simkit.rail.cab import EYE_M, cab_mesh
from simkit.rail.stock import RollingStock
from simkit.scene import Camera, Entity, Mesh, MeshRenderer
from simkit.scene.builder import MeshBuilder
from simkit.space.transforms import looking, translation

_BOGIE_INSET_M = 3.6
_RED, _CREAM, _ROOF, _GLASS, _STEEL = "#d0342c", "#f2ead8", "#9aa0a8", "#22384a", "#2b2e33"


def spawn_cars(
    train: Entity, stock: RollingStock
) -> tuple[list[Entity], list[Entity], list[float]]:
    """The cars, their bogies, and how far behind the train's front each bogie runs."""
    world, length_m = train.scene, stock.car_length_m
    half_m = length_m / 2 - 0.35  # The rest is the gap between cars.
    coach, bogie = _coach(half_m), _bogie()
    cars = [world.spawn("locomotive", MeshRenderer(_locomotive(half_m)), parent=train)]
    cars += [
        world.spawn(f"coach {n + 1}", MeshRenderer(coach), parent=train)
        for n in range(stock.coaches)
    ]
    behind_front_m = [
        n * length_m + into_m
        for n in range(len(cars))
        for into_m in (_BOGIE_INSET_M, length_m - _BOGIE_INSET_M)
    ]
    bogies = [world.spawn("bogie", MeshRenderer(bogie), parent=train) for _ in behind_front_m]
    _spawn_cameras(cars[0], half_m)
    return cars, bogies, behind_front_m


def _spawn_cameras(locomotive: Entity, half_m: float) -> None:
    world = locomotive.scene
    desk = world.spawn(
        "cab interior",
        MeshRenderer(cab_mesh()),
        parent=locomotive,
        position_m=(0, 2.2, 0.6 - half_m),
    )
    cab = Camera(near_m=0.1, probe_distance_m=0.7)
    world.spawn("cab", cab, parent=desk, position_m=EYE_M, rotation=looking((0, -0.17, -1)))
    chase = Camera(fov_deg=50, near_m=0.5, probe_distance_m=12.0)
    world.spawn(
        "chase", chase, parent=locomotive, position_m=(13, 9, 33), rotation=looking((-14, -7, -36))
    )


def _shell(half_m: float, color: str, nose_m: float) -> MeshBuilder:
    """A body with a chamfered roof, whose ends lean back by `nose_m` above the waist."""
    mesh = MeshBuilder()
    outline = np.array([(-1.45, 1.0), (-1.45, 2.3), (-1.45, 3.45), (-1.0, 3.9)])
    outline = np.vstack([outline, outline[::-1] * (-1, 1)])
    ends_m = half_m - nose_m * np.maximum(outline[:, 1] - 2.3, 0) / 1.6
    front, back = (np.column_stack([outline, side * ends_m]) for side in (-1, 1))
    for i, paint in enumerate([color, color, _ROOF, _ROOF, _ROOF, color, color]):
        mesh.quads([back[i], back[i + 1], front[i + 1], front[i]], paint)
    for i, paint in enumerate([color, _GLASS if nose_m else color, color]):
        mesh.quads([front[i], front[i + 1], front[6 - i], front[7 - i]], paint)
        mesh.quads([back[7 - i], back[6 - i], back[i + 1], back[i]], paint)
    mesh.box((-1.35, 0.8, -half_m), (1.35, 1.0, half_m), _STEEL)
    mesh.box((-1.25, 0.3, 5.6 - half_m), (1.25, 0.8, half_m - 5.6), "#3c4047")
    for end in (-1, 1):
        mesh.mirrored_box((0.7, 0.85, end * half_m), (1.1, 1.15, end * (half_m + 0.34)), _STEEL)
    return mesh


def _side_panel(
    mesh: MeshBuilder, z_m: tuple[float, float], y_m: tuple[float, float], color: str, out_m: float
) -> None:
    """A flat panel on both sides, facing outwards only, so that it cannot be seen from the cab."""
    (z0, z1), (y0, y1), x = sorted(z_m), y_m, 1.45 + out_m
    right = np.array([(x, y0, z1), (x, y0, z0), (x, y1, z0), (x, y1, z1)])
    mesh.quads([right, right[::-1] * (-1, 1, 1)], color)


def _locomotive(half_m: float) -> Mesh:
    mesh = _shell(half_m, _RED, nose_m=0.9)
    _side_panel(mesh, (-half_m, half_m), (1.6, 1.95), _CREAM, 0.02)
    for z_m in np.arange(4.5 - half_m, half_m - 5.5, 1.7):
        _side_panel(mesh, (z_m, z_m + 1.3), (2.45, 3.2), "#7d2420", 0.02)
    for end in (-1, 1):
        _side_panel(mesh, (end * (half_m - 2.6), end * (half_m - 1.1)), (2.45, 3.25), _GLASS, 0.02)
        nose_m = end * half_m
        mesh.mirrored_box((0.75, 1.6, nose_m), (1.2, 1.95, nose_m + end * 0.04), "#fff6c8")
        mesh.box((-1.3, 0.25, nose_m - end * 0.5), (1.3, 0.8, nose_m), "#e8b923")
        mesh.box((-0.75, 3.9, end * 3.4), (0.75, 4.15, end * 6.2), "#5d636b")
    fans = np.array([translation((0, 3.9, z_m)) for z_m in (-1.7, 0, 1.7)])
    return mesh.box((-0.6, 0, -0.6), (0.6, 0.12, 0.6), _STEEL, fans).build()


def _coach(half_m: float) -> Mesh:
    mesh = _shell(half_m, _CREAM, nose_m=0)
    _side_panel(mesh, (-half_m, half_m), (1.0, 1.95), _RED, 0.02)
    edges_m = np.linspace(2.3 - half_m, half_m - 2.3, round(half_m) - 1)
    for z0_m, z1_m in pairwise(edges_m):
        _side_panel(mesh, (z0_m + 0.22, z1_m - 0.22), (2.25, 3.1), _GLASS, 0.02)
    for end in (-1, 1):
        _side_panel(
            mesh, (end * (half_m - 1.7), end * (half_m - 0.6)), (1.05, 3.25), "#8f2a25", 0.04
        )
        _side_panel(mesh, (end * (half_m - 1.45), end * (half_m - 0.85)), (2.3, 3.05), _GLASS, 0.06)
        mesh.box((-0.65, 1.15, end * half_m), (0.65, 3.3, end * (half_m + 0.35)), _STEEL)
        mesh.box((-0.6, 3.9, end * 3.5), (0.6, 4.05, end * 5.5), "#7b8189")
    return mesh.build()


def _bogie() -> Mesh:
    mesh = MeshBuilder().box((-1.0, 0.38, -1.5), (1.0, 0.66, 1.5), "#1f2226")
    angles = np.linspace(0, 2 * np.pi, 13)
    for z_m in (-1.2, 1.2):
        rim = np.column_stack(
            [np.full(13, 0.82), 0.46 + 0.46 * np.cos(angles), 0.46 * np.sin(angles)]
        )
        rim[:, 2] += z_m
        disc = np.array([[(0.82, 0.46, z_m), *rim[i : i + 3]] for i in range(0, 12, 2)])
        mesh.quads([disc, disc[:, ::-1] * (-1, 1, 1)], "#5b5f66")
        mesh.mirrored_box((1.0, 0.34, z_m - 0.16), (1.08, 0.6, z_m + 0.16), "#c9a227")
    return mesh.build()
