from itertools import product

import numpy as np
import pandas as pd
import pytest

from pspunn.grouping import joined, repeated_rows


def noise(n):
    return np.random.default_rng(0).normal(size=n)


def test_distinct_rows_have_no_groups():
    assert repeated_rows(pd.DataFrame({"a": [1, 1, 2], "b": ["x", "y", "x"]}), [1, 2, 3]) is None


@pytest.mark.parametrize("n_specimens", [6, 40])
def test_specimens_measured_again_are_groups(n_specimens):
    X = pd.DataFrame(noise((n_specimens, 3)).repeat(5, axis=0))
    X.iloc[:5, 0] = np.nan
    assert repeated_rows(X, noise(len(X))).tolist() == np.arange(n_specimens).repeat(5).tolist()


@pytest.mark.parametrize(
    "rows",
    [
        list(product([1, 2], [10, 20])),
        list(product([1, 2, 3], [1, 2, 4], [5, 6])),
        [(0, 10), (1, 10), (2, 10), (2, 9), (0, 8)],
        [(dose,) for dose in range(6)],
        [(f"variety {i}",) for i in range(50)],
    ],
)
def test_the_repeats_of_a_design_are_evidence(rows):
    X = pd.DataFrame(rows * 4)
    assert repeated_rows(X, noise(len(X))) is None


def test_copies_of_a_whole_design_are_not_evidence():
    X = pd.DataFrame(list(product([1, 2, 3], repeat=3)) * 4)
    assert repeated_rows(X, np.tile(noise(27), 4)).tolist() == list(range(27)) * 4


def test_groupings_join_through_shared_rows():
    assert joined(["a", "a", "b", "c", "c"], [0, 1, 1, 2, 3]).tolist() == [0, 0, 0, 1, 1]
    assert joined(None, ["b", "a"]).tolist() == [0, 1]
    assert joined(None, None) is None
