"""The driver's cab. Its small parts lie within a metre of the eye, where jitter shows first.

The origin is the foot of the windscreen, and the driver sits behind it, towards +z.
"""

from functools import cache

import numpy as np

from simkit.rail.models.lineside import figures
from simkit.scene import Mesh
from simkit.scene.builder import MeshBuilder
from simkit.space.transforms import Floats, compose, quaternion_about

EYE_M = (0.0, 0.62, 0.95)
MARK_KMH = 20  # The speedometer has a mark at each multiple of this.
_FRAME, _PANEL, _WHITE = "#c9c3b2", "#2c3a43", "#f4f4ec"
_CAB_FROM_PANEL = compose((0, 0.215, 0.3), quaternion_about((1, 0, 0), -32))
# Brake, speed and throttle: each dial's x on the panel, its radius, and the colour of its needle.
_DIALS = ((-0.19, 0.062, "#ff5a4d"), (0.0, 0.082, "#ffb627"), (0.19, 0.062, "#4cc26b"))
_SWEEP_DEG = 250.0  # Of a needle, from one end of its scale to the other.
# Worlds that were saved with painted needles have them up to 11 mm high. The faces hide those.
_FACE_M = 0.012


def cab_mesh(desk_color: str) -> Mesh:
    """All that stands still, on a desk of `desk_color`. `rail/dials.py` adds what moves."""
    mesh = MeshBuilder()
    mesh.box((-1.3, -0.4, 0.0), (1.3, 0.12, 0.8), desk_color)
    mesh.box((-1.3, 0.12, -0.02), (1.3, 0.2, 0.06), _FRAME)
    mesh.box((-1.3, 0.94, 0.1), (1.3, 1.1, 1.4), _FRAME)
    mesh.mirrored_box((0.8, 0.12, 0.04), (0.88, 0.95, 0.14), _FRAME)

    panel = _CAB_FROM_PANEL[None]
    mesh.box((-0.52, -0.115, -0.05), (0.52, 0.1, 0.0), _PANEL, panel)
    for dial, (_, radius_m, _) in enumerate(_DIALS):
        _disc(mesh, dial, radius_m * 1.12, 0.003, "#aeb4bb")
    lamps = ("#ffb627", "#4cc26b", "#e5484d", "#58a6ff", _WHITE, "#4cc26b")
    for n, color in enumerate(lamps):
        x_m, y_m = 0.315 + 0.06 * (n % 3), 0.012 - 0.06 * (n // 3)
        mesh.box((x_m, y_m, 0), (x_m + 0.04, y_m + 0.036, 0.01), color, panel)
    mesh.box((-0.48, -0.06, 0), (-0.3, 0.065, 0.004), "#0d1f17", panel)
    for n, width_m in enumerate((0.14, 0.09, 0.12, 0.06, 0.11)):
        y_m = 0.045 - 0.022 * n
        mesh.box((-0.465, y_m, 0), (-0.465 + width_m, y_m + 0.006, 0.006), "#6ff0a0", panel)

    for x_m, color in ((-0.61, "#e5484d"), (0.61, "#1b1d20")):
        mesh.box((x_m - 0.025, 0.12, 0.2), (x_m + 0.025, 0.126, 0.44), "#15181b")
        mesh.box((x_m - 0.007, 0.12, 0.3), (x_m + 0.007, 0.25, 0.314), "#c8ccd2")
        mesh.box((x_m - 0.04, 0.25, 0.29), (x_m + 0.04, 0.282, 0.324), color)
    wiper = compose((0.42, 0.2, 0.0), quaternion_about((0, 0, 1), -38))
    return mesh.box((-0.005, 0, -0.01), (0.005, 0.46, 0), "#15181b", wiper[None]).build()


@cache
def dial_faces(speed_marks: int) -> Mesh:
    """The three faces, in the cab's frame. The speedometer has `speed_marks` of `MARK_KMH`."""
    mesh = MeshBuilder()
    for dial, (_, radius_m, color) in enumerate(_DIALS):
        _disc(mesh, dial, radius_m * 1.1, _FACE_M, "#aeb4bb")
        _disc(mesh, dial, radius_m, _FACE_M + 0.001, "#101316")
        is_speed = dial == 1
        steps = speed_marks if is_speed else 4
        marks = np.array([needle_pose(dial, n / steps) for n in range(steps + 1)])
        pen_m = 0.0016 if is_speed else 0.003
        low_m, high_m = (-pen_m, 0.8 * radius_m, 0), (pen_m, 0.96 * radius_m, 0.002)
        mesh.box(low_m, high_m, _WHITE if is_speed else color, marks)
        for share in (0, 0.5, 1) if is_speed else ():
            at_m = (needle_pose(dial, share) @ (0, 0.55 * radius_m, 0.002, 1))[:3]
            number_m = figures(f"{share * steps * MARK_KMH:.0f}", 0.0044, 0)
            mesh.quads(number_m @ _CAB_FROM_PANEL[:3, :3].T + at_m, _WHITE)
    return mesh.build()


@cache
def needle_mesh(dial: int) -> Mesh:
    """The needle of `dial` 0, 1 or 2. It points along y."""
    _, radius_m, color = _DIALS[dial]
    return (
        MeshBuilder().box((-0.003, -0.012, 0.003), (0.003, radius_m * 0.88, 0.005), color).build()
    )


def needle_pose(dial: int, share: float) -> Floats:
    """The pose (4, 4) in the cab of the needle of `dial`, at a `share` of its scale from 0 to 1."""
    turn = quaternion_about((0, 0, 1), (0.5 - share) * _SWEEP_DEG)
    return _CAB_FROM_PANEL @ compose((_DIALS[dial][0], 0, _FACE_M), turn)


def _disc(mesh: MeshBuilder, dial: int, radius_m: float, z_m: float, color: str) -> None:
    """Round the middle of `dial`, `z_m` above the panel."""
    mesh.ring(_CAB_FROM_PANEL @ compose((_DIALS[dial][0], 0, z_m)), 0, radius_m, color)
