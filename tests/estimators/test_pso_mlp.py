import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from pspunn import PSOMLPClassifier
from pspunn.estimators.base import model_of
from pspunn.model.encoding import Encoding
from pspunn.networks import mlp

FLOWERS = pd.DataFrame({"colour": ["blue", "pink", "teal"] * 8, "length": np.arange(24.0)})


def test_the_published_feed_forward_example():
    layers = mlp.unpack(np.arange(1, 27) / 100, n_inputs=3, n_hidden=4)
    outputs = mlp.feed_forward(layers, np.array([[1.0], [5.0], [9.0]]))
    assert softmax(outputs.ravel()) == pytest.approx([0.4886, 0.5114], abs=5e-5)
    assert mlp.count_weights(3, 4, 2) == 26


def test_text_gets_effects_coding_and_numbers_are_standardised():
    encoding = Encoding.fit(FLOWERS, FLOWERS.columns)
    inputs = encoding.expand(encoding.read(FLOWERS))
    standardisation, coding = mlp.effects_coding(encoding, inputs)
    features = standardisation.apply(inputs) @ coding
    assert features[:3, :2].tolist() == [[1, 0], [0, 1], [-1, -1]]
    assert (features[:, 2].mean(), features[:, 2].std()) == pytest.approx((0, 1))


@pytest.mark.parametrize("error", ["mse", "cross_entropy"])
@pytest.mark.filterwarnings("ignore:The swarm ended")
def test_the_fitted_model_has_the_error_that_the_swarm_reported(error):
    y = np.arange(24) // 2 % 3
    model = PSOMLPClassifier(max_iter=20, error=error, random_state=0).fit(FLOWERS, y)
    probabilities = model.predict_proba(FLOWERS)
    expected = {
        "mse": ((probabilities - np.eye(3)[y]) ** 2).sum(axis=1).mean(),
        "cross_entropy": log_loss(y, probabilities),
    }
    assert model.history_.best_fitness.iloc[-1] == pytest.approx(expected[error])


def test_it_learns_iris_and_exits_below_the_error():
    X, y = load_iris(return_X_y=True)
    model = PSOMLPClassifier(exit_error=0.1, death_probability=0.005, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    assert len(model.history_) == model.n_iter_ < 500


def test_weights_stay_within_their_limit():
    model = PSOMLPClassifier(max_iter=30, max_weight=0.5, random_state=0)
    network = model_of(model.fit(*load_iris(return_X_y=True))).network
    assert np.abs(network.output_weights).max() == 0.5


@pytest.mark.parametrize(("death_probability", "expected"), [(0, [8, 12]), (1, [12, 20])])
def test_evaluations_count_the_start_and_each_rebirth(death_probability, expected):
    model = PSOMLPClassifier(2, 4, 2, death_probability=death_probability)
    assert model.fit([[0], [1]], [0, 1]).history_.evaluations.tolist() == expected


def test_it_counts_its_weights_and_warns_if_it_learned_nothing():
    frame = pd.DataFrame({"size": np.arange(12.0) % 2, "colour": ["red", "green", "blue"] * 4})
    labels = [0] * 6 + [1] * 6  # neither column tells them apart
    with pytest.warns(ConvergenceWarning, match="no better than the 0.5 "):
        model = PSOMLPClassifier(n_hidden=4, max_iter=2, random_state=0).fit(frame, labels)
    assert model.n_weights_ == (1 + 2 + 1) * 4 + (4 + 1) * 2
