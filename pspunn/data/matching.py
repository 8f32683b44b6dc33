"""Finding a model's columns in a new file, and reading them as the model knows them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from pspunn.arrays import Floats, Integers
from pspunn.data.columns import Distinct, as_written, read_numbers, without_codes
from pspunn.data.dates import read_times
from pspunn.data.reading import open_table
from pspunn.data.spelling import is_gap
from pspunn.data.table import RawColumn, RawTable, ReadOptions, Wanted
from pspunn.data.target import find_replicates, read_replicates
from pspunn.errors import InputError, Message, Option, suggestion
from pspunn.model import encoding
from pspunn.model.units import conversion_factor
from pspunn.text import clean, counted, listed, match_key, shown

_TRUTH_VALUES = {"true": 1.0, "false": 0.0, "": np.nan}


@dataclass(frozen=True)
class PredictionTable:
    """A row for each data row of a file."""

    X: pd.DataFrame  # the model's columns, in its order
    notes: tuple[str, ...]
    kept: pd.DataFrame  # the columns to carry along, as written
    y: pd.Series | None  # with NaN where a row has no target
    rows: Integers  # the number of each row as an editor or a spreadsheet shows it

    def row_label(self, position: int) -> str:
        """Return ``row 12`` for the row at `position` of X, numbered as in the file."""
        return f"row {self.rows[position]}"

    def side_by_side(self) -> tuple["PredictionTable", Floats]:
        """Return each row of the file once, and the targets: (n_rows, n_replicates)."""
        count = max(int(np.sum(self.rows == self.rows[:1])), 1)
        X, kept = (part[::count].reset_index(drop=True) for part in (self.X, self.kept))
        table = PredictionTable(X, self.notes, kept, None, self.rows[::count])
        return table, np.asarray(self.y, float).reshape(-1, count)


def load_prediction_table(
    path: str | os.PathLike[str],
    known: encoding.Encoding,
    named: bool,
    options: ReadOptions,
    *,
    needed: Collection[int] | None = None,
    keep: Sequence[str] = (),
    target: str | None = None,
    replicates: Sequence[str] = (),
    classes: Sequence[str] | None = None,
) -> PredictionTable:
    """Read the columns of the `known` encoding, which are not `named` if fitted on an array.

    Only those at the indices `needed` must be there, and the others come back as gaps. The
    `target` is read as numbers, or else spelt as a classifier's `classes`. With `replicates`,
    each of their cells gives a row.
    """
    names = tuple(column.name for column in known.columns)
    used = {c.name: c for i, c in enumerate(known.columns) if needed is None or i in needed}
    # A model fitted on a file without a header knows where each column stood.
    numbered = [int(name[3:]) - 1 for name in names if re.fullmatch(r"col[1-9]\d{0,3}", name)]
    positions = numbered if named else list(range(len(names)))
    has_names = len(positions) < len(names)
    truth = Wanted() if target is None else Wanted.target(target, replicates)
    wanted = names + (truth.names if has_names and truth.is_by_name else ())
    table = open_table(path, options, Wanted(wanted, headerless=not has_names))
    truths = [] if target is None or replicates else [table.find(target)]
    if target is not None and replicates:
        target, truths = find_replicates(table, target, replicates)
    if has_names or (table.has_header and all(map(table.named, used))):
        columns = dict(zip(used, _by_name(table, used, names), strict=True))
    else:
        columns = dict(zip(names, _by_position(table, known, positions, truths), strict=True))
    carried = table.find_all(keep)
    table.restore_text(columns[n] for n, c in used.items() if isinstance(c, encoding.TextColumn))
    values = {name: _read(table, columns[name], own, table.notes) for name, own in used.items()}
    X = pd.DataFrame(dict.fromkeys(names, np.nan) | values, range(len(table.rows)), copy=False)
    if gaps := [name for name in used if X[name].hasnans]:
        note = f"Gaps in {listed(gaps)} count as the training median or most frequent category."
        table.notes.append(note)
    if len(X) > 1 and (empty := [name for name in gaps if X[name].isna().all()]):
        table.notes.append(f"No row has a value in {listed(empty)}. Check that none were lost.")
    table.restore_text(carried)
    kept = pd.DataFrame({column.name: as_written(table, column) for column in carried}, X.index)
    y, rows = None, table.rows
    if truths and classes:
        if replicates:
            raise InputError(Message(Option("replicates"), " is for amounts, not for classes."))
        labels = _as_levels(Distinct.of(table, truths[0]), classes, [])
        y = pd.Series(labels, dtype=object, name=truths[0].name)
    elif truths:
        name = str(target) if replicates else truths[0].name
        readings = read_replicates(table, name, truths)
        factor = _into_unit(table, name, known.target_unit, table.notes)
        y, each = pd.Series(factor * readings.ravel(), name=name), X.index.repeat(len(truths))
        X, kept = (part.iloc[each].reset_index(drop=True) for part in (X, kept))
        rows = rows[each]
    return PredictionTable(X, tuple(dict.fromkeys(table.notes)), kept, y, rows)


def _by_name(table: RawTable, names: Collection[str], every: Collection[str]) -> list[RawColumn]:
    if names and not table.has_header:
        problem = f"{table.source} seems to have no header, but the model finds its columns by name"
        advice = f": {listed(names)}. Add a row of names, or point to it with "
        raise InputError(Message(problem, advice, Option("header"), "."))
    exact = {column.name: column for column in table.columns}
    cleaned = set(map(clean, every))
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


def _by_position(
    table: RawTable, known: encoding.Encoding, positions: list[int], truths: list[RawColumn]
) -> list[RawColumn]:
    """Match a file that is laid out as the training file was, with or without its target."""
    free = [i for i, c in enumerate(table.columns) if c.has_position and c not in truths]
    # Any column that the model does not use may have been the target.
    layouts = [positions]
    for hole in sorted(set(range(max(positions))) - set(positions)):
        layouts.append([position - (position > hole) for position in positions])
    layouts = [*filter(set(free).issuperset, layouts), *[free] * (len(free) == len(positions))]
    if not layouts or (table.has_header and len(free) != len(positions)):
        raise InputError(
            f"{table.source} has {counted(len(free), 'column')}{' and the target' * bool(truths)}, "
            "but the model was fitted without column names. It needs a file laid out as that one, "
            f"or just its {len(positions)} columns in order."
        )

    @cache
    def misfit(model_index: int, position: int) -> float:
        """Return the share of a column's values that are unlike those seen in training."""
        try:
            values = _read(table, table.columns[position], own := known.columns[model_index], [])
            if isinstance(own, encoding.NumberColumn) and own.time:
                values = own.time.numbers(own.name, values)
        except InputError:
            return 1.0
        if isinstance(own, encoding.TextColumn):
            return float(np.mean(~(pd.isna(values) | pd.Series(values).isin(own.levels))))
        return float(np.mean((values < own.low) | (values > own.high)))

    best = layouts[0]
    if len(set(map(tuple, layouts))) > 1:
        best = min(layouts, key=lambda layout: sum(map(misfit, range(len(layout)), layout)))
    table.notes.append(f"Matched columns by position: {listed((i + 1 for i in best), 12)}.")
    return [table.columns[position] for position in best]


def _read(
    table: RawTable, column: RawColumn, known: encoding.EncodedColumn, notes: list[str]
) -> Floats | pd.Categorical | pd.Series:
    if isinstance(known, encoding.TextColumn):
        return _as_levels(Distinct.of(table, column), known.levels, notes)
    if known.time:
        return read_times(table, column, known_format=known.time.format)
    if known.low >= 0 and known.high <= 1 and column.cells.dtype.kind not in "iuf":
        # A model fitted in Python takes a column of booleans for numbers.
        distinct = Distinct.of(table, column)
        if None not in (truths := [_TRUTH_VALUES.get(text.lower()) for text in distinct.texts]):
            return np.array(truths)[distinct.codes]
    values = without_codes(table, column, read_numbers(table, column, notes), notes, known.codes)
    return values * _into_unit(table, column.name, known.unit, notes)


def _into_unit(table: RawTable, name: str, wanted: str, notes: list[str]) -> float:
    """Return what turns the column that was just read into the unit of the training file."""
    unit, name = table.written[name].unit, shown(name)
    if unit and not wanted:
        fitted_on = "fractions" if unit == "%" else shown(unit)
        notes.append(f"The model has no unit for {name}. Check that it was fitted on {fitted_on}.")
    if not unit or wanted in ("", unit):
        return 1.0
    if (factor := conversion_factor(unit, wanted)) is None:
        raise InputError(
            f"{table.source}: column {name} is in {shown(unit)}, but the model was fitted on "
            f"{shown(wanted)}. Convert it, or spell the unit that way."
        )
    notes.append(
        f"Column {name} is converted to the model's unit: 1 {unit} is {factor:g} {wanted}."
    )
    return factor


def _as_levels(distinct: Distinct, levels: Sequence[str], notes: list[str]) -> pd.Categorical:
    """Spell each category as the model does. One that it has not seen stays as it is."""
    exact = {clean(level): level for level in levels}
    alike: dict[str, list[str]] = {}
    for level in levels:
        alike.setdefault(match_key(level), []).append(level)
        if level.isdecimal() and level.startswith("0") and level.lstrip("0"):
            # A spreadsheet drops the zeros that start a code.
            alike.setdefault(level.lstrip("0"), []).append(level)

    def spelling(text: str) -> str | None:
        if text in exact or is_gap(text, among_numbers=False):
            return exact.get(text)
        return matches[0] if len(matches := alike.get(match_key(text), [])) == 1 else text

    labels = [spelling(text) for text in distinct.texts]
    if respelt := distinct.respellings(labels):
        name = shown(distinct.column.name)
        notes.append(f"Column {name}: read {respelt}.")
    return distinct.labelled(labels)
