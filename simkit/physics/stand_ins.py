"""How dynamic bodies in different reference frames touch each other.

Each frame has an engine of its own. Where two bodies come near, each engine is given a *stand-in*
for the other's body, with that body's mass, and its place and velocity as seen from here. So both
engines solve the same collision. Each keeps what became of its own body, and a stand-in that has
strayed is put back on the real one.
"""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from simkit.physics.body import Body
from simkit.physics.engine import poses_of
from simkit.physics.ground import JUMP_MPS
from simkit.physics.rapier import BodySpec
from simkit.physics.roster import NEAR_M
from simkit.scene import Entity
from simkit.scene.frames import motion_in
from simkit.scene.table import Rows
from simkit.space.transforms import Floats, invert

if TYPE_CHECKING:
    from simkit.physics.stage import Stage

# A stand-in that is truer than this is left alone, so that a stack can come to rest. A turn or a
# spin counts as it would a metre or so from the middle.
_STRAY_M, _STRAY_MPS = 1e-3, 0.02


class Sighting(NamedTuple):
    """The bodies of another `frame`, at `places` of the roster, as a tick starts in ours."""

    frame: Entity | None
    places: Rows
    poses: Floats
    axes: Floats  # (3, 3): those of their frame, along ours.
    drifts: Floats  # (n, 6): the motion that each would have here, if it were at rest there.
    gravity_mps2: Floats  # Theirs, less ours.


class StandIns:
    """Those in the engine of `stage`. On each tick call `look`, then `choose`, then `enter`."""

    _roster: Any = None  # The stage's, at the last look.
    _own: Rows  # The places in it of the stage's own bodies.
    _gaps_m: Floats  # From each place in it to a box round those.

    def __init__(self, stage: "Stage") -> None:
        self._stage = stage
        self.slots: dict[Body, int] = {}
        self._sightings: list[Sighting] = []
        self._chosen: dict[Body, tuple[BodySpec, Floats, Floats]] = {}  # With a pose and a motion.
        self._last_drifts_mps: dict[Entity | None, Floats] = {}

    def look(self, stages: Iterable["Stage"]) -> None:
        """Before any frame moves, note where the bodies of the `stages` in other frames are."""
        stage, self._sightings = self._stage, []
        world, roster, vantage = stage.world, stage.roster, stage.vantage
        others = [each for each in stages if each.vantage.frame is not vantage.frame]
        if not others:
            return
        poses = poses_of(world.middles(roster.rows, vantage).matrices)
        places_m, reach_m = poses[:, :3], roster.reach_m[:, None]
        low_m, high_m = places_m - reach_m, places_m + reach_m
        gaps_m = np.maximum(
            low_m[stage.moving].min(0) - high_m, low_m - high_m[stage.moving].max(0)
        )
        gaps_m = np.where(np.isin(roster.groups, roster.groups[stage.moving]), 0, gaps_m.max(1))
        # Velocities are slow to work out, so first see which gaps are small or closing fast.
        closed_m = np.abs(gaps_m - self._gaps_m) if self._roster is roster else np.inf
        may_touch = gaps_m < 4 * (NEAR_M + closed_m)
        self._roster, self._own, self._gaps_m = roster, stage.moving, gaps_m
        for other in others:
            places, frame = other.moving[may_touch[other.moving]], other.vantage.frame
            if not len(places):
                continue
            pose = frame.pose_from(vantage) if frame else invert(world.world_from_vantage(vantage))
            # A frame is rigid, so the motion of one point of it gives that of all.
            first, axes = roster.entities[places[0]], pose[:3, :3]
            drifts = np.tile(motion_in(vantage.frame, first, np.zeros(6)), (len(places), 1))
            arms_m = places_m[places] - first.pose_from(vantage)[:3, 3]
            drifts[:, :3] += np.cross(drifts[:, 3:], arms_m)
            gravity_mps2 = axes @ other.gravity_mps2 - stage.gravity_mps2
            self._sightings.append(
                Sighting(frame, places, poses[places], axes, drifts, gravity_mps2)
            )

    def choose(self) -> None:
        """After the systems, and before any engine steps, pick those that may touch one of ours."""
        stage = self._stage
        dt_s, frame = 1 / stage.engine.tick_hz, stage.vantage.frame
        for seen in filter(self._is_steady, self._sightings):
            members = self._roster.members
            motions = np.reshape([members[n].motion for n in seen.places], (-1, 3)) @ seen.axes.T
            motions = motions.reshape(-1, 6) + seen.drifts
            theirs_mps, ours_mps = motions[:, :3], [members[n].motion[:3] for n in self._own]
            closing_mps = np.maximum(
                theirs_mps - np.min(ours_mps, axis=0), np.max(ours_mps, axis=0) - theirs_mps
            )
            near = self._gaps_m[seen.places] < NEAR_M + 2 * closing_mps.max(axis=1) * dt_s
            for k in np.flatnonzero(near):
                body, spec = members[seen.places[k]], self._roster.specs[seen.places[k]]
                if body.entity is None or body.entity.vantage.frame is not seen.frame:
                    continue  # A system has taken it away.
                if frame and body.entity in (frame, *frame.ancestors()):
                    # It carries our frame, and bodies feel nothing of their frame's motion.
                    spec = spec._replace(kind="kinematic")
                    motions[k] = 0
                else:
                    motions[k, :3] += seen.gravity_mps2 * spec.gravity_scale * dt_s
                self._chosen[body] = spec, seen.poses[k], motions[k]
        self._last_drifts_mps = {seen.frame: seen.drifts[0, :3] for seen in self._sightings}
        self._sightings = []

    def enter(self) -> bool:
        """Put the chosen into the engine. Gives whether any has come or gone."""
        engine, slots, chosen = self._stage.engine, self.slots, self._chosen
        gone = [b for b, n in slots.items() if b not in chosen or chosen[b][0] != engine.specs[n]]
        if gone:
            engine.remove([slots.pop(body) for body in gone])
        if new := [body for body in chosen if body not in slots]:
            specs, poses, _ = zip(*(chosen[body] for body in new), strict=True)
            slots.update(zip(new, engine.add(specs, np.array(poses)).tolist(), strict=True))
        for body, (_, pose, motion) in chosen.items():
            slot = slots[body]
            turned = math.sqrt(abs(1 - (pose[3:] @ engine.poses[slot, 3:]) ** 2))
            is_off = math.dist(pose[:3], engine.poses[slot, :3]) + turned > _STRAY_M
            if is_off:
                engine.place(np.array([slot]), pose[None])
            if is_off or body in new or math.dist(motion, engine.motion(slot)) > _STRAY_MPS:
                engine.push(np.array([slot]), motion[None])
        self._chosen = {}
        return bool(gone or new)

    def riders(self) -> list[tuple[int, int]]:
        """The slots of a stand-in and of a body of ours that carries its frame, for each such pair.

        The two must not touch here, or a ship would be pushed along by the weight of its own load.
        """
        stage = self._stage
        return [
            (slot, stage.slots[above.get(Body)])
            for body, slot in self.slots.items()
            for above in body.entity.ancestors()
            if above in stage.dynamic
        ]

    def _is_steady(self, seen: Sighting) -> bool:
        """Whether the two frames go on as before. One that was teleported only seems to be fast."""
        stage, before_mps = self._stage, self._last_drifts_mps.get(seen.frame)
        if before_mps is None:
            now = stage.world.middles(self._roster.rows[seen.places[:1]], stage.vantage)
            before_mps = (now.positions_m[0] - seen.poses[0, :3]) * stage.engine.tick_hz
        return math.dist(seen.drifts[0, :3], before_mps) < JUMP_MPS
