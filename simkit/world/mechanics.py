"""A simulation's physics: which engine steps each body, and what it knows of trains and land."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from simkit.geo import GlobeAnchor
from simkit.land.solids import surfaces_of
from simkit.physics.engine import poses_of, shifts
from simkit.physics.rapier import MAX_SPEED_MPS
from simkit.physics.roster import NEAR_M, Roster, groups, let_go
from simkit.physics.stage import Stage
from simkit.physics.stand_ins import choose_stand_ins
from simkit.rail.train import Train, drive_trains
from simkit.scene import Entity, Tick
from simkit.scene.frames import FrameMoves, move_in_its_frame
from simkit.scene.table import Excerpt, Rows
from simkit.space import Technique
from simkit.space.transforms import Floats, compose, turn_by
from simkit.world.cargo import Cargo, vehicles_of
from simkit.world.gauges import TELEMETRY_HZ

if TYPE_CHECKING:
    from simkit.world.observer import Observer
    from simkit.world.simulation import Simulation

_MOST_FORESEEN = 1024  # Poses that are worked out in one go, for a ride ahead.
# A reference frame, and the observers whose bodies in it share an engine.
Party = tuple[Entity | None, tuple["Observer", ...]]


class Mechanics:
    """Steps the bodies of the world of `sim` that are in any box, each in its own frame.

    A body is the nearest observer's. Each observer has an engine for each frame, and two share
    one while their bodies are near enough to touch. Sharing any sooner would only take both loads
    far from the engine's origin.
    """

    def __init__(self, sim: "Simulation") -> None:
        self._sim, self.world = sim, sim.world
        self.chosen: Technique | None = None  # None follows the drawing's technique.
        self.stages: dict[Party, Stage] = {}
        self._roster: Roster | None = None
        self._standing: list[bool] = []  # Each load's, when that roster was drawn up.
        self._assigned_for: object = None
        self._revision = 0  # Of the table, when this tick began.
        self._closing: list[Stage] = []
        # Where a stage's driven bodies will be at each chainage ahead, and what that holds for.
        self._foreseen: dict[float, Floats] = {}
        self._foreseen_for: object = None

    @property
    def technique(self) -> Technique:
        """The one that places the origin of the first observer's engine."""
        return self.chosen or self._sim.technique

    def choose(self, technique: Technique | None) -> None:
        """Let `technique` place the engines' origins, or with None each observer's own."""
        before, self.chosen = self.technique, technique
        if self.technique is not before:
            self._restack()

    def technique_changed(self) -> None:
        """Say that an observer has another technique now."""
        if self.chosen is None:
            self._restack()

    def catch_up(self) -> None:
        """Restack the load of any train that has jumped."""
        for cargo in self.world.having(Cargo).values():
            cargo.catch_up()

    def is_idle(self, tick: Tick) -> bool:
        """Whether there is nothing to do on `tick`, nor on any while only trains move."""
        roster = self._roster
        if self.stages or self.world.having(Cargo) or roster is None or roster.is_stale:
            return False
        moving = any(tick.steps(body.entity) for body in roster.self_moving.values())
        return not (moving or tick.present[roster.rows[roster.dynamic]].any())

    @property
    def ticks_at_once(self) -> int:
        """How many ticks `ride_ahead` may take: none, unless all that moves is one train's load."""
        sim, roster, loads = self._sim, self._roster, self.world.having(Cargo).values()
        if not (roster and len(loads) == len(self.stages) == len(sim.observers) == 1):
            return 0
        (cargo,), (stage,) = loads, self.stages.values()
        train, load, observer = cargo.train, cargo.load, sim.observers[0]
        is_plain = (
            len(self.world.having(Train)) == 1
            and stage.focus is observer.focus is train.entity
            and stage.dynamic == load
            and len(roster.dynamic) == len(load)
            and cargo.standing
            and train.cars.stand_alone
            and drive_trains in self.world.systems
            and not (cargo.unlaunched or train.is_parked or roster.is_stale or roster.self_moving)
            and not (stage.needs_ground or stage.any_is_carried or observer.camera.root in load)
            # The load cannot leave the box.
            and min(observer.box.size_m.tolist()) / 2
            >= observer.threshold_m + 2 * train.stock.length_m
        )
        every = math.ceil(sim.tick_hz / TELEMETRY_HZ)
        return every - sim.ticks % every if is_plain else 0  # A reading of the load ends the ride.

    def ride_ahead(self, tick: Tick) -> None:
        """Step the load for the ticks that its train is about to run, or until it falls.

        That gives the same bits as `begin` and `finish` on each. But no car has to be placed, and
        nothing that follows has to look at the world again.
        """
        sim, (cargo,), (stage,) = self._sim, self.world.having(Cargo).values(), self.stages.values()
        technique, box, threshold_m = self.technique, sim.box, sim.threshold_m
        runs = cargo.train.way_ahead(tick.dt_s, tick.count)[3:].T.tolist()
        is_same = self._foreseen_for == (stamp := (self._assigned_for, self.world.table.changes))
        if not (is_same and all(chainage_m in self._foreseen for chainage_m, _ in runs)):
            # Look further only while nothing changes, since a change would waste it.
            ticks = max(tick.count, _MOST_FORESEEN // len(stage.rows) if is_same else 0)
            self._foreseen = self._foresee(cargo.train, stage.rows, tick.dt_s, ticks)
            self._foreseen_for = stamp
        stage.begin()
        for count, (chainage_m, speed_mps) in enumerate(runs, 1):
            tick.count, cargo.run = count, (chainage_m, speed_mps)
            stage.step(technique, box, threshold_m, (), self._foreseen[chainage_m])
            cargo.gauge(stage, stage.poses, shifts(technique))
            stage.starts = stage.ends
            if not cargo.standing:
                break

    def _foresee(self, train: Train, rows: Rows, dt_s: float, ticks: int) -> dict[float, Floats]:
        """The poses of `rows`, at each chainage that `train` reaches in up to so many `ticks`."""
        world, way = self.world, train.way_ahead(dt_s, ticks)
        excerpt = Excerpt(world.table, rows, world.render_frames())
        moves = train.cars.moves(train.track, way[3], train.cars.rows_among(excerpt.rows.tolist()))
        moves[train.entity.row] = way[:3].T, train.entity.rotation
        placed = excerpt.over_time(rows, moves, way.shape[1])
        placed = placed.at_offsets(world.offsets_m(rows).repeat(way.shape[1], axis=0))
        poses = poses_of(placed.matrices).reshape(len(rows), -1, 7)
        return dict(zip(way[3].tolist(), poses.transpose(1, 0, 2).copy(), strict=True))

    def begin(self, tick: Tick) -> None:
        """Call this before anything moves on `tick`."""
        self._revision = self.world.table.revision
        for cargo in self.world.having(Cargo).values():
            cargo.in_tick = True
        self._assign(tick, self._current_roster())
        for stage in self.stages.values():
            stage.begin()

    def move_kinematic_bodies(self, tick: Tick) -> None:
        """Carry on those that have a velocity of their own."""
        for body in self._roster.self_moving.values() if self._roster else ():
            if tick.steps(body.entity):
                entity, by = body.entity, body.motion * tick.dt_s
                if self.world.has_offsets:  # It turns about the middle of its mesh.
                    axes = entity.pose_from(entity.vantage)[:3, :3]
                    arm_m = axes @ self.world.offsets_m(np.array([entity.row]))[0]
                    by[:3] += arm_m - compose((0, 0, 0), turn_by(by[3:]))[:3, :3] @ arm_m
                move_in_its_frame(entity, by)

    def finish(self, tick: Tick, moves: FrameMoves | None) -> None:
        """Call this after the systems. It steps every engine, though one of them fails."""
        loads, failures = [*self.world.having(Cargo).values()], []
        try:
            if self._roster is not (roster := self._current_roster()):
                self._assign(tick, roster)
            for cargo in loads:
                cargo.launch(tick)
            while self._closing:
                self._closing.pop().close()
            if moves and len({frame for frame, _ in self.stages}) > 1:
                choose_stand_ins(self.stages.values(), moves)
            for (_, (first, *others)), stage in self.stages.items():
                box = first.box if stage.vantage == first.vantage and not others else None
                technique = self.chosen or first.technique
                surfaces = surfaces_of(self.world) if stage.needs_ground else ()
                try:
                    stage.step(technique, box, first.threshold_m, surfaces)
                except Exception as error:
                    failures.append(error)
            for cargo in loads:
                party = next((p for p, s in self.stages.items() if s.carries(cargo.deck)), None)
                technique = self.chosen or (party[1][0] if party else self._sim).technique
                cargo.measure(tick, party and self.stages[party], shifts(technique))
        finally:
            for cargo in loads:
                cargo.end_tick()
        if failures:
            raise failures[0]

    def _restack(self) -> None:
        for cargo in self.world.having(Cargo).values():
            cargo.restack()

    def _current_roster(self) -> Roster:
        standing = [cargo.wear.standing for cargo in self.world.having(Cargo).values()]
        if self._roster is None or self._roster.is_stale or standing != self._standing:
            self._roster = None  # In case that a body is refused.
            let_go(self.world, GlobeAnchor)
            self._roster, self._standing = Roster(self.world, vehicles_of(self.world)), standing
        return self._roster

    def _assign(self, tick: Tick, roster: Roster) -> None:
        """Give each dynamic body that is in a box, or tied to one that is, to a stage."""
        observers, dynamic = self._sim.observers, roster.dynamic
        is_settled = self._revision >= roster.newest
        stamp: list[Any] = [roster, tick.present.tobytes(), is_settled, observers, self._sim.focus]
        if len(observers) == 1 and stamp == self._assigned_for:
            return
        present = tick.present.take(roster.rows[dynamic], mode="clip")
        present &= roster.spawned_at[dynamic] <= self._revision  # One spawned on this tick waits.
        ties = roster.groups[dynamic]
        parties = self._parties(roster, dynamic[np.isin(ties, ties[present])])
        if len(observers) > 1:  # Who is nearest may change on any tick.
            stamp += [
                (party, places.tobytes(), party[1][0].focus) for party, places in parties.items()
            ]
            if stamp == self._assigned_for:
                return
        # An engine goes on with its first observer, whoever joins or parts.
        old = {(frame, first): stage for (frame, (first, *_)), stage in self.stages.items()}
        self.stages, self._assigned_for = {}, stamp
        for (frame, party), places in parties.items():
            focus = party[0].focus
            if focus.vantage.frame is not frame or len(party) > 1:
                focus = roster.entities[places[0]]
            stage = old.pop((frame, party[0]), None)
            stage = stage or Stage(self.world, focus.vantage, self._sim.tick_hz)
            stage.assign(roster, places, focus)
            self.stages[frame, party] = stage
        self._closing += old.values()
        # Outer frames first: a body there may carry an inner one, which then sees where it went.
        outwards = sorted(self.stages, key=lambda key: len([*key[0].ancestors()]) if key[0] else -1)
        self.stages = {key: self.stages[key] for key in outwards}

    def _parties(self, roster: Roster, places: Rows) -> dict[Party, Rows]:
        """Share out the bodies at `places`: by frame, and then among the observers."""
        observers, parties = self._sim.observers, dict[Party, Rows]()
        frames = [roster.frames[n] for n in places]
        for frame in dict.fromkeys(frames):
            here = places[[each is frame for each in frames]]
            seen_m = [
                self.world.middles(roster.rows[here], o.vantage).positions_m for o in observers
            ]
            away_m = np.array(seen_m) - np.array([o.box.center_m for o in observers])[:, None]
            owners = np.linalg.norm(away_m, axis=2).argmin(axis=0)
            meetings = [
                (a, b)
                for a, b in itertools.combinations(np.unique(owners), 2)
                if self._may_touch(roster, here, seen_m[b], owners == a, owners == b)
            ]
            labels = groups(len(observers), meetings)
            for label in np.unique(labels[owners]):
                party = tuple(itertools.compress(observers, labels == label))
                parties[frame, party] = here[labels[owners] == label]
        return parties

    def _may_touch(
        self, roster: Roster, places: Rows, at_m: Floats, ours: Any, theirs: Any
    ) -> bool:
        """Whether two sets of the bodies at `places` are tied, or their next steps may overlap."""
        ties, tick_hz = roster.groups[places], self._sim.tick_hz
        ours_m, theirs_m = at_m[ours], at_m[theirs]
        gap_m = np.maximum(ours_m.min(0) - theirs_m.max(0), theirs_m.min(0) - ours_m.max(0)).max()
        for chosen in (places[ours], places[theirs]):
            gap_m -= NEAR_M + roster.reach_m[chosen].max()
            if 0 < gap_m < 4 * MAX_SPEED_MPS / tick_hz:  # Only then is it worth asking each body.
                gap_m -= (
                    2 * max(np.abs(roster.members[n].motion[:3]).max() for n in chosen) / tick_hz
                )
        return gap_m <= 0 or any(np.isin(ties[ours], ties[theirs]))
