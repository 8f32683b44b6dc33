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
        """Return the gain of each row of `candidates`, less its penalty."""
        units = self.objective.units(candidates)[:-1]
        scores = self.gradient @ units.T
        known = (self.projector @ units.T).reshape(len(scores), -1, len(units))
        total = self.curvature @ np.square(units, out=units).T
        novel = np.maximum(total - (known**2).sum(axis=1), 1e-9 * total + 1e-12)
        gains = (scores**2 / (novel + self.objective.penalty.ridge)).sum(axis=0) / 2
        return gains - tuning.PENALTY_SHARE * self.objective.penalty.of_units(candidates)


def propose(objective: Objective, fit: Fit, room: int, rng: np.random.Generator) -> Floats:
    """Return the exponents of a promising new unit, with at most `room` that are not zero.

    Candidates follow the gradient, or are multiples of the model's units. Each takes the few
    largest entries of a randomly weighted direction, from almost linear to a sharp corner.
    """
    score, present = UnitScore(objective, fit), fit.model.exponents
    gradients = score.gradient @ objective.logs.T
    directions = np.vstack(
        [_drawn(gradients, rng), _drawn(np.vstack([present, gradients[0]]), rng)]
    )
    sizes = np.minimum(2 ** rng.integers(4, size=(len(directions), 1)), room)
    directions *= _ranks(directions) < sizes
    directions /= np.abs(directions).sum(axis=1, keepdims=True) + 1e-300
    gentlest, sharpest = np.log(tuning.UNIT_SIZES)
    totals = np.exp(rng.uniform(gentlest, sharpest, (len(directions), 1)))
    pool = directions * totals * rng.choice([-1, 1], totals.shape)
    return pool[score(pool).argmax()]


def _drawn(directions: Floats, rng: np.random.Generator) -> Floats:
    drawn = directions[rng.integers(len(directions), size=tuning.POOL)]
    return drawn * rng.random(drawn.shape)


def trimmed(candidates: Floats, room: int) -> Floats:
    """Keep the `room` largest exponents in each row."""
    return candidates * (_ranks(candidates) < room)


def _ranks(candidates: Floats) -> Integers:
    return np.argsort(-np.abs(candidates), axis=1, kind="stable").argsort(axis=1)
