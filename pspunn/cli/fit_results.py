"""What ``pspunn fit`` found, and how the terminal shows it."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from pspunn.cli.fit_constants import (
    constants_table,
    noise_sentences,
    rival_formulas,
    stability_sentences,
    statistics_sentences,
)
from pspunn.cli.fit_scores import MEASURE_OF_LOSS, Verdict
from pspunn.cli.messages import print_sentences, print_table
from pspunn.data.training import TrainingTable
from pspunn.estimators.base import model_of
from pspunn.estimators.resampling import Stability
from pspunn.evaluation.recipe import OWN_FORMULA, Recipe
from pspunn.export.plain import to_text, written
from pspunn.formula.losses import LOSSES
from pspunn.model.encoding import NumberColumn
from pspunn.model.fitted import Model
from pspunn.report.scores import shown_number, shown_scores
from pspunn.text import counted, listed, natural_key, one_line, shown

_MOST_CONSTANTS_PRINTED = 12
_MOST_RANGES_PRINTED = 8
_LONGEST_ON_THE_FRONT = 70


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted estimator, with all that the command has learned about it.

    Attributes
    ----------
    cautions : sequence of str
        What the fit warned of.
    derived : DataFrame
        The values that ``--derive`` asked for.
    verdict : Verdict or None
        None if it was not cross-validated.
    found : Model or None
        What the search found, if it was run beside the user's own formula.
    """

    table: TrainingTable
    recipe: Recipe
    estimator: Any
    cautions: Sequence[str]
    derived: pd.DataFrame = field(default_factory=pd.DataFrame)
    verdict: Verdict | None = None
    found: Model[Any] | None = None
    stability: Stability | None = None

    @property
    def model(self) -> Model[Any]:
        """The saved model."""
        return model_of(self.estimator)

    @property
    def is_own(self) -> bool:
        """Whether the user wrote the formula."""
        return self.recipe.method == OWN_FORMULA

    @cached_property
    def constants(self) -> pd.DataFrame:
        """The table of the formula's constants. A found formula has one only with intervals."""
        if not self.model.has_formula or self.no_intervals:
            return pd.DataFrame()
        return constants_table(self.estimator)

    @cached_property
    def no_intervals(self) -> str:
        """Why none of a found formula's constants has an interval, if that is so."""
        if self.is_own or not self.model.has_formula:
            return ""
        summary = self.estimator.summary()
        if summary.empty or summary["low"].notna().any():
            return ""
        why = summary["note"].iloc[0].removeprefix("no interval: ")
        return f"Its constants have no intervals: {why}."

    @property
    def no_formula(self) -> str:
        """What to say of a model that has no formula."""
        units = counted(self.model.network.n_hidden, "hidden unit")
        return f"{self.recipe.label} with {units}. It has no formula."

    @property
    def error_name(self) -> str:
        """What falls along the Pareto front."""
        loss = self.model.loss
        return MEASURE_OF_LOSS.get(loss, LOSSES[loss].measure) if loss else self.model.error_name

    def statistics(self) -> list[str]:
        """Say what the noise is like. A formula of the user's own, or sigmas, bring statistics."""
        is_wanted = self.is_own or (self.table.sigma is not None and self.model.front)
        notes = noise_sentences(self.estimator) if len(self.constants) else []
        return [*notes, *(statistics_sentences(self.estimator) if is_wanted else ())]

    def ranges(self, most_levels: int = 4) -> dict[str, str]:
        """Return the values in training of each column that the model uses."""
        ranges = {}
        for column in (self.model.encoding.columns[i] for i in self.model.used_columns):
            if not isinstance(column, NumberColumn):
                values = listed(sorted(column.levels, key=natural_key), most_levels)
            elif column.time:
                values = f"from {column.text(column.low)} to {column.text(column.high)}"
            else:
                # Years and seconds since 1970 need more digits than most numbers.
                size, width = max(-column.low, column.high), column.high - column.low
                digits = 6 + int(math.log10(max(size / width, 1))) if width else 6
                unit = "" if column.unit == "%" else column.unit
                values = f"from {column.low:.{digits}g} to {column.high:.{digits}g} {unit}".strip()
            ranges[column.name] = values
        return ranges

    def doubt(self) -> str:
        """Say why a found formula failed the extrapolation checks, if it did."""
        model = self.model
        if not (model.front and model.used_columns and (why := model.front[model.selected].doubt)):
            return ""
        return f"Do not use it outside that range: {why.rstrip('.')}."

    def on_the_fit(self) -> Iterator[str]:
        """Say how the formula was fitted and checked."""
        model, parameters = self.model, self.estimator.get_params()
        if model.loss:
            predicts = LOSSES[model.loss].predicts
            yield f"It minimises the {self.error_name}, and so predicts the {predicts}."
        if parameters.get("loss") == "auto":
            yield "The data chose that loss, and --loss sets another."
        if groups := getattr(self.estimator, "dimensionless_groups_", None):
            yield f"The columns' dimensionless groups are: {'; '.join(groups)}."
        elif parameters.get("units"):
            yield "The columns form no dimensionless group, so the units set the exponents."
        if model.front and model.used_columns and not self.doubt():
            yield (
                "It passed the extrapolation checks, but other formulas may fit these rows as well "
                "and differ outside them. There, go by the prediction interval."
            )
        if model.front and self.verdict:
            yield self.verdict.agreement()

    def score_table(self) -> tuple[pd.DataFrame, str]:
        """Return the table of scores, and its title."""
        assert self.verdict
        scores = shown_scores(self.verdict.assessment.card.scores)
        return scores, f"Scores on held-out rows ({self.verdict.method})"

    def front(self) -> pd.DataFrame:
        """Return the size, the estimated error and the formula of each point."""
        model, rows = self.model, []
        for i, point in enumerate(model.front):
            chosen = model.select(i)
            formula = f"= {written(chosen, chosen.formula.trees[-1])}"
            rows.append(
                {
                    "point": f"*{i}" if i == model.selected else str(i),
                    "size": str(point.network.n_exponents),
                    "error": shown_number(point.loss),
                    "formula": textwrap.shorten(formula, _LONGEST_ON_THE_FRONT, placeholder=" ..."),
                }
            )
        return pd.DataFrame(rows)


def outlier_rows(estimator: Any) -> list[int]:
    """Return the positions of the rows that a fit left out."""
    return sorted({row for row, *_ in model_of(estimator).outliers})


def equations(model: Model[Any], names: bool = False) -> str:
    """Return a formula without its notes, and with `names` its constants by name."""
    return to_text(model, names=names).partition("\n\n")[0]


def print_results(result: FitResult, details: bool) -> None:
    """Print the formula, its constants, its score and its range, and with `details` the rest."""
    _print_formula(result, details)
    if result.stability:
        print_sentences(list(stability_sentences(result.stability)))
        for formula in rival_formulas(result.stability):
            print(textwrap.indent(formula, "  "))
    if verdict := result.verdict:
        print(f"\n{one_line(verdict.headline())}")
        print_sentences(verdict.cautions(), spaced=False)
        if result.found:
            comparison, is_better = verdict.on_the_search()
            print_sentences([comparison], spaced=False)
            if is_better:
                print(textwrap.indent(equations(result.found), "  "))
    print_sentences([_range_sentence(result), *filter(None, [result.doubt()])])
    if details:
        print_sentences(list(result.on_the_fit()))
        if result.found:
            print("The search found:", textwrap.indent(equations(result.found), "  "), sep="\n")
        if verdict:
            print_table(*result.score_table())
        if result.model.front:
            print_table(
                result.front(),
                f"Pareto front (* is saved; --point keeps another), by {result.error_name}",
            )


def _print_formula(result: FitResult, details: bool) -> None:
    if not result.model.has_formula:
        print(result.no_formula)
        return
    formula, _, notes = to_text(result.model, names=result.is_own).partition("\n\n")
    print(formula)
    print_sentences([*notes.splitlines(), *filter(None, [result.no_intervals])])
    n_constants = len(result.constants)
    if n_constants > _MOST_CONSTANTS_PRINTED and not (details or result.is_own):
        print_sentences([f"--details gives intervals for its {n_constants} constants."])
    elif n_constants:
        if not result.is_own:
            print("\nWith its constants by name:", equations(result.model, names=True), sep="\n")
        print_table(result.constants)
    if len(result.derived):
        print_table(result.derived)
    print_sentences(result.statistics())


def _range_sentence(result: FitResult) -> str:
    rows = counted(len(result.table.y), "row")
    if not (ranges := [f"{name} {values}" for name, values in result.ranges().items()]):
        tried = "none of the columns"
        clock, is_tried = result.table.clock, "spare" in result.table.roles
        if clock is not None and clock.name not in result.table.X and not is_tried:
            tried = f"{shown(str(clock.name))} is no input, and none of the other columns"
        return f"Fitted on {rows}. It is a constant: {tried} helped to predict them."
    if len(ranges) > _MOST_RANGES_PRINTED:
        n_more = len(ranges) - _MOST_RANGES_PRINTED
        ranges[_MOST_RANGES_PRINTED:] = [f"and {n_more} more, which --report lists"]
    return f"Fitted on {rows}: {'; '.join(ranges)}."
