"""The entities of a train (cars, bogies and cameras), and how they sit on the track."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import njit

from simkit import errors
from simkit.rail import models
from simkit.rail.cab import EYE_M, cab_mesh
from simkit.rail.geometry import RAIL_SPACING_M, mean_between
from simkit.rail.stock import RollingStock
from simkit.rail.track import Track
from simkit.scene import Camera, Entity, MeshRenderer
from simkit.scene.table import Rows
from simkit.scene.tree import rows_of
from simkit.space.transforms import Floats, looking, write_looking


class Cars:
    """The children of `train` that follow the track. Each car has two of the `bogies`."""

    def __init__(
        self,
        train: Entity,
        stock: RollingStock,
        mount: Entity,
        cars: list[Entity],
        bogies: list[Entity],
    ) -> None:
        if (len(cars), len(bogies)) != (count := len(stock.car_lengths_m), 2 * count):
            raise errors.SimkitError(f"{stock!r} needs {count} cars and {2 * count} bogies")
        self.train, self.stock, self._parts = (
            train,
            stock,
            {"mount": mount, "cars": cars, "bogies": bogies},
        )
        self._rows = train.row, mount.row, rows_of(cars), rows_of(bogies)
        behind_front_m, ahead_m = [0.0], 0.0
        for length_m in stock.car_lengths_m:
            inset_m = models.bogie_inset_m(length_m)
            behind_front_m += [ahead_m + inset_m, ahead_m + length_m - inset_m]
            ahead_m += length_m
        self._behind_front_m = np.array(behind_front_m)

    def saved_state(self) -> dict[str, Any]:
        return {"train": self.train, "stock": self.stock, **self._parts}

    def place(self, track: Track, front_m: float) -> None:
        chainages_m = front_m - self._behind_front_m
        poses, table = track.poses_unchecked(chainages_m), self.train.scene.table
        cant_sine = mean_between(track.cant_table, chainages_m[1], chainages_m[1]) / RAIL_SPACING_M
        _place_cars(
            poses, cant_sine, *self._rows, np.empty((2, 3)), table.position_m, table.rotation
        )


def spawn_cars(train: Entity, stock: RollingStock) -> Cars:
    world, look, lengths_m = train.scene, models.LOOKS[stock.look], stock.car_lengths_m
    mesh_of, bogie = cache(look.mesh), models.bogie()  # Like cars share a mesh.
    meshes = [mesh_of(look.kind(n, len(lengths_m)), each_m) for n, each_m in enumerate(lengths_m)]
    cars = [world.spawn(look.name(n), MeshRenderer(m), parent=train) for n, m in enumerate(meshes)]
    bogies = [world.spawn("bogie", MeshRenderer(bogie), parent=train) for _ in 2 * cars]

    at_m = (0, 2.2, look.cab_behind_nose_m - lengths_m[0] / 2)
    interior = MeshRenderer(cab_mesh(look.desk_color))
    desk = world.spawn("cab interior", interior, parent=cars[0], position_m=at_m)
    cab = Camera(near_m=0.1, probe_distance_m=0.7)
    world.spawn("cab", cab, parent=desk, position_m=EYE_M, rotation=looking((0, -0.17, -1)))
    mount = world.spawn("chase mount", parent=train)
    chase = Camera(fov_deg=50, near_m=0.5, probe_distance_m=12.0)
    ahead = looking(np.subtract(look.chase_target_m, look.chase_eye_m))
    world.spawn("chase", chase, parent=mount, position_m=look.chase_eye_m, rotation=ahead)
    return Cars(train, stock, mount, cars, bogies)


@njit(cache=True)
def _place_cars(
    poses: Floats,
    cant_sine: float,
    root: int,
    mount: int,
    cars: Rows,
    bogies: Rows,
    scratch: Floats,
    position_m: Floats,
    rotation: Floats,
) -> None:
    """`poses` are the front's and then each bogie's. A car is the chord between its two bogies."""
    forward, up = scratch[0], scratch[1]
    for axis in range(3):
        position_m[root, axis] = poses[0, axis, 3]
    for n in range(len(bogies)):
        for axis in range(3):
            position_m[bogies[n], axis] = poses[n + 1, axis, 3] - poses[0, axis, 3]
            forward[axis], up[axis] = -poses[n + 1, axis, 2], poses[n + 1, axis, 1]
        write_looking(forward, up, rotation[bogies[n]])
    for n in range(len(cars)):
        for axis in range(3):
            lead_m, trail_m = position_m[bogies[2 * n], axis], position_m[bogies[2 * n + 1], axis]
            position_m[cars[n], axis], forward[axis] = (lead_m + trail_m) / 2, lead_m - trail_m
            up[axis] = poses[2 * n + 1, axis, 1] + poses[2 * n + 2, axis, 1]
        write_looking(forward, up, rotation[cars[n]])
    # The chase camera rides with the first car but does not lean, so that the car is seen to.
    cant_cosine = math.sqrt(1 - cant_sine * cant_sine)
    for axis in range(3):
        position_m[mount, axis] = position_m[cars[0], axis]
        forward[axis] = position_m[bogies[0], axis] - position_m[bogies[1], axis]
        up[axis] = poses[1, axis, 1] * cant_cosine + poses[1, axis, 0] * cant_sine
    write_looking(forward, up, rotation[mount])
