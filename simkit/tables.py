"""Tables whose text stays text when a spreadsheet opens their CSV."""

from typing import Any

import pandas as pd

from simkit import errors, reading


class Table(pd.DataFrame):
    @property
    def _constructor(self) -> type["Table"]:
        return type(self)

    def to_csv(self, path: Any = None, **options: Any) -> str | None:
        return write_csv(self, path, **options)


def write_csv(table: pd.DataFrame, path: Any = None, **options: Any) -> str | None:
    """pandas's `to_csv`, with a quote before text that a spreadsheet would run as a formula."""

    def inert(value: Any) -> Any:
        risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if risky else value

    safe = pd.DataFrame(table).rename(index=inert, columns=inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(inert)
    target = path if path is None or hasattr(path, "write") else reading.as_path(path)
    try:
        return safe.to_csv(target, **{"index": table.index.name is not None, **options})
    except OSError as error:
        raise errors.SimkitError(f"{path} cannot be written: {error.strerror or error}") from None
