"""A model's constants and the figures of its fit, as tables."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd
from scipy.special import chdtrc

from pspunn.arrays import Floats
from pspunn.errors import InputError
from pspunn.formula.tree import Node
from pspunn.model.fitted import Model
from pspunn.model.uncertainty import EarlierFinding, Finding, Place
from pspunn.model.unrounding import is_rounded
from pspunn.uncertainty.places import places_of
from pspunn.uncertainty.record import MANY_CLASSES, SWARM

_NOT_STORED = "no interval: the model's file holds none, so fit the model again"
_COLUMNS = (
    *("term", "input", "estimate", "low", "high", "name", "std_error", "kind", "within"),
    *("free_estimate", "free_low", "free_high", "note"),
)


def summary_of(model: Model[Any], level: float) -> pd.DataFrame:
    """Return a row for each constant of the formula, with its interval or the reason for none."""
    if model.uncertainty and model.uncertainty.earlier:
        values = model.formula.constants
        rows = [_earlier_row(each, values, level) for each in model.uncertainty.earlier]
    else:
        rows = list(_rows(model, level))
    return pd.DataFrame(rows, columns=list(_COLUMNS))


def _row(name: str, place: Place, finding: Finding, ends: Floats | None = None) -> dict[str, Any]:
    value, estimate, note = finding
    row = place._asdict() | {"name": name, "estimate": value, "note": note}
    if estimate and ends is not None:
        # A regularised value, or a rounded one at a low level, can lie outside them.
        low, high = ends
        row["low"] = row["free_low"] = min(low, value)
        row["high"] = row["free_high"] = max(high, value)
        row |= {"std_error": estimate.error, "free_estimate": estimate.centre}
    return row


def _earlier_row(finding: EarlierFinding, values: dict[str, float], level: float) -> dict[str, Any]:
    place, value, held, free, note = finding
    name = next((name for name in values if math.isclose(values[name], value)), _described(place))
    row = place._asdict() | {"name": name, "estimate": value, "note": note}
    if shown := held or free:
        row["low"], row["high"] = shown.interval(level)
        row["std_error"] = shown.error * (abs(shown.centre) if shown.is_log else 1)
    if free:
        row["free_low"], row["free_high"] = free.interval(level)
        row["free_estimate"] = free.centre
    return row


def _rows(model: Model[Any], level: float) -> Iterator[dict[str, Any]]:
    uncertainty = model.uncertainty
    if uncertainty and uncertainty.formula:
        intervals = uncertainty.intervals(level)
        shown = {key: name for name, key in rounded_names(model).items()}
        for name, place in _places(model, uncertainty.formula.tree).items():
            yield _row(
                shown.get(name, name), place, uncertainty.findings[name], intervals.get(name)
            )
        return
    note = uncertainty.note if uncertainty else _NOT_STORED if model.front else SWARM
    if not uncertainty and model.front and len(model.labels) > 2:
        note = MANY_CLASSES
    places: dict[str, Place] = {}
    for output, tree in enumerate(model.formula.trees):
        places |= {n: p for n, p in _places(model, tree, output).items() if n not in places}
    values = model.formula.constants
    for name, place in places.items():
        yield _row(name, place, Finding(values[name], None, note))


def rounded_names(model: Model[Any]) -> dict[str, str]:
    """Return the key in the findings of each rounded number, by its name in the summary."""
    if not (model.uncertainty and model.uncertainty.formula):
        return {}
    keys, uses = dict[str, str](), Counter[str]()
    for key, place in _places(model, model.uncertainty.formula.tree).items():
        if is_rounded(key):
            uses[name := _described(place)] += 1
            keys[name if uses[name] == 1 else f"{name} ({uses[name]})"] = key
    return keys


def _places(model: Model[Any], tree: Node, output: int = -1) -> dict[str, Place]:
    names = [model.encoding.input_name(source) for source in model.encoding.inputs]
    return places_of(tree, names, f"score({model.labels[output]})" if model.labels else "")


def _described(place: Place) -> str:
    """Return a name for a number that has none in the formula, such as ``exponent of mass``."""
    name = f"{place.kind} of {place.base or place.input}" if place.input else place.kind
    if place.within and not (place.input and place.within.startswith("score(")):
        name += f" in {place.within}"
    return f"{name} (term {place.term})" if place.term > 1 and name != "constant" else name


def statistics_of(model: Model[Any]) -> pd.Series:
    """Return the figures of a regressor's fit."""
    if not (model.uncertainty and (statistics := model.uncertainty.statistics)):
        raise InputError("This model holds no statistics of its fit. Fit it again to get them.")
    figures = statistics._asdict()
    if (chi_square := figures.pop("chi_square")) is not None:
        degrees = statistics.degrees_of_freedom
        p_value = chdtrc(degrees, chi_square) if degrees else math.nan
        figures |= {"chi_square": chi_square, "p_value": p_value}
    return pd.Series(figures, dtype=float, name="statistics")
