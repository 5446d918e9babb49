"""Meshes and materials: plain data that says what to draw, and how."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit.common import errors, reading
from simkit.scene.gltf import read_gltf
from simkit.scene.obj import read_obj
from simkit.scene.shapes import (
    CUBE_CORNERS,
    CUBE_FACES,
    QUAD_UV,
    quad_indices,
    revolve,
    vertex_normals,
)
from simkit.scene.texture import Texture

Color = str | Sequence[float]

_STANDARD_WIDTHS = {"normal": 3, "color": 3, "uv": 2}
_NO_OFFSET = np.zeros(3)


def rgb(color: Color) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1, given a `color` of those or "#rrggbb"."""
    if isinstance(color, str):
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", color):
            raise errors.SimkitError(f'color must look like "#d94f30", not {errors.brief(color)}')
        red, green, blue = (byte / 255 for byte in bytes.fromhex(color[1:]))
        return red, green, blue
    red, green, blue = (errors.within("color", c, 0, 1) for c in errors.vector("color", color))
    return red, green, blue


def checked_color(name: str, color: Color) -> Color:
    """`color` as it was given, if it is one."""
    rgb(color)
    return color


class Mesh:
    """Vertices in object space, joined into counter-clockwise triangles, or into lines.

    `attributes` are further arrays (n, 1 to 4) under the names that the material's shader uses:
    "normal", "color" (uint8) and "uv" for the standard ones. Missing normals are worked out: smooth
    where triangles share a vertex. Without `indices`, the vertices are joined in their order.
    With `lines`, each two indices are a line.

    `positions` (n, 3) are in metres from `offset_m`, a point of object space. They are narrowed to
    float32, while it stays float64, so a model in map coordinates keeps its millimetres.

    A mesh never changes, so that it is sent to the browser once; to draw something else, make
    another.
    """

    def __init__(
        self,
        positions: ArrayLike,
        indices: ArrayLike | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
        lines: bool = False,
        offset_m: ArrayLike | None = None,
    ) -> None:
        self.offset_m = _NO_OFFSET if offset_m is None else errors.vector("offset_m", offset_m)
        errors.read_only(self.offset_m)
        self.is_offset = any(self.offset_m.tolist())
        self.positions = _for_gpu("positions", positions)
        if self.positions.shape[1] != 3:
            raise errors.SimkitError(f"positions must be (n, 3), not {self.positions.shape}")
        count = len(self.positions)
        self.lines = lines
        indices = np.arange(count) if indices is None else indices
        self.indices = _checked_indices(indices, count, 2 if lines else 3)
        self.attributes = {name: _for_gpu(name, a) for name, a in (attributes or {}).items()}
        for name, array in self.attributes.items():
            if len(array) != count:
                raise errors.SimkitError(f"{name} has {len(array)} rows for {count} positions")
            if array.shape[1] < _STANDARD_WIDTHS.get(name, 1):
                raise errors.SimkitError(f"{name} needs {_STANDARD_WIDTHS[name]} numbers a vertex")
        if not lines and self.attributes.keys() <= {"color", "uv"}:
            normals = vertex_normals(self.positions, self.indices)
            self.attributes["normal"] = _for_gpu("normal", normals)
        by_axis = np.ascontiguousarray(self.positions.T) if count else np.zeros((3, 1))
        low_m, high_m = by_axis.min(axis=1).astype(float), by_axis.max(axis=1).astype(float)
        # The centre in object space, and the half size.
        self.bounds_m = np.array([self.offset_m + (low_m + high_m) / 2, (high_m - low_m) / 2])

    @classmethod
    def box(cls, size_m: ArrayLike = 1.0) -> Self:
        """A cuboid, or a cube for one number. All primitives centre on zero.

        >>> Mesh.box((2, 1, 4))
        Mesh(24 vertices, 12 triangles)
        """
        corners_m = (CUBE_CORNERS[CUBE_FACES].reshape(-1, 3) - 0.5) * _sizes(size_m, 3)
        return cls(corners_m, quad_indices(6), {"uv": np.tile(QUAD_UV, (6, 1))})

    @classmethod
    def plane(cls, size_m: ArrayLike = 1.0) -> Self:
        """A rectangle that faces up, with its size along x and z; or a square for one number."""
        x_m, back_m = ((QUAD_UV - 0.5) * _sizes(size_m, 2)).T
        return cls(np.column_stack([x_m, np.zeros(4), -back_m]), quad_indices(1), {"uv": QUAD_UV})

    @classmethod
    def sphere(cls, radius_m: float = 1.0, segments: int = 32) -> Self:
        """A ball with `segments` faces round its equator."""
        radius_m, segments = errors.positive("radius_m", radius_m), _segments(segments)
        from_south = np.linspace(0, np.pi, max(segments // 2, 2) + 1)
        outward = np.column_stack([np.sin(from_south), -np.cos(from_south)])
        outward[-1, 0] = 0.0
        return cls(*revolve(outward * radius_m, outward, from_south / np.pi, segments))

    @classmethod
    def cylinder(cls, radius_m: float = 1.0, height_m: float = 1.0, segments: int = 32) -> Self:
        """Upright, with `segments` faces round it."""
        return cls._tapered(radius_m, height_m, segments, top_share=1)

    @classmethod
    def cone(cls, radius_m: float = 1.0, height_m: float = 1.0, segments: int = 32) -> Self:
        """Tip up, with `segments` faces round it."""
        return cls._tapered(radius_m, height_m, segments, top_share=0)

    @classmethod
    def _tapered(cls, radius_m: float, height_m: float, segments: int, top_share: float) -> Self:
        """Closed at both ends. Each rim comes twice, so that its edge is sharp."""
        radius_m = errors.positive("radius_m", radius_m)
        height_m = errors.positive("height_m", height_m)
        bottom, top = (radius_m, -height_m / 2), (radius_m * top_share, height_m / 2)
        side = np.array([height_m, bottom[0] - top[0]])
        side /= np.hypot(*side)
        outline_m = np.array([(0, bottom[1]), bottom, bottom, top, top, (0, top[1])])
        outward = np.array([(0, -1), (0, -1), side, side, (0, 1), (0, 1)])
        return cls(*revolve(outline_m, outward, [0, 0, 0, 1, 1, 1], _segments(segments)))

    @staticmethod
    def from_obj(path: reading.PathLike) -> "Mesh":
        """All the faces of the OBJ file at `path`. For its materials, see `MultiMesh.from_obj`.

        A model that lies far from the origin stays there: its middle becomes `offset_m`.
        """
        return _read(read_obj, reading.as_path(path), Mesh)

    @property
    def nbytes(self) -> int:
        """The size of its arrays, in bytes."""
        return sum(a.nbytes for a in (self.positions, self.indices, *self.attributes.values()))

    @property
    def triangle_count(self) -> int:
        """How many triangles it has: none, if it is lines."""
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
    """How a mesh is shaded. `shader` names a file in `simkit/draw/shaders`.

    `color` is "#rrggbb" or three numbers from 0 to 1, and `opacity` runs from 0 to 1. `blended`
    draws it after what is solid, `two_sided` shows the backs of its faces, and `on_top` shows it
    through everything. `texture` is laid on by the mesh's "uv" coordinates.
    """

    color: Color = (1.0, 1.0, 1.0)  # Multiplies the vertices' own colours.
    shader: str = "lit"
    opacity: float = 1.0
    blended: bool = False  # Implied by an opacity below 1.
    two_sided: bool = False
    on_top: bool = False  # Drawn through whatever stands in front of it.
    texture: Texture | None = None  # Multiplies the colour. Its clear pixels are holes.

    def __post_init__(self) -> None:
        object.__setattr__(self, "color", rgb(self.color))
        if errors.within("opacity", self.opacity, 0, 1) < 1 or self.on_top:
            object.__setattr__(self, "blended", True)
        if not re.fullmatch(r"\w+", errors.instance("shader", self.shader, str)):
            raise errors.SimkitError(f'shader must be a name like "lit", not {self.shader!r}')
        if self.texture is not None:
            errors.instance("texture", self.texture, Texture)


Part = tuple[Mesh, Material]


@dataclass(frozen=True, repr=False)
class MultiMesh:
    """Several meshes in one object space: `parts` are pairs of a mesh and its material."""

    parts: Sequence[Part]

    def __post_init__(self) -> None:
        parts = list(self.parts) if np.iterable(self.parts) else [self.parts]
        for n, part in enumerate(parts):
            if not isinstance(part, tuple | list) or len(part) != 2:
                raise errors.SimkitError(
                    f"parts[{n}] must be a pair (mesh, material), not {errors.brief(part)}"
                )
            check_part(*part)
        object.__setattr__(self, "parts", tuple(map(tuple, parts)))

    @classmethod
    def from_obj(cls, path: reading.PathLike) -> Self:
        """The OBJ file at `path`, with a part for each material of its MTL files.

        A material or picture that cannot be found gives a warning, and a plain white part.
        """
        return _read(read_obj, reading.as_path(path), cls)

    @classmethod
    def from_gltf(cls, path: reading.PathLike) -> Self:
        """The .gltf or .glb file at `path`, with its nodes in place, its colours and its pictures.

        A part that lies far from the origin stays there: its middle becomes its `offset_m`. A
        picture that cannot be read gives a warning. Skinned and compressed models are refused.
        """
        return _read(read_gltf, reading.as_path(path), cls)

    def __deepcopy__(self, memo: object) -> "MultiMesh":
        return self

    def __repr__(self) -> str:
        triangles = sum(mesh.triangle_count for mesh, _ in self.parts)
        return f"MultiMesh({len(self.parts)} parts, {triangles} triangles)"


def is_gltf(path: Path) -> bool:
    return path.suffix.lower() in (".gltf", ".glb")


def read_model(path: Path, kind: type, folder: Path | None) -> Mesh | MultiMesh:
    """The OBJ or glTF file at `path` as a Mesh or a MultiMesh, from files inside `folder`."""
    return _read(read_gltf if is_gltf(path) else read_obj, path, kind, folder)


def _read(reader: Any, path: Path, kind: type, folder: Path | None = None) -> Any:
    parts = reader(path, folder or path.parent, bare=kind is Mesh)
    made = [(Mesh(**arrays), Material(**look)) for arrays, look in parts]
    return made[0][0] if kind is Mesh else kind(made)


def check_part(mesh: Mesh, material: Material) -> None:
    """Raises unless `mesh` can be drawn in `material`."""
    errors.instance("mesh", mesh, Mesh)
    if errors.instance("material", material, Material).texture and "uv" not in mesh.attributes:
        raise errors.SimkitError(f'a texture needs a mesh with "uv" coordinates; {mesh} has none')


def _sizes(size_m: ArrayLike, axes: int) -> NDArray[np.float64]:
    sizes_m = errors.finite_array("size_m", size_m)
    sizes_m = errors.vector("size_m", sizes_m if sizes_m.ndim else [sizes_m] * axes, axes)
    errors.positive("size_m", sizes_m.min())
    return sizes_m


def _segments(segments: int) -> int:
    return errors.integer("segments", segments, 3, 256)


def _for_gpu(name: str, values: ArrayLike) -> NDArray[Any]:
    """A locked copy: 8 and 16 bit integers as they are, anything else as float32."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.itemsize <= 2:
        array = values.copy()
    else:
        wide = errors.finite_array(name, values)
        if wide.size and np.abs(wide).max() > np.finfo(np.float32).max:
            raise errors.SimkitError(f"{name} must fit float32, which ends at 3.4e38")
        array = wide.astype(np.float32, order="C")
    if array.ndim != 2 or not 1 <= array.shape[1] <= 4:
        raise errors.SimkitError(f"{name} must have a row for each vertex, not shape {array.shape}")
    return errors.read_only(array)


def _checked_indices(indices: ArrayLike, vertex_count: int, corners: int) -> NDArray[Any]:
    try:
        flat = np.asarray(indices).ravel()
    except ValueError:
        raise errors.SimkitError(f"indices must come in equal rows of {corners}") from None
    if corners == 3 and np.ndim(indices) == 2 and np.shape(indices)[1] % 3:
        raise errors.SimkitError(f"indices must be triangles, not rows of {np.shape(indices)[1]}")
    if flat.size and (flat.dtype.kind not in "iu" or flat.min() < 0 or flat.max() >= vertex_count):
        raise errors.SimkitError(f"indices must be whole numbers from 0 to {vertex_count - 1}")
    if flat.size % corners:
        raise errors.SimkitError(
            f"indices must come in groups of {corners}, not {flat.size} in all"
        )
    # 65,535 itself means "restart" to WebGL.
    return errors.read_only(flat.astype(np.uint16 if vertex_count < 2**16 - 1 else np.uint32))
