"""Reading a new file by a model's columns."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pspunn.data.matching import load_prediction_table
from pspunn.data.table import ReadOptions
from pspunn.errors import InputError
from pspunn.model.encoding import Encoding

TRAINING = {"a": [1.0, 2.0], "Body mass": [10.0, 20.0]}


@pytest.fixture
def match(tmp_path):
    def write_and_match(content, training=TRAINING, named=True):
        frame = pd.DataFrame(training)
        (tmp_path / "t.csv").write_text(content)
        known = Encoding.fit(frame, list(frame))
        X = load_prediction_table(tmp_path / "t.csv", known, named, ReadOptions()).X
        assert list(X.columns) == list(frame)
        return X.astype(object).where(X.notna(), None).to_numpy().tolist()

    return write_and_match


@pytest.mark.parametrize(
    "content",
    [
        "a,Body mass\n1.5,15\n",
        "Body mass,a\n15,1.5\n",
        "note, BODY  MASS ,A\nany 1 thing,15,1.5\n",
        "Title\n\nbodymass;a\n15;1,5\n",
    ],
)
def test_columns_are_matched_by_name(match, content):
    assert match(content) == [[1.5, 15]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,Body mas\n1,2\n", "no column 'Body mass', which the model needs. Did you mean"),
        ("1,2\n3,4\n", "seems to have no header"),
        ("a,Body mass\n", "no data rows"),
        ("a,Body mass\noops,2\n", "row 2, column 'a': 'oops'"),
        ("a,Body mass\n1,2\noops,\n", "row 3, column 'a': 'oops'"),
        ("a,a,Body mass\n1,2,3\n", "cannot tell which column"),
    ],
)
def test_a_file_that_does_not_match_is_refused(match, content, message):
    with pytest.raises(InputError, match=message):
        match(content)


def test_one_column_never_stands_in_for_two(match):
    training = {"T": [1.0, 2.0], "t": [3.0, 4.0]}
    assert match("t,T\n3,1\n", training) == [[1, 3]]
    with pytest.raises(InputError, match="no column 'T'"):
        match("t,u\n3,1\n", training)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a,Body mass,id\n,,p\n?,NA,q\n,,r\n", [[None, None]] * 3),
        ("id,a,Body mass\np,1,2\nq,,\n", [[1, 2], [None, None]]),
        ("a,Body mass\n,\n,\n", [[None, None]] * 2),
        ("a,Body mass\n?,?\n1,2\n", [[None, None], [1, 2]]),
        ("a,Body mass\n1,2\n,\n\n3,4\n\n", [[1, 2], [None, None], [3, 4]]),
    ],
)
def test_rows_of_gaps_are_rows(match, content, rows):
    assert match(content) == rows


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("Body mass\n1.5\n\n2.5\n\n", [1.5, None, 2.5]),
        ('Body mass\n""\n1.5\n""\n', [None, 1.5, None]),
        ("Body mass\n1,5\n2,25\n", [1.5, 2.25]),
        ("Body mass\n1 200\n", [1200]),
    ],
)
def test_a_single_column(match, content, values):
    assert match(content, {"Body mass": [1.0, 2.0]}) == [[value] for value in values]


def test_categories_are_spelt_as_in_the_model(match):
    training = {"zone": pd.Categorical(["01", "2", "NA", "dark blue", "Aa", "aa"])}
    cells = ["01", "1", "2.0", "NA", "Dark  Blue", "aa", "AA", "?", "7"]
    expected = ["01", "01", "2", "NA", "dark blue", "aa", "AA", None, "7"]
    assert match("\n".join(["zone", *cells]), training) == [[label] for label in expected]


def test_a_model_fitted_on_booleans_reads_them(match):
    assert match("ok\nTRUE\nfalse\n", {"ok": [True, False]}) == [[1], [0]]


def test_names_that_are_numbers(match):
    assert match("410,400\n1,2\n", {"400": [1.0, 2.0], "410": [1.0, 2.0]}) == [[2, 1]]


@pytest.mark.parametrize(
    ("names", "content"),
    [
        (["col1", "col2"], "1.5,150,yes\n"),
        (["col1", "col2"], "1.5,150\n"),
        (["col2", "col3"], "7 1.5 150\n"),
        (["col2", "col3"], "1.5 150\n"),
        (["col1", "col3"], "1.5,yes,150\n"),
        (["col1", "col3"], "1.5,150\n"),
        (["col2", "col3"], "1.5,150,9\n"),  # without the target, but with a dropped last column
        (["col2", "col3"], "col3,col2\n150,1.5\n"),
    ],
)
def test_a_file_without_a_header_with_or_without_its_target(match, names, content):
    assert match(content, dict(zip(names, ([1.0, 2.0], [100.0, 200.0]), strict=True))) == [
        [1.5, 150]
    ]


def test_a_first_row_of_words_is_data_for_a_model_without_names(match):
    training = {"col1": ["x", "b"], "col2": ["s", "y"]}
    assert match("x,s\nb,y\n", training) == [["x", "s"], ["b", "y"]]


def test_a_model_fitted_on_an_array_takes_columns_in_order(match):
    training = {"x0": [1.0, 2.0], "x1": [3.0, 4.0]}
    assert match("p,q\n1,3\n", training, named=False) == [[1, 3]]
    with pytest.raises(InputError, match="without column names"):
        match("1\n2\n", training, named=False)


@pytest.mark.parametrize(
    ("rows", "said"), [("1,\n2,?\n", True), ("1,\n2,15\n", False), ("1,\n", False)]
)
def test_a_column_of_nothing_but_gaps_is_pointed_out(tmp_path, rows, said):
    (tmp_path / "t.csv").write_text("a,Body mass\n" + rows)
    known = Encoding.fit(pd.DataFrame(TRAINING), list(TRAINING))
    notes = load_prediction_table(tmp_path / "t.csv", known, True, ReadOptions()).notes
    assert any("No row has a value in 'Body mass'" in note for note in notes) == said


def test_only_needed_columns_must_be_there_and_others_are_carried_as_written(tmp_path):
    (tmp_path / "t.csv").write_text("id,A,size,kind\n007,1.5,1.50,YES\n012,2,NA,\n")
    known = Encoding.fit(pd.DataFrame(TRAINING), list(TRAINING))
    choices = {"needed": [0], "keep": ["ID,3"], "target": "kind", "classes": ["no", "yes"]}
    table = load_prediction_table(tmp_path / "t.csv", known, True, ReadOptions(), **choices)
    assert list(table.X["a"]) == [1.5, 2]
    assert table.X["Body mass"].isna().all()
    assert table.kept.to_dict("list") == {"id": ["007", "012"], "size": ["1.50", "NA"]}
    assert list(table.y.fillna("gap")) == ["yes", "gap"]
    assert not table.notes


NUMBERS = st.sampled_from(["1", "2", "3", "4", "8", "2.5", "0", "", "NA"])
NAMES = st.sampled_from(["a", "b", "#3", "Flat 2: the old mill", "one of many words", ""])


@settings(max_examples=40)
@given(st.lists(st.tuples(NAMES, NUMBERS, NUMBERS), max_size=14), st.integers(0, 3), st.data())
def test_each_data_row_gives_one_row(tmp_path_factory, rows, n_sums, data):
    rows = [("Mill 1: of the town", "1", "2"), *(row for row in rows if any(row))]
    for _ in range(n_sums):
        sums = pd.DataFrame(rows)[[1, 2]].apply(pd.to_numeric, errors="coerce").sum()
        rows.append((data.draw(NAMES), *map(str, sums)))
    path = tmp_path_factory.getbasetemp() / "rows.csv"
    separator = data.draw(st.sampled_from(",;\t"))
    path.write_text("\n".join(map(separator.join, [("name", *TRAINING), *rows])))
    known = Encoding.fit(pd.DataFrame(TRAINING), list(TRAINING))
    table = load_prediction_table(path, known, True, ReadOptions(), keep=["name"])
    assert list(table.kept["name"]) == [row[0] for row in rows]
    assert list(table.rows) == list(range(2, len(table.X) + 2))
