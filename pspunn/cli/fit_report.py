"""The plots and the web page that ``pspunn fit`` writes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pspunn import __version__
from pspunn.cli.fit_constants import rival_formulas, stability_sentences
from pspunn.cli.fit_files import check_output
from pspunn.cli.fit_results import FitResult, equations, outlier_rows
from pspunn.cli.messages import say
from pspunn.export.constants import LEVEL
from pspunn.export.mathml import to_html
from pspunn.files import write_text
from pspunn.report import diagnostics, two_classes
from pspunn.report.document import Heading, Picture, ReportTable
from pspunn.report.effects import effects_figure
from pspunn.report.front import front_figure
from pspunn.report.page import Caution, Code, Markup, PagePart, page_html
from pspunn.report.scores import Scorecard
from pspunn.report.style import save_figure
from pspunn.text import counted, listed, shown

_MEASURES = {
    "RMSE": "RMSE is the root mean squared error, and MAE the mean absolute error.",
    "% error": "The % error is the mean absolute error as a share of the actual value.",
    "log RMSE": "The log RMSE is that of natural logarithms: 0.05 is about 5%.",
    "AUC": "AUC is the area under the ROC curve: 0.5 is guessing, and 1 is perfect.",
}


def write_plots(
    result: FitResult, positive: str | None, folder: Path, keep: tuple[Path, ...]
) -> None:
    """Write the plots that apply into `folder`, but never over the files in `keep`."""
    pictures = [part for part in _sections(result, positive) if isinstance(part, Picture)]
    if not pictures:
        say("There is nothing to plot without cross-validation. Leave out --folds 0.")
        return
    folder.mkdir(parents=True, exist_ok=True)
    with _one_warning_for_the_font():
        for picture in pictures:
            figure = picture.draw()
            for path in (folder / f"{picture.name}.{ending}" for ending in ("png", "pdf")):
                check_output(path, *keep)
                save_figure(figure, path)
    say(f"Wrote {', '.join(picture.name for picture in pictures)} in {folder}, as PNG and PDF.")


def write_page(result: FitResult, positive: str | None, command: str, path: Path) -> None:
    """Write the report of a fit that `command` made."""
    kind = "formula" if result.model.has_formula else "model"
    parts: list[PagePart] = [
        Heading(f"A {kind} for {result.model.target}", 1),
        *_sections(result, positive),
        Heading("What was read"),
        *result.table.notes,
        Heading("How this was made"),
        f"By pspunn {__version__}, with this command:",
        Code(command),
    ]
    with _one_warning_for_the_font():
        write_text(path, page_html(parts))
    say(f"Wrote the report as {path}.")


@contextmanager
def _one_warning_for_the_font() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        yield
    # matplotlib warns once for each character that its font lacks.
    lacking = "The plots' font lacks some characters, which show as boxes. Rename those columns."
    for message in {lacking if "Glyph" in str(w.message) else str(w.message) for w in caught}:
        warnings.warn(message, stacklevel=2)


def _sections(result: FitResult, positive: str | None) -> Iterator[PagePart]:
    model = result.model
    yield Markup(to_html(model, names=result.is_own)) if model.has_formula else result.no_formula
    yield from map(Caution, result.cautions)
    if model.has_formula and model.used_columns:
        yield _effects(result)
    yield result.no_intervals
    yield from _constants(result)
    yield from _scores(result, positive)
    yield Heading("Where it applies")
    yield from _ranges(result)
    yield from result.on_the_fit()
    if len(model.front) > 1:
        yield Heading("Shorter and longer formulas")
        note = (
            "A star marks the saved formula, and --point keeps another. The errors are the "
            "search's own estimates: compare sizes by them, and quote the held-out scores."
        )
        yield ReportTable(
            "front", f"The Pareto front, by {result.error_name}", result.front(), note
        )
        front = result.estimator.front_.assign(error=[point.loss for point in model.front])
        caption = "The estimated error of each formula, against its size."
        yield Picture("front", caption, partial(front_figure, front, result.error_name))
    if model.has_formula:
        yield Heading("To copy")
        yield Code(result.estimator.formula())
        yield "In LaTeX:"
        yield Code(result.estimator.formula("latex"))


def _effects(result: FitResult) -> Picture:
    table, model = result.table, result.model
    is_fitted = np.array(table.roles.get("weight", np.ones(len(table.y))) > 0)
    is_fitted[outlier_rows(result.estimator)] = False
    caption = "The formula's prediction, and the rows that it was fitted to."
    if n_hidden := len(outlier_rows(result.estimator)):
        caption += f" Not drawn: {counted(n_hidden, 'outlier')}."
    table = table.take(np.flatnonzero(is_fitted))
    y = None if model.labels else table.y.to_numpy()
    sigma = None if table.sigma is None else table.sigma.to_numpy()
    return Picture("effects", caption, partial(effects_figure, model, table.X, y, LEVEL, sigma))


def _constants(result: FitResult) -> Iterator[PagePart]:
    if len(result.constants) or result.stability:
        yield Heading("Constants")
    if len(result.constants):
        if not result.is_own:
            paragraphs = to_html(result.model, names=True).splitlines()
            yield Markup("\n".join(each for each in paragraphs if 'class="equation"' in each))
        # A column of notes would not fit a telephone.
        frame, notes = result.constants, ["The intervals hold if the formula has the right form."]
        if "note" in frame:
            marks = {
                note: f"({i})" for i, note in enumerate(filter(None, frame["note"].unique()), 1)
            }
            notes += [f"{mark} {note[0].upper()}{note[1:]}." for note, mark in marks.items()]
            frame = frame.assign(note=frame["note"].map(marks).fillna(""))
        yield ReportTable("constants", "Estimates", frame, " ".join(notes))
    if len(result.derived):
        yield ReportTable("derived", "Derived from the constants", result.derived)
    yield from result.statistics()
    if result.stability:
        yield from stability_sentences(result.stability)
        yield from map(Code, rival_formulas(result.stability))


def _scores(result: FitResult, positive: str | None) -> Iterator[PagePart]:
    yield Heading("How well it predicts")
    if (verdict := result.verdict) is None:
        yield Caution("This fit was not cross-validated, so it has no held-out score.")
        return
    frame, title = result.score_table()
    notes = ["Each row was predicted by fits that never saw it. All models had the same folds."]
    notes += [_MEASURES[name] for name in frame if name in _MEASURES]
    yield ReportTable("scores", title, frame, " ".join(notes))
    yield from map(Caution, verdict.cautions())
    if result.found:
        comparison, is_better = verdict.on_the_search()
        yield Caution(comparison) if is_better else f"{comparison} It found:"
        yield Code(equations(result.found))
    card = verdict.assessment.card
    if card.classes:
        yield from _class_parts(card, positive)
    else:
        name = diagnostics.with_unit(result.model.target, result.model.encoding.target_unit)
        draw = partial(diagnostics.residuals_figure, card.actual, card.own, name)
        caption = "Each row, as predicted by a fit that never saw it. A pattern on the right "
        yield Picture("residuals", f"{caption}means that the formula misses something.", draw)


def _ranges(result: FitResult) -> Iterator[PagePart]:
    ranges = result.ranges(most_levels=30)
    unused = [c.name for c in result.model.encoding.columns if c.name not in ranges]
    note = f"It does not use {listed(unused, 12)}." if unused else ""
    if ranges:
        frame = pd.DataFrame(ranges.items(), columns=["column", "values"])
        title = f"The range of the {counted(len(result.table.y), 'row')} that it was fitted on"
        yield ReportTable("ranges", title, frame, note)
    else:
        yield "It is a constant, and uses none of the columns."
    if doubt := result.doubt():
        yield Caution(doubt)


def _class_parts(card: Scorecard, positive: str | None) -> Iterator[PagePart]:
    labels = np.array(card.classes, dtype=object)
    yield Picture(
        "confusion",
        "How often each class was taken for each other, by fits that never saw the row.",
        partial(diagnostics.confusion_figure, labels[card.actual], labels[card.own.argmax(axis=1)]),
    )
    if len(labels) == 2 == len(np.unique(card.actual)):
        # The formula gives the probability of the second class.
        k = 1 if positive is None else card.classes.index(positive)
        name = shown(labels[k])
        yield Heading("Choosing a threshold")
        yield ReportTable(
            "thresholds",
            f"Flagging each row whose probability of {name} reaches a threshold",
            two_classes.thresholds_frame(card, k),
            f"Caught (sensitivity) is the share of {name} rows that are flagged, and false alarms "
            "(1 minus specificity) that of the other rows. Precision is the share of flagged rows "
            f"that are {name}. --positive names the class to catch.",
        )
        caption = "What every threshold would catch. The dashed line is guessing."
        yield Picture("roc", caption, partial(two_classes.roc_figure, card, k))
        caption = (
            "Rows in bins by their predicted probability. Where the probabilities are right, a "
            "bar of two standard errors usually reaches the dashed line."
        )
        yield Picture("calibration", caption, partial(two_classes.calibration_figure, card, k))
