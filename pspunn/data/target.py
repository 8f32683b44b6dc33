"""Reading the column to predict, and choosing between classification and regression."""

import re

import numpy as np
import pandas as pd

from pspunn import limits
from pspunn.data.categories import categorical
from pspunn.data.cells import listed, shown
from pspunn.data.kinds import Unusable, read_column
from pspunn.data.numbers import Distinct
from pspunn.data.table import Column, Table
from pspunn.errors import InputError
from pspunn.model.arrays import Floats

TASKS = ("classification", "regression")

_MOST_NUMBERED_CLASSES = 10
_CLASS_NAME = re.compile(r"(?i)(^|[\W_])(class|label|category|type)$")


def read_target(
    table: Table, column: Column, task: str | None, as_text: bool, as_number: bool
) -> tuple[pd.Series, str, str]:
    """Return the target with NaN where a row has none, the task, and a sentence on both."""
    name = shown(column.name)
    if as_text and task == "regression":
        raise InputError(f"Regression needs numbers, but --text names the target, {name}.")
    values = read_column(table, column, as_text=as_text, as_number=as_number or task == TASKS[1])
    if isinstance(values, Unusable):
        raise InputError(f"The target, {name}, holds {values.reason}. Turn them into numbers.")
    if pd.isna(values).all():
        raise InputError(f"The target, {name}, has no values.")

    advice = ""
    if not isinstance(values, pd.Categorical):
        present = values[~np.isnan(values)]
        if task is None:
            task = "regression" if as_number else _likely_task(column, present)
            if task == "classification":
                advice = " If they are amounts, pass --task regression."
            elif (present % 1 == 0).all():
                advice = " If they are classes, pass --task classification."
        if task == "regression":
            low, high = present.min(), present.max()
            if low == high:
                raise InputError(f"The target, {name}, is {low:g} in every row.")
            why = f"Task: regression, as {name} holds numbers from {low:g} to {high:g}.{advice}"
            return pd.Series(values, name=column.name), task, why
        values = _numbers_as_labels(table, column, values)

    _check_classes(table, column, values)
    labels = list(values.categories)
    why = f"Task: classification, as {name} holds {len(labels)} labels: {listed(labels)}.{advice}"
    return pd.Series(np.asarray(values), name=column.name, dtype=object), "classification", why


def _likely_task(column: Column, numbers: Floats) -> str:
    """Take a few whole numbers that each recur for classes, and anything else for amounts."""
    n_values = len(np.unique(numbers))
    recur = 2 * n_values <= len(numbers)
    most = limits.MAX_CLASSES if _CLASS_NAME.search(column.name) else _MOST_NUMBERED_CLASSES
    numbered = (numbers % 1 == 0).all() and n_values <= most and recur
    return "classification" if numbered or n_values == 2 < len(numbers) else "regression"


def _numbers_as_labels(table: Table, column: Column, values: Floats) -> pd.Categorical:
    """Label each number by its most frequent spelling, so that 1.50 comes back as 1.50."""
    distinct = Distinct.of(table.texts(column))
    value_of = np.empty(len(distinct.texts))
    value_of[distinct.codes] = values
    usual: dict[float, str] = {}
    for index in np.argsort(-distinct.counts, kind="stable"):
        if not np.isnan(value_of[index]):
            usual.setdefault(value_of[index], distinct.texts[index])
    return categorical([usual.get(value) for value in value_of], distinct)


def _check_classes(table: Table, column: Column, values: pd.Categorical) -> None:
    name, counts = shown(column.name), values.value_counts()
    if len(counts) == 1:
        raise InputError(
            f"The target, {name}, has only one class, {shown(counts.index[0])}. "
            "At least two are needed."
        )
    if len(counts) > limits.MAX_CLASSES:
        raise InputError(
            f"The target, {name}, has {len(counts):,} different labels, and the limit is "
            f"{limits.MAX_CLASSES} classes. If they are amounts, pass --task regression."
        )
    if single := list(counts.index[counts == 1]):
        row = table.rows[np.argmax(values == single[0])]
        table.notes.append(
            f"Only one row has the label {shown(single[0])} (row {row})"
            + (f"; likewise {listed(single[1:])}" if single[1:] else "")
            + ". Check for a slip: so rare a class cannot be learned."
        )
