"""The rows that a search sees, and its formulas once they are fitted and scored on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula import fitting
from pspunn.formula.fitting import Fit
from pspunn.formula.losses import LOSSES, Loss
from pspunn.formula.program import Features
from pspunn.formula.simplify import in_reading_order, simplify
from pspunn.formula.tree import (
    Call,
    Column,
    Constant,
    Node,
    Number,
    Power,
    Product,
    Sum,
    add,
    columns_of,
    constant_uses,
    constants_of,
    factors_of,
    multiply,
    nodes,
    rewrite,
    substitute,
    terms_of,
    with_constants,
)
from pspunn.learner import tuning
from pspunn.learner.formulas.behaviour import Behaviour
from pspunn.learner.formulas.description import (
    OTHER_NOISE,
    USUAL_CONSTANT,
    constant_sizes,
    form_cost,
    precision_cost,
)
from pspunn.learner.formulas.forms import (
    Freeing,
    is_shape,
    named,
    new_constant,
    outline,
    written_out,
)
from pspunn.learner.formulas.table import Table
from pspunn.learner.training import rounding_noise

_ROUNDING = 3e-15  # of the target: a smaller residual is float64's own


@dataclass(frozen=True, eq=False)
class Noise:
    """A loss, and what makes its scores on a sample comparable with those of another.

    Attributes
    ----------
    name : str
        The key of `LOSSES` that a formula found under it is handed on with.
    offset : float
        The logarithm of the Jacobian, from the loss's scale to the target's, and the nats that
        name a loss other than the first.
    least : float
        The deviance of rounding errors alone.
    grain : float
        The least deviation that counts. A few rounded values often lie on some curve exactly.
    target, roots : ndarray of shape (n_rows,)
        The least-squares problem that stands for the loss near a perfect fit.
    """

    name: str
    loss: Loss
    null_deviance: float
    offset: float
    least: float
    grain: float
    target: Floats
    roots: Floats

    def digits(self, deviance: float) -> float:
        """Return the powers of ten by which `deviance` is below that of a constant."""
        return math.log10(max(self.null_deviance, self.least) / max(deviance, self.least))

    def longest(self, deviance: float) -> float:
        """Return the most nats of a formula that fits so well, if it is a law in the making."""
        return tuning.LONGEST * math.sqrt(1 + max(self.digits(deviance), 0))


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted formula, with the nats of its form, of that and its constants, and of the whole."""

    tree: Node
    noise: Noise
    fit: Fit
    n_constants: int
    form_cost: float
    cost: float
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
        return self.noise.digits(self.fit.deviance)

    @property
    def is_rounded(self) -> bool:
        """Whether it fits several columns with no constant but a scale, unlike a makeshift."""
        return self.n_constants < 2 and len(columns_of(self.tree)) > 1 and self.digits > 1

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
        self.noises = [self._noise(*each, each is not losses[0]) for each in losses]
        self._behaviour = Behaviour(table, self.inputs, self._extended)
        self.tolerance = 2 * tuning.NEGLIGIBLE_GAIN / max(self.n_rows, 50)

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

    def _noise(self, name: str, loss: Loss, is_other: bool) -> Noise:
        rows = self.observations
        target, roots = fitting.linearised(rows, loss)
        offset = -float(self._counts @ np.log(roots / np.sqrt(rows.row_weights)))
        offset += OTHER_NOISE * is_other
        least = _ROUNDING**2 * float(np.square(target * roots).sum()) or 1e-300
        constant = fitting.fit(new_constant(), rows, loss)
        grain = tuning.GRAIN * rounding_noise(rows.target) * float(np.median(roots))
        return Noise(name, loss, constant.deviance, offset, least, grain, target, roots)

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
        uses = constant_uses(tree)

        def plain(node: Node) -> Node:
            match factors_of(node):  # a move may leave a number beside the coefficient
                case (Number(size), Constant(name, value), *rest) if size != -1 and uses[name] == 1:
                    node = multiply(Constant(name, size * value), *rest)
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

    def constant_sizes(self, tree: Node) -> dict[str, float]:
        """Return the size that each constant of a written-out tree is known to a share of."""
        return constant_sizes(tree, self.inputs[: len(self.table.probes)])

    def variance(self, noise: Noise, deviance: float, n_constants: int) -> float:
        """Return the variance of a formula's weighted residuals."""
        return max(deviance, noise.least) / (self.n_rows - n_constants)

    def lengths(
        self, tree: Node, noise: Noise, deviance: float, effects: Floats
    ) -> tuple[float, float]:
        """Return the nats of a written-out tree's residuals, and of its constants.

        `effects` holds each constant's weighted derivatives, times its size.
        """
        if not (deviance < math.inf and len(effects) < self.n_rows):
            return math.inf, 0.0
        deviation = math.sqrt(self.variance(noise, deviance, len(effects)) + noise.grain**2)
        signal = math.sqrt(max(noise.null_deviance - deviance, 0.0))
        cost = precision_cost(np.nan_to_num(effects / deviation), signal / deviation)
        residuals = self.n_rows * math.log(deviation) + noise.offset
        # A product is a line on logarithmic axes, where relative noise is the plain kind.
        if noise.loss.is_positive and noise is not self.noises[0] and _is_product(tree):
            residuals -= OTHER_NOISE
        return residuals, cost

    def fitted(self, tree: Node, noise: Noise, steps: int = tuning.FULL_STEPS) -> Candidate:
        """Fit the constants of `tree`, and score it."""
        steps = min(steps, int(tuning.FULL_STEPS * math.sqrt(tuning.FIRST_ROWS / len(self.inputs))))
        fit = fitting.fit(
            written_out(tree), self.observations, noise.loss, steps=steps, tolerance=self.tolerance
        )
        values = constants_of(fit.tree)
        tree = with_constants(tree, values)
        if not fit.deviance < math.inf:
            return Candidate(tree, noise, fit, len(values), math.inf, math.inf, math.inf)
        cost = form_cost(tree, self.n_columns) + self._behaviour.cost(fit.tree)
        sizes = self.constant_sizes(fit.tree)
        effects = (fit.jacobian * [sizes[name] for name in fit.names]).T
        residuals, constants = self.lengths(fit.tree, noise, fit.deviance, effects)
        model = cost + constants
        return Candidate(tree, noise, fit, len(values), cost, model, residuals + model)

    def under_likeliest_noise(self, candidate: Candidate) -> Candidate:
        """Fit a candidate again if its residuals look more like those of another loss."""

        def length(noise: Noise) -> float:
            deviance = fitting.deviance(self.observations, noise.loss, candidate.fit.predictions)
            return self.n_rows / 2 * math.log(max(deviance, noise.least)) + noise.offset

        others = [noise for noise in self.noises if noise is not candidate.noise]
        # A fit under the other loss gains on these predictions, by about one nat a constant.
        reach = length(candidate.noise) + candidate.n_constants
        if others and length(best := min(others, key=length)) < reach:
            refitted = self.fitted(candidate.tree, best)
            return refitted if refitted.score < candidate.score else candidate
        return candidate


def _is_product(tree: Node) -> bool:
    return not any(type(node) is Sum for node in nodes(tree)) and bool(columns_of(tree))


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
