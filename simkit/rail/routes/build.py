"""From points in order to a Route.

The line is cleaned, given turning loops and fitted. Then it gets heights, stations and speed
limits, and, on real ground, the tunnels and bridges that it needs.
"""

import math
from collections import Counter
from typing import Any

import numpy as np
from scipy.ndimage import grey_opening, percentile_filter
from scipy.spatial import KDTree

from simkit.common.wording import count, length, listing, quoted
from simkit.geo import Heights
from simkit.rail.authoring import cant_for, curve_speed_mps
from simkit.rail.geometry import rows_at
from simkit.rail.routes import cleaning, fitting, osm, surface
from simkit.rail.routes.fitting import Plan
from simkit.rail.routes.places import PLAIN
from simkit.rail.routes.route import Report, Route
from simkit.rail.routes.source import Piece, Source, km
from simkit.rail.routes.surface import HEIGHT, ROW, Indices, norm
from simkit.rail.stock import MAX_SPEED_MPS
from simkit.rail.track import Station, Track
from simkit.space.transforms import Floats

MIN_LENGTH_M, MAX_LENGTH_M = 10.0, 50_000e3
_UNSURE_M = 4.0  # The scatter of what is left beside a tangle, a jump or a reversal.
_SMOOTHING_M = 150.0  # Of the file's own heights.
_LAND_SMOOTHING_M = 400.0  # A railway keeps its gradient through spurs and over gullies.
_SOUNDING_M = 8.0  # The ground is looked at this often.
# A structure is built where the ground is this far from the rails, and reaches to where it is
# half as far.
_STRUCTURE_M = 11.0
_SHORTEST_STRUCTURE_M = 24.0
_GEOID_M = 110.0  # Nowhere is sea level farther than this from the ellipsoid.

_MAX_NAMES = 20_000
_SAME_STATION_M, _SAME_STOP_M = 500.0, 30.0  # For points of one name, and of any names.
_LIMITS_KMH = np.array([5, 10, 15, *range(20, 100, 10), *range(100, 301, 20)])  # As signs show.
_CELL_M = 50.0  # Each has one limit.
_SHORTEST_RISE_CELLS = 11  # A higher limit that lasts less than this is of no use to a driver.
_DISTRICT_CELLS, _USUAL_PERCENT = 201, 15  # The curves that take up this much of each 10 km.
# A top speed in km/h, and what it needs: metres of line, metres of line for each station, and the
# km/h that nine tenths of its length allow.
_CLASSES = ((300, 100e3, 15e3, 220), (200, 50e3, 8e3, 180), (160, 10e3, 2e3, 100), (120, 0, 0, 0))


def build_route(source: Source, line: Floats, heights: Heights | None) -> Route | Track:
    """The track along `line`, which is a plain one if `source` has no place on Earth."""
    line = cleaning.without_repeats(line)
    _check_length(source, line, longest_m=math.inf)
    pieces, stated_mps, kinds = _markings(source, line)
    # Unlike a row's number, its distance survives averaging. It finds each step's chainage below.
    line[:, ROW] = edges_m = surface.distances_m(line)
    line, scatter_m, tips = _cleaned(source, line)
    looped, origins, loop_rows = cleaning.with_loops(line, tips)
    scatter_m = scatter_m[origins]
    for first, last in loop_rows:  # Our own points are exact.
        scatter_m[first + 2 : last - 1] = 0

    plan = fitting.fit(looped, scatter_m)
    length_m, at_m = plan.chainages_m[-1], plan.point_chainages_m
    loops_m, edges_m = at_m[loop_rows], np.interp(edges_m, looped[:, ROW], at_m)
    added_m = np.diff(loops_m).ravel()
    source.note(
        f"Added {count(len(tips), 'turning loop')} of radius {cleaning.LOOP_RADIUS_M:.0f} m "
        "at a reversal of direction",
        line[tips],
        added_m,
    )
    source.note(
        f"Smoothed the line into curves, which pass at most {length(plan.moved_m.max())} "
        f"from its points, at {km(at_m[plan.moved_m.argmax()])}"
    )
    gradient, height_m = [(0, 0)], 0.0
    if np.nan_to_num(looped[:, HEIGHT]).any():
        gradient, height_m = _own_profile(source, at_m, looped[:, HEIGHT], length_m)
    elif heights is None:
        source.note("The file gives no heights, so the line is level, at 0 m")

    structures = [
        (kind, from_m, to_m)
        for kind in ("tunnel", "bridge")
        for from_m, to_m in edges_m[surface.runs(kinds == kind)].tolist()
        if to_m - from_m > 1
    ]
    if numbers := Counter(kind for kind, _, _ in structures):
        source.note(f"Took {' and '.join(count(n, k) for k, n in numbers.items())} from the file")
    locator = _Locator(plan)
    stations = _stations(source, _station_rows(source, pieces, length_m), locator)
    limits = _speed_limits(source, plan, edges_m, stated_mps, loops_m, len(stations))
    source.note(
        f"The track is {length_m / 1000:,.3f} km long"
        + (f", of which {added_m.sum() / 1000:,.3f} km is added loops" if len(tips) else "")
    )

    curvature = np.column_stack([plan.chainages_m, plan.curvatures])
    geodetic = np.column_stack([plan.chainages_m, *surface.degrees(plan.ecef_m)])
    arguments: dict[str, Any] = {
        "curvature": curvature,
        "gradient": gradient,
        "start_m": (0, height_m, 0),
        "heading_deg": _heading_deg(plan),
        "limits": limits,
        "cant": cant_for(curvature, limits),
        "stations": stations,
        "structures": structures,
    }
    if source.local_m is None:
        track: Track = Route(**arguments, geodetic=geodetic, loops_m=loops_m)
        if heights is not None:
            track = _on_land(source, track, heights)
    else:  # It lies where the file's own x and y put it, and that y runs along -z.
        x_m, y_m = source.local_m + PLAIN(geodetic[0, 2], geodetic[0, 1])
        arguments["start_m"] = x_m, height_m, -y_m
        track = Track(**arguments)
    vars(track)["report"] = Report(source.report(lambda places: locator.nearest(places)[0]))
    return track


def _markings(source: Source, line: Floats) -> tuple[list[Piece], Floats, Any]:
    """The pieces that `line` runs along; and the speed limit and structure of each of its steps."""
    # The last of these, which has no tags, owns the rows that belong to no piece.
    every, owner = [*source.pieces, Piece([0])], np.full(len(source.rows), -1)
    for number, piece in enumerate(source.pieces):
        owner[piece.rows] = number
    rows = line[:, ROW].astype(int)
    # Where two pieces meet, the point that is kept is the first one's, so a step is its end's.
    numbers, which = np.unique(owner[rows[1:]], return_inverse=True)
    pieces, within = [every[number] for number in numbers], np.diff(owner[rows]) == 0
    if source.limits_mps:  # A table gives one for every row.
        by_row = np.array([*source.limits_mps.values()])
        limits_mps = by_row[np.where(within, np.minimum(rows[:-1], rows[1:]), rows[1:])]
    else:
        # A step into a piece goes the way of the next step, or else away from the piece's middle.
        onward = np.diff(line[:, ROW]) * within
        middles = np.array([piece.rows[0] + piece.rows[-1] for piece in pieces])[which] / 2
        following = np.append(onward[1:], 0)
        forward = np.select([within, following != 0], [onward, following], rows[1:] - middles) >= 0
        each_way = np.array([[osm.limit_mps(p.tags, way) for way in (False, True)] for p in pieces])
        limits_mps = each_way[which, forward.astype(int)]
    return pieces, limits_mps, np.array([osm.structure(piece.tags) for piece in pieces])[which]


def _cleaned(source: Source, line: Floats) -> tuple[Floats, Floats, Indices]:
    """The line, the scatter of its points, and the rows at which it reverses."""
    line = cleaning.without_bad_fixes(line, source)
    if len(steps_m := surface.true_steps_m(line)) > 1:
        jumps = steps_m > np.maximum(20 * cleaning.usual_steps_m(steps_m), 200)
        said = f"Bridged {count(jumps.sum(), 'jump')} with no points along the way"
        source.note(said, line[:-1][jumps], steps_m[jumps])
    points = len(line)
    if rounding_m := cleaning.rounding_m(line):
        source.note("The degrees have only three decimals, so the points are up to 80 m off")
    line, scatter_m = cleaning.thinned(line, np.maximum(cleaning.noise_m(line), rounding_m))
    if len(line) < points:
        source.note(f"Merged {count(points - len(line), 'point')} into close neighbours")
    _check_length(source, line)
    tips = cleaning.reversals(line)
    keep = cleaning.untangled(line, tips, source)
    unsure = ~keep
    unsure[tips] = True
    along_m = surface.distances_m(line)
    # The doubt fades with distance, by 3 cm a metre.
    scatter_m = -surface.lower_envelope(along_m, -np.maximum(scatter_m, unsure * _UNSURE_M), 0.03)
    _check_length(source, line[keep])
    return line[keep], scatter_m[keep], np.cumsum(keep)[tips] - 1


def _check_length(source: Source, line: Floats, longest_m: float = MAX_LENGTH_M) -> None:
    length_m = surface.true_steps_m(line).sum()
    if length_m < MIN_LENGTH_M:
        raise source.fault(f"holds no line: its points span less than {MIN_LENGTH_M:g} m")
    if length_m > longest_m:
        raise source.fault(
            f"the line is {length(length_m)} long; the limit is {longest_m / 1000:,.0f} km. "
            "If its coordinates are not degrees, pass crs="
        )


def _heading_deg(plan: fitting.Plan) -> float:
    """From east towards north at the start, so that north is -z there."""
    start, second = plan.ecef_m[:2]
    lon_rad = math.radians(surface.degrees(start)[1])
    east = np.array([-math.sin(lon_rad), math.cos(lon_rad), 0.0])
    chord_rad = surface.turn_rad(start - east, start, second)
    return math.degrees(chord_rad - plan.curvatures[0] * plan.chainages_m[1] / 2)


def _own_profile(
    source: Source, at_m: Floats, heights_m: Floats, length_m: float
) -> tuple[Any, Any]:
    """Gradient knots and the first height, for `heights_m` (NaN if unknown) at chainages `at_m`."""
    if not (known := ~np.isnan(heights_m)).all():
        source.note(f"Filled in the missing height of {count((~known).sum(), 'point')}")
    at_m, heights_m = at_m[known], heights_m[known]
    gradient, rails_m = fitting.profile(
        at_m, heights_m, length_m, source.max_gradient, _SMOOTHING_M
    )
    changes_m = rails_m(at_m) - heights_m
    worst = abs(changes_m).argmax()
    source.note(
        f"Smoothed the heights to {_steepest(source, gradient)}. The largest change of height is "
        f"{abs(changes_m[worst]):,.1f} m {'up' if changes_m[worst] > 0 else 'down'}, "
        f"at {km(at_m[worst])}"
    )
    return gradient, rails_m(0)


def _steepest(source: Source, gradient: Floats) -> str:
    return (
        f"gradients of at most {abs(gradient[:, 1]).max() * 1000:.0f} per mille "
        f"(max_gradient={source.max_gradient:g})"
    )


def _on_land(source: Source, route: Any, heights: Heights) -> Route:
    """`route` on the ground of `heights`, with the tunnels and bridges that it needs there."""
    at_m = np.linspace(0, route.length_m, int(min(route.length_m / _SOUNDING_M, 2e6)) + 2)
    lat_deg, lon_deg, rails_m = route.geodetic(at_m)
    ground_m, beyond_m = heights.along(lat_deg, lon_deg)
    # Over a tunnel or under a bridge, the ground says nothing of the rails.
    free, arguments = beyond_m == 0, route.definition
    for _, from_m, to_m in route.structures:
        first, stop = at_m.searchsorted([from_m - _SOUNDING_M, to_m + _SOUNDING_M])
        free[first:stop] = False
    known = free if free.any() else beyond_m == 0

    if route.has_heights:
        is_doubted = free.any() and not source.file_heights
        rails_m -= _datum_m(source, (rails_m - ground_m)[known], is_doubted)
    else:
        close = known
        for _ in range(4):  # Each time, leave out the spurs and gorges that it does not follow.
            arguments["gradient"], fitted_m = fitting.profile(
                at_m[close], ground_m[close], route.length_m, source.max_gradient, _LAND_SMOOTHING_M
            )
            off_m = abs(ground_m - (rails_m := fitted_m(at_m)))
            close = known & (off_m <= max(_STRUCTURE_M, 2 * np.median(off_m[known])))
        source.note(
            "The file gives no heights, so the line follows the ground, with "
            + _steepest(source, arguments["gradient"])
        )

    for kind, sign in (("tunnel", 1), ("bridge", -1)):
        share, lengths_m = np.where(free, ground_m - rails_m, 0) * sign / _STRUCTURE_M, []
        for first, stop in surface.runs(share > 0.5):
            from_m, to_m = np.floor(at_m[[first, stop - 1]]).tolist()
            if share[first:stop].max() > 1 and to_m - from_m >= _SHORTEST_STRUCTURE_M:
                arguments["structures"].append((kind, from_m, to_m))
                lengths_m.append(to_m - from_m)
        if lengths_m:
            source.note(
                f"The land calls for {count(len(lengths_m), kind)}, {length(sum(lengths_m))} "
                f"in all; the longest is {length(max(lengths_m))}"
            )
    if len(gaps := at_m[surface.runs(beyond_m > 0) - (0, 1)]):
        source.note(
            "The line is past the edge of the heights "
            + listing(f"from {km(first)} to {km(last)}" for first, last in gaps)
            + ". There a GameWorld blends into made land"
        )
    return Route(**arguments | {"start_m": (0, rails_m[0], 0)}, heights=heights)


def _datum_m(source: Source, above_m: Floats, is_doubted: bool) -> float:
    """By how much to lower the file's own heights, which lie `above_m` the ground."""
    typical_m = float(np.median(above_m))
    off = f"{length(abs(typical_m))} {'above' if typical_m > 0 else 'below'} the ground"
    if is_doubted and is_of_another_datum(above_m):
        source.note(
            f"The file's heights lie a steady {off}, as when they are measured from the "
            "ellipsoid, so the line was moved onto it. file_heights=True keeps them as they "
            "are, and file_heights=False ignores them"
        )
        return typical_m
    if is_doubted and np.mean(abs(above_m) < _STRUCTURE_M) < 0.01:
        raise source.fault(
            f"its heights are typically {off}, and keep off it all the way. Pass "
            'file_heights=False to follow the ground instead, height_unit="ft" if they are '
            "feet, or file_heights=True if the line really is one long bridge or tunnel"
        )
    source.note(
        f"Kept the file's own heights, which are typically {off}; file_heights=False ignores them"
    )
    return 0


def is_of_another_datum(above_m: Floats) -> bool:
    """Whether rails so far `above_m` the ground follow its shape, but from another zero."""
    typical_m = np.median(above_m)
    is_steady = np.median(np.abs(above_m - typical_m)) < max(5, abs(typical_m) / 3)
    return bool(is_steady and _STRUCTURE_M < abs(typical_m) < _GEOID_M)


class _Locator:
    """Finds where places lie along a plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._tree = plan, KDTree(plan.ecef_m, balanced_tree=False)
        self._ahead = surface.unit(np.gradient(plan.ecef_m, axis=0))
        self._reach_m = np.diff(plan.chainages_m).max()

    def nearest(self, places: Floats) -> tuple[Floats, Floats]:
        """The chainage of each place, and its distance from the line."""
        return self._beside(self._tree.query(places[:, :3])[1], places)

    def passes_m(self, place: Floats, away_m: float) -> list[float]:
        """Each chainage at which the line comes about as close to `place` as it ever does."""
        nodes = np.array(
            self._tree.query_ball_point(place, away_m + self._reach_m + 20, return_sorted=True)
        )
        at_m, aside_m = self._beside(nodes, place)
        visits = np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(nodes) > 1) + 1)
        closest = [
            visit[norm(self._plan.ecef_m[nodes[visit]] - place).argmin()] for visit in visits
        ]
        return [at_m[i] for i in closest if aside_m[i] <= away_m + 20]

    def _beside(self, nodes: Indices, places: Floats) -> tuple[Floats, Floats]:
        plan, ahead = self._plan, self._ahead[nodes]
        offsets, from_m = places[..., :3] - plan.ecef_m[nodes], plan.chainages_m[nodes]
        along_m = surface.dot(offsets, ahead).clip(-self._reach_m, self._reach_m)
        at_m = (from_m + along_m).clip(0, plan.chainages_m[-1])
        return at_m, norm(offsets - (at_m - from_m)[:, None] * ahead)


def _station_rows(source: Source, pieces: list[Piece], length_m: float) -> list[int]:
    """The named rows that may be stations of a line along `pieces`."""
    rows = list(source.names)
    if all(piece.stops for piece in pieces):
        rows = [row for row in rows if any(row in piece.stops for piece in pieces)]
    if source.is_osm:
        kinds = {osm.kind(piece.tags) for piece in pieces} - {""}
        rows = [row for row in rows if osm.serves(source.tags.get(row, {}), kinds)]
    on_line = set(rows).difference(source.loose if source.pieces else ())
    # Loggers number every point, and tables repeat the name of the line in every row.
    repeats = Counter(source.names[row] for row in on_line)
    labels = {row for row in on_line if repeats[source.names[row]] > max(len(source.rows) / 4, 2)}
    if len(repeats) > max(length_m / 200, 5):
        labels = on_line
    if len(rows) - len(labels) > _MAX_NAMES:
        labels = set(rows)
    if labels:
        source.note(f"Ignored the names of {count(len(labels), 'point')}: too many for stations")
    return [row for row in rows if row not in labels]


def _stations(source: Source, rows: list[int], locator: _Locator) -> list[Station]:
    """One each time that the line passes one of the named `rows`."""
    places, stops, far, merged = source.points[rows, :3], [], [], []
    for row, place, away_m in zip(rows, places, locator.nearest(places)[1], strict=True):
        if away_m <= source.station_distance_m:
            stops += [(at_m, away_m, source.names[row]) for at_m in locator.passes_m(place, away_m)]
        else:
            far.append(source.names[row])
    found: list[Station] = []
    last_m: dict[str, float] = {}
    for at_m, _, name in sorted(stops):
        is_again = at_m - last_m.get(name, -np.inf) < _SAME_STATION_M
        if is_again or (found and at_m - found[-1].chainage_m < _SAME_STOP_M):
            merged.append(name)
        else:
            found.append(Station(name, at_m))
            last_m[name] = at_m
    if found:
        source.note(f"Made {count(len(found), 'station')} from named points near the line")
    for names, why in (
        (merged, "that repeat a station or share its place"),
        (far, f"more than station_distance_m={source.station_distance_m:g} from the line"),
    ):
        if names:
            source.note(f"Dropped {count(len(names), 'named point')} {why}: {quoted(names)}")
    return found


def _speed_limits(
    source: Source, plan: Plan, edges_m: Floats, stated_mps: Floats, loops_m: Floats, stations: int
) -> Floats:
    """Rows of (chainage_m, speed_mps): the file's limits, and elsewhere what the curves allow.

    `stated_mps` is the file's limit, or NaN, from each of `edges_m` to the next.
    """
    length_m, loops_m = plan.chainages_m[-1], loops_m.ravel()
    starts_m = np.arange(0, length_m, _CELL_M)
    at_edges = np.abs(np.interp(np.append(starts_m, np.inf), plan.chainages_m, plan.curvatures))
    sharpest = np.maximum(at_edges[:-1], at_edges[1:])  # Of the curvatures in each cell.
    np.maximum.at(sharpest, rows_at(starts_m, plan.chainages_m), np.abs(plan.curvatures))
    steps = rows_at(_LIMITS_KMH, curve_speed_mps(sharpest) * 3.6)
    in_loop = loops_m.searchsorted(starts_m + _CELL_M / 2) % 2 == 1
    top_kmh = _line_speeds_kmh(np.where(in_loop, steps.max(), steps), length_m, stations)
    # An opening cuts off every peak that is narrower than so many cells.
    derived_mps = grey_opening(np.minimum(_LIMITS_KMH[steps], top_kmh), _SHORTEST_RISE_CELLS) / 3.6

    at_m = np.unique(np.concatenate([starts_m, edges_m, loops_m]))
    at_m = at_m[at_m < length_m]
    derived_mps = derived_mps[rows_at(starts_m, at_m)]
    stated_mps = stated_mps[rows_at(edges_m[:-1], at_m)].clip(1, MAX_SPEED_MPS)
    is_stated = ~np.isnan(stated_mps) & (loops_m.searchsorted(at_m, "right") % 2 == 0)
    where, why = "", "to suit its curves, length and stations"
    if is_stated.any():
        derived_mps = np.minimum(derived_mps, stated_mps[is_stated].max())
        far = length(np.diff(at_m, append=length_m)[is_stated].sum())
        source.note(f"Took speed limits of {_span(stated_mps[is_stated])} from the file, for {far}")
        where, why = ", where the file gives none", "as the file says"
    if not is_stated.all():
        if sharpest.max() > 1e-5:
            where += f"; the tightest radius is {length(1 / sharpest.max())}"
        source.note(
            f"Derived speed limits of {_span(derived_mps[~is_stated])} from the curves{where}"
        )
    limits_mps = np.where(is_stated, stated_mps, derived_mps)
    source.note(
        f"The line's top speed is {_span(limits_mps.max())}, {why}; with_top_speed lowers it"
    )
    return np.column_stack([at_m, limits_mps])[np.diff(limits_mps, prepend=0) != 0]


def _line_speeds_kmh(steps: Indices, length_m: float, stations: int) -> Floats:
    """A line is built for a speed, which its usual curves show; its straights allow no more."""
    usual = percentile_filter(steps, _USUAL_PERCENT, min(_DISTRICT_CELLS, len(steps)))
    usual = grey_opening(usual, _DISTRICT_CELLS // 5)
    curves_kmh = np.percentile(_LIMITS_KMH[steps], 10)
    own = np.array([length_m, length_m / max(stations, 1), curves_kmh])
    top_kmh = next(top for top, *needs in _CLASSES if (own >= needs).all())
    return np.minimum(_LIMITS_KMH.take(usual + 1, mode="clip"), top_kmh)


def _span(speeds_mps: Floats) -> str:
    low, high = (round(3.6 * pick(speeds_mps)) for pick in (np.min, np.max))
    return f"{low} to {high} km/h" if high > low else f"{low} km/h"
