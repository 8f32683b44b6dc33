"""A network of a reduction's products, rewritten as one of the user's columns."""

from dataclasses import astuple, replace

import numpy as np

from pspunn.arrays import Floats
from pspunn.learner import tuning
from pspunn.learner.bases import Bases
from pspunn.learner.constraints import Reduction
from pspunn.learner.front import Unit, network_of
from pspunn.model.factors import Factor, InnerFactor, InputFactor, OnePlus, Plain, Product
from pspunn.model.product import ProductNetwork, Scaling

Powers = list[tuple[Factor, float]]


class Restorer:
    """Puts each product's own columns in its place, and multiplies by the common factor."""

    def __init__(self, reduction: Reduction, inputs: Floats) -> None:
        self.reduction = reduction
        bases = Bases.fit(inputs, np.zeros(inputs.shape[1], bool))[0]
        self.wide = bases.widened(0, tuning.LAW_REACH)
        self.reach = np.abs(inputs).max(axis=0) * tuning.LAW_REACH
        # A change of sign would turn a direction round.
        has_direction = reduction.directions.any() or reduction.needs_floor
        self.least = -self.reach * ((inputs.min(axis=0) < 0) | (not has_direction))
        # A product that is one input as it stands is only renumbered.
        self.sources = reduction.products.argmax(axis=1)

    def __call__(self, network: ProductNetwork) -> ProductNetwork:
        """Return the restored network. It has no caps, which would break a proportion."""
        reduction, scaling = self.reduction, network.scaling
        if not reduction.is_tied.any():
            return network
        fields, simple = np.array(astuple(self.wide)), ~reduction.is_compound
        fields[:, self.sources[simple]] = np.array(astuple(scaling))[:, simple]
        units, weights = [], np.append(network.weights, [network.bias], axis=0)
        for j, exponents in enumerate(network.exponents[:, : network.n_inputs]):
            shifts = scaling.offset * scaling.scale - scaling.origin
            own = [(int(self.sources[i]), exponents[i]) for i in np.flatnonzero(exponents * simple)]
            others: Powers = [
                (Plain(int(i), 0, 0, shifts[i], scaling.scale[i]), exponents[i])
                for i in np.flatnonzero(exponents * ~simple)
            ]
            size, powers = self._substituted(others + network.powers(j))
            weights[j] *= np.sign(size)
            units.append(self._unit(own, powers, network.log_shifts[j] - np.log(abs(size))))
        if reduction.common.any() and network.bias.any():
            units.append(self._unit([], [], 0.0))
            weights = np.append(weights, [[0.0]], axis=0)
        floor = 0.0 if reduction.needs_floor else network.floor
        if reduction.common.any() and np.isfinite(floor):
            is_signed = (self.wide.offset * (self.wide.origin < 0) * reduction.common).any()
            floor = -np.inf if is_signed else 0.0
        return network_of(Scaling(*fields), units, weights, floor)

    def _unit(self, own: list[tuple[int, float]], powers: Powers, log_shift: float) -> Unit:
        size, common = self._monomial(self.reduction.common, 1.0)
        # A positive column is the network's own base.
        parts = [(self._own_base(base), power) for base, power in _merged(powers + common)]
        return Unit([*own, *parts], float(log_shift - np.log(size)))

    def _own_base(self, base: Factor) -> int | Factor:
        if isinstance(base, Plain) and self.reduction.is_tied[base.input]:
            return base if self.wide.offset[base.input] else base.input
        return base

    def _monomial(self, exponents: Floats, power: float) -> tuple[float, Powers]:
        """Return ``prod(inputs ** exponents) ** power`` as a number times powers of factors."""
        powers: Powers = []
        for i in np.flatnonzero(exponents).tolist():
            limits = self.wide.low[i], self.wide.high[i]
            low, high = (self.least[i], self.reach[i]) if self.wide.offset[i] else limits
            base = Plain(i, float(low), float(high), 0.0, float(self.wide.scale[i]))
            powers.append((base, float(exponents[i] * power)))
        return float(np.exp(power * exponents @ np.log(self.wide.scale))), powers

    def _substituted(self, powers: Powers) -> tuple[float, Powers]:
        size, result = 1.0, Powers()
        for factor, power in powers:
            if isinstance(factor, InnerFactor):
                scale, inner = self._substituted(list(factor.inner.powers))
                product = Product(factor.inner.coefficient * scale, tuple(inner), factor.inner.cap)
                result.append((replace(factor, inner=product), power))
                continue
            assert isinstance(factor, InputFactor)
            exponents = self.reduction.products[factor.input]
            if not self.reduction.is_compound[factor.input]:
                result.append((replace(factor, input=int(self.sources[factor.input])), power))
                continue
            assert isinstance(factor, Plain), "a product of columns takes no bend"
            scale, parts = self._monomial(exponents, 1.0 if factor.shift else power)
            if factor.shift:
                result.append((OnePlus(Product(scale / factor.shift, tuple(parts))), power))
                size *= (factor.shift / factor.scale) ** power
            else:
                result += parts
                size *= scale / factor.scale**power
        return size, _merged(result)


def _merged(powers: Powers) -> Powers:
    totals: dict[Factor, float] = {}
    for factor, power in powers:
        totals[factor] = totals.get(factor, 0.0) + power
    # Thirds add up with a rounding error.
    return [
        (factor, round(power * 12) / 12 if abs(power * 12 - round(power * 12)) < 1e-12 else power)
        for factor, power in totals.items()
        if abs(power) > 1e-12
    ]
