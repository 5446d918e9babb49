"""The GameWorld, the landscape along its railway, and the Simulation that steps it."""

from simkit.world.frame import Frame, build_frame
from simkit.world.game_world import GameWorld
from simkit.world.simulation import Simulation

__all__ = ["Frame", "GameWorld", "Simulation", "build_frame"]
