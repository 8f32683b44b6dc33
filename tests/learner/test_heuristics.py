"""Each step of the learner that only improves a fit, against the same learner without it."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import Constant
from pspunn.learner import search, selection, tuning
from pspunn.learner.formula_proposer import FormulaProposer
from pspunn.learner.lasso import path
from pspunn.learner.lasso.losses import CrossEntropy, RegressionLoss
from pspunn.learner.lasso.objective import Objective, Penalty
from pspunn.learner.lasso.solver import fit_weights
from pspunn.learner.lasso.units import propose
from pspunn.learner.training import TrainingSet

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def classifier(X, y):
    return ProductUnitClassifier(factors="powers", random_state=0).fit(X, y)


def test_calibration_improves_the_probabilities_of_new_rows(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (3000, 8))
    y = np.log(X[:, :4] / X[:, 4:]).sum(axis=1) + rng.logistic(0, 0.5, 3000) > 0

    def new_rows_loss():
        models = [classifier(X[k : k + 50], y[k : k + 50]) for k in range(0, 400, 50)]
        return np.mean([log_loss(y[400:], each.predict_proba(X[400:])) for each in models])

    calibrated = new_rows_loss()
    monkeypatch.setattr(CrossEntropy, "inverse_temperature", lambda *_: 1.0)
    assert calibrated < 0.95 * new_rows_loss()


def test_pruning_shortens_a_network_and_keeps_its_accuracy(monkeypatch):
    monkeypatch.setattr(FormulaProposer, "_searches", [])
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (1250, 3))
    y = np.sin(X[:, 0] * X[:, 1]) + np.abs(X[:, 2] - 2) + rng.normal(0, 0.1, 1250)

    def size_and_error():
        model = ProductUnitRegressor(max_hidden=4, random_state=0).fit(X[:250], y[:250])
        return np.count_nonzero(model.exponents_), 1 - model.score(X[250:], y[250:])

    size, error = size_and_error()
    monkeypatch.setattr(path.Stage, "smaller", lambda *_: ())
    whole_size, whole_error = size_and_error()
    assert size < 0.8 * whole_size
    assert error < 1.1 * whole_error


def test_the_adaptive_penalty_keeps_idle_columns_out(monkeypatch):
    monkeypatch.setattr(FormulaProposer, "_searches", [])
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (1200, 15))
    y = np.sin(X[:, 0] * X[:, 1]) + rng.normal(0, 0.05, 1200)

    def new_rows_error():
        model = ProductUnitRegressor(max_hidden=4, random_state=0).fit(X[:200], y[:200])
        return 1 - model.score(X[200:], y[200:])

    adaptive = new_rows_error()
    monkeypatch.setattr(path, "_relevance", lambda *_: 1.0)
    assert adaptive < 0.7 * new_rows_error()


def test_fitting_one_wild_row_saves_little(monkeypatch):
    noise, ones = np.random.default_rng(0).normal(size=200), np.ones(200)
    target = np.linspace(0, 20, 200) + noise
    scorer = selection.Scorer(
        TrainingSet(ones[:, None], ones[:1] < 0, target, ones, ones), "squared"
    )

    def saved_by_a_spike():
        with_wild_row = scorer.length(np.append(noise[1:], 10) ** 2, 2, 5)
        return with_wild_row - scorer.length(np.append(noise[1:], 0) ** 2, 5, 10)

    assert saved_by_a_spike() < 3
    monkeypatch.setattr(tuning, "TAIL_DEGREES", 1e6)
    assert saved_by_a_spike() > 10


def test_a_network_does_not_undercut_the_true_curve_on_a_dozen_rows(monkeypatch):
    conc = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    noises = np.random.default_rng(0).normal(0, 8, (5, 12))

    def n_networks():
        model = ProductUnitRegressor(random_state=0)
        fits = (model.fit(conc[:, None], 200 * conc / (0.06 + conc) + each) for each in noises)
        return sum("regularised" in each.doubt_ for each in fits)

    assert n_networks() == 0
    monkeypatch.setattr(selection, "_outline", lambda *_: Constant("bias"))
    assert n_networks() >= 3


def test_a_proposed_unit_explains_most_of_a_planted_one():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(20, 400))
    loss = RegressionLoss(
        np.exp(0.7 * logs[3] - 0.5 * logs[11]), np.ones(400), None, LOSSES["squared"]
    )
    objective = Objective(logs, loss, Penalty(0.1, 0.002, 0.2))
    constant = objective.constant_fit()
    units = [propose(objective, constant, 20, rng) for _ in range(10)]
    left = [fit_weights(objective, constant.model.with_unit(unit)).value for unit in units]
    assert max(left) < 0.2 * constant.value


def test_a_proposed_unit_finds_bases_that_act_only_together():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(60, 400))
    product = logs[3] * logs[11]
    product -= np.linalg.lstsq(logs.T, product)[0] @ logs  # no gradient points to the partner
    loss = RegressionLoss(product + logs[3] / 3, np.ones(400), None, LOSSES["squared"])
    objective = Objective(logs, loss, Penalty(0.1, 0.002, 0.2))
    units = np.array([propose(objective, objective.constant_fit(), 60, rng) for _ in range(10)])
    assert units[:, [3, 11]].all(axis=1).mean() >= 0.8


def test_eight_rough_rows_of_a_rise_and_fall_are_mostly_no_constant():
    t = np.array([0, 0.3, 1, 3.5, 5, 7, 9, 24])[:, None]
    curve = 11 * (np.exp(-0.09 * t[:, 0]) - np.exp(-1.4 * t[:, 0]))
    noise = np.random.default_rng(0).normal(0, 1.7, (8, 8))
    fits = [ProductUnitRegressor(random_state=0).fit(t, curve + each) for each in noise]
    assert sum(each.n_hidden_ > 0 for each in fits) > len(fits) / 2


def test_a_power_law_has_about_one_price_whichever_proposer_found_it(monkeypatch):
    offered = []

    def select(self, candidates):
        offered.extend(candidates)
        return selection.shortest(candidates)

    monkeypatch.setattr(search.Search, "select", select)
    monkeypatch.setattr(search.Search, "_is_final", lambda *_: False)
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (40, 2))
    y = X[:, 0] ** 1.7 / X[:, 1] ** 1.25 * rng.lognormal(0, 0.05, 40)
    ProductUnitRegressor(factors="powers", random_state=0).fit(X, y)
    network = selection.shortest(each for each in offered if each.is_regularised)
    assert offered[0].size == network.size == 2
    assert offered[0].length < network.length + 1
