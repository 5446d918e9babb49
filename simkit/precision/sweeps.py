"""Runs a grid of parameters, on this machine's cores or on a dask cluster, and draws the result."""

import contextlib
import inspect
import itertools
import math
import warnings
from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from simkit.common import errors, plotting
from simkit.common.lettering import lettering
from simkit.common.tables import Table
from simkit.precision.comparison import compare
from simkit.precision.results import Experiment, call_text, write_signed
from simkit.precision.trip import LINE_SPEED_MPS, Trip
from simkit.space import Technique
from simkit.space.transforms import Floats
from simkit.world.long_runs import progress_bar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CASES = 100_000
_LETTER_WIDTH = 0.62  # Of a digit, as a share of the font's size.
_UNITS = {"mps": "m/s", "mps2": "m/s²", "hz": "Hz", "deg": "°"}
_UNITS |= {unit: unit for unit in ("m", "km", "s", "px", "kg")}
Row = dict[str, Any]
Finished = Generator[tuple[int, Row], None, None]


class Sweep(Table):
    """A DataFrame with a row for each case: its parameters, its results, and its `error` or ""."""

    _metadata: ClassVar[list[str]] = ["parameters", "made_by", "_all_rows"]
    parameters: tuple[str, ...] = ()
    made_by = ""  # The version and the call.
    _all_rows = pd.DataFrame()  # The numbers of the whole sweep that this is a part of.

    def to_csv(self, path: Any = None, **options: Any) -> str | None:  # type: ignore[override]
        """Write the rows and `made_by` to `path`, or return the text. `options` are pandas's."""
        return write_signed(self, self.made_by, path, **options)

    def heatmap(
        self,
        value: str | None = None,
        x: str | None = None,
        y: str | None = None,
        ax: "Axes | None" = None,
        *,
        tolerance: float | None = None,
        absolute: bool = True,
        scale: tuple[float, float] | None = None,
    ) -> "Axes":
        """The result `value` over the parameters `x` and `y`, by default the first two that vary.

        Where further parameters vary, a cell shows the value that is farthest from zero, and the
        title says so. Cells beyond `tolerance`, in the value's unit, are fenced off by a line.
        `absolute` drops the signs. It draws on `ax`, or on a new figure.

        The colours span the whole sweep, so the heatmaps of its parts can be compared. To compare
        different sweeps, give them one `scale`: the least and the greatest value.
        """
        measures = [c for c in self.select_dtypes(["number", "bool"]) if c not in self.parameters]
        if not measures:
            raise errors.SimkitError("no case of this sweep gave a number; see its error column")
        # By default it shows what the experiments measured, or the largest drift, or any number.
        results = (each for each in self.get("value", ()) if isinstance(each, Experiment))
        usual = next((each.table.columns[2] for each in results), "max_drift_m")
        value = errors.one_of(
            "value", value or (usual if usual in measures else measures[0]), measures
        )

        labels = pd.DataFrame(
            {name: _labels(self[name]) for name in self.parameters if name in self}
        )
        varies = labels.nunique() > 1
        spare = [
            name
            for name in [*labels.columns[varies], *labels.columns[~varies]]
            if name not in (x, y)
        ]
        x = errors.one_of("x", x or (spare.pop(0) if spare else None), labels)
        y = errors.one_of("y", y or spare.pop(0), labels) if y or spare else ""
        hidden = " and ".join(_in_words(name) for name in spare if varies[name])

        columns, across = pd.factorize(labels[x])
        rows, up = pd.factorize(labels.get(y, pd.Series("", labels.index)))
        grid, values = np.full((len(up), len(across)), math.nan), self[value].to_numpy(float)
        for n in np.argsort(np.nan_to_num(np.abs(values), nan=-1)):  # The worst is written last.
            grid[rows[n], columns[n]] = values[n]
        span = np.append(values, self._all_rows.get(value, []))
        if absolute:
            grid, span = np.abs(grid), np.abs(span)

        ax = plotting.axes(ax)
        sign = "absolute " if absolute and (values < 0).any() else ""
        names = [sign + _in_words(value), _in_words(x), _in_words(y), *across, *up]
        (bar_name, x_name, y_name, *marks), family = lettering(names)
        # How many letters fit across one cell, once the y axis and the colour bar have had 24.
        letters = 72 * plotting.width_in(ax) / plotting.rc("font.size") / _LETTER_WIDTH
        letters = max(letters - 24, 8) / len(across)
        image = _paint(
            ax, grid, span if scale is None else errors.vector("scale", scale, 2), letters
        )
        ax.figure.colorbar(image, ax=ax).set_label(bar_name, fontfamily=family)
        for axis, name, texts in (
            (ax.xaxis, x_name, marks[: len(across)]),
            (ax.yaxis, y_name, marks[len(across) :]),
        ):
            every = math.ceil(len(texts) / 10)
            axis.set_ticks(range(0, len(texts), every), texts[::every], fontfamily=family)
            axis.set_label_text(name, fontfamily=family)
        if max(map(len, across)) >= letters:
            ax.tick_params("x", labelrotation=90)
        fence = [] if tolerance is None else [_fence(ax, grid, tolerance)]
        plotting.caption(ax, f"Each cell is the worst over {hidden}" if hidden else "", fence)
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
    object_m: float = 0.0,
    trip: Trip | None = None,
) -> Row:
    """The case that `sweep` runs unless it is given another: one technique's summary.

    It goes along `trip`, or else straight, as `length_m`, `speed_mps`, `tick_hz` and `start_m` say
    to `Trip`. The other arguments are those of `compare`.
    """
    trip = trip or Trip(length_m, speed_mps, tick_hz, start_m)
    view: Row = {"nearest_m": nearest_m, "height_px": height_px, "fov_deg": fov_deg}
    return dict(compare(trip, [technique], threshold_m, object_m=object_m, **view).summary.iloc[0])


def sweep(
    case: Callable[..., Any] | Trip = straight_run,
    /,
    *,
    client: Any = None,
    workers: int | None = None,
    progress: bool = True,
    **grid: Any,
) -> Sweep:
    """Call `case` with every combination of the lists in `grid`, and tabulate what it returns.

    `case` returns a number, a dict, or an Experiment, which gives its `worst` row and itself as
    `value`. The default takes the arguments of `Trip` and `compare`, with one `technique`; in
    place of a straight run it takes any `trip`, or a list of them. `case` may be a Trip too.

    The cases run in `workers` processes (by default, one for each core; with 1, in this one), or
    on the dask.distributed `client`, with a bar if `progress`. A case that raises has its message
    in the `error` column. An interrupt returns the rows that are finished.

    >>> sweep(Trip(3e3), threshold_m=[256, 1024], workers=1, progress=False).shifts.tolist()
    [11, 2]
    """
    if isinstance(case, Trip):
        case, grid = straight_run, {"trip": case, **grid}
    lists = _lists(case, grid)
    cases = [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]
    if client is not None and not hasattr(client, "submit"):
        raise errors.SimkitError(f"client must be a distributed.Client, not {errors.brief(client)}")
    count = -1 if workers is None else errors.integer("workers", workers, 1, 1024)
    running = _on_cores(case, cases, count) if client is None else _on_dask(case, cases, client)
    done: dict[int, Row] = {}
    try:
        with contextlib.closing(running), progress_bar(len(cases), "cases", progress) as bar:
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
    table.parameters, table._all_rows = tuple(grid), pd.DataFrame(table).select_dtypes("number")
    table.made_by = call_text("sweep", {"case": case, **lists})
    return table


def _lists(case: Any, grid: Row) -> Row:
    """`grid` with each value as a list, if `case` can take it and it is not too large."""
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
    fixed = [name for name in inspect.signature(Trip).parameters if name in grid]
    if case is straight_run and "trip" in grid and fixed:
        raise errors.SimkitError(
            f"a trip has its own {fixed[0]}; to vary it, list several trips: "
            "sweep(trip=[Trip.along(track, speed_mps) for speed_mps in (10, 20)])"
        )
    lists = {}
    for name, values in grid.items():
        several = np.iterable(values) and not isinstance(values, str | pd.DataFrame)
        lists[name] = list(itertools.islice(values, MAX_CASES + 1)) if several else [values]
    if not 0 < math.prod(map(len, lists.values())) <= MAX_CASES:
        sizes = ", ".join(f"{len(values):,} of {name}" for name, values in lists.items())
        raise errors.SimkitError(f"a sweep has 1 to {MAX_CASES:,} cases, and this has {sizes}")
    return lists


def _attempt(case: Callable[..., Any], number: int, parameters: Row) -> tuple[int, Row]:
    """Run one case, in whichever process. Its `number` comes back with its row."""
    try:
        result = case(**parameters)
        row = dict(result) if isinstance(result, Mapping | pd.Series) else {"value": result}
        row = result.worst() | row if isinstance(result, Experiment) else row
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


def _paint(ax: "Axes", grid: Floats, span: Floats, letters: float) -> Any:
    """Draw `grid` in colours that suit all of `span`, with numbers if enough `letters` fit."""
    from matplotlib import colors

    sizes = np.abs(span[np.isfinite(span) & (span != 0)])
    least, most = (sizes.min(), sizes.max()) if sizes.size else (1.0, 1.0)
    # In grey, red and blue are alike, so signed values get colours that only brighten.
    low, palette = (-most, "cividis") if (span < 0).any() else (0, "Blues")
    norm = colors.Normalize(low, most)
    if most > 30 * least:  # Then the scale is logarithmic, over five decades at most.
        norm = colors.SymLogNorm(10 ** np.floor(np.log10(max(least, most / 1e5))), 1, low, most)
    palette = plotting.chosen("image.cmap", palette)
    image = ax.imshow(grid, palette, norm, origin="lower", aspect="auto")
    ax.grid(False)
    if len(grid) <= 12 and letters >= 3.4:
        for (row, column), cell in np.ndenumerate(grid):
            text = "–" if math.isnan(cell) else f"{float(f'{cell:.3g}'):g}"
            size = plotting.rc("font.size") * min(0.83, letters / (len(text) + 0.5))
            brightness = np.dot(
                image.cmap(norm(cell))[:3], (0.3, 0.59, 0.11)
            )  # Of red, green, blue.
            ink = "white" if np.isfinite(cell) and brightness < 0.5 else "black"
            ax.text(column, row, text, ha="center", va="center", fontsize=size, color=ink)
    return image


def _fence(ax: "Axes", grid: Floats, tolerance: float) -> Any:
    """Outline the cells that are beyond `tolerance`, and return a line for the legend."""
    beyond = np.pad(np.abs(grid) > errors.positive("tolerance", tolerance), 1)
    style: Row = {"color": plotting.VERMILION, "linewidth": 3, "clip_on": False}
    # A wall stands between any two neighbours of which only one is beyond.
    rows, columns = np.argwhere(np.diff(beyond[1:-1])).T - 0.5
    ax.vlines(columns, rows, rows + 1, **style)
    rows, columns = np.argwhere(np.diff(beyond[:, 1:-1], axis=0)).T - 0.5
    ax.margins(0)
    return ax.hlines(
        rows, columns, columns + 1, label=f"beyond the tolerance, {tolerance:g}", **style
    )


def _labels(values: pd.Series) -> list[str]:
    """Trips are numbered, because two may differ in nothing that a short label could say."""
    trips = [*dict.fromkeys(value for value in values if isinstance(value, Trip))]

    def label(value: Any) -> str:
        if isinstance(value, Trip):
            return f"{trips.index(value) + 1}: {value.length_m / 1000:,.3g} km"
        return f"{value:,.10g}" if isinstance(value, float) else str(value)

    return [label(value) for value in values]


def _in_words(name: str) -> str:
    """A column's `name` as an axis's label: "speed_mps" is "speed (m/s)"."""
    words, _, unit = name.rpartition("_")
    if words and unit in _UNITS:
        return f"{words.replace('_', ' ')} ({_UNITS[unit]})"
    return name.replace("_", " ")
