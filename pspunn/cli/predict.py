"""``pspunn predict``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pspunn.cli import fit_options as reading
from pspunn.cli.fit_files import check_output
from pspunn.cli.messages import say
from pspunn.cli.outputs import table_writer
from pspunn.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from pspunn.data.matching import PredictionTable
    from pspunn.data.table import ReadOptions
    from pspunn.model.fitted import Model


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
    """Write a prediction for each row of a table."""
    level = None if interval is None else _level(interval)
    if out is not None:
        check_output(out, model, data)
    write = table_writer(out)

    from pspunn.data.table import ReadOptions
    from pspunn.modelfile import read_model

    fitted = read_model(model).model
    options = ReadOptions(
        encoding, separator, decimal, header, sheet, below_limit, skip_rows, missing, date_order
    )
    table = read_new_rows(fitted, data, options, keep=keep or ())
    predictions = _predictions(fitted, table.X, level)
    if taken := [name for name in table.kept if name in predictions]:
        raise InputError(f"--keep {taken[0]}: the output has its own column of that name.")
    write(table.kept.join(predictions))


def read_new_rows(
    model: "Model[Any]", data: Path, options: "ReadOptions", **more: Any
) -> "PredictionTable":
    """Read the columns that `model` uses, and say what was assumed."""
    from pspunn.data.matching import load_prediction_table

    table = load_prediction_table(
        data, model.encoding, model.named_columns, options, needed=model.used_columns, **more
    )
    for note in table.notes:
        say(note)
    return table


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
