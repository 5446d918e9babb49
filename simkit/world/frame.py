"""A Frame: everything that one picture needs, as plain data."""

import math
import time
from dataclasses import dataclass

import numpy as np

from simkit.geo import Georeference
from simkit.scene import Camera, Entity, Material, Mesh
from simkit.scene.components import RENDERERS
from simkit.scene.mesh import Part, rgb
from simkit.scene.orbs import nearest_stars
from simkit.scene.pickups import BOOST_MATERIAL, boost_of
from simkit.scene.scenery import Piece, Sight
from simkit.scene.sky import SKY_MATERIAL, SKY_MESH, STARS_MATERIAL, star_field
from simkit.scene.tree import rows_of
from simkit.space import Frustum, Technique
from simkit.space.gpu import upload
from simkit.space.techniques import as_drawable
from simkit.space.transforms import Floats, Floats32, compose, invert, translation, unmirroring
from simkit.world import globes
from simkit.world.chase import world_from_eye
from simkit.world.simulation import Simulation
from simkit.world.voxel_pieces import wave_phase

GHOST = Material("#56d4ff", shader="ghost", opacity=0.45)
# A 24-bit depth buffer copes with this ratio of far to near. Beyond it, depth is logarithmic.
MAX_LINEAR_DEPTH_RATIO = 1e5


@dataclass
class Frame:
    """Meshes in drawing order, each with its material and its float32 model matrix."""

    meshes: list[Mesh]
    materials: list[Material]
    models: Floats32  # (n, 4, 4)
    uniforms: dict[str, Floats32]  # By their names in the shaders.
    log_depth: bool
    culled: int  # How many meshes lay outside the frustum.
    complete: bool  # False while some scenery is still to be meshed.

    @property
    def triangle_count(self) -> int:
        return sum(mesh.triangle_count for mesh in self.meshes)


def build_frame(
    sim: Simulation,
    aspect: float = 16 / 9,
    *,
    technique: str | Technique | None = None,
    ghost: bool = False,
    budget_s: float = math.inf,
) -> Frame:
    """What `sim.camera` sees, narrowed by `technique`, meshing scenery for at most `budget_s`."""
    sim.settle()
    sim.overview.follow(sim)
    technique = as_drawable(technique or sim.technique)
    world, origin, lens = sim.world, sim.origin_under(technique), sim.camera.get(Camera) or Camera()

    reach_m = float(np.linalg.norm(sim.box.size_m)) if lens.whole_box else sim.view_distance_m
    drawn_from = world_from_eye(world, sim.camera)
    eye_m, focus_m = drawn_from[:3, 3], sim.focus.world_position_m
    sight = Sight(eye_m, focus_m, sim.box, reach_m, time.perf_counter() + budget_s, lens.whole_box)
    pieces = [piece for scenery in world.scenery for piece in scenery.pieces(sight)]
    if sim.camera is sim.overview.entity:
        pieces += sim.overview.guides(sim)
    sky, fog_m = world.sky, math.inf if lens.whole_box else reach_m
    if world.having(Georeference):
        ground = globes.globe_pieces(world, eye_m)
        pieces, lens = pieces + ground, globes.reaching(lens, ground, invert(drawn_from))
    if world.globe:
        sky, fog_m = globes.sky_over(world.globe, sky, eye_m)
    if ghost:
        pieces += _ghost(sim)

    drawn = _renderers(sim)
    meshes = [mesh for _, (mesh, _) in drawn] + [piece.mesh for piece in pieces]
    materials = [material for _, (_, material) in drawn] + [piece.material for piece in pieces]
    posed = world.render_from(rows_of([sim.camera, *(entity for entity, _ in drawn)]), origin)
    world_from_piece = np.array([piece.world_from_mesh for piece in pieces]).reshape(-1, 4, 4)
    tucked = (drawn_from != sim.camera.world_from_entity).any()
    render_from_eye = origin.render_from_world @ drawn_from if tucked else posed[0]
    render_from_model = np.concatenate([posed[1:], origin.render_from_world @ world_from_piece])

    # Left-handed axes are drawn through a mirror, which rounds nothing, so that no picture is one.
    hand = unmirroring(origin.render_from_world)
    render_from_world, render_from_model = hand @ origin.render_from_world, hand @ render_from_model
    render_from_eye = hand @ render_from_eye
    render_from_eye = render_from_eye @ unmirroring(render_from_eye)
    clip_from_eye = lens.clip_from_eye(aspect)
    order = _cull_and_sort(
        meshes, materials, invert(render_from_eye) @ render_from_model, clip_from_eye
    )
    given = upload(technique, render_from_model[order], render_from_eye)

    turn = render_from_world[:3, :3]
    turn_sky = turn @ world.level_axes(eye_m)
    boost = boost_of(sim.camera)
    before = [(star_field(), STARS_MATERIAL)] if sky.stars else []
    after = [(SKY_MESH, BOOST_MATERIAL)] if boost else []
    parts = [*before, *((meshes[n], materials[n]) for n in order), *after, (SKY_MESH, SKY_MATERIAL)]
    models = np.tile(np.eye(4, dtype=np.float32), (len(parts), 1, 1))
    models[: len(before), :3, :3] = turn
    models[len(before) : len(before) + len(order)] = given.models
    uniforms = {
        **given.uniforms,
        "clipFromView": clip_from_eye,
        "depthRange": (lens.near_m, lens.far_m),
        "towardSun": _unit(turn_sky @ sky.toward_sun),
        "skyUp": _unit(turn_sky @ sky.up),
        "zenith": rgb(sky.zenith),
        "horizon": rgb(sky.horizon),
        "sunDisc": not sky.stars,
        "nearestStars": nearest_stars(world, invert(render_from_eye) @ render_from_world),
        "viewHeightPx": sim.view_height_px,
        "boostRemainingS": boost.remaining_s if boost else 0.0,
        "cloudCover": float(sky.clouds),
        "wavePhase": wave_phase(sim.time_s),
        "fogPerMetre": 1 / fog_m if sky.fog else 0.0,
    }
    return Frame(
        [mesh for mesh, _ in parts],
        [material for _, material in parts],
        models,
        {name: np.asarray(value, np.float32) for name, value in uniforms.items()},
        log_depth=not lens.is_orthographic and lens.far_m / lens.near_m > MAX_LINEAR_DEPTH_RATIO,
        culled=len(meshes) - len(order),
        complete=sight.complete,
    )


def _renderers(sim: Simulation) -> list[tuple[Entity, Part]]:
    present = sim.world.present(sim.box, sim.focus)
    return [
        (entity, part)
        for kind in RENDERERS
        for entity, renderer in sim.world.having(kind).items()
        if present[entity.row]
        for part in renderer.parts
    ]


def _ghost(sim: Simulation) -> list[Piece]:
    """The focus once more, where its twin believes it to be, and a little larger to show."""
    offset = translation(sim.gauges.twin.position_m - sim.focus.world_position_m)
    swell = compose((0, 0, 0), scale=(1.06, 1.03, 1.005))
    return [
        Piece(mesh, GHOST, offset @ entity.world_from_entity @ swell)
        for entity in sim.focus.walk()
        for kind in RENDERERS
        if (renderer := entity.get(kind)) and entity.active
        for mesh, _ in renderer.parts
    ]


def _cull_and_sort(
    meshes: list[Mesh], materials: list[Material], eye_from_model: Floats, clip_from_eye: Floats
) -> list[int]:
    """The meshes in view: solid ones near to far, blended ones far to near, then those on top."""
    bounds_m = np.array([mesh.bounds_m for mesh in meshes]).reshape(-1, 2, 3)
    turn = eye_from_model[:, :3, :3]
    center_m = np.einsum("nij,nj->ni", turn, bounds_m[:, 0]) + eye_from_model[:, :3, 3]
    seen = Frustum(clip_from_eye).sees_turned_boxes(center_m, turn * bounds_m[:, None, 1])
    distance_m = np.linalg.norm(center_m, axis=1).tolist()

    def place(n: int) -> tuple[int, float]:
        if materials[n].on_top:
            return 2, n
        return (1, -distance_m[n]) if materials[n].blended else (0, distance_m[n])

    return sorted(np.flatnonzero(seen).tolist(), key=place)


def _unit(direction: Floats) -> Floats:
    return direction / np.linalg.norm(direction)
