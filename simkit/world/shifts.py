"""The shift log, and how the origin moves where a world has globes."""

import math
from typing import TYPE_CHECKING, Any

from simkit import geo
from simkit.geo.georeference import turn_deg
from simkit.geo.shifting import follow
from simkit.space.transforms import Floats
from simkit.world.log import Log

if TYPE_CHECKING:
    from simkit.world.simulation import Simulation

MAX_SHIFT_ROWS = 100_000
FOLLOWING = ("threshold", "sub-level")  # The causes that are no jump.
GLOBE_COLUMNS = ["lat_deg", "lon_deg", "turned_deg"]
_ENDS = [f"{end}_{axis}_m" for end in ("from", "to") for axis in "xyz"]


class ShiftLog(Log):
    def __init__(self, center_m: Floats) -> None:
        columns = ["time_s", *_ENDS, "travelled_m", "cause", *GLOBE_COLUMNS]
        super().__init__(columns, MAX_SHIFT_ROWS, ["cause"])
        self.center_m = center_m  # Where the last shift ended.

    def notice(self, sim: "Simulation", cause: str) -> None:
        """Add a row if the box, or on a globe the georeference, has moved."""
        old_m, new_m = self.center_m, sim.center_m
        if old_m is new_m or (old_m == new_m).all():
            return
        self.center_m, place = new_m, [math.nan] * 3
        if globe := sim.world.globe:
            turned_deg = turn_deg(globe.level_axes(old_m), globe.level_axes(new_m))
            place = [globe.lat_deg, globe.lon_deg, turned_deg]
            cause = "sub-level" if globe.sub_level else cause
        row: dict[str, Any] = dict(
            zip(_ENDS + GLOBE_COLUMNS, [*old_m, *new_m, *place], strict=True)
        )
        self.append(time_s=sim.time_s, travelled_m=sim.gauges.travelled_m, cause=cause, **row)


def update_globes(sim: "Simulation") -> None:
    """A railway's georeference follows the focus, as the box does, unless an OriginShift has it."""
    world = sim.world
    if world.having(geo.Georeference):
        following = geo.update(world)
        on_rails = world.track is not None and not sim.focus.root.in_render_frame
        if world.globe and on_rails and world.globe not in following:
            follow(world.globe, sim.focus.world_position_m, sim.threshold_m)
