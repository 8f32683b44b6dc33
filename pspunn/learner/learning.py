"""Learning from given rows of a table: their order, weights and groups, around the search."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pspunn.arrays import Floats, Integers
from pspunn.errors import (
    InputError,
    Message,
    Parameter,
    Row,
)
from pspunn.formula.fitting import Observations
from pspunn.formula.losses import LOSSES
from pspunn.formula.weights import effective_counts, survey_counts
from pspunn.grouping import joined, repeated_rows
from pspunn.learner import tuning
from pspunn.learner.budget import Budget, Progress
from pspunn.learner.constrained import constrained_candidates
from pspunn.learner.constraints import Constraints, reduction
from pspunn.learner.drift import Drift
from pspunn.learner.finishing import negated, renamed, with_plain_signs
from pspunn.learner.levels import Levels, many_levelled
from pspunn.learner.search import Search
from pspunn.learner.selection import Candidate, pareto_front, reported
from pspunn.learner.substitution import Substitution
from pspunn.learner.training import TrainingSet, canonical_order, canonical_sign
from pspunn.model.encoding import Encoding
from pspunn.model.fitted import FrontPoint
from pspunn.model.formula import Formula

_AUTO_LOSSES = ("squared", "relative")


class Learned(NamedTuple):
    """The result of a search.

    Attributes
    ----------
    rows : TrainingSet
        Those that were fitted.
    weights : ndarray of shape (n_rows,)
        Theirs, as the user gave them.
    positions : ndarray of shape (n_rows,)
        Theirs in the user's table.
    front : list of Candidate
        The Pareto front, from small to large.
    selected : int
    cap : int
        The most exponents that a model could have.
    outliers : tuple of (row position, column name, value)
    """

    encoding: Encoding
    rows: TrainingSet
    weights: Floats
    positions: Integers
    front: list[Candidate]
    selected: int
    cap: int
    warnings: list[Warning]
    outliers: tuple[tuple[int, str, float], ...] = ()

    @property
    def best(self) -> Candidate:
        """The selected model."""
        return self.front[self.selected]

    @property
    def sign(self) -> float:
        """What the target is multiplied by for the selected loss, which may need it positive."""
        return -1.0 if LOSSES[self.best.loss].is_positive and self.rows.target.max() < 0 else 1.0

    @property
    def is_capped(self) -> bool:
        """Whether it is at the cap, but for the few places that the lasso always leaves empty."""
        return self.best.is_regularised and self.best.size >= self.cap - self.cap // 30

    def point(self, candidate: Candidate) -> FrontPoint:
        """Return a model of the front as a fitted estimator keeps it."""
        error = loss = reported(candidate.error, candidate.loss)
        if candidate.held_out is not None:
            residuals = candidate.held_out - self.rows.target
            largest = np.abs(residuals).max() or 1.0
            weights = self.rows.weights("squared")
            error = float(largest * np.average((residuals / largest) ** 2, weights=weights) ** 0.5)
        return FrontPoint(candidate.formula, error, loss, candidate.doubt)

    def observations(self) -> Observations:
        """Return the fitted rows with the user's weights on the scale of the loss."""
        rows = replace(self.rows, precisions=self.weights)
        return Observations(
            rows.inputs, rows.target, rows.precisions_under(self.best.loss), rows.groups
        )


@dataclass(frozen=True, eq=False)
class Learner:
    """A table to learn from, and how.

    Attributes
    ----------
    target : ndarray of shape (n_rows,)
        Numbers, or the index of each row's class.
    has_sigma : bool
        Whether the weights are 1 / variance of each row's target.
    n_classes : int
        Zero for a regression.
    loss : str
        A key of `LOSSES`, or "auto". Empty for a classifier.
    encode : callable
        Takes rows of `frame`, and returns their encoding and inputs.
    adds_levels : bool
        Whether the cap on exponents is raised by the categories of columns that have many.
    times : ndarray of shape (n_rows,) or None
        Each row's place in time, if the residuals follow each other. `groups` are then its blocks.
    """

    frame: pd.DataFrame
    target: Any
    target_name: str
    weights: Floats
    has_sigma: bool
    groups: Integers | None
    n_classes: int
    loss: str
    constraints: Constraints
    keeps_outliers: bool
    encode: Callable[[pd.DataFrame], tuple[Encoding, Floats]]
    budget: Budget
    adds_levels: bool
    progress: Progress
    times: Integers | None = None

    def sign(self, positions: Integers) -> float:
        """Return what the target is multiplied by for the search."""
        is_signed = self.loss == "auto" or (self.loss and not LOSSES[self.loss].is_positive)
        return canonical_sign(self.target[positions]) if is_signed else 1.0

    def rows_of_frame(self, positions: Integers) -> pd.DataFrame:
        """Return some rows, with no copy if they are all."""
        return self.frame if len(positions) == len(self.frame) else self.frame.iloc[positions]

    def encoded(
        self, positions: Integers, lacking: Collection[int] = ()
    ) -> tuple[Encoding, Floats, Integers]:
        """Encode some rows, and shuffle them in a way that does not depend on how they came.

        Those that are `lacking` only show the encoding what gaps there are.
        """
        encoding, inputs = self.encode(self.rows_of_frame(positions))
        if lacking:
            is_kept = ~np.isin(positions, list(lacking))
            inputs, positions = np.asfortranarray(inputs[is_kept]), positions[is_kept]
        target = self.target[positions] * self.sign(positions)
        order = self.budget.rng.permutation(
            canonical_order(inputs, target, self.weights[positions])
        )
        for values in inputs.T:  # in place, as the matrix may be most of the memory
            values[:] = values[order]
        return encoding, inputs, positions[order]

    def learned(self, encoding: Encoding, inputs: Floats, positions: Integers) -> Learned:
        """Return the result of the search on rows that `encoded` gave."""
        sign, weights = self.sign(positions), self.weights[positions]
        weights, ones = weights / weights.max(), np.ones(len(positions))
        is_test = np.array([source.kind != "number" for source in encoding.inputs])
        target = self.target[positions] if self.n_classes else self.target[positions] * sign
        groups = self._groups(positions)
        rows = TrainingSet(
            inputs, is_test, target, ones, weights, groups, self.n_classes, self.has_sigma
        )
        as_counts = replace(rows, counts=effective_counts(weights), precisions=ones)
        # Weights that would leave few rows are more likely to be precisions. The residuals decide,
        # where the reading matters.
        share = as_counts.n_rows / len(ones)
        is_open = not (self.n_classes or self.has_sigma) and share < 1 - tuning.NOTABLE_COST
        is_precise = self.has_sigma or (is_open and share < 1 / 2)
        found = self._searched(rows if is_precise else as_counts, encoding, positions, sign)
        search, best, others, notes = found
        if is_open and is_precise != (survey_counts(search.residuals(best), weights) is None):
            found = self._searched(as_counts if is_precise else rows, encoding, positions, sign)
            search, best, others, notes = found
        front, cap = pareto_front(best, others), self._budget(search.columns).max_exponents
        taken = {column.name for column in encoding.columns}
        models = [_finished(each, sign, inputs[: tuning.FEWEST_ROWS], taken) for each in front]
        rows = replace(search.rows, target=self.target[positions])
        weights = self.weights[positions]
        return Learned(encoding, rows, weights, positions, models, front.index(best), cap, notes)

    def _searched(
        self, rows: TrainingSet, encoding: Encoding, positions: Integers, sign: float
    ) -> tuple[Search, Candidate, list[Candidate], list[Warning]]:
        """Return a search, the model that it selects, all its candidates, and warnings."""
        if self.times is not None and not self.n_classes:  # `Drift` weighs the evidence
            return self._searched_once(rows, encoding, positions, sign)
        if rows.groups is None or self.groups is not None or self.n_classes:
            return self._searched_once(rows.with_design_effect(), encoding, positions, sign)
        # Replicates are each evidence, unless they agree in what a fitted curve misses.
        first = search, best, _, _ = self._searched_once(rows, encoding, positions, sign)
        residuals = search.residuals(best)
        counted = rows.with_design_effect(residuals / (np.abs(residuals).max() or 1.0))
        if not rows.n_rows > tuning.NOTABLE_DESIGN_EFFECT * counted.n_rows:
            return first
        second = self._searched_once(counted, encoding, positions, sign)
        return first if self.budget.expired else second

    def _searched_once(
        self, rows: TrainingSet, encoding: Encoding, positions: Integers, sign: float
    ) -> tuple[Search, Candidate, list[Candidate], list[Warning]]:
        notes = list[Warning]()
        columns = many_levelled(encoding, rows.inputs)
        budget = self._budget(columns)
        losses = self._losses(rows, encoding, positions)
        drift = None
        if self.times is not None and not self.n_classes:
            drift = Drift(self.times[positions], positions)
        search = Search(rows, columns, losses, self.progress, self.loss != "auto", drift)
        if self.constraints.names():
            signs = {key: int(sign * value) for key, value in self.constraints.monotonic.items()}
            constraints = replace(self.constraints, monotonic=signs)
            found, short, notes = constrained_candidates(search, constraints, encoding, budget)
        else:
            found, short = search.candidates(budget)
        return search, search.select(found), found + short, notes

    def _budget(self, columns: list[Levels]) -> Budget:
        n_levels = sum(len(column.tests) for column in columns) if self.adds_levels else 0
        return replace(self.budget, max_exponents=self.budget.max_exponents + n_levels)

    def _groups(self, positions: Integers) -> Integers | None:
        """Return the groups that are held out together: the user's, joined by equal inputs."""
        given = None if self.groups is None else self.groups[positions]
        repeats = repeated_rows(self.frame.iloc[positions], self.target[positions])
        # One group cannot be held out, and repeats can tie all groups into one.
        choices = (joined(given, repeats), joined(given, None), repeats)
        return next((each for each in choices if each is not None and each.any()), None)

    def _losses(self, rows: TrainingSet, encoding: Encoding, positions: Integers) -> list[str]:
        """Return the losses to choose from, or refuse the one that was asked for."""
        if self.n_classes:
            return [""]
        factor = np.ones(len(positions))
        if self.constraints.fixed or self.constraints.units:
            factor = Substitution.of(
                rows, reduction(self.constraints.without_directions(), encoding)
            ).factor
        # Known errors leave no kind of noise to choose.
        names = (
            _AUTO_LOSSES[: 1 if self.has_sigma else None] if self.loss == "auto" else [self.loss]
        )
        losses = []
        for name in names:
            loss = LOSSES[name]
            is_refused = ~loss.accepts(rows.target)
            if loss.is_positive:
                is_refused |= (factor < 0) | ((factor == 0) & (rows.target != 0))
            if not is_refused.any():
                # No logarithm gives a mean of 0.
                losses.append(name if rows.target.any() else _AUTO_LOSSES[0])
            elif self.loss != "auto":
                row = int(positions[is_refused].min())
                also = ", and so a positive fixed part" if (factor <= 0).any() else ""
                problem = f"The {name} loss needs a target that is {loss.needs}{also}, but it is "
                where = Message(f"{self.target[row]:g} at ", Row(row, self.frame.index[row]))
                raise InputError(Message(problem, where, ". Use another ", Parameter("loss"), "."))
        return losses


def _finished(candidate: Candidate, sign: float, inputs: Floats, taken: set[str]) -> Candidate:
    trees, rivals, held_out = candidate.formula.trees, candidate.rivals, candidate.held_out
    if sign < 0 and held_out is not None:
        trees, rivals = (tuple(negated(tree, inputs) for tree in each) for each in (trees, rivals))
        held_out = -held_out
    if not candidate.is_regularised:
        trees = tuple(map(with_plain_signs, trees))
    formula = Formula(*renamed(trees, taken))
    return replace(candidate, formula=formula, held_out=held_out, rivals=rivals)
