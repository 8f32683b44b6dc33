"""Models with chosen or random networks, so that no test depends on what a search finds."""

import numpy as np
import pandas as pd
import pytest

from pspunn.estimators.base import TableClassifier, TableEstimator
from pspunn.estimators.formula import FormulaMixin
from pspunn.model.product import MAX_LOG_VALUE, ProductNetwork, Scaling

ODD_NAMES = [
    *["N", "lambda", "temp_%", "a b", "a_b", "a  b", "a\nb", "a\\nb", "h1", "", " ", "1", "int"],
    *['say "hi"', "it's", "`", "'''", '"""', "back\\", "*/ x /*", "/*/", "what??/", "??)", "{0}"],
    *[
        "NAN",
        "errno",
        "row",
        "größe",
        "grosse",
        "Δt",
        "\u0391",
        "温度",
        "湿度",
        "🙂",
        "a\u202eb",
        "a\rb",
    ],
    *["$x^2$", "\\input{x}", "#&~", "a--b", "[1]", "x" * 70, "x" * 71, "µ°C²", "łő\u0328ǎΩςϑ"],
]


class Given(FormulaMixin, TableEstimator):
    def fit(self, X, y):
        raise AssertionError("These models are given their network.")


class Regressor(Given):
    def predict(self, X):
        return self._outputs(X)[:, 0]


class Classifier(Given, TableClassifier):
    pass


def _model(
    frame, exponents, weights, bias, *, labels=None, link="softmax", raw=False, capped=False
):
    """With `raw`, the bases are the columns themselves. Otherwise they span [1, 3]."""
    model = Regressor() if labels is None else Classifier()
    model.feature_names_in_ = np.array(frame.columns, dtype=object)
    model.n_features_in_ = frame.shape[1]
    inputs = model._fit_encoding(frame)
    scaling = Scaling.to_paper_range(inputs)
    if raw:
        zeros = np.zeros(inputs.shape[1])
        scaling = Scaling(scaling.low / 1e6, scaling.high * 1e6, zeros, zeros + 1, zeros)
    exponents = np.array(exponents, float).reshape(-1, inputs.shape[1])
    bias = np.array(bias, float, ndmin=1)
    logs = scaling.log_bases(inputs) @ exponents.T
    shifts = np.zeros(len(exponents)) if raw else logs.max(axis=0)
    caps = np.full(len(exponents), 0.0 if capped else MAX_LOG_VALUE)
    weights = np.array(weights, float).reshape(len(exponents), len(bias))
    model._network = ProductNetwork(scaling, exponents, shifts, caps, weights, bias)
    if labels is None:
        model._target_spread = float(np.std(model.predict(frame)))
    else:
        model.classes_, model._link = np.array(labels), link
    return model


def _random_model(seed, labels=None, link="softmax"):
    """Return a model of numbers on any scale, categories and gaps, and its training rows."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "mass": rng.uniform(1, 5, 40) * 10.0 ** rng.integers(-25, 25),
            "year": rng.normal(2000, 3, 40),
            "shift": np.where(np.arange(40) < 5, np.nan, rng.normal(size=40)),
            "colour": ["red", "green", "blue", None, "red"] * 8,
            "grade": pd.Categorical([1, 2, 3, 3] * 10),
            "fixed": 7.0,
        }
    )
    n_hidden, n_outputs = rng.integers(5), len(labels) if labels else 1
    exponents = rng.normal(size=(n_hidden, 12)) * rng.choice([1, 5, 80])
    exponents *= rng.random(exponents.shape) < 0.5
    weights = rng.normal(size=(n_hidden, n_outputs)) * (rng.random((n_hidden, n_outputs)) < 0.8)
    bias = rng.normal(size=n_outputs)
    return _model(frame, exponents, weights, bias, labels=labels, link=link, capped=True), frame


@pytest.fixture(scope="session")
def make_model():
    return _model


@pytest.fixture(scope="session")
def random_model():
    return _random_model


@pytest.fixture(scope="session")
def odd_model():
    """Return a classifier whose columns, categories and labels have odd names, and its rows."""
    rng = np.random.default_rng(0)
    n = len(ODD_NAMES)
    frame = pd.DataFrame(rng.uniform(1, 3, (n, n)), columns=ODD_NAMES)
    frame['"kind"*/'] = ODD_NAMES
    exponents, weights = rng.normal(size=(2, 2 * n)) / 3, rng.normal(size=(2, n))
    return _model(frame, exponents, weights, rng.normal(size=n) / 9, labels=ODD_NAMES), frame
