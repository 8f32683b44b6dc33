"""The rows that the learner fits, and what each is worth as evidence."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pspunn.arrays import Booleans, Floats, Integers
from pspunn.formula.fitting import Observations, linearised
from pspunn.formula.losses import LOSSES
from pspunn.formula.weights import effective_counts
from pspunn.learner import tuning


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded rows, in random order.

    Attributes
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
    is_test : ndarray of shape (n_inputs,)
        Marks the inputs that are 0 or 1.
    target : ndarray of shape (n_rows,)
        Numbers, or the index of each row's class.
    counts : ndarray of shape (n_rows,)
        How many independent rows each is worth.
    precisions : ndarray of shape (n_rows,)
        In inverse proportion to each row's variance.
    groups : ndarray of shape (n_rows,) or None
        The rows of a group are held out together.
    n_classes : int
        Zero for a regression.
    has_sigma : bool
        Whether the precisions are of the target itself, and not on the scale of the loss.
    """

    inputs: Floats
    is_test: Booleans
    target: Floats
    counts: Floats
    precisions: Floats
    groups: Integers | None = None
    n_classes: int = 0
    has_sigma: bool = False

    @cached_property
    def n_rows(self) -> float:
        """How many independent rows these are worth."""
        return float(self.counts.sum())

    def take(self, rows: Integers) -> Self:
        """Return some of the rows."""
        names = ("inputs", "target", "counts", "precisions", "groups")
        taken = {name: each[rows] for name in names if (each := getattr(self, name)) is not None}
        return replace(self, **taken)

    def precisions_under(self, loss: str) -> Floats:
        """Return the precisions on the scale of a loss."""
        if not self.has_sigma:
            return self.precisions
        roots = linearised(Observations(self.inputs, self.target), LOSSES[loss])[1]
        return self.precisions / roots / roots

    def weights(self, loss: str) -> Floats:
        """Return what multiplies each row's deviance. They add up to `n_rows`."""
        precisions = self.precisions_under(loss)
        weights = self.counts * (precisions / precisions.max())
        return weights * (self.n_rows / weights.sum())

    def observations(self, loss: str) -> Observations:
        """Return the rows as a fit under `loss` takes them."""
        return Observations(self.inputs, self.target, self.weights(loss), self.groups)

    def sample(self, count: int, rng: np.random.Generator) -> Self:
        """Return about `count` rows, or all. Heavy rows and rare classes are kept."""
        if len(self.target) <= count:
            return self
        chances = count * self.counts / self.n_rows
        if self.n_classes:  # each keeps a tenth of an even share
            labels = self.target.astype(np.intp)
            chances *= np.maximum(count / self.n_classes / 10 / np.bincount(labels, chances), 1)[
                labels
            ]
        rows = np.flatnonzero(rng.random(len(chances)) < chances)
        counts = effective_counts(self.counts[rows] / np.minimum(chances[rows], 1))
        return replace(self.take(rows), counts=counts * min(1, self.n_rows / counts.sum()))

    def with_design_effect(self, residuals: Floats | None = None) -> Self:
        """Count the rows of a group as less evidence, the more their residuals agree (Kish's).

        Unless some are given, the residuals are those of a linear model.
        """
        groups = self.groups
        if groups is None or (n_groups := len(np.unique(groups))) == len(groups):
            return self
        residuals = self._linear_residuals(n_groups) if residuals is None else residuals[:, None]
        sizes = np.bincount(groups)
        means = (
            np.array([np.bincount(groups, each)[groups] for each in residuals.T]) / sizes[groups]
        )
        within = np.square(residuals.T - means).sum() / (len(groups) - n_groups)
        agreement = np.clip(1 - within / (residuals.var(axis=0).sum() + 1e-300), 0, 1)
        effect = 1 + (sizes @ sizes / len(groups) - 1) * agreement
        return replace(self, counts=self.counts / effect)

    def _linear_residuals(self, n_groups: int) -> Floats:
        if self.n_classes:
            residuals = np.eye(self.n_classes)[self.target.astype(np.intp)]
        else:
            residuals = self.target[:, None] / (np.abs(self.target).max() or 1.0)
        residuals = residuals - residuals.mean(axis=0)
        # With few groups for its inputs, a linear model would fit the groups' own noise.
        if self.inputs.shape[1] <= min(n_groups / tuning.FEWEST_ROWS, tuning.MOST_HINGED):
            centred = self.inputs - self.inputs.mean(axis=0)
            centred /= np.abs(centred).max(axis=0) + 1e-300
            residuals = residuals - centred @ np.linalg.lstsq(centred, residuals)[0]
        return residuals


def canonical_sign(target: Floats) -> float:
    """Return the sign that makes a target and its negative into the same one."""
    ordered = np.sort(target)
    excess = ordered + ordered[::-1]  # of the largest over the smallest, and so on inwards
    return -1.0 if excess[np.argmax(excess != 0)] < 0 else 1.0


def canonical_order(inputs: Floats, target: Floats, weights: Floats) -> Integers:
    """Return the rows in an order that depends on their values, and not on how they came."""
    key = np.zeros(len(target))
    for place, values in enumerate(inputs.T):
        key += (values - values.min()) / (np.ptp(values) or 1.0) * np.log(place + np.pi)
    return np.lexsort((weights, target, key))


def rounding_noise(values: Floats) -> float:
    """Return the standard deviation that the last written digit leaves. It is 0 past six digits."""
    top = np.floor(np.log10(np.abs(values).max() or 1.0))
    for step in 10.0 ** (top - np.arange(6)):
        if np.allclose(values / step, np.round(values / step), rtol=0, atol=1e-6):
            return float(step / np.sqrt(12))
    return 0.0
