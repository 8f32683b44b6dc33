"""A model as a Python module that needs only the standard library."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from pspunn.export.code import CodePrinter
from pspunn.export.plain import to_text
from pspunn.model.encoding import NumberColumn, TextColumn
from pspunn.model.fitted import ProductModel

_HEADER = '''\
"""A product-unit model, exported by pspunn. It needs only the standard library.

Call predict(row), where row is a dict from each name in COLUMNS to its raw value. Other keys are
ignored. None or NaN is a gap. A category unseen in training counts as the most frequent one.
"""

import math
import numbers
import warnings
'''

_READ = '''\
def _read(name, value):
    """Return a column's number or category, and whether it is a gap."""
    fill, categories = COLUMNS[name]
    try:
        if value is None or value != value:
            return fill, True
    except TypeError:  # pandas.NA
        return fill, True
    if categories is None:
        try:
            number = math.nan if isinstance(value, str) and not value.strip() else float(value)
        except (TypeError, ValueError):
            raise ValueError(f"Column {name!r} must hold a number, not {value!r}.") from None
        if math.isinf(number):
            raise ValueError(f"Column {name!r} holds infinity. Use None for a missing value.")
        return (fill, True) if math.isnan(number) else (number, False)
    is_float = isinstance(value, numbers.Real) and not isinstance(value, numbers.Rational)
    text = str(int(value)) if is_float and float(value).is_integer() else str(value)
    if text not in categories:
        warnings.warn(f"Column {name!r} has the unseen category {text!r}. It counts as {fill!r}.")
        return fill, False
    return text, False
'''

_REGRESSOR = '''\
def predict(row: dict) -> float:
    """Return the predicted value of TARGET."""
    return _outputs(row)[0]'''

_CLASSIFIER = '''\
def predict(row: dict):
    """Return the predicted label, one of CLASSES."""
    scores = _outputs(row)[: len(CLASSES)]
    return CLASSES[scores.index(max(scores))]


def predict_proba(row: dict) -> dict:
    """Return the probability of each label."""
    return dict(zip(CLASSES, _outputs(row)[len(CLASSES) :]))'''


def to_python(model: ProductModel) -> str:
    """Return a module that defines ``predict(row)`` and, for classes, ``predict_proba(row)``."""
    formula = "".join(f"# {line}".rstrip() + "\n" for line in to_text(model).split("\n"))
    names = f"TARGET = {model.target!r}\n"
    if model.labels:
        names += f"CLASSES = {model.labels!r}\n"
    printer, results = _Python(model.encoding), sum(model.expressions(), ())
    columns = [
        "# The columns that the model uses: what a gap counts as, and any categories.",
        "COLUMNS = {",
        *(
            f"    {c.name!r}: {(c.fill, c.levels if isinstance(c, TextColumn) else None)!r},"
            for c in (model.encoding.columns[position] for position in printer.columns(*results))
        ),
        "}\n",
    ]
    outputs = [
        "def _outputs(row):",
        '    """Return the prediction, or the scores and then the probabilities."""',
        "    cells = {name: _read(name, row[name]) for name in COLUMNS}",
        *(f"    {name} = {code}" for name, code in printer.steps(results)),
        "    return [",
        *(f"        {printer.write(result)}," for result in results),
        "    ]\n",
    ]
    interface = _CLASSIFIER if model.link else _REGRESSOR
    return "\n".join([_HEADER, formula, names, *columns, "", _READ, "", *outputs, "", interface])


class _Python(CodePrinter):
    line_break = " \\\n            "
    functions: ClassVar[Mapping[str, str]] = {
        **{name: f"math.{name}({{0}})" for name in ("exp", "log", "sin", "cos")},
        "power": "math.pow({0}, {1})",
        "abs": "abs({0})",
        "min": "min({0}, {1})",
        "max": "max({0}, {1})",
        "if_less": "({2} if {0} < {1} else {3})",
        "if_equal": "({2} if {0} == {1} else {3})",
    }

    def value(self, position: int, column: NumberColumn) -> str:
        return f"cells[{column.name!r}][0]"

    def is_gap(self, position: int) -> str:
        return f"float(cells[{self.encoding.columns[position].name!r}][1])"

    def is_among(self, position: int, levels: Sequence[str]) -> str:
        return f"float(cells[{self.encoding.columns[position].name!r}][0] in {tuple(levels)!r})"
