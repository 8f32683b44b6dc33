"""A search of PSPUNN's own fitness that adds and removes units, and refines them by L-BFGS.

A network is here its exponents alone, of shape (n_hidden, n_inputs).
"""

import math
from collections.abc import Sequence

import numpy as np

from pspunn.arrays import Booleans, Floats
from pspunn.networks.fitness import ERROR_FLOOR
from pspunn.networks.search import NetworkProblem

_PATIENCE = 2  # added units in a row that may fail to pay
_N_CANDIDATES = 4  # random starts for a new unit
_N_DRAWS = 40  # from which those are picked, where gradients cannot move every exponent
_CANDIDATE_GRADIENTS = 15
_NETWORK_GRADIENTS = 100
_TOLERANCE = 1e-3  # L-BFGS stops when it gains less than this share of the error
_LEAST_GAIN = 0.01  # the share of the error that a round must gain for another to follow
_WHOLE_STEPS = (-2, -1, 1, 2)  # a step of 2 keeps the sign of a power


def gradient_search(problem: NetworkProblem, rng: np.random.Generator) -> None:
    """Grow the best network until units stop paying, prune it back, and repeat while that gains."""
    moves, fitness = _Moves(problem, rng), problem.objective.fitness
    moves.evaluate([np.empty((0, problem.n_inputs))])
    goal = math.inf
    while fitness.varies.any():
        units, failures = moves.best(), 0
        while failures < _PATIENCE and len(units) < fitness.max_hidden:
            before = problem.best_fitness
            units = moves.refine(moves.add_unit(units))
            failures = failures + 1 if before <= problem.best_fitness < math.inf else 0
        while len(units) >= max(len(moves.best()), 2):
            units = moves.refine(moves.remove_unit(units))
        if not problem.best_fitness < goal:
            return
        goal = moves.goal()


class _Moves:
    """Changes networks, and counts the work against the problem's budget."""

    def __init__(self, problem: NetworkProblem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.fitness, self.projection = problem.objective.fitness, problem.objective.projection

    def evaluate(self, networks: Sequence[Floats]) -> Floats:
        """Return each network's fitness. The problem keeps the best."""
        return self.problem.evaluate([self.fitness.position(units) for units in networks])

    def best(self) -> Floats:
        """Return the best network so far, without the blank units of a fixed structure."""
        position = self.problem.best_position
        assert position is not None
        units = self.fitness.exponents(position)
        return units[units.any(axis=1)]

    def goal(self) -> float:
        """Return the fitness of the best network, were its error smaller by `_LEAST_GAIN`."""
        units = self.best()
        mse = (1 - _LEAST_GAIN) * self.projection.gradient(units)[0] - ERROR_FLOOR
        n_hidden = len(units) if self.fitness.learn_structure else self.fitness.max_hidden
        goal = self.problem.objective.value(mse, n_hidden, int(np.count_nonzero(units)))
        return min(goal, self.problem.best_fitness)

    def add_unit(self, units: Floats) -> Floats:
        """Fit a few candidates to the residuals, and add the one that helps most."""
        residuals = self.projection.residuals(units)
        grown = []
        for start in self._starts(units):
            free = self.fitness.is_free(start[None])
            candidate = self._descend(start[None], free, _CANDIDATE_GRADIENTS, residuals)
            grown.append(np.vstack([units, candidate]))
        return grown[self.evaluate(grown).argmin()]

    def remove_unit(self, units: Floats) -> Floats:
        """Remove the unit that is missed least."""
        pruned = [np.delete(units, unit, axis=0) for unit in range(len(units))]
        return pruned[self.evaluate(pruned).argmin()]

    def refine(self, units: Floats) -> Floats:
        """Follow the gradient, and in turn try the changes that it cannot make."""
        free = self.fitness.is_free(units)
        while True:
            units = self._descend(units, free, _NETWORK_GRADIENTS)
            if (changed := self._change_exponents(units, self.evaluate([units])[0])) is units:
                return units
            units, free = changed, self.fitness.is_free(changed) & (changed != 0)

    def _starts(self, units: Floats) -> Floats:
        """Draw units whose logarithms have a variance of about 1, with few whole exponents."""
        restricted, whitening = self.fitness.is_restricted, self.projection.whitening
        n_draws = _N_DRAWS if restricted.any() else _N_CANDIDATES
        starts = self.rng.normal(0, len(whitening) ** -0.5, (n_draws, len(whitening))) @ whitening
        if not restricted.any():
            return starts
        shape = (n_draws, restricted.sum())
        is_used = self.rng.random(shape) < 2 / (shape[1] + 1)
        starts[:, restricted] = is_used * self.rng.integers(1, 4, shape)
        starts = self.fitness.allowed(starts)
        values = self.evaluate([np.vstack([units, start]) for start in starts])
        return starts[values.argsort(kind="stable")[:_N_CANDIDATES]]

    def _descend(
        self, units: Floats, free: Booleans, max_gradients: int, targets: Floats | None = None
    ) -> Floats:
        cost = self.problem.gradient_cost
        # Half of a small budget is kept, to score the result and to go on from it.
        max_gradients = min(max_gradients, self.problem.remaining // (2 * cost))
        if not max_gradients or not free.any():
            return units
        moved, count = self.projection.descend(units, free, max_gradients, _TOLERANCE, targets)
        self.problem.spend(cost * count, self.fitness.active(self.fitness.position(units)))
        return self.fitness.allowed(moved)

    def _change_exponents(self, units: Floats, value: float) -> Floats:
        """Change single exponents where that pays, best first. Return `units` if none does."""
        changes = self._changes(units)
        if not changes:
            return units
        values = np.concatenate([self.evaluate([_changed(units, *change)]) for change in changes])
        for i in np.argsort(values, kind="stable")[: np.sum(values < value)]:
            trial = _changed(units, *changes[i])
            if (new_value := self.evaluate([trial])[0]) < value - ERROR_FLOOR:
                units, value = trial, new_value
        return units

    def _changes(self, units: Floats) -> list[tuple[int, int, float]]:
        """List a unit, an input and a new exponent: a whole step, or 0 if exponents are counted."""
        changes = set()
        if self.problem.objective.counts_exponents:
            changes |= {(unit, i, 0.0) for unit, i in np.argwhere(units).tolist()}
        for step in _WHOLE_STEPS if self.fitness.is_restricted.any() else ():
            stepped = self.fitness.allowed(units + step * self.fitness.is_restricted)
            places = np.argwhere(stepped != units).tolist()
            changes |= {(unit, i, float(stepped[unit, i])) for unit, i in places}
        return sorted(changes)


def _changed(units: Floats, unit: int, i: int, exponent: float) -> Floats:
    changed = units.copy()
    changed[unit, i] = exponent
    return changed
