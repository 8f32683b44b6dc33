"""``pspunn predict``."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pspunn.cli import fit_options as reading
from pspunn.cli.fit_files import check_output
from pspunn.cli.messages import in_the_commands_words, say
from pspunn.cli.outputs import table_writer
from pspunn.errors import InputError, suggestion
from pspunn.text import match_key, row_list, shown

if TYPE_CHECKING:
    import pandas as pd

    from pspunn.arrays import Floats
    from pspunn.data.matching import PredictionTable
    from pspunn.data.table import ReadOptions
    from pspunn.model.fitted import Model

_LEVEL_OF_A_SOLUTION = 0.95


def predict(
    model: reading.ModelArgument,
    data: reading.DataArgument,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write to this .csv, .tsv, .xlsx or .parquet file, not to stdout."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Copy these columns, such as an ID, to the output."),
    ] = None,
    interval: Annotated[
        str | None,
        typer.Option(
            metavar="LEVEL", help="Add the ends of a prediction interval, such as 0.9 or 90%."
        ),
    ] = None,
    solve: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Work backwards: find the value of this input that gives each row's target.",
        ),
    ] = None,
    between: Annotated[
        str | None,
        typer.Option(
            metavar="LOW:HIGH", help="With --solve, look only in this range, such as 0:2.5."
        ),
    ] = None,
    replicates: reading.ReplicatesOption = None,
    encoding: reading.EncodingOption = None,
    separator: reading.SeparatorOption = None,
    decimal: reading.DecimalOption = None,
    header: reading.HeaderOption = None,
    sheet: reading.SheetOption = None,
    below_limit: reading.BelowLimitOption = None,
    skip_rows: reading.SkipRowsOption = None,
    missing: reading.MissingOption = None,
    date_order: reading.DateOrderOption = None,
) -> None:
    """Write a prediction for each row of a table, or with --solve the input that gives it."""
    level = None if interval is None else _level(interval)
    span = None if between is None else _span(between, solve)
    if replicates and solve is None:
        raise InputError("--replicates needs --solve.")
    if out is not None:
        check_output(out, model, data)
    write = table_writer(out)

    from pspunn.data.table import ReadOptions
    from pspunn.modelfile import read_model

    fitted = read_model(model).model
    options = ReadOptions(
        encoding, separator, decimal, header, sheet, below_limit, skip_rows, missing, date_order
    )
    if solve is None:
        table = read_new_rows(fitted, data, options, keep=keep or ())
        with in_the_commands_words(table.row_label):
            answers = _predictions(fitted, table.X, level)
    else:
        unknown = _column_to_solve_for(fitted, solve)
        needed = [i for i in fitted.used_columns if fitted.encoding.columns[i].name != unknown]
        truth = {"target": fitted.target, "replicates": replicates or ()}
        table = read_new_rows(fitted, data, options, needed, keep=keep or (), **truth)
        table, readings = table.side_by_side()
        with in_the_commands_words(table.row_label):
            answers = _solutions(
                fitted, unknown, table, readings, level or _LEVEL_OF_A_SOLUTION, span
            )
    if taken := [name for name in table.kept if name in answers]:
        raise InputError(f"--keep {taken[0]}: the output has its own column of that name.")
    write(table.kept.join(answers))


def read_new_rows(
    model: "Model[Any]",
    data: Path,
    options: "ReadOptions",
    needed: list[int] | None = None,
    **more: Any,
) -> "PredictionTable":
    """Read the columns that `model` uses, or those that are `needed`, and say what was assumed."""
    from pspunn.data.matching import load_prediction_table

    needed = model.used_columns if needed is None else needed
    table = load_prediction_table(
        data, model.encoding, model.named_columns, options, needed=needed, **more
    )
    for note in table.notes:
        say(note)
    return table


def _span(text: str, solve: str | None) -> tuple[float, float]:
    if solve is None:
        raise InputError("--between needs --solve.")
    with suppress(ValueError):
        low, high = reading.read_range(text)
        if low is not None and high is not None and low < high:
            return low, high
    raise InputError(f"--between takes LOW:HIGH, such as 0:2.5. Got {text!r}.")


def _column_to_solve_for(model: "Model[Any]", reference: str) -> str:
    if model.labels or not model.has_formula:
        raise InputError("--solve needs a formula for a number, and this model predicts classes.")
    names = [model.encoding.columns[i].name for i in model.used_columns]
    alike = [name for name in names if match_key(name) == match_key(reference)]
    if reference not in names and len(alike) != 1:
        raise InputError(
            f"--solve: the formula has no input {shown(reference)}. {suggestion(reference, names)}"
        )
    return reference if reference in names else alike[0]


def _solutions(
    model: "Model[Any]",
    column: str,
    table: "PredictionTable",
    readings: "Floats",
    level: float,
    span: tuple[float, float] | None,
) -> "pd.DataFrame":
    import numpy as np

    from pspunn.uncertainty.solving import solutions

    is_given = ~np.isnan(readings).all(axis=1)
    if not is_given.any():
        raise InputError(f"--solve needs values of {shown(model.target)}, and there are none.")
    found = solutions(model, column, readings[is_given], table.X[is_given], level, span)
    found = found.set_axis(table.X.index[is_given]).reindex(table.X.index)
    found["note"] = found["note"].where(is_given, f"no value of {model.target}")
    if (is_open := found["estimate"].isna().to_numpy()).any():
        say(
            f"Warning: There is no single value of {shown(column)} for "
            f"{row_list(table.rows[is_open].tolist())}. The column 'note' says why. Where there "
            "are several, --between chooses."
        )
    return found


def _level(text: str) -> float:
    """Read 0.9, 90% or 90. A small bare number could be a share or a percentage."""
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = 0.0
    level = number / 100 if "%" in text or number >= 50 else number
    if not 0 < level < 1:
        raise InputError(f"--interval takes a level such as 0.9 or 90%. Got {text!r}.")
    return level


def _predictions(model: "Model[Any]", X: "pd.DataFrame", level: float | None) -> "pd.DataFrame":
    import pandas as pd

    from pspunn.model.intervals import predict_with_interval

    if level is not None:
        columns = ["prediction", "low", "high"]
        return pd.DataFrame(predict_with_interval(model, X, level), columns=columns)
    if model.classes is None:
        return pd.DataFrame({"prediction": model.predict(X)})
    probabilities = model.predict_proba(X)
    labels = pd.Index([str(label) for label in pd.Series(model.classes)], dtype=object)
    frame = pd.DataFrame(probabilities, columns=labels, copy=False).add_prefix("probability_")
    frame.insert(0, "prediction", labels[probabilities.argmax(axis=1)])
    return frame
