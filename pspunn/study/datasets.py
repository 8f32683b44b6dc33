"""A study's data sets: loading one, and checking that it can be cut into folds."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pspunn.arrays import Integers
from pspunn.data.embedded import EMBEDDED, load_embedded
from pspunn.data.functions import FUNCTIONS, sample_function
from pspunn.data.table import ReadOptions
from pspunn.data.training import TrainingTable, load_training_table, training_table_from_frame
from pspunn.data.uci import UciTable, fetch_uci
from pspunn.errors import InputError, suggestion
from pspunn.limits import MAX_CELLS, check_limit
from pspunn.study.fitting import DatasetRows
from pspunn.study.results import DatasetSummary
from pspunn.study.spec import FILE_KEYS, DatasetEntry, unreadable

_UCI = "UCI Machine Learning Repository, id"


@dataclass(frozen=True, eq=False)
class Dataset:
    """A data set in memory."""

    summary: DatasetSummary
    rows: DatasetRows

    @cached_property
    def checksum(self) -> str:
        """A digest of the values as read, which does not depend on how the file spells them."""
        X, y = self.rows.X, self.rows.y
        kinds = [[str(name), dtype.kind] for name, dtype in X.dtypes.items()]
        target = [self.rows.target_name, *self.rows.classes]
        digest = hashlib.sha256(json.dumps([kinds, self.summary.task, target]).encode())
        digest.update(pd.util.hash_pandas_object(X, index=False).to_numpy().tobytes())
        digest.update(y.tobytes())
        if self.rows.groups is not None:
            digest.update(self.rows.groups.tobytes())
        if truth := self.rows.truth:
            digest.update(np.concatenate([truth.inside[1], truth.beyond[1]]).tobytes())
        return digest.hexdigest()

    def with_notes(self, notes: Iterable[str]) -> "Dataset":
        """Return this data set with other notes."""
        return replace(self, summary=replace(self.summary, notes=tuple(notes)))

    def shuffled(self, seed: int) -> "Dataset":
        """Return this data set with the target's values dealt out to the rows at random."""
        rows = replace(self.rows, y=np.random.default_rng(seed).permutation(self.rows.y))
        note = "As a control, the target's values are shuffled among the rows."
        return replace(self, rows=rows).with_notes([*self.summary.notes, note])

    def rare_classes(self, folds: int) -> list[str]:
        """Return the classes that have too few rows to appear in every fold."""
        return [label for label, n in self.summary.class_counts.items() if n < folds]


def dataset_name(entry: DatasetEntry) -> str:
    """Return the name that the data set has in the runs."""
    if entry.name or entry.function is not None:
        return entry.name or str(entry.function)
    name = Path(entry.path).stem if entry.path else f"uci-{entry.uci}"
    name = name if entry.embedded is None else entry.embedded
    return f"{name}-shuffled" if entry.shuffle_labels else name


def find_copies(entries: Sequence[DatasetEntry], folder: Path) -> dict[int | None, Path]:
    """Return by id the files in `folder` that bear the name of one of the UCI sets."""
    try:
        files = sorted(path for path in folder.iterdir() if path.is_file())
    except OSError as error:
        raise InputError(f"Cannot list the UCI copies in {folder}: {error.strerror}.") from error
    copies: dict[int | None, Path] = {}
    for entry in (entry for entry in entries if entry.uci is not None):
        names = {dataset_name(entry).casefold(), f"uci-{entry.uci}"}
        found = [f for f in files if Path(f.name.removesuffix(".gz")).stem.casefold() in names]
        if len(found) > 1:
            raise InputError(
                f"Both {found[0]} and {found[1].name} are named like UCI set {entry.uci}. Keep one."
            )
        if found:
            copies.setdefault(entry.uci, found[0])
    return copies


def data_file(entry: DatasetEntry, folder: Path) -> Path | None:
    """Return the data set's file, if it has one. A relative path starts at `folder`."""
    return folder / Path(os.path.expanduser(entry.path)) if entry.path else None


def load_dataset(
    entry: DatasetEntry, folder: Path, folds: int, copy: Path | None = None, seed: int = 0
) -> Dataset:
    """Load the data set of `entry`, or else a UCI set's `copy`, for so many `folds`.

    The `seed` draws the rows of a function.
    """
    truth = None
    if entry.function is None:
        table, label, source = _load_table(entry, folder, copy)
    else:
        check_limit(entry.rows * (1 + entry.idle_inputs), MAX_CELLS, "values (rows x inputs)")
        options = entry.rows, entry.noise, entry.idle_inputs
        (X, values), truth = sample_function(entry.function, *options, seed)
        note = (
            f"The noise is {entry.noise:.1%} of the function's standard deviation, and "
            f"{entry.idle_inputs} of the inputs are idle."
        )
        table = TrainingTable(X, pd.Series(values, name="y"), "regression", (note,))
        label, source = FUNCTIONS[entry.function].label, FUNCTIONS[entry.function].source
    classify = table.task == "classification"
    if classify:
        y, labels = pd.factorize(table.y.astype(str), sort=True)
        classes = tuple(labels)
    else:
        y, classes = table.y.to_numpy(float), ()
    groups, notes = None, table.notes
    if "group" in table.roles:
        groups = pd.factorize(table.roles["group"])[0]
        notes += (_group_note(np.bincount(groups), str(entry.group), folds, classify),)
    summary = DatasetSummary(
        name=dataset_name(entry),
        label=entry.name or label + (", shuffled" if entry.shuffle_labels else ""),
        task="classification" if classify else "regression",
        n_rows=len(y),
        n_features=table.X.shape[1],
        n_classes=len(classes) or None,
        source=source,
        notes=notes,
        shuffled=entry.shuffle_labels,
        methods=entry.methods,
        class_counts=dict(zip(classes, np.bincount(y).tolist(), strict=True)) if classify else {},
    )
    rows = DatasetRows(table.X.reset_index(drop=True), y, classes, groups, str(table.y.name), truth)
    dataset = Dataset(summary, rows)
    if classify and len(classes) < 2:
        raise InputError(f"The target has only one class, {classes[0]!r}. At least two are needed.")
    if classify and len(dataset.rare_classes(folds)) == len(classes):
        raise InputError(f"No class has the {folds} rows that {folds} folds need.")
    if not classify and len(y) < 2 * folds:
        raise InputError(f"{len(y)} rows are too few for {folds} folds: R2 needs two rows in each.")
    return dataset


def _group_note(sizes: Integers, column: str, folds: int, classify: bool) -> str:
    """Say how the rows are grouped, or refuse groups of these `sizes`."""
    needed = folds if classify or sizes.min() > 1 else 2 * folds  # R2 needs two rows in each
    if len(sizes) < needed:
        raise InputError(
            f"{folds} folds need {needed} groups, and column {column!r} has {len(sizes)}."
        )
    return f"The folds keep together the rows of each of the {len(sizes)} groups in {column!r}."


def _load_table(
    entry: DatasetEntry, folder: Path, copy: Path | None
) -> tuple[TrainingTable, str, str]:
    """Return the table, its label and its source."""
    choices = entry.model_dump(include={"task", "columns", "drop", "text", "number", "replicates"})
    choices["roles"] = {"group": None if entry.group is None else str(entry.group)}
    if path := copy or data_file(entry, folder):
        target = "last" if entry.target is None else entry.target
        options = ReadOptions(**entry.model_dump(include=set(FILE_KEYS)))
        try:
            table = load_training_table(path, target, options=options, **choices)
        except OSError as error:
            raise unreadable(path, error) from error
        if copy is None:
            return table, path.stem, path.name
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        source = f"A local copy, {path.name} (SHA-256 {digest}), in place of {_UCI} {entry.uci}"
        return table, f"uci-{entry.uci}", source

    if entry.uci is not None:
        uci = fetch_uci(entry.uci)
        frame = pd.concat([uci.features, _uci_target(uci, entry.target)], axis=1)
        target = frame.columns[-1] if entry.target is None else entry.target
        source = f"{_UCI} {entry.uci}"
        table = training_table_from_frame(frame, target, declared=uci.declared, **choices)
        return table, uci.name, source

    name = str(entry.embedded)
    if name not in EMBEDDED and Path(name).suffix:
        raise InputError(f'Give a file as {{ path = "{name}", target = "COLUMN" }}.')
    if name not in EMBEDDED:
        hint = suggestion(name, [*EMBEDDED, *FUNCTIONS])
        raise InputError(f"There is no embedded data set {name!r}. {hint}")
    X, y = load_embedded(name)
    if entry.model_fields_set <= {"embedded", "name", "shuffle_labels", "methods"}:
        table = TrainingTable(X, y, "classification", ())
    else:
        frame = pd.concat([X, y.astype("category")], axis=1)
        table = training_table_from_frame(frame, entry.target or str(y.name), **choices)
    return table, EMBEDDED[name].label, EMBEDDED[name].credit


def _uci_target(uci: UciTable, target: str | int | None) -> pd.DataFrame | None:
    """Return the one of UCI's target columns that is wanted. The others are not features."""
    names = [] if uci.targets is None else list(uci.targets.columns)
    if target is None and len(names) != 1:
        listed = suggestion("", names or uci.features.columns)
        raise InputError(f"UCI marks {len(names)} columns as targets, so set 'target'. {listed}")
    if target is not None and target not in (known := [*names, *uci.features.columns]):
        raise InputError(f"There is no column {target!r}. {suggestion(str(target), known)}")
    return None if uci.targets is None else uci.targets[[n for n in names if target in (None, n)]]
