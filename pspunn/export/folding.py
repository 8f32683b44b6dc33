"""A network rewritten in the user's units, with its scales folded into the coefficients."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from pspunn.errors import InputError
from pspunn.model.arrays import Floats
from pspunn.model.encoding import NumberColumn
from pspunn.model.fitted import ProductModel

ALL_DIGITS = 17
LARGEST_FOLDED_LOG = math.log(1e100)
_STEEP_EXPONENT = 6
_LARGEST_STEEP_LOG = math.log(1e6)
_SIMPLE_DENOMINATORS = (1, 2, 3, 4, 5, 6, 7, 8)


@dataclass(frozen=True)
class Power:
    """The factor ``((sign * x + shift) / divisor) ** exponent`` of the input x."""

    input: int
    sign: float
    shift: float
    divisor: float
    exponent: float | Fraction

    def log(self, x: Floats) -> Floats:
        """Return the factor's logarithm."""
        return float(self.exponent) * np.log((self.sign * x + self.shift) / self.divisor)


@dataclass(frozen=True)
class Switch:
    """The factor ``ratio ** x`` of an input x that is 0 or 1."""

    input: int
    ratio: float

    def log(self, x: Floats) -> Floats:
        """Return the factor's logarithm."""
        return x * math.log(self.ratio)


Factor = Power | Switch


@dataclass(frozen=True)
class Product:
    """One unit: its factors, its coefficient in each output, and the log of its greatest value."""

    factors: tuple[Factor, ...]
    coefficients: tuple[float, ...]
    log_cap: float

    def log(self, inputs: Floats) -> Floats:
        """Return the product's logarithm for each row of `inputs`, without the cap."""
        return sum((f.log(inputs[:, f.input]) for f in self.factors), np.zeros(len(inputs)))


@dataclass(frozen=True)
class Formula:
    """For each output, a constant plus a weighted sum of products."""

    products: tuple[Product, ...]
    constants: tuple[float, ...]
    digits: int

    def outputs(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs), inside the training range, to (n_rows, n_outputs)."""
        total = np.tile(self.constants, (len(inputs), 1))
        for product in self.products:
            values = np.exp(np.minimum(product.log(inputs), product.log_cap))
            total += np.outer(values, product.coefficients)
        return total


def landmarks(model: ProductModel) -> Floats:
    """Return the lowest, a typical and the highest training value of each input: (3, n_inputs)."""
    marks = []
    for source in model.encoding.inputs:
        column = model.encoding.columns[source.column]
        if source.kind == "number" and isinstance(column, NumberColumn):
            marks.append((column.low, column.fill, column.high))
        else:
            marks.append((0.0, 0.0, 1.0))
    scaling = model.network.scaling
    return np.clip(np.transpose(marks), scaling.low, scaling.high)


def fold(model: ProductModel, digits: int = ALL_DIGITS) -> Formula:
    """Return the model's formula, with a product for each unit and numbers of `digits` digits."""
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            return _fold(model, digits)
    except ArithmeticError as error:  # no fit gives such numbers, but an edited file can hold them
        raise InputError("The model's numbers are too large to write as a formula.") from error


def _fold(model: ProductModel, digits: int) -> Formula:
    network = model.network
    marks = landmarks(model)
    typical_logs = network.exponents @ network.scaling.log_bases(marks)[1] - network.log_shifts
    constants = network.bias.copy()
    products = []
    for exponents, typical_log, cap, weights in zip(
        network.exponents, typical_logs, network.log_caps, network.weights, strict=True
    ):
        factors = _factors(model, marks, exponents, typical_log, digits)
        if not factors:
            constants += weights * math.exp(min(typical_log, cap))
            weights, typical_log = np.zeros_like(weights), 0.0
        # Matching the unit on a typical row makes up for most of the factors' rounding.
        log_scale = typical_log - sum(float(f.log(marks[1, f.input])) for f in factors)
        coefficients = (rounded(value, digits) for value in weights * np.exp(log_scale))
        products.append(Product(factors, tuple(coefficients), float(cap - log_scale)))
    return Formula(
        tuple(products), tuple(rounded(constant, digits) for constant in constants), digits
    )


def rounded(value: float, digits: int) -> float:
    """Round `value` to a number of significant digits."""
    return float(f"{value:.{digits}g}")


def _factors(
    model: ProductModel, marks: Floats, exponents: Floats, typical_log: float, digits: int
) -> tuple[Factor, ...]:
    scaling = model.network.scaling
    varying = np.flatnonzero((exponents != 0) & (scaling.low < scaling.high)).tolist()
    powers = [_tamed(_power(model, marks, i, exponents[i], digits), marks[1]) for i in varying]
    reach = sum(np.abs(power.log(marks[:, power.input])).max() for power in powers)
    if reach + abs(typical_log) > LARGEST_FOLDED_LOG:
        return _with_divisors(powers, marks[1], typical_log)
    return tuple(
        power
        if model.encoding.inputs[power.input].kind == "number"
        else _switch(model, power.input, exponents[power.input], digits)
        for power in powers
    )


def _power(model: ProductModel, marks: Floats, i: int, exponent: float, digits: int) -> Power:
    scaling = model.network.scaling
    sign = math.copysign(1, scaling.scale[i])
    shift = float(sign * (scaling.offset[i] * scaling.scale[i] - scaling.origin[i]))
    smallest = float((sign * marks[:, i]).min())
    # A span of one floating-point step can round the smallest base to 0.
    shift = max(shift, math.nextafter(-smallest, math.inf))
    if digits < ALL_DIGITS:
        # The digits that count are those of the base: (year - 1989.5) needs five.
        shift = round(shift, digits - 1 - math.floor(math.log10(smallest + shift)))
    for denominator in _SIMPLE_DENOMINATORS:
        fraction = Fraction(round(exponent * denominator), denominator)
        if math.isclose(fraction, exponent, rel_tol=1e-15):
            return Power(i, sign, shift, 1.0, fraction)
    return Power(i, sign, shift, 1.0, rounded(exponent, digits))


def _tamed(power: Power, typical: Floats) -> Power:
    """Write ``(x / 1.52)^400``, where ``x^400`` would need a coefficient of 1e-73."""
    steepness = abs(float(power.exponent))
    if steepness <= _STEEP_EXPONENT or abs(power.log(typical[power.input])) < _LARGEST_STEEP_LOG:
        return power
    return _divided(power, typical, 0.0, steepness)


def _divided(power: Power, typical: Floats, log_ratio: float, steepness: float) -> Power:
    """Divide a base by a short number, so that its typical logarithm is about `log_ratio`."""
    base = power.sign * typical[power.input] + power.shift
    digits = math.ceil(math.log10(steepness + 11))
    return replace(power, divisor=rounded(base * math.exp(-log_ratio), digits))


def _switch(model: ProductModel, i: int, exponent: float, digits: int) -> Switch:
    scaling = model.network.scaling
    off, on = scaling.log_bases(np.outer([0.0, 1.0], np.ones_like(scaling.low)))[:, i]
    return Switch(i, rounded(math.exp(exponent * (on - off)), digits))


def _with_divisors(powers: list[Power], typical: Floats, typical_log: float) -> tuple[Power, ...]:
    """Divide each base by a number near it, where folding would overflow the coefficient."""
    total = sum(abs(float(power.exponent)) for power in powers)
    # Each factor takes a share of the unit's size, so the coefficient stays near the weight.
    share = typical_log / max(total, 1)
    return tuple(
        _divided(power, typical, math.copysign(1, power.exponent) * share, total)
        for power in powers
    )
