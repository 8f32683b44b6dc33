"""Turning the options of ``pspunn fit`` into an estimator's parameters."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from pspunn.cli.messages import say
from pspunn.data.training import TrainingTable
from pspunn.errors import InputError, Option, respelt, suggestion
from pspunn.evaluation.assessment import Recipe
from pspunn.methods import METHODS
from pspunn.model.units import spelt_out
from pspunn.text import match_key

_DIRECTIONS = {
    **dict.fromkeys(("+1", "1", "+", "up", "increasing", "rising"), 1),
    **dict.fromkeys(("-1", "-", "down", "decreasing", "falling"), -1),
}


def recipe_for(
    table: TrainingTable, method: str, seed: int, options: Mapping[str, Any], point: int | None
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
    if "weight" in table.roles and not has_fit_parameter(estimator, "sample_weight"):
        lacking.append("weight")
    if lacking:
        has_other_tasks = len(METHODS[method].estimators) > 1
        what = f"{table.task} (see --task)" if has_other_tasks else f"the method {method!r}"
        raise InputError(f"{Option(lacking[0]).as_flag()} does not apply to {what}.")

    def number_column(reference: str) -> str:
        if table.X[name := table.input_name(reference)].dtype == "category":
            raise InputError(f"Column {name!r} holds categories, and not numbers.")
        return name

    by_column: dict[str, tuple[Callable[[str], Any], str]] = {
        "fixed": (_power, "COLUMN=POWER, such as height=1 or mass=2/3"),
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
        say(f"Units: {'; '.join(f'{name} in {spelt_out(unit)}' for name, unit in units.items())}.")
    if "class_weight" in params:
        params["class_weight"] = _class_weight(params["class_weight"], sorted(set(table.y)))
    return Recipe(method, table.task, seed, params)


def in_options(problem: Exception | str, table: TrainingTable) -> str:
    """Return an estimator's warning or error with the command's options and the file's rows."""
    message: Any = problem.args[0] if isinstance(problem, Exception) and problem.args else problem
    return respelt(message, Option.as_flag, table.row_label)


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
            except (ValueError, KeyError, ArithmeticError) as error:
                raise InputError(f"{flag} takes {form}. Got {pair!r}.") from error
            try:
                name = find(name)
            except InputError as error:
                raise InputError(f"{flag} {pair}: {error}") from error
            if found.setdefault(name, value) != value:
                raise InputError(f"{flag} gives {name!r} two different values.")
    return found


def _power(text: str) -> float:
    above, slash, below = text.replace(",", ".").partition("/")
    if not math.isfinite(value := float(above) / (float(below) if slash else 1)):
        raise ValueError(text)
    return value


def _class_weight(entries: Sequence[str], labels: Sequence[str]) -> str | dict[str, float]:
    if [entry.strip().lower() for entry in entries] == ["balanced"]:
        return "balanced"

    def find(name: str) -> str:
        alike = [label for label in labels if match_key(label) == match_key(name)]
        if name not in labels and len(alike) != 1:
            raise InputError(f"There is no class {name!r}. {suggestion(name, labels)}")
        return name if name in labels else alike[0]

    def read(text: str) -> float:
        if (weight := _power(text)) <= 0:
            raise ValueError(text)
        return weight

    form = "'balanced', or LABEL=WEIGHT with a positive weight"
    return _pairs("class_weight", entries, find, read, form)
