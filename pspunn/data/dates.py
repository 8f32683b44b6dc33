"""Reading a column of dates, times of day or durations, as people write them."""

import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pspunn.data.columns import Distinct
from pspunn.data.table import RawColumn, RawTable
from pspunn.errors import Message, Option
from pspunn.model.times import SPELT, as_times, is_duration, parse_dates, parse_durations
from pspunn.text import shown

# After a date, 10.30.00 is a time.
_DAY_AND_MONTH = re.compile(
    r"\b(?<![-/.:])(?<![-/.]\d\d )(?<!\d{4} )(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)"
)
# 3-Jan has no year, and in Jan-24 the number may be a day or a year.
_NO_YEAR = re.compile(r"(?i)\d\d?-[a-z]+|[a-z]+\.?[ -]\d\d")
_COMPACT = re.compile(r"(?P<moment>(\d{8}[T ][\d:]{6,8}|[\d-]{10}[T ]\d{6})[.\d]*)(?P<zone>.*)")
DAY_NUMBERS = (25_000, 60_000)  # as which a spreadsheet holds the dates from 1968 to 2064
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)")
_DIGITS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# The parts of loggers' time stamps, in the order in which they are looked for.
_PARTS = (
    (r"\d{4}([-/.])\d\d?\1\d\d?", r"%Y\1%m\1%d"),
    (r"^\d{8}(?=\D)", "%Y%m%d"),
    (r"^\d\d?([A-Za-z]{3})\d{4}", "%d%b%Y"),
    (r"^[A-Za-z]{3} [A-Za-z]{3} \d\d?(.*) \d{4}$", r"%a %b %d\1 %Y"),
    (r"\d\d?([:.-])\d\d\1\d\d", r"%H\1%M\1%S"),
    (r"(?<=%S[.,:])\d+", "%f"),
    (r"\d\d?:\d\d", "%H:%M"),
    (r"\d{6}", "%H%M%S"),
    (r"%H(.*)[AaPp][Mm]", r"%I\1%p"),
)


def read_times(
    table: RawTable, column: RawColumn, *, known_format: str = "", order_only: bool = False
) -> pd.Series:
    """Return a column as dates or durations, with NaT for gaps.

    Where the day or the month could come first, the training file's `known_format` decides. With
    `order_only`, that doubt is let pass if the rows come in the same order either way.
    """
    cells = table.cells(column)
    if cells.dtype.kind in "mM" and (typed := as_times(cells)) is not None:
        return typed
    if table.reread and _ISO_DATE.match(str(cells.iloc[0])) and cells.str.len().min() >= 10:
        dates = parse_dates(cells, "ISO8601")  # far faster than cell by cell, which names a fault
        if not dates.hasnans:
            return dates
    distinct = Distinct.of(table, column)
    texts = pd.Series(distinct.texts, dtype=object).iloc[distinct.present]
    gaps = sorted({*distinct.texts} - {*texts, ""})
    table.written[column.name].spellings = dict.fromkeys(gaps)
    if any(map(is_duration, texts.iloc[:3])):
        times = _durations(distinct, texts)
    else:
        times = _dates(distinct, texts, known_format, order_only)
    return times.reindex(distinct.codes).reset_index(drop=True)


def _durations(distinct: Distinct, texts: pd.Series) -> pd.Series:
    if (durations := parse_durations(texts)).hasnans:
        raise distinct.refuse(durations.isna().idxmax(), "is not a time, such as 1:30:00.")
    if not texts.str.contains(":").all():
        distinct.table.written[distinct.column.name].date_format = SPELT
    is_short = texts.str.fullmatch(r"-?\d+:\d\d")
    if is_short.all():
        distinct.note(f": {shown(texts.iloc[-1])} is read as hours and minutes.")
    elif is_short.any():
        problem = "may end in minutes or in seconds. Write every time like 1:30:00."
        raise distinct.refuse(is_short.idxmax(), problem)
    return durations


def _dates(distinct: Distinct, texts: pd.Series, known_format: str, order_only: bool) -> pd.Series:
    written, order = distinct.table.written[distinct.column.name], distinct.table.options.date_order
    if form := digits_format(texts):
        written.date_format = form
        return parse_dates(texts, form)
    days = pd.to_numeric(texts, errors="coerce")
    if len(days) and not order_only and days.between(*DAY_NUMBERS).all():
        dates = pd.to_datetime(days, unit="D", origin="1899-12-30").dt.round("s")
        distinct.note(f": {texts.iloc[0]} is read as a spreadsheet's {dates.iloc[0]:%Y-%m-%d}.")
        return dates
    if (is_number := texts.index.isin(list(distinct.numbers))).any():
        raise distinct.refuse(texts.index[is_number][0], "is not a date, such as 2024-01-31.")
    if not (dates := parse_dates(texts, "ISO8601")).hasnans:
        if len(texts) and (compact := _COMPACT.fullmatch(texts.iloc[0])):  # for the exports
            zone = "%z" if compact["zone"] else ""
            written.date_format = _format_by_parts(compact["moment"], False) + zone
        return dates
    if known_format and not order and not (dates := parse_dates(texts, known_format)).hasnans:
        if _DAY_AND_MONTH.search(texts.iloc[0]):
            read_as = f"{shown(texts.iloc[0])} is read as {dates.iloc[0]:%Y-%m-%d}"
            distinct.note(f": {read_as}, with the day and the month in the training file's order.")
        return dates
    if not order_only and (lacks_year := texts.str.fullmatch(_NO_YEAR)).any():
        problem = "does not show its year. Write dates as 2024-01-31."
        raise distinct.refuse(lacks_year.idxmax(), problem)
    (month_first, month_form), (day_first, day_form) = (_in_order(texts, d) for d in (False, True))
    dotted = any((found := _DAY_AND_MONTH.search(text)) and found[2] == "." for text in texts)
    lead = day_first.count() - month_first.count() or dotted
    lead = lead or _runs_through_midnight(day_first) - _runs_through_midnight(month_first)
    lead = {"dmy": 1, "mdy": -1}[order] if order else lead
    dates, form = (day_first, day_form) if lead > 0 else (month_first, month_form)
    are_alike = day_first.rank().equals(month_first.rank()) if order_only else False
    if not lead and not are_alike and not day_first.equals(month_first):
        ways = Option("date_order", "dmy"), " or ", Option("date_order", "mdy")
        doubt = Message("may have the day or the month first. Pass ", *ways, ".")
        raise distinct.refuse((day_first != month_first).idxmax(), doubt)
    if dates.hasnans:
        raise distinct.refuse(dates.isna().idxmax(), "is not a date, such as 2024-01-31.")
    written.date_format = form
    return dates


def _runs_through_midnight(dates: pd.Series) -> bool:
    """Tell whether a log pauses no longer from one date to the next than it does within a date."""
    dates = dates.dropna().sort_values()
    steps, is_same_day = dates.diff(), dates.dt.normalize().diff() == pd.Timedelta(0)
    return bool(steps[~is_same_day].max() <= 1.5 * steps[is_same_day].max())


def digits_format(texts: pd.Series) -> str:
    """Return the format of dates that are all digits, such as 202401311200, if these are such."""
    if len(texts) and (form := _DIGITS.get(len(texts.iloc[0]))):
        are_alike = texts.str.fullmatch(rf"(19|20)\d{{{len(texts.iloc[0]) - 2}}}").all()
        return form if are_alike and not parse_dates(texts, form).hasnans else ""
    return ""


def _format_by_parts(text: str, day_first: bool) -> str:
    """Return the format of a date that pandas cannot guess, or nothing."""
    form = _DAY_AND_MONTH.sub(lambda found: _day_format(found, day_first), text, count=1)
    for part, code in _PARTS:
        form = re.sub(part, code, form, count=1)
    return "" if "%" in text or "%d" not in form or re.search(r"\d", form) else form


def _day_format(found: re.Match[str], day_first: bool) -> str:
    fields = ["%d", "%m"] if day_first else ["%m", "%d"]
    return found[2].join([*fields, "%Y" if len(found[4]) == 4 else "%y"])


def _in_order(texts: pd.Series, day_first: bool) -> tuple[pd.Series, str]:
    """Read dates with the day or the month first, and return their format if they share one."""

    def in_iso_order(found: re.Match[str]) -> str:
        day, month = (found[1], found[3]) if day_first else (found[3], found[1])
        century = "" if len(found[4]) == 4 else "19" if found[4] > "68" else "20"
        # pandas would swap a month above 12 with the day.
        return f"{century}{found[4]}-{month:0>2}-{day:0>2}" if int(month) <= 12 else "no date"

    first = texts.iloc[0]
    with warnings.catch_warnings(action="ignore"):
        form = guess_datetime_format(_DAY_AND_MONTH.sub("2001-02-03", first)) or ""
    if found := _DAY_AND_MONTH.search(first):
        form = form.replace("%Y-%m-%d", _day_format(found, day_first))
    for candidate in filter(None, (form, _format_by_parts(first, day_first))):
        if not (dates := parse_dates(texts, candidate)).hasnans:
            return dates, candidate
    return parse_dates(texts.str.replace(_DAY_AND_MONTH, in_iso_order, regex=True), "mixed"), ""
