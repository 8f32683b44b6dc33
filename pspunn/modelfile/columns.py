"""The input columns and the class labels in a model file."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pspunn import limits
from pspunn.model.encoding import EncodedColumn, NumberColumn, TextColumn
from pspunn.model.times import TimeScale, TimeUnit
from pspunn.modelfile.records import Items, Record, require

_MOST_SECONDS = 10**12  # some 30,000 years
_Replacement = Annotated[list[str], Field(min_length=2, max_length=2)]


class TimeRecord(Record):
    """A `TimeScale`."""

    kind: Literal["date", "duration"]
    unit: TimeUnit
    origin: Annotated[int, Field(gt=-_MOST_SECONDS, lt=_MOST_SECONDS)]
    utc: bool = False
    format: Annotated[str, Field(pattern=r"^([^%]|%[aAbBdfHImMpSyYzZ])*$", max_length=100)] = ""


class NumberRecord(Record):
    """A `NumberColumn`."""

    kind: Literal["number"]
    name: str
    fill: float
    low: float
    high: float
    has_gaps: bool
    unit: str = ""
    codes: Items[float] = Field(default_factory=list)
    time: TimeRecord | None = None
    header: str = ""
    sigma_mark: str = ""
    replacements: Annotated[Items[_Replacement], Field(max_length=20)] = Field(default_factory=list)
    spellings: dict[str, float | None] = Field(default_factory=dict)

    def build(self) -> NumberColumn:
        """Return the column."""
        require(
            -limits.MAX_MAGNITUDE <= self.low <= self.fill <= self.high <= limits.MAX_MAGNITUDE,
            f"column {self.name!r} must have low <= fill <= high, within {limits.MAX_MAGNITUDE:g}",
        )
        time = TimeScale(**dict(self.time)) if self.time else None
        return NumberColumn(
            self.name,
            self.fill,
            self.low,
            self.high,
            self.has_gaps,
            self.unit,
            tuple(self.codes),
            time,
            self.header,
            self.sigma_mark,
            tuple((old, new) for old, new in self.replacements),
            tuple(self.spellings.items()),
        )


class TextRecord(Record):
    """A `TextColumn`."""

    kind: Literal["text"]
    name: str
    fill: str
    categories: Items[str]
    has_gaps: bool
    spellings: dict[str, str | None] = Field(default_factory=dict)
    header: str = ""

    def build(self) -> TextColumn:
        """Return the column."""
        require(
            self.fill in self.categories and len(set(self.categories)) == len(self.categories),
            f"column {self.name!r} must have distinct categories, and its fill among them",
        )
        require(
            {None, *self.categories} >= set(self.spellings.values()),
            f"the spellings of column {self.name!r} must stand for its categories, or for null",
        )
        levels, spellings = tuple(self.categories), tuple(self.spellings.items())
        return TextColumn(self.name, self.fill, levels, self.has_gaps, spellings, self.header)


ColumnRecord = Annotated[NumberRecord | TextRecord, Field(discriminator="kind")]


def describe_column(column: EncodedColumn) -> dict[str, Any]:
    """Return the fields of a `ColumnRecord`."""
    shared = {"name": column.name, "fill": column.fill, "has_gaps": bool(column.has_gaps)}
    optional: dict[str, Any]
    if isinstance(column, TextColumn):
        fields = {"kind": "text", **shared, "categories": list(column.levels)}
        optional = {}
    else:
        fields = {"kind": "number", **shared, "low": column.low, "high": column.high}
        time = column.time and asdict(column.time)
        optional = {"unit": column.unit, "codes": list(column.codes), "time": time}
        optional["sigma_mark"] = column.sigma_mark
        optional["replacements"] = [*map(list, column.replacements)]
    optional |= {"header": column.header, "spellings": dict(column.spellings)}
    return fields | {name: value for name, value in optional.items() if value}


_DTYPES = r"^(str|object|bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[\w\w?\])$"


class ClassesRecord(Record):
    """A classifier's `classes_`. Dates and durations are counts of their dtype's unit."""

    dtype: Annotated[str, Field(pattern=_DTYPES)]
    labels: Items[str | bool | int | float]

    @staticmethod
    def describe(classes: NDArray[Any]) -> dict[str, Any]:
        """Return the fields for `classes`."""
        return {
            "dtype": "str" if classes.dtype.kind in "UT" else classes.dtype.name,
            "labels": _plain_labels(classes),
        }

    def build(self) -> NDArray[Any]:
        """Return the labels in their dtype."""
        limits.check_limit(len(self.labels), limits.MAX_CLASSES, "classes")
        require(
            len(set(self.labels)) == len(self.labels) >= 2,
            "classes must hold two or more labels, all distinct",
        )
        mismatch = f"the labels in classes must be of the dtype {self.dtype}"
        try:
            with np.errstate(over="ignore"):
                classes = np.array(self.labels, dtype=self.dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(mismatch) from error
        require(_plain_labels(classes) == self.labels, mismatch)
        return classes


def _plain_labels(classes: NDArray[Any]) -> list[Any]:
    if classes.dtype.kind in "mM":
        return classes.astype(np.int64).tolist()
    return [str(label) for label in classes] if classes.dtype == object else classes.tolist()
