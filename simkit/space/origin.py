"""The origin: what is subtracted from world coordinates to give render coordinates."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from simkit import errors
from simkit.space.transforms import Floats, Floats32, translation


class Origin(Protocol):
    """Anything that maps the world frame to the render frame."""

    @property
    def render_from_world(self) -> Floats: ...

    def to_render(self, world_m: ArrayLike) -> Floats32: ...

    def to_world(self, render_m: ArrayLike) -> Floats: ...


class PointOrigin:
    """Render (0, 0, 0) lies at the world point `center_m`, and the axes stay parallel."""

    def __init__(self, center_m: ArrayLike = (0.0, 0.0, 0.0)) -> None:
        self._center_m = errors.read_only(errors.vector("center_m", center_m))

    @property
    def center_m(self) -> Floats:
        return self._center_m

    @property
    def render_from_world(self) -> Floats:
        """The (4, 4) float64 matrix of `to_render`."""
        return translation(-self._center_m)

    def to_render(self, world_m: ArrayLike) -> Floats32:
        """Subtract in float64, then narrow. In the other order the digits are already gone."""
        return (errors.points("world_m", world_m) - self._center_m).astype(np.float32)

    def to_world(self, render_m: ArrayLike) -> Floats:
        return errors.points("render_m", render_m) + self._center_m

    def __repr__(self) -> str:
        return f"PointOrigin(center_m={tuple(self._center_m.tolist())})"
