"""A Drawing: everything that one picture needs, as plain data."""

import dataclasses
import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simkit.common import errors
from simkit.scene import Camera, Material, Mesh
from simkit.scene.orbs import Orb, domes_for
from simkit.scene.renderers import BLENDED, ON_TOP, Parts, Renderer
from simkit.scene.scenery import EFFECTS, Draft, DrawRequest, Piece
from simkit.scene.table import Flags, Rows
from simkit.scene.tree import rendered_parts, rows_of
from simkit.space import Frustum, Technique
from simkit.space.frustum import cull_meshes
from simkit.space.gpu import Upload, upload
from simkit.space.jitter import ROUNDOFF
from simkit.space.origin import Placements
from simkit.space.techniques import as_drawable
from simkit.space.transforms import (
    Floats,
    Floats32,
    compose,
    invert,
    mirror_if_left_handed,
    transform_points,
    translation,
)
from simkit.world import depth
from simkit.world.cameras.chase import eye_pose
from simkit.world.copying import independent_copy
from simkit.world.gauges import NO_SHIFT
from simkit.world.observer import Observer
from simkit.world.simulation import Simulation

GHOST = Material("#56d4ff", shader="ghost", opacity=0.45)


@dataclass
class Drawing:
    """`meshes` in drawing order, with their `materials` and float32 `models` (n, 4, 4).

    `uniforms` go by their names in the shaders. `culled` meshes lay outside the frustum. It is not
    `complete` while some scenery is still to be meshed.

    `tints` (n, 4) are colour and opacity. `runs` says where each run starts that one instanced draw
    can take: within a run only matrix and tint differ, and all the matrices mirror or none does.
    Each run is drawn in the `passes` from the first to the last of its `spans`: see `depth.py`.
    """

    meshes: list[Mesh]
    materials: list[Material]
    models: Floats32
    uniforms: dict[str, Floats32]
    culled: int
    complete: bool
    tints: Floats32
    runs: Rows
    passes: Floats32
    spans: Rows

    @property
    def triangle_count(self) -> int:
        return sum(mesh.triangle_count for mesh in self.meshes)


def build_drawing(
    observer: Observer | Simulation,
    aspect: float = 16 / 9,
    *,
    technique: str | Technique | None = None,
    ghost: bool = False,
    budget_s: float = math.inf,
) -> Drawing:
    """What `observer`, or a simulation's first, sees in a picture `aspect` times as wide as high.

    Positions are narrowed by `technique`, by default the observer's own. `ghost` adds the twin.
    Scenery that is not meshed within `budget_s` waits for a later drawing. Nothing changes.
    """
    errors.positive("aspect", aspect)
    observer = caught_up(observer)
    technique, vantage = as_drawable(technique or observer.technique), observer.vantage
    lens, eye = observer.camera.get(Camera) or Camera(), eye_of(observer)
    eye_m = eye.positions_m[0]
    request = _request(observer, lens, eye_m, budget_s)
    parts, placed, present = _everything(observer, request, technique, ghost)
    if lens.far_m == Camera.far_m and observer.world.table.has_axes.any():
        request.far_m = max(request.far_m, _farthest_m(parts, placed, present, eye_m))
    if request.far_m > lens.far_m:
        lens = dataclasses.replace(lens, far_m=request.far_m)
    clip_from_eye = lens.clip_from_eye(aspect)
    if observer.world.having(Orb):
        in_view, distance_m, _ = _cull(parts, placed, eye, clip_from_eye)
        rows, domes = domes_for(parts, placed, in_view & present, distance_m, clip_from_eye)
        parts, placed = parts.then(domes), placed.then(placed.take(rows))
        present = np.append(present, present[rows])
    rounding_m = _rounding_m(observer, technique, eye_m)
    order, runs, spans, cuts_m = _arrange(
        parts, placed, present, eye, clip_from_eye, depth.cuts_m(lens), rounding_m
    )
    seen = placed.take(order).at_offsets(parts.offsets_m.take(order, axis=0))
    given, _, _, turn, eye_hand = narrow(observer, technique, seen, eye)

    render_from_level = turn @ observer.world.level_axes(eye_m, vantage.frame)
    lighting = request.sky, render_from_level, vantage, eye_hand @ invert(eye.matrices[0])
    draft = Draft(observer.camera, observer.sim.time_s, *lighting)
    for add_to in EFFECTS:
        add_to(draft)
    uniforms = given.uniforms | draft.uniforms
    uniforms |= {
        "clipFromView": clip_from_eye,
        "viewHeightPx": observer.view_height_px,
        "fogPerMetre": 1 / request.fog_m if request.sky.fog else 0.0,
    }
    behind, last = Parts.of(draft.behind), Parts.of(draft.last)
    first, end = len(draft.behind), len(draft.behind) + len(order)
    models = np.empty((end + len(draft.last), 4, 4), np.float32)
    models[:first], models[first:end], models[end:] = np.eye(4), given.models, np.eye(4)
    # The stars keep to the world's axes, and so wheel over a planet that spins.
    models[:first, :3, :3] = turn @ invert(observer.world_from_vantage)[:3, :3]
    return Drawing(
        [*behind.meshes, *parts.meshes.take(order).tolist(), *last.meshes],
        [*behind.materials, *parts.materials.take(order).tolist(), *last.materials],
        models,
        {name: np.asarray(value, np.float32) for name, value in uniforms.items()},
        culled=int(present.sum()) - len(order),
        complete=request.complete,
        tints=np.concatenate([behind.tints, parts.tints.take(order, axis=0), last.tints]),
        runs=np.r_[0:first, first + runs, end : len(models)],
        passes=depth.passes(cuts_m, clip_from_eye).astype(np.float32),
        spans=np.pad(spans, ((first, len(draft.last)), (0, 0))),
    )


class Narrowed(NamedTuple):
    """What the GPU is `given`, and the float64 matrices that it was made from."""

    given: Upload
    render_from_model: Floats  # (n, 4, 4)
    render_from_eye: Floats
    turn: Floats  # (3, 3): from the axes of the box to those of render coordinates.
    eye_hand: Floats  # (4, 4): a mirror, if the camera's own axes are left-handed.


def narrow(
    observer: Observer, technique: Technique, models: Placements, eye: Placements
) -> Narrowed:
    """Hand `models` and `eye` to the GPU under `technique`. Precision is lost here alone."""
    origin = observer.origin_under(technique)
    render_from_vantage = origin.render_from_world
    if observer.measures_from_world(technique):
        models, eye = (each.converted(observer.world_from_vantage) for each in (models, eye))
        render_from_vantage = render_from_vantage @ observer.world_from_vantage
    render_m = origin.to_render(models.root_m, models.root_from_model[:, :3, 3])
    render_from_model = models.render_from(origin)
    # Left-handed axes are drawn through a mirror, which rounds nothing, so that no picture is one.
    hand = mirror_if_left_handed(render_from_vantage)
    if hand[0, 0] < 0:
        render_m[:, 0], render_from_model[:, 0] = -render_m[:, 0], -render_from_model[:, 0]
    render_from_eye = hand @ eye.render_from(origin)[0]
    eye_hand = mirror_if_left_handed(render_from_eye)
    render_from_eye = render_from_eye @ eye_hand
    given = upload(technique, render_from_model, render_from_eye, render_m)
    turn = (hand @ render_from_vantage)[:3, :3]
    return Narrowed(given, render_from_model, render_from_eye, turn, eye_hand)


def caught_up(observer: Observer | Simulation) -> Observer:
    """That observer, or a simulation's first; or if it is behind, its like in a copy."""
    if not isinstance(observer, Observer):
        observer = errors.instance("sim", observer, Simulation).observers[0]
    sim = observer.sim
    if sim.require(observer).is_behind:
        other = independent_copy(sim, runs=False)
        other.catch_up()
        return other.observers[sim.observers.index(observer)]
    if not observer.overview.is_aimed:
        observer.rig.follow(observer)
    return observer


def eye_of(observer: Observer) -> Placements:
    """Where the picture of `observer` is drawn from, in the coordinates of its box."""
    camera, vantage = observer.camera, observer.vantage
    eye = observer.world.placements(rows_of([camera]), vantage)
    drawn_from = eye_pose(camera, vantage)  # The chase camera ducks under the ground above it.
    return Placements.of(drawn_from) if (drawn_from != eye.matrices[0]).any() else eye


def _request(observer: Observer, lens: Camera, eye_m: Floats, budget_s: float) -> DrawRequest:
    world, box = observer.world, observer.box
    reach_m = float(np.linalg.norm(box.size_m)) if lens.whole_box else observer.view_distance_m
    return DrawRequest(
        eye_m=transform_points(observer.world_from_vantage, eye_m),
        focus_m=transform_points(observer.world_from_vantage, observer.focus_m),
        box=world.box_in_world(box, observer.vantage),
        reach_m=reach_m,
        deadline_s=time.perf_counter() + budget_s,
        whole_box=lens.whole_box,
        vantage=observer.vantage,
        eye_from_vantage_m=eye_m,
        sky=world.sky,
        fog_m=math.inf if lens.whole_box else reach_m,
    )


def _everything(
    observer: Observer, request: DrawRequest, technique: Technique, ghost: bool
) -> tuple[Parts, Placements, Flags]:
    """What the renderers and the scenery offer, where each is, and which the box lets be drawn."""
    world, box, vantage = observer.world, observer.box, observer.vantage
    pieces = [piece for scenery in observer.scenery for piece in scenery.pieces(request)]
    if observer.rig.looks_from_above:
        origin_m = observer.origin_under(technique).to_world((0, 0, 0))
        if observer.measures_from_world(technique):
            origin_m = transform_points(invert(observer.world_from_vantage), origin_m)
        pieces += observer.overview.guides(observer, origin_m)
    if ghost:
        pieces += _ghost(observer, technique)
    observer.sim.wake_around_the_boxes()
    in_box = world.rows_in_box(box, vantage, [observer.focus.row])
    rows, parts = rendered_parts(world, awake_only=True)
    placed, present = world.placements(rows, vantage), in_box[rows]
    if not present.all():  # A large thing may reach into the box from outside.
        out, walls = np.flatnonzero(~present), Frustum(np.diag([*2 / box.size_m, 1]))
        reaches_in = cull_meshes(walls, box.center_m, placed.take(out), parts.bounds_m[out])[0]
        reaching_in = rows[out[reaches_in]]
        if len(reaching_in):
            present = world.rows_in_box(box, vantage, [observer.focus.row, *reaching_in])[rows]
    if not pieces:
        return parts, placed, present
    matrices = np.array([piece.world_from_mesh for piece in pieces], np.float64)
    if vantage.frame is not None:
        in_world = np.array([not piece.from_vantage for piece in pieces])
        matrices[in_world] = invert(observer.world_from_vantage) @ matrices[in_world]
    return (
        parts.then(Parts.of([piece[:2] for piece in pieces])),
        placed.then(Placements.of(matrices)),
        np.append(present, np.ones(len(pieces), np.bool_)),
    )


def _farthest_m(parts: Parts, placed: Placements, present: Flags, eye_m: Floats) -> float:
    """A far plane that takes in all that is drawn, such as a sun in another frame.

    It is a power of two, so that it seldom changes.
    """
    sizes_m = np.linalg.norm(placed.root_from_model[:, :3, :3], axis=(1, 2))
    sizes_m *= np.linalg.norm(np.abs(parts.bounds_m).sum(axis=1), axis=1)
    reach_m = np.linalg.norm(placed.positions_m - eye_m, axis=1) + sizes_m
    return 2.0 ** math.ceil(math.log2(reach_m[present].max(initial=1.0)))


def _cull(
    parts: Parts, placed: Placements, eye: Placements, clip_from_eye: Floats
) -> tuple[Flags, Floats, Flags]:
    """Which parts are in view, how far each is from `eye`, and which are mirrored."""
    eye_m = eye.positions_m[0]
    frustum = Frustum(clip_from_eye @ invert(eye.measured_from(eye_m)[0]))
    return cull_meshes(frustum, eye_m, placed, parts.bounds_m)


def _ghost(observer: Observer, technique: Technique) -> list[Piece]:
    """The focus once more, where its twin believes it to be, and a little larger to show."""
    gauges = observer.gauges
    offset = translation(
        gauges.error_of(gauges.no_shift_twin if technique is NO_SHIFT else gauges.twin)
    )
    swell = compose((0, 0, 0), scale=(1.06, 1.03, 1.005))
    return [
        Piece(mesh, GHOST, offset @ entity.pose_from(observer.vantage) @ swell, from_vantage=True)
        for entity in observer.focus.walk()
        for renderer in entity.components
        if isinstance(renderer, Renderer) and entity.active and np.isfinite(offset).all()
        for mesh, _ in renderer.parts
    ]


def _rounding_m(observer: Observer, technique: Technique, eye_m: Floats) -> float:
    """How far `technique` may misplace what is near the eye, generously."""
    if observer.measures_from_world(technique):
        eye_m = transform_points(observer.world_from_vantage, eye_m)
    return 8 * ROUNDOFF * math.dist(eye_m, observer.origin_under(technique).center_m)


def _arrange(
    parts: Parts,
    placed: Placements,
    present: Flags,
    eye: Placements,
    clip_from_eye: Floats,
    cuts_m: list[float],
    rounding_m: float,
) -> tuple[Rows, Rows, Rows, list[float]]:
    """The parts in view, in drawing order; where in that order each run of like ones starts; the
    span of passes of each run; and those of `cuts_m` that bound the slabs in use.

    Solid ones go near to far, like ones together; blended ones far to near; then those on top.
    """
    in_view, distance_m, mirrored = _cull(parts, placed, eye, clip_from_eye)
    seen = np.flatnonzero(in_view & present)
    layer, distance_m, bounds_m = parts.layers[seen], distance_m[seen], parts.bounds_m[seen]

    slabs = depth.slabs_reached(cuts_m, placed.take(seen), bounds_m, eye, clip_from_eye, rounding_m)
    used = slabs[layer != ON_TOP]  # What is on top has no depth, and takes the whole view's pass.
    nearest, farthest = (used.min(), used.max()) if len(used) else (0, 0)
    spans = np.where(layer[:, None] == ON_TOP, 0, slabs - nearest + 1)

    batch = (2 * parts.batches + mirrored)[seen]
    nearest_m = np.full(batch.max(initial=0) + 1, np.inf)
    np.minimum.at(nearest_m, batch, distance_m)
    place = np.where(
        layer == ON_TOP, seen, np.where(layer == BLENDED, -distance_m, nearest_m[batch])
    )
    kind = (batch * len(cuts_m) + spans[:, 0]) * len(cuts_m) + spans[:, 1]
    order = np.lexsort((kind, place, layer))
    runs = np.flatnonzero(np.diff(kind[order], prepend=-1))
    return seen[order], runs, spans[order[runs]], cuts_m[nearest : farthest + 2]
