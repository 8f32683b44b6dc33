"""The input columns and the class labels in a model file."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pspunn import limits
from pspunn.model.encoding import EncodedColumn, NumberColumn, TextColumn
from pspunn.modelfile.records import Items, Record, require


class NumberRecord(Record):
    """A `NumberColumn`."""

    kind: Literal["number"]
    name: str
    fill: float
    low: float
    high: float
    has_gaps: bool
    unit: str = ""

    def build(self) -> NumberColumn:
        """Return the column."""
        require(
            -limits.MAX_MAGNITUDE <= self.low <= self.fill <= self.high <= limits.MAX_MAGNITUDE,
            f"column {self.name!r} must have low <= fill <= high, within {limits.MAX_MAGNITUDE:g}",
        )
        return NumberColumn(self.name, self.fill, self.low, self.high, self.has_gaps, self.unit)


class TextRecord(Record):
    """A `TextColumn`."""

    kind: Literal["text"]
    name: str
    fill: str
    categories: Items[str]
    has_gaps: bool

    def build(self) -> TextColumn:
        """Return the column."""
        require(
            self.fill in self.categories and len(set(self.categories)) == len(self.categories),
            f"column {self.name!r} must have distinct categories, and its fill among them",
        )
        return TextColumn(self.name, self.fill, tuple(self.categories), self.has_gaps)


ColumnRecord = Annotated[NumberRecord | TextRecord, Field(discriminator="kind")]


def describe_column(column: EncodedColumn) -> dict[str, Any]:
    """Return the fields of a `ColumnRecord`."""
    shared = {"name": column.name, "fill": column.fill, "has_gaps": bool(column.has_gaps)}
    if isinstance(column, TextColumn):
        return {"kind": "text", **shared, "categories": list(column.levels)}
    unit = {"unit": column.unit} if column.unit else {}
    return {"kind": "number", **shared, "low": column.low, "high": column.high, **unit}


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
