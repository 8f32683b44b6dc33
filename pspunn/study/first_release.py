"""Reading a results folder of release 0.1.0, which described its study only in the report."""

import ast
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pspunn.methods import METHODS
from pspunn.study.measuring import search_totals
from pspunn.study.results import PLACE_COLUMNS, DatasetSummary, MethodSummary, Section, StudyResults
from pspunn.study.store import STORE_FOLDER, RunStore
from pspunn.text import spreadsheet_cell

_LABELS = {name: method.label for name, method in METHODS.items()}


def unguarded(cell: str) -> str:
    """Take off the apostrophe that kept a spreadsheet from running `cell`."""
    return cell[1:] if cell.startswith("'") and spreadsheet_cell(cell[1:]) == cell else cell


def read_folder(folder: Path, runs: pd.DataFrame) -> StudyResults:
    """Return the results in `folder`, whose runs.csv has been read."""
    report = (folder / "report.md").read_text("utf-8")
    paper = "](tables/table1.csv)" in report
    sections: list[Section] = ["paper"] if paper else []
    if "## The paper's claims" in report.splitlines():
        sections.append("claims")
    facts = {row[0]: row[1] for row in _rows(folder, "environment")}
    datasets = [
        DatasetSummary(name, label, "regression", int(rows), int(features), None, source)
        if classes == "regression"
        else DatasetSummary(
            name, label, "classification", int(rows), int(features), int(classes), source
        )
        for name, (label, rows, features, classes, *_), (_, source) in zip(
            runs["dataset"].unique(),
            _rows(folder, "table1" if paper else "datasets"),
            _rows(folder, "sources"),
            strict=True,
        )
    ]
    histories, discrete = _stored_tables(folder, runs)
    return StudyResults(
        title=re.sub(r"\\(.)", r"\1", report.partition("\n")[0].removeprefix("# ")),
        folds=int(facts.pop("Folds")),
        repeats=int(facts.pop("Repeats")),
        seed=int(facts.pop("Seed")),
        datasets=datasets,
        methods=_methods(_rows(folder, "methods"), list(runs["method"].unique())),
        runs=runs,
        histories=histories,
        # The store may still hold the discrete runs of an earlier study.
        discrete=None if "Figure 3 is left out" in report else discrete,
        sections=sections,
        environment=facts,
    )


def with_totals(results: StudyResults) -> StudyResults:
    """Fill in the columns of the runs that follow from their histories."""
    places = results.runs[list(PLACE_COLUMNS)].itertuples(index=False, name=None)
    histories = (results.histories.get(place, pd.DataFrame()) for place in places)
    totals = pd.DataFrame([search_totals(history.to_dict("list")) for history in histories])
    return replace(results, runs=results.runs.assign(**totals))


def _rows(folder: Path, name: str) -> list[list[str]]:
    table = pd.read_csv(folder / "tables" / f"{name}.csv", dtype=str, keep_default_na=False)
    return table.map(unguarded).to_numpy().tolist()


def _methods(rows: list[list[str]], names: list[str]) -> list[MethodSummary]:
    """Pair the rows of the table of methods, which bear labels, with the names in the runs."""
    by_label = {label: (kind, int(repeats), _params(text)) for label, kind, repeats, text in rows}
    methods = []
    for name in names:
        ours = _LABELS.get(name)
        if labels := [each for each in (f"{ours} ({name})", ours, name) if each in by_label]:
            kind, repeats, params = by_label[labels[0]]
            methods.append(MethodSummary(name, labels[0], kind, params, repeats))
            continue
        grids = [label.removesuffix(" (grid)") for label in by_label if label.endswith(" (grid)")]
        grid = max((each for each in grids if name.startswith(f"{each} (")), key=len)
        kind, repeats, params = by_label[f"{grid} (grid)"]
        point = _params(name[len(grid) + 2 : -1])
        label = _LABELS.get(grid, grid) + name[len(grid) :]
        methods.append(MethodSummary(name, label, kind, params | point, repeats, grid, point))
    # Where tasks are mixed the runs lose the methods' order. The table keeps it, but for grids.
    plain = sorted(
        (m for m in methods if not m.grid_name), key=lambda m: [*by_label].index(m.label)
    )
    return [method if method.grid_name else plain.pop(0) for method in methods]


def _params(text: str) -> dict[str, Any]:
    pairs = re.findall(r"(\w+)=(.*?)(?:, (?=\w+=)|$)", text)
    return {name: _literal(value) for name, value in pairs}


def _literal(text: str) -> Any:
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    return value if str(value) == text else text


def _mark(*values: float) -> tuple[int, ...]:
    return tuple(round(value * 1e6) for value in values)


def _stored_tables(folder: Path, runs: pd.DataFrame) -> tuple[dict[Any, Any], pd.DataFrame | None]:
    """Return the histories and the discrete runs.

    A stored fit does not say whose it is, but its scores and its time to the microsecond do.
    """
    store, marks = RunStore(folder / STORE_FOLDER), ["train_score", "test_score", "fit_seconds"]
    stored, discrete = {}, None
    for path in sorted(store.folder.glob("*.run"), key=lambda path: path.stat().st_mtime):
        if (outcome := store.load(path.stem)) is None or outcome.table is None:
            continue
        if outcome.measurements:
            stored[_mark(*(outcome.measurements[mark] for mark in marks))] = pd.DataFrame(
                outcome.table
            )
        else:
            discrete = pd.DataFrame(outcome.table)
    finished = runs.loc[runs["error"] == "", [*PLACE_COLUMNS, *marks]]
    histories = {
        tuple(place): stored[mark]
        for *place, train, test, seconds in finished.itertuples(index=False, name=None)
        if (mark := _mark(train, test, seconds)) in stored
    }
    return histories, discrete
