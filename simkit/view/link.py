"""The frame link: carries each Drawing to the browser whole, and input back.

Sent as separate traits, a shifted world could be drawn before its shifted camera arrived. A packet
that does not fit the window goes in parts, and the browser draws nothing of it until the last.

A slow tab or a slow network costs frames, and never latency: `Pace` follows what the browser can
draw, and `Window` what the network can carry. The browser answers three times a second, unless it
is asked to hurry. An answer for every frame would cost a third of the frame rate, because each one
makes JupyterLab repaint its Busy light.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from time import monotonic
from typing import Any

import anywidget
import ipywidgets as widgets
import numpy as np
import pythreejs
import traitlets

from simkit.draw.packets import Packer, deflated
from simkit.space import Technique
from simkit.view.lifetime import widgets_within
from simkit.world import Drawing, Observer

Event = dict[str, Any]

FRAME_S, _SLOWEST_FRAME_S = 1 / 60, 0.15
_ENVELOPE_BYTES = 800  # What Jupyter wraps around each message.
_LEAST_PART_BYTES = 4000  # A smaller part would be mostly envelope.
_MOST_UNMARKED_BYTES = 6000  # Then readouts alone get a message that the browser will answer.
_OVERDRAFT_BYTES = 12_000  # Enough for one set of readouts.
_LEAST_WINDOW_BYTES, _MOST_WINDOW_BYTES = 24_000, 4_000_000
_QUEUE_S = 0.4  # How long a full window takes to arrive, and so how long a click may wait.
_PATIENCE_S = 1.0  # Before a silent browser is first probed.
_PROBES_UNTIL_LOST = 14  # About a minute.
_PACKAGE = files("simkit")


def script(*paths: str) -> str:
    """The JavaScript at `paths` in the package, as one module for anywidget."""
    paths = "view/static/busy_page.js", *paths
    return "\n".join(_PACKAGE.joinpath(path).read_text("utf-8") for path in paths)


class Viewer(widgets.Box):
    """A canvas for what `observer` sees. It fills its place, or is `size_px` (width, height).

    `on_event` hears what the browser reports, perhaps on another thread. By "kind": "keys" (held,
    pressed), "pointer" (at, drag), "click" (at, shift), "wheel" (by, in notches; positive is
    towards the user), "size" (width, height, ratio), "error" (text), and the link's own.
    """

    def __init__(
        self,
        observer: Observer,
        on_event: Callable[["Viewer", Event], None],
        size_px: tuple[int, int] | None,
    ) -> None:
        self.observer = observer
        self.technique: Technique | None = None  # To draw by, if not the observer's own.
        self.width_px, self.height_px = size_px or (800, 450)
        self.pixel_ratio = 1.0  # The screen's own pixels to each of those.
        self.pointer: tuple[float, float] | None = None  # From -1 to 1, while it is over the view.

        # pythreejs does not export three.js's classes, so the browser gets one object of each.
        point = pythreejs.BufferAttribute(np.zeros((3, 3), np.float32))
        shape = pythreejs.BufferGeometry(attributes={"position": point})
        texture = pythreejs.DataTexture(np.zeros((1, 1, 4), np.uint8))
        self.hidden_parts = [pythreejs.Mesh(shape, pythreejs.ShaderMaterial()), texture]
        # Its camera stays at rest: the shaders get their matrices from the frames.
        renderer = pythreejs.Renderer(
            scene=pythreejs.Scene(background=None),
            camera=pythreejs.PerspectiveCamera(),
            width=self.width_px,
            height=self.height_px,
        )
        three_ids = [each.model_id for each in (renderer, *self.hidden_parts)]
        self.link = FrameLink(
            partial(on_event, self), three_ids=three_ids, fixed_size=bool(size_px)
        )
        self.caption = widgets.HTML(
            '<div class="simkit-progress">Building the world…<br>'
            "<small>The first run also compiles, and takes longer.</small></div>"
        ).add_class("simkit-caption")
        super().__init__([renderer, self.link, self.caption])
        self.add_class("simkit-viewer")
        if size_px:
            self.layout.width, self.layout.height = (f"{side}px" for side in size_px)

    @property
    def aspect(self) -> float:
        """Width over height."""
        return self.width_px / self.height_px


class FrameLink(anywidget.AnyWidget):
    """The kernel's end. `on_event` hears what the browser reports, perhaps on another thread.

    Until a browser says hello there is nobody to wait for, and whatever is shown goes out at once.
    """

    _esm = script("draw/painter.js", "view/static/input.js", "view/static/link.js")
    _css = (_PACKAGE / "view/static/simkit.css").read_text("utf-8")
    three_ids = traitlets.List(traitlets.Unicode()).tag(sync=True)  # Renderer, mesh and texture.
    fixed_size = traitlets.Bool().tag(sync=True)

    def __init__(self, on_event: Callable[[Event], None], **traits: Any) -> None:
        super().__init__(**traits)
        self.watched = False  # Whether a browser has the view on screen.
        self.window = Window()
        self._on_event = on_event
        self._heard: deque[Event] = deque()
        self._pages: dict[str, bool] | None = None  # Those that display it: is it on screen there?
        self._marked = 0  # `window.sent` after our last message.
        self._messages = 0  # They are numbered, so that the browser notices a gap.
        self._forget()
        self.on_msg(self._receive)

    def _forget(self) -> None:
        self._packer, self._pace = Packer(), Pace()
        self._outbox: deque[memoryview] = deque()

    @property
    def displayed(self) -> bool:
        """Whether a page that still answers holds the view, on screen or off."""
        return bool(self._pages) and not self.window.lost

    @property
    def abandoned(self) -> bool:
        """Whether the view was displayed, and no longer is."""
        return self._pages is not None and not self.displayed

    @property
    def has_room(self) -> bool:
        """Whether the network would take more now, be it a frame or readouts."""
        return not self._pages or self.window.room(monotonic()) >= _LEAST_PART_BYTES

    @property
    def has_room_to_answer(self) -> bool:
        """The same for the readouts that answer a click, which may overdraw the window a little."""
        window = self.window
        return self.has_room or window.in_flight < window.size(monotonic()) + _OVERDRAFT_BYTES

    @property
    def sending(self) -> bool:
        """Whether parts of a frame are still waiting for room."""
        return bool(self._outbox)

    @property
    def ready(self) -> bool:
        """Whether the browser would take another frame now."""
        free = self.has_room and not self.sending
        return self.watched and free and self._pace.allows(monotonic())

    def show(self, frame: Drawing) -> None:
        """Send what differs between `frame` and the last one, with any meshes that are new."""
        try:
            packet = self._packer.pack(frame)
        except BaseException:  # The packer may believe that the browser has what never left.
            self._start_afresh()
            raise
        if packet is not None:
            self._pace.sent(monotonic())
            self._outbox.append(memoryview(deflated(packet)))
            self._send_parts()

    def pump(self) -> None:
        """Take in the browser's answers, and send what was waiting for them. Call it often."""
        while self._heard:
            self._take_in(self._heard.popleft())
        self._send_parts()
        if self._pages and self.window.probe(monotonic()):
            self._post(hurry=True)
        elif self._pages and self.window.sent - self._marked > _MOST_UNMARKED_BYTES:
            self._post()

    def charge_for(self, root: widgets.Widget) -> None:
        """Count against the window what the widgets in `root` send, and those that join them."""
        for widget in widgets_within(root):
            widget.observe(self._charge)  # Observing twice is observing once.

    def _charge(self, change: Any) -> None:
        if change.name in change.owner.keys:
            self.window.spend(_ENVELOPE_BYTES + self._rough_bytes(change.new), monotonic())

    def _rough_bytes(self, value: Any) -> int:
        if isinstance(value, widgets.Widget):
            self.charge_for(value)
        elif isinstance(value, list | tuple):
            return sum(map(self._rough_bytes, value))
        return len(value) if isinstance(value, str) else getattr(value, "nbytes", 20)

    def _send_parts(self) -> None:
        while self._outbox and self.has_room:
            packet = self._outbox.popleft()
            room = self.window.room(monotonic()) if self._pages else len(packet)
            if len(packet) > room:
                self._outbox.appendleft(packet[room:])
            self._post(packet[:room], whole=len(packet) <= room)

    def _post(self, part: memoryview | None = None, **flags: bool) -> None:
        window, now_s = self.window, monotonic()
        window.spend(_ENVELOPE_BYTES + len(part or b""), now_s)
        self._marked, self._messages = window.sent, self._messages + 1
        hurry = window.room(now_s) < window.size(now_s) / 3
        content = {"n": self._messages, "sent": window.sent, "hurry": hurry, **flags}
        self.send(content, [part] if part else [])

    def _start_afresh(self) -> None:
        """Have every page drop what it holds, and say again whether it is watching."""
        self._forget()
        self._post(fresh=True)

    def _receive(self, _: Any, event: Event, buffers: Any) -> None:
        if event["kind"] in ("hello", "answer", "watched", "goodbye"):
            self._heard.append(event | {"at_s": monotonic()})
        elif self.window.lost:  # It lives after all.
            self._heard.append({"kind": "hello", "page": event["page"]})
        self._on_event(event)

    def _take_in(self, event: Event) -> None:
        if event["kind"] == "answer":
            self.window.answered(event["arrived"], event["at_s"])
            if event["drawn"]:
                self._pace.answered(event["skipped"])
            return
        pages = self._pages = self._pages or {}
        if event["kind"] == "watched":
            pages[event["page"]] = event["watched"]
        elif event["kind"] == "goodbye":
            pages.pop(event["page"], None)
        else:  # A page that is new, or that missed a message, has none of our meshes.
            pages = self._pages = {event["page"]: False}
            self.window = Window(self.window.sent)
            self._start_afresh()
        self.watched = any(pages.values())
        if not pages:
            self._forget()

    def close(self) -> None:
        """Free all that is remembered of the last frame."""
        self.watched = False
        self._pages = None
        self._forget()
        super().close()


class Pace:
    """The interval between frames. The browser draws only the newest, and counts the others."""

    def __init__(self) -> None:
        self.interval_s = 1 / 30
        self._due_s = 0.0

    def allows(self, now_s: float) -> bool:
        """Whether a frame is due at `now_s`, on a steady clock."""
        return now_s >= self._due_s

    def sent(self, now_s: float) -> None:
        """A frame went out at `now_s`."""
        # A little lateness is made up, because the loop only looks now and then.
        self._due_s = max(self._due_s, now_s - FRAME_S) + self.interval_s

    def answered(self, skipped: int) -> None:
        """Since its last answer, the browser had no time to draw `skipped` frames."""
        # It speeds up until frames are skipped, and then slows down the more, the more they were.
        factor = 0.85 if not skipped else min(1 + 0.06 * skipped, 1.5)
        self.interval_s = min(max(self.interval_s * factor, FRAME_S), _SLOWEST_FRAME_S)


class Window:
    """Bounds the bytes that are sent and not yet answered, by what lately arrived.

    A kernel's messages arrive in order, so an answer to one of ours also vouches for every readout
    and chart that went before it. Bytes are counted on from `start`.
    """

    def __init__(self, start: int = 0) -> None:
        self.sent = self.arrived = start
        self._arrivals: deque[tuple[float, int]] = deque()  # When, and how many bytes.
        self._silent_since_s = self._probed_s = 0.0
        self._probes = 0

    @property
    def in_flight(self) -> int:
        """How many bytes are sent and not yet answered."""
        return self.sent - self.arrived

    @property
    def lost(self) -> bool:
        """Whether the browser has ignored so many probes that it must be gone."""
        return self._probes >= _PROBES_UNTIL_LOST

    def size(self, now_s: float) -> int:
        """How many bytes may be in flight at `now_s`, going by what arrived in the last second."""
        while self._arrivals and self._arrivals[0][0] < now_s - 1:
            self._arrivals.popleft()
        bytes_per_s = sum(count for _, count in self._arrivals)
        return min(max(int(bytes_per_s * _QUEUE_S), _LEAST_WINDOW_BYTES), _MOST_WINDOW_BYTES)

    def room(self, now_s: float) -> int:
        """How many more bytes may go at `now_s`."""
        return max(self.size(now_s) - self.in_flight, 0)

    def spend(self, count: int, now_s: float) -> None:
        """`count` bytes went out at `now_s`."""
        if not self.in_flight:
            self._silent_since_s = now_s
        self.sent += count

    def answered(self, arrived: int, now_s: float) -> None:
        """At `now_s` the browser says that it has the first `arrived` bytes."""
        if self.arrived < arrived <= self.sent:
            self._arrivals.append((now_s, arrived - self.arrived))
            self.arrived = arrived
        self._silent_since_s, self._probes = now_s, 0

    def probe(self, now_s: float) -> bool:
        """Whether to ask a silent browser for an answer at `now_s`. They grow rarer, and end."""
        wait_s = max(_PATIENCE_S, (now_s - self._silent_since_s) / 4)
        since_s = max(self._silent_since_s, self._probed_s)
        if self.lost or not self.in_flight or now_s < since_s + wait_s:
            return False
        self._probed_s, self._probes = now_s, self._probes + 1
        return True
