"""Making constants exact, or equal to each other, where that shortens the description."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pspunn.arrays import Floats
from pspunn.formula.catalogue import SHAPES
from pspunn.formula.tree import (
    ZERO,
    Call,
    Constant,
    Node,
    Number,
    columns_of,
    constants_of,
    evaluate,
    multiply,
    nodes,
    rewrite,
    substitute,
    terms_of,
)
from pspunn.learner.formulas.candidates import Candidate, Sample
from pspunn.learner.formulas.description import exponent_cost, number_cost
from pspunn.learner.formulas.forms import WAVES, exponents_in, new_constant, written_out

_ODDS = math.log(10)  # that an exact value needs against chance
_RANGE = 10.0  # of the exponents, and of the logarithms of the coefficients, that people meet
# Nats against the simplest exact value, a priori. In a formula of one column a coefficient depends
# on the units. Among several columns, units often cancel.
_EXACT_EXPONENT, _EXACT_COEFFICIENT, _EXACT_WITH_UNITS = 2.0, 1.0, 5.0

_FRACTIONS = np.unique([p / q for p in range(1, 9) for q in range(1, 9)])
_COEFFICIENTS = np.concatenate([_FRACTIONS, _FRACTIONS * math.pi, _FRACTIONS / math.pi])
_COEFFICIENT_COSTS = np.array([*map(number_cost, _COEFFICIENTS)])
_RATIOS = (1.0, 2.0, 1 / 2, 3.0, 1 / 3, 4.0, 1 / 4)


class _Step(NamedTuple):
    """Sets constant `first` to `value`, times constant `second` if there is one."""

    gain: float
    first: int
    value: float
    second: int | None = None


def rounded(sample: Sample, candidate: Candidate) -> Candidate:
    """Return the shortest description that making a candidate's constants exact leads to.

    The steps are planned on the normal approximation to the likelihood, and checked by a fit.
    Exponents and zeros come first, since the other constants follow them far from linearly.
    """
    for choices in (_Plan.exponents_and_zeros, _Plan.coefficients):
        is_finished = False
        while candidate.n_constants and not is_finished:
            plan = _Plan(sample, candidate)
            while step := max((each for each in choices(plan) if each.gain > 0), default=None):
                plan.take(step)
            count, is_finished = len(plan.stages), True
            while count:
                reached = sample.fitted(sample.simplified(plan.tree(count)), candidate.noise)
                if reached.score < candidate.score:
                    candidate, is_finished = reached, False
                    break
                count //= 2
    return candidate


def _odds(error: float, distance: float | Floats, cost: float | Floats) -> Floats:
    """Return the log odds of an exact value that is `distance` standard errors from an estimate."""
    return np.log(_RANGE / math.sqrt(2 * math.pi)) - np.log(error) - cost - np.square(distance) / 2


class _Plan:
    """A candidate's constants as a normal distribution, which each step conditions further."""

    def __init__(self, sample: Sample, candidate: Candidate) -> None:
        self._tree, self._names = candidate.tree, candidate.fit.names
        known = constants_of(self._tree)
        self._fitted = self._values = np.array([known[name] for name in self._names])
        self._root = candidate.fit.covariance_root * math.sqrt(sample.variance(candidate))
        self._quantile = stdtrit(max(sample.n_rows - len(known), 1), 0.975)
        self._saving = sample.constant_cost(candidate)
        self._free = list(range(len(self._names)))
        self._exponents, self._phases = exponents_in(self._tree), _phases(self._tree)
        self._is_linear = _of_shapes(self._tree)
        self._exponents -= _hill_slopes(self._tree)
        self.stages: list[tuple[_Step, Floats]] = []

    def _estimates(self) -> Iterator[tuple[int, str, float, float]]:
        errors = np.linalg.norm(self._root, axis=0)
        for k in self._free:
            if 0 < errors[k] < math.inf and abs(self._values[k]) < math.inf:
                yield k, self._names[k], self._values[k], errors[k]

    def exponents_and_zeros(self) -> Iterator[_Step]:
        """Yield the nearest simple value of each exponent and phase, and 0 for a coefficient.

        A whole or half exponent may be taken inside its 95% interval. Any other value must be
        nearer than chance allows.
        """
        for k, name, value, error in self._estimates():
            is_phase = name in self._phases
            if not is_phase and self._is_linear.get(name, True):
                yield _Step(self._saving + 2 - (value / error) ** 2 / 2, k, 0.0)
            for denominator in (1,) if is_phase else (1, 2, 3, 4) * (name in self._exponents):
                spacing = math.pi / 2 if is_phase else 1 / denominator
                exact = float(np.rint(value / spacing)) * spacing
                distance, cost = abs(value - exact) / error, 0 if is_phase else exponent_cost(exact)
                is_inside = distance < self._quantile and denominator <= 2
                if is_inside or _odds(error, distance, _EXACT_EXPONENT + cost) > _ODDS:
                    freed = self._saving + 1 + (0 if is_phase else math.log1p(abs(value)))
                    yield _Step(freed - cost - distance**2 / 2, k, exact)

    def coefficients(self) -> Iterator[_Step]:
        """Yield the likeliest exact value of each coefficient, and ratio of each pair."""
        prior = _EXACT_COEFFICIENT if len(columns_of(self._tree)) > 1 else _EXACT_WITH_UNITS
        others = self._exponents | self._phases | self._is_linear.keys()
        plain = [each for each in self._estimates() if each[1] not in others and each[2]]
        for k, _, value, error in plain:
            distances = (abs(value) - _COEFFICIENTS) / error
            odds = _odds(error / abs(value), distances, prior + _COEFFICIENT_COSTS)
            yield _Step(odds.max() - _ODDS, k, math.copysign(_COEFFICIENTS[odds.argmax()], value))
        for (other, _, below, _), (k, _, above, _) in combinations(plain, 2):
            size = abs(above / below)
            ratio = math.copysign(min(_RATIOS, key=lambda each: abs(size - each)), above / below)
            difference = self._root[:, k] - ratio * self._root[:, other]
            error = np.sqrt(difference @ difference)
            cost = prior + number_cost(ratio)
            odds = _odds(error / abs(above), (above - ratio * below) / error, cost)
            yield _Step(float(odds) - _ODDS, k, ratio, other)

    def take(self, step: _Step) -> None:
        direction, miss = self._root[:, step.first], self._values[step.first] - step.value
        if step.second is not None:
            direction = direction - step.value * self._root[:, step.second]
            miss = self._values[step.first] - step.value * self._values[step.second]
        shares = direction @ self._root / (direction @ direction)
        self._values, self._root = (
            self._values - shares * miss,
            self._root - np.outer(direction, shares),
        )
        self._free.remove(step.first)
        self.stages.append((step, self._values))

    def tree(self, count: int) -> Node:
        """Return the formula after the first `count` steps."""
        values, ratios = self.stages[count - 1][1], self.stages[count - 1][1] / self._fitted
        # A coefficient that follows an exponent does so in its logarithm, and keeps its sign.
        shrunk = self._fitted * np.exp(np.maximum(ratios - 1, -3))
        follows = [name not in self._exponents | self._phases for name in self._names]
        values = np.where((ratios < 0.5) & follows, shrunk, values)
        new: dict[str | int, Node] = {
            name: Constant(name, value)
            for name, value in zip(self._names, values.tolist(), strict=True)
        }
        for step, _ in reversed(self.stages[:count]):
            other = 1.0 if step.second is None else new[self._names[step.second]]
            new[self._names[step.first]] = multiply(step.value, other)
        return rewrite(substitute(self._tree, new), _worked_out)


def _phases(tree: Node) -> set[str]:
    phases = set()
    for node in nodes(tree):
        if type(node) is Call and node.name in WAVES:
            phases |= {term.name for term in terms_of(node.arguments[0]) if type(term) is Constant}
        elif type(node) is Call and node.name.endswith("sine"):
            phases |= constants_of(node.arguments[-1]).keys()
    return phases


def _hill_slopes(tree: Node) -> set[str]:
    """Return the exponents of shapes other than the power law, which are measured and not exact."""
    others = (node for node in nodes(tree) if type(node) is Call and node.name != "power")
    return {each.name for node in others for each in node.arguments[1:] if type(each) is Constant}


def _of_shapes(tree: Node) -> dict[str, bool]:
    """Return whether each constant of a shape is linear. People want these quantities measured."""
    return {
        argument.name: name not in SHAPES[node.name].nonlinear
        for node in nodes(tree)
        if type(node) is Call and node.name in SHAPES
        for argument, name in zip(node.arguments[1:], SHAPES[node.name].constants, strict=True)
        if type(argument) is Constant
    }


def _worked_out(node: Node) -> Node:
    """Replace a call that reads no column any more by its value, and write out an altered shape."""
    if type(node) is not Call:
        return node
    plain = written_out(node)
    if columns_of(plain):
        is_phase = node.name.endswith("sine") and ZERO not in node.arguments[:-1]
        return plain if ZERO in node.arguments[1:] and not is_phase else node
    value = float(evaluate(plain, np.zeros((1, 0)))[0])
    return new_constant(value) if constants_of(plain) else Number(value)
