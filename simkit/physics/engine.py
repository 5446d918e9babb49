"""The engine and its origin: float64 poses outside, small float32 ones inside.

A pose is seven numbers, a position and a quaternion. A motion is six, a velocity and a spin.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simkit.common.compiling import kernel
from simkit.physics import rapier
from simkit.physics.pieces import MOST_PIECES, alike, angle_rad, count_pieces
from simkit.physics.rapier import SUBSTEPS, BodySpec, JointSpec
from simkit.physics.remedies import Remedies
from simkit.scene.frames import GRAVITY_MPS2
from simkit.scene.table import Flags, Rows
from simkit.space import Technique, techniques
from simkit.space.transforms import Floats, Floats32, write_looking

FAST_MPS = 100.0  # The origin takes on the velocity of a focus this fast, until it has halved.
_SLACK_MPS = 4.0  # How far the focus's velocity may stray from the origin's, before it is retaken.
_RESTING_MPS = 1e-4  # Below this a body sleeps. Rapier's own 0.1 m/s would stop a slow one dead.
_SLOW_MPS = 0.01  # Only below this is it worth asking whether a body lies on something.
_REVIEW_EVERY = 6  # Ticks between two such looks.
_MOST_GIVE_M = 0.125  # However large a body is.
_STILL = np.zeros(3)
# The engine's arrays, and what an empty slot holds in each.
_COLUMNS: dict[str, Any] = {
    "poses": np.zeros(7),
    "targets": np.zeros(7),
    "steps_m": np.zeros(3),
    "bounds_m": np.zeros(7),
    "_stored": np.zeros(7, np.float32),
    "_pulls_mps2": np.zeros(3),
    "turns_rad": 0.0,
    "_give_m": 0.0,
    "_layers": 0,
    "_may_sleep": False,
}


class Engine:
    """Steps bodies `tick_hz` times a second, measured from `origin_m`, which goes at `origin_mps`.

    A body is known by its slot, which is its row in each array. A shift never turns the axes.
    """

    poses: Floats
    targets: Floats  # Where a body that is not dynamic is to be after the next step.
    steps_m: Floats  # How far a dynamic one went in the last.
    bounds_m: Floats  # See `BodySpec`.
    _stored: Floats32  # The poses as Rapier last had them.
    _pulls_mps2: Floats  # See `pull`.
    turns_rad: Floats  # How far a dynamic one turned in the last step.
    _give_m: Floats  # How deep another may get into it in a step, and still be pushed back out.
    _layers: Rows
    _may_sleep: Flags

    def __init__(self, tick_hz: float) -> None:
        self.tick_hz, self.origin_m, self.origin_mps = tick_hz, _STILL, _STILL
        self.specs: dict[int, BodySpec] = {}
        self.pieces = 1  # Into which the last tick was split.
        self.cold = False  # Whether contacts have lost their forces, and must find them at once.
        for name, value in _COLUMNS.items():
            setattr(self, name, np.array([value]))
        self._world, self._ticks = rapier.bare_world(tick_hz), 0
        self.remedies = Remedies(self)
        self._world.physics_hooks = self.remedies.friction
        self._handles: dict[int, Any] = {}
        self._substeps = SUBSTEPS  # In a tick, for which the springs were made.
        self._joined: list[JointSpec] = []  # As they were asked for.
        self._joints: dict[JointSpec, Any] = {}
        self.bodies: dict[int, Any] = {}  # Rapier's views of them.
        self._origin_moves = self._bodies_changed = False
        self._tuned_for = 1, False  # See `_tune`.
        self._aimed: list[Any] = []  # What `_aim` last gave.
        self._gravity_mps2: tuple[float, ...] = 0.0, -GRAVITY_MPS2, 0.0
        self._sort()

    def follow(
        self,
        technique: Technique,
        focus_m: Floats,
        focus_mps: Floats,
        center_m: Floats,
        threshold_m: float,
    ) -> None:
        """Put the origin where `technique` would, for this focus in a box at `center_m`."""
        fast_mps = FAST_MPS / 2 if self._origin_moves else FAST_MPS
        if math.hypot(*focus_mps.tolist()) <= fast_mps or not shifts(technique):
            self.shift(choose_origin_m(technique, self.origin_m, focus_m, center_m, threshold_m))
        elif math.dist(focus_mps, self.origin_mps) > _SLACK_MPS:
            self.shift(focus_m, focus_mps)
        elif math.dist(focus_m, self.origin_m) > threshold_m:
            self.shift(focus_m, self.origin_mps)

    def shift(self, origin_m: Floats, origin_mps: Floats = _STILL) -> None:
        """Give the origin a new place and velocity, and every body the opposite change."""
        if origin_m.tolist() != self.origin_m.tolist():
            self.origin_m, sleepers = origin_m.astype(float), self._sleepers()
            self._stored[:, :3] = self.poses[:, :3] - origin_m
            positions_m = self._stored[:, :3].tolist()
            for slot, body in self.bodies.items():
                body.translation = tuple(positions_m[slot])
            if sleepers:  # The move has woken them, and would again when the next step saw it.
                self._world.detect_collisions()
                for body in sleepers:
                    body.sleep()
        if origin_mps.tolist() != self.origin_mps.tolist():
            motion = np.reshape([self.motion(slot) for slot in self.dynamic], (-1, 6))
            self.origin_mps, self._origin_moves = origin_mps.copy(), any(origin_mps)
            self.push(self.dynamic, motion)
            kinds = rapier.library().RigidBodyType
            kind = kinds.KINEMATIC_POSITION_BASED if self._origin_moves else kinds.FIXED
            for slot, spec in self.specs.items():  # To a moving origin, the ground moves.
                if spec.kind == "fixed":
                    self.bodies[slot].body_type = kind
            self._sort()

    def step(self) -> None:
        """Take a tick. A dynamic body is then wherever Rapier says, plus the origin."""
        self._ticks += 1
        if self._bodies_changed:
            self._bodies_changed = False
            self.remedies.tune_contacts()
            self._tune(*self._tuned_for)
        if self._ticks % _REVIEW_EVERY == 0:
            self._review_contacts()
        poses, targets, stored, start_m = self.poses, self.targets, self._stored, self.origin_m
        shapes = self.turns_rad, self.bounds_m, self._give_m, self._layers
        pieces = count_pieces(
            self._unswept, len(self.dynamic), poses, targets, self.steps_m, *shapes
        )
        pieces = self.remedies.before_a_tick(pieces)
        if self._substeps != (substeps := self.remedies.substeps(pieces)):
            self._substeps = substeps
            self.join(self._joined)  # What is taken off a spring's damping depends on them.
        # The solver starts from the last step's forces, which a step of another length spoils.
        is_cold = self.cold or max(pieces, SUBSTEPS) != max(self.pieces, SUBSTEPS)
        for piece in range(1, pieces + 1):
            if self._tuned_for != (tuning := (pieces, is_cold and piece == 1)):
                self._tune(*tuning)
            if self._origin_moves:
                self.origin_m = start_m + self.origin_mps * (piece / pieces / self.tick_hz)
            self._aimed = _aim(self._driven, poses, targets, piece / pieces, self.origin_m, stored)
            for slot, position_m, rotation in self._aimed:
                # Rapier finds its velocity from two rounded positions. That is what shakes a load.
                self.bodies[slot].set_next_kinematic_position((position_m, rotation))
            rapier.step(self._world)
        self.pieces, self.cold = pieces, False
        self.remedies.after_a_tick()
        read = rapier.read_poses(self._dynamic_bodies)
        changes = self.steps_m, self.turns_rad
        _widen(read, self.origin_m, self._origin_moves, self.dynamic, poses, stored, *changes)

    def add(self, specs: Sequence[BodySpec], poses: Floats, motion: Floats | None = None) -> Rows:
        """Add bodies at `poses` (n, 7), with `motion` (n, 6) or else the origin's. Gives slots."""
        count = len(self.specs) + len(specs)
        slots = np.array([n for n in range(count) if n not in self.specs][: len(specs)], np.int64)
        for name, value in _COLUMNS.items():
            column = getattr(self, name)
            if count > len(column):
                setattr(self, name, column := np.resize(column, (2 * count, *column.shape[1:])))
            column[slots] = value  # What was in a slot before must leave no trace.
        for slot, spec, pose in zip(slots.tolist(), specs, self._put(slots, poses), strict=True):
            self.specs[slot], self._layers[slot] = spec, spec.layer
            self.bounds_m[slot] = bounds_m = spec.bounds_m
            if spec.shapes[0].triangles is None:  # Triangles have no depth, and so no give.
                self._give_m[slot] = min(min(bounds_m[3:6]) / 2, _MOST_GIVE_M)
            self._bodies_changed |= spec.kind == "dynamic"
            if spec.kind == "fixed" and self._origin_moves:
                spec = spec._replace(kind="kinematic")
            body, colliders = rapier.make_body(spec)
            handle = self._world.add_body(body.user_data(slot).position(pose), colliders)
            self._handles[slot], self.bodies[slot] = handle, self._world.rigid_bodies[handle]
        self._sort()
        if motion is not None:
            self.push(slots, motion)
        return slots

    def remove(self, slots: Sequence[int]) -> None:
        """Take out the bodies in `slots`, and their joints."""
        for slot in slots:
            self._world.remove_body(self._handles.pop(slot))
            self._bodies_changed |= self.specs.pop(slot).kind == "dynamic"
            del self.bodies[slot]
        self._joined = [each for each in self._joined if all(n in self.specs for n in each.slots)]
        self._joints = {s: h for s, h in self._joints.items() if h in self._world.impulse_joints}
        self._sort()

    def join(self, specs: list[JointSpec]) -> None:
        """Make `specs` the joints. One that is already there keeps the forces in it."""
        self._joined, substep_s = specs, 1 / self.tick_hz / self._substeps
        wanted = dict.fromkeys(rapier.without_false_damping(specs, self.specs, substep_s))
        self.remedies.note_joints(specs)
        joints = self._world.impulse_joints
        for spec in [spec for spec in self._joints if spec not in wanted]:
            joints.remove(self._joints.pop(spec))
        for spec in wanted:
            if spec not in self._joints:
                ends = (self._handles[slot] for slot in spec.slots)
                self._joints[spec] = joints.insert(*ends, rapier.make_joint(spec))

    def place(self, slots: Rows, poses: Floats) -> None:
        """Teleport the bodies in `slots` to `poses` (n, 7). Their velocities stay as they are."""
        for slot, pose in zip(slots, self._put(slots, poses), strict=True):
            self.bodies[slot].position = pose

    def push(self, slots: Rows, motion: Floats) -> None:
        """Give the bodies in `slots` the `motion` (n, 6). Subtract first, and only then round."""
        self.steps_m[slots] = motion[:, :3] / self.tick_hz
        self.turns_rad[slots] = np.linalg.norm(motion[:, 3:], axis=1) / self.tick_hz
        for slot, own in zip(slots, (motion - (*self.origin_mps, 0, 0, 0)).tolist(), strict=True):
            self.bodies[slot].linvel, self.bodies[slot].angvel = tuple(own[:3]), tuple(own[3:])

    def pull(self, slot: int, gravity_mps2: Floats) -> None:
        """Give the body in `slot` a gravity of its own. A slight change would only wake it."""
        if math.dist(gravity_mps2, self._pulls_mps2[slot]) > 1e-4 * math.hypot(*gravity_mps2):
            body, self._pulls_mps2[slot] = self.bodies[slot], gravity_mps2
            body.reset_forces()
            body.add_force(tuple(gravity_mps2 * self.specs[slot].mass_kg / rapier.UNIT_KG))

    def motion(self, slot: int) -> Floats:
        """The motion (6,) that Rapier holds for the body in `slot`, plus the origin's."""
        return np.array(self.velocity_mps(slot) + self.bodies[slot].angvel.to_tuple())

    def velocity_mps(self, slot: int) -> tuple[float, ...]:
        """The first half of that `motion`."""
        own_mps = self.bodies[slot].linvel.to_tuple()
        return tuple(self.origin_mps + own_mps) if self._origin_moves else own_mps

    @property
    def settings(self) -> Any:
        """Rapier's `IntegrationParameters`."""
        return self._world.integration_parameters

    def is_asleep(self, slot: int) -> bool:
        """Whether the body in `slot` has come to rest, and is skipped by the solver."""
        return self.bodies[slot].is_sleeping

    def set_gravity(self, gravity_mps2: tuple[float, ...]) -> None:
        """Sleepers wake, unless it has only turned a little, as it does with a shift on a globe."""
        if gravity_mps2 != self._gravity_mps2:
            if math.dist(gravity_mps2, self._gravity_mps2) > 1e-3 * math.hypot(*gravity_mps2):
                self._world.wake_up_all(True)
            self._world.gravity = self._gravity_mps2 = gravity_mps2

    def remeasure(self, by_m: Floats) -> None:
        """Measure from a point `by_m` further on, such as another cell. Rapier never knows."""
        self.origin_m = self.origin_m - by_m
        self.poses[:, :3] -= by_m
        self.targets[:, :3] -= by_m

    def _sleepers(self) -> list[Any]:
        """Those that may sleep on through a shift.

        None may, if any lies on something that has begun to move: it would hang in the air.
        """
        sleepers = {slot for slot in self.dynamic.tolist() if self.is_asleep(slot)}
        for slot, *_ in self._aimed:
            if sleepers and slot in self.specs and sleepers.intersection(self.touched_by(slot)):
                return []
        return [self.bodies[slot] for slot in sorted(sleepers)]

    def _tune(self, pieces: int, is_cold: bool) -> None:
        """Set Rapier up for one of so many `pieces` of a tick."""
        settings = self.settings
        settings.dt = dt_s = 1 / self.tick_hz / pieces
        settings.num_solver_iterations = max(SUBSTEPS // pieces, 1)
        settings.num_internal_pgs_iterations = 32 if is_cold else 1
        for slot, spec in self.specs.items():
            if spec.spin_damping:
                # Rapier divides the spin by 1 + rate x dt in a step. This makes that exponential.
                share = math.expm1(min(spec.spin_damping * dt_s, 50))
                self.bodies[slot].angular_damping = share / dt_s
        if MOST_PIECES in (pieces, self._tuned_for[0]):
            # A last resort, since a crate that Rapier looks ahead for lands with a skid.
            for body in self.bodies.values():
                body.soft_ccd_prediction = 1e5 if pieces == MOST_PIECES else 0
        self._tuned_for = pieces, is_cold

    def _put(self, slots: Rows, poses: Floats) -> list[Any]:
        """Note that the bodies in `slots` are at `poses`, and give those as Rapier takes them."""
        self.poses[slots] = self.targets[slots] = poses
        self._stored[slots] = poses - (*self.origin_m, 0, 0, 0, 0)
        return [(tuple(pose[:3]), tuple(pose[3:])) for pose in self._stored[slots].tolist()]

    def _sort(self) -> None:
        """List the slots by kind, after bodies have come or gone."""
        slots = np.array(sorted(self.specs), np.int64)
        kinds = np.array([self.specs[slot].kind for slot in slots.tolist()], str)
        self.dynamic, self._driven = slots[kinds == "dynamic"], slots[kinds != "dynamic"]
        self._dynamic_bodies = [self.bodies[slot] for slot in self.dynamic.tolist()]
        # Rapier itself sweeps a fast body against what is fixed.
        unswept = self._driven if self._origin_moves else slots[kinds == "kinematic"]
        self._unswept = np.append(self.dynamic, unswept)
        # A body that is not on a layer from the start may come to lie on a train.
        has_trains = self._layers[slots].any()
        loose = [n for n in self.dynamic.tolist() if not self.specs[n].layer]
        self._may_board = loose if has_trains else []
        self.remedies.sort(loose)

    def _review_contacts(self) -> None:
        """Only a body that lies on something may sleep. One on a train joins that train's layer."""
        slots = self.dynamic
        for slot in slots[(self.speeds_mps(slots) < _SLOW_MPS) != self._may_sleep[slots]].tolist():
            may_sleep = not self._may_sleep[slot] and self.specs[slot].can_sleep
            self._may_sleep[slot] = may_sleep = may_sleep and bool(self.touched_by(slot))
            activation = self.bodies[slot].activation
            activation.linear_threshold = _RESTING_MPS if may_sleep else -1
            activation.angular_threshold = activation.linear_threshold
            self.bodies[slot].activation = activation
        for slot in self._may_board:
            layer = self._layers[self.touched_by(slot) or [slot]].max()
            if layer != self._layers[slot]:
                self.collider(slot).collision_groups = rapier.groups_of(layer)
                self._layers[slot] = layer

    def speeds_mps(self, slots: Rows) -> Floats:
        """How fast each went in the last tick, as the origin sees it, along its fastest axis."""
        return _fastest_parts(slots, self.steps_m, self.tick_hz, self.origin_mps)

    def collider(self, slot: int) -> Any:
        """Rapier's, of the dynamic body in `slot`."""
        return self._world.colliders[self.bodies[slot].colliders[0]]

    def touched_by(self, slot: int) -> list[int]:
        """The slots of the bodies that the one in `slot` touched in the last step."""
        world = self._world
        return [
            world.rigid_bodies[world.colliders[other].parent].user_data
            for own in self.bodies[slot].colliders
            for pair in world.narrow_phase.contact_pairs_with(own)
            for other in (pair.collider1, pair.collider2)
            if other != own and pair.has_any_active_contact and other in world.colliders
        ]

    def __getstate__(self) -> dict[str, Any]:
        """Rapier's snapshot is whole only after a step, so a change and its step go together."""
        return vars(self) | {"bodies": {}, "_dynamic_bodies": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._world.physics_hooks = self.remedies.friction
        self.bodies = {slot: self._world.rigid_bodies[h] for slot, h in self._handles.items()}
        self._sort()


def choose_origin_m(
    technique: Technique, origin_m: Floats, focus_m: Floats, center_m: Floats, threshold_m: float
) -> Floats:
    """Where `technique` puts an engine's origin that is now at `origin_m`.

    It is the anchor from which the technique would store `focus_m`: zero, the box's `center_m`, or
    a cell `threshold_m` wide. One that stores more than float32 has the origin on the focus, as a
    mixed-precision engine does.
    """
    advance = technique.advance
    if advance is techniques.advance_in_the_box:
        return center_m
    if advance is techniques.advance_in_float32:
        return _STILL
    away_m = focus_m - origin_m
    if technique.state is None:
        axes = np.transpose([origin_m, away_m, center_m]).tolist()
        stored_m = [advance(at_m, to_m, 0.0, box_m, threshold_m) for at_m, to_m, box_m in axes]
        anchor_m, local_m = np.array(stored_m, float).T
    else:
        givens = origin_m.copy(), away_m, np.zeros(3), center_m.copy(), threshold_m
        anchor_m, local_m = np.array(advance(*givens, np.array(technique.state)), float)
    is_wide = advance in (techniques.advance_in_float64, techniques.advance_in_fixed_point)
    return focus_m if is_wide or (local_m.astype(np.float32) != local_m).any() else anchor_m


def shifts(technique: Technique) -> bool:
    """Whether `technique` ever takes an engine's origin away from zero."""
    if technique.built_in:
        return technique.advance is not techniques.advance_in_float32
    far_m = np.full(3, 1234567.89)
    return bool(choose_origin_m(technique, _STILL, far_m, far_m, 256.0).any())


@kernel
def poses_of(matrices: Floats) -> Floats:
    """The poses (n, 7) of `matrices` (n, 4, 4). A scale or a mirror in x is left out."""
    poses = np.empty((len(matrices), 7))
    for n, matrix in enumerate(matrices):
        for i in range(3):
            poses[n, i] = matrix[i, 3]
        write_looking(-matrix[:3, 2], matrix[:3, 1].copy(), poses[n, 3:])
    return poses


@kernel
def _aim(
    slots: Rows, poses: Floats, targets: Floats, share: float, origin_m: Floats, stored: Floats32
) -> list[Any]:
    """A slot, a position and a rotation for each that has to move to be a `share` of its way on.

    Subtract the origin, then round. Here, and in Rapier's own sums, precision is lost.
    """
    aimed, pose = [], np.empty(7)
    for slot in slots:
        start, end, narrow = poses[slot], targets[slot], stored[slot]
        # q and -q are one rotation, but Rapier would spin a body all the way round between them.
        signs = math.copysign(1, alike(start, narrow)), math.copysign(1, alike(end, narrow))
        for i in range(7):
            first, last = (start[i], end[i]) if i < 3 else (start[i] * signs[0], end[i] * signs[1])
            pose[i] = last + (first - last) * (1 - share)
            if share == 1:
                start[i] = end[i]
        moved, length = False, math.sqrt(alike(pose, pose))
        for i in range(7):
            rounded = np.float32(pose[i] - origin_m[i] if i < 3 else pose[i] / length)
            moved |= rounded != narrow[i]
            narrow[i] = rounded
        if moved:
            x, y, z, qx, qy, qz, qw = narrow
            aimed.append((slot, (x, y, z), (qx, qy, qz, qw)))
    return aimed


@kernel
def _widen(
    read: Floats32,
    origin_m: Floats,
    origin_moves: bool,
    slots: Rows,
    poses: Floats,
    stored: Floats32,
    steps_m: Floats,
    turns_rad: Floats,
) -> None:
    """Add the origin again. A body that has not moved, such as a sleeper, keeps its bits."""
    for n, slot in enumerate(slots):
        turns_rad[slot] = angle_rad(read[n], stored[slot])
        moved, length = origin_moves, math.sqrt(alike(read[n], read[n]))
        for i in range(7):
            moved |= read[n, i] != stored[slot, i]
        steps_m[slot] = 0
        if moved:
            for i in range(7):
                wide = read[n, i] + origin_m[i] if i < 3 else read[n, i] / length
                if i < 3:
                    steps_m[slot, i] = wide - poses[slot, i]
                poses[slot, i], stored[slot, i] = wide, read[n, i]


@kernel
def _fastest_parts(slots: Rows, steps_m: Floats, tick_hz: float, origin_mps: Floats) -> Floats:
    found_mps = np.zeros(len(slots))
    for n, slot in enumerate(slots):
        for i in range(3):
            found_mps[n] = max(found_mps[n], abs(steps_m[slot, i] * tick_hz - origin_mps[i]))
    return found_mps
