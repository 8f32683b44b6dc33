"""The product-unit network: what every product-unit model predicts with, prints and stores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Booleans, COrdered, Floats
from pspunn.formula import tree
from pspunn.formula.tree import Column, Constant, Node, Number, Power
from pspunn.model.encoding import Encoding
from pspunn.model.expression import (
    Evaluator,
    Expression,
    Variable,
    add,
    apply,
    bounds,
    clip,
    divide,
    greatest,
    least,
    multiply,
)
from pspunn.model.factors import Factor, InnerFactor, InputFactor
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

    def base(self, index: int, x: Expression) -> Expression:
        """Return the base of the input at `index`, whose value is `x`."""
        fields = self.low, self.high, self.origin, self.scale, self.offset
        low, high, origin, scale, offset = (float(field[index]) for field in fields)
        return add(divide(add(clip(x, low, high), -origin), scale), offset)


@dataclass(frozen=True, eq=False)
class ProductNetwork(COrdered):
    """One hidden layer of product units, and linear outputs.

    Attributes
    ----------
    scaling : Scaling
        Gives a base for each input.
    exponents : ndarray of shape (n_hidden, n_inputs + n_factors)
    log_shifts : ndarray of shape (n_hidden,)
        Subtracted from each unit's logarithm, so that it cannot overflow on the training rows.
    log_caps : ndarray of shape (n_hidden,)
        The most that each shifted logarithm may be, at most `MAX_LOG_VALUE`.
    weights : ndarray of shape (n_hidden, n_outputs)
    bias : ndarray of shape (n_outputs,)
    factors : tuple of Factor
        Further bases, after the inputs'.
    floor : float
        The least that an output may be.
    """

    scaling: Scaling
    exponents: Floats
    log_shifts: Floats
    log_caps: Floats
    weights: Floats
    bias: Floats
    factors: tuple[Factor, ...] = ()
    floor: float = -math.inf

    @property
    def n_hidden(self) -> int:
        """The number of product units."""
        return len(self.exponents)

    @property
    def n_exponents(self) -> int:
        """The number of exponents that are not zero, those inside the factors included."""
        powers = (power for unit in range(self.n_hidden) for power in self.powers(unit))
        parts = (part for factor, _ in powers for part in factor.walk())
        inside = sum(len(part.inner.powers) for part in parts if isinstance(part, InnerFactor))
        return int(np.count_nonzero(self.exponents)) + inside

    @property
    def n_inputs(self) -> int:
        """The number of inputs, which is that of the columns of `exponents` before the factors'."""
        return len(self.scaling.low)

    @property
    def used_inputs(self) -> Booleans:
        """Which inputs the outputs depend on, directly or through a factor."""
        used = np.count_nonzero(self.exponents[:, : self.n_inputs], axis=0) > 0
        used[[f.input for f in self.used_factors() if isinstance(f, InputFactor)]] = True
        return used

    def used_factors(self) -> list[Factor]:
        """Return the factors that have an exponent, and those inside them."""
        powers = (power for unit in range(self.n_hidden) for power in self.powers(unit))
        return list(dict.fromkeys(part for factor, _ in powers for part in factor.walk()))

    def powers(self, unit: int) -> list[tuple[Factor, float]]:
        """Return those of `factors` that a unit uses, with their exponents."""
        exponents = self.exponents[unit, self.n_inputs :].tolist()
        return [(factor, p) for factor, p in zip(self.factors, exponents, strict=True) if p]

    def limits(self) -> list[tuple[int, float, float]]:
        """Return an input and the two values that it is clipped to, for each base in use."""
        low, high = self.scaling.low.tolist(), self.scaling.high.tolist()
        own = np.flatnonzero(self.exponents[:, : self.n_inputs].any(axis=0)).tolist()
        inside = [(f.input, *f.limits) for f in self.used_factors() if isinstance(f, InputFactor)]
        return [(i, low[i], high[i]) for i in own] + inside

    def units(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to each unit's value before its weight: (n_rows, n_hidden)."""
        exponents = np.ascontiguousarray(self.exponents[:, : self.n_inputs])
        logs = self.scaling.log_bases(inputs) @ exponents.T - self.log_shifts
        if not self.factors:
            return np.exp(np.minimum(logs, self.log_caps))
        signs, value = np.ones_like(logs), Evaluator(inputs)
        for unit in range(self.n_hidden):
            for factor, exponent in self.powers(unit):
                logs[:, unit] += exponent * value(factor.log_under(exponent))
                signs[:, unit] *= value(factor.sign_under(exponent))
        return signs * np.exp(np.minimum(logs, self.log_caps))

    def outputs(self, inputs: Floats) -> Floats:
        """Return ``bias + sum_j w_j prod_i base_i ** u_ji``, the paper's equation 1 (and 4)."""
        return np.maximum(self.bias + self.units(inputs) @ self.weights, self.floor)

    def outputs_and_limited(self, inputs: Floats) -> tuple[Floats, Booleans]:
        """Return `outputs`, and which rows a limit changed."""
        scaling = self.scaling
        is_outside = (inputs < scaling.low) | (inputs > scaling.high)
        is_limited = (is_outside & self.used_inputs & (scaling.low < scaling.high)).any(axis=1)
        units = self.units(inputs)
        is_limited |= (units >= np.exp(self.log_caps)).any(axis=1)
        return np.maximum(self.bias + units @ self.weights, self.floor), is_limited

    def layer(self, encoding: Encoding) -> Layer:
        """Return the units as trees of the raw inputs, with their scales moved to the weights."""
        assert not self.factors, "hand over a Formula"
        scaling = self.scaling
        bases, typical, middle = scaling.bases(encoding)
        least, most = scaling.log_bases(np.array([scaling.low, scaling.high]))
        is_varying = scaling.low < scaling.high
        units, weights, intercepts = [], self.weights.copy(), self.bias.copy()
        for j, exponents in enumerate(self.exponents[:, : self.n_inputs]):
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

    def expressions(self, is_test: Sequence[bool]) -> tuple[Expression, ...]:
        """Return `outputs` as an expression each. `is_test` marks the inputs that are 0 or 1."""
        own = self.exponents[:, : self.n_inputs]
        # The logarithm of each base is a constant plus a multiple of an expression.
        logs: dict[int, tuple[float, float, Expression]] = {}
        for i in np.flatnonzero(own.any(axis=0)).tolist():
            if is_test[i]:
                off = math.log(bounds(self.scaling.base(i, 0.0))[0])
                logs[i] = off, self.scaling.log_step(i), Variable(i, (0.0, 1.0))
            else:
                logs[i] = 0.0, 1.0, apply("log", self.scaling.base(i, Variable(i)))
        units = []
        for unit, exponents in enumerate(own.tolist()):
            powers = self.powers(unit)
            log = add(
                *(multiply(exponents[i] * slope, x) for i, (_, slope, x) in logs.items()),
                sum(exponents[i] * off for i, (off, _, _) in logs.items())
                - float(self.log_shifts[unit]),
                *(multiply(p, factor.log_under(p)) for factor, p in powers),
            )
            size = apply("exp", least(log, float(self.log_caps[unit])))
            units.append(multiply(*(factor.sign_under(p) for factor, p in powers), size))
        return tuple(
            greatest(add(*map(multiply, weights, units), bias), self.floor)
            for weights, bias in zip(self.weights.T.tolist(), self.bias.tolist(), strict=True)
        )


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


@dataclass(frozen=True, eq=False)
class FrontPoint:
    """One model on the size-against-error front.

    Attributes
    ----------
    network : ProductNetwork
    error : float
        Estimated on left-out rows: the Brier score, or the root mean squared error.
    extrapolates : bool
        Whether it follows its formula outside the training range.
    loss : float
        The value of the loss that the search used. By default it is `error`.
    """

    network: ProductNetwork
    error: float
    extrapolates: bool
    loss: float = math.nan

    def __post_init__(self) -> None:
        if math.isnan(self.loss):
            object.__setattr__(self, "loss", self.error)
