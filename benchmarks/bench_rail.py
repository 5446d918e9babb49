"""Loading routes, and the ideal run. Each figure is the best of three, after one that compiles.

The made-up line has a point every 20 m. The real one is read where it is at hand.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import Result, best_s, speedup
from simkit import rail
from tests.rail.routes.drawing import geojson, winding

REAL_LINE = Path(__file__).parents[2] / "shared/data/routes/shanghai_kunming.kml"


def run() -> Iterator[Result]:
    if REAL_LINE.exists():
        load_s = best_s(lambda: rail.load_route(REAL_LINE), 3)
        yield Result("loading Shanghai to Kunming, 2,253 km", load_s, "s", at_most=3)
    with tempfile.TemporaryDirectory() as folder:
        short, long = (_loader(Path(folder), length_m) for length_m in (225_300, 2_253_000))
        yield Result("loading a made-up 2,253 km, 112,650 points", best_s(long, 3), "s", at_most=3)
        yield Result("ten times the points", speedup(short, long, 5), "x", at_most=13)
    track = rail.generate_track(length_m=100e3)
    run_s = best_s(lambda: rail.fastest_run("express", track), 3)
    yield Result("fastest_run over 100 km", 1000 * run_s, "ms", at_most=100)


def _loader(folder: Path, length_m: float) -> Callable[[], object]:
    path = folder / f"{length_m}.geojson"
    path.write_text(geojson(winding(length_m, radius_m=2000)))
    return lambda: rail.load_route(path)
