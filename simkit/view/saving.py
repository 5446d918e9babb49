"""Save and Picture, and what becomes of unsaved edits when a dashboard closes."""

import itertools
import os
import weakref
from collections.abc import Iterator
from pathlib import Path

import ipywidgets as widgets

from simkit import draw
from simkit.common.writing import whole_file
from simkit.view.controls import group
from simkit.view.panels import Panel
from simkit.world import GameWorld

_PICTURE_WIDTH_PX = 1600


class _Kept:
    """The blocks of `world` are safe as they are now. `path` is its file, if it has one."""

    def __init__(self, world: GameWorld, path: Path | None) -> None:
        self.revision, self.path, self.written_ns = world.voxels.revision, path, _written_ns(path)


# By world, so that a new dashboard does not take another's unsaved edits for saved.
_KEPT = weakref.WeakKeyDictionary[GameWorld, _Kept]()


class Saving(Panel):
    """Writes to the file that the simulation came from, or else to a new one by the notebook."""

    place = "tools"

    def build(self) -> widgets.Widget:
        _KEPT.setdefault(self.world, _Kept(self.world, self.sim.loaded_from))
        controls = self.controls
        save = controls.button("Save", self.save, icon="save", tooltip="Save the whole simulation")
        controls.keep(save, button_style=lambda: "warning" if self.has_unsaved_edits else "")
        picture = controls.button(
            "Picture", self.save_picture, icon="camera", tooltip="Save a PNG file"
        )
        return group(save, picture)

    @property
    def has_unsaved_edits(self) -> bool:
        """Whether any block has been set since the world was first shown, or last saved."""
        return self.world.voxels.revision != _KEPT[self.world].revision

    def save(self) -> None:
        """Write the simulation, but never over a file that something else has changed since."""
        kept = _KEPT[self.world]
        path = kept.path
        if not path or _written_ns(path) != kept.written_ns or not os.access(path, os.W_OK):
            path = _new_file("simulation", ".json")
        self.sim.save(path)
        _KEPT[self.world] = _Kept(self.world, path)
        name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        self.dashboard.notice.value = ""
        self.mention(f'Saved. Open it again with sk.drive("{name.as_posix()}")')

    def save_picture(self) -> None:
        """Write what the view shows to a new file."""
        aspect, path = self.viewer.aspect, _new_file("picture", ".png")
        longer = max(aspect, 1.0)
        size_px = round(_PICTURE_WIDTH_PX * aspect / longer), round(_PICTURE_WIDTH_PX / longer)
        image = draw.picture(
            self.sim, size_px=size_px, observer=self.observer, ghost=self.dashboard.ghost
        )
        with whole_file(path) as file:
            image.save(file, "PNG")
        self.mention(f"Saved {path.name}")

    def set_aside(self) -> None:
        """Leave the simulation in a new variable of the notebook, if it would be missed.

        It would if it has unsaved edits, or if a reload may have lost its view under way.
        """
        shell, was_lost = self.dashboard.shell, self.dashboard.was_reloaded and self.sim.ticks
        if shell is None or not (self.has_unsaved_edits or was_lost):
            return
        name = next(name for name in _numbered("unsaved", "_") if name not in shell.user_ns)
        shell.user_ns[name] = self.sim
        what = "had unsaved block edits" if self.has_unsaved_edits else "was still under way"
        print(
            f"The last dashboard {what}. Go back to it with sk.drive({name}), "
            f'or keep it with {name}.save("mine.json").'
        )


def _written_ns(path: Path | None) -> int | None:
    return path.stat().st_mtime_ns if path and path.is_file() else None


def _new_file(stem: str, suffix: str) -> Path:
    paths = (Path.cwd() / f"{name}{suffix}" for name in _numbered(stem, "-"))
    return next(path for path in paths if not os.path.lexists(path))


def _numbered(stem: str, dash: str) -> Iterator[str]:
    """Names to try in turn, such as picture, picture-2 and picture-3."""
    yield stem
    yield from (f"{stem}{dash}{n}" for n in itertools.count(2))
