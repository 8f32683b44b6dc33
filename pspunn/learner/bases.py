"""From inputs to positive bases, and on to the standardised logarithms that are searched."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from pspunn.model.arrays import Booleans, Floats, Integers
from pspunn.model.product import Scaling


@dataclass(frozen=True, eq=False)
class Bases:
    """The bases of the inputs.

    Attributes
    ----------
    scaling : Scaling
        Holds each input to its training range.
    varying : ndarray of shape (n_varying,)
        The inputs that are neither constant nor a copy of another. The search sees only these.
    centres, spreads : ndarray of shape (n_varying,)
        Standardise their logarithms.
    shifted_numbers : ndarray of bool, of shape (n_varying,)
        Those that are shifted, and are more than a choice between two values.
    """

    scaling: Scaling
    varying: Integers
    centres: Floats
    spreads: Floats
    shifted_numbers: Booleans

    @classmethod
    def fit(cls, inputs: Floats) -> tuple["Bases", Floats]:
        """Return the bases of (n_rows, n_inputs), and standardised logs: (n_varying, n_rows)."""
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        # A positive column is only divided by a constant, which keeps a power law a power law.
        shifted = low <= 0
        scale = np.sqrt(np.abs(low)) * np.sqrt(np.abs(high))
        for index in np.flatnonzero(shifted):
            rises = inputs[:, index] - low[index]
            scale[index] = np.median(rises[rises > 0]) if rises.any() else 1.0
        scale = np.maximum(scale, (high - low) * 1e-150)  # keeps every base finite
        scaling = Scaling(low, high, np.where(shifted, low, 0.0), scale, shifted.astype(float))

        logs = scaling.log_bases(inputs).T
        least, most = logs.min(axis=1), logs.max(axis=1)
        two_valued = ((logs == least[:, None]) | (logs == most[:, None])).all(axis=1)
        varying = _distinct(logs, np.flatnonzero(most - least > 1e-12), two_valued)
        logs, two_valued = np.ascontiguousarray(logs[varying]), two_valued[varying]
        # Scaled by its deviation, a rare category would be cheaper to use than a common one.
        spreads = np.where(two_valued, (most - least)[varying] / 2, [row.std() for row in logs])
        centres = logs.mean(axis=1)
        logs -= centres[:, None]
        logs /= spreads[:, None]
        return cls(scaling, varying, centres, spreads, shifted[varying] & ~two_valued), logs

    def widened(self, share: float, factor: float) -> Scaling:
        """Return the scaling with wider limits.

        Each moves out by a `share` of the range of its base's logarithm, and then by a `factor`.
        """
        scaling = self.scaling
        least, most = scaling.log_bases(np.array([scaling.low, scaling.high]))
        margin = share * (most - least) + np.log(factor)
        low, high = (
            scaling.origin + (np.exp(log.clip(-360, 360)) - scaling.offset) * scaling.scale
            for log in (least - margin, most + margin)
        )
        low, high = np.minimum(low, scaling.low), np.maximum(high, scaling.high)
        # Rounding can take the lower limit to a base of zero.
        usable = scaling.offset + (low - scaling.origin) / scaling.scale > 0
        return replace(scaling, low=np.where(usable, low, scaling.low), high=high)


def _distinct(logs: Floats, candidates: Integers, two_valued: Booleans) -> Integers:
    """Keep one of any inputs that say the same, such as the two levels of a yes/no column."""
    kept: dict[bytes, int] = {}
    for index in candidates.tolist():
        row = logs[index]
        pattern = row == row[0] if two_valued[index] else row
        kept.setdefault(hashlib.sha1(pattern.tobytes(), usedforsecurity=False).digest(), index)
    return np.array(list(kept.values()), np.intp)
