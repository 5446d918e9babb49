"""What the lab's results share: plot colours and labels."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from simkit import errors
from simkit.space import TECHNIQUES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, with Tol's wine and a grey. float32 and simbox are as in the dashboard.
COLORS = (
    *("#d55e00", "#2b8fd6", "#009e73", "#e69f00", "#cc79a7"),
    *("#777777", "#56b4e9", "#882255", "#332288"),
)
_UNITS = (("km", 1e3), ("m", 1.0), ("mm", 1e-3), ("µm", 1e-6), ("nm", 1e-9), ("pm", 1e-12))
_SPARE_COLORS = ("#117733", "#999933", "#44aa99", "#aa4499")


def axes(ax: "Axes | None" = None, size_in: tuple[float, float] = (7.0, 3.6)) -> "Axes":
    """`ax`, or those of a new figure."""
    from matplotlib.axes import Axes

    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size_in, layout="constrained")[1]
    errors.instance("ax", ax, Axes).spines[["top", "right"]].set_visible(False)
    return ax


def colors_of(names: Iterable[str]) -> dict[str, str]:
    """A built-in technique has one colour in every plot."""
    names, fixed = list(names), dict(zip(TECHNIQUES, COLORS, strict=True))
    free = _SPARE_COLORS if fixed.keys() & names else COLORS
    others = [name for name in names if name not in fixed]
    return fixed | {name: free[n % len(free)] for n, name in enumerate(others)}


def legend(ax: "Axes") -> None:
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    labels = [plain(line.get_label()) for line in lines]
    ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    ax.grid(alpha=0.25)


def plain(text: object) -> str:
    """Text that matplotlib will not read as a formula."""
    return str(text).replace("$", r"\$")


def metres(value_m: float, _position: object = None) -> str:
    """Four figures, in the unit that suits. Also a formatter for an axis."""
    if not math.isfinite(value_m) or not 1e-12 <= abs(value_m) < 1e9:
        return f"{value_m:.3g} m"
    unit, size_m = next(pair for pair in _UNITS if abs(value_m) >= pair[1] * 0.99995)
    return f"{float(f'{value_m / size_m:.4g}'):,.10g} {unit}"
