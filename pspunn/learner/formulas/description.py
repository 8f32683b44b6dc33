"""The one rule of selection: the description length of a model and of the rows given the model.

Constants and residuals are coded by gMDL (Hansen and Yu, 2001). The form is coded node by node,
with short codes for what people write often. All lengths are in nats.
"""

import math

from pspunn.formula.catalogue import SHAPES
from pspunn.formula.tree import Call, Column, Constant, Node, Number, Power, Product, Sum

USUAL_CONSTANT = 3.0  # about what a constant costs, for the search's estimates

_TERM, _CONSTANT_TERM = 2.0, 1.2  # to say that a sum goes on
_FACTOR = 1.0  # to say that a product goes on, beside the choice of its column
_BRACKET = 2.5  # a sum inside a factor
_CALL = 3.0
_STANDARD_SHAPE, _BASIC_SHAPE = 1.8, 0.5  # in place of a factor's
_BASIC_SHAPES = ("line", "power", "decay")  # far commoner than the rest


def description_length(
    n_rows: float, error: float, null_error: float, n_constants: float, form_cost: float = 0.0
) -> float:
    """Return the nats that code a model and its residuals, but for a term that all models share.

    Parameters
    ----------
    n_rows : float
        The number of independent rows.
    error, null_error : float
        The sum of squared residuals, or the deviance, of the model and of the best constant.
    n_constants : float
        The number of fitted constants, or the effective number.
    form_cost : float
        The nats that say which form the model has.
    """
    if not (n_constants < n_rows and 0 < error < math.inf):
        return math.inf
    variance = error / (n_rows - n_constants)
    each = constant_cost(variance, null_error - error, n_constants)
    return n_rows / 2 * math.log(variance) + n_constants * each + form_cost


def constant_cost(variance: float, explained: float, n_constants: float) -> float:
    """Return the nats of one constant, which needs more digits the more precise the fit is."""
    return math.log1p(max(explained, 0.0) / (max(n_constants, 1.0) * variance)) / 2


def exponent_cost(value: float) -> float:
    """Return the nats of an exact exponent. Small whole ones are cheapest, and then halves."""
    denominator = next((each for each in (1, 2, 3, 4) if value * each % 1 == 0), 12)
    numerator = max(abs(value) * denominator, 1)
    return math.log(numerator) + 0.5 * (value < 0) + (denominator - 1) * 1.8


def number_cost(value: float) -> float:
    """Return the nats of an exact coefficient: a small fraction, perhaps with a power of pi."""
    for cost, unit in ((0.0, 1.0), (2.0, math.pi), (2.0, 1 / math.pi)):
        for denominator in range(1, 9):
            numerator = abs(value) / unit * denominator
            if 0.5 < numerator < 1e3 and abs(numerator - round(numerator)) < 1e-9:
                return cost + 1.5 * math.log(round(numerator) * denominator)
    return 0.0


def form_cost(tree: Node, n_columns: int) -> float:
    """Return the nats that say which form `tree` has, given a table of `n_columns` inputs."""
    column = _FACTOR + math.log(n_columns)

    def cost(node: Node, is_factor: bool = False) -> float:
        if type(node) is Column:
            return column
        if type(node) is Constant:
            return 0.0
        if type(node) is Number:
            return number_cost(node.value)
        if type(node) is Product:
            return sum(cost(factor, True) for factor in node.factors)
        if type(node) is Sum:
            inside = sum(map(cost, node.terms)) + _TERM * (len(node.terms) - 1)
            if any(type(term) in (Constant, Number) for term in node.terms):
                inside += _CONSTANT_TERM - _TERM
            return inside + _BRACKET * is_factor
        if type(node) is Power:
            exponent = node.exponent
            if type(exponent) is Number:
                return cost(node.base, True) + exponent_cost(exponent.value)
            size = abs(exponent.value) if type(exponent) is Constant else 1.0
            is_odd = type(node.base) is Call and node.base.name not in ("abs", "max")
            return cost(node.base, True) + cost(exponent) + math.log1p(size) + _CALL * is_odd
        assert type(node) is Call
        if node.name == "sign":  # its column is paid for by the power of its size
            return 0.0
        if node.name == "max":  # a hinge pays for its place, which depends on the rows
            return sum(map(cost, node.arguments))
        if node.name not in SHAPES:
            return sum(map(cost, node.arguments)) + _CALL
        # A shape is standard in one column, with the usual signs. Else it is one more function.
        own = _BASIC_SHAPE if node.name in _BASIC_SHAPES else _STANDARD_SHAPE
        shape, (argument, *constants) = SHAPES[node.name], node.arguments
        values = [each.value if type(each) is Constant else math.nan for each in constants]
        is_standard = type(argument) is Column and (
            math.isnan(sum(values))
            or shape.is_usual(dict(zip(shape.constants, values, strict=True)))
        )
        return sum(map(cost, node.arguments)) + (own - _FACTOR if is_standard else 2 * _CALL)

    return cost(tree)
