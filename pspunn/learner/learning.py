"""Learning from a table: its slips, repeated rows and constraints, around the search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pspunn.arrays import Floats, Integers
from pspunn.errors import (
    ConstraintWarning,
    GrossValueWarning,
    InputError,
    Message,
    Parameter,
    RepeatedRowsWarning,
    Row,
)
from pspunn.grouping import joined, repeated_rows
from pspunn.learner import gross, tuning, upholding
from pspunn.learner.budget import Budget, Progress
from pspunn.learner.constraints import Constraints, reduction
from pspunn.learner.laws.monotony import is_monotonic_network
from pspunn.learner.losses import AUTO_LOSSES, LOSSES, CrossEntropy, Loss
from pspunn.learner.restoring import Restorer
from pspunn.learner.sampling import effective
from pspunn.learner.search import Found, Outcome, Search
from pspunn.model.encoding import Encoding
from pspunn.model.product import FrontPoint

_Searcher = Callable[[Constraints, Budget, Floats | None], Outcome]


class Learned(NamedTuple):
    """What an estimator keeps, the warnings that it owes its user, and the search behind them."""

    encoding: Encoding
    front: tuple[FrontPoint, ...]
    selected: int
    loss: str
    gross_values: tuple[tuple[int, str, float], ...]
    is_capped: bool
    warnings: list[Warning]
    attempt: "_Attempt"


class _Attempt(NamedTuple):
    """A search of some of the rows."""

    rows: Integers
    encoding: Encoding
    inputs: Floats
    outcome: Outcome
    warnings: list[Warning]


@dataclass(frozen=True, eq=False)
class Task:
    """A table to learn from, and how.

    Attributes
    ----------
    target : ndarray of shape (n_rows,)
        Numbers, or the index of each row's class.
    n_classes : int
        Zero for a regression.
    loss : str
        A key of `LOSSES`, or "auto".
    encode : callable
        Takes rows of `frame`, and returns their encoding and inputs.
    """

    frame: pd.DataFrame
    target: Any
    target_name: str
    weights: Floats
    groups: Integers | None
    n_classes: int
    loss: str
    constraints: Constraints
    keeps_gross_values: bool
    encode: Callable[[pd.DataFrame], tuple[Encoding, Floats]]
    budget: Budget
    progress: Progress

    def learn(self) -> Learned:
        """Search without the rows that look like slips, unless the model then explains them."""
        rows = np.flatnonzero(self.weights)
        if not len(rows):
            raise InputError("Every row has a weight of zero. At least one must be positive.")
        encoding, inputs = self.encode(self._rows_of_frame(rows))
        y = None if self.n_classes else self.target[rows]
        slips = [] if self.keeps_gross_values else gross.suspects(inputs, y, self.budget.rng)
        slips = [slip._replace(row=int(rows[slip.row])) for slip in slips]
        if self.n_classes:  # a class must not lose its only rows
            left = np.delete(self.target, [slip.row for slip in slips])
            slips = [slip for slip in slips if self.target[slip.row] in left]
        if slips:
            del inputs
            attempt = self._attempt(np.setdiff1d(rows, [slip.row for slip in slips]))
            if len(confirmed := self._unexplained(slips, attempt, encoding)) < len(slips):
                slips = confirmed
                attempt = self._attempt(np.setdiff1d(rows, [slip.row for slip in slips]))
        else:
            attempt = self._attempt(rows, (encoding, inputs))
        values = tuple(self._gross_value(slip, encoding) for slip in slips)
        outcome, notes = attempt.outcome, attempt.warnings
        if values:
            notes.insert(0, GrossValueWarning(_gross_message(values, self.frame.index)))
        front = tuple(self._point(found, attempt.rows) for found in outcome.front)
        numbers = outcome.loss.as_numbers()
        name = numbers.name if numbers and self.loss == "auto" else self.loss
        return Learned(
            attempt.encoding,
            front,
            outcome.selected,
            name,
            values,
            outcome.is_capped,
            notes,
            attempt,
        )

    def _rows_of_frame(self, rows: Integers) -> pd.DataFrame:
        return self.frame if len(rows) == len(self.frame) else self.frame.iloc[rows]

    def _attempt(self, rows: Integers, encoded: tuple[Encoding, Floats] | None = None) -> _Attempt:
        frame, notes = self._rows_of_frame(rows), list[Warning]()
        encoding, inputs = encoded or self.encode(frame)
        given = None if self.groups is None else self.groups[rows]
        repeats = repeated_rows(frame, self.target[rows])
        if repeats is not None and given is None:
            n_distinct = repeats.max() + 1
            if n_distinct < (1 - tuning.NOTABLE_REPEATS) * len(rows):
                notes.append(
                    RepeatedRowsWarning(
                        f"The {len(rows):,} rows have only {n_distinct:,} distinct sets of inputs. "
                        "Rows with equal inputs are left out together when an error is estimated; "
                        "keep them together in your own cross-validation too."
                    )
                )
        # One group cannot be left out, and repeats can tie all groups into one.
        choices = (joined(given, repeats), joined(given, None), repeats)
        groups = next((each for each in choices if each is not None and each.any()), None)

        def search(constraints: Constraints, budget: Budget, guess: Floats | None) -> Outcome:
            # A trial that overflows is rejected by its loss, and is no news to the user.
            with np.errstate(all="ignore"):
                return self._search(rows, encoding, inputs, groups, constraints, budget, guess)

        if self.constraints.names():
            outcome = self._constrained(search, rows, encoding, inputs, notes)
        else:
            outcome = search(self.constraints, self.budget, None)
        return _Attempt(rows, encoding, inputs, outcome, notes)

    def _constrained(
        self,
        search: _Searcher,
        rows: Integers,
        encoding: Encoding,
        inputs: Floats,
        notes: list[Warning],
    ) -> Outcome:
        """Search under the constraints, and add to `notes` what the user should know of them."""
        names, directions = self.constraints.names(), self.constraints.directions(encoding)
        reduced = reduction(self.constraints.without_directions(), encoding)
        # Plain powers are quick, and enough to show what a constraint costs. But a law that
        # has a direction in the data may lack the proof, and then its stand-in is no law.
        has_factors = self.budget.has_factors and bool(directions.any())
        free = search(Constraints(), replace(self.budget.halved(), has_factors=has_factors), None)
        rival, guess = free.front[free.selected], None
        if reduced.lacks_unit:
            guess = np.vstack([rival.network.exponents, np.zeros(inputs.shape[1])])[0]
            notes.append(
                ConstraintWarning(
                    f"No product of the columns has the target's unit, "
                    f"{self.constraints.target_unit!r}, so the formula's coefficients carry the "
                    "rest. A column may be missing, such as a constant of nature."
                )
            )
        if names == ["monotonic"] and rival.extrapolates:
            obeys = [is_monotonic_network(found.network, directions) for found in free.front]
            if obeys[free.selected]:
                return upholding.only(free, obeys)
        if directions[reduced.is_tied].any() or (directions.any() and "units" in names):
            outcome = self._tied_and_monotonic(search, directions, guess)
        else:
            outcome = search(self.constraints, self.budget, guess)
            if reduced.is_tied.any() and not directions.any() and self._hides_a_law(outcome, rows):
                # A law can be easier to reach from the columns than from their products.
                unbound = search(Constraints(), self.budget.halved(), None)
                outcome = upholding.with_law(outcome, unbound, reduced)

        factor, cost = upholding.cost(outcome, rival, self.target[rows], self.weights[rows])
        is_costly, first = factor > 1 + tuning.NOTABLE_COST, outcome.front[0]
        if is_costly:
            outcome.front[:] = [found._replace(extrapolates=False) for found in outcome.front]
        if is_costly and (
            reduced.is_tied.any() or upholding.runs_against(rival.network, inputs, directions)
        ):
            which = [part for name in names for part in (", ", Parameter(name))][1:]
            start, end = "The data contradict the constraints (", "). They hold all the same"
            notes.append(ConstraintWarning(Message(start, *which, f"{end}, and {cost}.")))
        elif factor > tuning.GREAT_COST:
            message = "The data agree with the constraints (monotonic), but they must also hold far"
            notes.append(ConstraintWarning(f"{message} outside the data, and so {cost}."))
        elif not (is_costly or outcome.selected) and rival.extrapolates and reduced.common.any():
            # The constraints alone are the law.
            is_bare = first.network.n_exponents == np.count_nonzero(reduced.common)
            outcome.front[0] = first._replace(
                extrapolates=first.extrapolates or is_bare or reduced.lacks_unit
            )
        return outcome

    def _hides_a_law(self, outcome: Outcome, rows: Integers) -> bool:
        """Tell whether the selected model is a curve fit of rows precise enough for a law."""
        found, y = outcome.front[outcome.selected], self.target[rows]
        if self.n_classes or found.extrapolates or not found.network.n_hidden:
            return False
        size = np.abs(y).max() or 1.0
        return bool(np.mean(((found.left_out - y) / size) ** 2) < tuning.PRECISE * np.var(y / size))

    def _tied_and_monotonic(
        self, search: _Searcher, directions: Floats, guess: Floats | None
    ) -> Outcome:
        """Keep a search's model if it has the directions unasked, and else impose them.

        Imposing them on products of columns forbids much that would obey, such as ``a + b * c``.
        """
        loose = search(self.constraints.without_directions(), self.budget.halved(), guess)
        obeys = [is_monotonic_network(found.network, directions) for found in loose.front]
        if not obeys[loose.selected]:
            try:
                return search(self.constraints, self.budget, guess)
            except InputError:
                if not any(obeys):
                    raise
        return upholding.only(loose, obeys)

    def _search(
        self,
        rows: Integers,
        encoding: Encoding,
        inputs: Floats,
        groups: Integers | None,
        constraints: Constraints,
        budget: Budget,
        guess: Floats | None,
    ) -> Outcome:
        """Search the reduced table, and return networks of the whole one."""
        is_test = np.array([source.kind != "number" for source in encoding.inputs])
        if not constraints.names():
            none = np.zeros(len(is_test))
            losses = self._losses(rows, groups, None)
            search = Search(inputs, is_test, none == 0, none, losses, budget, self.progress)
            return search.run(self._floor(rows))
        reduced = reduction(constraints, encoding, guess)
        products, common = reduced.apply(inputs)
        losses = self._losses(rows, groups, common)
        tests, may_bend = (reduced.products[:, is_test] != 0).any(axis=1), ~reduced.is_compound
        n_fixed = sum(power != 0 for power in constraints.fixed.values())
        # The constant must stay allowed, so a cap that even it breaks is reported afterwards.
        n_fixed = min(n_fixed, budget.max_exponents)
        less = replace(budget, n_fixed=n_fixed if reduced.common.any() else None)
        search = Search(products, tests, may_bend, reduced.directions, losses, less, self.progress)
        outcome = search.run(self._floor(rows) if common is None else min(self._floor(rows), 0.0))
        restore, scale = Restorer(reduced, inputs), 1.0 if common is None else common
        front = [
            found._replace(network=restore(found.network), left_out=found.left_out * scale)
            for found in outcome.front
        ]
        return upholding.within_caps(outcome._replace(front=front), budget)

    def _losses(self, rows: Integers, groups: Integers | None, common: Floats | None) -> list[Loss]:
        y, weights = self.target[rows], effective(self.weights[rows])
        if self.n_classes:
            return [CrossEntropy(y, weights, groups, self.n_classes)]
        losses: list[Loss] = []
        for name in AUTO_LOSSES if self.loss == "auto" else (self.loss,):
            kind = LOSSES[name]
            is_refused = kind.refused(y)
            if common is not None and kind.has_log_link:
                is_refused |= (common < 0) | ((common == 0) & (y != 0))
            if not is_refused.any():
                kind = kind if y.any() else LOSSES["squared"]  # no logarithm gives a mean of 0
                losses.append(kind.of(y, weights, groups, common))
            elif self.loss != "auto":
                row = rows[is_refused.argmax()]
                problem = (
                    f"The {name} loss needs a target that is {kind.needs}"
                    f"{'' if common is None else ', and so a positive fixed part'}, but it is "
                    f"{self.target[row]:g} at "
                )
                where = Row(int(row), self.frame.index[row])
                raise InputError(Message(problem, where, ". Use another ", Parameter("loss"), "."))
        return losses

    def _floor(self, rows: Integers) -> float:
        """Return the least that a curve fit may predict of a target that is never negative."""
        lowest = -1.0 if self.n_classes else float(self.target[rows].min())
        return lowest * tuning.FLOOR_SHARE * (self.loss == "auto") if lowest >= 0 else -np.inf

    def _point(self, found: Found, rows: Integers) -> FrontPoint:
        error = found.loss
        if not self.n_classes:
            misses = found.left_out - self.target[rows]
            largest = np.abs(misses).max() or 1.0
            error = largest * np.average((misses / largest) ** 2, weights=self.weights[rows]) ** 0.5
        return FrontPoint(found.network, float(error), bool(found.extrapolates), float(found.loss))

    def _unexplained(
        self, slips: list[gross.Slip], attempt: _Attempt, encoding: Encoding
    ) -> list[gross.Slip]:
        """Return the slips that a model fitted without them does not predict."""
        found = attempt.outcome.front[attempt.outcome.selected]
        numbers = attempt.outcome.loss.as_numbers()
        if numbers is None or attempt.encoding.inputs != encoding.inputs:
            return slips
        rows = [slip.row for slip in slips]
        inputs = encoding.expand(encoding.read(self.frame.iloc[rows]))
        usual = gross.misses(found.left_out, self.target[attempt.rows])
        predictions, y = found.network.outputs(inputs)[:, 0], self.target[rows]
        misses = gross.misses(predictions, y)
        worst = usual.max(axis=1, keepdims=True, where=np.isfinite(usual), initial=0)
        is_usual = (misses <= tuning.SLIP_LEAD * worst)[int(numbers.has_log_link)]
        # No ratio reaches a zero, so it is explained by a prediction below all other values.
        is_usual |= (y == 0) & (np.abs(predictions) < np.abs(self.target[attempt.rows]).min() / 2)
        used = found.network.used_inputs
        return [
            slip
            for slip, is_explained in zip(slips, is_usual, strict=True)
            if not is_explained
            or (slip.input is not None and not (used[slip.input] and found.extrapolates))
        ]

    def _gross_value(self, slip: gross.Slip, encoding: Encoding) -> tuple[int, str, float]:
        if slip.input is None:
            return slip.row, self.target_name, float(self.target[slip.row])
        position = encoding.inputs[slip.input].column
        return slip.row, encoding.columns[position].name, float(self.frame.iloc[slip.row, position])


def _gross_message(values: Sequence[tuple[int, str, float]], index: pd.Index) -> str:
    named = [f"{value:g} in {name!r} at index {index[row]}" for row, name, value in values[:3]]
    more = f"; and {len(values) - 3} more" if len(values) > 3 else ""
    return (
        f"Left out {len(values)} row(s) with a value far from what all others suggest: "
        f"{'; '.join(named)}{more}. Correct them, or pass gross_values='keep' to count them."
    )
