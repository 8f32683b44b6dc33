"""Reading the columns that are not inputs: the target, and those with a role such as weight."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from pspunn import limits
from pspunn.arrays import Booleans, Floats
from pspunn.data.columns import (
    DATES,
    Distinct,
    glance,
    read_categories,
    read_column,
    read_numbers,
    without_codes,
)
from pspunn.data.dates import read_times
from pspunn.data.spelling import parse_number
from pspunn.data.table import RawColumn, RawTable
from pspunn.errors import InputError, Message, Option
from pspunn.model.times import TIME_NAME, best_clock
from pspunn.text import listed, shown

TASKS = ("classification", "regression")

_MOST_NUMBERED_CLASSES = 10
_CLASS_NAME = re.compile(r"(?i)(^|[\W_])(class|label|category|type)$")
_IF_AMOUNTS = Message(" If they are amounts, pass ", Option("task", "regression"), ".")
_IF_CLASSES = Message(" If they are classes, pass ", Option("task", "classification"), ".")


def read_target(
    table: RawTable, column: RawColumn, task: str | None, as_text: bool, as_number: bool
) -> tuple[pd.Series, str, str]:
    """Return the target with NaN where a row has none, the task, and a sentence on both."""
    name, advice = shown(column.name), ""
    if as_text and task == "regression":
        raise InputError(
            Message("Regression needs numbers, but ", Option("text"), f" names {name}.")
        )
    values = read_column(table, column, as_text=as_text, as_number=as_number or task == TASKS[1])
    if values is None:
        raise InputError(f"The target, {name}, holds {DATES}. Turn them into numbers.")
    if pd.isna(values).all():
        raise InputError(f"The target, {name}, has no values.")
    if not isinstance(values, pd.Categorical):
        present = values[~np.isnan(values)]
        is_whole = bool((present == present.round()).all())
        if task is None:
            are_amounts = as_number or column.declared == "real"
            task = TASKS[are_amounts or not _are_classes(column, present, is_whole)]
            if task == "classification":
                advice = _IF_AMOUNTS
            elif is_whole and len(pd.unique(present)) <= limits.MAX_CLASSES:
                advice = _IF_CLASSES
        if task == "regression":
            values = without_codes(table, column, values, table.notes)
            why = describe_amounts(column.name, values)
            return pd.Series(values, name=column.name), task, Message(why, advice)
        values = _numbers_as_labels(Distinct.of(table, column), values)

    counts = values.value_counts()
    if len(counts) == 1:
        problem = f"has only one class, {shown(counts.index[0])}. At least two are needed."
        raise InputError(f"The target, {name}, {problem}")
    if len(counts) > limits.MAX_CLASSES:
        problem = (
            f"{len(counts):,} different labels, and the limit is {limits.MAX_CLASSES} classes."
        )
        are_numbers = not as_text and all(map(parse_number, counts.index))
        advice = _IF_AMOUNTS if are_numbers else ""
        raise InputError(Message(f"The target, {name}, has {problem}", advice))
    if single := list(counts.index[counts == 1]):
        row = table.rows[np.argmax(values == single[0])]
        table.notes.append(
            f"Only one row has the label {shown(single[0])} (row {row})"
            + (f"; likewise {listed(single[1:])}" if single[1:] else "")
            + ". Check for a typing error: so rare a class cannot be learned."
        )
    why = (
        f"Task: classification, as {name} holds {len(counts)} labels: {listed(values.categories)}."
    )
    labels = np.array([*values.categories, np.nan], dtype=object)[values.codes]
    return pd.Series(labels, name=column.name, dtype=object), TASKS[0], Message(why, advice)


def describe_amounts(name: str, values: Floats) -> str:
    """Return a sentence on a regression's target, or refuse one that does not vary."""
    if np.isnan(values).all():
        raise InputError(f"The target, {shown(name)}, has no values.")
    if (low := np.nanmin(values)) == (high := np.nanmax(values)):
        raise InputError(f"The target, {shown(name)}, is {low:g} in every row.")
    return f"Task: regression, as {shown(name)} holds numbers from {low:g} to {high:g}."


def find_replicates(
    table: RawTable, reference: str, replicates: Sequence[str | int]
) -> tuple[str, list[RawColumn]]:
    """Return the target's name and its columns. `reference` is one of them, or a new name."""
    columns = table.find_all(replicates)
    if not table.named(reference) and not reference.strip().isdecimal():
        return reference, list(dict.fromkeys(columns))
    first = table.find(reference)
    return first.name, list(dict.fromkeys([first, *columns]))


def read_replicates(table: RawTable, name: str, columns: list[RawColumn]) -> Floats:
    """Return columns of one measurement, of shape (n_rows, n_columns), in one unit."""
    values = np.column_stack(
        [without_codes(table, c, read_numbers(table, c, table.notes), table.notes) for c in columns]
    )
    if len(units := {table.written[column.name].unit for column in columns}) > 1:
        raise InputError(f"The replicates are in different units: {listed(sorted(units))}.")
    table.written[name].unit = units.pop()
    if len(columns) > 1:
        names = listed(column.name for column in columns)
        table.notes.append(f"Each value in {names} is one reading of the target {shown(name)}.")
    return values


def _are_classes(column: RawColumn, numbers: Floats, is_whole: bool) -> bool:
    """Take a few whole numbers that each recur for classes, and anything else for amounts."""
    if len(pd.unique(numbers[: 2 * limits.MAX_CLASSES])) > limits.MAX_CLASSES:
        return False  # without counting them all
    n_values = len(pd.unique(numbers))
    most = limits.MAX_CLASSES if _CLASS_NAME.search(column.name) else _MOST_NUMBERED_CLASSES
    return (is_whole and n_values <= min(most, len(numbers) / 2)) or n_values == 2 < len(numbers)


def _numbers_as_labels(distinct: Distinct, values: Floats) -> pd.Categorical:
    """Label each number by its most frequent spelling, so that 1.50 comes back as 1.50."""
    value_of = np.empty(len(distinct.texts))
    value_of[distinct.codes] = values
    rising = np.argsort(-distinct.counts, kind="stable")[::-1]
    usual = {value_of[i]: distinct.texts[i] for i in rising if not np.isnan(value_of[i])}
    return distinct.labelled([usual.get(value) for value in value_of])


def read_role(
    table: RawTable, role: str, column: RawColumn, kept: Booleans, as_text: bool
) -> pd.Series:
    """Return the group, time, weight or sigma of the `kept` rows. Only a clock may have gaps."""
    if role == "group":
        exact = as_text or column.declared == "category"
        values = pd.Series(read_categories(Distinct.of(table, column), exact))
    elif role in ("time", "clock") and glance(table, column):
        values = read_times(table, column, order_only=True)
        values = values.dt.tz_convert(None) if hasattr(values.dtype, "tz") else values
    else:
        values = pd.Series(read_numbers(table, column, table.notes))
        if role == "weight" and (negative := kept & (values < 0)).any():
            raise table.error_at(negative.argmax(), column, "a weight cannot be negative.")
        if role == "sigma" and (negative := kept & (values <= 0)).any():
            raise table.error_at(negative.argmax(), column, "a sigma must be above zero.")
    if role != "clock" and (gaps := kept & values.isna()).any():
        problem = f"the {role} is missing. Fill it in, or remove the row."
        raise table.error_at(gaps.argmax(), column, problem)
    values = values[kept].reset_index(drop=True).rename(column.name)
    if role == "weight" and not values.any():
        raise InputError(f"The weight, {shown(column.name)}, is 0 in every row.")
    return values.cat.remove_unused_categories() if role == "group" else values


def read_clock(table: RawTable, targets: list[RawColumn], kept: Booleans) -> pd.Series | None:
    """Return the first column of dates, or else of times or time-like numbers that run in order."""
    found, n_notes = [], len(table.notes)
    for column in (each for each in table.columns if each not in targets):
        with suppress(InputError):
            if TIME_NAME.search(column.name) or glance(table, column) == DATES:
                found.append(read_role(table, "clock", column, kept, as_text=False))
    del table.notes[n_notes:]
    return best_clock(found)
