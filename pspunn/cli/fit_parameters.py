"""Turning the options of ``pspunn fit`` into an estimator's parameters."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from pspunn.data.training import TrainingTable
from pspunn.errors import InputError, suggestion
from pspunn.evaluation.assessment import Recipe
from pspunn.methods import METHODS
from pspunn.text import match_key

_DIRECTIONS = {
    **dict.fromkeys(("+1", "1", "+", "up", "increasing", "rising"), 1),
    **dict.fromkeys(("-1", "-", "down", "decreasing", "falling"), -1),
}

# An estimator's phrases that name a parameter, and what the command says in their place.
_PHRASES = {
    r"(?<=^The data contradict the constraints \()[^)]+": lambda names: ", ".join(
        map(flag_of, names[0].split(", "))
    ),
    r"^monotonic\b|(?<=more exponents than )max_exponents": lambda name: flag_of(name[0]),
    r"max_hidden=(\d+) units (.+), short of target_accuracy=.+": lambda found: (
        f"{found[1]} units {found[2]}. --max-hidden allows more."
    ),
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
        raise InputError(f"{flag_of(lacking[0])} does not apply to {what}.")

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
    if "class_weight" in params:
        params["class_weight"] = _class_weight(params["class_weight"], sorted(set(table.y)))
    return Recipe(method, table.task, seed, params)


def flag_of(parameter: str) -> str:
    """Return the option that sets an estimator's parameter."""
    return "--" + parameter.replace("_", "-")


def in_options(message: str, table: TrainingTable) -> str:
    """Return an estimator's warning or error with the command's options and the file's rows."""
    for phrase, replacement in _PHRASES.items():
        message = re.sub(phrase, replacement, message)
    return re.sub(
        r"at index (\d+)\. Use another loss",
        lambda at: f"in {table.row_label(table.X.index.get_loc(int(at[1])))}. Use another --loss",
        message,
    )


def _pairs(
    parameter: str,
    entries: Sequence[str],
    find: Callable[[str], str],
    read: Callable[[str], Any],
    form: str,
) -> dict[str, Any]:
    """Read entries of the form NAME=VALUE. One may hold several, with commas between."""
    flag, found = flag_of(parameter), dict[str, Any]()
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
