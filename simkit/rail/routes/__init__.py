"""Real lines from map and GPS files. `load.py` lists the steps, each of which has a module."""

from simkit.rail.routes.load import load_route
from simkit.rail.routes.route import Route

__all__ = ["Route", "load_route"]
