from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pspunn import ProductUnitRegressor, load_model
from pspunn.errors import InputError, SizeCapWarning
from pspunn.formula.losses import LOSSES, Loss

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error", "ignore:Values far outside")]

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 5, (60, 2))
NOISE = RNG.normal(size=60)
FAR = np.array(list(product([-1e100, -3, 0, 1e-100, 0.5, 3, 9, 1e3, 1e100], repeat=2)))


def fit(X, y, sample_weight=None, **params):
    return ProductUnitRegressor(random_state=0, **params).fit(X, y, sample_weight)


def test_auto_follows_the_kind_of_noise():
    law = X[:, 0] ** 2 * X[:, 1]
    assert fit(X, law * np.exp(0.3 * NOISE), factors="powers").loss_ == "relative"
    assert fit(X, 20 + law + 5 * NOISE, factors="powers").loss_ == "squared"


def test_counts_with_zeros_give_their_rate():
    rng = np.random.default_rng(0)
    rows = rng.uniform(1, 5, (400, 2))
    rate = rows[:, 0] ** 2 / rows[:, 1] / 3
    assert_allclose(fit(rows, rng.poisson(rate), loss="poisson").predict(rows), rate, rtol=0.3)


@pytest.mark.parametrize(
    ("loss", "value"), [("auto", 0), ("poisson", 0), ("poisson", 3), ("relative", 3)]
)
def test_a_constant_target_is_predicted(loss, value):
    model = fit(X, np.full(60, value), loss=loss)
    assert model.loss_ == (loss if value else "squared")  # no logarithm gives a mean of 0
    assert_allclose(model.predict(FAR), value)


@pytest.mark.parametrize(
    ("loss", "mean"), [("squared", 3.25), ("poisson", 3.25), ("relative", 8**0.5)]
)
def test_the_constant_is_the_weighted_mean_that_the_loss_asks_for(loss, mean):
    model = fit(np.ones((3, 1)), [1, 4, 99], [1, 3, 0], loss=loss)
    assert_allclose(model.predict([[1]]), mean)


@pytest.mark.parametrize(("loss", "value"), [("relative", 0), ("poisson", -1)])
def test_a_target_that_a_loss_cannot_take_is_named(loss, value):
    with pytest.raises(InputError, match=f"{loss} loss needs .* {value} at index 2"):
        fit(X[:4], [1, 2, value, 3], loss=loss)


@pytest.mark.parametrize(("loss", "scale"), [("auto", 1e140), ("poisson", 1e-140)])
def test_magnitudes_do_not_matter(loss, scale):
    y = X[:, 0] ** 2 / X[:, 1] * scale
    assert_allclose(fit(X / scale, y, loss=loss).predict(X / scale), y, rtol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "relative", "poisson"])
def test_with_plain_powers_the_attributes_are_the_whole_formula(loss):
    y = X[:, 1] * np.exp(-X[:, 0] / 2 + 0.02 * NOISE) + 1
    model = fit(X, y, loss=loss, factors="powers")
    for point in model.front_.index:
        assert model.select(point).input_names_.tolist() == ["x0", "x1"]
        if "(x0 /" in model.formula():  # a steep power is printed of a rescaled column
            continue
        units = np.exp(np.log(X) @ model.exponents_.T)
        by_hand = units @ np.ravel(model.output_weights_) + model.intercept_
        assert_allclose(model.predict(X), by_hand)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 5])
def test_a_handful_of_rows_gives_a_front_that_starts_with_the_constant(n_rows):
    model = fit(X[:n_rows], X[:n_rows, 0] * 2)
    sizes = model.front_["n_exponents"]
    assert sizes[0] == 0
    assert (np.diff(sizes) > 0).all()
    assert np.isfinite(model.predict(X[:n_rows])).all()


@pytest.mark.parametrize("shape", [(100, 500), (300, 140)])
def test_noise_stays_a_constant_on_a_wide_table(shape):
    rng = np.random.default_rng(0)
    assert fit(rng.uniform(1, 5, shape), rng.normal(size=shape[0])).n_hidden_ == 0


def test_the_default_cap_does_not_bind_in_silence(monkeypatch):
    monkeypatch.setattr("pspunn.estimators.product_unit_base.DEFAULT_MAX_EXPONENTS", 10)
    rng = np.random.default_rng(0)
    table = rng.uniform(1, 5, (300, 30))
    with pytest.warns(SizeCapWarning, match="cap of 10 exponents"):
        fit(table, np.log(table) @ rng.normal(size=30) + rng.normal(0, 0.1, 300), factors="powers")


def test_a_file_of_version_one_has_the_squared_loss():
    model = load_model(Path(__file__).parents[1] / "fixtures/version-1/ProductUnitRegressor.json")
    assert model.loss == model.loss_ == "squared"


def test_a_new_loss_is_one_entry(monkeypatch):
    gamma = Loss(
        lambda y, mean: 2 * (y / mean - 1 - np.log(y / mean)),
        variance=lambda mean: mean**2,
        accepts=lambda y: y > 0,
        needs="above 0",
        is_positive=True,
    )
    monkeypatch.setitem(LOSSES, "gamma", gamma)
    rng = np.random.default_rng(0)
    rows = rng.uniform(1, 5, (300, 8))
    for slopes in ([2, 0, 0, 0, 0, 0, 0, -1], rng.normal(0, 0.4, 8)):
        mean = np.exp(np.log(rows) @ slopes)
        y = rng.gamma(2, mean / 2)
        model = fit(rows, y, loss="gamma", factors="powers")
        assert model.loss_ == "gamma"
        # The relative loss would give the geometric mean, which is a quarter lower.
        assert np.mean(y / model.predict(rows)) == pytest.approx(1, abs=0.01)
        assert np.median(np.abs(model.predict(rows) / mean - 1)) < 0.2
        assert model.predict_interval(rows).shape == (300, 2)


def test_a_named_loss_is_the_one_that_is_minimised():
    x = np.linspace(0, 5, 16)
    y = 900 * np.exp(-1.3 * x) * (1 + 0.02 * np.random.default_rng(3).normal(size=16))
    model = ProductUnitRegressor(loss="squared", random_state=0).fit(x[:, None], y)
    # At the least sum of squares, no change of scale helps.
    predictions = model.predict(x[:, None])
    assert predictions @ y / (predictions @ predictions) == pytest.approx(1, abs=1e-7)
