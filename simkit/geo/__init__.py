"""The globe: its coordinates, and the components that tie an entity tree to it."""

from simkit.geo.anchor import GlobeAnchor
from simkit.geo.coordinates import (
    ecef_from_geodetic,
    ecef_from_local,
    geodetic_from_ecef,
    local_axes,
    local_from_ecef,
    up_at,
)
from simkit.geo.ellipsoid import GRS80, MARS, MOON, WGS84, Ellipsoid
from simkit.geo.georeference import Georeference
from simkit.geo.shifting import OriginShift, update
from simkit.geo.sub_level import SubLevel

__all__ = [
    "GRS80",
    "MARS",
    "MOON",
    "WGS84",
    "Ellipsoid",
    "Georeference",
    "GlobeAnchor",
    "OriginShift",
    "SubLevel",
    "ecef_from_geodetic",
    "ecef_from_local",
    "geodetic_from_ecef",
    "local_axes",
    "local_from_ecef",
    "up_at",
    "update",
]
