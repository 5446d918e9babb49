"""The GameWorld: everything that is true, in float64 metres."""

import weakref
from typing import TYPE_CHECKING, Self

from simkit import errors
from simkit.rail import RollingStock, Track, Train, generate_track
from simkit.rail.generate import DEFAULT_LENGTH_M
from simkit.rail.nearby import TrackFinder
from simkit.scene import Camera, Entity, Scene
from simkit.scene.sky import Sky
from simkit.voxels import VoxelWorld
from simkit.world.landscape import Landscape
from simkit.world.roaming import Roaming
from simkit.world.terrain import Terrain
from simkit.world.track_scenery import TrackScenery
from simkit.world.walker import Walker

if TYPE_CHECKING:
    from simkit.world.simulation import Simulation


class GameWorld(Scene):
    """A scene that may have a railway: a track, a landscape around it and a train at its start."""

    def __init__(
        self, track: Track | None = None, seed: int = 0, stock: RollingStock | str | None = None
    ) -> None:
        super().__init__()
        self.seed = errors.integer("seed", seed, 0, 2**63 - 1)
        self.track = track
        self.owner: weakref.ref[Simulation] | None = None
        self.landscape: Landscape | None = None
        if track is not None:
            finder = TrackFinder(errors.instance("track", track, Track))
            self.landscape = Landscape(finder, self.seed)
            self.scenery.append(TrackScenery(finder, self.landscape.earthworks))
            self.sky = Sky(toward_sun=(-0.62, 0.74, 0.22), clouds=True)  # From behind the train.
            self.add_train(stock=stock)
            self.add_walker()
        self.voxels = VoxelWorld(self.landscape)
        self.terrain = Terrain(self.voxels, self.landscape)
        self.scenery.append(self.terrain)

    @classmethod
    def generate(
        cls,
        seed: int = 0,
        length_m: float = DEFAULT_LENGTH_M,
        stock: RollingStock | str | None = None,
    ) -> Self:
        """A winding line of over 10,000 km. The same seed gives the same world."""
        return cls(generate_track(seed, length_m), seed, stock)

    @property
    def trains(self) -> tuple[Train, ...]:
        return tuple(self.having(Train).values())

    def add_train(
        self,
        chainage_m: float = 0.0,
        stock: RollingStock | str | None = None,
        name: str | None = None,
    ) -> Train:
        """Park another train on the track. Trains pass through one another."""
        if self.track is None:
            raise errors.SimkitError("this world has no track: make it with GameWorld(track)")
        name = f"train {len(self.trains) + 1}" if name is None else name
        return Train(self, self.track, stock, chainage_m, name)

    def add_walker(self, name: str = "walk") -> Entity:
        """Add a camera that walks on `voxels` once it is chosen. A world with a track has one."""
        return self.spawn(name, Camera(fov_deg=65), Roaming(), Walker())

    def __repr__(self) -> str:
        return f"GameWorld({self.track!r}, seed={self.seed}, {len(self.entities)} entities)"
