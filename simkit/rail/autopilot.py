"""Drives a train ahead with its own throttle and service brake, from stop to stop."""

import math
from bisect import bisect_right
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from simkit import errors
from simkit.rail.ceiling import ceiling, survey
from simkit.rail.stock import RollingStock
from simkit.rail.track import Track

if TYPE_CHECKING:
    from simkit.rail.train import Train

DWELL_S = 20.0
ARRIVED_M = 0.3
MAX_OVERSPEEDS = 1000
_BRAKE_SHARE = 0.8  # The rest is kept for corrections.
_MARGIN = 0.995  # Of the limit.
TOLERANCE_MPS = 0.1
_CRAWL_MPS = 1.0  # Onto a descent that the brakes cannot hold, and the most that a stop forgives.
_BLOCK_M, _STEP_M = 4000.0, 10.0


class Overspeed(NamedTuple):
    """A stretch that was run too fast, and its worst moment. A missed stop has a limit of 0."""

    from_m: float
    to_m: float
    limit_mps: float
    speed_mps: float


class _Plan:
    """The ceiling over one block of the line. It depends on nothing but its arguments."""

    def __init__(self, stock: RollingStock, track: Track, block: int, stop_m: float) -> None:
        self.key = block, stop_m
        from_m = min(block * _BLOCK_M, stop_m - _STEP_M)
        sight_m = 4 * _BLOCK_M + stock.max_speed_mps**2 / stock.planned_braking_mps2
        line = survey(stock, track, max(from_m, 0.0), min(from_m + sight_m, stop_m), _STEP_M, ())
        aims = line._replace(limits_mps=line.limits_mps * _MARGIN)
        energies = ceiling(stock, aims, [stop_m], _BRAKE_SHARE)
        crawl = min(_CRAWL_MPS, aims.limits_mps.min()) ** 2 / 2
        energies[:-1] = np.maximum(energies[:-1], crawl)
        self.chainages_m, self.energies = line.chainages_m.tolist(), energies.tolist()
        self.limits_mps = line.limits_mps.tolist()
        # Where braking may ease. The train must not cut these corners of the ceiling.
        slopes = np.diff(energies) / np.diff(line.chainages_m)
        corners = np.flatnonzero(np.diff(slopes) > 0.02) + 1
        self.corners_m = line.chainages_m[corners].tolist()

    def step_at(self, chainage_m: float) -> int:
        return min(bisect_right(self.chainages_m, chainage_m), len(self.limits_mps)) - 1

    def energy_at(self, chainage_m: float) -> float:
        n = self.step_at(chainage_m)
        (from_m, to_m), (first, last) = self.chainages_m[n : n + 2], self.energies[n : n + 2]
        return first + (last - first) * min((chainage_m - from_m) / (to_m - from_m), 1.0)


class Autopilot:
    """Aims at the ceiling a few seconds ahead, which leaves the brakes time to build."""

    def __init__(self, train: "Train") -> None:
        self._train = train
        self._served_m = 0.0  # Stations up to here are done with.
        self._wait_s = 0.0
        self._speeding = False
        self.overspeeds: deque[Overspeed] = deque(maxlen=MAX_OVERSPEEDS)
        self._plan: _Plan | None = None

    @property
    def state(self) -> dict[str, Any]:
        return {
            "served_m": self._served_m,
            "wait_s": self._wait_s,
            "speeding": self._speeding,
            "overspeeds": [list(report) for report in self.overspeeds],
        }

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        rows = errors.instance("overspeeds", state["overspeeds"], list)
        reports = (Overspeed(*errors.vector("overspeeds", row, 4).tolist()) for row in rows)
        self._served_m, self._wait_s, self._speeding, self.overspeeds = (
            errors.within("served_m", state["served_m"], 0),
            errors.within("wait_s", state["wait_s"], 0, DWELL_S),
            errors.instance("speeding", state["speeding"], bool),
            deque(reports, MAX_OVERSPEEDS),
        )

    def start_here(self) -> None:
        self._served_m, self._wait_s, self._speeding = (
            self._train.chainage_m + ARRIVED_M,
            0.0,
            False,
        )

    def levers(self, dt_s: float) -> tuple[float, float]:
        """Throttle and brake for the next tick."""
        train, stock = self._train, self._train.stock
        speed_mps, stop_m = train.speed_mps, self._stop_m()
        near = stop_m - train.chainage_m <= ARRIVED_M
        if near and speed_mps == 0 and self._served_m < stop_m:
            self._served_m, self._wait_s = stop_m, DWELL_S
        self._wait_s = max(self._wait_s - dt_s, 0.0)
        arrived = train.chainage_m >= stop_m or (near and speed_mps == 0)
        if arrived or self._wait_s or speed_mps < 0 or train.stalled:
            return 0.0, 1.0

        # A descent is met early, because the brake cannot be there at once.
        soon_m = train.chainage_m + speed_mps * stock.brake_build_s / 2
        load_mps2 = min(sum(train.loads_mps2(at_m)) for at_m in (train.chainage_m, soon_m))
        needed_mps2 = self._wanted_mps2(stop_m, dt_s) + load_mps2
        if needed_mps2 < 0:
            return 0.0, min(-needed_mps2 / stock.brake_mps2, 1.0)
        needed_n = needed_mps2 * stock.inertia_kg
        return needed_n / max(float(stock.tractive_effort_n(speed_mps)), needed_n, 1e-9), 0.0

    def watch(self, chainage_m: float, speed_mps: float) -> None:
        """Record what a tick has led to, before any buffer stops the train."""
        stop_m = self._stop_m()
        plan = self._plan_to(stop_m)
        limit_mps = plan.limits_mps[max(plan.step_at(chainage_m), 0)]
        speeding = abs(speed_mps) > limit_mps + TOLERANCE_MPS
        if speeding:
            report = Overspeed(chainage_m, chainage_m, limit_mps, abs(speed_mps))
            if self._speeding and self.overspeeds:
                before = self.overspeeds.pop()
                worst = max(before, report, key=lambda r: r.speed_mps - r.limit_mps)
                report = worst._replace(from_m=before.from_m, to_m=chainage_m)
            self.overspeeds.append(report)
        self._speeding = speeding
        if chainage_m >= stop_m and (speed_mps > _CRAWL_MPS or chainage_m > stop_m + 1):
            self.overspeeds.append(Overspeed(stop_m, stop_m, 0.0, speed_mps))
            self._served_m, self._speeding = stop_m, False

    def _wanted_mps2(self, stop_m: float, dt_s: float) -> float:
        """The greatest steady acceleration that stays under the ceiling as far as is looked."""
        train, plan = self._train, self._plan_to(stop_m)
        here_m, energy = train.chainage_m, train.speed_mps**2 / 2
        reach_m = max(train.speed_mps * (train.stock.brake_build_s + 1 + dt_s), ARRIVED_M)
        if here_m + reach_m >= stop_m:
            wanted_mps2, reach_m = -energy / (stop_m - here_m), stop_m - here_m
        else:
            wanted_mps2 = (plan.energy_at(here_m + reach_m) - energy) / reach_m
        first, last = (bisect_right(plan.corners_m, m) for m in (here_m, here_m + reach_m))
        for at_m in plan.corners_m[first:last]:
            wanted_mps2 = min(wanted_mps2, (plan.energy_at(at_m) - energy) / (at_m - here_m))
        # Already too fast, it must not wait for a higher limit to come.
        excess = energy - plan.energy_at(here_m) / _MARGIN**2
        if excess > 0:
            return -math.inf if excess > train.speed_mps else min(wanted_mps2, 0.0)
        return wanted_mps2

    def _stop_m(self) -> float:
        station = self._train.track.station_after(self._served_m)
        return station.chainage_m if station else self._train.track.length_m

    def _plan_to(self, stop_m: float) -> _Plan:
        train = self._train
        key = int(train.chainage_m // _BLOCK_M), stop_m
        if self._plan is None or self._plan.key != key:
            self._plan = _Plan(train.stock, train.track, *key)
        return self._plan
