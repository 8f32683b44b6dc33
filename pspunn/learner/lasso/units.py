"""Where a new unit should start: the best of some random ones, by a score test."""

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.learner import tuning
from pspunn.learner.lasso.objective import Fit, Objective, inverse_root


class UnitScore:
    """Estimates how far a new unit would lower the objective."""

    def __init__(self, objective: Objective, fit: Fit) -> None:
        self.objective = objective
        slopes = objective.loss.slopes(fit.outputs)
        curvature = slopes.diagonal
        if slopes.coupling is not None:
            curvature = np.maximum(curvature - slopes.coupling**2, 0)
        order = np.argsort(-np.abs(slopes.gradient).sum(axis=1), kind="stable")
        worst = order[: tuning.MANY_CLASSES]
        self.gradient, self.curvature = slopes.gradient[worst], curvature[worst]
        # The projector finds the part of a candidate that the model can already supply.
        if len(fit.outputs) == 1:
            entries = fit.model.entries
            jacobian = objective.jacobian(fit, entries, np.ones_like(fit.outputs), slice(None))
            root = inverse_root(objective.hessian(fit, slopes, entries))
            self.projector = root @ (jacobian * self.curvature)
        else:  # by its weights alone, which is far quicker
            ridges = np.diag(objective.ridges(fit.model))
            weighted = fit.units * self.curvature[:, None]
            self.projector = np.vstack(
                [inverse_root(rows @ fit.units.T + ridges) @ rows for rows in weighted]
            )

    def __call__(self, candidates: Floats) -> Floats:
        """Return the gain of each row of `candidates`."""
        units = self.objective.units(candidates)[:-1]
        scores = self.gradient @ units.T
        known = (self.projector @ units.T).reshape(len(scores), -1, len(units))
        total = self.curvature @ np.square(units, out=units).T
        novel = np.maximum(total - (known**2).sum(axis=1), 1e-9 * total + 1e-12)
        return (scores**2 / (novel + self.objective.penalty.ridge)).sum(axis=0) / 2


def propose(objective: Objective, fit: Fit, room: int, rng: np.random.Generator) -> Floats:
    """Return the exponents of a promising new unit, with at most `room` that are not zero.

    Half of the candidates follow the gradient. At an optimum that says nothing of bases that act
    only together, so the other half join each of the first to the bases that it interacts with.
    """
    score, logs = UnitScore(objective, fit), objective.logs
    outputs = rng.integers(len(score.gradient), size=tuning.POOL)
    alone = _few_largest((score.gradient @ logs.T)[outputs], rng)
    used = np.flatnonzero(alone.any(axis=0))
    interactions = (score.gradient[outputs] * (alone[:, used] @ logs[used])) @ logs.T
    directions = np.vstack([alone, (alone + _few_largest(interactions, rng)) / 2])
    gentlest, sharpest = np.log(tuning.UNIT_SIZES)
    pool = directions * np.exp(rng.uniform(gentlest, sharpest, (len(directions), 1)))
    if np.count_nonzero(pool, axis=1).max() > room:
        pool *= _ranks(pool) < room
    return pool[score(pool).argmax()]


def _few_largest(directions: Floats, rng: np.random.Generator) -> Floats:
    """Keep 1, 2, 4 or 8 entries of each row, randomly weighted, with a total size of 1."""
    drawn = directions * rng.random(directions.shape) * rng.choice([-1, 1], (len(directions), 1))
    drawn *= _ranks(drawn) < 2 ** rng.integers(4, size=(len(drawn), 1))
    return drawn / (np.abs(drawn).sum(axis=1, keepdims=True) + 1e-300)


def _ranks(candidates: Floats) -> Integers:
    return np.argsort(-np.abs(candidates), axis=1, kind="stable").argsort(axis=1)
