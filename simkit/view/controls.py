"""Ties widgets to values, so that each follows the other."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

import ipywidgets as widgets

W = TypeVar("W", bound=widgets.Widget)
Command = Callable[[Callable[[], object]], None]
_ECHO_S = 2.0  # How late the browser may send a slider's value back.
_NOTHING = object()
_SLIDERS = (widgets.FloatSlider, widgets.FloatLogSlider)


class _Binding:
    """Shows a value in a widget, and tells the user's changes from echoes of that."""

    def __init__(
        self, widget: widgets.Widget, read: Callable[[], Any], options: Callable[[], Any] | None
    ) -> None:
        self._widget, self._read, self._options = widget, read, options
        self._shown: Any = _NOTHING
        self._sent: deque[tuple[float, Any]] = deque(maxlen=16)  # When, and what.
        self._showing = False

    def show(self) -> None:
        widget, self._showing = self._widget, True
        try:
            if self._options and tuple(widget.options) != (choices := tuple(self._options())):
                widget.options, self._shown = choices, _NOTHING
            if (value := self._read()) != self._shown:
                moves = widget.value != value
                widget.value = self._shown = value
                if moves:
                    self._sent.append((time.monotonic(), widget.value))
        finally:
            self._showing = False

    def is_from_user(self, new: Any) -> bool:
        """The browser rounds each value of a slider to a step, and sends it back as a change."""
        if self._showing or self._is_rounded(new, self._shown):
            return False
        self._shown, since_s = _NOTHING, time.monotonic() - _ECHO_S
        return not any(
            at_s > since_s and new != sent and self._is_rounded(new, sent)
            for at_s, sent in tuple(self._sent)
        )

    def _is_rounded(self, new: Any, value: Any) -> bool:
        slider = self._widget
        if value is _NOTHING or not isinstance(slider, _SLIDERS):
            return False
        if isinstance(slider, widgets.FloatLogSlider):
            return value > 0 and abs(math.log(new / value, slider.base)) <= 0.501 * slider.step
        return abs(new - value) <= 0.501 * slider.step


class Controls:
    """A change of a widget becomes a command; `refresh` copies the values back to the widgets."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._bindings: list[_Binding] = []
        self._waiting = 0

    def bind(
        self,
        widget: W,
        read: Callable[[], Any],
        write: Callable[[Any], object] | None = None,
        options: Callable[[], Any] | None = None,
    ) -> W:
        """`options`, for a selection, gives its choices, which may change."""
        binding = _Binding(widget, read, options)

        def apply(value: Any) -> None:
            self._waiting -= 1
            if write:
                write(value)

        def changed(change: Any) -> None:
            if binding.is_from_user(change.new):
                self._waiting += 1
                self._command(lambda: apply(change.new))

        self._bindings.append(binding)
        binding.show()
        widget.observe(changed, "value")
        return widget

    def attribute(
        self,
        widget: W,
        owner: Callable[[], Any],
        name: str,
        options: Callable[[], Any] | None = None,
    ) -> W:
        """Bind to `owner().name`."""
        return self.bind(
            widget, lambda: getattr(owner(), name), lambda new: setattr(owner(), name, new), options
        )

    def button(self, action: Callable[[], object], **traits: Any) -> widgets.Button:
        button = widgets.Button(**traits)
        button.on_click(lambda _: self._command(action))
        return button

    def refresh(self) -> None:
        if not self._waiting:  # Or a slider would be pulled back from under the user's hand.
            for binding in self._bindings:
                binding.show()


def row(*children: widgets.Widget, name: str = "row") -> widgets.Box:
    """A box that the style sheet lays out, by the class `simkit-<name>`."""
    return widgets.Box(children).add_class(f"simkit-{name}")


def labelled(text: str, *children: widgets.Widget) -> widgets.Box:
    return row(widgets.Label(text), *children, name="field")
