"""Tables 1 to 4 and Figures 1 to 7 of Wang et al. (2008), from this study's runs."""

import math
from collections.abc import Sequence
from functools import partial
from statistics import stdev

import pandas as pd
from matplotlib.figure import Figure

from pspunn.data.embedded import EMBEDDED
from pspunn.methods import PAPER_METHODS
from pspunn.replication.claims import lineup
from pspunn.replication.diagrams import diagrams
from pspunn.replication.discrete import USUAL_INERTIA, discrete_numbers, draw_discrete, optimisers
from pspunn.report import drawing
from pspunn.report.document import Heading, Part, Picture, ReportTable
from pspunn.report.style import new_figure
from pspunn.study.report import curves, styles, wording
from pspunn.study.report.dotplot import dot_plots
from pspunn.study.report.overview import datasets_frame
from pspunn.study.report.runs import StudyRuns
from pspunn.study.results import MethodSummary
from pspunn.text import counted

_INTRODUCTION = (
    "These follow the numbering of Wang, Qin, Heng and Liu (2008), doi:10.3923/itj.2008.639.646. "
    "The paper's own table cells and figures are not available to us, so every number here comes "
    "from this study's runs, and Figures 1 and 2 are drawn from its prose."
)
_NOTE = (
    "Accuracies are the mean ± the standard deviation over runs. Hidden units are the mean rounded "
    "down, as in the paper."
)


def paper_section(study: StudyRuns) -> list[Part]:
    """Return those of the paper's tables and figures for which the study has runs."""
    pspunn, largest, smallest, cascade = map(lineup(study).get, PAPER_METHODS)
    fixed = [method for method in (largest, smallest) if method]
    return [
        Heading("The paper's tables and figures"),
        _INTRODUCTION,
        *diagrams(),
        _table1(study),
        _table(study, 2, "PSPUNN", [pspunn] if pspunn else []),
        _table(study, 3, "Networks of fixed size", fixed),
        _table(study, 4, "Cascade-Correlation", [cascade] if cascade else []),
        *_figure3(study),
        *_against(study, 4, "networks of fixed size", pspunn, fixed),
        *_against(study, 5, "Cascade-Correlation", pspunn, [cascade] if cascade else []),
        *_figures_6_and_7(study, pspunn),
    ]


def _table1(study: StudyRuns) -> ReportTable:
    note = "Always predicting the largest class gives its share as the accuracy."
    if any(dataset.source == EMBEDDED["page-blocks"].credit for dataset in study.datasets):
        note += " Page-blocks has 5,473 rows at UCI. Our copy lacks one, of class 4."
    return ReportTable(
        "table1", "Table 1. The data sets", datasets_frame(study), note, printed=True
    )


def _table(study: StudyRuns, number: int, title: str, methods: Sequence[MethodSummary]) -> Part:
    cells = study.cells(study.datasets, methods)
    if not cells:
        return f"Table {number} ({title}) is left out: the study has no such runs."
    rows, numbers = [], []
    for cell in cells:
        shown = {"Data set": cell.dataset.label}
        if len(methods) > 1:
            shown["Method"] = cell.method.label
        if cell.method.kind == "pspunn":
            shown["Nmax"] = str(cell.params.get("max_hidden", wording.BLANK))
        size = math.floor(cell.mean("n_hidden")) if cell.values("n_hidden") else math.nan
        plain: dict[str, object] = {**shown, "Hidden units": size}
        shown["Hidden units"] = wording.number(size, 0)
        for name, column in (("Training", "train_score"), ("Test", "test_score")):
            values = [100 * value for value in cell.values(column)]
            mean, deviation = 100 * cell.mean(column), stdev(values) if values[1:] else math.nan
            plain |= {f"{name} accuracy (%)": mean, f"{name} SD": deviation}
            spread = f" ± {deviation:.1f}" if values[1:] else ""
            shown[f"{name} accuracy (%)"] = wording.number(mean, 1) + spread
        rows.append(shown | {"Runs": wording.out_of(len(cell.fits), cell.planned)})
        numbers.append(plain | {"Runs": len(cell.fits), "Planned runs": cell.planned})
    return ReportTable(
        f"table{number}",
        f"Table {number}. {title}",
        pd.DataFrame(rows),
        _NOTE,
        pd.DataFrame(numbers),
        printed=len(study.datasets) > 1,  # one data set's table of scores says it all
    )


def _figure3(study: StudyRuns) -> list[Part]:
    found = [
        o for o in optimisers(study.results.discrete) if o.inertia == USUAL_INERTIA.get(o.kind)
    ]
    if not found:
        return ["Figure 3 is left out: the study has no runs of the discrete problem."]
    caption = (
        "Figure 3. Binary PSO at an inertia of 1, and hardlim PSO at a falling inertia and each "
        "velocity limit, on De Jong's first function "
        f"coded in 30 bits, over {counted(len(found[0].final), 'run')} each. Lower is better."
        " In (b), dots are single runs and large markers their mean. The fitness axes are "
        "logarithmic above 0.0001."
    )
    return [Picture("figure3", caption, partial(draw_discrete, found), discrete_numbers(found))]


def _against(
    study: StudyRuns,
    number: int,
    subject: str,
    pspunn: MethodSummary | None,
    rivals: Sequence[MethodSummary],
) -> Sequence[Part]:
    title = f"Figure {number}. PSPUNN against {subject}"
    datasets = study.datasets_of("classification")
    methods = [pspunn, *rivals] if pspunn and rivals else []
    pictures = dot_plots(study, f"figure{number}", title, datasets, methods, training=True)
    return pictures or [f"Figure {number} is left out: the study has no such runs."]


def _figures_6_and_7(study: StudyRuns, pspunn: MethodSummary | None) -> list[Part]:
    cells = study.cells(study.datasets, [pspunn] if pspunn else [])
    cell = min(cells, key=lambda each: each.dataset.name != "wine", default=None)
    subjects = {
        6: ("best_fitness", "PSPUNN's best fitness"),
        7: ("mean_n_hidden", "The mean number of hidden units in PSPUNN's swarm"),
    }
    parts: list[Part] = []
    for number, (column, subject) in subjects.items():
        if cell and curves.records(cell, column):
            curve = curves.curve_of(cell, "iteration", column)
            caption = f"Figure {number}. {subject} on {cell.dataset.label}, against iterations."
            draw = partial(_draw_course, study, curve)
            parts.append(Picture(f"figure{number}", caption, draw, curves.curve_numbers([curve])))
        else:
            parts.append(f"Figure {number} is left out: the study has no such runs.")
    return parts


def _draw_course(study: StudyRuns, curve: curves.Curve) -> Figure:
    cell, column = curve.cell, curve.column
    figure, grid = new_figure(size=(6.4, 3.2))
    axes = grid[0, 0]
    curves.draw_curves(study, axes, [curve])
    axes.set(xlabel="Iteration", ylabel=curves.AXIS_LABELS[column])
    look = styles.style_of(study, cell.method)
    mean = f"Mean of {counted(len(cell.histories), 'run')} on {cell.dataset.label}"
    band = {"color": look.colour, "alpha": curves.BAND_OPACITY, "linewidth": 8}
    drawing.add_legend(figure, [(mean, look.style()), ("Range of the runs", band)])
    drawing.add_footnote(figure, wording.shortfall([cell], of_histories=True))
    return figure
