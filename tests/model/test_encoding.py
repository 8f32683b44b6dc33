import numpy as np
import pandas as pd
import pytest

from pspunn import InputError, limits
from pspunn.model.encoding import Encoding
from pspunn.model.links import probabilities


def fitted(**columns):
    frame = pd.DataFrame(columns)
    return Encoding.fit(frame, frame.columns)


def encode(encoding, **columns):
    return encoding.expand(encoding.read(pd.DataFrame(columns))).tolist()


def test_numbers_text_and_gaps_by_hand():
    columns = {"mass": [1, None, 2, 9], "colour": ["red", "blue", None, "red"]}
    encoding = fitted(**columns)
    assert [encoding.input_name(source) for source in encoding.inputs] == [
        "mass", "colour = blue", "colour = red", "mass is missing", "colour is missing",
    ]  # fmt: skip
    assert encode(encoding, **columns) == [
        [1, 0, 1, 0, 0], [2, 1, 0, 1, 0], [2, 0, 1, 0, 1], [9, 0, 1, 0, 0],
    ]  # fmt: skip


def test_an_unseen_category_counts_as_the_most_frequent():
    with pytest.warns(UserWarning, match="'teal'.*'red'"):
        assert encode(fitted(c=["red", "blue", "red"]), c=["teal"]) == [[0, 1]]


def test_numeric_categories_match_whatever_their_type():
    encoding = fitted(c=pd.Categorical([1, 2, 2], categories=[1, 2, 3]))
    assert encode(encoding, c=[1.0]) == encode(encoding, c=["1"]) == [[1, 0]]


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean", "string", object])
def test_nullable_types_are_numbers(dtype):
    column = pd.Series([1, 0, 1, pd.NA], dtype="Int64").astype(dtype)
    assert encode(fitted(x=column), x=column) == [[1, 0], [0, 0], [1, 0], [1, 1]]


def test_an_empty_column_is_a_constant():
    assert encode(fitted(x=[None, None]), x=[None]) == [[0]]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([*map(str, range(20)), "oops"], "'oops' at index 20"),
        ([1, 1e200], "Rescale"),
        ([1j, 2], "real numbers"),
        ([f"id{i}" for i in range(limits.MAX_CATEGORIES + 1)], "Too many categories"),
    ],
)
def test_unusable_columns_are_named(column, cause):
    with pytest.raises(InputError, match=cause):
        fitted(x=column)


def test_objects_that_are_neither_text_nor_numbers_are_named():
    with pytest.raises(TypeError, match=r"Column 'x'.*Interval.*astype\('category'\)"):
        fitted(x=pd.interval_range(0, 3))


def test_a_word_where_the_model_knows_numbers():
    with pytest.raises(InputError, match=r"'x' must hold numbers.*oops"):
        encode(fitted(x=[1, 2]), x=["oops"])


def test_least_squares_outputs_become_probabilities():
    outputs = np.array([[0.7, 0.2, 0.1], [1.0, 0.25, -0.25], [-1e30, -2e30, -9e30]])
    expected = [[0.7, 0.2, 0.1], [0.8, 0.2, 0], [0.6, 0.4, 0]]
    np.testing.assert_allclose(probabilities(outputs, "clip"), expected)
