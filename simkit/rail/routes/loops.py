"""Turning loops, which let a train that only goes forwards follow a line that reverses."""

import math

import numpy as np

from simkit.rail.routes import surface
from simkit.rail.routes.surface import Indices
from simkit.space.transforms import Floats

RADIUS_M = 80.0
_STEP_M = 8.0
_APPROACH_M = 30.0  # The direction of each leg is taken over at least this distance.


def with_loops(line: Floats, tips: Indices) -> tuple[Floats, Indices, Indices]:
    """The line with a loop beyond each tip; the row of `line` that each of its rows belongs to;
    and the first and last row of each loop."""
    along_m = surface.running_m(surface.steps_m(line))
    behind = np.maximum(along_m.searchsorted(along_m[tips] - _APPROACH_M, "right") - 1, 0)
    ahead = np.minimum(along_m.searchsorted(along_m[tips] + _APPROACH_M), len(line) - 1)
    loops = [_loop(*line[rows]) for rows in np.column_stack([behind, tips, ahead])]
    repeats = np.ones(len(line), int)
    repeats[tips] = [len(loop) for loop in loops]
    origins = np.repeat(np.arange(len(line)), repeats)
    looped, firsts = line[origins], origins.searchsorted(tips)
    for first, loop in zip(firsts, loops, strict=True):
        looped[first : first + len(loop), :3] = loop
    return looped, origins, np.column_stack([firsts, firsts + repeats[tips] - 1])


def _loop(before: Floats, tip: Floats, after: Floats) -> Floats:
    """A balloon of three arcs that leaves `tip` along one leg and comes back along the other."""
    up = surface.up(tip)
    left = surface.unit(np.cross(up, tip[:3] - before[:3]))
    turn = float(surface.turn_rad(before, tip, after))
    # The legs meet at twice `splay`. Each neck turns out until the big arc can close the loop.
    splay = (math.pi - abs(turn)) / 2
    neck = math.acos(math.cos(splay) / 2) - splay
    arcs = np.array([neck, -(2 * neck + 2 * splay + math.pi), neck]) * math.copysign(1, turn)
    ends_m = surface.running_m(np.abs(arcs)) * RADIUS_M
    along_m = np.linspace(0, ends_m[-1], math.ceil(ends_m[-1] / _STEP_M) + 1)
    headings = np.interp((along_m[:-1] + along_m[1:]) / 2, ends_m, surface.running_m(arcs))
    steps = np.outer(np.cos(headings), np.cross(left, up)) + np.outer(np.sin(headings), left)
    offsets_m = np.cumsum(np.vstack([np.zeros(3), steps * along_m[1]]), axis=0)
    return tip[:3] + offsets_m - np.outer(along_m / along_m[-1], offsets_m[-1])
