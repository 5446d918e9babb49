"""How Rapier is set up, and how it is told of a body or a joint."""

import math
from typing import Any, NamedTuple

import numpy as np

from simkit.common import errors
from simkit.scene.frames import GRAVITY_MPS2
from simkit.space.transforms import Floats32

SUBSTEPS = 4  # Rapier's own default: it adds to each position four times a tick.
MAX_SPEED_MPS = 1e6  # Rapier's own cap of 400 m/s would brake a fast ship.
# Rapier has no friction for a mass above 1e10 of its units. This one is a power of four, so that
# it changes no rounding, in a square root either.
UNIT_KG = 256.0
LAYERS = 32  # The bits in one of Rapier's collision groups.
# Rapier packs a pose in nine words: two of header, a quaternion and a position.
_POSE_WORDS = np.array([6, 7, 8, 2, 3, 4, 5])
_GRIP_MPS = 0.4  # Times a contact's friction, this is what it loses in two or three ticks.
Triple = tuple[float, float, float]


class EngineError(errors.SimkitError):
    """Rapier has given up, and its world is of no more use."""


class Shape(NamedTuple):
    """A ball or a box at `at_m` on its body, or `triangles` (n, 3, 3) that face outwards."""

    size_m: Triple | None = None
    radius_m: float = 0.0
    at_m: Triple = (0.0, 0.0, 0.0)
    triangles: Any = None


class BodySpec(NamedTuple):
    """The fields of a `Body`. Those on different layers, neither of them 0, never touch."""

    kind: str
    shapes: tuple[Shape, ...]
    mass_kg: float = 1.0
    friction: float = 0.6
    restitution: float = 0.0
    gravity_scale: float = 1.0
    spin_damping: float = 0.0
    can_sleep: bool = True
    layer: int = 0

    @property
    def bounds_m(self) -> tuple[float, ...]:
        """The middle and half sides of a box around it, and its reach from its own origin."""
        shape = self.shapes[0]  # Any others are small beside it, as a deck's rim is.
        if shape.triangles is not None:
            low_m, high_m = shape.triangles.min(axis=(0, 1)), shape.triangles.max(axis=(0, 1))
            shape = Shape(tuple(high_m - low_m), at_m=tuple((high_m + low_m) / 2))
        half_m = [side_m / 2 for side_m in shape.size_m or [2 * shape.radius_m] * 3]
        reach_m = math.hypot(*shape.at_m) + (shape.radius_m or math.hypot(*half_m))
        return *shape.at_m, *half_m, reach_m

    def scaled(self, by: float) -> "BodySpec":
        """The same, but `by` times as large. Its shapes are balls or boxes."""

        def times(lengths_m: Any) -> Any:
            return lengths_m and tuple(by * each for each in lengths_m)

        shapes = [Shape(times(s.size_m), by * s.radius_m, times(s.at_m)) for s in self.shapes]
        return self._replace(shapes=tuple(shapes))


class JointSpec(NamedTuple):
    """A joint between the bodies in two `slots`, with an anchor and an axis on each.

    Its `kind` is that of a `Joint`, or "apart", which holds nothing and only stops them touching.
    """

    kind: str
    slots: tuple[Any, ...]
    anchors_m: tuple[Triple, Triple] = ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
    axes: tuple[Triple, Triple] = ((1.0, 0.0, 0.0), (1.0, 0.0, 0.0))
    spring: Triple = (0.0, 0.0, 0.0)  # Length, stiffness and damping.
    tag: int = 0  # Tells two equal joints apart.


def available() -> bool:
    """Whether the engine is installed. It has no wheel for some machines, such as Intel Macs."""
    try:
        library()
    except errors.SimkitError:
        return False
    return True


def library() -> Any:
    """The module `rapier3d`, or a SimkitError that says why there is none."""
    try:
        import rapier3d
    except ImportError as error:
        raise errors.SimkitError(
            f"physics needs the package rapier3d, which could not be imported ({error}). It has "
            "wheels for Linux, macOS on ARM and Windows on x86-64: there, run "
            'pip install "rapier3d>=0.36.1,<0.37". The rest of simkit works without it'
        ) from None
    return rapier3d


def bare_world(tick_hz: float = 60.0) -> Any:
    """An empty `rapier3d.PhysicsWorld` that steps `tick_hz` times a second, set up as ours are."""
    world = library().PhysicsWorld(gravity=(0, -GRAVITY_MPS2, 0))
    settings = world.integration_parameters
    settings.dt, settings.num_solver_iterations = 1 / errors.positive("tick_hz", tick_hz), SUBSTEPS
    settings.contact_recycling = False  # A shortcut that makes a moving stack creep, anywhere.
    settings.contact_clustering = False  # Another, which makes a stack on triangles shiver.
    settings.normalized_max_linear_velocity = MAX_SPEED_MPS
    # Threads are left alone. A pool of one would cost each small step a switch to it and back.
    return world


def make_body(spec: BodySpec) -> tuple[Any, list[Any]]:
    """Rapier's builders for a body and its colliders."""
    rp = library()
    kinds = {"dynamic": rp.RigidBody.dynamic, "fixed": rp.RigidBody.fixed}
    body = kinds.get(spec.kind, rp.RigidBody.kinematic_position_based)()
    body = body.allow_fast_rotation(True).gravity_scale(spec.gravity_scale)
    body = body.can_sleep(spec.kind != "dynamic")  # The engine decides when a dynamic one may.
    colliders = []
    for shape in spec.shapes:
        if shape.size_m:
            collider = rp.Collider.cuboid(*(side_m / 2 for side_m in shape.size_m))
        elif shape.radius_m:
            collider = rp.Collider.ball(shape.radius_m)
        else:
            points = shape.triangles.reshape(-1, 3).astype("f4")
            corners = np.arange(len(points), dtype="u4").reshape(-1, 3)
            # Without these, whatever slides would trip over the edges between level triangles.
            seamless = rp.TriMeshFlags.FIX_INTERNAL_EDGES | rp.TriMeshFlags.ORIENTED
            collider = rp.Collider.trimesh(points, corners, seamless)
        collider = collider.translation(shape.at_m).mass(spec.mass_kg / UNIT_KG / len(spec.shapes))
        collider = collider.restitution_combine_rule(rp.CoefficientCombineRule.MAX)
        collider = collider.friction(spec.friction).restitution(spec.restitution)
        colliders.append(collider.collision_groups(groups_of(spec.layer)))
    return body, colliders


class TrueFriction:
    """Rapier's hook for the contacts of a box, which makes friction oppose the way that it slips.

    Rapier finds the impulse that would stop a contact, and cuts it to the length that friction
    allows. But a contact that is off centre gives way more easily in one direction, as the body
    turns, so that impulse points partly aside. A box lies off centre on each triangle of the
    ground, and would stray by a tenth of its way. So Rapier is asked not to stop the contact, but
    to give it the velocity that an impulse straight against the slip would leave.
    """

    # Rapier usually lets friction act at the middle of a face, which stops a spinning box far too
    # soon. At each corner it is truer, but slower, and stacks take longer to settle.
    at_corners = False

    def act_at_corners(self, settings: Any, at_corners: bool) -> None:
        """Say where friction is to act, both here and in Rapier's `settings`."""
        models, self.at_corners = library().FrictionModel, at_corners
        settings.friction_model = models.COULOMB if at_corners else models.SIMPLIFIED

    def modify_solver_contacts(self, contact: Any) -> None:
        """Rapier calls this before a step, for each pair of faces that touch."""
        corners_m = [each.point for each in contact.solver_contacts]
        if self.at_corners:
            for n, at_m in enumerate(corners_m):
                contact.set_solver_contact(n, tangent_velocity=_slip_to_leave(contact, at_m))
        elif corners_m:
            middle_m = corners_m[0]
            for count, at_m in enumerate(corners_m[1:], 2):
                middle_m += (at_m - middle_m) / count
            contact.set_tangent_velocity(_slip_to_leave(contact, middle_m))


def _slip_to_leave(contact: Any, at_m: Any) -> Any:
    """What is left of the slip at `at_m`, after the best impulse that goes straight against it."""
    one, other = contact.bodies[contact.rigid_body1], contact.bodies[contact.rigid_body2]
    slip_mps, normal = other.velocity_at_point(at_m) - one.velocity_at_point(at_m), contact.normal
    parting_mps = slip_mps.dot(normal)
    slip_mps -= normal * parting_mps
    # One that may stop within this step, as in a hard landing, is simply to stop.
    stops = slip_mps.norm() <= contact.friction * (_GRIP_MPS + 4 * abs(parting_mps))
    if stops or not contact.friction:
        return 0.0, 0.0, 0.0
    change_mps = _given_way(one, at_m, slip_mps) + _given_way(other, at_m, slip_mps)
    change_mps -= normal * change_mps.dot(normal)
    return slip_mps - change_mps * (slip_mps.norm_squared() / slip_mps.dot(change_mps))


def _given_way(body: Any, at_m: Any, impulse: Any) -> Any:
    """The velocity that an `impulse` at the point `at_m` of Rapier's `body` adds to that point."""
    if not body.is_dynamic:
        return impulse * 0
    arm_m, rotation = at_m - body.center_of_mass, body.rotation
    torque = rotation.inverse().transform_vector(arm_m.cross(impulse)).to_ndarray()
    spin_radps = torque / body.mass_properties.principal_inertia.to_ndarray()
    return impulse / body.mass + rotation.transform_vector(spin_radps).cross(arm_m)


def groups_of(layer: int) -> Any:
    """Rapier's form of a `layer`: one bit for its own, and one for each that it touches."""
    rp = library()
    touched = rp.Group.from_bits(1 | 1 << layer) if layer else rp.Group.ALL
    return rp.InteractionGroups(rp.Group.from_bits(1 << layer), touched)


def make_joint(spec: JointSpec) -> Any:
    """Rapier's form of `spec`."""
    rp = library()
    if spec.kind == "spring":
        length_m, stiffness_npm, damping_nspm = spec.spring
        joint = rp.SpringJointBuilder(length_m, stiffness_npm / UNIT_KG, damping_nspm / UNIT_KG)
        joint = joint.spring_model(rp.MotorModel.FORCE_BASED)
    elif spec.kind == "hinge":
        joint = rp.RevoluteJointBuilder(spec.axes[0]).local_axis2(spec.axes[1])
    elif spec.kind == "ball":
        joint = rp.SphericalJointBuilder()
    else:
        joint = rp.GenericJointBuilder(rp.JointAxesMask.empty())
    joint = joint.local_anchor1(spec.anchors_m[0]).local_anchor2(spec.anchors_m[1])
    return joint.contacts_enabled(spec.kind == "spring").build()


def without_false_damping(
    joints: list[JointSpec], bodies: dict[int, BodySpec], substep_s: float
) -> list[JointSpec]:
    """`joints` between `bodies`, with springs that lose only what their damping says.

    Rapier steps a spring by the backward Euler method, which adds a damping of its stiffness times
    the substep. That is taken off again, unless the springs on a body are so stiff that it would
    swing through a radian in one substep. Then that damping is all that keeps them stable.
    """
    omega_squared = dict.fromkeys(bodies, 0.0)
    for joint in joints:
        for slot, anchor_m in zip(joint.slots, joint.anchors_m, strict=True):
            if joint.kind == "spring" and (body := bodies[slot]).kind == "dynamic":
                least, middle, _ = sorted(body.bounds_m[3:6])
                # Pulled off centre, it also turns, and so gives way as a lighter body would.
                lever = 5 * math.hypot(*anchor_m) ** 2 / (least**2 + middle**2)
                omega_squared[slot] += joint.spring[1] * (1 + lever) / body.mass_kg

    def mended(joint: JointSpec) -> JointSpec:
        length_m, stiffness_npm, damping_nspm = joint.spring
        if sum(omega_squared[slot] for slot in joint.slots) * substep_s**2 < 1:
            damping_nspm -= 0.9999 * stiffness_npm * substep_s  # All of it would divide by 0.
        return joint._replace(spring=(length_m, stiffness_npm, damping_nspm))

    return [mended(joint) if joint.kind == "spring" else joint for joint in joints]


def step(world: Any) -> None:
    """Step one of Rapier's worlds, or raise an EngineError."""
    try:
        world.step()
    except BaseException as error:
        raise as_engine_error(error) from None
    if not world.quarantine.is_empty():
        raise EngineError("the physics engine failed: a body's motion is too large for a float32")


def as_engine_error(error: BaseException) -> BaseException:
    """An EngineError, if `error` is a panic. That is no Exception, and cannot be imported."""
    is_panic = type(error).__name__ == "PanicException"
    return EngineError(f"the physics engine failed: {error}") if is_panic else error


def read_poses(bodies: list[Any]) -> Floats32:
    """The poses (n, 7) of Rapier's `bodies`. Bytes are three times as fast to read as floats."""
    packed = b"".join([body.position.to_bytes() for body in bodies])
    return np.ndarray((len(bodies), 9), "<f4", packed).take(_POSE_WORDS, axis=1)
