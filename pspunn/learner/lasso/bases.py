"""From inputs to positive bases, and on to the standardised logarithms that the path fits."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.learner import tuning


class Base(NamedTuple):
    """What a unit raises to a power.

    Attributes
    ----------
    input : int
    kind : {"power", "max", "min", "equals"}
        The input plus `shift`; a hinge, ``max(x, knot) + shift`` or ``min(x, knot) + shift``; or
        a test, which is 2 where the input equals `knot` and 1 elsewhere.
    """

    input: int
    kind: Literal["power", "max", "min", "equals"]
    knot: float = 0.0
    shift: float = 0.0

    def logs(self, inputs: Floats) -> Floats:
        """Return its logarithm on each row of (n_rows, n_inputs)."""
        values = inputs[:, self.input]
        if self.kind == "equals":
            return np.log(2) * (values == self.knot)
        if self.kind != "power":
            values = (np.maximum if self.kind == "max" else np.minimum)(values, self.knot)
        return np.log(values + self.shift)


@dataclass(frozen=True, eq=False)
class Bases:
    """Some bases, and the centres and scales that standardise their logarithms.

    A base with a larger scale needs a larger standardised exponent, so the penalty is harder on it.
    """

    members: tuple[Base, ...]
    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, inputs: Floats, usable: Integers) -> Self:
        """Return a base for each of the `usable` inputs. A yes/no column gives a test."""
        members, centres, scales = [], [], []
        for index in usable.tolist():
            values = inputs[:, index]
            low, high = float(values.min()), float(values.max())
            is_two_valued = ((values == low) | (values == high)).all()
            if is_two_valued and low <= 0:
                base = Base(index, "equals", high)
            else:
                base = Base(index, "power", shift=_shift(values, low, high))
            logs = base.logs(inputs)
            members.append(base)
            centres.append(logs.mean())
            # Scaled by its deviation, a rare category would be cheaper to use than a common one.
            scales.append((np.ptp(logs) / 2 if is_two_valued else logs.std()) or 1.0)
        return cls(tuple(members), np.array(centres), np.array(scales))

    @property
    def inputs(self) -> Integers:
        """The input of each base."""
        return np.array([base.input for base in self.members], np.intp)

    def standardised(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to the standardised logarithms: (n_bases, n_rows)."""
        logs = np.empty((len(self.members), len(inputs)))
        for row, base, centre, scale in zip(
            logs, self.members, self.centres, self.scales, strict=True
        ):
            row[:] = (base.logs(inputs) - centre) / scale
        return logs

    def only(self, places: Integers) -> "Bases":
        """Return some of the bases."""
        members = tuple(self.members[place] for place in places)
        return Bases(members, self.centres[places], self.scales[places])

    def eased(self, factors: Floats) -> "Bases":
        """Return the bases with their standardised logarithms multiplied by `factors`."""
        return replace(self, scales=self.scales / factors)

    def with_hinges(self, inputs: Floats, places: Integers, directions: Floats) -> "Bases":
        """Add hinges of the bases at `places`, and a test for each value of one with few values."""
        members, centres, scales = list(self.members), list(self.centres), list(self.scales)
        shares = np.arange(1, tuning.KNOTS + 1) / (tuning.KNOTS + 1)
        for place in places.tolist():
            base = self.members[place]
            values = inputs[:, base.input]
            distinct, counts = np.unique(values, return_counts=True)
            if len(distinct) <= 2:
                continue
            added = []
            quantiles = np.quantile(values, shares, method="lower").tolist()
            for knot in sorted({rounded(each, (each - distinct[0]) / 10) for each in quantiles}):
                if min(np.sum(values < knot), np.sum(values > knot)) >= tuning.FEWEST_ROWS:
                    added += [base._replace(kind=side, knot=knot) for side in ("max", "min")]
            if len(distinct) <= tuning.FEW_LEVELS and not directions[base.input]:
                common = distinct[counts >= tuning.FEWEST_ROWS].tolist()
                added += [Base(base.input, "equals", value) for value in common]
            whole = base.logs(inputs).std() or 1.0
            for hinge in added:
                logs = hinge.logs(inputs)
                # Between its own deviation and its column's, or one that few rows pass is cheap.
                own = np.log(2) / 2 if hinge.kind == "equals" else np.sqrt(logs.std() * whole)
                members.append(hinge)
                centres.append(logs.mean())
                scales.append((own or 1.0) * self.scales[place] / whole)
        return Bases(tuple(members), np.array(centres), np.array(scales))


def _shift(values: Floats, low: float, high: float) -> float:
    """Return what makes a column positive. A positive one keeps its powers on any scale."""
    if low > 0:
        return 0.0
    rise = max(float(np.median(values[values > low] - low)), (high - low) * 1e-150, -low * 1e-12)
    return rounded(rise - low, rise)


def rounded(value: float, size: float, way: Callable[[float], int] = round) -> float:
    """Round `value` at the second digit of `size`, so that a formula can show it in full."""
    if not size > abs(value) * 1e-14 or not 1e-290 < size < 1e290:
        return float(value)
    digits = 1 - math.floor(math.log10(size))
    return float(f"{way(value * 10.0**digits)}e{-digits}")


def usable_inputs(inputs: Floats, is_test: Booleans, groups: Integers | None) -> Integers:
    """Return the inputs that vary, and say something that no earlier one does."""
    owners = np.arange(len(inputs)) if groups is None else groups
    kept: dict[bytes, int] = {}
    for index, values in enumerate(inputs.T):
        low, high = values.min(), values.max()
        if high - low <= 1e-12 * max(high, -low):
            continue
        # A category of one row, or of one group, cannot be checked on any other.
        if is_test[index] and not np.ptp(owners[values == high]):
            continue
        is_two_valued = ((values == low) | (values == high)).all()
        pattern = values == values[0] if is_two_valued else values
        kept.setdefault(hashlib.sha1(pattern.tobytes(), usedforsecurity=False).digest(), index)
    return np.array(list(kept.values()), np.intp)
