"""Remedies for what Rapier gets wrong anywhere, so that all that is left to go wrong is rounding.

Each costs time, or would disturb a stack at rest. So it is used only while a body needs it, only
for a few bodies, and never for a train's load.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from simkit.common.compiling import kernel
from simkit.physics import rapier
from simkit.physics.rapier import SUBSTEPS, JointSpec
from simkit.space.transforms import Floats, write_rotation

if TYPE_CHECKING:
    from simkit.physics.engine import Engine

_FEW = 100  # With more bodies than this, a remedy would take too long.
_MASS_RATIO = 20  # What a contact bears, as Rapier tunes it.
_SLIDING_MPS = 0.1  # A box that slides no faster than this has hardly any way left to stray on.
_SPINNING_MPS = 0.5  # Of a box's corners, about its middle. A slower spin is over in a few ticks.
_TURNING_RAD = 0.015  # In one tick. What turns more slowly keeps its energy well enough.
_ROLLING_RAD, _ROLLING_FAST_RAD = 0.05, 0.25  # Of a ball in one tick: among a few, and among many.
_SWING_SUBSTEPS = 64  # More would lose less energy, but would round a position more often.


class Remedies:
    """Those of `engine`, which calls `before_a_tick` and `after_a_tick`."""

    def __init__(self, engine: "Engine") -> None:
        self._engine, self.friction = engine, rapier.TrueFriction()
        self._hooked: set[int] = set()  # The slots of the boxes that have that friction.
        self._finer: dict[int, int] = {}  # The further substeps of each body that swings.
        self._tumbling: dict[int, Floats] = {}  # The spin with which each began this tick.
        self._set_for = False, False, False  # Boxes that spin, boxes that bounce, balls that roll.
        self._jointed: list[int] = []
        self._sprung: set[int] = set()
        self.sort([])

    def sort(self, loose: list[int]) -> None:
        """Say which slots hold dynamic bodies, other than a train's load."""
        specs, self._loose = self._engine.specs, loose
        self._boxes = np.array([n for n in loose if specs[n].shapes[0].size_m], np.int64)
        self._balls = np.setdiff1d(np.array(loose, np.int64), self._boxes)
        self.any_bounce = any(specs[n].restitution for n in self._boxes.tolist())  # Of the boxes.
        self._hooked.intersection_update(loose)
        self._jointed = [n for n in self._jointed if n in specs]
        self._sprung.intersection_update(specs)
        self._finer = {n: more for n, more in self._finer.items() if n in specs}

    def note_joints(self, joints: list[JointSpec]) -> None:
        """List the bodies that may swing round a point other than their middle, and the sprung."""
        rigid = [joint for joint in joints if joint.kind != "spring"]
        ends = (end for joint in rigid for end in zip(joint.slots, joint.anchors_m, strict=True))
        swinging = {slot for slot, anchor_m in ends if any(anchor_m)}.intersection(self._loose)
        self._jointed = sorted(swinging) if len(swinging) <= _FEW else []
        self._sprung = {slot for joint in joints if joint.kind == "spring" for slot in joint.slots}

    def substeps(self, pieces: int) -> int:
        """How many a body on a spring takes in a tick of so many `pieces`."""
        return max(pieces, _SWING_SUBSTEPS if self._finer else SUBSTEPS)

    def tune_contacts(self) -> None:
        """A contact is a spring tuned to the lighter body, which a far heavier one would crush.

        So stiffen them all, and solve harder round the heavy ones, if there are few enough.
        """
        engine = self._engine
        masses_kg = {n: engine.specs[n].mass_kg for n in self._loose}
        bearable_kg = _MASS_RATIO * min(masses_kg.values(), default=1)
        heavy = [n for n in masses_kg if masses_kg[n] > bearable_kg and len(masses_kg) <= _FEW]
        for slot in engine.dynamic:
            body, passes = engine.bodies[slot], 60 if slot in heavy else 0
            if body.additional_pgs_iterations != passes:  # Setting it wakes the body.
                body.additional_pgs_iterations = passes
        settings, spring = engine.settings, rapier.library().SpringCoefficients
        hz = 300 if heavy else 30  # The second is Rapier's own, as are the numbers below.
        settings.contact_softness = spring(hz, 10)
        settings.static_contact_softness = spring(2 * hz, 10)
        # Bodies within this distance bounce as one. At Rapier's 2 cm, Newton's cradle would fail.
        bouncy = sum(engine.specs[n].restitution > 0 for n in self._balls.tolist())
        settings.normalized_prediction_distance = 0.001 if bouncy > 1 else 0.02

    def before_a_tick(self, pieces: int) -> int:
        """Set Rapier up for a tick of so many `pieces`. Gives how many it is to have."""
        engine = self._engine
        if not (self._loose or any(self._set_for)):
            return pieces
        spins, moves = self._hook_the_boxes()
        least_rad = _ROLLING_RAD if len(self._loose) <= _FEW else _ROLLING_FAST_RAD
        rolls = bool(engine.turns_rad[self._balls].max(initial=0) > least_rad)
        if self._set_for != (wanted := (spins, moves and self.any_bounce, rolls)):
            self._set_for, settings = wanted, engine.settings
            self.friction.act_at_corners(settings, spins)
            # This joins the triangles under a box, so that it bounces once. It makes stacks shiver.
            settings.contact_clustering = moves and self.any_bounce
            # Rapier turns a point of contact with its ball, and so sees a gap open beneath it. The
            # ball would sink into that during a whole step, and its last pass over the contacts
            # would let the ball fall. Without that pass, what is pushed out must come out gently.
            settings.num_internal_stabilization_iterations = 0 if rolls else 1
            settings.friction_in_bias_pass = rolls
            settings.normalized_max_corrective_velocity = 0.3 if rolls else 3.0
        pieces = max(pieces, SUBSTEPS) if rolls else pieces
        self._refine_the_swings(pieces)
        return pieces

    def after_a_tick(self) -> None:
        """Turn each box that has tumbled freely as Euler's equations say.

        Rapier keeps the size of its angular momentum, but may lose or gain most of its energy.
        """
        engine = self._engine
        while self._tumbling:
            slot, spin_radps = self._tumbling.popitem()
            body, squares = engine.bodies[slot], engine.bounds_m[slot, 3:6] ** 2
            start, inertia = engine.poses[slot, 3:], squares.sum() - squares  # Only ratios count.
            end = rapier.read_poses([body])[0, 3:].astype(float)
            before = _momentum(start, spin_radps, inertia)
            after = _momentum(end, engine.motion(slot)[3:], inertia)
            was_free = math.isclose(math.hypot(*before), math.hypot(*after), rel_tol=1e-5)
            is_askew = math.hypot(*np.cross(before, spin_radps)) > 1e-4 * (before @ spin_radps)
            if was_free and is_askew and not engine.touched_by(slot):
                rotation, spin_radps = _tumble(start, before, inertia, 1 / engine.tick_hz)
                body.rotation, body.angvel = tuple(rotation), tuple(spin_radps)

    def _hook_the_boxes(self) -> tuple[bool, bool]:
        """Give `TrueFriction` the boxes that move. Gives whether any spins, and any moves."""
        engine, slots, hooks = self._engine, self._boxes, rapier.library().ActiveHooks
        turns_rad = engine.turns_rad[slots]
        rims_mps = turns_rad * engine.bounds_m[slots, 6] * engine.tick_hz
        moving = engine.speeds_mps(slots) + rims_mps > _SLIDING_MPS
        if moving.sum() > _FEW:
            moving[:] = False
        hooked = set(slots[moving].tolist())
        for slot in sorted(hooked ^ self._hooked):
            own = hooks.MODIFY_SOLVER_CONTACTS if slot in hooked else hooks.empty()
            engine.collider(slot).active_hooks = own
        self._hooked, turning = hooked, slots[moving & (turns_rad > _TURNING_RAD)].tolist()
        self._tumbling = {slot: engine.motion(slot)[3:] for slot in turning}
        return bool((rims_mps[moving] > _SPINNING_MPS).any()), bool(hooked)

    def _refine_the_swings(self, pieces: int) -> None:
        """Each substep takes a little of the speed of what swings round a joint: less, if short."""
        engine, more = self._engine, max(_SWING_SUBSTEPS - max(pieces, SUBSTEPS), 0) // pieces
        finer = {slot: more for slot in self._jointed if engine.turns_rad[slot] > _TURNING_RAD}
        if finer:  # A spring's damping is worked out for one substep, so all springs must take it.
            finer |= dict.fromkeys(self._sprung, more)
        for slot in sorted({slot for slot, _ in finer.items() ^ self._finer.items()}):
            engine.bodies[slot].additional_solver_iterations = finer.get(slot, 0)
        self._finer = finer


@kernel
def _momentum(rotation: Floats, spin_radps: Floats, inertia: Floats) -> Floats:
    """R I Rᵀ ω, for a body with that `rotation`. With 1 / `inertia`, it gives the spin back."""
    axes, found = np.empty((3, 3)), np.zeros(3)
    write_rotation(rotation, axes)
    for i in range(3):
        found += axes[:, i] * (inertia[i] * (axes[:, i] * spin_radps).sum())
    return found


@kernel
def _tumble(start: Floats, momentum: Floats, inertia: Floats, dt_s: float) -> tuple[Floats, Floats]:
    """The rotation and the spin after `dt_s` at a constant `momentum`, by the midpoint method."""
    rotation, spin_radps = start, _momentum(start, momentum, 1 / inertia)
    steps = 1 + int(math.sqrt((spin_radps**2).sum()) * dt_s / 0.01)
    for _ in range(steps):
        middle = _turned(rotation, spin_radps * (dt_s / steps / 2))
        rotation = _turned(rotation, _momentum(middle, momentum, 1 / inertia) * (dt_s / steps))
        spin_radps = _momentum(rotation, momentum, 1 / inertia)
    return rotation, spin_radps


@kernel
def _turned(rotation: Floats, by_rad: Floats) -> Floats:
    """`rotation`, and then a small turn about the axis `by_rad`."""
    (x, y, z, w), (a, b, c) = rotation, by_rad / 2
    change = a * w + b * z - c * y, b * w + c * x - a * z, c * w + a * y - b * x
    turned = rotation + np.array((*change, -a * x - b * y - c * z))
    return turned / math.sqrt((turned**2).sum())
