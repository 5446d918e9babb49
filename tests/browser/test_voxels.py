import numpy as np
import pytest

from tests.browser.lab import lab

# Slabs of four kinds, which merge into rectangles of every size and so meet in T-junctions.
FLOOR = """
import numpy as np, simkit as sk
from simkit.scene import Camera, Sky
from simkit.space.transforms import looking
world, rng = sk.GameWorld(), np.random.default_rng(0)
world.sky = Sky(zenith="#ff00ff", horizon="#ff00ff", fog=False)
ids = np.ones((1, 192, 192), np.uint8)
for z, x, length, width, block in rng.integers(1, (190, 190, 14, 14, 5), (1500, 5)):
    ids[0, z : z + length, x : x + width] = block
world.voxels.set_blocks((5_000_000, 0, -96), ids)
eye = world.spawn("eye", Camera(fov_deg=40), position_m=(5_000_060.3, 21.7, 3.1))
d = sk.drive(world, size_px=(800, 450), playing=False)
d
"""


def sky_pixels(notebook):
    red, green, blue = notebook.picture().transpose(2, 0, 1)
    return int((np.minimum(red, blue) > green + 25).sum())


@pytest.fixture(scope="module")
def notebook():
    with lab([FLOOR]) as notebook:
        notebook.run(0)
        yield notebook
        assert notebook.errors == []


def test_no_sky_shows_through_merged_faces(notebook):
    for toward in [(1, -1.1, 0.3), (0.7, -1.3, -0.61), (0.13, -1, 0.9)]:
        notebook.execute(f"eye.rotation = looking({toward})")
        assert sky_pixels(notebook) == 0
    notebook.execute("world.voxels.fill((5_000_058, 0, 18), (8, 1, 8), 'air')")
    assert sky_pixels(notebook) > 1000


def test_waves_move_with_time_and_not_with_a_shift(notebook):
    def changed(code):
        before = notebook.picture()
        notebook.execute(code)
        return (np.abs(notebook.picture() - before).max(axis=-1) > 3).mean()

    notebook.execute("world.voxels.fill((5_000_000, 1, -96), (192, 1, 192), 'water')")
    notebook.execute("eye.rotation = looking((1, -1.1, 0.3))")
    assert changed("d.sim.box.recenter(d.sim.box.center_m + (137.3, 4.1, -71.9))") < 0.002
    assert changed("d.sim.run(0.7)") > 0.02
