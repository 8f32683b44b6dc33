"""Dates, codes and spellings on their way from a file, through a model file, to new rows."""

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from pspunn.data.matching import load_prediction_table
from pspunn.data.table import ReadOptions
from pspunn.data.training import load_training_table
from pspunn.errors import InputError
from pspunn.model.encoding import Encoding
from pspunn.modelfile.columns import ColumnRecord, describe_column


@pytest.fixture
def learn(tmp_path):
    """Return the table of some columns, and its encoding as a model file gives it back."""

    def write_and_learn(columns, /, **choices):
        frame = pd.DataFrame(columns)
        frame = frame if "y" in frame else frame.assign(y=1.5 * frame.index)
        frame.to_csv(tmp_path / "t.csv", index=False)
        table = load_training_table(tmp_path / "t.csv", "y", **choices)
        found = Encoding.fit(table.X, list(table.X)).as_written(table.written)
        records = map(
            TypeAdapter(ColumnRecord).validate_python, map(describe_column, found.columns)
        )
        stored = Encoding(tuple(record.build() for record in records))
        assert stored == found
        return table, stored

    return write_and_learn


@pytest.fixture
def read(tmp_path):
    def write_and_read(encoding, content):
        (tmp_path / "new.csv").write_text(content)
        table = load_prediction_table(tmp_path / "new.csv", encoding, True, ReadOptions())
        return encoding.read(table.X)[0], " ".join(table.notes)

    return write_and_read


@pytest.mark.parametrize(
    ("cells", "form"),
    [
        (["2024-01-02", "2024-01-13", "2024-02-01"], ""),
        (["02/01/2024", "13/01/2024", "01/02/2024"], "%d/%m/%Y"),
        (["1/2/24", "1/13/24", "2/1/24"], "%m/%d/%y"),
        (["2.1.2024 00:00", "13.1.2024 00:00", "1.2.2024 00:00"], "%d.%m.%Y %H:%M"),
        (["Jan 2, 2024", "Jan 13, 2024", "Feb 1, 2024"], "%b %d, %Y"),
        (["2 Jan 2024", "Jan 13, 2024", "1-Feb-24"], ""),
        ([20240102, 20240113, 20240201], "%Y%m%d"),
    ],
)
def test_a_date_is_the_input_if_there_is_no_other(learn, read, cells, form):
    table, encoding = learn({"date": cells})
    assert "Column 'date' is read as days since 2024-01-02." in table.notes
    assert list(encoding.read(table.X)[0]) == [0, 11, 30]
    assert encoding.columns[0].time.format == form
    assert list(read(encoding, f'date,z\n"{cells[2]}",1\n')[0]) == [30]


@pytest.mark.parametrize(
    "form",
    [
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S,0",
        "%d/%m/%Y %H.%M.%S",
        "%H:%M:%S %d/%m/%Y",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M",
        "%Y-%m-%d_%H-%M-%S",
        "%Y-%m-%d %H:%M:%S:000",
        "%Y-%m-%d %H:%M:%S EST",
        "%a %b %d %H:%M:%S %Y",
        "%d%b%Y:%H:%M:%S",
    ],
)
def test_a_loggers_time_stamps(learn, read, form):
    cells = pd.date_range("2024-01-12 22:00", periods=4, freq="7h").strftime(form)
    table, encoding = learn({"t": cells})
    assert encoding.columns[0].label == "t (hours since 2024-01-12 22:00:00)"
    for frame in (table.X, pd.DataFrame({"t": cells})):
        assert list(encoding.read(frame)[0]) == [0, 7, 14, 21]
    assert list(read(encoding, f't,z\n"{cells[0]}",1\n')[0]) == [0]


@pytest.mark.parametrize(
    "cells", [["0 h", "0 h 15 min", "1 h"], ["0s", "15m0s", "1h0m"], ["PT0S", "PT15M", "PT1H"]]
)
def test_durations_in_words(learn, cells):
    table, encoding = learn({"t": [*cells, cells[1], cells[1]]})
    assert list(encoding.read(table.X)[0][:3]) == [0, 15, 60]


@pytest.mark.parametrize(("order", "days"), [("dmy", [0, 31, 60]), ("mdy", [0, 1, 2])])
def test_the_user_settles_the_order_of_day_and_month(learn, read, order, days):
    cells = ["01/01/2024", "01/02/2024", "01/03/2024"]
    table, encoding = learn({"t": cells}, options=ReadOptions(date_order=order))
    assert list(encoding.read(table.X)[0]) == days
    assert list(read(encoding, "t,z\n01/03/2024,1\n")[0]) == days[2:]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("- 1.25", -1.25),
        ("2.5 mg/m3", 2.5),
        ("45.5 %RH", 45.5),
        ("2.5\xd710^-3", 0.0025),
        ("2.5 x 10⁻³", 0.0025),
        ("1.#QNAN", np.nan),
        ("---", np.nan),
    ],
)
def test_numbers_as_instruments_write_them(learn, cell, value):
    np.testing.assert_array_equal(learn({"x": [cell, 0, 0]})[0].X["x"], [value, 0, 0])


def test_the_users_own_marks_are_gaps_and_the_model_keeps_the_numbers(learn, read):
    cells = {"x": [1.5, -1, 2.5, 3], "w": ["2", "Ice", "ice", "4.5"]}
    table, encoding = learn(cells, options=ReadOptions(missing=["-1,Ice"]))
    assert table.X.isna().sum().tolist() == [1, 2]
    assert np.isnan(read(encoding, "x,w\n-1,2\n")[0]).all()


def test_a_spreadsheets_day_numbers_stand_for_dates_in_new_rows(learn, read):
    _, encoding = learn({"date": ["2024-01-02", "2024-01-13"]})
    values, notes = read(encoding, "date\n45293\n45294.5\n")
    assert list(values) == [0, 1.5]
    assert "45293 is read as a spreadsheet's 2024-01-02" in notes
    assert "dates as numbers" in " ".join(learn({"date": [45293, 45304]})[0].notes)


def test_beside_other_inputs_a_date_must_be_named_and_a_duration_need_not(learn):
    columns = {"day": ["2024-01-02", "2024-01-09"], "took": ["0:01:30", "0:09:00"], "x": [1, 2]}
    assert list(learn(columns)[0].X) == ["took", "x"]
    assert list(learn(columns, number=["day"])[0].X) == ["day", "took", "x"]
    assert list(learn(columns, columns=["day"])[0].X) == ["day"]


def test_a_clock_that_passes_midnight_needs_its_date(learn):
    times = pd.date_range("2024-01-01 21:00", periods=8, freq="h")
    with pytest.raises(InputError, match="passes midnight"):
        learn({"time": times.time})
    assert list(learn({"date": times.date, "time": times.time})[0].X) == ["date", "time"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024", "01/03/2024"], "day or the month first"),
        (["Jan-22", "Feb-22", "Mar-22"], "does not show its year"),
        (["58:30", "59:30", "1:00:30"], "minutes or in seconds"),
        (["2024-01-01", "2024-01-02", "2024"], "row 4.* not a date"),
    ],
)
def test_a_time_in_doubt_is_refused(learn, cells, message):
    with pytest.raises(InputError, match=message):
        learn({"t": cells})


def test_a_code_is_a_gap_and_is_mentioned(learn, read):
    table, encoding = learn({"x": [1, 2, -99, 3, 4, 5], "y": [9999, 2.5, 3, 4, 5, 6]})
    np.testing.assert_array_equal(table.X["x"], [2, np.nan, 3, 4, 5])
    assert "'x' has -99 in row 4" in " ".join(table.notes)
    assert "'y' has 9999 in row 2" in " ".join(table.notes)
    values, notes = read(encoding, "x\n-99\n7\n-999\n")
    np.testing.assert_array_equal(values, [np.nan, 7, np.nan])
    assert "-999 or -99 in rows 2, 4" in notes


def test_the_encoding_knows_the_files_spellings_and_headers(learn):
    cells = ["brass", "Brass", "brass ", "brass", "N/A", "steel"]
    table, encoding = learn({"kind of\nmetal": cells})
    (column,) = encoding.columns
    assert (column.name, column.header) == ("kind of metal", "kind of\nmetal")
    assert dict(column.spellings) == {"Brass": "brass", "brass ": "brass", "N/A": None}
    np.testing.assert_array_equal(encoding.read(pd.DataFrame(cells)), encoding.read(table.X))


@pytest.mark.parametrize(
    "cell", ["12.3 ± 0.4", "12.3+/-0.4", "12,3 +- 0,4", "12.3(4)", "1.23(4)e1", "(1.23 ± 0.04)e1"]
)
@pytest.mark.parametrize("unit", ["", " kg"])
def test_a_value_comes_with_its_sigma(learn, cell, unit):
    table, _ = learn({"x": [1, 2, 3], "y": [cell + unit, "", f"5 ± 1{unit}"]})
    assert list(table.y) == [12.3, 5]
    assert list(table.sigma) == [0.4, 1]


def test_sigmas_are_used_only_if_every_row_has_one(learn):
    table, _ = learn({"x": ["1 ± 0.1", "2.5 ± 0.1"], "y": ["1.5 ± 0.2", "3"]})
    assert (list(table.X["x"]), table.roles) == ([1, 2.5], {})
    assert "there is none above 0 in row 3" in " ".join(table.notes)


@pytest.mark.parametrize(
    ("choice", "values"),
    [
        ("half", [0.025, 0.4, 9]),
        ("limit", [0.05, 0.4, 9]),
        ("zero", [0, 0.4, 9]),
        ("gap", [np.nan, 0.4, np.nan]),
    ],
)
def test_a_value_beyond_a_limit_counts_as_the_user_says(learn, choice, values):
    cells = {"x": ["<0.05", "0.4", "> 9"]}
    with pytest.raises(InputError, match=f"row 2, column 'x': '<0.05'.*--below-limit {choice}"):
        learn(cells)
    table, _ = learn(cells, options=ReadOptions(below_limit=choice))
    np.testing.assert_array_equal(table.X["x"], values)


def test_replicates_are_rows_of_one_target(learn, tmp_path):
    cells = {"x": [1, 2, 3], "r1": [1.5, None, None], "r2": [2.5, 4, None], "w": [7, 8, 9]}
    pd.DataFrame(cells).to_csv(path := tmp_path / "r.csv", index=False)
    for target, replicates in (("rate", ["r1,r2"]), ("r1", ["r2"])):
        table = load_training_table(path, target, replicates=replicates, roles={"weight": "w"})
        assert (table.y.name, list(table.y)) == (target, [1.5, 2.5, 4])
        assert table.X.to_dict("list") == {"x": [1, 1, 2]}
        assert (list(table.rows), list(table.roles["weight"])) == ([2, 2, 3], [7, 7, 8])
    known, truth = Encoding.fit(table.X, ["x"]), {"target": "r1", "replicates": ["r2"]}
    scored = load_prediction_table(path, known, True, ReadOptions(), **truth)
    assert scored.X.assign(y=scored.y).dropna().to_numpy().tolist() == [[1, 1.5], [1, 2.5], [2, 4]]


def test_new_rows_are_converted_to_the_training_units(learn, tmp_path):
    table, encoding = learn({"x": ["1 m", "2 m"], "y": ["1.5 kg", "3 kg"]})
    known = encoding.as_written(table.written, "y")
    (path := tmp_path / "new.csv").write_text("x,y\n150 cm,2500 g\n")
    new = load_prediction_table(path, known, True, ReadOptions(), target="y")
    assert (new.X["x"][0], new.y[0]) == pytest.approx((1.5, 2.5))
    path.write_text("x,y\n1 m,2 s\n")
    with pytest.raises(InputError, match="'y' is in 's', but the model was fitted on 'kg'"):
        load_prediction_table(path, known, True, ReadOptions(), target="y")
