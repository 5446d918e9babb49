import numpy as np

from tests.browser.lab import lab

GLOBE = "from simkit import view\nd = view.GlobeView(size_px=(640, 360))\nd"


def test_the_globe_is_drawn_from_orbit_and_steady_on_the_ground_unless_in_raw_ecef():
    with lab([GLOBE]) as notebook:
        notebook.run(0)
        red, _, blue = notebook.picture().transpose(2, 0, 1)
        assert (blue > red + 60).mean() > 0.03 and (blue < 60).mean() > 0.4  # Sea, and space.
        # Near the ground, `refresh` would start the sway that shows jitter.
        notebook.execute("d.refresh = lambda: None; d.tour.range_m = 6; d.step()")
        pictures = []
        for technique in ("camera-relative", "simbox", "float32"):
            notebook.execute(f"d.sim.technique = {technique!r}")
            pictures.append(notebook.picture())
        shifted, raw = ((np.abs(p - pictures[0]).max(axis=-1) > 24).mean() for p in pictures[1:])
        assert shifted < 0.002 and raw > 0.03
        assert notebook.errors == []
