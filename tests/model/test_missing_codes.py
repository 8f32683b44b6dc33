import numpy as np
import pandas as pd
import pytest

from pspunn.errors import MissingCodeWarning
from pspunn.model.encoding import Encoding
from pspunn.model.missing_codes import missing_codes


@pytest.mark.parametrize(
    ("others", "codes"),
    [
        (range(0, 30_000, 70), [-999]),
        (range(-20, 3000, 7), [-9999, -999, 9999]),
        (range(360), [999]),
        ([0, 1, np.nan], [-99.99]),
        ([1, 2, 3, 4, 5], [99, 99]),
        ([0.1, 0.2, 0.4], [9.9e37]),
        ([0.1, 0.2, 0.4], [np.float32(-999.9)]),
    ],
)
def test_a_customary_number_far_from_the_rest_is_a_code(others, codes):
    assert missing_codes(np.array([*others, *codes], float)) == tuple(sorted(set(codes)))


@pytest.mark.parametrize(
    "values",
    [
        [199, 299, 399, 999],
        [1, 3, 10, 30, 99, 99],
        [1, 2, 3, 4, 5, 99],
        [*range(18, 90), 99, 99],
        [*range(-85, -30), -99],
        [1, 2, 3, -500],
        [0, 0, 999],
        [np.nan],
        [],
    ],
)
def test_a_value_that_may_be_real_is_kept(values):
    assert missing_codes(np.array(values, float)) == ()


def test_a_code_is_a_gap_in_training_and_in_new_rows():
    encoding = Encoding.fit(pd.DataFrame({"x": [1, 2, 3, -99]}), ["x"])
    (column,) = encoding.columns
    assert (column.low, column.fill, column.has_gaps) == (1, 2, True)
    with pytest.warns(MissingCodeWarning, match="'x' holds -99"):
        values = encoding.read(pd.DataFrame({"x": [-99, -999, 9999, 99, 999]}))[0]
    np.testing.assert_array_equal(values, [np.nan, np.nan, np.nan, 99, 999])
