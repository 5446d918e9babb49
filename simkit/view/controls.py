"""Ties widgets to values, so that each follows the other."""

import threading
from collections.abc import Callable
from functools import cached_property, partial, reduce
from operator import attrgetter
from typing import Any, TypeVar

import anywidget
import ipywidgets as widgets
import traitlets

from simkit.space import TECHNIQUES
from simkit.view.link import script
from simkit.world import Observer

W = TypeVar("W", bound=widgets.Widget)
Action = Callable[[], object]

PRESETS_KM = (0, 1, 10, 100, 1_000, 5_000, 10_000)  # Where the views offer to jump.
_NOTHING = object()
_ONE_CLICK = ("float32", "simbox", "camera-relative")
_MORE = "more…"


class EchoGuard(anywidget.AnyWidget):
    """Lets only the user's hand change `controls`, and any that are added, from the browser.

    A slider rounds each value that it is shown to a step, and echoes that as a change, at any time
    later. The kernel cannot tell this from a hand, but the browser can, and marks the hand's.
    The guard need not be displayed, and closes with its controls.
    """

    _esm = script("view/static/echo_guard.js")
    control_ids = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def guard(self, control: widgets.Widget) -> None:
        """From now on, `control` ignores whatever the browser sends without the mark."""
        set_state = control.set_state

        def set_if_by_hand(state: dict[str, Any]) -> None:
            if "by_hand" in state:
                set_state(state)

        control.set_state = set_if_by_hand
        control.add_class("simkit-guarded")
        control.hidden_parts = [*getattr(control, "hidden_parts", ()), self]
        self.control_ids = [*self.control_ids, control.model_id]


class Controls:
    """A change of a widget goes to `command`; `refresh` copies the values back to the widgets.

    A change is one made by the user's hand or by assigning `widget.value`, and never one shown.
    """

    def __init__(self, command: Callable[[Action], None]) -> None:
        self._command = command
        self._updates: list[Action] = []
        self._waiting: set[Action] = set()  # Changes that the loop has not yet made.

    @cached_property
    def _guard(self) -> EchoGuard:
        return EchoGuard()

    def bind(
        self,
        widget: W,
        read: Callable[[], Any],
        write: Callable[[Any], object],
        options: Callable[[], Any] | None = None,
    ) -> W:
        """Have `widget` show `read()`, and call `write(value)` when it is changed.

        `options`, for a selection, gives its choices, which may change.
        """
        shown: Any = _NOTHING
        showing_thread: int | None = None

        def show() -> None:
            nonlocal shown, showing_thread
            showing_thread = threading.get_ident()
            try:
                if options and tuple(widget.options) != (choices := tuple(options())):
                    widget.options, shown = choices, _NOTHING
                if (value := read()) != shown:
                    widget.value = shown = value
            finally:
                showing_thread = None

        def changed(change: Any) -> None:
            def apply() -> None:
                nonlocal shown
                self._waiting.discard(apply)
                shown = _NOTHING
                write(change.new)

            if showing_thread != threading.get_ident():
                self._waiting.add(apply)
                self._command(apply)

        show()
        self._updates.append(show)
        self._guard.guard(widget)
        widget.observe(changed, "value")
        return widget

    def attribute(self, widget: W, owner: object, path: str) -> W:
        """Bind `widget` to an attribute of `owner`, or of what it holds at the time.

        With the `path` "train.throttle", the widget stays true when the train is another.
        """
        *way, name = path.split(".")
        return self.bind(
            widget,
            partial(attrgetter(path), owner),
            lambda new: setattr(reduce(getattr, way, owner), name, new),
        )

    def keep(self, widget: W, **traits: Action) -> W:
        """Keep each of the `traits` of `widget` at what its function returns."""

        def show() -> None:
            for name, read in traits.items():
                setattr(widget, name, read())

        show()
        self._updates.append(show)
        return widget

    def button(self, text: str, action: Action, **traits: Any) -> widgets.Button:
        """A button with `text` and any further `traits`, whose click commands `action()`."""
        button = widgets.Button(description=text, **traits)
        button.on_click(lambda _: self._command(action))
        return button

    def refresh(self) -> None:
        """Show every value as it is now."""
        if not self._waiting:  # Or a slider would be pulled back from under the user's hand.
            for update in self._updates:
                update()


def row(*children: widgets.Widget, name: str = "row") -> widgets.Box:
    """A box of `children` that the style sheet lays out, by the class `simkit-<name>`."""
    return widgets.Box(children, _dom_classes=[f"simkit-{name}"])


def bar(*children: widgets.Widget) -> widgets.Box:
    """`children` spread along a row, which wraps."""
    return row(*children, name="bar")


def group(*buttons: widgets.Widget) -> widgets.Box:
    """`buttons` that touch."""
    return row(*buttons, name="group")


def stack(*children: widgets.Widget) -> widgets.Box:
    """`children` one above the other."""
    return row(*children, name="stack")


def lever() -> widgets.FloatSlider:
    """A slider for a throttle or a brake."""
    return widgets.FloatSlider(max=1, step=0.01, readout_format=".0%")


def labelled(text: str, *children: widgets.Widget) -> widgets.Box:
    """`children` in a row, after the label `text`. Its first word is also the row's class."""
    field = row(widgets.Label(text), *children, name="field")
    return field.add_class(f"simkit-{text.split()[0].lower()}")


def jump_buttons(
    controls: Controls, observer: Observer, jump_to_km: Callable[[float], object]
) -> widgets.Box:
    """A button for each of the usual distances. Those beyond the line of `observer` are grey."""
    end_km = observer.train.track.length_m / 1000
    return group(
        *(
            controls.button(f"{km:,}", partial(jump_to_km, km), disabled=km > end_km)
            for km in PRESETS_KM
        )
    )


def camera_names(observer: Observer) -> list[str]:
    """The cameras that `observer` can choose, the present one included."""
    return list(dict.fromkeys([*observer.cameras, observer.camera.name]))


def camera_picker(controls: Controls, observer: Observer, widget: widgets.Widget) -> widgets.Box:
    """Have the selection `widget` choose the camera of `observer`."""
    choose, names = partial(setattr, observer, "camera"), partial(camera_names, observer)
    return labelled("Camera", controls.bind(widget, lambda: observer.camera.name, choose, names))


class TechniquePicker(widgets.Box):
    """Chooses `owner.technique`: three buttons, and a list of all others that can be drawn."""

    def __init__(self, controls: Controls, owner: Any) -> None:
        self._owner = owner
        self._known = {name: TECHNIQUES[name] for name in (*_ONE_CLICK, *TECHNIQUES)}
        buttons = controls.bind(
            widgets.ToggleButtons(options=_ONE_CLICK),
            lambda: owner.technique.name if owner.technique.name in _ONE_CLICK else None,
            self.choose,
        )
        others = controls.bind(
            widgets.Dropdown(layout={"width": "76px"}),
            lambda: _MORE if owner.technique.name in _ONE_CLICK else owner.technique.name,
            self.choose,
            lambda: [_MORE, *self.names()[len(_ONE_CLICK) :]],
        )
        super().__init__([buttons, others])
        self.add_class("simkit-group")

    def names(self) -> list[str]:
        """The techniques on offer."""
        now = self._owner.technique
        self._known[now.name] = now  # The user's own stays on offer.
        return [name for name, each in self._known.items() if each.drawable or each is now]

    def choose(self, name: str | None) -> None:
        """Change to the technique called `name`, if there is one."""
        if name in self._known:
            self._owner.technique = self._known[name]
