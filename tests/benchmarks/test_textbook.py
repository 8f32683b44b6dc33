import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.textbook import LAWS, report, sample


def test_training_rows_fill_the_middle_of_a_range_and_test_rows_the_rest():
    rng = np.random.default_rng(0)
    X, y = sample("Arrhenius", 200, rng, is_inside=True)
    assert_allclose([X["T"].min(), X["T"].max()], [300, 390], atol=5)
    assert_allclose(y, 2e9 * np.exp(-7200 / X["T"]))
    assert not sample("Arrhenius", 200, rng, is_inside=False)[0]["T"].between(300, 390).any()


@pytest.mark.parametrize("is_inside", [True, False])
def test_every_law_is_defined_on_its_range(is_inside):
    for name in LAWS:
        y = sample(name, 40, np.random.default_rng(0), is_inside)[1]
        assert np.isfinite(y).sum() == 40, name


def test_the_page_counts_and_names_false_laws():
    fits = pd.DataFrame(
        {
            "law": ["A", "B", "C"],
            "design": "few",
            "passes": [True, True, False],
            "holds": [True, False, True],
        }
    )
    page = report(fits)
    for line in ("| few | 3 | 2 | 1 | 1 |", "| B | PASSES WRONGLY |", "| C | doubted |"):
        assert line in page
