"""From inputs to positive bases, and on to the standardised logarithms that are searched."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.learner import tuning
from pspunn.model.factors import Bend, Equals, Factor, Plain
from pspunn.model.product import Scaling


class Kink(NamedTuple):
    """A change of regime: ``max(x, value)``, ``min(x, value)``, or the test ``x == value``."""

    side: Literal["max", "min", "equals"]
    value: float


@dataclass(frozen=True, eq=False)
class Bases:
    """The bases of the inputs.

    Attributes
    ----------
    scaling : Scaling
        Holds each input to its training range.
    varying : ndarray of shape (n_varying,)
        The inputs that are not constant, a copy of another, or a test that one row passes. The
        search sees only these.
    centres, spreads : ndarray of shape (n_varying,)
        Standardise their logarithms.
    shifted_numbers : ndarray of bool, of shape (n_varying,)
        Those that are shifted, and are more than a choice between two values.
    two_valued : ndarray of bool, of shape (n_varying,)
    kinks : tuple
        For each of `varying`, None for the input itself. An input can stand there again with a
        `Kink`, as one more base.
    is_test : ndarray of bool, of shape (n_inputs,)
        The inputs that test for a category or a gap.
    """

    scaling: Scaling
    varying: Integers
    centres: Floats
    spreads: Floats
    shifted_numbers: Booleans
    two_valued: Booleans
    kinks: tuple[Kink | None, ...]
    is_test: Booleans

    @classmethod
    def fit(
        cls, inputs: Floats, is_test: Booleans, groups: Integers | None = None
    ) -> tuple["Bases", Floats]:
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
        is_usable = most - least > 1e-12
        # A category of one row, or of one group, cannot be checked on any other.
        owners = np.arange(len(inputs)) if groups is None else groups
        for index in np.flatnonzero(is_test & is_usable):
            is_usable[index] = np.ptp(owners[inputs[:, index] > 0]) > 0
        varying = _distinct(logs, np.flatnonzero(is_usable), two_valued)
        logs, two_valued = np.ascontiguousarray(logs[varying]), two_valued[varying]
        # Scaled by its deviation, a rare category would be cheaper to use than a common one.
        spreads = np.where(two_valued, (most - least)[varying] / 2, [row.std() for row in logs])
        centres = logs.mean(axis=1)
        logs -= centres[:, None]
        logs /= spreads[:, None]
        numbers, kinks = shifted[varying] & ~two_valued, (None,) * len(varying)
        return cls(scaling, varying, centres, spreads, numbers, two_valued, kinks, is_test), logs

    def standardised(self, inputs: Floats) -> Floats:
        """Return the standardised logarithms of (n_rows, n_inputs): (n_varying, n_rows)."""
        logs = np.empty((len(self.varying), len(inputs)))
        for row, target in enumerate(logs):
            target[:] = np.log(self.factor(row, self.scaling).base(inputs))
        return (logs - self.centres[:, None]) / self.spreads[:, None]

    def only(self, rows: Integers) -> "Bases":
        """Return some of the bases."""
        names = ("varying", "centres", "spreads", "shifted_numbers", "two_valued")
        picked = {name: getattr(self, name)[rows] for name in names}
        return replace(self, **picked, kinks=tuple(self.kinks[row] for row in rows))

    def with_kinks(self, inputs: Floats, rows: Integers, directions: Floats) -> "Bases":
        """Add bends to the bases at `rows`, and for one with few values a test for each."""
        added: list[tuple[int, Kink]] = []
        for row in rows[~self.two_valued[rows]].tolist():
            values = inputs[:, self.varying[row]]
            distinct, counts = np.unique(values, return_counts=True)
            for knee in np.unique(np.quantile(values, tuning.KINK_QUANTILES, method="lower")):
                if min(np.sum(values < knee), np.sum(values > knee)) >= tuning.FEWEST_PAST_A_KINK:
                    added += [(row, Kink(side, float(knee))) for side in ("max", "min")]
            if len(distinct) <= tuning.MOST_LEVELS and not directions[self.varying[row]]:
                common = distinct[counts >= tuning.FEWEST_PAST_A_KINK].tolist()
                added += [(row, Kink("equals", value)) for value in common]
        count = len(self.varying)
        bases = self.only(np.array([*range(count), *(row for row, _ in added)]))
        bases = replace(bases, kinks=(*self.kinks, *(kink for _, kink in added)))
        for row, (source, kink) in enumerate(added, count):
            logs = np.log(bases.factor(row, self.scaling).base(inputs))
            bases.centres[row] = logs.mean()
            # Between its own spread and its column's, or a bend that few rows pass would be cheap.
            own = logs.std() ** tuning.KINK_EASE * self.spreads[source] ** (1 - tuning.KINK_EASE)
            bases.two_valued[row] = kink.side == "equals"
            bases.spreads[row] = np.log(2) / 2 if bases.two_valued[row] else own
        return bases

    def factor(self, row: int, limits: Scaling) -> Factor:
        """Return the base at `row` as a factor that follows its input within `limits`."""
        i, kink = int(self.varying[row]), self.kinks[row]
        if kink is not None and kink.side == "equals":
            return Equals(i, kink.value)
        if self.is_test[i]:
            return Equals(i, 1.0)
        low, high, scale = float(limits.low[i]), float(limits.high[i]), float(limits.scale[i])
        shift = float(limits.offset[i] * scale - limits.origin[i])
        if kink is None:
            return Plain(i, low, high, shift, scale)
        return Bend(i, kink.value, "max" if kink.side == "max" else "min", low, high, shift, scale)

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
