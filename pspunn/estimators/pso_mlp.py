"""A multilayer perceptron whose weights are all found by a swarm."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from pspunn import limits
from pspunn.arrays import Floats
from pspunn.errors import InPython, Message
from pspunn.estimators import parameters
from pspunn.estimators.base import TableClassifier, model_of, one_blas_thread
from pspunn.networks import mlp
from pspunn.optimizers.sequential import SequentialSettings, minimise_sequentially


class PSOMLPClassifier(TableClassifier):
    """A tanh and softmax network with every weight and bias in a particle.

    Numbers are standardised, and text columns get 1-of-(N-1) effects coding. Particles move one
    at a time in shuffled order, and each sees the swarm's best position at once.

    Parameters
    ----------
    n_hidden : int, default=6
        The number of tanh units.
    n_particles : int, default=12
        The size of the swarm.
    max_iter : int, default=500
        The number of epochs. In one epoch each particle moves once.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the swarm.
    error : {"mse", "cross_entropy"}, default="mse"
        What the swarm minimises.
    exit_error : float, default=0.0
        The search ends after the first epoch whose best error is below this.
    death_probability : float, default=0.0
        The chance, after each move, that a particle is reborn at a random position.
    inertia : float, default=0.729
        The share of its velocity that a particle keeps.
    c1, c2 : float, default=1.49445
        The acceleration towards the particle's best position and towards the swarm's.
    max_weight : float, default=10.0
        Weights stay within plus and minus this. Velocities start within a tenth of it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_ : int
    n_weights_ : int
        The number of weights and biases.
    fitness_, empty_fitness_ : float
        The `error` on the training rows, and that of giving every row the classes' shares. A fit
        that is no better gives a ConvergenceWarning.
    n_iter_ : int
        The number of epochs run.
    history_ : DataFrame
        A row per epoch: ``iteration`` (from 1), ``best_fitness``, the lowest error so far, and
        the ``evaluations`` so far.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` had column names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pspunn import PSOMLPClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> PSOMLPClassifier(max_iter=100, random_state=0).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    _link = "softmax"
    _rules: ClassVar = {
        "n_hidden": parameters.integer(1, limits.MAX_HIDDEN),
        "n_particles": parameters.integer(1, limits.MAX_PARTICLES),
        "max_iter": parameters.integer(1, limits.MAX_ITERATIONS),
        "error": parameters.one_of(*mlp.ERRORS),
        "exit_error": parameters.number(0),
        "death_probability": parameters.number(0, 1),
        "inertia": parameters.number(0, 1),
        "c1": parameters.number(0, 100),
        "c2": parameters.number(0, 100),
        "max_weight": parameters.number(1e-6, 1e6),
        "random_state": parameters.RANDOM_STATE,
    }

    def __init__(
        self,
        n_hidden: int = 6,
        n_particles: int = 12,
        max_iter: int = 500,
        random_state: Any = None,
        *,
        error: str = "mse",
        exit_error: float = 0.0,
        death_probability: float = 0.0,
        inertia: float = 0.729,
        c1: float = 1.49445,
        c2: float = 1.49445,
        max_weight: float = 10.0,
    ) -> None:
        self.n_hidden = n_hidden
        self.n_particles = n_particles
        self.max_iter = max_iter
        self.error = error
        self.exit_error = exit_error
        self.death_probability = death_probability
        self.inertia = inertia
        self.c1 = c1
        self.c2 = c2
        self.max_weight = max_weight
        self.random_state = random_state

    @property
    def n_weights_(self) -> int:
        """The number of weights and biases."""
        model = model_of(self)
        # Effects coding ties a text column's last level to its others.
        n_tied = sum(i.kind == "level" and i.level == 0 for i in model.encoding.inputs)
        n_features = int(model.network.used_inputs.sum()) - n_tied
        return mlp.count_weights(n_features, self.n_hidden_, len(self.classes_))

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for the weights.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            May hold text columns and gaps.
        y : array-like of shape (n_samples,)
            Class labels.

        Returns
        -------
        self
        """
        frame, target = self._start_fit(X, y)
        labels = self._fit_classes(target)
        limits.check_limit(len(frame) * self.n_hidden, limits.MAX_CELLS, "values (rows x units)")
        encoding, inputs = self._encode(frame)
        standardisation, coding = mlp.effects_coding(encoding, inputs)
        n_features = coding.shape[1]
        n_weights = mlp.count_weights(n_features, self.n_hidden, len(self.classes_))
        limits.check_limit(
            self.n_particles * n_weights, limits.MAX_SWARM_VALUES, "values (particles x weights)"
        )
        one_hot = (labels == np.arange(len(self.classes_))[:, None]).astype(float)
        settings = SequentialSettings(
            n_particles=self.n_particles,
            max_iter=self.max_iter,
            inertia=self.inertia,
            c1=self.c1,
            c2=self.c2,
            bound=self.max_weight,
            exit_value=self.exit_error,
            death_probability=self.death_probability,
        )

        def error(particle: Floats) -> float:
            outputs = mlp.feed_forward(mlp.unpack(particle, n_features, self.n_hidden), features)
            return mlp.ERRORS[self.error](outputs, one_hot)

        with one_blas_thread():
            features = coding.T @ standardisation.apply(inputs).T
            best, history = minimise_sequentially(
                error, n_weights, settings, parameters.generator(self.random_state)
            )
        feature_weights, *other_layers = mlp.unpack(best, n_features, self.n_hidden)
        self.n_iter_ = len(history)
        self.history_ = pd.DataFrame(history, columns=["best_fitness", "evaluations"])
        self.history_.insert(0, "iteration", np.arange(1, self.n_iter_ + 1))
        self.fitness_ = history[-1][0]
        log_shares = np.broadcast_to(np.log(one_hot.mean(axis=1, keepdims=True)), one_hot.shape)
        self.empty_fitness_ = mlp.ERRORS[self.error](log_shares, one_hot)
        if self.fitness_ >= self.empty_fitness_:
            warnings.warn(
                Message(
                    f"The swarm ended with an error of {self.fitness_:.4g}, no better than the "
                    f"{self.empty_fitness_:.4g} of predicting the same for every row.",
                    InPython(" Try a larger max_iter, or a smaller max_weight."),
                ),
                ConvergenceWarning,
                stacklevel=2,
            )
        network = mlp.MLPNetwork(standardisation, coding @ feature_weights, *other_layers)
        return self._finish_fit(y, encoding, network)
