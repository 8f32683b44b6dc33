"""Splitting a table into the inputs and the target of a fit, and `read_table`."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pspunn.arrays import Booleans, Integers
from pspunn.data.inputs import Inputs, note_far_value
from pspunn.data.reading import frame_table, open_table
from pspunn.data.table import Declared, RawColumn, RawTable, ReadOptions, Wanted
from pspunn.data.target import (
    TASKS,
    describe_amounts,
    find_replicates,
    read_clock,
    read_replicates,
    read_role,
    read_target,
)
from pspunn.errors import InputError, Message, Option, respelling, respelt, suggestion
from pspunn.model.encoding import Written
from pspunn.text import counted, listed, row_list, shown

_MOST_NAMES_LISTED = 20


@dataclass(frozen=True)
class TrainingTable:
    """What a model is fitted on."""

    X: pd.DataFrame  # numbers as float64, text as categories, dates and durations as such
    y: pd.Series  # numbers, or for classification the labels as text
    task: str
    notes: tuple[str, ...]  # sentences for the user on what was read, left out and chosen
    written: dict[str, Written] = field(default_factory=dict)  # how the file wrote each column
    # Without gaps: a "group" as categories, a "time" as numbers or dates, a "weight" as numbers,
    # and a "sigma", which the target's own cells may give, as numbers above zero. A "spare" is
    # the clock as an input would be, if it was left out only for being dates.
    roles: dict[str, pd.Series] = field(default_factory=dict)
    rows: Integers | None = None  # the number of each row as an editor or a spreadsheet shows it
    names: tuple[str, ...] = ()  # all the file's columns, in order

    @property
    def clock(self) -> pd.Series | None:
        """Each row's time, if the user named a column for it or the file seems to have one."""
        return self.roles.get("time", self.roles.get("clock"))

    @property
    def timed_inputs(self) -> pd.DataFrame:
        """X with the `clock` as its index, which is where an estimator looks for one first."""
        return self.X if self.clock is None else self.X.set_axis(pd.Index(self.clock, name="time"))

    @property
    def sigma(self) -> pd.Series | None:
        """The standard error of each row's target, from its own cells or from a named column."""
        return self.roles.get("sigma")

    def take(self, positions: Integers) -> "TrainingTable":
        """Return the table of some of the rows."""
        X, y = self.X.iloc[positions], self.y.iloc[positions]
        roles = {role: values.iloc[positions] for role, values in self.roles.items()}
        rows = None if self.rows is None else self.rows[positions]
        return replace(self, X=X, y=y, roles=roles, rows=rows)

    def row_label(self, position: int) -> str:
        """Return ``row 12`` for the row at `position` of X, numbered as in the file."""
        return f"row {position + 1 if self.rows is None else self.rows[position]}"

    def input_name(self, reference: str) -> str:
        """Return the column of X that a user means by a name in any case, or by a position."""
        columns = [RawColumn(name, self.y) for name in self.names or self.X.columns]
        if (
            name := RawTable("The table", columns, np.arange(0)).find(reference).name
        ) not in self.X:
            raise InputError(f"Column {shown(name)} is not an input of this fit.")
        return name


def read_table(
    path: str | os.PathLike[str],
    target: str | int | None = None,
    *,
    task: str | None = None,
    replicates: Sequence[str | int] = (),
    columns: Sequence[str | int] = (),
    drop: Sequence[str | int] = (),
    text: Sequence[str | int] = (),
    number: Sequence[str | int] = (),
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    sheet: str | int | None = None,
    below_limit: str | None = None,
    skip_rows: str | int | Sequence[str | int] | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    date_order: str | None = None,
) -> pd.DataFrame:
    r"""Read a file as the commands do. One warning says what was skipped, merged or left out.

    Parameters
    ----------
    path : path
        A text table, a workbook, or a Parquet, Arrow, ARFF or KEEL file.
    target : str or int, optional
        With a target, the result is what ``pspunn fit`` fits: the inputs, and the target last.
        Without one, it has every data row and named column, with dates and free text as written.
    task : {"classification", "regression"}, optional
        Whether the target is labels or numbers. By default its values decide.
    replicates : sequence of str or int
        Columns that repeat the target's measurement. Each of their values becomes a row.
    columns, drop, text, number : sequence of str or int
        The only columns to use, those to leave out, and those to read as categories or as
        numbers. Like the target, each is a name in any case, a position from 1, or ``"last"``.
    encoding : str, default UTF-8
    separator : str, optional
        One character, ``"tab"``, or ``"space"`` for any run of spaces and tabs.
    decimal : {".", ","}, optional
    header : int, optional
        The row of column names, counted from 1, or 0 if there is none.
    sheet : str or int, optional
        A sheet's name, or its position from 1.
    below_limit : {"half", "limit", "zero", "gap"}, optional
        What a cell such as ``<0.05`` counts as. By default it is an error.
    skip_rows : str or sequence of int, optional
        Rows of the file to leave out, counted from 1, such as ``"3,10-12,50-"``.
    missing : str, float or a sequence of them, optional
        Words or numbers that mark a missing value, besides the usual ones.
    date_order : {"dmy", "mdy"}, optional
        Whether ``01/02/2024`` has the day or the month first, if the other dates do not tell.

    Returns
    -------
    DataFrame
        Numbers as float64, text as categories, a target's labels as text, and gaps as NaN. Dates
        and durations that are inputs have pandas' types for them.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pspunn import read_table
    >>> _ = Path("doses.csv").write_text("dose;effect\n0.5;12\n1.5;30\n")
    >>> read_table("doses.csv")
       dose  effect
    0   0.5    12.0
    1   1.5    30.0
    """
    choices: dict[str, Any] = {"columns": columns, "drop": drop, "text": text, "number": number}
    with respelling(Option.as_argument):
        options = ReadOptions(
            encoding, separator, decimal, header, sheet, below_limit, skip_rows, missing, date_order
        )
        wanted = Wanted() if target is None else Wanted.target(str(target), replicates)
        table = open_table(path, options, wanted)
        if target is None:
            frame = Inputs(table, **choices).read(np.full(len(table.rows), True), for_fit=False)
        else:
            split = _split(table, str(target), task=task, replicates=replicates, **choices)
            frame = pd.concat([split.X, split.y], axis=1)
    if notes := [respelt(note, Option.as_argument) for note in dict.fromkeys(table.notes)]:
        warnings.warn(f"{table.source}: {' '.join(notes)}", stacklevel=2)
    return frame


def load_training_table(
    path: str | os.PathLike[str],
    target: str | int,
    *,
    options: ReadOptions | None = None,
    **choices: Any,
) -> TrainingTable:
    """Read a file, and split it into inputs and a target.

    The `choices` are `read_table`'s task, replicates, columns, drop, text and number, and `roles`:
    the columns of each row's "group", "time", "weight" and "sigma". Only the time can be an input.
    With `find_clock`, a column that seems to tell the time gets the role "clock". Columns whose
    exact names are `needed` are inputs whatever they hold.
    """
    wanted = Wanted.target(str(target), choices.get("replicates", ()))
    table = open_table(path, options or ReadOptions(), wanted)
    return _split(table, str(target), **choices)


def training_table_from_frame(
    frame: pd.DataFrame,
    target: str | int,
    *,
    declared: dict[str, Declared] | None = None,
    **choices: Any,
) -> TrainingTable:
    """Split a frame by the rules of `load_training_table`."""
    return _split(frame_table(frame, declared or {}), str(target), **choices)


def _split(
    table: RawTable,
    reference: str,
    task: str | None = None,
    roles: Mapping[str, str | None] | None = None,
    replicates: Sequence[str | int] = (),
    needed: Collection[str] = (),
    find_clock: bool = False,
    **choices: Any,
) -> TrainingTable:
    if task is not None and task not in TASKS:
        raise InputError(f"There is no task {task!r}. {suggestion(task, TASKS)}")
    inputs = Inputs(table, needed, **choices)
    if replicates:
        name, targets = find_replicates(table, reference, replicates)
        if task == "classification":
            raise InputError(Message(Option("replicates"), " is for amounts, not for classes."))
        readings, task = read_replicates(table, name, targets), "regression"
        why = describe_amounts(name, readings)
    else:
        targets = [target := _one_target(table, reference)]
        y, task, why = read_target(
            table, target, task, target in inputs.text, target in inputs.number
        )
        name, readings = target.name, y.to_numpy()[:, None]
    if inputs.dropped.intersection(targets):
        raise InputError(f"The target, {shown(name)}, cannot be dropped.")
    inputs.dropped.update(targets)
    is_present = pd.notna(readings)
    kept = is_present.any(axis=1)
    values = {}
    for role, entry in (roles or {}).items():
        if entry is not None:
            if (column := table.find(str(entry))) in targets:
                raise InputError(f"The target, {shown(name)}, cannot be the {role} too.")
            values[role] = read_role(table, role, column, kept, column in inputs.text)
            if role != "time":
                inputs.dropped.add(column)
    if find_clock and (clock := read_clock(table, targets, kept)) is not None:
        values["clock"] = clock
    X, rows = inputs.read(kept, for_fit=True), table.rows[kept]
    if (spare := inputs.spare_dates(values.get("clock"), kept)) is not None:
        values["spare"] = spare
    y = pd.Series(readings[is_present], name=name, dtype=readings.dtype)
    if len(targets) > 1:
        each = is_present[kept].nonzero()[0]
        X, rows = X.iloc[each].reset_index(drop=True), rows[each]
        values = {role: own.iloc[each].reset_index(drop=True) for role, own in values.items()}
    if task == "regression":
        for column, own in zip(targets, readings.T, strict=True):
            note_far_value(table, column, own[kept], kept)
        values = _own_sigma(table, targets, is_present, rows) | values
        if not replicates:
            _note_replicates(table, targets[0], X)
    if not kept.all():
        table.notes.append(f"Left out {row_list(table.rows[~kept].tolist())}: no target.")

    kinds = [
        f"{counted(len(names), kind + ' column')} ({listed(names, _MOST_NAMES_LISTED)})"
        for kind, dtype in (("number", "f"), ("text", "O"), ("time", "mM"))
        if (names := [name for name in X if X[name].dtype.kind in dtype])
    ]
    notes = [f"Read {counted(len(X), 'row')} from {table.source}, with {' and '.join(kinds)}."]
    notes += dict.fromkeys(table.notes)
    if gaps := {name: count for name in X if (count := int(X[name].isna().sum()))}:
        notes.append(f"{counted(sum(gaps.values()), 'gap')} in {listed(gaps)}.")
        if not needed:  # a formula of the user's own leaves out the rows that lack what it needs
            notes[-1] += (
                " A gap counts as the column's median or most frequent category, and the model may "
                "also use that it is missing."
            )
    every = tuple(column.name for column in table.columns)
    return TrainingTable(X, y, task, (*notes, why), table.written, values, rows, every)


def _one_target(table: RawTable, reference: str) -> RawColumn:
    target = table.find(reference)
    namesakes = [i for i, c in enumerate(table.columns, start=1) if c.written_name == target.name]
    if len(namesakes) > 1 and table.named(reference):
        problem = (
            f"Columns {listed(namesakes)} of {table.source} are all named {shown(target.name)}"
        )
        every = Option("replicates", ",".join(map(str, namesakes)))
        raise InputError(Message(problem, ". Give the target's position, or pass ", every, "."))
    return target


def _own_sigma(
    table: RawTable, targets: list[RawColumn], is_present: Booleans, rows: Integers
) -> dict[str, pd.Series]:
    """Return the role "sigma" if every cell of the target has one, as in ``12.3 ± 0.4``."""
    if not any(column.name in table.sigmas for column in targets):
        return {}
    none = np.full(len(table.rows), np.nan)
    sigmas = np.column_stack([table.sigmas.get(c.name, none) for c in targets])[is_present]
    if (lacking := rows[~(sigmas > 0)]).size:
        where = row_list(np.unique(lacking).tolist())
        table.notes.append(f"The target's sigmas are not used: there is none above 0 in {where}.")
        return {}
    return {"sigma": pd.Series(sigmas, name=f"sigma of {targets[0].name}")}


def _note_replicates(table: RawTable, target: RawColumn, X: pd.DataFrame) -> None:
    """Point to the option if some inputs, but not all, are numbered as the target is."""
    stem = target.name.rstrip("0123456789")
    alike = [name for name in X if name.rstrip("0123456789") == stem and X[name].dtype == float]
    if stem not in ("", target.name) and 0 < len(alike) < X.shape[1] and table.has_header:
        note = f"{listed(alike)} may repeat the target's measurement. If so, pass "
        table.notes.append(Message(note, Option("replicates", ",".join(alike)), "."))
