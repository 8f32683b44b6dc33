"""``pspunn fit``."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pspunn.cli import fit_options as reading
from pspunn.cli.fit_files import check_output, check_output_folder
from pspunn.cli.messages import progress_bar, say
from pspunn.errors import InputError, suggestion
from pspunn.methods import METHODS

if TYPE_CHECKING:
    from pspunn.data.training import TrainingTable
    from pspunn.study.assessment import Assessment, Recipe

_DEFAULT_OUT = Path("model.json")
_MANY_ROWS = 10_000
_SECONDS_TO_START_WORKERS = 4


def _option(metavar: str, text: str, **bounds: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False, **bounds)


def fit(
    data: reading.DataArgument,
    target: reading.TargetOption,
    out: Annotated[
        Path | None, _option("FILE", f"Where to save the model. The default is {_DEFAULT_OUT}.")
    ] = None,
    task: reading.TaskOption = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")
    ] = "product-unit",
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="One seed gives one result.")
    ] = 0,
    max_hidden: Annotated[int | None, _option("N", "The most units in the model.", min=1)] = None,
    max_exponents: Annotated[
        int | None, _option("N", "The most exponents in the formula.", min=1)
    ] = None,
    point: Annotated[
        int | None, _option("N", "Keep this row of the size-against-error table.", min=0)
    ] = None,
    time_limit: Annotated[
        float | None, _option("SECONDS", "End each fit's search after so long.")
    ] = None,
    folds: Annotated[
        int | None,
        _option("N", "Cross-validation folds: 5, or 3 for a large table. 0 skips it.", min=0),
    ] = None,
    jobs: reading.JobsOption = None,
    plots: Annotated[Path | None, _option("DIR", "Write plots into this folder.")] = None,
    columns: reading.ColumnsOption = None,
    drop: reading.DropOption = None,
    text: reading.TextOption = None,
    number: reading.NumberOption = None,
    encoding: reading.EncodingOption = None,
    separator: reading.SeparatorOption = None,
    decimal: reading.DecimalOption = None,
    header: reading.HeaderOption = None,
    sheet: reading.SheetOption = None,
) -> None:
    """Find a formula that predicts one column of a table from the others."""
    method = method.strip().lower()
    _check_options(method, time_limit, folds)
    check_output(out or _DEFAULT_OUT, data)
    if plots is not None:
        check_output_folder(plots)

    from pspunn.cli.fit_results import print_results, write_plots
    from pspunn.data.reading import ReadOptions
    from pspunn.data.training import load_training_table
    from pspunn.estimators.base import keep_model, model_of
    from pspunn.modelfile import save_model

    out = out or _default_out()
    table = load_training_table(
        data,
        target,
        task=task and task.strip().lower(),
        columns=columns,
        drop=drop or (),
        text=text or (),
        number=number or (),
        options=ReadOptions(encoding, separator, decimal, header, sheet),
    )
    for note in table.notes:
        say(note)
    caps = {"max_hidden": max_hidden, "max_exponents": max_exponents, "time_limit": time_limit}
    recipe = _recipe(method, table.task, seed, caps, point)

    started = time.monotonic()
    with progress_bar("Fitting") as progress:
        model = recipe.fit(table.X, table.y, progress)
    seconds = time.monotonic() - started
    if point is not None:
        if point >= len(model.front_):
            raise InputError(f"--point {point}: the points run from 0 to {len(model.front_) - 1}.")
        model.select(point)
        recipe = replace(recipe, size=int(model.front_["n_exponents"][point]))
    keep_model(model, model_of(model).with_units(table.units))
    save_model(model, out)
    say(f"Saved the model as {out}.")

    assessment = _cross_validate(recipe, table, folds, jobs, seconds)
    try:
        # Files come first: whoever reads stdout may close it early.
        if plots is not None:
            write_plots(model, assessment, str(table.y.name), plots, keep=(data, out))
    finally:  # the scores are stored nowhere, so a full disk must not cost them
        print_results(model, METHODS[method].label, assessment)


def _check_options(method: str, time_limit: float | None, folds: int | None) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. {suggestion(method, METHODS)}")
    if time_limit is not None and not 0 < time_limit < float("inf"):
        raise InputError("--time-limit must be a positive number of seconds.")
    if folds == 1:
        raise InputError("--folds must be at least 2, or 0 to skip cross-validation.")


def _default_out() -> Path:
    """Return the default model file, unless a file of another kind has that name."""
    from pspunn.modelfile import load_model

    if _DEFAULT_OUT.exists():
        try:
            load_model(_DEFAULT_OUT)
        except InputError as error:
            raise InputError(
                f"{_DEFAULT_OUT} exists and is not a model that pspunn can open. "
                "Name the file to write with --out."
            ) from error
    return _DEFAULT_OUT


def _recipe(method: str, task: str, seed: int, caps: dict[str, Any], point: int | None) -> "Recipe":
    """Turn the options into parameters, and refuse those that the method lacks."""
    from pspunn.study.assessment import Recipe

    if task not in METHODS[method].estimators:
        raise InputError(
            f"The method {method!r} cannot do {task}. Leave out --method, or pass another --task."
        )
    estimator = Recipe(method, task, seed).estimator()
    known = estimator.get_params()
    params = {name: value for name, value in caps.items() if value is not None}
    if "max_hidden" in params and "n_hidden" in known:
        params["n_hidden"] = params.pop("max_hidden")
    lacking = [name for name in params if name not in known]
    if point is not None and not hasattr(estimator, "select"):
        lacking.append("point")
    if lacking:
        flag = "--" + lacking[0].replace("_", "-")
        raise InputError(f"{flag} does not apply to the method {method!r}.")
    return Recipe(method, task, seed, params)


def _cross_validate(
    recipe: "Recipe", table: "TrainingTable", folds: int | None, jobs: int | None, seconds: float
) -> "Assessment | None":
    from joblib import cpu_count

    from pspunn.study.assessment import cross_validate

    if folds == 0:
        return None
    folds = folds or (3 if len(table.y) > _MANY_ROWS else 5)
    if jobs is None and seconds * folds < _SECONDS_TO_START_WORKERS:
        jobs = 1
    with progress_bar("Cross-validating") as progress:
        return cross_validate(
            recipe, table, folds, jobs if jobs and jobs > 0 else cpu_count(), progress
        )
