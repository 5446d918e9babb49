"""The panels of a train: its levers, what lies ahead, jumps along the line, and its cargo."""

import html
import re
from functools import partial
from typing import Any

import ipywidgets as widgets

from simkit import physics
from simkit.common import errors
from simkit.common.wording import figures, length
from simkit.rail import Train
from simkit.rail.autopilot import ARRIVED_M, TOLERANCE_MPS
from simkit.view.controls import PRESETS_KM, bar, group, jump_buttons, labelled, lever, row, stack
from simkit.view.panels import Panel
from simkit.view.readouts import table
from simkit.world import Observer
from simkit.world.cargo import cargo_of

_KNOCK_MPS = 0.3  # Slower than this, a train only touches the buffers.
_AS_DRAWN = "as drawn"
_ENGINES = (_AS_DRAWN, "float32", "simbox", "cells", "continuous")  # Each has an origin of its own.


class TrainPanel(Panel):
    """A panel that needs a train."""

    @staticmethod
    def suits(observer: Observer) -> object:
        return observer.sim.trains


class Driving(TrainPanel):
    """The controls of the simulation's train, and why its autopilot is off."""

    place = "controls"
    key_help = {
        "↑ ↓": "throttle",
        "→ ←": "brake",
        "R": "reverser",
        "O": "autopilot",
        "X": "emergency brake",
    }

    def build(self) -> widgets.Widget:
        observer, controls = self.observer, self.controls
        self._by_hand: Train | None = None  # The train whose autopilot the user last ended.
        self._told = "", "", ""
        self.actions = {
            "ArrowUp": partial(self._nudge, "throttle", 0.25),
            "ArrowDown": partial(self._nudge, "throttle", -0.25),
            "ArrowRight": partial(self._nudge, "brake", 0.25),
            "ArrowLeft": partial(self._nudge, "brake", -0.25),
            "KeyR": lambda: self._set("reverser", -observer.train.reverser or 1),
            "KeyO": partial(self._toggle, "autopilot"),
            "KeyX": partial(self._toggle, "emergency"),
        }

        def bound(widget: widgets.Widget, name: str) -> widgets.Widget:
            return controls.bind(widget, partial(self._get, name), partial(self._set, name))

        def slider(name: str) -> widgets.Widget:
            widget = controls.keep(lever(), disabled=lambda: observer.train.autopilot)
            return labelled(name.title(), bound(widget, name))

        def switch(name: str, icon: str) -> widgets.Widget:
            widget = widgets.ToggleButton(description=name.title(), icon=icon)
            return bound(widget.add_class(f"simkit-{name}"), name)

        switches = group(switch("autopilot", "magic"), switch("emergency", "hand-paper-o"))
        ways = widgets.ToggleButtons(options=[("back", -1), ("off", 0), ("ahead", 1)])
        reverser = labelled("Reverser", bound(ways, "reverser"))
        self._ahead = widgets.HTML().add_class("simkit-ahead")
        chooser = controls.bind(
            widgets.Dropdown(),
            lambda: observer.train,
            partial(setattr, observer, "focus"),
            lambda: [(train.entity.name, train) for train in self.sim.trains],
        )
        self._chooser = labelled("Follow", chooser)
        self.show(False, self._chooser)
        return stack(
            row(slider("throttle"), switches, name="desk"),
            row(slider("brake"), reverser, self._ahead, name="desk"),
            self._chooser,
        )

    def refresh(self) -> None:
        train = self.observer.train
        self.show(len(self.sim.trains) > 1, self._chooser)
        if train.autopilot:
            self._by_hand = None
        news = _last_slip(train), _disengaged(train, train is self._by_hand), _collision(train)
        if news != self._told:
            fresh = [now for now, before in zip(news, self._told, strict=True) if now != before]
            self.mention(fresh[-1])
            self._told = news
        self._ahead.value = _outlook(train)

    def remarks(self) -> list[str]:
        return [_trouble(self.observer.train), *super().remarks()]

    def _get(self, control: str) -> Any:
        return getattr(self.observer.train, control)

    def _set(self, control: str, value: object) -> None:
        train = self.observer.train
        was_on, before = train.autopilot, train.throttle
        setattr(train, control, value)
        if was_on and not train.autopilot:
            self._by_hand = train
            if control == "throttle" and train.throttle > before:
                train.brake = 0.0  # It was the autopilot that put it on.

    def _nudge(self, name: str, by: float) -> None:
        self._set(name, min(max(self._get(name) + by, 0.0), 1.0))

    def _toggle(self, switch: str) -> None:
        self._set(switch, not self._get(switch))


class Jumps(TrainPanel):
    """Puts the train anywhere along its line."""

    place = "bar"
    key_help = {"0 to 6": "jump to km"}

    def build(self) -> widgets.Widget:
        self.actions = {f"Digit{n}": partial(self._jump, km) for n, km in enumerate(PRESETS_KM)}
        buttons = jump_buttons(self.controls, self.observer, self._jump)
        anywhere = widgets.Text(placeholder="any km", continuous_update=False)
        # Reading "" empties the field, so that the same distance can be entered twice.
        self.controls.bind(anywhere, str, self._jump_to_typed)
        return labelled("Jump to km", buttons, anywhere)

    def _jump(self, km: float) -> None:
        length_m = self.observer.train.track.length_m
        end_km = round(length_m / 1000, 3)
        if not 0 <= km <= end_km:
            raise errors.SimkitError(
                f"km {km:,.10g} is not on the line, which runs from km 0 to km {end_km:,.10g}"
            )
        self.observer.teleport(chainage_m=min(km * 1000, length_m))
        self.dashboard.notice.value = ""

    def _jump_to_typed(self, text: str) -> None:
        number = "".join(text.lower().split()).removesuffix("km")
        thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", number)  # Else a decimal comma.
        try:
            km = float(number.replace(",", "" if thousands else "."))
        except ValueError:
            raise errors.SimkitError(
                f"{errors.brief(text)} is not a distance; type kilometres, such as 2500 or 0.5"
            ) from None
        self._jump(km)


class CargoSwitch(TrainPanel):
    """Loads the train and looks at the load, or unloads it."""

    place = "tools"
    key_help = {"L": "cargo"}

    def build(self) -> widgets.Widget:
        self.actions = {"KeyL": lambda: self._load(not self._is_loaded())}
        tooltip = "Crates in a real physics engine"
        if not physics.available():
            tooltip = "Physics needs rapier3d, which is not installed"
        switch = widgets.ToggleButton(description="Cargo", icon="cubes", tooltip=tooltip)
        return self.controls.bind(switch, self._is_loaded, self._load)

    def _is_loaded(self) -> bool:
        return cargo_of(self.observer.train) is not None

    def _load(self, on: bool) -> None:
        observer = self.observer
        if on:
            deck = self.world.add_cargo(observer.train).deck
            observer.camera = next((e for e in deck.children if e.name == "cargo"), observer.camera)
        elif cargo := cargo_of(observer.train):
            cargo.remove()
            self.sim.catch_up()


class CargoCard(Panel):
    """False acceleration and slip, with the shift and without; the engine's technique; Restack."""

    place = "corner"
    key_help = {"K": "restack"}

    @staticmethod
    def suits(observer: Observer) -> object:
        return observer.sim.trains and cargo_of(observer.train)

    def build(self) -> widgets.Widget:
        sim, self.actions = self.sim, {"KeyK": self._restack}

        def engine() -> object:
            return sim.physics_technique or _AS_DRAWN

        chooser = self.controls.bind(
            widgets.Dropdown(tooltip="The engine's technique", layout={"width": "8em"}),
            engine,
            lambda new: setattr(sim, "physics_technique", None if new == _AS_DRAWN else new),
            # One that was set in code is on offer too, while it is in use.
            lambda: [(str(each), each) for each in dict.fromkeys([*_ENGINES, engine()])],
        )
        restack = self.controls.button("Restack", self._restack)
        self._table = widgets.HTML()
        return stack(self._table, bar(labelled("Physics", chooser), restack))

    def refresh(self) -> None:
        if cargo := cargo_of(self.observer.train):
            wears = cargo.wear, cargo.no_shift_wear
            self._table.value = table(
                ("cargo", self.sim.mechanics.technique.name, "no shift"),
                [
                    ("false accel.", *(f"{figures(wear.shake_mps2)} m/s²" for wear in wears)),
                    ("slip", *(length(wear.slip_m) for wear in wears)),
                    ("stack", *("stands" if wear.standing else "fallen" for wear in wears)),
                ],
            )

    def _restack(self) -> None:
        if cargo := cargo_of(self.observer.train):
            cargo.restack()


def _outlook(train: Train) -> str:
    """The speed limit of `train` as a sign, and its next stop."""
    # A station is not behind until the whole train has passed its mark, or another is nearer.
    nearby = train.track.station_after(train.chainage_m - train.stock.length_m), train.next_station
    station = min(
        filter(None, nearby), key=lambda s: abs(s.chainage_m - train.chainage_m), default=None
    )
    limit_mps = train.line_limit_mps
    left_m = (station.chainage_m if station else train.track.length_m) - train.chainage_m
    far = f"{left_m:,.0f} m" if left_m < 1000 else f"{left_m / 1000:,.1f} km"
    if left_m <= ARRIVED_M:
        far = "here" if left_m >= -2 * ARRIVED_M else f"{-left_m:,.0f} m past"
    name = html.escape(station.name) if station else "End of the line"
    return f'<b title="Speed limit, km/h">{limit_mps * 3.6:.0f}</b><span>{name}</span> {far}'


def _trouble(train: Train) -> str:
    """Whatever is wrong with the running of `train`, or nothing."""
    if (over_mps := abs(train.speed_mps) - train.limit_mps) > TOLERANCE_MPS:
        return f"Overspeed: {over_mps * 3.6:.1f} km/h too fast"
    if collision := _collision(train):
        return collision
    if train.throttle and not train.autopilot:
        if train.emergency:
            return "The emergency brake is on: press Emergency, or X"
        if train.brake:
            return "The brake is on: slide Brake to 0, or press ←"
        if not train.reverser:
            return "The reverser is off: choose ahead, or press R"
    if (train.throttle or train.autopilot) and train.stalled:  # A parked train is not asked.
        return "Stalled: too steep to start"
    return ""


def _last_slip(train: Train) -> str:
    """Where the autopilot last failed to keep to a limit, or to make a stop."""
    if not train.overspeeds:
        return ""
    last = train.overspeeds[-1]
    what = "Overspeed" if last.limit_mps else "Missed stop"
    return f"{what} at km {last.from_m / 1000:,.1f}: {last.speed_mps * 3.6:.0f} km/h"


def _disengaged(train: Train, by_hand: bool) -> str:
    control, who = train._disengaged_by, "you" if by_hand else "code"
    if not control or train.autopilot:
        return ""
    deeds = {"autopilot": "switched it off", "reset": "reset the train"}
    return f"Autopilot off: {who} {deeds.get(control, f'set the {control}')}"


def _collision(train: Train) -> str:
    impact_mps = train._impact_mps
    return f"Hit the buffers at {impact_mps * 3.6:.0f} km/h" if impact_mps > _KNOCK_MPS else ""
