"""Ends a live view when its cell runs again, and frees every widget that it made."""

import gc
import itertools
import sys
import uuid
from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
from IPython.core.getipython import get_ipython

_KEPT = 3  # As many as `_`, `__` and `___` hold anyway.


class CellView(widgets.VBox):
    """A box that closes, with all that it holds, just before the cell that made it runs again.

    Its id comes from the cell's. A reload shows the notebook as it was last saved, and an output
    that was saved from an earlier run then finds the view that is alive now.
    """

    _open_ids: set[str] = set()
    closed = True  # Until it is made, and again after `close`.
    was_reloaded = False  # Whether its cell was run again from another page than the first.

    def __init__(self, children: Sequence[widgets.Widget] = ()) -> None:
        self._made_by = _Request()
        cell = self._made_by.cell_id or uuid.uuid4()
        ids = (uuid.uuid5(uuid.NAMESPACE_OID, f"{cell} {n}").hex for n in itertools.count())
        self._own_id = next(each for each in ids if each not in self._open_ids)
        super().__init__(children, model_id=self._own_id)
        self._open_ids.add(self._own_id)
        self.closed = False
        self.shell: Any = get_ipython()
        if self.shell:
            self.shell.events.register("pre_run_cell", self._before_cell)

    def _before_cell(self, _: object) -> None:
        now, then = _Request(), self._made_by
        # The console and some editors send no cell id; there the same code counts as the same cell.
        if then.code and (now.cell_id or now.code) == (then.cell_id or then.code):
            self.was_reloaded = now.page != then.page
            self.close()

    def close(self) -> None:
        """Free the widgets."""
        if self.closed:
            return
        self.closed = True
        self._open_ids.discard(self._own_id)
        if self.shell:
            self.shell.events.unregister("pre_run_cell", self._before_cell)
        for widget in widgets_within(self):
            widget.close()
        super().close()
        _forget_old_results()


class _Request:
    """What the kernel is running now: which cell, its code, and the page that asked. Or Nones."""

    def __init__(self) -> None:
        kernel = getattr(get_ipython(), "kernel", None)
        message = kernel.get_parent() if kernel else {}
        self.cell_id = message.get("metadata", {}).get("cellId")
        self.code = message.get("content", {}).get("code")
        self.page = message.get("header", {}).get("session")


def _forget_old_results() -> None:
    """Drop from IPython's `Out` the views that are closed, but for the last few.

    A view that ends a cell stays there for ever, and with it a whole world for each run.
    """
    shell: Any = None if sys.is_finalizing() else get_ipython()  # Which imports.
    results = shell.user_ns.get("_oh", {}) if shell else {}
    spent = [n for n, r in results.items() if isinstance(r, CellView) and r.closed][:-_KEPT]
    if spent:
        gc.collect()  # Those dropped before. Python would let a dozen worlds pile up first.
    for number in spent:
        result = results.pop(number)
        for names in (shell.user_ns, shell.user_ns_hidden):
            if names.get(f"_{number}") is result:
                del names[f"_{number}"]


def widgets_within(root: widgets.Widget) -> list[widgets.Widget]:
    """`root`, and all that its traits and its `hidden_parts` lead to.

    ipywidgets keeps an unclosed widget for ever, and `close()` does not recurse.
    """
    found: dict[int, widgets.Widget] = {}
    pending: list[Any] = [root]
    while pending:
        item = pending.pop()
        if isinstance(item, widgets.Widget) and id(item) not in found:
            found[id(item)] = item
            pending += [*item._trait_values.values(), *getattr(item, "hidden_parts", ())]
        elif isinstance(item, list | tuple):
            pending += item
        elif isinstance(item, dict):
            pending += item.values()
    return list(found.values())
