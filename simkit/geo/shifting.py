"""The OriginShift, and the rule by which a georeference follows something across the globe."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from simkit import errors
from simkit.geo.anchor import GlobeAnchor
from simkit.geo.coordinates import ecef_from_geodetic, geodetic_from_ecef, local_axes
from simkit.geo.georeference import Georeference, georeference_of
from simkit.geo.sub_level import SubLevel
from simkit.scene import Entity, Scene
from simkit.space.transforms import Floats, invert, transform_points

# Rounding in ECEF is about 1e-9 m. Following it would never end.
_AT_REST_M = 1e-6


@dataclass
class OriginShift:
    """Moves the georeference so that this entity is at render (0, 0, 0) again.

    It does so once the entity is more than `threshold_m` from there; at 0, on every move. The
    entity gets a GlobeAnchor unless it rides on something that has one.
    """

    threshold_m: float = 0.0

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, errors.within(name, value, 0) if name == "threshold_m" else value)

    def attached(self, entity: Entity) -> None:
        _followed_by(entity)
        anchored = any(each.get(GlobeAnchor) for each in (entity, *entity.ancestors()))
        if not anchored and not _in_ecef(entity):
            entity.add(GlobeAnchor())


def update(scene: Scene) -> list[Georeference]:
    """Read moves into anchors, switch sub-levels and shift. A Simulation does so on every tick.

    Returns the georeferences that follow an OriginShift; of several, the first active one.
    """
    for entity, georeference in scene.having(Georeference).items():
        georeference.anchors.absorb(scene)
        if georeference is not scene.origin:
            _match_handedness(entity, georeference)
    following = []
    for entity, shift in scene.having(OriginShift).items():
        georeference = _followed_by(entity)
        if georeference not in following and all(e.active for e in (entity, *entity.ancestors())):
            following.append(georeference)
            follow(georeference, _ecef_of(entity, georeference), shift.threshold_m)
    return following


def follow(georeference: Georeference, ecef_m: Floats, threshold_m: float) -> None:
    """Enter the closest sub-level in range of `ecef_m`. Outside them all, shift if it is time."""
    if _enter_sub_level(georeference, ecef_m):
        return
    render_from_local = georeference.render_from_local
    local_m = (ecef_m - georeference.ecef_m) @ georeference.ecef_axes
    if math.hypot(*transform_points(render_from_local, local_m)) > max(threshold_m, _AT_REST_M):
        zero_local_m = invert(render_from_local)[:3, 3]
        origin_m = _origin_for(georeference, ecef_m, zero_local_m) if zero_local_m.any() else ecef_m
        if (origin_m != georeference.ecef_m).any():
            georeference.ecef_m = origin_m


def _origin_for(georeference: Georeference, ecef_m: Floats, local_m: Floats) -> Floats:
    """The chosen point from which `ecef_m` lies at `local_m`, along that point's own axes.

    Nothing lies 100 m east of anywhere if it is within 100 m of the polar axis. Then, and if the
    offset rivals the globe's radius, the chosen point is `ecef_m` itself.
    """
    ellipsoid = georeference.ellipsoid
    enu_from_local = local_axes(0, 0, "east-north-up").T @ local_axes(0, 0, georeference.axes)
    east_m, north_m, up_m = enu_from_local @ local_m
    x_m, y_m, z_m = ecef_m
    if (from_axis_m := math.hypot(x_m, y_m)) < abs(east_m):
        return ecef_m
    from_axis_m = math.sqrt(from_axis_m**2 - east_m**2)
    lon_deg = math.degrees(math.atan2(y_m, x_m) - math.atan2(east_m, from_axis_m))
    # What is left is a problem in the plane of that meridian, where north depends on the answer.
    lat_deg, _, height_m = geodetic_from_ecef((from_axis_m, 0, z_m), ellipsoid)
    for _ in range(100):
        foot_m = (from_axis_m, 0, z_m) - north_m * local_axes(lat_deg, 0, "east-north-up")[:, 1]
        before_deg, (lat_deg, _, height_m) = lat_deg, geodetic_from_ecef(foot_m, ellipsoid)
        if foot_m[0] >= 0 and abs(lat_deg - before_deg) < 1e-13:
            return ecef_from_geodetic(lat_deg, lon_deg, height_m - up_m, ellipsoid)
    return ecef_m


def _enter_sub_level(georeference: Georeference, ecef_m: Floats) -> bool:
    holder = georeference.entity
    if holder is None:
        return False
    chosen, least_m, point_m = None, math.inf, ecef_m.tolist()
    for entity, level in holder.scene.having(SubLevel).items():
        distance_m = level.distance_m(point_m, georeference.ellipsoid)
        if entity is georeference.sub_level:
            distance_m -= level.hysteresis_m
        if distance_m <= level.radius_m and distance_m < least_m and entity.parent is holder:
            chosen, least_m = level, distance_m

    if georeference.sub_level is not None:
        georeference.sub_level.active = False
    georeference.sub_level = chosen.entity if chosen else None
    if chosen is None or chosen.entity is None:
        if georeference.pose_outside is not None:
            holder.position_m, holder.rotation, holder.scale = georeference.pose_outside
            georeference.pose_outside = None
        return False
    if georeference.pose_outside is None:
        georeference.pose_outside = holder.position_m, holder.rotation, holder.scale
    chosen.entity.active, table = True, holder.scene.table
    table.position_m[holder.row], table.rotation[holder.row], table.scale[holder.row] = chosen.pose
    if georeference.geodetic != chosen.geodetic:
        georeference.move_to(*chosen.geodetic)
    return True


def _match_handedness(entity: Entity, georeference: Georeference) -> None:
    """A globe whose axes are of the other hand than the scene's is turned inside out again."""
    world_from_ecef = invert(entity.scene.origin.render_from_world) @ georeference.render_from_world
    if np.linalg.det(world_from_ecef) < 0 and georeference.frame_row == entity.row:
        entity.scale = entity.scale * (1, 1, -1)


def _in_ecef(entity: Entity) -> bool:
    """Whether it lies in the world frame of a globe, as a train does, and so needs no anchor."""
    return isinstance(entity.scene.origin, Georeference) and not entity.root.in_render_frame


def _followed_by(entity: Entity) -> Georeference:
    origin = entity.scene.origin
    if isinstance(origin, Georeference) and _in_ecef(entity):
        return origin
    return georeference_of(entity, "OriginShift")


def _ecef_of(entity: Entity, georeference: Georeference) -> Floats:
    if anchor := entity.get(GlobeAnchor):
        return anchor.ecef_m
    if _in_ecef(entity):
        return entity.world_position_m
    render_from_entity = entity.scene.render_from(np.array([entity.row]), entity.scene.origin)[0]
    return georeference.to_world(render_from_entity[:3, 3])
