import numpy as np
import pytest
from numpy.testing import assert_allclose

from pspunn import FormulaRegressor, ProductUnitRegressor, load_model, save_model
from pspunn.errors import GrossValueWarning, InputError
from pspunn.learner import slips
from pspunn.learner.budget import Budget
from pspunn.learner.learning import Learner
from pspunn.learner.suspects import suspects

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
    ("name", "n_rows"), [("line", 6), ("decay", 8), ("peak", 20), ("step", 12)]
)
def test_a_slip_among_a_few_rows_of_a_curve_is_suspected_and_no_other_row(name, n_rows):
    X, y = sample(name, n_rows)
    assert not suspects(X, y, np.ones(n_rows), False)
    y[-3] *= 10
    assert [each.row for each in suspects(X, y, np.ones(n_rows), False)] == [n_rows - 3]


def test_cosines_show_a_slip_at_the_top_of_a_peak(monkeypatch):
    x = np.linspace(0, 1, 16)

    def n_suspected():
        tables = CURVES["peak"](x) + np.random.default_rng(0).normal(0, 0.01, (10, 16))
        tables[:, 8] /= 5
        return sum(suspects(1 + x[:, None], y, np.ones(16), False) == [(8, None)] for y in tables)

    assert n_suspected() >= 9
    monkeypatch.setattr("pspunn.learner.suspects._MOST_COSINES", 1)
    assert n_suspected() <= 2


@pytest.mark.parametrize(
    "counts",
    [
        [0, 0, 0, 0, 0, 2, 5, 18, 27, 72, 79, 48, 17, 4, 1, 1, 0, 0, 1, 0],
        [0, 0, 0, 1, 0, 1, 3, 11, 44, 71, 95, 47, 16, 2, 1, 2, 1, 0, 0, 0],
        [0, 0, 0, 1, 0, 0, 3, 1, 0, 2, 0, 5, 6, 10, 15, 15, 23, 25, 19, 41],
        [1, 1, 2, 0, 2, 2, 2, 2, 3, 4, 4, 5, 5, 7, 13, 22, 18, 27, 20, 42],
    ],
)
@pytest.mark.slow
def test_the_noise_of_counts_makes_no_outlier(counts):
    model = ProductUnitRegressor(random_state=0).fit(np.linspace(0, 10, 20)[:, None], counts)
    assert model.gross_values_.empty


def test_a_slip_does_not_ruin_a_decay_of_eight_rows():
    X, y = sample("decay", 8)
    with pytest.warns(GrossValueWarning, match="at index 3"):
        model = ProductUnitRegressor(random_state=0).fit(X, y * np.where(np.arange(8) == 3, 10, 1))
    assert_allclose(model.predict(X), y, atol=0.03)


@pytest.mark.parametrize(("row", "factor"), [(0, 10), (11, 10), (0, 0.1), (0, -1)])
@pytest.mark.slow
def test_a_slip_at_the_end_of_a_curve_neither_ruins_it_nor_gets_a_term_of_its_own(row, factor):
    X = np.linspace(1, 10, 12)[:, None]
    y = (50 * np.exp(-0.4 * X[:, 0]) + 2) * np.random.default_rng(12).normal(1, 0.02, 12)
    slipped = y * np.where(np.arange(12) == row, factor, 1)
    with pytest.warns(GrossValueWarning, match=f"at index {row}"):
        model = ProductUnitRegressor(random_state=0).fit(X, slipped)
    assert_allclose(model.predict(X), y, rtol=0.1)


@pytest.mark.slow
def test_a_steep_end_is_kept_if_some_formula_explains_it():
    x, n_suspected = np.linspace(0.1, 0.98, 12)[:, None], 0
    for seed in range(3):
        y = 2 / (1 - x[:, 0]) * np.random.default_rng(seed).normal(1, 0.03, 12)
        n_suspected += len(suspects(x, y, np.ones(12), False))
        assert ProductUnitRegressor(random_state=0).fit(x, y).gross_values_.empty
    assert n_suspected == 3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("factor", "counts"), [(1, (0, 0)), (10, (17, 20)), (-1, (17, 20))])
def test_six_rows_mostly_show_a_stated_formula_its_last_slip(factor, counts):
    x, n_found = np.linspace(1, 12, 6)[:, None], 0
    for seed in range(20):
        y = 214 * -np.expm1(-0.35 * x[:, 0]) + np.random.default_rng(seed).normal(0, 3, 6)
        y[-1] *= factor
        n_found += len(FormulaRegressor("a * (1 - exp(-b * x0))").fit(x, y).gross_values_)
    assert counts[0] <= n_found <= counts[1]


@pytest.mark.parametrize(
    ("name", "formula", "row"),
    [("line", "line(x0)", 11), ("decay", "decay(x0)", 0), ("peak", "gaussian(x0) + c", 4)],
)
def test_a_slip_does_not_ruin_a_stated_formula(name, formula, row, tmp_path):
    X, y = sample(name, 12)
    slipped = y * np.where(np.arange(12) == row, 10, 1)
    with pytest.warns(GrossValueWarning, match=f"at index {row}"):
        model = FormulaRegressor(formula).fit(X, slipped)
    assert_allclose(model.predict(X), y, atol=0.06 * y.max())
    assert model.statistics_["n_rows"] == 11
    save_model(model, tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").gross_values_["row"].tolist() == [row]


def test_a_stated_formula_names_a_far_input_unless_told_to_keep_it():
    X, y = sample("line", 20)
    X[5] *= 100
    with pytest.warns(GrossValueWarning, match="in 'x0' at index 5"):
        assert FormulaRegressor("line(x0)").fit(X, y).constants_["slope"] == pytest.approx(5, 0.05)
    assert FormulaRegressor("line(x0)", gross_values="keep").fit(X, y).gross_values_.empty


@pytest.mark.parametrize(
    "model", [FormulaRegressor("decay(x0)"), ProductUnitRegressor(random_state=0)]
)
def test_a_slip_in_an_input_does_not_ruin_a_curve_of_seven_rows(model):
    X, y = sample("decay", 7)
    with pytest.warns(GrossValueWarning, match="in 'x0' at index 2"):
        model.fit(X * np.where(np.arange(7) == 2, 100, 1)[:, None], 1 / y)
    assert_allclose(model.predict(X), 1 / y, rtol=0.15)


@pytest.mark.parametrize("formula", ["a * x0 + b * x1 + c", None])
def test_a_slip_in_one_of_two_inputs_gets_no_term_of_its_own(formula):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (10, 2))
    y, slipped = X @ [3, 2] + rng.normal(0, 0.2, 10), X.copy()
    slipped[3, 0] *= 10
    model = FormulaRegressor(formula) if formula else ProductUnitRegressor(random_state=0)
    with pytest.warns(GrossValueWarning, match="at index 3"):
        assert_allclose(model.fit(slipped, y).predict(X), y, atol=0.8)


def test_a_search_that_the_time_limit_cuts_short_does_not_replace_a_whole_one(monkeypatch):
    learned = Learner.learned

    def until_the_deadline(self, *rows):
        result = learned(self, *rows)
        monkeypatch.setattr(Budget, "expired", True)
        return result

    monkeypatch.setattr(Learner, "learned", until_the_deadline)
    x = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 100.0])
    y = 100 * x / (5 + x) + np.random.default_rng(0).normal(0, 1, 10)
    with pytest.warns(GrossValueWarning):
        assert ProductUnitRegressor(random_state=0).fit(x[:, None], y).score(x[:, None], y) > 0.99


def test_a_far_dose_that_the_formula_predicts_is_kept():
    x = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 100.0])
    y = 100 * x / (5 + x) + np.random.default_rng(0).normal(0, 1, 10)
    assert suspects(x[:, None], y, np.ones(10), False) == [(9, 0)]
    assert ProductUnitRegressor(random_state=0).fit(x[:, None], y).gross_values_.empty


@pytest.mark.parametrize("model", [FormulaRegressor("line(x0)"), ProductUnitRegressor()])
def test_one_step_of_the_last_digit_is_no_outlier(model):
    y = np.where(np.arange(40) == 17, 2.1, 2.0)
    assert model.fit(np.arange(40)[:, None], y).gross_values_.empty


@pytest.mark.parametrize("model", [FormulaRegressor("line(x0)"), ProductUnitRegressor()])
def test_values_whose_squares_vanish_are_refused(model):
    X, y = sample("line", 10)
    with pytest.raises(InputError, match="'x0' has no value beyond 1e-150"):
        model.fit(X * 1e-170, y)
    with pytest.raises(InputError, match="The target has no value beyond"):
        model.fit(X, y * 1e-170)


def test_a_stated_formula_keeps_a_steep_end_and_a_second_regime():
    x, noise = np.linspace(1, 10, 200), np.random.default_rng(0).normal(1, 0.05, 200)
    steep = FormulaRegressor("decay(x0)").fit(x[::20, None], (np.exp(2 * x) * noise)[::20])
    broken = FormulaRegressor("line(x0)").fit(x[:, None], np.where(x > 9.9, 0, 100 + x) + noise)
    assert steep.gross_values_.empty
    assert broken.gross_values_.empty


def test_the_sign_and_order_of_the_rows_do_not_decide_a_stated_formulas_outliers():
    X, y = sample("decay", 12)
    y[-1] *= 10
    with pytest.warns(GrossValueWarning, match="at index 0"):
        FormulaRegressor("decay(x0)").fit(X[::-1], -y[::-1])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_misplaced_point_is_known_on_fewer_rows_than_any_other_slip(monkeypatch):
    x = np.linspace(0, 2.2, 6)

    def n_found():
        count = 0
        for seed in range(20):
            y = 1.8 + 11 * x - 4.9 * x**2 + np.random.default_rng(seed).normal(0, 0.2, 6)
            y[3] /= 10
            model = FormulaRegressor("a + b * x0 + c * x0^2").fit(x[:, None], y)
            count += model.gross_values_["row"].tolist() == [3]
        return count

    assert n_found() >= 17
    monkeypatch.setattr(slips, "MISPLACED", (1e9,))
    assert n_found() <= 12


@pytest.mark.parametrize(
    "model", [FormulaRegressor("a + b * exp(-k * x0)"), ProductUnitRegressor(random_state=0)]
)
def test_a_misplaced_point_in_an_input_is_named_though_it_lands_among_the_others(model):
    x = np.linspace(0, 90, 16)
    y = 21 + 66 * np.exp(-0.034 * x) + np.random.default_rng(0).normal(0, 0.1, 16)
    x[8] /= 10
    with pytest.warns(GrossValueWarning, match="4.8 in 'x0' at index 8"):
        model.fit(x[:, None], y)


@pytest.mark.parametrize(("row", "factor"), [(25, 100), (29, 10), (29, -1)])
def test_noise_that_grows_over_decades_does_not_hide_a_slip_from_least_squares(row, factor):
    x = np.geomspace(0.02, 4000, 30)
    y = 3.4 * x**0.73 * np.random.default_rng(0).normal(1, 0.08, 30)
    assert FormulaRegressor("a * x0^b").fit(x[:, None], y).gross_values_.empty
    y[row] *= factor
    with pytest.warns(GrossValueWarning, match=f"1 row.* at index {row}"):
        FormulaRegressor("a * x0^b").fit(x[:, None], y)


def test_a_far_input_does_not_drag_an_honest_row_out_with_it():
    x = np.array([1950, 1964, 1978, 1992, 2006, 202.0])
    y = np.array([-41.53, -14.57, 11.76, 39.85, 88.97, 142.8])
    with pytest.warns(GrossValueWarning, match="1 row.*202 in 'x0' at index 5"):
        ProductUnitRegressor(random_state=0).fit(x[:, None], y)


@pytest.mark.slow
def test_eight_rows_that_run_up_to_a_pole_give_the_pole():
    x, n_found = np.linspace(0.1, 0.9, 8)[:, None], 0
    for seed in range(6):
        y = 2 / (1 - x[:, 0]) * np.random.default_rng(seed).normal(1, 0.03, 8)
        model = ProductUnitRegressor(random_state=0).fit(x, y)
        assert model.gross_values_.empty
        n_found += model.predict([[0.95]])[0] == pytest.approx(40, rel=0.1)
    assert n_found >= 5


@pytest.mark.parametrize(
    ("formula", "curve"),
    [
        ("plateau(x0)", lambda x: -100 * np.expm1(-3 * x)),
        ("two_lines(x0)", lambda x: 5 * x + 100 * np.maximum(x - 9.9, 0)),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_row_that_alone_shows_a_constant_of_the_true_formula_is_kept(formula, curve):
    x = np.arange(12.0)
    for seed in range(15):
        y = curve(x) + np.random.default_rng(seed).normal(size=12)
        assert FormulaRegressor(formula).fit(x[:, None], y).gross_values_.empty


@pytest.mark.parametrize(
    ("model", "name", "n_rows"),
    [
        (FormulaRegressor("line(x0)"), "line", 24),
        (ProductUnitRegressor(random_state=0), "line", 24),
        (FormulaRegressor("gaussian(x0) + c"), "peak", 99),
    ],
)
def test_a_short_table_may_have_two_slips(model, name, n_rows):
    X, y = sample(name, n_rows)
    y[[5, 20]] *= 20
    with pytest.warns(GrossValueWarning):
        assert model.fit(X, y).gross_values_["row"].tolist() == [5, 20]


def test_two_far_rows_side_by_side_are_data():
    X, y = sample("line", 20)
    y[-2:] = 0.1, 0.11
    assert not suspects(X, y, np.ones(20), False)


@pytest.mark.slow
def test_a_zero_is_not_blamed_on_an_ordinary_input():
    rng = np.random.default_rng(2)
    x = rng.uniform(1, 10, 20)
    y = (rng.random(20) < 0.9) * rng.poisson(20 * x)
    with pytest.warns(GrossValueWarning, match="0 in 'y' at index 5"):
        ProductUnitRegressor(random_state=0).fit(x[:, None], y)
