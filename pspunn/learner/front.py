"""From the search's standardised models to networks in the user's units, with their limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner import tuning
from pspunn.learner.assessment import Shrunk
from pspunn.learner.bases import Bases
from pspunn.learner.laws import kernel
from pspunn.learner.laws.form import Columns, Form
from pspunn.learner.losses import NumericLoss
from pspunn.model import factors
from pspunn.model.factors import Factor, Product
from pspunn.model.product import MAX_LOG_VALUE, ProductNetwork, Scaling


@dataclass(frozen=True)
class Unit:
    """A product of inputs' bases, by their index, and of factors, times ``exp(-log_shift)``."""

    powers: Sequence[tuple[int | Factor, float]]
    log_shift: float
    log_cap: float = MAX_LOG_VALUE


def network_of(
    scaling: Scaling, units: Sequence[Unit], weights: Floats, floor: float = -np.inf
) -> ProductNetwork:
    """Return a network of `units`, the weightiest first. The last row of `weights` is the bias."""
    order = np.argsort(-np.abs(weights[:-1]).sum(axis=1), kind="stable")
    places: dict[int | Factor, int] = {index: index for index in range(len(scaling.low))}
    for j in order:
        for base, _ in units[j].powers:
            places.setdefault(base, len(places))
    exponents = np.zeros((len(units), len(places)))
    for row, j in zip(exponents, order, strict=True):
        for base, exponent in units[j].powers:
            row[places[base]] += exponent
    shifts, caps = np.reshape([(units[j].log_shift, units[j].log_cap) for j in order], (-1, 2)).T
    extra = tuple(base for base in places if isinstance(base, Factor))
    return ProductNetwork(
        scaling, exponents, shifts, caps, weights[order], weights[-1], extra, floor
    )


def shrunk_network(candidate: Shrunk, floor: float) -> ProductNetwork:
    """Undo the standardisation of a model from the path, and limit its inputs and units."""
    model, bases, loss = candidate.model, candidate.bases, candidate.loss
    scaling = bases.widened(tuning.INPUT_MARGIN, 1)
    exponents = _without_rounding_error(model.exponents / candidate.scales)
    fit = candidate.objective.evaluate(model)
    largest = fit.units[:-1].max(axis=1) * tuning.UNIT_HEADROOM
    shifts = exponents @ bases.centres

    def powers(unit: int) -> list[tuple[int | Factor, float]]:
        return [
            (bases.factor(row, scaling) if bases.kinks[row] else int(bases.varying[row]), power)
            for row, power in enumerate(exponents[unit].tolist())
            if power
        ]

    numbers = loss.as_numbers()
    if numbers is None or not model.n_linear:
        units = [Unit(powers(j), shifts[j], np.log(largest[j])) for j in range(len(exponents))]
        weights = loss.in_users_terms(model.weights.T) * candidate.sharpness
        return network_of(scaling, units, weights, floor)
    # Under a log link the model is one product: a power law times exp(u) for each other unit.
    logs, product = model.weights[0] * numbers.scale, powers(0)
    for j in range(1, len(exponents)):
        inner = tuple((bases.factor(row, scaling), a) for row, a in enumerate(exponents[j]) if a)
        size = logs[j] * np.exp(np.clip(-shifts[j], -600, 600))
        product.append((factors.Exp(Product(float(size), inner, abs(logs[j]) * largest[j])), 1.0))
    if not product:
        return network_of(scaling, [], np.exp([[logs[-1]]]) * numbers.unit)
    outputs = fit.outputs * numbers.scale
    unit = Unit(product, shifts[0] - logs[-1], _log_cap(outputs.max(), np.ptp(outputs)))
    return network_of(scaling, [unit], np.array([[numbers.unit], [0.0]]), 0.0)


def form_network(
    form: Form,
    columns: Columns,
    bases: Bases,
    loss: NumericLoss,
    floor: float,
    extrapolates: bool,
    keeps_signs: bool = False,
) -> ProductNetwork:
    """Write a form with the model's factors. Unless it extrapolates, limit its inputs and units.

    `keeps_signs` stops at zero a column that was never negative, as a proof of monotony assumes.
    """
    writer = _FormWriter(form, columns, bases, extrapolates, keeps_signs)
    values = np.abs(columns.evaluate(form._replace(free=np.zeros_like(form.free)))[2])
    coefficients, is_term = form.values[:, kernel.COEFFICIENT], form.kinds == kernel.TERM
    terms = np.flatnonzero(is_term & ~form.is_constant & (coefficients != 0))
    units = [writer.unit(term) for term in terms.tolist()]
    is_one_product = len(terms) == is_term.sum() == 1
    for j, term in enumerate(() if extrapolates else terms):
        logs = np.log(values[term] / abs(coefficients[term]) + 1e-300)
        span = min(np.ptp(logs), 50) * (is_one_product and not form.n_factors)
        units[j] = replace(units[j], log_cap=_log_cap(logs.max(), span))
    weights = np.append(coefficients[terms], coefficients[is_term & form.is_constant].sum())
    return network_of(writer.scaling, units, weights[:, None] * loss.unit, floor)


class _FormWriter:
    def __init__(
        self, form: Form, columns: Columns, bases: Bases, extrapolates: bool, keeps_signs: bool
    ) -> None:
        self.keeps_signs = keeps_signs
        self.form, self.columns, self.bases, self.extrapolates = form, columns, bases, extrapolates
        margin, reach = (0.0, tuning.LAW_REACH) if extrapolates else (tuning.INPUT_MARGIN, 1.0)
        self.scaling = bases.widened(margin, reach)

    def unit(self, node: int) -> Unit:
        powers: list[tuple[int | Factor, float]] = [
            (self._raw(i) if self.columns.is_raw[i] else int(self.bases.varying[i]), exponent)
            for i, exponent in self._exponents(node)
        ]
        return Unit(powers + self._children(node), self._log_shift(node))

    def _exponents(self, node: int) -> list[tuple[int, float]]:
        return [(i, a) for i, a in enumerate(self.form.exponents[node].tolist()) if a]

    def _log_shift(self, node: int) -> float:
        return float(self.form.exponents[node] @ (self.bases.centres * ~self.columns.is_raw))

    def _raw(self, column: int) -> Factor:
        i = int(self.bases.varying[column])
        low, high = float(self.bases.scaling.low[i]), float(self.bases.scaling.high[i])
        margin = (high - low) * (tuning.LAW_REACH if self.extrapolates else tuning.INPUT_MARGIN)
        scale = float(np.exp(self.columns.centres[column]))
        least = 0.0 if self.keeps_signs and low >= 0 else low - margin
        return factors.Plain(i, least, high + margin, 0.0, scale)

    def _children(self, node: int) -> list[tuple[Factor, float]]:
        children = np.flatnonzero(self.form.parents == node).tolist()
        return [(self._factor(k), float(self.form.values[k, kernel.POWER])) for k in children]

    def _factor(self, node: int) -> Factor:
        kind = self.form.kinds[node]
        coefficient, _, phase = self.form.values[node, : kernel.FIRST_EXPONENT].tolist()
        if kind >= kernel.MAX:
            ((column, _),) = self._exponents(node)
            i = int(self.bases.varying[column])
            knee = float(np.exp(self.columns.centres[column]) / coefficient)
            limits = float(self.scaling.low[i]), float(self.scaling.high[i])
            return factors.Bend(i, knee, "max" if kind == kernel.MAX else "min", *limits, 0.0, knee)
        powers = [
            (self._raw(i) if self.columns.is_raw[i] else self.bases.factor(i, self.scaling), power)
            for i, power in self._exponents(node)
        ]
        coefficient *= float(np.exp(np.clip(-self._log_shift(node), -600, 600)))
        inner = Product(coefficient, (*powers, *self._children(node)))
        if kind in (kernel.SIN, kernel.COS):
            return (factors.Sin if kind == kernel.SIN else factors.Cos)(inner, phase)
        plain: dict[int, Callable[[Product], Factor]] = {
            kernel.ONE_PLUS: factors.OnePlus,
            kernel.EXP: factors.Exp,
            kernel.LOG: factors.Log,
        }
        return plain[kind](inner)


def _log_cap(largest: float, span: float) -> float:
    """Leave a product some headroom, and more if it is the whole of a wide-ranging prediction."""
    headroom = max(np.log(tuning.UNIT_HEADROOM), tuning.INPUT_MARGIN * span)
    return float(min(largest + headroom, MAX_LOG_VALUE))


def _without_rounding_error(exponents: Floats) -> Floats:
    """Undoing the standardisation leaves an error in the last digit, which hides a fraction."""
    twelfths = np.round(exponents * 12) / 12
    return np.where(np.isclose(exponents, twelfths, rtol=1e-12, atol=0), twelfths, exponents)
