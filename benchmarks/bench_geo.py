"""Geodetic conversions against pyproj, and the cost of a shift.

A million seeded points go through simkit and through pyproj's EPSG:4979 to EPSG:4978 transformer,
on one thread, argument checks included. The two take turns, and each keeps its best of seven runs.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyproj

from benchmarks import Result, best_s
from simkit import geo


def run() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    places = [rng.uniform(low, high, 1_000_000) for low, high in ((-90, 90), (-180, 180), (0, 9e3))]
    ecef_m = geo.ecef_from_geodetic(*places)
    columns_m = list(ecef_m.T.copy())
    forward = pyproj.Transformer.from_crs(4979, 4978).transform
    inverse = pyproj.Transformer.from_crs(4978, 4979).transform
    speedup = _speedup(lambda: geo.ecef_from_geodetic(*places), lambda: forward(*places))
    yield Result("geodetic to ECEF, against pyproj", speedup, "x", at_least=2.5)
    speedup = _speedup(lambda: geo.geodetic_from_ecef(ecef_m), lambda: inverse(*columns_m))
    yield Result("ECEF to geodetic, against pyproj", speedup, "x", at_least=1.8)


def _speedup(ours: Callable[[], object], theirs: Callable[[], object]) -> float:
    ours_s, theirs_s = np.min([(best_s(ours, 1), best_s(theirs, 1)) for _ in range(7)], axis=0)
    return theirs_s / ours_s
