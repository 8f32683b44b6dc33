"""How many digits each number of a printed formula needs."""

import itertools
import math
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import Call, Column, Constant, Node, Number, columns_of, nodes
from pspunn.model.encoding import NumberColumn, TextColumn
from pspunn.model.fitted import ProductModel
from pspunn.model.formula import Formula, inside_limits, mapped

Leaf: TypeAlias = Number | Constant

_FEWEST_DIGITS, _MOST_DIGITS_FOR_INTERVAL, _ALL_DIGITS = 4, 10, 17
_TOLERANCE = 2.5e-3  # as a share of the target's standard deviation
_SHARE_OF_ERROR, _LEAST_TOLERANCE = 0.1, 1e-6  # a close fit is printed more closely
_SHARE_OF_INTERVAL = 0.025  # about a tenth of a standard error
_NOISE = 1e-13  # the share of a number that is only the fit's own rounding error
_SCORE_PER_PROBABILITY = 4.0  # the softmax's slope is at most 1/4
_N_PROBES, _MOST_INPUTS_COVERED = 400, 3
_TINY = 1e-300
_MOST_SHORTENED = 24  # each number that is shortened on its own costs evaluations
_LARGEST_RATIO = 1000  # of a simple fraction's numerator times its denominator


def rounded(value: float, digits: int) -> float:
    """Round `value` to a number of significant digits."""
    return float(f"{value:.{digits}g}")


def simple_fraction(value: float) -> Fraction | None:
    """Return the fraction of small whole numbers that `value` is, if any."""
    if not 1 / _LARGEST_RATIO <= abs(value) <= _LARGEST_RATIO:
        return None
    fraction = Fraction(value).limit_denominator(_LARGEST_RATIO)
    is_small = abs(fraction.numerator) * fraction.denominator <= _LARGEST_RATIO
    return fraction if is_small and math.isclose(fraction, value, rel_tol=_NOISE) else None


def multiple_of_pi(value: float) -> tuple[Fraction, int] | None:
    """Return the simple fraction and the power of pi whose product is `value`, if any."""
    found = ((simple_fraction(value / math.pi**k), k) for k in (1, -1, 2, -2))
    return next(((fraction, k) for fraction, k in found if fraction), None)


def is_short(value: float, digits: int = 6) -> bool:
    """Tell whether `value` is a decimal of so many digits, but for rounding error."""
    return math.isclose(value, rounded(value, digits), rel_tol=_NOISE)


def printed_constants(model: ProductModel) -> dict[str, float]:
    """Return the value of each constant as the formula prints it, by name."""
    values = printed_values(model)
    constants = model.formula.constants.items()
    return {name: values.get(Constant(name, value), value) for name, value in constants}


@lru_cache(maxsize=4)
def printed_values(model: ProductModel) -> Mapping[Leaf, float]:
    """Return the numbers that are rounded, with the fewest digits that reproduce the model.

    Terms can cancel heavily, so no fixed number of digits is enough for every formula.
    """
    trees, probes = model.formula.trees, probe_rows(model)
    exact = model.formula.outputs(probes)
    allowed = _allowed_errors(model, exact)
    if len(columns_of(*trees)) > _MOST_INPUTS_COVERED:
        # A steep unit may matter on a few rows only, which the probes would miss.
        units = [inside_limits(unit) for unit in model.formula.units]
        sizes = Formula(*units).outputs(probes)
        is_positive = np.all(sizes >= 0, axis=0).tolist()
        trees += tuple(itertools.compress(units, is_positive))
        exact = np.hstack([exact, sizes[:, is_positive]])
        allowed = np.hstack([allowed, _TOLERANCE * sizes[:, is_positive] + _TINY])

    def agrees(values: Mapping[Leaf, float]) -> bool:
        def change(node: Node) -> Node:
            return Number(values.get(node, node.value)) if isinstance(node, Leaf) else node

        errors = np.abs(Formula(*mapped(trees, change)).outputs(probes) - exact)
        return bool(((errors <= allowed) | np.isnan(exact)).all())

    tested = {part for node in _tests(trees) for part in node.arguments if isinstance(part, Leaf)}
    leaves = dict.fromkeys(n for n in nodes(*trees) if isinstance(n, Leaf) and n not in tested)
    short = {leaf: rounded(leaf.value, 12) for leaf in leaves if is_short(leaf.value)}
    free = [leaf for leaf in leaves if leaf not in short and not _is_exact(leaf)]
    if not agrees(short):
        short, free = {}, [*short, *free]
    fewest = {leaf: _fewest_digits(leaf, model) for leaf in free}
    for most in range(_FEWEST_DIGITS, _ALL_DIGITS + 1):
        values = short | {leaf: rounded(leaf.value, max(most, fewest[leaf])) for leaf in free}
        if agrees(values):
            break
    for leaf in free if len(free) <= _MOST_SHORTENED else ():
        shorter = (values | {leaf: rounded(leaf.value, n)} for n in range(fewest[leaf], most))
        values = next(filter(agrees, shorter), values)
    return values


def _fewest_digits(leaf: Leaf, model: ProductModel) -> int:
    """Return the digits that keep a constant well inside its confidence interval."""
    findings = model.uncertainty.findings if model.uncertainty else {}
    finding = findings.get(leaf.name) if isinstance(leaf, Constant) else None
    allowed = math.inf
    if finding and finding.estimate:
        ends = finding.estimate.low, finding.estimate.high, leaf.value
        allowed = _SHARE_OF_INTERVAL * (max(ends) - min(ends))
    choices = range(_FEWEST_DIGITS, _MOST_DIGITS_FOR_INTERVAL)
    enough = (n for n in choices if abs(rounded(leaf.value, n) - leaf.value) <= allowed)
    return next(enough, _MOST_DIGITS_FOR_INTERVAL)


def _is_exact(leaf: Leaf) -> bool:
    value = leaf.value
    if type(leaf) is Number and (value == rounded(value, 12) or is_short(1 / value, 10)):
        return True
    return bool(simple_fraction(value) or multiple_of_pi(value))


def _tests(trees: tuple[Node, ...]) -> list[Call]:
    return [node for node in nodes(*trees) if type(node) is Call and node.name == "equals"]


def _allowed_errors(model: ProductModel, exact: Floats) -> Floats:
    deviation = _SCORE_PER_PROBABILITY if model.link == "softmax" else model.target_std
    tolerance = _TOLERANCE
    if model.front and not model.link and deviation:
        close = _SHARE_OF_ERROR * model.front[model.selected].error / deviation
        tolerance = float(np.clip(close, _LEAST_TOLERANCE, _TOLERANCE))
    if model.loss and LOSSES[model.loss].is_positive:  # each prediction is judged by its own size
        return tolerance * np.abs(exact)
    # Unlikely combinations of values give outputs far from the usual, where error is harmless.
    return tolerance * np.fmax(deviation, np.abs(exact - exact[0])) + _NOISE * np.abs(exact)


def landmarks(model: ProductModel) -> Floats:
    """Return the lowest, a typical and the highest training value of each input: (3, n_inputs)."""
    marks = []
    for source in model.encoding.inputs:
        column = model.encoding.columns[source.column]
        if source.kind == "number" and isinstance(column, NumberColumn):
            marks.append((column.low, column.fill, column.high))
        else:
            marks.append((0.0, 0.0, 1.0))
    return np.transpose(marks)


def probe_rows(model: ProductModel) -> Floats:
    """Return inputs from all over the training range. The first row is the most typical."""
    generator = np.random.default_rng(0)
    marks, tests = landmarks(model), [test.arguments for test in _tests(model.formula.trees)]
    reach = np.minimum(np.linspace(0, 2, _N_PROBES), 1)
    corners = slice(-_N_PROBES // 10, None)
    common = generator.uniform(-1, 1, _N_PROBES)
    values = []
    for index, source in enumerate(model.encoding.inputs):
        column = model.encoding.columns[source.column]
        if source.kind == "number":
            places = generator.uniform(-1, 1, _N_PROBES)
            places[::4] = common[::4]  # real columns often rise together
            places[corners] = np.sign(places[corners])
            value = np.interp(places * reach, [-1, 0, 1], marks[:, index])
            if tested := [v.value for x, v in tests if x == Column(index) and isinstance(v, Leaf)]:
                value[1::2] = generator.choice(tested, _N_PROBES // 2)
        elif source.kind == "level" and source.level == 0 and isinstance(column, TextColumn):
            value = generator.integers(len(column.levels), size=_N_PROBES).astype(float)
        else:
            continue
        if column.has_gaps:
            value[generator.random(_N_PROBES) < reach / 4] = np.nan
        values.append(value)
    return model.encoding.expand(values)
