"""Laws on their real scales, judged beyond the data. Each sample is a draw, so these are rates."""

import pandas as pd

from benchmarks.textbook import DESIGNS, LAWS, run

RELATIVE, _, FEW = DESIGNS


def fits(design, first):
    return pd.DataFrame([run(law, design, 1) for law in list(LAWS)[first::6]])


def test_most_laws_hold_beyond_the_data_and_pass_the_checks():
    found = fits(RELATIVE, 0)
    assert found["holds"].mean() > 2 / 3
    assert found["passes"].mean() > 1 / 2


def test_from_few_rows_a_formula_that_passes_the_checks_seldom_fails():
    found = fits(FEW, 3)
    assert found["passes"].any()
    assert (found["passes"] & ~found["holds"]).sum() <= 1
