"""Finding a model's columns in a new file, and reading them as the model knows them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from pspunn.data.categories import categorical, respellings
from pspunn.data.cells import clean, counted, is_gap, listed, match_key, shown
from pspunn.data.kinds import Unusable, read_column
from pspunn.data.numbers import Distinct, read_numbers
from pspunn.data.reading import read_table
from pspunn.data.table import Column, ReadOptions, Table, Wanted
from pspunn.errors import InputError, suggestion
from pspunn.model import encoding
from pspunn.model.arrays import Floats, Integers

_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class PredictionTable:
    """A row for each data row of a file.

    Attributes
    ----------
    X : DataFrame
        The model's columns, in its order.
    notes : tuple of str
    kept : DataFrame
        The columns to carry along, as written.
    y : Series or None
        The target, with NaN where a row has none.
    rows : ndarray of shape (n_rows,)
        The number of each row as an editor or a spreadsheet shows it.
    """

    X: pd.DataFrame
    notes: tuple[str, ...]
    kept: pd.DataFrame
    y: pd.Series | None
    rows: Integers

    def row_label(self, position: int) -> str:
        """Return ``row 12`` for the row at `position` of X, numbered as in the file."""
        return f"row {self.rows[position]}"


def load_prediction_table(
    path: str | os.PathLike[str],
    known: encoding.Encoding,
    named: bool,
    options: ReadOptions,
    *,
    needed: Collection[int] | None = None,
    keep: Sequence[str] = (),
    target: str | None = None,
    classes: Sequence[str] | None = None,
) -> PredictionTable:
    """Read the columns of a model from a file.

    Parameters
    ----------
    path : path
    known : Encoding
        The model's columns.
    named : bool
        False if the model was fitted on an array, whose columns had no names.
    options : ReadOptions
    needed : collection of int, optional
        The indices of the columns that the file must have. The others come back as gaps.
    keep : sequence of str
        Columns to carry along: names or positions, or several with commas between.
    target : str, optional
        The column of true values.
    classes : sequence of str, optional
        A classifier's labels, as which the target is then spelt.
    """
    names = tuple(column.name for column in known.columns)
    positions = _positions(names) if named else list(range(len(names)))
    table = read_table(path, options, Wanted(names, headerless=positions is not None))
    if not len(table.rows):
        raise InputError(f"{table.source} has no data rows.")
    used = tuple(names[i] for i in (range(len(names)) if needed is None else sorted(needed)))
    if positions is None or (table.has_header and all(map(table.named, used))):
        columns = dict(zip(used, _by_name(table, used, names), strict=True))
    else:
        columns = dict(zip(names, _by_position(table, known, positions), strict=True))
    X = pd.DataFrame(
        {
            c.name: _read(table, columns[c.name], c, table.notes)
            if c.name in used
            else np.full(len(table.rows), np.nan)
            for c in known.columns
        },
        copy=False,
    )
    if gaps := [name for name in used if X[name].isna().any()]:
        table.notes.append(
            f"Gaps in {listed(gaps)} count as the training median or most frequent category."
        )
    if len(X) > 1 and (empty := [name for name in gaps if X[name].isna().all()]):
        table.notes.append(f"No row has a value in {listed(empty)}. Check that none were lost.")
    references = (
        r for entry in keep for r in ([entry] if table.named(entry) else entry.split(","))
    )
    carried = [table.find(reference) for reference in references if reference.strip()]
    kept = pd.DataFrame({column.name: table.cells(column) for column in carried}, index=X.index)
    y = None if target is None else _true_values(table, table.find(target), classes)
    return PredictionTable(X, tuple(table.notes), kept, y, table.rows)


def _true_values(table: Table, column: Column, classes: Sequence[str] | None) -> pd.Series:
    if classes is None:
        values = read_column(table, column)
        if isinstance(values, Unusable):
            values = read_numbers(table, column, table.notes)
    else:
        labels = encoding.TextColumn(column.name, "", tuple(map(str, classes)), has_gaps=False)
        values = _read(table, column, labels, [])
    return pd.Series(np.asarray(values), name=column.name)


def _positions(names: tuple[str, ...]) -> list[int] | None:
    """Return each column's index in the training file, if that file had no header."""
    found = [re.fullmatch(r"col([1-9]\d{0,3})", name) for name in names]
    return [int(match[1]) - 1 for match in found if match] if all(found) else None


def _by_name(table: Table, names: tuple[str, ...], all_names: tuple[str, ...]) -> list[Column]:
    if names and not table.has_header:
        raise InputError(
            f"{table.source} seems to have no header, but the model finds its columns by name: "
            f"{listed(names)}. Add a row of names, or point to it with --header."
        )
    exact = {column.name: column for column in table.columns}
    cleaned = set(map(clean, all_names))
    # With T and t in the model, a file's t must not stand in for both.
    spare = [column for column in table.columns if column.name not in cleaned]
    found = {
        name: [exact[clean(name)]] if clean(name) in exact else table.named(name, spare)
        for name in names
    }
    claims = Counter(column for columns in found.values() for column in columns)
    if missing := [name for name, columns in found.items() if not columns]:
        unused = [column.name for column in spare if column not in claims]
        advice = suggestion(missing[0], unused).replace("Choose from", "Its other columns are")
        raise InputError(
            f"{table.source} has no column {listed(missing)}, which the model needs. "
            f"{advice if unused else ''}".rstrip()
        )
    for name, (column, *others) in found.items():
        namesakes = [c for c in spare if c.written_name == column.name and c is not column]
        if others or claims[column] > 1 or any(c not in claims for c in namesakes):
            raise InputError(
                f"{table.source}: cannot tell which column is the model's {shown(name)}. "
                "Give exactly one column that name."
            )
    return [columns[0] for columns in found.values()]


def _by_position(table: Table, known: encoding.Encoding, positions: list[int]) -> list[Column]:
    """Match a file that is laid out as the training file was, with or without its target."""
    width = len(table.columns)
    # Any column that the model does not use may have been the target.
    layouts = [positions]
    for hole in sorted(set(range(max(positions))) - set(positions)):
        layouts.append([position - (position > hole) for position in positions])
    if width == len(positions):
        layouts.append(list(range(width)))
    layouts = [layout for layout in layouts if max(layout) < width]
    if not layouts or (table.has_header and width != len(positions)):
        raise InputError(
            f"{table.source} has {counted(width, 'column')}, but the model was fitted without "
            f"column names. It needs a file laid out as that one, or just its {len(positions)} "
            "columns in order."
        )

    @cache
    def misfit(model_index: int, position: int) -> float:
        return _misfit(table, table.columns[position], known.columns[model_index])

    best = layouts[0]
    if len(set(map(tuple, layouts))) > 1:
        best = min(layouts, key=lambda layout: sum(map(misfit, range(len(layout)), layout)))
    table.notes.append(f"Matched columns by position: {listed((i + 1 for i in best), 12)}.")
    return [table.columns[position] for position in best]


def _misfit(table: Table, column: Column, model_column: encoding.EncodedColumn) -> float:
    """Return the share of a column's values that are unlike those seen in training."""
    try:
        values = _read(table, column, model_column, [])
    except InputError:
        return 1.0
    if isinstance(model_column, encoding.TextColumn):
        return float(np.mean(~(pd.isna(values) | pd.Series(values).isin(model_column.levels))))
    return float(np.mean((values < model_column.low) | (values > model_column.high)))


def _read(
    table: Table, column: Column, model_column: encoding.EncodedColumn, notes: list[str]
) -> Floats | pd.Categorical:
    if isinstance(model_column, encoding.TextColumn):
        return _known_categories(Distinct.of(table.texts(column)), model_column, notes)
    if model_column.low >= 0 and model_column.high <= 1:
        # A model fitted in Python takes a column of booleans for numbers.
        cells = table.cells(column)
        words = {cell.strip().lower() for cell in set(cells)} if isinstance(cells, list) else {0}
        if words <= {*_TRUTH_VALUES, ""}:
            return np.array([_TRUTH_VALUES.get(cell.strip().lower(), np.nan) for cell in cells])
    values = read_numbers(table, column, notes)
    unit = table.units.get(column.name)
    if unit and model_column.unit and unit != model_column.unit:
        raise InputError(
            f"{table.source}: column {shown(column.name)} is in {shown(unit)}, but the model was "
            f"fitted on {shown(model_column.unit)}. Convert it, or spell the unit that way."
        )
    if unit and not model_column.unit:
        notes.append(
            f"The model has no unit for {shown(column.name)}. Check that it was fitted on "
            f"{'fractions' if unit == '%' else shown(unit)}."
        )
    return values


def _known_categories(
    distinct: Distinct, column: encoding.TextColumn, notes: list[str]
) -> pd.Categorical:
    """Spell each category as the model does. One that it has not seen stays as it is."""
    levels = column.levels
    exact = {clean(level): level for level in levels}
    alike: dict[str, list[str]] = {}
    for level in levels:
        alike.setdefault(match_key(level), []).append(level)
        if level.isdecimal() and level.startswith("0") and level.lstrip("0"):
            # A spreadsheet drops the zeros that start a code.
            alike.setdefault(level.lstrip("0"), []).append(level)

    def spelling(text: str) -> str | None:
        if text in exact:
            return exact[text]
        if is_gap(text, among_numbers=False):
            return None
        matches = alike.get(match_key(text), [])
        return matches[0] if len(matches) == 1 else text

    labels = [spelling(text) for text in distinct.texts]
    if respelt := respellings(distinct.texts, labels):
        notes.append(
            f"Column {shown(column.name)}: read {respelt} (exported code needs the latter)."
        )
    return categorical(labels, distinct)
