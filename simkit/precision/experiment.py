"""The result of an experiment: a table of measurements and predictions that can plot itself."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from simkit.precision import results
from simkit.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Experiment:
    """`table` has the columns `case`, then what was varied, what was measured, and `predicted`."""

    title: str
    table: pd.DataFrame
    prediction: str  # What the predicted column is, for the legend.
    style: dict[str, Any] = field(default_factory=dict)  # For matplotlib's `Axes.set`.

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The measurements in colour, with the prediction dashed over them."""
        _, x, y = self.table.columns[:3]
        ax, colors = results.axes(ax), results.colors_of(self.table.case.unique())
        cases = list(self.table.groupby("case", sort=False))
        for name, rows in cases:
            marker = "o" if len(rows) < 10 else ""
            ax.plot(rows[x], rows[y], color=colors[name], linewidth=2.5, marker=marker, label=name)
        predicted = [rows.dropna(subset="predicted") for _, rows in cases]
        for n, rows in enumerate(rows for rows in predicted if len(rows)):
            ax.plot(rows[x], rows.predicted, "k--", lw=0.9, label=None if n else self.prediction)
        ax.set(**self.style)
        ax.set_title(self.title, loc="left", fontsize=11)
        results.legend(ax)
        return ax

    def to_csv(self, path: Any = None) -> str | None:
        """Write the table. With no path, return the text."""
        return write_csv(self.table, path)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table!r}"

    def _repr_html_(self) -> str:
        table = self.table.to_html(max_rows=10, index=False, float_format="{:,.6g}".format)
        return f"<p>{self.title}</p>{table}"


def tidy(cases: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """One table out of the columns of each case."""
    tables = [pd.DataFrame({"case": name, **columns}) for name, columns in cases.items()]
    return pd.concat(tables, ignore_index=True)
