"""The driver's controls: levers, autopilot and emergency brake, and what lies ahead."""

import html
from functools import partial

import ipywidgets as widgets

from simkit.rail import Train
from simkit.rail.autopilot import ARRIVED_M, TOLERANCE_MPS
from simkit.view.controls import labelled, row
from simkit.view.panels import TrainPanel


class Driving(TrainPanel):
    place = "controls"

    def build(self) -> widgets.Widget:
        sim, on_key = self.sim, self.dashboard.on_key
        on_key("ArrowUp", "↑ ↓", "throttle", partial(self._nudge, "throttle", 0.25))
        on_key("ArrowDown", "", "", partial(self._nudge, "throttle", -0.25))
        on_key("ArrowRight", "→ ←", "brake", partial(self._nudge, "brake", 0.25))
        on_key("ArrowLeft", "", "", partial(self._nudge, "brake", -0.25))
        on_key(
            "KeyR",
            "R",
            "reverser",
            lambda: setattr(sim.train, "reverser", -sim.train.reverser or 1),
        )
        on_key("KeyO", "O", "autopilot", partial(self._toggle, "autopilot"))
        on_key("KeyX", "X", "emergency brake", partial(self._toggle, "emergency"))

        self._levers = {name: self._lever(name) for name in ("throttle", "brake")}
        reverser = widgets.ToggleButtons(options=[("back", -1), ("off", 0), ("ahead", 1)])
        controls = self._levers | {"reverser": self._bound(reverser, "reverser")}
        rows = [
            labelled(name.title(), each).add_class(f"simkit-{name}")
            for name, each in controls.items()
        ]
        switches = [
            self._bound(widgets.ToggleButton(description=name.title(), icon=icon), name).add_class(
                f"simkit-{name}"
            )
            for name, icon in (("autopilot", "magic"), ("emergency", "hand-paper-o"))
        ]
        self._ahead = widgets.HTML().add_class("simkit-ahead")
        chooser = self.controls.bind(
            widgets.Dropdown(),
            lambda: sim.train,
            lambda train: setattr(sim, "focus", train),
            lambda: [(train.entity.name, train) for train in sim.trains],
        )
        self._chooser = labelled("Follow", chooser)
        switch_row = row(*switches, name="group").add_class("simkit-switches")
        return row(*rows, switch_row, self._ahead, self._chooser, name="stack")

    def refresh(self) -> None:
        self._chooser.layout.display = None if len(self.sim.trains) > 1 else "none"
        self._ahead.value = outlook(self.sim.train)
        for lever in self._levers.values():
            lever.disabled = self.sim.train.autopilot

    def _lever(self, name: str) -> widgets.FloatSlider:
        return self._bound(widgets.FloatSlider(max=1, step=0.01, readout_format=".0%"), name)

    def _bound(self, widget: widgets.Widget, name: str) -> widgets.Widget:
        return self.controls.attribute(widget, lambda: self.sim.train, name)

    def _nudge(self, lever: str, by: float) -> None:
        setattr(self.sim.train, lever, min(max(getattr(self.sim.train, lever) + by, 0.0), 1.0))

    def _toggle(self, switch: str) -> None:
        setattr(self.sim.train, switch, not getattr(self.sim.train, switch))


def outlook(train: Train) -> str:
    """The limit as a sign; beside it the next stop, and below that whatever is wrong."""
    station, limit_mps = train.next_station, train.limit_mps
    left_m = (station.chainage_m if station else train.track.length_m) - train.chainage_m
    far = f"{left_m:,.0f} m" if left_m < 1000 else f"{left_m / 1000:,.1f} km"
    far = "here" if left_m <= ARRIVED_M else far
    name = html.escape(station.name) if station else "End of the line"
    over_mps, trouble = abs(train.speed_mps) - limit_mps, ""
    if over_mps > TOLERANCE_MPS:
        trouble = f"Overspeed: {over_mps * 3.6:.1f} km/h too fast"
    elif train.stalled:
        trouble = "Stalled: too steep to start"
    elif train.overspeeds:
        last = train.overspeeds[-1]
        what = "Overspeed" if last.limit_mps else "Missed stop"
        trouble = f"{what} at km {last.from_m / 1000:,.1f}: {last.speed_mps * 3.6:.0f} km/h"
    return (
        f'<b title="Speed limit, km/h">{limit_mps * 3.6:.0f}</b>'
        '<div class="tex2jax_ignore mathjax_ignore">'  # A name may hold dollar signs.
        f"<p><span>{name}</span><span>{far}</span></p><strong>{trouble}</strong></div>"
    )
