"""Techniques: how an engine stores a position, where it puts its origin, and what it draws.

`advance` and `origin` work on one axis at a time. A position is stored as two numbers whose sum
it is: an `anchor_m` that the technique keeps exactly, and a `local_m` measured from the anchor.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import float32, float64

from simkit import errors
from simkit.space.transforms import Floats, Floats32, invert

Advance = Callable[[float, float, float, float, float], tuple[float, float]]
ChooseOrigin = Callable[[float, float, float], float]
Narrow = Callable[[Floats, Floats], tuple[Floats32, Floats32]]


def narrow_matrices(
    render_from_model: Floats, render_from_eye: Floats
) -> tuple[Floats32, Floats32]:
    """The model matrices (n, 4, 4) and the view matrix (4, 4), as a GPU receives them.

    This is where drawing loses its precision: up to here, everything is float64.
    """
    return render_from_model.astype(np.float32), invert(render_from_eye).astype(np.float32)


@dataclass(frozen=True, repr=False)
class Technique:
    """One way to cope with a large world.

    advance(anchor_m, local_m, step_m, center_m, threshold_m) -> (anchor_m, local_m)
        moves a stored position by one tick's `step_m`. `center_m` is the SimBox's centre.
    origin(anchor_m, center_m, eye_m) -> origin_m
        chooses the world coordinate that becomes render 0.
    narrow(render_from_model, render_from_eye) -> (model, view)
        turns float64 matrices into the float32 ones that the shader multiplies.
    """

    name: str
    advance: Advance
    origin: ChooseOrigin
    narrow: Narrow = narrow_matrices

    def __repr__(self) -> str:
        return f"Technique({self.name!r})"

    def __str__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        """Equal to its own name too, because either is accepted wherever the other is."""
        return self.name == other if isinstance(other, str) else self is other

    def __hash__(self) -> int:
        return hash(self.name)

    def __deepcopy__(self, memo: object) -> "Technique":
        return self


def advance_in_float32(
    anchor_m: float, local_m: float, step_m: float, center_m: float, threshold_m: float
) -> tuple[float, float]:
    return 0.0, float64(float32(anchor_m + local_m) + float32(step_m))


def advance_in_the_box(
    anchor_m: float, local_m: float, step_m: float, center_m: float, threshold_m: float
) -> tuple[float, float]:
    moved_m = float64(float32(local_m) + float32(step_m))
    # A shift rebases the position, with all the error that it has gathered.
    return center_m, float64(float32(moved_m - (center_m - anchor_m)))


def advance_in_float64(
    anchor_m: float, local_m: float, step_m: float, center_m: float, threshold_m: float
) -> tuple[float, float]:
    return 0.0, anchor_m + local_m + step_m


def at_world_zero(anchor_m: float, center_m: float, eye_m: float) -> float:
    return 0.0


def at_the_box(anchor_m: float, center_m: float, eye_m: float) -> float:
    return center_m


def at_the_eye(anchor_m: float, center_m: float, eye_m: float) -> float:
    return eye_m


TECHNIQUES = {
    technique.name: technique
    for technique in (
        Technique("float32", advance_in_float32, at_world_zero),
        Technique("simbox", advance_in_the_box, at_the_box),
        Technique("camera-relative", advance_in_float64, at_the_eye),
    )
}


def as_technique(technique: str | Technique) -> Technique:
    if isinstance(technique, Technique):
        return technique
    return TECHNIQUES[errors.one_of("technique", technique, TECHNIQUES)]
