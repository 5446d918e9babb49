"""The dashboard's tab for a line that came from a file: what loading it changed."""

from typing import TYPE_CHECKING

import ipywidgets as widgets

from simkit.rail import Route
from simkit.view.panels import Panel

if TYPE_CHECKING:
    from simkit.view.dashboard import Dashboard


class RouteReport(Panel):
    title = "Route"

    @staticmethod
    def suits(dashboard: "Dashboard") -> bool:
        return any(isinstance(train.track, Route) for train in dashboard.sim.trains)

    def build(self) -> widgets.Widget:
        return widgets.HTML().add_class("simkit-report")

    def refresh(self) -> None:
        track = self.sim.train.track
        self.widget.value = track.report._repr_html_() if isinstance(track, Route) else ""
