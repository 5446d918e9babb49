"""The Simulation: steps a world in fixed ticks, and keeps the box on the focus."""

import copy
import math
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simkit import errors
from simkit.rail import Train
from simkit.reading import PathLike
from simkit.scene import Camera, Collider, Entity, Tick
from simkit.scene.collision import Sweep
from simkit.scene.systems import Inputs, System
from simkit.space import Origin, PointOrigin, SimBox, Technique
from simkit.space.box import DEFAULT_SIZE_M
from simkit.space.techniques import as_technique, at_the_box
from simkit.space.transforms import Floats
from simkit.world.framing import frame_world
from simkit.world.game_world import GameWorld
from simkit.world.gauges import Gauges, Reading
from simkit.world.log import Log
from simkit.world.overview import Overview
from simkit.world.roaming import FreeCamera, Roaming, carrier_of, set_out, steer
from simkit.world.shifts import GLOBE_COLUMNS, ShiftLog, update_globes

if TYPE_CHECKING:
    import pandas as pd

TELEMETRY_HZ = 4
MAX_TELEMETRY_ROWS = 250_000  # 17 hours.
MAX_TICKS = 100_000_000  # In one call: 19 days at 60 Hz.


class Simulation:
    """A world, a clock, and a SimBox that follows the focus.

    The focus is the first train unless another entity is given. By default the threshold is a
    sixteenth of the box's width and the view distance a quarter: 256 m and 1,024 m.

    A world belongs to its newest Simulation, which puts the trains back where they began. An
    older one carries on with a copy.
    """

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
        self._world = GameWorld.generate() if world is None else world
        errors.instance("world", self._world, GameWorld)
        self._technique = as_technique(technique)
        self._tick_hz = errors.within("tick_hz", tick_hz, 1, 10_000)
        size_m = errors.finite_array("box_size_m", box_size_m)
        self._box = SimBox(size_m=np.full(3, size_m) if size_m.ndim == 0 else size_m)
        width_m = float(self._box.size_m[::2].min())
        view_m = width_m / 4 if view_distance_m is None else view_distance_m
        self._view_distance_m = errors.positive("view_distance_m", view_m)
        self.threshold_m = width_m / 16 if threshold_m is None else threshold_m
        chosen = None if focus is None else self._as_entity(focus)

        self._take_world()
        self.ticks = 0
        self.inputs = Inputs()
        self.driver: object = None  # The live view that steps it, if any.
        self.view_height_px = 1080.0  # For jitter in pixels. A live view puts its own here.
        columns = [*Reading._fields, "reset"]
        self.telemetry_log = Log(columns, MAX_TELEMETRY_ROWS, ["technique", "reset"])
        self._commands: deque[Callable[[], object]] = deque()
        self.overview = Overview.of(self._world)
        FreeCamera.of(self._world)
        self._home: Entity | None = None  # The focus to return to, while a camera roams.
        self._focus = chosen or self._default_focus()
        if chosen is None and self._focus in self._world.having(FreeCamera):
            frame_world(self._world, self._focus, self._view_distance_m)
        self._camera = self._first_camera()
        update_globes(self)
        self._box.recenter(self._focus.world_position_m)
        self.shift_log = ShiftLog(self.center_m)
        self.gauges = Gauges(self)
        self.overview.follow(self)

    @property
    def world(self) -> GameWorld:
        return self._world

    @property
    def box(self) -> SimBox:
        return self._box

    @property
    def center_m(self) -> Floats:
        """What a shift moves: the box's centre, or on a globe the georeference's chosen point."""
        globe = self._world.globe
        return globe.ecef_m if globe else self._box.center_m

    @property
    def tick_hz(self) -> float:
        return self._tick_hz

    @property
    def time_s(self) -> float:
        return self.ticks / self._tick_hz

    @property
    def view_distance_m(self) -> float:
        return self._view_distance_m

    @property
    def technique(self) -> Technique:
        """Set it to a Technique or its name, at any time. That resets the twins."""
        return self._technique

    @technique.setter
    def technique(self, technique: str | Technique) -> None:
        chosen = as_technique(technique)
        if chosen is not self._technique:
            self._technique = chosen
            self._start_afresh("technique")

    @property
    def threshold_m(self) -> float:
        """How far the focus may go from the box's centre before the box recentres on it."""
        return self._threshold_m

    @threshold_m.setter
    def threshold_m(self, threshold_m: float) -> None:
        wanted_m, most_m = errors.positive("threshold_m", threshold_m), self.max_threshold_m
        if wanted_m > most_m:
            cure = f"use at most {most_m:g}" if most_m > 0 else "use a shorter view_distance_m"
            size = " x ".join(f"{side_m:g}" for side_m in self._box.size_m)
            raise errors.SimkitError(
                f"threshold_m={wanted_m:g} plus a {self._view_distance_m:g} m view does not fit "
                f"a box of {size} m; {cure}, or a larger box_size_m"
            )
        self._threshold_m = wanted_m

    @property
    def max_threshold_m(self) -> float:
        x_m, y_m, z_m = (self._box.size_m / 2).tolist()
        return min(min(x_m, z_m) - self._view_distance_m, y_m)

    @property
    def focus(self) -> Entity:
        """The entity that the box follows. Set it to an entity or a train."""
        return self._focus

    @focus.setter
    def focus(self, focus: Entity | Train) -> None:
        entity = self._as_entity(focus)
        self._home = None
        if entity is not self._focus:
            self._focus = entity
            kept = self.cameras.get(self._camera.name)
            if kept is None or carrier_of(kept) not in (None, entity):
                kept = self._first_camera()
            self._camera = kept
            self._start_afresh("focus", recenter=True)

    @property
    def trains(self) -> tuple[Train, ...]:
        return self._world.trains

    @property
    def focused_train(self) -> Train | None:
        return self._focus.root.get(Train)

    @property
    def train(self) -> Train:
        """The focused train, or the one that a roaming camera left, or else the first."""
        if not self.trains:
            raise errors.SimkitError("this world has no train: make it with GameWorld(track)")
        return (self._home or self._focus).root.get(Train) or self.trains[0]

    @property
    def cameras(self) -> dict[str, Entity]:
        """The cameras by name: those that ride with the focus or its train, then the others."""
        everywhere, train = self._world.having(Camera), self.trains and self.train.entity
        riding = [e for e in everywhere if e.root in (self._focus.root, train)]
        loose = [e for e in everywhere if e.root.get(Train) is None]
        cameras: dict[str, Entity] = {}
        for entity in sorted(riding + loose, key=lambda e: (bool(e.get(Roaming)), _is_overview(e))):
            cameras.setdefault(entity.name, entity)
        return cameras

    @property
    def camera(self) -> Entity:
        """The entity that is looked through. Set it to an entity with a Camera, or to its name.

        A camera that the user moves, such as "free", becomes the focus. Any other camera gives
        the focus back, except "overview", which shows the box wherever it is.
        """
        return self._camera

    @camera.setter
    def camera(self, camera: str | Entity) -> None:
        if not isinstance(camera, Entity):
            camera = self.cameras[errors.one_of("camera", camera, self.cameras)]
        if self._world.require("camera", camera).get(Camera) is None:
            raise errors.SimkitError(f"{camera!r} has no Camera: add one with .add(scene.Camera())")
        if camera.get(Roaming) and camera is not self._focus:
            set_out(self, camera, None if _is_overview(self._camera) else self._camera)
        self._camera = camera
        if not _is_overview(camera):
            self._follow_camera()
        self.overview.follow(self)

    @property
    def origin(self) -> Origin:
        """What the technique subtracts from world coordinates."""
        return self.origin_under(self._technique)

    def origin_under(self, technique: Technique) -> Origin:
        if technique.origin is at_the_box:
            return self._world.origin
        twin = self.gauges.twin_under(self, technique)
        axes = zip(twin.anchor_m, self.center_m, self._camera.world_position_m, strict=True)
        return PointOrigin([technique.origin(*axis) for axis in axes])

    @property
    def shifts(self) -> "pd.DataFrame":
        """Each move of `center_m`. Its `cause` is "threshold", "teleport" or "focus".

        On a globe it may also be "sub-level" or "moved", and the new place and the turn are given.
        """
        return self.shift_log.to_frame().drop(columns=[] if self._world.globe else GLOBE_COLUMNS)

    @property
    def telemetry(self) -> "pd.DataFrame":
        """Four readings a second, and one at each `reset` of the twins, which names its cause."""
        return self.telemetry_log.to_frame()

    def teleport(self, chainage_m: float) -> None:
        """Put the train elsewhere on the line at its present speed, and the box with it."""
        train = self.train
        train.move_to(chainage_m)
        roaming = self._focus if self._focus.get(Roaming) else None
        self._focus, self._home = self._focus if self.focused_train else train.entity, None
        if roaming:
            set_out(self, roaming, None)
            self._focus, self._home = roaming, train.entity
        elif carrier_of(self._camera):
            self._camera = self._first_camera()
        self._start_afresh("teleport", recenter=True)

    def save(self, path: PathLike) -> None:
        """Write all that is needed to continue bit for bit. A failure leaves an old file whole."""
        from simkit.world.files import saved  # It builds on this module.

        saved.save(self, path)

    @staticmethod
    def load(
        path: PathLike,
        components: Iterable[type] = (),
        systems: Iterable[System] = (),
        techniques: Iterable[Technique] = (),
    ) -> "Simulation":
        """Read what `save` wrote. A file holds no code, so pass any of your own that it used."""
        from simkit.world.files import saved

        return saved.load(path, components=components, systems=systems, techniques=techniques)

    def queue(self, command: Callable[[], object]) -> None:
        """Have `command()` called before the next tick. Safe from any thread."""
        self._commands.append(command)

    def settle(self) -> None:
        """Apply queued commands, and catch up with changes made from outside, without a tick."""
        while self._commands:
            self._commands.popleft()()
        if self._home not in self._world:
            self._home = None
        if self._focus not in self._world:
            self.focus = self._home or self._default_focus()
        if self._camera not in self._world:
            self.overview = Overview.of(self._world)
            self.camera = self._first_camera()
        update_globes(self)
        if self._focus.world_position_m.tolist() != self.gauges.position_m.tolist():
            self._start_afresh("teleport", recenter=True)
        self.shift_log.notice(self, "moved")

    def run(self, duration_s: float) -> None:
        """Step for this long, to the nearest tick, as fast as possible. Nothing is meshed."""
        longest_s = MAX_TICKS / self._tick_hz
        self.step(round(errors.within("duration_s", duration_s, 0, longest_s) * self._tick_hz))

    def step(self, ticks: int = 1) -> None:
        for _ in range(errors.integer("ticks", ticks, 0, MAX_TICKS)):
            self._tick()

    def look_around(self, elapsed_s: float) -> None:
        """Let the user turn the camera, and fly the free one, while the clock stands still."""
        self.settle()
        for _ in range(max(round(elapsed_s * self._tick_hz), 1)):
            if steer(self, 1 / self._tick_hz):
                self._follow_focus(1 / self._tick_hz)

    def _tick(self) -> None:
        self.settle()

        world = self._world
        present = world.present(self._box, self._focus)
        if self._home:  # The train runs on, however far the camera strays from it.
            present |= world.present(self._box, self._home)
        dt_s = 1 / self._tick_hz
        tick = Tick(world, self.time_s, dt_s, self._camera, self._focus, present, self.inputs)
        sweep = Sweep(world) if world.having(Collider) else None
        for system in world.systems:
            system(tick)
        if sweep:
            sweep.finish(tick)
        self.inputs.drag_px = (0.0, 0.0)
        self.ticks += 1
        self._follow_focus(dt_s)
        if self.ticks % math.ceil(self._tick_hz / TELEMETRY_HZ) == 0:
            self._record()

    def _follow_focus(self, dt_s: float) -> None:
        update_globes(self)
        position_m = self._focus.world_position_m
        if math.dist(position_m.tolist(), self._box.center_m.tolist()) > self._threshold_m:
            self._box.recenter(position_m)
        self.shift_log.notice(self, "threshold")
        self.gauges.advance(self, position_m)
        self.overview.follow(self, dt_s)

    def _start_afresh(self, cause: str, recenter: bool = False) -> None:
        if recenter:
            update_globes(self)
            self._box.recenter(self._focus.world_position_m)
            self.shift_log.notice(self, cause)
        self.gauges.reset(self)
        self.overview.follow(self)
        self._record(cause)

    def _record(self, reset: str = "") -> None:
        self.telemetry_log.append(reset=reset, **self.gauges.read(self)._asdict())

    def _as_entity(self, focus: Entity | Train) -> Entity:
        return self._world.require("focus", focus.entity if isinstance(focus, Train) else focus)

    def _default_focus(self) -> Entity:
        if self.trains:
            return self.trains[0].entity
        for camera in self._world.having(Camera):
            if not _is_overview(camera) and camera.get(Roaming) is None:
                return carrier_of(camera) or camera
        return FreeCamera.of(self._world)

    def _first_camera(self) -> Entity:
        return self._focus if self._focus.get(Camera) else next(iter(self.cameras.values()))

    def _follow_camera(self) -> None:
        home = self._home if self._focus.get(Roaming) else self._home or self._focus
        focus = carrier_of(self._camera) or home or self._camera
        self._home = None if focus is home else home
        if focus is not self._focus:
            self._focus = focus
            self._start_afresh("focus", recenter=True)

    def _take_world(self) -> None:
        world = self._world
        if world.owner is not None:
            older = world.owner()
            if older is not None and older.world is world:
                older.__dict__ = copy.deepcopy(older).__dict__ | {"driver": older.driver}
            for train in world.trains:
                train.reset()
        world.owner, world.origin = weakref.ref(self), world.globe or self._box

    def __getstate__(self) -> dict[str, Any]:
        """A copy belongs to no live view."""
        return self.__dict__ | {"driver": None, "_commands": deque()}

    def __repr__(self) -> str:
        focus = self.focused_train or self._focus
        return f"Simulation({self._technique.name!r}, {self.time_s:,.2f} s, {focus!r})"


def _is_overview(camera: Entity) -> bool:
    return camera.get(Overview) is not None
