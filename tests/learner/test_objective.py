from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from sklearn.linear_model import Lasso

from pspunn.formula.losses import LOSSES
from pspunn.learner.lasso import objective as objective_module
from pspunn.learner.lasso.descent import descend
from pspunn.learner.lasso.held_out import held_out_outputs
from pspunn.learner.lasso.losses import CrossEntropy, RegressionLoss
from pspunn.learner.lasso.objective import Layer, Penalty, inverse_root
from pspunn.learner.lasso.solver import fit_weights, refine


def flatten(model):
    return np.concatenate([model.exponents.ravel(), model.weights.ravel()])


def unflatten(values, like):
    exponents, weights = np.split(values, [like.exponents.size])
    return Layer(
        exponents.reshape(like.exponents.shape), weights.reshape(like.weights.shape), like.n_linear
    )


def test_gradient_matches_finite_differences(problem):
    objective, model = problem
    objective = replace(objective, penalty=replace(objective.penalty, lasso=0.0))
    fit = objective.evaluate(model)
    slopes = objective.loss.slopes(fit.outputs)
    gradient = np.append(
        objective.exponent_gradient(fit, slopes), objective.weight_gradient(fit, slopes)
    )
    expected = approx_fprime(
        flatten(model), lambda values: objective.evaluate(unflatten(values, model)).value
    )
    assert_allclose(gradient, expected, atol=1e-4)


def test_gauss_newton_matrix_matches_finite_differences(problem, monkeypatch):
    objective, model = problem
    monkeypatch.setattr("pspunn.learner.tuning.NEGLIGIBLE_PROBABILITY", 0)
    monkeypatch.setattr(objective_module, "batches", lambda *_: [slice(70), slice(70, None)])
    fit = objective.evaluate(model)
    jacobian = approx_fprime(
        flatten(model), lambda values: objective.evaluate(unflatten(values, model)).outputs.ravel()
    )
    curvature = approx_fprime(
        fit.outputs.ravel(),
        lambda outputs: objective.loss.slopes(outputs.reshape(-1, 150)).gradient.ravel(),
    )
    penalties = [1.0] * 6 + [0.05, 0.05, 0] * len(model.weights)
    hessian = objective.hessian(
        fit, objective.loss.slopes(fit.outputs), np.nonzero(np.ones((2, 3)))
    )
    assert_allclose(hessian, jacobian.T @ curvature @ jacobian + np.diag(penalties), atol=1e-3)


def test_solver_reaches_the_minimum_that_a_general_solver_finds(problem):
    objective, model = problem
    fit = refine(objective, fit_weights(objective, model), 300, tolerance=1e-10)
    check = minimize(
        lambda values: objective.evaluate(unflatten(values, fit.model)).value,
        flatten(fit.model),
        method="SLSQP",
    )
    assert fit.value < objective.evaluate(model).value
    assert fit.value - check.fun < 1e-3


def test_solver_keeps_to_its_cap_and_to_the_free_exponents(problem):
    objective, model = problem
    start = fit_weights(replace(objective, penalty=Penalty(1e-3, 0.05, 1.0)), model)
    assert (
        refine(
            replace(objective, penalty=Penalty(1e-3, 0.05, 1.0)), start, 20, max_exponents=4
        ).model.n_exponents
        <= 4
    )
    free = np.array([[True, False, False], [False, False, False]])
    moved = refine(objective, fit_weights(objective, model), 20, free=free).model.exponents
    assert np.array_equal(moved != model.exponents, free)


@pytest.mark.parametrize("group_size", [None, 5, 25])
def test_holding_out_is_close_to_refitting_without_the_rows(problem, group_size):
    objective, model = problem
    groups = np.arange(150) // (group_size or 1)
    objective = replace(objective, loss=replace(objective.loss, groups=group_size and groups))
    objective = replace(objective, penalty=Penalty(0.0, 1.0, 20.0))
    free, loss = model.exponents != 0, objective.loss
    fit = refine(objective, fit_weights(objective, model), 200, free=free, tolerance=1e-12)
    estimate = held_out_outputs(objective, fit)[0]
    exact = fit.outputs.copy()
    for group in np.unique(groups[:25]):
        row = groups == group
        without = replace(objective, loss=replace(loss, weights=loss.weights * ~row))
        start = without.evaluate(fit.model)
        exact[:, row] = refine(without, start, 30, free=free, tolerance=1e-9).outputs[:, row]
    first = replace(loss, target=loss.target[:25], weights=np.ones(25))
    trained, estimated, refitted = (
        first.value(each[:, :25]) for each in (fit.outputs, estimate, exact)
    )
    assert abs((estimated - trained) / (refitted - trained) - 1) < 0.3


def test_lasso_step_matches_scikit_learn():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 6))
    y = X @ [2, 0, -1, 0, 0, 0.5] + rng.normal(size=40)
    point = np.zeros(6)
    descend(X.T @ X, -X.T @ y, point, np.zeros(6), 12.0)
    expected = Lasso(alpha=12 / 40, fit_intercept=False, tol=1e-10).fit(X, y).coef_
    assert_allclose(point, expected, atol=0.01)
    assert np.array_equal(point == 0, expected == 0)


def test_huge_exponents_on_many_columns_stay_finite():
    rng = np.random.default_rng(2)
    loss = RegressionLoss(rng.normal(size=50), np.ones(50), None, LOSSES["squared"])
    objective = objective_module.Objective(rng.normal(size=(100, 50)), loss, Penalty(0.1, 0.01))
    start = fit_weights(objective, Layer(np.full((2, 100), 10.0), np.ones((1, 3))))
    assert np.isfinite(flatten(refine(objective, start, 5).model)).all()


def test_inverse_root_inverts_and_survives_a_singular_matrix():
    root = inverse_root(np.array([[4.0, 2], [2, 2]]))
    assert_allclose(root.T @ root, [[0.5, -0.5], [-0.5, 1]])
    assert np.isfinite(inverse_root(np.ones((3, 3)))).all()


def test_holding_a_group_out_never_perfects_a_classifier():
    rng = np.random.default_rng(0)
    labels = np.append(np.zeros(297, int), [1, 2, 2])
    loss = CrossEntropy(labels, np.ones(300), np.arange(300) // 2, 3)
    objective = objective_module.Objective(rng.normal(size=(1, 300)), loss, Penalty(0, 1e-9, 0))
    # The third class is too unlikely to add any curvature.
    fit = objective.evaluate(Layer(np.array([[0.1]]), np.array([[0, 0], [0, -3.0], [0, -8]])))
    held_out = held_out_outputs(objective, fit)[0]
    assert loss.value(held_out) > loss.value(fit.outputs)
    assert (held_out[labels, np.arange(300)] <= fit.outputs[labels, np.arange(300)])[-2:].all()
