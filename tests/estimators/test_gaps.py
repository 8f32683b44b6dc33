import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pspunn import FormulaRegressor, ProductUnitRegressor
from pspunn.errors import MissingCodeWarning

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.uniform(-20, 30, 60), "idle": RNG.uniform(1, 5, 60)})
Y = 32 + 1.8 * X["x"] + RNG.normal(0, 0.3, 60)


@pytest.mark.parametrize("count", [1, 12])
def test_rows_that_lack_a_needed_value_do_not_decide_the_formula(count):
    table = X.assign(x=X["x"].mask(X.index < count), idle=X["idle"].mask(X.index > 40))
    with pytest.warns(UserWarning, match=f"left out {count} rows? with a gap in 'x', such"):
        model = ProductUnitRegressor(random_state=0).fit(table, Y)
    assert model.gross_values_.empty
    assert_allclose(sorted(model.constants_), [1.8, 32], rtol=0.005)
    low, high = model.predict_interval(table).T
    assert (high - low)[count:].max() < 1.5
    assert_allclose([low[0], high[0]], [Y[count:].min(), Y[count:].max()], atol=1.5)


def test_gaps_that_say_something_are_fitted():
    is_high = X["x"] > 20
    table = X[["x"]].mask(is_high)
    predictions = ProductUnitRegressor(random_state=0).fit(table, Y).predict(table)
    assert_allclose(predictions[is_high], Y[is_high].mean(), rtol=0.02)


def test_the_interval_of_a_gap_covers_each_value_and_category():
    table = X.assign(kind=np.tile(["p", "q"], 30))
    y = Y + 100 * (table["kind"] == "q")
    model = FormulaRegressor("a * x + b + c * [kind = q]").fit(table, y)
    new = pd.DataFrame({"x": [np.nan, 10], "idle": 1.0, "kind": ["p", None]})
    assert_allclose(model.predict_interval(new), [[Y.min(), Y.max()], [50, 150]], atol=1.5)


def test_a_stated_formula_leaves_out_a_code_in_the_target():
    with pytest.warns(MissingCodeWarning, match="-999.*3 rows, such as index 0"):
        model = FormulaRegressor("line(x)").fit(X, Y.mask(X.index < 3, -999))
    assert_allclose(model.constants_, [1.8, 32], rtol=0.005)


def test_a_code_in_the_target_is_not_scored():
    model = FormulaRegressor("line(x)").fit(X, Y)
    with pytest.warns(MissingCodeWarning, match="score left out 3 rows, such as index 0"):
        assert model.score(X, Y.mask(X.index < 3, -999)) == pytest.approx(model.score(X[3:], Y[3:]))
