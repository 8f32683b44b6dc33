"""Cascade-Correlation, the paper's baseline for learning a structure."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from pspunn import limits
from pspunn.errors import InputError, InPython, Message, Parameter
from pspunn.estimators import parameters
from pspunn.estimators.base import TableClassifier, model_of, one_blas_thread
from pspunn.networks.cascade_growth import SCALINGS, CascadeSettings, grow_cascade
from pspunn.networks.quickprop import Phase


class CascadeCorrelationClassifier(TableClassifier):
    """A network that adds one frozen sigmoid unit at a time (Fahlman and Lebiere, 1990).

    Each new unit is the best of a pool of candidates, trained by quickprop to covary with the
    remaining error. It is fed by the scaled inputs and by all earlier units.

    Parameters
    ----------
    max_hidden : int, default=40
        The most hidden units.
    target_accuracy : float, default=1.0
        Growth stops once the training accuracy reaches this, which may be with no hidden unit.
        If `max_hidden` units do not reach it, the fit gives a ConvergenceWarning.
    output_activation : {"linear", "sigmoid"}, default="linear"
    output_epsilon : float, default=0.35
        The outputs' step size, before division by the number of rows. Many correlated inputs need
        a smaller one, or quickprop diverges.
    output_patience : int, default=8
        Output training stalls when the error changes by under 1% for this many epochs.
    candidate_epsilon : float, default=1.0
        The candidates' step size, before division by rows x units feeding a candidate.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the starting weights.
    candidate_patience : int, default=8
        Candidate training stalls when the best score changes by under 3% for this many epochs.
    n_candidates : int, default=8
        The size of the pool.
    max_epochs : int, default=100
        The most epochs in one phase of output or candidate training.
    scaling : {"standard", "paper"}, default="standard"
        Each input gets a mean of 0 and a variance of 1, or is mapped to [1, 3] like PSPUNN's in
        Wang et al. (2008). Quickprop is slower on inputs that are not centred, and adds more units.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_ : int
    n_weights_ : int
        The number of weights and biases. The inputs feed the outputs directly, so even a network
        with no hidden unit has some.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` had column names that are all strings.

    References
    ----------
    S. E. Fahlman and C. Lebiere (1990). The Cascade-Correlation learning architecture.
    Report CMU-CS-90-100.

    Examples
    --------
    >>> from pspunn import CascadeCorrelationClassifier
    >>> X, xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> CascadeCorrelationClassifier(random_state=0).fit(X, xor).predict(X)
    array([0, 1, 1, 0])
    """

    _link = "clip"
    _rules: ClassVar = {
        "max_hidden": parameters.integer(0, limits.MAX_HIDDEN),
        "target_accuracy": parameters.number(0, 1),
        "output_activation": parameters.one_of("linear", "sigmoid"),
        "output_epsilon": parameters.POSITIVE,
        "output_patience": parameters.integer(1, limits.MAX_ITERATIONS),
        "candidate_epsilon": parameters.POSITIVE,
        "candidate_patience": parameters.integer(1, limits.MAX_ITERATIONS),
        "n_candidates": parameters.integer(1, limits.MAX_HIDDEN),
        "max_epochs": parameters.integer(1, limits.MAX_ITERATIONS),
        "scaling": parameters.one_of(*SCALINGS),
        "random_state": parameters.RANDOM_STATE,
    }

    def __init__(
        self,
        max_hidden: int = 40,
        target_accuracy: float = 1.0,
        output_activation: str = "linear",
        output_epsilon: float = 0.35,
        output_patience: int = 8,
        candidate_epsilon: float = 1.0,
        random_state: Any = None,
        *,
        candidate_patience: int = 8,
        n_candidates: int = 8,
        max_epochs: int = 100,
        scaling: str = "standard",
    ) -> None:
        self.max_hidden = max_hidden
        self.target_accuracy = target_accuracy
        self.output_activation = output_activation
        self.output_epsilon = output_epsilon
        self.output_patience = output_patience
        self.candidate_epsilon = candidate_epsilon
        self.candidate_patience = candidate_patience
        self.n_candidates = n_candidates
        self.max_epochs = max_epochs
        self.scaling = scaling
        self.random_state = random_state

    @property
    def n_weights_(self) -> int:
        """The number of weights and biases."""
        return model_of(self).network.n_weights

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the network.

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
        n_values = len(frame) * (self.max_hidden + self.n_candidates)
        limits.check_limit(n_values, limits.MAX_CELLS, "values (rows x units and candidates)")
        encoding, inputs = self._encode(frame)
        settings = CascadeSettings(
            self.max_hidden,
            self.target_accuracy,
            self.output_activation == "sigmoid",
            self.n_candidates,
            Phase(self.output_epsilon, 0.0001, 0.01, self.output_patience, self.max_epochs),
            Phase(self.candidate_epsilon, 0.0, 0.03, self.candidate_patience, self.max_epochs),
            self.scaling,
        )
        rng = parameters.generator(self.random_state)
        try:
            with one_blas_thread(), np.errstate(over="raise", invalid="raise"):
                network, accuracy = grow_cascade(inputs, labels, settings, rng)
        except FloatingPointError as error:
            raise InputError(
                "Quickprop diverged. Lower output_epsilon or candidate_epsilon."
            ) from error
        if accuracy < self.target_accuracy:
            advice = (
                "Quickprop diverged, as it can on many correlated inputs. Lower output_epsilon."
                if np.abs(network.outputs(inputs)).mean() > 10  # the targets are -0.5 and 0.5
                else "Or lower the target, or try output_activation='sigmoid' and "
                "a larger candidate_epsilon."
            )
            warnings.warn(
                Message(
                    f"Cascade-Correlation stopped at {self.max_hidden} units with a "
                    f"training accuracy of {accuracy:.6g}",
                    InPython(f", short of target_accuracy={self.target_accuracy:.6g}"),
                    Message(". ", Parameter("max_hidden"), " allows more."),
                    InPython(f" {advice}"),
                ),
                ConvergenceWarning,
                stacklevel=2,
            )
        return self._finish_fit(y, encoding, network)
