"""Colliders, and the events that say when they meet and part."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simkit import errors
from simkit.scene.entity import Entity
from simkit.scene.sweeps import NEVER, contacts
from simkit.scene.systems import Tick
from simkit.scene.tree import Scene, rows_of
from simkit.space import SimBox

HISTORY_LENGTH = 100


class Collision(NamedTuple):
    kind: str  # "enter" or "exit".
    other: Entity
    time_s: float  # The moment within the tick.


@dataclass
class Collider:
    """A sphere of `radius_m` or a box of `size_m`, which turns and scales with its entity.

    It reports and does not push. `events` are those of the last tick, `history` the last hundred.
    """

    radius_m: float | None = None
    size_m: tuple[float, float, float] | None = None
    touching: tuple[Entity, ...] = field(default=(), init=False, repr=False)
    events: tuple[Collision, ...] = field(default=(), init=False, repr=False)
    history: tuple[Collision, ...] = field(default=(), init=False, repr=False)

    def __post_init__(self) -> None:
        if (self.radius_m is None) == (self.size_m is None):
            raise errors.SimkitError(
                "a Collider takes either radius_m, for a sphere, or size_m=(x, y, z), for a box"
            )
        if self.size_m is None:
            self.radius_m = errors.positive("radius_m", self.radius_m)
        else:
            x, y, z = (errors.within("size_m", s, 0) for s in errors.vector("size_m", self.size_m))
            self.size_m = x, y, z


class Sweep:
    """Made before a tick's systems run and finished after, it tests all the way in between.

    It ignores the SimBox, because a fast ship crosses many boxes in one tick.
    """

    def __init__(self, world: Scene) -> None:
        self._entities = list(world.having(Collider))
        self._rows = rows_of(self._entities)
        self._start_m = world.world_from(self._rows)[:, :3, 3]

    def finish(self, tick: Tick) -> None:
        """Bring every Collider's `touching`, `events` and `history` up to date."""
        met = self._meetings(tick)
        colliders = tick.world.having(Collider)
        busy = [entity for entity, c in colliders.items() if c.touching or c.events]
        for entity in dict.fromkeys([*busy, *met]):
            _report(colliders[entity], met.get(entity, {}), tick)

    def _meetings(self, tick: Tick) -> dict[Entity, dict[Entity, tuple[float, float]]]:
        world = tick.world
        entities = list(world.having(Collider))
        rows = self._rows if entities == self._entities else rows_of(entities)
        active = world.present(SimBox(size_m=(1e300,) * 3), tick.focus)[rows]
        rows, colliders = rows[active], world.having(Collider).values()
        if len(rows) < 2:
            return {}
        radius_m = np.array([collider.radius_m or 0.0 for collider in colliders])[active]
        sides_m = itertools.chain.from_iterable([c.size_m or (0.0, 0.0, 0.0) for c in colliders])
        size_m = np.fromiter(sides_m, float, 3 * len(colliders)).reshape(-1, 3)

        world_from_entity = world.world_from(rows)
        edges = np.ascontiguousarray(world_from_entity[:, :3, :3].transpose(0, 2, 1))
        scale = np.sqrt(np.einsum("nki,nki->nk", edges, edges))
        end_m = np.ascontiguousarray(world_from_entity[:, :3, 3])
        start_m = np.empty((world.table.count, 3))
        start_m[rows] = end_m  # For those that were added during the tick.
        start_m[self._rows] = self._start_m
        largest = np.maximum(np.maximum(scale[:, 0], scale[:, 1]), scale[:, 2])
        shapes = edges / scale[..., None], size_m[active] * scale / 2, radius_m * largest

        met: dict[Entity, dict[Entity, tuple[float, float]]] = {}
        for a, b, first, last in sorted(contacts(start_m[rows], end_m, *shapes)):
            one, other = world.at_row(rows[a]), world.at_row(rows[b])
            met.setdefault(one, {})[other] = met.setdefault(other, {})[one] = first, last
        return met


def _report(collider: Collider, met: dict[Entity, tuple[float, float]], tick: Tick) -> None:
    before = set(collider.touching)
    moments = [("exit", other, 0.0) for other in collider.touching if other not in met]
    for other, (first, last) in met.items():
        if other not in before:
            moments.append(("enter", other, first))
        if last != NEVER:
            moments.append(("exit", other, last))
    if not (moments or collider.events):
        return
    events = (Collision(kind, e, tick.time_s + share * tick.dt_s) for kind, e, share in moments)
    collider.events = tuple(sorted(events, key=lambda event: event.time_s))
    collider.history = (collider.history + collider.events)[-HISTORY_LENGTH:]
    collider.touching = tuple(other for other, (_, last) in met.items() if last == NEVER)
