"""A Diagnosis: the findings as tables, as words with their evidence, and as a figure."""

import html
import json
import math
import textwrap
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simkit.common import errors, plotting
from simkit.common.wording import length, quoted
from simkit.precision.advisor import Advice
from simkit.precision.results import Tolerance, by_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABELS = {
    "distance_m": "from the\norigin (m)",
    "spacing_m": "spacing (m)",
    "shake_mps2": "false accel.\n(m/s²)",
    "gap_noise_m": "gap noise\n(m)",
}
_MOST_BODIES, _MOST_MARKS = 4, 60  # More would make a plot unreadable.


@dataclass(repr=False, eq=False)
class Diagnosis:
    """What `diagnose` found. Lengths are in metres, on the log's own axes; NaN is "cannot tell".

    `causes` has the evidence for each that was found, of "rounding", "missed shift", "judder" and
    "clock". `doubts` says what the log cannot show, and what to log. `jitter_px` is that of the
    worst body at its worst moment, and `cure` is the advice in words.

    `number_type` is "float32", "float64" or None. `tick_hz` is None if only frames were counted.
    `summary` has a row for each body, and `series` follows each along the way. `shifts` and
    `teleports` give the vector by which positions moved, and whether the verdict is `certain`.
    `missed` has a row for each body that a shift left behind, `stalls` for each spell, and `gaps`
    for each body and its nearest neighbour. `advice` is the advisor's, for a float32 world as wide.
    """

    name: str
    tick_hz: float | None
    timing: str
    up: str
    summary: pd.DataFrame
    series: pd.DataFrame
    shifts: pd.DataFrame
    teleports: pd.DataFrame
    missed: pd.DataFrame
    stalls: pd.DataFrame
    gaps: pd.DataFrame
    advice: Advice
    notes: list[str]
    causes: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    cure: str = ""

    @property
    def passed(self) -> bool | None:
        """False if a cause was found, True if the log rules them out, None if it cannot tell."""
        if self.causes:
            return False
        return None if self.doubts else True

    @property
    def jitter_px(self) -> float:
        return float(self.summary.jitter_px.max())

    @property
    def tolerances(self) -> dict[str, float]:
        """Those that the verdict is held to, by the names of `diagnose`'s arguments."""
        needs = self.advice.needs
        judged = {f"max_{k}": most for k, most in needs.tolerances.items() if k != "speed_error"}
        return {name: float(value) for name, value in vars(needs.screen).items()} | judged

    @property
    def number_type(self) -> str | None:
        types = self.summary.number_type.dropna().unique()
        return types[0] if len(types) == 1 else None

    @property
    def bodies(self) -> list[str]:
        """The names of the bodies; ["body"] if the log names none."""
        return list(self.summary.index)

    @property
    def headline(self) -> str:
        """The chief finding, in a line."""
        far, narrow = length(self.summary.max_distance_m.max()), self._narrow
        if len(narrow):
            whose = "" if self.number_type else f" for {quoted(list(narrow.index), 3)}"
            grid = length(narrow.max_spacing_m.max())
            return f"float32{whose}, with steps of up to {grid}, out to {far}"
        if self.number_type:
            return f"float64, out to {far}: no sign of float32"
        stalled = ", but it stalls as float32 would" if len(self.stalls) else ""
        return f"its digits do not tell float32 from float64, out to {far}{stalled}"

    @property
    def findings(self) -> dict[str, str]:
        """Each finding in words, with its evidence. The last is the advice."""
        findings = {"Verdict": self._verdict()}
        findings |= {cause.capitalize(): evidence for cause, evidence in self.causes.items()}
        if self.doubts:
            findings["Cannot tell"] = ". ".join(self.doubts)
        findings |= {"Bodies": quoted(self.bodies, 6), "Tick rate": self.timing}
        findings |= {"Numbers": self._numbers(), "Origin shifts": self._shifts()}
        if len(self.teleports):
            row = self.teleports.iloc[0]
            findings["Teleports"] = (
                f"{len(self.teleports):,}. The first is {row.body!r} at {row.time_s:,.2f} s, by "
                f"{length(row.length_m)}: {row.evidence}"
            )
        findings["Stalls"] = self._stalls()
        if self.number_type != "float64":
            findings |= {"False acceleration": self._shake(), "Drift": self._drift()}
        if self.gaps.noise_m.notna().any():
            findings["Gap noise"] = self._gap()
        if self.notes:
            findings["Assumed"] = ". ".join(self.notes)
        return {name: f"{text}." for name, text in findings.items()} | {"Advice": self.cure}

    def to_json(self) -> str:
        """The verdict and its evidence as one JSON object, with null for "cannot tell"."""
        names = ["name", "passed", "causes", "doubts", "tolerances", "cure", "number_type"]
        report = {name: getattr(self, name) for name in [*names, "tick_hz", "bodies", "notes"]}
        report["jitter_px"] = None if math.isnan(self.jitter_px) else self.jitter_px
        counted = ("shifts", "teleports", "missed", "stalls")
        return json.dumps(report | {name: len(getattr(self, name)) for name in counted})

    def plot(
        self,
        what: str | None = None,
        ax: "Axes | None" = None,
        *,
        tolerance: Tolerance = None,
    ) -> Any:
        """Plot the series' column `what` against time on `ax`; by default, all that were measured.

        `tolerance` draws a line, in the column's unit: with several, give a dict by column.
        Returns the axes, or an array of them.
        """
        if what or ax:
            panels, axes = [errors.one_of("what", what or "spacing_m", LABELS)], [plotting.axes(ax)]
        else:
            panels = list(LABELS)[:2]
            if self.number_type != "float64" and self.series.shake_mps2.any():
                panels.append("shake_mps2")
            if self.series.gap_noise_m.any():
                panels.append("gap_noise_m")
            figure = plotting.figure(1.2 + 1.3 * len(panels))
            least_in = (7 + 6.5 * len(panels)) * plotting.rc("font.size") / 72  # For the labels.
            figure.set_figheight(max(figure.get_figheight(), least_in))
            axes = figure.subplots(len(panels), sharex=True)
        levels = by_column(tolerance, what or "spacing_m", LABELS)

        worst = self.summary.sort_values(["jitter_px", "max_spacing_m"], ascending=False)
        series = self.series[self.series.body.isin(worst.index[:_MOST_BODIES])]
        start_s = series.time_s.min() if series.time_s.min() > 1e6 else 0.0  # A date, and no use.
        handles: dict[Any, Any] = {}
        for panel, name in zip(axes, panels, strict=True):
            curves = {}
            for body, rows in series.groupby("body", sort=False):
                known = rows.dropna(subset=name)
                curves[body] = known.time_s - start_s, known[name]
            plotting.lines(panel, curves)
            plotting.tolerance_line(panel, levels.get(name))
            panel.set_ylabel(LABELS[name])
            if name == "distance_m":
                self._mark_events(panel, start_s)
            elif name == "spacing_m":
                self._scale_spacings(panel)
            else:
                panel.set_ylim(0, 1.1 * panel.get_ylim()[1])
                panel.yaxis.set_major_formatter("{x:.3g}")
            handles |= {line.get_label(): line for line in panel.lines}
        panel.set_xlabel("time (s)" if self.tick_hz else "time (s), at an assumed rate")
        panel.figure.align_ylabels(axes)
        shown = (
            f" (the worst {_MOST_BODIES} of {len(worst):,})" if len(worst) > _MOST_BODIES else ""
        )
        plotting.caption(axes[0], f"{self.name}: {self.headline}{shown}", handles.values())
        return axes if len(axes) > 1 else panel

    def _mark_events(self, ax: "Axes", start_s: float) -> None:
        """A row of marks along the top of `ax`, whose time counts from `start_s`."""
        ax.ticklabel_format(axis="y", useOffset=False)
        ax.margins(y=0.2)
        for label, times_s, marker, color in (
            ("shift", self.shifts.time_s, "|", plotting.GREEN),
            ("teleport", self.teleports.time_s, "x", plotting.GREY),
            ("missed shift", self.missed.time_s, "o", plotting.VERMILION),
            ("stall begins", self.stalls.from_s, "v", plotting.VERMILION),
        ):
            if count := len(times_s):
                ax.plot(
                    times_s - start_s,
                    [0.93] * count,
                    marker,
                    color=color,
                    label=f"{label} ({count:,})",
                    markevery=math.ceil(count / _MOST_MARKS),
                    transform=ax.get_xaxis_transform(),
                )

    def _scale_spacings(self, ax: "Axes") -> None:
        """Give `ax` whole decades, but only a few: the spacing at zero is next to nothing."""
        if self.summary.number_type.isna().all():
            ax.set_ylabel("spacing (m),\nif float32")
        coarsest_m, printed_m = self.series.spacing_m.max(), self.summary.printed_m.max()
        if printed_m > 2 * coarsest_m:
            ax.axhline(printed_m, label="last digit printed", **plotting.guide_style(":"))
        low_m, high_m = ax.dataLim.intervaly
        low, high = np.log10([max(low_m, coarsest_m / 1e4) / 1.3, high_m * 1.3])
        ax.set(yscale="log", ylim=(10.0 ** math.floor(low), 10.0 ** math.ceil(high)))
        ax.minorticks_off()

    @property
    def _narrow(self) -> pd.DataFrame:
        return self.summary[self.summary.number_type == "float32"]

    def _verdict(self) -> str:
        limits = self.tolerances
        rule = (
            f"The tolerance is {limits['max_jitter_px']:g} px, for something "
            f"{length(limits['nearest_m'])} from the eye, in a view {limits['height_px']:g} px "
            f"and {limits['fov_deg']:g}° high"
        )
        others = [f"{name} {limits[name]:g}" for name in list(limits)[4:]]
        rule = "; ".join([rule, *others])
        if self.passed is None:
            return f"cannot tell, so it does not pass. {rule}"
        outcome = "passed" if self.passed else f"failed, from {' and '.join(self.causes)}"
        jitter_px = float(f"{self.jitter_px:.3g}")
        return f"{outcome}: the worst jitter is {jitter_px:,.12g} px. {rule}"

    def _numbers(self) -> str:
        """The evidence for each type that was found, from the body with the coarsest steps."""
        coarsest = self.summary.sort_values("max_spacing_m").drop_duplicates(
            "number_type", keep="last"
        )
        parts = []
        for name, row in coarsest.fillna({"number_type": "cannot tell"}).iterrows():
            whose = f"for {name!r}, " if len(self.summary) > 1 else ""
            parts.append(f"{row.number_type}: {whose}{row.evidence}")
        if len(self._narrow):
            parts.append("A float64 engine that narrows what it logs would look the same")
        return ". ".join(parts)

    def _shifts(self) -> str:
        if not len(shifts := self.shifts):
            return "none seen"
        count = f"{len(shifts):,}" + ("" if shifts.certain.all() else ", probably")
        return f"{count}, of about {length(shifts.length_m.median())}: {shifts.evidence.mode()[0]}"

    def _stalls(self) -> str:
        if len(stalls := self.stalls):
            row = stalls.loc[stalls.rows.idxmax()]
            return (
                f"{len(stalls):,}. The longest is {row.body!r} on {row.axis}, "
                f"from {row.from_s:,.2f} to {row.to_s:,.2f} s: {row.evidence}"
            )
        if not len(narrow := self._narrow):
            return "none seen"
        lost = length(narrow.max_spacing_m.max() / 2 * self.advice.needs.tick_hz)
        return f"none seen, though at the coarsest a motion under {lost}/s would be lost unseen"

    def _shake(self) -> str:
        shakes_mps2 = self._narrow.shake_mps2.dropna()
        if not len(shakes_mps2):
            lacks = "times finely enough" if len(self._narrow) else "the engine's own rounding"
            return f"cannot tell, since the log does not show {lacks}"
        if not shakes_mps2.any():
            return "none: every step is rounded alike, which changes the speed instead"
        worst = f"{shakes_mps2.max():.3g} m/s² rms for {shakes_mps2.idxmax()!r}"
        return f"{worst}, from rough steps of rounding's size"

    def _gap(self) -> str:
        row = self.gaps.loc[self.gaps.noise_m.idxmax()]
        types = {self.summary.number_type.get(name) for name in (row.body, row.other)}
        if "float32" in types and row.noise_m <= 2 * row.spacing_m:
            cause = f"steps of {length(row.spacing_m)} explain that"
        elif row.noise_m <= row.printed_m:
            cause = f"printing to {length(row.printed_m)} explains that"
        elif types & {"float32", "float64"}:
            cause = "that is more than the rounding of these numbers: they really move so"
        else:
            cause = "the log cannot tell why"
        pair = f"between {row.body!r} and {row.other!r}"
        return f"{length(row.noise_m)} rms in the {length(row.gap_m)} {pair}; {cause}"

    def _drift(self) -> str:
        rows = self._narrow if len(self._narrow) else self.summary
        if len(drifts_m := rows.drift_m.dropna()):
            name = drifts_m.idxmax()
            return f"{name!r} ends {length(drifts_m[name])} from where its logged velocity leads"
        return (
            "cannot tell, since the log holds no truth: log velocities too. Adding float32 steps "
            f"once a row could have piled up {length(rows.drift_bound_m.max())}"
        )

    def __repr__(self) -> str:
        lines = [
            textwrap.fill(text, 100, initial_indent=f"{name:<20}", subsequent_indent=" " * 20)
            for name, text in self.findings.items()
        ]
        return "\n".join([f"{self.name}: {self.headline}", *lines])

    def _repr_html_(self) -> str:
        left = 'style="text-align:left;vertical-align:top"'
        rows = "".join(
            f"<tr><th {left}>{name}</th><td {left}>{html.escape(text)}</td></tr>"
            for name, text in self.findings.items()
        )
        title = html.escape(f"{self.name}: {self.headline}")
        literal = 'class="tex2jax_ignore mathjax_ignore"'  # A name may hold dollar signs.
        return f"<div {literal}><p><b>{title}</b></p><table>{rows}</table></div>"
