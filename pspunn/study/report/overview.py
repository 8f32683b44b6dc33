"""What was run and what failed: the report's opening and its closing section."""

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


def opening(study: StudyRuns) -> list[Part]:
    """Return the title, the study in a sentence, and every fit that is absent."""
    results = study.results
    cells = study.cells(results.datasets, results.methods)
    planned = sum(cell.planned for cell in cells)
    absent = sum(sum(cell.problems.values()) for cell in cells)
    methods = [counted(len(_plain_methods(study)), "method")] if _plain_methods(study) else []
    if study.grids:
        settings = counted(sum(map(len, study.grids.values())), "setting")
        methods.append(f"{settings} from {counted(len(study.grids), 'grid')}")
    if variants := sum(bool(method.reading) for method in results.methods):
        methods.append(f"{counted(variants, 'variant')} for other readings of the paper")
    controls = f" and {counted(len(study.controls), 'shuffled control')}" * bool(study.controls)
    summary = (
        f"This study runs {wording.series(methods)} on "
        f"{counted(len(study.datasets), 'data set')}{controls}, by {results.folds}-fold "
        f"cross-validation with {counted(results.repeats, 'repeat')} and seed {results.seed}."
        " A run is one fit, scored on the fold that it did not see."
    )
    if not absent:
        return [
            Heading(results.title, 1),
            f"{summary} All {planned:,} runs finished.",
            results.note,
        ]

    rows = [
        [cell.dataset.label, cell.method.label, f"{n} of {cell.planned}", reason[:_LONGEST_REASON]]
        for cell in cells
        for reason, n in cell.problems.items()
    ]
    frame = pd.DataFrame(rows, columns=["Data set", "Method", "Runs absent", "Reason"])
    return [
        Heading(results.title, 1),
        summary,
        results.note,
        Heading("Failed or missing runs"),
        f"Of {counted(planned, 'run')}, {absent:,} failed or did not take place. Each table "
        "and figure says where it rests on fewer runs than planned. Such a mean may be biased, "
        "since a method can fail on just the folds that it finds hard.",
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
        ]
        for dataset in study.datasets
    ]
    columns = ["Data set", "Rows", "Features", "Classes", "Training rows", "Test rows"]
    return pd.DataFrame(rows, columns=columns)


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
    settings = [_settings_row(each.label, each, each.params) for each in _plain_methods(study)]
    for name, points in study.grids.items():
        values = {key: " | ".join(grid_values(points, key)) for key in points[0].grid_point}
        settings.append(_settings_row(f"{name} (grid)", points[0], {**points[0].params, **values}))
    protocol = {"Folds": results.folds, "Repeats": results.repeats, "Seed": results.seed}
    facts = [[key, str(value)] for key, value in {**protocol, **results.environment}.items()]
    return [
        Heading("Set-up"),
        "" if "paper" in results.sections else sizes,  # there, it is Table 1
        ReportTable("sources", "Sources of the data", sources),
        ReportTable(
            "methods",
            "Methods and their settings",
            pd.DataFrame(settings, columns=["Method", "Kind", "Repeats", "Settings"]),
            _what_follows_pspunn(results.methods),
        ),
        ReportTable(
            "environment",
            "Protocol, versions and machine",
            pd.DataFrame(facts, columns=["Item", "Value"]),
        ),
    ]


def _what_follows_pspunn(methods: Sequence[MethodSummary]) -> str:
    if not any(method.kind in ("pso-fhmin", "cascade") for method in methods):
        return ""
    listed = any(method.name == "pspunn" for method in methods)
    leader = "PSPUNN" if listed else "a PSPUNN with the default settings, not shown in this report,"
    return (
        "Unless they are listed, PSO-FHmin's size and Cascade-Correlation's target accuracy come "
        f"from the fit of {leader} on the same fold."
    )


def _settings_row(label: str, method: MethodSummary, params: Mapping[str, Any]) -> list[str]:
    settings = ", ".join(f"{key}={value}" for key, value in params.items())
    return [label, method.kind, str(method.repeats), settings or "defaults"]


def grid_values(points: Sequence[MethodSummary], parameter: str) -> list[str]:
    """Return a grid parameter's values as text: numbers ascending, others as they were given."""
    values = [point.grid_point[parameter] for point in points]
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    return list(dict.fromkeys(map(str, values)))
