"""Everything that a notebook shows live. Only this package imports widget libraries."""

from simkit.view.address import AddressView
from simkit.view.blocks import show_blocks
from simkit.view.culling import CullingView
from simkit.view.dashboard import Dashboard, open_dashboard

__all__ = ["AddressView", "CullingView", "Dashboard", "open_dashboard", "show_blocks"]
