"""The options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from pspunn.errors import InputError, Option
from pspunn.text import TO_ASCII


def _check_jobs(jobs: int | None) -> int | None:
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs must be at least 1, or -1 for every core. Got {jobs}.")
    return jobs


def one_target(targets: list[str]) -> str:
    """Return the column that ``--target`` names. Repeating the option must not lose a column."""
    if len(set(targets)) > 1:
        first, every = Option("target", targets[0]), Option("replicates", ",".join(targets))
        raise InputError(
            "A formula has one target. Fit each in turn, or, if these columns are replicates of "
            f"one measurement, pass {first.as_flag()} {every.as_flag()}."
        )
    return targets[0]


def read_number(text: str) -> float:
    """Read a number such as ``0.5``, ``0,5`` or ``2/3``. Other text raises ValueError."""
    above, slash, below = text.translate(TO_ASCII).replace(",", ".").partition("/")
    if slash and not float(below):
        raise ValueError(text)
    if not math.isfinite(value := float(above) / (float(below) if slash else 1)):
        raise ValueError(text)
    return value


def read_range(text: str) -> tuple[float | None, float | None]:
    """Read ``LOW:HIGH``, of which either may be left out. Other text raises ValueError."""
    ends = [end.strip() for end in text.split(":")]
    low, high = (None if end.lstrip("+-") in ("", "inf") else read_number(end) for end in ends)
    if low is not None and high is not None and low > high:
        raise ValueError(text)
    return low, high


def panel_option(panel: str, metavar: str, text: str, *flags: str, **more: Any) -> Any:
    """Return an option that ``--help`` lists under the heading `panel`."""
    return typer.Option(
        *flags, metavar=metavar, help=text, rich_help_panel=panel, show_default=False, **more
    )


def _column_option(flag: str, text: str) -> Any:
    return panel_option("Columns", "NAMES", text, flag)


def _file_option(flag: str, metavar: str, text: str) -> Any:
    return panel_option("Reading the file", metavar, text, flag)


DataArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A table: CSV, TSV, space-separated, xlsx, Parquet, ARFF or KEEL."
    ),
]
ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file, as written by pspunn fit.")
]
OutFileOption = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Write to this file, not to stdout.")
]
TargetOption = Annotated[
    list[str],
    typer.Option(
        "--target",
        metavar="COLUMN",
        help="The column to predict: its name, its position from 1, or 'last'.",
    ),
]
TaskOption = Annotated[
    str | None,
    typer.Option(
        "--task",
        metavar="TASK",
        help="'classification' or 'regression'. By default the target's values decide.",
    ),
]
JobsOption = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        metavar="N",
        callback=_check_jobs,
        help="How many fits run at once. The default, or -1, is every core.",
    ),
]
ColumnsOption = Annotated[
    list[str] | None,
    _column_option("--columns", "Use only these columns: names or positions, with commas between."),
]
ReplicatesOption = Annotated[
    list[str] | None,
    _column_option("--replicates", "Columns that repeat the target's measurement, side by side."),
]
SigmaOption = Annotated[
    str | None,
    panel_option("The fit", "COLUMN", "The standard error of each row's target.", "--sigma"),
]
DropOption = Annotated[list[str] | None, _column_option("--drop", "Leave these columns out.")]
TextOption = Annotated[
    list[str] | None,
    _column_option("--text", "Read these columns as categories, exactly as written."),
]
NumberOption = Annotated[
    list[str] | None,
    _column_option("--number", "Use these columns as numbers, though they hold codes or dates."),
]
EncodingOption = Annotated[
    str | None,
    _file_option("--encoding", "NAME", "Such as cp1252 or utf-16. The default is UTF-8."),
]
SeparatorOption = Annotated[
    str | None,
    _file_option("--separator", "CHAR", "What stands between cells: a character, tab or space."),
]
DecimalOption = Annotated[
    str | None, _file_option("--decimal", "CHAR", "The decimal mark: '.' or ','.")
]
HeaderOption = Annotated[
    int | None,
    _file_option("--header", "ROW", "The row that holds the column names, or 0 if none does."),
]
SheetOption = Annotated[
    str | None, _file_option("--sheet", "NAME", "A workbook's sheet: its name or position from 1.")
]
SkipRowsOption = Annotated[
    list[str] | None,
    _file_option("--skip-rows", "ROWS", "Leave out these rows of the file, such as 3,10-12,50-."),
]
MissingOption = Annotated[
    list[str] | None,
    _file_option("--missing", "TEXT", "A word or a number that marks a missing value."),
]
DateOrderOption = Annotated[
    str | None,
    _file_option("--date-order", "ORDER", "'dmy' or 'mdy', for dates such as 01/02/2024."),
]
BelowLimitOption = Annotated[
    str | None,
    _file_option(
        "--below-limit",
        "AS",
        "Read a cell such as <0.05 as 'half' of it, 'limit', 'zero' or 'gap'.",
    ),
]
