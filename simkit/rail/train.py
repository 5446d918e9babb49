"""A train: its controls, its motion along the track, and the entities that it moves."""

import math
from typing import Any, Self

import numpy as np

from simkit import errors
from simkit.rail.autopilot import ARRIVED_M, Autopilot, Overspeed
from simkit.rail.cars import Cars, spawn_cars
from simkit.rail.ceiling import limits_under
from simkit.rail.geometry import mean_between
from simkit.rail.stock import MAX_SPEED_MPS, RollingStock, as_stock
from simkit.rail.track import LEAD_IN_M, Station, Track
from simkit.scene import Scene, Tick
from simkit.space.transforms import Floats


class Train:
    """A component on a root entity, which marks the train's front and carries its cars.

    A new train is parked, on any gradient, until a control or its speed is first set. Moving the
    throttle, brake or reverser takes over from the autopilot.
    """

    def __init__(
        self,
        world: Scene,
        track: Track,
        stock: RollingStock | str | None = None,
        chainage_m: float = 0.0,
        name: str = "train",
    ) -> None:
        self._put_on(track, stock)
        self._home_m = self._checked_chainage(chainage_m)

        self.entity = world.spawn(name, self)
        self.entity.in_render_frame = False  # Also on a globe, the track gives world poses.
        self._cars = spawn_cars(self.entity, self._stock)
        world.add_system(drive_trains)
        self.reset()

    def _put_on(self, track: Track, stock: RollingStock | str | None) -> None:
        self._track, self._stock = errors.instance("track", track, Track), as_stock(stock)
        self._first_m = max(self._stock.length_m - LEAD_IN_M, 0.0)
        if self._first_m > track.length_m:
            raise errors.SimkitError(
                f"a train {self._stock.length_m:,.0f} m long does not fit on a line of "
                f"{track.length_m:,.0f} m and the {LEAD_IN_M:.0f} m of rails before it"
            )

    def reset(self) -> None:
        """Park the train where it was first put."""
        self._speed_mps = self._throttle = self._brake = self._applied_mps2 = 0.0
        self._reverser, self._parked, self._emergency, self._autopilot = 1, True, False, False
        self._pilot = Autopilot(self)
        self.move_to(self._home_m)

    @property
    def track(self) -> Track:
        return self._track

    @property
    def stock(self) -> RollingStock:
        return self._stock

    @property
    def throttle(self) -> float:
        """The share of full tractive effort, 0 to 1."""
        return self._throttle

    @throttle.setter
    def throttle(self, throttle: float) -> None:
        self._throttle = errors.within("throttle", throttle, 0, 1)
        self._parked = self._autopilot = False

    @property
    def brake(self) -> float:
        """The share of the full service brake that is asked for, 0 to 1."""
        return self._brake

    @brake.setter
    def brake(self, brake: float) -> None:
        self._brake = errors.within("brake", brake, 0, 1)
        self._parked = self._autopilot = False

    @property
    def emergency(self) -> bool:
        """While True, power is cut and the emergency brake is on."""
        return self._emergency

    @emergency.setter
    def emergency(self, on: bool) -> None:
        self._emergency = errors.instance("emergency", on, bool)

    @property
    def reverser(self) -> int:
        """Which way the throttle pulls: 1 forwards, 0 neither, -1 backwards."""
        return self._reverser

    @reverser.setter
    def reverser(self, reverser: int) -> None:
        self._reverser, self._autopilot = errors.integer("reverser", reverser, -1, 1), False

    @property
    def autopilot(self) -> bool:
        """While True, the train drives itself to the end of the line, calling at each station."""
        return self._autopilot

    @autopilot.setter
    def autopilot(self, on: bool) -> None:
        if errors.instance("autopilot", on, bool) and not self._autopilot:
            self._reverser, self._parked = 1, False
            self._pilot.start_here()
        self._autopilot = on

    @property
    def overspeeds(self) -> tuple[Overspeed, ...]:
        """Where the autopilot could not keep to a limit or make a stop."""
        return tuple(self._pilot.overspeeds)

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

    @property
    def limit_mps(self) -> float:
        """The lowest limit under any part of the train, or its own top speed."""
        return float(limits_under(self._stock, self._track, np.array([self._chainage_m]))[0])

    @property
    def next_station(self) -> Station | None:
        """The station at which the train stands, or else the first one ahead."""
        return self._track.station_after(self._chainage_m - 2 * ARRIVED_M)

    @property
    def stalled(self) -> bool:
        """Whether the train stands where full power cannot move it ahead."""
        if self._speed_mps:
            return False
        pull_mps2 = float(self._stock.tractive_effort_n(0.0)) / self._stock.inertia_kg
        return pull_mps2 <= sum(self.loads_mps2(self._chainage_m))

    def loads_mps2(self, front_m: float) -> tuple[float, float]:
        """Gravity, which pulls backwards uphill; and resistance, which opposes any motion."""
        stock, rear_m = self._stock, front_m - self._stock.averaged_over_m
        gradient = mean_between(self._track.gradient_table, rear_m, front_m)
        sharpness = mean_between(self._track.sharpness_table, rear_m, front_m)
        curves_mps2 = stock.gravity_mps2 * stock.curve_resistance_m * sharpness
        running_mps2 = stock.resistance_n(abs(self._speed_mps)) / stock.inertia_kg
        return stock.gravity_mps2 * gradient, running_mps2 + curves_mps2

    def move_to(self, chainage_m: float) -> None:
        """Put the train elsewhere at its present speed. For the focus, use `sim.teleport`."""
        self._chainage_m = self._checked_chainage(chainage_m)
        self._pilot.start_here()
        self._cars.place(self._track, self._chainage_m)

    def step(self, dt_s: float) -> None:
        if self._parked:
            return
        if self._autopilot:
            self._throttle, self._brake = self._pilot.levers(dt_s)
        self._build_brake(dt_s)
        speed_mps = self._next_speed_mps(dt_s)
        free_m = self._chainage_m + (self._speed_mps + speed_mps) / 2 * dt_s
        if self._autopilot:
            self._pilot.watch(free_m, speed_mps)
        chainage_m = min(max(free_m, self._first_m), self._track.length_m)
        self._speed_mps = speed_mps if chainage_m == free_m else 0.0  # The buffers.
        if chainage_m != self._chainage_m:
            self._chainage_m = chainage_m
            self._cars.place(self._track, chainage_m)

    def _build_brake(self, dt_s: float) -> None:
        """The brake follows its handle at a steady rate. At a stand it holds at once."""
        stock, applied_mps2 = self._stock, self._applied_mps2
        asked_mps2, rate_mps2 = self._brake * stock.brake_mps2, stock.brake_mps2
        if self._emergency:
            asked_mps2 = max(stock.emergency_brake_mps2, stock.brake_mps2)
            rate_mps2 = 2 * asked_mps2
        most_mps2 = rate_mps2 * dt_s / max(stock.brake_build_s, 1e-9)
        highest_mps2 = applied_mps2 + most_mps2 if self._speed_mps else math.inf
        self._applied_mps2 = min(max(asked_mps2, applied_mps2 - most_mps2), highest_mps2)

    def _next_speed_mps(self, dt_s: float) -> float:
        stock, speed_mps, way = self._stock, self._speed_mps, self._reverser
        gravity_mps2, drag_mps2 = self.loads_mps2(self._chainage_m + speed_mps * dt_s / 2)
        if self._applied_mps2:
            drag_mps2 += float(stock.braking_mps2(self._applied_mps2, abs(speed_mps)))
        pushed_mps = speed_mps - gravity_mps2 * dt_s
        if self._throttle and not self._emergency:
            pull_mps2 = float(stock.tractive_effort_n(abs(speed_mps))) / stock.inertia_kg
            room_mps = stock.max_speed_mps + drag_mps2 * dt_s - way * pushed_mps
            pushed_mps += way * min(self._throttle * pull_mps2 * dt_s, max(room_mps, 0.0))
        # Brakes and resistance only take speed away, so they can stop a train but not reverse it.
        left_mps = abs(pushed_mps) - drag_mps2 * dt_s
        if left_mps <= 0 or pushed_mps * speed_mps < 0:
            return 0.0
        return math.copysign(min(left_mps, MAX_SPEED_MPS), pushed_mps)

    def saved_state(self) -> dict[str, Any]:
        own = {name: getattr(self, f"_{name}") for name in self._state_checks()}
        return {"track": self._track, "cars": self._cars, "state": own | self._pilot.state}

    @classmethod
    def from_saved(cls, track: Track, cars: Cars, state: dict[str, Any]) -> Self:
        """The train whose entities are already in place."""
        train = cls.__new__(cls)
        train._put_on(track, cars.stock)
        train.entity, train._cars, train._pilot = cars.train, cars, Autopilot(train)
        checks = train._state_checks()
        if state.keys() != (keys := checks | train._pilot.state).keys():
            raise errors.SimkitError(f"a train's state must have the keys {', '.join(keys)}")
        for name, (check, *bounds) in checks.items():
            setattr(train, f"_{name}", check(name, state[name], *bounds))
        train._pilot.state = state
        return train

    def _state_checks(self) -> dict[str, tuple[Any, ...]]:
        on_the_line = errors.within, self._first_m, self._track.length_m
        return {
            **dict.fromkeys(("chainage_m", "home_m"), on_the_line),
            **dict.fromkeys(("throttle", "brake"), (errors.within, 0, 1)),
            **dict.fromkeys(("parked", "emergency", "autopilot"), (errors.instance, bool)),
            "speed_mps": (errors.within, -MAX_SPEED_MPS, MAX_SPEED_MPS),
            "applied_mps2": (errors.within, 0),
            "reverser": (errors.integer, -1, 1),
        }

    def _checked_chainage(self, chainage_m: float) -> float:
        return max(errors.within("chainage_m", chainage_m, 0, self._track.length_m), self._first_m)

    def __repr__(self) -> str:
        where = f"{self._chainage_m / 1000:,.3f} km"
        return f"Train({self.entity.name!r} at {where}, {self._speed_mps * 3.6:.0f} km/h)"


def drive_trains(tick: Tick) -> None:
    for _, train in tick.stepped(Train):
        train.step(tick.dt_s)
