"""Geodetic conversions against pyproj, and the cost of a shift.

A million seeded points go through simkit and through pyproj's EPSG:4979 to EPSG:4978 transformer,
on one thread, argument checks included. The two take turns, and each keeps its best of seven runs.
"""

from collections.abc import Iterator

import numpy as np
import pyproj

from benchmarks import Result, best_s, speedup
from simkit import geo
from simkit.scene import Scene


def run() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    places = [rng.uniform(low, high, 1_000_000) for low, high in ((-90, 90), (-180, 180), (0, 9e3))]
    ecef_m = geo.ecef_from_geodetic(*places)
    columns_m = list(ecef_m.T.copy())
    forward = pyproj.Transformer.from_crs(4979, 4978).transform
    inverse = pyproj.Transformer.from_crs(4978, 4979).transform
    ratio = speedup(lambda: geo.ecef_from_geodetic(*places), lambda: forward(*places))
    yield Result("geodetic to ECEF, against pyproj", ratio, "x", at_least=2.5)
    ratio = speedup(lambda: geo.geodetic_from_ecef(ecef_m), lambda: inverse(*columns_m))
    yield Result("ECEF to geodetic, against pyproj", ratio, "x", at_least=1.8)
    shift_ms = _shift_ms(np.column_stack(places)[:10_000])
    yield Result("a shift with 10,000 anchors", shift_ms, "ms", at_most=16)


def _shift_ms(places: np.ndarray) -> float:
    world, georeference = Scene(), geo.Georeference()
    earth = world.spawn("earth", georeference)
    for place in places:
        world.spawn("post", geo.GlobeAnchor(*place), parent=earth)
    camera = world.spawn("camera", geo.OriginShift(5000), parent=earth)

    def shift() -> None:
        camera.position_m = (6000, 0, 0)
        geo.update(world)

    return 1000 * best_s(shift)
