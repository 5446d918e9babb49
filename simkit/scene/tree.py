"""A scene: the tree of entities, with the components and systems registered on it."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from simkit import errors
from simkit.scene import outline
from simkit.scene.assets import Assets
from simkit.scene.entity import Entity, checked_rotation, checked_scale
from simkit.scene.scenery import Scenery
from simkit.scene.sky import Sky
from simkit.scene.systems import System
from simkit.scene.table import EntityTable, Flags, Rows
from simkit.space import Origin, PointOrigin, SimBox
from simkit.space.transforms import NO_ROTATION, Floats, invert

C = TypeVar("C")


class Scene:
    """Entities, the systems that step them, and the scenery and sky around them."""

    def __init__(self) -> None:
        self.table = EntityTable()
        self.assets = Assets()
        self.component_types: list[type] = []  # The user's own, which files may name.
        self.systems: list[System] = []
        self.scenery: list[Scenery] = []
        self.sky = Sky()
        self.flat = False  # Whether the world frame is taken, so that no globe can make it ECEF.
        # The frame of roots that are `in_render_frame`. A Simulation's box, or a Georeference.
        self.origin: Origin = SimBox()
        self._entities: dict[int, Entity] = {}
        self._components: dict[type, dict[Entity, Any]] = {}
        self._identity = np.eye(4)

    @property
    def entities(self) -> tuple[Entity, ...]:
        return tuple(self._entities.values())

    @property
    def roots(self) -> tuple[Entity, ...]:
        return tuple(entity for entity in self._entities.values() if entity.parent is None)

    def spawn(
        self,
        name: str = "entity",
        *components: Any,
        parent: Entity | None = None,
        position_m: ArrayLike = (0.0, 0.0, 0.0),
        rotation: ArrayLike = NO_ROTATION,
        scale: ArrayLike = 1.0,
        distant: bool = False,
    ) -> Entity:
        """Add an entity with the given components."""
        errors.instance("name", name, str)
        if parent is not None:
            self.require("parent", parent)
        pose = errors.vector("position_m", position_m), checked_rotation(rotation)
        factors = checked_scale(scale)
        table, row = self.table, self.table.add_row()
        entity = self._entities[row] = Entity(self, row, name)
        table.position_m[row], table.rotation[row] = pose
        table.scale[row], table.distant[row] = factors, distant
        # On a globe the world frame is ECEF, which is no place to build in.
        table.in_render_frame[row] = not isinstance(self.origin, PointOrigin)
        entity.set_parent(parent)
        try:
            for component in components:
                entity.add(component)
        except Exception:
            self.remove(entity)
            raise
        return entity

    def remove(self, entity: Entity) -> None:
        """Take an entity and its descendants out of the scene."""
        self.require("entity", entity)
        entity.set_parent(None)
        for member in entity.walk():
            member.active = False
            del self._entities[member.row]
            for holders in self._components.values():
                holders.pop(member, None)

    def find(self, name: str) -> Entity:
        """The first entity of that name."""
        for entity in self._entities.values():
            if entity.name == name:
                return entity
        hint = errors.did_you_mean(name, (entity.name for entity in self.entities))
        raise errors.SimkitError(f"no entity is named {errors.brief(name)}{hint}")

    def at_row(self, row: int) -> Entity:
        return self._entities[row]

    def __contains__(self, entity: object) -> bool:
        return isinstance(entity, Entity) and self._entities.get(entity.row) is entity

    def require(self, name: str, entity: Any) -> Entity:
        if entity not in self:
            raise errors.SimkitError(
                f"{name} must be an entity of this world, not {errors.brief(entity)}"
            )
        return entity

    def attach(self, entity: Entity, component: Any) -> None:
        """A component is any object. If it has `attached(entity)`, that is called first."""
        self.require("entity", entity)
        if isinstance(component, type):
            name = component.__name__
            raise errors.SimkitError(f"{name} is a class; a component is an instance: {name}(...)")
        if hasattr(component, "attached"):
            component.attached(entity)
        self.hold(entity, component)

    def hold(self, entity: Entity, component: Any) -> None:
        """Attach without calling `attached`, as for a component that was saved after that."""
        self._components.setdefault(type(component), {})[entity] = component

    def detach(self, entity: Entity, kind: type[C]) -> C | None:
        return self._components.get(kind, {}).pop(entity, None)

    def register_component(self, kind: type[C]) -> type[C]:
        """Let a class of your own be saved with the world, under its name. Also a decorator."""
        if not isinstance(kind, type):
            raise errors.SimkitError(f"register a component's class, not {errors.brief(kind)}")
        if kind not in self.component_types:
            self.component_types.append(kind)
        return kind

    @property
    def attached_types(self) -> tuple[type, ...]:
        """Every type that has been attached to an entity, in the order of first use."""
        return tuple(self._components)

    def having(self, kind: type[C]) -> Mapping[Entity, C]:
        """Every entity with a component of exactly this type, in the order of attaching."""
        return self._components.get(kind, {})

    def components_of(self, entity: Entity) -> tuple[Any, ...]:
        return tuple(held[entity] for held in self._components.values() if entity in held)

    def add_system(self, system: System) -> System:
        """Call `system(tick)` on every tick, once however often it is added. Also a decorator."""
        if not callable(system):
            raise errors.SimkitError(f"a system is a function of a Tick, not {system!r}")
        if system not in self.systems:
            self.systems.append(system)
        return system

    def world_from(self, rows: Rows) -> Floats:
        """The (n, 4, 4) matrices from the entities at `rows` to the world frame."""
        return self.table.compose(rows, self._identity, self._world_from_render())

    def render_from(self, rows: Rows, origin: Origin) -> Floats:
        """The same to the frame of `origin`, still in float64."""
        render_from_world = origin.render_from_world
        if origin is self.origin:
            return self.table.compose(rows, render_from_world, self._identity)
        return self.table.compose(
            rows, render_from_world, render_from_world @ self._world_from_render()
        )

    def present(self, box: SimBox, focus: Entity) -> Flags:
        """For each row, whether that entity is stepped and drawn."""
        positions_m = self.world_from(np.arange(self.table.count))[:, :3, 3]
        return self.table.present(positions_m, box.center_m, box.size_m, focus.row)

    def level_axes(self, world_m: Floats) -> Floats:
        """Right-handed axes (3, 3) whose y is up at that place. On a globe, x is east."""
        on_globe = getattr(self.origin, "level_axes", None)
        return on_globe(world_m) if on_globe else self._identity[:3, :3]

    def tree(self) -> str:
        """The entities and their components as an outline. Long lists are cut short."""
        return outline.as_text(repr(self), self.roots)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.tree())

    def _repr_html_(self) -> str:
        return outline.as_html(repr(self), self.roots)

    def __repr__(self) -> str:
        return f"Scene({len(self._entities)} entities)"

    def _world_from_render(self) -> Floats:
        needed = self.table.in_render_frame[: self.table.count].any()
        return invert(self.origin.render_from_world) if needed else self._identity


def rows_of(entities: Iterable[Entity]) -> Rows:
    return np.array([entity.row for entity in entities], np.int64)
