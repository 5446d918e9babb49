"""Ties widgets to values, so that each follows the other."""

from collections.abc import Callable
from typing import Any, TypeVar

import ipywidgets as widgets

W = TypeVar("W", bound=widgets.Widget)
Command = Callable[[Callable[[], object]], None]


class Controls:
    """A change of a widget becomes a command; `refresh` copies the values back to the widgets."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._bound: list[tuple[widgets.Widget, Callable[[], Any], Callable[[], Any] | None]] = []
        self._echo: widgets.Widget | None = None
        self._waiting = 0

    def bind(
        self,
        widget: W,
        read: Callable[[], Any],
        write: Callable[[Any], object],
        options: Callable[[], Any] | None = None,
    ) -> W:
        """`options`, for a selection, gives its choices, which may change."""

        def apply(value: Any) -> None:
            self._waiting -= 1
            write(value)

        def changed(change: Any) -> None:
            if self._echo is not widget:
                self._waiting += 1
                self._command(lambda: apply(change.new))

        self._bound.append((widget, read, options))
        self._copy(widget, read, options)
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
            for bound in self._bound:
                self._copy(*bound)

    def _copy(
        self, widget: widgets.Widget, read: Callable[[], Any], options: Callable[[], Any] | None
    ) -> None:
        self._echo = widget
        try:
            if options is not None and tuple(widget.options) != (choices := tuple(options())):
                widget.options = choices
            widget.value = read()
        finally:
            self._echo = None


def row(*children: widgets.Widget, name: str = "row") -> widgets.Box:
    """A box that the style sheet lays out, by the class `simkit-<name>`."""
    return widgets.Box(children).add_class(f"simkit-{name}")


def labelled(text: str, *children: widgets.Widget) -> widgets.Box:
    return row(widgets.Label(text), *children, name="field")
