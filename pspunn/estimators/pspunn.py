"""The paper's method as a scikit-learn classifier."""

import math
import sys
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from pspunn import jit, limits
from pspunn.estimators.base import TableClassifier, one_blas_thread
from pspunn.estimators.formula import FormulaMixin
from pspunn.estimators.parameters import (
    BOOLEAN,
    RANDOM_STATE,
    VERBOSE,
    Rule,
    generator,
    integer,
    number,
    one_of,
)
from pspunn.jit import announcing_compilation
from pspunn.model.arrays import Floats
from pspunn.model.product import MAX_LOG_VALUE, ProductNetwork, Scaling
from pspunn.paper.fitness import HISTORY_COLUMNS, Problem, ReferenceSearch
from pspunn.paper.kernel_search import CompiledSearch
from pspunn.swarm.inertia import Motion

_PROGRESS_LINES = 20
# Compiled code does not see Ctrl-C, so it returns after this many multiply-adds: under a second.
_WORK_PER_SLICE = 5e9


class PSPUNNClassifier(FormulaMixin, TableClassifier):
    """A product-unit network whose exponents and size are found by a particle swarm.

    This is the method of Wang, Qin, Heng and Liu (2008), and the defaults are their settings.
    Inputs are mapped to [1, 3]. A particle holds a flag and the exponents for each of
    `max_hidden` units; its output weights come from least squares, and its fitness is
    ``MSE + k * n_hidden / max_hidden``.

    Parameters
    ----------
    max_hidden : int, default=40
        The most product units that the network may have.
    k : float, default=2.0
        The weight of the size penalty.
    error : {"mse", "log_mse"}, default="mse"
        The error term of the fitness. The logarithm gives larger networks.
    learn_structure : bool, default=True
        If False, there are no flags and no penalty, and the network has `max_hidden` units.
    n_particles : int, default=10
        The size of the swarm.
    max_iter : int, default=2000
        The number of iterations. The search never stops early.
    backend : {"auto", "numba", "numpy"}, default="auto"
        ``"numba"``, which ``"auto"`` chooses, is the compiled kernel. ``"numpy"`` is the
        reference, which runs the same search with one SVD for each particle.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the swarm.
    c1, c2 : float, default=2.0
        The pull towards a particle's own best position, and towards the swarm's.
    inertia_start, inertia_end : float, default=0.9 and 0.4
        The inertia of the first and the last iteration. It changes linearly in between.
    velocity_limit : float, default=2.0
        The largest size of any component of a velocity.
    constriction : float, default=1.0
        The share of its velocity by which a particle moves.
    verbose : bool or int, default=False
        Whether to report progress on stderr.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_ : int
        The number of product units. With none, the model predicts the largest class.
    exponents_ : ndarray of shape (n_hidden_, n_inputs)
        The exponents of the inputs, once mapped to [1, 3].
    input_names_ : ndarray of shape (n_inputs,)
        A number column is one input. Each category, and each column with gaps, adds one.
    output_weights_, intercept_ : ndarray
        The weights and constants of `formula`.
    history_ : DataFrame
        A row for each iteration: ``iteration`` (from 1), ``best_fitness`` and ``best_n_hidden``
        of the global best, and ``mean_n_hidden`` and ``flag_flips`` over the whole swarm.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if the columns of X have names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pspunn import PSPUNNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PSPUNNClassifier(random_state=0).fit(X, y)
    >>> model.n_hidden_ < 10 and model.score(X, y) > 0.9
    True
    """

    _link = "clip"
    _rules: ClassVar[Mapping[str, Rule]] = {
        "max_hidden": integer(1, limits.MAX_HIDDEN),
        "k": number(0, 1e6),
        "error": one_of("mse", "log_mse"),
        "learn_structure": BOOLEAN,
        "n_particles": integer(1, limits.MAX_PARTICLES),
        "max_iter": integer(1, limits.MAX_ITERATIONS),
        "backend": one_of("auto", "numba", "numpy"),
        "random_state": RANDOM_STATE,
        "c1": number(0, 100),
        "c2": number(0, 100),
        "inertia_start": number(0, 100),
        "inertia_end": number(0, 100),
        "velocity_limit": number(1e-6, 1000),
        "constriction": number(1e-6, 100),
        "verbose": VERBOSE,
    }

    def __init__(
        self,
        max_hidden: int = 40,
        k: float = 2.0,
        error: str = "mse",
        learn_structure: bool = True,
        n_particles: int = 10,
        max_iter: int = 2000,
        backend: str = "auto",
        random_state: Any = None,
        *,
        c1: float = Motion.c1,
        c2: float = Motion.c2,
        inertia_start: float = Motion.inertia_start,
        inertia_end: float = Motion.inertia_end,
        velocity_limit: float = Motion.velocity_limit,
        constriction: float = Motion.constriction,
        verbose: bool | int = False,
    ) -> None:
        self.max_hidden = max_hidden
        self.k = k
        self.error = error
        self.learn_structure = learn_structure
        self.n_particles = n_particles
        self.max_iter = max_iter
        self.backend = backend
        self.random_state = random_state
        self.c1 = c1
        self.c2 = c2
        self.inertia_start = inertia_start
        self.inertia_end = inertia_end
        self.velocity_limit = velocity_limit
        self.constriction = constriction
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for the network.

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
        scaling = Scaling.to_paper_range(inputs)
        problem = Problem(
            scaling.log_bases(inputs),
            labels,
            int(self.max_hidden),
            bool(self.learn_structure),
            float(self.k),
            log_error=self.error == "log_mse",
        )
        limits.check_limit(
            len(labels) * problem.max_hidden, limits.MAX_CELLS, "values (rows x max_hidden)"
        )
        limits.check_limit(
            int(self.n_particles) * problem.n_dimensions,
            limits.MAX_SWARM_VALUES,
            "values in the swarm (n_particles x max_hidden x inputs)",
        )
        with one_blas_thread(), announcing_compilation("the PSPUNN kernel"):
            best, history = self._search(problem)
            solution = problem.solve(best)
        exponents = problem.exponents(best)
        exponents[:, scaling.low == scaling.high] = 0  # a constant column's base is always 1
        self.history_ = _history_frame(history)
        self.n_iter_ = len(history)
        network = ProductNetwork(
            scaling,
            exponents,
            solution.log_shifts,
            np.full(len(exponents), MAX_LOG_VALUE),
            solution.weights,
            solution.bias,
        )
        return self._finish_fit(y, encoding, network)

    def _search(self, problem: Problem) -> tuple[Floats, Floats]:
        """Return the best position, and a row of `HISTORY_COLUMNS` for each iteration."""
        motion = Motion(
            **{field.name: float(getattr(self, field.name)) for field in fields(Motion)}
        )
        compiles = self.backend != "numpy" and jit.is_enabled()
        backend = CompiledSearch if compiles else ReferenceSearch
        search = backend(problem, motion, int(self.n_particles), generator(self.random_state))
        inertias = motion.inertias(self.max_iter)
        slice_length = math.ceil(_WORK_PER_SLICE / (int(self.n_particles) * _work(problem)))
        history = np.empty((len(inertias), len(HISTORY_COLUMNS)))
        report_every = math.ceil(len(inertias) / _PROGRESS_LINES)
        for period in gen_batches(len(inertias), report_every):
            for start in range(period.start, period.stop, slice_length):
                part = slice(start, min(start + slice_length, period.stop))
                history[part] = search.advance(inertias[part])
            if self.verbose:
                fitness, n_hidden = history[period.stop - 1, :2]
                print(
                    f"Iteration {period.stop:,} of {len(inertias):,}: fitness {fitness:.6g} "
                    f"with {n_hidden:.0f} units",
                    file=sys.stderr,
                )
        return search.swarm.best_position[search.swarm.leader], history


def _work(problem: Problem) -> int:
    """Estimate the multiply-adds for one particle, if all of its units are active."""
    n_rows, n_inputs = problem.log_bases.shape
    return problem.max_hidden * (n_rows + 30) * (n_inputs + problem.max_hidden + 20)


def _history_frame(history: Floats) -> pd.DataFrame:
    columns: dict[str, Any] = {"iteration": np.arange(1, len(history) + 1)}
    columns.update(zip(HISTORY_COLUMNS, history.T, strict=True))
    for count in ("best_n_hidden", "flag_flips"):
        columns[count] = columns[count].astype(np.int64)
    return pd.DataFrame(columns)
