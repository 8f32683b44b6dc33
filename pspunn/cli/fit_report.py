"""The plots and the web page that ``pspunn fit`` writes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pspunn import __version__
from pspunn.cli import fit_intervals
from pspunn.cli.fit_files import check_output
from pspunn.cli.fit_results import FitResult
from pspunn.cli.messages import say
from pspunn.export.mathml import to_html
from pspunn.files import write_text
from pspunn.model.encoding import NumberColumn
from pspunn.report import diagnostics, two_classes
from pspunn.report.document import Heading, Picture, ReportTable
from pspunn.report.front import front_figure
from pspunn.report.page import Caution, Code, Markup, PagePart, page_html
from pspunn.report.scores import Scorecard
from pspunn.report.style import save_figure
from pspunn.text import listed, shown


def write_plots(result: FitResult, folder: Path, keep: tuple[Path, ...]) -> None:
    """Write the plots that apply into `folder`, but never over the files in `keep`."""
    pictures = [part for part in _sections(result) if isinstance(part, Picture)]
    if not pictures:
        say("There is nothing to plot: this method's only plot needs cross-validation.")
        return
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{picture.name}.png" for picture in pictures]
    with _one_warning_for_the_font():
        for name, picture in zip(names, pictures, strict=True):
            check_output(folder / name, *keep)
            save_figure(picture.draw(), folder / name)
    say(f"Wrote {', '.join(names)} in {folder}.")


def write_page(result: FitResult, command: str, path: Path) -> None:
    """Write the report of a fit that `command` made."""
    kind = "formula" if result.model.has_formula else "model"
    parts: list[PagePart] = [
        Heading(f"A {kind} for {result.model.target}", 1),
        *_sections(result),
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
    lacking = "The plots' font lacks some characters of the names."
    for message in {lacking if "Glyph" in str(w.message) else str(w.message) for w in caught}:
        warnings.warn(message, stacklevel=2)


def _sections(result: FitResult) -> Iterator[PagePart]:
    model, estimator = result.model, result.estimator
    yield Markup(to_html(model)) if model.has_formula else result.no_formula
    yield from result.usage(with_loss=not result.loss_note)
    yield from map(Caution, result.cautions)
    if model.used_columns:
        yield _ranges(result)
    if model.has_formula:
        yield from _how_sure(result)

    yield Heading("How well it predicts")
    if result.assessment is None:
        yield Caution("This fit was not cross-validated, so it has no scores on unseen rows.")
    else:
        card = result.assessment.card
        frame, title = result.score_table()
        note = "The model and its baselines were fitted and tested on the same folds."
        if "% error" in frame:
            note += " The % error is the mean size of an error, as a share of the actual value."
        yield ReportTable("scores", title, frame, note)
        yield from map(Caution, result.doubts())
        yield from _class_parts(card) if card.classes else [_residuals(card, model.target)]

    if model.front:
        yield Heading("Size against error")
        note = (
            "A star marks the saved formula, and --point chooses another. The errors are the "
            "search's own estimates: compare sizes by them, and quote the scores on unseen rows."
        )
        yield ReportTable("front", "The formulas that the search found", result.front(), note)
        caption = "The estimated error of each formula, against its size."
        front = estimator.front_.assign(error=[point.loss for point in model.front])
        yield Picture("front", caption, partial(front_figure, front, result.loss_name))
    if model.has_formula:
        yield Heading("The formula in detail")
        yield Code(estimator.formula())
        if estimator.exponents_.any():
            names = list(estimator.input_names_)
            draw = partial(diagnostics.exponents_figure, estimator.exponents_, names)
            yield Picture("exponents", "The exponent of each input in each unit.", draw)


def _how_sure(result: FitResult) -> Iterator[PagePart]:
    summary = result.estimator.summary()
    yield Heading("How sure it is")
    if summary["low"].notna().any():
        note = (
            "The intervals allow for uneven noise, for groups and for the columns that the search "
            "dropped, and take the kinds of term as given. An exponent's is that of its free "
            f"estimate. {fit_intervals.interval_note(summary)}"
        )
        table = fit_intervals.interval_table(summary)
        yield ReportTable("intervals", "The formula's numbers", table, note.strip())
    elif len(summary):
        yield fit_intervals.interval_note(summary)
    if result.stability:
        yield from fit_intervals.stability_sentences(result.stability)
        yield from map(Code, fit_intervals.rival_formulas(result.stability))
    if result.model.used_columns:
        table = result.table
        is_fitted = np.array(table.roles.get("weight", np.ones(len(table.y))) > 0)
        is_fitted[[row for row, _, _ in result.model.gross_values]] = False
        draw = partial(result.estimator.plot_effects, table.X[is_fitted], table.y[is_fitted])
        yield Picture("effects", "The prediction against each column that it uses.", draw)


def _ranges(result: FitResult) -> ReportTable:
    model, rows = result.model, []
    for column in (model.encoding.columns[i] for i in model.used_columns):
        if isinstance(column, NumberColumn):
            values = f"from {column.low:g} to {column.high:g} {column.unit}".strip()
        else:
            values = listed(column.levels, 12)
        rows.append({"column": column.name, "values": values})
    unused = [c.name for i, c in enumerate(model.encoding.columns) if i not in model.used_columns]
    note = f"It does not use {listed(unused, 12)}." if unused else ""
    return ReportTable("ranges", "The data that it was fitted on", pd.DataFrame(rows), note)


def _residuals(card: Scorecard, target: str) -> Picture:
    draw = partial(diagnostics.residuals_figure, card.actual, card.own, target)
    return Picture("residuals", "Each row, as predicted by a fit that never saw it.", draw)


def _class_parts(card: Scorecard) -> Iterator[PagePart]:
    labels = np.array(card.classes, dtype=object)
    yield Picture(
        "confusion",
        "How often each class was taken for each other, by fits that never saw the row.",
        partial(diagnostics.confusion_figure, labels[card.actual], labels[card.own.argmax(axis=1)]),
    )
    if len(labels) == 2 == len(np.unique(card.actual)):
        sought = shown(labels[two_classes.sought_class(card)])
        yield Heading("Choosing a threshold")
        yield ReportTable(
            "thresholds",
            f"Flagging each row whose probability of {sought} reaches a threshold",
            two_classes.thresholds_frame(card),
            f"Caught is the share of {sought} rows that are flagged, and false alarms that of the "
            f"other rows. Precision is the share of flagged rows that are {sought}.",
        )
        caption = "What every threshold would catch. The dashed line is guessing."
        yield Picture("roc", caption, partial(two_classes.roc_figure, card))
        caption = (
            "Rows in bins by their predicted probability. Where the probabilities are right, a "
            "bar of two standard errors usually reaches the dashed line."
        )
        yield Picture("calibration", caption, partial(two_classes.calibration_figure, card))
