"""A model of the path as trees in the user's units, with the limits that it needs."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.formula.tree import ZERO, Constant, Node, Number, Power, Sum, add, call, multiply
from pspunn.learner import tuning
from pspunn.learner.lasso.bases import Base, rounded
from pspunn.learner.lasso.losses import CrossEntropy, RegressionLoss
from pspunn.learner.lasso.objective import Objective
from pspunn.learner.lasso.path import Stage
from pspunn.model.formula import limited
from pspunn.model.product import scaled_product


class TreeWriter:
    """Writes the models of one path.

    Parameters
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
        The rows that set the limits, in random order.
    is_test : ndarray of shape (n_inputs,)
        Marks the inputs that test for a category or a gap.
    nodes : sequence of Node
        What each input stands for.
    directions : ndarray of shape (n_inputs,)
        Not zero where the model must rise or fall with the input.
    """

    def __init__(
        self, inputs: Floats, is_test: Booleans, nodes: Sequence[Node], directions: Floats
    ) -> None:
        self._nodes, self._is_test, self._directions = nodes, is_test, directions
        self._low, self._high = inputs.min(axis=0), inputs.max(axis=0)
        # Each column's values are all real, and their combinations are new.
        self._probes = np.random.default_rng(0).permuted(inputs[: tuning.FEW_ROWS], axis=0)
        self._limited = cache(self._limited_input)

    def trees(self, stage: Stage) -> tuple[Node, ...]:
        """Return a tree for a regressor, or one for each class. Their constants have no names."""
        loss, model = stage.loss, stage.model
        if isinstance(loss, RegressionLoss) and loss.has_log_link:
            return (self._product(stage, loss),)
        if isinstance(loss, CrossEntropy):
            factor = loss.inverse_temperature(stage.held_out) if model.n_exponents else 1.0
            sums = self._sums(stage, model.weights * factor)
            return (ZERO, *sums) if loss.n_classes == 2 else sums
        assert isinstance(loss, RegressionLoss)
        (tree,) = self._sums(stage, model.weights * loss.unit)
        return (limited(tree, *self._output_limits(stage, loss)),)

    def _sums(self, stage: Stage, weights: Floats) -> tuple[Node, ...]:
        order = np.argsort(-np.abs(weights[:, :-1]).sum(axis=0), kind="stable")
        units = [self._unit(stage, stage.model.exponents[unit]) for unit in order]
        trees = []
        for row in weights:
            terms = [
                multiply(Constant("", float(weight * np.exp(-log))), unit)
                for weight, (unit, log) in zip(row[order], units, strict=True)
            ]
            bias = Constant("", float(row[-1]))
            trees.append(Sum((*terms, bias)) if terms else bias)
        return tuple(trees)

    def _product(self, stage: Stage, loss: RegressionLoss) -> Node:
        """Return a power law, times ``exp(unit)`` for each other unit."""
        model = stage.model
        weights = model.weights[0] * loss.scale
        # Large weights cancel the bias, and either alone could overflow.
        level = float(weights[1:-1].sum())
        factors, log_size = [], weights[-1] + level + math.log(loss.unit)
        if model.exponents[0].any():
            law, log = self._unit(stage, model.exponents[0] * loss.scale, log_size)
            factors, log_size = [law], log_size - log
        terms = []
        for exponents, weight in zip(model.exponents[1:], weights[1:-1], strict=True):
            unit, log = self._unit(stage, exponents)
            terms.append(multiply(Constant("", float(weight * np.exp(-log))), unit))
        if terms:
            factors.append(call("exp", add(*terms, -rounded(level, 10.0, round))))
            log_size += rounded(level, 10.0, round) - level
        tree = multiply(Constant("", float(np.exp(log_size))), *factors)
        return limited(tree, *self._output_limits(stage, loss))

    def _unit(self, stage: Stage, exponents: Floats, log_size: float = 0.0) -> tuple[Node, float]:
        """Return a unit, and the logarithm of its value at the centre of the rows."""
        used, bases = np.flatnonzero(exponents), stage.bases
        used = used[np.argsort(bases.inputs[used], kind="stable")]
        nodes = [self._base(bases.members[place], self._is_power_law(stage)) for place in used]
        powers = exponents[used] / bases.scales[used]
        return scaled_product(nodes, powers, np.exp(bases.centres[used]), log_size)

    @staticmethod
    def _is_power_law(stage: Stage) -> bool:
        """Tell whether it is one product of plain powers, which needs no limit."""
        is_plain = all(base.kind == "equals" or not base.shift for base in stage.bases.members)
        return is_plain and stage.model.n_linear == len(stage.model.exponents) == 1

    def _base(self, base: Base, is_unlimited: bool) -> Node:
        node = self._nodes[base.input]
        if base.kind == "equals":
            return Power(Number(2.0), self._test(base))
        node = node if is_unlimited else self._limited(base.input, base.shift)
        return add(node if base.kind == "power" else call(base.kind, node, base.knot), base.shift)

    def _test(self, base: Base) -> Node:
        node, low = self._nodes[base.input], float(self._low[base.input])
        if self._directions[base.input]:  # a test would fall again beyond its value
            return limited(multiply(1 / (base.knot - low), add(node, -low)), 0.0, 1.0)
        return node if self._is_test[base.input] else call("equals", node, base.knot)

    def _limited_input(self, index: int, shift: float) -> Node:
        """Hold an input to its range, widened by a share of that of its base's logarithm."""
        low, high = self._low[index] + shift, self._high[index] + shift
        factor = math.exp(min(tuning.MARGIN * (math.log(high) - math.log(low)), 100))
        below, above = low - low / factor, high * factor - high
        return limited(
            self._nodes[index],
            rounded(self._low[index] - below, min(below, low / factor), math.ceil),
            rounded(self._high[index] + above, above, math.floor),
        )

    def _output_limits(self, stage: Stage, loss: RegressionLoss) -> tuple[float, float]:
        """Return limits if, inside the inputs' ranges, it strays a whole range from the target."""
        if len(stage.model.exponents) < 2:  # no units cancel
            return -math.inf, math.inf
        objective = Objective(stage.bases.standardised(self._probes), loss)
        model = stage.model
        outputs = model.weights @ objective.units(model.exponents, model.n_linear)
        outputs += objective.offset(model)
        low, high = loss.output_range()
        span = high - low
        ends = np.array([low - tuning.MARGIN * span, high + tuning.MARGIN * span])
        least, most = loss.predictions(ends).tolist()
        step = (most - least) * tuning.MARGIN
        if not loss.has_log_link:
            least = max(rounded(least, step, math.floor), 0.0 if low >= 0 else -math.inf)
        return (
            least if outputs.min() < low - span and not loss.has_log_link else -math.inf,
            rounded(most, step, math.ceil) if outputs.max() > high + span else math.inf,
        )
