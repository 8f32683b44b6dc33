"""Which of a table's columns are the inputs of a fit, and why the others are left out."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pspunn import limits
from pspunn.arrays import Booleans, Floats
from pspunn.data.columns import DATES, Distinct, as_written, glance, read_column, without_codes
from pspunn.data.dates import DAY_NUMBERS, digits_format, read_times
from pspunn.data.spelling import cell_text
from pspunn.data.table import RawColumn, RawTable
from pspunn.errors import InputError, Message, Option
from pspunn.model.times import TimeScale, is_duration
from pspunn.text import listed, row_list, shown

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)$|^id[\W_])|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(
    r"(?i)#|(row|obs|case|sample|record|serial|s)?[\W_]*(no|nr|num|number|names?|index|idx)?\.?"
)
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datum|fecha|day|datetime|timestamp)($|[\W_])")
# Spreadsheets' day numbers, and seconds and milliseconds since 1970.
_DATE_RANGES = (DAY_NUMBERS, (5e8, 3e9), (5e11, 3e12))
_UNNAMED_DATES = Message("dates (", Option("number"), " makes them an input)")
_PAST_MIDNIGHT = Message(
    "a clock that passes midnight (write the date in the same cells, or use the time of day with ",
    Option("number"),
    ")",
)
_FEWEST_ROWS_FOR_A_PATTERN = 5
_ROWS_SAMPLED = 200
_MOST_RARE_CATEGORIES = 20
_FEWEST_ROWS_FOR_A_RANGE = 20
_FEWEST_VALUES_FOR_A_RANGE = 5
_RANGES_TO_A_FAR_VALUE = 5


class Inputs:
    """The user's choices among a table's columns."""

    def __init__(
        self, table: RawTable, needed: Collection[str] = (), **choices: Sequence[str | int] | None
    ) -> None:
        self.table, self.needed = table, needed
        self.picked, self.dropped, self.text, self.number = (
            set(table.find_all(choices.get(key) or ()))
            for key in ("columns", "drop", "text", "number")
        )
        if both := (self.text & self.number) or (self.picked & self.dropped):
            raise InputError(
                f"Column {listed(c.name for c in both)} is in two options that conflict."
            )
        self._dates: list[str] = []  # that were left out
        table.restore_text(self.text)

    def read(self, kept: Booleans, for_fit: bool) -> pd.DataFrame:
        """Read the `kept` rows of each column that is wanted and, `for_fit`, would not mislead."""
        table, inputs, left_out = self.table, {}, defaultdict[str, list[str]](list)
        columns = [c for c in table.columns if c not in self.dropped and c in (self.picked or [c])]
        for column in columns:
            n_notes = len(table.notes)
            if not isinstance(found := self._read(column, kept, for_fit), str):
                inputs[column.name] = found
                continue
            del table.notes[n_notes:]
            if column.written_name or (column.cells.notna() & (column.cells != "")).any():
                left_out[found].append(column.name)
        if _UNNAMED_DATES in left_out and not any(map(_is_other_than_time, inputs.values())):
            # A logger may write the date and the time of day in two columns.
            times = left_out.pop(_UNNAMED_DATES) + left_out.pop(_PAST_MIDNIGHT, [])
            self.number.update(table.find(name) for name in times)
            inputs |= {name: self._read(table.find(name), kept, for_fit) for name in times}
        self._dates = left_out.get(_UNNAMED_DATES, [])
        notes = [Message(f"Left out {listed(own)}: ", why, ".") for why, own in left_out.items()]
        if not inputs:
            check = "Every column is the target, has another role or is dropped."
            if len(table.columns) == 1:
                check = table.advice_on_one_column()
            reasons = [Message(" ", note) for note in notes] or [Message(" ", check)]
            raise InputError(Message(f"{table.source} has no column to learn from.", *reasons))
        table.notes += notes
        if renamed := [c.name for c in columns if c.written_name not in ("", c.name)]:
            table.notes.append(f"Columns that repeat a name are called {listed(renamed)}.")
        return pd.DataFrame(inputs, copy=False)

    def spare_dates(self, clock: pd.Series | None, kept: Booleans) -> pd.Series | None:
        """Return the clock as an input, if `read` left it out only for being dates."""
        found, table, n_notes = None, self.table, len(self.table.notes)
        if clock is not None and clock.name in self._dates:
            with suppress(InputError):
                found = _time_input(table, table.find(str(clock.name)), kept).rename(clock.name)
        del table.notes[n_notes:]
        return found

    def _read(self, column: RawColumn, kept: Booleans, for_fit: bool) -> Any:
        """Return a column's values, or as text the reason to leave it out."""
        table, as_text, as_number = self.table, column in self.text, column in self.number
        is_asked = as_text or as_number or column in self.picked or column.name in self.needed
        if not is_asked and table.has_header and not column.written_name:
            return "no name in the header"
        if not is_asked and column.aside and (for_fit or not column.has_position):
            return column.aside
        holds = "" if is_asked else glance(table, column)
        values = None if holds else read_column(table, column, as_text=as_text, as_number=as_number)
        if not for_fit:
            return as_written(table, column) if values is None else values
        if values is None and is_asked:
            return _time_input(table, column, kept)
        if values is None:
            return holds if holds not in ("", DATES) else _unasked_time(table, column, kept)
        if not isinstance(values, pd.Categorical):
            values = without_codes(table, column, values, table.notes)
            is_named_date = _DATE_NAME.search(column.name)
            # Eight or ten digits may look like dates by chance.
            if (is_named_date or values[0] > 1e11) and _are_dates_in_digits(values):
                return _time_input(table, column, kept) if is_asked else _UNNAMED_DATES
            if is_named_date and any(_all_within(values, *ends) for ends in _DATE_RANGES):
                if not is_asked:
                    return _UNNAMED_DATES
                note = "seems to hold dates as numbers. The formula takes the numbers as they are."
                table.notes.append(f"Column {shown(column.name)} {note}")
        if not kept.all():
            values = values[kept]
            if isinstance(values, pd.Categorical):
                values = values.remove_unused_categories()
        if not is_asked and (reason := _why_useless(column.written_name, values)):
            return reason
        if not isinstance(values, pd.Categorical):
            _note_numbers(table, column, values, kept)
        return values


def _is_other_than_time(values: Any) -> bool:
    return bool(values.dtype.kind != "m" and pd.Series(values).nunique() > 1)


def _all_within(values: Floats, start: float, end: float) -> bool:
    return bool(start <= np.fmin.reduce(values) and np.fmax.reduce(values) <= end)


def _are_dates_in_digits(values: Floats) -> bool:
    top = pd.Series(values[:_ROWS_SAMPLED]).dropna()
    return bool(digits_format(top.map(cell_text).astype(object)))


def _time_input(table: RawTable, column: RawColumn, kept: Booleans) -> pd.Series:
    times = read_times(table, column)[kept].reset_index(drop=True)
    scale = TimeScale.fit(times)
    table.notes.append(f"Column {shown(column.name)} is read as {scale.description}.")
    return times


def _unasked_time(table: RawTable, column: RawColumn, kept: Booleans) -> pd.Series | str:
    """Return durations or times of day, or the reason to leave out a column that nobody named."""
    top = Distinct.of(table, column, _ROWS_SAMPLED)
    if not top.present:
        return "no values"
    if not any(is_duration(top.texts[index]) for index in top.present):
        return _UNNAMED_DATES
    try:
        times = _time_input(table, column, kept)
    except InputError:
        return _UNNAMED_DATES  # naming the column shows what is wrong with it
    # A clock that passes midnight would put the next day's rows before the first day's.
    steps = times.dropna().diff().dropna()
    falls = steps < pd.Timedelta(0)
    if falls.any() and (steps[falls] < pd.Timedelta(hours=-12)).all() and falls.mean() < 0.25:
        return _PAST_MIDNIGHT
    return times


def _why_useless(name: str, values: Floats | pd.Categorical) -> str:
    """Return why a column would only mislead a model, or nothing."""
    present = values[~gaps] if (gaps := pd.isna(values)).any() else values
    if len(present) < _FEWEST_ROWS_FOR_A_PATTERN:
        return "" if len(present) else "no values"
    named_id = _ID_NAME.search(name)
    if isinstance(values, pd.Categorical):
        if (n_levels := len(values.categories)) > limits.MAX_CATEGORIES:
            return f"more than {limits.MAX_CATEGORIES:,} categories"
        mostly_unique = n_levels > max(_MOST_RARE_CATEGORIES, len(present) / 2)
        all_unique = n_levels == len(present) and (named_id or n_levels > _MOST_RARE_CATEGORIES / 2)
        reason = Message(f"names or IDs such as {shown(present[0])} (", Option("text"))
        return Message(reason, " keeps them)") if mostly_unique or all_unique else ""
    # A year or a dose may rise too, so row numbers need their name.
    counts_rows = name and _COUNTER_NAME.fullmatch(name) and (np.diff(present) > 0).all()
    is_id = (named_id or counts_rows) and (present == present.round()).all()
    if is_id and len(np.unique(present)) > len(present) / 2:
        return Message("row numbers or IDs (", Option("number"), " keeps them)")
    return ""


def _note_numbers(table: RawTable, column: RawColumn, values: Floats, kept: Booleans) -> None:
    """Mention what is odd about an input, and refuse a value that no model can take."""
    if (huge := np.abs(values) > limits.MAX_MAGNITUDE).any():
        problem = f"the value is beyond {limits.MAX_MAGNITUDE:g}. Correct it or rescale the column."
        raise table.error_at(np.flatnonzero(kept)[huge.argmax()], column, problem)
    starts_low = len(values) >= _FEWEST_ROWS_FOR_A_PATTERN and values[0] in (0, 1)
    if starts_low and len(table.columns) > 2 and (np.diff(values) == 1).all():
        note = f"Column {shown(column.name)} counts up by one. It is used; if it only numbers the "
        table.notes.append(Message(note, "rows, name it in ", Option("drop"), "."))
    note_far_value(table, column, values, kept)


def note_far_value(table: RawTable, column: RawColumn, values: Floats, kept: Booleans) -> None:
    """Mention a value such as 55 among grades from 1 to 5, or -999 for a gap."""
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        for part in (values[:_ROWS_SAMPLED], values):  # the first rows mostly show that it is near
            others = part[(part < extreme) | (part > extreme)]
            low, high = float(others.min(initial=np.inf)), float(others.max(initial=-np.inf))
            distance = max(low - float(extreme), float(extreme) - high)
            if not (is_far := distance > _RANGES_TO_A_FAR_VALUE * (high - low)):
                break
        is_judged = is_far and len(others) >= _FEWEST_ROWS_FOR_A_RANGE
        if is_judged and len(np.unique(others)) >= _FEWEST_VALUES_FOR_A_RANGE:
            rows = row_list(table.rows[kept][values == extreme].tolist())
            table.notes.append(
                f"Column {shown(column.name)} has {extreme:g} in {rows}, far from its other values "
                f"({low:g} to {high:g}). If it is a typing error or marks a gap, delete it."
            )
