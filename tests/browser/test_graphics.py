"""Browsers with other graphics than the software WebGL that the other tests use."""

from tests.browser.lab import lab

# Software WebGL under another name, and then none at all.
PRETEND_HARDWARE = """() => {
    const real = WebGL2RenderingContext.prototype.getParameter;
    WebGL2RenderingContext.prototype.getParameter = function (name) {
        return name === 0x9246 ? 'A real GPU' : real.call(this, name);
    };
}"""
REMOVE_WEBGL = """() => {
    const real = HTMLCanvasElement.prototype.getContext;
    HTMLCanvasElement.prototype.getContext = function (kind, options) {
        return kind.includes('webgl') ? null : real.call(this, kind, options);
    };
}"""


def test_hardware_gets_antialiasing_and_a_browser_without_webgl_is_told():
    with lab(["import simkit as sk\nd = sk.drive(playing=False)\nd"]) as notebook:
        notebook.page.evaluate(PRETEND_HARDWARE)
        notebook.run(0)
        assert notebook.picture().std() > 20
        canvas = notebook.page.locator(".simkit-viewer canvas")
        assert canvas.evaluate("c => c.getContext('webgl2').getContextAttributes().antialias")
        assert notebook.errors == []

        notebook.reload()
        notebook.wait_for_frames()
        notebook.page.evaluate(REMOVE_WEBGL)
        notebook.run(0)
        notebook.page.wait_for_selector(".simkit-no-webgl:has-text('no WebGL')")
        notebook.execute("d.sim.teleport(10e3)")
        notebook.page.wait_for_selector(".simkit-readouts:has-text('km 10.000')")
