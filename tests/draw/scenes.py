"""Small scenes that between them use every shader, and how far two pictures of one differ.

After a change to the look that you meant, renew the reference pictures and look at them:

    python -m tests.draw.scenes
"""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

import simkit as sk
from simkit import geo, scene
from simkit.space.transforms import looking
from simkit.world.globe_tour import PLACES, GlobeTour

REFERENCES = Path(__file__).parent / "references"
REFERENCE_PX = (320, 180)


def riding(camera="chase", km=100, technique="simbox", box_size_m=512):
    """In a small box, whose land is quick to mesh."""
    sim = sk.Simulation(technique=technique, box_size_m=box_size_m)
    sim.teleport(km * 1e3)
    sim.train.speed_mps, sim.train.throttle, sim.camera = 23.7, 0.4, camera
    return sim


def things():
    """Textures, a hole, a mirror, glass, lines, and copies enough to be instanced."""
    world = sk.GameWorld()
    world.spawn("eye", scene.Camera(), position_m=(0.3, 2.2, 6), rotation=looking((0, -0.25, -1)))
    box = scene.Mesh.box(1.5)
    quarters = scene.Texture([[(255, 0, 0, 255), (0, 0, 0, 0)], [(0, 0, 255, 255)] * 2], False)
    fade = scene.Texture(np.linspace(0, 1, 30).reshape(5, 6))
    wire = scene.Mesh([(-1, 0, 0), (1, 1, 0), (1, 1, 0), (1, -1, 0)], lines=True)
    parts = [
        (box, scene.Material(texture=quarters), (1, 1, 1)),
        (box, scene.Material("#ffd080", texture=fade), (-1, 1, 1)),
        (scene.Mesh.sphere(1), scene.Material("#40ff90", opacity=0.5), (1, 1, 1)),
        (wire, scene.Material("#000000", "unlit", on_top=True), (1, 1, 1)),
    ]
    for n, (mesh, material, scale) in enumerate(parts):
        pose = {"position_m": (2.3 * n - 3.3, 0.4, 0), "rotation": (0, 0.3, 0.1, 1), "scale": scale}
        world.spawn("part", scene.MeshRenderer(mesh, material), **pose)
    cone = scene.Mesh.cone(0.7, 3)
    for n in range(12):
        paint = scene.Material((n / 11, 0.3, 1 - n / 11))
        world.spawn("cone", scene.MeshRenderer(cone, paint), position_m=(1.5 * n - 8, 1, -4))
    return sk.Simulation(world)


def orbs():
    world = sk.GameWorld()
    world.sky = scene.Sky.space()
    world.spawn("eye", scene.Camera(far_m=1e12))
    world.spawn("sun", scene.Orb("star", 7e8, "#ffd070"), position_m=(-2e10, 8e9, -3e10))
    world.spawn("lamp", scene.Orb("star", 7e8), position_m=(-1e10, 4e9, 1e10))
    world.spawn("sea", scene.Orb("planet", 6e6, "#3070d0", "ocean"), position_m=(7e6, 0, -2e7))
    world.spawn("gas", scene.Orb("planet", 6e7, "#d0a070", "gas"), position_m=(-1e8, -6e7, -3e8))
    return sk.Simulation(world)


def speared():
    """A planet with a rod through it, which only a dome can hide."""
    sim = orbs()
    rod = scene.MeshRenderer(scene.Mesh.box((2e7, 3e6, 1e6)), scene.Material("#ff0000"))
    sim.world.spawn("rod", rod, position_m=(6e6, 0, -1.8e7), distant=True)
    return sim


def globe():
    tour = GlobeTour(PLACES, "east-up-south", geo.WGS84)
    tour.range_m = 1.5e7
    tour.sim.catch_up()
    return tour.sim


SCENES = {
    "chase": lambda: riding(box_size_m=4096),
    "cab": lambda: riding("cab"),
    "overview": lambda: riding("overview"),
    "things": things,
    "orbs": orbs,
    "globe": globe,
}


def share_that_differs(one, other, levels=24):
    """The share of pixels in which some channel differs by more than `levels` of 255."""
    return (np.abs(np.asarray(one, int) - np.asarray(other, int)).max(axis=2) > levels).mean()


def unpacked(stream):
    """The header and the poses of each packet, read as `painter.js` does."""
    file, found, poses = io.BytesIO(stream), [], np.empty((0, 20), np.float32)
    while length := int.from_bytes(file.read(4), "little"):
        header = json.loads(file.read(length))
        arrays = [*map(file.read, header["lengths"])]
        if "poses" in header:
            places = np.cumsum(np.frombuffer(arrays[header["steps"]], "<i4"))
            before, poses = poses, np.empty((len(places), 20), np.float32)
            poses[places < 0] = np.frombuffer(arrays[header["poses"]], np.float32).reshape(-1, 20)
            poses[places >= 0] = before[places[places >= 0]]
        found.append((header, poses))
    return found


def reference(name):
    with Image.open(REFERENCES / f"{name}.png") as image:
        return image.convert("RGB")


if __name__ == "__main__":
    REFERENCES.mkdir(exist_ok=True)
    for name, make in SCENES.items():
        sk.picture(make(), size_px=REFERENCE_PX).save(REFERENCES / f"{name}.png", optimize=True)
