"""Keep the truth in a large float64 world, and hand the engine only small numbers."""

from typing import TYPE_CHECKING, Any

from simkit.errors import SimkitError
from simkit.space import SimBox, Technique
from simkit.world import GameWorld, Simulation

if TYPE_CHECKING:
    from simkit.view import Dashboard

__all__ = ["GameWorld", "SimBox", "SimkitError", "Simulation", "Technique", "drive"]


def drive(sim: Any = None, **options: Any) -> "Dashboard":
    """Open the dashboard on a Simulation, GameWorld or track; by default, on a generated line.

    `options` go to `simkit.view.Dashboard`: `camera`, `size_px` and `playing`.
    """
    from simkit.view import open_dashboard  # Widgets load only when something is shown.

    return open_dashboard(sim, **options)
