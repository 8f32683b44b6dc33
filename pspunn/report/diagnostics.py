"""Figures of one fitted model: its errors on rows it has not seen, and its exponents."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from pspunn.arrays import Floats
from pspunn.report.style import PALETTE, new_figure
from pspunn.text import plot_label

_LONGEST_LABEL = 32
_MOST_CELLS_LABELLED = 900
_MOST_INPUTS = 60
_MOST_POINTS = 20_000


def confusion_figure(actual: NDArray[Any], predicted: NDArray[Any]) -> Figure:
    """Draw how often each class was taken for each other, shaded by its share of the class."""
    # Padding the digits puts class 2 before class 10.
    labels = sorted(
        {*actual, *predicted}, key=lambda label: re.sub(r"\d+", lambda n: n[0].zfill(20), label)
    )
    counts = confusion_matrix(actual, predicted, labels=labels)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(2.8 + 0.45 * len(labels), 16)
    figure, ((axes,),) = new_figure(size=(side + 1.2, side))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    figure.colorbar(image, label="Share of the actual class")
    _label_cells(axes, counts, shares > 0.6, "{:d}")
    names = _labels(labels)
    size = min(10, 800 / len(labels))
    slant = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
    axes.set_xticks(range(len(names)), names, size=size, **slant)
    axes.set_yticks(range(len(names)), names, size=size)
    axes.set(xlabel="Predicted", ylabel="Actual", title="Cross-validated predictions")
    return figure


def spans_decades(values: Floats, ratio: float = 100) -> bool:
    """Tell whether `values` are positive, and so far apart that they need a log axis."""
    return bool(values.min() > 0 and values.max() >= ratio * values.min())


def residuals_figure(actual: Floats, predicted: Floats, target: str) -> Figure:
    """Draw the actual values, and the residuals, against the predictions."""
    every = -(-len(actual) // _MOST_POINTS)
    actual, predicted = actual[::every], predicted[::every]
    figure, ((left, right),) = new_figure(1, 2, size=(9, 4))
    dots = {"s": 14, "alpha": 0.6 if len(actual) < 2000 else 0.15, "color": PALETTE[0], "lw": 0}
    (name,) = _labels([target])
    title = "Cross-validated predictions" + (f" (1 row in {every})" if every > 1 else "")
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


def exponents_figure(exponents: Floats, input_names: Sequence[str]) -> Figure:
    """Draw the exponents, of shape (n_hidden, n_inputs), of the inputs that a model uses."""
    strength = np.abs(exponents).sum(axis=0)
    used = np.flatnonzero(strength)
    drawn = np.sort(used[np.argsort(-strength[used], kind="stable")[:_MOST_INPUTS]])
    values = exponents[:, drawn].T
    size = (min(4.2 + 0.55 * len(exponents), 26), max(1.4 + 0.32 * len(drawn), 2.6))
    figure, ((axes,),) = new_figure(size=size)
    # One steep exponent, as a column of narrow range gets, must not bleach all the others.
    sizes = np.abs(values[values != 0])
    largest = min(sizes.max(), 4 * np.median(sizes))
    image = axes.imshow(values, cmap="RdBu_r", vmin=-largest, vmax=largest, aspect="auto")
    figure.colorbar(image, label="Exponent", extend="both" if largest < sizes.max() else "neither")
    _label_cells(axes, values, np.abs(values) > 0.6 * largest, "{:.3g}")
    axes.set_xticks(range(len(exponents)), map(str, range(1, len(exponents) + 1)))
    axes.set_yticks(range(len(drawn)), _labels(input_names[index] for index in drawn))
    part = f" of the {len(drawn)} strongest inputs" if len(drawn) < len(used) else ""
    axes.set(xlabel="Product unit", title=f"Exponents{part}")
    return figure


def _labels(names: Iterable[object]) -> list[str]:
    half = _LONGEST_LABEL // 2
    return [
        plot_label(text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}")
        for text in map(str, names)
    ]


def _label_cells(axes: Axes, values: NDArray[Any], dark: NDArray[Any], form: str) -> None:
    if values.size <= _MOST_CELLS_LABELLED:
        for row, column in zip(*np.nonzero(values), strict=True):
            colour = "white" if dark[row, column] else "black"
            text = form.format(values[row, column])
            axes.text(float(column), float(row), text, ha="center", va="center", c=colour, size=8)
