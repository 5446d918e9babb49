"""Splits a tick into pieces, where two bodies would otherwise pass through each other.

The arrays are those of an `Engine`, with a row for each slot.
"""

import math
from typing import Any

import numpy as np

from simkit.common.compiling import kernel
from simkit.scene.collision import NEVER, sphere_touches
from simkit.scene.table import Rows
from simkit.space.transforms import Floats, write_rotation

MOST_PIECES = 256  # Into which one tick may be split.


@kernel(error_model="numpy")
def count_pieces(
    slots: Rows,
    dynamic: int,
    poses: Floats,
    targets: Floats,
    steps_m: Floats,
    turns_rad: Floats,
    bounds_m: Floats,
    give_m: Floats,
    layers: Rows,
) -> int:
    """Into how many steps to split this tick, so that no two bodies pass through each other.

    The first so many of the `slots` are `dynamic`, and are expected to repeat their last step.
    """
    usual_m, reach_m, most = np.zeros(3), bounds_m[:, 6], 1.0
    swept_m = np.zeros(len(poses))  # By the corners of a dynamic box that spins.
    for slot in slots[:dynamic]:
        if reach_m[slot] > bounds_m[slot, 3]:  # Only a ball reaches no farther than its side.
            swept_m[slot] = turns_rad[slot] * reach_m[slot]
        for i in range(7):
            targets[slot, i] = poses[slot, i]
        for i in range(3):
            targets[slot, i] += steps_m[slot, i]
            usual_m[i] += steps_m[slot, i] / dynamic
    for n, one in enumerate(slots):
        # Of two that close too fast, at least one goes or turns unlike the rest.
        square = 0.0
        for i in range(3):
            square += (targets[one, i] - poses[one, i] - usual_m[i]) ** 2
        turn_rad = angle_rad(targets[one], poses[one])
        if math.sqrt(square) + turn_rad * reach_m[one] + swept_m[one] <= give_m[one]:
            continue
        for other in slots if n < dynamic else slots[:dynamic]:
            on_two_layers = layers[one] * layers[other] != 0 and layers[one] != layers[other]
            apart = one == other or on_two_layers
            for i in range(3):
                gap_m = poses[one, i] - poses[other, i]
                change_m = abs(targets[one, i] - targets[other, i] - gap_m)
                apart |= abs(gap_m) > change_m + reach_m[one] + reach_m[other]
            if not apart:
                is_smaller = give_m[other] == 0 or (
                    give_m[one] > 0 and reach_m[one] < reach_m[other]
                )
                small, big = (one, other) if is_smaller else (other, one)
                closing_m = _closing_m(small, big, poses, targets, bounds_m, give_m[big] == 0)
                closing_m += swept_m[one] + swept_m[other]
                most = max(most, closing_m / (give_m[one] + give_m[other]))
    return 1 << math.ceil(math.log2(min(most, MOST_PIECES)))


@kernel(error_model="numpy")
def _closing_m(
    small: int, big: int, poses: Floats, targets: Floats, bounds_m: Floats, is_hollow: bool
) -> float:
    """How far the `small` body goes towards the `big` one in this tick, or 0 if it keeps clear.

    In a hollow box, as that round a patch of ground is, any way may lead to a wall.
    """
    turn, ends_m = np.empty((3, 3)), np.empty((2, 3))
    for end, at in enumerate((poses, targets)):  # The small one, seen from the big one's box.
        write_rotation(at[big, 3:], turn)
        for i in range(3):
            ends_m[end, i] = -bounds_m[big, i]
            for j in range(3):
                ends_m[end, i] += turn[j, i] * (at[small, j] - at[big, j])
    start_m, step_m, half_m = ends_m[0], ends_m[1] - ends_m[0], bounds_m[big, 3:6]
    if sphere_touches(start_m, step_m, bounds_m[small, 6], np.eye(3), half_m) == NEVER:
        return 0.0
    way_m = step_m if is_hollow else np.clip(start_m, -half_m, half_m) - start_m
    return (way_m * step_m).sum() / math.sqrt((way_m * way_m).sum() + 1e-30)


@kernel
def angle_rad(one: Any, other: Any) -> float:
    """Between the rotations of two poses. An arc cosine would turn rounding into a slow spin."""
    sign, square = math.copysign(1, alike(one, other)), 0.0
    for i in range(3, 7):
        square += (one[i] - sign * other[i]) ** 2
    return 4 * math.asin(math.sqrt(square) / 2)


@kernel
def alike(one: Any, other: Any) -> float:
    """The dot product of the quaternions of two poses: 1 or -1 if they are turned the same way."""
    total = 0.0
    for i in range(3, 7):
        total += np.float64(one[i]) * other[i]
    return total
