"""Turning the options of ``pspunn fit`` into an estimator's parameters."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from pspunn.cli.fit_options import read_number, read_range
from pspunn.cli.messages import say
from pspunn.data.training import TrainingTable
from pspunn.errors import InputError, Option, suggestion
from pspunn.evaluation.recipe import OWN_FORMULA, Recipe
from pspunn.formula.losses import LOSSES, searched_losses
from pspunn.methods import METHODS
from pspunn.model.encoding import Written
from pspunn.model.units import conversion_factor, dimension, spelt_out
from pspunn.text import match_key, shown

_OF_A_FORMULA = ("per", "initial", "bounds")
_OF_THE_SEARCH = ("max_hidden", "max_exponents", "time_limit", "factors")
_DIRECTIONS = {
    **dict.fromkeys(("+1", "1", "+", "up", "increasing", "rising"), 1),
    **dict.fromkeys(("-1", "-", "down", "decreasing", "falling"), -1),
}


def recipe_for(
    table: TrainingTable,
    method: str,
    seed: int,
    options: Mapping[str, Any],
    point: int | None,
    resamples: int | None = None,
) -> Recipe:
    """Return the recipe that `options`, by parameter name, ask for. None means not given."""
    if table.task not in METHODS[method].estimators:
        raise InputError(
            f"The method {method!r} cannot do {table.task}. "
            "Leave out --method, or pass another --task."
        )
    estimator = Recipe(method, table.task, seed).estimator()
    known = estimator.get_params()
    params = {name: value for name, value in options.items() if value is not None and value != []}
    if "max_hidden" in params and "n_hidden" in known:
        params["n_hidden"] = params.pop("max_hidden")
    lacking = [name for name in params if name not in known]
    if point is not None and not hasattr(estimator, "select"):
        lacking.append("point")
    if resamples and not hasattr(estimator, "resample"):
        lacking.append("resamples")
    for role, parameter in (("weight", "sample_weight"), ("sigma", "sigma")):
        # Sigmas in the target's own cells were not asked for, and only weight the scores.
        is_asked = role in table.roles and table.roles[role].name in table.names
        if is_asked and not has_fit_parameter(estimator, parameter):
            lacking.append(role)
    if lacking:
        has_other_tasks = len(METHODS[method].estimators) > 1
        what = f"{table.task} (see --task)" if has_other_tasks else f"the method {method!r}"
        raise InputError(f"{Option(lacking[0]).as_flag()} does not apply to {what}.")

    def number_column(reference: str) -> str:
        if table.X[name := table.input_name(reference)].dtype == "category":
            raise InputError(f"Column {name!r} holds categories, and not numbers.")
        return name

    by_column: dict[str, tuple[Callable[[str], Any], str]] = {
        "fixed": (read_number, "COLUMN=POWER, such as height=1 or mass=2/3"),
        "monotonic": (lambda text: _DIRECTIONS[text.lower()], "COLUMN=up or COLUMN=down"),
        "units": (str, "COLUMN=UNIT, such as load=kN"),
    }
    for name, (read, form) in by_column.items():
        if name in params:
            params[name] = _pairs(name, params[name], number_column, read, form)
    if "units" in params and "target_unit" not in params:
        raise InputError("--units needs --target-unit too. Give 1 for a target with no dimension.")
    if "target_unit" in params:
        units = {**params.get("units", {}), table.y.name: params["target_unit"]}
        _keep_units(table, units)
        say(f"Units: {'; '.join(f'{name} in {spelt_out(unit)}' for name, unit in units.items())}.")
    if "class_weight" in params:
        params["class_weight"] = _class_weight(params["class_weight"], sorted(set(table.y)))
    return Recipe(method, table.task, seed, params)


def _keep_units(table: TrainingTable, units: Mapping[Any, str]) -> None:
    """Make the stated units those to which new rows are converted, unless the file has others."""
    for name, unit in units.items():
        written = table.written.setdefault(name, Written())
        if written.unit and (conversion_factor(written.unit, unit) or 1) != 1:
            is_target = name == table.y.name
            right = Option("target_unit", written.unit)
            right = right if is_target else Option("units", f"{name}={written.unit}")
            problem = f"The file gives {shown(name)} in {shown(written.unit)}, not {shown(unit)}"
            raise InputError(f"{problem}. Pass {right.as_flag()}.")
        if not written.unit and dimension(unit):
            written.unit = unit


def own_recipes(
    table: TrainingTable, formula: str, seed: int, options: Mapping[str, Any]
) -> tuple[Recipe, Recipe]:
    """Return the recipes of the user's own formula, and of the search that it is compared with."""
    given = {name: value for name, value in options.items() if value is not None and value != []}
    known = (*_OF_A_FORMULA, *_OF_THE_SEARCH, "loss", "gross_values")
    if lacking := [name for name in given if name not in known]:
        raise InputError(
            f"{Option(lacking[0]).as_flag()} guides the search for a formula, and cannot be used "
            "with --formula."
        )
    loss = given.get("loss", "squared")
    if loss == "auto":
        raise InputError(f"With --formula, choose the --loss: {', '.join(LOSSES)}.")
    params = {"equation": formula, "loss": loss}
    if "per" in given:
        params["per"] = per_columns(table, given["per"])
    if "initial" in given:
        form = "NAME=VALUE, such as Km=0.1"
        params["initial"] = _pairs("initial", given["initial"], str, read_number, form)
    if "bounds" in given:
        form = "NAME=LOW:HIGH, such as Km=0:10, or Km=0: for no upper bound"
        params["bounds"] = _pairs("bounds", given["bounds"], str, read_range, form)
    search = {name: given[name] for name in _OF_THE_SEARCH if name in given}
    if "gross_values" in given:
        params["gross_values"] = search["gross_values"] = given["gross_values"]
    return (
        Recipe(OWN_FORMULA, table.task, seed, params),
        Recipe(
            "product-unit",
            table.task,
            seed,
            {**search, "loss": loss if loss in searched_losses() else "squared"},
        ),
    )


def per_columns(table: TrainingTable, entries: Sequence[str]) -> dict[str, list[str] | str]:
    """Read entries such as ``state=Vmax,Km``. A column alone stands for every constant."""
    per: dict[str, Any] = {}
    for entry in entries:
        reference, equals, text = entry.rpartition("=")
        names = [name.strip() for name in text.split(",") if name.strip()]
        try:
            if not names:
                raise InputError("It takes COLUMN=NAMES, such as state=Vmax,Km, or just COLUMN.")
            column = table.input_name((reference if equals else text).strip())
        except InputError as error:
            raise InputError(f"--per {entry}: {error}") from error
        is_all = not equals or per.get(column) == "all"
        per[column] = "all" if is_all else list(dict.fromkeys([*per.get(column, ()), *names]))
    return per


def for_own_formula(
    table: TrainingTable, names: Collection[str], per: Collection[str]
) -> TrainingTable:
    """Check that a formula's `names` are inputs or constants, and make categories of `per`."""
    for name in names:
        # It would be fitted as a constant, in silence.
        if name in table.names and name not in table.X:
            raise InputError(
                f"The formula uses {shown(name)}, which is a column but not an input of this fit. "
                "Do not drop it or give it another role. If it is a constant, rename it."
            )
    return replace(table, X=table.X.astype(dict.fromkeys(per, "category")))


def _pairs(
    parameter: str,
    entries: Sequence[str],
    find: Callable[[str], str],
    read: Callable[[str], Any],
    form: str,
) -> dict[str, Any]:
    """Read entries of the form NAME=VALUE. One may hold several, with commas between."""
    flag, found = Option(parameter).as_flag(), dict[str, Any]()
    for entry in entries:
        pieces = entry.split(",")
        for pair in pieces if all("=" in piece for piece in pieces) else [entry]:
            name, _, text = (part.strip() for part in pair.rpartition("="))
            try:
                if not (name and text):
                    raise ValueError
                value = read(text)
            except (ValueError, KeyError) as error:
                raise InputError(f"{flag} takes {form}. Got {pair!r}.") from error
            try:
                name = find(name)
            except InputError as error:
                raise InputError(f"{flag} {pair}: {error}") from error
            if found.setdefault(name, value) != value:
                raise InputError(f"{flag} gives {name!r} two different values.")
    return found


def _class_weight(entries: Sequence[str], labels: Sequence[str]) -> str | dict[str, float]:
    if [entry.strip().lower() for entry in entries] == ["balanced"]:
        return "balanced"

    def read(text: str) -> float:
        if (weight := read_number(text)) <= 0:
            raise ValueError(text)
        return weight

    form = "'balanced', or LABEL=WEIGHT with a positive weight"
    return _pairs("class_weight", entries, partial(_class_named, labels), read, form)


def positive_class(table: TrainingTable, name: str) -> str:
    """Return the class that ``--positive`` names."""
    if table.task != "classification" or table.y.nunique() != 2:
        raise InputError("--positive applies only to a target with two classes.")
    return _class_named(sorted(set(table.y)), name)


def _class_named(labels: Sequence[str], name: str) -> str:
    alike = [label for label in labels if match_key(label) == match_key(name)]
    if name not in labels and len(alike) != 1:
        raise InputError(f"There is no class {name!r}. {suggestion(name, labels)}")
    return name if name in labels else alike[0]
