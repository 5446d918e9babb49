"""The globe: its coordinates, and the components that tie an entity tree to it."""

from simkit.geo.coordinates import (
    ecef_from_geodetic,
    ecef_from_local,
    geodetic_from_ecef,
    local_axes,
    local_from_ecef,
    up_at,
)
from simkit.geo.ellipsoid import GRS80, MARS, MOON, WGS84, Ellipsoid

__all__ = [
    "GRS80",
    "MARS",
    "MOON",
    "WGS84",
    "Ellipsoid",
    "ecef_from_geodetic",
    "ecef_from_local",
    "geodetic_from_ecef",
    "local_axes",
    "local_from_ecef",
    "up_at",
]
