"""Cargo: a stack of crates and a hanging lamp, which ride on a train in the physics engine."""

from typing import Any

import numpy as np

from simkit.common import errors
from simkit.physics import Body, Joint, wagon
from simkit.physics.engine import Engine, poses_of
from simkit.physics.rapier import LAYERS, BodySpec, Shape, library
from simkit.physics.roster import Vehicles
from simkit.physics.stage import Stage
from simkit.physics.wagon import SEATS_M, Wagon, Wear
from simkit.rail import Train
from simkit.rail.models import flat
from simkit.rail.models.trains import LOOKS
from simkit.scene import Camera, Collider, Entity, MeshRenderer, Scene, Tick
from simkit.scene.table import WORLD
from simkit.space.transforms import Floats, looking

CARGO_COLUMNS = ("shake_mps2", "slip_m", "no_shift_shake_mps2", "no_shift_slip_m")  # Of telemetry.
ROOF_M = 4.0  # Above the rails.
_MOST_DUE = 64  # Ticks that the second stack may be behind.
_SHORTEST_WAGON_M, _SHORTEST_DECK_M = 8.0, 7.0
_HOOK_M, _CHAIN_M = (0.45, 2.9, -2.9), 1.1  # Of the lamp, on the deck.
_SEATS_M = np.vstack([SEATS_M, np.subtract(_HOOK_M, (0, _CHAIN_M, 0))])  # The lamp's is the last.
_EYE_M, _TARGET_M = (2.2, 2.9, 5.4), (-0.1, 1.3, -1.0)  # Inside a tunnel's bore.


class Cargo:
    """The load of a `train`, as a component on its `deck`. Make one with `world.add_cargo`.

    `crates` and `lamp` are entities with bodies. A second stack, which is not drawn, rides the same
    deck in an engine that never shifts, and gives the `no_shift_` readings.
    """

    run: tuple[float, ...]  # The train's chainage and speed, when the load last moved with it.
    _twin: Wagon | None  # The second stack.
    _twin_due: list[tuple[Any, ...]]  # The ticks that it has yet to take.

    def __init__(self, train: Train, deck: Entity, crates: list[Entity], lamp: Entity) -> None:
        self.train, self.deck, self.crates, self.lamp = train, deck, crates, lamp
        self.load, self.wear, self.no_shift_wear = [*crates, lamp], Wear(), Wear()
        self.in_tick = self._restack_due = False
        self.unlaunched: tuple[Entity, ...] = ()  # Seated, and yet to be given the deck's velocity.
        self.run, self._pose = (train.chainage_m, train.speed_mps), self._pose_now()

    @property
    def shake_mps2(self) -> float:
        """The deck's false acceleration in the engine: its rms over the last two seconds."""
        return self.wear.shake_mps2

    @property
    def slip_m(self) -> float:
        """The farthest that a crate has slid along the deck. It stops once one is 3 m away."""
        return self.wear.slip_m

    @property
    def standing(self) -> bool:
        """True until a crate has dropped by half its height, or slid by its whole width."""
        return self.wear.standing

    @property
    def no_shift_wear(self) -> Wear:
        """The second stack's. Its ticks wait until someone looks, as they run faster in a row."""
        self._ride_twin()
        return self._no_shift_wear

    @no_shift_wear.setter
    def no_shift_wear(self, wear: Wear) -> None:
        self._no_shift_wear, self._twin, self._twin_due = wear, None, []

    @property
    def no_shift_shake_mps2(self) -> float:
        """`shake_mps2` in an engine whose origin stays at world zero."""
        return self.no_shift_wear.shake_mps2

    @property
    def no_shift_slip_m(self) -> float:
        """`slip_m` in an engine whose origin stays at world zero."""
        return self.no_shift_wear.slip_m

    @property
    def no_shift_standing(self) -> bool:
        """`standing` in an engine whose origin stays at world zero."""
        return self.no_shift_wear.standing

    def restack(self) -> None:
        """Put the crates and the lamp back, moving with the train, and start the readings anew."""
        self._restack_due = self.in_tick  # A system's wish waits until the deck has moved.
        if not self.in_tick:
            self.wear, self.no_shift_wear = Wear(), Wear()
            self._seat(self.load)

    def remove(self) -> None:
        """Take the load and its deck out of the world, and give the car its body back."""
        world, car, stock = self.deck.scene, self.deck.parent, self.train.stock
        if car in self.train.cars.cars[1:] and self.deck in world:
            n, look = self.train.cars.cars.index(car), LOOKS[stock.look]
            kind = look.kind(n, len(stock.car_lengths_m))
            car.add(MeshRenderer(look.mesh(kind, stock.car_lengths_m[n])))
        for entity in (*self.load, self.deck):
            if entity in world:
                world.remove(entity)

    @property
    def _length_m(self) -> float:
        return _deck_length_m(self.train, self.deck.parent)

    def catch_up(self) -> None:
        """A train that was moved, or given a speed, from outside a tick has jumped."""
        if self.run != (self.train.chainage_m, self.train.speed_mps):
            self.restack()

    def launch(self, tick: Tick) -> None:
        """Give what was just seated the velocity that the deck turns out to have on `tick`."""
        self._restack_due |= not self.in_tick  # A system has only just loaded it.
        if self.unlaunched and tick.steps(self.deck):
            motion = wagon.carried(self._pose, self._pose_now(), _SEATS_M, tick.dt_s)
            for thing, each in zip(self.load, motion, strict=True):
                if thing in self.unlaunched and (body := thing.get(Body)):
                    body.motion = each
            self.unlaunched = ()

    def measure(self, tick: Tick, stage: Stage | None, shifts: bool) -> None:
        """After the step of the `stage` that holds it, if any does."""
        (from_m, before_mps), train = self.run, self.train
        self.run = to_m, speed_mps = train.chainage_m, train.speed_mps
        if abs(to_m - from_m) > (max(abs(before_mps), abs(speed_mps)) + 1) * tick.dt_s:
            self._restack_due = True  # A system has made the train jump.
        elif stage is None:
            # Outside the box nothing falls, but a train may run on, and takes its load along.
            if to_m != from_m:
                self._seat(self.load if self.standing else [self.lamp])
                self.wear = self.wear._replace(false_mps=())
                self.no_shift_wear = self.no_shift_wear  # The second stack is seated anew too.
        else:
            crates_m = np.array([crate.world_position_m for crate in self.crates])
            self.gauge(stage, crates_m, shifts)

    def gauge(self, stage: Stage, crates_m: Floats, shifts: bool) -> None:
        """Read the shake and slip after a step. Unless the engine `shifts`, it needs no twin."""
        n, engine = stage.driven.index(self.deck), stage.engine
        before, self._pose = stage.starts[n], stage.ends[n]
        self.wear = self.wear.after(engine, stage.slots[self.deck], before, crates_m)
        if not shifts:
            self.no_shift_wear = self.wear
        else:
            self._twin_due.append((before, self._pose, stage.gravity_mps2, engine.tick_hz))
            if len(self._twin_due) == _MOST_DUE:
                self._ride_twin()

    def _ride_twin(self) -> None:
        due, self._twin_due = self._twin_due, []
        for before, after, gravity_mps2, tick_hz in due:
            twin, self._twin = self._twin, None  # One that fails is not used again.
            if twin is None or twin.engine.tick_hz != tick_hz:
                wear = self._no_shift_wear._replace(false_mps=())
                twin = Wagon(Engine(tick_hz), self._length_m, wear)
            twin.engine.set_gravity(gravity_mps2)
            twin.ride(before, after)
            self._twin, self._no_shift_wear = twin, twin.wear

    def end_tick(self) -> None:
        """Carry out a restack that had to wait for the tick's end."""
        self.in_tick = False
        if self._restack_due:
            self.restack()

    def _pose_now(self) -> Floats:
        return poses_of(self.deck.world_from_entity[None])[0]

    def _seat(self, things: list[Entity]) -> None:
        self.run, self._pose = (self.train.chainage_m, self.train.speed_mps), self._pose_now()
        poses = wagon.seated(self._pose, _SEATS_M)
        for thing, pose in zip(self.load, poses, strict=True):
            if thing in things:
                thing.put(WORLD, pose[:3], pose[3:])
        self.unlaunched = (*dict.fromkeys([*self.unlaunched, *things]),)

    def __repr__(self) -> str:
        state = "standing" if self.standing else "fallen"
        return f"Cargo({state}, slip {self.slip_m:.3g} m, shaken by {self.shake_mps2:.3g} m/s²)"


def cargo_of(train: Train) -> Cargo | None:
    """The load of `train`, if it has one."""
    return next((c for c in train.entity.scene.having(Cargo).values() if c.train is train), None)


def add_cargo(world: Scene, train: Train | None = None) -> Cargo:
    """Load `train`, by default the first one of `world`. One that is loaded is restacked."""
    library()
    train = next(iter(world.having(Train).values()), None) if train is None else train
    if not isinstance(train, Train) or train.entity not in world:
        raise errors.SimkitError(
            f"cargo needs a train of this world, such as sim.train, not {errors.brief(train)}"
        )
    cargo = cargo_of(train) or _build(world, train)
    cargo.restack()
    return cargo


def _build(world: Scene, train: Train) -> Cargo:
    """The first long car behind the cab becomes a flat wagon. With none, the roof gets a rack."""
    cab, *others = zip(train.cars.cars, train.stock.car_lengths_m, strict=True)
    car, car_m = next(((e, m) for e, m in others if m >= _SHORTEST_WAGON_M and e in world), cab)
    on_roof = car is cab[0]
    boxes = [(shape.at_m, shape.size_m) for shape in wagon.deck_shapes(_deck_length_m(train, car))]
    height_m = ROOF_M + wagon.DECK_DEPTH_M if on_roof else flat.BOARDS_M
    boards = MeshRenderer(flat.deck(boxes, _HOOK_M))
    made = [deck := world.spawn("deck", boards, parent=car, position_m=(0, height_m, 0))]
    try:
        knob = Collider(radius_m=0.03), Body("kinematic")
        hook = world.spawn("lamp hook", *knob, parent=deck, position_m=_HOOK_M)
        for n in range(len(SEATS_M)):
            box = Collider(size_m=(wagon.CRATE_M,) * 3), Body(mass_kg=wagon.CRATE_KG)
            made.append(
                world.spawn(f"crate {n + 1}", MeshRenderer(flat.crate(n, wagon.CRATE_M)), *box)
            )
        lantern = Collider(size_m=(0.36, 0.4, 0.36)), Body(mass_kg=4, spin_damping=8)
        chain = Joint("ball", hook, (0, _CHAIN_M, 0), (0, 0, 0), to_axis=(1, 0, 0), length_m=0)
        made.append(world.spawn("lamp", MeshRenderer(flat.lamp(_CHAIN_M)), *lantern, chain))
    except errors.SimkitError:  # The world is full.
        for entity in made:
            world.remove(entity)
        raise
    for entity in made[1:]:
        entity.in_render_frame = False
    lens, ahead = Camera(fov_deg=50, probe_distance_m=5.0), np.subtract(_TARGET_M, _EYE_M)
    world.spawn("cargo", lens, parent=deck, position_m=_EYE_M, rotation=looking(ahead))
    if not on_roof:
        car.add(MeshRenderer(flat.underframe(car_m)))
    return deck.add(Cargo(train, deck, made[1:-1], made[-1]))


def _deck_length_m(train: Train, car: Entity | None) -> float:
    lengths_m = dict(zip(train.cars.cars[1:], train.stock.car_lengths_m[1:], strict=True))
    return max(lengths_m.get(car, 0) - 0.6, _SHORTEST_DECK_M)  # type: ignore[arg-type]


def vehicles_of(world: Scene) -> Vehicles:
    """The solid part of each car in `world`: a box up to its roof, or the deck that replaced it.

    Each train is on a layer of its own, with its load, so that others pass through both.
    """
    specs, loads = {}, dict[Entity, tuple[Entity, bool]]()
    for n, train in enumerate(world.having(Train).values()):
        layer, cargo = 1 + n % (LAYERS - 1), cargo_of(train)
        for car, length_m in zip(train.cars.cars, train.stock.car_lengths_m, strict=True):
            # From 0.8 m above the rails, and clear of the next car.
            box = Shape((2.9, ROOF_M - 0.8, length_m - 0.6), at_m=(0, ROOF_M / 2 + 0.4, 0))
            specs[car] = BodySpec("kinematic", (box,), layer=layer)
        if cargo:
            deck = cargo.deck
            specs[deck] = BodySpec("kinematic", wagon.deck_shapes(cargo._length_m), layer=layer)
            if deck.parent in train.cars.cars[1:]:
                del specs[deck.parent]
            loads |= dict.fromkeys(cargo.crates, (deck, cargo.standing))
            loads |= dict.fromkeys((cargo.lamp, *deck.children), (deck, True))
    return Vehicles(specs, loads)
