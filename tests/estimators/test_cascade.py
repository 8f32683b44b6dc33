import itertools

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from pspunn import CascadeCorrelationClassifier, InputError
from pspunn.estimators.base import model_of
from pspunn.networks.cascade_growth import candidate_scores
from pspunn.networks.quickprop import Phase, descend, quickprop_step

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def two_spirals():
    i = np.arange(97)
    angle, radius = i * np.pi / 16, 6.5 * (104 - i) / 104
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    return np.vstack([arm, -arm]), np.repeat([0, 1], 97)


def parity(n_bits):
    X = np.array(list(itertools.product([-1, 1], repeat=n_bits)))
    return X, X.prod(axis=1)


def mean_size_when_solved(X, y, seeds):
    settings = {"output_epsilon": 1.0, "output_patience": 12, "candidate_epsilon": 100}
    models = [
        CascadeCorrelationClassifier(output_activation="sigmoid", random_state=seed, **settings)
        for seed in range(seeds)
    ]
    assert [model.fit(X, y).score(X, y) for model in models] == [1] * seeds
    return np.mean([model.n_hidden_ for model in models])


def test_it_solves_the_two_spirals_as_published():
    assert mean_size_when_solved(*two_spirals(), 10) <= 19


# At 6 and 8 bits it needs more than Fahlman and Lebiere report, as docs/method.md says.
@pytest.mark.parametrize(
    ("n_bits", "published", "excess"),
    [(2, 1, 0), (3, 1, 0), (4, 2, 0), (5, 3, 0), (6, 3, 2), (7, 5, 0), (8, 5, 3)],
)
def test_parity_against_the_published_sizes(n_bits, published, excess):
    assert round(mean_size_when_solved(*parity(n_bits), 5)) <= published + excess


@pytest.mark.parametrize(
    ("slope", "last_slope", "last_step", "expected"),
    [
        (2, 0, 0, -0.2),  # no history: plain descent
        (1, 4, -0.3, -0.1 - 0.1),  # to the vertex, plus descent
        (3, 4, -0.3, -0.6 - 0.3),  # the growth limit, plus descent
        (-3, -4, 0.3, 0.6 + 0.3),
        (-2, 4, -0.3, 0.1),  # overshot: back to the vertex
        (-2, -2, -0.3, 0),  # no parabola passes through equal slopes
    ],
)
def test_quickprop_by_hand(slope, last_slope, last_step, expected):
    arrays = (np.array([float(value)]) for value in (slope, last_slope, last_step))
    assert quickprop_step(*arrays, epsilon=0.1) == pytest.approx([expected])


def test_a_phase_stalls_after_its_patience():
    values = iter([100, 50, 49.9, 49.8, 49.7, 1])
    descend(lambda w: (next(values), w), np.ones(1), Phase(0.1, 0, 0.01, 3, 100))
    assert list(values) == [1]


def test_the_candidates_slope_matches_finite_differences_of_the_published_score():
    rng = np.random.default_rng(0)
    sources, errors, unit = rng.normal(size=(4, 30)), rng.normal(size=(3, 30)), rng.normal(size=4)

    def score(weights):
        values = expit(weights @ sources) - 0.5
        total = sum(abs((values - values.mean()) @ (row - row.mean())) for row in errors)
        return total / (errors**2).sum()

    covariances, slopes = candidate_scores(unit[None], sources, errors)
    assert np.abs(covariances).sum() == pytest.approx(score(unit))
    assert slopes[0] == pytest.approx(approx_fprime(unit, score), abs=1e-7)


def test_earlier_units_are_frozen_and_feed_later_ones():
    X, y = two_spirals()
    two, three = (
        model_of(
            CascadeCorrelationClassifier(size, random_state=0).fit(X, y)
        ).network.hidden_weights
        for size in (2, 3)
    )
    assert (three[:2, :5] == two).all()
    assert np.count_nonzero(three, axis=1).tolist() == [3, 4, 5]


def test_growth_stops_as_soon_as_the_target_accuracy_is_reached():
    X, y = load_iris(return_X_y=True)
    model = CascadeCorrelationClassifier(target_accuracy=0.97, random_state=0).fit(X, y)
    smaller = CascadeCorrelationClassifier(model.n_hidden_ - 1, random_state=0).fit(X, y)
    assert smaller.score(X, y) < 0.97 <= model.score(X, y)


def test_it_may_need_no_hidden_unit():
    X, y = load_wine(return_X_y=True)
    assert (
        CascadeCorrelationClassifier(target_accuracy=0.9, random_state=0).fit(X, y).n_hidden_ == 0
    )


def test_a_step_size_that_diverges_is_named():
    with pytest.raises(InputError, match="output_epsilon"):
        CascadeCorrelationClassifier(output_epsilon=1e200).fit(*load_iris(return_X_y=True))


def test_a_fit_that_diverged_without_overflowing_says_so():
    model = CascadeCorrelationClassifier(1, output_epsilon=100, random_state=0)
    with pytest.warns(ConvergenceWarning, match="diverged.*Lower output_epsilon"):
        model.fit(*load_iris(return_X_y=True))


def test_the_papers_scaling_maps_the_training_range_to_1_and_3():
    X = np.array([[-4.0, 7], [0, 7], [12, 7]])
    model = CascadeCorrelationClassifier(target_accuracy=0, scaling="paper").fit(X, [0, 1, 1])
    assert model_of(model).network.standardisation.apply(X).tolist() == [[1, 0], [1.5, 0], [3, 0]]


def test_it_warns_if_and_only_if_the_target_is_not_reached(recwarn):
    X, y = parity(2)
    CascadeCorrelationClassifier(0, target_accuracy=0.25, random_state=0).fit(X, y)
    assert not recwarn
    with pytest.warns(
        ConvergenceWarning, match="at 0 units .* target_accuracy=1. max_hidden allows more. Or"
    ):
        CascadeCorrelationClassifier(0, random_state=0).fit(X, y)


def test_the_weights_include_the_direct_links():
    X, xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = CascadeCorrelationClassifier(random_state=0).fit(X, xor)
    assert (model.n_hidden_, model.n_weights_) == (1, 3 + 4 * 2)
    assert model.set_params(max_hidden=0).fit(X, xor).n_weights_ == 3 * 2
