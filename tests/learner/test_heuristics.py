"""Each step of the search that only improves a fit, against the same search without it."""

import numpy as np
import pandas as pd
from pspunn.learner.losses import SquaredLoss
from pspunn.learner.objective import Objective, Penalty
from pspunn.learner.proposals import propose
from pspunn.learner.solver import fit_weights
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

from pspunn import ProductUnitClassifier
from pspunn.learner import tuning


def classifier(X, y):
    return ProductUnitClassifier(random_state=0).fit(X, y)


def test_a_shrunk_model_gets_fractions_where_the_data_do_not_object():
    exponents = classifier(*load_iris(return_X_y=True)).exponents_
    twelfths = exponents[exponents != 0] * 12
    assert np.isclose(twelfths, twelfths.round(), rtol=1e-12).mean() >= 0.5


def test_the_ratio_of_a_category_is_not_snapped_as_if_it_were_a_power():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"kind {k}": rng.choice(["no", "yes"], 300) for k in range(8)})
    y = (X == "yes") @ np.linspace(1, 3, 8) + rng.logistic(size=300) > 8
    exponents = classifier(X, y).exponents_
    twelfths = exponents[exponents != 0] * 12
    assert len(twelfths) >= 6
    assert not np.isclose(twelfths, twelfths.round(), rtol=1e-12).any()


def test_calibration_improves_the_probabilities_of_new_rows(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (3000, 4))
    y = X[:, 0] / X[:, 1] > 1

    def new_rows_loss():
        return log_loss(y[100:], classifier(X[:100], y[:100]).predict_proba(X[100:]))

    calibrated = new_rows_loss()
    monkeypatch.setattr(tuning, "SHARPNESS_RANGE", (1.0, 1.0))
    assert calibrated < 0.95 * new_rows_loss()


def test_climbing_back_gives_better_small_models(monkeypatch):
    X = np.random.default_rng(2).uniform(1, 5, (400, 8))
    y = (X[:, 0] / X[:, 1] > 1.3) + 2 * (X[:, 2] * X[:, 3] > 9)

    def error_by_size():
        front = classifier(X, y).front_.set_index("n_exponents")["error"]
        return front.reindex(range(20), method="ffill")

    climbed = error_by_size()
    monkeypatch.setattr(tuning, "STAGES_BACK", 0)
    assert (climbed / error_by_size()).min() < 0.9


def test_a_proposed_unit_explains_most_of_a_planted_one():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(20, 400))
    target = np.exp(0.7 * logs[3] - 0.5 * logs[11])
    objective = Objective(logs, SquaredLoss(target, np.ones(400)), Penalty(0.1, 0.002, 0.2))
    constant = objective.constant_fit()
    left = [
        fit_weights(
            objective, constant.model.with_unit(propose(objective, constant, 20, rng))
        ).value
        for _ in range(10)
    ]
    assert max(left) < 0.2 * constant.value
