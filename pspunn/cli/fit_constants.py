"""A formula's constants, and how sure they are, for the terminal and the report."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import starmap
from typing import Any

import pandas as pd

from pspunn.cli.messages import progress_bar
from pspunn.data.training import TrainingTable
from pspunn.errors import InputError
from pspunn.estimators.base import model_of, reporting_progress
from pspunn.estimators.resampling import Stability, resampled
from pspunn.evaluation.processes import LocalWorkers
from pspunn.export.constants import shown_in_interval
from pspunn.export.notation import decimal
from pspunn.export.rounding import printed_constants
from pspunn.report.scores import shown_number
from pspunn.text import counted, natural_key

LEVEL = 0.95
_INTERVAL = f"{LEVEL:.0%} interval"
_SIGNIFICANCE = 0.05
_MOST_COLUMNS_NAMED = 12
_MOST_RIVALS_PRINTED = 3


def constants_table(estimator: Any) -> pd.DataFrame:
    """Return each constant as the formula prints it, with its standard error and interval."""
    printed, rows = printed_constants(model_of(estimator)), []
    for row in estimator.summary(LEVEL).itertuples():
        value = shown_in_interval(row.estimate, row.low, row.high)
        rows.append(
            {
                "constant": row.name,
                "value": decimal(printed[row.name]) if row.name in printed else value,
                "std error": "-" if math.isnan(row.std_error) else shown_number(row.std_error, 3),
                _INTERVAL: _span(row.low, row.high),
                "note": "" if math.isfinite(row.high - row.low) else row.note,
            }
        )
    return _tidied(rows, "constant")


def noise_sentences(estimator: Any) -> list[str]:
    """Say what the intervals allow for, and the standard errors may not."""
    notes = dict.fromkeys(estimator.summary(LEVEL)["note"])
    return [f"Each {n.removeprefix('the ')}." for n in notes if n.startswith("the interval ")]


def derived_table(estimator: Any, entries: Sequence[str]) -> pd.DataFrame:
    """Return the value and the interval of each entry, such as ``half-life = log(2) / k``."""
    rows = []
    for entry in entries:
        named = re.fullmatch(r"\s*([^=[\]]+?)\s*=(.*)", entry, re.DOTALL)
        name, text = map(str.strip, named.groups() if named else (entry, entry))
        try:
            found = estimator.derive(text, LEVEL)
        except InputError as error:
            raise InputError(f"--derive: {error}") from error
        rows += [
            {
                "derived": name if len(found) == 1 else name + row.Index.removeprefix(text).strip(),
                "value": shown_in_interval(row.estimate, row.low, row.high),
                _INTERVAL: _span(row.low, row.high),
            }
            for row in found.itertuples()
        ]
    return _tidied(rows, "derived")


def _tidied(rows: list[dict[str, str]], key: str) -> pd.DataFrame:
    """Drop empty columns, and put ``Km[2]`` before ``Km[10]``."""
    stems = list(dict.fromkeys(row[key].partition("[")[0] for row in rows))
    rows.sort(key=lambda row: (stems.index(row[key].partition("[")[0]), natural_key(row[key])))
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]


def _span(low: float, high: float) -> str:
    if math.isnan(low) or math.isnan(high):
        return "-"
    return f"{shown_in_interval(low, low, high, 3)} to {shown_in_interval(high, low, high, 3)}"


def statistics_sentences(estimator: Any) -> Iterator[str]:
    """Give the usual statistics of a fit, and the test of each constant that has several values."""
    found = estimator.statistics_
    if not (degrees := round(found["degrees_of_freedom"])):
        yield "There are as many constants as rows, so nothing shows the noise. Add rows."
        return
    freedom = f"{counted(degrees, 'degree')} of freedom"
    of_logs = " of the logarithms" if model_of(estimator).loss == "relative" else ""
    yield (
        f"Residual standard deviation{of_logs} {shown_number(found['residual_std'])} on "
        f"{freedom}. AIC {found['aic']:.1f}."
    )
    if math.isfinite(chi_square := found.get("chi_square", math.nan)):
        verdict = "The scatter agrees with the sigmas."
        if found["p_value"] < _SIGNIFICANCE:
            verdict = "The rows scatter more than their sigmas allow."
        elif found["p_value"] > 1 - _SIGNIFICANCE:
            verdict = "The rows scatter less than their sigmas suggest."
        yield f"Chi-square {shown_number(chi_square)} ({_p(found['p_value'])}). {verdict}"
    for test in getattr(estimator, "differences_", pd.DataFrame()).itertuples():
        size = ""
        if math.isfinite(test.difference):
            gap = shown_in_interval(test.difference, test.low, test.high, 3)
            size = f"by {gap}, {_INTERVAL} {_span(test.low, test.high)}; "
        if math.isnan(test.p_value):
            yield f"The data cannot show whether {test.Index} differs with {test.column}."
        else:
            differs = "differs" if test.p_value < _SIGNIFICANCE else "does not differ significantly"
            yield f"{test.Index} {differs} with {test.column} ({size}{_p(test.p_value)})."


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"


def resample(estimator: Any, table: TrainingTable, count: int, jobs: int) -> Stability:
    """Refit on `count` resamples of the table, in up to `jobs` processes."""
    roles = table.roles.get("weight"), table.roles.get("group")
    by_row = (None if values is None else values.to_numpy() for values in roles)
    with (
        progress_bar("Resampling") as progress,
        reporting_progress(progress),
        closing(LocalWorkers(min(jobs, count))) as workers,
    ):
        run = workers.map if jobs > 1 else starmap
        return resampled(estimator, (table.timed_inputs, table.y, *by_row), count, run, table.sigma)


def stability_sentences(stability: Stability) -> Iterator[str]:
    """Say how often the form and each column came back."""
    yield (
        f"Of {stability.n_resamples} refits on bootstrap samples, {stability.same_form:.0%} have "
        f"the same form, and {stability.same_exponents:.0%} the same exponents too."
    )
    used = stability.inputs[stability.inputs > 0].sort_values(ascending=False, kind="stable")
    if shares := [f"{name} {share:.0%}" for name, share in used[:_MOST_COLUMNS_NAMED].items()]:
        n_more = len(used) - len(shares)
        yield f"They use {', '.join(shares)}{f', and {n_more} more less often' if n_more else ''}."
    yield "These formulas fit as well:" if len(stability.rivals) else "No other fits as well."


def rival_formulas(stability: Stability) -> list[str]:
    """Return the commonest rivals, each with how often its form came."""
    rivals = stability.rivals[:_MOST_RIVALS_PRINTED]
    return [f"{rival.formula}   ({rival.share:.0%} of refits)" for rival in rivals.itertuples()]
