"""Proving from signs alone that a formula never falls, or never rises, with a column.

A sign is 1 for "never negative", -1 for "never positive", 0 for zero, and NaN for unknown.
"""

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner.laws import kernel
from pspunn.learner.laws.form import Columns, Form
from pspunn.model.expression import bounds
from pspunn.model.factors import Cos, Equals, Factor, InnerFactor, InputFactor, Sin
from pspunn.model.product import ProductNetwork

Signs = tuple[float, float]  # of a value, and of its derivative


def is_monotonic(form: Form, columns: Columns, directions: Floats) -> bool:
    """Tell whether `form` follows each column's direction, 1 or -1, for every input."""
    return all(
        _product(form, columns, term, column)[1] in (0, directions[column])
        for column in np.flatnonzero(directions).tolist()
        for term in np.flatnonzero(form.kinds == kernel.TERM).tolist()
    )


def is_monotonic_network(network: ProductNetwork, directions: Floats) -> bool:
    """Tell the same of a regressor's finished network, with a direction for each input."""
    for column in np.flatnonzero(directions).tolist():
        for unit, weight in enumerate(network.weights[:, 0].tolist()):
            parts = [_raised(_factor(each, column), power) for each, power in network.powers(unit)]
            parts.append((1.0, float(np.sign(network.exponents[unit, column]))))
            if _multiplied(weight, parts)[1] not in (0, directions[column]):
                return False
    return True


def _factor(factor: Factor, column: int) -> Signs:
    if isinstance(factor, InnerFactor):
        parts = [_raised(_factor(each, column), power) for each, power in factor.inner.powers]
        slope = _multiplied(factor.inner.coefficient, parts)[1]
    else:
        slope = float(isinstance(factor, InputFactor) and factor.input == column)
    value = 1.0 if bounds(factor.expression)[0] >= 0 else np.nan
    return value, slope and np.nan if isinstance(factor, Sin | Cos | Equals) else slope


def _product(form: Form, columns: Columns, node: int, column: int) -> Signs:
    parts = [
        _raised((np.nan if columns.is_signed[i] else 1.0, float(i == column)), exponent)
        for i, exponent in enumerate(form.exponents[node])
        if exponent
    ]
    for child in np.flatnonzero(form.parents == node).tolist():
        base = _base(form.kinds[child], _product(form, columns, child, column))
        parts.append(_raised(base, form.values[child, kernel.POWER]))
    return _multiplied(form.values[node, kernel.COEFFICIENT], parts)


def _multiplied(coefficient: float, parts: list[Signs]) -> Signs:
    value, slope = float(np.sign(coefficient)), 0.0
    for part, part_slope in parts:  # the product rule
        first, second = slope and slope * part, part_slope and part_slope * value
        value, slope = value * part, first or second if first * second >= 0 else np.nan
    return value, slope


def _base(kind: int, inner: Signs) -> Signs:
    value, slope = inner
    if kind in (kernel.SIN, kernel.COS):
        return np.nan, slope and np.nan
    is_positive = kind == kernel.EXP or (value == 1 and kind != kernel.LOG)
    return 1.0 if is_positive else np.nan, slope


def _raised(base: Signs, power: float) -> Signs:
    value, slope = base
    if value == 1 or power % 1:  # under such a power a negative base counts as zero
        return 1.0, slope * float(np.sign(power))
    is_odd = power % 2 == 1
    return np.nan if is_odd else 1.0, slope if is_odd and power > 0 else slope and np.nan
