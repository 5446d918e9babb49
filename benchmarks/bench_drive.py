"""The dashboard in a real JupyterLab with software WebGL at 800x450, and the headless loop."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import simkit as sk
from benchmarks import Result, best_s
from tests.browser.lab import Notebook, lab

ROUTE = Path(__file__).parents[1] / "notebooks/data/lakeside.gpx"
DRIVE = "import simkit as sk\nd = sk.drive(size_px=(800, 450))\nd"
REDRAW = """on => {
    window.redrawing = on;
    const again = () => {
        if (!window.redrawing) return;
        document.querySelector('.simkit-surface').redraw();
        requestAnimationFrame(again);
    };
    again();
}"""
# From a click on a technique to the caption that the kernel writes for it.
CLICK_MS = """name => new Promise(done => {
    const start = performance.now(), caption = document.querySelector('.simkit-caption');
    new MutationObserver((_, watch) => {
        if (!caption.textContent.startsWith(name)) return;
        watch.disconnect();
        done(performance.now() - start);
    }).observe(caption, { childList: true, subtree: true });
    const buttons = [...document.querySelectorAll('.simkit button')];
    buttons.find(b => b.textContent.trim() == name).click();
})"""
PEAK_MB = "__import__('resource').getrusage(0).ru_maxrss / 1024"


def run() -> Iterator[Result]:
    sim = sk.Simulation()
    sim.train.throttle = 1
    yield Result("headless, against real time", 60 / best_s(lambda: sim.run(60)), "x", at_least=100)

    sim = sk.Simulation(sk.GameWorld(sk.rail.load_route(ROUTE), globe=True))
    sim.train.autopilot = True
    yield Result("the same on the globe", 30 / best_s(lambda: sim.run(30)), "x")

    with tempfile.TemporaryDirectory() as cache:
        environment = {"NUMBA_CACHE_DIR": cache}
        with lab([DRIVE], 1600, 1000, environment) as notebook:
            yield Result("first picture, nothing compiled", _first_s(notebook), "s", at_most=25)
            notebook.execute("d.sim.train.throttle = 1; d.sim.run(1)")
        with lab([DRIVE], 1600, 1000, environment) as notebook:
            yield Result("first picture", _first_s(notebook), "s", at_most=8)
            notebook.execute("d.sim.train.throttle = 1; d.sim.run(90)")
            for camera in ("chase", "cab"):
                yield from _frame_rates(notebook, camera)
            names = ["float32", "simbox"] * 5
            clicks_ms = sorted(notebook.page.evaluate(CLICK_MS, name) for name in names)
            yield Result("click answered, median of 10", clicks_ms[5], "ms", at_most=250)
            yield Result("edit drawn, median of 9", _edit_ms(notebook), "ms", at_most=250)
            notebook.execute("d.camera = 'chase'; d.warp = 100; d.play()")
            notebook.page.wait_for_timeout(10_000)
            yield Result("time warp reached, of 100", notebook.value("d.achieved_warp"), "x")
            yield Result("kernel's peak memory", notebook.value(PEAK_MB), "MB", at_most=1000)


def _first_s(notebook: Notebook) -> float:
    start_s = time.perf_counter()
    notebook.run(0)
    notebook.wait_for_frames()
    return time.perf_counter() - start_s


def _edit_ms(notebook: Notebook) -> float:
    """From sending the code that changes a block to the next frame of the paused view."""
    notebook.execute("d.pause(); cell = d.sim.train.position_m.astype(int) + (3, 3, 3)")
    times_ms = []
    for n in range(9):
        notebook.picture()
        before, start_s = notebook.drawn(), time.perf_counter()
        notebook.execute(f"d.sim.world.voxels.set_block(cell, {n + 1})")
        notebook.wait_for_frames(before + 1)
        times_ms.append(1000 * (time.perf_counter() - start_s))
    return sorted(times_ms)[4]


def _frame_rates(notebook: Notebook, camera: str) -> Iterator[Result]:
    def rate() -> float:
        notebook.page.wait_for_timeout(1000)
        before, start_s = notebook.drawn(), time.perf_counter()
        notebook.page.wait_for_timeout(3000)
        return (notebook.drawn() - before) / (time.perf_counter() - start_s)

    moving, still = [], []
    for _ in range(3):
        notebook.execute(f"d.camera = {camera!r}; d.play()")
        moving.append(rate())
        notebook.execute("d.pause()")
        notebook.page.evaluate(REDRAW, True)
        still.append(rate())
        notebook.page.evaluate(REDRAW, False)
    notebook.execute("d.play()")
    yield Result(f"{camera}: drawn at line speed", max(moving), "frames/s", at_least=10)
    yield Result(
        f"{camera}: against redrawing at a stand", sum(moving) / sum(still), "x", at_least=0.5
    )
    yield Result(
        f"{camera}: triangles", notebook.value("d.frame.triangle_count") / 1000, "thousand"
    )
