"""The one rule of selection: the description length of a model and of the rows given the model.

A formula's constants are coded to the precision that the rows give them (Rissanen, 1996), and its
form node by node, with short codes for what people write often. Where the constants have no sizes
of their own, as in a stepwise regression, gMDL gives each the same share (Hansen and Yu, 2001).
All lengths are in nats.
"""

import math

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.catalogue import SHAPES
from pspunn.formula.tree import (
    ZERO,
    Call,
    Column,
    Constant,
    Node,
    Number,
    Power,
    Product,
    Sum,
    children,
    columns_of,
    constants_of,
    evaluate,
    factors_of,
    nodes,
    terms_of,
)
from pspunn.learner.formulas.forms import WAVES, exponents_in, exponents_of_shape, is_shape

# The prices of the parts of a form.
_COMMON, _USUAL, _RARE = 1.0, 2.0, 3.0
# A shape of each rank is half as likely as one of the rank before. The others come last.
_RANKS = (
    "line power decay",
    "quadratic plateau association michaelis_menten logistic logistic4 gaussian sine",
    "logarithm two_decays absorption hill arrhenius lorentzian damped_sine hinge two_lines",
)
_RANK_OF = {name: rank for rank, names in enumerate(_RANKS) for name in names.split()}
_RARE_FUNCTIONS = ("tanh", "cosh")

USUAL_CONSTANT = _RARE  # about what a constant costs, for the search's estimates
LEAST_CONSTANT = _USUAL
OTHER_NOISE = _USUAL  # than the plainest, which people expect
SURPRISE = 2 * _USUAL  # in what a formula does, or a pi in it
SLIP = _USUAL + _RARE  # in a table, and of one of some nine kinds or powers of ten
EXACT_EXPONENT = _USUAL  # against the simplest one, before the rows are seen
EXACT_RATIO = _COMMON  # a coefficient among several columns, whose units often cancel
EXACT_WITH_UNITS = _USUAL + _RARE  # one in a formula of one column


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


def precision_cost(effects: Floats, signal: float) -> float:
    """Return the nats of a formula's constants: the logarithm of Occam's factor.

    Parameters
    ----------
    effects : ndarray of shape (n_constants, n_rows)
        What a change of each constant by its own size does to the rows, in deviations of the noise.
    signal : float
        The length of what the formula explains, in the same unit. The prior of a constant that
        does less is wider than its size, by the root of the ratio.

    Notes
    -----
    A constant that does next to nothing still costs `LEAST_CONSTANT`. The place of a sharp step has
    no derivative on any row, and yet it was chosen to suit them.
    """
    products = effects @ effects.T
    squares = np.diagonal(products) + 1e-300
    widths = np.sqrt(np.maximum(signal / np.sqrt(squares), 1))
    # The last term keeps rounding errors from making the matrix singular.
    information = products * np.outer(widths, widths) + np.diag(1 + 1e-13 * squares * widths**2)
    shortfalls = np.maximum(LEAST_CONSTANT - np.log(np.diagonal(information)) / 2, 0)
    cost = float(np.linalg.slogdet(information)[1] / 2 + shortfalls.sum())
    return cost if cost < math.inf else math.inf


def constant_sizes(tree: Node, inputs: Floats) -> dict[str, float]:
    """Return the size that each constant of a written-out tree is known to a share of.

    That is its own, but for an exponent, a phase or a shift, which may be 0 as well as any value.
    """
    sizes: dict[str, float] = {}

    def visit(node: Node, owner: Node | None) -> None:
        if type(node) is Constant:
            sizes.setdefault(node.name, abs(node.value))
        for child in children(node):
            visit(child, node)
        if type(node) is Power and type(node.exponent) is Constant:
            sizes[node.exponent.name] = max(abs(node.exponent.value), 1.0)
        elif type(node) is Sum and owner is not None:
            lasts = (factors_of(term) for term in node.terms)
            shifts = (
                each[-1] for each in lasts if all(type(factor) is Number for factor in each[:-1])
            )
            if shift := next((each for each in shifts if type(each) is Constant), None):
                is_phase = type(owner) is Call and owner.name in WAVES
                values = [2 * math.pi] if is_phase else np.sort(np.abs(evaluate(node, inputs)))
                sizes[shift.name] = float(values[len(values) // 2])

    visit(tree, None)
    return sizes


def exponent_cost(value: float) -> float:
    """Return the nats of an exact exponent. Small whole ones are cheapest, and then halves."""
    denominator = next((each for each in (1, 2, 3, 4) if value * each % 1 == 0), 12)
    numerator = max(abs(value) * denominator, 1)
    return math.log(numerator) + _COMMON / 2 * (value < 0) + (denominator - 1) * _USUAL


def number_cost(value: float) -> float:
    """Return the nats of an exact coefficient: a small fraction, perhaps with a power of pi."""
    for exponent in (0, 1, -1, 2, -2):
        for denominator in range(1, 9):
            numerator = abs(value) / math.pi**exponent * denominator
            if 0.5 < numerator < 1e3 and abs(numerator - round(numerator)) < 1e-9:
                return SURPRISE * abs(exponent) + 1.5 * math.log(round(numerator) * denominator)
    return 0.0


def form_cost(tree: Node, n_columns: int) -> float:
    """Return the nats that say which form `tree` has, given a table of `n_columns` inputs.

    Beside its parts, a form pays for each exact coefficient, and for each mixture of shapes.
    """
    columns = columns_of(tree)
    if not columns:
        return 0.0
    n_exact = 1 + _inner_coefficients(tree) - len(constants_of(tree).keys() - exponents_in(tree))
    each = EXACT_RATIO if len(columns) > 1 else EXACT_WITH_UNITS
    return part_cost(tree, n_columns) + each * max(n_exact, 0) + _USUAL * _n_mixtures(tree)


def _n_mixtures(tree: Node) -> int:
    """Count the shapes that meet another kind, or are multiplied by more of their own column."""
    calls = (node for node in nodes(tree) if type(node) is Call and is_shape(node))
    shapes = {(node.name, *columns_of(node)) for node in calls}
    count = len(shapes) - len({shape[1:] for shape in shapes})
    for factors in (node.factors for node in nodes(tree) if type(node) is Product):
        read = [*map(columns_of, factors)]
        count += sum(read.count(columns_of(each)) > 1 for each in factors if is_shape(each))
    return count


def _inner_coefficients(node: Node) -> int:
    """Return how many coefficients `node` could have, beside its scale."""
    count = sum(map(_inner_coefficients, children(node)))
    if type(node) is Sum:
        return count + len(node.terms) - 1
    if type(node) is not Call:
        return count
    if is_shape(node):
        n_constants = sum(each != ZERO for each in node.arguments[1:])
        return count + n_constants - 1 - len(exponents_of_shape(node.name))
    return count + (node.name not in ("log", "abs", "sign") and ZERO not in node.arguments)


def _is_standard(node: Node) -> bool:
    """Tell whether `node` is a shape of one column, with the usual signs."""
    if not (type(node) is Call and is_shape(node) and type(node.arguments[0]) is Column):
        return False
    shape = SHAPES[node.name]
    values = [each.value if type(each) is Constant else math.nan for each in node.arguments[1:]]
    return math.isnan(sum(values)) or shape.is_usual(
        dict(zip(shape.constants, values, strict=True))
    )


def part_cost(part: Node, n_columns: int) -> float:
    """Return the nats of the symbols in some part of a formula."""
    column = _COMMON + math.log(n_columns)

    def cost(node: Node, depth: int) -> float:
        """`depth` counts the functions around `node`. One inside another is rarer."""
        if type(node) is Column:
            return column
        if type(node) is Constant:
            return 0.0
        if type(node) is Number:
            return number_cost(node.value)
        if type(node) is Product:
            return sum(factor_cost(factor, depth) for factor in node.factors)
        if type(node) is Sum:
            inside = sum(cost(term, depth) for term in node.terms) + _USUAL * (len(node.terms) - 1)
            return inside - _COMMON * any(type(term) in (Constant, Number) for term in node.terms)
        if type(node) is Power:
            base, exponent = factor_cost(node.base, depth), node.exponent
            if type(exponent) is Number:
                # The root of a sum is as common as its reciprocal.
                is_root = type(node.base) is Sum and abs(exponent.value) == 0.5
                return base + exponent_cost(exponent.value * (1 + is_root)) + is_root / 2
            is_odd = type(node.base) is Call and node.base.name not in ("abs", "max")
            return base + cost(exponent, depth) + _USUAL + _COMMON * depth + _RARE * is_odd
        assert type(node) is Call
        if node.name == "sign":  # its column is paid for by the power of its size
            return 0.0
        inside = sum(cost(argument, depth + 1) for argument in node.arguments)
        if node.name == "max":  # a corner is paid for where the formula's behaviour is
            return inside
        if _is_standard(node):
            return inside + math.log(2) * _RANK_OF.get(node.name, len(_RANKS)) - _COMMON / 2
        is_rare = is_shape(node) or node.name in _RARE_FUNCTIONS
        return inside + _RARE * (1 + is_rare) + _USUAL * depth

    def factor_cost(node: Node, depth: int) -> float:
        return cost(node, depth) + _USUAL * (len(terms_of(node)) > 1)

    return cost(part, 0)
