"""LiveView: a widget that steps a Simulation in real time and keeps its viewers drawn."""

import asyncio
import html
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, perf_counter
from types import SimpleNamespace
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from simkit.common import errors
from simkit.draw.films import MAX_WARP
from simkit.draw.shots import checked_size
from simkit.scene import Entity
from simkit.view.controls import Controls
from simkit.view.lifetime import CellView
from simkit.view.link import FRAME_S, Event, FrameLink, Viewer
from simkit.view.readouts import verdict
from simkit.world import Drawing, Observer, Simulation, build_drawing
from simkit.world.long_runs import SHOWS_PROGRESS

# Time that passes while the kernel is busy elsewhere is dropped, not caught up.
_LONGEST_GAP_S = 0.25
# What one turn of the loop may spend, so that clicks and other cells get theirs.
_STEP_BUDGET_S, _MESH_BUDGET_S = 0.04, 0.025
_IDLE_S, _READOUT_S = 0.1, 0.2  # Between the turns of a paused view, and between readouts.
_OPENING_S = 1.5  # How long the clock waits for a page to take its first picture.
_MOST_OWED_S = 1.0  # Ticks that the loop's own slow frames put off are made up, for this long.
_IS_IPYWIDGETS_7 = widgets.__version__.startswith("7.")  # As on Colab.
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_INSTEAD = """
This text stands in for a live view. Run this cell to see it.
To keep views over a reload, choose Trust Notebook in the command palette.
If the text comes back at once, run `simkit doctor` in a terminal."""


class LiveView(CellView):
    """The loop behind every live widget. A subclass lays out `viewers`, and fills in the hooks.

    It steps `sim`, at once if `playing`, and shows `observer`, by default the first, through
    `camera` if one is given. `size_px` fixes the (width, height) of each viewer. Widget callbacks
    may run on another thread, so they only `command` the loop. Once no page displays the view any
    more, it rests until one does again.
    """

    def __init__(
        self,
        sim: Simulation,
        camera: str | Entity | None = None,
        size_px: tuple[int, int] | None = None,
        playing: bool = True,
        observer: Observer | None = None,
    ) -> None:
        self.sim = errors.instance("sim", sim, Simulation)
        self.observer = sim.require(observer)
        self._size_px = None if size_px is None else checked_size(size_px)
        if camera is not None:
            self.observer.camera = camera
        super().__init__()
        for name in ("simkit", "mathjax_ignore", "tex2jax_ignore"):  # A name may hold dollars.
            self.add_class(name)
        self.controls = Controls(self.command)
        self.viewers: list[Viewer] = []
        self.viewer = self.add_viewer(self.observer)
        self.notice = widgets.HTML().add_class("simkit-notice")
        self.viewer.children += (self.notice,)
        self.viewer.link.charge_for(self)
        self.ghost = False  # Whether to draw the twin.
        # If set, it is called after every tick, and may pause. A pause clears it.
        self.after_tick: Callable[[], None] | None = None
        self.error: BaseException | None = None  # What last paused the loop.
        self.achieved_warp = 0.0
        self.frame: Drawing | None = None  # The last one built.
        self._warp, self._owed_ticks, self._playing = 1.0, 0.0, False
        self._stride = 1  # How many ticks to take at once.
        self._drawing_s = 0.0  # What the last turn spent on all but stepping.
        self._busy_s = 0.0  # And on everything.
        self._readouts_due_s = 0.0
        self._was_shown = False  # As a cell's output.
        self._commanded = threading.Event()
        self._wake = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        with suppress(RuntimeError):  # A script has no event loop: it calls `turn`.
            self._task = asyncio.get_running_loop().create_task(self._run())
        if playing:
            self.play()

    @property
    def playing(self) -> bool:
        """Of two views of one simulation, only the one that played last steps it."""
        return self._playing and self.sim.driver is self

    @property
    def clock_runs(self) -> bool:
        """Whether this view, or another of the same simulation, is playing."""
        return self.sim.driver is not None and self.sim.driver.playing

    def play_or_pause(self) -> None:
        """As the button. It pauses whichever view of the simulation is playing."""
        if self.clock_runs:
            self.sim.driver.pause()
        else:
            self.play()

    def play_button(self) -> widgets.Button:
        """A new button for `play_or_pause`."""
        return self.controls.keep(
            self.controls.button("", self.play_or_pause).add_class("simkit-play"),
            description=lambda: "Pause" if self.clock_runs else "Play",
            icon=lambda: "pause" if self.clock_runs else "play",
        )

    @property
    def warp(self) -> float:
        """Simulated seconds to each real one."""
        return self._warp

    @warp.setter
    def warp(self, warp: float) -> None:
        self._warp = errors.within("warp", warp, 0.01, MAX_WARP)
        self._owed_ticks %= 1

    def play(self) -> None:
        """Step in real time, times `warp`."""
        if self.closed:
            raise errors.SimkitError("this view is closed; open another with sk.drive(view.sim)")
        self._playing, self.sim.driver = True, self
        self.error, self.notice.value = None, ""

    def pause(self) -> None:
        """Stop stepping. The controls and the camera still work."""
        self._playing, self._owed_ticks, self.after_tick = False, 0.0, None

    def step(self) -> None:
        """Pause, and take one tick."""
        (self.sim.driver or self).pause()
        self.pause()
        self.sim.step()

    def close(self) -> None:
        """Stop the loop and free the widgets. The simulation stays usable."""
        if self.closed:
            return
        self.pause()
        if self.sim.driver is self:
            self.sim.driver = None
        self._free_meshes()
        if self._task is not None:
            self._task.cancel()
        super().close()

    def command(self, action: Callable[[], object]) -> None:
        """Have the loop call `action` soon, also while paused."""

        def guarded() -> None:
            try:
                action()
            except errors.SimkitError as refusal:  # A bad value is no reason to stop the train.
                self._complain(html.escape(str(refusal)))

        self.sim.queue(guarded)
        self._commanded.set()
        self._wake_the_loop()

    def add_viewer(self, observer: Observer) -> Viewer:
        """A new canvas, in which the loop draws what `observer` sees."""
        self.viewers.append(Viewer(observer, self._hear, self._size_px))
        return self.viewers[-1]

    def turn(self, elapsed_s: float = 0.0) -> None:
        """One turn of the loop: commands, the ticks that `elapsed_s` is worth, and the picture."""
        if self._commanded.is_set():
            self._commanded.clear()
            self._readouts_due_s = 0.0
        try:
            self.sim.catch_up()
            if self.playing:
                self._advance(elapsed_s)
            elif not self.clock_runs:
                self.observer.look_around(min(elapsed_s, _LONGEST_GAP_S))
            stepped_s = monotonic()
            self._draw()
            self._drawing_s = monotonic() - stepped_s
        except Exception as error:
            self._fail(error)

    def frame_for(self, viewer: Viewer, budget_s: float) -> Drawing:
        """Hook: what `viewer` is to show, with at most `budget_s` spent on new scenery."""
        self.frame = build_drawing(
            viewer.observer,
            viewer.aspect,
            technique=viewer.technique,
            ghost=self.ghost,
            budget_s=budget_s,
        )
        return self.frame

    def caption(self, viewer: Viewer) -> str:
        """Hook: the HTML that lies over the picture in `viewer`."""
        return verdict(viewer.observer, viewer.technique)

    def refresh(self) -> None:
        """Hook: update controls and captions. Five times a second, if the link allows."""
        self.controls.refresh()
        if self.frame is not None:  # Until then the caption is the progress message.
            for viewer in self.viewers:
                viewer.caption.value = self.caption(viewer)

    def handle(self, viewer: Viewer, event: Event) -> None:
        """Hook: an `event` of keys, pointer or wheel at `viewer`, on the loop's own thread."""
        inputs = viewer.observer.inputs
        if event["kind"] == "keys":
            inputs.keys = frozenset(event["held"])
        elif event["kind"] == "pointer":
            (x_px, y_px), (right_px, down_px) = inputs.drag_px, event["drag"]
            inputs.drag_px, viewer.pointer = (x_px + right_px, y_px + down_px), event["at"]
        elif event["kind"] == "error":
            self._fail(RuntimeError(f"the browser could not draw: {event['text']}"))

    def _hear(self, viewer: Viewer, event: Event) -> None:
        if event["kind"] in ("keys", "click", "error"):
            self.command(lambda: self.handle(viewer, event))
        elif event["kind"] in ("pointer", "wheel"):
            self.sim.queue(lambda: self.handle(viewer, event))
        elif event["kind"] == "size":
            viewer.width_px, viewer.height_px = event["width"], event["height"]
            viewer.pixel_ratio = event["ratio"]
        self._wake_the_loop()

    def _draw(self) -> None:
        """Readouts and frames, as far as the link has room for them."""
        # Asked first, or on a slow link the readouts would take all the room that comes free.
        link, ready = self._pump()[0], self._ready_viewers()
        answers_a_command = not self._readouts_due_s
        has_room = link.has_room_to_answer if answers_a_command else link.has_room
        if has_room and monotonic() >= self._readouts_due_s:
            self._readouts_due_s = monotonic() + _READOUT_S
            self.refresh()
        self._send_frames(ready)

    def _ready_viewers(self) -> list[Viewer]:
        """All that are in sight, or none: two pictures must show the same moment."""
        in_sight = [viewer for viewer in self.viewers if viewer.link.watched]
        return in_sight if all(viewer.link.ready for viewer in in_sight) else []

    def _send_frames(self, viewers: list[Viewer]) -> None:
        for viewer in viewers:
            viewer.observer.view_height_px = viewer.height_px * viewer.pixel_ratio
            viewer.link.show(self.frame_for(viewer, _MESH_BUDGET_S / len(self.viewers)))

    def _pump(self) -> list[FrameLink]:
        links = [viewer.link for viewer in self.viewers]
        for link in links:
            link.pump()
        return links

    @property
    def _abandoned(self) -> bool:
        links = self._pump()
        return any(link.abandoned for link in links) and not any(link.displayed for link in links)

    def _free_meshes(self) -> None:
        """Unless another view is playing for the same observer."""
        driver = self.sim.driver
        if driver in (self, None) or driver.observer is not self.observer:
            self.observer.release()
        self.frame = None

    def _advance(self, elapsed_s: float) -> None:
        """Take the ticks that are owed, in strides, until the turn's time is spent."""
        rate_hz = self._warp * self.sim.tick_hz
        owed = self._owed_ticks + min(elapsed_s, self._busy_s + _LONGEST_GAP_S) * rate_hz
        self._owed_ticks = min(owed, _MOST_OWED_S * rate_hz + 1)
        # At a high warp all the land in each frame is new. Stepping then gets as long as drawing.
        budget_s = min(max(_STEP_BUDGET_S, self._drawing_s), _LONGEST_GAP_S)
        deadline_s, before_s = perf_counter() + budget_s, self.sim.time_s
        while self._owed_ticks >= 1 and self.playing:
            ticks = 1 if self.after_tick else min(int(self._owed_ticks), self._stride)
            self._owed_ticks -= ticks
            start_s = perf_counter()
            self.sim.step(ticks)
            if self.after_tick:
                self.after_tick()
            # The next stride is a quarter of the budget, but grows only by what has been tried.
            fitting = ticks * _STEP_BUDGET_S / 4 / max(perf_counter() - start_s, 1e-9)
            self._stride = max(int(min(fitting, 4 * ticks)), 1)
            if perf_counter() > deadline_s:
                break
        # Averaged over about a second.
        stepped_s, share = self.sim.time_s - before_s, min(elapsed_s, 1.0)
        self.achieved_warp += stepped_s * share / max(elapsed_s, 1e-9) - self.achieved_warp * share

    def _fail(self, error: BaseException) -> None:
        self.pause()
        self.error = error
        summary = html.escape(f"Paused by {type(error).__name__}: {error}")
        detail = html.escape("".join(traceback.format_exception(error)))
        self._complain(f"<details><summary>{summary}</summary><pre>{detail}</pre></details>")

    def _complain(self, markup: str) -> None:
        self.notice.value = f'<div class="simkit-error">{markup}</div>'

    def _wake_the_loop(self) -> None:
        if self._task is not None and not self._task.done():
            self._task.get_loop().call_soon_threadsafe(self._wake.set)

    async def _open(self) -> None:
        """Mesh while the page loads, and draw before a first run compiles ticks and readouts."""
        build_drawing(self.observer, budget_s=_MESH_BUDGET_S)
        until_s = monotonic() + _OPENING_S
        while not all(link.ready for link in self._pump()) and monotonic() < until_s:
            await asyncio.sleep(0.005)
        self._send_frames(self._ready_viewers())
        while any(link.sending for link in self._pump()) and monotonic() < until_s:
            await asyncio.sleep(0.005)

    async def _run(self) -> None:
        SHOWS_PROGRESS.set(False)
        if self._was_shown:
            with suppress(Exception):  # The first turn meets it again, and reports it.
                await self._open()
        last_s = monotonic()
        while True:
            await asyncio.sleep(max(last_s + FRAME_S - monotonic(), 0.002))
            if self._abandoned:
                self._free_meshes()
                while self._abandoned:
                    await self._wake.wait()
                    self._wake.clear()
                last_s = monotonic()
            if not (self.clock_runs or self.observer.inputs.keys):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), _IDLE_S)
                last_s = monotonic()
            self._wake.clear()
            now_s = monotonic()
            self.turn(now_s - last_s)
            last_s, self._busy_s = now_s, monotonic() - now_s

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        self._was_shown = True
        if _IS_IPYWIDGETS_7:
            shown = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
            bundle = {"text/plain": repr(self), _WIDGET_VIEW: shown}
        else:
            bundle = super()._repr_mimebundle_(**options)
        return bundle | {"text/plain": f"{bundle['text/plain']}{_INSTEAD}"}

    if _IS_IPYWIDGETS_7:  # Its own way of displaying never asks for that bundle.

        def _ipython_display_(self) -> None:
            display(self._repr_mimebundle_(), raw=True)

    def __reduce__(self) -> Any:
        """A system may reach the world through a view. Its copy must reach only the copy."""
        return SimpleNamespace, (), {"sim": self.sim, "observer": self.observer}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.sim!r})"
