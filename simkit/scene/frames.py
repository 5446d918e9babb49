"""Reference frames: entities that carry a whole world of their own along."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simkit.common import errors
from simkit.common.fields import Checked
from simkit.scene import exact
from simkit.scene.entity import Entity, cell_m_of, check_depth, checked_cell
from simkit.scene.table import NO_PARENT, NO_RENDER_FRAMES, Excerpt, Vantage
from simkit.space.transforms import Floats, compose, decompose, invert, quaternion_product, turn_by

if TYPE_CHECKING:
    from simkit.scene.systems import Tick
    from simkit.scene.tree import Scene

GRAVITY_MPS2 = 9.80665  # The standard value, which is the Earth's at about 45 degrees north.
SMALLEST_CELL_M, LARGEST_CELL_M = 1e-15, 1e27  # From a proton to the observable universe.
_STILL = 0.0, 0.0, 0.0


def _triple(name: str, value: Any) -> tuple[float, ...]:
    return tuple(errors.vector(name, value).tolist())


class ReferenceFrame(Checked):
    """Makes its entity a frame: a planet, a ship or a galaxy that may move, turn and hold others.

    An observer inside it has a box that rides along, and each of its children is in that box or
    out of it by itself. The frame is always stepped and drawn.

    With `cell_m`, a child's place is a whole `cell` of that width and a small `position_m`, so it
    is equally precise everywhere. Bodies inside feel `gravity_mps2`, along the frame's axes, and
    nothing of its motion. A system may move it, or it goes by itself at `velocity_mps` and turns
    by `spin_radps`. Those two are along its parent's axes.

    >>> import simkit as sk
    >>> world = sk.GameWorld()
    >>> galaxy = world.spawn("galaxy", ReferenceFrame(cell_m=2.0**30))
    >>> moving = ReferenceFrame(velocity_mps=(2.0**30, 0, 0))
    >>> star = world.spawn("star", moving, parent=galaxy, cell=(233_000_000_000, 0, 0))
    >>> sk.Simulation(world).run(2)
    >>> star.cell
    (233000000002, 0, 0)
    """

    _checks = dict.fromkeys(("gravity_mps2", "velocity_mps", "spin_radps"), _triple)
    entity: Entity | None = None
    has_axes = True  # Whether a box may lie in it. See `geo.Georeference` for the exception.
    gravity_mps2: Any
    velocity_mps: Any
    spin_radps: Any
    # The velocity and spin that systems, parents and bodies gave it in the last tick, along the
    # axes of the frame above.
    carried: tuple[float, ...] = _STILL * 2

    def __init__(
        self,
        cell_m: float | None = None,
        gravity_mps2: ArrayLike = (0.0, -GRAVITY_MPS2, 0.0),
        velocity_mps: ArrayLike = _STILL,
        spin_radps: ArrayLike = _STILL,
    ) -> None:
        if cell_m is not None:
            cell_m = errors.within("cell_m", cell_m, SMALLEST_CELL_M, LARGEST_CELL_M)
        self._cell_m, self.gravity_mps2 = cell_m, gravity_mps2
        self.velocity_mps, self.spin_radps = velocity_mps, spin_radps

    @property
    def cell_m(self) -> float | None:
        """The width of its cells. To change it, add another ReferenceFrame to the entity."""
        return self._cell_m

    @property
    def is_moving(self) -> bool:
        """Whether it goes or turns by itself."""
        return not self.velocity_mps == self.spin_radps == _STILL

    def attached(self, entity: Entity) -> None:
        """Refuse a second entity, and one that lies too deep."""
        if self.entity not in (None, entity):
            raise errors.SimkitError(
                f"this {type(self).__name__} belongs to {self.entity!r}; give {entity!r} its own"
            )
        check_depth(entity, entity.parent, more=not entity.get(ReferenceFrame))
        old = entity.get(ReferenceFrame)
        if old and old.cell_m != self.cell_m:
            _move_into_cells(entity, self.cell_m or 0.0)

    def _held(self, entity: Entity) -> None:
        self.entity = entity
        entity.table.make_frame(entity.row, True, self.has_axes, self.cell_m or 0.0)

    def _detached(self, entity: Entity) -> None:
        _move_into_cells(entity, 0.0)
        entity.table.make_frame(entity.row, False, False, 0.0)

    def __repr__(self) -> str:
        return f"ReferenceFrame(cell_m={self.cell_m})"


class FrameMoves:
    """Moves the frames for one `tick`, and then notes what else has moved them."""

    def __init__(self, tick: "Tick") -> None:
        self._tick, self._frames = tick, tick.world.having(ReferenceFrame)
        self._starts: dict[Entity, tuple[Any, ...]] = {}
        self._head_starts: list[tuple[Entity, Floats]] = []

    def remember(self) -> None:
        """Call this before anything moves, if `undone` may be needed."""
        table, rows = self._tick.world.table, np.array([entity.row for entity in self._frames])
        self._before, self._revision = Excerpt(table, rows, NO_RENDER_FRAMES), table.revision

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Meanwhile, the frames and all that they hang from are where the tick found them."""
        table, rows, before = self._tick.world.table, self._before.rows, self._before.poses
        kept = table.linked_at[rows] <= self._revision  # The others have a new parent, or are gone.
        rows, columns = rows[kept], ("cell", "position_m", "rotation")
        now = {name: getattr(table, name)[rows] for name in columns}
        for name in columns:
            getattr(table, name)[rows] = getattr(before, name)[kept]
        try:
            yield
        finally:
            for name in columns:
                getattr(table, name)[rows] = now[name]

    def begin(self) -> None:
        """Carry each frame on by its own velocity and spin."""
        tick = self._tick
        for entity, frame in self._frames.items():
            if frame.is_moving and tick.steps(entity):
                move_by(entity, *np.multiply((frame.velocity_mps, frame.spin_radps), tick.dt_s))
        self._starts = {entity: _place(entity) for entity, f in self._frames.items() if f.has_axes}
        tick.world.frame_moves = self

    def hand_over(self, body: Entity, frame: Entity | None) -> None:
        """A system is about to move `body` into `frame`, and the physics is still to step it.

        That step is at its whole new velocity, of which the frames have given it a part already.
        """
        head_start = motion_in(frame, body, np.zeros(6), self.so_far)
        self._head_starts.append((body, head_start * self._tick.dt_s))

    def take_back_head_starts(self) -> None:
        """Call this between the systems and the physics."""
        self._tick.world.frame_moves = None
        for body, head_start in self._head_starts:
            move_in_its_frame(body, -head_start)

    def finish(self) -> None:
        """Call this once all has moved, and before cells are carried."""
        for entity in self._starts.keys() & self._frames.keys():
            vars(self._frames[entity])["carried"] = self.so_far(entity)

    def so_far(self, frame: Entity) -> tuple[float, ...]:
        """The velocity and spin of all that has moved `frame` since `begin`."""
        start, end = self._starts.get(frame), _place(frame)
        if start is None or start == end or start[0] is not end[0]:
            return _STILL * 2
        cells = [new - old for new, old in zip(end[1], start[1], strict=True)]
        step_m = np.array(cells, float) * cell_m_of(end[0]) + np.subtract(end[2], start[2])
        turn = quaternion_product(end[3], np.multiply(start[3], (-1, -1, -1, 1)))
        sine = math.copysign(math.hypot(*turn[:3]), turn[3])
        angle_rad = turn[:3] * 2 * math.asin(min(abs(sine), 1)) / (sine or 1)
        return tuple((np.append(step_m, angle_rad) / self._tick.dt_s).tolist())


def _place(entity: Entity) -> tuple[Any, ...]:
    """The frame above `entity`, and its cell, position and rotation there."""
    table, row, parent = entity.table, entity.row, entity.parent
    if (parent is None or table.has_axes[parent.row]) and not table.in_render_frame[row]:
        return parent, entity.cell, table.position_m[row].tolist(), table.rotation[row].tolist()
    position_m, rotation, _ = decompose(entity.pose_from(vantage := entity.vantage))
    return *vantage, position_m.tolist(), rotation.tolist()


def motion_in(
    frame: Entity | None,
    entity: Entity,
    motion: Floats,
    carried_of: Callable[[Entity], Any] | None = None,
) -> Floats:
    """The velocity and spin (6,) in `frame` of `entity`, which has that `motion` in its own.

    Each frame adds its velocity, and its spin x the arm to the entity. Those that lie above both
    move both alike, and are left out. `carried_of(frame)` stands in for a frame's `carried`.
    """

    def upwards(frame: Entity | None) -> list[Entity]:
        return [] if frame is None else [frame, *upwards(frame.vantage.frame)]

    def axes(frame: Entity | None) -> Floats:
        return np.eye(3) if frame is None else frame.world_from_entity[:3, :3]

    def turn(frame: Entity | None) -> Floats:
        return axes(frame) / np.linalg.norm(axes(frame), axis=0)

    old, new = upwards(own := entity.vantage.frame), upwards(frame)
    velocity_mps, spin_radps = axes(own) @ motion[:3], turn(own) @ motion[3:]
    for each in (each for each in old + new if (each in old) != (each in new)):
        moves, above, sign = each.get(ReferenceFrame), each.vantage.frame, 1 if each in old else -1
        assert moves is not None
        carried = carried_of(each) if carried_of else carried_by_a_body(each, moves.carried)
        parent_axes = axes(each) @ np.linalg.inv(compose(_STILL, each.rotation, each.scale)[:3, :3])
        its_mps = axes(above) @ carried[:3] + parent_axes @ moves.velocity_mps
        its_radps = turn(above) @ carried[3:]
        its_radps += parent_axes / np.linalg.norm(parent_axes, axis=0) @ moves.spin_radps
        velocity_mps += sign * (
            its_mps + np.cross(its_radps, axes(each) @ entity.position_in(each))
        )
        spin_radps += sign * its_radps
    return np.append(np.linalg.solve(axes(frame), velocity_mps), spin_radps @ turn(frame))


def carried_by_a_body(frame: Entity, carried: Any) -> Any:
    """The motion (6,) that a Body at or above `frame` gives it now; with none, `carried`."""
    for each in (frame, *frame.ancestors()):
        if each is frame.vantage.frame:
            break
        for component in each.components:
            if hasattr(type(component), "_carries"):
                return component._carries(frame, carried)
    return carried


def axes_of(frame: Entity | None, vantage: Vantage) -> Floats:
    """(3, 3): the axes of `frame`, or of the world, along those of `vantage`."""
    if frame is not None:
        return frame.pose_from(vantage)[:3, :3]
    return invert(vantage.frame.world_from_entity)[:3, :3] if vantage.frame else np.eye(3)


def move_by(entity: Entity, step_m: Any, angle_rad: Any) -> None:
    """Move `entity` by `step_m`, and turn it about `angle_rad`, both along its parent's axes."""
    entity.position_m = entity.position_m + step_m
    if angle_rad.any():
        turned = quaternion_product(turn_by(angle_rad), entity.rotation)
        entity.rotation = turned / np.linalg.norm(turned)


def move_in_its_frame(entity: Entity, by: Floats) -> None:
    """Carry `entity` on by a step and a turn (6,), both along the axes of its frame."""
    step_m, angle_rad, parent, vantage = by[:3], by[3:], entity.parent, entity.vantage
    if parent is not vantage.frame and parent is not None:
        frame_from_parent = parent.pose_from(vantage)[:3, :3]
        step_m = np.linalg.inv(frame_from_parent) @ step_m
        angle_rad = angle_rad @ (frame_from_parent / np.linalg.norm(frame_from_parent, axis=0))
    move_by(entity, step_m, angle_rad)


def carry_cells(world: "Scene") -> None:
    """Move each entity that has left its cell to the one that it is in now. It does not budge."""
    table = world.table
    if not table.cell_m.any():
        return
    rows = table.awake_rows[table.parent[table.awake_rows] != NO_PARENT]
    cells_m = table.cell_m[table.parent[rows]]
    outside = (cells_m > 0) & (np.abs(table.position_m[rows]).max(axis=1) > cells_m / 2)
    for row in rows[outside].tolist():
        entity = world.at_row(row)
        entity.cell, entity.position_m = _place_in_cells(entity, table.cell_m[table.parent[row]])


def _move_into_cells(frame: Entity, cell_m: float) -> None:
    """Give the children of `frame` cells of another width, or with 0 none."""
    table = frame.table
    numbered = [child for child in frame.children if any(child.cell)]
    places = {child.row: _place_in_cells(child, cell_m) for child in numbered}
    for row, place in places.items():
        table.cell[row], table.position_m[row] = place


def _place_in_cells(entity: Entity, cell_m: float) -> tuple[list[int], Any]:
    position_m = exact.pose_in(entity, entity.parent)[:3, 3]
    cell = checked_cell(exact.take_cells(position_m, cell_m), entity.parent)
    return cell, position_m.astype(float)
