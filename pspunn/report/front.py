"""The Pareto front: the error of the best formula of each size."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pspunn.report.style import PALETTE, new_figure


def front_figure(front: pd.DataFrame, error_name: str) -> Figure:
    """Return a figure of a model's `front_`."""
    figure, ((axes,),) = new_figure()
    draw_front(front, error_name, axes)
    return figure


def draw_front(front: pd.DataFrame, error_name: str, axes: Axes | None = None) -> Axes:
    """Draw a model's `front_`, with each point's number, on `axes` or on a new figure."""
    if axes is None:
        axes = new_figure()[1][0, 0]
    axes.plot(front["n_exponents"], front["error"], "o-", color=PALETTE[0], markersize=4)
    chosen = front[front["selected"]]
    axes.scatter(
        chosen["n_exponents"],
        chosen["error"],
        s=140,
        facecolors="none",
        edgecolors=PALETTE[3],
        linewidths=2,
        label="Selected",
    )
    for point, size, error in front[["n_exponents", "error"]].itertuples():
        axes.annotate(str(point), (size, error), (6, 6), textcoords="offset points", fontsize=8)
    if front["error"].max() > 20 * front["error"].min() > 0:
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Size (number of exponents)", ylabel=f"Estimated {error_name}")
    axes.legend(frameon=False)
    return axes
