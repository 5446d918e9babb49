"""The Body: a component that hands its entity to the physics engine."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simkit.common import errors
from simkit.common.fields import Snapshot, choice, span
from simkit.physics.rapier import MAX_SPEED_MPS, BodySpec, Shape, library
from simkit.scene import Collider, Entity
from simkit.scene.collision import Solid
from simkit.scene.frames import motion_in
from simkit.space.transforms import Floats

if TYPE_CHECKING:
    from simkit.physics.stage import Stage

KINDS = ("dynamic", "fixed", "kinematic")
MAX_BODIES = 10_000  # In one world. This many, all awake, are already slower than real time.
SMALLEST_M, LARGEST_M = 1e-3, 1e5  # Of a side or a radius.
THINNEST_M = 0.02  # Of a dynamic body. Stacks of 10 mm cubes collapse, anywhere.
MAX_SPIN_RADPS = 100.0  # The angle is 1.4% short by then, at 60 Hz.


class Body(Solid):
    """Makes its entity a rigid body, in the shape of the entity's Collider.

    `kind` is "dynamic" (the engine moves it), "fixed", or "kinematic" (a system, a parent or its
    own velocity moves it, and nothing pushes back). `mass_kg` counts only if it is dynamic.
    Two bodies that touch use the mean of their `friction`, and the larger `restitution`, where 0
    is no bounce and 1 a full one. `velocity_mps` and `spin_radps` are in its reference frame, or
    with none the world. `gravity_scale` multiplies that frame's gravity. `spin_damping` is a rate:
    after t seconds, exp(-spin_damping x t) of the spin is left.

    >>> import simkit as sk
    >>> world = sk.GameWorld()
    >>> ball = world.spawn("ball", Collider(radius_m=0.5), Body(mass_kg=2), position_m=(0, 9, 0))
    >>> sk.Simulation(world).run(1)
    >>> ball.get(Body).velocity_mps.round(2).tolist()
    [0.0, -9.81, 0.0]
    """

    _checks = {
        "kind": choice(KINDS),
        "mass_kg": span(1e-6, 1e12),
        "friction": span(0, 100),
        "restitution": span(0, 1),
        "gravity_scale": span(-1000, 1000),
        "spin_damping": span(0, 1000),
    }
    most_in_a_world = MAX_BODIES, "bodies"
    _attach_rank = 1  # After its Collider.
    entity: Any = None  # The one that it is on.
    _stage: "Stage | None" = None  # The one whose engine holds it.
    _seen = _has_run = False  # Whether a tick has looked at it, and whether an engine has held it.

    def __init__(
        self,
        kind: str = "dynamic",
        mass_kg: float = 1.0,
        friction: float = 0.6,
        velocity_mps: ArrayLike = (0.0, 0.0, 0.0),
        *,
        spin_radps: ArrayLike = (0.0, 0.0, 0.0),
        restitution: float = 0.0,
        gravity_scale: float = 1.0,
        spin_damping: float = 0.0,
    ) -> None:
        library()
        self.kind, self.mass_kg, self.friction = kind, mass_kg, friction
        self.restitution, self.gravity_scale = restitution, gravity_scale
        self.spin_damping, self._motion = spin_damping, np.zeros(6)
        self.velocity_mps, self.spin_radps = velocity_mps, spin_radps

    @property
    def velocity_mps(self) -> Floats:
        """In its reference frame. A frozen body keeps the one with which it left the box."""
        return Snapshot.of(self.motion[:3])

    @velocity_mps.setter
    def velocity_mps(self, velocity_mps: ArrayLike) -> None:
        self.motion = np.append(_velocity("velocity_mps", velocity_mps), self.motion[3:])

    @property
    def spin_radps(self) -> Floats:
        """The axis that it turns about, times the rate. It can be set to at most 100."""
        return Snapshot.of(self.motion[3:])

    @spin_radps.setter
    def spin_radps(self, spin_radps: ArrayLike) -> None:
        spin_radps, motion = errors.vector("spin_radps", spin_radps), self.motion
        most_radps = max(MAX_SPIN_RADPS, math.hypot(*motion[3:]))  # It may be slowed from any.
        errors.within("the length of spin_radps", math.hypot(*spin_radps), 0, most_radps)
        self.motion = np.append(motion[:3], spin_radps)

    @property
    def motion(self) -> Floats:
        """The velocity and then the spin (6,), unchecked: a collision may leave any spin."""
        stage = self._stage
        if stage is None or self in stage.pushed:
            return self._motion
        return stage.engine.motion(stage.slots[self])

    @motion.setter
    def motion(self, motion: Floats) -> None:
        if self.kind == "kinematic" and self._motion.any() != motion.any():
            self._edited()
        self._motion = motion
        if self._stage is not None:
            self._stage.pushed[self] = None

    @property
    def asleep(self) -> bool:
        """Whether it is dynamic and has come to rest on something, so that the engine skips it."""
        stage = self._stage
        if stage is None or self in stage.pushed:
            return False
        return stage.engine.is_asleep(stage.slots[self])

    @property
    def frozen(self) -> bool:
        """Whether it is dynamic and was left out of the last tick, as it is outside every box."""
        return self._seen and self.kind == "dynamic" and self._stage is None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._checks and self.entity is not None:
            value = self._checks[name](name, value)
            if name == "kind":
                _shape(self.entity, value)
            if value != getattr(self, name):
                self._edited()
        super().__setattr__(name, value)

    def attached(self, entity: Entity) -> None:
        """Refuse an `entity` that has no fit shape, or a world that is full."""
        if self.entity not in (None, entity) and self.entity.get(Body) is self:
            raise errors.SimkitError(
                f"this Body belongs to {self.entity!r}; make one for each entity"
            )
        entity.scene.require_room([Body], entity not in entity.scene.having(Body))
        _shape(entity, self.kind)

    def spec(self, entity: Entity) -> BodySpec:
        """What the engine is to make of it, on `entity`."""
        self._seen = True
        self._watch(entity.get(Collider))
        fields = [getattr(self, name) for name in self._checks]
        return BodySpec(self.kind, (_shape(entity),), *fields[1:])

    def _held(self, entity: Entity) -> None:
        self.entity = entity
        self._watch(entity.get(Collider))
        self._edited()

    def _detached(self, entity: Entity) -> None:
        self.motion = self.motion  # Take it from the engine, which is about to lose this body.
        self._edited()
        self.entity, self._seen = None, False

    def _edited(self) -> None:
        if self.entity is not None:
            self.entity.table.revision += 1  # So that the roster is drawn up again.

    def _watch(self, collider: Collider | None) -> None:
        """From now on `collider` refuses what this body cannot be."""
        if collider is not None:
            vars(collider)["_checks"] = dict.fromkeys(Collider._checks, self._resized)

    def _resized(self, name: str, value: Any) -> Any:
        value = Collider._checks[name](name, value)
        if self.entity is not None and value is not None:
            _shape(self.entity, self.kind, Collider(**{name: value}))
            self._edited()
        return value

    def _check_shape(self, entity: Entity, collider: Collider | None, scale: Floats) -> None:
        """Its `entity` asks this before it takes another `collider` or `scale`."""
        if collider or entity.get(Collider):
            _shape(entity, self.kind, collider, np.abs(scale / entity.scale))
            self._watch(collider)
            self._edited()

    def _change_frame(self, moved: Entity, frame: Entity | None) -> Callable[[], None]:
        """What keeps its true velocity, once `moved`, which is or holds it, is in `frame`."""
        entity, motion = self.entity or moved, self.motion
        if self.kind == "dynamic" or (self.kind == "kinematic" and entity is moved):
            motion = motion_in(frame, entity, motion)
            _velocity(f"the velocity that {entity!r} would have in that frame", motion[:3])

        def change() -> None:
            if self.kind == "dynamic" and entity.scene.frame_moves:
                entity.scene.frame_moves.hand_over(entity, frame)
            self.motion = motion

        return change

    def _carries(self, frame: Entity, carried: Any) -> Any:
        """The motion that it gives to `frame`, which is or hangs from its entity.

        One that is not dynamic may be moved by a system, which only `carried` knows of.
        """
        if self.kind == "fixed" or (self.kind == "kinematic" and any(carried)):
            return carried
        return self.motion_at(frame.pose_from(self.entity.vantage)[:3, 3])

    def motion_at(self, point_m: Floats) -> Floats:
        """The `motion` of whatever it carries at `point_m`, which is measured from its vantage."""
        entity, motion = self.entity, self.motion
        middle_m = entity.scene.middles(np.array([entity.row]), entity.vantage).positions_m[0]
        return np.append(motion[:3] + np.cross(motion[3:], point_m - middle_m), motion[3:])

    def __repr__(self) -> str:
        return f"Body({self.kind!r}, mass_kg={self.mass_kg:g}, friction={self.friction:g})"


def _velocity(name: str, value: ArrayLike) -> Floats:
    vector = errors.vector(name, value)
    errors.within(f"each part of {name}", np.abs(vector).max(), 0, MAX_SPEED_MPS)
    return vector


def _shape(
    entity: Entity, kind: str = "", collider: Collider | None = None, growth: ArrayLike = 1
) -> Shape:
    """The shape of `entity`, or a SimkitError if a body of that `kind` may not have it.

    Give a `collider` or a `growth` of its scale to ask about a change before it is made.
    """
    collider = collider or entity.get(Collider)
    if collider is None:
        raise errors.SimkitError(
            f"the Body of {entity!r} takes its shape from a Collider, and it has none: "
            "world.spawn(name, scene.Collider(size_m=(1, 1, 1)), physics.Body())"
        )
    vantage, scale = entity.vantage, np.abs(entity.table.scale[entity.row])
    if entity.parent is not vantage.frame:  # Its parents stretch it too.
        scale = np.linalg.norm(entity.pose_from(vantage)[:3, :3], axis=0)
    scale = scale.round(9) * growth  # Rounded, so that a turn does not make it another shape.
    of, least_m = f"of the body {entity!r}, times its scale,", SMALLEST_M
    if kind == "dynamic":
        least_m = THINNEST_M if collider.size_m else THINNEST_M / 2
    if collider.size_m is None:
        radius_m = collider.radius_m * scale.max()
        return Shape(radius_m=errors.within(f"radius_m {of}", radius_m, least_m, LARGEST_M))
    sides_m = (scale * collider.size_m).tolist()
    x_m, y_m, z_m = (errors.within(f"size_m {of}", m, least_m, LARGEST_M) for m in sides_m)
    return Shape((x_m, y_m, z_m))
