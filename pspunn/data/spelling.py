"""What the text of one cell can mean: a gap, a number, a date or a word."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from pspunn.model.times import is_duration
from pspunn.text import TO_ASCII

ERRORS = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
_GAPS = ERRORS | {"", "?", "na", "n/a", "#n/a", "nan", "null", "<null>", "<na>", "\\n"}
# Among words, each of these may be a category.
_GAPS_AMONG_NUMBERS = _GAPS | {"none", "missing", "n.a.", "--", "---", *".-\u2013\u2014"}
_GAPS_AMONG_NUMBERS |= {"-nan", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#ind"}  # as C prints NaN

_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]*)?")
_HAS_SIGMA = re.compile(r"[±+(]")
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF)"
_NUMBER = re.compile(
    rf"""(?P<sign>[+-]?)\ ?(?:(?P<currency>{_CURRENCY})\ ?(?P<inner_sign>-?))?
    (?P<digits>[.,]?[0-9]+(?:[.,][0-9]+|[ '][0-9]{{3}})*\.?)
    (?P<exponent>[eE][+-]?[0-9]+|D[+-][0-9]{{2}})?  # Fortran writes D
    (?P<last_sign>-(?![^\W\d_]))?  # not the hyphen of 4-door
    \ ?(?P<unit>%(?:\ ?RH)?|{_CURRENCY}|(?:°|[^\W\d_]){{1,7}}(?:/[^\W\d_]{{1,4}}\^?[23]?)?
    |(?<=\ )[a-z]{{1,2}}[23])?""",
    re.VERBOSE,
)
# Spreadsheets' accounting format: a negative is in brackets, and zero is a dash.
_BRACKETED = re.compile(rf"({_CURRENCY} ?)?\((.*[^a-z])\)")
_NO_MONEY = re.compile(rf"{_CURRENCY} ?-|- ?{_CURRENCY}")
_PLUS_MINUS = re.compile(r"\(?(.+?) ?(?:±|\+ ?/ ?-|\+-) ?([^()]+?)(?:\) ?(.*))?")
_CONCISE = re.compile(r"([+-]?\d+[.,](\d+))\((\d{1,3})\)(.*)")  # 12.34(5) is 12.34 ± 0.05
_BEYOND_LIMIT = re.compile(r"([<>]=?|[≤≥]) ?(.+)")
_NOT_DETECTED = re.compile(r"(?i)n\.?d\.?|bdl|bl[oq]q?|<? ?l?lo[dq]|< ?m?dl|not detected")
_TIMES_TEN = re.compile(r"(?<=\d) ?[x\xd7*·] ?10(?:\^\(?([+-]?\d+)\)?|([⁻⁺]?[⁰¹²³⁴-⁹]+))")
_SUPERSCRIPTS = str.maketrans("⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹", "-+0123456789")
_DIGITS_WITH = {
    # The last alternative is India's grouping, as in 12,34,567.
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?"),
}
_SAME_DIGITS = str.maketrans("23456789", "11111111")
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"\d{1,4}:\d\d(?::\d\d(?:[.,:]\d+)?)?(?: ?[ap]m)?"
_ZONE = r"(?: ?(?:z|utc|gmt|[a-z]{1,3}[sde]t|[+-]\d\d(?::?\d\d)?))?"
_DAY = rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},?\ )?
    (?:\d{{4}}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?
    | \d\d?(?:-\d\d?-|/\d\d?/|\.\d\d?\.)(?:\d\d){{1,2}}
    | (?:19|20)\d\d-(?:0\d|1[0-2]) | \d\d?\.?[ /-]?{_MONTH}[ /-]?\d{{2,4}}
    | \d\d?/(?:19|20)\d\d | \d\d?-(?=[a-z]{{3}}$){_MONTH}
    | {_MONTH}[ -](?:\d\d?,?\ )?\d{{2,4}})"""
_AFTER_DAY = rf"(?-x:,?[ t_:](?:{_TIME}|\d\d[.-]\d\d[.-]\d\d|\d{{6}}){_ZONE}(?: \d{{4}})?)"
_DATE = re.compile(
    rf"""{_DAY}{_AFTER_DAY}? | (?:19|20)\d\d[01]\d[0-3]\d{_AFTER_DAY}
    | (?-x:{_TIME}{_ZONE})(?:,?\ {_DAY})?""",
    re.VERBOSE | re.IGNORECASE,
)


class Number(NamedTuple):
    """A number as written. It has no value with a decimal mark that cannot be its own."""

    with_point: float | None
    with_comma: float | None
    unit: str  # or a currency or percent sign, or empty

    def value(self, mark: str) -> float | None:
        """Return its value if `mark` is the decimal mark."""
        return self.with_point if mark == "." else self.with_comma


def cell_text(cell: object) -> str:
    """Return a typed cell as a spreadsheet would show it in full."""
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if cell.days < 0 else clock
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def is_gap(text: str, *, among_numbers: bool = True) -> bool:
    """Tell whether a cleaned cell marks a missing value."""
    return text.casefold() in (_GAPS_AMONG_NUMBERS if among_numbers else _GAPS)


def is_date(text: str) -> bool:
    """Tell whether a cleaned cell is a date, a time of day or a duration."""
    return bool(_DATE.fullmatch(text)) or is_duration(text)


def is_value(text: str) -> bool:
    """Tell whether a cleaned cell is a number or a date."""
    return bool(_PLAIN.fullmatch(text)) or is_date(text) or parse_number(text) is not None


def is_word(text: str) -> bool:
    """Tell whether a cleaned cell is neither a value nor a gap."""
    return not is_gap(text) and not is_value(text)


def parse_number(text: str) -> Number | None:
    """Read a cleaned cell as a number, with either decimal mark. ``12.3 ± 0.4`` is 12.3."""
    if number := _plain_number(text):
        return number
    pair = parse_with_sigma(text) if _HAS_SIGMA.search(text) else None
    return pair[0] if pair else None


def parse_with_sigma(text: str) -> tuple[Number, Number] | None:
    """Read ``12.3 ± 0.4 kg``, ``12.3 +/- 0.4`` or ``12.3(4)`` as a value and its sigma."""
    if found := _CONCISE.fullmatch(text):
        parts = found[1] + found[4], f"{int(found[3])}e-{len(found[2])}"
        exponent = re.match(r"[eE]([+-]?\d{1,2})\b", found[4])
        if exponent:
            parts = parts[0], f"{int(found[3])}e{int(exponent[1]) - len(found[2])}"
    elif found := _PLUS_MINUS.fullmatch(text):
        parts = found[1] + (found[3] or ""), found[2] + (found[3] or "")
    else:
        return None
    value, sigma = map(_plain_number, parts)
    if value is None or sigma is None:
        return None
    # In 12.3 ± 5%, the 5 may be points or a share of the value.
    if sigma.unit not in ("", value.unit) and (value.unit or sigma.unit == "%"):
        return None
    return value._replace(unit=value.unit or sigma.unit), sigma


def parse_limit(text: str) -> tuple[bool, Number | None] | None:
    """Read ``<0.05``, ``>100`` or ``ND``: whether the value is below a limit, and that limit."""
    if _NOT_DETECTED.fullmatch(text):
        return True, None
    if (found := _BEYOND_LIMIT.fullmatch(text)) and (limit := _plain_number(found[2])):
        return found[1][0] in "<≤", limit
    return None


def _plain_number(text: str) -> Number | None:
    if not text.isascii():
        text = text.translate(TO_ASCII)
    if "10" in text:
        text = _TIMES_TEN.sub(lambda m: "e" + (m[1] or m[2]).translate(_SUPERSCRIPTS), text)
    bracketed = _BRACKETED.fullmatch(text)
    match = _NUMBER.fullmatch("".join(bracketed.groups("")) if bracketed else text)
    if match is None:
        if _NO_MONEY.fullmatch(text):
            return Number(0.0, 0.0, "")
        if text.lstrip("+-").casefold() in ("inf", "infinity", "∞"):
            return Number(float("inf"), float("inf"), "")
        return None
    sign, currency, inner_sign, digits, exponent, last_sign, unit = match.groups("")
    signs = sign + inner_sign + last_sign + "-" * bool(bracketed)
    if len(signs) > 1 or (currency and unit):
        return None
    point, comma = (
        float(signs + digits.translate(table) + exponent.replace("D", "e"))
        if _DIGITS_WITH[mark].fullmatch(digits)
        else None
        for mark, table in _TO_PLAIN.items()
    )
    if len(unit) > 3 and unit.isalpha():
        unit = unit.removesuffix("s")  # 1 year and 2 years, but not 1 m and 2 ms
    return None if point is None and comma is None else Number(point, comma, currency + unit)


def marks_in(texts: Iterable[str]) -> frozenset[str]:
    """Return the `proven_marks` of cleaned cells. Those of one pattern of digits prove the same."""
    return proven_marks(map(parse_number, {text.translate(_SAME_DIGITS) for text in texts}))


def proven_marks(numbers: Iterable[Number | None]) -> frozenset[str]:
    """Return the decimal marks without which one of `numbers` could not be read."""
    return frozenset(
        "." if number.with_comma is None else ","
        for number in numbers
        if number and None in number[:2]
    )
