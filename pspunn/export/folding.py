"""A network rewritten for reading: in the user's units, with its scales in the coefficients.

Each part of the result is a ``power`` node of the model's expressions, with no clipping in it.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from pspunn.arrays import Floats
from pspunn.errors import InputError
from pspunn.export.spelling import Powers, exact, parts, power, rounded, term, tidy
from pspunn.model import factors
from pspunn.model.encoding import NumberColumn
from pspunn.model.expression import (
    Apply,
    Evaluator,
    Expression,
    Variable,
    add,
    bounds,
    divide,
    inputs_of,
    nodes,
)
from pspunn.model.fitted import ProductModel

ALL_DIGITS = 17
LARGEST_FOLDED_LOG = math.log(1e100)
_STEEP_EXPONENT = 6
_LARGEST_STEEP_LOG = math.log(1e6)
_SIMPLE_DENOMINATORS = (1, 2, 3, 4, 5, 6, 7, 8)
_ARGUMENT = Variable(-1)  # holds the place of a factor's argument


@dataclass(frozen=True)
class Unit:
    """The powers of a unit's inputs and factors, its coefficients, and the log of its cap."""

    of_inputs: Powers
    of_factors: Powers
    coefficients: tuple[float, ...]
    log_cap: float

    @cached_property
    def powers(self) -> Powers:
        """All of them, as a person would write their product."""
        powers = self.of_inputs + self.of_factors
        is_bent = any(_place(part)[1] > -math.inf for part in self.of_factors)
        return tidy(tuple(sorted(powers, key=_place)) if is_bent else powers)

    def log(self, value: Evaluator) -> Floats:
        """Return the logarithm of the product's magnitude, without the cap."""
        return sum((log_of(part, value) for part in self.powers), value(0.0))

    def sign(self, value: Evaluator) -> Floats:
        """Return the product's sign."""
        odd = (
            base for base, p in map(parts, self.powers) if isinstance(p, Fraction) and p % 2 == 1
        )
        return math.prod((np.where(value(base) < 0, -1.0, 1.0) for base in odd), start=value(1.0))


@dataclass(frozen=True)
class Formula:
    """For each output, a constant plus a weighted sum of units."""

    units: tuple[Unit, ...]
    constants: tuple[float, ...]
    digits: int

    def outputs(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to (n_rows, n_outputs), with NaN where it is undefined."""
        total, value = np.tile(self.constants, (len(inputs), 1)), Evaluator(inputs)
        with np.errstate(all="ignore"):
            for unit in self.units:
                sizes = np.exp(np.minimum(unit.log(value), unit.log_cap))
                total += np.outer(unit.sign(value) * sizes, unit.coefficients)
        return total


def log_of(part: Apply, value: Evaluator) -> Floats:
    """Return the logarithm of a power's magnitude."""
    base, exponent = parts(part)
    if isinstance(base, Apply) and base.operation == "exp":
        return value(exponent) * value(base.arguments[0])
    is_whole = isinstance(exponent, Fraction) and exponent.denominator == 1
    return value(exponent) * np.log(np.abs(value(base)) if is_whole else value(base))


def landmarks(model: ProductModel) -> Floats:
    """Return the lowest, a typical and the highest training value of each input: (3, n_inputs)."""
    marks = []
    for source in model.encoding.inputs:
        column = model.encoding.columns[source.column]
        if source.kind == "number" and isinstance(column, NumberColumn):
            marks.append((column.low, column.fill, column.high))
        else:
            marks.append((0.0, 0.0, 1.0))
    network, values = model.network, np.transpose(marks)
    is_scaled = network.exponents[:, : network.n_inputs].any(axis=0)
    return np.where(is_scaled, np.clip(values, network.scaling.low, network.scaling.high), values)


def fold(model: ProductModel, digits: int = ALL_DIGITS) -> Formula:
    """Return the model's formula, with numbers of `digits` digits."""
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            return Folder(model, digits).formula()
    except ArithmeticError as error:  # no fit gives such numbers, but an edited file can hold them
        raise InputError("The model's numbers are too large to write as a formula.") from error


class Folder:
    """Rewrites the parts of one model with numbers of `digits` digits."""

    def __init__(self, model: ProductModel, digits: int) -> None:
        self.model, self.digits = model, digits
        self.marks = landmarks(model)
        self.at_marks = Evaluator(self.marks)

    def formula(self) -> Formula:
        """Return the whole formula."""
        network = self.model.network
        exponents = np.ascontiguousarray(network.exponents[:, : network.n_inputs])
        typical_logs = exponents @ network.scaling.log_bases(self.marks)[1] - network.log_shifts
        constants = network.bias.copy()
        units = []
        for j, (typical_log, cap) in enumerate(zip(typical_logs, network.log_caps, strict=True)):
            weights = network.weights[j]
            of_factors, log_scale = self._factors(tuple(network.powers(j)))
            if of_factors and abs(typical_log) > LARGEST_FOLDED_LOG:
                # exp(year - 2000), where exp(year) would need a coefficient that no float holds.
                of_factors += (power(Apply("exp", (float(round(typical_log)),))),)
                typical_log -= round(typical_log)
            of_inputs = self._inputs(exponents[j], typical_log)
            if not of_inputs and not of_factors:
                constants += weights * math.exp(min(typical_log, cap))
                weights, typical_log = np.zeros_like(weights), 0.0
            # Matching the unit on a typical row makes up for most of the powers' rounding.
            log_scale += typical_log - sum(float(log_of(p, self.at_marks)[1]) for p in of_inputs)
            coefficients = tuple(map(self._number, weights * np.exp(log_scale)))
            units.append(Unit(of_inputs, of_factors, coefficients, float(cap - log_scale)))
        return Formula(tuple(units), tuple(map(self._number, constants)), self.digits)

    def inner(self, product: factors.Product, times: float = 1.0) -> Expression:
        """Return a multiple of an inner product."""
        powers, log_scale = self._factors(product.powers)
        coefficient = self._number(times * product.coefficient * np.exp(log_scale))
        return term(coefficient, tidy(powers), self.model.writes_pi)

    def _number(self, value: float) -> float:
        if not math.isfinite(value):
            raise OverflowError
        return (self.model.exact_constants and exact(value, self.model.writes_pi)) or rounded(
            value, self.digits
        )

    def _exponent(self, exponent: float) -> float | Fraction:
        for denominator in _SIMPLE_DENOMINATORS:
            fraction = Fraction(round(exponent * denominator), denominator)
            if math.isclose(fraction, exponent, rel_tol=1e-15):
                return fraction
        return rounded(exponent, self.digits)

    def _factors(self, powers: tuple[tuple[factors.Factor, float], ...]) -> tuple[Powers, float]:
        """Return powers of factors, and the logarithm of what they leave to the coefficient."""
        written, log_scale = [], 0.0
        for factor, exponent in powers:
            match factor, factor.shape(_ARGUMENT):
                case _ if not exponent:
                    continue
                case factors.InnerFactor(inner), Apply("exp", (Variable(),)):
                    written.append(power(Apply("exp", (self.inner(inner, exponent),))))
                case _, Apply("power", (float(ratio), test)):
                    ratio = rounded(ratio**exponent, self.digits)
                    written.append(power(ratio, self._filled(test, factor)))
                case _, shape:
                    base, short = self._filled(shape, factor), self._exponent(exponent)
                    base = term(-1.0, (power(base),)) if factor.divisor < 0 else base
                    scale = abs(factor.divisor)
                    log = -float(short) * math.log(scale)
                    if _is_steep(short, log) or abs(log_scale + log) > LARGEST_FOLDED_LOG:
                        divisor = _short(scale, abs(exponent))
                        base, log = divide(base, divisor), float(short) * math.log(divisor / scale)
                    written.append(power(base, short))
                    log_scale += log
        return tuple(written), log_scale

    def _filled(self, shape: Expression, factor: factors.Factor) -> Expression:
        """Return a factor's `shape`, with its argument put in and its numbers rounded."""
        match shape:
            case Variable() if isinstance(factor, factors.InnerFactor):
                return self.inner(factor.inner)
            case Variable():
                return factor.argument
            case Apply("if_equal", (_, value, *branches)) if isinstance(
                factor, factors.InputFactor
            ):
                if self.model.encoding.inputs[factor.input].kind != "number" and value == 1:
                    return factor.argument
                return Apply("if_equal", (factor.argument, value, *branches))
            case Apply(operation, arguments):
                return Apply(operation, tuple(self._filled(part, factor) for part in arguments))
            case number:
                return term(self._number(float(number)), (), self.model.writes_pi)

    def _inputs(self, exponents: Floats, typical_log: float) -> Powers:
        scaling = self.model.network.scaling
        varying = np.flatnonzero((exponents != 0) & (scaling.low < scaling.high)).tolist()
        plain = [power(self._shifted(i), self._exponent(exponents[i])) for i in varying]
        powers = [self._tamed(part) for part in plain]
        reach = sum(np.abs(log_of(part, self.at_marks)).max() for part in powers)
        if reach + abs(typical_log) > LARGEST_FOLDED_LOG:
            # Folding would overflow, so each base is divided by a number near it. Each takes a
            # share of the unit's size, so that the coefficient stays near the weight.
            total = sum(abs(_exponent_of(part)) for part in plain)
            share = typical_log / max(total, 1)
            return tuple(
                self._divided(part, math.copysign(1, _exponent_of(part)) * share, total)
                for part in plain
            )
        return tuple(
            part
            if self.model.encoding.inputs[i].kind == "number"
            else self._switch(i, exponents[i])
            for i, part in zip(varying, powers, strict=True)
        )

    def _shifted(self, i: int) -> Expression:
        scaling = self.model.network.scaling
        sign = math.copysign(1, scaling.scale[i])
        shift = float(sign * (scaling.offset[i] * scaling.scale[i] - scaling.origin[i]))
        smallest = float((sign * self.marks[:, i]).min())
        # A span of one floating-point step can round the smallest base to 0.
        shift = max(shift, math.nextafter(-smallest, math.inf))
        if self.digits < ALL_DIGITS:
            # The digits that count are those of the base: (year - 1989.5) needs five.
            shift = round(shift, self.digits - 1 - math.floor(math.log10(smallest + shift)))
        x = term(sign, (power(Variable(i)),))
        return add(x, shift) if sign > 0 else add(shift, x)

    def _tamed(self, part: Apply) -> Apply:
        """Write ``(x / 1.52)^400``, where ``x^400`` would need a coefficient of 1e-73."""
        if _is_steep(_exponent_of(part), log_of(part, self.at_marks)[1]):
            return self._divided(part, 0.0, abs(_exponent_of(part)))
        return part

    def _divided(self, part: Apply, log_ratio: float, steepness: float) -> Apply:
        """Divide a base by a short number, so that its typical logarithm is about `log_ratio`."""
        base, exponent = parts(part)
        divisor = _short(self.at_marks(base)[1] * math.exp(-log_ratio), steepness)
        return power(divide(base, divisor), exponent)

    def _switch(self, i: int, exponent: float) -> Apply:
        ratio = math.exp(exponent * self.model.network.scaling.log_step(i))
        return power(rounded(ratio, self.digits), Variable(i))


def _place(part: Apply) -> tuple[float, float]:
    """Order a product by column, each column's bends by threshold, and inner products last."""
    inside = [node for node in nodes(part) if isinstance(node, Apply) and node is not part]
    if any(node.operation not in ("add", "divide", "min", "max", "if_equal") for node in inside):
        return math.inf, -math.inf
    bends = [bounds(node.arguments[1])[0] for node in inside if node.operation in ("min", "max")]
    return min(inputs_of(part), default=math.inf), max(bends, default=-math.inf)


def _exponent_of(part: Apply) -> float:
    exponent = parts(part)[1]
    assert isinstance(exponent, float | Fraction)
    return float(exponent)


def _is_steep(exponent: float | Fraction, log: float) -> bool:
    return abs(float(exponent)) > _STEEP_EXPONENT and abs(log) >= _LARGEST_STEEP_LOG


def _short(divisor: float, steepness: float) -> float:
    return rounded(divisor, math.ceil(math.log10(steepness + 11)))
