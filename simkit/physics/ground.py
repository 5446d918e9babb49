"""Gives the engine the ground near its bodies, a patch at a time."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simkit.physics.engine import Engine, poses_of
from simkit.physics.rapier import BodySpec, Shape
from simkit.scene import Entity
from simkit.scene.table import Cell, Rows, Vantage
from simkit.space.transforms import Floats, compose, invert, transform_points, translation

CUBE_M = 16  # Ground is looked for in cubes this wide, which for blocks are the sections.
FARTHEST_M = 48.0  # From a body's middle.
JUMP_MPS = 100.0  # What changes its velocity by more than this in one tick has been teleported.
_MARGIN_M = 1.0  # Around a body, for what a collision may add to its speed.
_MOST_STRETCHES = 64  # Of one body's way in a tick, each a cube long.
_MOST_JOINED = 32  # Patches. Their mesh is made anew whenever one comes or goes.
_TIDY_EVERY = 60  # Ticks between two droppings of the ground that bodies have left.


@dataclass(frozen=True)
class Surface(ABC):
    """Something in `world` that is drawn as solid, in coordinates of its own."""

    world: Any

    @abstractmethod
    def patches_in(self, cube: Cell) -> Iterable[Hashable]:
        """The patches that may reach into `cube`."""

    @abstractmethod
    def triangles(self, patch: Any) -> tuple[Floats, Floats]:
        """A point of `patch`, and its triangles (n, 3, 3) measured from there."""

    @property
    def frame(self) -> Entity | None:
        """The one in which it lies still."""
        return None

    def pose_from(self, vantage: Vantage) -> Floats:
        """The (4, 4) matrix from its coordinates to those of `vantage`."""
        return invert(self.world.world_from_vantage(vantage))

    def edited(self, revision: int) -> Container[Hashable]:
        """The patches that have changed since that `revision` of the world's blocks."""
        return ()

    def way_out_m(self, point_m: Floats) -> Floats | None:
        """The way up to the open air, if `point_m` is underground."""
        return None

    def patches_within(self, spans: Iterable[Any]) -> set[Any]:
        """The patches in the cubes of each of `spans`, which gives a first and a last cube."""
        cubes = {
            cube
            for x0, y0, z0, x1, y1, z1 in spans
            for cube in itertools.product(range(x0, x1 + 1), range(y0, y1 + 1), range(z0, z1 + 1))
        }
        return {patch for cube in cubes for patch in self.patches_in(cube)}


class Ground:
    """The patches of one `surface` that `engine` holds, while it measures from `vantage`."""

    def __init__(self, surface: Surface, engine: Engine, vantage: Vantage) -> None:
        self.surface, self._engine, self._revision = surface, engine, surface.world.voxels.revision
        self.pose, self._step_m = surface.pose_from(vantage), np.zeros(3)
        self._is_fixed = surface.frame is vantage.frame
        self._patches: dict[Hashable, tuple[Floats, Floats]] = {}  # See `Surface.triangles`.
        # The slot and the corner of each of the engine's meshes, by the patches that it is made of.
        self._meshes: dict[tuple[Hashable, ...], tuple[int, Floats]] = {}
        self._is_joined = False
        self._spans: set[tuple[int, ...]] = set()
        self._last_spans, self._ticks = b"", 0

    def lay(self, slots: Rows, vantage: Vantage) -> None:
        """Have the engine hold the ground that the bodies in `slots` may reach in this tick."""
        engine, surface, before = self._engine, self.surface, self.pose
        if not self._is_fixed:
            self.pose = surface.pose_from(vantage)
        spans = _spans(engine, slots, before, self.pose)
        self._ticks += 1
        if self._revision != (revision := surface.world.voxels.revision):
            self.drop(surface.edited(self._revision))
            self._revision = revision
            self.lift(slots)
        if self._ticks % _TIDY_EVERY == 0:
            self.drop(
                self._patches.keys() - surface.patches_within(set(map(tuple, spans.tolist())))
            )
        # Most ticks take no body into another cube.
        if self._last_spans != spans.tobytes() or self._is_joined != engine.remedies.any_bounce:
            now = set(map(tuple, spans.tolist()))
            for patch in sorted(surface.patches_within(now - self._spans) - self._patches.keys()):
                self._patches[patch] = surface.triangles(patch)
            self._make_meshes(before)
            self._spans, self._last_spans = now, spans.tobytes()
        if not self._is_fixed and (held := self._meshes.values()):
            ground = np.array([slot for slot, _ in held])
            poses = poses_of(self.pose @ [translation(corner_m) for _, corner_m in held])
            step_m, self._step_m = self._step_m, poses[0, :3] - engine.poses[ground[0], :3]
            if math.dist(step_m, self._step_m) > JUMP_MPS / engine.tick_hz:
                engine.place(ground, poses)
            engine.targets[ground] = poses

    def lift(self, slots: Rows) -> None:
        """The ground is hollow, so a body that is put into it is set on top."""
        engine, axes = self._engine, self.pose[:3, :3]
        points_m = transform_points(invert(self.pose), engine.poses[slots, :3])
        for slot, point_m in zip(slots.tolist(), points_m, strict=True):
            if (way_m := self.surface.way_out_m(point_m)) is not None:
                pose, (*half_m, reach_m) = engine.poses[slot].copy(), engine.bounds_m[slot, 3:]
                up = axes @ way_m / np.linalg.norm(way_m)
                below_m = np.abs(up @ compose((0, 0, 0), pose[3:])[:3, :3]) @ half_m
                pose[:3] += axes @ way_m + up * min(below_m, reach_m)
                engine.place(np.array([slot]), pose[None])

    def drop(self, patches: Container[Hashable] | None = None) -> None:
        """Take out these `patches`, or all."""
        chosen = {p for p in self._patches if patches is None or p in patches}
        for patch in chosen:
            del self._patches[patch]
        self._remove([key for key in self._meshes if chosen.intersection(key)])
        if chosen:
            self._spans, self._last_spans = set(), b""

    def _make_meshes(self, pose: Floats) -> None:
        """One for each patch. But a box that bounces off several at once would gain energy."""
        solid = [patch for patch, (_, triangles) in self._patches.items() if len(triangles)]
        self._is_joined = self._engine.remedies.any_bounce
        as_one = self._is_joined and 0 < len(solid) <= _MOST_JOINED
        wanted = dict.fromkeys([tuple(solid)] if as_one else [(patch,) for patch in solid])
        self._remove([key for key in self._meshes if key not in wanted])
        for key in [key for key in wanted if key not in self._meshes]:
            parts = [self._patches[patch] for patch in key]
            corner_m = parts[0][0]
            triangles = np.concatenate([each + (own_m - corner_m) for own_m, each in parts])
            kind = "fixed" if self._is_fixed else "kinematic"
            spec = BodySpec(kind, (Shape(triangles=triangles),))
            (slot,) = self._engine.add([spec], poses_of((pose @ translation(corner_m))[None]))
            self._meshes[key] = int(slot), corner_m

    def _remove(self, keys: list[tuple[Hashable, ...]]) -> None:
        if keys:
            self._engine.remove([self._meshes.pop(key)[0] for key in keys])


def _spans(engine: Engine, slots: Rows, before: Floats, after: Floats) -> Rows:
    """The first and last cube (n, 6) near each stretch of each body's way in this tick.

    The ground goes from the pose `before` to `after` meanwhile.
    """
    places_m = engine.poses[slots, :3]
    starts_m = (places_m - before[:3, 3]) @ before[:3, :3]
    ways_m = (places_m + engine.steps_m[slots] - after[:3, 3]) @ after[:3, :3] - starts_m
    count = min(1 + int(np.abs(ways_m).max() / CUBE_M), _MOST_STRETCHES)
    steps_m = (ways_m / count).clip(-CUBE_M, CUBE_M)
    middles_m = starts_m + steps_m * np.arange(0.5, count)[:, None, None]
    reach_m = np.abs(steps_m) + np.minimum(engine.bounds_m[slots, 6:] + _MARGIN_M, FARTHEST_M)
    ends_m = np.concatenate([middles_m - reach_m, middles_m + reach_m], axis=2)
    return (ends_m.clip(-1e15, 1e15) // CUBE_M).astype(np.int64).reshape(-1, 6)
