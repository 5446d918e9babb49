"""Meshes and materials: plain data that says what to draw, and how."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit import errors

Color = str | Sequence[float]


def rgb(color: Color) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1, given those or "#rrggbb"."""
    if isinstance(color, str):
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", color):
            raise errors.SimkitError(f'color must look like "#d94f30", not {errors.brief(color)}')
        red, green, blue = (byte / 255 for byte in bytes.fromhex(color[1:]))
        return red, green, blue
    red, green, blue = (errors.within("color", c, 0, 1) for c in errors.vector("color", color))
    return red, green, blue


class Mesh:
    """Vertices in object space, joined into counter-clockwise triangles, or into lines.

    `attributes` are further arrays (n, 1 to 4) under the names that the material's shader uses:
    "normal" (floats) and "color" (uint8) for the standard ones. A mesh never changes, so that it
    is sent to the browser once; to draw something else, make another.
    """

    def __init__(
        self,
        positions: ArrayLike,
        indices: ArrayLike,
        attributes: Mapping[str, NDArray[Any]] | None = None,
        lines: bool = False,
    ) -> None:
        self.positions = _for_gpu("positions", positions)
        if self.positions.shape[1] != 3:
            raise errors.SimkitError(f"positions must be (n, 3), not {self.positions.shape}")
        count = len(self.positions)
        self.lines = lines
        self.indices = _checked_indices(indices, count, 2 if lines else 3)
        self.attributes = {name: _for_gpu(name, a) for name, a in (attributes or {}).items()}
        for name, array in self.attributes.items():
            if len(array) != count:
                raise errors.SimkitError(f"{name} has {len(array)} rows for {count} positions")
        by_axis = np.ascontiguousarray(self.positions.T) if count else np.zeros((3, 1))
        low_m, high_m = by_axis.min(axis=1).astype(float), by_axis.max(axis=1).astype(float)
        self.bounds_m = np.array([(low_m + high_m) / 2, (high_m - low_m) / 2])  # Centre, half size.

    @property
    def triangle_count(self) -> int:
        return 0 if self.lines else len(self.indices) // 3

    def __deepcopy__(self, memo: object) -> "Mesh":
        return self

    def __repr__(self) -> str:
        kind = (
            f"{len(self.indices) // 2} lines" if self.lines else f"{self.triangle_count} triangles"
        )
        return f"Mesh({len(self.positions)} vertices, {kind})"


@dataclass(frozen=True)
class Material:
    """How a mesh is shaded. `shader` names a file in `simkit/view/shaders`."""

    color: Color = (1.0, 1.0, 1.0)  # Multiplies the vertices' own colours.
    shader: str = "lit"
    opacity: float = 1.0
    blended: bool = False  # Implied by an opacity below 1.
    two_sided: bool = False
    on_top: bool = False  # Drawn through whatever stands in front of it.

    def __post_init__(self) -> None:
        object.__setattr__(self, "color", rgb(self.color))
        if errors.within("opacity", self.opacity, 0, 1) < 1 or self.on_top:
            object.__setattr__(self, "blended", True)
        if not re.fullmatch(r"\w+", errors.instance("shader", self.shader, str)):
            raise errors.SimkitError(f'shader must be a name like "lit", not {self.shader!r}')


def _for_gpu(name: str, values: ArrayLike) -> NDArray[Any]:
    """A locked copy: 8 and 16 bit integers as they are, anything else as float32."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.itemsize <= 2:
        array = values.copy()
    else:
        array = errors.finite_array(name, values).astype(np.float32, order="C")
    if array.ndim != 2 or not 1 <= array.shape[1] <= 4:
        raise errors.SimkitError(f"{name} must have a row for each vertex, not shape {array.shape}")
    return errors.read_only(array)


def _checked_indices(indices: ArrayLike, vertex_count: int, corners: int) -> NDArray[Any]:
    flat = np.asarray(indices).ravel()
    if flat.size and (flat.dtype.kind not in "iu" or flat.min() < 0 or flat.max() >= vertex_count):
        raise errors.SimkitError(f"indices must be whole numbers from 0 to {vertex_count - 1}")
    if flat.size % corners:
        raise errors.SimkitError(
            f"indices must come in groups of {corners}, not {flat.size} in all"
        )
    # 65,535 itself means "restart" to WebGL.
    return errors.read_only(flat.astype(np.uint16 if vertex_count < 2**16 - 1 else np.uint32))
