"""The first proposer: the search over trees, with its formulas fitted to all rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula import fitting
from pspunn.formula.tree import (
    Call,
    Column,
    Constant,
    Node,
    Power,
    Sum,
    base_and_exponent,
    columns_of,
    evaluate,
    factors_of,
    nodes,
)
from pspunn.learner import levels
from pspunn.learner.budget import Budget
from pspunn.learner.drift import Drift
from pspunn.learner.formulas import checks
from pspunn.learner.formulas.description import LEAST_CONSTANT
from pspunn.learner.formulas.search import Proposal, find_formulas
from pspunn.learner.formulas.table import Table
from pspunn.learner.selection import Candidate, Scorer, corrected
from pspunn.learner.substitution import Substitution
from pspunn.learner.training import TrainingSet
from pspunn.model.formula import Formula

_DRIFTS = "its residuals follow each other in time"
_NOT_THE_BEST = "another formula describes the rows better"


class FormulaProposer:
    """Searches once, and then gives the best formula or those of each size.

    Parameters
    ----------
    change : Substitution
    columns : list of Levels
        The text columns with many categories.
    losses : sequence of str
    upheld : callable
        Returns a tree as it keeps to the directions, or None if it cannot.
    is_loss_named : bool
    """

    def __init__(
        self,
        change: Substitution,
        columns: list[levels.Levels],
        losses: Sequence[str],
        budget: Budget,
        upheld: Callable[[Node], Node | None],
        is_loss_named: bool,
    ) -> None:
        self._rows, self._budget, self._upheld = change.rows, budget, upheld
        self._columns: list[levels.Levels] = []
        self._change = self._with_effects(change, columns) if columns else change
        self._losses, self._is_loss_named = losses, is_loss_named
        # Each candidate's tree and inputs, with the effects of categories still as columns.
        self._as_fitted: dict[Candidate, tuple[Node, Floats]] = {}

    def _with_effects(self, change: Substitution, columns: list[levels.Levels]) -> Substitution:
        rows = change.rows
        target = rows.target / np.where(change.factor, change.factor, np.inf)
        effects = levels.first_effects(replace(rows, target=target), columns)
        self._columns = list(effects)
        inputs, is_test = rows.inputs.copy(), rows.is_test.copy()
        hidden = {Column(index) for column in columns for index in column.tests}
        for column, effect in effects.items():
            inputs[:, column.tests[0]], is_test[column.tests[0]] = effect, False
            hidden.remove(Column(column.tests[0]))
        shown = tuple(node for node in change.nodes if node not in hidden)
        return replace(change, rows=replace(rows, inputs=inputs, is_test=is_test), nodes=shown)

    @cached_property
    def _found(self) -> list[list[Proposal]]:
        """The proposals of each search, best first. Losses that weigh the rows alike share one."""
        change, searches = self._change, []
        is_shared = not self._rows.has_sigma and not columns_of(change.common)
        for losses in [self._losses] if is_shared else [[loss] for loss in self._losses]:
            found = [Proposal(Constant("c1"), losses[0], 0.0, 0.0)]
            if change.nodes:
                table = _table(change.under(losses[0]), losses[0])
                found = find_formulas(table, losses, self._budget, self._allows)
            searches.append(found)
        return searches

    @cached_property
    def _searches(self) -> list[list[Proposal]]:
        """The same in the user's columns."""
        return [list(map(self._restored, found)) for found in self._found]

    def _restored(self, proposal: Proposal) -> Proposal:
        return proposal._replace(tree=self._change.formula(proposal.tree))

    def _allows(self, tree: Node) -> bool:
        if not (self._budget.has_factors or _is_plain(tree)):
            return False
        tree = self._change.formula(tree)
        return self._budget.holds(Formula(tree)) and self._upheld(tree) is not None

    def best(self, scorer_of: Callable[[str], Scorer]) -> Iterator[Candidate]:
        """Yield each search's best formula that is defined on all rows, with its checks.

        It takes the first loss if it is exact, or if the other does not shorten its description.
        """
        plainest = scorer_of(self._losses[0])
        for proposals in self._searches:
            for proposal in proposals:
                scorer = scorer_of(proposal.loss)
                if (found := self._candidate(proposal, scorer)) is None:
                    continue
                if scorer is not plainest and (plain := self._candidate(proposal, plainest)):
                    is_plain = scorer.is_exact(found.error) or plain.length < found.length
                    found = plain if is_plain else found
                yield self._checked(found, proposal, proposals)
                break

    def beside(self, drift: Drift, scorer: Scorer) -> Iterator[Candidate]:
        """Yield the formula, if any, that is shortest when the residuals drift."""
        change = self._change

        def judged(proposal: Proposal) -> tuple[Candidate, fitting.Fit] | None:
            found = self._allows(proposal.tree) and self._candidate(
                self._restored(proposal), scorer
            )
            if not found:
                return None
            tree, inputs = self._as_fitted[found]
            rows = replace(scorer.observations, inputs=inputs)
            best = fitting.fit(tree, rows, scorer.loss, steps=0)
            n_effects = len(found.formula.constants) - len(best.names)
            length = drift.length(best, proposal.form_cost + LEAST_CONSTANT * n_effects, scorer)
            return replace(found, length=length, doubt=_DRIFTS), best

        terms = [evaluate(node, change.rows.inputs) * change.factor for node in change.nodes]
        proposals = [each for found in self._found for each in found]
        found = drift.stepwise(proposals, judged, terms, self._budget)
        if found and found.size:
            yield found

    def shorter(self, scorer: Scorer, size: int) -> Iterator[Candidate]:
        """Yield the best formula of each smaller size, fitted under the scorer's loss."""
        by_size: dict[int, Proposal] = {}
        for proposal in (each for proposals in self._searches for each in proposals):
            by_size.setdefault(Formula(proposal.tree).n_exponents, proposal)
        for count, proposal in by_size.items():
            if 0 < count < size and (found := self._candidate(proposal, scorer)):
                yield found

    def _candidate(self, proposal: Proposal, scorer: Scorer) -> Candidate | None:
        rows, tree = self._change.rows, proposal.tree
        columns = [each for each in self._columns if each.tests[0] in columns_of(tree)]
        observations = replace(scorer.observations, inputs=rows.inputs)
        best, leverages = levels.fit_with_effects(tree, observations, scorer.loss, columns)
        if not best.deviance < np.inf:
            return None
        held_out = best.held_out_predictions
        if columns:
            held_out = held_out + (held_out - rows.target) * leverages / np.maximum(
                1 - leverages, 0.01
            )
            held_out = np.where(np.isfinite(scorer.deviances(held_out)), held_out, best.predictions)
        error, inputs = scorer.mean(scorer.deviances(held_out)), best.observations.inputs
        # The search may have weighed a wide-ranging target more evenly than this loss does. Its
        # constants then stay, unless those fitted here predict held-out rows better.
        found = fitting.deviance(best.observations, best.loss, evaluate(tree, inputs))
        is_kept = best.deviance * (1.01 + 1 / rows.n_rows) < found < error * rows.n_rows
        tree = tree if is_kept and not (columns or self._is_loss_named) else best.tree
        if (upheld := self._upheld(tree)) is None:
            return None
        formula = Formula(levels.with_tables(upheld, inputs, columns))
        if not (self._budget.holds(formula) and error < np.inf):
            return None
        count = sum(len(column.tests) - 1 for column in columns)
        # All its constants are paid for, so its residuals are only corrected for their leverage.
        both = scorer.deviances(best.predictions), scorer.deviances(held_out)
        length = scorer.length(errors := corrected(*both), count, proposal.cost)
        cost = length - scorer.length(errors, 0, 0.0)
        # Or the path would sell the same law more cheaply, with idle columns in it.
        if _is_power_law(tree) and not columns:
            length = min(length, scorer.power_law_length(*both, formula.n_exponents))
        candidate = Candidate(
            formula, scorer.loss, held_out, error, length, False, _NOT_THE_BEST, cost
        )
        self._as_fitted[candidate] = tree, inputs
        return candidate

    def _checked(
        self, found: Candidate, proposal: Proposal, proposals: list[Proposal]
    ) -> Candidate:
        tree, inputs = self._as_fitted[found]
        others = [each for each in proposals if each is not proposal]
        proposal = proposal._replace(tree=tree, loss=found.loss)
        table = _table(replace(self._change.rows, inputs=inputs), found.loss)
        rivals = () if self._columns else tuple(checks.rivals(proposal, others))
        return replace(found, doubt=checks.doubt(table, proposal, others), rivals=rivals)


def _table(rows: TrainingSet, loss: str) -> Table:
    precisions = rows.precisions_under(loss)
    precisions = precisions / precisions.mean()
    is_test = ((rows.inputs == 0) | (rows.inputs == 1)).all(axis=0)
    return Table(rows.inputs, is_test, rows.target, rows.counts, precisions, rows.groups)


def _is_power_law(tree: Node) -> bool:
    """Tell whether `tree` is one product of powers of columns."""
    pairs = [base_and_exponent(factor) for factor in factors_of(tree) if columns_of(factor)]
    return bool(pairs) and all(type(base) is Column and not columns_of(p) for base, p in pairs)


def _is_plain(tree: Node) -> bool:
    """Tell whether `tree` is a sum of products of powers, perhaps with a factor taken out."""
    for node in nodes(tree):
        if type(node) is Call and node.name != "sqrt":
            return False
        base = (
            node.base if type(node) is Power else node.arguments[0] if type(node) is Call else None
        )
        if type(base) is Sum or (
            type(node) is Power and columns_of(node.exponent) and type(node.exponent) is not Column
        ):
            return False
    return True
