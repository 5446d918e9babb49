"""Integrates curvature and gradient into positions: the arithmetic behind `Track`."""

import math

import numpy as np

from simkit.common import errors
from simkit.common.compiling import kernel
from simkit.space.transforms import Floats

# Between the middles of the rails of standard gauge, over which cant is measured.
RAIL_SPACING_M = 1.5
# Six Gauss-Legendre points integrate a turn of up to half a radian to float64's precision.
_MAX_TURN_RAD = 0.5
_MOST_TURNING_RAD = 5e6  # Of a whole line, whose plan takes a row for each half radian.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


def _spans(knots: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Start, length, first value and rate of change of each span between knots."""
    lengths_m, changes = np.diff(knots, axis=0).T
    real = lengths_m > 0
    starts_m, values = knots[:-1][real].T
    return starts_m, lengths_m[real], values, changes[real] / lengths_m[real]


def plan_table(knots: Floats, start_m: Floats, heading_rad: float) -> Floats:
    """Rows of (chainage, x, z, heading, curvature, its rate), from which any pose is one step."""
    starts_m, lengths_m, curvatures, rates = _spans(knots)
    sharpest = np.maximum(np.abs(curvatures), np.abs(curvatures + rates * lengths_m))
    if sharpest @ lengths_m > _MOST_TURNING_RAD:
        raise errors.SimkitError(
            f"the line turns through more than {_MOST_TURNING_RAD:,.0f} radians; "
            "curvature is 1 / radius_m, not the radius"
        )
    # Each span is cut into steps that turn little enough.
    cuts = np.maximum(np.ceil(sharpest * lengths_m / _MAX_TURN_RAD), 1).astype(int)
    span = np.repeat(np.arange(len(cuts)), cuts)
    lengths_m, rates = (lengths_m / cuts)[span], rates[span]
    into_m = (np.arange(len(span)) - (np.cumsum(cuts) - cuts)[span]) * lengths_m
    curvatures = curvatures[span] + rates * into_m

    headings = _running_sum(heading_rad, (curvatures + rates * lengths_m / 2) * lengths_m)
    along_m = lengths_m * (_NODES[:, None] + 1) / 2
    angles = headings + (curvatures + rates * along_m / 2) * along_m
    x_m = _running_sum(start_m[0], _WEIGHTS @ np.cos(angles) * lengths_m / 2)
    z_m = _running_sum(start_m[2], _WEIGHTS @ -np.sin(angles) * lengths_m / 2)
    rows = np.column_stack([starts_m[span] + into_m, x_m, z_m, headings, curvatures, rates])
    lead_in = rows[0] * (1, 1, 1, 1, 0, 0)
    return np.vstack([lead_in, rows])


def integral_table(knots: Floats, start: float = 0.0) -> Floats:
    """Rows of (chainage, integral, value, its rate). The first and last values hold beyond."""
    starts_m, lengths_m, values, rates = _spans(np.vstack([knots, knots[-1] + (1, 0)]))
    integrals = _running_sum(start, (values + rates * lengths_m / 2) * lengths_m)
    lead_in = (0, start, values[0], 0)
    return np.vstack([lead_in, np.column_stack([starts_m, integrals, values, rates])])


def magnitudes(knots: Floats) -> Floats:
    """The knots of the absolute value, which has a corner wherever the sign changes."""
    before = np.flatnonzero(knots[:-1, 1] * knots[1:, 1] < 0)
    (at_m, value), (next_m, next_value) = knots[before].T, knots[before + 1].T
    zeros_m = at_m + (next_m - at_m) * value / (value - next_value)
    return np.abs(np.insert(knots, before + 1, np.column_stack([zeros_m, 0 * zeros_m]), axis=0))


def rows_at(starts: Floats, values: Floats | float) -> np.ndarray:
    """For each of `values`, the last of `starts` that it has reached, or else the first."""
    return np.maximum(starts.searchsorted(values, "right") - 1, 0)


def _running_sum(first: float, steps: Floats) -> Floats:
    return np.cumsum(np.append(first, steps[:-1]))


@kernel
def row_at(table: Floats, chainage_m: float) -> int:
    """The last row that starts at or before `chainage_m`; before 0, the lead-in."""
    low, high = 0, len(table)
    while high - low > 1:
        middle = (low + high) // 2
        if table[middle, 0] <= chainage_m:
            low = middle
        else:
            high = middle
    return low


@kernel
def integral_and_value(table: Floats, chainage_m: float) -> tuple[float, float]:
    """Read an `integral_table`: for a gradient, that gives the height and the gradient."""
    n = row_at(table, chainage_m)
    along_m, value, rate = chainage_m - table[n, 0], table[n, 2], table[n, 3]
    return table[n, 1] + (value + rate * along_m / 2) * along_m, value + rate * along_m


@kernel
def mean_between(table: Floats, rear_m: float, front_m: float) -> float:
    """The mean of an `integral_table`'s value. Over no length, the value itself."""
    integral, value = integral_and_value(table, front_m)
    if rear_m == front_m:
        return value
    return (integral - integral_and_value(table, rear_m)[0]) / (front_m - rear_m)


@kernel
def means_behind(table: Floats, fronts_m: Floats, length_m: float) -> Floats:
    means = fronts_m.copy()
    for n in range(len(means)):
        means[n] = mean_between(table, fronts_m[n] - length_m, fronts_m[n])
    return means


@kernel
def write_poses(
    plan: Floats, profile: Floats, cant: Floats, chainages_m: Floats, out: Floats
) -> None:
    """Fill `out` (n, 4, 4) with axes that are turned, then pitched, and then leaned by the cant."""
    for n in range(len(chainages_m)):
        x_m, z_m, heading = _in_plan(plan, chainages_m[n])
        height_m, gradient = integral_and_value(profile, chainages_m[n])
        ahead_x, ahead_z = math.cos(heading), -math.sin(heading)
        level = 1 / math.sqrt(1 + gradient * gradient)
        rise, pose = gradient * level, out[n]
        sine = integral_and_value(cant, chainages_m[n])[1] / RAIL_SPACING_M
        cosine = math.sqrt(1 - sine * sine)
        right, up = (-ahead_z, 0.0, ahead_x), (-ahead_x * rise, level, -ahead_z * rise)
        for axis in range(3):
            pose[axis, 0] = right[axis] * cosine + up[axis] * sine
            pose[axis, 1] = up[axis] * cosine - right[axis] * sine
        pose[0, 2], pose[1, 2], pose[2, 2] = -ahead_x * level, -rise, -ahead_z * level
        pose[0, 3], pose[1, 3], pose[2, 3], pose[3, 3] = x_m, height_m, z_m, 1.0


@kernel
def write_positions(plan: Floats, profile: Floats, way: Floats, count: int) -> None:
    """Fill x, y and z, the first rows of `way`, from the first `count` chainages in its fourth."""
    for n in range(count):
        way[0, n], way[2, n], _ = _in_plan(plan, way[3, n])
        way[1, n] = integral_and_value(profile, way[3, n])[0]


@kernel(inline="always")
def _in_plan(plan: Floats, chainage_m: float) -> tuple[float, float, float]:
    """x, z and the heading: one Gauss-Legendre step on from the last row of the `plan_table`."""
    row = plan[row_at(plan, chainage_m)]
    length_m, east, south = chainage_m - row[0], 0.0, 0.0
    for i in range(len(_NODES)):
        along_m = length_m * (_NODES[i] + 1) / 2
        angle = row[3] + (row[4] + row[5] * along_m / 2) * along_m
        east += _WEIGHTS[i] * math.cos(angle)
        south -= _WEIGHTS[i] * math.sin(angle)
    heading = row[3] + (row[4] + row[5] * length_m / 2) * length_m
    return row[1] + east * length_m / 2, row[2] + south * length_m / 2, heading
