"""The rows that a search sees, and its formulas once they are fitted and scored on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.formula import fitting
from pspunn.formula.fitting import Fit, Observations
from pspunn.formula.losses import LOSSES, Loss
from pspunn.formula.program import Features
from pspunn.formula.simplify import in_reading_order, simplify
from pspunn.formula.tree import (
    Call,
    Column,
    Constant,
    Evaluator,
    Node,
    Power,
    Product,
    add,
    columns_of,
    constants_of,
    factors_of,
    multiply,
    nodes,
    rewrite,
    substitute,
    terms_of,
    with_constants,
)
from pspunn.learner.formulas.description import (
    USUAL_CONSTANT,
    constant_cost,
    description_length,
    form_cost,
)
from pspunn.learner.formulas.forms import (
    WAVES,
    Freeing,
    is_shape,
    named,
    new_constant,
    outline,
    written_out,
)

_ROUNDING = 3e-15  # of the target: a smaller residual is float64's own
_FAR_ORIGIN = 5.0  # ranges between a column and its zero
_STEPS = 40
_PROBES = 100  # rows on which a formula's behaviour is looked at
_STEEPEST = 16  # a greater exponent only imitates an exponential
_NEGLIGIBLE = 0.02  # nats: a smaller gain changes no choice
_SURPRISE = 4.0  # nats, for a formula that breaks down between the rows or just beyond them


@dataclass(frozen=True, eq=False)
class Table:
    """Rows in random order.

    Attributes
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
    is_test : ndarray of shape (n_inputs,)
        Marks the inputs that are 0 or 1.
    target : ndarray of shape (n_rows,)
    counts : ndarray of shape (n_rows,) or None
        How many independent rows each is worth.
    precisions : ndarray of shape (n_rows,) or None
        In inverse proportion to each row's variance.
    groups : ndarray of shape (n_rows,) or None
    """

    inputs: Floats
    is_test: Booleans
    target: Floats
    counts: Floats | None = None
    precisions: Floats | None = None
    groups: Integers | None = None

    @cached_property
    def observations(self) -> Observations:
        """The rows, weighed by their counts and precisions together."""
        given = [each for each in (self.counts, self.precisions) if each is not None]
        weights = np.prod(given, axis=0) if given else None
        return Observations(self.inputs, self.target, weights, self.groups)

    @cached_property
    def origins(self) -> dict[int, float]:
        """A round number to count from, for each column that is far from 0 for its range."""
        origins = {}
        for index, (low, high) in enumerate(zip(*self._limits, strict=True)):
            if min(abs(low), abs(high)) > _FAR_ORIGIN * (high - low) > 0:
                digits = -math.floor(math.log10(high - low))
                origins[index] = round(math.floor(low * 10.0**digits) / 10.0**digits, digits)
        return origins

    @cached_property
    def ends(self) -> Floats:
        """The rows that hold the least or the greatest value of some numeric column."""
        numbers = self.inputs[:, ~self.is_test]
        return self.inputs[np.unique([numbers.argmin(0), numbers.argmax(0)])]

    def stretched(self, rows: Floats, reach: float = 0.5) -> Floats:
        """Move rows out from the middle, so that each range grows by `reach` at either end.

        A column that is never negative stays so, and one that is positive keeps away from 0.
        """
        low, high = self._limits
        moved = rows + (rows - (low + high) / 2) * 2 * reach
        return np.where(self.is_test, rows, np.maximum(moved, np.where(low < 0, -np.inf, low / 2)))

    def beyond(self) -> Floats:
        """Return rows up to half a range beyond the data, the furthest first."""
        return self.stretched(np.vstack([self.ends, self.inputs[:_PROBES]]))

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        return self.inputs.min(0), self.inputs.max(0)


@dataclass(frozen=True, eq=False)
class Noise:
    """A loss, and what makes its scores on a sample comparable with those of another.

    Attributes
    ----------
    name : str
        The key of `LOSSES` that a formula found under it is handed on with.
    offset : float
        The logarithm of the Jacobian, from the loss's scale to the target's.
    least : float
        The deviance of rounding errors alone.
    target, roots : ndarray of shape (n_rows,)
        The least-squares problem that stands for the loss near a perfect fit.
    """

    name: str
    loss: Loss
    null_deviance: float
    offset: float
    least: float
    target: Floats
    roots: Floats


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted formula, and its description length."""

    tree: Node
    noise: Noise
    fit: Fit
    n_constants: int
    form_cost: float
    score: float

    @cached_property
    def outline(self) -> str:
        """What it shares with other fits of the same form."""
        return outline(self.tree)

    @property
    def key(self) -> tuple[str, Noise]:
        """What it shares with other fits of the same form under the same loss."""
        return self.outline, self.noise

    @property
    def complexity(self) -> float:
        """About the nats of its form and constants."""
        return self.form_cost + USUAL_CONSTANT * self.n_constants

    @property
    def digits(self) -> float:
        """The powers of ten by which it cuts the deviance of a constant."""
        least = self.noise.least
        return math.log10(max(self.noise.null_deviance, least) / max(self.fit.deviance, least))

    @property
    def is_exact(self) -> bool:
        """Whether it leaves rounding errors alone."""
        return self.fit.deviance <= self.noise.least


def signed_relative(target: Floats) -> Loss:
    """Return a loss that is relative but for the smallest values, so that it can cross zero."""
    unit = float(np.quantile(np.abs(target[target != 0]), 0.1))
    return Loss(
        lambda y, median: (np.arcsinh(y / unit) - np.arcsinh(median / unit)) ** 2, "asinh", unit
    )


class Sample:
    """The first rows of a table. A column with a far origin is here twice: as it is, and less that.

    Attributes
    ----------
    n_rows : float
        How many independent rows these are worth.
    from_origin : dict
        For a column with a far origin, the index of its second copy.
    """

    def __init__(self, table: Table, size: int, losses: Sequence[tuple[str, Loss]]) -> None:
        self.table, self.n_columns = table, table.inputs.shape[1]
        self.from_origin = {index: self.n_columns + k for k, index in enumerate(table.origins)}
        first = table.observations.take(slice(size))
        self.observations = replace(first, inputs=self._extended(first.inputs), groups=None)
        self._counts = np.ones(len(first.target)) if table.counts is None else table.counts[:size]
        self.n_rows = float(self._counts.sum())
        self._tests = np.flatnonzero(table.is_test).tolist()
        self.whole_only = {*self._tests, *self.from_origin.values()}
        self.positive = set(np.flatnonzero(table.inputs.min(axis=0) > 0).tolist())
        self.noises = [self._noise(name, loss) for name, loss in losses]
        probes = [
            table.inputs[:_PROBES],
            table.stretched(table.ends, -0.1),
            table.ends,
            table.beyond(),
        ]
        self._probes = self._extended(np.vstack(probes))
        self._n_inside, self._n_ends = sum(map(len, probes[:3])), len(table.ends)
        self.tolerance = 2 * _NEGLIGIBLE / max(self.n_rows, 50)

    @property
    def inputs(self) -> Floats:
        """The columns: (n_rows, n_columns and their second copies)."""
        return self.observations.inputs

    @property
    def features(self) -> Features:
        """The values of subtrees without constants."""
        return self.observations.features

    def _extended(self, inputs: Floats) -> Floats:
        origins = self.table.origins
        return np.asfortranarray(
            np.hstack([inputs, inputs[:, list(origins)] - [*origins.values()]])
        )

    def _noise(self, name: str, loss: Loss) -> Noise:
        rows = self.observations
        target, roots = fitting.linearised(rows, loss)
        offset = -float(self._counts @ np.log(roots / np.sqrt(rows.row_weights)))
        least = _ROUNDING**2 * float(np.square(target * roots).sum()) or 1e-300
        constant = fitting.fit(new_constant(), rows, loss)
        return Noise(name, loss, constant.deviance, offset, least, target, roots)

    def freed(self, tree: Node, exponents: bool = False) -> Node:
        """Return `tree` with a constant for every coefficient, and perhaps every exponent."""
        return Freeing(self.features, self.whole_only, exponents)(tree)

    def simplified(self, tree: Node) -> Node:
        """Return `tree` in its shortest writing."""
        return simplify(tree, self.positive)

    def normalised(self, tree: Node) -> Node:
        """Return `tree` in its shortest writing, with one constant for every coefficient."""
        return self.freed(self.simplified(tree))

    def for_table(self, tree: Node) -> Node:
        """Return `tree` as it is handed on: on the table's own columns, with named constants."""

        def plain(node: Node) -> Node:
            if type(node) is Call and node.name == "exp":
                match factors_of(node.arguments[0]):
                    case (Constant(name, value), Column(index)) if index in self._tests:
                        return Power(Constant(name, float(np.exp(value))), Column(index))
            if type(node) is Product and any(map(is_shape, node.factors)):
                # Among other factors, a power law is one more power.
                powers = (type(each) is Call and each.name == "power" for each in node.factors)
                return self.simplified(written_out(node)) if any(powers) else node
            # The constants of a shape have their field's meaning only if it is of one column.
            is_odd = type(node) is Call and is_shape(node) and type(node.arguments[0]) is not Column
            return self.simplified(written_out(node)) if is_odd else node

        origins = self.table.origins
        shifts: dict[str | int, Node] = {
            copy: add(Column(index), -origins[index]) for index, copy in self.from_origin.items()
        }
        ordered = in_reading_order(rewrite(tree, plain))
        return substitute(_coefficients_first(named(ordered)), shifts)

    def length(self, noise: Noise, deviance: float, n_constants: float, cost: float) -> float:
        """Return the description length of a formula."""
        error = max(deviance, noise.least)
        length = description_length(self.n_rows, error, noise.null_deviance, n_constants, cost)
        return length + noise.offset

    def variance(self, candidate: Candidate) -> float:
        """Return the variance of a candidate's weighted residuals."""
        deviance = max(candidate.fit.deviance, candidate.noise.least)
        return deviance / max(self.n_rows - candidate.n_constants, 1)

    def constant_cost(self, candidate: Candidate) -> float:
        """Return what a candidate would save by having one constant less."""
        explained = candidate.noise.null_deviance - candidate.fit.deviance
        return constant_cost(self.variance(candidate), explained, candidate.n_constants)

    def fitted(self, tree: Node, noise: Noise, steps: int = _STEPS) -> Candidate:
        """Fit the constants of `tree`, and score it."""
        fit = fitting.fit(
            written_out(tree), self.observations, noise.loss, steps=steps, tolerance=self.tolerance
        )
        values = constants_of(fit.tree)
        tree = with_constants(tree, values)
        cost = form_cost(tree, self.n_columns)
        cost += self._roughness(fit.tree) if fit.deviance < math.inf else 0.0
        score = self.length(noise, fit.deviance, len(values), cost)
        return Candidate(tree, noise, fit, len(values), cost, score)

    def under_likeliest_noise(self, candidate: Candidate) -> Candidate:
        """Fit a candidate again if its residuals look more like those of another loss."""

        def length(noise: Noise) -> float:
            deviance = fitting.deviance(self.observations, noise.loss, candidate.fit.predictions)
            return self.length(noise, deviance, candidate.n_constants, candidate.form_cost)

        others = [noise for noise in self.noises if noise is not candidate.noise]
        # A fit under the other loss gains on these predictions, by about one nat a constant.
        if (
            others
            and length(best := min(others, key=length)) < candidate.score + candidate.n_constants
        ):
            refitted = self.fitted(candidate.tree, best)
            return refitted if refitted.score < candidate.score else candidate
        return candidate

    def _roughness(self, tree: Node) -> float:
        """Return the nats of what a formula's constants choose beyond a smooth curve.

        A wave chooses among its numbers of cycles, and a peak or a hinge among the places where it
        could be. A pole is rare in what people measure, and so is a turn just past the last row.
        """
        values, inside, cost = Evaluator(self._probes), slice(self._n_inside), 0.0
        has_waves = False
        for node in nodes(tree):
            if type(node) is Call and node.name in (*WAVES, "exp"):
                sweep = float(np.ptp(values(node.arguments[0])[inside]))
                cost += math.log1p(sweep) if node.name in WAVES else math.log1p(sweep / 10) / 2
                has_waves |= node.name in WAVES and sweep > math.pi
            elif type(node) is Call and node.name == "max":
                cost += _SURPRISE
            elif type(node) is Power:
                exponent = values(node.exponent)[0]
                if not abs(exponent) <= _STEEPEST:
                    return math.inf
                if exponent < 0:
                    cost += _SURPRISE * (values(node.base).min() < 0 < values(node.base).max())
        outputs = values(tree)
        growth = np.abs(outputs).max() / (np.abs(outputs[inside]).max() or 1.0)
        cost += min(math.log(max(growth, 1)), _SURPRISE) if growth < math.inf else _SURPRISE
        around = outputs[self._n_inside - 2 * self._n_ends : self._n_inside + self._n_ends]
        last, next_ = np.diff(around.reshape(3, -1), axis=0)
        turns = (last * next_ < 0) & (np.abs(next_) > np.ptp(outputs[inside]) / 10)
        if len(columns_of(tree)) == 1 and not has_waves:
            cost += _SURPRISE * turns.any()
        return float(cost) if cost < math.inf else math.inf


def _coefficients_first(tree: Node) -> Node:
    terms = (
        multiply(*sorted(factors_of(term), key=lambda factor: type(factor) is not Constant))
        for term in terms_of(tree)
    )
    return add(*terms)


def noise_families(target: Floats, losses: Sequence[str]) -> list[tuple[str, Loss]]:
    """Return the losses to search under, each with the name that its formulas are handed on with.

    Under the squared loss, the few largest rows of a wide-ranging target hide the form of the rest.
    """
    families = [(name, LOSSES[name]) for name in losses]
    if target.any() and not any(loss.is_positive for _, loss in families):
        families.append((losses[0], signed_relative(target)))
    return families
