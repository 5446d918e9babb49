"""The Simulation: a clock over one world and its observers."""

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from simkit import geo
from simkit.common import errors
from simkit.common.reading import PathLike, as_path
from simkit.physics import Body
from simkit.rail.train import Train, drive_trains, keep_on_the_rails
from simkit.scene import Collider, Entity, ReferenceFrame, Tick
from simkit.scene.collision import Sweep
from simkit.scene.frames import FrameMoves, carry_cells
from simkit.scene.renderers import Renderer
from simkit.scene.systems import System, idle_condition
from simkit.scene.table import Flags
from simkit.space import SimBox, Technique
from simkit.space.box import DEFAULT_SIZE_M
from simkit.space.origin import leading
from simkit.space.techniques import as_technique
from simkit.space.transforms import Floats
from simkit.world.cameras.rig import Rig
from simkit.world.cameras.roaming import FreeCamera
from simkit.world.copying import independent_copy
from simkit.world.first_view import show_everything
from simkit.world.game_world import GameWorld
from simkit.world.gauges import MOST_TICKS_AT_ONCE
from simkit.world.long_runs import LongRun
from simkit.world.mechanics import Mechanics
from simkit.world.observer import Observer, as_focus, checked_threshold

MAX_TICKS = 100_000_000  # In one call: 19 days at 60 Hz.
MAX_OBSERVERS = 16  # Each keeps its own land, and may have a physics engine of its own.


def _of_the_first(name: str, set_on_all: bool = False) -> Any:
    """A property of a Simulation that is the first observer's, or that sets every observer's."""

    def write(sim: "Simulation", value: Any) -> None:
        for observer in sim.observers if set_on_all else sim.observers[:1]:
            setattr(observer, name, value)

    about = getattr(Observer, name, None)
    doc = about and about.__doc__
    return property(lambda sim: getattr(sim.observers[0], name), write, doc=doc)


class Simulation:
    """Steps `world` in ticks of 1 / `tick_hz` seconds, and keeps a SimBox on the `focus`.

    `world` is by default a generated line, and `focus` its first train. `technique` is what is
    measured and drawn. The box is `box_size_m` wide, and shifts once the focus is `threshold_m`
    from its centre: by default a sixteenth of the width. `view_distance_m` is by default a quarter.

    It steps the world as it stands, and resets nothing. Only a world's newest Simulation may step
    it: to compare two runs use `copy`, and for a second player `add_observer`.

    >>> sim = Simulation()
    >>> sim.train.autopilot = True
    >>> sim.run(60)
    >>> sim.ticks, set(sim.shifts.cause)
    (3600, {'threshold'})
    """

    observers: tuple[Observer, ...]
    # The first observer's. See `Observer`.
    focus, camera, cameras = map(_of_the_first, ("focus", "camera", "cameras"))
    box, origin, center_m = map(_of_the_first, ("box", "origin", "center_m"))
    train, focused_train, teleport = map(_of_the_first, ("train", "focused_train", "teleport"))
    telemetry, shifts, inputs = map(_of_the_first, ("telemetry", "shifts", "inputs"))
    overview, view_distance_m = map(_of_the_first, ("overview", "view_distance_m"))
    rig, gauges, view_height_px = map(_of_the_first, ("rig", "gauges", "view_height_px"))
    telemetry_log, shift_log = map(_of_the_first, ("telemetry_log", "shift_log"))
    technique = _of_the_first("technique", set_on_all=True)
    threshold_m = _of_the_first("threshold_m", set_on_all=True)

    def __init__(
        self,
        world: GameWorld | None = None,
        technique: str | Technique = "simbox",
        *,
        threshold_m: float | None = None,
        box_size_m: ArrayLike = DEFAULT_SIZE_M,
        view_distance_m: float | None = None,
        focus: Entity | Train | None = None,
        tick_hz: float = 60.0,
    ) -> None:
        world = (
            GameWorld.generate() if world is None else errors.instance("world", world, GameWorld)
        )
        technique, size_m = as_technique(technique), errors.finite_array("box_size_m", box_size_m)
        box = SimBox(size_m=np.full(3, size_m) if size_m.ndim == 0 else size_m)
        width_m = float(box.size_m[::2].min())
        view_m = errors.positive(
            "view_distance_m", width_m / 4 if view_distance_m is None else view_distance_m
        )
        threshold_m = checked_threshold(
            width_m / 16 if threshold_m is None else threshold_m, box, view_m
        )
        chosen = None if focus is None else as_focus(world, focus)

        self.open(world, tick_hz)
        self._settle()
        rig = Rig.start(world, 0, chosen)
        if chosen is None and rig.focus in world.having(FreeCamera):
            show_everything(world, rig.focus, view_m)
        self.observers = (Observer(self, rig, technique, box, view_m, threshold_m),)
        self.observers[0].arrive()

    def open(self, world: GameWorld, tick_hz: float) -> None:
        """Be the clock of `world`, with no observer yet. A saved simulation begins here too."""
        self._tick_hz = errors.within("tick_hz", tick_hz, 1, 10_000)
        self._world, self.ticks = world, 0
        self.spare_ticks = 0.0  # The part of a tick that `run` was asked for and has not taken.
        self.observers = ()
        self.mechanics = Mechanics(self)
        self.driver: Any = None  # The live view that steps it, if any.
        self.loaded_from: Path | None = None  # Where the dashboard's Save writes it back.
        self._commands: deque[Callable[[], object]] = deque()
        self._failure: BaseException | None = None  # The first of the present tick.
        self._in_a_system = False
        self._settled = self._renderers_seen = -1  # See `_settle`.
        self._present: tuple[list[Any], Any] = [], None
        world.clocks_started += 1
        self._number = world.clocks_started

    @property
    def world(self) -> GameWorld:
        return self._world

    @property
    def trains(self) -> tuple[Train, ...]:
        return self._world.trains

    @property
    def tick_hz(self) -> float:
        return self._tick_hz

    @property
    def time_s(self) -> float:
        return self.ticks / self._tick_hz

    @property
    def physics_technique(self) -> Technique | None:
        """What places the physics engine's origin. None follows `technique`. A change restacks."""
        return self.mechanics.chosen

    @physics_technique.setter
    def physics_technique(self, technique: str | Technique | None) -> None:
        self.mechanics.choose(None if technique is None else as_technique(technique))

    def add_observer(self, focus: Entity | Train) -> Observer:
        """A second player, with a box of their own on `focus`, in this world and on this clock.

        It starts with the first one's technique, threshold and size of box. There may be 16.

        >>> sim = Simulation()
        >>> guest = sim.add_observer(sim.world.add_train(chainage_m=5_000e3))
        >>> guest.train.throttle = 1.0
        >>> sim.run(60)
        >>> len(sim.shifts), len(guest.shifts) > 0
        (0, True)
        """
        focus, first = as_focus(self._world, focus), self.observers[0]
        if len(self.observers) == MAX_OBSERVERS:
            raise errors.SimkitError(
                f"a simulation has at most {MAX_OBSERVERS} observers; use remove_observer first"
            )
        self.catch_up()
        taken = {observer.rig.number for observer in self.observers}
        rig = Rig.start(self._world, next(n for n in itertools.count() if n not in taken), focus)
        box = SimBox(size_m=first.box.size_m)
        guest = Observer(self, rig, first.technique, box, first.view_distance_m, first.threshold_m)
        guest.arrive()
        self.observers += (guest,)
        return guest

    def remove_observer(self, observer: Observer) -> None:
        """Take away one that `add_observer` made, and its cameras. Its logs can still be read."""
        if self.require(observer) is self.observers[0]:
            raise errors.SimkitError("the first observer cannot be removed; set sim.focus instead")
        self.observers = tuple(each for each in self.observers if each is not observer)
        observer.rig.remove_own_cameras()

    def require(self, observer: Any) -> Observer:
        """`observer`, if it is one of `observers`; or for None, the first."""
        if observer is not None and not any(observer is each for each in self.observers):
            raise errors.SimkitError(
                f"observer must be one of this simulation's observers, not {errors.brief(observer)}"
            )
        return observer or self.observers[0]

    def run(self, duration_s: float) -> None:
        """Step for `duration_s`, as fast as possible. Nothing is meshed.

        What is left over of a tick is kept for the next call, so many short runs add up.
        """
        duration_s = errors.within("duration_s", duration_s, 0, MAX_TICKS / self._tick_hz)
        self._require_free_clock()
        due = self.spare_ticks + duration_s * self._tick_hz
        ticks = math.floor(due + 0.5)
        self.spare_ticks = due - ticks
        self.step(ticks)

    def step(self, ticks: int = 1) -> None:
        """Take `ticks` ticks. If anything raises, the tick is finished, and then that is raised.

        Ctrl-C waits for the tick's end too. A second one abandons a system that will not end.
        """
        is_plain = type(ticks) is int and 0 <= ticks <= MAX_TICKS
        left = ticks if is_plain else errors.integer("ticks", ticks, 0, MAX_TICKS)
        self._require_free_clock()
        with LongRun(left) as run:
            self.catch_up()
            while left:
                if self._commands:
                    self.catch_up()
                taken = self._tick(left, run)
                left -= taken
                run.passed(taken)

    def _tick(self, most: int, run: LongRun) -> int:
        """Move frames, run systems, step the physics, and let the observers follow.

        Where nothing else happens, it takes up to `most` ticks in one go. Returns how many.
        """
        world, attempt = self._world, self._attempt
        tick = Tick(world, self.time_s, 1 / self._tick_hz, self.observers, self.present)
        has_bodies = world.having(Body) or self.mechanics.stages
        has_physics = has_bodies and not self.mechanics.is_idle(tick)
        sweep = Sweep(world) if world.having(Collider) and Sweep.is_needed(world) else None
        most = min(most, self.mechanics.ticks_at_once if has_physics else MOST_TICKS_AT_ONCE)
        # A load gains by riding ahead even for one tick. Trains alone gain only from two on.
        if most >= (1 if has_physics else 2) and not sweep and self._only_trains_run(tick):
            tick.count = self._ticks_at_once(tick, most) if most > 1 else 1
            if has_physics:
                attempt(self.mechanics.ride_ahead, tick)
                has_physics = False

        if has_physics:
            attempt(self.mechanics.begin, tick)
        moves = FrameMoves(tick) if world.having(ReferenceFrame) else None
        if moves:
            if has_physics:
                attempt(moves.remember)
            attempt(moves.begin)
        if has_physics:
            attempt(self.mechanics.move_kinematic_bodies, tick)
        self._call_systems(tick, run)
        if moves:
            attempt(moves.take_back_head_starts)
        if has_physics:
            attempt(keep_on_the_rails, world)
            attempt(self.mechanics.finish, tick, moves)
        if moves:
            attempt(moves.finish)
        attempt(self._settle)
        if sweep or (world.having(Collider) and Sweep.is_needed(world)):
            attempt((sweep or Sweep(world)).finish, tick)
        self.ticks += tick.count
        kept: tuple[Entity, ...] = ()
        for observer in self.observers:
            attempt(observer.follow, tick)
            kept += observer.kept
        for train, way in tick.legs.items():
            if train not in kept and not self._ticks_in_a_box(way[:, -1:]):
                world.table.touch()  # Its cars may have left too, so look again.
        if self._failure is not None:
            failure, self._failure = self._failure, None
            raise failure
        return tick.count

    def _call_systems(self, tick: Tick, run: LongRun) -> None:
        """Call each in turn, though one of them fails."""
        self._in_a_system = True
        for system in tuple(self._world.systems):
            try:
                # Ctrl-C may break off any system but the trains', which must keep to the clock.
                run.is_breakable = system is not drive_trains
                system(tick)
                run.is_breakable = False
            except BaseException as error:
                run.is_breakable, self._failure = False, self._failure or error
        self._in_a_system = False

    def _attempt(self, work: Callable[..., object], *arguments: object) -> None:
        """Do one part of a tick. If it fails the rest go on, so clock, world and logs agree."""
        try:
            work(*arguments)
        except BaseException as error:
            self._failure = self._failure or error

    def _only_trains_run(self, tick: Tick) -> bool:
        """Whether every other system is idle on `tick`, and no frame or origin moves by itself."""
        world = self._world
        for system in reversed(world.systems):  # The user's own come last, and are seldom idle.
            is_idle = idle_condition(system)
            if not (system is drive_trains or (is_idle and is_idle(tick))):
                return False
        frames = world.having(ReferenceFrame).values()
        return not (world.having(geo.OriginShift) or any(frame.is_moving for frame in frames))

    def _ticks_at_once(self, tick: Tick, most: int) -> int:
        """How many ticks from `tick` on, up to `most`, hold nothing but the running of trains."""
        world = self._world
        ways, kept = {}, {entity for observer in self.observers for entity in observer.kept}
        # A shift may wake or freeze a body, or a train that no observer keeps running.
        stop_at_a_shift = bool(world.having(Body))
        for entity, train in world.having(Train).items() if drive_trains in world.systems else ():
            stop_at_a_shift |= not (train.is_parked or entity in kept)
            if tick.steps(entity) and not train.is_parked:
                if not train.cars.stand_alone:
                    return 1
                ways[entity] = way = train.way_ahead(tick.dt_s, most)
                most = way.shape[1]
                if entity not in kept:
                    most = min(most, self._ticks_in_a_box(way) + 1)
        for observer in self.observers:
            most = observer.steady_ticks(ways, most, stop_at_a_shift)
        return most

    def _ticks_in_a_box(self, way: Floats) -> int:
        """For how many ticks of its `way` the front of a train stays inside some box."""
        boxes = [each.box for each in self.observers if each.vantage.frame is None]
        return max((leading(np.asarray(box.contains(way[:3].T))) for box in boxes), default=0)

    @property
    def present(self) -> Flags:
        """For each row of the world, whether it is in any observer's box, and so is stepped."""
        stamp: list[Any] = [self._world.table.changes]
        for observer in self.observers:
            stamp += observer.box.center_m.tobytes(), observer.kept
        if self._present[0] != stamp:
            self.wake_around_the_boxes()
            flags = functools.reduce(np.logical_or, [each.present for each in self.observers])
            self._present = stamp, flags
        return self._present[1]

    def wake_around_the_boxes(self) -> None:
        """Let all that is far from every box sleep, in a world large enough for that to pay."""
        self._world.wake_around((each.box, each.vantage) for each in self.observers)

    def _settle(self) -> None:
        """Keep the world's own rules, if anything has changed: rails, cells and globes."""
        world = self._world
        if self._renderers_seen != Renderer.edits:  # A new mesh may have another offset.
            self._renderers_seen = Renderer.edits
            world.table.touch()
        if self._settled != world.table.changes or world.having(geo.OriginShift):
            keep_on_the_rails(world)
            geo.update(world)
            carry_cells(world)
            self._settled = world.table.changes

    def _require_free_clock(self) -> None:
        if self._in_a_system:
            raise errors.SimkitError(
                "a system runs inside a tick, so it cannot step; use sim.copy()"
            )
        if self._number != self._world.clocks_started:
            raise errors.SimkitError(
                "a newer Simulation steps this world now. To compare two runs, use other = "
                "sim.copy(); for a second player in one world, use sim.add_observer(focus)"
            )

    def queue(self, command: Callable[[], object]) -> None:
        """Have `command()` called before the next tick. Safe from any thread."""
        self._commands.append(command)

    def catch_up(self) -> None:
        """Apply queued commands, and notice changes made from outside, without a tick."""
        while self._commands:
            self._commands.popleft()()
        self._settle()
        if self._world.having(Body):
            self.mechanics.catch_up()
        for observer in self.observers:
            observer.catch_up()

    def copy(self) -> Self:
        """An independent simulation, with a world of its own, that carries on to the same bits.

        Systems are copied with the variables that they name. So one that moves `ball` moves the
        copy's ball, and one that appends to a list appends to a list of its own.
        """
        other = independent_copy(self)
        if other._number != other._world.clocks_started:  # Its engines have missed some ticks.
            other._number, other.mechanics = other._world.clocks_started, Mechanics(other)
            other.mechanics.chosen = self.mechanics.chosen
        return other

    def save(self, path: PathLike) -> None:
        """Write to `path` all that is needed to go on bit for bit. A failure leaves it whole."""
        from simkit.files import saved  # It builds on this module.

        saved.save(self, path)

    @staticmethod
    def load(
        path: PathLike,
        components: Iterable[type] = (),
        systems: Iterable[System] = (),
        techniques: Iterable[Technique] = (),
    ) -> "Simulation":
        """Read what `save` wrote to `path`.

        A file holds no code, so pass any `components`, `systems` and `techniques` of your own.
        """
        from simkit.files import saved

        sim = saved.load(path, components=components, systems=systems, techniques=techniques)
        sim.loaded_from = as_path(path).absolute()
        return sim

    def __getstate__(self) -> dict[str, Any]:
        """A copy belongs to no live view or file, and has no commands."""
        forgotten = dict.fromkeys(("driver", "loaded_from", "_failure", "_in_a_system"))
        return vars(self) | forgotten | {"_commands": deque()}

    def __repr__(self) -> str:
        focus = self.focused_train or self.focus
        return f"Simulation({self.technique.name!r}, {self.time_s:,.2f} s, {focus!r})"
