"""What every classifier must do with a user's table."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pspunn import (
    CascadeCorrelationClassifier,
    FormulaRegressor,
    InputError,
    ProductUnitClassifier,
    PSOMLPClassifier,
    PSPUNNClassifier,
    limits,
)
from pspunn.errors import LimitWarning

X = pd.DataFrame({"a": np.linspace(10, 20, 40), "b": np.tile([1.0, 2, 3, 4], 10)})
y = np.repeat([0, 1], 20)


@pytest.fixture(
    params=[
        PSPUNNClassifier(max_iter=150),
        CascadeCorrelationClassifier(3),
        PSOMLPClassifier(max_iter=20),
        ProductUnitClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def model(request):
    return clone(request.param).set_params(random_state=0)


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 10], [False, True], [-1.0, 1.0]])
def test_the_same_labels_come_back(model, labels):
    model.fit(X, [labels[i] for i in y])
    assert model.predict(X.iloc[[0, -1]]).tolist() == labels


@pytest.mark.parametrize("dtype", ["category", "string", "Int64", object])
def test_labels_of_any_pandas_type(model, dtype):
    target = pd.Series(y + 3).astype(dtype)
    assert model.fit(X, target).predict(X.iloc[[0, -1]]).tolist() == target.iloc[[0, -1]].tolist()


@pytest.mark.parametrize("wrap", [pd.Series, pd.DataFrame])
@pytest.mark.parametrize(
    ("labels", "dtype"), [([False, True], "boolean"), ([2**60, 2**60 + 1], "Int64")]
)
@pytest.mark.filterwarnings("ignore:A column-vector")
def test_nullable_labels_do_not_turn_into_floats(wrap, labels, dtype):
    model = PSOMLPClassifier(max_iter=1).fit(X, wrap(np.repeat(labels, 20), dtype=dtype))
    np.testing.assert_array_equal(model.classes_, np.array(labels), strict=True)


def test_a_masked_value_is_a_gap(model):
    masked = np.ma.masked_equal(X.assign(b=np.where(X.b == 2, -999, X.b)).to_numpy(), -999)
    expected = clone(model).fit(masked.filled(np.nan), y).predict_proba(masked.filled(np.nan))
    np.testing.assert_array_equal(model.fit(masked, y).predict_proba(masked), expected)


def test_columns_in_another_order_are_refused(model):
    with pytest.raises(ValueError, match="same order"):
        model.fit(X, y).predict(X[["b", "a"]])


def test_a_tiny_column_is_learned_and_a_constant_one_ignored(model):
    table = pd.DataFrame({"tiny": X.a * 1e-20, "constant": 7.0})
    assert model.fit(table, y).score(table, y) >= 0.9
    assert (model.predict_proba(table) == model.predict_proba(table.assign(constant=-9e9))).all()


@pytest.mark.parametrize("value", [0, -5, 1.7e308, -1.7e308])
def test_far_values_give_finite_output_and_a_warning(model, value):
    model.fit(X, y)
    with pytest.warns(UserWarning, match="far outside the training range") as caught:
        probabilities = model.predict_proba(X.assign(a=value))
    assert sum(each.category is not LimitWarning for each in caught) == 1
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_ordinary_values_are_not_called_far(model):
    model.fit(X, y)
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", LimitWarning)  # PSPUNN holds inputs to the training range
        assert model.predict(X.iloc[:1].assign(a=9.5)) == [0]


def test_text_and_gaps(model):
    table = X.assign(a=np.where(y, "red", "blue"), b=X.b.mask(X.b == 2))
    assert model.fit(table, y).score(table, y) == 1
    with pytest.warns(UserWarning, match="unseen") as caught:
        model.predict(table.assign(a="teal"))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("table", "target", "cause"),
    [
        (X, np.zeros(40), "only one class"),
        (X, np.where(y, 1, np.nan), "NaN or None in 20 row"),
        (X, ["yes", np.nan] * 20, "NaN or None in 20 row"),
        (X, pd.Series(["a", 1] * 20), "all text or all numbers"),
        (X, ["a", 1] * 20, "all text or all numbers"),
        (X, ("yes", np.nan) * 20, "NaN or None in 20 row"),
        (X, np.ma.masked_array(y, mask=np.arange(40) < 5), "NaN or None in 5 row"),
        (X, pd.Series([True, None] * 20, dtype="boolean"), "NaN or None in 20 row"),
        (X, y[:-1], "inconsistent numbers of samples"),
        (X.assign(b=np.inf), y, "'b' holds infinity"),
        (X.iloc[:0], y[:0], "empty"),
        (X[["a", "a"]], y, "two columns named 'a'"),
    ],
)
def test_bad_data_is_named_and_leaves_no_half_fitted_model(model, table, target, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(table, target)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_too_many_classes(model):
    target = np.repeat(np.arange(limits.MAX_CLASSES + 1), 3)
    with pytest.raises(InputError, match="Too many classes"):
        model.fit(target[:, None], target)


def test_every_parameter_is_checked(model):
    for name in model.get_params():
        with pytest.raises(InputError, match=f"'{name}' parameter"):
            clone(model).set_params(**{name: "nonsense"}).fit(X, y)


def test_the_global_random_state_is_untouched(model):
    before = np.random.get_state()  # noqa: NPY002
    model.set_params(random_state=None).fit(X, y)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_it_works_in_a_pipeline_and_a_search(model):
    pipeline = make_pipeline(StandardScaler(), model)
    grid = {f"{pipeline.steps[-1][0]}__random_state": [0, 1]}
    folds = [(np.arange(0, 40, 2), np.arange(1, 40, 2))]
    search = GridSearchCV(pipeline, grid, cv=folds, error_score="raise").fit(X, y)
    assert search.best_score_ == cross_val_score(search.best_estimator_, X, y, cv=folds)[0] > 0.8


def test_a_polars_frame_keeps_its_names_and_its_order_is_checked():
    X = pl.DataFrame({"a": pl.Series([1, 2, 3, 4], dtype=pl.Int128), "b": [2.0, 1, 5, 3]})
    model = FormulaRegressor("k * a + b").fit(X, pl.Series([4.0, 5, 11, 11]))
    assert model.formula() == "y = 2 * a + b"
    with pytest.raises(ValueError, match="same order"):
        model.predict(X.select("b", "a"))


def test_labels_may_be_of_numpys_string_type():
    labels = np.array(["low", "low", "high", "high"], dtype=np.dtypes.StringDType())
    model = PSPUNNClassifier(max_iter=5, k=0, backend="numpy", random_state=0)
    assert model.fit([[1], [2], [8], [9]], labels).predict([[1], [9]]).tolist() == ["low", "high"]
