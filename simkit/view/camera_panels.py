"""Panels for looking about: on foot, in flight, from above, and for the ghost."""

import math

import ipywidgets as widgets
import numpy as np

from simkit.common.wording import length
from simkit.draw.wording import speed
from simkit.scene import Boost, SpeedPickup
from simkit.scene.flying import pilot_of
from simkit.view.controls import bar, group, labelled, row
from simkit.view.link import Event
from simkit.view.panels import Panel
from simkit.view.readouts import Marker, table
from simkit.world import Observer
from simkit.world.cameras.overview import HOLDS, MIN_ZOOM
from simkit.world.cameras.roaming import FreeCamera, carrier_of, start_from
from simkit.world.cameras.walker import Walker

_MOVING_KEYS = {"KeyW", "KeyA", "KeyS", "KeyD", "KeyQ", "KeyE", "Space"}
_GHOST_COLOR = "#8fe3ff"
_GHOST_SHOWS_FROM_M = 0.5  # Any nearer, it hides inside what it shadows.


class Walking(Panel):
    """Shown on foot: the keys, and a way back to the train."""

    place, starts_hidden = "corner", True
    key_help = {"W A S D": "walk", "Space": "jump, on foot"}

    @staticmethod
    def suits(observer: Observer) -> object:
        return observer.world.having(Walker)

    def build(self) -> widgets.Widget:
        self._back = self.controls.button("Back to the train", self._rejoin)
        return bar(widgets.HTML("<b>W A S D</b> walk, <b>Space</b> jump"), self._back)

    def refresh(self) -> None:
        self.show(self.observer.camera.get(Walker))
        self.show(self.sim.trains, self._back)

    def _rejoin(self) -> None:
        if self.observer.camera.get(Walker):
            start_from(self.observer.camera, self.observer.train.cars.cars[0])


class Flying(Panel):
    """Shown while the focus can be flown: in place of a train's levers, or else as a card."""

    starts_hidden = True
    key_help = {"W A S D": "fly", "Q E": "sink, rise", "Shift": "go faster", "drag": "look round"}

    @property
    def place(self) -> str:  # type: ignore[override]
        return "corner" if self.sim.trains else "controls"

    def build(self) -> widgets.Widget:
        self._status = widgets.HTML()
        slower = self.controls.button("slower", lambda: self._scale_speed(0.5))
        faster = self.controls.button("faster", lambda: self._scale_speed(2))
        return row(self._status, group(slower, faster), name="flying")

    def refresh(self) -> None:
        pilot = pilot_of(self.observer.focus)
        self.show(pilot)
        if pilot is None:
            return
        entity, controller = pilot
        facts = {
            "W A S D Q E fly at": " ".join(speed(controller.speed_mps)),
            "with Shift": f"× {controller.shift_factor:g}",
        }
        if pickups := self.world.having(SpeedPickup).values():
            boost, taken = entity.get(Boost), sum(p.state != "waiting" for p in pickups)
            facts["boosts collected"] = f"{taken} of {len(pickups)}"
            facts["boost left"] = f"{boost.remaining_s:.1f} s" if boost else "none"
        self._status.value = table(facts, [facts.values()])

    def handle(self, event: Event) -> None:
        """Say why the keys that move do nothing, whenever they do nothing."""
        if event.get("pressed") not in _MOVING_KEYS:
            return
        moved = carrier_of(self.observer.camera) or carrier_of(self.observer.focus)
        if moved is None:
            self.mention(
                "To move about, choose the free camera" if self.observer.focused_train else ""
            )
        elif self.dashboard.playing or moved in self.world.having(FreeCamera):
            self.mention("")
        else:
            self.mention("Paused: press P or Play, and then you can move")

    def _scale_speed(self, factor: float) -> None:
        pilot = pilot_of(self.observer.focus)
        if pilot and 1e-3 <= pilot[1].speed_mps * factor <= 1e15:
            pilot[1].speed_mps *= factor
            if boost := pilot[0].get(Boost):
                boost.normal_speed_mps *= factor


class OverviewControls(Panel):
    """Which frame the overview is held in, and its zoom, which the wheel turns too."""

    place, starts_hidden = "corner", True
    key_help = {"wheel": "zoom"}

    def build(self) -> widgets.Widget:
        hold = widgets.ToggleButtons(options=[(f"{name} frame", name) for name in HOLDS])
        least = math.log2(MIN_ZOOM) if self.world.globe_in(self.observer.vantage.frame) else -1
        self._zoom = widgets.FloatLogSlider(base=2, min=least, max=4, step=0.1, readout=False)
        return bar(
            labelled("Hold", self.controls.attribute(hold, self.observer, "overview.hold")),
            labelled("Zoom", self.controls.attribute(self._zoom, self.observer, "overview.zoom")),
        )

    def refresh(self) -> None:
        self.show(self.observer.rig.looks_from_above)

    def handle(self, event: Event) -> None:
        if event["kind"] == "wheel" and self.observer.rig.looks_from_above:
            doublings = math.log2(self.observer.overview.zoom) - event["by"] / 3
            self.observer.overview.zoom = 2 ** min(max(doublings, self._zoom.min), self._zoom.max)


class Ghost(Panel):
    """Points to the ghost wherever it has got to, and calls it back."""

    place, starts_hidden = "bar", True

    def build(self) -> widgets.Widget:
        return self.controls.button(
            "Recall ghost",
            self.observer.recall_twins,
            tooltip="Put the ghost back on the truth, and let it drift again",
        )

    def refresh(self) -> None:
        self.show(self.dashboard.ghost and not self._away_m < _GHOST_SHOWS_FROM_M)

    def remarks(self) -> list[str]:
        if not self.dashboard.ghost or _GHOST_SHOWS_FROM_M <= self._away_m < math.inf:
            return []
        if not math.isfinite(self._away_m):
            return ["The ghost is nowhere: its position has overflowed"]
        return [f"The ghost is only {length(self._away_m)} from {self.observer.focus.name}"]

    def markers(self) -> list[Marker]:
        if not (self.dashboard.ghost and self._away_m >= _GHOST_SHOWS_FROM_M):
            return []
        gauges = self.observer.gauges
        error_m = gauges.error_of(gauges.twin)
        along = np.dot(error_m, gauges.in_box.direction) / self._away_m
        side = "ahead" if along > 0 else "behind"
        if abs(along) <= 0.7:  # More than 45° from the way.
            side = "off"
        text = f"ghost, {length(self._away_m)} {side}"
        return [Marker(text, gauges.in_box.position_m + error_m, _GHOST_COLOR, clings=True)]

    @property
    def _away_m(self) -> float:
        gauges = self.observer.gauges
        return math.hypot(*gauges.error_of(gauges.twin))
