"""Systems: functions that the simulation calls once a tick."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from simkit.scene.entity import Entity
from simkit.scene.table import Flags

if TYPE_CHECKING:
    from simkit.scene.tree import Scene

C = TypeVar("C")


@dataclass
class Inputs:
    """What the user's hands are doing."""

    keys: frozenset[str] = frozenset()  # Held now, as the browser's codes: "KeyW", "ShiftLeft".
    drag_px: tuple[float, float] = (0.0, 0.0)  # Right and down, since the last tick.


@dataclass
class Tick:
    """What a system is given: one fixed step of `dt_s`, starting at `time_s`."""

    world: "Scene"
    time_s: float
    dt_s: float
    camera: Entity
    focus: Entity
    present: Flags = field(repr=False)
    inputs: Inputs = field(default_factory=Inputs)

    def steps(self, entity: Entity) -> bool:
        """Whether the box lets this entity move on this tick."""
        return entity.row < len(self.present) and bool(self.present[entity.row])

    def stepped(self, kind: type[C]) -> Iterator[tuple[Entity, C]]:
        """The entities with a component of this type that the box lets move on this tick."""
        for entity, component in list(self.world.having(kind).items()):
            if self.steps(entity):
                yield entity, component


System = Callable[[Tick], None]
