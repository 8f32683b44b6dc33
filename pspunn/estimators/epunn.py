"""Product units found by evolutionary programming, as a scikit-learn classifier."""

import sys
import warnings
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import entr
from sklearn.exceptions import ConvergenceWarning

from pspunn import limits
from pspunn.arrays import Floats
from pspunn.errors import InPython, Message
from pspunn.estimators import parameters
from pspunn.estimators.base import TableClassifier, report_progress
from pspunn.estimators.formula import FormulaMixin
from pspunn.jit import announcing_compilation
from pspunn.model.product import MAX_LOG_VALUE, ProductNetwork, Scaling
from pspunn.networks.evolution import Scorer, evolve

_GENERATIONS_PER_LINE = 10


class EPUNNClassifier(FormulaMixin, TableClassifier):
    """A product-unit network whose units, links and weights are found by evolution.

    This is the method of Martinez-Estudillo, Hervas-Martinez, Gutierrez and Martinez-Estudillo
    (2008), with the settings of their program. Inputs are mapped to [1, 2], the outputs are a
    softmax, and the last class's score is 0. The model is the most accurate network on the
    training rows among those that reached the best tenth of the population.

    Parameters
    ----------
    max_hidden : int, default=4
        The most units. The search keeps at least a third of them, rounded down.
    population_size : int, default=1000
        The number of networks in a generation.
    max_iter : int, default=200
        The most generations. The search stops sooner after 20 in a row with no gain.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the search.
    verbose : bool or int, default=False
        Print progress to standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_ : int
    exponents_ : ndarray of shape (n_hidden_, n_inputs)
        The exponents of the inputs, once mapped to [1, 2]. An absent link is 0.
    input_names_ : ndarray of shape (n_inputs,)
    output_weights_, intercept_ : ndarray
        The coefficients and the constants of each class's score in `formula`.
    n_weights_ : int
        The number of links: exponents, output weights and biases that are not 0.
    fitness_, empty_fitness_ : float
        The mean cross-entropy on the training rows, and that of giving every row the classes'
        shares. A fit that is no better gives a ConvergenceWarning.
    n_iter_ : int
        The number of generations run.
    history_ : DataFrame
        A row per generation: ``iteration`` (from 1), ``best_fitness``, the lowest cross-entropy so
        far, that network's ``best_n_hidden``, and the ``evaluations`` so far.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` had column names that are all strings.

    See Also
    --------
    PSPUNNClassifier : Searches for units by a swarm, and solves for the output weights.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pspunn import EPUNNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EPUNNClassifier(max_iter=20, random_state=0).fit(X, y)
    >>> model.n_hidden_ <= 4 and model.score(X, y) > 0.95
    True
    """

    _link = "softmax"
    _rules: ClassVar = {
        "max_hidden": parameters.integer(1, limits.MAX_HIDDEN),
        "population_size": parameters.integer(20, limits.MAX_PARTICLES),
        "max_iter": parameters.integer(1, limits.MAX_ITERATIONS),
        "random_state": parameters.RANDOM_STATE,
        "verbose": parameters.VERBOSE,
    }

    def __init__(
        self,
        max_hidden: int = 4,
        *,
        population_size: int = 1000,
        max_iter: int = 200,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.max_hidden = max_hidden
        self.population_size = population_size
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Evolve the network.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers or text, with NaN for a gap.
        y : array-like of shape (n_samples,)
            The class of each row.

        Returns
        -------
        self
        """
        frame, target = self._start_fit(X, y)
        labels = self._fit_classes(target)
        encoding, inputs = self._encode(frame)
        max_hidden, size = int(self.max_hidden), int(self.population_size)
        limits.check_limit(
            size * (max_hidden + 1) * (inputs.shape[1] + len(self.classes_)),
            limits.MAX_SWARM_VALUES,
            "values in the population (population_size x max_hidden x inputs and classes)",
        )
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        scaling = Scaling(low, high, low, np.where(high > low, high - low, 1.0), np.ones_like(low))
        score, history = Scorer(scaling.log_bases(inputs), labels), []
        generations = evolve(score, max_hidden, size, parameters.generator(self.random_state))
        with announcing_compilation("the EPUNN kernel"):
            for iteration, leaders in enumerate(islice(generations, int(self.max_iter)), start=1):
                fittest, most_accurate = leaders
                n_hidden = int(fittest.networks[0, :-1].any(axis=1).sum())
                history.append((iteration, fittest.losses[0], n_hidden, score.evaluations))
                self._report(iteration, fittest.losses[0], n_hidden)
        columns = ["iteration", "best_fitness", "best_n_hidden", "evaluations"]
        self.history_, self.n_iter_ = pd.DataFrame(history, columns=columns), len(history)
        self.fitness_ = float(most_accurate.losses[0])
        self.empty_fitness_ = float(entr(np.bincount(labels) / len(labels)).sum())
        if self.fitness_ >= self.empty_fitness_:
            warnings.warn(
                Message(
                    f"EPUNN ended with a cross-entropy of {self.fitness_:.4g}, no better than the "
                    f"{self.empty_fitness_:.4g} of predicting the same for every row.",
                    InPython(" Try a larger max_iter or population_size."),
                ),
                ConvergenceWarning,
                stacklevel=2,
            )
        return self._finish_fit(y, encoding, _product_network(scaling, most_accurate.networks[0]))

    def _report(self, iteration: int, loss: float, n_hidden: int) -> None:
        report_progress(iteration, self.max_iter)
        if self.verbose and (iteration % _GENERATIONS_PER_LINE == 0 or iteration == self.max_iter):
            print(
                f"EPUNN generation {iteration}/{self.max_iter}: "
                f"cross-entropy {loss:.6g}, hidden units {n_hidden}",
                file=sys.stderr,
                flush=True,
            )


def _product_network(scaling: Scaling, network: Floats) -> ProductNetwork:
    """Return an evolved network without the links and units that change no prediction."""
    n_inputs = len(scaling.low)
    exponents = np.where(scaling.high > scaling.low, network[:-1, :n_inputs], 0.0)
    outputs = np.pad(network[:, n_inputs:], ((0, 0), (0, 1)))  # the last class's score is 0
    weights, is_constant = outputs[:-1], ~exponents.any(axis=1)
    bias = outputs[-1] + weights[is_constant].sum(axis=0)
    used = ~is_constant & weights.any(axis=1)
    shifts, caps = np.zeros(used.sum()), np.full(used.sum(), MAX_LOG_VALUE)
    return ProductNetwork(scaling, exponents[used], shifts, caps, weights[used], bias)
