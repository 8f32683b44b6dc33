"""The product-unit network: a dense layer of units, as the paper's methods train it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Booleans, COrdered, Floats
from pspunn.formula import tree
from pspunn.formula.tree import Column, Constant, Node, Number, Power
from pspunn.model.encoding import Encoding
from pspunn.model.formula import Layer, limited, product_of, typical_inputs

# The highest cap on a unit's logarithm: e**200 times any fitted weight is still finite.
MAX_LOG_VALUE = 200.0
LARGEST_FOLDED_LOG = math.log(1e100)
_SAFE_LOG = 600.0
_STEEP_EXPONENT, _LARGEST_STEEP_LOG = 6, math.log(1e6)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps each input to a positive base, ``offset + (clip(x, low, high) - origin) / scale``.

    Every field has shape (n_inputs,). The limits keep each base positive and finite.
    """

    low: Floats
    high: Floats
    origin: Floats
    scale: Floats
    offset: Floats

    @classmethod
    def to_paper_range(cls, inputs: Floats) -> "Scaling":
        """Map each column's training range to [1, 3]. A constant column becomes 1."""
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        half_span = (high - low) / 2
        return cls(low, high, low, np.where(half_span > 0, half_span, 1.0), np.ones_like(low))

    def log_bases(self, inputs: Floats) -> Floats:
        """Return the logarithm of every base, in the shape of `inputs`: (n_rows, n_inputs)."""
        bases = np.clip(inputs, self.low, self.high)
        bases -= self.origin
        bases /= self.scale
        bases += self.offset
        return np.log(bases, out=bases)

    def log_step(self, index: int) -> float:
        """Return how much the logarithm of an input's base rises from 0 to 1."""
        off, on = self.log_bases(np.outer([0.0, 1.0], np.ones_like(self.low)))[:, index]
        return float(on - off)

    def bases(self, encoding: Encoding) -> tuple[list[Node], Floats, Floats]:
        """Return a tree that is a multiple of each base, and two arrays for `typical_inputs`.

        They hold the trees' values there, and the logarithms of the bases themselves.
        """
        logs = self.log_bases(typical_inputs(encoding)[None])[0]
        nodes, typical = [], np.ones_like(logs)
        for index, source in enumerate(encoding.inputs):
            if source.kind == "number":
                node, divisor = self._shifted(index)
                typical[index] = np.exp(logs[index]) * divisor
            else:
                node = Power(Number(math.exp(self.log_step(index))), Column(index))
            nodes.append(node)
        return nodes, typical, logs

    def _shifted(self, index: int) -> tuple[Node, float]:
        """Return an input's base as a tree, and the number that the tree is still divided by."""
        fields = self.low, self.high, self.origin, self.scale, self.offset
        low, high, origin, scale, offset = (float(field[index]) for field in fields)
        x, shift = limited(Column(index), low, high), offset * scale - origin
        # A shift alone loses the base's digits if the range is narrow for its size.
        least = offset + (low - origin) / scale
        if scale > 0 and math.isclose((low + shift) / scale, least, rel_tol=1e-12):
            return tree.add(x, shift), scale
        return tree.add(tree.divide(tree.add(x, -origin), scale), offset), 1.0


@dataclass(frozen=True, eq=False)
class ProductNetwork(COrdered):
    """One hidden layer of product units, and linear outputs.

    Attributes
    ----------
    scaling : Scaling
        Gives a base for each input.
    exponents : ndarray of shape (n_hidden, n_inputs)
    log_shifts : ndarray of shape (n_hidden,)
        Subtracted from each unit's logarithm, so that it cannot overflow on the training rows.
    log_caps : ndarray of shape (n_hidden,)
        The most that each shifted logarithm may be, at most `MAX_LOG_VALUE`.
    weights : ndarray of shape (n_hidden, n_outputs)
    bias : ndarray of shape (n_outputs,)
    """

    scaling: Scaling
    exponents: Floats
    log_shifts: Floats
    log_caps: Floats
    weights: Floats
    bias: Floats

    @property
    def n_hidden(self) -> int:
        """The number of product units."""
        return len(self.exponents)

    @property
    def n_exponents(self) -> int:
        """The number of exponents that are not zero."""
        return int(np.count_nonzero(self.exponents))

    @property
    def used_inputs(self) -> Booleans:
        """Which inputs the outputs depend on."""
        return np.count_nonzero(self.exponents, axis=0) > 0

    def units(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to each unit's value before its weight: (n_rows, n_hidden)."""
        logs = self.scaling.log_bases(inputs) @ self.exponents.T - self.log_shifts
        return np.exp(np.minimum(logs, self.log_caps))

    def outputs(self, inputs: Floats) -> Floats:
        """Return ``bias + sum_j w_j prod_i base_i ** u_ji``, the paper's equation 1 (and 4)."""
        return self.bias + self.units(inputs) @ self.weights

    def outputs_and_limited(self, inputs: Floats) -> tuple[Floats, Booleans]:
        """Return `outputs`, and which rows a limit changed."""
        scaling = self.scaling
        is_outside = (inputs < scaling.low) | (inputs > scaling.high)
        is_limited = (is_outside & self.used_inputs & (scaling.low < scaling.high)).any(axis=1)
        units = self.units(inputs)
        is_limited |= (units >= np.exp(self.log_caps)).any(axis=1)
        return self.bias + units @ self.weights, np.asarray(is_limited)

    def layer(self, encoding: Encoding) -> Layer:
        """Return the units as trees of the raw inputs, with their scales moved to the weights."""
        scaling = self.scaling
        bases, typical, middle = scaling.bases(encoding)
        least, most = scaling.log_bases(np.array([scaling.low, scaling.high]))
        is_varying = scaling.low < scaling.high
        units, weights, intercepts = list[Node](), self.weights.copy(), self.bias.copy()
        for j, exponents in enumerate(self.exponents):
            used = np.flatnonzero((exponents != 0) & is_varying)
            log_size, cap = exponents @ middle - self.log_shifts[j], float(self.log_caps[j])
            if not used.size:
                intercepts += weights[j] * math.exp(min(log_size, cap))
                weights[j] = 0
                units.append(tree.ONE)
                continue
            greatest = np.maximum(exponents * least, exponents * most).sum() - self.log_shifts[j]
            unit, log_value = scaled_product(
                [bases[i] for i in used],
                exponents[used],
                typical[used],
                float(log_size),
                cap if greatest > cap else math.inf,
            )
            weights[j] *= math.exp(log_size - log_value)
            units.append(unit)
        return Layer(units, weights, intercepts)

    def trees(self, encoding: Encoding) -> tuple[Node, ...]:
        """Return a tree for each output. They share the units."""
        return self.layer(encoding).trees(encoding)


def scaled_product(
    bases: Sequence[Node],
    exponents: Floats,
    typical: Floats,
    log_size: float = 0.0,
    log_cap: float = math.inf,
) -> tuple[Node, float]:
    """Write a multiple of a product of powers so that no part of it overflows.

    Parameters
    ----------
    bases : sequence of Node
        Each is positive. One such as ``2^test`` takes its exponent into the 2.
    exponents, typical : ndarray of shape (n_bases,)
        `typical` has a usual value of each base.
    log_size, log_cap : float
        The logarithms of the wanted multiple where the bases are `typical`, and of a limit on it.

    Returns
    -------
    Node
        Its constants have no names yet.
    float
        The logarithm of its value where the bases are `typical`. What that lacks of `log_size`
        belongs in the coefficient.
    """
    factors: list[Node] = []
    logs: list[Node] = []
    log_value = log_divided = reach = 0.0
    for base, exponent, usual in zip(bases, exponents.tolist(), typical.tolist(), strict=True):
        log = exponent * math.log(usual)
        if isinstance(base, Power) and isinstance(base.base, Number):
            step = exponent * math.log(base.base.value)
            factors.append(Power(Constant("", math.exp(min(step, MAX_LOG_VALUE))), base.exponent))
            logs.append(tree.multiply(Constant("", step), base.exponent))
            log_divided, reach = log_divided + log, reach + 2 * abs(step)
        else:
            divisor = float(f"{usual:.{math.ceil(math.log10(abs(exponent) + 11))}g}")
            divided = tree.divide(base, divisor)
            logs.append(tree.multiply(Constant("", exponent), tree.call("log", divided)))
            log_divided += exponent * math.log(usual / divisor)
            # (x / 1.52)^400, where x^400 would need a coefficient of 1e-73.
            if abs(exponent) > _STEEP_EXPONENT and abs(log) > _LARGEST_STEEP_LOG:
                base, log = divided, exponent * math.log(usual / divisor)
            factors.append(Power(base, Constant("", exponent)))
            reach += abs(log)
        log_value += log
    swing = np.abs(exponents).sum()  # in the logarithm, if each base changes by a factor of e
    if reach + abs(log_size) < LARGEST_FOLDED_LOG and reach + swing < _SAFE_LOG:
        cap = math.exp(log_cap - log_size + log_value)
        return limited(product_of(factors), high=cap), log_value
    total = tree.add(*logs, log_size - log_divided)
    return tree.call("exp", limited(total, high=log_cap)), log_size
