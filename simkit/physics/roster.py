"""The roster: a scene's bodies and joints, as arrays that last until one of them changes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simkit.physics.body import Body
from simkit.physics.joint import Joint, body_above
from simkit.physics.rapier import BodySpec, JointSpec
from simkit.scene import Collider, Entity, Scene
from simkit.scene.tree import rows_of
from simkit.space.transforms import decompose

NEAR_M = 8.0  # What is farther than this from every dynamic body cannot touch one in this tick.


class Vehicles(NamedTuple):
    """What moves bodies about without having a Body, as the cars of a train do."""

    specs: Mapping[Entity, BodySpec]
    # Bodies on the layer of a vehicle, and whether they ride it. Riders stay in the engine
    # together, and need no ground.
    loads: Mapping[Entity, tuple[Entity, bool]]


class Roster:
    """Each array has a *place* for each active Body of `world`, and for each of the `vehicles`."""

    def __init__(self, world: Scene, vehicles: Vehicles) -> None:
        bodies, table = world.having(Body), world.table
        everyone = [e for e in {**bodies, **vehicles.specs} if e in world]
        self._lineage = np.unique(rows_of(e for own in everyone for e in (own, *own.ancestors())))
        self._world, active = world, table.whole_trees(np.ones(table.count, bool))
        self.entities = [entity for entity in everyone if active[entity.row]]
        places = {entity: n for n, entity in enumerate(self.entities)}
        # What an engine knows each by: its Body, or for a vehicle the entity itself.
        self.members: list[Any] = [bodies.get(entity, entity) for entity in places]
        self.rows, self.frames = rows_of(places), [entity.vantage.frame for entity in places]
        self.spawned_at = np.array([entity.spawned_at for entity in places], np.int64)
        self.newest = self.spawned_at.max(initial=0)
        self.specs = [bodies[e].spec(e) if e in bodies else vehicles.specs[e] for e in places]
        is_dynamic = np.array([spec.kind == "dynamic" for spec in self.specs], bool)
        self.dynamic, self.driven = np.flatnonzero(is_dynamic), np.flatnonzero(~is_dynamic)
        self.reach_m = np.array([spec.bounds_m[-1] for spec in self.specs])
        # The kinematic bodies that have a velocity of their own, by their number among the driven.
        self.self_moving = {
            k: body
            for k, n in enumerate(self.driven)
            if (body := bodies.get(self.entities[n])) and body.kind == "kinematic"
            if body.motion.any()
        }

        self.joints: list[JointSpec] = []  # With places for slots.
        for entity, joint in world.having(Joint).items():
            holder = body_above(entity)
            if holder in places and joint.to in places and joint.to is not holder:
                self.joints.append(joint.spec(entity, holder, (places[holder], places[joint.to])))
        ties, self.grounded = [joint.slots for joint in self.joints], is_dynamic
        for load, (vehicle, rides) in vehicles.loads.items():
            if load in places and vehicle in places:
                n, m = places[load], places[vehicle]
                self.specs[n] = self.specs[n]._replace(layer=self.specs[m].layer)
                if rides:
                    ties.append((n, m))
                    self.grounded[n] = False
        self.groups = groups(len(places), ties)
        self._made_from, self._checked_at = self._stamp(), (-1, -1)

    @property
    def is_stale(self) -> bool:
        """Whether a body or a joint has come, gone or been edited since it was drawn up."""
        now = self._world.table.revision, self._world.table.changes
        if now != self._checked_at and self._made_from == self._stamp():
            self._checked_at = now
        return now != self._checked_at

    def _stamp(self) -> tuple[Any, ...]:
        table, rows = self._world.table, self._lineage
        columns = table.scale, table.active, table.in_render_frame
        shown = [column.take(rows, axis=0).tobytes() for column in columns]
        return table.revision, len(self._world.having(Collider)), shown


def let_go(world: Scene, anchor: type) -> None:
    """Hang each dynamic body straight from its frame, and take bodies out of render coordinates.

    Otherwise its parent, or the next move of a georeference, would carry it off. A component of
    the type `anchor` prevents that too, but would fight the engine over a dynamic body.
    """
    globe = world.globe.entity if world.globe else world
    for entity, body in world.having(Body).items():
        if body.kind == "dynamic":
            entity.remove(anchor)
        elif entity.get(anchor):
            continue
        vantage, parent = entity.vantage, entity.parent
        is_held = body.kind == "dynamic" or (body.kind == "fixed" and parent is globe)
        if entity.in_render_frame if parent is vantage.frame else is_held:
            position_m, rotation, scale = decompose(entity.pose_from(vantage))
            entity.put(vantage, position_m, rotation)
            entity.scale = scale


def groups(count: int, pairs: list[tuple[int, int]]) -> Any:
    """A label for each place, which those that are tied together share."""
    if not pairs:
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph  # Slow to import, and most worlds have no joint.

    links = coo_array((np.ones(len(pairs)), tuple(np.transpose(pairs))), (count, count))
    return csgraph.connected_components(links, directed=False)[1]
