"""The types of columns, and the choice of features and task."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pspunn.data.spelling import parse_number
from pspunn.data.table import ReadOptions
from pspunn.data.training import load_training_table, training_table_from_frame
from pspunn.errors import InputError, Message, Option, Parameter, Row, respelt

nan = np.nan


@pytest.fixture
def load(tmp_path):
    """Load a file with the given columns, and fill in a whole-number feature and a target."""

    def write_and_load(cells, separator=",", decimal=None, **choices):
        n_rows = len(next(iter(cells.values())))
        filled = {"z": [i % 3 for i in range(n_rows)], "y": [7 * i + 3 for i in range(n_rows)]}
        pd.DataFrame(filled | cells).to_csv(tmp_path / "t.csv", index=False, sep=separator)
        options = ReadOptions(decimal=decimal)
        return load_training_table(tmp_path / "t.csv", "y", options=options, **choices)

    return write_and_load


def said(table, words):
    return any(words in note for note in table.notes)


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma", "unit"),
    [
        ("1,234", 1234, 1.234, ""),
        ("0,234", None, 0.234, ""),
        ("1.234,5", None, 1234.5, ""),
        ("12,34,567", 1234567, None, ""),
        ("1'234.5", 1234.5, None, ""),
        ("-$1,5e3", None, -1500, "$"),
        ("($2.50)", -2.5, None, "$"),
        ("7-", -7, -7, ""),
        ("\uff11\uff12", 12, 12, ""),
        ("3 km/h", 3, 3, "km/h"),
    ],
)
def test_a_number_is_read_with_each_mark(text, with_point, with_comma, unit):
    assert parse_number(text) == (with_point, with_comma, unit)


@pytest.mark.parametrize("text", ["1_000", "10-19", "1,2,3", "1.2.3", "<5", "0x1F2", "--1", "A11"])
def test_other_texts_are_not_numbers(text):
    assert parse_number(text) is None


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "?", "NA", "", "n/a", "None", "-", "#N/A"], [1.5, *[nan] * 7]),
        (["12%", "7.5 %", "0"], [0.12, 0.075, 0]),
        (["$1,200.50", "$3", "-$4"], [1200.5, 3, -4]),
        (["12,5 €", "1.200 €", "3 €"], [12.5, 1200, 3]),
        ([" $ -   ", " $ (3.00)", " $1,200.50 "], [0, -3, 1200.5]),
        (["USD 12", "USD 3.5"], [12, 3.5]),
        (["40 m2", "52.5 m2"], [40, 52.5]),
        (["1 minute", "2 minutes"], [1, 2]),
        (["0.15D+02", "-0.2D-01"], [15, -0.02]),
        (["12 kg", "3.5kg", "4 kg"], [12, 3.5, 4]),
        (["1.234", "2.345", "5"], [1.234, 2.345, 5]),
        (["1,234", "1,234,567", "5"], [1234, 1234567, 5]),
        (["1,234", "2,345", "950"], [1234, 2345, 950]),
        (["1e-19", "2e-19", "3e-19"], [1e-19, 2e-19, 3e-19]),
        (["07", *map(str, range(95, 110))], [7, *range(95, 110)]),
    ],
)
def test_number_columns(load, cells, values):
    np.testing.assert_allclose(load({"x": cells}).X["x"], values, rtol=1e-15)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, range(300)), "oops"], "row 302, column 'x': 'oops' is not a number"),
        (["1", "2", "oops", "1"], "row 4, column 'x'"),
        (["1.5", "2.5", "1_0"], "row 4"),
        (["<0.1"] * 30 + [f"{i}.5" for i in range(15)], "row 2, column 'x': '<0.1'"),
        (["1.5", "-inf", "2"], "row 3, column 'x': '-inf' is infinite"),
        (["1.5", "1e200", "2"], "row 3, column 'x'"),
        (["1.5", "2.5", "3,5"], "row 4, column 'x': '3,5'"),
        (["1,234", "2,345", "5"], "could be 1.234 or 1234. Pass --decimal"),
        (["5%", "6%", "0.07"], "row 4, column 'x': '0.07' differs"),
        ([f"{i} m" for i in range(1, 15)] + ["3 ms"], "'3 ms' differs"),
        (["$5", "$6", "€7"], "row 4, column 'x': '€7' differs"),
        ([f"{i} kg" for i in range(1, 15)] + ["300 g"], "'300 g' differs"),
        (["red", "red Total", "blue", "blue"], "row 3, column 'x': 'red Total'"),
    ],
)
def test_a_doubtful_cell_is_reported(load, cells, message):
    with pytest.raises(InputError, match=message):
        load({"x": cells})


def test_the_decimal_mark_comes_from_the_option_or_from_other_columns(load):
    doubtful = {"x": ["1.200", "950", "2.500"]}
    with pytest.raises(InputError, match="--decimal"):
        load(doubtful, ";")
    assert list(load(doubtful, ";", decimal=",").X["x"]) == [1200, 950, 2500]
    assert list(load(doubtful, ";", decimal=".").X["x"]) == [1.2, 950, 2.5]
    assert list(load(doubtful | {"w": ["1,5", "2", "3"]}, ";").X["x"]) == [1200, 950, 2500]
    assert list(load(doubtful | {"w": ["1.5", "2", "3"]}, ";").X["x"]) == [1.2, 950, 2.5]
    with pytest.raises(InputError, match="--decimal"):
        load(doubtful | {"w": ["1,5", "2", "3"]}, ",")


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["None", "mild", "?", "NA"], ["None", "mild", None, None]),
        (["NA", "EU", "NA", ""], ["NA", "EU", "NA", None]),
        (["YES", "NO", "NA"], ["YES", "NO", None]),
        (["red", "Red ", "red", "dark  blue"], ["red", "red", "red", "dark blue"]),
        (["red", "red.", "\uff52ed", "red"], ["red"] * 4),
        (["true", "TRUE", "false", "true"], ["true", "true", "false", "true"]),
        (["007", "012", "110"], ["007", "012", "110"]),
        (["2", "4", "more", "more", "2"], ["2", "4", "more", "more", "2"]),
        (["2-door", "4-door"], ["2-door", "4-door"]),
        (["1st", "2nd", "3rd"], ["1st", "2nd", "3rd"]),
        (["4WD", "2WD", "4WD", "FWD"], ["4WD", "2WD", "4WD", "FWD"]),
        (["gru\u0308n", "grün", "rot"], ["grün", "grün", "rot"]),
    ],
)
def test_text_columns(load, cells, labels):
    column = load({"x": cells}).X["x"]
    assert column.dtype == "category"
    assert [None if pd.isna(label) else label for label in column] == labels


def test_numbers_that_become_categories_are_mentioned(load):
    assert said(load({"x": ["<5", "<5", "7", "8", "9"]}), "mixes numbers with '<5'")
    assert said(load({"x": ["007", "012"]}), "'007' looks like a code")
    measured = [f"{i % 12}.5 (0.2)" for i in range(30)]
    assert said(load({"x": measured}), "'0.5 (0.2)' is not a plain number")
    assert said(load({"x": measured[:12]}), "such as '0.5 (0.2)'")


def test_text_and_number_override_the_rules(load):
    cells = {"gene": ["Aa", "aa", "NA"], "zone": [1, 2, 1], "hour": ["07", "08", "12"]}
    X = load(cells, text=["gene, ZONE"], number=["hour"]).X
    assert X[list(cells)].to_numpy().tolist() == [["Aa", "1", 7], ["aa", "2", 8], ["NA", "1", 12]]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("id", [9, 4, 7, 1, 3, 8], "IDs"),
        ("PassengerId", range(6), "IDs"),
        ("No.", range(1, 7), "row numbers"),
        ("who", [f"person {i}" for i in range(30)], "names or IDs"),
        ("when", [f"2024-01-0{i}T10:00:00Z" for i in range(1, 7)], "dates"),
        ("when", [f"{i}.1.2024" for i in range(1, 7)], "dates"),
        ("when", [f"Jan {i}, 2024" for i in range(1, 7)], "dates"),
        ("when", [f"Monday, January {i}, 2024" for i in range(1, 7)], "dates"),
        ("when", [f"{i}-Jan" for i in range(1, 7)], "dates"),
        ("when", [f"0{i}/2024" for i in range(1, 7)], "dates"),
        ("start_date", range(45_000, 45_006), "dates"),
        ("spare", [""] * 6, "no values"),
    ],
)
def test_a_column_that_would_mislead_is_left_out_and_mentioned(load, name, cells, reason):
    table = load({name: list(cells)})
    assert list(table.X.columns) == ["z"]
    assert any(note.startswith(f"Left out {name!r}") and reason in note for note in table.notes)


@pytest.mark.parametrize(("name", "start"), [("year", 1990), ("dose", 1), ("n", 1), ("acid", 0)])
def test_a_sorted_whole_measurement_is_kept(load, name, start):
    table = load({name: list(range(start, start + 12))}, drop=["z"])
    assert list(table.X.columns) == [name]


def test_columns_are_picked_and_dropped_by_name_or_position(load):
    cells = {"id": [1, 2, 3, 4, 5], "a, b": [2, 4, 1, 1, 3]}
    assert list(load(cells, columns=["ID,1"]).X.columns) == ["z", "id"]
    assert list(load(cells, drop=["a, b"]).X.columns) == ["z"]
    with pytest.raises(InputError, match="no column 'ids'"):
        load(cells, drop=["ids"])
    with pytest.raises(InputError, match="no column to learn from"):
        load(cells, drop=["z", "a, b"])


def test_a_dropped_column_is_not_checked(load):
    assert list(load({"x": ["1.5", "oops", "2.5"]}, drop=["x"]).X.columns) == ["z"]


def test_repeated_names_are_told_apart(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,x,T,t,y\n1,2,3,4,5\n6,7,8,9,10.5\n")
    table = load_training_table(path, "t")
    assert list(table.X.columns) == ["x", "x (2)", "T", "y"]
    assert said(table, "'x (2)'")
    with pytest.raises(InputError, match="Give the target's position"):
        load_training_table(path, "x")


@pytest.mark.parametrize(
    ("target", "task", "advice"),
    [
        ([3, 3, 10, 10], "classification", "--task regression"),
        (list(range(30)) * 2, "regression", "--task classification"),
        ([1, 4, 9, 16, 25], "regression", "--task classification"),
        ([0.5, 1.5, 2.5] * 3, "regression", "numbers from 0.5 to 2.5"),
        (["no", "no", "yes"], "classification", "2 labels"),
    ],
)
def test_the_task_is_chosen_and_explained(load, target, task, advice):
    table = load({"y": target})
    assert table.task == task
    assert advice in table.notes[-1]


@pytest.mark.parametrize(
    "labels", [["-1", "+1"], ["01", "1"], ["1.50", "2.00", "2.25"], ["None", "some"], ["5%", "9%"]]
)
def test_labels_stay_as_written(load, labels):
    assert list(load({"y": labels * 2}, task="classification").y) == labels * 2


def test_one_number_in_two_spellings_is_one_class(load):
    assert list(load({"y": ["1", "1.0", "1", "2", "2"]}).y) == ["1", "1", "1", "2", "2"]


def test_rows_without_a_target_and_lone_classes_are_mentioned(load):
    table = load({"y": ["a", "", "a", "?", "b"], "x": ["p", "q", "p", "p", "r"]})
    assert list(table.y) == ["a", "a", "b"]
    assert list(table.X["x"].cat.categories) == ["p", "r"]
    assert said(table, "Left out rows 3, 5: no target.")
    assert said(table, "Only one row has the label 'b' (row 6)")


@pytest.mark.parametrize(
    ("target", "task", "message"),
    [
        (["a", "a"], None, "only one class"),
        ([2.5, 2.5], None, "2.5 in every row"),
        (["", ""], None, "no values"),
        (["a", "b"], "regression", "row 2, column 'y'"),
        (["2024-01-01", "2024-01-02"], None, "dates"),
        (list(range(300)), "classification", "--task regression"),
        ([1, 2], "regresion", "Did you mean 'regression'"),
    ],
)
def test_an_unusable_target_is_refused(load, target, task, message):
    with pytest.raises(InputError, match=message):
        load({"y": target}, task=task)


def test_a_frame_follows_the_same_rules():
    frame = pd.DataFrame(
        {
            "size": ["1.5", "?", "2.5", None],
            "count": pd.array([1, None, 3, 4], dtype="Int64"),
            "zone": pd.Categorical([1, 2, 1, 2]),
            "y": [1.0, 2.0, 1.0, 2.0],
        }
    )
    table = training_table_from_frame(frame, "y")
    np.testing.assert_array_equal(
        table.X[["size", "count"]].T, [[1.5, nan, 2.5, nan], [1, nan, 3, 4]]
    )
    assert list(table.X["zone"]) == list(table.y) == ["1", "2", "1", "2"]


@pytest.mark.parametrize("name", ["x", "y"])
@pytest.mark.parametrize(("far", "shown"), [(55, "55"), (-500, "-500"), (1e30, "1e+30")])
def test_a_value_far_from_the_rest_is_used_and_mentioned(load, name, far, shown):
    cells = [nan, 1.5, far, far, *[1.5, 2, 3, 4, 5] * 4]
    table = load({name: cells})
    assert said(table, f"'{name}' has {shown} in rows 4, 5, far from its other values (1.5 to 5)")
    assert (pd.concat([table.X, table.y], axis=1)[name] == far).sum() == 2


@pytest.mark.parametrize(
    "cells",
    [[0] * 29 + [1], [0, 1, 2] * 10 + [100], [2.0**i for i in range(30)], [1, 2, 3, 4, 5, 99]],
    ids=["rare flag", "few levels", "many decades", "few rows"],
)
def test_an_ordinary_extreme_is_not_mentioned(load, cells):
    assert not said(load({"x": cells}), "far from")


def test_an_empty_column_that_was_asked_for_has_no_far_value(load):
    assert load({"x": [nan] * 30}, number=["x"]).X["x"].isna().all()


def test_each_caller_spells_an_option_its_own_way_and_users_text_is_left_alone():
    advice = Message("'--text' needs ", Option("task", "regression"), " or ", Option("header", 2))
    message = pickle.loads(pickle.dumps(Message(advice, ", see ", Option("text"))))
    assert message == "'--text' needs --task regression or --header 2, see --text"
    as_key, as_argument = (respelt(message, way) for way in (Option.as_key, Option.as_argument))
    assert as_key == """'--text' needs task = "regression" or header = 2, see 'text'"""
    assert as_argument == "'--text' needs task='regression' or header=2, see text=..."


def test_an_estimators_message_takes_the_commands_options_and_the_files_rows():
    message = Message("-1 at ", Row(2, "c"), ". Raise ", Parameter("max_hidden"), " above 'a_b'.")
    assert message == "-1 at index c. Raise max_hidden above 'a_b'."
    said = respelt(pickle.loads(pickle.dumps(message)), Option.as_flag, lambda at: f"row {at + 2}")
    assert said == "-1 at row 4. Raise --max-hidden above 'a_b'."
