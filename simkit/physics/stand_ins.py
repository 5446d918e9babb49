"""How dynamic bodies in different reference frames touch each other.

Each frame has an engine of its own. Where two bodies come near, each engine is given a *stand-in*
for the other's body, with that body's mass, and its place and velocity as seen from here. So both
engines solve the same collision. Each keeps what became of its own body, and a stand-in that has
strayed is put back on the real one.
"""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from simkit.physics.body import Body
from simkit.physics.engine import Engine, poses_of
from simkit.physics.ground import JUMP_MPS
from simkit.physics.pieces import angle_rad
from simkit.physics.rapier import BodySpec
from simkit.physics.roster import NEAR_M
from simkit.scene import Entity, ReferenceFrame
from simkit.scene.frames import FrameMoves, axes_of, carried_by_a_body, motion_in
from simkit.scene.table import Rows
from simkit.space.transforms import Floats

if TYPE_CHECKING:
    from simkit.physics.stage import Stage

# A stand-in that is truer than this is left alone, so that a stack can come to rest. A turn or a
# spin counts as it would half a metre or so from the middle.
_STRAY_M, _STRAY_MPS = 1e-3, 0.02


class StandIn(NamedTuple):
    """A body of another frame at the start of a tick, as it is seen from ours."""

    spec: BodySpec
    pose: Floats
    motion: Floats
    gravity_mps2: Floats


def choose_stand_ins(stages: Collection["Stage"], moves: FrameMoves) -> None:
    """Tell each of the `stages` its stand-ins. Call it after the systems, and before any steps."""
    world, roster = (first := next(iter(stages))).world, first.roster
    dt_s = 1 / first.engine.tick_hz
    carried = {frame: _carried(frame, moves) for frame in world.having(ReferenceFrame)}
    ends_m = [world.middles(roster.rows, stage.vantage).positions_m for stage in stages]
    fastest_mps = max(stage.fastest_mps for stage in stages)
    # The bodies have yet to take this tick, so the frames must be as they were at its start.
    with moves.undone():
        for stage, end_m in zip(stages, ends_m, strict=True):
            poses = poses_of(world.middles(roster.rows, stage.vantage).matrices)
            gaps_m = _gaps_m(stage, poses[:, :3])
            # True velocities are slow to work out, so first rule out what plainly keeps clear.
            ways_m = np.abs(end_m - poses[:, :3]).max(axis=1) + 4 * fastest_mps * dt_s
            may_touch = gaps_m < NEAR_M + 2 * ways_m
            for other in stages:
                places = other.moving[may_touch[other.moving]]
                if len(places) and other.vantage.frame is not stage.vantage.frame:
                    found = _seen_from(stage, other, places, poses[places], carried)
                    stage.stand_ins.chosen |= _within_reach(stage, found, gaps_m[places])


def _carried(frame: Entity, moves: FrameMoves) -> Any:
    """What moves `frame` in this tick. It is NaN if that is a teleport, which has no velocity."""
    now, before = moves.so_far(frame), frame.scene.having(ReferenceFrame)[frame].carried
    is_a_jump = min(math.hypot(*now[:3]), math.dist(now[:3], before[:3])) > JUMP_MPS
    return np.full(6, np.nan) if is_a_jump else carried_by_a_body(frame, now)


def _gaps_m(stage: "Stage", places_m: Floats) -> Floats:
    """From each body of the roster, at `places_m`, to a box round those of `stage`. 0 if tied."""
    roster, own = stage.roster, stage.moving
    low_m, high_m = places_m - roster.reach_m[:, None], places_m + roster.reach_m[:, None]
    gaps_m = np.maximum(low_m[own].min(axis=0) - high_m, low_m - high_m[own].max(axis=0))
    return np.where(np.isin(roster.groups, roster.groups[own]), 0, gaps_m.max(axis=1))


def _seen_from(
    stage: "Stage", other: "Stage", places: Rows, poses: Floats, carried: dict[Entity, Any]
) -> dict[Body, StandIn]:
    """A stand-in for each body of `other` that has one of `places` in the roster."""
    roster, frame = stage.roster, stage.vantage.frame
    axes, first = axes_of(other.vantage.frame, stage.vantage), roster.entities[places[0]]
    # A frame is rigid, so the motion of one point of it gives that of all.
    drift = motion_in(frame, first, np.zeros(6), carried.__getitem__)
    arms_m = poses[:, :3] - first.pose_from(stage.vantage)[:3, 3]
    drifts_mps, turn = drift[:3] + np.cross(drift[3:], arms_m), axes / np.linalg.norm(axes, axis=0)
    carriers = [frame, *frame.ancestors()] if frame else []
    found = {}
    for n, pose, drift_mps in zip(places, poses, drifts_mps, strict=True):
        body, spec = roster.members[n], stage.specs[n]
        gravity_mps2, own = axes @ other.gravity_mps2 * spec.gravity_scale, body.motion
        motion = np.append(drift_mps + axes @ own[:3], drift[3:] + turn @ own[3:])
        if body.entity in carriers:  # Bodies feel nothing of their own frame's motion.
            spec, motion = spec._replace(kind="kinematic"), np.zeros(6)
        found[body] = StandIn(spec._replace(gravity_scale=0.0), pose, motion, gravity_mps2)
    return found


def _within_reach(
    stage: "Stage", found: dict[Body, StandIn], gaps_m: Floats
) -> dict[Body, StandIn]:
    """Those that may close their gap to a body of `stage` in this tick. A NaN closes none."""
    ours_mps = np.array([stage.roster.members[n].motion[:3] for n in stage.moving])
    theirs_mps = np.array([each.motion[:3] for each in found.values()])
    closing_mps = np.maximum(theirs_mps - ours_mps.min(axis=0), ours_mps.max(axis=0) - theirs_mps)
    near = gaps_m < NEAR_M + 2 * closing_mps.max(axis=1) / stage.engine.tick_hz
    return {body: found[body] for body, is_near in zip(found, near, strict=True) if is_near}


class StandIns:
    """The `slots` of those that `engine` holds, and those that are `chosen` for its next step."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.slots: dict[Body, int] = {}
        self.chosen: dict[Body, StandIn] = {}

    def enter(self) -> bool:
        """Put the chosen into the engine. Gives whether any has come or gone."""
        if not (self.slots or self.chosen):
            return False
        engine, slots, chosen, self.chosen = self._engine, self.slots, self.chosen, {}
        gone = [b for b, n in slots.items() if b not in chosen or chosen[b].spec != engine.specs[n]]
        if gone:
            engine.remove([slots.pop(body) for body in gone])
        if new := [body for body in chosen if body not in slots]:
            specs, poses, motions, _ = zip(*(chosen[body] for body in new), strict=True)
            added = engine.add(specs, np.array(poses), np.array(motions))
            slots.update(zip(new, added.tolist(), strict=True))
        for body, (_, pose, motion, gravity_mps2) in chosen.items():
            slot = slots[body]
            turned = angle_rad(pose, engine.poses[slot]) / 2
            is_off = math.dist(pose[:3], engine.poses[slot, :3]) + turned > _STRAY_M
            if is_off:
                engine.place(np.array([slot]), pose[None])
            if is_off or math.dist(motion, engine.motion(slot)) > _STRAY_MPS:
                engine.push(np.array([slot]), motion[None])
            engine.pull(slot, gravity_mps2)
        return bool(gone or new)
