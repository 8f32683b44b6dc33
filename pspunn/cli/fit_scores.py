"""What a fit's held-out scores mean, in words that the terminal and the report share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pspunn.data.training import TrainingTable
from pspunn.estimators.base import model_of
from pspunn.estimators.resampling import form_of
from pspunn.evaluation.assessment import Assessment
from pspunn.model.fitted import predictions_of
from pspunn.report.scores import Scorecard, shown_score
from pspunn.text import counted, listed, row_list, shown

_FEWEST_FOUND = 0.2
_FEW_ROWS = 0.1
# A formula's error on its own rows is usually under that on held-out rows, and never this far over.
_SUSPECT_SHARE = 0.2
MEASURE_OF_LOSS = {"squared": "RMSE", "relative": "log RMSE", "poisson": "deviance"}


@dataclass(frozen=True, eq=False)
class Verdict:
    """The assessment of a fitted estimator."""

    assessment: Assessment
    estimator: Any
    table: TrainingTable

    @cached_property
    def measure(self) -> str:
        """The score that is nearest to what the fit minimised."""
        model, scores = model_of(self.estimator), self.assessment.card.scores
        if not model.labels:
            measure = MEASURE_OF_LOSS.get(model.loss, "RMSE")
            return measure if pd.notna(scores[measure].iloc[0]) else "RMSE"
        if self.estimator.get_params().get("class_weight"):  # which shifts the probabilities
            return "balanced accuracy"
        return "log-loss" if model.link == "softmax" else "accuracy"

    @property
    def method(self) -> str:
        """How the rows were held out, such as ``5 folds, grouped by 'site'``."""
        roles, order = self.table.roles, self.assessment.order
        how = [counted(len(self.assessment.forms), "block" if order else "fold")]
        if order:
            how[0] += " of time" if order.clock else " of rows"
        if "time" in roles:
            how.append(f"forward in {shown(roles['time'].name)}")
        if "group" in roles:
            how.append(f"grouped by {shown(roles['group'].name)}")
        if "weight" in roles:
            how.append(f"weighted by {shown(roles['weight'].name)}")
        if "sigma" in roles:
            how.append("weighted by 1/sigma^2")
        return ", ".join(how)

    def headline(self) -> str:
        """Give the score over every row, beside that of the best baseline."""
        card = self.assessment.card
        best = card.best(self.measure, self.assessment.baselines)
        theirs = shown_score(self.measure, card.scores[self.measure][best])
        return (
            f"Held out ({self.method}): {self._scores(card, self._own)}. "
            f"Best baseline: {self.measure} {theirs} ({best})."
        )

    def cautions(self) -> list[str]:
        """Say what the headline would hide, and what to do about it."""
        card = self.assessment.card
        return [
            *self._on_rows(),
            *self._on_baselines(),
            *(self._on_missed_classes() if card.classes else self._on_negative_values()),
            *self._on_the_saved_formula(),
        ]

    def agreement(self) -> str:
        """Say how many folds found the saved formula's terms."""
        forms = self.assessment.forms
        alike = forms.count(form_of(model_of(self.estimator)))
        if 2 * alike < len(forms):
            return "The folds found different formulas, so another sample may too."
        return f"{alike} of the {len(forms)} folds found a formula with the same terms."

    def on_the_search(self) -> tuple[str, bool]:
        """Compare the user's formula with the search. Also tell whether the latter did better."""
        card, measure = self.assessment.without_outliers, self.measure
        own, search, *_ = card.predictions
        theirs, ours = (shown_score(measure, card.scores[measure][name]) for name in (search, own))
        scores = f"held-out {measure} {theirs}, against {ours} for yours"
        lead = card.lead(measure, search, own)
        if lead.is_clear and lead.is_significant:
            return f"The data prefer the formula that the search found ({scores}):", True
        if lead.is_clear:
            return f"The search's formula did better, but perhaps by chance ({scores}):", True
        return f"The search found no better formula ({scores}).", False

    @property
    def _own(self) -> str:
        return next(iter(self.assessment.card.predictions))

    def _scores(self, card: Scorecard, name: str) -> str:
        first = "accuracy" if card.classes else "R2"
        measures = dict.fromkeys([first, self.measure])
        return ", ".join(f"{m} {shown_score(m, card.scores[m][name])}" for m in measures)

    def _rows(self, chosen: Any) -> str:
        positions = self.assessment.rows[chosen]
        rows = positions + 1 if self.table.rows is None else self.table.rows[positions]
        return row_list(dict.fromkeys(rows.tolist()))

    def _on_rows(self) -> Iterator[str]:
        assessment = self.assessment
        if order := assessment.order:
            where = f"in the order of {shown(order.clock)}" if order.clock else "down the file"
            yield (
                f"The residuals follow each other {where} (autocorrelation "
                f"{order.autocorrelation:.2f}), so whole blocks were held out. Shuffled rows would "
                "make the score look better than it is."
            )
        if assessment.is_outlier.any():
            yield (
                f"That score counts every row. Without the outliers in "
                f"{self._rows(assessment.is_outlier)}: "
                f"{self._scores(assessment.without_outliers, self._own)}."
            )
        if assessment.is_undefined.any():
            yield (
                f"The folds gave no prediction for {self._rows(assessment.is_undefined)}, where "
                "the mean is scored instead. The formula is undefined there, or needs more rows."
            )

    def _on_baselines(self) -> Iterator[str]:
        card, measure = self.assessment.without_outliers, self.measure
        best, trivial = card.best(measure, self.assessment.baselines), self.assessment.baselines[-1]
        if not model_of(self.estimator).used_columns:
            return
        lead, defeat = card.lead(measure, self._own, trivial), card.lead(measure, best, self._own)
        if defeat.is_clear and (wild := self._on_wild_predictions(best)):
            yield wild
        # Blocks are few, and one that is predicted well by luck gives a large lead.
        elif not (lead.is_significant or (lead.is_clear and not self.assessment.order)):
            guess = "the most frequent class" if card.classes else "the mean"
            yield f"It is not clearly better than always predicting {guess}. Do not rely on it."
        elif defeat.is_clear:
            yield (
                f"The baseline {best!r} predicts better"
                + (". Consider it instead." if defeat.is_significant else ", perhaps by chance.")
            )

    def _on_wild_predictions(self, baseline: str) -> str:
        """Name the few rows, if there are such, without which the formula beats the `baseline`."""
        card = self.assessment.card
        if card.classes:
            return ""
        errors = np.abs(card.own - card.actual)
        is_wild = (errors > np.ptp(card.actual)) & ~self.assessment.is_outlier
        if not 0 < is_wild.mean() <= _FEW_ROWS:
            return ""
        rest = card.of_rows(~is_wild & ~self.assessment.is_outlier)
        if rest.best(self.measure, [self._own, baseline]) == baseline:
            return ""
        return (
            f"Held out, {self._rows(is_wild)} missed by more than the target's whole range. The "
            f"other rows score {self._scores(rest, self._own)}. They say little about such inputs, "
            "so measure more there, or use fewer constants."
        )

    def _on_missed_classes(self) -> Iterator[str]:
        card = self.assessment.card
        found = pd.Series(card.own.argmax(axis=1) == card.actual).groupby(card.actual).mean()
        if missed := [card.classes[k] for k in found.index[found < _FEWEST_FOUND]]:
            is_untried = self.estimator.get_params().get("class_weight", "balanced") != "balanced"
            yield (
                f"It finds under {_FEWEST_FOUND:.0%} of class {listed(missed)}. Use the "
                f"probabilities{', or try --class-weight balanced' if is_untried else ''}."
            )

    def _on_negative_values(self) -> Iterator[str]:
        card, parameters = self.assessment.card, self.estimator.get_params()
        if "equation" in parameters or card.actual.min() < 0:
            return
        if n_negative := (card.own < 0).sum():
            advice = "--loss relative" if card.actual.min() > 0 else "--loss poisson"
            yield (
                f"The target is never negative, but {counted(n_negative, 'prediction')} "
                f"{'is' if n_negative == 1 else 'are'}. To rule that out, use "
                f"{'' if 'loss' in parameters else 'the default method with '}{advice}."
            )

    def _on_the_saved_formula(self) -> Iterator[str]:
        """Disown scores that are much better than the saved formula's on its own rows."""
        assessment, model, measure = self.assessment, model_of(self.estimator), self.measure
        if not model.front or "accuracy" in measure:
            return
        fitted = predictions_of(model, self.table.X.iloc[assessment.rows])
        both = replace(assessment.card, predictions={"seen": fitted, "unseen": assessment.card.own})
        both = both.of_rows(~assessment.is_outlier) if assessment.is_outlier.any() else both
        seen, unseen = both.scores[measure]
        if both.is_clearly_larger(measure, seen, unseen, _SUSPECT_SHARE):
            yield (
                f"The folds found better formulas than the saved one, whose {measure} is "
                f"{shown_score(measure, seen)} even on its own rows. Do not quote that score for "
                "it. --details lists other formulas, and --point keeps one."
            )
