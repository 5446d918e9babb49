"""Opens a route, a scene or a saved simulation, whichever a file turns out to hold."""

import inspect
import os
from typing import Any

from simkit.common import errors, formats, reading
from simkit.rail import Track, generate_track, load_route
from simkit.world import GameWorld, Simulation
from simkit.world.first_view import box_width_m

_ROUTE_OPTIONS = tuple(inspect.signature(load_route).parameters)[1:]
OPTIONS = ("stock", "globe", "seed", *_ROUTE_OPTIONS)


def open_simulation(source: Any = None, **building: Any) -> Simulation:
    """A Simulation, ready to be looked at, of whatever `source` is.

    It may be a Simulation, a GameWorld, a track, or None for a generated line; or the path of a
    route, a scene or a saved simulation. With a track or a route, `building` goes to GameWorld:
    `stock`, `globe` and `seed`. With a route's path, it may also hold any argument of `load_route`.

    >>> open_simulation(stock="freight").camera.name
    'chase'
    """
    if isinstance(source, str | os.PathLike):
        read = _reader_for(source)
        taken = [name for name in _ROUTE_OPTIONS if name in building and read is load_route]
        source = read(source, **{name: building.pop(name) for name in taken})
    for name in building.keys() & set(_ROUTE_OPTIONS) - {"heights"}:
        raise errors.SimkitError(f"only the path of a route takes {name}; see rail.load_route")
    if source is None or isinstance(source, Track):
        source = GameWorld(source or generate_track(), **building)
    elif not isinstance(source, Simulation | GameWorld):
        raise errors.SimkitError(
            "give a Simulation, a GameWorld, a track, or the path of a route, a scene or a saved "
            f"simulation, not {errors.brief(source)}"
        )
    elif building:
        raise errors.SimkitError(
            f"only a track or a route takes {' and '.join(building)}; "
            "for a world of your own, give that to GameWorld(track, ...) instead"
        )
    if isinstance(source, Simulation):
        return source
    sim = Simulation(source, box_size_m=box_width_m(source))
    if sim.trains and "chase" in sim.cameras:
        sim.camera = "chase"
    return sim


def _reader_for(path: reading.PathLike) -> Any:
    file = reading.as_path(path)
    head = reading.first_bytes(file)
    if not head or formats.of_bytes(head):
        return load_route  # It reads folders and binary files, and explains what it cannot read.
    # A letter may be cut in two at the end, but only the keys matter.
    kind = formats.of_text(head.decode(reading.encoding_of(head), "ignore"), file.name)
    return {"saved": Simulation.load, "scene": GameWorld.load}.get(kind, load_route)
