"""Compares techniques on one trip."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simkit import errors
from simkit.precision import results
from simkit.precision.kernels import KEPT_PER_BIN
from simkit.precision.runner import Runner, Screen
from simkit.precision.trip import MAX_COORDINATE_M, Trip
from simkit.space import TECHNIQUES, Technique
from simkit.space.techniques import as_technique
from simkit.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Techniques = Iterable[str | Technique] | str | Technique | None

LABELS = {
    "jitter_px": "jitter (px)",
    "jitter_m": "jitter (m)",
    "drift_m": "drift (m)",
    "render_m": "distance from the origin (m)",
    "shifts": "shifts so far",
}
_JITTER_POINTS = 150  # Jitter is noise under an envelope, and the envelope is what is drawn.


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """`summary` has a row for each technique, and `series` one for each tick that was kept."""

    trip: Trip
    threshold_m: float
    summary: pd.DataFrame
    series: pd.DataFrame

    def plot(self, what: str | None = None, ax: "Axes | None" = None) -> Any:
        """Plot one column of the series against distance; by default, jitter above drift.

        Returns the axes, or both of them.
        """
        if what is None and ax is None:
            import matplotlib.pyplot as plt

            return self.plot_both(plt.figure(figsize=(7.5, 4.8)))
        what = errors.one_of("what", what or "jitter_px", LABELS)
        ax, colors = results.axes(ax), results.colors_of(self.summary.index)
        # Each line is thinner than the one before, so that lines which coincide all show.
        widths = iter(np.linspace(min(1 + len(self.summary) / 2, 4.5), 1.2, len(self.summary)))
        for name, rows in self.series.groupby("technique", sort=False):
            if what.startswith("jitter"):
                slices = (rows.tick - 1) * _JITTER_POINTS // self.trip.ticks
                rows = rows.loc[rows[what].fillna(0).groupby(slices).idxmax()]
            km = rows.travelled_m / 1000
            ax.plot(km, rows[what], color=colors[name], linewidth=next(widths), label=name)
        self._scale(ax, what)
        ax.set(xlabel="distance travelled (km)", ylabel=LABELS[what])
        results.legend(ax)
        return ax

    def plot_both(self, figure: Any) -> Any:
        """Fill a matplotlib figure with jitter above drift."""
        figure.set_layout_engine("constrained")
        both = above, below = figure.subplots(2, sharex=True)
        self.plot("jitter_px", above).set(xlabel="")
        self.plot("drift_m", below).get_legend().remove()
        above.get_legend().remove()
        names = [results.plain(name) for name in self.summary.index]
        figure.legend(below.lines, names, loc="outside right upper", frameon=False, fontsize=9)
        return both

    def _scale(self, ax: "Axes", what: str) -> None:
        """Logarithmic, unless the techniques are so alike that a linear axis shows them all."""
        peaks = self.series[what].abs().groupby(self.series.technique).max()
        peaks = peaks[(peaks > 0) & np.isfinite(peaks)]
        if len(peaks) and what.startswith("jitter"):
            ax.set_yscale("log")
        elif len(peaks) and peaks.max() > 30 * peaks.min():
            floor = 10.0 ** np.floor(np.log10(max(peaks.min(), peaks.max() * 1e-6)))
            ax.set_yscale("symlog", linthresh=floor, linscale=1.5)
            locator: Any = ax.yaxis.get_major_locator()
            locator.set_params(numticks=7)

    def to_csv(self, path: Any = None, table: str = "series") -> str | None:
        """Write the "series" or the "summary". With no path, return the text."""
        errors.one_of("table", table, ("series", "summary"))
        return write_csv(getattr(self, table), path)

    def __repr__(self) -> str:
        return f"{self.trip!r}, threshold {self.threshold_m:,g} m\n{self.summary.to_string()}"

    def _repr_html_(self) -> str:
        table = self.summary.to_html(float_format="{:,.4g}".format)
        return f"<p>{self.trip!r}, threshold {self.threshold_m:,g} m</p>{table}"


def compare(
    trip: Trip,
    techniques: Techniques = None,
    threshold_m: float = 1024.0,
    *,
    nearest_m: float = 0.5,
    height_px: float = 1080.0,
    fov_deg: float = 60.0,
    max_rows: int = 3000,
) -> Comparison:
    """Take each technique (by default, all) along `trip`, measuring it at every tick.

    `threshold_m` is also the width of a cell. Jitter is that of things `nearest_m` from the eye.
    A trip of more than `max_rows` ticks is thinned to that many rows for each technique, keeping
    the extremes of every part of it.
    """
    errors.instance("trip", trip, Trip)
    threshold_m = errors.positive("threshold_m", threshold_m)
    errors.within("threshold_m", threshold_m, 1e-6, MAX_COORDINATE_M)
    max_rows = errors.integer("max_rows", max_rows, KEPT_PER_BIN, 2_000_000)
    screen = Screen(nearest_m, height_px, fov_deg)
    runners = [Runner(t, trip.ticks, threshold_m, screen, max_rows) for t in listed(techniques)]
    for stretch in trip.stretches():
        for runner in runners:
            runner.run(stretch)

    names = [runner.technique.name for runner in runners]
    runs = [runner.columns() for runner in runners]
    columns = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    series = pd.DataFrame(columns).astype({"tick": int, "shifts": int})
    series.insert(0, "technique", np.repeat(names, [len(run["tick"]) for run in runs]))
    series.insert(2, "time_s", series.tick / trip.tick_hz)
    rows = [
        {
            "shifts": int(run["shifts"][-1]),
            "final_drift_m": run["drift_m"][-1],
            "max_drift_m": np.abs(run["drift_m"]).max(),
            "max_jitter_m": run["jitter_m"].max(),
            "max_jitter_px": run["jitter_px"].max(),
            "compiled": runner.compiled,
        }
        for runner, run in zip(runners, runs, strict=True)
    ]
    summary = pd.DataFrame(rows, pd.Index(names, name="technique"))
    return Comparison(trip, threshold_m, summary, series)


def listed(techniques: Techniques) -> list[Technique]:
    """One or more techniques, or their names, as a list. None means all that are built in."""
    wanted = TECHNIQUES if techniques is None else techniques
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    chosen = [as_technique(each) for each in (wanted if several else [wanted])]  # type: ignore
    names = [technique.name for technique in chosen]
    if not names or len(set(names)) < len(names):
        raise errors.SimkitError(f"techniques must be one or more, named differently, not {names}")
    return chosen
