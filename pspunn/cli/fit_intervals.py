"""How sure a fitted formula is, in words and tables that the terminal and the report share."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import starmap, zip_longest
from typing import Any

import pandas as pd
from joblib import cpu_count

from pspunn.cli.messages import SCREEN_WIDTH, print_sentences, progress_bar
from pspunn.data.training import TrainingTable
from pspunn.estimators.base import reporting_progress
from pspunn.estimators.resampling import Stability, resampled
from pspunn.evaluation.processes import LocalWorkers
from pspunn.export.notation import decimal
from pspunn.export.spelling import rounded
from pspunn.text import one_line
from pspunn.uncertainty.estimates import HELD

_FEW_LINES, _MOST_LINES = 3, 10
_MOST_COLUMNS_NAMED = 12
_MOST_RIVALS_PRINTED = 3
_DIGITS = 4


def interval_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Return an estimator's `summary` for reading."""
    is_constant = (summary["kind"] == "constant") & (summary["within"] == "")
    has_terms, rows = summary.loc[~is_constant, "term"].nunique() > 1, []
    for row in summary.itertuples():
        name = f"{row.kind} of {row.input}" if row.input else row.kind
        if row.within and row.kind != "threshold":
            name += f" in {row.within}"
        if has_terms and (row.within or row.kind != "constant"):
            name = f"term {row.term}: {name}"
        digits = _digits(row.low, row.high)
        span, free = _span(row.low, row.high), _span(row.free_low, row.free_high)
        rows.append(
            {
                "number": name,
                "value": _shown(row.estimate, max(digits, _DIGITS)),
                "95% interval": span or row.note,
                "with all exponents free": free * (row.note == HELD and free != span),
            }
        )
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]


def interval_note(summary: pd.DataFrame) -> str:
    """Say what the intervals rest on or, if there are none, why."""
    if summary["low"].isna().all():
        note = summary["note"].iloc[0]
        return f"Its numbers have {'no interval: ' * (not note.startswith('no '))}{note}."
    is_held = (summary["note"] == HELD).any()
    return "Those of the constants take the simple exponents as printed." * bool(is_held)


def print_intervals(summary: pd.DataFrame) -> None:
    """Print a short formula's intervals, side by side where that saves lines."""
    note = interval_note(summary)
    if summary["low"].isna().all():
        print_sentences([note])
        return
    table = interval_table(summary).iloc[:, :3].map(one_line)
    widths = table.map(len).max().tolist()
    lines = [
        f"  {name:{widths[0]}}  {value:>{widths[1]}}  {interval:{widths[2]}}"
        for name, value, interval in table.itertuples(index=False)
    ]
    if len(lines) > _FEW_LINES and 2 * len(lines[0]) + 2 <= SCREEN_WIDTH:
        half = -(-len(lines) // 2)
        lines = list(map("  ".join, zip_longest(lines[:half], lines[half:], fillvalue="")))
    if len(lines) > _MOST_LINES:
        print_sentences([f"--report gives intervals for the formula's {len(table)} numbers."])
    else:
        print(f"\n95% intervals{'. ' * bool(note)}{note}", *map(str.rstrip, lines), sep="\n")


def _digits(low: float, high: float) -> int:
    """Return the significant digits that show an interval's width to about two."""
    size = max(abs(low), abs(high))
    if not 0 < high - low < math.inf:
        return _DIGITS
    return min(max(math.floor(math.log10(size)) - math.floor(math.log10(high - low)) + 2, 3), 10)


def _shown(value: float, digits: int) -> str:
    return decimal(rounded(value, digits))


def _span(low: float, high: float) -> str:
    digits = _digits(low, high)
    return "" if math.isnan(low) else f"{_shown(low, digits)} to {_shown(high, digits)}"


def resample(estimator: Any, table: TrainingTable, count: int, jobs: int | None) -> Stability:
    """Refit on `count` resamples of the table, in up to `jobs` processes."""
    by_row = (table.roles[r].to_numpy() if r in table.roles else None for r in ("weight", "group"))
    jobs = min(jobs if jobs and jobs > 0 else cpu_count(), count)
    with (
        progress_bar("Resampling") as progress,
        reporting_progress(progress),
        closing(LocalWorkers(jobs)) as workers,
    ):
        run = workers.map if jobs > 1 else starmap
        return resampled(estimator, (table.X, table.y, *by_row), count, run)


def stability_sentences(stability: Stability) -> Iterator[str]:
    """Say how often the form and each column came back."""
    yield (
        f"Of {stability.n_resamples} refits on resampled rows, {stability.same_form:.0%} have the "
        f"same form, and {stability.same_exponents:.0%} the same exponents too."
    )
    used = stability.inputs[stability.inputs > 0].sort_values(ascending=False, kind="stable")
    if shares := [f"{name} {share:.0%}" for name, share in used[:_MOST_COLUMNS_NAMED].items()]:
        more = f", and {len(used) - len(shares)} more less often" * (len(used) > len(shares))
        yield f"They use {', '.join(shares)}{more}."
    yield "These rivals fit as well:" if len(stability.rivals) else "No rival fits as well."


def rival_formulas(stability: Stability) -> list[str]:
    """Return the commonest rivals, each with how often its form came."""
    rivals = stability.rivals[:_MOST_RIVALS_PRINTED]
    return [f"{rival.formula}   ({rival.share:.0%} of refits)" for rival in rivals.itertuples()]
