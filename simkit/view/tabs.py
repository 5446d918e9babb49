"""The dashboard's tabs of words: entities, blocks, a traced vertex, a route's report, the keys."""

import html
import math
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import ipywidgets as widgets
import numpy as np

from simkit.common.wording import length, listing
from simkit.rail import Route
from simkit.rail.routes.route import Report
from simkit.scene import Entity
from simkit.scene.table import Flags, Rows
from simkit.scene.tree import rows_of
from simkit.space.transforms import Floats
from simkit.view.controls import bar, labelled, row, stack
from simkit.view.link import Event
from simkit.view.panels import Panel
from simkit.view.readouts import Marker, table
from simkit.voxels import BLOCKS
from simkit.voxels.rays import Hit
from simkit.world import Observer, editing, finding
from simkit.world.cameras.walker import Walker

if TYPE_CHECKING:  # The lab loads pandas, which would delay the first picture.
    from simkit.precision.pixels import Trace

PAGE = 20  # Each row is a widget, and a world may hold 100,000 entities.
_MOST_NAMED = 3  # In a remark.
_DRAWN, _TRUE = "#ff8a5c", "#56d4ff"
_INVITATION = (
    "Click the train or any other entity in the picture, or point at it and press V. Its nearest "
    "vertex is then followed to its pixel, under each technique and at each distance."
)


class Entities(Panel):
    """A button for each entity, beside its distance from the focus and its place in the box."""

    title = "Entities"

    def build(self) -> widgets.Widget:
        self.named, self.shown = "", list[Entity]()
        self._first = 0
        # Among 100,000 entities these are too slow to repeat, until what they are given changes.
        self._listed = lru_cache(1)(lambda named, _: finding.listed(self.observer, named))
        self._known_kinds = lru_cache(1)(lambda *_: finding.moving_and_drawn(self.world))
        self._buttons, self._facts = row(name="names"), widgets.HTML()
        find = self.controls.bind(
            widgets.Text(placeholder="find by name"), lambda: self.named, self._search
        )
        self._more = self.controls.button("", self._turn_page, tooltip="Show the next ones")
        heading = row(find, widgets.Label("Click one to go there"), self._more, name="field")
        return row(heading, row(self._buttons, self._facts), name="entities")

    def refresh(self) -> None:
        listed = self._listed(self.named, self.world.table.revision)
        count = len(listed)
        if self._first >= count:
            self._first = 0
        self.shown = listed[self._first : self._first + PAGE]
        self._more.description = f"{self._first + 1}–{self._first + len(self.shown)} of {count:,} ›"
        self.show(count > PAGE, self._more)
        self._name_the_buttons()
        self._present = self.sim.present
        lines = "".join(map(self._line, self.shown, finding.places_m(self.observer, self.shown)))
        nothing = f"Nothing is named {self.named!r}." if self.named else "This world is empty."
        self._facts.value = f"<table>{lines}</table>" if lines else html.escape(nothing)

    def remarks(self) -> list[str]:
        observer, found = self.observer, []
        if len(rows := finding.left_out(observer)):
            moves, drawn = (flags[rows] for flags in self._kinds())
            found.append(self._naming("Frozen outside the box", rows[moves]))
            if self.world.track is None:  # Beside a line, scenery comes and goes all the time.
                found.append(self._naming("Not drawn, outside the box", rows[drawn & ~moves]))
        home = observer.rig.home
        if home and not (
            home.distant or observer.box.contains(finding.places_m(observer, [home])[0])
        ):
            found.append(self._naming("Left outside the box", rows_of([home])))
        return found

    def _naming(self, heading: str, rows: Rows) -> str:
        """A remark that names the nearest of `rows`, if there are any."""
        away_m, at_row = finding.distances_m(self.observer, rows), self.world.at_row
        nearest = np.argsort(away_m)[:_MOST_NAMED]
        names = [f"{at_row(rows[n]).name} ({length(away_m[n])})" for n in nearest]
        return f"{heading}: {listing(names, len(rows), _MOST_NAMED)}" if names else ""

    def _kinds(self) -> tuple[Flags, Flags]:
        """For each row of the world: whether it moves by itself, and whether it is drawn."""
        counts = (len(self.world.having(kind)) for kind in self.world.attached_types)
        return self._known_kinds(self.world.table.revision, *counts)

    def _line(self, entity: Entity, at_m: Floats) -> str:
        """How far off `entity` is, and what becomes of it there."""
        state = "in the box" if self.observer.box.contains(at_m) else "outside"
        if not all(each.active for each in (entity, *entity.ancestors())):
            state += ", off"
        elif not self._present[entity.row] and self._kinds()[0][entity.row]:
            state += ", frozen"
        away_m = math.dist(at_m, self.observer.focus_m)
        return f"<tr><td>{length(away_m) if away_m >= 1e-3 else 'here'}</td><td>{state}</td></tr>"

    def _name_the_buttons(self) -> None:
        for n in range(len(self._buttons.children), len(self.shown)):
            self._buttons.children += (self.controls.button("", partial(self._go, n)),)
        for n, button in enumerate(self._buttons.children):
            self.show(n < len(self.shown), button)
            if n < len(self.shown):
                entity = self.shown[n]
                depth = 0 if self.named else min(len([*entity.ancestors()]), 6)
                button.description = "· " * depth + (entity.name[:80] or "(no name)")

    def _search(self, named: str) -> None:
        self.named, self._first = named, 0

    def _turn_page(self) -> None:
        self._first += PAGE

    def _go(self, n: int) -> None:
        if n < len(self.shown):
            finding.go_to(self.observer, self.shown[n])


class Blocks(Panel):
    """From the walking or the free camera, a click breaks a block and a shift-click places one."""

    title = "Blocks"
    key_help = {
        "click": "break a block",
        "Shift-click": "place",
        "U": "undo an edit",
        "B": "chunk borders",
    }

    @staticmethod
    def suits(observer: Observer) -> object:
        world = observer.world
        return world.landscape or world.voxels.revision or world.having(Walker)

    def build(self) -> widgets.Widget:
        self.block = "masonry"  # What a shift-click places.
        self._target: Hit | None = None
        terrain, self._editor = self.observer.terrain, self.dashboard.editor
        self.actions = {
            "KeyU": self._editor.undo,
            "KeyB": lambda: setattr(terrain, "borders", not terrain.borders),
        }
        chooser = widgets.Dropdown(options=[block.name for block in BLOCKS[1:]])
        borders = widgets.Checkbox(description="Chunk borders", indent=False)
        settings = bar(
            labelled("Place", self.controls.attribute(chooser, self, "block")),
            self.controls.attribute(borders, terrain, "borders"),
        )
        self._counts = widgets.HTML()
        return stack(settings, self._counts)

    def refresh(self) -> None:
        frame, hit = self.dashboard.frame, self._target
        if frame is None:
            return
        steps = [tile.step for tile in self.observer.terrain.shown]
        sizes = " to ".join(map(str, sorted({min(steps), max(steps)}))) if steps else ""
        target = f"{hit.block.name} at {hit.cell}" if hit else "click breaks, shift-click places"
        if not self._editor.is_allowed:
            target = "choose walk or free to build"
        self._counts.value = table(
            ("Meshes", f"{len(frame.meshes)} drawn, {frame.culled} culled"),
            [
                ("Triangles", f"{frame.triangle_count:,}"),
                ("Tiles", f"{len(steps)}, of {sizes} m blocks" if steps else "none"),
                ("Target", target),
            ],
        )

    def before_frame(self) -> None:
        self._target = self._aim(self.viewer.pointer)
        self.observer.terrain.outlined = self._target.cell if self._target else None

    def handle(self, event: Event) -> None:
        if event["kind"] == "click" and (hit := self._aim(event["at"])):
            if event["shift"]:
                self._editor.place(hit, self.block)
            else:
                self._editor.remove(hit)

    def _aim(self, at: tuple[float, float] | None) -> Hit | None:
        if at and self._editor.is_allowed:
            return editing.aim(self.observer, at, self.viewer.aspect)
        return None


class Undo(Panel):
    """Shown while there is an edit to take back."""

    place, starts_hidden = "tools", True

    def build(self) -> widgets.Widget:
        undo = self.dashboard.editor.undo
        return self.controls.button("Undo", undo, icon="undo", tooltip="Undo an edit")

    def refresh(self) -> None:
        self.show(self.dashboard.editor.undoable)


class TraceTab(Panel):
    """Picks a vertex, and marks where it is drawn and where it belongs."""

    title = "Trace"
    key_help = {"V": "trace the vertex at the pointer"}

    def build(self) -> widgets.Widget:
        self.picked: tuple[Entity, Floats] | None = None
        self.path: Trace | None = None  # As it was last marked.
        self.actions = {"KeyV": self._pick_at_pointer}
        self._words, self._table = widgets.HTML(), widgets.HTML()
        self._clear = self.controls.button("Clear", lambda: self.pick(None))
        return stack(row(self._words, self._clear, name="field"), self._table)

    def pick(self, at: tuple[float, float] | None) -> None:
        """Trace the vertex `at` a point of the picture, from -1 to 1; or with None, nothing."""
        from simkit.precision.pixels import pick

        self.picked = at and pick(self.observer, at, self.viewer.aspect)
        if at and not self.picked:
            self.mention("There is no entity there to trace.")

    def handle(self, event: Event) -> None:
        if event["kind"] == "click" and self.dashboard.open_tab is self.widget:
            if Blocks.suits(self.observer) and self.dashboard.editor.is_allowed:
                self.mention("From this camera a click builds. Press V to trace.")
            else:
                self.pick(event["at"])

    def refresh(self) -> None:
        path = self._follow()
        self.show(path, self._clear)
        self._words.value = html.escape(path.verdict if path else _INVITATION)
        if path is None:
            self._table.value = ""
            return
        rows = []
        for stage, exact, held, spacing, error, _ in path.in_words(decimals=3).itertuples():
            name = f"▶ {stage}" if stage == path.culprit else stage
            rows += [(name, exact, f"steps {spacing}"), ("", held, f"off {error}")]
        self._table.value = table(("", "exact, over float32", ""), rows, dense=True)

    def markers(self) -> list[Marker]:
        path = self.path if self.dashboard.open_tab is self.widget else self._follow()
        if path is None:
            return []
        if not path.culprit:
            return [Marker("drawn where it belongs", path.true_m, _TRUE, clings=True)]
        pixel = path.table.loc["pixel"]
        is_higher = pixel.float32[1] < pixel.exact[1]  # The two labels must not cover each other.
        return [
            Marker("belongs here", path.true_m, _TRUE, clings=True, above=not is_higher),
            Marker("drawn here", path.drawn_m, _DRAWN, clings=True, above=is_higher),
        ]

    def _pick_at_pointer(self) -> None:
        self.pick(self.viewer.pointer)
        self.dashboard.open_tab = self.widget

    def _follow(self) -> "Trace | None":
        viewer, self.path = self.viewer, None
        if self.picked and self.picked[0] in self.world:
            from simkit.precision import trace

            size_px = [viewer.pixel_ratio * side for side in (viewer.width_px, viewer.height_px)]
            self.path = trace(self.sim, *self.picked, size_px, observer=self.observer)
        return self.path


class RouteReport(Panel):
    """What was changed in a route to make it drivable."""

    title = "Report"

    @staticmethod
    def suits(observer: Observer) -> object:
        return any(isinstance(train.track, Route) for train in observer.sim.trains)

    def refresh(self) -> None:
        track = self.observer.train.track
        own = track.report if isinstance(track, Route) else ""
        self.widget.value = Report(f"{own}\n{self.world.report}".strip())._repr_html_()


class KeyHelp(Panel):
    """Every key that does something in this world."""

    title = "Keys"

    def refresh(self) -> None:
        owners = self.dashboard, *self.dashboard.panels.values()
        pairs = (pair for owner in owners for pair in owner.key_help.items())
        lines = "".join(f"<div><b>{keys}</b> {meaning}</div>" for keys, meaning in pairs)
        self.widget.value = f"<div>Click the view, then:</div>{lines}"
