"""A profile that a train can climb, from heights that may be noisy, missing or a mountain's."""

import heapq

import numpy as np
from scipy.ndimage import gaussian_filter1d

from simkit.rail.routes import surface
from simkit.rail.routes.notes import Notes, count, km
from simkit.space.transforms import Floats

_STEP_M = 50.0
_MAX_STEPS = 200_000
_SMOOTHING_M = 150.0


def profile(
    at_m: Floats, heights_m: Floats, length_m: float, max_gradient: float, notes: Notes
) -> tuple[Floats, float]:
    """Gradient knots and the first height, for `heights_m` (NaN if unknown) at chainages `at_m`."""
    known = ~np.isnan(heights_m)
    if not heights_m[known].any():
        notes.add("The file gives no heights, so the line is level, at 0 m")
        return np.zeros((1, 2)), 0.0
    if not known.all():
        notes.add(f"Filled in the missing height of {count((~known).sum(), 'point')}")
    at_m, heights_m = at_m[known], heights_m[known]
    grid_m = np.linspace(0, length_m, int(np.clip(length_m / _STEP_M, 1, _MAX_STEPS)) + 1)
    wanted_m, step_m = _sampled(at_m, heights_m, grid_m), grid_m[1]
    slopes = np.diff(_nearest_climbable(wanted_m, max_gradient * step_m)) / step_m
    # An average of gradients is no steeper than they are. A mirror keeps the total climb.
    smooth = gaussian_filter1d(slopes, _SMOOTHING_M / max(step_m, _STEP_M), mode="reflect")
    gradients = np.convolve(np.pad(smooth, 1, "edge"), [0.5, 0.5], "valid")
    gradients = gradients.clip(-max_gradient, max_gradient)
    rises_m = surface.running_m((gradients[:-1] + gradients[1:]) / 2 * step_m)
    start_m = float(np.median(wanted_m - rises_m))

    changes_m = start_m + np.interp(at_m, grid_m, rises_m) - heights_m
    worst = np.abs(changes_m).argmax()
    notes.add(
        f"Smoothed the heights to gradients of at most {np.abs(gradients).max() * 1000:.0f} per "
        f"mille (max_gradient={max_gradient:g}). The largest change of height is "
        f"{abs(changes_m[worst]):,.1f} m {'up' if changes_m[worst] > 0 else 'down'}, "
        f"at {km(at_m[worst])}"
    )
    needed = np.pad(np.abs(np.diff(gradients, 2)) > 1e-12, 1, constant_values=True)
    return np.column_stack([grid_m, gradients])[needed], start_m


def _sampled(at_m: Floats, heights_m: Floats, grid_m: Floats) -> Floats:
    """Heights on the grid, from the mean of the points about each of its nodes."""
    cell = np.rint(at_m / grid_m[1]).astype(int)
    points = np.bincount(cell)
    means = (np.bincount(cell, v)[points > 0] / points[points > 0] for v in (at_m, heights_m))
    return np.interp(grid_m, next(means), next(means))


def _nearest_climbable(heights_m: Floats, rise_m: float) -> Floats:
    """The heights that differ least in sum from these, and by at most `rise_m` from each other.

    Unlike squares, a plain sum lets a mountain or a wild value go without bending the line around
    it much. The least cost so far is convex and piecewise linear in the latest height; two heaps
    hold its corners below and above its minimum, and each step moves them apart by `rise_m`.
    """
    if np.abs(np.diff(heights_m)).max() <= rise_m:
        return heights_m
    below: list[float] = []  # Negated, since a heap gives its smallest.
    above: list[float] = []
    best = []
    for i, height_m in enumerate(heights_m.tolist()):
        spread_m = i * rise_m
        corner_m = -heapq.heappushpop(below, -height_m - spread_m) - spread_m
        heapq.heappush(above, corner_m - spread_m)
        corner_m = heapq.heappushpop(above, height_m - spread_m) + spread_m
        heapq.heappush(below, -corner_m - spread_m)
        best.append(min(max(height_m, -below[0] - spread_m), above[0] + spread_m))
    for i in range(len(best) - 2, -1, -1):
        best[i] = min(max(best[i], best[i + 1] - rise_m), best[i + 1] + rise_m)
    return np.array(best)
