"""The factors of a product unit that are not the scaled inputs themselves.

A new factor is one class here, with its `shape` and `slope`, and one entry in `FACTORS`.

A whole exponent keeps a base's sign, and under any other a negative base counts as 0. Zero to a
negative power is huge, and stopped by the product's cap. So every product is finite.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pspunn.arrays import Floats
from pspunn.limits import MAX_MAGNITUDE
from pspunn.model.expression import (
    Apply,
    Evaluator,
    Expression,
    Variable,
    add,
    apply,
    bounds,
    clip,
    divide,
    least,
    multiply,
)

MAX_INNER = 1e80  # times any exponent that a file may hold, this is finite
# Stands for log(0): 0^0.01 is then exactly 0, and sums of logarithms still keep eleven decimals.
LOG_OF_ZERO = -1e5
_LEAST_UNDER_LOG = 1e-300
_WIDEST_ANGLE = 1e8  # Excel's SIN and COS refuse angles from 2^27
_SAFE_LOG = 600.0  # no partial product overflows while the logarithms' sizes sum to less


class Factor(ABC):
    """A base, ``shape(argument) / divisor``, whose argument is an input or an inner product.

    Every method that takes `inputs` maps (n_rows, n_inputs) to (n_rows,).
    """

    @property
    @abstractmethod
    def argument(self) -> Expression:
        """The input or the inner product, before it is held to `limits`."""

    @abstractmethod
    def shape(self, argument: Expression) -> Expression:
        """Return the base as a formula shows it: with no limits, and not divided by `divisor`."""

    @abstractmethod
    def slope(self, argument: Floats) -> Floats:
        """Return the derivative of `shape`."""

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest argument that the base follows."""
        return -math.inf, math.inf

    @property
    def divisor(self) -> float:
        """The constant that a formula folds into the coefficient."""
        return 1.0

    @cached_property
    def expression(self) -> Expression:
        """The base."""
        return divide(self.shape(clip(self.argument, *self.limits)), self.divisor)

    def base(self, inputs: Floats) -> Floats:
        """Return the base's value, or the largest float where it would overflow."""
        return np.nan_to_num(Evaluator(inputs)(self.expression))

    def log(self, inputs: Floats) -> Floats:
        """Return the logarithm of the base's magnitude, with `LOG_OF_ZERO` for that of 0."""
        return Evaluator(inputs)(self.log_under(1.0)).copy()

    def derivative(self, inputs: Floats) -> Floats:
        """Return the base's derivative by its input or its inner product."""
        argument = Evaluator(inputs)(self.argument)
        held = np.clip(argument, *self.limits)
        with np.errstate(over="ignore"):
            return np.nan_to_num(np.where(held == argument, self.slope(held) / self.divisor, 0.0))

    def log_under(self, exponent: float) -> Expression:
        """Return what `exponent` multiplies in the logarithm of a product's magnitude."""
        return self._logs[float(exponent).is_integer()]

    def sign_under(self, exponent: float) -> Expression:
        """Return the sign, 1 or -1, of the base to `exponent`."""
        return self._sign if exponent % 2 == 1 else 1.0

    def walk(self) -> Iterator["Factor"]:
        """Yield this factor, and every factor inside it."""
        yield self

    @cached_property
    def _sign(self) -> Expression:
        base = self.expression
        return apply("if_less", base, 0.0, -1.0, 1.0) if bounds(base)[0] < 0 else 1.0

    @cached_property
    def _logs(self) -> tuple[Expression, Expression]:
        """The logarithm under an exponent that is not whole, and under one that is."""
        base = self.expression
        match base:
            case Apply("exp", (log,)):
                return log, log
            case Apply("power", (float(ratio), test)):
                return (multiply(math.log(ratio), test),) * 2
        if bounds(base)[0] > 0:
            return (apply("log", base),) * 2
        return (
            apply("if_less", 0.0, base, apply("log", base), LOG_OF_ZERO),
            apply("if_equal", base, 0.0, LOG_OF_ZERO, apply("log", apply("abs", base))),
        )


@dataclass(frozen=True)
class Product:
    """An inner product, ``coefficient * prod(factor ** exponent)``, with its size held to `cap`."""

    coefficient: float
    powers: tuple[tuple[Factor, float], ...]
    cap: float = MAX_INNER

    def __post_init__(self) -> None:
        object.__setattr__(self, "powers", tuple((f, float(p)) for f, p in self.powers))
        object.__setattr__(self, "cap", min(self.cap, MAX_INNER))

    @cached_property
    def expression(self) -> Expression:
        """The product."""
        if not self.coefficient or not self.cap:
            return 0.0
        powers = [(factor, exponent) for factor, exponent in self.powers if exponent]
        log_size = math.log(abs(self.coefficient))
        if abs(log_size) + sum(_reach(*power) for power in powers) < _SAFE_LOG:
            # Without logarithms an export is a third as long.
            bases = (f.expression if p == 1 else apply("power", f.expression, p) for f, p in powers)
            return clip(multiply(self.coefficient, *bases), -self.cap, self.cap)
        log = add(*(multiply(p, f.log_under(p)) for f, p in powers), log_size)
        size = apply("exp", least(log, math.log(self.cap)))
        signs = (f.sign_under(p) for f, p in powers)
        return multiply(math.copysign(1, self.coefficient), *signs, size)

    def value(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to (n_rows,)."""
        return Evaluator(inputs)(self.expression).copy()


def _reach(factor: Factor, exponent: float) -> float:
    """Return the greatest size of a power's logarithm, or infinity if it can be undefined."""
    low, high = bounds(factor.expression)
    if low > 0:
        return abs(exponent) * max(-math.log(low), math.log(high))
    is_defined = exponent > 0 and (low == 0 or exponent.is_integer())
    return exponent * math.log(max(-low, high, 1)) if is_defined else math.inf


@dataclass(frozen=True)
class InputFactor(Factor):
    """A factor of one of `Encoding.inputs`."""

    input: int

    @property
    def argument(self) -> Expression:
        """The input."""
        return Variable(self.input)


@dataclass(frozen=True)
class InnerFactor(Factor):
    """A factor of an inner product, u."""

    inner: Product

    @property
    def argument(self) -> Expression:
        """The inner product."""
        return self.inner.expression

    def walk(self) -> Iterator[Factor]:
        """Yield this factor, and every factor inside it."""
        yield self
        for factor, exponent in self.inner.powers:
            if exponent:
                yield from factor.walk()


class _Clipped(InputFactor):
    low: float
    high: float
    scale: float

    def __post_init__(self) -> None:
        # Finite limits keep the base finite, and a model file can hold them.
        object.__setattr__(self, "low", max(self.low, -MAX_MAGNITUDE))
        object.__setattr__(self, "high", min(self.high, MAX_MAGNITUDE))

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def divisor(self) -> float:
        return self.scale


@dataclass(frozen=True)
class Plain(_Clipped):
    """``(clip(x, low, high) + shift) / scale``, which may be negative or zero."""

    low: float
    high: float
    shift: float = 0.0
    scale: float = 1.0

    def shape(self, argument: Expression) -> Expression:
        return add(argument, self.shift)

    def slope(self, argument: Floats) -> Floats:
        return np.ones_like(argument)


@dataclass(frozen=True)
class Bend(_Clipped):
    """``(side(clip(x, low, high), threshold) + shift) / scale``: flat on one side."""

    threshold: float
    side: Literal["max", "min"]
    low: float
    high: float
    shift: float = 0.0
    scale: float = 1.0

    def shape(self, argument: Expression) -> Expression:
        return add(apply(self.side, argument, self.threshold), self.shift)

    def slope(self, argument: Floats) -> Floats:
        rises = argument > self.threshold if self.side == "max" else argument < self.threshold
        return rises.astype(float)


@dataclass(frozen=True)
class Equals(InputFactor):
    """2 where the input equals `value`, and 1 elsewhere."""

    value: float

    def shape(self, argument: Expression) -> Expression:
        return apply("power", 2.0, apply("if_equal", argument, self.value, 1.0, 0.0))

    def slope(self, argument: Floats) -> Floats:
        return np.zeros_like(argument)


@dataclass(frozen=True)
class OnePlus(InnerFactor):
    """``1 + u``."""

    def shape(self, argument: Expression) -> Expression:
        return add(1.0, argument)

    def slope(self, argument: Floats) -> Floats:
        return np.ones_like(argument)


@dataclass(frozen=True)
class Exp(InnerFactor):
    """``exp(u)``. Its logarithm is u itself, so it cannot overflow in a product."""

    def shape(self, argument: Expression) -> Expression:
        return Apply("exp", (argument,))

    def slope(self, argument: Floats) -> Floats:
        return np.exp(argument)


@dataclass(frozen=True)
class _Wave(InnerFactor):
    phase: float = 0.0

    @property
    def limits(self) -> tuple[float, float]:
        return -_WIDEST_ANGLE, _WIDEST_ANGLE


@dataclass(frozen=True)
class Sin(_Wave):
    """``sin(u + phase)``."""

    def shape(self, argument: Expression) -> Expression:
        return apply("sin", add(argument, self.phase))

    def slope(self, argument: Floats) -> Floats:
        return np.cos(argument + self.phase)


@dataclass(frozen=True)
class Cos(_Wave):
    """``cos(u + phase)``."""

    def shape(self, argument: Expression) -> Expression:
        return apply("cos", add(argument, self.phase))

    def slope(self, argument: Floats) -> Floats:
        return -np.sin(argument + self.phase)


@dataclass(frozen=True)
class Log(InnerFactor):
    """The natural logarithm of u, which is held above zero."""

    @property
    def limits(self) -> tuple[float, float]:
        return _LEAST_UNDER_LOG, math.inf

    def shape(self, argument: Expression) -> Expression:
        return apply("log", argument)

    def slope(self, argument: Floats) -> Floats:
        return 1 / argument


# The names and the classes' fields are part of the model file's format.
FACTORS: Mapping[str, type[Factor]] = {
    "plain": Plain,
    "bend": Bend,
    "equals": Equals,
    "one_plus": OnePlus,
    "exp": Exp,
    "sin": Sin,
    "cos": Cos,
    "log": Log,
}
