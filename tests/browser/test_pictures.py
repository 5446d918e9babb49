"""Pictures against Chromium, in the live view and on an exported page.

The two agree to within 24 levels of 255 in at least 98 pixels of 100. The rest lie along edges,
which each rasteriser rounds in its own way.
"""

import pytest
from playwright.sync_api import sync_playwright

import simkit as sk
from simkit.draw.canvas import renderer_name
from tests.browser.lab import CHROMIUM, CHROMIUM_FLAGS, Notebook, lab
from tests.draw.scenes import SCENES, riding, share_that_differs, speared

MOST_THAT_DIFFER = 0.02
NAME = '<img src=x onerror="document.title=1"></script>'
VIEW = """
import simkit as sk
from tests.draw.scenes import SCENES
d = sk.drive(SCENES[{name!r}](), size_px=(640, 360), playing=False)
d.sim.technique = {technique!r}
d
"""


def test_the_live_view_and_a_picture_agree():
    renderer_name()  # Skips where there is no OpenGL.
    with lab(["pass"], 1500, 1300) as notebook:
        for name, technique in [("cab", "float32"), ("things", "split"), ("globe", "simbox")]:
            notebook.run(0, VIEW.format(name=name, technique=technique))
            notebook.page.locator(".simkit-viewer").scroll_into_view_if_needed()
            notebook.wait_until("d.frame and d.frame.complete")
            ours = sk.picture(SCENES[name](), technique=technique, size_px=(640, 360))
            assert share_that_differs(notebook.picture(), ours) < MOST_THAT_DIFFER, name
        assert notebook.errors == []


@pytest.fixture(scope="module")
def offline():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        yield chromium.new_context(offline=True)
        chromium.close()


@pytest.fixture
def reader(offline):
    reader, asked = Notebook(offline.new_page()), []
    reader.page.on("request", lambda request: asked.append(request.url))
    yield reader
    assert reader.errors == [] and all(url.startswith("file:") for url in asked)
    reader.page.close()


@pytest.fixture(scope="module")
def ride(tmp_path_factory):
    sim, path = riding("cab"), tmp_path_factory.mktemp("page") / "ride.html"
    sim.cameras["chase"].name = NAME
    choices = {"camera": ["cab", NAME], "technique": ["simbox", "float32"]}
    return sk.export_page(sim, path, **choices, distance_m=[100e3, 1e6], duration_s=0.5, title=NAME)


def shown(reader, within=None, **choices):
    """The canvas's pixels, once what was chosen has been drawn."""
    within = within or reader.page
    within.locator("canvas[aria-busy=false]").wait_for()
    for name, label in choices.items():
        within.locator(f"#{name}").select_option(label=label)
    return reader.pixels(within.locator("canvas[aria-busy=false]"))


def agree(pixels, sim, **options):
    ours = sk.picture(sim, size_px=pixels.shape[1::-1], **options)
    return share_that_differs(pixels, ours) < MOST_THAT_DIFFER


def test_the_reader_chooses_and_sees_what_a_picture_would_show(reader, ride):
    page, far = reader.page, riding("cab", 1000, "float32")
    page.goto(ride.as_uri())
    assert agree(shown(reader), riding("cab")) and "simbox: clean" in page.inner_text("#verdict")
    broken = shown(reader, technique="float32", distance="km 1,000")
    assert agree(broken, far) and not agree(broken, far, technique="simbox")
    assert "62.5 mm" in page.inner_text("#readouts")  # The spacing of float32 at 700 km.
    page.get_by_role("button", name="Cure it with simbox").click()
    assert agree(shown(reader), far, technique="simbox")
    page.get_by_role("button", name="See float32 at km").click()
    shown(reader, distance="km 1,000")
    page.locator("#time").fill("9")
    far.step(27)
    assert agree(shown(reader, camera=NAME), far, camera="chase")


def test_it_plays_in_a_sandboxed_iframe_as_wide_as_a_phone(reader, ride):
    host = ride.with_name("host.html")
    host.write_text('<iframe src="ride.html" sandbox="allow-scripts" width="320" height="700">')
    reader.page.goto(host.as_uri())
    inside = reader.page.frame_locator("iframe")
    first = shown(reader, inside)
    assert first.shape[1] >= 280 and first.std() > 20
    assert inside.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth")
    assert inside.locator("h1").inner_text() == NAME and not inside.locator("img").count()
    inside.get_by_role("button", name="Play").click()
    inside.locator("#clock", has_not_text="0.00").wait_for()
    inside.get_by_role("button", name="Pause").click()
    inside.locator("#time").fill("5")
    assert share_that_differs(shown(reader, inside), first) > 0.03


@pytest.mark.parametrize("make", [SCENES["things"], SCENES["orbs"], SCENES["globe"], speared])
def test_a_page_shows_a_world_with_no_train(reader, tmp_path, make):
    sim = make()
    path = sk.export_page(sim, tmp_path / "a.html", technique="split", duration_s=0.05)
    reader.page.goto(path.as_uri())
    assert agree(shown(reader), sim, technique="split")
