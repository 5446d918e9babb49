"""Runs a grid of parameters, on this machine's cores or on a dask cluster."""

import contextlib
import inspect
import itertools
import math
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from simkit import errors
from simkit.precision import results
from simkit.precision.comparison import compare
from simkit.precision.trip import LINE_SPEED_MPS, Trip
from simkit.space import Technique
from simkit.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CASES = 100_000
Row = dict[str, Any]
Finished = Generator[tuple[int, Row], None, None]


class Sweep(Table):
    """A DataFrame with a row for each case: its parameters, its results, and its `error` or ""."""

    _metadata: ClassVar[list[str]] = ["parameters"]
    parameters: tuple[str, ...] = ()

    def heatmap(
        self,
        value: str | None = None,
        x: str | None = None,
        y: str | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """One result over two parameters; by default, the first two that vary.

        Where further parameters vary, a cell shows the value that is farthest from zero.
        """
        from matplotlib import colors

        table = pd.DataFrame(self)
        measures = [c for c in table.select_dtypes(["number", "bool"]) if c not in self.parameters]
        if not measures:
            raise errors.SimkitError("no case of this sweep gave a number; see its error column")
        usual = "final_drift_m" if "final_drift_m" in measures else measures[0]
        value = errors.one_of("value", value or usual, measures)
        present = [name for name in self.parameters if name in table]
        labels = table[present].map(_label)
        spare = sorted(
            (n for n in present if n not in (x, y)), key=lambda n: labels[n].nunique() < 2
        )
        x = errors.one_of("x", x or (spare.pop(0) if spare else None), present)
        y = errors.one_of("y", y or spare[0], present) if y or spare else None

        columns, across = pd.factorize(labels[x])
        rows, up = pd.factorize(labels[y] if y else pd.Series([""] * len(table)))
        grid, values = np.full((len(up), len(across)), math.nan), table[value].to_numpy(float)
        for n in np.argsort(np.nan_to_num(np.abs(values), nan=-1)):
            grid[rows[n], columns[n]] = values[n]

        sizes = np.abs(grid[np.isfinite(grid) & (grid != 0)])
        least, most = (sizes.min(), sizes.max()) if sizes.size else (1.0, 1.0)
        signed = bool((grid < 0).any())
        low, linear = (-most if signed else 0), 10 ** np.floor(np.log10(max(least, most / 1e5)))
        wide = most > 30 * least
        norm = colors.SymLogNorm(linear, 1, low, most) if wide else colors.Normalize(low, most)
        ax = results.axes(ax)
        palette = "RdBu_r" if signed else "Blues"
        image = ax.imshow(grid, cmap=palette, norm=norm, origin="lower", aspect="auto")
        ax.figure.colorbar(image, ax=ax, label=results.plain(value))
        for axis, name, marks in ((ax.xaxis, x, across), (ax.yaxis, y, up)):
            every = math.ceil(len(marks) / 12)
            axis.set_ticks(range(0, len(marks), every), [results.plain(m) for m in marks[::every]])
            axis.set_label_text(results.plain(name or ""))
        if max(grid.shape) <= 12:
            for (row, column), cell in np.ndenumerate(grid):
                dark = np.isfinite(cell) and sum(image.cmap(norm(cell))[:3]) < 1.5
                text = "–" if math.isnan(cell) else f"{float(f'{cell:.3g}'):g}"
                ink = "white" if dark else "black"
                ax.text(column, row, text, ha="center", va="center", fontsize=8, color=ink)
        return ax


def straight_run(
    technique: str | Technique = "simbox",
    threshold_m: float = 1024.0,
    length_m: float = 500e3,
    speed_mps: float = LINE_SPEED_MPS,
    tick_hz: float = 60.0,
    start_m: float = 0.0,
    nearest_m: float = 0.5,
    height_px: float = 1080.0,
    fov_deg: float = 60.0,
) -> Row:
    """The case that `sweep` runs unless it is given another: one technique's summary."""
    screen: Row = {"nearest_m": nearest_m, "height_px": height_px, "fov_deg": fov_deg}
    runs = compare(Trip(length_m, speed_mps, tick_hz, start_m), [technique], threshold_m, **screen)
    return dict(runs.summary.to_dict("records")[0])


def sweep(
    case: Callable[..., Any] = straight_run,
    /,
    *,
    client: Any = None,
    workers: int | None = None,
    progress: bool = True,
    **grid: Any,
) -> Sweep:
    """Call `case` with every combination of the lists in `grid`. It returns a number or a dict.

    The cases run in `workers` processes (by default, one for each core; with 1, in this one), or
    on the dask.distributed `client`. A case that raises has its message in the `error` column. An
    interrupt returns the rows that are finished.
    """
    from tqdm.auto import tqdm

    cases = _cases(case, grid)
    if client is not None and not hasattr(client, "submit"):
        raise errors.SimkitError(f"client must be a distributed.Client, not {errors.brief(client)}")
    count = -1 if workers is None else errors.integer("workers", workers, 1, 1024)
    running = _on_cores(case, cases, count) if client is None else _on_dask(case, cases, client)
    done: dict[int, Row] = {}
    try:
        with contextlib.closing(running), tqdm(total=len(cases), disable=not progress) as bar:
            for number, row in running:
                done[number] = row
                bar.update()
    except (KeyboardInterrupt, Exception) as stop:  # Such as a worker that died.
        message = f"the sweep was stopped after {len(done)} of {len(cases)} cases by {stop!r}"
        warnings.warn(message, stacklevel=2)
    if failures := [row["error"] for row in done.values() if row["error"]]:
        message = f"{len(failures)} of {len(cases)} cases failed, one with {failures[0]}"
        warnings.warn(message, stacklevel=2)

    rows = [done[number] | cases[number] for number in sorted(done)]
    found = dict.fromkeys(name for row in rows for name in row if name != "error")
    table = Sweep(rows, columns=[*dict.fromkeys(grid) | found, "error"])
    table.parameters = tuple(grid)
    return table


def _cases(case: Any, grid: Row) -> list[Row]:
    if not callable(case) or not grid or "error" in grid:
        raise errors.SimkitError(
            "sweep takes a function, if any, and then lists by name, none of them called error: "
            "sweep(threshold_m=[256, 1024], speed_mps=[10, 20])"
        )
    try:
        with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(case).bind(**grid)
    except TypeError as error:
        names = ", ".join(inspect.signature(case).parameters)
        raise errors.SimkitError(f"the case takes {names}, but {error}") from None
    lists = {}
    for name, values in grid.items():
        several = isinstance(values, Iterable) and not isinstance(values, str | pd.DataFrame)
        lists[name] = list(itertools.islice(values, MAX_CASES + 1)) if several else [values]
    if not 0 < math.prod(map(len, lists.values())) <= MAX_CASES:
        sizes = ", ".join(f"{len(values):,} of {name}" for name, values in lists.items())
        raise errors.SimkitError(f"a sweep has 1 to {MAX_CASES:,} cases, and this has {sizes}")
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _attempt(case: Callable[..., Any], number: int, parameters: Row) -> tuple[int, Row]:
    try:
        result = case(**parameters)
        row = dict(result) if isinstance(result, Mapping | pd.Series) else {"value": result}
    except Exception as error:
        return number, {"error": f"{type(error).__name__}: {error}"}
    # A result must not take the place of a parameter, or of the error.
    taken = {*parameters, "error"}
    return number, {f"{k}_result" if k in taken else k: v for k, v in row.items()} | {"error": ""}


def _on_cores(case: Callable[..., Any], cases: list[Row], workers: int) -> Finished:
    import joblib  # Its workers can be sent a function that was defined in a notebook.

    parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
    yield from parallel(joblib.delayed(_attempt)(case, *each) for each in enumerate(cases))


def _on_dask(case: Callable[..., Any], cases: list[Row], client: Any) -> Finished:
    from distributed import as_completed

    futures = [client.submit(_attempt, case, *each, pure=False) for each in enumerate(cases)]
    numbers = {future.key: number for number, future in enumerate(futures)}
    try:
        for future in as_completed(futures, loop=client.loop):
            lost = future.exception()
            yield (numbers[future.key], {"error": repr(lost)}) if lost else future.result()
    finally:
        client.cancel(futures)


def _label(value: Any) -> str:
    return f"{value:,.10g}" if isinstance(value, float) else str(value)
