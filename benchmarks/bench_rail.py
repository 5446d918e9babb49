"""Loading routes, and the ideal run. Each figure is the best of three, after one that compiles.

The made-up line has a point every 20 m. The real one is read where it is at hand.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import Result, best_s
from simkit import rail
from tests.rail.routes.drawing import geojson, winding

REAL_LINE = Path(__file__).parents[2] / "shared/data/routes/shanghai_kunming.kml"


def run() -> Iterator[Result]:
    if REAL_LINE.exists():
        load_s = best_s(lambda: rail.load_route(REAL_LINE), 3)
        yield Result("loading Shanghai to Kunming, 2,253 km", load_s, "s", at_most=3)
    short_s, long_s = _load_s(225_300), _load_s(2_253_000)
    yield Result("loading a made-up 2,253 km, 112,650 points", long_s, "s", at_most=3)
    yield Result("ten times the points", long_s / short_s, "x", at_most=13)
    track = rail.generate_track(length_m=100e3)
    run_s = best_s(lambda: rail.fastest_run("express", track), 3)
    yield Result("fastest_run over 100 km", 1000 * run_s, "ms", at_most=100)


def _load_s(length_m: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "line.geojson")
        path.write_text(geojson(winding(length_m, radius_m=2000)))
        return best_s(lambda: rail.load_route(path), 3)
