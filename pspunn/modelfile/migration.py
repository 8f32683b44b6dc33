"""From a version 2 network, with its factors and floor, to trees that predict the same.

That version clipped and capped in silence. Each such limit that can act becomes a printed one.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from pspunn.formula.bounds import Bounds
from pspunn.formula.tree import (
    ONE,
    Column,
    Constant,
    Evaluator,
    Node,
    Number,
    Power,
    add,
    call,
    divide,
    multiply,
)
from pspunn.model.encoding import Encoding
from pspunn.model.formula import Formula, Layer, limited, product_of, typical_inputs
from pspunn.model.product import LARGEST_FOLDED_LOG, ProductNetwork, scaled_product
from pspunn.modelfile.records import LARGEST_WEIGHT, Count, Items, Record, require

_DEEPEST_NESTING = 8
_LARGEST_INNER, _WIDEST_ANGLE, _LEAST_UNDER_LOG = 1e80, 1e8, 1e-300

_Number = Annotated[float, Field(ge=-LARGEST_WEIGHT, le=LARGEST_WEIGHT)]


class _PlainRecord(Record):
    kind: Literal["plain"]
    input: Count
    low: _Number
    high: _Number
    shift: _Number
    scale: _Number


class _BendRecord(_PlainRecord):
    kind: Literal["bend"]  # type: ignore[assignment]
    threshold: _Number
    side: Literal["max", "min"]


class _EqualsRecord(Record):
    kind: Literal["equals"]
    input: Count
    value: _Number


class _PowerRecord(Record):
    factor: "FactorRecord"
    exponent: _Number


class _InnerRecord(Record):
    coefficient: float
    powers: Items[_PowerRecord]
    cap: Annotated[float, Field(ge=0, le=_LARGEST_INNER)]


class _FunctionRecord(Record):
    kind: Literal["one_plus", "exp", "log", "sin", "cos"]
    inner: _InnerRecord
    phase: _Number = 0.0


FactorRecord = Annotated[
    _PlainRecord | _BendRecord | _EqualsRecord | _FunctionRecord, Field(discriminator="kind")
]


class _Base(NamedTuple):
    """A base, ``node / exp(log_scale)``. With `is_exponential`, the node is its logarithm."""

    node: Node
    log_scale: float = 0.0
    is_exponential: bool = False


class Migration:
    """Rewrites the networks of one encoding."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        tests = (i for i, source in enumerate(encoding.inputs) if source.kind != "number")
        self._tests = dict.fromkeys(tests, (0.0, 1.0))
        self._bounds = Bounds(self._tests)
        self._typical = Evaluator(typical_inputs(encoding)[None])

    def formula(
        self, network: ProductNetwork, factors: Sequence[FactorRecord], floor: float
    ) -> Formula:
        """Return the formula of a network whose last exponents are those of `factors`."""
        nodes, typical, logs = network.scaling.bases(self._encoding)
        bases = [*map(_Base, nodes, np.log(typical) - logs), *map(self._base, factors)]
        units, weights, intercepts = [], network.weights.copy(), network.bias.copy()
        for j, exponents in enumerate(network.exponents.tolist()):
            powers = [*zip(bases, exponents, strict=True)]
            unit, size = self._product(powers, -network.log_shifts[j], network.log_caps[j])
            weights[j] *= size
            if unit == ONE:
                intercepts, weights[j] = intercepts + weights[j], 0
            units.append(unit)
        trees = Layer(units, weights, intercepts).trees(self._encoding)
        return Formula(*(self._held(tree, floor, math.inf) for tree in trees))

    def _held(self, node: Node, low: float, high: float) -> Node:
        least, most = self._bounds(node)
        return limited(node, low if least < low else -math.inf, high if most > high else math.inf)

    def _base(self, factor: FactorRecord, depth: int = 1) -> _Base:
        require(depth <= _DEEPEST_NESTING, f"factors nest more than {_DEEPEST_NESTING} deep")
        if isinstance(factor, _FunctionRecord):
            u = self._inner(factor.inner, depth)
            if factor.kind == "exp":
                return _Base(u, is_exponential=True)
            if factor.kind == "log":
                return _Base(call("log", self._held(u, _LEAST_UNDER_LOG, math.inf)))
            if factor.kind == "one_plus":
                return _Base(add(1.0, u))
            angle = self._held(u, -_WIDEST_ANGLE, _WIDEST_ANGLE)
            return _Base(call(factor.kind, add(angle, factor.phase and Constant("", factor.phase))))
        n_inputs = len(self._encoding.inputs)
        require(factor.input < n_inputs, f"a factor's input must be below {n_inputs}")
        x: Node = Column(factor.input)
        if isinstance(factor, _EqualsRecord):
            is_test = factor.input in self._tests and factor.value == 1
            return _Base(Power(Number(2.0), x if is_test else call("equals", x, factor.value)))
        require(factor.low <= factor.high and factor.scale, "a factor needs a range and a scale")
        x = self._held(x, factor.low, factor.high)
        if isinstance(factor, _BendRecord):
            x = call(factor.side, x, Constant("", factor.threshold))
        signed = multiply(math.copysign(1, factor.scale), add(x, factor.shift))
        return _Base(signed, math.log(abs(factor.scale)))

    def _inner(self, inner: _InnerRecord, depth: int) -> Node:
        if not inner.coefficient or not inner.cap:
            return Number(0.0)
        powers = [(self._base(power.factor, depth + 1), power.exponent) for power in inner.powers]
        unit, size = self._product(powers, math.log(abs(inner.coefficient)), math.log(inner.cap))
        return multiply(Constant("", math.copysign(size, inner.coefficient)), unit)

    def _product(
        self, powers: Sequence[tuple[_Base, float]], log_size: float, log_cap: float
    ) -> tuple[Node, float]:
        """Return a product of powers times ``exp(log_size)``, as a node and its coefficient."""
        positive, others, logs = [], list[Node](), []
        for (node, log_scale, is_exponential), exponent in (p for p in powers if p[1]):
            if is_exponential:
                logs.append(multiply(exponent, node))
                continue
            if self._bounds(node)[0] > 0 and math.isfinite(self._bounds(node)[1]):
                typical = float(self._typical(node)[0])
                positive.append((node, exponent, typical))
                log_size += exponent * (math.log(typical) - log_scale)
                continue
            if abs(exponent * log_scale) > LARGEST_FOLDED_LOG / len(powers):
                node, log_scale = divide(node, math.exp(log_scale)), 0.0
            # Under an exponent that is not whole, a negative base counted as 0.
            node = self._held(node, 0.0, math.inf) if exponent % 1 else node
            others.append(Power(node, Constant("", exponent)))
            log_size -= exponent * log_scale
        if logs and abs(log_size) > LARGEST_FOLDED_LOG / 2:  # as in exp(year - 2000)
            logs, log_size = [*logs, Number(float(log_size))], 0.0
        if positive:
            nodes, exponents, usual = zip(*positive, strict=True)
            unit, log_value = scaled_product(nodes, np.array(exponents), np.array(usual), log_size)
            others, log_size = [unit, *others], log_size - log_value
        others += [call("exp", add(*logs))] if logs else []
        if not others:
            return ONE, math.exp(min(log_size, log_cap))
        cap = float(np.exp(log_cap - log_size))
        return self._held(product_of(others), -cap, cap), math.exp(log_size)
