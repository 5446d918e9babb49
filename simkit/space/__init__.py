"""Coordinates without content: transforms, the SimBox, techniques, jitter and the frustum."""

from simkit.space.box import SimBox
from simkit.space.frustum import Frustum
from simkit.space.origin import Origin, PointOrigin
from simkit.space.techniques import TECHNIQUES, Technique

__all__ = ["TECHNIQUES", "Frustum", "Origin", "PointOrigin", "SimBox", "Technique"]
