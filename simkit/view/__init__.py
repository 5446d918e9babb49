"""Everything that a notebook shows live. Only this package imports widget libraries."""

from simkit.view.dashboard import Dashboard, open_dashboard

__all__ = ["Dashboard", "open_dashboard"]
