"""A model as a Python module that needs only the standard library."""

from collections.abc import Iterable

from pspunn.export.model import scaling_of, used_columns, used_inputs, used_units
from pspunn.export.plain import to_text
from pspunn.model.encoding import TextColumn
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

_NETWORK = '''\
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


def _outputs(row):
    values = {name: _read(name, row[name]) for name in COLUMNS}
    logs = []
    for name, kind, category, low, high, origin, scale, offset in _INPUTS:
        value, is_gap = values[name]
        x = value if kind == "number" else float(is_gap if kind == "gap" else value == category)
        logs.append(math.log((min(max(x, low), high) - origin) / scale + offset))
    sums = [0.0] * len(_BIAS)
    for exponents, log_shift, log_cap, weights in _UNITS:
        log = sum(exponent * logs[i] for i, exponent in exponents.items()) - log_shift
        product = math.exp(min(log, log_cap))
        sums = [total + weight * product for total, weight in zip(sums, weights)]
    return [bias + total for bias, total in zip(_BIAS, sums)]
'''

_REGRESSOR = '''\
def predict(row: dict) -> float:
    """Return the predicted value of TARGET."""
    return _outputs(row)[0]'''

_CLASSIFIER = '''\
def predict(row: dict):
    """Return the predicted label, one of CLASSES."""
    scores = _outputs(row)
    return CLASSES[scores.index(max(scores))]


def predict_proba(row: dict) -> dict:
    """Return the probability of each label."""
    scores = _outputs(row)
    gaps = [score - max(scores) for score in scores]
    shares = {shares}
    return {{label: share / sum(shares) for label, share in zip(CLASSES, shares)}}'''

_SHARES = {
    "softmax": "[math.exp(gap) for gap in gaps]",
    "clip": "[max(gap - sum(gaps) / len(gaps) + 1 / len(gaps), 0.0) for gap in gaps]",
}


def to_python(model: ProductModel) -> str:
    """Return a module that defines ``predict(row)`` and, for classes, ``predict_proba(row)``."""
    formula = "".join(f"# {line}".rstrip() + "\n" for line in to_text(model).split("\n"))
    names = f"TARGET = {model.target!r}\n"
    if model.labels:
        names += f"CLASSES = {model.labels!r}\n"
    interface = _CLASSIFIER.format(shares=_SHARES[model.link]) if model.link else _REGRESSOR
    return "\n".join([_HEADER, formula, names, *_tables(model), "", _NETWORK, "", interface])


def _tables(model: ProductModel) -> list[str]:
    network, encoding, used = model.network, model.encoding, used_inputs(model)
    columns = []
    for column in (encoding.columns[c] for c in used_columns(model)):
        categories = column.levels if isinstance(column, TextColumn) else None
        columns.append(f"{column.name!r}: {(column.fill, categories)!r}")
    inputs = []
    for i in used:
        source = encoding.inputs[i]
        column = encoding.columns[source.column]
        is_level = source.kind == "level"
        level = column.levels[source.level] if is_level and isinstance(column, TextColumn) else None
        inputs.append((column.name, source.kind, level, *scaling_of(model, i)))
    units = [
        (
            {i: power for i, power in enumerate(network.exponents[j, used].tolist()) if power},
            float(network.log_shifts[j]),
            float(network.log_caps[j]),
            network.weights[j].tolist(),
        )
        for j in used_units(model)
    ]
    return [
        "# The columns that the model uses: what a gap counts as, and any categories.\n"
        f"COLUMNS = {{{_rows(columns)}}}\n",
        "# Column, kind and category; limits; and origin, scale and offset of the base.\n"
        f"_INPUTS = [{_rows(map(repr, inputs))}]\n",
        "# Exponents by input; shift and cap of the product's logarithm; weight in each output.\n"
        f"_UNITS = [{_rows(map(repr, units))}]\n",
        f"_BIAS = {network.bias.tolist()!r}\n",
    ]


def _rows(items: Iterable[str]) -> str:
    return "\n" + "".join(f"    {item},\n" for item in items)
