"""What a report's figures share: looks, labels, legends and marks."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pspunn import text
from pspunn.report.document import Picture
from pspunn.report.style import PALETTE

GRID_COLOUR = "0.9"
MOST_ON_AN_EVEN_SCALE = 15
# Eleven markers and eight colours repeat together only after 88 methods.
_MARKERS = "os^DvPX<>ph"
_CHARACTERS_PER_INCH = 12

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Look:
    """A colour and a marker."""

    colour: Any
    marker: str

    def style(self, **changes: Any) -> dict[str, Any]:
        """Return the keywords of a line in this look."""
        edge = {"markeredgecolor": "0.15", "markeredgewidth": 0.6}
        return {"color": self.colour, "marker": self.marker, **edge, **changes}


def numbered_look(place: int) -> Look:
    """Return the look of the series at `place`, counted from 0."""
    return Look(PALETTE[place % len(PALETTE)], _MARKERS[place % len(_MARKERS)])


def ordered_looks(n: int) -> list[Look]:
    """Return looks for the `n` values of a parameter, from dark to light."""
    colours = mpl.colormaps["viridis"](np.linspace(0.05, 0.85, n))
    return [Look(tuple(c), _MARKERS[i % len(_MARKERS)]) for i, c in enumerate(colours)]


def label(name: str, width: int = 24, max_lines: int = 3) -> str:
    """Wrap and escape a name for a figure."""
    lines = textwrap.wrap(text.one_line(name), width, max_lines=max_lines, placeholder="...")
    return "\n".join(map(text.plot_label, lines))


def batches(items: Sequence[_Item], size: int) -> list[Sequence[_Item]]:
    """Cut `items` into consecutive groups of at most `size`."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def continued(
    name: str, caption: str, pages: Iterable[tuple[Callable[[], Figure], pd.DataFrame]]
) -> list[Picture]:
    """Return a figure and its continuations, given what draws each, and its numbers."""
    return [
        Picture(name, caption, *page)
        if number == 1
        else Picture(f"{name}.{number}", f"{caption} (Continued.)", *page)
        for number, page in enumerate(pages, start=1)
    ]


def panel_width(n_panels: int) -> float:
    """Return the width in inches of a figure with this many panels side by side."""
    return max(6.4, 1.6 + 2.2 * n_panels)


def add_legend(figure: Figure, entries: Sequence[tuple[str, dict[str, Any]]]) -> None:
    """Put a legend of names and line styles above the panels, and make room for it."""
    labels = [label(name, 32) for name, _ in entries]
    widest = max(len(line) for each in labels for line in each.split("\n"))
    most = max(1, int(figure.get_figwidth() / (0.6 + widest / _CHARACTERS_PER_INCH)))
    n_rows = -(-len(labels) // most)
    legend = figure.legend(
        [Line2D([], [], **style) for _, style in entries],
        # Before 3.10, matplotlib drops an entry whose label starts with an underscore.
        [f" {each}" for each in labels],
        loc="outside upper center",
        ncols=-(-len(labels) // n_rows),
        frameon=False,
        handletextpad=0.3,
    )
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def add_footnote(figure: Figure, note: str) -> None:
    """Write `note` under the panels, so that it stays with the figure wherever that is used."""
    if note:
        wrapped = label(note, int(figure.get_figwidth() * _CHARACTERS_PER_INCH), max_lines=6)
        figure.supxlabel(wrapped, fontsize="small", style="italic")
        figure.set_figheight(figure.get_figheight() + 0.16 * (wrapped.count("\n") + 1))


def say_empty(axes: Axes, reason: str) -> None:
    """Mark a panel that has nothing to show."""
    axes.text(0.5, 0.5, reason, transform=axes.transAxes, ha="center", va="center", color="0.4")


def draw_runs(
    axes: Axes, row: float, values: Sequence[float], look: Look, *, hollow: bool = False
) -> None:
    """Draw a dot for each run, fanned out so that equal ones show, and a marker at their mean."""
    if not len(values):
        return
    fan = np.linspace(-0.13, 0.13, len(values)) if len(values) > 1 else np.zeros(1)
    axes.plot([min(values), max(values)], [row, row], color=look.colour, linewidth=0.8)
    axes.plot(values, row + fan, ".", color=look.colour, markersize=6, alpha=0.65, mew=0)
    face = {"markerfacecolor": "white", "markeredgecolor": look.colour, "markeredgewidth": 1.2}
    axes.plot(np.mean(values), row, **look.style(markersize=6.5, **(face if hollow else {})))


def count_scale(axes: Axes, direction: str, largest: float) -> None:
    """Make the "x" or "y" axis show counts from 0, compressed if they reach far."""
    axis = getattr(axes, f"{direction}axis")
    if largest > MOST_ON_AN_EVEN_SCALE:
        getattr(axes, f"set_{direction}scale")("function", functions=(np.arcsinh, np.sinh))
        steps = (1, 2, 5) if largest <= 100 else (1,)
        ticks = [step * 10**power for power in range(7) for step in steps]
        axis.set_ticks([0, *(tick for tick in ticks if tick <= 1.3 * largest)])
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        top = 1.3 * largest
    else:
        axis.set_major_locator(MaxNLocator(5, integer=True))
        top = 1.05 * largest + 0.4
    axes.set(**{f"{direction}lim": (-0.3, top)})


def score_ticks(axes: Axes, direction: str, highest: float) -> None:
    """Put a few ticks on the "x" or "y" axis, none of them above the `highest` possible score."""
    low, high = getattr(axes, f"get_{direction}lim")()
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, min(high, highest))
    axis = getattr(axes, f"{direction}axis")
    axis.set_ticks([tick for tick in ticks if low <= tick <= min(high, highest + 1e-9)])
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 12):.7g}"))
