"""The dashboard's live charts: error against distance, and maps of the line and the orbs."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import bqplot
import ipywidgets as widgets
import numpy as np
from numpy.typing import ArrayLike

from simkit.common.wording import LIGHT_YEAR_M, length
from simkit.geo import SubLevel
from simkit.rail import Route, Track
from simkit.scene import Orb
from simkit.scene.tree import rows_of
from simkit.space.transforms import Floats
from simkit.view.controls import row
from simkit.view.panels import Panel
from simkit.view.readouts import Marker
from simkit.world import Observer
from simkit.world.cameras.overview import SUB_LEVEL_COLOR
from simkit.world.finding import distances_m, on_screen
from simkit.world.log import FOLLOWING

# Okabe and Ito's blue, vermilion and green, which read on light and dark alike.
OURS, NO_SHIFT, MARK = "#2b8fd6", "#d55e00", "#009e73"
STATION = "#8a63d2"
# The units that an axis may count in, smallest first.
LENGTHS = {"mm": 1e-3, "m": 1.0, "km": 1e3, "thousand km": 1e6, "million km": 1e9}
LENGTHS |= {"billion km": 1e12, "light years": LIGHT_YEAR_M, "million ly": 1e6 * LIGHT_YEAR_M}
TIMES, DEGREES = {"s": 1.0}, {"°": 1.0}
_WINDOW_ROWS, _POINTS = 480, 120  # Two minutes of telemetry, drawn as this many points.
_LEAST_DECADE = -9  # Less than a nanometre is drawn as 0.
_WIDE = 4 / 3  # A map is this many times as wide as it is high, and so are its margins.
_MAP_MARGINS_PX = {"top": 13, "bottom": 38, "left": 56, "right": 12}
_MOST_DOTS, _MOST_NAMES = 200, 8
_LETTER = np.array([0.025, 0.08])  # Its width and height, as shares of a small map.
_MOST_MAPPED, _MOST_MARKED = 300, 6  # Orbs.
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
_LINE_POINTS = 400
_METRES_PER_DEG = 111_200  # Near enough for a ring a few pixels wide.
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Ruler:
    """An axis whose labels stay short at any scale. `traits` go to bqplot's Axis.

    It counts in the unit that suits its span and, far out, from a round number that its title
    gives. So whatever is drawn along it must first go through `reading`.
    """

    def __init__(self, reverse: bool = False, **traits: Any) -> None:
        self.scale = bqplot.LinearScale(min=0, max=1, reverse=reverse)
        self.axis = bqplot.Axis(scale=self.scale, tick_format=",", grid_lines="none", **traits)
        self._zero, self._unit = 0.0, 1.0

    def cover(self, middle: float, half: float, name: str, units: Mapping[str, float]) -> None:
        """Run `half` to either side of `middle`, under the title `name`, in one of `units`."""
        fitting = [unit for unit, size in units.items() if size <= half]
        unit = fitting[-1] if fitting else next(iter(units))
        self._unit = units[unit]
        middle, half = middle / self._unit, half / self._unit
        decade = 10.0 ** math.floor(math.log10(0.4 * half))
        step = next(n * decade for n in (1, 2, 5, 10) if n * decade >= 0.4 * half)
        zero = 0.0
        if abs(middle) + half >= 1e4 * min(step, 1):  # A label would have over four digits.
            zero = round(middle / (100 * decade)) * 100 * decade
        self._zero = zero * self._unit
        low, high = middle - zero - half, middle - zero + half
        with self.scale.hold_sync():
            self.scale.min, self.scale.max = low, high
        self.axis.tick_values = np.arange(math.ceil(low / step), high // step + 1) * step
        self.axis.label = f"{name} ({unit} from {zero:,.15g})" if zero else f"{name} ({unit})"

    def reading(self, values: ArrayLike) -> Floats:
        """`values` as the axis counts them."""
        return (np.asarray(values, float) - self._zero) / self._unit


class ErrorPlot(bqplot.Figure):
    """Jitter and drift over the last two minutes, beside what they would be with no shift.

    Its heights are the logarithms of metres. They are drawn against the distance travelled, or
    against time while the focus stands still.
    """

    LEGEND = (
        f'<span style="color:{OURS}">━ this technique</span> '
        f'<span style="color:{NO_SHIFT}">━ no shift</span> '
        f"<span>━ jitter ┅ drift</span> "
        f'<span style="color:{MARK}">╹shift</span> <span>┊reset</span>'
    )

    def __init__(self) -> None:
        self._along = Ruler(label_offset="28px")
        scales = {"x": self._along.scale, "y": bqplot.LinearScale()}
        self._heights = bqplot.Axis(scale=scales["y"], orientation="vertical")
        self._jitter = bqplot.Lines(scales=scales, colors=[NO_SHIFT, OURS], stroke_width=2)
        self._drift = bqplot.Lines(scales=scales, colors=[NO_SHIFT, OURS], line_style="dashed")
        self._shifts = bqplot.Lines(scales=scales, colors=[MARK], stroke_width=2)
        self._resets = bqplot.Lines(scales=scales, colors=["#888"], line_style="dotted")
        self._along.cover(60, 60, "time", TIMES)
        self._fit_heights(np.array([-6, 0]))
        super().__init__(
            marks=[self._resets, self._shifts, self._drift, self._jitter],
            axes=[self._along.axis, self._heights],
            fig_margin={"top": 8, "bottom": 32, "left": 52, "right": 16},
            padding_y=0,
        )

    def refresh(self, observer: Observer) -> None:
        """Draw the latest telemetry of `observer`."""
        log = observer.telemetry_log.tail(_WINDOW_ROWS)
        if not len(numbers := log["#"]):
            return
        if np.ptp(log["travelled_m"]):
            column, title, units = "travelled_m", "distance travelled", LENGTHS
        else:
            column, title, units = "time_s", "time", TIMES
        along = log[column]
        # The axis moves in steps, because redrawing it is what costs the browser most.
        step = 2 ** np.ceil(np.log2(max(np.ptp(along), 8))) / 4
        low, high = along[0] // step * step, (along[-1] // step + 1) * step
        half = max(high - low, step) / 2
        self._along.cover(low + half, half, title, units)

        # Whole groups, counted from the first row ever, so that old points do not flicker.
        begins = (numbers % (_WINDOW_ROWS // _POINTS) == 0) | (numbers == numbers[0])
        starts = np.flatnonzero(begins | (log["reset"] != ""))
        names = "no_shift_jitter_m", "jitter_m", "no_shift_drift_m", "drift_m"
        worst_m = np.array([np.maximum.reduceat(np.abs(log[name]), starts) for name in names])
        with np.errstate(divide="ignore"):
            decades = np.log10(worst_m)
        bottom, top = self._fit_heights(decades)
        decades = decades.clip(bottom, top)  # Only zero and infinity lie beyond.
        draw(self._jitter, self._along.reading(along[starts]), decades[:2])
        draw(self._drift, self._along.reading(along[starts]), decades[2:])

        def mark(lines: bqplot.Lines, at: Floats, height: float) -> None:
            """One line that rises at each of `at`, and otherwise runs below the axis."""
            apart = 2 * half / _POINTS  # Any closer, they could not be told apart.
            at = at[np.unique(at // apart, return_index=True)[1]]
            heights = np.tile([bottom - 1, bottom + height, bottom - 1], len(at))
            draw(lines, self._along.reading(at).repeat(3), heights)

        ticks = (observer.sim.time_s - log["time_s"][0]) * observer.sim.tick_hz
        shifts = observer.shift_log.tail(math.ceil(ticks) + 1)
        shown = np.isin(shifts["cause"], FOLLOWING) & (shifts["time_s"] >= log["time_s"][0])
        mark(self._shifts, shifts[column][shown], (top - bottom) / 14)
        mark(self._resets, along[log["reset"] != ""], top - bottom)

    def _fit_heights(self, decades: Floats) -> tuple[int, int]:
        """Span `decades`, from one thousandfold to another. Returns the bottom and the top."""
        finite = decades[np.isfinite(decades)]
        bottom = max(3 * math.floor(finite.min(initial=-3) / 3), _LEAST_DECADE)
        top = max(3 * math.floor(finite.max(initial=-6) / 3), bottom) + 3
        stride = 1 if top - bottom <= 3 else 3 * math.ceil((top - bottom) / 21)
        ticks = {n: _power_of_ten_m(n) for n in range(bottom, top + 1, stride)}
        if (decades < bottom).any():  # A logarithmic axis has no zero, so that gets a line below.
            bottom -= stride
            ticks[bottom] = "0"
        with self._heights.scale.hold_sync(), self._heights.hold_sync():
            self._heights.scale.min, self._heights.scale.max = bottom, top
            self._heights.tick_values, self._heights.tick_labels = [*ticks], ticks
        return bottom, top


def _power_of_ten_m(power: int) -> str:
    if power >= 6:
        return f"10{str(power - 3).translate(_SUPERSCRIPTS)} km"
    return f"{10 ** (power % 3)} {('nm', 'µm', 'mm', 'm', 'km')[power // 3 + 3]}"


class Plan(bqplot.Figure):
    """A view from above: of x and z in metres, or `on_globe` of longitude and latitude.

    Add its marks, then `center` or `fit` it, and then `draw` them.
    """

    marks: list[bqplot.Mark]

    def __init__(self, on_globe: bool = False) -> None:
        self._names = ("longitude", "latitude") if on_globe else ("x", "z")
        self._units = DEGREES if on_globe else LENGTHS
        self._rulers = (
            Ruler(label_offset="30px"),
            Ruler(reverse=not on_globe, orientation="vertical", label_offset="45px"),
        )
        self.scales = {"x": self._rulers[0].scale, "y": self._rulers[1].scale}
        super().__init__(
            axes=[ruler.axis for ruler in self._rulers],
            fig_margin=_MAP_MARGINS_PX,
            min_aspect_ratio=_WIDE,
            max_aspect_ratio=_WIDE,
            padding_y=0,
        )

    def add_line(self, color: str, **traits: Any) -> bqplot.Lines:
        """A new mark, over the others. `traits` go to bqplot's Lines."""
        self.marks = [*self.marks, bqplot.Lines(scales=self.scales, colors=[color], **traits)]
        return self.marks[-1]

    def add_dots(self, color: str, area_px: int) -> bqplot.Lines:
        """A new mark of round dots, each of `area_px` square pixels."""
        return self.add_line(color, marker="circle", marker_size=area_px, stroke_width=0)

    def add_names(self) -> bqplot.Label:
        """A new mark for `write`."""
        style = {"y_offset": -11, "align": "middle", "font_weight": "normal"}
        self.marks = [*self.marks, bqplot.Label(scales=self.scales, text=[], **style)]
        return self.marks[-1]

    def center(self, middle: Floats, reach: float, squash: float = 1.0) -> None:
        """Show `reach` above and below `middle`. A unit across is `squash` times one upwards."""
        halves = _WIDE * reach / squash, reach
        # Both count in the unit that suits the shorter.
        units = {unit: size for unit, size in self._units.items() if size <= max(reach, 1)}
        for ruler, at, half, name in zip(self._rulers, middle, halves, self._names, strict=True):
            ruler.cover(float(at), half, name, units)

    def fit(self, points: Floats, squash: float = 1.0) -> None:
        """Show all of `points` (n, 2). `squash` is as for `center`."""
        across, up = np.ptp(points, axis=0)
        needed = max(up, across * squash / _WIDE, 1e-4) / 2
        # In steps, so that points which move do not keep the axes moving.
        reach = 1.1 ** (math.ceil(math.log(needed, 1.1)) + 2)
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        self.center(np.round(middle / reach * 8) * reach / 8, reach, squash)

    def draw(self, mark: bqplot.Lines, points: ArrayLike) -> None:
        """Give `mark` the `points` (n, 2). Of very many dots, it gets an even choice."""
        at = self._readings(points)
        if mark.marker:
            at = at[:: len(at) // (_MOST_DOTS + 1) + 1]
        draw(mark, *at.T)

    def write(self, mark: bqplot.Label, names: Sequence[str], points: ArrayLike) -> None:
        """Put `names` at `points` (n, 2), whole. Earlier ones win where it is crowded."""
        low, high = np.array([(scale.min, scale.max) for scale in self.scales.values()]).T
        shares = (self._readings(points) - low) / (high - low)
        inside = np.flatnonzero(((shares >= 0) & (shares <= 1)).all(axis=1))
        text, places, halves = list[str](), np.empty((0, 2)), np.empty((0, 2))
        for n in inside[:: len(inside) // _MOST_DOTS + 1].tolist():
            name = names[n] if len(names[n]) <= 30 else names[n][:29] + "…"
            half = _LETTER * (len(name), 1) / 2
            margin = half * (1, 2.5)  # It is written above its place.
            place = shares[n].clip(margin, 1 - margin)
            crowded = (np.abs(places - place) < halves + half).all(axis=1).any()
            if len(text) < _MOST_NAMES and not crowded:
                text.append(name)
                places, halves = np.vstack([places, place]), np.vstack([halves, half])
        with mark.hold_sync():
            (mark.x, mark.y), mark.text = (low + places * (high - low)).T, text

    def _readings(self, points: ArrayLike) -> Floats:
        x, y = np.reshape(points, (-1, 2)).T
        return np.column_stack([self._rulers[0].reading(x), self._rulers[1].reading(y)])


def draw(lines: bqplot.Lines, x: Floats, y: Floats) -> None:
    """Give `lines` the points `x` and `y`, unless it has them. To bqplot, a NaN is always new."""
    x32, y32 = np.asarray(x, np.float32), np.asarray(y, np.float32)
    if not (np.array_equal(lines.x, x32) and np.array_equal(lines.y, y32, equal_nan=True)):
        with lines.hold_sync():
            lines.x, lines.y = x32, y32


class Map(Panel):
    """From above, with +z down: the line, its stations, the box and its trail, and the focus."""

    title, is_chart = "Map", True

    @staticmethod
    def suits(observer: Observer) -> object:
        return observer.world.globe is None

    def build(self) -> widgets.Widget:
        self.whole_route = False
        self._stretch = lru_cache(1)(_stretch)  # It changes only when the map turns a page.
        plan = self._plan = Plan()
        self._box = plan.add_line(OURS, fill="inside", fill_colors=[OURS], fill_opacities=[0.12])
        self._line = plan.add_line("#888", stroke_width=1)
        self._trail = plan.add_dots(MARK, 10)
        self._stations, self._names = plan.add_dots(STATION, 22), plan.add_names()
        self._focus = plan.add_dots(NO_SHIFT, 40)
        self._whole = widgets.ToggleButton(description="Whole route")
        self.controls.attribute(self._whole, self, "whole_route")
        return row(plan, self._whole, name="map")

    def refresh(self) -> None:
        observer, plan, box = self.observer, self._plan, self.observer.box
        in_the_world = observer.vantage.frame is None
        track = observer.train.track if self.sim.trains and in_the_world else None
        self.show(track, self._whole)
        center_m, half_m = box.center_m[::2], box.size_m[::2] / 2
        if track and self.whole_route:
            line_m, stations_m, names = self._stretch(track, 0.0, track.length_m)
            plan.fit(line_m)
        else:
            # The map stays put while the box crosses its middle, and then turns the page.
            page_m = float(half_m.max())
            plan.center(np.round(center_m / page_m) * page_m, 1.6 * page_m)
            at_m = observer.train.chainage_m // page_m * page_m if track else 0.0
            line_m, stations_m, names = self._stretch(track, at_m - 6 * page_m, at_m + 7 * page_m)
        plan.draw(self._line, line_m)
        plan.draw(self._stations, stations_m)
        plan.write(self._names, names, stations_m)
        plan.draw(self._box, center_m + _CORNERS * half_m)
        plan.draw(self._focus, observer.focus_m[::2])
        log = observer.shift_log.tail(0 if self.whole_route else 40)
        last_jump = np.flatnonzero(log["cause"] != "threshold").max(initial=0)
        plan.draw(self._trail, np.column_stack([log["to_x_m"], log["to_z_m"]])[last_jump:])


def _stretch(track: Track | None, from_m: float, to_m: float) -> tuple[Floats, Floats, list[str]]:
    """The x and z (n, 2) of that stretch of `track` and of its stations, and their names."""
    if track is None:
        return np.empty((0, 2)), np.empty((0, 2)), []
    along_m = np.linspace(max(from_m, 0), min(to_m, track.length_m), _LINE_POINTS)
    stations = [each for each in track.stations if from_m <= each.chainage_m <= to_m]
    points_m = track.pose([*along_m, *(each.chainage_m for each in stations)])[:, :3:2, 3]
    return points_m[:_LINE_POINTS], points_m[_LINE_POINTS:], [each.name for each in stations]


class RouteMap(Panel):
    """On the globe: the whole line, its stations, the active sub-level and the train."""

    title, is_chart = "Map", True

    @staticmethod
    def suits(observer: Observer) -> object:
        return observer.world.globe and any(isinstance(t.track, Route) for t in observer.sim.trains)

    def build(self) -> widgets.Widget:
        track = next(t.track for t in self.sim.trains if isinstance(t.track, Route))
        self._track, self._along_m = track, np.linspace(0, track.length_m, _LINE_POINTS)
        lat_deg, lon_deg, _ = track.geodetic(self._along_m)
        self._lon_deg = np.unwrap(lon_deg, period=360)  # Across the antimeridian in one piece.
        plan = self._plan = Plan(on_globe=True)
        self._squash = max(np.cos(np.radians(lat_deg.mean())), 0.05)
        plan.fit(line_deg := np.column_stack([self._lon_deg, lat_deg]), self._squash)
        at_deg = self._degrees([each.chainage_m for each in track.stations])
        plan.draw(plan.add_line("#888"), line_deg)
        plan.draw(plan.add_dots(STATION, 22), at_deg)
        self._ring, self._train = plan.add_line(SUB_LEVEL_COLOR), plan.add_dots(NO_SHIFT, 40)
        plan.write(plan.add_names(), [each.name for each in track.stations], at_deg)
        return row(plan, name="map")

    def refresh(self) -> None:
        train_deg = self._degrees([min(self.observer.train.chainage_m, self._track.length_m)])
        self._plan.draw(self._train, train_deg)
        globe, ring_deg = self.world.globe, np.empty((2, 0))
        if globe and globe.sub_level and (level := globe.sub_level.get(SubLevel)):
            lat_deg, lon_deg, _ = level.geodetic
            lon_deg += 360 * round((train_deg[0, 0] - lon_deg) / 360)
            angles, radius_deg = np.linspace(0, 2 * np.pi, 25), level.radius_m / _METRES_PER_DEG
            around_deg = radius_deg * np.array([np.cos(angles) / self._squash, np.sin(angles)])
            ring_deg = np.add(around_deg, [[lon_deg], [lat_deg]])
        self._plan.draw(self._ring, ring_deg.T)

    def _degrees(self, at_m: list[float]) -> Floats:
        if not at_m:
            return np.empty((0, 2))
        lon_deg = np.interp(at_m, self._along_m, self._lon_deg)
        return np.column_stack([lon_deg, self._track.geodetic(at_m).lat_deg])


class OrbMap(Panel):
    """A map from above, with +z down. It also names the orbs in view, and any that are entered."""

    title, is_chart = "Orbs", True

    @staticmethod
    def suits(observer: Observer) -> object:
        return observer.world.having(Orb)

    def build(self) -> widgets.Widget:
        plan = self._plan = Plan()
        self._marks = {
            "planet": plan.add_dots(OURS, 36),
            "star": plan.add_dots("#e69f00", 80),
            "moon": plan.add_dots("#888", 10),
        }
        self._heading, self._names = plan.add_line(NO_SHIFT), plan.add_names()
        self._focus = plan.add_dots(NO_SHIFT, 30)
        # There may be 100,000 orbs, so their rows are found again only when the world changes.
        self._all_rows = lru_cache(1)(lambda *_: rows_of(self.world.having(Orb)))
        self._last_seen = self.observer.gauges.twin, self.observer.focus_m
        return row(self._plan, name="map")

    def markers(self) -> list[Marker]:
        orbs, at_m, radii_m = self._active()
        gaps_m = np.linalg.norm(at_m - self.observer.focus_m, axis=1) - radii_m
        seen = np.flatnonzero(on_screen(self.observer, at_m, self.viewer.aspect)[1])
        nearest = seen[np.argsort(gaps_m[seen])[:_MOST_MARKED]]
        return [
            Marker(f"{orbs[n].entity.name}, {length(gaps_m[n])}", at_m[n])
            for n in nearest
            if gaps_m[n] > 0
        ]

    def remarks(self) -> list[str]:
        """A fast ship crosses a planet between two refreshes, so the whole way since is tested."""
        (twin, from_m), to_m = self._last_seen, self.observer.focus_m
        self._last_seen = self.observer.gauges.twin, to_m
        orbs, at_m, radii_m = self._active()
        for n in np.flatnonzero(np.linalg.norm(at_m - to_m, axis=1) < radii_m):
            if orbs[n].entity is not self.observer.focus:
                return [f"Inside {orbs[n].entity.name}: an orb is not solid"]
        way_m = to_m - from_m
        if twin is self.observer.gauges.twin and way_m.any():  # A jump replaces the twin.
            shares = np.clip((at_m - from_m) @ way_m / (way_m @ way_m), 0, 1)
            missed_m = np.linalg.norm(from_m + shares[:, None] * way_m - at_m, axis=1)
            for n in np.flatnonzero(missed_m < radii_m):
                if orbs[n].entity is not self.observer.focus:
                    self.mention(f"Flew through {orbs[n].entity.name}: an orb is not solid")
        return super().remarks()

    def _active(self) -> tuple[list[Orb], Floats, Floats]:
        """The nearest orbs that are switched on, their centres and their radii."""
        world, every = self.world, self.world.having(Orb)
        rows = self._all_rows(world.table.revision, len(every))
        rows = rows[world.table.active[rows]]
        if len(rows) > _MOST_MAPPED:
            nearest = np.argpartition(distances_m(self.observer, rows), _MOST_MAPPED)[:_MOST_MAPPED]
            rows = rows[np.sort(nearest)]
        orbs = [orb for row in rows.tolist() if (orb := every.get(world.at_row(row)))]
        poses = world.placements(
            rows_of(orb.entity for orb in orbs), self.observer.vantage
        ).matrices
        scales = np.linalg.norm(poses[:, :3, 0], axis=1)
        return orbs, poses[:, :3, 3], scales * [orb.radius_m for orb in orbs]

    def refresh(self) -> None:
        orbs, centers_m, radii_m = self._active()
        plan, at_m, focus_m = self._plan, centers_m[:, ::2], self.observer.focus_m[::2]
        everything_m = np.vstack([at_m - radii_m[:, None], at_m + radii_m[:, None], focus_m])
        plan.fit(everything_m)
        kinds = np.array([orb.kind for orb in orbs], str)
        for kind, mark in self._marks.items():
            plan.draw(mark, at_m[kinds == kind])
        by_distance = np.argsort(np.linalg.norm(at_m - focus_m, axis=1))
        plan.write(self._names, [orbs[n].entity.name for n in by_distance], at_m[by_distance])
        ahead = -self.observer.camera.pose_from(self.observer.vantage)[:3:2, 2]
        plan.draw(self._focus, focus_m)
        plan.draw(
            self._heading, [focus_m, focus_m + ahead * np.ptp(everything_m, axis=0).max() / 10]
        )
