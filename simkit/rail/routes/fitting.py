"""Fits a smooth curve to a line of points: as stiff as it can be while it stays close to them.

The curve x(s) minimises the integral of |x - p|^2 / b^6 + |x'''|^2, where p(s) is the line. This
irons out what is shorter than the bandwidth b(s) and leaves arcs and transitions alone. The
bandwidth starts wide, and narrows wherever the curve strays farther than the points warrant.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d

from simkit.rail.routes import surface
from simkit.space.transforms import Floats

MIN_RADIUS_M = 15.0  # The tightest of tram curves.
_CORNER_RADIUS_M = 25.0
_WIDEST_M, _NARROWEST_M = 300.0, 6.0
_NODES_PER_BANDWIDTH = 3
_PROBE_M = 60.0
_SLACK_M = 5.0  # Maps are rarely better than this.
_LENGTH_SLACK = 0.002  # Cutting a curve of radius R by d shortens it by d / R.


class Plan(NamedTuple):
    chainages_m: Floats
    ecef_m: Floats
    curvatures: Floats
    point_chainages_m: Floats  # Of the line's own points.
    moved_m: Floats  # How far each of them lies beside the curve.


def fit(line: Floats, scatter_m: Floats) -> Plan:
    probes, given = _probes(line)
    along_m = surface.running_m(surface.steps_m(probes))
    corners_m = np.zeros(len(probes))
    corners_m[given] = _CORNER_RADIUS_M * (1 / np.cos(surface.turns_rad(line).clip(-2, 2) / 2) - 1)
    allowed_m = np.interp(along_m, along_m[given], 0.3 + 3.5 * scatter_m + _sparse_slack_m(line))
    allowed_m -= surface.lower_envelope(along_m, -corners_m, 0.2)

    widths_m = np.full(len(probes), min(_WIDEST_M, along_m[-1] / 2))
    for _ in range(30):
        widths_m = surface.lower_envelope(along_m, widths_m, 0.3)
        curve = _smoothed(probes, along_m, widths_m)
        offsets = curve(along_m) - probes
        sharpness = np.interp(along_m, curve.x, np.abs(_curvatures(curve(curve.x))))
        slack_m = _LENGTH_SLACK / np.maximum(sharpness, _LENGTH_SLACK / _SLACK_M)
        # Sliding along the line matters less than leaving it.
        off_m = np.maximum(_aside_m(probes, offsets, curve(along_m, 1)), surface.norm(offsets) / 4)
        strays = off_m / (allowed_m + slack_m)
        loose = (strays > 1) & (widths_m > 1.01 * _NARROWEST_M)
        if not loose.any():
            break
        widths_m[loose] = np.maximum(widths_m * strays.clip(1.5, 8) ** -0.4, _NARROWEST_M)[loose]

    # Smoothing draws every curve inwards. Smoothing what it took away gives the length back.
    curve = _smoothed(probes - offsets, along_m, widths_m)
    ecef_m = _opened(curve(curve.x))
    curvatures, chords_m = _curvatures(ecef_m), surface.steps_m(ecef_m)
    bends = (curvatures[:-1] + curvatures[1:]) / 2 * chords_m
    chainages_m = surface.running_m(chords_m * (1 + np.minimum(bends**2, 1) / 24))  # Chord to arc.
    final, at_m = CubicSpline(curve.x, ecef_m), along_m[given]
    moved_m = _aside_m(line, final(at_m) - line[:, :3], final(at_m, 1))
    return Plan(chainages_m, ecef_m, curvatures, np.interp(at_m, curve.x, chainages_m), moved_m)


def _opened(ecef_m: Floats) -> Floats:
    """The curve with every turn that is too tight spread out, and its length kept.

    Turning the chords shifts all that follows them; that shift is faded out over a few 100 m.
    """
    for _ in range(20):
        if np.abs(_curvatures(ecef_m)).max() <= 1 / MIN_RADIUS_M:
            break
        chords, along_m = np.diff(ecef_m, axis=0), surface.running_m(surface.steps_m(ecef_m))
        middles_m = (along_m[:-1] + along_m[1:]) / 2
        headings, slope = np.cumsum(surface.turns_rad(ecef_m)[:-1]), 0.8 / MIN_RADIUS_M
        below, above = (surface.lower_envelope(middles_m, s * headings, slope) for s in (1, -1))
        turns = ((below - above) / 2 - headings)[:, None]
        left = np.cross(surface.up(ecef_m[1:]), chords)
        shifts_m = np.zeros_like(ecef_m)
        shifts_m[1:] = np.cumsum(chords * (np.cos(turns) - 1) + left * np.sin(turns), axis=0)
        grid_m = np.arange(0, along_m[-1] + 50, 25.0)
        trend_m = np.column_stack([np.interp(grid_m, along_m, axis) for axis in shifts_m.T])
        trend_m = gaussian_filter1d(trend_m, 4, axis=0, mode="nearest")
        ecef_m = ecef_m + shifts_m - CubicSpline(grid_m, trend_m)(along_m)
    return ecef_m


def _aside_m(points: Floats, offsets: Floats, ahead: Floats) -> Floats:
    return np.abs(surface.dot(offsets, surface.unit(np.cross(surface.up(points), ahead))))


def _probes(line: Floats) -> tuple[Floats, surface.Indices]:
    """The line's points with more between them, and where its own are among those.

    A step between two turns to the same side is taken as the chord of an arc.
    """
    steps_m, turns = surface.true_steps_m(line), surface.turns_rad(line)
    spans_m = np.pad(np.maximum(steps_m[:-1], steps_m[1:]), 1, constant_values=1)
    evenness = np.pad(np.minimum(steps_m[:-1], steps_m[1:]), 1) / spans_m
    bends = turns / spans_m * np.minimum(3 * evenness, 1)
    shared = np.where(bends[:-1] * bends[1:] > 0, np.minimum(abs(bends[:-1]), abs(bends[1:])), 0)
    arcs_rad = np.sign(bends[1:]) * np.minimum(shared * steps_m, 0.45)

    parts = np.maximum(np.ceil(steps_m / _PROBE_M), np.ceil(steps_m / 10).clip(1, 4)).astype(int)
    step, share = surface.divide(parts)
    probes = surface.between(line[step], line[step + 1], share)[:, :3]
    right = surface.unit(np.cross(np.diff(line[:, :3], axis=0)[step], surface.up(probes)))
    probes += right * ((arcs_rad * steps_m)[step] * share * (1 - share) / 2)[:, None]
    return np.vstack([probes, line[-1, :3]]), np.append(0, np.cumsum(parts))


def _sparse_slack_m(line: Floats) -> Floats:
    """Where points are few, the true line rounds each corner by an unknown amount."""
    steps_m = surface.steps_m(line)
    shorter_m = np.pad(np.minimum(steps_m[:-1], steps_m[1:]), 1)
    return np.minimum(shorter_m * np.abs(surface.turns_rad(line)) / 16, 15.0)


def _smoothed(probes: Floats, along_m: Floats, widths_m: Floats) -> CubicSpline:
    """Solves for nodes that are spaced by the bandwidth, which keeps the system well scaled."""
    steps_m = np.diff(along_m)
    counts = surface.running_m(steps_m * 2 / (widths_m[:-1] + widths_m[1:])) * _NODES_PER_BANDWIDTH
    ticks = np.linspace(0, counts[-1], max(int(counts[-1]), 5) + 1)
    nodes_m = np.interp(ticks, counts, along_m)
    edges_m = np.concatenate([[0], (nodes_m[:-1] + nodes_m[1:]) / 2, nodes_m[-1:]])
    cells_m = np.diff(edges_m)

    # Each node is drawn to the line as it lies on average in its cell, so that no point is missed.
    cuts_m = np.union1d(along_m, edges_m)
    middles_m = (cuts_m[:-1] + cuts_m[1:]) / 2
    cell = np.clip(edges_m.searchsorted(middles_m) - 1, 0, len(nodes_m) - 1)
    targets = np.column_stack([np.interp(nodes_m, along_m, axis) for axis in probes.T])
    rough = CubicSpline(nodes_m, targets)(middles_m)
    for axis in range(3):
        missed_m = np.interp(middles_m, along_m, probes[:, axis]) - rough[:, axis]
        targets[1:-1, axis] += (
            np.bincount(cell, missed_m * np.diff(cuts_m), len(nodes_m)) / cells_m
        )[1:-1]

    # Third divided differences: row i has stencil[k][i] at node i + k.
    rows = len(nodes_m) - 3
    at_m = [nodes_m[k : k + rows] for k in range(4)]
    stencil = [
        6 / np.prod([at_m[k] - at_m[j] for j in range(4) if j != k], axis=0) for k in range(4)
    ]
    spans_m = (at_m[3] - at_m[0]) / 3
    jerks = sum(stencil[k][:, None] * (targets[k : k + rows] - targets[:rows]) for k in range(1, 4))
    bands, forces = np.zeros((4, len(nodes_m))), np.zeros_like(targets)
    bands[0] = cells_m / np.interp(nodes_m, along_m, widths_m) ** 6
    bands[0, [0, -1]] *= 1000  # The ends stay where they are.
    for k in range(4):
        forces[k : k + rows] -= (spans_m * stencil[k])[:, None] * jerks
        for j in range(k, 4):
            bands[j - k, k : k + rows] += spans_m * stencil[k] * stencil[j]
    return CubicSpline(nodes_m, targets + solveh_banded(bands, forces, lower=True))


def _curvatures(ecef_m: Floats) -> Floats:
    steps_m = surface.steps_m(ecef_m)
    spans_m = np.maximum((steps_m[:-1] + steps_m[1:]) / 2, 1e-9)
    return np.pad(surface.turns_rad(ecef_m)[1:-1] / spans_m, 1, "edge")
