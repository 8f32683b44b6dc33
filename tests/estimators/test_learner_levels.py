import re

import numpy as np
import pandas as pd
import pytest

from pspunn import ProductUnitRegressor, load_model, save_model

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]


def shops(n_levels, n_rows):
    rng = np.random.default_rng(0)
    codes = np.arange(n_rows) % n_levels
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": rng.uniform(1, 5, n_rows)})
    return X, rng.uniform(1, 5, n_levels)[codes], rng.normal(size=n_rows)


@pytest.mark.parametrize(("n_levels", "multiplies"), [(20, True), (20, False), (60, True)])
def test_many_categories_get_a_constant_each_beside_the_true_form(n_levels, multiplies, tmp_path):
    X, effects, noise = shops(n_levels, 8 * n_levels)
    truth = effects * X.x**2 if multiplies else 4 * effects + X.x**2
    y = truth * np.exp(0.02 * noise) if multiplies else truth + 0.2 * noise
    model = ProductUnitRegressor(random_state=0).fit(X, y)
    assert "x^2" in model.formula()
    assert n_levels <= model.n_weights_ <= n_levels + 1
    assert model.score(X, truth) > 0.999
    error = model.front_["error"][model.front_["selected"]].item()
    assert 1 < error / np.std(y - truth) < 1.25
    save_model(model, tmp_path / "model.json")
    assert np.array_equal(load_model(tmp_path / "model.json").predict(X), model.predict(X))


def test_many_idle_categories_are_left_out():
    X, _, noise = shops(40, 120)
    model = ProductUnitRegressor(random_state=0).fit(X, X.x**2 * np.exp(0.05 * noise))
    assert "shop" not in model.formula()


@pytest.mark.parametrize("pair", [(0, 1), (1, 2), (False, True)])
def test_a_column_of_two_values_is_never_a_shifted_power(pair):
    rng = np.random.default_rng(0)
    is_on = rng.random(200) < 0.5
    X = pd.DataFrame(
        {"on": np.where(is_on, *pair[::-1]), **{f"x{i}": rng.uniform(1, 5, 200) for i in range(2)}}
    )
    y = 2.0**is_on * X.iloc[:, 1:].prod(axis=1) ** 0.5 * rng.lognormal(0, 0.3, 200)
    model = ProductUnitRegressor(random_state=0).fit(X, y)
    for point in model.front_.index:
        assert not re.search(r"\(on [-+]|on'", model.select(point).formula())
    assert "on" in model.formula()
