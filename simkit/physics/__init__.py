"""Rigid bodies in a real float32 engine, Rapier, which knows only what is inside a box.

An engine's physics fails a few kilometres from its origin, long before its picture does. Nothing
here imitates that: the engine is handed float32 coordinates, and what it gets wrong really happens.

Read `engine.py` first, for the origin shift. `stage.py` keeps a scene and an engine in step,
and `remedies.py` mends what Rapier gets wrong at any distance.
"""

from simkit.physics.body import MAX_BODIES, Body
from simkit.physics.joint import Joint
from simkit.physics.rapier import available, bare_world
from simkit.scene.frames import GRAVITY_MPS2

__all__ = ["GRAVITY_MPS2", "MAX_BODIES", "Body", "Joint", "available", "bare_world"]
