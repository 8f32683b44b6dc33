"""Physical units, as Pint reads them, without the readings that would surprise their writer."""

import re
from functools import cache
from typing import Any

from pspunn.errors import InputError


def dimension(unit: str) -> dict[str, float]:
    """Return a unit's power of each base dimension, such as ``{"[length]": 1.0}``."""
    return {name: float(power) for name, power in _parsed(unit).dimensionality.items()}


def spelt_out(unit: str) -> str:
    """Say how a unit is read: ``kN/m^2`` is ``kilonewton / meter ** 2``."""
    return str(_parsed(unit))


def is_unit(text: str) -> bool:
    """Tell whether text, such as ``mV`` or ``°C``, is a unit with a dimension."""
    if not re.fullmatch(r"(°|[^\W\d])[\w°/*^·-]{0,15}", text) or re.search(r"\d\d|\^.*\^", text):
        return False
    try:
        return not _registry().parse_units(text).dimensionless
    except Exception:  # as in _parsed
        return False


def conversion_factor(unit: str, wanted: str) -> float | None:
    """Return what turns numbers in `unit` into numbers in `wanted`, if any factor surely does."""
    try:
        given, other = _parsed(unit), _parsed(wanted)
    except InputError:
        return None
    if given.dimensionless or given.dimensionality != other.dimensionality:
        return None
    return float(_registry().Quantity(1.0, given).to(other).magnitude)


@cache
def _registry() -> Any:
    import pint  # slow to import

    return pint.UnitRegistry()


def _parsed(unit: str) -> Any:
    unit = unit.strip()
    try:
        parsed = _registry().parse_units(unit)
        has_offset = (_registry().Quantity(0.0, parsed).to_base_units().magnitude) != 0
    except Exception as error:  # Pint's parser also lets the tokenizer's errors through
        raise InputError(
            f"{unit!r} is not a unit that Pint knows. Write it like 'kN', 'm/s^2' or 'kg*m^-3', "
            "and '1' for no dimension."
        ) from error
    if advice := _clearer_spelling(unit):
        raise InputError(f"The unit {unit!r} would be read as {parsed}. Write {advice}.")
    if has_offset:
        raise InputError(
            f"The zero of {unit!r} is arbitrary, so its powers mean nothing. Convert the column, "
            "to kelvin for instance, or for a difference write a unit such as 'delta_degC'."
        )
    return parsed


def _clearer_spelling(unit: str) -> str:
    """Return what to write in place of a unit that has two readings, or nothing."""
    for found in re.finditer(r"[^\W\d]+", unit):
        symbol, before, after = found[0], unit[: found.start()], unit[found.end() :]
        if symbol == "C" and not before.endswith("°"):
            return "'coulomb' for a charge, or 'K' for a temperature (convert the column)"
        if symbol == unit == "F":
            return "'farad' for a capacitance, or 'K' for a temperature (convert the column)"
        if symbol == "mK" and "/" in before:
            return "'(m*K)' for metres times kelvins, as in 'W/(m*K)', or else 'millikelvin'"
        if symbol == "ms" and re.match(r"(\^|\*\*)?\(?[-⁻]", after):
            return "'m/s' or 'm/s^2' for a speed or an acceleration, or else '1/millisecond'"
        # Pint takes Nm for a count of yarn, and the s of Pas or Js for a plural.
        if symbol.endswith("Nm") or _is_taken_for_plural(symbol):
            return f"'{symbol[:-1]}*{symbol[-1]}' for the product"
    if re.search(r"/ *[^\W\d][\w^]*( +| *· *)[^\W\d]", unit):
        return "brackets around all that divides, as in 'J/(kg*K)'"
    return ""


def _is_taken_for_plural(symbol: str) -> bool:
    if not symbol.endswith("s") or symbol.islower() or symbol not in _registry():
        return False
    return bool(_registry().get_symbol(symbol) == symbol[:-1])
