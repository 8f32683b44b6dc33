"""What ``pspunn fit`` found, in words and tables that the terminal and the report share."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pspunn import errors
from pspunn.cli.fit_intervals import print_intervals, rival_formulas, stability_sentences
from pspunn.cli.fit_parameters import in_options
from pspunn.cli.messages import SCREEN_WIDTH, print_sentences, print_table
from pspunn.data.training import TrainingTable
from pspunn.estimators.base import model_of
from pspunn.estimators.resampling import Stability, form_of
from pspunn.evaluation.assessment import Assessment, Recipe
from pspunn.grouping import repeated_rows
from pspunn.methods import METHODS
from pspunn.model.fitted import LOSS_NOTES, Model
from pspunn.report.scores import Defeat, Scorecard, shown_number, shown_score, shown_scores
from pspunn.text import counted, listed, row_list, shown

_MOST_CELLS_NAMED = 5
_FEWEST_FOUND = 0.2
# A formula's error on its own rows is usually under that on unseen rows, and never this far over.
_FLATTERING_SHARE = 0.2


@dataclass(frozen=True)
class _LossWords:
    name: str
    gives: str
    on_the_front: str
    measures: tuple[str, ...]  # by which to judge it; the first is nearest to what it minimises


_LOSSES = {
    "squared": _LossWords("squared error", "mean", "RMSE", ("RMSE", "% error")),
    "relative": _LossWords("relative error", "median", "log error", ("% error", "RMSE")),
    "poisson": _LossWords("Poisson deviance", "mean", "deviance", ("deviance", "RMSE")),
}


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted estimator, what its fit warned of, and how its recipe did on unseen rows."""

    table: TrainingTable
    recipe: Recipe
    estimator: Any
    cautions: Sequence[str]
    assessment: Assessment | None
    stability: Stability | None = None

    @property
    def model(self) -> Model[Any]:
        """The saved model."""
        return model_of(self.estimator)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The numbers of a regressor's formula. A classifier has no intervals to show."""
        is_known = self.model.has_formula and not self.model.labels
        return self.estimator.summary() if is_known else pd.DataFrame()

    @property
    def no_formula(self) -> str:
        """What to say of a model that has no formula."""
        units = counted(self.model.network.n_hidden, "hidden unit")
        return f"{METHODS[self.recipe.method].label} with {units}. It has no formula."

    @property
    def loss_name(self) -> str:
        """What falls along the front."""
        return _LOSSES[self.model.loss].on_the_front if self.model.loss else self.model.error_name

    @property
    def loss_note(self) -> str:
        """What the formula's own notes say of its loss, if anything."""
        return LOSS_NOTES.get(self.model.loss, "")

    def usage(self, with_loss: bool = True) -> list[str]:
        """Say what the formula gives, and where it may be used."""
        model, sentences = self.model, []
        if with_loss and (words := _LOSSES.get(model.loss)):
            was_chosen = self.estimator.get_params().get("loss") == "auto"
            sentences.append(
                f"Fitted by {words.name}{' (chosen from the data; see --loss)' * was_chosen}, "
                f"so it gives a {words.gives}."
            )
        if groups := getattr(self.estimator, "dimensionless_groups_", None):
            sentences.append(f"The columns' dimensionless groups are: {'; '.join(groups)}.")
        elif getattr(self.estimator, "units", None):
            sentences.append(
                "The columns form no dimensionless group, so the units set the exponents."
            )
        if model.has_formula and not model.used_columns:
            sentences.append("The formula is a constant: it uses none of the columns.")
        elif model.front and model.front[model.selected].extrapolates:
            main = self._measures[0]
            is_beaten = any(each.is_sure for each in self._defeats if each.measure == main)
            sentences.append(
                "It looks like a law, but the folds cast doubt on it: do not use it outside "
                "the data."
                if is_beaten or self._unlike_folds
                else "It passed the checks for a law, so it may be used outside the data while the "
                "same causes hold."
            )
        elif model.has_formula:
            sentences.append("It is a fitted curve, not a law: do not use it outside the data.")
        return sentences

    def score_table(self) -> tuple[pd.DataFrame, str]:
        """Return the table of scores, and its title."""
        assert self.assessment
        roles, n_folds = self.table.roles, len(self.assessment.forms)
        how = [f"{n_folds}-fold cross-validation"]
        if "time" in roles:
            how = [f"{counted(n_folds, 'fold')}, forward in {shown(roles['time'].name)}"]
        if "group" in roles:
            how.append(f"grouped by {shown(roles['group'].name)}")
        if "weight" in roles:
            how.append(f"weighted by {shown(roles['weight'].name)}")
        title = f"Scores on unseen rows ({', '.join(how)})"
        return shown_scores(self.assessment.card.scores), title

    def doubts(self) -> list[str]:
        """Say what the scores reveal or would hide."""
        if self.assessment is None:
            return []
        card, parameters = self.assessment.card, self.estimator.get_params()
        return [
            *_defeats_in_words(self._defeats),
            *(_missed_classes if card.classes else _impossible_values)(card, parameters),
            *filter(None, [self._unlike_folds]),
            *self._with_gross_values(self.assessment),
        ]

    def front(self) -> pd.DataFrame:
        """Return the size and the estimated error of each point. A star marks the saved one."""
        model, front = self.model, self.estimator.front_
        return pd.DataFrame(
            {
                "point": [f"{'*' * (i == model.selected)}{i}" for i in front.index],
                "units": front["n_hidden"].astype(str),
                "exponents": front["n_exponents"].astype(str),
                f"estimated {self.loss_name}": [shown_number(point.loss) for point in model.front],
            }
        )

    @property
    def _measures(self) -> tuple[str, ...]:
        if self.model.classes is None:
            return _LOSSES[self.model.loss or "squared"].measures
        if "class_weight" in self.recipe.params:  # which shifts the probabilities on purpose
            return ("balanced accuracy",)
        return ("log-loss", "accuracy") if self.model.link == "softmax" else ("accuracy",)

    @cached_property
    def _defeats(self) -> list[Defeat]:
        return list(self.assessment.card.defeats(self._measures)) if self.assessment else []

    @cached_property
    def _unlike_folds(self) -> str:
        """A sentence if the scores are those of formulas unlike the saved one."""
        assessment, model = self.assessment, self.model
        if assessment is None or not model.front:
            return ""
        card = assessment.card
        with warnings.catch_warnings(action="ignore"):
            X = self.table.X.iloc[assessment.rows[assessment.counted]]
            fitted = model.predict_proba(X) if card.classes else model.predict(X)
        both = replace(card, predictions={"seen": fitted, "unseen": card.own}).scores
        for measure in both.columns.intersection(["log-loss"] if card.classes else self._measures):
            seen, unseen = both[measure]
            if card.is_clearly_larger(measure, seen, unseen, _FLATTERING_SHARE):
                return (
                    f"The folds chose better formulas than the saved one, whose {measure} is "
                    f"{shown_number(seen)} even on its own rows. Do not quote these scores for it, "
                    "and see whether another --point does better."
                )
        alike, n_folds = assessment.forms.count(form_of(model)), len(assessment.forms)
        if 2 * alike >= n_folds:
            return ""
        return (
            f"{f'Only {alike}' if alike else 'None'} of the {n_folds} folds chose the same terms, "
            "so the scores are the method's, not this formula's."
        )

    def _with_gross_values(self, assessment: Assessment) -> Iterator[str]:
        if len(aside := assessment.rows[~assessment.counted]):
            assert self.table.rows is not None
            scores = assessment.tested.scores.iloc[0]
            first, second = (f"{n} {shown_score(n, value)}" for n, value in scores[:2].items())
            yield (
                f"The scores leave out {row_list(self.table.rows[aside])}, which the fit set "
                f"aside. Over all rows they are {first} and {second}."
            )


def _defeats_in_words(defeats: Sequence[Defeat]) -> Iterator[str]:
    for rival in dict.fromkeys(defeat.rival for defeat in defeats):
        own = [defeat for defeat in defeats if defeat.rival == rival]
        scores = " and ".join(
            f"{measure} ({shown_score(measure, ours)} against {shown_score(measure, theirs)})"
            for measure, _, ours, theirs, _ in own
        )
        chance = "" if any(defeat.is_sure for defeat in own) else ", perhaps by chance"
        yield f"The saved model loses to {rival!r} on {scores}{chance}."


def _missed_classes(card: Scorecard, parameters: Mapping[str, Any]) -> Iterator[str]:
    found = pd.Series(card.own.argmax(axis=1) == card.actual).groupby(card.actual).mean()
    if missed := [card.classes[k] for k in found.index[found < _FEWEST_FOUND]]:
        is_untried = parameters.get("class_weight", "balanced") != "balanced"
        yield (
            f"It finds under {_FEWEST_FOUND:.0%} of class {listed(missed)}. "
            f"Use the probabilities{', or try --class-weight balanced' * is_untried}."
        )


def _impossible_values(card: Scorecard, parameters: Mapping[str, Any]) -> Iterator[str]:
    if card.actual.min() >= 0 and (n_negative := (card.own < 0).sum()):
        advice = "--loss relative" if card.actual.min() > 0 else "--loss poisson"
        advice = advice if "loss" in parameters else f"The default method with {advice}"
        yield (
            f"The target is never negative, but {counted(n_negative, 'prediction')} "
            f"{'is' if n_negative == 1 else 'are'}. {advice} rules that out."
        )


def with_note_on_repeats(table: TrainingTable) -> TrainingTable:
    """Return the table with a note on any rows that the folds will keep together unasked."""
    if (repeats := repeated_rows(table.X, table.y)) is None:
        return table
    note = (
        f"{(np.bincount(repeats)[repeats] > 1).sum():,} rows have the same inputs as another. "
        "Such rows are left out together when an error is estimated."
    )
    return replace(table, notes=(*table.notes, note))


def reworded(
    caught: Sequence[warnings.WarningMessage], table: TrainingTable, estimator: Any
) -> list[str]:
    """Return a fit's warnings once each, with the file's rows and the command's options."""
    model, found = model_of(estimator), []
    if model.gross_values:
        cells = [
            f"{value:g} in {table.row_label(row)}, column {shown(column)}"
            for row, column, value in model.gross_values
        ]
        more = len(cells) - _MOST_CELLS_NAMED
        found.append(
            f"Set aside as {'slips' if len(cells) > 1 else 'a slip'}: "
            f"{'; '.join(cells[:_MOST_CELLS_NAMED])}{f'; and {more:,} more' * (more > 0)}. "
            "Correct the file, or pass --gross-values keep if it is right."
        )
    for warning in caught:
        if issubclass(warning.category, errors.SizeCapWarning):
            found.append(
                "A cap on the formula's size bound the search, and a larger formula may do better. "
                "Raise --max-exponents or --max-hidden."
            )
        elif not issubclass(
            warning.category, errors.GrossValueWarning | errors.RepeatedRowsWarning
        ):
            found.append(in_options(warning.message, table))
    return list(dict.fromkeys(found))


def print_results(result: FitResult) -> None:
    """Print the formula, the scores and the front, as far as the model has them."""
    formula = result.estimator.formula() if result.model.has_formula else result.no_formula
    equations, _, notes = formula.partition("\n\n")
    print(equations)
    print_sentences([*result.usage(), *(n for n in notes.splitlines() if n != result.loss_note)])
    if len(result.summary):
        print_intervals(result.summary)
    if result.stability:
        print_sentences(list(stability_sentences(result.stability)))
        for formula in rival_formulas(result.stability):
            print(textwrap.indent(formula, "  "))
    if result.assessment is not None:
        print_table(*result.score_table())
        print_sentences(result.doubts())
    if result.model.front:
        print("\nSize against error (* is saved; choose another with --point)")
        print(*_on_its_side(result.front()), sep="\n")


def _on_its_side(frame: pd.DataFrame) -> Iterator[str]:
    """Lay out a table with a line for each column, so that a long one takes few lines."""
    margin = max(map(len, frame.columns))
    width = frame.map(len).to_numpy().max() + 2
    step = (SCREEN_WIDTH - margin) // width
    for start in range(0, len(frame), step):
        if start:
            yield ""
        for name, cells in frame[start : start + step].items():
            yield name.ljust(margin) + "".join(cell.rjust(width) for cell in cells)
