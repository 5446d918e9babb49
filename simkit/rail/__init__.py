"""Tracks, and the trains that run on them."""

from simkit.rail.generate import generate_track
from simkit.rail.routes import Route, load_route
from simkit.rail.stock import RollingStock
from simkit.rail.track import Station, Track
from simkit.rail.train import Train

__all__ = ["RollingStock", "Route", "Station", "Track", "Train", "generate_track", "load_route"]
