"""``pspunn fit``."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from pspunn.cli import fit_options as reading
from pspunn.cli.fit_files import check_output, check_output_folder
from pspunn.cli.messages import say
from pspunn.errors import InputError, Option, suggestion
from pspunn.export.formats import FORMAT_OF_SUFFIX
from pspunn.methods import METHODS

_DEFAULT_OUT = Path("model.json")
_CHOICES = {
    "factors": ("auto", "powers"),
    "gross_values": ("exclude", "keep"),
}

_own = partial(reading.panel_option, "Your own formula")
_output = partial(reading.panel_option, "Output")
_fitting = partial(reading.panel_option, "The fit")
_size = partial(reading.panel_option, "The formula's size")
_knowledge = partial(reading.panel_option, "What you know (repeat an option for each column)")
_scores = partial(reading.panel_option, "Scores on held-out rows")


def fit(
    context: typer.Context,
    data: reading.DataArgument,
    target: reading.TargetOption,
    task: reading.TaskOption = None,
    formula: Annotated[
        str | None,
        _own(
            "TEXT",
            "Fit this formula, such as 'Vmax * conc / (Km + conc)' or 'gaussian(nm) + line(nm)'. "
            "A name that is no column is a constant.",
        ),
    ] = None,
    per: Annotated[
        list[str] | None,
        _own(
            "COLUMN=NAMES",
            "Give these constants a value for each category, as in state=Vmax,Km. A column alone "
            "does so for every constant.",
        ),
    ] = None,
    initial: Annotated[
        list[str] | None, _own("NAME=VALUE", "A starting value, such as Km=0.1. None is needed.")
    ] = None,
    bounds: Annotated[
        list[str] | None,
        _own("NAME=LOW:HIGH", "Keep a constant in a range, such as Km=0:10 or Km=0:"),
    ] = None,
    no_search: Annotated[
        bool, _own("", "Do not compare it with a formula that the search finds.", "--no-search")
    ] = False,
    derive: Annotated[
        list[str] | None,
        _output("TEXT", "A function of the constants to estimate, such as 'half-life = log(2)/k'."),
    ] = None,
    details: Annotated[
        bool, _output("", "Also print every score and the Pareto front.", "--details")
    ] = False,
    out: Annotated[
        Path | None, _output("FILE", f"Where to save the model. The default is {_DEFAULT_OUT}.")
    ] = None,
    report: Annotated[
        Path | None, _output("FILE", "Write a web page (.html) with the formula, scores and plots.")
    ] = None,
    plots: Annotated[
        Path | None, _output("DIR", "Write plots into this folder, as PNG and PDF.")
    ] = None,
    positive: Annotated[
        str | None,
        _output("CLASS", "Of two classes, the one that the report's thresholds should catch."),
    ] = None,
    resamples: Annotated[
        int | None,
        _output(
            "N",
            "Refit on N bootstrap samples, such as 50, to see how stable the formula is.",
            min=2,
        ),
    ] = None,
    loss: Annotated[
        str | None,
        _fitting(
            "NAME",
            "'squared' error, 'relative' error, or 'poisson' for counts. The default, 'auto', "
            "chooses between the first two. --formula also takes 'binomial', for 0 or 1.",
        ),
    ] = None,
    weight: Annotated[str | None, _fitting("COLUMN", "How much each row counts.")] = None,
    sigma: reading.SigmaOption = None,
    class_weight: Annotated[
        list[str] | None, _fitting("WEIGHTS", "'balanced', or LABEL=WEIGHT, such as yes=5.")
    ] = None,
    gross_values: Annotated[
        str | None, _fitting("ACTION", "'keep' fits outliers too. The default is 'exclude'.")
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
    max_hidden: Annotated[
        int | None, _size("N", "The most terms (hidden units) in the formula.", min=1)
    ] = None,
    max_exponents: Annotated[
        int | None, _size("N", "The most exponents in the formula.", min=1)
    ] = None,
    point: Annotated[
        int | None, _size("N", "Keep this point of the Pareto front, which --details lists.", min=0)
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
    """Find a formula that predicts one column of a table from the others, or fit your own."""
    method, task = method.strip().lower(), task and task.strip().lower()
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
    own = {"per": per, "initial": initial, "bounds": bounds}
    if formula is None:
        _refuse({**own, "no_search": no_search or None}, "needs --formula.")
        if options.get("loss") == "binomial":
            raise InputError("--loss binomial needs --formula. Leave it out to search for classes.")
    else:
        others = {"method": None if method == "product-unit" else method, "point": point}
        others |= {"resamples": resamples, "task": None if task == "regression" else task}
        _refuse(others, "cannot be used with --formula, which fits numbers by your own formula.")
        if group and group in (entry.rsplit("=", 1)[0] for entry in per or ()):
            raise InputError(
                f"--group would hold out whole categories of {group!r}, whose constants --per "
                "then could not fit. Use one option or the other."
            )
    _check_outputs(data, out or _DEFAULT_OUT, report, plots)

    from pspunn.cli import fit_parameters
    from pspunn.cli.fit_results import print_results
    from pspunn.cli.fit_steps import FitSteps
    from pspunn.data.table import ReadOptions
    from pspunn.data.training import load_training_table
    from pspunn.formula.parser import names_in

    out, names = out or _default_out(), names_in(formula or "")
    # Few distinct counts would otherwise be taken for classes.
    are_amounts = loss or fixed or target_unit or sigma or derive or formula is not None
    table = load_training_table(
        data,
        reading.one_target(target),
        replicates=replicates or (),
        task=task or ("regression" if are_amounts else None),
        columns=columns,
        drop=drop or (),
        text=text or (),
        number=number or (),
        roles={"group": group, "time": time_column, "weight": weight, "sigma": sigma},
        needed=[*names, *(entry.rsplit("=", 1)[0].strip() for entry in per or ())],
        find_clock=True,
        options=ReadOptions(
            encoding, separator, decimal, header, sheet, below_limit, skip_rows, missing, date_order
        ),
    )
    for note in table.notes:
        say(note)
    search = None
    if formula is None:
        recipe = fit_parameters.recipe_for(table, method, seed, options, point, resamples)
    else:
        recipe, search = fit_parameters.own_recipes(table, formula, seed, options | own)
        table = fit_parameters.for_own_formula(table, names, recipe.params.get("per", ()))
    positive = positive and fit_parameters.positive_class(table, positive)

    steps = FitSteps(table, recipe, jobs)
    steps.fit(point)
    steps.save(out)
    result = steps.assess(derive or (), folds, None if no_search else search, resamples)
    try:
        # Files come first: whoever reads stdout may close it early.
        if report or plots:
            from pspunn.cli import fit_report  # matplotlib is slow to import

            if report:
                command = shlex.join(["pspunn", *context.obj])
                fit_report.write_page(result, positive, command, report)
            if plots:
                fit_report.write_plots(result, positive, plots, keep=(data, out, report or out))
    finally:  # the scores are stored nowhere, so a full disk must not cost them
        print_results(result, details)


def _refuse(options: dict[str, Any], why: str) -> None:
    for name, value in options.items():
        if value is not None and value != []:
            raise InputError(f"{Option(name).as_flag()} {why}")


def _check_options(method: str, time_limit: float | None, folds: int | None) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. {suggestion(method, METHODS)}")
    if time_limit is not None and not 0 < time_limit < float("inf"):
        raise InputError("--time-limit must be a positive number of seconds.")
    if folds == 1:
        raise InputError("--folds must be at least 2, or 0 to skip cross-validation.")


def _chosen(**words: str | None) -> dict[str, str]:
    from pspunn.formula.losses import LOSSES  # NumPy would slow --help

    choices = {**_CHOICES, "loss": ("auto", *LOSSES)}
    chosen = {name: word.strip().lower() for name, word in words.items() if word is not None}
    for name, word in chosen.items():
        if word not in choices[name]:
            flag = Option(name).as_flag()
            raise InputError(f"{flag} cannot be {word!r}. {suggestion(word, choices[name])}")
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
