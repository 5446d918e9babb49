"""Puts the points of a file in the order in which a train passes them."""

import itertools
from datetime import datetime

import numpy as np

from simkit.rail.routes import cleaning, network, surface
from simkit.rail.routes.notes import count
from simkit.rail.routes.source import Source
from simkit.space.transforms import Floats

_MAX_SORTED = 50_000


def one_line(source: Source, points: Floats, order: str, max_gap_m: float | None) -> Floats:
    notes = source.notes
    placed = ~np.isnan(points[:, 0])
    pieces = [points[rows][placed[rows]] for rows in map(np.array, source.pieces)]
    times = [time for time, piece in zip(source.times, pieces, strict=True) if len(piece)]
    pieces = [piece for piece in pieces if len(piece)]
    loose = points[source.loose][placed[source.loose]]
    only_points = all(len(piece) < 2 for piece in pieces)
    if only_points:
        pieces, times = [np.vstack([*pieces, loose])], []
    total = sum(map(len, pieces))
    if total < 2:
        found = f"holds no line: it has {count(total, 'point')}, and needs two or more."
        raise source.fault(" ".join([found, *notes.so_far()]))
    notes.add(f"Read {count(total, 'point')} in {count(len(pieces), 'piece')} from {source.name}")
    if only_points:
        notes.add("The file holds no line, only points, so the line goes through them")
    elif unnamed := len(set(source.loose) - set(source.names)):
        notes.add(f"Ignored {count(unnamed, 'point')} with no name that belong to no line")

    if order == "nearest":
        return _sorted_along(np.vstack(pieces), source, max_gap_m)
    pieces = _without_repeats(pieces, source)
    if order == "auto":
        _check_order(pieces, source, strict=only_points or 2 * len(source.names) > total)
    if len(pieces) == 1:
        return pieces[0]
    as_given = order == "file" or _follow_on(pieces)
    sequence = list(range(len(pieces))) if as_given else _by_time(times)
    if sequence is None:
        pieces = _distinct(pieces, source)
        return pieces[0] if len(pieces) == 1 else network.join(pieces, max_gap_m, notes)
    pieces = [pieces[i] for i in sequence]
    why = "the file's order" if as_given else "the order of their times"
    notes.add(f"Joined the {len(pieces):,} pieces in {why}")
    ends, starts = np.array([p[-1] for p in pieces[:-1]]), np.array([p[0] for p in pieces[1:]])
    gaps_m = surface.geodesics_m(ends, starts)
    notes.add_at("Bridged {gap} between pieces", ends[gaps_m > 0.5], gaps_m[gaps_m > 0.5])
    return cleaning.without_repeats(np.vstack(pieces))


def _without_repeats(pieces: list[Floats], source: Source) -> list[Floats]:
    kept = [cleaning.without_repeats(piece) for piece in pieces]
    if repeats := sum(map(len, pieces)) - sum(map(len, kept)):
        source.notes.add(f"Dropped {count(repeats, 'point')} in the same place as the one before")
    return kept


def _distinct(pieces: list[Floats], source: Source) -> list[Floats]:
    """Without exact copies, in either direction, which would make every end seem to go on."""
    firsts: dict[bytes, Floats] = {}
    for piece in pieces:
        firsts.setdefault(min(piece[:, :3].tobytes(), piece[::-1, :3].tobytes()), piece)
    if copies := len(pieces) - len(firsts):
        source.notes.add(f"Dropped {count(copies, 'repeated piece')}")
    return list(firsts.values())


def _check_order(pieces: list[Floats], source: Source, strict: bool) -> None:
    """Points in no order turn back at two in three. A mere list of places gets less credit."""
    turns, chances = np.sum(
        [cleaning.doubling_back(p) for p in pieces if len(p) > 2] or [(0, 0)], 0
    )
    # Rows sorted as text (1, 10, 100, 101) keep short runs in order, and leap between them.
    strays = sum(int(cleaning.bad_fixes(p).sum()) for p in pieces if len(p) > 30)
    if (turns > chances / 5) if strict else (turns > max(chances / 3, 2)):
        fault = f"the line would double back at {turns:,} of them"
    elif strays > max(chances / 4, 20):
        fault = f"{strays:,} of them leap away from the line"
    else:
        return
    raise source.fault(
        f'its points look unordered: {fault}. Pass order="nearest" to sort them along the line, '
        'or order="file" if their order is right'
    )


def _follow_on(pieces: list[Floats]) -> bool:
    """Whether each piece starts where the one before ends, and goes on the same way."""
    if min(map(len, pieces)) < 2:
        return False
    ends, starts = np.array([p[-2:] for p in pieces[:-1]]), np.array([p[:2] for p in pieces[1:]])
    onward = surface.dot(ends[:, 1] - ends[:, 0], starts[:, 1] - starts[:, 0]) > 0
    return bool((onward & (surface.norm(starts[:, 0] - ends[:, 1]) <= network.NEAR_M)).all())


def _by_time(times: list[tuple[str, str]]) -> list[int] | None:
    """The order of pieces that were recorded one after another, as on one journey."""
    try:
        spans = [[datetime.fromisoformat(time.strip()) for time in span] for span in times]
        order = sorted(range(len(spans)), key=spans.__getitem__)
        pauses_s = [
            (spans[b][0] - spans[a][1]).total_seconds() for a, b in itertools.pairwise(order)
        ]
    except (ValueError, TypeError):
        return None
    moving = all(start <= end for start, end in spans) and any(start < end for start, end in spans)
    return order if moving and all(0 <= pause_s < 12 * 3600 for pause_s in pauses_s) else None


def _sorted_along(points: Floats, source: Source, max_gap_m: float | None) -> Floats:
    if len(points) > _MAX_SORTED:
        raise source.fault(f'order="nearest" sorts at most {_MAX_SORTED:,} points; thin them out')
    source.notes.add("Sorted the points along the line, each next to its nearest")
    pieces = _distinct(list(points[:, None]), source)
    return network.join(pieces, np.inf if max_gap_m is None else max_gap_m, source.notes)
