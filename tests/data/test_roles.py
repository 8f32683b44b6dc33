"""The group, time and weight of each row."""

import pandas as pd
import pytest

from pspunn.data.training import load_training_table
from pspunn.errors import InputError


@pytest.fixture
def load(tmp_path):
    def write_and_load(role, cells, y=None):
        n_rows = len(cells)
        y = y or [i * 1.5 for i in range(n_rows)]
        frame = pd.DataFrame({"Own_id": cells, "x": [i % 3 for i in range(n_rows)], "y": y})
        frame.to_csv(tmp_path / "t.csv", index=False)
        return load_training_table(tmp_path / "t.csv", "y", roles={role: "own_ID"})

    return write_and_load


def test_a_group_is_kept_though_it_looks_like_an_id_and_follows_the_target(load):
    table = load("group", ["07", "7", "", "9", "10", "11", "12"], y=[1, 2, None, 4, 5, 6, 7.5])
    assert list(table.roles["group"]) == ["07", "7", "9", "10", "11", "12"]
    assert list(table.X) == ["x"]
    assert table.row_label(2) == "row 5"
    assert table.input_name("X") == table.input_name("2") == "x"
    with pytest.raises(InputError, match="not an input"):
        table.input_name("y")


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-01-13", "2024-01-02"],
        ["01/02/2024", "13/01/2024", "02/01/2024"],
        ["2/1/24", "1/13/24", "1/2/24"],
        ["1.2.2024", "13.1.2024", "2.1.2024"],
        ["1 Feb 2024", "Jan 13, 2024", "2-Jan-24"],
        ["2024-02-01T01:00+01:00", "2024-01-13T00:00Z", "2024/01/02 00:00"],
    ],
)
def test_a_time_may_be_dates_as_people_write_them(load, cells):
    table = load("time", cells)
    assert list(table.roles["time"].astype(str)) == ["2024-02-01", "2024-01-13", "2024-01-02"]
    assert list(table.X) == ["x"]


def test_a_time_in_numbers_is_an_input_too_but_a_weight_is_not(load):
    assert list(load("time", [0.5, 2, 1]).X["Own_id"]) == [0.5, 2, 1]
    table = load("weight", [0, 2, 1.5])
    assert (list(table.X), list(table.roles["weight"])) == (["x"], [0, 2, 1.5])


@pytest.mark.parametrize(
    ("role", "cells", "message"),
    [
        ("group", ["a", "", "b"], "row 3, column 'Own_id': the group is missing"),
        ("time", ["2024-01-01", "", "2024-01-02"], "row 3, .* the time is missing"),
        ("time", ["2024-01-01", "soon", "2024-01-02"], "row 3, .* 'soon' is not"),
        ("time", ["01/02/2024", "02/01/2024", "03/01/2024"], "day or the month first"),
        ("time", ["13/01/2024", "14/01/2024", "01/15/2024"], "row 4"),
        ("weight", [1, -2, 1], "row 3, .* negative"),
        ("weight", ["1", "many", "1"], "row 3, .* not a number"),
        ("weight", [0, 0, 0], "0 in every row"),
    ],
)
def test_a_faulty_role_names_its_cell(load, role, cells, message):
    with pytest.raises(InputError, match=message):
        load(role, cells)
