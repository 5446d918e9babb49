"""A table that grows by rows, and forgets its oldest ones past a limit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from simkit import errors
from simkit.space.transforms import Floats

if TYPE_CHECKING:
    import pandas as pd


class Log:
    """Rows of numbers. The columns in `words` take strings, and store their places in `labels`."""

    def __init__(self, columns: Sequence[str], limit: int, words: Sequence[str] = ()) -> None:
        self.columns, self.limit, self.words = tuple(columns), limit, tuple(words)
        self.labels: list[str] = [""]
        self.count = 0  # Of all rows ever added.
        self._rows: Floats = np.empty((min(256, limit), len(columns)))

    def append(self, **values: Any) -> None:
        for name in self.words:
            if values[name] not in self.labels:
                self.labels.append(values[name])
            values[name] = self.labels.index(values[name])
        if self.count == len(self._rows) < self.limit:
            self._rows = np.concatenate([self._rows, self._rows[: self.limit - self.count]])
        self._rows[self.count % self.limit] = [values[name] for name in self.columns]
        self.count += 1

    def tail(self, rows: int) -> dict[str, Any]:
        """The last `rows` rows, oldest first, as an array for each column."""
        kept = np.arange(self.count - min(rows, self.count, self.limit), self.count) % self.limit
        table = dict(zip(self.columns, self._rows[kept].T, strict=True))
        for name in self.words:
            table[name] = np.array(self.labels, object)[table[name].astype(int)]
        return table

    def saved_state(self) -> dict[str, Any]:
        rows = self._rows[: min(self.count, self.limit)]
        return {
            "columns": [*self.columns],
            "labels": self.labels,
            "count": self.count,
            "rows": rows,
        }

    def restore(self, columns: Any, labels: Any, count: Any, rows: Any) -> None:
        count, rows = errors.integer("count", count, 0), errors.instance("rows", rows, np.ndarray)
        labels = [
            errors.instance("labels", w, str) for w in errors.instance("labels", labels, list)
        ]
        shape = min(count, self.limit), len(self.columns)
        if columns != list(self.columns) or rows.shape != shape or rows.dtype != np.float64:
            raise errors.SimkitError(f"must hold {shape[0]} rows of {', '.join(self.columns)}")
        for name in self.words:
            if not np.isin(rows[:, self.columns.index(name)], range(len(labels))).all():
                raise errors.SimkitError(f"its column {name} must hold places in labels")
        self.labels, self.count = labels, count
        if count:
            self._rows = rows.copy()

    def to_frame(self) -> "pd.DataFrame":
        """All that is kept. The index counts from the first row ever added."""
        import pandas as pd  # Slow to import, and a drive may never need it.

        index = pd.RangeIndex(max(self.count - self.limit, 0), self.count)
        return pd.DataFrame(self.tail(self.limit), index=index)
