"""What was run and what failed: the report's opening and its closing section."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pspunn.report.document import Heading, Part, ReportTable
from pspunn.study.report import wording
from pspunn.study.report.runs import StudyRuns
from pspunn.study.results import DatasetSummary, MethodSummary
from pspunn.text import counted

_MOST_PROBLEMS_SHOWN = 20
_LONGEST_REASON = 300
_MOST_LISTED = 8  # sources or methods; a longer list is only linked


def opening(study: StudyRuns) -> str:
    """Return the study in a few sentences."""
    results = study.results
    cells = study.cells(results.datasets, results.methods)
    methods = [counted(len(_plain_methods(study)), "method")] if _plain_methods(study) else []
    if study.grids:
        settings = counted(sum(map(len, study.grids.values())), "setting")
        methods.append(f"{settings} from {counted(len(study.grids), 'grid')}")
    if variants := sum(m.grid_name is None and m not in study.methods for m in results.methods):
        methods.append(f"{counted(variants, 'variant')} of the paper's methods")
    datasets = [counted(len(study.datasets), "data set")]
    if study.controls:
        datasets.append(counted(len(study.controls), "shuffled control"))
    planned, finished = sum(c.planned for c in cells), sum(len(c.fits) for c in cells)
    return (
        f"This study runs {wording.series(methods)} on {wording.series(datasets)}, by "
        f"{results.folds}-fold cross-validation with {counted(results.repeats, 'repeat')} and seed "
        f"{results.seed}. A run is one fit, scored on the fold that it did not see. "
        f"{'All' if finished == planned else f'Only {finished:,} of'} {planned:,} runs finished."
    )


def failures_section(study: StudyRuns) -> list[Part]:
    """Return every fit that is absent."""
    cells = study.cells(study.results.datasets, study.results.methods)
    rows = [
        [cell.dataset.label, cell.method.label, f"{n} of {cell.planned}", reason[:_LONGEST_REASON]]
        for cell in cells
        for reason, n in cell.problems.items()
    ]
    if not rows:
        return []
    frame = pd.DataFrame(rows, columns=["Data set", "Method", "Runs absent", "Reason"])
    return [
        Heading("Failed or missing runs"),
        "Each table and figure says where it rests on fewer runs than planned. Such a mean may be "
        "biased, since a method can fail on just the folds that it finds hard.",
        ReportTable("failures", "Absent runs", frame, inline=len(rows) <= _MOST_PROBLEMS_SHOWN),
        wording.shortfall(cells) if len(rows) > _MOST_PROBLEMS_SHOWN else "",
    ]


def _plain_methods(study: StudyRuns) -> list[MethodSummary]:
    return [method for method in study.methods if method.grid_name is None]


def datasets_frame(study: StudyRuns) -> pd.DataFrame:
    """Return the size of each data set and of its folds."""
    rows = [
        [
            dataset.label,
            str(dataset.n_rows),
            str(dataset.n_features),
            "regression" if dataset.n_classes is None else str(dataset.n_classes),
            _fold_sizes(study, dataset, "n_train"),
            _fold_sizes(study, dataset, "n_test"),
            wording.number(
                100 * max(dataset.class_counts.values(), default=math.nan) / dataset.n_rows, 1
            ),
        ]
        for dataset in study.datasets
    ]
    columns = ["Data set", "Rows", "Features", "Classes", "Training rows", "Test rows"]
    return pd.DataFrame(rows, columns=[*columns, "Largest class (%)"])


def _fold_sizes(study: StudyRuns, dataset: DatasetSummary, column: str) -> str:
    runs = study.results.runs
    sizes = runs.loc[runs["dataset"] == dataset.name, column].dropna().astype(int)
    if sizes.empty:
        return wording.BLANK
    return " to ".join(map(str, sorted({sizes.min(), sizes.max()})))


def setup_section(study: StudyRuns) -> list[Part]:
    """Return the data sets, the methods' settings, the versions and the machine."""
    results = study.results
    sizes = ReportTable("datasets", "Data sets", datasets_frame(study))
    sources = pd.DataFrame(
        [
            [each.label, " ".join([f"{each.source.rstrip('.')}.", *each.notes])]
            for each in study.datasets
        ],
        columns=["Data set", "Source and notes"],
    )
    listed = [each for each in results.methods if not (each.reading or each.grid_name)]
    settings = [_settings_row(each.label, each, each.params) for each in listed]
    for name, points in study.grids.items():
        values = {key: " | ".join(grid_values(points, key)) for key in points[0].grid_point}
        settings.append(_settings_row(f"{name} (grid)", points[0], {**points[0].params, **values}))
    protocol = {"Folds": results.folds, "Repeats": results.repeats, "Seed": results.seed}
    facts = [[key, str(value)] for key, value in {**protocol, **results.environment}.items()]
    return [
        Heading("Set-up"),
        "" if "paper" in results.sections else sizes,  # there, it is Table 1
        ReportTable("sources", "Sources of the data", sources, inline=len(sources) <= _MOST_LISTED),
        ReportTable(
            "methods",
            "Methods and their settings",
            pd.DataFrame(settings, columns=["Method", "Kind", "Repeats", "Settings"]),
            _what_follows_pspunn(results.methods),
            inline=len(settings) <= _MOST_LISTED,
        ),
        ReportTable(
            "environment",
            "Protocol, versions and machine",
            pd.DataFrame(facts, columns=["Item", "Value"]),
        ),
    ]


def _what_follows_pspunn(methods: Sequence[MethodSummary]) -> str:
    derived = {"pso-fhmin": "max_hidden", "cascade": "target_accuracy"}
    if not any(
        m.kind in derived and derived[m.kind] not in {**m.params, **m.tune} for m in methods
    ):
        return ""
    listed = any(method.name == "pspunn" for method in methods)
    leader = "PSPUNN" if listed else "a PSPUNN with the default settings, not shown in this report,"
    return (
        "Unless they are listed, PSO-FHmin's size and Cascade-Correlation's target accuracy come "
        f"from the fit of {leader} on the same fold."
    )


def _settings_row(label: str, method: MethodSummary, params: Mapping[str, Any]) -> list[str]:
    settings = [f"{key} tuned among {list(values)}" for key, values in method.tune.items()]
    if method.follows:
        settings.append(f"follows {method.follows!r}")
    settings += [f"{key}={value}" for key, value in params.items()]
    return [label, method.kind, str(method.repeats), ", ".join(settings) or "defaults"]


def grid_values(points: Sequence[MethodSummary], parameter: str) -> list[str]:
    """Return a grid parameter's values as text: numbers ascending, others as they were given."""
    values = [point.grid_point[parameter] for point in points]
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    return list(dict.fromkeys(map(str, values)))
