"""The law search's kernel, against hand-written formulas, finite differences and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, least_squares

from pspunn.learner.bases import Bases
from pspunn.learner.budget import Budget
from pspunn.learner.front import form_network
from pspunn.learner.laws import kernel, transforms
from pspunn.learner.laws.checks import doubt
from pspunn.learner.laws.form import Columns, Form
from pspunn.learner.laws.sample import Sample
from pspunn.learner.laws.simplifying import expanded, tidied
from pspunn.learner.losses import RelativeLoss, SquaredLoss

SHAPES = {
    kernel.ONE_PLUS: lambda u: 1 + u,
    kernel.EXP: np.exp,
    kernel.SIN: lambda u: np.sin(u + 0.2),
    kernel.COS: lambda u: np.cos(u + 0.2),
    kernel.LOG: np.log,
    kernel.MAX: lambda u: np.maximum(u, 1),
    kernel.MIN: lambda u: np.minimum(u, 1),
}
X = np.random.default_rng(0).uniform([1, 1, -2], [3, 3, 2], (300, 3))
BASES, LOGS = Bases.fit(X, np.zeros(3, bool))
COLUMNS = Columns.of(BASES, LOGS, X, np.ones(3, bool), has_factors=True)
A, B, C = (X / np.exp(COLUMNS.centres)).T


def sample(y, loss=SquaredLoss):
    budget = Budget(12, 400, np.random.default_rng(0))
    return Sample(COLUMNS, (loss.of(y, np.ones(len(y)), None, None),), budget, np.zeros(3))


def product(*exponents):
    return Form.sum_of(np.array([exponents], float), np.ones(1))


def with_factor(kind):
    """2 a^0.7 c f(1.1 b)^2 + 0.5 (1 + 0.3 a exp(0.2 c))^-0.5"""
    form = Form.sum_of(np.array([[0.7, 0, 1], [0, 0, 0]]), np.array([2, 0.5]))
    phase = 0.2 if kind in (kernel.SIN, kernel.COS) else None
    form = form.with_node(kind, 0, 1.1, np.array([0, 1, 0]), 2, phase)
    form = form.with_node(kernel.ONE_PLUS, 1, 0.3, np.array([1, 0, 0]), -0.5)
    form = COLUMNS.loosened(form.with_node(kernel.EXP, 3, 0.2, np.array([0, 0, 1])))
    form.free[2:4, kernel.POWER] = kind not in (kernel.COS, kernel.LOG), True  # those turn negative
    return form


@pytest.mark.parametrize("kind", SHAPES)
def test_a_form_its_derivatives_and_its_network_agree_with_the_formula(kind):
    form = with_factor(kind)
    expected = (
        2 * A**0.7 * C * SHAPES[kind](1.1 * B) ** 2 + 0.5 / (1 + 0.3 * A * np.exp(0.2 * C)) ** 0.5
    )
    outputs, jacobian, _ = COLUMNS.evaluate(form)
    assert_allclose(outputs, expected)

    def at(numbers):
        moved = form.copy()
        moved.values[form.free] = numbers
        return COLUMNS.outputs(moved)

    assert_allclose(jacobian.T, approx_fprime(form.values[form.free], at), atol=1e-4)
    network = form_network(form, COLUMNS, BASES, SquaredLoss(expected, np.ones(300)), -np.inf, True)
    assert_allclose(network.outputs(X)[:, 0], expected)
    assert network.n_exponents == form.n_exponents


@pytest.mark.parametrize(("loss", "link"), [(SquaredLoss, np.asarray), (RelativeLoss, np.log)])
def test_a_fit_reaches_the_minimum_that_scipy_finds(loss, link):
    y = 3 * A**0.5 / (1 + 0.8 / B) + np.random.default_rng(1).normal(0, 0.01, 300)
    rows = sample(y, loss)
    start = COLUMNS.loosened(product(1, 0, 0)).with_node(
        kernel.ONE_PLUS, 0, 3, np.array([0, -1, 0]), -1
    )
    numbers = rows.judged(rows.judged(start).form).form.values
    best = least_squares(lambda p: link(p[0] * A ** p[1] / (1 + p[2] / B)) - link(y), [3, 1, 1]).x
    assert_allclose([numbers[0, 0] * rows.losses[0].unit, numbers[0, 3], numbers[1, 0]], best, 1e-3)


def test_a_pole_among_the_rows_is_undefined():
    form = product(1, 0, 0).with_node(kernel.ONE_PLUS, 0, -1, np.array([0, 1, 0]), -1)
    assert np.isnan(COLUMNS.outputs(form)).all()


@pytest.mark.parametrize("kind", [kernel.SIN, kernel.COS])
@pytest.mark.parametrize("rate", [-2, 2])
@pytest.mark.parametrize("turns", range(-1, 4))
def test_a_fixed_phase_becomes_a_plain_sine_or_cosine(kind, rate, turns):
    form = product(1, 0, 0).with_node(kind, 0, rate, np.array([0, 1, 0]))
    form.values[1, kernel.PHASE] = turns * np.pi / 2
    tidy = tidied(sample(A), form)
    assert tidy.values[1, [kernel.COEFFICIENT, kernel.PHASE]].tolist() == [2, 0]
    assert_allclose(COLUMNS.outputs(tidy), COLUMNS.outputs(form), atol=1e-12)


def test_a_lone_sum_is_multiplied_out():
    form = expanded(product(1, 2, 0).with_node(kernel.ONE_PLUS, 0, 3, np.array([1, -1, 0])))
    assert not form.n_factors
    assert_allclose(COLUMNS.outputs(form), A * B**2 + 3 * A**2 * B)


def test_transformed_starts_are_offered_only_where_the_rows_are_precise():
    def count(noise):
        y = np.exp(-2 * A**2) * np.random.default_rng(2).lognormal(0, noise, 300)
        return len(list(transforms.starts(sample(y, RelativeLoss), product(-4, 0, 0))))

    assert count(0.05) > 0 == count(1.0)


def doubt_of(y, form, rivals=(), noise=0.01):
    rows = sample(y + np.random.default_rng(2).normal(0, noise, 300))
    law, *others = (rows.judged(rows.judged(each).form) for each in (form, *rivals))
    return doubt(rows, law, others)


def test_the_true_form_raises_no_doubt():
    assert not doubt_of(A * B**2, product(1, 2, 0))


@pytest.mark.parametrize(
    ("y", "form"),
    [
        (A**9, product(9, 0, 0)),
        (A - 0.98 * A * B**0.01, Form.sum_of(np.array([[1, 0, 0], [1, 0.01, 0]]), np.ones(2))),
        (A * np.maximum(B, 1), product(1, 0, 0).with_node(kernel.MAX, 0, 1, np.array([0, 1, 0]))),
        ((1 + A) ** 3, product(0, 0, 0).with_node(kernel.ONE_PLUS, 0, 1, np.array([1, 0, 0]), 3)),
        (np.exp(A**0.25), product(0, 0, 0).with_node(kernel.EXP, 0, 1, np.array([0.25, 0, 0]))),
        (A + 0.015, Form.sum_of(np.array([[1.0, 0, 0], [0, 0, 0]]), np.ones(2))),
    ],
    ids=["steep", "cancelling", "bend", "high power", "quarter", "faint bias"],
)
def test_the_shapes_of_curve_fitting_are_doubted(y, form):
    assert "curve fit" in doubt_of(y, form)


def test_a_faint_part_among_several_is_doubted():
    form = Form.sum_of(np.eye(3), np.ones(3))
    assert not doubt_of(A + B + 0.1 * C, form)
    assert "faint" in doubt_of(A + B + 0.005 * C, form)


def test_the_start_of_a_series_is_doubted():
    form = Form.sum_of(np.array([[1, 0, 0], [1, 1, 0], [1, 2, 0]]), np.ones(3))
    assert not doubt_of(A * (1 + B + B**2), form, noise=0.001)
    assert "series" in doubt_of(A * (1 + 0.3 * B + 0.045 * B**2), form, noise=0.001)


def test_a_missing_part_is_doubted():
    assert "pattern" in doubt_of(A * (1 + 0.02 * np.log(B)), product(1, 0, 0))


def test_outer_rows_that_stray_are_doubted():
    strays = (np.quantile(A, 0.9) < A) * 0.04 * (-1) ** np.arange(300)
    assert "outer rows" in doubt_of(
        3 + 0 * A + strays - 3 * A, Form.sum_of(np.eye(2, 3) * [[1], [0]], np.ones(2))
    )


def test_a_rival_that_parts_outside_the_data_is_doubted():
    power, line = COLUMNS.loosened(product(1, 0, 0)), product(0, 0, 0)
    curve = line.with_node(kernel.EXP, 0, 1.4, np.array([1, 0, 0]))
    y = (A**1.5 + np.exp(1.45 * (A - 1))) / 2
    assert not doubt_of(y, power, noise=0.2)
    assert "another formula" in doubt_of(y, power, [curve], noise=0.2)
