"""What a fitted line gives a railway: speed limits from its curves, stations from named points."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.spatial import KDTree

from simkit.errors import brief
from simkit.rail.curves import curve_speed_mps
from simkit.rail.routes import surface
from simkit.rail.routes.fitting import Plan
from simkit.rail.routes.notes import Notes, count, distance, listing
from simkit.rail.track import Station
from simkit.space.transforms import Floats

_LIMITS_KMH = np.array([5, 10, 15, *range(20, 100, 10), *range(100, 301, 20), 350])
_CELL_M = 50.0
_SHORTEST_RISE_CELLS = 11  # A higher limit that lasts less than this is of no use to a driver.
_SAME_STATION_M = 500.0
_SAME_STOP_M = 30.0


def speed_limits(plan: Plan, notes: Notes) -> Floats:
    starts_m = np.arange(0, plan.chainages_m[-1], _CELL_M)
    at_edges = np.abs(np.interp(np.append(starts_m, np.inf), plan.chainages_m, plan.curvatures))
    sharpest = np.maximum(at_edges[:-1], at_edges[1:])
    cell = starts_m.searchsorted(plan.chainages_m, "right") - 1
    np.maximum.at(sharpest, cell, np.abs(plan.curvatures))
    steps = _LIMITS_KMH.searchsorted(curve_speed_mps(sharpest) * 3.6, "right") - 1
    kmh = minimum_filter1d(_LIMITS_KMH[np.maximum(steps, 0)], _SHORTEST_RISE_CELLS)
    kmh = maximum_filter1d(kmh, _SHORTEST_RISE_CELLS)
    span = f"{kmh.min()}" + (f" to {kmh.max()}" if kmh.max() > kmh.min() else "")
    tightest = (
        f"; the tightest radius is {distance(1 / sharpest.max())}" if sharpest.max() > 1e-5 else ""
    )
    notes.add(f"Derived speed limits of {span} km/h from the curves{tightest}")
    changes = np.flatnonzero(np.diff(kmh, prepend=0))
    return np.column_stack([starts_m[changes], kmh[changes] / 3.6])


class Locator:
    """Finds where places lie along a plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._tree = plan, KDTree(plan.ecef_m, balanced_tree=False)
        self._ahead = surface.unit(np.gradient(plan.ecef_m, axis=0))
        self._reach_m = np.diff(plan.chainages_m).max()

    def chainages_m(self, places: Floats) -> Floats:
        return self.nearest(places)[0]

    def nearest(self, places: Floats) -> tuple[Floats, Floats]:
        """The chainage of each place, and its distance from the line."""
        return self._beside(self._tree.query(places)[1], places)

    def passes_m(self, place: Floats, away_m: float) -> list[float]:
        """Each chainage at which the line comes about as close to `place` as it ever does."""
        nodes = np.array(
            self._tree.query_ball_point(place, away_m + self._reach_m + 20, return_sorted=True)
        )
        at_m, aside_m = self._beside(nodes, place)
        visits = np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(nodes) > 1) + 1)
        closest = [
            visit[surface.norm(self._plan.ecef_m[nodes[visit]] - place).argmin()]
            for visit in visits
        ]
        return [at_m[i] for i in closest if aside_m[i] <= away_m + 20]

    def _beside(self, nodes: surface.Indices, places: Floats) -> tuple[Floats, Floats]:
        plan, ahead = self._plan, self._ahead[nodes]
        offsets, from_m = places - plan.ecef_m[nodes], plan.chainages_m[nodes]
        along_m = surface.dot(offsets, ahead).clip(-self._reach_m, self._reach_m)
        at_m = (from_m + along_m).clip(0, plan.chainages_m[-1])
        return at_m, surface.norm(offsets - (at_m - from_m)[:, None] * ahead)


def stations(
    names: list[str], places: Floats, locator: Locator, within_m: float, notes: Notes
) -> list[Station]:
    if not names:
        return []
    away_m = locator.nearest(places)[1]
    near = np.flatnonzero(away_m <= within_m)
    stops = sorted(
        (at_m, away_m[i], names[i]) for i in near for at_m in locator.passes_m(places[i], away_m[i])
    )
    found: list[Station] = []
    merged: list[str] = []
    last_m: dict[str, float] = {}
    for at_m, _, name in stops:
        if at_m - last_m.get(name, -np.inf) < _SAME_STATION_M or (
            found and at_m - found[-1].chainage_m < _SAME_STOP_M
        ):
            merged.append(name)
        else:
            found.append(Station(name, at_m))
            last_m[name] = at_m
    if found:
        notes.add(f"Made {count(len(found), 'station')} from named points near the line")
    for dropped, why in (
        (merged, "that repeat a station or share its place"),
        (
            [names[i] for i in np.flatnonzero(away_m > within_m)],
            f"more than station_distance_m={within_m:g} from the line",
        ),
    ):
        if dropped:
            notes.add(
                f"Dropped {count(len(dropped), 'named point')} {why}: "
                + listing(map(brief, dropped), len(dropped))
            )
    return found
