"""Choosing a table's target, features and task."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pspunn import limits
from pspunn.data.cells import counted, listed, row_list, shown
from pspunn.data.frames import frame_table
from pspunn.data.kinds import Unusable, read_column
from pspunn.data.reading import read_table
from pspunn.data.roles import read_role
from pspunn.data.table import Column, ReadOptions, Table, Wanted
from pspunn.data.target import TASKS, read_target
from pspunn.errors import InputError, suggestion
from pspunn.model.arrays import Booleans, Floats, Integers

_DEFAULT_OPTIONS = ReadOptions()
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)$|^id[\W_])|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(
    r"(?i)#|(row|obs|case|sample|record|serial|s)?[\W_]*(no|nr|num|number|names?|index|idx)?\.?"
)
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datum|fecha|day|datetime|timestamp)($|[\W_])")
# Spreadsheets' day numbers, YYYYMMDD, and seconds and milliseconds since 1970.
_DATE_RANGES = ((25_000, 60_000), (19_000_101, 21_001_231), (5e8, 3e9), (5e11, 3e12))
_FEWEST_ROWS_FOR_A_PATTERN = 5
_MOST_RARE_CATEGORIES = 20
_MOST_NAMES_LISTED = 20
_FEWEST_ROWS_FOR_A_RANGE = 20
_FEWEST_VALUES_FOR_A_RANGE = 5
_RANGES_TO_A_FAR_VALUE = 5


@dataclass(frozen=True)
class TrainingTable:
    """What a model is fitted on.

    Attributes
    ----------
    X : DataFrame
        Numbers as float64, text as categories, and gaps as NaN.
    y : Series
        Numbers for regression; for classification, the labels as text.
    task : {"classification", "regression"}
    notes : tuple of str
        Sentences for the user on what was read, left out and chosen.
    units : dict
        By column name, the unit that its cells were written with.
    roles : dict
        Series in step with y: a ``group`` as categories, a ``time`` as float64 or datetime64, a
        ``weight`` as float64. None has gaps.
    rows : ndarray of shape (n_rows,), optional
        The number of each row as an editor or a spreadsheet shows it.
    names : tuple of str
        All the file's columns, in order.
    """

    X: pd.DataFrame
    y: pd.Series
    task: str
    notes: tuple[str, ...]
    units: dict[str, str] = field(default_factory=dict)
    roles: dict[str, pd.Series] = field(default_factory=dict)
    rows: Integers | None = None
    names: tuple[str, ...] = ()

    def row_label(self, position: int) -> str:
        """Return ``row 12`` for the row at `position` of X, numbered as in the file."""
        return f"row {position + 1 if self.rows is None else self.rows[position]}"

    def input_name(self, reference: str) -> str:
        """Return the column of X that a user means by a name in any case, or by a position."""
        columns = [Column(name, name, list) for name in self.names or self.X.columns]
        name = Table("The table", columns, np.arange(0)).find(reference).name
        if name not in self.X:
            raise InputError(f"Column {shown(name)} is not an input of this fit.")
        return name


def load_training_table(
    path: str | os.PathLike[str],
    target: str | int,
    *,
    task: str | None = None,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    number: Sequence[str] = (),
    roles: Mapping[str, str | None] | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
) -> TrainingTable:
    """Read a file, and split it into features and a target.

    Parameters
    ----------
    path : path
    target : str or int
        A column's name, its position from 1, or ``last``.
    task : {"classification", "regression"}, optional
        By default the target's values decide.
    columns, drop, text, number : sequence of str
        The only features to use, those to leave out, and those to read as categories or as
        numbers. An entry is a name or a position, or several with commas between.
    roles : dict, optional
        The columns that hold each row's ``group``, ``time`` and ``weight``. Of these, only a time
        in numbers is an input too.
    options : ReadOptions
    """
    table = read_table(path, options, Wanted((str(target),)))
    return _split(table, str(target), task, roles or {}, columns or (), drop, text, number)


def training_table_from_frame(
    frame: pd.DataFrame,
    target: str | int,
    *,
    task: str | None = None,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    number: Sequence[str] = (),
    roles: Mapping[str, str | None] | None = None,
) -> TrainingTable:
    """Split a frame into features and a target, by the rules of `load_training_table`."""
    table = frame_table(frame, "the table")
    return _split(table, str(target), task, roles or {}, columns or (), drop, text, number)


def _split(
    table: Table,
    target_name: str,
    task: str | None,
    roles: Mapping[str, str | None],
    *choices: Sequence[str],
) -> TrainingTable:
    if task is not None and task not in TASKS:
        raise InputError(f"There is no task {task!r}. {suggestion(task, TASKS)}")
    if not len(table.rows):
        raise InputError(f"{table.source} has no data rows.")
    target = _find_target(table, target_name)
    picked, dropped, as_text, as_number = (_find_all(table, names) for names in choices)
    if both := (as_text & as_number) or (picked & dropped):
        raise InputError(f"Column {listed(c.name for c in both)} is in two options that conflict.")
    if target in dropped:
        raise InputError(f"The target, {shown(target.name)}, cannot be dropped.")

    y, task, why = read_target(table, target, task, target in as_text, target in as_number)
    kept = y.notna().to_numpy()
    role_values = {}
    for role, reference in roles.items():
        if reference is not None:
            if (column := table.find(str(reference))) is target:
                raise InputError(f"The target, {shown(target.name)}, cannot be the {role} too.")
            role_values[role] = read_role(table, role, column, kept)
            if role != "time" or role_values[role].dtype != float:
                dropped.add(column)
    candidates = [
        column
        for column in table.columns
        if column is not target and column not in dropped and (not picked or column in picked)
    ]
    features = _read_features(table, candidates, kept, picked, as_text, as_number)
    X = pd.DataFrame(features, copy=False)
    if task == "regression":
        _note_far_value(table, target, y.to_numpy()[kept], kept)
    if not kept.all():
        table.notes.append(f"Left out {row_list(table.rows[~kept])}: no target.")
    notes = (_summary(table, X), *dict.fromkeys(table.notes), *_gap_note(X), why)
    y, names = y[kept].reset_index(drop=True), tuple(column.name for column in table.columns)
    return TrainingTable(X, y, task, notes, table.units, role_values, table.rows[kept], names)


def _find_target(table: Table, reference: str) -> Column:
    target = table.find(reference)
    namesakes = [
        position
        for position, column in enumerate(table.columns, start=1)
        if column.written_name == target.name
    ]
    if len(namesakes) > 1 and table.named(reference):
        raise InputError(
            f"Columns {listed(namesakes)} of {table.source} are all named {shown(target.name)}. "
            "Give the target's position."
        )
    return target


def _find_all(table: Table, entries: Iterable[str]) -> set[Column]:
    return {
        table.find(reference)
        for entry in map(str, entries)
        for reference in ([entry] if table.named(entry) else entry.split(","))
        if reference.strip()
    }


def _read_features(
    table: Table,
    candidates: list[Column],
    kept: Booleans,
    picked: set[Column],
    as_text: set[Column],
    as_number: set[Column],
) -> dict[str, Floats | pd.Categorical]:
    features: dict[str, Floats | pd.Categorical] = {}
    left_out: dict[str, list[str]] = {}
    asked_for = picked | as_text | as_number
    for column in candidates:
        if table.has_header and not column.written_name and column not in asked_for:
            if any(map(str.strip, table.texts(column))):
                left_out.setdefault("no name in the header", []).append(column.name)
            continue
        n_notes = len(table.notes)
        values = read_column(
            table, column, as_text=column in as_text, as_number=column in as_number
        )
        if isinstance(values, Unusable):
            if column in asked_for:
                raise InputError(
                    f"Column {shown(column.name)} holds {values.reason}. Turn them into numbers, "
                    "or read them as categories with --text."
                )
            reason = values.reason
        else:
            values = _rows_of(values, kept)
            reason = "" if column in asked_for else _why_useless(column, values)
            if not reason:
                features[column.name] = values
                _note_column(table, column, values, kept)
                continue
        del table.notes[n_notes:]
        if table.has_header or reason != "no values":
            left_out.setdefault(reason, []).append(column.name)

    sentences = [f"Left out {listed(names)}: {reason}." for reason, names in left_out.items()]
    if not features:
        reasons = " ".join(sentences) or "Check --separator if it should have more columns."
        raise InputError(f"{table.source} has no column to learn from. {reasons}")
    table.notes.extend(sentences)
    if renamed := [c.name for c in candidates if c.written_name not in ("", c.name)]:
        table.notes.append(f"Columns that repeat a name are called {listed(renamed)}.")
    return features


def _rows_of(values: Floats | pd.Categorical, kept: Booleans) -> Floats | pd.Categorical:
    if kept.all():
        return values
    values = values[kept]
    return values.remove_unused_categories() if isinstance(values, pd.Categorical) else values


def _why_useless(column: Column, values: Floats | pd.Categorical) -> str:
    """Return why a column would only mislead a model, or nothing."""
    present = values[~pd.isna(values)]
    if not len(present):
        return "no values"
    if len(present) < _FEWEST_ROWS_FOR_A_PATTERN:
        return ""
    named_id = _ID_NAME.search(column.written_name)
    if isinstance(values, pd.Categorical):
        n_levels = len(values.categories)
        if n_levels > limits.MAX_CATEGORIES:
            return f"more than {limits.MAX_CATEGORIES:,} categories"
        mostly_unique = n_levels > max(_MOST_RARE_CATEGORIES, len(present) / 2)
        all_unique = n_levels == len(present) and (named_id or n_levels > _MOST_RARE_CATEGORIES / 2)
        if mostly_unique or all_unique:
            return f"names or IDs such as {shown(present[0])} (--text or --number keeps them)"
        return ""
    if _DATE_NAME.search(column.written_name) and any(
        low <= present.min() and present.max() <= high for low, high in _DATE_RANGES
    ):
        return "dates written as numbers (--number keeps them)"
    if not (named_id or _is_counter(column, present)) or (present % 1).any():
        return ""
    mostly_unique = len(np.unique(present)) > len(present) / 2
    return "row numbers or IDs (--number keeps them)" if mostly_unique else ""


def _is_counter(column: Column, values: Floats) -> bool:
    """Tell row numbers from a measurement such as a year or a dose, which needs their name."""
    rises = bool((np.diff(values) > 0).all())
    return rises and bool(column.written_name and _COUNTER_NAME.fullmatch(column.written_name))


def _note_column(
    table: Table, column: Column, values: Floats | pd.Categorical, kept: Booleans
) -> None:
    """Mention what is odd about a feature, and refuse a value that no model can take."""
    if isinstance(values, pd.Categorical):
        return
    name = shown(column.name)
    if (huge := np.abs(values) > limits.MAX_MAGNITUDE).any():
        problem = f"the value is beyond {limits.MAX_MAGNITUDE:g}. Correct it or rescale the column."
        raise table.error_at(np.flatnonzero(kept)[huge.argmax()], column, problem)
    counts_rows = values[0] in (0, 1) and (np.diff(values) == 1).all()
    if counts_rows and len(values) >= _FEWEST_ROWS_FOR_A_PATTERN:
        table.notes.append(
            f"Column {name} counts up by one. It is used; if it only numbers the rows, --drop it."
        )
    _note_far_value(table, column, values, kept)


def _note_far_value(table: Table, column: Column, values: Floats, kept: Booleans) -> None:
    """Mention a value such as 55 among grades from 1 to 5, or -999 for a gap."""
    present = values[~np.isnan(values)]
    if len(present) <= _FEWEST_ROWS_FOR_A_RANGE:
        return
    for extreme in (present.min(), present.max()):
        others = present[present != extreme]
        if len(others) < _FEWEST_ROWS_FOR_A_RANGE:
            continue
        low, high = float(others.min()), float(others.max())
        distance = max(low - float(extreme), float(extreme) - high)
        far = distance > _RANGES_TO_A_FAR_VALUE * (high - low)
        if far and len(np.unique(others)) >= _FEWEST_VALUES_FOR_A_RANGE:
            rows = row_list(table.rows[kept][values == extreme])
            table.notes.append(
                f"Column {shown(column.name)} has {extreme:g} in {rows}, far from its other values "
                f"({low:g} to {high:g}). If it is a slip or marks a gap, delete it."
            )


def _summary(table: Table, X: pd.DataFrame) -> str:
    text = list(X.select_dtypes("category").columns)
    numbers = list(X.select_dtypes("number").columns)
    parts = [
        f"{counted(len(names), kind + ' column')} ({listed(names, _MOST_NAMES_LISTED)})"
        for kind, names in (("number", numbers), ("text", text))
        if names
    ]
    return f"Read {counted(len(X), 'row')} from {table.source}, with {' and '.join(parts)}."


def _gap_note(X: pd.DataFrame) -> list[str]:
    gaps = {name: count for name in X.columns if (count := int(X[name].isna().sum()))}
    if not gaps:
        return []
    return [
        f"{counted(sum(gaps.values()), 'gap')} in {listed(gaps)}. A gap counts as the column's "
        "median or most frequent category, and the model may also use the fact that it is missing."
    ]
