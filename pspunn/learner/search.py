"""The whole search: two proposers of models, and one rule that chooses among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.fitting import linearised
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import ONE, Column, columns_of
from pspunn.learner import tuning
from pspunn.learner.budget import Budget, Progress
from pspunn.learner.drift import Drift
from pspunn.learner.formula_proposer import FormulaProposer
from pspunn.learner.levels import Levels
from pspunn.learner.network_proposer import NetworkProposer
from pspunn.learner.obedience import Monotony
from pspunn.learner.selection import Candidate, Scorer, shortest
from pspunn.learner.substitution import Substitution
from pspunn.learner.training import TrainingSet

_STEPS = 2 * tuning.STAGES  # about the most that a search reports


@dataclass(eq=False)
class Search:
    """Proposes models of one table.

    Attributes
    ----------
    columns : list of Levels
        The text columns with many categories.
    losses : sequence of str
        Those that accept the target, the plainest first. A classifier's is ``[""]``.
    is_loss_named : bool
        Whether the user chose the loss, which a formula's constants must then minimise.
    drift : Drift or None
        The order in which the residuals follow each other, if they do.
    """

    rows: TrainingSet
    columns: list[Levels]
    losses: Sequence[str]
    progress: Progress
    is_loss_named: bool = False
    drift: Drift | None = None
    _scorers: dict[str, Scorer] = field(default_factory=dict)
    _steps: int = 0

    def scorer(self, loss: str) -> Scorer:
        """Return what judges every candidate under `loss`."""
        if loss not in self._scorers:
            self._scorers[loss] = Scorer(self.rows, loss)
        return self._scorers[loss]

    def candidates(
        self,
        budget: Budget,
        for_formulas: Substitution | None = None,
        for_networks: Substitution | None = None,
        monotony: Monotony | None = None,
    ) -> tuple[list[Candidate], list[Candidate]]:
        """Return the models that may be selected, and further short ones for the Pareto front.

        Without substitutions the search is free. Given only one for formulas, no network can keep
        to the constraints.
        """
        if for_formulas is None:
            for_formulas = for_networks = Substitution.identity(self.rows)
        found, formulas, losses = list[Candidate](), None, self.losses
        if not self.rows.n_classes and self._varies:
            upheld = monotony.upheld if monotony else lambda tree: tree
            formulas = FormulaProposer(
                for_formulas, self.columns, losses, budget.halved(), upheld, self.is_loss_named
            )
            found = [each for each in formulas.best(self.scorer) if each.size]
        best = shortest(found) if found else None
        if best:
            self._report(f"found {_describe(best)}")
            losses = [best.loss]
        for loss in losses if for_networks else ():
            assert for_networks
            networks = NetworkProposer(for_networks, self.scorer(loss), budget)
            if not (best and self._is_final(best, budget)):
                for stage in networks.follow():
                    self._report(
                        f"found a regularised model with {stage.model.n_exponents} exponents"
                    )
            found += [networks.constant(), *networks.candidates()]
        if not found or formulas is None:
            return found, []
        best = shortest(found)
        if self.drift and self.drift.shows_in(best, self.scorer(best.loss)):
            # A formula also competes as the search left it, with independent residuals.
            found = [self.drift.judged(each, self.scorer(each.loss)) for each in found]
            found += formulas.beside(self.drift, self.scorer(losses[0]))
            best = shortest(found)
        return found, list(formulas.shorter(self.scorer(best.loss), best.size))

    def select(self, candidates: Sequence[Candidate]) -> Candidate:
        """Return the model with the shortest description. A constant is the plainest loss's."""
        best = shortest(candidates)
        if not best.size and best.loss != self.losses[0]:
            change, budget = (
                Substitution.identity(self.rows),
                Budget(1, 1, np.random.default_rng(0)),
            )
            best = NetworkProposer(change, self.scorer(self.losses[0]), budget).constant()
        self.progress(_STEPS, _STEPS, f"selected {_describe(best)}")
        return best

    def residuals(self, candidate: Candidate) -> Floats:
        """Return a regressor's held-out residuals on the scale of its loss, with no weights."""
        predictions, loss = candidate.held_out, candidate.loss
        assert predictions is not None
        rows = replace(self.scorer(loss).observations, weights=None)
        target, roots = linearised(rows, LOSSES[loss], predictions)
        return np.nan_to_num((target - predictions) * roots, posinf=0, neginf=0)

    @cached_property
    def _varies(self) -> bool:
        rows = self.rows
        return bool(
            len(rows.target) > 2 and rows.target.any() and np.ptp(rows.inputs, axis=0).any()
        )

    def _is_final(self, formula: Candidate, budget: Budget) -> bool:
        """Tell whether the path finds nothing in a formula's residuals, and so cannot beat it.

        It might still be shorter than a formula that fails the checks.
        """
        scorer = self.scorer(formula.loss)
        if formula.doubt and scorer.could_undercut(formula):
            return False
        if scorer.is_exact(formula.error):
            return True
        residuals = self.residuals(formula) * np.sqrt(scorer.weights / self.rows.counts)
        ones = np.ones(len(residuals))
        rows = replace(self.rows, target=residuals, precisions=ones, has_sigma=False)
        # Categories that have a constant each have nothing more to say.
        used = set(columns_of(formula.formula.tree))
        spent = {index for each in self.columns if each.tests[0] in used for index in each.tests}
        nodes = tuple(Column(i) for i in range(rows.inputs.shape[1]) if i not in spent)
        if not nodes:
            return True
        change = Substitution(rows, nodes, ONE, np.zeros(len(nodes)))
        networks = NetworkProposer(change, Scorer(rows, "squared"), budget)
        return not networks.finds_anything()

    def _report(self, news: str) -> None:
        self._steps += 1
        self.progress(min(self._steps, _STEPS - 1), _STEPS, news)


def _describe(candidate: Candidate) -> str:
    return f"units: {candidate.formula.n_hidden}, exponents: {candidate.size}"
