"""Live pictures with no dashboard: worlds beside each other, one world twice, zoom and globe."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import ipywidgets as widgets

from simkit import geo
from simkit.common import errors
from simkit.common.wording import length
from simkit.draw.wording import coordinate, whereabouts
from simkit.geo.georeference import turn_deg
from simkit.scene import Entity
from simkit.space import Technique
from simkit.space.jitter import spacing_m
from simkit.space.techniques import as_drawable
from simkit.view import readouts
from simkit.view.controls import (
    TechniquePicker,
    bar,
    camera_picker,
    group,
    jump_buttons,
    labelled,
    lever,
    row,
    stack,
)
from simkit.view.link import Event, Viewer
from simkit.view.live import LiveView
from simkit.world import Observer, Simulation, galaxy
from simkit.world.globe_tour import AXIS_COLORS, NEAREST_M, PLACES, GlobeTour

MAX_SCREENS = 6  # A page keeps eight canvases alive.
_GLOBE_FRAMES = {"float32": "raw ECEF", "simbox": "georeference"}  # By technique.
_ZOOM_PER_NOTCH = 1.5


class Screen(LiveView):
    """Plays `sim` under a `title`, for as long as it is in sight."""

    def __init__(self, sim: Simulation, title: str = "") -> None:
        super().__init__(sim)
        self.title, self.children = title, [self.viewer]
        self.add_class("simkit-screen")

    def turn(self, elapsed_s: float = 0.0) -> None:
        """A lesson has many screens, and only those in sight may cost anything."""
        super().turn(elapsed_s if self.viewer.link.watched else 0.0)

    def caption(self, viewer: Viewer) -> str:
        """The title."""
        return readouts.remarks([self.title])


def screens(sims: Mapping[str, Simulation]) -> widgets.Box:
    """Play each of `sims` under its title, beside the others."""
    errors.within("the number of sims", len(errors.instance("sims", sims, dict)), 1, MAX_SCREENS)
    for title, sim in sims.items():
        errors.instance(f"sims[{title!r}]", sim, Simulation)
    shown = [Screen(sim, str(title)) for title, sim in sims.items()]
    return widgets.Box(shown, layout={"flex_flow": "row wrap"})


class ZoomView(Screen):
    """One continuous `zoom` from a galaxy to a bolt, with a scale bar and the chain of frames."""

    def __init__(self) -> None:
        self.zoom = zoom = galaxy.Zoom()
        super().__init__(zoom.sim)

        def go(power: float) -> None:
            zoom.range_m = min(max(10**-power, galaxy.NEAREST_M), galaxy.FARTHEST_M)
            zoom.rate = 0.0

        def start(way: int) -> None:
            zoom.rate, zoom.resting_s = way * galaxy.DECADES_PER_S, 0.0

        ends = {"min": -math.log10(galaxy.FARTHEST_M), "max": -math.log10(galaxy.NEAREST_M)}
        slider = widgets.FloatSlider(**ends, step=0.01, readout=False, layout={"width": "320px"})
        self.controls.bind(slider, lambda: -math.log10(zoom.range_m), go)
        buttons = group(
            self.controls.button("Zoom in", partial(start, 1)),
            self.controls.button("Zoom out", partial(start, -1)),
        )
        track = labelled("Galaxy", slider, widgets.Label("Bolt"))
        self.viewer.layout.height = "clamp(280px, 58vh, 700px)"
        self.children = [bar(buttons, track), self.viewer]

    def caption(self, viewer: Viewer) -> str:
        """The chain of frames and the length of the scale bar."""
        return readouts.remarks(caption_of(self.zoom))


def caption_of(zoom: galaxy.Zoom) -> list[str]:
    """The chain of frames of `zoom`, with the present one in brackets, and its scale."""
    names = [f"[{each.name}]" if each is zoom.frame else each.name for each in zoom.frames]
    return [" → ".join(names), f"The bar is {length(zoom.bar_m)}"]


class SideBySide(LiveView):
    """Draws `sim` twice, and leaves its own technique alone. `size_px` fixes each view's size.

    `techniques` and `observers` are each the left one and the right one. By default the first
    observer is drawn by "float32" and by "simbox"; two observers are each drawn by their own.
    `camera` is a name or an entity, and `playing` whether time runs at once. With no `sim`, a train
    is running 100 km out on a generated line.
    """

    def __init__(
        self,
        sim: Simulation | None = None,
        techniques: Sequence[str | Technique] | None = None,
        camera: str | Entity | None = None,
        size_px: tuple[int, int] | None = None,
        playing: bool = True,
        observers: Sequence[Observer] | None = None,
    ) -> None:
        sim = _running_train() if sim is None else errors.instance("sim", sim, Simulation)
        pair = (None, None) if observers is None else _two("observers", observers, "sim.observers")
        left, right = self.observers = tuple(map(sim.require, pair))
        usual = (left.technique, right.technique) if observers else ("float32", "simbox")
        chosen = _two_techniques(usual if techniques is None else techniques)
        if camera is not None:
            right.camera = camera
        super().__init__(sim, camera, size_px, playing, left)
        self.add_viewer(right)
        self.techniques = chosen
        halves = [
            stack(
                TechniquePicker(self.controls, viewer),
                viewer,
                bar() if left is right else bar(*self._driving(viewer.observer)),
            ).add_class("simkit-screen")
            for viewer in self.viewers
        ]
        shared = self._driving(left) if left is right else []
        self.children = [bar(self.play_button(), *shared), row(*halves, name="main")]

    @property
    def techniques(self) -> tuple[Any, ...]:
        """The left one and the right one."""
        return tuple(viewer.technique for viewer in self.viewers)

    @techniques.setter
    def techniques(self, techniques: Sequence[str | Technique]) -> None:
        self.viewers[0].technique, self.viewers[1].technique = _two_techniques(techniques)

    def _driving(self, observer: Observer) -> list[widgets.Widget]:
        """The throttle, the jumps, the place and the cameras of `observer`."""
        controls = self.controls
        place = controls.keep(widgets.Label(), value=lambda: whereabouts(observer))
        cameras = camera_picker(controls, observer, widgets.Dropdown())
        if not self.sim.trains:
            return [place, cameras]
        throttle = controls.attribute(lever(), observer, "train.throttle")
        jumps = jump_buttons(controls, observer, lambda km: observer.teleport(km * 1000))
        return [labelled("Throttle", throttle), labelled("Jump to km", jumps), place, cameras]


def _two(name: str, given: Any, example: str) -> Any:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise errors.SimkitError(f"{name} must be two, like {example}, not {errors.brief(given)}")
    return given


def _two_techniques(techniques: Sequence[str | Technique]) -> list[Technique]:
    return [*map(as_drawable, _two("techniques", techniques, '("float32", "simbox")'))]


def _running_train() -> Simulation:
    sim = Simulation()
    sim.teleport(chainage_m=100e3)
    sim.train.speed_mps, sim.train.throttle = 20.0, 0.5
    return sim


class GlobeView(LiveView):
    """A person stands at each of `places`, which maps names to (lat_deg, lon_deg).

    `axes` and `ellipsoid` are those of the georeference. The view fills the cell's width unless
    `size_px` fixes (width, height).
    """

    def __init__(
        self,
        places: Mapping[str, Sequence[float]] = PLACES,
        axes: str = "east-up-south",
        ellipsoid: geo.Ellipsoid = geo.WGS84,
        size_px: tuple[int, int] | None = None,
    ) -> None:
        tour = self.tour = GlobeTour(places, axes, ellipsoid)
        super().__init__(tour.sim, size_px=size_px, playing=False)
        self.georeference, controls = tour.georeference, self.controls
        self._readouts = widgets.HTML().add_class("simkit-readouts")
        flights = [controls.button(name, partial(self.fly_to, name)) for name in tour.places]
        ends = {"min": math.log10(NEAREST_M), "max": math.log10(tour.farthest_m)}
        zoom = widgets.FloatLogSlider(**ends, step=0.01, readout=False, layout={"width": "220px"})
        frame = controls.bind(
            widgets.ToggleButtons(options=[(text, name) for name, text in _GLOBE_FRAMES.items()]),
            lambda: self.sim.technique.name if self.sim.technique in _GLOBE_FRAMES else None,
            partial(setattr, self.sim, "technique"),
        )
        mode = widgets.ToggleButtons(options=[("follows the view", True), ("is dragged", False)])
        self.children = [
            bar(
                labelled("Fly to", group(*flights)),
                labelled("Zoom out", controls.attribute(zoom, tour, "range_m")),
            ),
            row(self.viewer, self._readouts, name="main"),
            bar(
                labelled("Float32 from", frame),
                labelled("The georeference", controls.attribute(mode, tour, "following")),
            ),
        ]

    def fly_to(self, place: str) -> None:
        """Fly to the person at `place`, which is one of the names in `places`."""
        self.tour.fly_to(place)
        self.play()

    def handle(self, viewer: Viewer, event: Event) -> None:
        """Act on an `event` of `viewer`: the wheel zooms, a drag moves globe or georeference."""
        if event["kind"] == "wheel":
            self.tour.range_m *= _ZOOM_PER_NOTCH ** min(max(event["by"], -30), 30)
        elif event["kind"] != "pointer":
            super().handle(viewer, event)
        elif any(event["drag"]) and self.tour.following:
            self.tour.drag(*(moved_px / viewer.height_px for moved_px in event["drag"]))
        elif any(event["drag"]) and event["at"]:
            ground_m = self.tour.ground_at(event["at"], viewer.aspect)
            if ground_m is not None:
                self.georeference.ecef_m = ground_m

    def caption(self, viewer: Viewer) -> str:
        """The verdict, and which way each axis of the georeference points."""
        names = zip(AXIS_COLORS, "xyz", self.georeference.axes.split("-"), strict=True)
        legend = readouts.color_legend((color, f"{axis} {way}") for color, axis, way in names)
        name = _GLOBE_FRAMES.get(self.sim.technique.name, "")
        return readouts.verdict(self.observer, name=name) + legend

    def refresh(self) -> None:
        """Bring controls and readouts up to date, and play only while something moves."""
        super().refresh()
        tour, globe = self.tour, self.georeference
        if not tour.moving:
            self.pause()
        elif not (self.playing or self.error):
            self.play()
        ecef_m = tour.target.ecef_m
        render_m = self.sim.origin.to_render(ecef_m)
        columns = zip("xyz", ecef_m, render_m.tolist(), strict=True)
        turned_deg = turn_deg(globe.level_axes(globe.ecef_m), globe.level_axes(ecef_m))
        facts = [
            ("target", readouts.place(tour.target.geodetic)),
            ("georeference", readouts.place(globe.geodetic)),
            ("between them", length(math.dist(ecef_m, globe.ecef_m))),
            ("axes turned by", f"{turned_deg:.3f}°"),
            ("float32 spacing", length(spacing_m(render_m))),
        ]
        self._readouts.value = readouts.table(
            ("seen from", length(tour.range_m)), facts
        ) + readouts.table(
            ("target (m)", "ECEF", "render"),
            [(axis, coordinate(w), coordinate(r)) for axis, w, r in columns],
        )
