"""A train: its controls, its motion along the track, and the entities that it moves."""

import math

import numpy as np
from numba import njit

from simkit import errors
from simkit.rail import models
from simkit.rail.stock import GRAVITY_MPS2, RollingStock
from simkit.rail.track import LEAD_IN_M, MAX_SPEED_MPS, Track
from simkit.scene import Scene, Tick
from simkit.scene.table import Rows
from simkit.scene.tree import rows_of
from simkit.space.transforms import Floats, write_looking


class Train:
    """A component on a root entity, which marks the train's front and carries its cars.

    A new train is parked, on any gradient, until its throttle, brake or speed is first set.
    """

    def __init__(
        self,
        world: Scene,
        track: Track,
        stock: RollingStock | None = None,
        chainage_m: float = 0.0,
        name: str = "train",
    ) -> None:
        self.track = errors.instance("track", track, Track)
        self.stock = errors.instance("stock", stock or RollingStock(), RollingStock)
        self._home_m = self._checked_chainage(chainage_m)

        self.entity = world.spawn(name, self)
        cars, bogies, behind_front_m = models.spawn_cars(self.entity, self.stock)
        self._car_rows, self._bogie_rows = rows_of(cars), rows_of(bogies)
        self._behind_front_m = np.append(0.0, behind_front_m)
        world.add_system(drive_trains)
        self.reset()

    def reset(self) -> None:
        """Park the train where it was first put."""
        self._speed_mps = self._throttle = self._brake = 0.0
        self._reverser, self._parked = 1, True
        self.move_to(self._home_m)

    @property
    def throttle(self) -> float:
        """The share of full tractive effort, 0 to 1."""
        return self._throttle

    @throttle.setter
    def throttle(self, throttle: float) -> None:
        self._throttle, self._parked = errors.within("throttle", throttle, 0, 1), False

    @property
    def brake(self) -> float:
        """The share of full braking, 0 to 1."""
        return self._brake

    @brake.setter
    def brake(self, brake: float) -> None:
        self._brake, self._parked = errors.within("brake", brake, 0, 1), False

    @property
    def reverser(self) -> int:
        """Which way the throttle pulls: 1 forwards, 0 neither, -1 backwards."""
        return self._reverser

    @reverser.setter
    def reverser(self, reverser: int) -> None:
        self._reverser = errors.integer("reverser", reverser, -1, 1)

    @property
    def speed_mps(self) -> float:
        """Negative while the chainage falls."""
        return self._speed_mps

    @speed_mps.setter
    def speed_mps(self, speed_mps: float) -> None:
        self._speed_mps = errors.within("speed_mps", speed_mps, -MAX_SPEED_MPS, MAX_SPEED_MPS)
        self._parked = False

    @property
    def chainage_m(self) -> float:
        """How far along the track the front is."""
        return self._chainage_m

    @property
    def position_m(self) -> Floats:
        """The front, on top of the rails, in world coordinates."""
        return self.entity.position_m

    def move_to(self, chainage_m: float) -> None:
        """Put the train elsewhere at its present speed. For the focus, use `sim.teleport`."""
        self._chainage_m = self._checked_chainage(chainage_m)
        self._place()

    def step(self, dt_s: float) -> None:
        if self._parked:
            return
        speed_mps = self._next_speed_mps(dt_s)
        free_m = self._chainage_m + (self._speed_mps + speed_mps) / 2 * dt_s
        chainage_m = min(max(free_m, self._first_chainage_m), self.track.length_m)
        self._speed_mps = speed_mps if chainage_m == free_m else 0.0  # The buffers.
        if chainage_m != self._chainage_m:
            self._chainage_m = chainage_m
            self._place()

    def _next_speed_mps(self, dt_s: float) -> float:
        stock, front_m, speed_mps = self.stock, self._chainage_m, self._speed_mps
        inertia_kg = stock.mass_kg * stock.rotating_mass_factor
        gradient = self.track.mean_gradient(front_m - stock.length_m, front_m)
        pull_n = self._reverser * self._throttle * stock.tractive_effort_n(abs(speed_mps))
        pushed_mps = (
            speed_mps + (pull_n - stock.mass_kg * GRAVITY_MPS2 * gradient) / inertia_kg * dt_s
        )
        # Brakes and resistance only take speed away, so they can stop a train but not reverse it.
        drag_mps2 = self._brake * stock.brake_mps2 + stock.resistance_n(abs(speed_mps)) / inertia_kg
        left_mps = abs(pushed_mps) - drag_mps2 * dt_s
        return math.copysign(left_mps, pushed_mps) if left_mps > 0 else 0.0

    @property
    def _first_chainage_m(self) -> float:
        return max(self.stock.length_m - LEAD_IN_M, 0.0)

    def _checked_chainage(self, chainage_m: float) -> float:
        on_line_m = errors.within("chainage_m", chainage_m, 0, self.track.length_m)
        return max(on_line_m, self._first_chainage_m)

    def _place(self) -> None:
        poses = self.track.poses_unchecked(self._chainage_m - self._behind_front_m)
        table = self.entity.scene.table
        rows = self.entity.row, self._car_rows, self._bogie_rows
        _place_cars(poses, *rows, np.empty((2, 3)), table.position_m, table.rotation)

    def __repr__(self) -> str:
        where = f"{self._chainage_m / 1000:,.3f} km"
        return f"Train({self.entity.name!r} at {where}, {self._speed_mps * 3.6:.0f} km/h)"


def drive_trains(tick: Tick) -> None:
    for _, train in tick.stepped(Train):
        train.step(tick.dt_s)


@njit(cache=True)
def _place_cars(
    poses: Floats,
    root: int,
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
