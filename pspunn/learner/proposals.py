"""The global half of the search: where a new unit should start."""

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.learner import tuning
from pspunn.learner.objective import Fit, Objective, inverse_root


class UnitScore:
    """Estimates how far a new unit would lower the objective, by a score test."""

    def __init__(self, objective: Objective, fit: Fit) -> None:
        self.objective = objective
        slopes = objective.loss.slopes(fit.outputs)
        curvature = slopes.diagonal
        if slopes.coupling is not None:
            curvature = np.maximum(curvature - slopes.coupling**2, 0)
        worst = np.argsort(-np.abs(slopes.gradient).sum(axis=1), kind="stable")[
            : tuning.MOST_OUTPUTS
        ]
        self.gradient, self.curvature = slopes.gradient[worst], curvature[worst]
        ridges = np.diag(objective.ridges(fit.model))
        weighted = fit.units * self.curvature[:, None]
        # Finds the part of a candidate that the present units can already supply.
        self.projector = np.vstack(
            [inverse_root(rows @ fit.units.T + ridges) @ rows for rows in weighted]
        )

    def __call__(self, candidates: Floats) -> Floats:
        """Return the gain of each row of `candidates`, less its penalty."""
        units = self.objective.units(candidates)[:-1]
        pulls = self.gradient @ units.T
        known = (self.projector @ units.T).reshape(len(pulls), -1, len(units))
        total = self.curvature @ np.square(units, out=units).T
        novel = np.maximum(total - (known**2).sum(axis=1), 1e-9 * total + 1e-12)
        gains = (pulls**2 / (novel + self.objective.penalty.ridge)).sum(axis=0) / 2
        return gains - tuning.PENALTY_SHARE * self.objective.penalty.of_units(candidates)


def propose(objective: Objective, fit: Fit, room: int, rng: np.random.Generator) -> Floats:
    """Return the exponents of a promising new unit, with at most `room` that are not zero."""
    score = UnitScore(objective, fit)
    pulls = score.gradient @ objective.logs.T
    odds = _input_odds(fit.model.exponents, pulls)
    pool = np.vstack([_downhill(pulls, rng), _relatives(fit.model.exponents, odds, rng)])
    pool = trimmed(pool, room)
    scores = score(pool)
    for _ in range(tuning.GENERATIONS):
        best = np.argsort(-scores, kind="stable")[: tuning.PARENTS]
        children = trimmed(_mutated(pool[rng.choice(best, tuning.POOL // 2)], odds, rng), room)
        pool = np.vstack([pool[best], children])
        scores = np.concatenate([scores[best], score(children)])
    return pool[scores.argmax()]


def _downhill(pulls: Floats, rng: np.random.Generator) -> Floats:
    """Return units along the few steepest inputs of one output, from almost linear to sharp."""
    count = tuning.POOL // 2
    directions = pulls[rng.integers(len(pulls), size=count)]
    directions = directions * rng.uniform(tuning.DOWNHILL_JITTER, 1, directions.shape)
    sizes = 2 ** rng.integers(tuning.DOWNHILL_SIZES, size=(count, 1))
    directions *= _ranks(directions) < sizes
    directions /= np.abs(directions).sum(axis=1, keepdims=True) + 1e-300
    directions = directions * rng.choice([-1, 1], (count, 1)) * tuning.GENTLEST_UNIT
    return directions * tuning.SHARPNESS_SPAN ** rng.random((count, 1))


def _input_odds(exponents: Floats, pulls: Floats) -> Floats:
    """Return each input's chance to be tried: a third each for all, for pulls, and for use."""
    appeals = np.array(
        [np.ones(pulls.shape[1]), (pulls**2).sum(axis=0), np.abs(exponents).sum(axis=0)]
    )
    appeals += 1e-200
    return (appeals / appeals.sum(axis=1, keepdims=True)).mean(axis=0)


def _relatives(exponents: Floats, odds: Floats, rng: np.random.Generator) -> Floats:
    """Return changed copies of the present units, and units of one or two inputs."""
    parents = np.vstack([exponents, np.zeros((len(exponents) + 1, exponents.shape[1]))])
    chosen = parents[rng.integers(len(parents), size=tuning.POOL)]
    chosen *= rng.choice(tuning.RELATIVES, (tuning.POOL, 1))
    return _mutated(_mutated(chosen, odds, rng), odds, rng)


def _mutated(parents: Floats, odds: Floats, rng: np.random.Generator) -> Floats:
    """Rescale each parent, drop a few of its exponents, and move one."""
    count, n_inputs = parents.shape
    children = parents * np.exp(rng.normal(0, tuning.RESCALING, (count, 1)))
    children *= rng.random(children.shape) > tuning.DROP_CHANCE
    inputs = rng.choice(n_inputs, count, p=odds)
    children[np.arange(count), inputs] += rng.normal(0, tuning.NUDGE, count)
    return children


def trimmed(candidates: Floats, room: int) -> Floats:
    """Keep the `room` largest exponents in each row."""
    return candidates if room >= candidates.shape[1] else candidates * (_ranks(candidates) < room)


def _ranks(candidates: Floats) -> Integers:
    return np.argsort(-np.abs(candidates), axis=1, kind="stable").argsort(axis=1)
