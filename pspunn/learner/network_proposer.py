"""The second proposer: the lasso path, with its networks as trees."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import Column
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.formulas.description import USUAL_CONSTANT
from pspunn.learner.lasso.bases import Bases, usable_inputs
from pspunn.learner.lasso.losses import CrossEntropy, RegressionLoss, TrainingLoss
from pspunn.learner.lasso.objective import Objective
from pspunn.learner.lasso.path import Stage, follow_path
from pspunn.learner.lasso.trees import TreeWriter
from pspunn.learner.selection import Candidate, Scorer
from pspunn.learner.substitution import Substitution
from pspunn.learner.training import TrainingSet
from pspunn.model.formula import Formula, numbered

_REGULARISED = "it is a regularised model, which is made to fit inside the data"
_CONSTANT = "it uses no input"


class NetworkProposer:
    """Follows the path under the scorer's loss, on a sample if the table is large."""

    def __init__(self, change: Substitution, scorer: Scorer, budget: Budget) -> None:
        self._change, self._scorer, self._budget = change, scorer, budget
        self._rows = change.under(scorer.loss)
        self._sample = self._rows.sample(tuning.SEARCH_ROWS, budget.rng)
        self._whole_loss = _training_loss(self._rows, scorer.loss)
        self._stages: list[Stage] = []
        self._scores = cache(self._score)

    def constant(self) -> Candidate:
        """Return the model with no input."""
        candidate = self._candidate(_constant(self._whole_loss))
        return replace(candidate, is_regularised=False, doubt=_CONSTANT)

    def follow(self) -> Iterator[Stage]:
        """Yield each model of a path with hinges, and then of one with plain powers alone.

        The best of each path is pruned. The second is there for shorter models. It ends when it is
        half as large as the first's best, and is given up if it falls far behind at one penalty.
        """
        largest, ahead = np.inf, dict[float, float]()
        for has_factors in (True, False) if self._budget.has_factors else (False,):
            first = len(self._stages)
            for stage in self._followed(has_factors):
                yield stage
                length = self._length(stage)
                lag = length - ahead.setdefault(stage.penalty.lasso, length)
                # On few rows, hinges can take an early lead by chance.
                if lag > tuning.CLOSE * max(self._sample.n_rows, tuning.FIRST_ROWS):
                    return
                if len(stage.model.exponents) > 1 and stage.model.n_exponents > largest:
                    break
            if len(self._stages) == first or self._budget.expired:
                return
            best = min(self._stages[first:], key=self._length)
            self._stages += best.smaller(self._sample.inputs)
            largest = best.model.n_exponents / 2

    def finds_anything(self) -> bool:
        """Tell whether the path passes the constant's description length before it turns back."""
        constant, last = self._length(_constant(self._loss)), np.inf
        for stage in self._followed(self._budget.has_factors):
            if not constant <= self._length(stage) <= last:
                return self._length(stage) < constant
            last = self._length(stage)
        return False

    def _followed(self, has_factors: bool) -> Iterator[Stage]:
        rows, bases, directions = self._sample, self._bases, self._change.directions
        if bases.members and np.ptp(rows.target) > 1e-13 * np.abs(rows.target).max():
            if has_factors:
                bases = bases.with_hinges(rows.inputs, self._hinged(bases), directions)
            budget = replace(self._budget, has_factors=has_factors)
            for stage in follow_path(
                rows.inputs, bases, self._loss, directions, budget, self._length
            ):
                self._stages.append(stage)
                yield stage

    def candidates(self) -> Iterator[Candidate]:
        """Yield the models so far that no smaller one beats, fitted to all rows."""
        stages, least = self._stages, np.inf
        best = min(stages, key=self._length, default=None)
        for stage in sorted(stages, key=lambda each: (each.model.n_exponents, self._error(each))):
            if stage is best or (self._error(stage) < least and stage.model.n_exponents):
                least = min(least, self._error(stage))
                if self._sample is not self._rows:
                    steps = 0 if self._budget.expired else tuning.PATIENCE
                    stage = stage.refitted(self._rows.inputs, self._whole_loss, steps)
                candidate = self._candidate(stage)
                if self._budget.holds(candidate.formula) and candidate.error < np.inf:
                    yield candidate

    @cached_property
    def _sample_scorer(self) -> Scorer:
        return Scorer(self._sample, self._scorer.loss)

    @cached_property
    def _loss(self) -> TrainingLoss:
        rows = self._sample
        return self._whole_loss.on(rows.target, self._sample_scorer.weights, rows.groups)

    @cached_property
    def _writer(self) -> TreeWriter:
        return TreeWriter(
            self._rows.inputs, self._rows.is_test, self._change.nodes, self._change.directions
        )

    @cached_property
    def _bases(self) -> Bases:
        usable = usable_inputs(self._sample.inputs, self._rows.is_test, self._sample.groups)
        return Bases.of(self._rows.inputs, usable)

    def _hinged(self, bases: Bases) -> Integers:
        """Return the bases whose level or distance from the centre says most of the target."""
        nodes = self._change.nodes
        places = np.flatnonzero(
            [base.kind == "power" and type(nodes[base.input]) is Column for base in bases.members]
        )
        if len(places) <= tuning.MOST_HINGED:
            return places
        logs = bases.only(places).standardised(self._sample.inputs)
        outputs = np.repeat(self._loss.best_constant()[:, None], logs.shape[1], axis=1)
        gradient = self._loss.slopes(outputs).gradient
        scores = sum(np.square(each @ gradient.T).sum(axis=1) for each in (logs, np.abs(logs) * 2))
        return np.sort(places[np.argsort(-scores, kind="stable")[: tuning.MOST_HINGED]])

    def _score(self, stage: Stage) -> tuple[float, float]:
        """Return a model's held-out error and description length on the sample."""
        return _judged(stage, self._sample_scorer, lambda values: values)[1:]

    def _error(self, stage: Stage) -> float:
        return self._scores(stage)[0]

    def _length(self, stage: Stage) -> float:
        return self._scores(stage)[1]

    def _candidate(self, stage: Stage) -> Candidate:
        scorer = self._scorer
        predictions, error, length = _judged(stage, scorer, self._change.predictions)
        formula = Formula(
            *numbered([self._change.network(tree) for tree in self._writer.trees(stage)])
        )
        cost = USUAL_CONSTANT * (1 + len(stage.model.exponents)) + stage.n_shrunk
        return Candidate(formula, scorer.loss, predictions, error, length, True, _REGULARISED, cost)


def _constant(loss: TrainingLoss) -> Stage:
    objective = Objective(np.empty((0, len(loss.target))), loss)
    return Stage.of(objective, objective.constant_fit(), Bases((), np.empty(0), np.empty(0)))


def _training_loss(rows: TrainingSet, loss: str) -> TrainingLoss:
    if rows.n_classes:
        return CrossEntropy(rows.target, rows.weights(loss), rows.groups, rows.n_classes)
    return RegressionLoss.of(LOSSES[loss], rows.target, rows.weights(loss), rows.groups)


def _judged(
    stage: Stage, scorer: Scorer, restored: Callable[[Floats], Floats]
) -> tuple[Floats | None, float, float]:
    """Return a regressor's held-out predictions, the held-out error and the description length."""
    loss = stage.loss
    if isinstance(loss, CrossEntropy):
        chances = np.exp(-loss.deviances(stage.held_out) / 2)
        error = scorer.mean(loss.brier_scores(stage.held_out))
        return None, error, scorer.classifier_length(chances, stage)
    assert isinstance(loss, RegressionLoss)
    fitted = scorer.deviances(restored(loss.predictions(stage.outputs[0])))
    predictions = restored(loss.predictions(stage.held_out[0]))
    held_out = scorer.deviances(predictions)
    return predictions, scorer.mean(held_out), scorer.network_length(fitted, held_out, stage)
