"""The formulas that a search has found on one sample, and the race by which more get in."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula import fitting
from pspunn.formula.program import Program
from pspunn.formula.tree import Column, Node, constants_of, nodes, with_constants
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.formulas.candidates import Candidate, Noise, Sample
from pspunn.learner.formulas.description import USUAL_CONSTANT, form_cost
from pspunn.learner.formulas.forms import exponents_in, new_constant, outline, written_out
from pspunn.learner.formulas.rounding import rounded

Key = tuple[str, Noise]  # a form's outline, and the loss that it is fitted under


class Entry(NamedTuple):
    """A formula to race, with starts for some of its constants."""

    tree: Node
    starts: Sequence[Mapping[str, float]] = ({},)
    form_cost: float = math.inf  # at most, once it is simplified


class Trial(NamedTuple):
    """An entry after a few steps of its fit."""

    length: float
    residuals: float
    is_settled: bool
    complexity: float
    form: Node
    constants: dict[str, float]

    @property
    def tree(self) -> Node:
        """The form with its constants."""
        return with_constants(self.form, self.constants)


class Pool:
    """The best fit of each form that `allows` accepts.

    Attributes
    ----------
    found : dict
        The candidates, by `Key`.
    constants, bests : dict
        For each kind of noise, the formula with no input, and the best one.
    """

    def __init__(self, sample: Sample, budget: Budget, allows: Callable[[Node], bool]) -> None:
        self._sample, self._budget, self._allows = sample, budget, allows
        self.constants = {noise: sample.fitted(new_constant(), noise) for noise in sample.noises}
        self.bests = dict(self.constants)
        self.found = {each.key: each for each in self.constants.values()}
        self._finished: dict[Key, float] = {}

    @property
    def best(self) -> Candidate:
        """The candidate with the shortest description."""
        return min(self.bests.values(), key=lambda candidate: candidate.score)

    def leaders(self, count: int) -> list[Candidate]:
        """Return the best forms, the best under the first loss, and the best up to each size."""
        forms: dict[str, Candidate] = {}
        for candidate in sorted(self.found.values(), key=lambda candidate: candidate.score):
            forms.setdefault(candidate.outline, candidate)
        plain = [each for each in forms.values() if each.noise is self._sample.noises[0]][:count]
        leaders, least = [], math.inf
        for place, candidate in enumerate(forms.values()):
            size = sum(type(node) is Column for node in nodes(candidate.tree))
            if place < 2 * count or size < least or candidate in plain:
                leaders.append(candidate)
            least = min(least, size)
        return leaders

    def simpler(self) -> list[Candidate]:
        """Return each formula that no better one is as simple as, from the best down."""
        found = list[Candidate]()
        for each in sorted(self.found.values(), key=lambda candidate: candidate.score):
            if not found or each.complexity < found[-1].complexity:
                found.append(each)
        return found

    def race(
        self,
        entries: Iterable[Entry],
        noise: Noise,
        finalists: int = tuning.BEAM,
        parent: Candidate | None = None,
    ) -> None:
        """Finish the entries whose descriptions are shortest after a few steps."""
        for trial in self.trials(entries, noise, parent):
            if not finalists or self._budget.expired:
                break
            # One that fits no better than its parent would only be rounded back to it.
            gain = parent.score - parent.cost - trial.residuals if parent else math.inf
            if parent and gain < USUAL_CONSTANT and trial.length > parent.score:
                continue
            unsettled = 0.0 if trial.is_settled else tuning.CLOSE * self._sample.n_rows
            if self._is_outclassed(trial.residuals - unsettled, trial.complexity, noise):
                continue
            if self._finished.get(key := (outline(trial.form), noise), math.inf) > trial.length + 1:
                self._finished[key], finalists = trial.length, finalists - 1
                self.finish(trial.tree, noise)

    def _is_outclassed(self, residuals: float, complexity: float, noise: Noise) -> bool:
        """Tell whether a shorter formula would stay ahead, even if rounding halved this one."""
        return any(
            each.score < residuals + complexity / 2 and each.complexity < complexity
            for each in self.found.values()
            if each.noise is noise
        )

    def trials(
        self, entries: Iterable[Entry], noise: Noise, parent: Candidate | None = None
    ) -> list[Trial]:
        """Fit each entry for a few steps, and return them from the best to the worst."""
        sample, trials = self._sample, []
        steps = tuning.STEPS * (3 if len(sample.inputs) < 100 else 1)  # on few rows they are free
        for tree, starts, most in entries:
            program = Program(plain := written_out(tree), sample.features)
            matrix = np.array([program.start(start) for start in starts], dtype=float)
            if len(matrix) > 2:
                errors, _, _ = program.minimise(matrix, noise.target, noise.roots, 0, 0.0)
                matrix = matrix[np.argsort(errors, kind="stable")[:2]]
            errors, converged, values = program.minimise(
                matrix, noise.target, noise.roots, steps, sample.tolerance
            )
            deviance = fitting.deviance(sample.observations, noise.loss, values)
            if deviance == math.inf or (parent and self._serves_stray_rows(parent, values)):
                continue
            # An exponent may yet be rounded, and so may a ratio near 1. They count for half.
            reached = matrix[errors.argmin()]
            constants = dict(zip(program.names, reached.tolist(), strict=True))
            near_one = {name for name, value in constants.items() if abs(abs(value) - 1) < 0.2}
            roundable = exponents_in(tree) | (near_one if sample.n_columns > 1 else set())
            count = len(constants) - len(roundable) / 2
            cost = min(form_cost(tree, sample.n_columns), most)
            sizes = sample.constant_sizes(with_constants(plain, constants))
            effects = program.differentiate(reached)[1] * noise.roots
            effects *= np.array([sizes[name] for name in constants])[:, None]
            residuals, precision = sample.lengths(plain, noise, deviance, effects)
            length = residuals + cost + precision * count / max(len(constants), 1)
            is_settled, complexity = converged[errors.argmin()], cost + USUAL_CONSTANT * count
            # Rounding may halve a formula. Nobody could read one that is longer still.
            if length < math.inf and complexity / 2 <= noise.longest(deviance):
                trials.append(Trial(length, residuals, is_settled, complexity, tree, constants))
        return sorted(trials, key=lambda trial: trial.length)

    def _serves_stray_rows(self, parent: Candidate, predictions: Floats) -> bool:
        """Tell whether nearly all that `predictions` gain on `parent` is in a row or two."""
        rows, deviance = self._sample.observations, parent.noise.loss.deviance
        gains = deviance(rows.target, parent.fit.predictions) - deviance(rows.target, predictions)
        gains = np.sort(gains * rows.row_weights)[::-1]
        return bool(gains[: min(len(gains) // 15, 2)].sum() > tuning.STRAY_SHARE * gains.sum() > 0)

    def finish(self, tree: Node, noise: Noise) -> None:
        """Fit a formula in full, under the likeliest noise, round it and keep it."""
        sample = self._sample
        candidate = sample.fitted(sample.freed(tree := sample.simplified(tree)), noise)
        if len(constants_of(tree)) < candidate.n_constants:  # it came with some of them exact
            candidate = min(candidate, sample.fitted(tree, noise), key=lambda each: each.score)
        residuals, complexity = candidate.score - candidate.cost, candidate.complexity
        if candidate.score < math.inf and not self._is_outclassed(residuals, complexity, noise):
            likeliest = self._sample.under_likeliest_noise(candidate)
            if likeliest is not candidate:
                self.keep(candidate)
            self.keep(rounded(self._sample, likeliest))

    def keep(self, candidate: Candidate) -> None:
        """Add a candidate, if it is allowed and no better fit of its form is known."""
        known = self.found.get(candidate.key)
        is_new = candidate.score < (known.score if known else math.inf)
        if is_new and self._allows(self._sample.for_table(candidate.tree)):
            self.found[candidate.key] = candidate
            if candidate.score < self.bests[candidate.noise].score:
                self.bests[candidate.noise] = candidate
