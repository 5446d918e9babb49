"""Models written by hand from glTF's specification. The oracle for their nodes is scipy."""

import base64
import io
import json
import struct

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import simkit as sk
from simkit.scene import MultiMesh

CORNERS = np.array([(0, 0, 0), (2, 0, 0), (0, 1, 0)], "<f4")
ARRAYS = {  # With glTF's number for the type of each.
    "POSITION": (CORNERS, 5126),
    "NORMAL": (np.array([(0, 0, 1)] * 3, "<f4"), 5126),
    "TEXCOORD_0": (np.array([(0, 65535), (65535, 65535), (0, 0)], "<u2"), 5123),
    "COLOR_0": (np.array([(255, 0, 0, 255), (0, 255, 0, 255), (55, 55, 55, 255)], "u1"), 5121),
}
DATA = b"".join(array.tobytes() for array, _ in ARRAYS.values())
PAINTED = {
    "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
    "textures": [{"source": 0}],
}


def header(attributes=("POSITION",), primitive=(), **changes):
    starts = np.cumsum([0, *(array.nbytes for array, _ in ARRAYS.values())]).tolist()
    own = {"attributes": {name: list(ARRAYS).index(name) for name in attributes}, **dict(primitive)}
    return {
        "asset": {"version": "2.0"},
        "buffers": [{"byteLength": len(DATA), "uri": embedded(DATA)}],
        "bufferViews": [
            {"buffer": 0, "byteOffset": start, "byteLength": array.nbytes}
            for start, (array, _) in zip(starts, ARRAYS.values(), strict=False)
        ],
        "accessors": [
            {"bufferView": n, "componentType": kind, "count": 3, "type": f"VEC{array.shape[1]}"}
            | {"normalized": array.dtype.kind == "u"}
            for n, (array, kind) in enumerate(ARRAYS.values())
        ],
        "meshes": [{"primitives": [own]}],
        "nodes": [{"mesh": 0}],
        "scenes": [{"nodes": [0]}],
    } | changes


def embedded(data):
    return f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"


def glb(model):
    text = json.dumps(model | {"buffers": [{"byteLength": len(DATA)}]}).encode()
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text
    body += struct.pack("<I4s", len(DATA), b"BIN") + DATA
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def png():
    Image.fromarray(np.uint8([[(255, 0, 0, 0)], [(0, 0, 255, 9)]])).save(
        file := io.BytesIO(), "PNG"
    )
    return file.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(model):
        (path := tmp_path / "model" / "a.gltf").parent.mkdir(exist_ok=True)
        path.write_bytes(model if isinstance(model, bytes) else json.dumps(model).encode())
        return MultiMesh.from_gltf(path)

    return load


@pytest.mark.parametrize("seed", range(6))
def test_nested_nodes_put_a_model_where_it_belongs_to_a_micrometre_even_far_out(seed, load):
    rng = np.random.default_rng(seed)
    wanted_m, nodes = CORNERS.astype(float), []
    for reach_m in (10, 10, 5e6):
        turn, move_m = Rotation.from_quat(rng.normal(size=4)), rng.normal(0, reach_m, 3)
        scale = rng.uniform(0.5, 1.5, 3) * rng.choice([-1, 1], 3)
        wanted_m = turn.apply(wanted_m * scale) + move_m
        own = {"translation": [*move_m], "rotation": [*turn.as_quat()], "scale": [*scale]}
        nodes.append(own | ({"children": [len(nodes) - 1]} if nodes else {"mesh": 0}))
    model = header(list(ARRAYS)[: 1 + seed % 2], nodes=nodes, scenes=[{"nodes": [2]}])
    [(mesh, _)] = load(glb(model) if seed < 3 else model).parts
    corners_m = (mesh.offset_m + mesh.positions)[mesh.indices]
    assert np.sort(corners_m, axis=0) == pytest.approx(np.sort(wanted_m, axis=0), abs=1e-6, rel=0)
    front = np.cross(*(corners_m[1:] - corners_m[0]))
    assert mesh.attributes["normal"] @ front == pytest.approx([np.linalg.norm(front)] * 3, rel=1e-4)


def test_colours_are_as_a_screen_shows_them(load):
    paint = {"baseColorFactor": [1, 0.214, 0, 0.3]}
    materials = [{"pbrMetallicRoughness": paint, "alphaMode": "BLEND", "doubleSided": True}]
    [(mesh, material)] = load(header(ARRAYS, {"material": 0}, materials=materials)).parts
    assert material.color == pytest.approx((1, 0.5, 0), abs=1e-3)
    assert material.opacity == 0.3 and material.two_sided
    assert mesh.attributes["color"].tolist() == [[255, 0, 0], [0, 255, 0], [128, 128, 128]]


@pytest.mark.parametrize("uri", [embedded(png()), "red%20brick.png"], ids=["inside", "beside"])
def test_a_picture_lies_the_right_way_up_and_is_solid_unless_it_says_otherwise(uri, load, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/red brick.png").write_bytes(png())
    [(mesh, material)] = load(
        header(ARRAYS, {"material": 0}, images=[{"uri": uri}], **PAINTED)
    ).parts
    assert material.texture.pixels[:, 0].tolist() == [[255, 0, 0, 255], [0, 0, 255, 255]]
    assert mesh.attributes["uv"].tolist() == [[0, 0], [1, 0], [0, 1]]


def test_nothing_outside_the_model_s_folder_is_read(load, tmp_path):
    (tmp_path / "a.png").write_bytes(png())
    (tmp_path / "a.bin").write_bytes(DATA)
    for start in ("../", "%2e%2e/", f"{tmp_path}/", f"{tmp_path.as_uri()}/"):
        with pytest.raises(sk.SimkitError, match=r"inside the folder|never fetched"):
            load(header(buffers=[{"byteLength": len(DATA), "uri": f"{start}a.bin"}]))
        with pytest.warns(UserWarning, match="lost"):
            model = header(ARRAYS, {"material": 0}, images=[{"uri": f"{start}a.png"}], **PAINTED)
            assert load(model).parts[0][1].texture is None


ACCESSOR = header()["accessors"][0]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (header(nodes=[{"mesh": 0, "skin": 0}]), "skinned"),
        (header(extensionsRequired=["KHR_draco_mesh_compression"]), "draco"),
        (header(accessors=[ACCESSOR | {"sparse": {}}]), "sparse"),
        (header(accessors=[ACCESSOR | {"count": 10**10}]), "limit"),
        (header(accessors=[ACCESSOR | {"count": 30}]), "damaged"),
        (header(nodes=[{"mesh": 0, "children": [0]}]), "nested"),
        (header(nodes=[{"mesh": 0}] * 30_000), "limit"),
        (header(nodes=[{}]), "no faces"),
        (header(asset={"version": "1.0"}), "glTF 1"),
        (glb(header())[:-9], "cut short"),
        (b"[" * 200 + b"]" * 200, "nested"),
        (b"VOX \x96\0\0\0MAIN", "MagicaVoxel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_come_out_wrong_is_refused_by_name(model, message, load):
    with pytest.raises(sk.SimkitError, match=f"a.gltf.*{message}"):
        load(model)


def test_a_scene_file_takes_a_model_whole_or_as_a_bare_mesh(tmp_path):
    (tmp_path / "a.glb").write_bytes(glb(header(ARRAYS)))
    (tmp_path / "a.yaml").write_text("assets: {multi_meshes: {a: a.glb}, meshes: {b: a.glb}}")
    with pytest.warns(UserWarning, match="bare mesh"):
        assets = sk.GameWorld.load(tmp_path / "a.yaml").assets
    for mesh in (assets["a"].parts[0][0], assets["b"]):
        assert (2 * mesh.bounds_m[1]).tolist() == [2, 1, 0]


def test_texture_coordinates_in_whole_numbers_are_refused_and_not_misread(load):
    model = header(("POSITION", "TEXCOORD_0"))
    model["accessors"][2]["normalized"] = False
    with pytest.raises(sk.SimkitError, match="packed vertices"):
        load(model)
