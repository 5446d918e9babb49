"""A twin: a copy of a moving thing that integrates in a technique's own arithmetic."""

import numpy as np

from simkit.space.techniques import Technique
from simkit.space.transforms import Floats


class Twin:
    """Takes the same steps as the truth, so whatever separates the two is rounding."""

    def __init__(
        self, technique: Technique, position_m: Floats, center_m: Floats, threshold_m: float
    ) -> None:
        self.technique = technique
        self.anchor_m, self.local_m = center_m.copy(), position_m - center_m
        self.advance(np.zeros(3), center_m, threshold_m)  # Rounds it as the technique stores it.

    @property
    def position_m(self) -> Floats:
        """Where the twin believes that it is, in world coordinates."""
        return self.anchor_m + self.local_m

    def advance(self, step_m: Floats, center_m: Floats, threshold_m: float) -> None:
        advance, anchor_m, local_m = self.technique.advance, self.anchor_m, self.local_m
        for axis in range(3):
            anchor_m[axis], local_m[axis] = advance(
                anchor_m[axis], local_m[axis], step_m[axis], center_m[axis], threshold_m
            )

    def drift_m(self, true_position_m: Floats, direction: Floats) -> float:
        """How far the twin leads (+) or lags (-) the truth along the unit `direction`."""
        return float((self.anchor_m - true_position_m + self.local_m) @ direction)
