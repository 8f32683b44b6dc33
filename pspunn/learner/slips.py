"""What it costs to describe a row as a slip, in the nats of `description_length`.

A slip may have any value. But many are a true value with its point or its sign misplaced, and such
a row costs little more than an honest one, since it still says where the curve runs.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import boxcox1p

from pspunn.arrays import Booleans, Floats
from pspunn.formula.fitting import Fit, Observations, fit, linearised
from pspunn.formula.tree import Node, columns_of, evaluate
from pspunn.learner import tuning
from pspunn.learner.formulas.description import SLIP
from pspunn.learner.training import rounding_noise

MISPLACED = (10.0, 100.0, 1000.0, 0.1, 0.01, 0.001, -1.0)  # what the true value was multiplied by
_GROWTHS = (0.5, 1.0)  # noise goes with the root of a count, or is a share of the value
_LARGEST = 1e152  # beyond any target, and its square is finite


def slip_cost(value_cost: Floats | float, n_rows: int) -> Floats:
    """Add to the nats of a row's value those that say that there is a slip, and where."""
    return np.add(value_cost, math.log(n_rows) + SLIP)


def student_cost(scores: Floats, freedom: Floats | float) -> Floats:
    """Return the nats of errors of so many deviations. Few degrees forgive a great deal."""
    return (freedom + 1) / 2 * np.log1p(np.square(scores) / freedom)


def least_noise(best: Fit) -> float:
    """Return the noise that the target's last digit and the arithmetic leave in the residuals."""
    written = rounding_noise(best.observations.target) * np.median(best.roots)
    return float(written + 1e-6 * np.abs(best.predictions * best.roots).max()) + 1e-300


class Trial(NamedTuple):
    """Some rows, held against a fit of the others.

    Attributes
    ----------
    is_far : ndarray of shape (n_rows,)
        Whether each misses by far more than the noise, and than any other row.
    honest, slipped : ndarray of shape (n_rows,)
        The nats of its target if the row is data, and if it is a slip.
    inputs : list of int or None
        For each, the input whose point or sign is clearly misplaced.
    others : float
        The nats of the other rows.
    """

    is_far: Booleans
    honest: Floats
    slipped: Floats
    inputs: list[int | None]
    others: float


def trial(rest: Fit, new: Observations, whole: Fit | None = None) -> Trial:
    """Hold `new` rows against a fit without them, whose noise is even or grows with the value.

    `whole` is the same formula's fit to all rows, if there is one.
    """
    readings = [_Noise(rest)]
    if not rest.loss.is_positive:
        readings += filter(None, (_growing(rest, growth) for growth in _GROWTHS))
    nats = np.array([[each.nats] for each in readings])
    likeliest, excess = int(nats.argmin()), nats - nats.min()
    misses = [each.misses(new, each.rise(new, whole) if whole else None) for each in readings]
    scores, honest = np.array(misses).swapaxes(0, 1)
    costs = np.min([each.misplaced(new) for each in readings] + excess[:, None], axis=0)
    costs[:, scores[likeliest] < tuning.OUTLIER_LEAD] = np.inf  # or any zero could be a thousandth
    any_value = any_value_cost(rest.tree, rest.observations, new)
    # In a proportional law, a tenth of the input is ten times the target.
    in_target = np.minimum(costs[0] - tuning.CLEARLY_SHORTER, any_value - math.log(len(MISPLACED)))
    is_input = costs.min(axis=0) < in_target
    return Trial(
        scores[likeliest] > readings[likeliest].least_lead,
        (honest + excess).min(axis=0),
        np.minimum(costs.min(axis=0), any_value),
        [[None, *columns_of(rest.tree)][place] for place in costs.argmin(axis=0) * is_input],
        float(nats.min()),
    )


def any_value_cost(tree: Node, rest: Observations, new: Observations) -> Floats:
    """Return the nats of new targets that may miss a formula of the rest by any number of digits.

    A slip is off by more than the noise, and its value lies within the range of the targets.
    """
    noise = np.ptp(rest.target - evaluate(tree, rest.inputs))
    misses = np.maximum(np.abs(new.target - evaluate(tree, new.inputs)), noise)
    return np.log(np.fmin(misses, np.ptp(np.append(rest.target, new.target))))


@dataclass(frozen=True)
class _Noise:
    """One reading of a fit's noise, which goes with ``(abs(value) + least_size) ** growth``."""

    best: Fit
    growth: float = 0.0
    least_size: float = 1.0

    def scale(self, values: Floats) -> Floats:
        return (np.abs(values) + self.least_size) ** self.growth

    def evened(self, values: Floats) -> Floats:
        """Return values on a scale where the noise is even (John and Draper, 1980)."""
        least, power = self.least_size, 1 - self.growth
        return np.sign(values) * least**power * boxcox1p(np.abs(values) / least, power)

    @cached_property
    def freedom(self) -> int:
        return max(len(self.best.residuals) - len(self.best.names), 1)

    @cached_property
    def deviation(self) -> float:
        return math.sqrt(self.best.deviance / self.freedom) + least_noise(self.best)

    @property
    def nats(self) -> float:
        roots = self.best.roots[self.best.roots != 0]
        return float(self.freedom * np.log(self.deviation / np.abs(roots)).mean())

    @property
    def least_lead(self) -> float:
        worst = float(np.abs(self.best.residuals).max()) / self.deviation
        return max(tuning.OUTLIER_DEVIATIONS, tuning.OUTLIER_LEAD * worst)

    def rise(self, new: Observations, whole: Fit) -> float:
        """Return what new rows add to the deviance, once the constants have moved to suit them."""
        best, rest, total = self.best, self.best.observations, whole.deviance
        if self.growth:
            sizes = np.fmin(np.abs(new.target), np.abs(evaluate(best.tree, new.inputs)))
            rows = Observations(
                np.vstack([rest.inputs, new.inputs]),
                np.append(rest.target, new.target),
                np.append(rest.row_weights, new.row_weights / self.scale(sizes) ** 2),
            )
            total = min(fit(each.tree, rows, best.loss).deviance for each in (best, whole))
        return max(total - best.deviance, 1e-300)

    def misses(self, new: Observations, rise: float | None = None) -> tuple[Floats, Floats]:
        """Return the errors of new rows in deviations, and their nats."""
        best, y, weights = self.best, new.target, new.row_weights
        unbounded = evaluate(best.tree, new.inputs)
        predictions = unbounded.clip(-_LARGEST, _LARGEST)
        misses = np.sqrt(best.loss.deviance(y, predictions) * weights)
        roots = linearised(new, best.loss)[1]
        if self.growth:
            misses = np.abs(self.evened(y) - self.evened(predictions)) * roots
            roots = roots / self.scale(y)
            new = replace(new, weights=weights / self.scale(unbounded) ** 2)
        widening = np.sqrt(1 + np.nan_to_num(best.leverages_of(new)))
        if rise is not None:
            # At an end or a bend, the errors of the constants are not linear. The rise shows them.
            shown = np.fmax(misses / math.sqrt(rise), 1)
            widening = shown if len(y) == 1 and not self.growth else np.fmax(widening, shown)
        spreads = self.deviation * widening
        scores, span = misses / spreads, np.maximum(np.ptp(best.observations.target), np.abs(y))
        nats = np.log(np.fmin(spreads / roots, span)) + student_cost(scores, self.freedom)
        return np.where(np.isnan(scores), np.inf, scores), np.where(np.isnan(nats), np.inf, nats)

    def misplaced(self, new: Observations) -> Floats:
        """Return the nats of new rows if the target is misplaced, and then if each input is."""
        inputs, used = self.best.observations.inputs, columns_of(self.best.tree)
        n_new = len(new.target)
        factors = np.repeat(MISPLACED, n_new)
        tiled = new.take(np.tile(np.arange(n_new), len(MISPLACED)))
        costs = [self.misses(replace(tiled, target=tiled.target / factors))[1]]
        costs[0] += np.log(np.abs(factors))
        for index in used:
            values, seen = tiled.inputs.copy(), inputs[:, index]
            values[:, index] /= factors
            nats = self.misses(replace(tiled, inputs=values))[1] + math.log(len(used))
            scale = np.log if seen.min() > 0 else np.positive  # or a thousandth would be near zero
            low, high = scale(seen.min()), scale(seen.max())
            is_usual = np.abs(scale(values[:, index]) - (low + high) / 2) <= high - low
            costs.append(np.where(is_usual, nats, np.inf))
        return np.reshape(costs, (len(costs), -1, n_new)).min(axis=1)


def _growing(rest: Fit, growth: float) -> _Noise | None:
    rows = rest.observations
    sizes = (np.abs(rows.target) + np.abs(rest.predictions)) / 2
    least = float(np.abs(rows.target[rows.target != 0]).min(initial=_LARGEST)) / 2
    noise = _Noise(rest, growth, least)
    weights = rows.row_weights / noise.scale(sizes) ** 2
    best = fit(rest.tree, replace(rows, weights=weights), rest.loss)
    return replace(noise, best=best) if best.deviance < np.inf else None
