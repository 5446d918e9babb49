"""A table that grows by rows, and forgets its oldest ones past a limit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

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

    def to_frame(self) -> "pd.DataFrame":
        """All that is kept. The index counts from the first row ever added."""
        import pandas as pd  # Slow to import, and a drive may never need it.

        index = pd.RangeIndex(max(self.count - self.limit, 0), self.count)
        return pd.DataFrame(self.tail(self.limit), index=index)
