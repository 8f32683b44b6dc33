import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from pspunn import InputError, ProductUnitClassifier, ProductUnitRegressor
from pspunn.errors import LimitWarning
from pspunn.estimators.base import reporting_progress

BOTH = pytest.mark.parametrize("Learner", [ProductUnitClassifier, ProductUnitRegressor])


@parametrize_with_checks(
    [
        ProductUnitClassifier(max_hidden=2, max_exponents=4, factors="powers"),
        ProductUnitRegressor(max_hidden=1, max_exponents=2, factors="powers", loss="squared"),
    ],
)
@pytest.mark.slow
def test_scikit_learn_conventions(estimator, check):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values far outside")
        check(estimator)


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    return X, y, ProductUnitClassifier(random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def diabetes():
    X, y = load_diabetes(return_X_y=True)
    return X, y, ProductUnitRegressor(random_state=0).fit(X[:300], y[:300])


def test_a_boundary_that_no_line_fits_is_learned_without_the_idle_columns():
    X = np.random.default_rng(0).uniform(-1, 1, (900, 4))
    y = X[:, 0] ** 2 + X[:, 1] ** 2 < 0.6
    model = ProductUnitClassifier(random_state=0).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.95
    shuffled = np.column_stack([X[400:, :2], X[:399:-1, 2:]])
    assert np.mean(model.predict(shuffled) == model.predict(X[400:])) > 0.97


def test_noisy_linear_classes_get_probabilities_as_good_as_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 12))
    y = X[:, :4].sum(axis=1) / 2 > rng.logistic(size=4000)
    ours, linear = (
        log_loss(y[400:], model.fit(X[:400], y[:400]).predict_proba(X[400:]))
        for model in (ProductUnitClassifier(random_state=0), LogisticRegression())
    )
    assert ours < 1.02 * linear


def test_a_noisy_regression_keeps_up_with_least_squares(diabetes):
    X, y, model = diabetes
    linear = LinearRegression().fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > linear.score(X[300:], y[300:]) - 0.025
    error = model.front_["error"][model.front_["selected"]].item()
    assert error == pytest.approx(np.std(model.predict(X[300:]) - y[300:]), rel=0.15)


def test_the_front_rises_in_size_and_falls_in_error_and_any_point_can_be_used(wine):
    X, y, fitted = wine
    model = copy.deepcopy(fitted)
    front = model.front_
    assert front["n_exponents"][:3].tolist() == [0, 1, 2]
    assert (front["n_exponents"].diff()[1:] > 0).all()
    assert (front["error"].diff()[1:] < 0).all()
    for point, row in front.iterrows():
        model.select(point)
        assert model.front_["selected"].tolist() == (front.index == point).tolist()
        assert (model.n_hidden_, np.count_nonzero(model.exponents_)) == tuple(row.iloc[:2])
    assert_allclose(model.select(0).predict_proba(X[:1])[0], np.bincount(y) / len(y))


@pytest.mark.parametrize("point", [-1, 99, 1.0, "1"])
def test_a_point_that_is_not_on_the_front_is_refused(wine, point):
    with pytest.raises(InputError, match="a row of front_"):
        wine[2].select(point)


def test_the_plot_shows_the_front(wine):
    model = wine[2]
    axes = model.plot_front()
    assert_array_equal(axes.lines[0].get_xydata(), model.front_[["n_exponents", "error"]])
    assert model.plot_front(axes) is axes


@BOTH
@pytest.mark.parametrize(("max_hidden", "max_exponents"), [(1, None), (12, 1), (2, 5)])
@pytest.mark.slow
def test_caps_hold_on_the_whole_front(Learner, wine, max_hidden, max_exponents):
    model = Learner(max_hidden=max_hidden, max_exponents=max_exponents, random_state=0)
    front = model.fit(wine[0][::2, :7], wine[1][::2]).front_
    assert 1 <= front["n_hidden"].max() <= max_hidden
    assert front["n_exponents"].max() <= (max_exponents or 400)


def test_one_seed_gives_one_model_on_any_number_of_threads(wine):
    X, y, model = wine
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    with threadpool_limits(2):
        again = ProductUnitClassifier(random_state=0).fit(X, y)
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_the_scale_of_a_column_does_not_matter(wine):
    X, y, model = wine
    scaled = X * 10.0 ** np.linspace(-19, 12, 13)
    again = ProductUnitClassifier(random_state=0).fit(scaled, y)
    assert_allclose(again.exponents_, model.exponents_, atol=1e-4)
    assert_allclose(again.predict_proba(scaled), model.predict_proba(X), atol=1e-4)


def test_a_tiny_column_is_learned_and_a_constant_one_ignored():
    X = np.tile([[1e-19, 7], [2e-19, 7], [3e-19, 7]], (8, 1))
    y = np.tile([3, 10, 20], 8)
    for model in (ProductUnitClassifier(random_state=0), ProductUnitRegressor(random_state=0)):
        assert_allclose(model.fit(X, y).predict(X), y, atol=0.05)
        assert not model.exponents_[:, 1].any()


@pytest.mark.parametrize("y", [["no", "no", "yes", "yes"], [3, 3, 10, 10]])
def test_four_rows_give_their_labels_back(y):
    X = [[1], [2], [3], [4]]
    assert ProductUnitClassifier(random_state=0).fit(X, y).predict(X).tolist() == y


@BOTH
def test_a_table_of_constants_gives_a_constant(Learner):
    model = Learner().fit(np.ones((4, 2)), [1, 1, 1, 5])
    assert model.predict([[1, 1]]).tolist() == [
        1 if Learner is ProductUnitClassifier else pytest.approx(2)
    ]


@pytest.mark.parametrize("value", [0.0, -3e-40, 7.0])
def test_a_constant_target_is_predicted(value):
    X = np.arange(10.0)[:, None]
    assert_allclose(ProductUnitRegressor().fit(X, np.full(10, value)).predict(X), value)


def test_text_and_gaps_are_inputs_and_the_target_is_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"colour": rng.choice(["red", "green", "blue"], 120), "size": rng.random(120)})
    X.loc[::4, "size"] = np.nan
    y = (5.0 * (X["colour"] == "red") + 2 * X["size"].isna()).rename("price")
    model = ProductUnitRegressor(random_state=0).fit(X, y)
    assert model.score(X, y) > 0.999
    assert model.formula().startswith("price = ")
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[["size", "colour"]])


@given(arrays(float, (3, 13), elements=st.floats(allow_nan=False, allow_infinity=False)))
@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
def test_any_finite_input_gives_probabilities(wine, X):
    assert_allclose(wine[2].predict_proba(X).sum(axis=1), 1)


@BOTH
@pytest.mark.filterwarnings("error")
def test_extreme_training_values_give_a_finite_model(Learner):
    rng = np.random.default_rng(0)
    X = 10.0 ** rng.uniform([-300, -5, 140], [140, 5, 149], (40, 3)) * [1, 1, -1]
    X[::3, 1] = 0
    y = (X[:, 1] > 1).astype(int)
    assert Learner(max_hidden=2, random_state=0).fit(X, y).score(X, y) > 0.5


@BOTH
def test_only_ratios_of_weights_matter_and_a_zero_drops_the_row(Learner, wine):
    X, y = wine[0][:, :3], wine[1]
    kept = np.arange(len(y)) % 3 > 0
    spoiled = np.where(kept[:, None], X, -1e9)
    weighted = Learner(max_hidden=1, random_state=0).fit(spoiled, y, sample_weight=kept * 1e-6)
    dropped = Learner(max_hidden=1, random_state=0).fit(X[kept], y[kept])
    assert_allclose(weighted.exponents_, dropped.exponents_)


@pytest.mark.parametrize("weight", [None, 1e-320, 1e308])
def test_class_weights_shift_the_probabilities(weight):
    X, y = np.ones((100, 1)), ["a"] * 80 + ["b"] * 20
    for class_weight, share in [(None, 0.2), ("balanced", 0.5), ({"b": 16}, 0.8)]:
        model = ProductUnitClassifier(class_weight=class_weight).fit(X, y, sample_weight=weight)
        assert model.predict_proba(X)[0, 1] == pytest.approx(share)


@pytest.mark.parametrize(
    ("model", "y", "weights", "message"),
    [
        (ProductUnitClassifier(), [1, 1, 1], None, "only one class"),
        (ProductUnitClassifier(class_weight={"cta": 2}), ["cat", "dog", "cat"], None, "mean 'cat'"),
        (ProductUnitClassifier(class_weight={0: -1}), [0, 1, 1], None, "'class_weight' parameter"),
        (ProductUnitClassifier(max_hidden=0), [0, 1, 1], None, "'max_hidden' parameter"),
        (ProductUnitRegressor(time_limit=0), [0, 1, 1], None, "'time_limit' parameter"),
        (ProductUnitRegressor(), ["a", "b", "c"], None, "must be numbers"),
        (ProductUnitRegressor(), [1, 2, {}], None, "must be numbers"),
        (ProductUnitRegressor(), np.arange(3).astype("M8[D]"), None, "not dates"),
        (ProductUnitRegressor(), [1, 2, 3], ["a", "b", "c"], "sample_weight must be numbers"),
        (ProductUnitClassifier(class_weight={0: np.ones(2)}), [0, 1, 1], None, "'class_weight'"),
        (ProductUnitRegressor(), [1, 2, 1e200], None, "Rescale"),
        (ProductUnitRegressor(), [1, 2, 3], [1, -1, 1], "must not be negative"),
        (ProductUnitRegressor(), [1, 2, 3], [0, 0, 0], "zero for every row"),
        (ProductUnitRegressor(), [1, 2, 3], [1, 1], "shape"),
    ],
)
def test_mistakes_are_named(model, y, weights, message):
    with pytest.raises(InputError, match=message):
        model.fit([[1], [2], [3]], y, sample_weight=weights)


@BOTH
def test_a_spent_time_limit_ends_the_search_with_a_usable_model(Learner, wine):
    X, y, _ = wine
    model = Learner(time_limit=1e-9, random_state=0).fit(X, y)
    assert model.n_iter_ <= 3
    assert model.score(X, y) > 0.45


@BOTH
def test_a_time_limit_that_leaves_only_a_constant_brings_a_warning(Learner):
    X, y = np.repeat(np.arange(1.0, 11), 2)[:, None], [0, 1] * 10
    with pytest.warns(ConvergenceWarning, match="time limit") as caught:
        assert Learner(time_limit=1e-9, random_state=0).fit(X, y).n_hidden_ == 0
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert Learner(random_state=0).fit(X, y).n_hidden_ == 0


def test_progress_goes_to_stderr_and_to_a_hook_that_is_not_kept(wine, capsys):
    calls = []
    model = ProductUnitClassifier(max_hidden=1, verbose=True, random_state=0)
    with reporting_progress(lambda done, total: calls.append(done / total)):
        pickle.dumps(model.fit(*wine[:2]))
    assert calls == sorted(calls)
    assert calls[0] < calls[-1] == 1
    printed = capsys.readouterr()
    assert not printed.out
    assert "selected units: 1" in printed.err.splitlines()[-1]


@pytest.mark.filterwarnings("ignore:Values far outside")
def test_a_regularised_model_prints_its_limits_and_names_the_rows_that_they_change(wine):
    X, _, model = wine
    assert "clip(" in model.formula()
    with warnings.catch_warnings(action="error"):
        model.predict(X)
    with pytest.warns(LimitWarning, match="index 1"):
        model.predict(X[:2] * [[1], [1000]])


@pytest.mark.filterwarnings("ignore:Values far outside", "error::pspunn.errors.LimitWarning")
def test_a_short_formula_is_followed_everywhere():
    celsius = np.linspace(1, 35, 30)[:, None]
    model = ProductUnitRegressor(random_state=0).fit(celsius, 1.8 * celsius[:, 0] + 32)
    assert_allclose(model.predict([[-40], [1e6]]), [-40, 1800032])
    assert (model.loss_, model.extrapolates_, model.doubt_) == ("squared", True, "")
    assert model.select(0).doubt_ == model.front_["doubt"][0] == "it uses no input"


@pytest.mark.slow
def test_a_hundred_classes_are_learned():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 100
    X = rng.uniform(1, 9, (100, 5))[y] + rng.normal(0, 0.2, (900, 5))
    model = ProductUnitClassifier(factors="powers", max_hidden=6, random_state=0)
    assert model.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9
