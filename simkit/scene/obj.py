"""Reads Wavefront OBJ models, and the colours and pictures of their MTL files.

Whatever is wrong with the materials is a warning, never a refusal. Models travel without them, or
with paths from someone else's disk. So a file is looked for where it is said to be, then in any
case of letters, and then by its bare name nearby.
"""

import contextlib
import functools
import itertools
import re
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from simkit.common import reading
from simkit.common.errors import SimkitError, brief, did_you_mean
from simkit.common.wording import listing
from simkit.scene.shapes import vertex_normals
from simkit.scene.texture import Texture

MAX_FILE_BYTES = 64 * 2**20
MAX_CONCAVE_CORNERS = 256  # Cutting up a concave face takes quadratic time or more.
_FAR_M = 1024.0  # Up to here, float32 is good to a tenth of a millimetre.
_UNDRAWN = {"o", "g", "s", "l", "p", "vp", "mg", "usemap", "maplib", "lod", "bevel"}
_NO_MATERIAL = ("", "None", "(null)", "default")  # What exporters call a face without one.
_PICTURE_FOLDERS = ("", "textures", "texture", "maps", "images")
# An option of a map has up to three numbers, or one word.
_OPTION = re.compile(
    r"-(?:(s|o|t|mm|bm|boost|texres)((?:\s+[-+.\de]+(?=\s)){1,3})"
    r"|(?:blendu|blendv|cc|clamp|imfchan|type|colorspace)\s+\S+)\s+"
)

Arrays = dict[str, Any]  # The arguments of a Mesh.
Look = dict[str, Any]  # The arguments of a Material.


def read_obj(path: Path, folder: Path, bare: bool) -> list[tuple[Arrays, Look]]:
    """The arguments of a Mesh and of its Material, for each material of the model at `path`.

    Files that it names must lie inside `folder`. If `bare`, all the faces are one part with no
    material.
    """
    # The file counts its rows from 1. Row 0 stands for "none".
    v, vt, vn = [[0.0] * 3], [[0.0] * 2], [[0.0] * 3]
    colors, libraries, material = {}, [], ""
    # For each material, three to a triangle: rows of v, vt and vn.
    corners: dict[str, list[Any]] = defaultdict(list)
    for line, keyword, rest in _statements(path):
        try:
            if keyword == "v":
                if len(numbers := _numbers(rest, 3)) >= 6:
                    colors[len(v)] = numbers[3:6]
                v.append(numbers[:3])
            elif keyword == "vt":
                vt.append([*_numbers(rest, 1), 0.0][:2])
            elif keyword == "vn":
                vn.append(_numbers(rest, 3)[:3])
            elif keyword == "f":
                face = [_corner(word, v, vt, vn) for word in rest.partition("#")[0].split()]
                corners[material] += [face[n] for n in _cut([v[corner[0]] for corner in face])]
            elif keyword == "usemtl":
                material = "" if bare else rest
            elif keyword == "mtllib":
                libraries.append(rest)
            elif keyword not in _UNDRAWN:
                raise SimkitError(f"{brief(keyword)} is not a statement of a polygon OBJ file")
        except SimkitError as error:
            raise SimkitError(f"{path.name}: line {line}: {error}") from None
    if not corners:
        raise SimkitError(f'{path.name}: has no faces (lines such as "f 1 2 3")')

    positions_m, uvs, normals = map(np.array, (v, vt, vn))
    shades, has_uv = np.ones_like(positions_m), len(vt) > 1
    # Subtract, then narrow. One offset for all the parts, so that they round alike at seams.
    offset_m = offset_of(positions_m[[c[0] for group in corners.values() for c in group]])
    positions_m -= offset_m
    if colors:  # From 0 to 1, or to 255.
        given = np.array(list(colors.values()))
        shades[list(colors)] = np.clip(given / 255 if given.max() > 1.01 else given, 0, 1)
    looks = [{}] if bare else _looks(path, folder, libraries, list(corners), has_uv)
    parts = []
    for group, look in zip(corners.values(), looks, strict=True):
        position, uv, normal = np.array(group).T
        # A face without normals is shaded flat.
        flat = vertex_normals(positions_m[position], np.arange(len(position)))
        facing = np.where(normals[normal].any(axis=1, keepdims=True), normals[normal], flat)
        vertices = np.column_stack([position, uv, facing])
        _, kept, indices = np.unique(vertices, axis=0, return_index=True, return_inverse=True)
        attributes: Arrays = {"normal": facing[kept]}
        if has_uv:
            attributes["uv"] = uvs[uv[kept]] * look.pop("-s", 1) + look.pop("-o", 0)
        if colors:
            attributes["color"] = np.rint(shades[position[kept]] * 255).astype(np.uint8)
        mesh = {"indices": indices, "attributes": attributes, "offset_m": offset_m}
        parts.append(({"positions": positions_m[position[kept]], **mesh}, look))
    return parts


def names_materials(path: Path) -> bool:
    """Whether the OBJ file at `path` gives its faces materials from an MTL file."""
    text = reading.read_text(path, MAX_FILE_BYTES)
    return all(re.search(rf"(?im)^[ \t]*{word}\s", text) for word in ("mtllib", "usemtl"))


def offset_of(positions_m: np.ndarray) -> np.ndarray:
    """The middle of a model that lies far from the origin for its size, and otherwise zero."""
    low_m, high_m = positions_m.min(axis=0), positions_m.max(axis=0)
    middle_m = np.round((low_m + high_m) / 2)
    is_far = np.abs(middle_m).max() > max(_FAR_M, 2 * (high_m - low_m).max())
    return middle_m if is_far else np.zeros(3)


def _corner(word: str, *tables: list[Any]) -> list[int]:
    """The row of each of `tables` that `word` names. They count from 1, or backwards from -1."""
    rows = [0, 0, 0]
    for n, text in enumerate(word.split("/", 2)):
        if n and not text:
            continue
        try:
            number, count = int(text), len(tables[n]) - 1
        except ValueError:
            raise SimkitError(
                f"a face's corner is like 7, 7/2 or 7/2/5, not {brief(word)}"
            ) from None
        if not 0 < abs(number) <= count:
            what = ("vertex", "texture coordinate", "normal")[n]
            raise SimkitError(
                f"no {what} {brief(number)}: there are {count} so far, counted from 1"
            )
        rows[n] = number % (count + 1)
    return rows


def _cut(corners_m: list[list[float]]) -> list[int]:
    """Triangles that cover a polygon: a fan if it is convex, else by clipping its ears."""
    if (count := len(corners_m)) < 3:
        raise SimkitError(f"a face needs at least 3 corners, not {count}")
    if count == 3:
        return [0, 1, 2]

    def area(points: list[complex]) -> float:
        return sum(_turn(points[0], b, c) for b, c in itertools.pairwise(points[1:]))

    def is_ear(*ear: int) -> bool:
        """Whether this corner bulges, and no dent reaches into it."""
        a, b, c = (flat[n] for n in ear)
        others = {flat[n] for n in dents} - {a, b, c}
        is_clear = all(min(_turn(a, b, p), _turn(b, c, p), _turn(c, a, p)) < 0 for p in others)
        return _turn(a, b, c) > 0 and is_clear

    # The polygon in a plane: seen along the axis that shows it largest, and counter-clockwise.
    planes = itertools.permutations(range(3), 2)
    flat = max(([complex(p[i], p[j]) for p in corners_m] for i, j in planes), key=area)
    triangles: list[int] = []
    left, misses, straight = deque(range(count)), 0, -1e-6 * area(flat)
    dents = [b for b in left if _turn(flat[b - 1], flat[b], flat[(b + 1) % count]) < straight]
    if dents and count > MAX_CONCAVE_CORNERS:
        raise SimkitError(
            f"a concave face may have {MAX_CONCAVE_CORNERS} corners, not {count}; export triangles"
        )
    while dents and 3 < len(left) > misses:
        ear = left[-1], left[0], left[1]
        if is_ear(*ear):
            triangles += ear
            left.popleft()
            misses = 0
        else:
            left.rotate(-1)
            misses += 1
    hub, *rim = left
    return triangles + [corner for edge in itertools.pairwise(rim) for corner in (hub, *edge)]


def _turn(a: complex, b: complex, c: complex) -> float:
    """Twice the area of a triangle: positive if it turns to the left."""
    return ((b - a).conjugate() * (c - a)).imag


def _looks(
    model: Path, folder: Path, libraries: list[str], names: list[str], has_uv: bool
) -> list[Look]:
    """A look for each of `names`, from the files in the `mtllib` statements `libraries`."""
    known: dict[str, Look] = {}
    faults: list[str] = []
    namesake = f"{model.stem}.mtl"  # It stands in for a file that is missing, or never named.
    for text in dict.fromkeys(libraries or [namesake]):
        several = all(word.lower().endswith(".mtl") for word in text.split())
        for written in text.split() if several else [text]:
            try:
                path = _find(model.parent, folder, written, namesake)
                known |= _read_mtl(path, folder, faults)
            except SimkitError as error:
                if libraries:
                    faults.append(str(error))
    looks, in_any_case = [], {name.casefold(): look for name, look in known.items()}
    for name in names:
        look = known.get(name, in_any_case.get(name.casefold()))
        if look is None and name not in _NO_MATERIAL and (known or not faults):
            faults.append(f"no material {brief(name)} is defined{did_you_mean(name, known)}")
        looks.append(look := dict(look or {}))
        if "texture" in look and not has_uv:
            faults.append(f"{brief(name)} has a picture, but the model has no vt lines")
            looks[-1] = {key: look[key] for key in look.keys() & {"color", "opacity"}}
        elif "texture" in look and not np.any(look.get("color", 1)):
            del look["color"]  # Exporters leave Kd black where a picture replaces it.
    if faults:
        lost = listing(dict.fromkeys(faults))
        warnings.warn(f"{model.name}: some of its looks are lost: {lost}", stacklevel=5)
    return looks


def _find(start: Path, folder: Path, *names: str) -> Path:
    """The file inside `folder` that the first of `names` means, from `start`; or else the next."""
    for name in names:
        given = PureWindowsPath(name.strip('"'))
        nearby = [(each, given.name) for each in _PICTURE_FOLDERS]
        for parts in nearby if given.anchor else [given.parts, *nearby]:
            with contextlib.suppress(SimkitError, OSError, KeyError):
                path = start
                for part in filter(None, parts):
                    if not reading.path_inside(folder, part, path).exists():
                        part = {p.name.casefold(): p.name for p in path.iterdir()}[part.casefold()]
                    path = reading.path_inside(folder, part, path)
                if path.is_file():
                    return path
    raise SimkitError(f"{brief(names[0])} is not inside the folder {folder}; copy it there")


def _read_mtl(path: Path, folder: Path, faults: list[str]) -> dict[str, Look]:
    """By name. A look with a picture may also have "-s" and "-o": the scale and shift of its uv."""
    looks: dict[str, Look] = {}
    look: Look = {}
    picture = functools.cache(Texture.from_file)
    for line, keyword, rest in _statements(path):
        try:
            if keyword == "newmtl":
                look = looks[rest] = {}
            elif keyword == "kd":  # One number is a grey.
                look["color"] = np.clip((_numbers(rest, 1) * 3)[:3], 0, 1)
            elif keyword == "d":
                look["opacity"] = min(max(_numbers(rest.removeprefix("-halo"), 1)[0], 0), 1)
            elif keyword == "tr":  # Some write 1 for solid, and none means a face to be unseen.
                look.setdefault("opacity", min(max(1 - _numbers(rest, 1)[0], 0), 1) or 1)
            elif keyword == "map_kd":
                options = {}
                while option := _OPTION.match(rest):
                    rest = rest[option.end() :]
                    if option[1] in ("s", "o"):  # Where v is left out, it stays as it is.
                        unchanged = 1 if option[1] == "s" else 0
                        options[f"-{option[1]}"] = [*_numbers(option[2], 1), unchanged][:2]
                look.update(options, texture=picture(_find(path.parent, folder, rest)))
        except SimkitError as error:
            faults.append(f"{path.name}: line {line}: {error}")
    return looks


def _statements(path: Path) -> Iterator[tuple[int, str, str]]:
    """Line number, keyword and the rest, of each statement in the OBJ or MTL file at `path`."""
    pending: list[str] = []
    for line, text in enumerate([*reading.read_text(path, MAX_FILE_BYTES).split("\n"), ""], 1):
        text = text.strip()
        if text.startswith("#"):
            continue
        pending.append(text.removesuffix("\\"))
        if not text.endswith("\\"):
            words, pending = " ".join(pending).split(None, 1), []
            if words:
                yield line, words[0].lower(), "".join(words[1:])


def _numbers(text: str, least: int) -> list[float]:
    """The numbers in `text`, if there are `least` or more."""
    try:
        found = [float(word) for word in text.partition("#")[0].split()]
    except ValueError:
        found = []
    if len(found) < least or not all(abs(number) < 3e38 for number in found):
        hint = "; the decimal mark is a point" if "," in text else ""
        raise SimkitError(f"expected {least} or more finite numbers, not {brief(text)}{hint}")
    return found
