"""The files of a results folder that hold its numbers: writing them, and reading them back."""

import json
import os
import shutil
import warnings
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from pspunn.errors import InputError
from pspunn.files import replacing, write_text
from pspunn.study import first_release
from pspunn.study.results import (
    NOT_RUN,
    PLACE_COLUMNS,
    RUN_COLUMNS,
    TUNED_PREFIX,
    DatasetSummary,
    MethodSummary,
    Place,
    StudyResults,
    stacked,
    thinned,
)
from pspunn.study.store import STORE_FOLDER, RunStore, TaskResult
from pspunn.text import file_stem, listed, spreadsheet_cell

RUNS, DESCRIPTION = "runs.csv", "pspunn-study.json"
CURVES, DISCRETE = "curves.csv.gz", "discrete.csv.gz"
PREDICTIONS, MODELS = "predictions.csv.gz", "models"
# While a study runs, this folder has its planned runs, and a line for each that has ended.
_UNFINISHED, _JOURNAL = Path(STORE_FOLDER, "unfinished"), "journal.jsonl"

_FORMAT = "pspunn-study 1"
_PLAIN_FIELDS = (
    *("title", "folds", "repeats", "seed", "sections", "environment", "note"),
    *("arms", "inner_folds", "clock"),
)
_COUNTS = ("n_hidden", "n_exponents", "evaluations", "n_weights", "recovered")


def with_outcomes(
    planned: StudyResults,
    outcomes: Mapping[Place | None, TaskResult],
    curve_points: int | None = None,
) -> StudyResults:
    """Fill in the planned runs that have an outcome. The discrete problem's stands under None."""
    rows, histories, predictions = [], {}, {}
    for row in planned.runs.to_dict("records"):
        place = tuple(row[column] for column in PLACE_COLUMNS)
        outcome = outcomes.get(place, TaskResult(error=NOT_RUN))
        rows.append({**row, **outcome.measurements, "error": outcome.error})
        if len(history := pd.DataFrame(outcome.table)):
            histories[place] = thinned(history, curve_points)
        if outcome.predictions:
            predictions[place] = pd.DataFrame(outcome.predictions)
    tuned = sorted({name for row in rows for name in row if name.startswith(TUNED_PREFIX)})
    discrete = pd.DataFrame(outcomes.get(None, TaskResult()).table)
    return replace(
        planned,
        runs=pd.DataFrame(rows, columns=[*RUN_COLUMNS, *tuned]),
        histories=histories,
        discrete=discrete if len(discrete) else None,
        predictions=stacked(predictions) if predictions else None,
    )


def begin(planned: StudyResults, folder: Path) -> Callable[[Place | None, str, str], None]:
    """Note a study's plan. Return what notes a run's end: its place, its key and any error."""
    finish(folder)
    (folder / _UNFINISHED).mkdir()
    (journal := folder / _UNFINISHED / _JOURNAL).touch()
    save_results(planned, folder / _UNFINISHED)

    def note(place: Place | None, key: str, error: str) -> None:
        with journal.open("a", encoding="ascii") as stream:
            stream.write(json.dumps([place, key, error]) + "\n")

    return note


def finish(folder: Path) -> None:
    """Forget that a study in `folder` was under way."""
    with suppress(FileNotFoundError):
        shutil.rmtree(folder / _UNFINISHED)


def save_models(models: Mapping[Place, str], folder: Path) -> dict[Place, Path]:
    """Write the text of each model file, remove an earlier study's, and return the paths."""
    paths = {place: _model_path(folder, place) for place in models}
    with suppress(OSError, ValueError, LookupError, InputError):  # there may be no earlier study
        for path in set(_model_paths(folder).values()) - set(paths.values()):
            path.unlink()
    for place, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, models[place])
    return paths


def _model_path(folder: Path, place: Place) -> Path:
    dataset, method, repeat, fold = place
    return folder / MODELS / file_stem(dataset) / f"{file_stem(method)}-{repeat:d}-{fold:d}.json"


def _model_paths(folder: Path) -> dict[Place, Path]:
    places = map(tuple, _description(folder).get("models", []))
    return {place: path for place in places if (path := _model_path(folder, place)).exists()}


def save_results(results: StudyResults, folder: Path) -> None:
    """Write all that `load_results` needs."""
    runs = results.runs.round({"fit_seconds": 6, "evaluations": 0})
    _write_table(runs.astype(dict.fromkeys(_COUNTS, "Int64")), folder / RUNS)
    save_all_but_runs(results, folder)


def save_all_but_runs(results: StudyResults, folder: Path) -> None:
    """Write what a folder of release 0.1.0 lacks."""
    tables = {
        CURVES: results.curves if results.histories else None,
        DISCRETE: results.discrete,
        PREDICTIONS: results.predictions,
    }
    for name, table in tables.items():
        if table is not None:
            _write_table(table, folder / name)
        elif (folder / DESCRIPTION).exists():  # then the file is ours, from an earlier study
            (folder / name).unlink(missing_ok=True)
    description = {
        "format": _FORMAT,
        **{name: getattr(results, name) for name in _PLAIN_FIELDS},
        "datasets": [asdict(dataset) for dataset in results.datasets],
        "methods": [asdict(method) for method in results.methods],
        "files": [name for name, table in tables.items() if table is not None],
        "models": list(results.models),
    }
    write_text(folder / DESCRIPTION, json.dumps(description, indent=1, default=str) + "\n")


def load_results(folder: str | os.PathLike[str]) -> StudyResults:
    """Open the folder that a study wrote, in this release or an earlier one. Nothing is fitted.

    Parameters
    ----------
    folder : path
        The ``out`` of `run_study`, or of ``pspunn run``, ``reproduce`` or ``compare``.

    Returns
    -------
    results
        ``results.runs`` is a DataFrame with a row for each fit, as in runs.csv.
        ``results.curves`` has a row for each step of each fit's ``history_``.
        If the study keeps them, ``results.predictions`` has a row for each test row of each fit,
        and ``results.models[dataset, method, repeat, fold]`` is the path of a model file.

    Warns
    -----
    UserWarning
        If the study is still running or was stopped. It says which fits are missing; in
        ``results.runs`` they have the error "Not run.".

    See Also
    --------
    run_study : Has an example of both.
    """
    folder = Path(folder).expanduser()
    is_unfinished = (folder / _UNFINISHED / DESCRIPTION).is_file()
    if not (is_unfinished or (folder / RUNS).is_file()):
        raise InputError(f"{folder} is not the folder of a study: it has no {RUNS}.")
    try:
        if is_unfinished:
            so_far = _unfinished(folder)
            if not (folder / RUNS).is_file():
                warnings.warn(f"The study in {folder} {_what_is_missing(so_far)}", stacklevel=2)
                return so_far
            warnings.warn(
                f"These are the results of the last finished study in {folder}. A later one "
                f"{_what_is_missing(so_far)}",
                stacklevel=2,
            )
        runs = _read_table(folder / RUNS, "error", "test_recalls")
        has_totals = "final_fitness" in runs  # release 0.1.0 kept them only in the histories
        runs = runs.reindex(columns=list(dict.fromkeys([*RUN_COLUMNS, *runs.columns])))
        runs["error"] = runs["error"].fillna("")
        for name in missing_files(folder):
            warnings.warn(f"{folder} has no {name}, so what it held is missing.", stacklevel=2)
        read = _described if (folder / DESCRIPTION).exists() else first_release.read_folder
        results = read(folder, runs)
        return results if has_totals else first_release.with_totals(results)
    except InputError:
        raise
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"Cannot read the results in {folder}: a file is missing or was changed "
            f"({type(error).__name__}: {str(error).strip()}). Run the study again to restore it."
        ) from error


def _unfinished(folder: Path) -> StudyResults:
    plan, store = folder / _UNFINISHED, RunStore(folder / STORE_FOLDER)
    outcomes = {}
    # The last line has no end if the run was killed while it wrote.
    for line in (plan / _JOURNAL).read_text("ascii").split("\n")[:-1]:
        place, key, error = json.loads(line)
        if outcome := TaskResult(error=error) if error else store.load(key):
            outcomes[place and tuple(place)] = outcome
    return with_outcomes(_described(plan, _read_table(plan / RUNS)), outcomes)


def _what_is_missing(results: StudyResults) -> str:
    absent = results.runs[results.runs["error"] == NOT_RUN]
    counts = absent.groupby(["method", "dataset"], sort=False).size()
    names = listed(f"{n} of {method} on {dataset}" for (method, dataset), n in counts.items())
    return (
        f"is unfinished: {len(absent):,} of its {len(results.runs):,} runs are missing"
        f"{f' ({names})' if names else ''}. The same command goes on from there."
    )


def missing_files(folder: Path) -> list[str]:
    """Return the files of numbers that the study wrote and the folder no longer has."""
    if not (folder / DESCRIPTION).exists():
        return [] if (folder / STORE_FOLDER).exists() else [STORE_FOLDER]
    return [name for name in _description(folder)["files"] if not (folder / name).exists()]


def _description(folder: Path) -> dict[str, Any]:
    description = json.loads((folder / DESCRIPTION).read_bytes())
    if description["format"] != _FORMAT:
        raise InputError(f"{folder} was written by a later pspunn. Upgrade to open it.")
    return description


def _described(folder: Path, runs: pd.DataFrame) -> StudyResults:
    description = _description(folder)
    present = [name for name in (CURVES, DISCRETE) if name in description["files"]]
    tables = {name: _read_table(folder / name) for name in present if (folder / name).exists()}
    fits = tables[CURVES].groupby(list(PLACE_COLUMNS), sort=False) if CURVES in tables else []
    datasets = [DatasetSummary(**entry) for entry in description["datasets"]]
    methods = [MethodSummary(**entry) for entry in description["methods"]]
    predictions = None
    if PREDICTIONS in description["files"] and (folder / PREDICTIONS).exists():
        predictions = _read_predictions(folder / PREDICTIONS, datasets)
    for column, entries in (("dataset", datasets), ("method", methods)):
        for name in set(runs[column]) - {entry.name for entry in entries}:
            raise ValueError(f"{DESCRIPTION} has no {column} {name!r}")
    return StudyResults(
        **{name: description[name] for name in _PLAIN_FIELDS if name in description},
        datasets=datasets,
        methods=methods,
        runs=runs,
        histories={
            place: rows.iloc[:, len(place) :].dropna(axis=1, how="all").reset_index(drop=True)
            for place, rows in fits
        },
        discrete=tables.get(DISCRETE),
        predictions=predictions,
        models=_model_paths(folder),
    )


def _read_predictions(path: Path, datasets: list[DatasetSummary]) -> pd.DataFrame:
    """Read classes as text, even if they look like numbers, and other targets as numbers."""
    table = _read_table(path, "actual", "predicted")
    is_number = table["dataset"].isin([each.name for each in datasets if each.task == "regression"])
    for column in ("actual", "predicted"):
        values = table[column].astype(object)
        table[column] = values.mask(is_number, values[is_number].astype(float)).infer_objects()
    return table


def _write_table(table: pd.DataFrame, path: Path) -> None:
    packing = {"method": "gzip", "compresslevel": 1, "mtime": 0, "filename": ""}
    with replacing(path) as stream:
        _with_texts(table, spreadsheet_cell).to_csv(
            stream,
            index=False,
            lineterminator="\n",
            compression=packing if path.suffix == ".gz" else None,
        )


def _read_table(path: Path, *texts: str) -> pd.DataFrame:
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(("dataset", "method", *texts), str),
        keep_default_na=False,  # a method may be named "None"
        na_values=[""],
        low_memory=False,
    )
    return _with_texts(table, first_release.unguarded)


def _with_texts(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Return `table` with each text changed, in its header too."""
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        texts = {cell for cell in table[name].tolist() if isinstance(cell, str)}
        if any(change(text) != text for text in texts):
            table[name] = table[name].map(lambda c: change(c) if isinstance(c, str) else c)
    return table.rename(columns=change)
