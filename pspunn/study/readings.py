"""The further fits that a ``[readings]`` table asks for: the paper's methods, read otherwise."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pspunn.errors import InputError
from pspunn.methods import LEADER, METHODS, PAPER_METHODS, depends_on
from pspunn.study.entrants import Entrant, entry_name, resolve_entry
from pspunn.study.spec import Spec


def reading_variants(spec: Spec, entrants: list[Entrant], folder: Path) -> list[Entrant]:
    """Return a method for each reading that changes it. All others reuse the listed method's fits.

    Only the paper's methods under their own names vary.
    """
    choices = spec.readings.model_dump(exclude_none=True) if spec.readings else {}
    if not choices:
        return []
    listed = {e.summary.name: e for e in entrants if e.summary.name in PAPER_METHODS}
    if LEADER not in listed:
        raise InputError(f"This needs the method {LEADER!r}, under that name and with no grid.")
    for name, entrant in listed.items():
        if entrant.summary.follows or entrant.summary.tune.keys() & choices:
            raise InputError(f"The readings decide what {name!r} follows, and cannot be tuned.")
    usual = {point: _listed_value(point, listed) for point in choices}
    entries = {entry_name(entry): entry for entry in spec.methods}

    found: dict[str, Entrant] = dict(listed)
    for kind in sorted(listed, key=lambda name: name != LEADER):
        points = [point for point in depends_on(kind) if point in choices]
        for values in itertools.product(*(dict.fromkeys([usual[p], *choices[p]]) for p in points)):
            reading = {p: v for p, v in zip(points, values, strict=True) if v != usual[p]}
            if not reading:
                continue
            own = _only(reading, METHODS[kind].open_points)
            entry = entries[kind]
            changes = {"params": entry.params | own, "history": False}
            [variant] = resolve_entry(entry.model_copy(update=changes), folder, spec.repeats)
            name, label = _named(kind, reading), _named(variant.summary.label, reading)
            summary = replace(variant.summary, name=name, label=label, reading=reading)
            leader = found.get(_named(LEADER, _only(reading, depends_on(LEADER))))
            found[name] = replace(variant, summary=summary, leader=leader)
    return [entrant for name, entrant in found.items() if name not in listed]


def _listed_value(point: str, listed: Mapping[str, Entrant]) -> Any:
    """Return the one value of an open point that the listed methods have on every data set."""
    having = [entrant for name, entrant in listed.items() if point in METHODS[name].open_points]
    values = {entrant.summary.params[point] for entrant in having}
    if not values:
        raise InputError(f"None of the methods has the parameter {point!r}.")
    if len(values) > 1 or any(point in own for e in having for own in e.per_dataset.values()):
        raise InputError(f"To vary {point!r}, give it one value for all methods and data sets.")
    return values.pop()


def _only(reading: Mapping[str, Any], points: tuple[str, ...]) -> dict[str, Any]:
    return {point: value for point, value in reading.items() if point in points}


def _named(name: str, reading: Mapping[str, Any]) -> str:
    setting = ", ".join(f"{point}={value}" for point, value in reading.items())
    return f"{name} [{setting}]" if reading else name
