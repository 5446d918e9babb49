"""Saves a simulation as one JSON file, from which it continues bit for bit."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import InstanceOf

from simkit.common import reading
from simkit.common.errors import SimkitError
from simkit.common.writing import write_whole
from simkit.files import catalog
from simkit.files.encoding import Decoder, Encoder, numbered
from simkit.files.migrations import VERSION, migrated
from simkit.files.places import Fields, at, check_version, each_item, in_file
from simkit.files.records import PLAIN, Cell, Count, Four, Section, Triple, VoxelWorld
from simkit.files.saved_simulation import SimulationSection
from simkit.land import landscape
from simkit.land.strip import Strip
from simkit.rail import Track
from simkit.scene import Entity, Sky
from simkit.scene.entity import checked_cell
from simkit.world.game_world import GameWorld
from simkit.world.simulation import Simulation

MAX_FILE_BYTES = 256 * 2**20
_HEAD_BYTES = 4096  # A saved file names its format first.
_POSE = ("position_m", "rotation", "scale")


class Document(Section):
    format: str
    version: int
    needs: dict[Literal["components", "systems", "techniques"], list[str]]
    simulation: Fields
    world: Fields
    entities: list[Any]
    objects: list[Any]


def save(sim: Simulation, path: reading.PathLike) -> None:
    path = reading.as_path(path)
    _refuse_to_replace_another_kind(path)
    sim.catch_up()
    with in_file(f"{path.name} was not saved"):
        encoder = Encoder(sim.world)
        text = _text(_document(sim, encoder))
        if len(text) > MAX_FILE_BYTES:
            raise SimkitError(f"it takes {len(text):,} bytes; the limit is {MAX_FILE_BYTES:,}")
        # A file that would not open must never take the place of one that does.
        _check_nothing_is_lost(sim, _simulation(reading.parse_json(text, "it"), encoder.needs))
    write_whole(path, text.encode())


def load(path: reading.PathLike, **own: Any) -> Simulation:
    """`own` has the user's `components`, `systems` and `techniques`."""
    path = reading.as_path(path)
    supplied = {group: catalog.by_name(group, things) for group, things in own.items()}
    text = reading.read_text(path, MAX_FILE_BYTES)
    document = reading.parse_json(text, path.name) if text.lstrip()[0] in "{[" else None
    with in_file(path.name):
        return _simulation(document, supplied)


def _refuse_to_replace_another_kind(path: Path) -> None:
    """The likeliest slip is the name of the scene file that the world came from."""
    if path.suffix.lower() in (".yaml", ".yml"):
        raise SimkitError(f"{path.name} is a scene file's name; a saved simulation's ends in .json")
    head = reading.first_bytes(path)[:_HEAD_BYTES]  # If it cannot be read, writing explains why.
    if head and catalog.SAVED_FORMAT.encode() not in head:
        raise SimkitError(
            f"{path.name} was not replaced, because it is not a saved simulation; "
            "choose another name, or delete it first"
        )


def _document(sim: Simulation, encoder: Encoder) -> Fields:
    world = sim.world
    for base, thing in ((Simulation, sim), (GameWorld, world)):
        if type(thing) is not base:
            raise SimkitError(f"a subclass of {base.__name__} cannot be saved")
    components: list[Any] = []
    component: object
    for kind in world.attached_types:
        for entity, component in world.having(kind).items():
            if type(component) is kind:
                with at(f"the {kind.__name__} of {entity!r}"):
                    components.append([encoder.value(entity), encoder.value(component)])
    with at("world"):
        state = encoder.fields(WorldSection.fields_of(world)) | {"components": components}
    simulation = encoder.fields(SimulationSection.fields_of(sim))
    return {
        "format": catalog.SAVED_FORMAT,
        "version": VERSION,
        "needs": {group: list(names) for group, names in encoder.needs.items()},
        "simulation": simulation,
        "world": state,
        "entities": [
            EntitySection.fields_of(entity, encoder.entities) for entity in encoder.entities
        ],
        "objects": encoder.objects,
    }


def _text(document: Fields) -> str:
    """A line for each entity and object, so that the file can be searched and compared."""

    def written(value: Any, levels: int) -> str:
        if levels and value and isinstance(value, dict):
            lines = (f"{json.dumps(k)}: {written(v, levels - 1)}" for k, v in value.items())
            return "{\n" + ",\n".join(lines) + "\n}"
        if levels and value and isinstance(value, list):
            return "[\n" + ",\n".join(written(item, 0) for item in value) + "\n]"
        return json.dumps(value, allow_nan=False)

    return written(document, 2) + "\n"


def _check_nothing_is_lost(sim: Simulation, loaded: Simulation) -> None:
    entities = zip(sim.world.entities, loaded.world.entities, strict=True)
    observers = zip(sim.observers, loaded.observers, strict=True)
    for old, new in ((sim, loaded), (sim.world, loaded.world), *observers, *entities):
        for name in vars(old).keys() - vars(new).keys():
            raise SimkitError(f"{old!r} has an attribute {name!r} of yours; keep it in a component")


def _simulation(document: Any, supplied: dict[str, Fields]) -> Simulation:
    if not isinstance(document, dict) or document.get("format") != catalog.SAVED_FORMAT:
        raise SimkitError("is not a saved simulation; if it is a scene file, use GameWorld.load")
    parts = Document.of(migrated(document))
    _check_supplied(parts.needs, supplied)

    world = GameWorld()
    for kind in supplied["components"].values():
        world.register_component(kind)
    with at("entities"):
        decoder = Decoder(_spawn_entities(world, parts.entities), supplied)
    with at("objects"):
        decoder.read_objects(parts.objects)
    with at("world"):
        WorldSection.of(decoder.fields(parts.world)).fill(world)
    with at("simulation"):
        return SimulationSection.of(decoder.fields(parts.simulation)).resume(world)


def _check_supplied(needs: dict[Any, list[str]], supplied: dict[str, Fields]) -> None:
    lacking = [
        f"{group}=[{', '.join(f'{name:.60}' for name in names[:20])}]"
        for group, names in needs.items()
        if any(name not in supplied[group] for name in names)
    ]
    if lacking:
        raise SimkitError(
            "it uses code of your own, which a file cannot hold; "
            f"supply it with Simulation.load(path, {', '.join(lacking)})"
        )


class EntitySection(Section):
    name: str
    position_m: Triple
    rotation: Four
    scale: Triple
    active: bool = True
    distant: bool = False
    in_render_frame: bool = False
    cell: Cell = (0, 0, 0)
    children: list[Count] = []
    removed: bool = False  # Something still refers to it.

    @staticmethod
    def fields_of(entity: Entity, numbers: dict[Entity, int]) -> Fields:
        pose = {key: getattr(entity.table, key)[entity.row].tolist() for key in _POSE}
        if not np.isfinite(np.concatenate([*pose.values()])).all():
            raise SimkitError(f"the transform of {entity!r} is not finite")
        fields = {"name": entity.name} | pose
        fields |= {
            key: flag
            for key, usual in catalog.FLAGS.items()
            if (flag := getattr(entity, key)) != usual
        }
        if any(entity.cell):
            fields["cell"] = list(entity.cell)
        if entity not in entity.scene:
            fields["removed"] = True
        elif entity.children:
            fields["children"] = [numbers[child] for child in entity.children]
        return fields


def _spawn_entities(world: GameWorld, given: list[Any]) -> list[Entity]:
    sections = each_item(EntitySection.of, given)
    entities = each_item(
        lambda each: world.spawn(
            each.name, position_m=each.position_m, rotation=each.rotation, scale=each.scale
        ),
        sections,
    )
    children = each_item(
        lambda each: [numbered("entity", entities, n) for n in each.children], sections
    )
    catalog.link(dict(zip(entities, children, strict=True)))
    for entity, section in zip(entities, sections, strict=True):
        world.table.cell[entity.row] = section.cell  # Unchecked, as its frame has no component yet.
        for key in catalog.FLAGS:
            setattr(entity, key, getattr(section, key))
        if section.removed:
            world.remove(entity)
    return entities


class WorldSection(Section):
    seed: int
    land_version: int  # Of the generator under the edits.
    track: InstanceOf[Track] | None
    heights: InstanceOf[Strip] | None = None  # Of real land.
    sky: InstanceOf[Sky]
    edits: VoxelWorld
    assets: Fields
    systems: list[Any]
    scenery: list[Any]  # The user's own.
    components: list[Annotated[tuple[Any, Any], PLAIN]]  # Each is an entity and a component of it.

    @staticmethod
    def fields_of(world: GameWorld) -> Fields:
        """All but the components, which are written one by one so that an error can name each."""
        return {
            "seed": world.seed,
            "land_version": landscape.VERSION,
            "track": world.track,
            "heights": world.landscape and world.landscape.strip,
            "sky": world.sky,
            "edits": VoxelWorld.fields_of(world.voxels.edits()),
            "assets": {name: world.assets[name] for name in world.assets},
            "systems": list(world.systems),
            "scenery": [each for each in world.scenery if each not in world.own_scenery],
        }

    def fill(self, world: GameWorld) -> None:
        check_version(self.land_version, landscape.VERSION, "land_version")
        world.lay(self.track, self.seed, self.heights)
        world.sky = self.sky
        with at("edits"):
            world.voxels.restore_sections(self.edits.by_section())
        for name, asset in self.assets.items():
            world.assets.add(name, asset)
        if not all(map(callable, self.systems)):
            raise SimkitError("systems must each be a function")
        world.systems[:] = self.systems
        if not all(hasattr(each, "pieces") for each in self.scenery):
            raise SimkitError("scenery must each have a method pieces(request)")
        world.scenery += self.scenery
        for entity, component in self.components:
            is_ours = type(component) in catalog.RECORD_OF
            if is_ours and (getattr(component, "entity", None) or entity) is not entity:
                raise SimkitError(f"components: {entity!r} holds another entity's component")
            world.hold(world.require("the holder of a component", entity), component)
        for entity in world.entities:
            if any(entity.cell):
                with at(entity.name):
                    checked_cell(entity.cell, entity.parent)
