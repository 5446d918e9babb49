"""The lab over 500 km at 60 Hz, against the same functions called from a plain Python loop.

That loop does what the live view does at a tick: it advances a Twin and measures the jitter. It is
timed over 300 ticks, and the two are compared tick for tick.
"""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import Result, best_s, speedup
from simkit.precision import Trip, compare
from simkit.space import TECHNIQUES, Technique
from simkit.space.jitter import measure_jitter
from simkit.space.transforms import translation
from simkit.space.twin import Twin

PLAIN_TICKS = 300


def run() -> Iterator[Result]:
    trip, longer = Trip(500e3), Trip(5000e3)
    all_s = best_s(lambda: compare(trip))
    yield Result("nine techniques over 500 km", all_s, "s", at_most=0.5)
    speedups = [
        (best_s(partial(_plain, technique, trip.step_m)) / PLAIN_TICKS)
        / (best_s(partial(compare, trip, technique)) / trip.ticks)
        for technique in TECHNIQUES.values()
    ]
    yield Result("against plain Python, the least of the nine", min(speedups), "x", at_least=100)
    ratio = speedup(lambda: compare(trip), lambda: compare(longer), 3)
    yield Result("ten times the trip: time", ratio, "x", at_most=12)
    yield Result("ten times the trip: memory", _peak(longer) / _peak(trip), "x", at_most=1.1)


def _plain(technique: Technique, step_m: float) -> None:
    true_m, center_m, step = np.zeros(3), np.zeros(3), np.array([step_m, 0, 0])
    twin = Twin(technique, true_m, center_m, 1024)
    for _ in range(PLAIN_TICKS):
        true_m = true_m + step
        twin.advance(step, center_m, 1024)
        pose = translation(true_m - [*map(technique.origin, twin.anchor_m, center_m, true_m)])
        measure_jitter(technique, pose, pose, 0.5, 935)


def _peak(trip: Trip) -> int:
    tracemalloc.start()
    compare(trip)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
