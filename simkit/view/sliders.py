"""Sliders that drive a still picture: the precision lab's plots, and a block's address."""

import html
import io
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
from IPython.display import SVG
from numpy.typing import ArrayLike

from simkit import voxels
from simkit.common import errors
from simkit.view.controls import EchoGuard
from simkit.view.lifetime import CellView
from simkit.voxels.addressing import SECTION

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from simkit.precision import Trip
    from simkit.precision.comparison import Techniques

_WIDE = {"layout": {"width": "640px", "max_width": "98%"}, "style": {"description_width": "110px"}}
_CHUNKS = 4  # Across the map.
_PX_PER_M = 4.5
_CHUNK_PX = SECTION * _PX_PER_M
_CELL_PX = 14
_BLUE, _ORANGE = "#0072b2", "#d55e00"


class _Sliders(CellView):
    """Lays out `children`, and calls `_redraw` now and whenever one of `controls` changes."""

    def __init__(self, controls: Sequence[widgets.Widget], *children: widgets.Widget) -> None:
        super().__init__(children)
        guard = EchoGuard()
        for control in controls:
            guard.guard(control)
            control.observe(lambda _: self._redraw(), "value")
        self._redraw()

    def _redraw(self) -> None:
        raise NotImplementedError


class _SliderPlot(_Sliders):
    """Calls `draw(figure)` when a control changes, and shows the HTML that it returns beneath."""

    def __init__(self, controls: list[widgets.Widget], draw: Callable[["Figure"], str]) -> None:
        self.picture = widgets.Image(format="png", layout={"width": "750px", "max_width": "100%"})
        self.text = widgets.HTML().add_class("jp-RenderedHTMLCommon")
        self._draw = draw
        super().__init__(controls, *controls, self.picture, self.text)

    def _redraw(self) -> None:
        # A bare Figure, because this may run on another thread, where pyplot is not safe.
        from matplotlib.figure import Figure

        figure, png = Figure((7.5, 3.8), layout="constrained"), io.BytesIO()
        try:
            self.text.value = self._draw(figure)
        except errors.SimkitError as refusal:
            self.text.value = f"<b>{html.escape(str(refusal))}</b>"
        figure.savefig(png, format="png", dpi=120)
        self.picture.value = png.getvalue()


class SpacingSlider(_SliderPlot):
    """Slide on from `distance_m` from the origin, and see the bits and the spacing there."""

    def __init__(self, distance_m: float = 500e3) -> None:
        from simkit import precision  # It loads pandas, which a dashboard does without.

        start_m = errors.within("distance_m", distance_m, 1, 1e13)
        self.distance = widgets.FloatLogSlider(
            start_m, min=0, max=13, step=0.05, description="distance (m)", **_WIDE
        )
        self.distance.readout_format = ",.7g"
        self.dtype = widgets.ToggleButtons(options=precision.floats.DTYPES, value="float32")

        def draw(figure: "Figure") -> str:
            at_m = round(self.distance.value, 3)
            precision.plot_spacing(at_m, figure.subplots())
            return precision.inspect(at_m, self.dtype.value)._repr_html_()

        super().__init__([self.distance, self.dtype], draw)


class ComparisonSlider(_SliderPlot):
    """`precision.compare`, with sliders for the threshold and, on a straight trip, the speed.

    `trip`, `techniques`, the first `threshold_m` and `options` go to `compare`. Its latest result
    is `runs`.
    """

    def __init__(
        self,
        trip: "Trip | None" = None,
        techniques: "Techniques" = None,
        threshold_m: float = 1024.0,
        **options: Any,
    ) -> None:
        from simkit import precision

        trip = precision.Trip() if trip is None else trip
        chosen = precision.comparison.listed(techniques)
        errors.within("threshold_m", threshold_m, 1, 2**16)
        self.runs = precision.compare(trip, chosen, threshold_m, **options)
        shared = {"continuous_update": False, **_WIDE}
        self.threshold = widgets.FloatLogSlider(
            threshold_m, base=2, min=0, max=16, step=1, description="threshold (m)", **shared
        )
        self.threshold.readout_format = ",.0f"
        low_mps, high_mps = trip.speed_mps / 2, trip.speed_mps * 2
        self.speed = widgets.FloatSlider(
            trip.speed_mps, min=low_mps, max=high_mps, step=low_mps / 1000, **shared
        )
        self.speed.description, self.speed.readout_format = "speed (m/s)", ".6g"
        self.hidden_parts = [self.speed]

        def draw(figure: "Figure") -> str:
            wanted = self.threshold.value, self.speed.value
            if wanted != (self.runs.threshold_m, self.runs.trip.speed_mps):
                moved = trip
                if trip.straight:
                    moved = precision.Trip(trip.length_m, wanted[1], trip.tick_hz, trip.start_m)
                self.runs = precision.compare(moved, chosen, wanted[0], **options)
            self.runs.plot_both(figure)
            return self.runs._repr_html_()

        super().__init__([self.threshold, self.speed] if trip.straight else [self.threshold], draw)


class AddressView(_Sliders):
    """Sliders for x, y and z around `point_m`. Click a number to type it."""

    def __init__(self, point_m: ArrayLike = (-1.0, 5.0, 20.5)) -> None:
        point_m = errors.vector("point_m", point_m)
        voxels.chunk_coords(point_m)
        span_m = _CHUNKS * SECTION
        self._sliders = [
            widgets.FloatSlider(
                value,
                min=(low_m := _first_chunk(value) * SECTION),
                max=max(low_m + span_m - 0.25, value),
                step=0.25,
                description=f"{axis} (m)",
                style={"description_width": "40px"},
                layout={"width": "270px"},
            )
            for axis, value in zip("xyz", point_m.tolist(), strict=True)
        ]
        self._picture = widgets.HTML()
        super().__init__(self._sliders, widgets.HBox(self._sliders), self._picture)

    def snapshot(self) -> SVG:
        """The picture as it is now, which needs no kernel."""
        return SVG(self._picture.value)

    def _redraw(self) -> None:
        self._picture.value = _picture(*(slider.value for slider in self._sliders))

    def __repr__(self) -> str:
        return f"AddressView({tuple(slider.value for slider in self._sliders)})"


def _first_chunk(at_m: float) -> int:
    """The map turns a page when the point leaves it. One page has the origin in its middle."""
    return (math.floor(at_m) // SECTION + _CHUNKS // 2) // _CHUNKS * _CHUNKS - _CHUNKS // 2


def _picture(x_m: float, y_m: float, z_m: float) -> str:
    (chunk_x, chunk_z), (x, y, z) = (a.tolist() for a in voxels.split_position((x_m, y_m, z_m)))
    section, y = divmod(y, SECTION)
    first_x, first_z = _first_chunk(x_m), _first_chunk(z_m)
    parts = [_text(0, -10, "Chunks from above: x to the right, z down")]
    for i in range(_CHUNKS):
        for j in range(_CHUNKS):
            here = (first_x + i, first_z + j) == (chunk_x, chunk_z)
            parts.append(
                _square(i * _CHUNK_PX, j * _CHUNK_PX, _CHUNK_PX, "#cde6f5" if here else "")
            )
            if max(abs(first_x), abs(first_z)) < 1000:  # Longer numbers do not fit.
                label = f"({first_x + i}, {first_z + j})"
                parts.append(_text(i * _CHUNK_PX + 4, j * _CHUNK_PX + 14, label, "#666"))
    dot_x, dot_z = (x_m - first_x * SECTION) * _PX_PER_M, (z_m - first_z * SECTION) * _PX_PER_M
    parts.append(f'<circle cx="{dot_x:.1f}" cy="{dot_z:.1f}" r="4" fill="{_ORANGE}"/>')

    left, side = _CHUNKS * _CHUNK_PX + 30, SECTION * _CELL_PX
    # The rows before the block's own, and that one as far as the block.
    before = f"M{left} 0h{side}v{z * _CELL_PX}H{left + x * _CELL_PX}v{_CELL_PX}H{left}"
    lines = "".join(f"M{left + n} 0v{side}M{left} {n}h{side}" for n in range(0, side + 1, _CELL_PX))
    parts += [
        _text(left, -10, f"Layer {y}: shaded blocks come first"),
        _square(left, 0, side, ""),
        f'<path d="{before}" fill="#cde6f5"/>',
        f'<path d="{lines}" stroke="#bbb" stroke-width="0.6"/>',
        _square(left + x * _CELL_PX, z * _CELL_PX, _CELL_PX, _ORANGE),
    ]

    facts = {
        "point (m)": f"({x_m:.12g}, {y_m:.12g}, {z_m:.12g})",
        "chunk (x, z)": f"({chunk_x}, {chunk_z})",
        "section of that column": f"{section}",
        "block position in it (x, y, z)": f"({x}, {y}, {z})",
        "index": f"{y}·256 + {z}·16 + {x} = {voxels.block_index((x, y, z))}",
    }
    for n, (name, value) in enumerate(facts.items()):
        parts.append(_text(left + side + 24, 10 + 52 * n, name, "#666"))
        parts.append(_text(left + side + 24, 31 + 52 * n, value, _BLUE, 16))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-12 -30 850 330" width="850" '
        'style="max-width:100%" font-family="sans-serif">'
        f'<rect x="-12" y="-30" width="850" height="330" rx="4" fill="#fff"/>{"".join(parts)}</svg>'
    )


def _square(x: float, y: float, side: float, fill: str) -> str:
    size = f'width="{side}" height="{side}"'
    return f'<rect x="{x}" y="{y}" {size} fill="{fill or "none"}" stroke="#888"/>'


def _text(x: float, y: float, words: str, color: str = "#222", size: int = 12) -> str:
    return f'<text x="{x}" y="{y}" fill="{color}" font-size="{size}">{words}</text>'
