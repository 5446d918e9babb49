"""A stage: one engine, which on each tick is handed some of a scene's bodies and moves them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from simkit.common.compiling import kernel
from simkit.physics.body import Body
from simkit.physics.engine import FAST_MPS, Engine, poses_of
from simkit.physics.ground import JUMP_MPS, Ground, Surface
from simkit.physics.joint import body_above
from simkit.physics.rapier import BodySpec, EngineError, JointSpec, as_engine_error
from simkit.physics.roster import NEAR_M, Roster
from simkit.physics.stand_ins import StandIns
from simkit.scene import Entity, ReferenceFrame, Scene
from simkit.scene.entity import cell_m_of
from simkit.scene.frames import GRAVITY_MPS2, axes_of
from simkit.scene.table import Flags, Rows, Vantage
from simkit.scene.tree import rows_of
from simkit.space import SimBox, Technique
from simkit.space.transforms import Floats, quaternion_product, turn_by

_OUT = -1  # In place of a slot.
# What may happen to a driven body, other than a move: it is out of reach, it must be put where it
# starts the tick, or it is teleported to where it ends.
_LEAVES, _PUT, _JUMPS = range(3)


class Stage:
    """An engine that steps dynamic bodies of `world` at `tick_hz`, in the frame of `vantage`.

    The other bodies are *driven*: the world says where they go. They are in the engine for as long
    as they are near a dynamic one. Only `step` changes the engine.
    """

    # Of the dynamic bodies, after the last step. The world gets them when someone looks.
    poses: Floats

    def __init__(self, world: Scene, vantage: Vantage, tick_hz: float) -> None:
        self.world, self.vantage, self.engine = world, vantage, Engine(tick_hz)
        self.pushed: dict[Body, None] = {}  # Those whose motion is newer than the engine's.
        self.gravity_mps2: tuple[float, ...] = ()
        self.slots: dict[Any, int] = {}  # Of each Body or vehicle that the engine holds.
        self.stand_ins = StandIns(self.engine)
        self._kept_apart: list[tuple[int, int]] = []  # See `_riders`.
        self._own_box = SimBox(np.full(3, 1e300))  # So far off that it shifts at once.
        self._grounds: dict[Surface, Ground] = {}
        self._gravity_for: object = None
        # The driven bodies, and last the focus: where each starts and ends this tick, and the three
        # steps that it may be expected to take. See `_sort_moves`.
        self.driven: list[Entity] = []
        self.starts = self.ends = np.empty((0, 7))
        self._likely_m = np.empty((0, 3, 3))
        self._changes = -1  # Of the table, after the last step.

    def assign(self, roster: Roster, moving: Rows, focus: Entity) -> None:
        """From the next step on, hold the dynamic bodies at the places `moving` of `roster`."""
        known = dict(zip(self.driven, zip(self.starts, self._likely_m, strict=True), strict=True))
        self.roster, self.moving, self.focus, self._is_new = roster, moving, focus, True
        self.dynamic = [roster.entities[n] for n in moving]
        self.driven = [*(roster.entities[n] for n in roster.driven), focus]
        self.rows, self._dynamic_rows = rows_of(self.driven), rows_of(self.dynamic)
        self.needs_ground = roster.grounded[moving].any()
        self.starts, self._likely_m = self._driven_poses(), np.zeros((len(self.rows), 3, 3))
        for n, entity in enumerate(self.driven):
            if entity in known:
                self.starts[n], self._likely_m[n, :2] = known[entity][0], known[entity][1][:2]
        # Whether a step itself moves any that are driven, because they hang from a dynamic one.
        hung = *self.driven, self.vantage.frame or focus
        above = {each for entity in hung for each in (entity, *entity.ancestors())}
        self.any_is_carried = not above.isdisjoint(roster.entities[n] for n in roster.dynamic)
        # By its number among the driven, each that hangs from a dynamic body of this stage.
        self._carriers = {
            k: carrier
            for k, entity in enumerate(self.driven[:-1] if self.any_is_carried else ())
            if (carrier := self._carrier_of(entity))
        }
        self.specs = self._specs_here()
        if not self.gravity_mps2:  # Another stage may ask before the first step.
            self._point_gravity(self.starts[-1, :3])

    def begin(self) -> None:
        """Before anything moves on a tick, note where everything is."""
        if (vantage := self.focus.vantage) != self.vantage:
            cells = [new - old for new, old in zip(vantage.cell, self.vantage.cell, strict=True)]
            by_m, self.vantage = np.array(cells, float) * cell_m_of(vantage.frame), vantage
            self.engine.remeasure(by_m)
            self._own_box.recenter(self._own_box.center_m - by_m)
            for ground in self._grounds.values():
                ground.pose = ground.surface.pose_from(vantage)
        is_known = self._is_untouched and not self.any_is_carried
        self.starts = self.ends if is_known else self._driven_poses()

    def step(
        self,
        technique: Technique,
        box: SimBox | None,
        threshold_m: float,
        surfaces: Sequence[Surface],
        ends: Floats | None = None,
    ) -> None:
        """After the systems, shift the engine and step it. With no `box`, it follows its bodies.

        `ends` are the poses of its `rows`, if the world has yet to get there. That is for a load
        that only rides along, so its move then counts as no change, like that of a train's cars.
        """
        table, engine, is_untouched = self.world.table, self.engine, self._is_untouched
        self.ends = self._driven_poses() if ends is None else ends
        for k, carrier in self._carriers.items():
            self._carry_on(self.ends[k], carrier)
        try:
            if not is_untouched:
                self.poses = _read(self.world, self.vantage, self._dynamic_rows)
            # The shift comes first: it puts sleepers back to sleep, and what follows may wake them.
            self._follow(technique, box, threshold_m)
            placed = [] if is_untouched else self._place()
            if self.pushed:
                slots = np.array([self.slots[body] for body in self.pushed])
                engine.push(slots, np.array([body.motion for body in self.pushed]))
                self.pushed.clear()
            have_changed = self.stand_ins.enter() | self._drive()
            riders = self._riders() if self._carriers or self.stand_ins.slots else []
            if have_changed or self._is_new or riders != self._kept_apart:
                self._join(riders)
            if surfaces or self._grounds:
                self._lay_ground(surfaces, placed)
            engine.step()
        except BaseException as error:
            if not isinstance(failure := as_engine_error(error), EngineError):
                raise
            for body in self._own_bodies():  # All that is still known of its motion.
                body.motion = np.append(engine.steps_m[self.slots[body]] * engine.tick_hz, [0] * 3)
            self.close()
            raise EngineError(f"{failure}. Its bodies lose this tick, and go on afresh") from None
        self.poses = engine.poses.take(self._dynamic_slots, axis=0)
        write = partial(_write, self.world, self.vantage, self._dynamic_rows, self.poses)
        table.late[self.dynamic[0]] = write
        if ends is None:
            table.touch()
        self._changes = table.changes

    def close(self) -> None:
        """Hand each body its motion, and start an empty engine."""
        for body in self._own_bodies():
            self._release(body)
        self.engine, self._is_new = Engine(self.engine.tick_hz), True
        self.slots, self._grounds, self._gravity_for = {}, {}, None
        self.stand_ins = StandIns(self.engine)

    def carries(self, vehicle: Entity) -> bool:
        """Whether it holds `vehicle`, and those that ride on it."""
        return vehicle in self.slots and self._reach_m[self.driven.index(vehicle)] == np.inf

    @property
    def fastest_mps(self) -> float:
        """The greatest speed along any axis of its dynamic bodies, or a little more."""
        engine = self.engine
        unknown = [self.roster.members[n] for n in self.moving] if self._is_new else self.pushed
        known_mps = np.abs(engine.steps_m[engine.dynamic]).max(initial=0) * engine.tick_hz
        return max([known_mps, *(np.abs(body.motion[:3]).max() for body in unknown)])

    def _carrier_of(self, entity: Entity) -> Body | None:
        """The dynamic body of this stage from which `entity` hangs, if any."""
        return next((e.get(Body) for e in entity.ancestors() if e in self.dynamic), None)

    def _carry_on(self, pose: Floats, carrier: Body) -> None:
        """Move `pose` to where `carrier` is likely to take it in this tick."""
        cells = np.subtract(carrier.entity.cell, self.vantage.cell) * cell_m_of(self.vantage.frame)
        by = carrier.motion_at(pose[:3] - cells) / self.engine.tick_hz
        pose[:3] += by[:3]
        if by[3:].any():
            pose[3:] = quaternion_product(turn_by(by[3:]), pose[3:])

    def _specs_here(self) -> list[BodySpec]:
        """Those of the roster. To this frame, what is fixed in another one, or carried, moves."""
        roster, specs = self.roster, list(self.roster.specs)
        others = set(roster.frames) - {self.vantage.frame}
        scales = {f: round(np.linalg.norm(axes_of(f, self.vantage), 2), 9) for f in others}
        carried = roster.driven[[*self._carriers]]
        for n, frame in enumerate(roster.frames if others or self._carriers else ()):
            if specs[n].kind == "fixed" and (frame in others or n in carried):
                specs[n] = specs[n]._replace(kind="kinematic")
            if scales.get(frame, 1) != 1:
                specs[n] = specs[n].scaled(float(scales[frame]))
        return specs

    @property
    def _is_untouched(self) -> bool:
        """Whether the world is as the last step left it, but for the running of trains."""
        return self._changes == self.world.table.changes and not self._is_new

    def _driven_poses(self) -> Floats:
        return poses_of(self.world.middles(self.rows, self.vantage).matrices)

    def _follow(self, technique: Technique, box: SimBox | None, threshold_m: float) -> None:
        """Shift the engine if that is due, and point its gravity down."""
        focus_m, focus_mps = self.starts[-1, :3], self._focus_mps()
        if box is None:
            box, places_m = self._own_box, self.poses[:, :3]
            focus_m = (places_m.min(axis=0) + places_m.max(axis=0)) / 2
            box.follow(focus_m, threshold_m)
        center_m = box.center_m
        if focus_mps is None:  # It has jumped, and may have taken the bodies along.
            focus_mps = np.zeros(3)
            if not box.contains(self.ends[-1, :3]) and not box.contains(self.poses[0, :3]):
                focus_m = center_m = self.ends[-1, :3]
        self.engine.follow(technique, focus_m, focus_mps, center_m, threshold_m)
        self._point_gravity(center_m)

    def _point_gravity(self, center_m: Floats) -> None:
        """On a globe, it points down as it does at `center_m`."""
        world, frame = self.world, self.vantage.frame
        source = frame.get(ReferenceFrame) if frame else world.globe
        down_mps2 = source.gravity_mps2 if source else (0.0, -GRAVITY_MPS2, 0.0)
        if self._gravity_for != (stamp := (source, down_mps2, center_m.tobytes())):
            self.gravity_mps2 = tuple((world.level_axes(center_m, frame) @ down_mps2).tolist())
            self.engine.set_gravity(self.gravity_mps2)
            self._gravity_for = stamp

    def _focus_mps(self) -> Floats | None:
        """None if the focus is fast, and no body goes along with it."""
        if self._is_new:
            carrier = body_above(self.focus) or self.focus
            self._focus_body = carrier.get(Body) if carrier in self.dynamic else None
        if self._focus_body:
            return self._focus_body.motion[:3]
        focus_mps = _last_velocity_mps(self.starts, self.ends, self.engine.tick_hz)
        half_mps = math.hypot(*focus_mps.tolist()) / 2
        if half_mps > FAST_MPS / 4:
            motions = (self.roster.members[n].motion for n in self.moving)
            if not any(math.dist(motion[:3], focus_mps) < half_mps for motion in motions):
                return None
        return focus_mps

    def _place(self) -> list[int]:
        """Put the dynamic bodies where the world has them. Gives the slots of those that moved."""
        added, poses = self._take_over() if self._is_new else [], self.poses
        errors_m = np.abs(poses - self.engine.poses.take(self._dynamic_slots, axis=0))
        if not errors_m.any():
            return added
        # Carrying a cell costs a rounding, and so does a mesh's offset. Neither is a teleport.
        offsets_m = _offsets_m(self.world, self.vantage, self._dynamic_rows)
        sizes_m = cell_m_of(self.vantage.frame) + np.abs(offsets_m) + np.abs(poses[:, :3])
        errors_m[:, :3] -= 1e-15 * sizes_m
        moved = (errors_m > 0).any(axis=1)
        self.engine.place(self._dynamic_slots[moved], poses[moved])
        return [*added, *self._dynamic_slots[moved]]

    def _take_over(self) -> list[int]:
        """Make the engine hold what was assigned, and give the slots of those that are new to it.

        A body that is as it was stays in it, and so keeps the forces in its contacts.
        """
        roster, engine, held, members = self.roster, self.engine, self.slots, self.roster.members
        wanted = {members[n]: self.specs[n] for n in (*self.moving, *roster.driven)}
        gone = [member for member, slot in held.items() if wanted.get(member) != engine.specs[slot]]
        for member in gone:
            self._release(member)
        engine.remove([held.pop(member) for member in gone])

        new = [k for k, n in enumerate(self.moving) if members[n] not in held]
        bodies = [members[n] for n in self.moving[new]]
        motion = np.reshape([body.motion for body in bodies], (-1, 6))
        added = engine.add([wanted[body] for body in bodies], self.poses[new], motion).tolist()
        for body, slot in zip(bodies, added, strict=True):
            engine.cold |= body._has_run
            if body._stage:
                body._stage.pushed.pop(body, None)
            held[body], body._stage, body._has_run = slot, self, True

        slots = np.array([held.get(member, _OUT) for member in members])
        self._dynamic_slots, self._driven_slots = slots[self.moving], slots[roster.driven]
        self._grounded = self._dynamic_slots[roster.grounded[self.moving]]
        self._fixed = np.array([self.specs[n].kind == "fixed" for n in roster.driven], bool)
        # What a dynamic body is tied to stays in the engine, however far off it is.
        is_tied = np.isin(roster.groups, roster.groups[self.moving])
        self._reach_m = np.where(is_tied, np.inf, roster.reach_m)[roster.driven]
        return added

    def _release(self, member: Any) -> None:
        if getattr(member, "_stage", None) is self:
            member._motion, member._stage = member.motion, None
            self.pushed.pop(member, None)

    def _own_bodies(self) -> list[Body]:
        return [member for member in self.slots if getattr(member, "_stage", None) is self]

    def _drive(self) -> bool:
        """Send the bodies that systems and parents move to where those have put them.

        Gives whether any has come into the engine.
        """
        roster, engine, slots = self.roster, self.engine, self._driven_slots
        for k, body in roster.self_moving.items():
            self._likely_m[k, 2] = body.motion[:3] / engine.tick_hz
        events = _sort_moves(
            slots, self.starts, self.ends, self._likely_m, self._fixed, self._reach_m,
            engine.dynamic, engine.poses, engine.targets, engine.steps_m, engine.bounds_m,
            JUMP_MPS / engine.tick_hz,
        )  # fmt: skip
        has_come = False
        for k, event in events:
            member, spec = roster.members[roster.driven[k]], self.specs[roster.driven[k]]
            pose = (self.ends if event == _JUMPS else self.starts)[[k]]
            if event == _LEAVES:
                engine.remove([self.slots.pop(member)])
                slots[k] = _OUT
                continue
            if slots[k] == _OUT:
                slots[k] = self.slots[member] = engine.add([spec], pose).item()
                has_come = True
            else:
                engine.place(slots[[k]], pose)
            engine.targets[slots[k]] = self.ends[k]
        return has_come

    def _riders(self) -> list[tuple[int, int]]:
        """The slots of each body that hangs from a dynamic one, and of that one.

        The two must not touch, or a ship would be pushed by its own keel, or by the weight of its
        load. But while something from outside lies on that load, the ship has to bear them both.
        """
        slots, members, places = self.slots, self.roster.members, self.roster.driven
        parts = ((slots.get(members[places[k]]), body) for k, body in self._carriers.items())
        riders = [(slot, slots[carrier]) for slot, carrier in parts if slot is not None]
        for body, slot in self.stand_ins.slots.items():
            if carrier := self._carrier_of(body.entity):
                others = set(self._dynamic_slots.tolist()) - {slots[carrier]}
                if others.isdisjoint(self.engine.touched_by(slot)):
                    riders.append((slot, slots[carrier]))
        return riders

    def _join(self, riders: list[tuple[int, int]]) -> None:
        """Keep `riders` apart, and give the engine each other joint of which it holds both ends."""
        slots, members = self.slots | self.stand_ins.slots, self.roster.members
        joints = [JointSpec("apart", pair) for pair in riders]
        for joint in self.roster.joints:
            pair = tuple(slots.get(members[n]) for n in joint.slots)
            if None not in pair and pair not in riders and pair[::-1] not in riders:
                joints.append(joint._replace(slots=pair))
        self.engine.join(joints)
        self._kept_apart, self._is_new = riders, False

    def _lay_ground(self, surfaces: Sequence[Surface], placed: list[int]) -> None:
        grounds, stand_ins = self._grounds, np.fromiter(self.stand_ins.slots.values(), np.int64)
        for surface in [each for each in grounds if each not in surfaces]:
            grounds.pop(surface).drop()
        for surface in surfaces:
            if surface not in grounds:
                grounds[surface] = Ground(surface, self.engine, self.vantage)
                grounds[surface].lift(self._grounded)
            elif placed:
                grounds[surface].lift(np.intersect1d(placed, self._grounded))
            grounds[surface].lay(np.append(self._grounded, stand_ins), self.vantage)


def _offsets_m(world: Scene, vantage: Vantage, rows: Rows) -> Any:
    """What is added to the `position_m` at `rows` to give a body's middle: cells, and a mesh's."""
    offsets_m: Any = 0.0
    if cell_m := cell_m_of(vantage.frame):
        offsets_m = (world.table.cell[rows] - vantage.cell) * cell_m
    if world.has_offsets:
        axes = world.placements(rows, vantage).root_from_model[:, :3, :3]
        offsets_m += np.einsum("nij,nj->ni", axes, world.offsets_m(rows))
    return offsets_m


def _read(world: Scene, vantage: Vantage, rows: Rows) -> Floats:
    """The poses of the bodies at `rows`, which hang straight from the frame of `vantage`."""
    middles_m = world.table.position_m.take(rows, axis=0) + _offsets_m(world, vantage, rows)
    return np.concatenate([middles_m, world.table.rotation.take(rows, axis=0)], axis=1)


def _write(world: Scene, vantage: Vantage, rows: Rows, poses: Floats) -> None:
    """The reverse of `_read`."""
    world.table.rotation[rows] = poses[:, 3:]
    world.table.position_m[rows] = poses[:, :3] - _offsets_m(world, vantage, rows)


@kernel
def _sort_moves(
    slots: Rows,
    starts: Floats,
    ends: Floats,
    likely_m: Floats,
    fixed: Flags,
    reach_m: Floats,
    dynamic: Rows,
    poses: Floats,
    targets: Floats,
    steps_m: Floats,
    bounds_m: Floats,
    jump_m: float,
) -> list[tuple[int, int]]:
    """Set the `targets` of the driven bodies, and list those that enter, leave or are teleported.

    A step is a move if it is within `jump_m` of one that is `likely_m`: the body's last move, its
    last step, or its own velocity. So is one like that of a dynamic body, which may be its load.
    Any other is a jump.
    """
    low_m, high_m = np.full(3, np.inf), np.full(3, -np.inf)  # Round all the dynamic bodies.
    for slot in dynamic:
        for i in range(3):
            around_m = bounds_m[slot, 6] + 2 * abs(steps_m[slot, i])
            low_m[i] = min(low_m[i], poses[slot, i] - around_m)
            high_m[i] = max(high_m[i], poses[slot, i] + around_m)
    events, step_m = [], np.empty(3)
    for k, slot in enumerate(slots):
        near, moved, put, smooth = True, False, slot == _OUT, False
        for i in range(7):
            moved |= ends[k, i] != starts[k, i]
            # It was moved between ticks. Measuring from another cell may cost a rounding.
            put |= abs(starts[k, i] - poses[slot, i]) > 1e-7
        for i in range(3):
            step_m[i] = ends[k, i] - starts[k, i]
            # It leaves from farther off than it enters, or it would come and go at the border.
            around_m = reach_m[k] + abs(step_m[i]) + NEAR_M * (1 if slot == _OUT else 4)
            near &= low_m[i] - around_m <= ends[k, i] <= high_m[i] + around_m
        for like_m in likely_m[k]:
            smooth |= _is_within(jump_m, step_m, like_m)
        for other in dynamic:
            if smooth:
                break
            smooth = _is_within(jump_m, step_m, steps_m[other])
        for i in range(3):
            likely_m[k, 1, i] = step_m[i]
            if smooth:
                likely_m[k, 0, i] = step_m[i]

        if not near:
            if slot != _OUT:
                events.append((k, _LEAVES))
        elif moved and (fixed[k] or not smooth):
            events.append((k, _JUMPS))
        elif put:
            events.append((k, _PUT))
        elif moved:
            for i in range(7):
                targets[slot, i] = ends[k, i]
    return events


@kernel
def _last_velocity_mps(starts: Floats, ends: Floats, tick_hz: float) -> Floats:
    """Compiled, since numpy would take as long over this as over a thousand numbers."""
    return (ends[-1, :3] - starts[-1, :3]) * tick_hz


@kernel
def _is_within(most: float, a: Floats, b: Floats) -> bool:
    return max(abs(a[0] - b[0]), abs(a[1] - b[1]), abs(a[2] - b[2])) <= most
