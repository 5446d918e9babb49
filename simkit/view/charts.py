"""The dashboard's live charts: error against distance, and a map of the box's trail."""

from collections.abc import Sequence
from typing import Any

import bqplot
import numpy as np

from simkit.space.transforms import Floats
from simkit.world import Simulation
from simkit.world.shifts import FOLLOWING

# Okabe and Ito's blue, vermilion and green, which read on light and dark alike.
OURS, NO_SHIFT, MARK = "#2b8fd6", "#d55e00", "#009e73"
_WINDOW_ROWS, _POINTS = 480, 120  # Two minutes of telemetry, drawn as this many points.
_FLOOR_MM = 1e-4  # A logarithmic axis has no zero.


class ErrorPlot(bqplot.Figure):
    LEGEND = (
        f'<span style="color:{OURS}">━ this technique</span> '
        f'<span style="color:{NO_SHIFT}">━ no shift</span> '
        f"<span>━ jitter ┅ drift</span> "
        f'<span style="color:{MARK}">╹shift</span> <span>┊reset</span>'
    )

    def __init__(self) -> None:
        self._x, self._y = bqplot.LinearScale(), bqplot.LogScale(min=_FLOOR_MM, max=1e6)
        scales = {"x": self._x, "y": self._y}
        self._jitter = bqplot.Lines(scales=scales, colors=[NO_SHIFT, OURS], stroke_width=2)
        self._drift = bqplot.Lines(scales=scales, colors=[NO_SHIFT, OURS], line_style="dashed")
        self._shifts = bqplot.Lines(scales=scales, colors=[MARK], stroke_width=2)
        self._resets = bqplot.Lines(scales=scales, colors=["#888"], line_style="dotted")
        ticks = {0.001: "1 µm", 1: "1 mm", 1000: "1 m", 1_000_000: "1 km"}
        super().__init__(
            marks=[self._resets, self._shifts, self._drift, self._jitter],
            axes=[
                bqplot.Axis(
                    scale=self._x,
                    label="distance travelled (km)",
                    tick_format=",",
                    label_offset="28px",
                    grid_lines="none",
                ),
                bqplot.Axis(
                    scale=self._y,
                    orientation="vertical",
                    tick_values=list(ticks),
                    tick_labels=ticks,
                ),
            ],
            fig_margin={"top": 8, "bottom": 32, "left": 48, "right": 14},
            padding_y=0,
        )
        self._drawn: object = None

    def refresh(self, sim: Simulation) -> None:
        log = sim.telemetry_log.tail(_WINDOW_ROWS)
        km = log["travelled_m"] / 1000
        state = len(km) and (km[-1], log["jitter_m"][-1], log["no_shift_jitter_m"][-1])
        if not state or state == self._drawn:
            return
        self._drawn = state
        # Whole groups, counted from the first row ever, so that old points do not flicker.
        group = _WINDOW_ROWS // _POINTS
        numbers = np.arange(sim.telemetry_log.count - len(km), sim.telemetry_log.count)
        starts = np.flatnonzero(
            (numbers % group == 0) | (log["reset"] != "") | (numbers == numbers[0])
        )

        def worst_mm(*columns: str) -> Floats:
            worst_m = [np.maximum.reduceat(np.abs(log[name]), starts) for name in columns]
            return np.clip(np.array(worst_m) * 1000, _FLOOR_MM, 1e6)

        shifts = sim.shift_log.tail(200)
        shift_km = shifts["travelled_m"][np.isin(shifts["cause"], FOLLOWING)] / 1000
        # The axis moves in steps, because redrawing it is what costs the browser most.
        step_km = 2 ** np.ceil(np.log2(max(km[-1] - km[0], 1.0))) / 4
        low_km, high_km = km[0] // step_km * step_km, (km[-1] // step_km + 1) * step_km
        set_range(self.axes[0], low_km, max(high_km, low_km + 1), ticks=6)
        draw(self._jitter, km[starts], worst_mm("no_shift_jitter_m", "jitter_m"))
        draw(self._drift, km[starts], worst_mm("no_shift_drift_m", "drift_m"))
        draw(self._shifts, *_uprights(shift_km[shift_km >= km[0]], 12 * _FLOOR_MM))
        draw(self._resets, *_uprights(km[log["reset"] != ""], 1e6))


class Plan(bqplot.Figure):
    """A view from above, twice as wide as it is high. Its marks share one pair of scales."""

    def __init__(self, marks: list[bqplot.Lines], unit: str, names: Sequence[str] = "xz") -> None:
        scales, plain = marks[0].scales, {"tick_format": ",", "grid_lines": "none"}
        super().__init__(
            marks=marks,
            axes=[
                bqplot.Axis(
                    scale=scales["x"], label=f"{names[0]} ({unit})", label_offset="28px", **plain
                ),
                bqplot.Axis(
                    scale=scales["y"],
                    label=f"{names[1]} ({unit})",
                    label_offset="36px",
                    orientation="vertical",
                    **plain,
                ),
            ],
            fig_margin={"top": 6, "bottom": 32, "left": 48, "right": 16},
            min_aspect_ratio=2,
            max_aspect_ratio=2,
            padding_y=0,
        )


class BoxMap(Plan):
    """From above, with +z down: the line, the box, its earlier centres and the focus."""

    def __init__(self) -> None:
        self._x, self._z = bqplot.LinearScale(), bqplot.LinearScale(reverse=True)
        scales = {"x": self._x, "y": self._z}
        self._line = bqplot.Lines(scales=scales, colors=["#888"], stroke_width=1)
        self._box = bqplot.Lines(
            scales=scales, colors=[OURS], fill="inside", fill_colors=[OURS], fill_opacities=[0.12]
        )
        self._trail = bqplot.Lines(
            scales=scales, colors=[MARK], marker="circle", marker_size=10, stroke_width=1
        )
        self._focus = bqplot.Lines(
            scales=scales, colors=[NO_SHIFT], marker="circle", marker_size=40
        )
        super().__init__([self._box, self._line, self._trail, self._focus], "km")
        self._drawn: object = None

    def refresh(self, sim: Simulation) -> None:
        x_km, _, z_km = sim.focus.world_position_m / 1000
        draw(self._focus, [x_km], [z_km])
        if self._drawn == sim.shift_log.count:
            return
        self._drawn = sim.shift_log.count
        center_km, half_km = sim.box.center_m[::2] / 1000, sim.box.size_m[::2] / 2000
        reach_km = 2 * float(half_km.max())
        # The map stays put while the box crosses it, and then turns the page.
        page_km = np.round(center_km / reach_km) * reach_km
        for axis, middle_km, span in zip(self.axes, page_km, (2, 1), strict=True):
            set_range(axis, middle_km - span * reach_km, middle_km + span * reach_km, ticks=4)
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
        draw(self._box, *(center_km + corners * half_km).T)
        log = sim.shift_log.tail(40)
        trail_km = np.array([log["to_x_m"], log["to_z_m"]]) / 1000
        jumps = np.flatnonzero(log["cause"] != "threshold")
        draw(self._trail, *trail_km[:, jumps.max(initial=0) :])
        if sim.trains:
            train = sim.train
            along_m = train.chainage_m + np.linspace(-3000, 3000, 120) * reach_km
            poses = train.track.pose(np.clip(along_m, 0, train.track.length_m))
            draw(self._line, poses[:, 0, 3] / 1000, poses[:, 2, 3] / 1000)


def _uprights(x: Floats, top: float) -> tuple[Floats, Floats]:
    """One line that rises at each x, and otherwise runs out of sight below the axis."""
    return np.repeat(x, 3), np.tile([_FLOOR_MM / 100, top, _FLOOR_MM / 100], len(x))


def set_range(axis: bqplot.Axis, low: float, high: float, ticks: int) -> None:
    """bqplot's own `num_ticks` does not choose round numbers."""
    with axis.scale.hold_sync():
        axis.scale.min, axis.scale.max = low, high
    rough = (high - low) / ticks
    decade = 10 ** np.floor(np.log10(rough))
    step = next(n * decade for n in (1, 2, 5, 10) if n * decade >= rough)
    axis.tick_values = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


def draw(lines: bqplot.Lines, x: Any, y: Any) -> None:
    if not (np.array_equal(lines.x, x) and np.array_equal(lines.y, y)):
        with lines.hold_sync():
            lines.x, lines.y = np.array(x, float), np.array(y, float)
