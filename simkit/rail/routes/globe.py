"""A route where it really lies, with ECEF as the world frame."""

import numpy as np

from simkit.rail.routes import surface
from simkit.rail.routes.route import Route
from simkit.space.transforms import Floats

_UP = np.array([0.0, 1.0, 0.0])


class GlobeRoute(Route):
    """Only its poses differ from the flat route's, so a train runs on both to the same bits."""

    def poses_unchecked(self, chainages_m: Floats) -> Floats:
        poses = super().poses_unchecked(chainages_m)
        ground_m, ahead = self._on_the_ellipsoid(chainages_m)
        up = surface.up(ground_m)
        # Cant and gradient carry over, measured from level axes that face along the line.
        flat_from_level = _level(np.broadcast_to(_UP, up.shape), poses[:, :3, 2])
        turn = _level(up, -ahead) @ flat_from_level.transpose(0, 2, 1)
        poses[:, :3, 3] = ground_m + up * poses[:, 1:2, 3]
        poses[:, :3, :3] = turn @ poses[:, :3, :3]
        return poses


def _level(up: Floats, back: Floats) -> Floats:
    right = surface.unit(np.cross(up, back))
    return np.stack([right, up, np.cross(right, up)], axis=-1)
