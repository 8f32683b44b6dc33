"""The paper's Figures 1 and 2, drawn from its prose: the network, and a particle."""

import itertools

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from pspunn.report.document import Picture

_LIGHT, _BLUE = "#EEEEEE", "#CFE6F5"
_GAP = "…"


def diagrams() -> list[Picture]:
    """Return both figures."""
    return [
        Picture(
            "figure1",
            "Figure 1. The network. A product unit (Π) multiplies the inputs, each raised to its "
            "own exponent u. An output (Σ) is a weighted sum of the units, plus a bias.",
            _draw_network,
        ),
        Picture(
            "figure2",
            "Figure 2. A particle. It holds a flag and n exponents for each of Nmax units. A unit "
            "is in the network if its flag is at least 0. The output weights are not in the "
            "particle: they come from least squares.",
            _draw_particle,
        ),
    ]


def _canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """Return a figure whose coordinates are inches."""
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure, axes


def _write(axes: Axes, x: float, y: float, text: str, size: float = 10) -> None:
    axes.text(x, y, text, ha="center", va="center", size=size, zorder=4)


def _draw_network() -> Figure:
    figure, axes = _canvas(5.2, 2.9)
    layers = {
        "Inputs on [1, 3]": (0.7, ["x₁", "x₂", _GAP, "xₙ"], _LIGHT),
        "Product units": (2.6, ["Π", "Π", "Π", _GAP, "Π"], _BLUE),
        "Outputs": (4.5, ["Σ", _GAP, "Σ"], _LIGHT),
    }
    centres = []
    for title, (x, names, colour) in layers.items():
        heights = [1.45 + 0.48 * ((len(names) - 1) / 2 - i) for i in range(len(names))]
        centres.append([(x, y) for y, name in zip(heights, names, strict=True) if name != _GAP])
        for y, name in zip(heights, names, strict=True):
            _write(axes, x, y, "⋮" if name == _GAP else name)
        for centre in centres[-1]:
            axes.add_patch(Circle(centre, 0.18, facecolor=colour, edgecolor="0.15", zorder=3))
        _write(axes, x, 2.76, title)
    for left, right in itertools.pairwise(centres):
        for start, end in itertools.product(left, right):
            axes.plot(*zip(start, end, strict=True), color="0.55", linewidth=0.7)
    _write(axes, 1.55, 0.22, "exponents u")
    _write(axes, 3.65, 0.22, "weights w")
    return figure


def _draw_particle() -> Figure:
    figure, axes = _canvas(6.4, 1.25)
    x, width = 0.16, 0.38
    for unit, index in (("1", "₁"), ("2", "₂"), (_GAP, ""), ("Nmax", "ₘ")):
        if unit == _GAP:
            _write(axes, x + width / 2, 0.4, _GAP)
            x += width
            continue
        _write(axes, x + 2.5 * width, 1.0, f"Unit {unit}" if index != "ₘ" else "Unit m = Nmax")
        axes.plot([x + 0.04, x + 5 * width - 0.04], [0.8, 0.8], color="0.15", linewidth=0.8)
        for name in (f"flag{index}", f"u{index}₁", f"u{index}₂", _GAP, f"u{index}ₙ"):
            colour = _BLUE if name.startswith("flag") else _LIGHT
            axes.add_patch(Rectangle((x, 0.15), width, 0.5, facecolor=colour, edgecolor="0.15"))
            _write(axes, x + width / 2, 0.4, name, size=9)
            x += width
    return figure
