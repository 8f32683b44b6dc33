"""A printed formula as a function of its fitted numbers, with its derivative by each.

Working on the printed form, and not on the network, gives intervals for the very numbers that a
reader sees, such as the K of ``x / (K + x)``.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from pspunn.arrays import Floats
from pspunn.export.folding import fold
from pspunn.export.spelling import Powers, parts, power
from pspunn.model.expression import Apply, Evaluator, Expression, Variable, inputs_of
from pspunn.model.fitted import ProductModel
from pspunn.model.uncertainty import Number

Slopes: TypeAlias = dict[int, Floats]  # by a number's place in the list of all
Part: TypeAlias = Callable[[Floats], tuple[Floats, Slopes]]  # of the numbers' values

_TINY = 1e-300
_FUNCTIONS: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "exp": (np.exp, np.exp),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda u: -np.sin(u)),
    "log": (np.log, np.reciprocal),
}


@dataclass
class Monomial:
    """The places of a product's own numbers: its coefficient, and by input its exponents."""

    coefficient: int | None
    is_term: bool
    inputs: list[int]  # with those inside its factors
    exponents: dict[int, int] = field(default_factory=dict)
    others: list[int] = field(default_factory=list)  # the exponents of its other factors


class Parametrised:
    """A model's formula on some rows.

    Attributes
    ----------
    numbers : list of Number
    simple : list of int
        The places of the exponents that are printed as whole numbers or fractions.
    monomials : list of Monomial
    """

    def __init__(self, model: ProductModel, inputs: Floats) -> None:
        self.numbers: list[Number] = []
        self.simple: list[int] = []
        self.monomials: list[Monomial] = []
        self._encoding, self._value, self._term = model.encoding, Evaluator(inputs), 0
        formula, terms = fold(replace(model, exact_constants=False)), []
        scores = [f"score({label})" for label in model.labels] or [""]
        with np.errstate(all="ignore"):
            for unit in (unit for unit in formula.units if any(unit.coefficients)):
                self._term += 1
                places = self._by_score("coefficient", scores, unit.coefficients)
                terms.append(self._product(places[-1], unit.powers, ""))
        self._term += 1
        terms += map(self._itself, self._by_score("constant", scores, formula.constants))
        self._whole = self._sum(terms)

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """Return a regressor's predictions, and their derivatives: (n_numbers, n_rows)."""
        with np.errstate(all="ignore"):
            predictions, slopes = self._whole(values)
        return predictions, np.array([slopes[place] for place in range(len(values))])

    def _new(self, kind: str, name: str, within: str, value: Expression) -> int:
        assert not isinstance(value, Variable | Apply)
        self.numbers.append(Number(self._term, kind, name, within, float(value)))
        return len(self.numbers) - 1

    def _by_score(self, kind: str, scores: list[str], values: tuple[float, ...]) -> list[int]:
        pairs = zip(scores, values, strict=True)
        return [self._new(kind, "", score, value) for score, value in pairs if value]

    def _names(self, node: Expression) -> str:
        if isinstance(node, Apply) and node.operation == "if_equal":
            return f"{self._names(node.arguments[0])} = {self._value(node.arguments[1])[0]:g}"
        return ", ".join(
            self._encoding.input_name(self._encoding.inputs[i]) for i in inputs_of(node)
        )

    def _itself(self, place: int) -> Part:
        ones = self._value(1.0)
        return lambda values: (values[place] * ones, {place: ones})

    def _known(self, node: Expression) -> Part:
        value = self._value(node)
        return lambda _: (value, {})

    def _sum(self, terms: list[Part]) -> Part:
        def total(values: Floats) -> tuple[Floats, Slopes]:
            found = [term(values) for term in terms]
            slopes = {place: slope for _, each in found for place, slope in each.items()}
            return sum((value for value, _ in found), self._value(0.0)), slopes

        return total

    def _inner(self, node: Expression, within: str) -> Part:
        """Read an inner product. A coefficient of 1 is a number too, though it is not printed."""
        if not inputs_of(node):
            return self._known(node)
        coefficient, powers = 1.0, (power(node),)
        if isinstance(node, Apply) and node.operation == "multiply":
            coefficient, *rest = node.arguments  # type: ignore[assignment]
            powers = tuple(power(*parts(part)) for part in rest)  # type: ignore[assignment]
        return self._product(self._new("coefficient", "", within, coefficient), powers, within)

    def _product(self, coefficient: int | None, powers: Powers, within: str) -> Part:
        monomial = Monomial(coefficient, not within, inputs_of(*powers))
        self.monomials.append(monomial)
        factors = [self._power(*parts(part), within, monomial) for part in powers]

        def product(values: Floats) -> tuple[Floats, Slopes]:
            result, shares = self._value(1.0), Slopes()
            for factor in factors:
                value, more = factor(values)
                result = result * value
                shares |= more
            if coefficient is None:
                return result, {place: result * share for place, share in shares.items()}
            whole = values[coefficient] * result
            return whole, {coefficient: result} | {k: whole * share for k, share in shares.items()}

        return product

    def _power(self, base: Expression, exponent: Expression, within: str, into: Monomial) -> Part:
        """Read a factor. The slopes that it gives are those of its logarithm."""
        if isinstance(exponent, Variable | Apply):
            ratio, test = (
                self._new("ratio", self._names(exponent), within, base),
                self._value(exponent),
            )
            return lambda values: (values[ratio] ** test, {ratio: test / values[ratio]})
        column, first = _column_in(base), len(self.numbers)
        inside = self._known(base) if column is not None else self._base(base)
        place = None
        # Dividing by a bracket, or multiplying by a sine, is the form itself and no estimate.
        is_bend = any(number.kind == "threshold" for number in self.numbers[first : first + 1])
        # So is the first power in a logarithm, which would only trade with its weight.
        is_estimate = column is not None and not (
            within.startswith("log of") and column == into.inputs[0]
        )
        if is_estimate or is_bend or (column is None and abs(float(exponent)) != 1):
            name = self._names(base) if column is not None else self._label(base)
            place = self._new("exponent", name, within, exponent)
            self.simple += [place] * isinstance(exponent, Fraction)
            if column is None or column in into.exponents:
                into.others.append(place)
            else:
                into.exponents[column] = place
        is_odd = float(exponent) % 2 == 1

        def raised(values: Floats) -> tuple[Floats, Slopes]:
            value, slopes = inside(values)
            p = float(exponent) if place is None else values[place]
            logs = np.log(np.maximum(np.abs(value), _TINY))
            shares = {k: np.where(value == 0, 0, p * slope / value) for k, slope in slopes.items()}
            result = np.exp(p * logs)
            if place is not None:
                shares[place] = logs
            return np.copysign(result, value) if is_odd else result, shares

        return raised

    def _label(self, base: Expression) -> str:
        match base:
            case Apply("max" | "min" as side, _) | Apply(
                "add", (Apply("max" | "min" as side, _), _)
            ):
                return f"{side} of {self._names(base)}"
            case Apply("divide", (above, _)):
                return self._label(above)
            case Apply(operation, _) if operation in _FUNCTIONS:
                return f"{operation} of {self._names(base)}"
        return f"bracket with {self._names(base)}"

    def _base(self, base: Expression) -> Part:
        label = self._label(base)
        match base:
            case Apply("divide", (above, float(divisor))):
                return _chained(
                    self._base(above), lambda u: u / divisor, lambda u: 0 * u + 1 / divisor
                )
            case Apply("max" | "min" as side, (x, threshold)):
                place = self._new("threshold", self._names(x), label, threshold)
                column, pick = self._value(x), np.maximum if side == "max" else np.minimum
                return lambda values: (
                    held := pick(column, values[place]),
                    {place: 1.0 * (held != column)},
                )
            case Apply("add", (Apply("max" | "min", _) as bend, shift)):
                return self._sum([self._base(bend), self._known(shift)])
            case Apply("add", (1.0, u)):
                return self._sum([self._known(1.0), self._inner(u, label)])
            case Apply("add", (float(constant), u) | (u, float(constant))):
                # In x / (K + x), K has taken the coefficient's place.
                own = self._itself(self._new("constant", "", label, constant))
                powers = (
                    u.arguments[1:] if isinstance(u, Apply) and u.operation == "multiply" else ()
                )
                raised = tuple(power(*parts(part)) for part in powers) or (power(u),)
                return self._sum([own, self._product(None, raised, label)])
            case Apply("sin" | "cos" as wave, (Apply("add", (u, float(phase))),)) if u != 1:
                angle = [self._inner(u, label), self._itself(self._new("phase", "", label, phase))]
                return _chained(self._sum(angle), *_FUNCTIONS[wave])
            case Apply("exp", (Apply("add", terms) as u,)) if (
                _column_in(u) is None and terms[0] != 1
            ):
                return _chained(self._sum([self._inner(u, label) for u in terms]), np.exp, np.exp)
            case Apply(function, (u,)) if function in _FUNCTIONS:
                return _chained(self._inner(u, label), *_FUNCTIONS[function])
        return self._known(base)


def _column_in(base: Expression) -> int | None:
    """Return the input of a base with no fitted number: x, or x shifted and scaled by rule."""
    match base:
        case Variable(index):
            return index
        case Apply("divide", (above, _)):
            return _column_in(above)
        case Apply("add", (Variable(index), float(shift))) if shift > 0:
            return index
    return None


def _chained(
    part: Part, function: Callable[[Floats], Floats], slope: Callable[[Floats], Floats]
) -> Part:
    def applied(values: Floats) -> tuple[Floats, Slopes]:
        value, slopes = part(values)
        rate = slope(value)
        return function(value), {place: rate * each for place, each in slopes.items()}

    return applied
