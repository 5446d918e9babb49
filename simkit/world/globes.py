"""What a frame shows of the globes in a world: their ground, and the sky at the eye's height."""

import dataclasses
import math

import numpy as np

from simkit.geo import Georeference, geodetic_from_ecef
from simkit.rail.routes.globe import GlobeRoute
from simkit.scene import Camera, Sky
from simkit.scene.mesh import rgb
from simkit.scene.scenery import Piece
from simkit.space.transforms import Floats, invert, transform_points
from simkit.world.game_world import GameWorld

_HAZE_ENDS_M, _AIR_ENDS_M = 12e3, 70e3


def globe_pieces(world: GameWorld, eye_m: Floats) -> list[Piece]:
    pieces = []
    for entity, globe in world.having(Georeference).items():
        if globe.surface is None or not all(e.active for e in (entity, *entity.ancestors())):
            continue
        world_from_ecef = np.eye(4)
        if globe is not world.globe:
            world_from_ecef = invert(world.origin.render_from_world) @ globe.render_from_world
        elif isinstance(world.track, GlobeRoute):
            globe.surface.dry_land = world.track.geodetic_knots[:, 1:]
        for piece in globe.surface.pieces(transform_points(invert(world_from_ecef), eye_m)):
            pieces.append(piece._replace(world_from_mesh=world_from_ecef @ piece.world_from_mesh))
    return pieces


def reaching(lens: Camera, pieces: list[Piece], eye_from_world: Floats) -> Camera:
    """`lens`, with its far plane behind the pieces: a globe is seen from any distance."""
    if not pieces:
        return lens
    eye_from_mesh = eye_from_world @ np.array([piece.world_from_mesh for piece in pieces])
    reach_m = 4 * float(np.linalg.norm(eye_from_mesh[:, :3, 3], axis=1).max())
    return dataclasses.replace(
        lens, far_m=max(lens.far_m, 2.0 ** math.ceil(math.log2(reach_m + 1)))
    )


def sky_over(globe: Georeference, sky: Sky, eye_m: Floats) -> tuple[Sky, float]:
    """The sky, which turns to space as the eye climbs, and how far off the haze closes in."""
    if globe.surface is None:
        return sky, math.inf
    height_m = abs(geodetic_from_ecef(eye_m, globe.ellipsoid).height_m - globe.surface.height_m)
    space = Sky.space()
    thin = min(height_m / _AIR_ENDS_M, 1.0) ** 0.7 if globe.surface.is_earth else 1.0
    zenith, horizon = (
        np.add(np.multiply(rgb(low), 1 - thin), np.multiply(rgb(high), thin)).clip(0, 1).tolist()
        for low, high in ((sky.zenith, space.zenith), (sky.horizon, space.horizon))
    )
    sky = dataclasses.replace(sky, zenith=zenith, horizon=horizon, stars=sky.stars or thin > 0.8)
    haze = 1 - height_m / _HAZE_ENDS_M if globe.surface.is_earth else 0.0
    horizon_m = math.sqrt(2 * globe.surface.radius_m * height_m)
    return sky, (horizon_m + 1000) / haze if haze > 0 else math.inf
