"""A track: curvature and gradient by chainage, and the poses that follow from them."""

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from simkit import errors
from simkit.space.transforms import Floats

# The line runs straight and level for this far before chainage 0, so that a train whose front is
# at 0 has rails under it.
LEAD_IN_M = 400.0
# Six Gauss-Legendre points integrate a turn of up to half a radian to float64's precision.
_MAX_TURN_RAD = 0.5
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


class Track:
    """A line whose curvature and gradient change linearly between knots.

    `curvature` has rows of (chainage_m, 1 / radius_m), positive to the left, and `gradient` rows
    of (chainage_m, rise per metre). A chainage given twice makes a step. Both start at 0, and the
    last row of `curvature` ends the line. Chainage is measured in plan. A heading of 0 runs along
    +x, and 90 degrees along -z.
    """

    def __init__(
        self,
        curvature: ArrayLike,
        gradient: ArrayLike = ((0.0, 0.0),),
        start_m: ArrayLike = (0.0, 0.0, 0.0),
        heading_deg: float = 0.0,
    ) -> None:
        self.curvature_knots = _checked_knots("curvature", curvature)
        self.gradient_knots = _checked_knots("gradient", gradient)
        self.start_m = errors.read_only(errors.vector("start_m", start_m))
        self.heading_deg = errors.finite("heading_deg", heading_deg)
        self._length_m = errors.positive("the track's length", self.curvature_knots[-1, 0])
        self._plan = _plan(self.curvature_knots, self.start_m, math.radians(self.heading_deg))
        self._profile = _profile(self.gradient_knots, self.start_m[1])

    @property
    def length_m(self) -> float:
        return self._length_m

    def pose(self, chainage_m: ArrayLike) -> Floats:
        """`world_from_track` (..., 4, 4) on top of the rails: x right, y up, -z ahead."""
        chainages_m = self._on_the_line(chainage_m)
        return self.poses_unchecked(chainages_m.ravel()).reshape(*chainages_m.shape, 4, 4)

    def poses_unchecked(self, chainages_m: Floats) -> Floats:
        """`pose` for a flat float64 array that is known to be good, as on every tick."""
        out = np.zeros((len(chainages_m), 4, 4))
        _write_poses(self._plan, self._profile, chainages_m, out)
        return out

    def gradient(self, chainage_m: ArrayLike) -> Floats:
        """Rise per metre of chainage."""
        return _value_at(self.gradient_knots, self._on_the_line(chainage_m))

    def curvature(self, chainage_m: ArrayLike) -> Floats:
        """1 / radius_m, positive to the left."""
        return _value_at(self.curvature_knots, self._on_the_line(chainage_m))

    def mean_gradient(self, rear_m: float, front_m: float) -> float:
        return _mean_gradient(self._profile, rear_m, front_m)

    def _on_the_line(self, chainage_m: ArrayLike) -> Floats:
        chainages_m = errors.finite_array("chainage_m", chainage_m)
        off = (chainages_m < -LEAD_IN_M) | (chainages_m > self._length_m)
        if off.any():
            raise errors.SimkitError(
                f"chainage_m={chainages_m[off].flat[0]:,.12g} is off the line, "
                f"which runs from 0 to {self._length_m:,.12g} m"
            )
        return chainages_m

    def __repr__(self) -> str:
        return f"Track({self._length_m / 1000:,.3f} km)"


def _checked_knots(name: str, knots: ArrayLike) -> Floats:
    rows = errors.finite_array(name, knots).copy()
    if rows.ndim != 2 or rows.shape[1] != 2 or not len(rows):
        raise errors.SimkitError(f"{name} must be rows of (chainage_m, value), not {rows.shape}")
    if rows[0, 0] != 0 or (np.diff(rows[:, 0]) < 0).any():
        raise errors.SimkitError(f"the chainages of {name} must start at 0 and never decrease")
    return errors.read_only(rows)


def _value_at(knots: Floats, chainages_m: Floats) -> Floats:
    return np.interp(chainages_m, knots[:, 0], knots[:, 1], left=0.0)


def _spans(knots: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Start, length, first value and rate of change of each span between knots."""
    lengths_m, changes = np.diff(knots, axis=0).T
    real = lengths_m > 0
    return (
        knots[:-1, 0][real],
        lengths_m[real],
        knots[:-1, 1][real],
        changes[real] / lengths_m[real],
    )


def _plan(knots: Floats, start_m: Floats, heading_rad: float) -> Floats:
    """Rows of (chainage, x, z, heading, curvature, its rate), from which any pose is one step."""
    starts_m, lengths_m, curvatures, rates = _spans(knots)
    sharpest = np.maximum(np.abs(curvatures), np.abs(curvatures + rates * lengths_m))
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


def _profile(knots: Floats, start_height_m: float) -> Floats:
    """Rows of (chainage, height, gradient, its rate). The last gradient holds to the end."""
    starts_m, lengths_m, gradients, rates = _spans(np.vstack([knots, knots[-1] + (1, 0)]))
    heights_m = _running_sum(start_height_m, (gradients + rates * lengths_m / 2) * lengths_m)
    lead_in = (0, start_height_m, 0, 0)
    return np.vstack([lead_in, np.column_stack([starts_m, heights_m, gradients, rates])])


def _running_sum(first: float, steps: Floats) -> Floats:
    return np.cumsum(np.append(first, steps[:-1]))


@njit(cache=True)
def _row_at(table: Floats, chainage_m: float) -> Floats:
    """The last row that starts at or before `chainage_m`; before 0, the lead-in."""
    low, high = 0, len(table)
    while high - low > 1:
        middle = (low + high) // 2
        if table[middle, 0] <= chainage_m:
            low = middle
        else:
            high = middle
    return table[low]


@njit(cache=True)
def _height_and_gradient(profile: Floats, chainage_m: float) -> tuple[float, float]:
    row = _row_at(profile, chainage_m)
    along_m = chainage_m - row[0]
    return row[1] + (row[2] + row[3] * along_m / 2) * along_m, row[2] + row[3] * along_m


@njit(cache=True)
def _mean_gradient(profile: Floats, rear_m: float, front_m: float) -> float:
    rise_m = _height_and_gradient(profile, front_m)[0] - _height_and_gradient(profile, rear_m)[0]
    return rise_m / (front_m - rear_m)


@njit(cache=True)
def _write_poses(plan: Floats, profile: Floats, chainages_m: Floats, out: Floats) -> None:
    for n in range(len(chainages_m)):
        row = _row_at(plan, chainages_m[n])
        length_m, east, south = chainages_m[n] - row[0], 0.0, 0.0
        for i in range(len(_NODES)):
            along_m = length_m * (_NODES[i] + 1) / 2
            angle = row[3] + (row[4] + row[5] * along_m / 2) * along_m
            east += _WEIGHTS[i] * math.cos(angle)
            south -= _WEIGHTS[i] * math.sin(angle)
        heading = row[3] + (row[4] + row[5] * length_m / 2) * length_m
        height_m, gradient = _height_and_gradient(profile, chainages_m[n])
        ahead_x, ahead_z = math.cos(heading), -math.sin(heading)
        level = 1 / math.sqrt(1 + gradient * gradient)
        rise, pose = gradient * level, out[n]
        pose[0, 0], pose[2, 0] = -ahead_z, ahead_x
        pose[0, 1], pose[1, 1], pose[2, 1] = -ahead_x * rise, level, -ahead_z * rise
        pose[0, 2], pose[1, 2], pose[2, 2] = -ahead_x * level, -rise, -ahead_z * level
        pose[0, 3], pose[2, 3] = row[1] + east * length_m / 2, row[2] + south * length_m / 2
        pose[1, 3], pose[3, 3] = height_m, 1.0
