"""``pspunn fit``."""

import shlex
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pspunn.cli import fit_options as reading
from pspunn.cli.fit_files import check_output, check_output_folder
from pspunn.cli.messages import progress_bar, say
from pspunn.errors import InputError, suggestion
from pspunn.export.formats import FORMAT_OF_SUFFIX
from pspunn.methods import METHODS

if TYPE_CHECKING:
    from pspunn.data.training import TrainingTable
    from pspunn.evaluation.assessment import Assessment, Recipe
    from pspunn.model.fitted import Model

_DEFAULT_OUT = Path("model.json")
_MANY_ROWS = 10_000
_SECONDS_TO_START_WORKERS = 4
_CHOICES = {
    "loss": ("auto", "squared", "relative", "poisson"),
    "factors": ("auto", "powers"),
    "gross_values": ("exclude", "keep"),
}

_output = partial(reading.panel_option, "Output")
_fitting = partial(reading.panel_option, "The fit")
_size = partial(reading.panel_option, "The formula's size")
_knowledge = partial(reading.panel_option, "What you know (repeat an option for each column)")
_scores = partial(reading.panel_option, "Scores on unseen rows")


def fit(
    context: typer.Context,
    data: reading.DataArgument,
    target: reading.TargetOption,
    task: reading.TaskOption = None,
    out: Annotated[
        Path | None, _output("FILE", f"Where to save the model. The default is {_DEFAULT_OUT}.")
    ] = None,
    report: Annotated[
        Path | None, _output("FILE", "Write a web page (.html) with the formula, scores and plots.")
    ] = None,
    plots: Annotated[Path | None, _output("DIR", "Write plots into this folder.")] = None,
    resamples: Annotated[
        int | None,
        _output(
            "N",
            "Refit on N resamples, such as 50, to see what comes back and what rivals it.",
            min=2,
        ),
    ] = None,
    loss: Annotated[
        str | None,
        _fitting(
            "NAME",
            "'squared' error, 'relative' error, or 'poisson' for counts. The default, 'auto', "
            "chooses between the first two.",
        ),
    ] = None,
    weight: Annotated[str | None, _fitting("COLUMN", "How much each row counts.")] = None,
    class_weight: Annotated[
        list[str] | None, _fitting("WEIGHTS", "'balanced', or LABEL=WEIGHT, such as yes=5.")
    ] = None,
    gross_values: Annotated[
        str | None, _fitting("ACTION", "'keep' counts a value that looks like a slip.")
    ] = None,
    method: Annotated[
        str, _fitting("NAME", f"One of {', '.join(METHODS)}. The last is the default.")
    ] = "product-unit",
    seed: Annotated[
        int, _fitting("N", "One seed gives one result. The default is 0.", min=0, max=2**32 - 1)
    ] = 0,
    time_limit: Annotated[
        float | None, _fitting("SECONDS", "End each fit's search after so long.")
    ] = None,
    max_hidden: Annotated[int | None, _size("N", "The most units in the model.", min=1)] = None,
    max_exponents: Annotated[
        int | None, _size("N", "The most exponents in the formula.", min=1)
    ] = None,
    point: Annotated[
        int | None, _size("N", "Keep this point of the size-against-error table.", min=0)
    ] = None,
    factors: Annotated[
        str | None, _size("KIND", "'powers' allows only plain powers of the columns.")
    ] = None,
    fixed: Annotated[
        list[str] | None,
        _knowledge("COLUMN=POWER", "The prediction is proportional to this power of the column."),
    ] = None,
    monotonic: Annotated[
        list[str] | None,
        _knowledge("COLUMN=up|down", "The prediction never falls, or never rises, with it."),
    ] = None,
    units: Annotated[
        list[str] | None, _knowledge("COLUMN=UNIT", "A column's unit, such as load=kN.")
    ] = None,
    target_unit: Annotated[str | None, _knowledge("UNIT", "The target's unit.")] = None,
    folds: Annotated[
        int | None,
        _scores("N", "Cross-validation folds: 5, or 3 for a large table. 0 skips it.", min=0),
    ] = None,
    group: Annotated[
        str | None, _scores("COLUMN", "Leave out together the rows of one subject, batch or site.")
    ] = None,
    time_column: Annotated[
        str | None, _scores("COLUMN", "Test on later rows than those fitted.", "--time")
    ] = None,
    jobs: reading.JobsOption = None,
    replicates: reading.ReplicatesOption = None,
    columns: reading.ColumnsOption = None,
    drop: reading.DropOption = None,
    text: reading.TextOption = None,
    number: reading.NumberOption = None,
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
    """Find a formula that predicts one column of a table from the others."""
    method = method.strip().lower()
    _check_options(method, time_limit, folds)
    options = {
        "max_hidden": max_hidden,
        "max_exponents": max_exponents,
        "time_limit": time_limit,
        "class_weight": class_weight,
        "fixed": fixed,
        "monotonic": monotonic,
        "units": units,
        "target_unit": target_unit,
        **_chosen(loss=loss, factors=factors, gross_values=gross_values),
    }
    _check_outputs(data, out or _DEFAULT_OUT, report, plots)

    from pspunn.cli.fit_intervals import resample
    from pspunn.cli.fit_parameters import in_options, recipe_for
    from pspunn.cli.fit_results import FitResult, print_results, reworded, with_note_on_repeats
    from pspunn.data.table import ReadOptions
    from pspunn.data.training import load_training_table
    from pspunn.estimators.base import keep_model, model_of
    from pspunn.modelfile import save_model

    out = out or _default_out()
    # Few distinct counts would otherwise be taken for classes.
    implied = "regression" if loss or fixed or target_unit else None
    table = load_training_table(
        data,
        reading.one_target(target),
        replicates=replicates or (),
        task=task.strip().lower() if task else implied,
        columns=columns,
        drop=drop or (),
        text=text or (),
        number=number or (),
        roles={"group": group, "time": time_column, "weight": weight},
        options=ReadOptions(
            encoding, separator, decimal, header, sheet, below_limit, skip_rows, missing, date_order
        ),
    )
    table = with_note_on_repeats(table)
    for note in table.notes:
        say(note)
    recipe = recipe_for(table, method, seed, options, point)
    if resamples and not hasattr(recipe.estimator(), "resample"):
        raise InputError(f"--resamples does not apply to the method {method!r}.")

    started = time.monotonic()
    with progress_bar("Fitting") as progress, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            estimator = recipe.fit(table, progress)
        except InputError as error:
            raise InputError(in_options(error, table)) from error
    seconds = time.monotonic() - started
    if point is not None:
        recipe = _at_point(recipe, estimator, point)
    model = model_of(estimator)
    as_written = model.encoding.as_written(table.written, model.target)
    keep_model(estimator, replace(model, encoding=as_written))
    cautions = reworded(caught, table, estimator)
    for caution in cautions:
        say(f"Warning: {caution}")
    save_model(estimator, out)
    say(f"Saved the model as {out}.")

    assessment = _cross_validate(recipe, table, model_of(estimator), folds, jobs, seconds)
    stability = resample(estimator, table, resamples, jobs) if resamples else None
    result = FitResult(table, recipe, estimator, cautions, assessment, stability)
    try:
        # Files come first: whoever reads stdout may close it early.
        if report or plots:
            from pspunn.cli import fit_report  # matplotlib is slow to import

            if report:
                fit_report.write_page(result, shlex.join(["pspunn", *context.obj]), report)
            if plots:
                fit_report.write_plots(result, plots, keep=(data, out, report or out))
    finally:  # the scores are stored nowhere, so a full disk must not cost them
        print_results(result)


def _check_options(method: str, time_limit: float | None, folds: int | None) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. {suggestion(method, METHODS)}")
    if time_limit is not None and not 0 < time_limit < float("inf"):
        raise InputError("--time-limit must be a positive number of seconds.")
    if folds == 1:
        raise InputError("--folds must be at least 2, or 0 to skip cross-validation.")


def _chosen(**words: str | None) -> dict[str, str]:
    chosen = {name: word.strip().lower() for name, word in words.items() if word is not None}
    for name, word in chosen.items():
        if word not in _CHOICES[name]:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} cannot be {word!r}. {suggestion(word, _CHOICES[name])}")
    return chosen


def _check_outputs(data: Path, out: Path, report: Path | None, plots: Path | None) -> None:
    check_output(out, data)
    if out.suffix.lower() in FORMAT_OF_SUFFIX:
        raise InputError(
            f"Cannot write {out}: --out names the model, which is JSON. "
            f"Afterwards, run: pspunn export {_DEFAULT_OUT} --out {shlex.quote(str(out))}"
        )
    if report is not None:
        check_output(report, data)
        if report.suffix.lower() not in (".html", ".htm", ""):
            raise InputError(f"Cannot write {report}: a report is a web page. End it with .html.")
        if report.resolve() == out.resolve():
            raise InputError(f"The model and the report cannot both be {report}.")
    if plots is not None:
        check_output_folder(plots)


def _default_out() -> Path:
    """Return the default model file, unless a file of another kind has that name."""
    from pspunn.modelfile import read_model

    if _DEFAULT_OUT.exists():
        try:
            read_model(_DEFAULT_OUT)
        except InputError as error:
            raise InputError(
                f"{_DEFAULT_OUT} exists and is not a model that pspunn can open. "
                "Name the file to write with --out."
            ) from error
    return _DEFAULT_OUT


def _at_point(recipe: "Recipe", estimator: Any, point: int) -> "Recipe":
    """Select `point`, and return the recipe that gives a fold a formula of that size."""
    front = estimator.front_
    if point >= len(front):
        raise InputError(f"--point {point}: the points run from 0 to {len(front) - 1}.")
    estimator.select(point)
    return replace(recipe, size=int(front["n_exponents"][point]))


def _cross_validate(
    recipe: "Recipe",
    table: "TrainingTable",
    saved: "Model[Any]",
    folds: int | None,
    jobs: int | None,
    seconds: float,
) -> "Assessment | None":
    from joblib import cpu_count

    from pspunn.evaluation.assessment import cross_validate

    if folds == 0:
        return None
    folds = folds or (3 if len(table.y) > _MANY_ROWS else 5)
    if jobs is None and seconds * folds < _SECONDS_TO_START_WORKERS:
        jobs = 1
    jobs = jobs if jobs and jobs > 0 else cpu_count()
    with progress_bar("Cross-validating") as progress:
        return cross_validate(recipe, table, saved, folds, jobs, progress)
