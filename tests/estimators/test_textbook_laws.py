"""Laws on their real scales, judged beyond the data. Each sample is a draw, so these are rates."""

import pandas as pd
import pytest

from benchmarks.textbook import DESIGNS, LAWS, run


@pytest.mark.slow
def test_most_laws_hold_beyond_the_data_and_those_that_pass_the_checks_seldom_fail():
    fits = pd.DataFrame([run(law, DESIGNS[0], 1) for law in list(LAWS)[::9]])
    assert fits["holds"].mean() > 2 / 3
    assert fits["passes"].mean() >= 1 / 2
    assert (fits["passes"] & ~fits["holds"]).sum() <= 1
