"""Reads glTF 2 models, as .gltf or .glb. trimesh unpacks their meshes and places their nodes.

It is handed only the geometry, checked against our limits, and bytes that we have read ourselves.
So it opens no file, and what it would get wrong in silence is refused by name.
"""

import base64
import io
import json
import urllib.parse
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from simkit.common import formats, reading
from simkit.common.errors import SimkitError, brief
from simkit.common.wording import listing
from simkit.scene.obj import MAX_FILE_BYTES, Arrays, Look, offset_of
from simkit.scene.shapes import unit_normals, vertex_normals
from simkit.scene.texture import Texture
from simkit.space.transforms import transform_points

MAX_TRIANGLES = 3_000_000  # Of all its nodes: a small file may place one mesh many times.
MAX_NODES = 50_000
MAX_TEXTURE_BYTES = 256 * 2**20
_NEIGHBOURHOOD_M = 2048.0  # What lies in one such cube shares a float64 offset.
_TRIANGLES, _STRIP, _FAN, _FLOAT, _NEAREST = 4, 5, 6, 5126, 9728  # OpenGL's numbers.
# Extensions that a file may require, since they change no shape or are read here.
_HARMLESS = ("KHR_materials", "KHR_lights", "KHR_texture", "EXT_texture", "KHR_mesh_quantization")
_MOVING = ("EXT_mesh_gpu_instancing", "CESIUM_RTC")  # Without these, things would be misplaced.


def read_gltf(path: Path, folder: Path, bare: bool) -> list[tuple[Arrays, Look]]:
    """The arguments of a Mesh and of its Material, for each part of the model at `path`.

    Files that it names must lie inside `folder`. If `bare`, all the faces are one part with no
    material.
    """
    header, chunk = _unpacked(reading.read_bytes(path, MAX_FILE_BYTES), path.name)
    try:
        _check(header)
        model = _Model(header, chunk, path.parent, folder)
        parts = model.parts(bare)
    except SimkitError as error:
        raise SimkitError(f"{path.name}: {error}") from None
    except Exception as error:  # Any key may be missing or wrong, and trimesh raises many kinds.
        raise SimkitError(f"{path.name}: is damaged, or no glTF 2 model: {error!r:.200}") from None
    if model.lost:
        warnings.warn(f"{path.name}: some of it is lost: {listing(model.lost)}", stacklevel=4)
    return parts


def _unpacked(data: bytes, name: str) -> tuple[Any, bytes]:
    """The JSON of a model; and in a .glb, the bytes that follow it."""
    chunk = b""
    if formats.of_bytes(data) == "glb":
        # A header of 12 bytes, and then each chunk behind 8 bytes that give its size and kind.
        version, size, json_size = (int.from_bytes(data[n : n + 4], "little") for n in (4, 8, 12))
        if version != 2 or size > len(data):
            raise SimkitError(f"{name}: is {'cut short' if version == 2 else 'glTF 1, not 2'}")
        data, chunk = data[20 : 20 + json_size], data[28 + json_size : size]
    return reading.parse_json(reading.decode_text(data, name), name), chunk


class _Model:
    """`lost` gathers what is missing, and does not keep the model from loading."""

    def __init__(self, header: Any, chunk: bytes, start: Path, folder: Path) -> None:
        self._header, self._start, self._folder = header, start, folder
        # The last is for faces that name none. All that it leaves out is as in a plain Material.
        self._materials = [*map(_in_one_level, header.get("materials", ())), {}]
        self.lost: dict[str, None] = {}
        self._textures: dict[tuple[int, bool, bool], Texture] = {}
        self._buffers: list[bytes] = []
        for buffer in header["buffers"]:
            self._buffers.append(self._fetch(buffer["uri"]) if "uri" in buffer else chunk)
            if len(self._buffers[-1]) < buffer["byteLength"]:
                raise SimkitError(f"buffer {len(self._buffers) - 1} is cut short")
            _check_size("bytes in its buffers", sum(map(len, self._buffers)), MAX_FILE_BYTES)

    def parts(self, bare: bool) -> list[tuple[Arrays, Look]]:
        groups: dict[Any, list[Arrays]] = defaultdict(list)
        scene = self._scene(bare)
        for node in scene.graph.nodes_geometry:
            model_from_node, name = scene.graph[node]
            if len((mesh := scene.geometry[name]).faces):
                arrays = _placed(mesh, model_from_node)
                cube = tuple(np.rint(arrays["position"].mean(axis=0) / _NEIGHBOURHOOD_M))
                key = (-1,) if bare else (int(mesh.visual.material.name), cube, *arrays)
                groups[key].append(arrays)
        if not groups:
            raise SimkitError("has no faces")
        return [self._part(key[0], group) for key, group in groups.items()]

    def _scene(self, bare: bool) -> Any:
        import trimesh

        header, buffers = self._header, {str(n): data for n, data in enumerate(self._buffers)}
        nodes = header["nodes"]
        below = {child for node in nodes for child in node.get("children", ())}
        every_root = [{"nodes": [n for n in range(len(nodes)) if n not in below]}]
        kept = ("matrix", "translation", "rotation", "scale", "children", "mesh")
        geometry = {
            "buffers": [{"uri": name} for name in buffers],
            "bufferViews": header["bufferViews"],
            "accessors": header["accessors"],
            # A material's name only carries its number through.
            "materials": [{"name": str(n)} for n in range(len(self._materials))],
            "meshes": [{"primitives": self._faces(mesh, bare)} for mesh in header["meshes"]],
            "nodes": [{key: node[key] for key in kept if key in node} for node in nodes],
            "scenes": [(header.get("scenes") or every_root)[header.get("scene", 0)]],
        }
        file = io.BytesIO(json.dumps(geometry).encode())
        return trimesh.load_scene(file, "gltf", resolver=buffers)

    def _faces(self, mesh: Any, bare: bool) -> list[Any]:
        """The primitives of `mesh`. trimesh leaves attributes as they are if they start with _."""
        primitives = []
        for primitive in mesh["primitives"]:
            given, mode = primitive["attributes"], primitive.get("mode", _TRIANGLES)
            if mode not in (_TRIANGLES, _STRIP):
                self.lost["its points and lines"] = None
                continue
            material, names = primitive.get("material", -1), {"_normal": "NORMAL"}
            if not bare:
                uv = _picture_of(self._materials[material]).get("texCoord", 0)
                names |= {"_color": "COLOR_0", "_uv": f"TEXCOORD_{uv}"}
            attributes = {ours: given[name] for ours, name in names.items() if name in given}
            attributes["POSITION"] = given["POSITION"]
            indices = {"indices": primitive["indices"]} if "indices" in primitive else {}
            for number in (*attributes.values(), *indices.values()):
                accessor = self._header["accessors"][number]
                # Whole numbers are read as metres in a position, and as fractions in a "uv".
                is_fraction = accessor.get("normalized", False)
                is_packed = number == given["POSITION"] and is_fraction
                if number == attributes.get("_uv") and accessor["componentType"] != _FLOAT:
                    is_packed = not is_fraction
                if is_packed or "sparse" in accessor or "bufferView" not in accessor:
                    raise SimkitError("has sparse or packed vertices; export it uncompressed")
            primitives.append(dict(indices, attributes=attributes, mode=mode, material=material))
        return primitives

    def _part(self, material: int, group: list[Arrays]) -> tuple[Arrays, Look]:
        firsts = np.cumsum([0, *(len(arrays["position"]) for arrays in group)])
        faces = [arrays.pop("faces") + first for arrays, first in zip(group, firsts, strict=False)]
        joined = {name: np.vstack([arrays[name] for arrays in group]) for name in group[0]}
        positions_m = joined.pop("position")
        look = self._look(self._materials[material], joined)
        if "uv" in joined:
            joined["uv"] = joined["uv"] * (1, -1) + (0, 1)  # glTF counts down from the top.
        if "color" in joined:
            joined["color"] = np.rint(255 * _as_shown(joined["color"])).astype(np.uint8)
        offset_m = offset_of(positions_m)  # Subtract, then narrow.
        mesh = {"indices": np.vstack(faces), "attributes": joined, "offset_m": offset_m}
        return {"positions": positions_m - offset_m, **mesh}, look

    def _look(self, given: Any, attributes: Arrays) -> Look:
        """The arguments of a Material. The "uv" in `attributes` are moved as it says."""
        rgba = np.clip(given.get("baseColorFactor", (1, 1, 1, 1)), 0, 1)
        mode = given.get("alphaMode", "OPAQUE")
        look = {
            "color": _as_shown(rgba[:3]),
            "opacity": float(rgba[3]) if mode == "BLEND" else 1.0,
            "blended": mode == "BLEND",
            "two_sided": bool(given.get("doubleSided")),
            "shader": "unlit" if "KHR_materials_unlit" in given.get("extensions", ()) else "lit",
        }
        if (picture := _picture_of(given)) and "uv" in attributes:
            angle_rad = picture.get("rotation", 0)
            cos, sin = np.cos(angle_rad), np.sin(angle_rad)
            turned = attributes["uv"] * picture.get("scale", 1) @ [(cos, -sin), (sin, cos)]
            attributes["uv"] = turned + picture.get("offset", 0)
            try:
                look["texture"] = self._texture(picture["index"], mode != "OPAQUE")
            except SimkitError as error:
                self.lost[str(error)] = None
            size = sum(texture.nbytes for texture in self._textures.values())
            _check_size("bytes of pictures, unpacked", size, MAX_TEXTURE_BYTES)
        return look

    def _texture(self, number: int, has_holes: bool) -> Texture:
        header = self._header
        texture = header["textures"][number]
        sampler = header["samplers"][texture["sampler"]] if "sampler" in texture else {}
        forms = texture, *texture.get("extensions", {}).values()  # Such as a WebP.
        source = next(form["source"] for form in forms if "source" in form)
        smooth = sampler.get("magFilter") != _NEAREST
        if (key := (source, smooth, has_holes)) not in self._textures:
            if "uri" in (image := header["images"][source]):
                data = self._fetch(image["uri"])
            else:
                view = header["bufferViews"][image["bufferView"]]
                data = self._buffers[view["buffer"]][view.get("byteOffset", 0) :]
                data = data[: view["byteLength"]]
            pixels = Texture.from_bytes(data, f"picture {source}").pixels
            self._textures[key] = Texture(pixels if has_holes else pixels[..., :3], smooth)
        return self._textures[key]

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        if "://" in uri:
            raise SimkitError(f"{brief(uri)} is never fetched; put the file beside the model")
        path = reading.path_inside(self._folder, urllib.parse.unquote(uri), self._start)
        return reading.read_bytes(path, MAX_FILE_BYTES)


def _check(header: Any) -> None:
    """Refuses what would come out wrong, or too large, before anything is unpacked."""
    if not str(header["asset"]["version"]).startswith("2"):
        raise SimkitError("is glTF 1, not 2")
    needed = [name for name in header.get("extensionsUsed", ()) if name in _MOVING]
    for name in (*needed, *header.get("extensionsRequired", ())):
        if not name.startswith(_HARMLESS):
            raise SimkitError(f"needs {brief(name)}, which is not read; export it without that")
    nodes, accessors = header.get("nodes", []), header.get("accessors", [])
    uses = Counter(node["mesh"] for node in nodes if "mesh" in node)
    if not uses:
        raise SimkitError("has no faces")
    if any("skin" in node for node in nodes):
        raise SimkitError(
            "is a skinned model, whose size and pose lie in its bones; apply the armature, and "
            "export it without skinning"
        )
    corners, placed = 0, len(nodes)
    for number, mesh in enumerate(header["meshes"]):
        copies = max(uses[number], 1)  # One that no node uses is unpacked all the same.
        for primitive in mesh["primitives"]:
            if primitive.get("mode") == _FAN:
                raise SimkitError("has fans of triangles, which are not read; export triangles")
            used = *primitive["attributes"].values(), primitive.get("indices")
            most = max(abs(accessors[n]["count"]) for n in used if n is not None)
            each = 3 if primitive.get("mode") == _STRIP else 1
            corners += each * most * copies
            placed += copies
    _check_size("triangles", corners // 3, MAX_TRIANGLES)
    _check_size("nodes and primitives", placed, MAX_NODES)
    _check_size("values", sum(abs(each["count"]) for each in accessors), 10 * MAX_TRIANGLES)
    viewed = sum(abs(view["byteLength"]) for view in header["bufferViews"])
    _check_size("bytes in its views", viewed, 4 * MAX_FILE_BYTES)
    level = [child for node in nodes for child in node.get("children", ())]
    if len(level) > len(set(level)):
        raise SimkitError("has a node with two parents")
    for _ in range(reading.MAX_DEPTH):  # A cycle never ends either.
        level = [child for parent in level for child in nodes[parent].get("children", ())]
    if level:
        raise SimkitError(f"its nodes are nested more than {reading.MAX_DEPTH} deep")


def _check_size(what: str, number: int, limit: int) -> None:
    if number > limit:
        raise SimkitError(f"is too large, with {number:,} {what}; the limit is {limit:,}")


def _placed(mesh: Any, model_from_node: np.ndarray) -> Arrays:
    """The vertices and faces of a trimesh `mesh` in the model's own space, in float64."""
    turn, faces = model_from_node[:3, :3], np.array(mesh.faces)
    arrays = {"position": transform_points(model_from_node, mesh.vertices)}
    for name, values in mesh.vertex_attributes.items():
        full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
        arrays[name.removeprefix("_")] = values[:, :3] / full
    if faces.max() >= len(mesh.vertices) or not np.isfinite(arrays["position"]).all():
        raise SimkitError("has a face whose corners are missing or not finite")
    handedness = -1 if np.linalg.det(turn) < 0 else 1
    faces = faces[:, ::handedness]  # A mirror would turn them inside out.
    if "normal" in arrays:  # They turn by the matrix's cofactors, which a scale of 0 cannot upset.
        normals = arrays["normal"] @ np.cross(turn.T[[1, 2, 0]], turn.T[[2, 0, 1]]) * handedness
    else:  # Then it is shaded flat, so no two faces share a vertex.
        arrays = {name: values[faces.ravel()] for name, values in arrays.items()}
        faces = np.arange(faces.size).reshape(-1, 3)
        normals = vertex_normals(arrays["position"], faces.ravel())
    return arrays | {"normal": unit_normals(normals), "faces": faces}


def _in_one_level(material: dict[str, Any]) -> dict[str, Any]:
    """`material`, with its colour and picture among its own keys. Older exporters say "diffuse"."""
    older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    renamed = {key.replace("diffuse", "baseColor"): value for key, value in older.items()}
    return renamed | material.get("pbrMetallicRoughness", {}) | material


def _picture_of(material: dict[str, Any]) -> dict[str, Any]:
    """Which picture it has, which "uv" that lies on, and how they are moved. Empty for none."""
    picture = material.get("baseColorTexture", {})
    return picture | picture.get("extensions", {}).get("KHR_texture_transform", {})


def _as_shown(light: np.ndarray) -> np.ndarray:
    """glTF's colours count light, and ours are as a screen takes them: in sRGB."""
    light = light.clip(0, 1)
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055).round(6)
