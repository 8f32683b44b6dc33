"""Scoring predictions beside those of baselines."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from pspunn.arrays import Booleans, Floats, Integers

# A lead is clear if the error is smaller by this share, or the accuracy higher by this much.
_CLEAR_SHARE = 0.05
_CLEAR_ACCURACY = 0.02
# Errors under these are rounding, and tell no two models apart.
_NEGLIGIBLE = {"% error": 0.01, "log RMSE": 1e-4, "log-loss": 0.01, "deviance": 1e-6}
_NEGLIGIBLE_SHARE_OF_SPREAD = 1e-5
_LEAST_PROBABILITY = 1e-15
_FRACTIONS = ("R2", "accuracy", "balanced accuracy", "AUC")


class Lead(NamedTuple):
    """How one model did beside another.

    It `is_clear` if it is large enough to matter, and `is_significant` if it passes a paired
    t-test at the 5% level.
    """

    is_clear: bool
    is_significant: bool


@dataclass(frozen=True, eq=False)
class Scorecard:
    """What a model and its baselines predicted for the same rows.

    Attributes
    ----------
    actual : ndarray of shape (n_rows,)
        Numbers, or each row's index in `classes`.
    predictions : mapping
        By name, with the model's first: a number for each row, or its probability of each class.
    weights : ndarray of shape (n_rows,)
    classes : tuple of str
        Empty for a regression.
    loss : str
        "poisson" adds the deviance to the scores, and "relative" the RMSE of logarithms.
    folds : ndarray of shape (n_rows,), optional
        Which fit predicted each row.
    groups : ndarray of shape (n_rows,), optional
        Rows of one group count as one piece of evidence.
    """

    actual: NDArray[Any]
    predictions: Mapping[str, Floats]
    weights: Floats
    classes: tuple[str, ...] = ()
    loss: str = ""
    folds: Integers | None = None
    groups: Integers | None = None

    @property
    def own(self) -> Floats:
        """The model's predictions."""
        return next(iter(self.predictions.values()))

    def of_rows(self, rows: Booleans) -> "Scorecard":
        """Return the scorecard of some of the rows."""
        return replace(
            self,
            actual=self.actual[rows],
            predictions={name: values[rows] for name, values in self.predictions.items()},
            weights=self.weights[rows],
            folds=None if self.folds is None else self.folds[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row of scores for each name, over all rows together. NaN is undefined."""
        score = self._class_scores if self.classes else self._number_scores
        return pd.DataFrame({name: score(values) for name, values in self.predictions.items()}).T

    def best(self, measure: str, names: list[str]) -> str:
        """Return which of `names` scores best. One whose score is undefined comes last."""
        scores = self.scores[measure][names] * (-1 if measure in _FRACTIONS else 1)
        return str(scores.fillna(np.inf).idxmin())

    @np.errstate(all="ignore")
    def lead(self, measure: str, name: str, other: str) -> Lead:
        """Tell whether the predictions called `name` beat those called `other`."""
        first, second = self.scores[measure][[name, other]]
        own, others = (self._by_row(self.predictions[each])[measure] for each in (name, other))
        if measure in _FRACTIONS:
            is_clear, gains = bool(first > second + _CLEAR_ACCURACY), own - others
        else:
            is_clear, gains = self.is_clearly_larger(measure, second, first), others - own
        if measure in ("RMSE", "log RMSE", "deviance"):
            # A few large squares would inflate the test's variance, and hide a plain lead.
            gains = np.sqrt(np.abs(others)) - np.sqrt(np.abs(own))
            gains *= np.sqrt(self.weights / self.weights.max())
        else:
            gains *= self.weights / self.weights.max()
        if self.groups is not None:
            gains = pd.Series(gains).groupby(self.groups).sum().to_numpy()
        error = gains.std() / np.sqrt(len(gains) - 1)
        is_significant = gains.mean() > stdtrit(len(gains) - 1, 0.975) * error
        return Lead(is_clear, bool(is_significant))

    def is_clearly_larger(
        self, measure: str, error: float, other: float, share: float = _CLEAR_SHARE
    ) -> bool:
        """Tell whether `other` is smaller than `error` by `share`, and by more than rounding."""
        floor = _NEGLIGIBLE.get(measure) or _NEGLIGIBLE_SHARE_OF_SPREAD * np.ptp(self.actual)
        return bool(other + floor < (1 - share) * error)

    @cached_property
    def _size(self) -> float:
        """The unit in which errors are squared, so that they neither vanish nor overflow."""
        return float(np.abs(self.actual).max()) or 1.0

    @np.errstate(all="ignore")
    def _mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self.weights / self.weights.max()))

    @np.errstate(all="ignore")
    def _by_row(self, predicted: Floats) -> dict[str, Floats]:
        """Return, for each measure that is a mean over rows, what it averages."""
        actual = self.actual
        if self.classes:
            is_right = 1.0 * (predicted.argmax(axis=1) == actual)
            totals = np.bincount(actual, self.weights)
            of_the_truth = predicted[np.arange(len(actual)), actual]
            return {
                "accuracy": is_right,
                "balanced accuracy": is_right * totals.sum() / (totals[actual] * sum(totals > 0)),
                "log-loss": -np.log(np.maximum(of_the_truth, _LEAST_PROBABILITY)),
            }
        errors = np.abs(actual - predicted)
        found = {"RMSE": (errors / self._size) ** 2, "MAE": errors}
        if (actual > 0).all():
            found["% error"] = 100 * errors / actual
        if self.loss == "relative":
            ratios = predicted / actual
            found["log RMSE"] = np.where(ratios > 0, np.log(ratios) ** 2, np.nan)
        if self.loss == "poisson":
            logs = np.log(np.where(actual > 0, actual / predicted, 1))
            is_defined = (predicted >= 0) & (actual >= 0)
            found["deviance"] = np.where(is_defined, 2 * (actual * (logs - 1) + predicted), np.nan)
        return found

    def _number_scores(self, predicted: Floats) -> dict[str, float]:
        means = {name: self._mean(values) for name, values in self._by_row(predicted).items()}
        variance = self._mean(((self.actual - self._mean(self.actual)) / self._size) ** 2)
        r2 = 1 - means["RMSE"] / variance if variance and np.ptp(self.actual) else math.nan
        if "log RMSE" in means:
            means["log RMSE"] = math.sqrt(means["log RMSE"])
        return {"R2": r2, **means, "RMSE": self._size * math.sqrt(means["RMSE"])}

    def _class_scores(self, probabilities: Floats) -> dict[str, float]:
        means = {name: self._mean(values) for name, values in self._by_row(probabilities).items()}
        present = np.unique(self.actual)
        areas = [self._area(probabilities[:, k], self.actual == k) for k in present]
        log_loss = means.pop("log-loss")
        return {**means, "AUC": float(np.mean(areas)), "log-loss": log_loss}

    def _area(self, chances: Floats, in_class: Booleans) -> float:
        """Return the chance that a row of a class outranks one of another, with ties as half.

        If it can, it compares only rows of one fold. Across folds, even a constant would seem
        worse than guessing: the more of a class a fold tests, the less of it that fit has seen.
        """
        weights, together = self.weights / self.weights.max(), np.zeros(len(chances), int)
        for folds in (together,) if self.folds is None else (self.folds, together):
            wins = pairs = 0.0
            for rows in (folds == fold for fold in np.unique(folds)):
                ranks = np.unique(chances[rows], return_inverse=True)[1]
                inside = np.bincount(ranks, (weights * in_class)[rows])
                outside = np.bincount(ranks, (weights * ~in_class)[rows])
                wins += inside @ (outside.cumsum() - outside / 2)
                pairs += inside.sum() * outside.sum()
            if pairs:
                return wins / pairs
        return math.nan


def shown_score(measure: str, value: float) -> str:
    """Write a score for a table or a sentence."""
    if math.isnan(value):
        return "-"
    return f"{value:.4f}" if measure in _FRACTIONS and value > -1000 else shown_number(value)


def shown_number(value: float, digits: int = 4) -> str:
    """Write a number to a few digits, with an exponent only if it is very large or small."""
    return f"{value + 0.0:.0f}" if 10**digits <= abs(value) < 1e7 else f"{value + 0.0:.{digits}g}"


def shown_scores(scores: pd.DataFrame, heading: str = "model") -> pd.DataFrame:
    """Return the result of `Scorecard.scores` as display strings, with the names as a column."""
    columns = {name: [shown_score(name, value) for value in scores[name]] for name in scores}
    return pd.DataFrame({heading: scores.index, **columns})
