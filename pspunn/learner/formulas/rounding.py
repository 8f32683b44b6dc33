"""Making constants exact, or equal to each other, where that shortens the description."""

import math
from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import combinations
from typing import NamedTuple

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
    Sum,
    add,
    columns_of,
    constants_of,
    evaluate,
    factors_of,
    multiply,
    nodes,
    power,
    rewrite,
    substitute,
    terms_of,
)
from pspunn.learner import tuning
from pspunn.learner.formulas.candidates import Candidate, Sample
from pspunn.learner.formulas.description import (
    EXACT_EXPONENT,
    EXACT_RATIO,
    EXACT_WITH_UNITS,
    USUAL_CONSTANT,
    exponent_cost,
    number_cost,
)
from pspunn.learner.formulas.forms import WAVES, exponents_in, new_constant, written_out
from pspunn.model.formula import Formula
from pspunn.model.uncertainty import STORED_LEVEL, student

_FRACTIONS = np.unique([p / q for p in range(1, 9) for q in range(1, 9)])
_COEFFICIENTS = np.outer(math.pi ** np.arange(-2, 3), _FRACTIONS).ravel()
_COEFFICIENT_COSTS = np.array([*map(number_cost, _COEFFICIENTS)])
SAME_EXPONENT = 5e-5  # two that agree to four decimals. Nobody means 2.0000003
_POLYNOMIALS = ("quadratic", "cubic")
_RATIOS = (1.0, 2.0, 1 / 2, 3.0, 1 / 3, 4.0, 1 / 4, 3 / 2, 2 / 3)


class _Role(Enum):
    """What a constant is, which says what it may be rounded to."""

    EXPONENT = auto()
    PHASE = auto()
    RATIO = auto()  # a coefficient among several columns, whose units often cancel
    WITH_UNITS = auto()  # a coefficient in a formula of one column
    SCALE = auto()  # of a product of columns in a shape: as a ratio, but never 0
    ZERO_ONLY = auto()  # the height of a shape in one column, or a peak's centre
    MEASURED = auto()  # such as a Km or a Hill slope: never


# Nats against the simplest exact coefficient, a priori.
_PRIORS = {_Role.RATIO: EXACT_RATIO, _Role.SCALE: EXACT_RATIO, _Role.WITH_UNITS: EXACT_WITH_UNITS}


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
    candidate = _stepped(sample, candidate, _Plan.exponents_and_zeros, sample.normalised)
    writings = [candidate]
    if (tree := rewrite(candidate.tree, _under_the_root)) != candidate.tree:
        writings.append(sample.fitted(tree, candidate.noise))
    reached = (
        _stepped(sample, each, _Plan.coefficients, sample.simplified)
        for each in writings
        if each.score < math.inf
    )
    return min(reached, key=lambda each: each.score, default=candidate)


def _stepped(
    sample: Sample,
    candidate: Candidate,
    choices: Callable[["_Plan"], Iterator[_Step]],
    tidied: Callable[[Node], Node],
) -> Candidate:
    refused: set[int] = set()  # constants whose step failed by itself
    while candidate.n_constants and len(refused) < tuning.PATIENCE:
        plan = _Plan(sample, candidate, refused)
        while step := max((each for each in choices(plan) if each.gain > 0), default=None):
            plan.take(step)
        if not (count := len(plan.stages)):
            break
        refused.add(plan.stages[0][0].first)
        while count:
            reached = sample.fitted(tidied(plan.tree(count)), candidate.noise)
            if reached.score < candidate.score and _has_fewer(reached, candidate):
                candidate, refused = reached, set()
                break
            count //= 2
    return candidate


def _under_the_root(node: Node) -> Node:
    """Move a coefficient into the root of a sum that it multiplies, where it may be simple."""
    match factors_of(node):
        case (Constant(_, value), *others):
            for root in others:
                match root:
                    case Power(Sum(terms), Number(0.5 | -0.5 as exponent)):
                        scaled = (_scaled(term, abs(value) ** (1 / exponent)) for term in terms)
                        rest = (each for each in others if each is not root)
                        return multiply(
                            math.copysign(1, value), *rest, power(add(*scaled), exponent)
                        )
    return node


def _scaled(term: Node, size: float) -> Node:
    first, *others = factors_of(term)
    if isinstance(first, Constant | Number):
        return multiply(new_constant(first.value * size), *others)
    return multiply(new_constant(size), term)


def _has_fewer(new: Candidate, old: Candidate) -> bool:
    """Tell whether `new` has fewer constants, or fewer fitted exponents. So rounding ends."""
    counts = [(len(exponents_in(each.tree)), each.n_constants) for each in (new, old)]
    return counts[0] < counts[1]


def _odds(error: float, distance: float | Floats, cost: float | Floats) -> Floats:
    """Return the log odds of an exact value that is `distance` standard errors from an estimate."""
    return (
        np.log(tuning.RANGE / math.sqrt(2 * math.pi))
        - np.log(error)
        - cost
        - np.square(distance) / 2
    )


def _saving(precision: float) -> float:
    """Return about the nats of a constant that is known to one part in `precision`."""
    return math.log1p(precision**2) / 2 + USUAL_CONSTANT


class _Plan:
    """A candidate's constants as a normal distribution, which each step conditions further."""

    def __init__(self, sample: Sample, candidate: Candidate, refused: set[int]) -> None:
        self._tree, self._names = candidate.tree, candidate.fit.names
        known = constants_of(self._tree)
        self._fitted = self._values = np.array([known[name] for name in self._names])
        variance = sample.variance(candidate.noise, candidate.fit.deviance, len(known))
        self._root = candidate.fit.covariance_root * math.sqrt(variance)
        # As for the printed intervals, which hold all at once.
        level = STORED_LEVEL ** (1 / max(Formula(self._tree).n_exponents, 1))
        self._reach = student(max(sample.n_rows - len(known), 1), level)
        self._free = [k for k in range(len(self._names)) if k not in refused]
        self._roles = _roles(self._tree, sample)
        self._owners = _owners(self._tree)
        self.stages: list[tuple[_Step, Floats]] = []

    def _estimates(self, *roles: _Role) -> Iterator[tuple[int, _Role, float, float]]:
        errors = np.linalg.norm(self._root, axis=0)
        for k in self._free:
            role = self._roles[self._names[k]]
            if role in roles and 0 < errors[k] < math.inf and 0 < abs(self._values[k]) < math.inf:
                yield k, role, self._values[k], errors[k]

    def _nearest(self, k: int, value: float, error: float, exact: float, cost: float) -> _Step:
        """Return the step to an exact exponent or phase, if that lies inside the interval.

        One that is neither whole nor a half must also be nearer than chance allows.
        """
        distance = abs(value - exact) / error
        is_inside = distance <= self._reach + SAME_EXPONENT / error
        odds = _odds(error, min(distance, self._reach), EXACT_EXPONENT + cost)
        if is_inside and (2 * exact % 1 == 0 or odds > tuning.ODDS):
            return _Step(_saving(max(abs(value), 1) / error) - cost - distance**2 / 2, k, exact)
        return _Step(0.0, k, exact)

    def exponents_and_zeros(self) -> Iterator[_Step]:
        """Yield the nearest simple values of each exponent, and 0 for each coefficient."""
        for k, _, value, error in self._estimates(_Role.EXPONENT):
            for exact in {round(value * each) / each for each in (1, 2, 3, 4)}:
                yield self._nearest(k, value, error, exact, exponent_cost(exact))
        for k, _, value, error in self._estimates(_Role.RATIO, _Role.WITH_UNITS, _Role.ZERO_ONLY):
            yield _Step(_saving(value / error) - (value / error) ** 2 / 2, k, 0.0)

    def coefficients(self) -> Iterator[_Step]:
        """Yield the likeliest exact value of each phase and coefficient, and ratio of each pair."""
        for k, _, value, error in self._estimates(_Role.PHASE):
            exact = round(value / (math.pi / 2)) * math.pi / 2
            yield self._nearest(k, value - exact, error, 0.0, 0.0)._replace(value=exact)
        plain = list(self._estimates(*_PRIORS))
        for k, role, value, error in plain:
            distances = (abs(value) - _COEFFICIENTS) / error
            odds = _odds(error / abs(value), distances, _PRIORS[role] + _COEFFICIENT_COSTS)
            # A pi must be told from a 3 as well as from chance.
            best = odds.argmax()
            lead = odds[best] - np.logaddexp.reduce(np.delete(odds, best), initial=0)
            yield _Step(lead - tuning.ODDS, k, math.copysign(_COEFFICIENTS[best], value))
        for (other, _, below, _), (k, role, above, _) in combinations(plain, 2):
            if self._owners.get(self._names[k], k) != self._owners.get(self._names[other], other):
                continue
            size = abs(above / below)
            ratio = math.copysign(min(_RATIOS, key=lambda each: abs(size - each)), above / below)
            difference = self._root[:, k] - ratio * self._root[:, other]
            error = float(np.sqrt(difference @ difference))
            cost = _PRIORS[role] + number_cost(ratio)
            odds = _odds(error / abs(above), np.divide(above - ratio * below, error), cost)
            yield _Step(float(odds) - tuning.ODDS, k, ratio, other)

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
        follows = [self._roles[name] not in (_Role.EXPONENT, _Role.PHASE) for name in self._names]
        values = np.where((ratios < 0.5) & follows, shrunk, values)
        new: dict[str | int, Node] = {
            name: Constant(name, value)
            for name, value in zip(self._names, values.tolist(), strict=True)
        }
        for step, _ in reversed(self.stages[:count]):
            other = 1.0 if step.second is None else new[self._names[step.second]]
            new[self._names[step.first]] = multiply(step.value, other)
        return rewrite(substitute(self._tree, new), _worked_out)


def _owners(tree: Node) -> dict[str, int | str]:
    """Return the sum that each coefficient is in. Only those of one sum have a natural ratio."""
    owners: dict[str, int | str] = {}
    for node in nodes(tree):
        for term in terms_of(node) if type(node) is Sum else ():
            for factor in factors_of(term):
                if type(factor) is Constant:
                    owners[factor.name] = f"{id(node)}"
    return owners


def _roles(tree: Node, sample: Sample) -> dict[str, _Role]:
    # A column that barely varies can stand in for a constant, and so make another look exact.
    numbers = set(columns_of(tree)) - sample.whole_only
    values = [sample.features(Column(index)) for index in numbers]
    has_several = len(numbers) > 1 and all(
        np.ptp(x) > tuning.STEADY * np.abs(x).max() for x in values
    )
    roles = dict.fromkeys(constants_of(tree), _Role.RATIO if has_several else _Role.WITH_UNITS)
    # In a bracket or a function of one column, such as K + x, no other's unit can cancel.
    alone = (n for n in nodes(tree) if type(n) in (Sum, Call) and len(columns_of(n)) == 1)
    roles |= dict.fromkeys(constants_of(*alone), _Role.WITH_UNITS)
    roles |= dict.fromkeys(exponents_in(tree), _Role.EXPONENT)
    for node in nodes(tree):
        if type(node) is not Call:
            continue
        argument, *constants = node.arguments
        if node.name == "max":
            roles |= dict.fromkeys(constants_of(*constants), _Role.MEASURED)
        if node.name in WAVES:
            roles |= {
                each.name: _Role.PHASE for each in terms_of(argument) if type(each) is Constant
            }
        shape = SHAPES.get(node.name)
        for constant, name in zip(constants, shape.constants if shape else (), strict=False):
            if not (shape and type(constant) is Constant):
                continue
            if name == "phase":
                roles[constant.name] = _Role.PHASE
            elif name == "centre":
                roles[constant.name] = _Role.ZERO_ONLY
            elif name not in shape.nonlinear:
                roles[constant.name] = _Role.RATIO if has_several else _Role.ZERO_ONLY
            elif type(argument) is Column and node.name != "power":
                roles[constant.name] = _Role.MEASURED
            elif roles[constant.name] is not _Role.EXPONENT:
                roles[constant.name] = _Role.SCALE
    return roles


def _worked_out(node: Node) -> Node:
    """Replace a call that reads no column any more by its value, and write out an altered shape."""
    if type(node) is not Call:
        return node
    plain = written_out(node)
    if columns_of(plain):
        # A phase of 0 leaves a sine a sine, and a missing power leaves a polynomial one.
        constants = node.arguments[1 : -1 if node.name.endswith("sine") else None]
        return plain if ZERO in constants and node.name not in _POLYNOMIALS else node
    value = float(evaluate(plain, np.zeros((1, 0)))[0])
    return new_constant(value) if constants_of(plain) else Number(value)
