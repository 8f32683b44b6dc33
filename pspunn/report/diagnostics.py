"""Figures of a fitted model's errors on held-out rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from pspunn.arrays import Floats
from pspunn.report.style import PALETTE, new_figure
from pspunn.text import natural_key, plot_label

_LONGEST_LABEL = 32
_MOST_CELLS_LABELLED = 900
_MOST_POINTS = 20_000


def confusion_figure(actual: NDArray[Any], predicted: NDArray[Any]) -> Figure:
    """Draw how often each class was taken for each other, shaded by its share of the class."""
    labels = sorted({*actual, *predicted}, key=natural_key)
    counts = confusion_matrix(actual, predicted, labels=labels)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(2.8 + 0.45 * len(labels), 16)
    figure, ((axes,),) = new_figure(size=(side + 1.2, side))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    figure.colorbar(image, label="Share of the actual class")
    if counts.size <= _MOST_CELLS_LABELLED:
        centred: dict[str, Any] = {"ha": "center", "va": "center", "size": 8}
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, str(counts[row, column]), c=colour, **centred)
    names = _labels(labels)
    size = min(10, 800 / len(labels))
    slant = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
    axes.set_xticks(range(len(names)), names, size=size, **slant)
    axes.set_yticks(range(len(names)), names, size=size)
    axes.set(xlabel="Predicted", ylabel="Actual", title="Held-out predictions")
    return figure


def spans_decades(values: Floats, ratio: float = 100) -> bool:
    """Tell whether `values` are positive, and so far apart that they need a log axis."""
    return bool(values.min() > 0 and values.max() >= ratio * values.min())


def with_unit(name: str, unit: str) -> str:
    """Return a name for an axis. Percentages are read as fractions, and so have no unit."""
    return f"{name} ({unit})" if unit not in ("", "%") else name


def residuals_figure(actual: Floats, predicted: Floats, target: str) -> Figure:
    """Draw the actual values, and the residuals, against the predictions."""
    every = -(-len(actual) // _MOST_POINTS)
    actual, predicted = actual[::every], predicted[::every]
    figure, ((left, right),) = new_figure(1, 2, size=(7.6, 3.6))
    dots = {"s": 14, "alpha": 0.6 if len(actual) < 2000 else 0.15, "color": PALETTE[0], "lw": 0}
    (name,) = _labels([target])
    title = "Held-out predictions" + (f" (1 row in {every})" if every > 1 else "")
    if in_logs := spans_decades(actual) and (predicted > 0).any():
        for axes in (left, right):
            axes.set(xscale="log", yscale="log")
        if n_hidden := (predicted <= 0).sum():
            title += f"\nNot drawn: {n_hidden:,} of {len(actual):,} predictions are not positive"
        actual, predicted = actual[predicted > 0], predicted[predicted > 0]
    left.scatter(predicted, actual, **dots)
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    left.plot(ends, ends, color="0.3", lw=1)
    left.set(xlabel=f"Predicted {name}", ylabel=f"Actual {name}")
    right.scatter(predicted, actual / predicted if in_logs else actual - predicted, **dots)
    right.axhline(1 if in_logs else 0, color="0.3", lw=1)
    if in_logs and not spans_decades(actual / predicted, 4):
        right.set_yscale("linear")  # a log axis so short has no round ticks
    right.set(xlabel=f"Predicted {name}", ylabel=f"Actual {'/' if in_logs else 'minus'} predicted")
    figure.suptitle(title)
    return figure


def _labels(names: Iterable[object]) -> list[str]:
    half = _LONGEST_LABEL // 2
    return [
        plot_label(text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}")
        for text in map(str, names)
    ]
