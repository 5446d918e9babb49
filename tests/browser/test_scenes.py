import numpy as np
import pytest

from tests.browser.lab import lab

WORLD = """
import numpy as np, simkit as sk
from simkit.scene import *
world = sk.GameWorld()
world.sky.fog = False
eye = world.spawn("eye", Camera(projection="orthographic", height_m=2), position_m=(0, 0, 5))
card = Mesh.box((1, 1, 0.01))
quarters = Texture([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]], smooth=False)
thirds = Texture([[(0, 255, 255, 255), (0, 0, 0, 0), (255, 0, 255, 255)]], smooth=False)
left = world.spawn("left", MeshRenderer(card, Material(shader="unlit", texture=quarters)))
left.position_m = (-1, 0, 0)
parts = [
    (Mesh.box((1, 1, 0.5)), Material(shader="unlit", texture=thirds)),
    (Mesh.sphere(0.1), Material("#000000")),
]
world.spawn("right", MultiMeshRenderer(parts), position_m=(1, 0, -300))
world
"""
VIEW = "d = sk.drive(sk.Simulation(world), size_px=(400, 200), playing=False)\nd"


@pytest.fixture(scope="module")
def notebook():
    with lab([WORLD, VIEW]) as notebook:
        notebook.run(0)
        notebook.run(1)
        yield notebook
        assert not notebook.errors


def test_a_world_shows_its_tree(notebook):
    tree = notebook.page.locator(".jp-OutputArea-output").first.inner_text()
    assert "MultiMeshRenderer" in tree and "at (1, 0, -300) m" in tree


def test_textures_are_drawn_upright_and_orthographic_size_ignores_distance(notebook):
    picture = notebook.picture()
    expected = {
        (55, 55): (255, 0, 0),
        (55, 145): (0, 255, 0),
        (145, 55): (0, 0, 255),
        (145, 145): (255, 255, 0),
        (55, 255): (0, 255, 255),
        (145, 345): (255, 0, 255),
        (100, 300): (0, 0, 0),  # The second part, seen through the clear third.
    }
    assert {at: tuple(picture[at]) for at in expected} == expected
    near_px, far_px = (picture[:, 55] == (255, 0, 0)), (picture[:, 255] == (0, 255, 255))
    assert 2 * near_px.all(axis=1).sum() == far_px.all(axis=1).sum() == 100


def test_a_new_texture_replaces_the_old_one(notebook):
    grey = "Material(shader='unlit', texture=Texture([[77]]))"
    notebook.execute(f"left.get(MeshRenderer).material = {grey}")
    assert np.unique(notebook.picture()[55:145, 55:145]).tolist() == [77]
