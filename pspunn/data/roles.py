"""Reading the columns that are not inputs: the group, the time and the weight of each row."""

import re
import warnings

import numpy as np
import pandas as pd

from pspunn.data.categories import read_categories
from pspunn.data.cells import is_gap, shown
from pspunn.data.kinds import Unusable, read_column
from pspunn.data.numbers import Distinct, read_numbers
from pspunn.data.table import Column, Table
from pspunn.errors import InputError
from pspunn.model.arrays import Booleans

_DAY_AND_MONTH = re.compile(r"\b(?<![-/.:])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")


def read_role(table: Table, role: str, column: Column, kept: Booleans) -> pd.Series:
    """Return the `role` of each of the `kept` rows."""
    if role == "group":
        distinct = Distinct.of(table.texts(column))
        values = pd.Series(read_categories(table, column, distinct, bool(column.declared)))
    elif role == "time":
        found = read_column(table, column)
        is_text = isinstance(found, Unusable | pd.Categorical)
        values = _dates(table, column) if is_text else pd.Series(found)
    else:
        values = pd.Series(read_numbers(table, column, table.notes))
        if (negative := kept & (values < 0)).any():
            raise table.error_at(negative.argmax(), column, "a weight cannot be negative.")
    if (gaps := kept & values.isna()).any():
        problem = f"the {role} is missing. Fill it in, or remove the row."
        raise table.error_at(gaps.argmax(), column, problem)
    values = values[kept].reset_index(drop=True).rename(column.name)
    if role == "weight" and not values.any():
        raise InputError(f"The weight, {shown(column.name)}, is 0 in every row.")
    return values.cat.remove_unused_categories() if role == "group" else values


def _dates(table: Table, column: Column) -> pd.Series:
    distinct = Distinct.of(table.texts(column))
    texts = [None if is_gap(text, among_numbers=True) else text for text in distinct.texts]
    month_first, day_first = (_parsed(texts, day_first) for day_first in (False, True))
    dotted = any((found := _DAY_AND_MONTH.search(t or "")) and found[2] == "." for t in texts)
    if day_first.count() != month_first.count():
        dates = max(day_first, month_first, key=pd.Series.count)
    elif dotted or day_first.rank().equals(month_first.rank()):  # only the order matters
        dates = day_first if dotted else month_first
    else:
        index = int(np.argmax(day_first.notna() & (day_first != month_first)))
        problem = "may have the day or the month first. Write dates as 2024-01-31."
        raise table.error_at(
            distinct.first_row(index), column, f"{shown(distinct.texts[index])} {problem}"
        )
    for index in np.flatnonzero(dates.isna()).tolist():
        if text := texts[index]:
            problem = f"{shown(text)} is not a number or a date. Write dates as 2024-01-31."
            raise table.error_at(distinct.first_row(index), column, problem)
    return dates.iloc[distinct.codes].reset_index(drop=True)


def _parsed(texts: list[str | None], day_first: bool) -> pd.Series:
    def year_first(found: re.Match[str]) -> str:
        first, _, second, year = found.groups()
        century = "" if len(year) == 4 else "19" if year > "68" else "20"
        month, day = (second, first) if day_first else (first, second)
        # pandas would swap a month above 12 with the day.
        return f"{century}{year}-{month:0>2}-{day:0>2}" if int(month) <= 12 else "no date"

    spelt = pd.Series([text and _DAY_AND_MONTH.sub(year_first, text) for text in texts])
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(spelt, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
