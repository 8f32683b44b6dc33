"""Dates, times of day and durations as numbers: the time since an origin, in a unit."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pspunn.arrays import Floats
from pspunn.errors import InputError

TimeUnit = Literal["seconds", "minutes", "hours", "days", "years"]

# A capital T is more often a temperature.
TIME_NAME = re.compile(
    r"(^|[\W_])(t|(?i:time|timestamp|date|datetime|(year|month|week|day|hour|minute|second)s?))($|[\W_])"
)
SECONDS_IN: dict[TimeUnit, int] = {
    "seconds": 1,
    "minutes": 60,
    "hours": 3_600,
    "days": 86_400,
    "years": 31_557_600,  # of 365.25 days
}
# Days may come first, as .NET, Python and pandas write them: 1.02:30:00, or 1 day, 2:30:00.
DURATION = re.compile(
    r"(?i)^(?P<sign>-?)(?:(?P<days>\d{1,5})(?:\.| days?,? )(?=\d+:\d\d:))?(?P<hours>\d{1,5})"
    r":(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?P<fraction>[.,]\d+|:\d{3})? ?(?P<half>[ap]m)?$"
)
# Such as 1 h 15 min, 1m30s or ISO 8601's PT1H15M.
SPELT_DURATION = re.compile(
    r"(?i)P?(?:(\d+) ?(?:d|days?) ?)?T?(?:(\d+) ?(?:h|hrs?) ?)?(?:(\d+) ?(?:m|mins?) ?)?"
    r"(?:(\d+(?:\.\d+)?) ?(?:s|secs?))?"
)
SPELT = "spelt"  # the format of a column that has such durations
_FEWEST_UNITS_SPANNED = 3
_SORTED = 0.9  # the share of steps


@dataclass(frozen=True)
class TimeScale:
    """How a column of times becomes numbers: ``(seconds - origin) / SECONDS_IN[unit]``.

    Attributes
    ----------
    kind : {"date", "duration"}
        A date's seconds count from 1970-01-01. A time of day is a duration since midnight.
    unit : str
    origin : int
        In seconds.
    utc : bool
        Whether the training dates had time zones, and so were converted to UTC.
    format : str
        How the training file wrote its dates, for ``strptime``. Empty for ISO 8601.
        For durations it is `SPELT` or empty.
    """

    kind: Literal["date", "duration"]
    unit: TimeUnit
    origin: int = 0
    utc: bool = False
    format: str = ""

    @classmethod
    def fit(cls, times: pd.Series) -> Self:
        """Choose a round origin and a unit that give small numbers, for `as_times`' result."""
        seconds = _seconds_since(times.dropna(), 0)
        first, last = (seconds.min(), seconds.max()) if seconds.size else (0.0, 0.0)
        if times.dtype.kind == "m":
            # A stopwatch has a true zero. The readings of a clock lie far from midnight.
            origin = int(first) if first > 2 * (last - first) > 0 else 0
            return cls("duration", _unit_for(max(last - origin, -first)), origin)
        unit = _unit_for(last - first)
        if unit != "years" and not (seconds % SECONDS_IN["days"]).any():
            unit = "days"
        start = np.datetime64(int(np.floor(first)), "s")
        start = start.astype({"years": "M8[Y]", "days": "M8[D]"}.get(unit, "M8[s]"))
        return cls("date", unit, int(start.astype("M8[s]").astype(int)), times.dt.tz is not None)

    @property
    def description(self) -> str:
        """Such as ``years since 1988-01-01``, or just ``minutes`` for a duration from zero."""
        if self.kind == "duration" and not self.origin:
            return self.unit
        return f"{self.unit} since {self.text(0)}"

    def text(self, number: float) -> str:
        """Write the time that `number` stands for, to the second."""
        seconds = round(self.origin + number * SECONDS_IN[self.unit])
        if self.kind == "duration":
            minutes, rest = divmod(abs(seconds), 60)
            return f"{'-' if seconds < 0 else ''}{minutes // 60}:{minutes % 60:02}:{rest:02}"
        moment = str(np.datetime64(seconds, "s")).replace("T", " ")
        return moment.removesuffix(" 00:00:00") + (" UTC" if self.utc else "")

    def times(self, numbers: Floats) -> pd.Series:
        """Return the times that `numbers` stand for."""
        microseconds = np.round((self.origin + np.asarray(numbers) * SECONDS_IN[self.unit]) * 1e6)
        times = pd.Series(microseconds.astype("M8[us]" if self.kind == "date" else "m8[us]"))
        return times.dt.tz_localize("UTC") if self.utc else times

    def numbers(self, name: str, series: pd.Series) -> Floats:
        """Convert the column called `name`, with NaN for a gap."""
        if series.isna().all():
            return np.full(len(series), np.nan)
        times = as_times(series, self.format)
        if times is None or (times.dtype.kind == "M") != (self.kind == "date"):
            raise InputError(
                f"Column {name!r} must hold {self.kind}s, such as {self.text(0)}, as it did in "
                f"training. It starts with {series.dropna().iloc[0]}."
            )
        if self.kind == "date" and self.utc != (times.dt.tz is not None):
            warnings.warn(
                f"Column {name!r} had {'a' if self.utc else 'no'} time zone in training, unlike "
                "now. Times without a zone are taken to be in UTC.",
                stacklevel=2,
            )
        return _seconds_since(times, self.origin) / SECONDS_IN[self.unit]


def as_times(series: pd.Series, date_format: str = "") -> pd.Series | None:
    """Return a column as NumPy's dates or durations, or None if it holds anything else.

    Text counts if all of it is in `date_format`, in ISO 8601, or like ``1:30:00``.
    """
    if series.dtype.kind in "mM" and not isinstance(series.dtype, pd.ArrowDtype):
        return series
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if series.dtype.kind not in "mMOUT" or not (is_present := series.notna()).any():
        return None
    first = series.iloc[is_present.argmax()]
    if isinstance(first, np.timedelta64) or hasattr(first, "total_seconds"):
        found = [pd.to_timedelta(series.astype(object), errors="coerce")]
    elif any(is_duration(str(cell)) for cell in series[is_present].iloc[:3]):
        found = [parse_durations(series.astype(str))]
    else:
        is_iso = re.match(r"\d{4}([-/])\d\d\1\d\d|\d{8}[T ]\d\d", str(first))
        forms = filter(None, (date_format, is_iso and "ISO8601"))
        found = [parse_dates(series.astype(str), form) for form in forms]
    return next((times for times in found if times.notna().equals(is_present)), None)


def best_clock(candidates: Iterable[pd.Series], needs_order: bool = True) -> pd.Series | None:
    """Return the first column of dates, or else of other times, that can put the rows in order.

    Those must mostly run one way, if `needs_order`: a "time" may be just an input that was set. A
    row with no time takes that of the row before.
    """
    found = [
        times.ffill().bfill()
        for times in candidates
        if times.count() > len(times) / 2 and times.min() != times.max()
        if times.dtype.kind == "M" or not needs_order or _runs_in_order(times.rank().dropna())
    ]
    return min(found, key=lambda times: times.dtype.kind != "M", default=None)


def _runs_in_order(ranks: pd.Series) -> bool:
    # Ties are no steps, or a count that is nearly always 0 would seem to be in order.
    return mostly_sorted(ranks[ranks.diff() != 0])


def mostly_sorted(values: ArrayLike) -> bool:
    """Tell whether nearly all steps go one way, as in a table that is sorted within its parts."""
    steps = np.diff(values)
    return bool(max(np.sum(steps >= 0), np.sum(steps <= 0)) >= _SORTED * len(steps))


def parse_dates(texts: pd.Series, form: str) -> pd.Series:
    """Read dates in one of pandas' formats, with NaT for other text. Zones become UTC."""
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
        has_zone = (
            dates.count() and pd.to_datetime(texts.iloc[dates.notna().argmax()], format=form).tz
        )
    return dates if has_zone else dates.dt.tz_localize(None)


def is_duration(text: str) -> bool:
    """Tell whether text is a duration or a time of day. ``5 m`` alone may be a length."""
    if DURATION.match(text):
        return True
    found = SPELT_DURATION.fullmatch(text)
    return found is not None and found.groups().count(None) < 3 + text.startswith("PT")


def parse_durations(texts: pd.Series) -> pd.Series:
    """Read durations and times of day, with NaT for other text.

    ``12:30`` has hours and minutes, but ``12:30.5`` has minutes and seconds.
    """
    codes, distinct = pd.factorize(texts, use_na_sentinel=False)
    seconds = np.array([_duration_seconds(str(text)) for text in distinct], float)[codes]
    return pd.Series(np.round(seconds * 1e6).astype("m8[us]"), texts.index)


def _duration_seconds(text: str) -> float:
    if not (found := DURATION.match(text)):
        if not (spelt := SPELT_DURATION.fullmatch(text)) or not any(spelt.groups()):
            return np.nan
        return float(np.array(spelt.groups("0"), float) @ [86_400, 3_600, 60, 1])
    sign, days, hours, minutes, seconds, fraction, half = found.groups("")
    if fraction and not seconds:
        hours, minutes, seconds = "0", hours, minutes
    hour = int(hours) % 12 + (12 if half.lower() == "pm" else 0) if half else int(hours)
    rest = 3600 * hour + 60 * int(minutes) + float(f"0{seconds}.{fraction[1:]}")
    if days and "day" in text:  # Python's sign belongs to the days alone
        return int(sign + days) * SECONDS_IN["days"] + rest
    return (-1 if sign else 1) * (int(days or 0) * SECONDS_IN["days"] + rest)


def _seconds_since(times: pd.Series, origin: int) -> Floats:
    if times.dtype.kind == "m":
        return times.to_numpy() / np.timedelta64(1, "s") - origin
    naive = times.dt.tz_convert(None) if times.dt.tz else times
    # Nanoseconds would overflow 292 years from the origin.
    return (naive.to_numpy("M8[us]") - np.datetime64(origin, "s")) / np.timedelta64(1, "s")


def _unit_for(span: float) -> TimeUnit:
    fitting = [unit for unit, size in SECONDS_IN.items() if span >= _FEWEST_UNITS_SPANNED * size]
    return fitting[-1] if fitting else "seconds"
