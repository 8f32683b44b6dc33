"""How a study's methods and data sets are shown in its figures."""

import itertools
from collections.abc import Iterable, Sequence

from pspunn.methods import METHODS
from pspunn.report.drawing import MOST_ON_AN_EVEN_SCALE, Look, batches, numbered_look
from pspunn.study.report.runs import Cell, StudyRuns
from pspunn.study.results import DatasetSummary, MethodSummary

_DATASETS_IN_A_FIGURE = 4


def look_of(study: StudyRuns, method: MethodSummary) -> Look:
    """Return a method's look. One that pspunn knows by name looks the same in every study."""
    names = [each.name for each in (*study.methods, *study.results.methods)]
    places = {name: place for place, name in enumerate(METHODS) if name in names}
    free = (place for place in itertools.count() if place not in places.values())
    others = dict.fromkeys(name for name in names if name not in places)
    place = (places | dict(zip(others, free, strict=False)))[method.name]
    return numbered_look(place)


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
