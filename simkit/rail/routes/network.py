"""Joins unordered, reversed, repeated and branching pieces into one line.

The pieces become a graph. Ends that touch another piece are linked to it, what is still apart is
bridged, and the line is the shortest path between the two ends that are farthest apart.
"""

from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from simkit.rail.routes import surface
from simkit.rail.routes.notes import Notes, count, distance
from simkit.rail.routes.surface import Indices, Mask
from simkit.space.transforms import Floats

_SAME_M = 0.5  # An end this close to a point is that point.
NEAR_M = 30.0  # Wider than double track, and than most slips in digitising.
_SPACING_M = 20.0  # Nodes are added, so that an end can meet a long straight anywhere.
_MAX_NODES_ADDED = 500_000
_NEIGHBOURS = 32
_LEAP_COST = 3.0  # For each metre without rails, so that a path keeps to them where it can.
_SEARCH_BUDGET = 3_000_000  # Nodes visited in looking for the farthest pair of ends.


def join(pieces: list[Floats], max_gap_m: float | None, notes: Notes) -> Floats:
    net = _Network(pieces)
    if max_gap_m is None:
        max_gap_m = max(5000.0, net.length_m / 10)
    net.link_ends()
    net.bridge(max_gap_m)
    path = net.longest_path()
    _describe(net, path, max_gap_m, notes)
    on_rails = net.on_rails(path)
    leaps = np.pad(~on_rails, (1, 0), constant_values=True) | np.pad(
        ~on_rails, (0, 1), constant_values=True
    )
    return net.nodes[path[net.given[path] | leaps]]


class _Network:
    def __init__(self, pieces: list[Floats]) -> None:
        points = np.vstack(pieces)
        owners = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
        steps_m = np.append(surface.true_steps_m(points) * (np.diff(owners) == 0), 0)
        self.length_m = steps_m.sum()
        self.spacing_m = max(_SPACING_M, self.length_m / _MAX_NODES_ADDED)
        step, share = surface.divide(np.maximum(np.ceil(steps_m / self.spacing_m), 1).astype(int))
        self.nodes = surface.between(
            points[step], points[np.minimum(step + 1, len(points) - 1)], share
        )
        self.given, self.owners = share == 0, owners[step]
        self.tree = KDTree(self.nodes[:, :3], balanced_tree=False)

        inner = np.flatnonzero(np.diff(self.owners) == 0)
        self.rails = np.column_stack([inner, inner + 1])
        self.links = np.empty((0, 2), int)
        firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        lasts = np.append(firsts[1:], len(self.nodes)) - 1
        self.ends = np.column_stack([firsts, lasts]).ravel()
        inward = self._on(self.ends, np.tile([3, -3], len(pieces)))
        self._outward = surface.unit(self.nodes[self.ends] - self.nodes[inward])
        self.open_ends = self.ends

    def link_ends(self) -> None:
        """Links each end to the points it lies on or, failing that, to each piece that is near."""
        reach_m = max(NEAR_M, self.spacing_m)
        ends, partners = self.ends[:, None], self.ends.reshape(-1, 2)[:, ::-1].reshape(-1, 1)
        apart_m, near = self.tree.query(
            self.nodes[self.ends, :3], _NEIGHBOURS, distance_upper_bound=1.5 * reach_m
        )
        near = np.where(np.isfinite(apart_m), near, ends)

        def onward(start: Indices, stop: Indices) -> Mask:
            """Whether the way from `start` to `stop` does anything but lead back from the end."""
            way = surface.unit(self.nodes[stop] - self.nodes[start])
            return (start != stop) & (surface.dot(way, self._outward[:, None]) > -0.3)

        ahead = onward(ends, near)
        closes_ring = (near == partners) & (ahead | (apart_m <= _SAME_M))
        other = (self.owners[near] != self.owners[ends]) | closes_ring
        same = other & (apart_m <= _SAME_M)
        carries_on = other & (onward(near, self._on(near, -3)) | onward(near, self._on(near, 3)))
        met = (same & carries_on).any(axis=1)
        linked = same | (other & (apart_m <= reach_m) & ~met[:, None])
        end, rank = np.nonzero(linked)
        pairs = np.column_stack([self.ends[end], near[end, rank]])
        # The nearest node of each other piece is enough, and they come nearest first.
        nearest = np.unique(end * len(self.ends) + self.owners[pairs[:, 1]], return_index=True)[1]
        self.links = np.vstack([pairs[nearest], pairs[same[end, rank]]])
        nearly_met = (carries_on & ahead & (apart_m > NEAR_M / 2)).any(axis=1)
        self.open_ends = self.ends[~met & ~nearly_met]

    def _on(self, nodes: Indices, by: Indices | int) -> Indices:
        """The nodes `by` places farther on, without leaving their pieces."""
        first = 2 * self.owners[nodes]
        return np.clip(nodes + by, self.ends[first], self.ends[first + 1])

    def bridge(self, max_gap_m: float) -> None:
        """Borůvka's method: links each part to its nearest neighbour, until none is in reach."""
        targets = np.union1d(
            self.ends, np.arange(0, len(self.nodes), 1 + len(self.nodes) // 20_000)
        )
        while True:
            parts, part = connected_components(self.graph(), directed=False)
            gaps_m, nearest = np.full(len(self.ends), np.inf), self.ends.copy()
            # Two parts differ in some bit of their numbers, so a few searches cover all pairs.
            for bit in range(int(parts - 1).bit_length()):
                for side in (0, 1):
                    asking = np.flatnonzero(part[self.ends] >> bit & 1 == side)
                    others = targets[part[targets] >> bit & 1 != side]
                    found_m, found = KDTree(self.nodes[others, :3]).query(
                        self.nodes[self.ends[asking], :3]
                    )
                    better = found_m < gaps_m[asking]
                    gaps_m[asking[better]], nearest[asking[better]] = (
                        found_m[better],
                        others[found[better]],
                    )
            order = np.argsort(gaps_m, kind="stable")
            best = order[np.unique(part[self.ends[order]], return_index=True)[1]]
            best = best[gaps_m[best] <= max_gap_m]
            if parts == 1 or not len(best):
                return
            self.links = np.vstack([self.links, np.column_stack([self.ends[best], nearest[best]])])

    def graph(self, leap_cost: float = _LEAP_COST, without: Mask | None = None) -> Any:
        links = np.unique(np.sort(self.links, axis=1), axis=0)
        edges = np.vstack([self.rails, links])
        costs = surface.norm(self.nodes[edges[:, 0]] - self.nodes[edges[:, 1]]) + 1e-6
        costs[len(self.rails) :] *= leap_cost
        kept = slice(None) if without is None else ~without[edges].any(axis=1)
        return coo_array((costs[kept], edges[kept].T), shape=(len(self.nodes),) * 2).tocsr()

    def longest_path(self) -> Indices:
        graph = self.graph()
        part = connected_components(graph, directed=False)[1]
        rails_m = surface.norm(self.nodes[self.rails[:, 0]] - self.nodes[self.rails[:, 1]])
        main = part == np.bincount(part[self.rails[:, 0]], rails_m, minlength=1).argmax()
        ends = self.open_ends[main[self.open_ends]]
        closed = not len(ends) and len(self.rails) > 0
        # Sweeps from end to farthest end are exact on a tree; more starts cover most cycles.
        waiting = list(ends[: _SEARCH_BUDGET // len(self.nodes)]) or [int(main.argmax())]
        lengths, best = self.graph(leap_cost=1.0), (-1.0, 0, 0)
        tried: set[int] = set()
        while waiting and len(tried) < max(_SEARCH_BUDGET // len(self.nodes), 3):
            if (start := waiting.pop()) in tried:
                continue
            tried.add(start)
            reach_m = np.where(main, dijkstra(lengths, False, start), -1)
            far = int(reach_m.argmax())
            if len(ends) and reach_m[ends].max() > 0.8 * reach_m[far]:
                far = ends[reach_m[ends].argmax()]
            best = max(best, (reach_m[far], start, far))
            if closed:
                break
            waiting.append(far)
        path = _shortest(graph, best[1], best[2])
        if closed:  # Come home by the other side.
            middle = self.nodes[path[len(path) // 2]]
            blocked = (
                surface.norm(self.nodes - middle) < min(NEAR_M, best[0] / 8) + self.spacing_m / 2
            )
            path = np.append(path, _shortest(self.graph(without=blocked), best[2], best[1])[1:])
        drawn_m = (np.diff(path) * surface.steps_m(self.nodes[path]))[self.on_rails(path)]
        return path if drawn_m.sum() >= 0 else path[::-1]  # The way that most of it was drawn.

    def on_rails(self, path: Indices) -> Mask:
        return (np.abs(np.diff(path)) == 1) & (np.diff(self.owners[path]) == 0)


def _shortest(graph: Any, start: int, end: int) -> Indices:
    """Just `start`, if there is no way."""
    following = dijkstra(graph, False, end, return_predecessors=True)[1].tolist()
    path = [start]
    while following[path[-1]] >= 0:
        path.append(following[path[-1]])
    return np.array(path)


def _describe(net: _Network, path: Indices, max_gap_m: float, notes: Notes) -> None:
    on_rails, steps_m = net.on_rails(path), surface.true_steps_m(net.nodes[path])
    if len(net.rails):
        owners = net.owners[path[1:]]
        backwards = len(np.unique(owners[on_rails & (np.diff(path) < 0)]))
        used, pieces = len(np.unique(net.owners[path])), len(net.ends) // 2
        notes.add(
            f"Joined {used:,} of {count(pieces, 'piece')}"
            + (f", {backwards:,} of them reversed" if backwards else "")
        )
        gaps = ~on_rails & (steps_m > _SAME_M)
        notes.add_at("Bridged {gap} between pieces", net.nodes[path[:-1][gaps]], steps_m[gaps])

    unused = np.ones(len(net.nodes), bool)
    unused[path] = False
    rails = net.rails[unused[net.rails].any(axis=1)]
    rails_m = surface.norm(net.nodes[rails[:, 0]] - net.nodes[rails[:, 1]])
    away_m = KDTree(net.nodes[path, :3]).query(
        net.nodes[rails[:, 0], :3], distance_upper_bound=max(NEAR_M, net.spacing_m)
    )[0]
    part = connected_components(net.graph(), directed=False)[1]
    apart = part[rails[:, 0]] != part[path[0]]
    for dropped, what in (
        (np.isfinite(away_m), "that repeats the line or runs beside it"),
        (np.isinf(away_m) & ~apart, "of branches, off the shortest path between the farthest ends"),
        (apart, f"that lies more than max_gap_m={max_gap_m:.0f} from the rest"),
    ):
        if rails_m[dropped].sum() > _SAME_M:
            pieces_text = count(len(np.unique(net.owners[rails[dropped, 0]])), "piece")
            notes.add(f"Dropped {distance(rails_m[dropped].sum())}, in {pieces_text}, {what}")
    if not len(net.rails) and unused.any():
        notes.add(f"Dropped {count(unused.sum(), 'point')} off the line through the others")
