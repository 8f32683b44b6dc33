"""What PSPUNN raises to powers: each input mapped to [1, 3], or the raw numbers."""

from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.limits import MAX_MAGNITUDE
from pspunn.model.factors import Plain
from pspunn.model.product import MAX_LOG_VALUE, ProductNetwork, Scaling
from pspunn.networks.fitness import Solution

SCALINGS = ("paper", "none")


@dataclass(frozen=True, eq=False)
class Bases:
    """The bases of the training rows.

    Attributes
    ----------
    scaling : Scaling
        The paper's, for the inputs that are not raw.
    raw : tuple of Plain
        The others. Each is divided by its typical size, which the formula multiplies back.
    logs : ndarray of shape (n_rows, n_inputs)
        The logarithm of each base's size. A zero, whose sign cancels it, has its input's least.
    signs : ndarray of shape (n_rows, n_inputs) or None
        None if every base is positive.
    """

    scaling: Scaling
    raw: tuple[Plain, ...]
    logs: Floats
    signs: Floats | None

    @classmethod
    def fit(cls, inputs: Floats, is_raw: Booleans) -> "Bases":
        """Take the bases of `inputs`, of which those marked `is_raw` are not shifted."""
        scaling = Scaling.to_paper_range(inputs)
        logs, raw = scaling.log_bases(inputs), []
        for i in np.flatnonzero(is_raw & inputs.any(axis=0)).tolist():
            sizes = np.abs(inputs[:, i])
            logs[:, i] = np.log(np.maximum(sizes, sizes[sizes > 0].min()))
            log_scale = float(np.median(logs[:, i]))
            logs[:, i] -= log_scale
            raw.append(Plain(i, -MAX_MAGNITUDE, MAX_MAGNITUDE, 0.0, float(np.exp(log_scale))))
        is_signed = (is_raw & (scaling.low <= 0)).any()
        signs = np.where(is_raw, np.sign(inputs), 1.0) if is_signed else None
        return cls(scaling, tuple(raw), logs, signs)

    def network(self, exponents: Floats, solution: Solution) -> ProductNetwork:
        """Return the network with these exponents, of shape (n_hidden, n_inputs), and outputs."""
        sources = [factor.input for factor in self.raw]
        columns = np.hstack([exponents, exponents[:, sources]])
        columns[:, sources] = 0
        caps = np.full(len(exponents), MAX_LOG_VALUE)
        layer = solution.weights, solution.bias
        return ProductNetwork(self.scaling, columns, solution.log_shifts, caps, *layer, self.raw)
