"""What PSPUNN raises to powers: each input mapped to [1, 3], or the raw numbers."""

import math
from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.formula.tree import ONE, Column, Constant, Node, divide, power
from pspunn.model.encoding import Encoding
from pspunn.model.formula import Formula, Layer, product_of
from pspunn.model.product import MAX_LOG_VALUE, ProductNetwork, Scaling, scaled_product
from pspunn.networks.fitness import Solution

SCALINGS = ("paper", "none")

# A power whose logarithm goes beyond this, up or down, is written with its base divided.
_LARGEST_PLAIN_LOG = math.log(1e20)
_LARGEST_FINITE_LOG = 600.0


@dataclass(frozen=True, eq=False)
class Bases:
    """The bases of the training rows.

    Attributes
    ----------
    scaling : Scaling
        The paper's, for the inputs that are not raw.
    raw_sizes : dict
        The median size of each raw input. `logs` is of the input divided by it.
    logs : ndarray of shape (n_rows, n_inputs)
        The logarithm of each base's size. A zero, whose sign cancels it, has its input's least.
    signs : ndarray of shape (n_rows, n_inputs) or None
        None if every base is positive.
    """

    scaling: Scaling
    raw_sizes: dict[int, float]
    logs: Floats
    signs: Floats | None

    @classmethod
    def fit(cls, inputs: Floats, is_raw: Booleans) -> "Bases":
        """Take the bases of `inputs`, of which those marked `is_raw` are not shifted."""
        scaling = Scaling.to_paper_range(inputs)
        logs, raw_sizes = scaling.log_bases(inputs), {}
        for i in np.flatnonzero(is_raw & inputs.any(axis=0)).tolist():
            sizes = np.abs(inputs[:, i])
            logs[:, i] = np.log(np.maximum(sizes, sizes[sizes > 0].min()))
            log_size = float(np.median(logs[:, i]))
            logs[:, i] -= log_size
            raw_sizes[i] = math.exp(log_size)
        is_signed = (is_raw & (scaling.low <= 0)).any()
        signs = np.where(is_raw, np.sign(inputs), 1.0) if is_signed else None
        return cls(scaling, raw_sizes, logs, signs)

    def network(
        self, encoding: Encoding, exponents: Floats, solution: Solution
    ) -> ProductNetwork | Formula:
        """Return the network with these exponents, of shape (n_hidden, n_inputs), and outputs."""
        if self.raw_sizes:
            return Formula(*self._layer(encoding, exponents, solution).trees(encoding))
        caps = np.full(len(exponents), MAX_LOG_VALUE)
        outputs = solution.weights, solution.bias
        return ProductNetwork(self.scaling, exponents, solution.log_shifts, caps, *outputs)

    def _layer(self, encoding: Encoding, exponents: Floats, solution: Solution) -> Layer:
        """Return the units as trees of the inputs, with their scales moved to the weights."""
        bases, typical, typical_logs = self.scaling.bases(encoding)
        is_positive = np.ones(len(bases), dtype=bool)
        for i, size in self.raw_sizes.items():
            bases[i], typical[i], typical_logs[i] = Column(i), size, 0.0
            is_positive[i] = self.scaling.low[i] > 0
        units, weights, intercepts = [], solution.weights.copy(), solution.bias.copy()
        for j, unit in enumerate(exponents):
            factors, log_size = [], float(unit @ typical_logs - solution.log_shifts[j])
            for i in np.flatnonzero((unit != 0) & ~is_positive).tolist():
                factor, log_multiple = self._signed_power(i, float(unit[i]))
                factors.append(factor)
                log_size += log_multiple
            if (used := np.flatnonzero((unit != 0) & is_positive)).size:
                chosen = [bases[i] for i in used]
                product, log_value = scaled_product(chosen, unit[used], typical[used], log_size)
                factors.append(product)
                log_size -= log_value
            weights[j] *= math.exp(min(log_size, _LARGEST_FINITE_LOG))
            if not factors:
                intercepts += weights[j]
                weights[j] = 0
            units.append(product_of(factors) if factors else ONE)
        return Layer(units, weights, intercepts)

    def _signed_power(self, i: int, exponent: float) -> tuple[Node, float]:
        """Return a power of an input that is not always positive, and so has no logarithm.

        The number is the logarithm of what makes it the power of the base in `logs`.
        """
        extreme = self.logs[:, i].max() if exponent > 0 else self.logs[:, i].min()
        size_at_peak = self.raw_sizes[i] * math.exp(extreme)
        is_plain = abs(exponent * math.log(size_at_peak)) < _LARGEST_PLAIN_LOG
        divisor = 1.0 if is_plain else size_at_peak
        # A whole exponent is exact: rounded any other way, a negative base would have no power.
        fitted = exponent if self.scaling.low[i] < 0 else Constant("", exponent)
        log_multiple = exponent * (math.log(divisor) - math.log(self.raw_sizes[i]))
        return power(divide(Column(i), divisor), fitted), log_multiple
