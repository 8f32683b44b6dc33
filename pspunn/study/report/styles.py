"""How a study's methods and data sets are shown in its figures."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes

from pspunn.methods import METHODS
from pspunn.report.drawing import MOST_ON_AN_EVEN_SCALE, Look, batches, label, numbered_look
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.results import DatasetSummary, MethodSummary

_DATASETS_IN_A_FIGURE = 4
_REFERENCES = {"majority": Look("0.5", "d"), "linear": Look("0.25", "*")}


def style_of(study: StudyRuns, method: MethodSummary) -> Look:
    """Return a method's colour and marker. One that pspunn knows by name keeps them everywhere."""
    if method.name in _REFERENCES:
        return _REFERENCES[method.name]
    names = [each.name for each in (*study.methods, *study.results.methods)]
    places = {name: place for place, name in enumerate(METHODS) if name in names}
    free = (place for place in itertools.count() if place not in places.values())
    others = dict.fromkeys(name for name in names if name not in places | _REFERENCES)
    place = (places | dict(zip(others, free, strict=False)))[method.name]
    return numbered_look(place)


def draw_level(
    study: StudyRuns, axes: Axes, direction: str, score: float, method: MethodSummary
) -> dict[str, Any]:
    """Draw a score as a dashed line across the "x" or "y" axis, and return its style.

    A score far below all that is drawn is only written below, or it would squeeze the rest.
    """
    dashes = ":" if method.name == "majority" else "--"
    style = {"color": style_of(study, method).colour, "linestyle": dashes, "linewidth": 1.2}
    low, high = getattr(axes.dataLim, f"interval{direction}")
    if high > low and low - score > 2 * (high - low):
        words = f"{'←' if direction == 'x' else '↓'} {label(method.label, 20, 1)}: {score:.1f}"
        axes.set_xlabel(f"{axes.get_xlabel()}\n{words}", size="small")
    else:
        (axes.axvline if direction == "x" else axes.axhline)(score, zorder=1, **style)
    return style


def dataset_pages(datasets: Sequence[DatasetSummary]) -> list[Sequence[DatasetSummary]]:
    """Share data sets out among figures. One figure has one task, and so one kind of score."""
    return [
        page
        for task in dict.fromkeys(dataset.task for dataset in datasets)
        for page in batches([d for d in datasets if d.task == task], _DATASETS_IN_A_FIGURE)
    ]


def scale_remark(cells: Iterable[Cell]) -> str:
    """Return what a caption must add if `count_scale` compresses these cells' hidden units."""
    if any(size > MOST_ON_AN_EVEN_SCALE for cell in cells for size in cell.values("n_hidden")):
        return f" An axis that passes {MOST_ON_AN_EVEN_SCALE} hidden units has an arcsinh scale."
    return ""
