"""What a stretch of track looks like: ballast, sleepers, rails, distance posts and buffers."""

import math

import numpy as np

from simkit.rail.track import LEAD_IN_M, Track
from simkit.scene import Mesh
from simkit.scene.builder import MeshBuilder, placed
from simkit.space.transforms import Floats, invert

_HALF_GAUGE_M = 1.435 / 2
_SLEEPER_EVERY_M = 0.65
_POST_EVERY_M = 100.0
# Deep enough to meet the ground, which steps by whole blocks under a sloping line.
_BALLAST_M = ((-4.4, -2.4), (-1.9, -0.24), (1.9, -0.24), (4.4, -2.4))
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
_DIGITS = ("012345", "12", "01346", "01236", "1256", "02356", "023456", "012", "0123456", "012356")


def track_mesh(track: Track, start_m: float, end_m: float, detailed: bool) -> tuple[Mesh, Floats]:
    """A stretch in the frame of its own start, so that its vertices are small, and that frame."""
    start_m, end_m = max(start_m, -LEAD_IN_M), min(end_m, track.length_m)
    world_from_mesh = track.pose(start_m)
    mesh_from_world = invert(world_from_mesh)

    def poses(chainages_m: Floats) -> Floats:
        return np.asarray(mesh_from_world @ track.pose(chainages_m), np.float64)

    def multiples(of_m: float) -> Floats:
        return np.arange(math.ceil(start_m / of_m), math.ceil(end_m / of_m)) * of_m

    mesh = MeshBuilder()
    along = poses(np.linspace(start_m, end_m, 17))
    mesh.sweep(_BALLAST_M, along, "#8f897c")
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


def _post(mesh: MeshBuilder, pose: Floats, label: str) -> None:
    """A board to the right of the line, with the chainage in kilometres on both faces."""
    bars, width = [], 0
    for character in label:
        cell = [(0, 0, 1, 1)] if character == "." else _BARS[[*map(int, _DIGITS[int(character)])]]
        bars.append(np.add(cell, (width, 0, width, 0)))
        width += 2 if character == "." else 4
    unit_m = 0.085
    half_m = (width + 1) / 2 * unit_m
    middle_m = np.array([2.6 + half_m, 2.1, 0])
    flat_m = (
        np.vstack(bars)[:, [(0, 1), (2, 1), (2, 3), (0, 3)]] - ((width - 1) / 2, 2.5)
    ) * unit_m
    ink_m = np.dstack([flat_m, np.full(flat_m.shape[:2], 0.07)])
    mesh.quads(placed(pose, np.array([ink_m, ink_m * (-1, 1, -1)]) + middle_m), "#16181b")
    board_m = np.array([half_m, 0.33, 0.04])
    mesh.box(middle_m - board_m, middle_m + board_m, "#ffffff", pose)
    mesh.box(middle_m - (0.05, 4.5, 0.03), middle_m - (-0.05, 0.33, -0.03), "#e6e6e0", pose)
