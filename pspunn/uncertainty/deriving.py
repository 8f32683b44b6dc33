"""Functions of a formula's constants, such as a half-life, and tests of their differences."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from pspunn.arrays import Floats
from pspunn.errors import InputError, suggestion
from pspunn.formula.equation import by_category
from pspunn.formula.fitting import gradient
from pspunn.formula.parser import parse
from pspunn.formula.tree import (
    Column,
    Constant,
    Node,
    constants_of,
    evaluate,
    substitute,
    with_constants,
)
from pspunn.model.fitted import Model
from pspunn.model.uncertainty import STORED_LEVEL, Finding, Linearised, student
from pspunn.text import shown
from pspunn.uncertainty.summary import rounded_names

_NO_ROW = np.zeros((1, 0))
_POINTS = 33  # to each side, along the way to an interval's end


def derived(model: Model[Any], text: str, level: float) -> pd.DataFrame:
    """Return the estimate and interval of a function of the constants, for each category in it."""
    if not isinstance(text, str):
        raise InputError(f"Give the function as text, such as 'log(2) / k'. Got {text!r}.")
    values, uncertainty = model.formula.constants, model.uncertainty
    separate = by_category(values)
    rounded = {name: key for name, key in rounded_names(model).items() if name not in values}
    tree = parse(text, {}, constants=(known := [*separate, *values, *rounded]))
    for name in constants_of(tree):
        if name not in known:
            advice = suggestion(name, known)
            raise InputError(f"The formula has no constant {shown(name)}. {advice}")
    if not (uncertainty and uncertainty.formula):
        reason = uncertainty.note.removeprefix("no interval: ") if uncertainty else ""
        raise InputError(f"The constants have no covariance: {reason or 'fit the model again'}.")
    tree, rows = substitute(tree, {name: Constant(key) for name, key in rounded.items()}), {}
    values = values | {key: uncertainty.findings[key].value for key in rounded.values()}
    for label, each in _for_each_category(tree, text, separate):
        value = float(evaluate(with_constants(each, values), _NO_ROW)[0])
        if not math.isfinite(value):
            raise InputError(f"{shown(label)} is undefined at the fitted constants.")
        with np.errstate(all="ignore"):
            low, high = _interval(each, uncertainty.formula, uncertainty.findings, level)
        rows[label] = value, np.minimum(low, value), np.maximum(high, value)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "low", "high"])


def _for_each_category(
    tree: Node, text: str, separate: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[str, Node]]:
    used = [name for name in constants_of(tree) if name in separate]
    if not used:
        yield text, tree
        return
    if any(separate[name].keys() != separate[used[0]].keys() for name in used):
        example = next(iter(separate[used[0]].values()))
        raise InputError(f"These constants have different categories. Name each, as in {example}.")
    for label in separate[used[0]]:
        own = substitute(tree, {name: Constant(separate[name][label]) for name in used})
        yield f"{text} [{label}]", own


def _interval(
    tree: Node, formula: Linearised, findings: Mapping[str, Finding], level: float
) -> Floats:
    """Move the constants as they would to change the function, each along its own profile.

    So a function of one constant has the image of that constant's interval.
    """
    centres = constants_of(formula.tree)
    names = list(constants_of(tree))
    places = [list(centres).index(name) for name in names]
    value, (slopes,) = gradient(with_constants(tree, centres), _NO_ROW)
    root, loose = formula.root[places], formula.loose[places]
    if (np.abs(slopes @ loose) > 1e-5 * (np.abs(slopes) @ np.abs(loose))).any():
        return np.full(2, np.nan)
    if not (error := np.linalg.norm(slopes @ root)):
        return np.repeat(value, 2)
    estimates = [findings[name].estimate for name in names]
    correlations = np.nan_to_num(root @ (slopes @ root) / error / np.linalg.norm(root, axis=1))
    correlations = np.where(np.abs(correlations) > 1 - 1e-12, np.sign(correlations), correlations)
    degrees = min((each.degrees for each in estimates if each), default=formula.degrees)
    reach, way = student(degrees, level), np.linspace(-1, 1, 2 * _POINTS + 1)
    # A constant that the data do not bound says nothing of a function that it barely follows.
    is_usable = all(
        each and (math.isfinite(each.high - each.low) or abs(correlation) > 0.9)
        for each, correlation in zip(estimates, correlations, strict=True)
    )
    straight = value + reach * error * np.array([-1, 1])
    if not is_usable:
        return straight
    path = np.column_stack(
        [
            each.at(way * correlation * reach / student(each.degrees, STORED_LEVEL))
            for each, correlation in zip(estimates, correlations, strict=True)
            if each
        ]
    )
    values = evaluate(substitute(tree, {name: Column(i) for i, name in enumerate(names)}), path)
    if np.isnan(values[np.isinf(path).sum(axis=1) > 1]).any():  # as a ratio of two unbounded ones
        return straight
    return np.array([-_farthest(-values[_POINTS::-1]), _farthest(values[_POINTS:])])


def _farthest(values: Floats) -> float:
    """Return the greatest of some values that set out rising. Past a pole, that is infinite."""
    if np.isnan(values).any():
        return math.inf
    steps = np.diff(values)
    turn = int(np.argmax(steps < 0))
    if turn > 1 and steps[turn - 1] > steps[turn - 2] > 0:
        return math.inf
    return float(values.max())


def differences_of(model: Model[Any], per: Mapping[str, str]) -> pd.DataFrame:
    """Return Wald's test that each constant of `per`, which gives its column, is one for all."""
    formula = model.uncertainty.formula if model.uncertainty else None
    values, rows = model.formula.constants, {}
    for name, members in by_category(values).items():
        places = [list(values).index(member) for member in members.values()]
        changes = np.array([values[member] for member in members.values()])
        changes = changes[:-1] - changes[-1]
        figures = [changes[0] if len(changes) == 1 else math.nan, *[math.nan] * 4]
        if formula and len(changes) and not formula.loose[places].any():
            root = formula.root[places[:-1]] - formula.root[places[-1]]
            errors = np.linalg.norm(root, axis=1) + 1e-300
            scores, _, rank, _ = np.linalg.lstsq(root / errors[:, None], changes / errors)
            ratio, reach = (
                scores @ scores / max(rank, 1),
                student(formula.degrees, 0.95) * errors[0],
            )
            is_known = math.isinf(formula.degrees)
            p_value = (
                chdtrc(rank, ratio * rank) if is_known else fdtrc(rank, formula.degrees, ratio)
            )
            figures[1:] = figures[0] - reach, figures[0] + reach, ratio, p_value
        rows[name] = per.get(name, ""), *figures
    columns = ["column", "difference", "low", "high", "statistic", "p_value"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("name")
