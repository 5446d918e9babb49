"""What a stretch of line looks like: ballast, rails and posts; viaducts, tunnels and platforms.

Each is swept along poses of the track, in which x is right, y up and -z ahead.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simkit.rail.track import LEAD_IN_M, Track
from simkit.scene import Mesh
from simkit.scene.builder import MeshBuilder, placed
from simkit.space.transforms import Floats, invert, transform_points, translation

SPAN_M = 32.0  # The line is built, and the land asked for a bridge or a tunnel, in such lengths.
BORE_HALF_WIDTH_M, BORE_HEIGHT_M = 4.4, 8.0

_HALF_GAUGE_M = 1.435 / 2
_SLEEPER_EVERY_M = 0.65
_POST_EVERY_M = 100.0
# Deep enough to meet the ground, which steps by whole blocks under a sloping line.
_BALLAST_M = ((-4.4, -2.4), (-1.9, -0.24), (1.9, -0.24), (4.4, -2.4))
_NARROW_BALLAST_M = ((-2.8, -0.9), (-1.9, -0.24), (1.9, -0.24), (2.8, -0.9))
# Far blocks are up to 8 m high, so there a bank carries the ballast on down.
_BANK_M = np.array([(-11.0, -9.0), (-4.4, -2.4)])
_BALLAST_COLOR, _BANK_COLOR = "#938c7d", "#6fa548"
_PLATFORM_M = 160.0
# Seven-segment digits: the bars (left, bottom, right, top) of a cell 3 wide and 5 high.
_BARS = np.array(
    [
        (0, 4, 3, 5),
        (2, 2, 3, 5),
        (2, 0, 3, 3),
        (0, 0, 3, 1),
        (0, 0, 1, 3),
        (0, 2, 1, 5),
        (0, 2, 3, 3),
    ]
)
# The bars of each digit from 0 to 9.
_DIGITS = ("012345", "12", "01346", "01236", "1256", "02356", "023456", "012", "0123456", "012356")
_MASONRY, _COPING, _SOFFIT = "#c9b99a", "#e2d8c2", "#a3957b"
_HALF_DECK_M, _DECK_M, _CROWN_M = 3.5, -0.45, -2.8
_PARAPET_M = np.array([(-_HALF_DECK_M, 0.35), (0.4 - _HALF_DECK_M, 0.35), (-3.1, _DECK_M)])
# How far an arch falls below its crown at each 2 m: a half circle of 16 m, squashed a little.
_ARCH_M = 6.5 * (1 - np.sqrt(1 - np.linspace(-1, 1, 9) ** 2))


def _mirrored(left_m: list[tuple[float, float]] | Floats) -> Floats:
    """A whole outline, clockwise, from its left half."""
    return np.vstack([left_m, np.multiply(left_m, (-1, 1))[::-1]])


# No face of a structure may lie on a whole metre: on a level line it would z-fight with a block's.
_CLEAR_M = 0.06
_LINING_M = _mirrored([(-1, -0.06), (-1, 0.55), (-0.75, 0.85), (-0.3, 0.985)]) * (
    BORE_HALF_WIDTH_M,
    BORE_HEIGHT_M,
)
# The shell hides the ragged hole in the blocks, wherever the hill does not.
_SHELL_M = _mirrored([(-6.3, -4), (-6.3, 5), (-6.3, 9.4), (-2, 9.4)])
_PORTAL_M = _mirrored([(-9.5, -4), (-7.6, 5), (-6.6, 10.4), (-2, 10.4)])


class Way(IntEnum):
    """How the line is carried. `GROUND` includes cuttings and embankments."""

    GROUND = 0
    BRIDGE = 1
    TUNNEL = 2


class Span(NamedTuple):
    """What is built along `SPAN_M` of line."""

    way: Way
    ends: tuple[bool, bool] = (False, False)  # Whether the structure starts here, and stops here.
    depth_m: float = 0.0  # From the rails to the feet of the piers.
    piers: tuple[bool, ...] = ()  # At the start, middle and end: none stands on a line below.


def _on_the_ground(from_m: float, to_m: float) -> Iterator[tuple[float, float, Span]]:
    for start_m in np.arange(from_m, to_m, SPAN_M).tolist():
        yield start_m, min(start_m + SPAN_M, to_m), Span(Way.GROUND)


def track_mesh(
    track: Track,
    start_m: float,
    end_m: float,
    detailed: bool,
    spans: Callable[[float, float], Iterable[tuple[float, float, Span]]] = _on_the_ground,
) -> tuple[Mesh, Floats]:
    """A stretch in the frame of its own start, so that its vertices are small, and that frame.

    It is `track` from chainage `start_m` to `end_m`, with sleepers and posts if `detailed`.
    `spans(start_m, end_m)` gives the ends of each span that starts there, and how it is carried.
    """
    start_m, end_m = max(start_m, -LEAD_IN_M), min(end_m, track.length_m)
    world_from_mesh = track.pose(start_m)
    mesh_from_world = invert(world_from_mesh)

    def poses(chainages_m: Floats) -> Floats:
        return mesh_from_world @ track.pose(chainages_m)

    def multiples(of_m: float) -> Floats:
        return np.arange(math.ceil(start_m / of_m), math.ceil(end_m / of_m), dtype=float) * of_m

    mesh = MeshBuilder()
    # Straight pieces, short enough to keep within 2 cm of the curve near by and 20 cm far off.
    sharpest = np.abs(track.curvature(np.linspace(start_m, end_m, 33))).max()
    pieces = math.ceil(SPAN_M * math.sqrt(sharpest / (8 * (0.02 if detailed else 0.2))) + 1e-9)
    pieces = min(max(pieces, 8 if detailed else 1), 16)
    first, last = math.floor(start_m / SPAN_M), math.ceil(end_m / SPAN_M)
    chainages_m = np.arange(first * pieces, last * pieces + 1) * (SPAN_M / pieces)
    along = poses(np.clip(chainages_m, start_m, end_m))
    carried = [*spans(start_m, end_m)]
    ends_m = np.minimum(np.reshape([each[:2] for each in carried], (-1, 2)), track.length_m)
    parts = poses(np.linspace(ends_m[:, 0], ends_m[:, 1], pieces + 1, axis=1))
    for (from_m, to_m), part, (*_, span) in zip(ends_m, parts, carried, strict=True):
        mesh.sweep(
            _BALLAST_M if span.way is Way.GROUND else _NARROW_BALLAST_M, part, _BALLAST_COLOR
        )
        if span.way is Way.BRIDGE:
            arches_m = np.linspace(from_m, to_m, 17)
            add_bridge(mesh, span, _upright(poses(arches_m), mesh_from_world[:3, 1]))
        elif span.way is Way.TUNNEL:
            add_tunnel(mesh, span, _upright(part, mesh_from_world[:3, 1]), detailed)
        elif not detailed:
            mesh.sweep(_BANK_M, part, _BANK_COLOR).sweep(_BANK_M[::-1] * (-1, 1), part, _BANK_COLOR)
    for station in track.stations:
        # The train's front stops at the station's chainage.
        from_m = max(station.chainage_m - _PLATFORM_M, start_m)
        to_m = min(station.chainage_m + 6, end_m)
        if from_m < to_m:
            add_platform(mesh, poses(np.linspace(from_m, to_m, math.ceil((to_m - from_m) / 8) + 1)))
    for left_m in (-_HALF_GAUGE_M - 0.075, _HALF_GAUGE_M):
        rail = [(left_m, -0.17), (left_m, 0), (left_m + 0.075, 0), (left_m + 0.075, -0.17)]
        mesh.sweep(rail[1:3], along, "#dfe3e8")
        if detailed:
            mesh.sweep(rail[:2], along, "#5e4638").sweep(rail[2:], along, "#5e4638")
    if detailed:
        top = np.array([(-1, 0, 1), (1, 0, 1), (1, 0, -1), (-1, 0, -1)]) * (1.25, 0, 0.13)
        mesh.quads(placed(poses(multiples(_SLEEPER_EVERY_M)), top - (0, 0.17, 0)), "#54412f")
        for chainage_m in multiples(_POST_EVERY_M):
            if chainage_m >= 0:
                _post(mesh, poses(np.array([chainage_m])), f"{chainage_m / 1000:.1f}")
    for buffer_m, side in ((-LEAD_IN_M, 1), (track.length_m, -1)):
        if start_m <= buffer_m <= end_m:
            at = poses(np.array([buffer_m]))
            mesh.box((-1.3, 0.75, 0), (1.3, 1.25, side * 0.4), "#d0342c", at)
            mesh.box((-1.0, -2.4, side * 0.4), (1.0, 1.1, side * 1.8), "#b9b6ad", at)
    return mesh.build(), world_from_mesh


def _upright(poses: Floats, up: Floats) -> Floats:
    """The poses without their cant and gradient, for what stands on the ground."""
    right = np.cross(up, poses[:, :3, 2])
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    upright = poses.copy()
    upright[:, :3, 0], upright[:, :3, 1], upright[:, :3, 2] = right, up, np.cross(right, up)
    return upright


def _post(mesh: MeshBuilder, pose: Floats, label: str) -> None:
    """A board to the right of the line, with the chainage in kilometres on both faces."""
    ink_m = figures(label, 0.085, 0.07)
    board_m = np.array([ink_m[..., 0].max() + 0.085, 0.33, 0.04])  # Half its size.
    middle_m = np.array([2.6 + board_m[0], 2.1, 0])
    mesh.quads(placed(pose, np.array([ink_m, ink_m * (-1, 1, -1)]) + middle_m), "#16181b")
    mesh.box(middle_m - board_m, middle_m + board_m, "#ffffff", pose)
    mesh.box(middle_m - (0.05, 4.5, 0.03), middle_m - (-0.05, 0.33, -0.03), "#e6e6e0", pose)


def figures(label: str, pen_m: float, z_m: float) -> Floats:
    """Quads that face +z and write a number, centred, in strokes `pen_m` wide."""
    bars, width = [], 0
    for character in label:
        cell = [(0, 0, 1, 1)] if character == "." else _BARS[[*map(int, _DIGITS[int(character)])]]
        bars.append(np.add(cell, (width, 0, width, 0)))
        width += 2 if character == "." else 4
    corners = np.vstack(bars)[:, [(0, 1), (2, 1), (2, 3), (0, 3)]] - ((width - 1) / 2, 2.5)
    return np.insert(corners * pen_m, 2, z_m, axis=2)


def add_bridge(mesh: MeshBuilder, span: Span, poses: Floats) -> None:
    """Two arches through 17 upright `poses`. Beside a pier that is left out, a beam instead."""
    deck = poses[::4]
    mesh.sweep(_mirrored(_PARAPET_M), deck, _COPING)
    for arch in range(2):
        along = poses[8 * arch : 8 * arch + 9]
        arched = span.piers[arch] and span.piers[arch + 1]
        under_m = _CROWN_M - _ARCH_M if arched else np.full(9, -1.7)
        rings = np.zeros((9, 4, 4))  # Round the underside, clockwise from the right parapet.
        rings[:] = [(side * _HALF_DECK_M, 0.35, 0, 1) for side in (1, 1, -1, -1)]
        rings[:, 1:3, 1] = under_m[:, None]
        rings = np.einsum("nij,nkj->nki", along[:, :3], rings)
        mesh.skin(rings[:, :2], _MASONRY).skin(rings[:, 2:], _MASONRY).skin(rings[:, 1:3], _SOFFIT)
    stands = np.array(span.piers) & (True, True, span.ends[1])  # The next span builds the last.
    pier_m = _HALF_DECK_M + 0.35
    mesh.box((-pier_m, -span.depth_m, -1.2), (pier_m, -1.6, 1.2), _MASONRY, poses[::8][stands])


def add_tunnel(mesh: MeshBuilder, span: Span, poses: Floats, detailed: bool) -> None:
    """The lining and any portals, with lamps and ribs if `detailed`."""
    mesh.sweep(_LINING_M[::-1], poses, "#6b655e").sweep(_LINING_M[[0, -1]], poses, "#4a463f")
    mesh.sweep(_SHELL_M[[0, 2, 5, 7, 0]], poses, _MASONRY)
    rib = np.stack([_LINING_M, _LINING_M * (0.95, 0.97)])
    for pose in poses[[0, len(poses) // 2]] if detailed else ():
        for side in (1, -1):
            mesh.box((side * 4.1, 3.6, -0.7), (side * 4.4, 3.85, 0.7), "#fff2b8", pose[None])
        _wall(mesh, rib[1], rib[0], pose, "#948d82")
    for is_end, end, outwards in zip(span.ends, poses[[0, -1]], (1, -1), strict=True):
        if is_end:
            pose = end @ translation((0, 0, outwards * _CLEAR_M))
            mesh.sweep(_LINING_M[::-1], np.array([pose, end])[::outwards], _COPING)
            ring_m = _LINING_M * (1.17, 1.1)
            _wall(mesh, _LINING_M, ring_m, pose, _COPING)
            _wall(mesh, ring_m, _PORTAL_M, pose, _MASONRY)
            mesh.box((-7.1, 10.4, -0.6), (7.1, 10.9, 0.6), _COPING, pose[None])


def add_platform(mesh: MeshBuilder, poses: Floats) -> None:
    """It lies on the left, with a white edge and a canopy on posts."""
    outline_m = np.array([(-6.1, -3), (-6.1, 0.6), (-2.2, 0.6), (-1.75, 0.6), (-1.75, -3)])
    mesh.sweep(outline_m[:3], poses, "#b5b2ab").sweep(outline_m[2:], poses, "#efece2")
    for pose in poses[[0, -1]]:
        _wall(mesh, outline_m[[0, 1]], outline_m[[4, 3]], pose, "#a09d96")
    roof_m = np.array([(-5.9, 4.2), (-4.3, 4.8), (-2.6, 4.2)])
    mesh.sweep(roof_m, poses, "#a8493a").sweep(roof_m[::-1], poses, "#f2ead8")
    mesh.box((-4.4, 0.6, -0.1), (-4.2, 4.7, 0.1), "#35524a", poses)


def _wall(mesh: MeshBuilder, inner_m: Floats, outer_m: Floats, pose: Floats, color: str) -> None:
    """The flat band across the line between two outlines, seen from both sides."""
    edges_m = transform_points(pose, np.insert([inner_m, outer_m], 2, 0, axis=2))
    mesh.skin(edges_m, color).skin(edges_m[::-1], color)
