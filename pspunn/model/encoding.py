"""From a table's columns, with their text and gaps, to a matrix of numeric inputs."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from pspunn import limits
from pspunn.arrays import Floats
from pspunn.errors import InputError, MissingCodeWarning
from pspunn.model.column_types import category_labels, holds_numbers
from pspunn.model.missing_codes import USUAL_GAPS, missing_codes, usual_codes_beyond
from pspunn.model.times import TimeScale, as_times


@dataclass(frozen=True)
class NumberColumn:
    """A column of numbers. A gap counts as `fill`, the training median.

    Attributes
    ----------
    unit : str
        What the training file's cells were written with, such as ``kg``, if anything.
    codes : tuple of float
        The values, such as -999, that are gaps.
    time : TimeScale or None
        For dates and durations, how they become the numbers that `fill`, `low` and `high` are.
    header : str
        The name as the training file writes it, if that is not `name`.
    sigma_mark, replacements, spellings
        How an export turns the training file's text into a number. It keeps what comes before
        `sigma_mark`, such as ``±``, and makes the `replacements`, such as ``(",", ".")``.
        `spellings` has the cells for which that fails, with their values, or None for a gap.
    """

    name: str
    fill: float
    low: float
    high: float
    has_gaps: bool
    unit: str = ""
    codes: tuple[float, ...] = ()
    time: TimeScale | None = None
    header: str = ""
    sigma_mark: str = ""
    replacements: tuple[tuple[str, str], ...] = ()
    spellings: tuple[tuple[str, float | None], ...] = ()

    @property
    def is_rewritten(self) -> bool:
        """Whether the training file's text was other than plain numbers."""
        return bool(self.sigma_mark or self.replacements)

    @property
    def gap_words(self) -> list[str]:
        """The texts that an export takes for a gap. The last two are how DuckDB prints NaN."""
        own = [cell for cell, value in self.spellings if value is None]
        return [*dict.fromkeys([*(USUAL_GAPS if self.has_gaps else [""]), *own, "nan", "-nan"])]

    @property
    def label(self) -> str:
        """The name for an axis or a key, such as ``date (years since 1988-01-01)``."""
        return f"{self.name} ({self.time.description})" if self.time else self.name

    def text(self, number: float) -> str:
        """Write a value for a message, as a date or a duration if it stands for one."""
        return self.time.text(number) if self.time and abs(number) < np.inf else f"{number:g}"


@dataclass(frozen=True)
class TextColumn:
    """A column of categories. A gap or a new category counts as `fill`, the most frequent one.

    Attributes
    ----------
    spellings : tuple of (str, str or None)
        Each cell of the training file that is not written as its level, with that level, or with
        None if it was a gap.
    header : str
        The name as the training file writes it, if that is not `name`.
    """

    name: str
    fill: str
    levels: tuple[str, ...]
    has_gaps: bool
    spellings: tuple[tuple[str, str | None], ...] = ()
    header: str = ""

    def cells_of(self, level: str) -> list[str]:
        """Return a level, and the other ways in which the training file wrote it."""
        return [level, *(cell for cell, meant in self.spellings if meant == level)]


EncodedColumn = NumberColumn | TextColumn


@dataclass
class Written:
    """How a file wrote a column, which the frame that was read from it no longer shows."""

    header: str = ""
    unit: str = ""
    date_format: str = ""
    codes: tuple[float, ...] = ()
    spellings: dict[str, Any] = field(default_factory=dict)
    gaps: tuple[str, ...] = ()  # the cells that the user named as missing
    sigma_mark: str = ""
    replacements: tuple[tuple[str, str], ...] = ()

    def added_to(self, column: EncodedColumn) -> EncodedColumn:
        """Return a copy of `column` that knows all this."""
        spellings = self.spellings | dict.fromkeys(self.gaps)
        if isinstance(column, TextColumn):
            known = {None, *column.levels}
            pairs = tuple(pair for pair in spellings.items() if pair[1] in known)
            return replace(column, header=self.header, spellings=pairs)
        codes = tuple(sorted({*column.codes, *self.codes}))
        time = column.time and replace(column.time, format=self.date_format)
        return replace(
            column,
            header=self.header,
            unit=self.unit,
            codes=codes,
            time=time,
            sigma_mark=self.sigma_mark,
            replacements=self.replacements,
            spellings=tuple(spellings.items()),
        )


@dataclass(frozen=True)
class Input:
    """One input of a network: a column's number, or 0/1 for one of its levels or for a gap."""

    column: int
    kind: Literal["number", "level", "gap"]
    level: int = 0


@dataclass(frozen=True)
class Encoding:
    """The columns that a model was trained on, and the inputs that they give.

    `target_unit` is what the target's cells were written with in the training file, if anything.
    """

    columns: tuple[EncodedColumn, ...]
    target_unit: str = ""

    @classmethod
    def fit(cls, frame: pd.DataFrame, names: Sequence[str]) -> "Encoding":
        """Learn each column's kind, range and fill value from the training rows."""
        encoding = cls(tuple(_describe(name, frame.iloc[:, i]) for i, name in enumerate(names)))
        n_inputs = len(encoding.inputs)
        limits.check_limit(n_inputs, limits.MAX_INPUTS, "inputs (one per number or category)")
        limits.check_limit(len(frame) * n_inputs, limits.MAX_CELLS, "values (rows x inputs)")
        return encoding

    def as_written(self, written: Mapping[str, Written], target: str = "") -> "Encoding":
        """Return a copy that knows how the training file wrote the columns of these names."""
        columns = tuple(written.get(c.name, Written()).added_to(c) for c in self.columns)
        return Encoding(columns, written.get(target, Written()).unit)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        """The inputs in column order, followed by one for each column that had gaps."""
        values: list[Input] = []
        for i, column in enumerate(self.columns):
            if isinstance(column, NumberColumn):
                values.append(Input(i, "number"))
            else:
                values.extend(Input(i, "level", level) for level in range(len(column.levels)))
        gaps = [Input(i, "gap") for i, column in enumerate(self.columns) if column.has_gaps]
        return (*values, *gaps)

    def input_name(self, source: Input) -> str:
        """Return a name such as ``mass``, ``colour = red`` or ``mass is missing``."""
        column = self.columns[source.column]
        if source.kind == "gap":
            return f"{column.name} is missing"
        if isinstance(column, TextColumn):
            return f"{column.name} = {column.levels[source.level]}"
        return column.name

    def read(self, frame: pd.DataFrame) -> list[Floats]:
        """Return each column as numbers or level indices, with NaN for a gap."""
        values = []
        for column, (_, series) in zip(self.columns, frame.items(), strict=True):
            if isinstance(column, TextColumn):
                values.append(_level_indices(column, series))
            elif column.time:
                values.append(column.time.numbers(column.name, series))
            else:
                values.append(_without_codes(column, _numbers(column.name, series)))
        return values

    def expand(self, values: Sequence[Floats], rows: slice = slice(None)) -> Floats:
        """Turn `rows` of the result of `read` into a matrix of shape (n_rows, n_inputs)."""
        gaps = [np.isnan(column[rows]) for column in values]
        filled = [
            np.where(gap, _fill_value(column), value[rows])
            for column, value, gap in zip(self.columns, values, gaps, strict=True)
        ]
        matrix = np.empty((len(self.inputs), len(filled[0])))
        for target, source in zip(matrix, self.inputs, strict=True):
            if source.kind == "number":
                target[:] = filled[source.column]
            elif source.kind == "level":
                target[:] = filled[source.column] == source.level
            else:
                target[:] = gaps[source.column]
        return matrix.T


def category_text(value: object) -> str:
    """Return the text by which a category is known. 3, 3.0 and "3" are the same category."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _holds_text(name: str, series: pd.Series) -> bool:
    """Tell a column of categories from one of numbers, and refuse one that is neither."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return True
    if types.is_numeric_dtype(series):
        return False
    if types.infer_dtype(series).startswith(("date", "time", "period")):
        raise InputError(
            f"Column {name!r} mixes kinds of dates or times. Convert it with pandas.to_datetime."
        )
    present = series.dropna()
    numbers = pd.to_numeric(present.astype(str), errors="coerce").to_numpy(float, na_value=np.nan)
    words = np.isnan(numbers)
    if not any(isinstance(value, str) for value in present[words]):
        return False
    if holds_numbers(*np.unique(numbers, return_counts=True), in_file=False):
        raise InputError(
            f"Column {name!r} holds numbers, but also {present[words].iloc[0]!r} at index "
            f"{present.index[words][0]}. Replace that by NaN, or, if these are categories, "
            "convert the column with .astype('category')."
        )
    return True


def _describe(name: str, series: pd.Series) -> EncodedColumn:
    times = None if isinstance(series.dtype, pd.CategoricalDtype) else as_times(series)
    if times is None and _holds_text(name, series) and series.notna().any():
        counts = series.value_counts()
        counts = counts[counts > 0]
        limits.check_limit(len(counts), limits.MAX_CATEGORIES, f"categories in column {name!r}")
        texts = [category_text(value) for value in counts.index]
        counts = counts.groupby(category_labels(texts, counts.to_numpy(), in_file=False)).sum()
        return TextColumn(name, counts.idxmax(), tuple(counts.index), bool(series.isna().any()))
    time = None if times is None else TimeScale.fit(times)
    numbers = time.numbers(name, times) if time else _numbers(name, series)
    codes = () if time else missing_codes(numbers)
    present = numbers[~(np.isnan(numbers) | np.isin(numbers, codes))]
    if not present.size:
        return NumberColumn(name, 0.0, 0.0, 0.0, has_gaps=False, time=time)
    low, high = float(present.min()), float(present.max())
    if max(-low, high) > limits.MAX_MAGNITUDE:
        raise InputError(f"Column {name!r} has values beyond {limits.MAX_MAGNITUDE:g}. Rescale it.")
    codes = () if time else tuple(sorted({*codes, *usual_codes_beyond(low, high)}))
    fill, has_gaps = float(np.median(present)), present.size < numbers.size
    return NumberColumn(name, fill, low, high, has_gaps, codes=codes, time=time)


def _without_codes(column: NumberColumn, numbers: Floats) -> Floats:
    if not (is_code := np.isin(numbers, column.codes)).any():
        return numbers
    warnings.warn(
        f"Column {column.name!r} holds {numbers[is_code][0]:g}, which is far from its values in "
        "training and is taken for a code for 'missing'. It counts as a gap. If it is a real "
        "value, change it very slightly.",
        MissingCodeWarning,
        stacklevel=5,  # the caller of predict
    )
    return np.where(is_code, np.nan, numbers)


def _numbers(name: str, series: pd.Series) -> Floats:
    if types.is_complex_dtype(series) or series.dtype.kind in "mM":
        raise InputError(f"Column {name!r} must hold real numbers, not {series.dtype}.")
    try:
        if not types.is_numeric_dtype(series):
            series = series.astype(object).where(series.notna(), np.nan)
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        # scikit-learn's checks ask for a TypeError where a value is neither text nor a number.
        raise (TypeError if isinstance(error, TypeError) else InputError)(
            f"Column {name!r} must hold numbers: {str(error).rstrip('.')}. If these are "
            "categories, convert the column with .astype('category') before fitting."
        ) from error
    if np.isinf(numbers).any():
        raise InputError(
            f"Column {name!r} holds infinity at index {series.index[np.isinf(numbers)][0]}. "
            "Use NaN for a missing value."
        )
    return numbers


def _level_indices(column: TextColumn, series: pd.Series) -> Floats:
    codes, distinct = pd.factorize(series)
    index_of: dict[str | None, float] = {level: i for i, level in enumerate(column.levels)}
    index_of = {cell: index_of.get(level, np.nan) for cell, level in column.spellings} | index_of
    texts = [category_text(value) for value in distinct]
    if unseen := [text for text in texts if text not in index_of]:
        shown = ", ".join(map(repr, unseen[:3])) + (", ..." if len(unseen) > 3 else "")
        warnings.warn(
            f"Column {column.name!r} has categories unseen in training ({shown}). They count as "
            f"its most frequent one, {column.fill!r}.",
            stacklevel=5,  # the caller of predict
        )
    # A gap has the code -1, which picks the last entry.
    return np.array([*(index_of.get(text, index_of[column.fill]) for text in texts), np.nan])[codes]


def _fill_value(column: EncodedColumn) -> float:
    return column.fill if isinstance(column, NumberColumn) else column.levels.index(column.fill)
