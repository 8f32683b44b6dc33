"""Dates and durations in data frames."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pspunn import InputError
from pspunn.model.column_types import as_pandas
from pspunn.model.encoding import Encoding
from pspunn.model.times import parse_durations

DAYS = [date(2024, 2, 28), None, date(2024, 3, 1), date(2024, 3, 9)]
SPANS = [timedelta(0), None, timedelta(hours=2), timedelta(hours=10)]
CLOCKS = [time(0), None, time(2), time(10)]


def fitted(cells):
    frame = pd.DataFrame({"t": cells})
    return Encoding.fit(frame, ["t"]), frame


@pytest.mark.parametrize(
    "make",
    [
        lambda cells: pd.DataFrame({"t": cells}),
        lambda cells: pd.DataFrame({"t": [c if c is None else str(c) for c in cells]}),
        lambda cells: pl.DataFrame({"t": cells}),
        lambda cells: pa.table({"t": cells}),
        lambda cells: pa.table({"t": cells}).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["pandas", "text", "polars", "arrow", "pandas on arrow"],
)
@pytest.mark.parametrize(
    ("cells", "label"),
    [(DAYS, "t (days since 2024-02-28)"), (SPANS, "t (hours)"), (CLOCKS, "t (hours)")],
)
def test_any_frames_times_become_time_since_an_origin(make, cells, label):
    frame = as_pandas(make(cells))
    encoding = Encoding.fit(frame, ["t"])
    assert encoding.columns[0].label == label
    np.testing.assert_array_equal(encoding.read(frame)[0], [0, np.nan, 2, 10])


@pytest.mark.parametrize(
    ("cells", "description", "last"),
    [
        (["1988-01-15", "1992-01-01"], "years since 1988-01-01", 4),
        (["1500-06-01", "1900-01-01"], "years since 1500-01-01", 146_097 / 365.25),
        (["2024-01-01", "2024-01-02"], "days since 2024-01-01", 1),
        (["2024-01-01 14:37", "2024-01-01 14:57"], "minutes since 2024-01-01 14:37:00", 20),
        (["2024-03-31T00:00+01:00", "2024-03-31T06:00+02:00"], "hours since .* 23:00:00 UTC", 5),
        (["14:00:00", "14:00:30.5"], "seconds since 14:00:00", 30.5),
        (pd.period_range("2020-01", periods=2, freq="M"), "days since 2020-01-01", 31),
    ],
)
def test_the_origin_and_the_unit_suit_the_span(cells, description, last):
    encoding, frame = fitted(cells)
    scale = encoding.columns[0].time
    assert pd.Series([scale.description]).str.fullmatch(description).all()
    numbers = encoding.read(frame)[0]
    assert numbers[-1] == pytest.approx(last)
    np.testing.assert_allclose(scale.numbers("t", scale.times(numbers)), numbers)


@pytest.mark.parametrize("cells", [[2024], [timedelta(1)], ["soon"], ["01/02/2024"]])
def test_a_column_of_dates_takes_nothing_else(cells):
    with pytest.raises(InputError, match="must hold dates, such as 2024-02-28"):
        fitted(DAYS)[0].read(pd.DataFrame({"t": cells}))


def test_a_time_zone_that_comes_or_goes_is_mentioned():
    encoding, _ = fitted(["2024-01-01T00:00Z", "2024-01-01T09:00Z"])
    with pytest.warns(UserWarning, match="taken to be in UTC"):
        assert encoding.read(pd.DataFrame({"t": [datetime(2024, 1, 1, 3)]}))[0] == [3]


def test_durations_as_programs_write_them():
    seconds = {
        "26:00:01": 93_601,
        "1.02:00:01": 93_601,
        "1 day, 2:00:01": 93_601,
        "1 days 02:00:01": 93_601,
        "-1 day, 23:59:00": -60,
        "-0:01:00": -60,
        "1:30": 5_400,
        "1:30,5": 90.5,
        "12:05 AM": 300,
        "1:00:00 pm": 46_800,
    }
    found = parse_durations(pd.Series(list(seconds))).dt.total_seconds()
    assert list(found) == list(seconds.values())
