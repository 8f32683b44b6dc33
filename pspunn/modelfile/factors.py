"""Factors in a model file. A factor's record is its class's fields, and its name in `FACTORS`."""

import math
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, get_type_hints

from pydantic import Field, create_model

from pspunn.errors import suggestion
from pspunn.model.expression import bounds
from pspunn.model.factors import FACTORS, MAX_INNER, Factor, InputFactor, Product
from pspunn.modelfile.records import LARGEST_WEIGHT, Count, Items, Record, require

DEEPEST_NESTING = 8

_Number = Annotated[float, Field(ge=-LARGEST_WEIGHT, le=LARGEST_WEIGHT)]


class _PowerRecord(Record):
    factor: dict[str, Any]
    exponent: _Number


class _InnerRecord(Record):
    coefficient: float
    powers: Items[_PowerRecord]
    cap: Annotated[float, Field(ge=0, le=MAX_INNER)]


def describe_factor(factor: Factor) -> dict[str, Any]:
    """Return the fields for `factor`, as plain JSON values."""
    record: dict[str, Any] = {"kind": {kind: name for name, kind in FACTORS.items()}[type(factor)]}
    for name, kind in _field_types(type(factor)).items():
        value = getattr(factor, name)
        if kind is Product:
            powers = [{"factor": describe_factor(f), "exponent": p} for f, p in value.powers]
            value = {
                "coefficient": float(value.coefficient),
                "powers": powers,
                "cap": float(value.cap),
            }
        record[name] = kind(value) if kind in (int, float) else value
    return record


def build_factor(record: dict[str, Any], n_inputs: int, depth: int = 1) -> Factor:
    """Return the factor that `record` describes, or raise a ValueError."""
    require(depth <= DEEPEST_NESTING, f"factors must not nest more than {DEEPEST_NESTING} deep")
    name = str(record.get("kind"))
    if name not in FACTORS:
        raise ValueError(f"there is no factor {name!r}. {suggestion(name, FACTORS)}")
    values = dict(_record_of(name).model_validate(record))
    del values["kind"]
    if inner := values.get("inner"):
        powers = ((build_factor(p.factor, n_inputs, depth + 1), p.exponent) for p in inner.powers)
        values["inner"] = Product(inner.coefficient, tuple(powers), inner.cap)
    factor = FACTORS[name](**values)
    if isinstance(factor, InputFactor):
        require(factor.input < n_inputs, f"a factor's input must be below {n_inputs}")
        require(factor.limits[0] <= factor.limits[1], "a factor's low must not exceed its high")
        require(all(map(math.isfinite, bounds(factor.expression))), "every base must be finite")
    return factor


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


@cache
def _record_of(name: str) -> type[Record]:
    stored = {int: Count, float: _Number, Product: _InnerRecord}
    types = {"kind": str, **_field_types(FACTORS[name])}
    required: dict[str, Any] = {key: (stored.get(kind, kind), ...) for key, kind in types.items()}
    return create_model(name, __base__=Record, **required)
