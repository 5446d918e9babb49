"""A Route: a track that knows where on Earth it lies, in the flat world or on the globe."""

import html
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from simkit.common import errors
from simkit.common.compiling import kernel
from simkit.geo.coordinates import Geodetic
from simkit.geo.heights import Heights
from simkit.rail.geometry import rows_at
from simkit.rail.routes import surface
from simkit.rail.track import MAX_SPEED_MPS, Station, Track
from simkit.space.transforms import Floats


class Report(str):
    """Text, one statement a line, that shows itself unquoted as the last line of a cell."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{html.escape(line)}</li>" for line in self.splitlines())
        # The classes keep MathJax from typesetting a name that holds dollar signs.
        return f'<ul class="tex2jax_ignore mathjax_ignore">{items}</ul>'


class Route(Track):
    """A real line, unrolled into the flat world by its length and curvature. See `load_route`.

    `geodetic` has rows of (chainage_m, lat_deg, lon_deg) from one end to the other, and `loops_m`
    rows of the first and last chainage of each turning loop. `report` says how it was made.
    `heights` is the real ground that it was laid on, if any, which a GameWorld takes for its land.
    `curvature`, `gradient`, `start_m`, `heading_deg`, `limits`, `cant`, `stations` and
    `structures` are as for a Track.
    """

    def __init__(
        self,
        curvature: ArrayLike,
        gradient: ArrayLike = ((0.0, 0.0),),
        start_m: ArrayLike = (0.0, 0.0, 0.0),
        heading_deg: float = 0.0,
        *,
        limits: ArrayLike = ((0.0, MAX_SPEED_MPS),),
        cant: ArrayLike = ((0.0, 0.0),),
        stations: Iterable[Station] = (),
        structures: Iterable[tuple[str, float, float]] = (),
        geodetic: ArrayLike,
        loops_m: ArrayLike = (),
        report: str = "",
        heights: Heights | None = None,
    ) -> None:
        super().__init__(
            curvature,
            gradient,
            start_m,
            heading_deg,
            limits=limits,
            cant=cant,
            stations=stations,
            structures=structures,
        )
        self.geodetic_knots = _checked_geodetic(geodetic, self.length_m)
        loops = errors.finite_array("loops_m", loops_m)
        if loops.size and loops.shape[1:] != (2,):
            raise errors.SimkitError(f"loops_m must be rows of (from_m, to_m), not {loops.shape}")
        self.loops_m = errors.read_only(loops.reshape(-1, 2).copy())
        self.report = Report(errors.instance("report", report, str))
        self.heights = heights

    @property
    def definition(self) -> dict[str, Any]:
        """The arguments that make this route again, bit for bit: `Route(**route.definition)`."""
        own = {"geodetic": self.geodetic_knots, "loops_m": self.loops_m, "report": str(self.report)}
        return super().definition | own

    @property
    def has_heights(self) -> bool:
        """False if it lies level at 0 m, as a route from a file without heights does."""
        return bool(self.start_m[1] or self.gradient_knots[:, 1].any())

    def geodetic(self, chainage_m: ArrayLike) -> Geodetic:
        """(lat_deg, lon_deg, height_m) of the middle of the track at `chainage_m`, in metres."""
        chainages_m = self._on_the_line(chainage_m)
        ecef_m, _ = self._on_the_ellipsoid(chainages_m)
        table = self.gradient_table
        row = table[rows_at(table[:, 0], chainages_m)]
        along_m = chainages_m - row[..., 0]
        height_m = row[..., 1] + (row[..., 2] + row[..., 3] * along_m / 2) * along_m
        place = np.array([*surface.degrees(ecef_m), height_m])
        return Geodetic(*(place.tolist() if place.ndim == 1 else place))

    def _altered(self, changes: dict[str, Any], from_m: float, to_m: float) -> Self:
        low_m, high_m = sorted((from_m, to_m))
        knots = self.geodetic_knots
        ends = np.column_stack([(low_m, high_m), *self.geodetic([low_m, high_m])[:2]])
        # A knot very close to an end would make the spline swing.
        inside = knots[(knots[:, 0] > low_m + 0.1) & (knots[:, 0] < high_m - 0.1)]
        knots, loops_m = np.vstack([ends[0], inside, ends[1]]), self.loops_m.clip(low_m, high_m)
        loops_m = loops_m[loops_m[:, 0] < loops_m[:, 1]]
        note = f"Cut out km {from_m / 1000:,.3f} to km {to_m / 1000:,.3f}."
        if to_m < from_m:
            knots, loops_m, note = knots[::-1], loops_m[::-1, ::-1], "Reversed the line."
        knots[:, 0] = np.abs(knots[:, 0] - from_m)
        report = f"{self.report}\n{note} The chainages above are from before that.".lstrip()
        own = {"geodetic": knots, "loops_m": np.abs(loops_m - from_m), "report": report}
        return super()._altered(changes | own, from_m, to_m)

    def _with(self, changes: dict[str, Any], note: str = "") -> Self:
        own = {"report": f"{self.report}\n{note}".strip(), "heights": self.heights}
        return super()._with(own | changes)

    def _on_the_ellipsoid(self, chainages_m: Floats) -> tuple[Floats, Floats]:
        """The points under the track in ECEF, and the line's direction there."""
        on_line_m = np.maximum(chainages_m, 0)
        ahead = self._spline(on_line_m, 1)
        return self._spline(on_line_m) + (chainages_m - on_line_m)[..., None] * ahead, ahead

    @cached_property
    def _spline(self) -> Any:
        """In ECEF, which has no seam at the poles or the antimeridian."""
        from scipy.interpolate import CubicSpline

        chainages_m, lat_deg, lon_deg = self.geodetic_knots.T
        return CubicSpline(chainages_m, surface.ecef(lat_deg, lon_deg))


def _checked_geodetic(geodetic: ArrayLike, length_m: float) -> Floats:
    rows = errors.finite_array("geodetic", geodetic).copy()
    if rows.ndim != 2 or rows.shape[1] != 3 or len(rows) < 2:
        raise errors.SimkitError(
            f"geodetic must be two or more rows of (chainage_m, lat_deg, lon_deg), not {rows.shape}"
        )
    if rows[0, 0] != 0 or rows[-1, 0] != length_m or (np.diff(rows[:, 0]) <= 0).any():
        raise errors.SimkitError(
            f"the chainages of geodetic must rise from 0 to the line's length, {length_m:,.12g} m"
        )
    errors.within("each latitude in geodetic", rows[np.abs(rows[:, 1]).argmax(), 1], -90, 90)
    return errors.read_only(rows)


class GlobeRoute(Route):
    """A route where it really lies, with ECEF as the world frame.

    Only its poses differ from the flat route's, so a train runs on both to the same bits.
    """

    def poses_unchecked(self, chainages_m: Floats) -> Floats:
        """The poses in ECEF at `chainages_m`, a flat array that is known to be good."""
        poses = super().poses_unchecked(chainages_m)
        ground_m, ahead = self._on_the_ellipsoid(chainages_m)
        _set_down(poses, ground_m, surface.up(ground_m), ahead)
        return poses

    def locate(self, way: Floats, count: int) -> None:
        """As for any track, but in ECEF."""
        way[:3, :count] = self.poses_unchecked(way[3, :count])[:, :3, 3].T


@kernel
def _set_down(poses: Floats, ground_m: Floats, up: Floats, ahead: Floats) -> None:
    """Height, cant and gradient carry over, measured from level axes that face along the line."""
    for n, pose in enumerate(poses):
        right = np.cross(ahead[n], up[n])
        right /= np.sqrt((right * right).sum())
        back = np.cross(right, up[n])
        back_x, back_z = pose[::2, 2] / np.hypot(pose[0, 2], pose[2, 2])  # In the flat world.
        for axis in range(3):
            x, y, z = pose[:3, axis]
            to_right, to_back = x * back_z - z * back_x, x * back_x + z * back_z
            for i in range(3):
                pose[i, axis] = to_right * right[i] + y * up[n, i] + to_back * back[i]
        height_m = pose[1, 3]
        for i in range(3):
            pose[i, 3] = ground_m[n, i] + height_m * up[n, i]
