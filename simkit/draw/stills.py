"""`picture`: what a camera sees, as a PIL image."""

import functools
import math
from collections.abc import Sequence

from PIL import Image, ImageDraw

from simkit.common import errors
from simkit.common.lettering import stencil
from simkit.common.wording import figures, length
from simkit.draw.canvas import pixels_of, renderer_name
from simkit.draw.shots import Cameras, Choices, Distances, Observers, Shot, Techniques, checked_size
from simkit.draw.wording import judge, whereabouts
from simkit.space import Technique
from simkit.world import Observer, Simulation, build_drawing

GAP_PX = 4  # Between views. Even, as the sides of an MP4 must be.
_PLATE = (16, 21, 28, 205)  # Behind a caption.


def picture(
    sim: Simulation,
    camera: Cameras = None,
    technique: Techniques = None,
    size_px: tuple[int, int] = (800, 450),
    *,
    distance_m: Distances = None,
    observer: Observers = None,
    antialias: bool = False,
    caption: bool | str | None = None,
    ghost: bool = False,
) -> Image.Image:
    """What `sim` looks like now, with the land fully meshed. `sim` does not change.

    `camera` and `technique` are names or objects, and by default the simulation's own.
    `distance_m` puts the train that far along its line. `observer` is by default the first. Give a
    list for any of the four, and the views stand side by side. `size_px` is the width and height of
    each, at most 4,096.

    `antialias` smooths edges. `caption` writes technique, distance and jitter in the corner, under
    your own text if it is a string; by default only several views get one. `ghost` adds the twin.

    >>> sim = Simulation()
    >>> picture(sim, "cab", ["float32", "simbox"], (320, 180), distance_m=1e6).size
    (644, 180)
    """
    choices = Choices(sim, observer, camera, technique, distance_m)
    look = Look(choices, size_px, antialias, caption, ghost)
    staged = functools.cache(functools.partial(_staged, sim))  # Techniques share their copy.
    views = [
        look.view(staged(shot._replace(technique=None)), shot.technique) for shot in choices.shots()
    ]
    return side_by_side(views, look.columns)


class Look:
    """How the views of a picture or a film are drawn, labelled and laid out.

    It checks its arguments, which are those of `picture`, and that there is OpenGL.
    """

    def __init__(
        self,
        choices: Choices,
        size_px: tuple[int, int],
        antialias: bool,
        caption: bool | str | None,
        ghost: bool,
    ) -> None:
        self.size_px = checked_size(size_px)
        self.columns = choices.columns(self.size_px)
        if not isinstance(caption, bool | str | None):
            raise errors.SimkitError(
                f"caption must be True, False or your own text, not {errors.brief(caption)}"
            )
        self._caption = self.columns > 1 if caption is None else caption
        self._names_camera = len(choices.cameras) > 1
        self._antialias = errors.instance("antialias", antialias, bool)
        self._ghost = errors.instance("ghost", ghost, bool)
        renderer_name()

    def view(self, observer: Observer, technique: Technique | None = None) -> Image.Image:
        """What `observer` sees under `technique`, by default its own."""
        (width_px, height_px), technique = self.size_px, technique or observer.technique
        frame = build_drawing(
            observer, width_px / height_px, technique=technique, ghost=self._ghost
        )
        image = pixels_of(frame, self.size_px, self._antialias)
        if self._caption:
            jitter_m, jitter_px = observer.gauges.jitter(technique)
            jitter_px *= height_px / observer.view_height_px
            names = f"{technique.name} · {whereabouts(observer)}"
            if self._names_camera:
                names += f" · {observer.camera.name}"
            lines = [names, f"jitter {length(jitter_m)} · {figures(jitter_px)} px"]
            if isinstance(self._caption, str):
                lines.insert(0, self._caption)
            write_caption(image, lines, jitter_px)
        return image


def _staged(sim: Simulation, shot: Shot) -> Observer:
    """The observer itself if it will do, since drawing changes nothing; or else one in a copy."""
    observer = sim.observers[shot.observer]
    camera = observer.camera
    as_it_is = shot.camera in (None, camera, camera.name) and shot.distance_m is None
    if as_it_is and not observer.is_behind and not observer.has_left_its_camera:
        return observer
    other = shot.set_up(sim, runs=False)
    if shot.distance_m is None and not shot.observer:  # What has been meshed serves again.
        other.world.scenery = [
            old if hasattr(old, "release") else new
            for old, new in zip(sim.world.scenery, other.world.scenery, strict=True)
        ]
    return other


def write_caption(image: Image.Image, lines: Sequence[str], jitter_px: float | None = None) -> None:
    """Put `lines` in the top left corner of `image`, beside the colour of `jitter_px`."""
    size_px = max(min(image.height // 22, image.width // 30), 10)
    pad_px, pitch_px = size_px // 2, round(size_px * 1.3)
    room_px = max(image.width - 5 * pad_px, 0)
    rows = [_fitted(line, size_px, n == 0, room_px) for n, line in enumerate(lines)]
    right_px = 4 * pad_px + max(row.width for row in rows)
    bottom_px = 2 * pad_px + pitch_px * len(rows)
    pen = ImageDraw.Draw(image, "RGBA")
    pen.rectangle((pad_px, pad_px, right_px, bottom_px), _PLATE)
    if jitter_px is not None:
        pen.rectangle((pad_px, pad_px, pad_px + size_px // 4, bottom_px), judge(jitter_px)[1])
    for n, row in enumerate(rows):
        pen.bitmap((pad_px * 5 // 2, pad_px * 3 // 2 + n * pitch_px), row, "white")


def side_by_side(images: Sequence[Image.Image], columns: int) -> Image.Image:
    """`images`, all of one size, in rows of `columns` with a white line between."""
    if len(images) == 1:
        return images[0]
    across_px, down_px = (side + GAP_PX for side in images[0].size)
    rows = math.ceil(len(images) / columns)
    figure = Image.new("RGB", (columns * across_px - GAP_PX, rows * down_px - GAP_PX), "white")
    for n, image in enumerate(images):
        figure.paste(image, (n % columns * across_px, n // columns * down_px))
    return figure


def _fitted(line: str, size_px: int, bold: bool, room_px: int) -> Image.Image:
    """The stencil of `line`, cut short if it is wider than `room_px`."""
    line = " ".join(line.split())[:200]
    while (row := stencil(line, size_px, bold)).width > room_px and len(line) > 1:
        line = line[: min(len(line) - 2, len(line) * room_px // row.width)] + "…"
    return row
