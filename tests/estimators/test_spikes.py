import numpy as np
import pytest
from numpy.testing import assert_allclose

from pspunn import ProductUnitRegressor
from pspunn.errors import GrossValueWarning
from pspunn.learner.outliers import suspects

CURVES = {
    "line": lambda x: 1 + 5 * x,
    "decay": lambda x: np.exp(-4 * x),
    "peak": lambda x: 0.1 + np.exp(-((x - 0.5) ** 2) / 0.05),
    "step": lambda x: 0.1 + 1 / (1 + np.exp(-12 * (x - 0.5))),
}


def sample(name, n_rows):
    x = np.linspace(0, 1, n_rows)
    return 1 + x[:, None], CURVES[name](x) * np.random.default_rng(0).lognormal(0, 0.02, n_rows)


@pytest.mark.parametrize(
    ("name", "n_rows"), [("line", 6), ("decay", 8), ("peak", 12), ("step", 12)]
)
def test_a_slip_among_a_few_rows_of_a_curve_is_suspected_and_no_other_row(name, n_rows):
    X, y = sample(name, n_rows)
    assert not suspects(X, y, np.ones(n_rows), False)
    y[-3] *= 10
    assert [each.row for each in suspects(X, y, np.ones(n_rows), False)] == [n_rows - 3]


def test_a_slip_does_not_ruin_a_decay_of_eight_rows():
    X, y = sample("decay", 8)
    with pytest.warns(GrossValueWarning, match="at index 3"):
        model = ProductUnitRegressor(random_state=0).fit(X, y * np.where(np.arange(8) == 3, 10, 1))
    assert_allclose(model.predict(X), y, atol=0.03)
