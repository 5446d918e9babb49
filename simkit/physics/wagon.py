"""A stack of crates on a deck with a low rim, and the measures of how it fares.

The deck's frame has its origin on the boards under the stack, y up and -z ahead.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from simkit.common.compiling import kernel
from simkit.physics.engine import Engine
from simkit.physics.rapier import BodySpec, Shape
from simkit.space.transforms import (
    Floats,
    compose,
    quaternion_product,
    transform_points,
    write_rotation,
)

CRATE_M, CRATE_KG = 1.0, 300.0
SEATS_M = np.array([(0.0, CRATE_M * (n + 0.5), 0.0) for n in range(3)])
DECK_WIDTH_M, DECK_DEPTH_M = 2.8, 0.4
RIM_M, RIM_GAP_M = 0.1, 0.01  # Its height and width, and the play between it and the crate.
_CRATE = BodySpec("dynamic", (Shape((CRATE_M,) * 3),), CRATE_KG, layer=1)  # As a train's load is.
_ABOARD_M = 3.0  # A crate this far from the middle of the stack has left it for good.


def deck_shapes(length_m: float) -> tuple[Shape, ...]:
    """The boards of a deck `length_m` long, and the four bars of the rim."""
    at_m = CRATE_M / 2 + RIM_GAP_M + RIM_M / 2
    span_m = 2 * at_m + RIM_M
    return (
        Shape((DECK_WIDTH_M, DECK_DEPTH_M, length_m), at_m=(0, -DECK_DEPTH_M / 2, 0)),
        *(Shape((RIM_M, RIM_M, span_m), at_m=(x_m, RIM_M / 2, 0)) for x_m in (-at_m, at_m)),
        *(Shape((span_m, RIM_M, RIM_M), at_m=(0, RIM_M / 2, z_m)) for z_m in (-at_m, at_m)),
    )


class Wear(NamedTuple):
    """What a ride has done to a stack so far."""

    shake_mps2: float = 0.0  # The deck's false acceleration: its rms over the last two seconds.
    slip_m: float = 0.0  # The farthest that a crate has been from its seat, along the deck.
    standing: bool = True  # Until a crate has dropped by half its height, or slid by its width.
    false_mps: tuple[float, ...] = ()  # The engine's velocity of the deck, less the true one.
    ticks: int = 0  # Over which the shake has been measured.

    def after(
        self, engine: Engine, slot: int, before: Floats, crates_m: Floats, over_s: float = 2.0
    ) -> "Wear":
        """A step of `engine` later, in which the deck in `slot` has come from the pose `before`.

        The crates are now at `crates_m`. The shake is averaged over `over_s`.
        """
        tick_hz, ticks, square = engine.tick_hz, self.ticks, self.shake_mps2**2
        false_mps, slid_m, dropped_m = _measure(
            before, engine.poses[slot], engine.velocity_mps(slot), crates_m, tick_hz
        )
        if engine.pieces > 1:  # The velocity is then that of the tick's last piece only.
            false_mps = ()
        if false_mps and self.false_mps:
            ticks += 1
            share = min(max(1 / (tick_hz * over_s), 1 / ticks), 1)
            square += share * ((math.dist(false_mps, self.false_mps) * tick_hz) ** 2 - square)
        standing = self.standing and dropped_m < CRATE_M / 2 and slid_m < CRATE_M
        slip_m = max(self.slip_m, slid_m) if self.slip_m < _ABOARD_M else self.slip_m
        return Wear(math.sqrt(square), slip_m, standing, false_mps, ticks)


@kernel
def _measure(before: Floats, deck: Floats, deck_mps: Any, crates_m: Floats, tick_hz: float) -> Any:
    """The error in `deck_mps`; and the farthest that a crate has slid, and dropped."""
    axes, off_m, slid_m, dropped_m = np.empty((3, 3)), np.empty(3), 0.0, 0.0
    write_rotation(deck[3:], axes)
    for n, seat_m in enumerate(SEATS_M):
        for i in range(3):
            off_m[i] = -seat_m[i]
            for j in range(3):
                off_m[i] += (crates_m[n, j] - deck[j]) * axes[j, i]
        slid_m = max(slid_m, math.hypot(off_m[0], off_m[2]))
        dropped_m = max(dropped_m, abs(off_m[1]))
    x_mps, y_mps, z_mps = np.array(deck_mps) - (deck[:3] - before[:3]) * tick_hz
    return (x_mps, y_mps, z_mps), slid_m, dropped_m


def seated(deck: Floats, seats_m: Floats) -> Floats:
    """The poses (n, 7) of things at `seats_m` (n, 3) on a deck with the pose `deck`."""
    poses = np.tile(deck, (len(seats_m), 1))
    poses[:, :3] = transform_points(compose(deck[:3], deck[3:]), seats_m)
    return poses


def carried(before: Floats, after: Floats, seats_m: Floats, dt_s: float) -> Floats:
    """The motion (n, 6) of things at `seats_m`, on a deck that goes between two poses."""
    turn = quaternion_product(after[3:], before[3:] * (-1, -1, -1, 1))
    spin_radps = np.tile(2 * turn[:3] / turn[3], (len(seats_m), 1))
    steps_m = seated(after, seats_m)[:, :3] - seated(before, seats_m)[:, :3]
    return np.column_stack([steps_m, spin_radps]) / dt_s


class Wagon:
    """That stack in an `engine` of its own, on a deck `length_m` long, with its `wear` so far.

    Its shake is averaged over `over_s`.
    """

    def __init__(self, engine: Engine, length_m: float, wear: Wear, over_s: float = 2.0) -> None:
        self.engine, self.wear, self._length_m, self._over_s = engine, wear, length_m, over_s

    def ride(self, before: Floats, after: Floats) -> None:
        """Take a tick in which the deck goes between two poses, and the crates do as they must."""
        engine, deck = self.engine, len(SEATS_M)  # The deck's slot follows those of the crates.
        if not engine.specs:
            motion = carried(before, after, SEATS_M, 1 / engine.tick_hz)
            engine.add([_CRATE] * deck, seated(before, SEATS_M), motion)
            engine.add([BodySpec("kinematic", deck_shapes(self._length_m))], before[None])
        engine.targets[deck] = after
        engine.step()
        self.wear = self.wear.after(engine, deck, before, engine.poses, self._over_s)
