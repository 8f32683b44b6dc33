"""What rows are worth as evidence, and the sample of them that a large table is searched on."""

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.learner import tuning
from pspunn.learner.losses import Loss


def effective(weights: Floats) -> Floats:
    """Scale `weights` so that they add up to the effective number of rows (Kish's)."""
    weights = weights / weights.max()
    return weights * weights.sum() / (weights @ weights)


def design_effect(logs: Floats, loss: Loss) -> float:
    """Return how many rows of a group are worth one independent row (Kish's design effect).

    It rests on the share of a linear model's residual variance that lies between the groups.
    """
    if loss.groups is None:
        return 1.0
    residuals = loss.slopes(np.repeat(loss.best_constant()[:, None], len(loss.target), 1)).gradient
    residuals = residuals / loss.row_weights
    groups, sizes = loss.groups, np.bincount(loss.groups)
    n_groups = np.count_nonzero(sizes)
    if n_groups == len(groups):
        return 1.0
    # With few groups for its inputs, a linear model would fit the groups' own noise.
    if len(logs) <= min(n_groups / tuning.GROUPS_PER_INPUT, tuning.MOST_PLAIN_EXPONENTS):
        centred = logs - logs.mean(axis=1, keepdims=True)
        residuals = residuals - np.linalg.lstsq(centred.T, residuals.T)[0].T @ centred
    means = np.array([np.bincount(groups, row)[groups] for row in residuals]) / sizes[groups]
    within = np.square(residuals - means).sum() / (len(groups) - n_groups)
    total = residuals.var(axis=1).sum() + 1e-300
    return float(1 + (sizes @ sizes / len(groups) - 1) * np.clip(1 - within / total, 0, 1))


def draw(loss: Loss, count: int, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """Return about `count` rows or all, and their weights. Heavy rows and rare classes are kept."""
    weights = loss.row_weights
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    chances = count * weights / weights.sum()
    strata = loss.strata()
    fewest = min(tuning.FEWEST_OF_A_CLASS, count / (strata.max() + 1))
    chances *= np.maximum(fewest / np.bincount(strata, chances)[strata], 1)
    # Shuffled, or a column that a user simulated from the same seed would decide the sample.
    rows = np.flatnonzero(rng.permutation(rng.random(len(weights))) < chances)
    kept = effective(weights[rows] / np.minimum(chances[rows], 1))
    return rows, kept * min(1, weights.sum() / kept.sum())
