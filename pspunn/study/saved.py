"""The files of a results folder that hold its numbers: writing them, and reading them back."""

import json
import os
import warnings
import zlib
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from pspunn.errors import InputError
from pspunn.files import replacing, write_text
from pspunn.study import first_release
from pspunn.study.results import (
    PLACE_COLUMNS,
    RUN_COLUMNS,
    DatasetSummary,
    MethodSummary,
    StudyResults,
)
from pspunn.study.store import STORE_FOLDER
from pspunn.text import spreadsheet_cell

RUNS, DESCRIPTION = "runs.csv", "pspunn-study.json"
CURVES, DISCRETE = "curves.csv.gz", "discrete.csv.gz"

_FORMAT = "pspunn-study 1"
_PLAIN_FIELDS = ("title", "folds", "repeats", "seed", "sections", "environment", "note")
_COUNTS = ("n_hidden", "n_exponents", "evaluations")


def save_results(results: StudyResults, folder: Path) -> None:
    """Write all that `load_results` needs."""
    runs = results.runs.round({"fit_seconds": 6, "evaluations": 0})
    _write_table(runs.astype(dict.fromkeys(_COUNTS, "Int64")), folder / RUNS)
    save_all_but_runs(results, folder)


def save_all_but_runs(results: StudyResults, folder: Path) -> None:
    """Write what a folder of release 0.1.0 lacks."""
    tables = {CURVES: results.curves if results.histories else None, DISCRETE: results.discrete}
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

    See Also
    --------
    run_study : Has an example of both.
    """
    folder = Path(folder).expanduser()
    if not (folder / RUNS).is_file():
        raise InputError(f"{folder} is not the folder of a finished study: it has no {RUNS}.")
    try:
        runs = _read_table(folder / RUNS, "error")
        has_totals = "final_fitness" in runs  # release 0.1.0 kept them only in the histories
        runs = runs.reindex(columns=list(dict.fromkeys([*RUN_COLUMNS, *runs.columns])))
        runs["error"] = runs["error"].fillna("")
        for name in missing_files(folder):
            warnings.warn(f"{folder} has no {name}, so its curves are missing.", stacklevel=2)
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


def missing_files(folder: Path) -> list[str]:
    """Return the files of curves that the study wrote and the folder no longer has."""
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
    for column, listed in (("dataset", datasets), ("method", methods)):
        for name in set(runs[column]) - {entry.name for entry in listed}:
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
    )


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
