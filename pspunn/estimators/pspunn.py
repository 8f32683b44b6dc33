"""The paper's method as a scikit-learn classifier and regressor."""

import inspect
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from pspunn import limits
from pspunn.arrays import Floats, Integers
from pspunn.errors import InputError, InPython, Message
from pspunn.estimators.base import (
    TableClassifier,
    one_blas_thread,
    report_progress,
)
from pspunn.estimators.formula import FormulaMixin
from pspunn.estimators.intervals import IntervalRegressor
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
from pspunn.jit import announcing_compilation, is_enabled
from pspunn.model.encoding import Encoding
from pspunn.networks.bases import SCALINGS, Bases
from pspunn.networks.fitness import ERROR_FLOOR, ERRORS, Fitness, Solution
from pspunn.networks.gradient import gradient_search
from pspunn.networks.objective import CRITERIA, Objective, TradeOff
from pspunn.networks.search import NetworkSearch
from pspunn.optimizers.inertia import Motion
from pspunn.optimizers.optimizers import OPTIMIZERS
from pspunn.optimizers.problem import Optimizer
from pspunn.uncertainty.record import uncertainty_of_swarm

_ARGUMENTS = {"optimizer": ("problem", "rng"), "fitness": ("mse", "n_hidden", "n_rows")}


def _function_or(names: Collection[str]) -> Rule:
    """Accept a function or its name. Opening a model file checks this, so it imports nothing."""

    def accepts(value: object) -> bool:
        if isinstance(value, str):
            return value in names or bool(re.fullmatch(r"\w+(\.\w+)*:\w+", value))
        return value is None or callable(value)

    return Rule(f"None, a function, 'module:function' or {one_of(*names).wanted}", accepts)


class _PSPUNN(FormulaMixin):
    """The parameters and the search, which are the same for classes and for numbers."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "max_hidden": integer(1, limits.MAX_HIDDEN),
        "k": number(0, 1e6),
        "error": one_of(*ERRORS),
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
        "optimizer": _function_or([*OPTIMIZERS, "gradient"]),
        "fitness": _function_or(CRITERIA),
        "scaling": one_of(*SCALINGS),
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
        optimizer: Optimizer | str | None = None,
        fitness: Callable[..., Any] | str | None = None,
        scaling: str = "paper",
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
        self.optimizer = optimizer
        self.fitness = fitness
        self.scaling = scaling

    @property
    def n_weights_(self) -> int:
        """The number of exponents and output weights that are not zero, and of biases."""
        parts = self.exponents_, self.output_weights_
        return sum(int(np.count_nonzero(part)) for part in parts) + np.size(self.intercept_)

    def _find_network(
        self, encoding: Encoding, inputs: Floats, target: Integers | Floats
    ) -> tuple[Bases, Floats, Solution]:
        """Search for exponents and output weights, and set the attributes that describe that."""
        is_number = np.array([source.kind == "number" for source in encoding.inputs], dtype=bool)
        bases = Bases.fit(inputs, is_raw=is_number & (self.scaling == "none"))
        fitness = Fitness(
            bases.logs,
            target,
            int(self.max_hidden),
            bool(self.learn_structure),
            float(self.k),
            self.error,
            bases.signs,
        )
        limits.check_limit(
            len(target) * fitness.max_hidden, limits.MAX_CELLS, "values (rows x max_hidden)"
        )
        limits.check_limit(
            int(self.n_particles) * fitness.dimension,
            limits.MAX_SWARM_VALUES,
            "values in the swarm (n_particles x max_hidden x inputs)",
        )
        is_compiled = self.backend != "numpy" and is_enabled()
        objective = Objective(fitness, self._trade_off(fitness.targets.shape[1]), is_compiled)
        with one_blas_thread(), announcing_compilation("the PSPUNN kernel"):
            best, history = self._search(objective)
            exponents = fitness.exponents(best)
            solution = fitness.solve(exponents)
        if history["best_fitness"].iloc[-1] == np.inf:
            raise InputError("The fitness was infinite for every network that the search tried.")
        self.history_, self.n_iter_ = history, len(history)
        sizes = len(exponents), int(np.count_nonzero(exponents))
        self.fitness_ = objective.value(solution.mse, *sizes)
        self.error_ = objective.value(solution.mse)
        self.penalty_ = self.fitness_ - self.error_
        self.empty_fitness_ = objective.value(fitness.empty_mse)
        if fitness.empty_mse > ERROR_FLOOR:  # a constant target leaves nothing to explain
            self._warn_unless_better_than_empty(len(exponents))
        return bases, exponents, solution

    def _trade_off(self, n_outputs: int) -> TradeOff | None:
        if self.fitness is None:
            return None
        if isinstance(self.fitness, str) and self.fitness in CRITERIA:
            return TradeOff.criterion(self.fitness, n_outputs)
        function = _users_function("fitness", self.fitness)
        return TradeOff(function, _counts_exponents(function))

    def _search(self, objective: Objective) -> tuple[Floats, pd.DataFrame]:
        search = NetworkSearch(objective, int(self.n_particles), int(self.max_iter), self._report)
        motion = Motion(
            **{field.name: float(getattr(self, field.name)) for field in fields(Motion)}
        )
        rng = generator(self.random_state)
        if self.optimizer is None:
            return search.by_swarm(motion, rng)
        if self.optimizer == "gradient":
            return search.by_optimizer(gradient_search, rng)
        if isinstance(self.optimizer, str) and (built_in := OPTIMIZERS.get(self.optimizer)):
            return search.by_optimizer(lambda problem, rng: built_in(problem, rng, motion), rng)
        return search.by_optimizer(_users_function("optimizer", self.optimizer), rng)

    def _warn_unless_better_than_empty(self, n_hidden: int) -> None:
        if n_hidden == 0:
            finding = "PSPUNN ended with no unit, so it predicts the same for every row."
        elif self.fitness_ >= self.empty_fitness_:
            finding = (
                f"PSPUNN ended with a fitness of {self.fitness_:.4g} (error {self.error_:.4g}, "
                f"penalty {self.penalty_:.4g}), no better than the {self.empty_fitness_:.4g} of a "
                "network with no unit."
            )
        else:
            return
        remedies = [] if self.optimizer == "gradient" else ["optimizer='gradient'"]
        if self.fitness is not None:
            remedies.append("a fitness with a smaller penalty")
        elif self.learn_structure and self.k > 0:
            remedies.append(f"a k below {self.k:g}")
        advice = ", or ".join(remedies) or "other columns: these may say nothing of the target"
        message = Message(finding, InPython(f" Try {advice}."))
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _report(self, iteration: int, fitness: float, n_hidden: int) -> None:
        report_progress(iteration, self.max_iter)
        if self.verbose:
            print(
                f"Iteration {iteration:,} of {self.max_iter:,}: fitness {fitness:.6g} "
                f"with {n_hidden} units",
                file=sys.stderr,
            )


def _users_function(parameter: str, value: Any) -> Callable[..., Any]:
    """Return the function that `value` is or names, if it takes the parameter's arguments."""
    function = value
    if isinstance(value, str):
        try:
            function = pkgutil.resolve_name(value)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"Cannot find the {parameter} {value!r}: {error}.") from error
    by_name = {"n_exponents": 0} if parameter == "fitness" and _counts_exponents(function) else {}
    try:
        inspect.signature(function).bind(*_ARGUMENTS[parameter], **by_name)
    except TypeError as error:
        wanted = ", ".join(_ARGUMENTS[parameter])
        more = ", and perhaps n_exponents" if parameter == "fitness" else ""
        raise InputError(
            f"The {parameter} must be a function of ({wanted}){more}: {error}."
        ) from error
    except ValueError:  # compiled functions need not tell their arguments
        pass
    return function


def _counts_exponents(fitness: Any) -> bool:
    try:
        return "n_exponents" in inspect.signature(fitness).parameters
    except (TypeError, ValueError):
        return False


class PSPUNNClassifier(_PSPUNN, TableClassifier):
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
    error : {"mse", "mse_per_output", "log_mse"}, default="mse"
        The error term of the fitness: summed over the outputs, averaged over them, or its
        logarithm. The average gives smaller networks, and the logarithm larger ones.
    learn_structure : bool, default=True
        If False, there are no flags and no penalty, and the network has `max_hidden` units.
    n_particles : int, default=10
        The size of the swarm.
    max_iter : int, default=2000
        The number of iterations. The swarm never stops early.
    backend : {"auto", "numba", "numpy"}, default="auto"
        ``"numba"``, which ``"auto"`` chooses, is the compiled kernel. ``"numpy"`` is the
        reference, which runs the same search with one SVD for each particle.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the swarm.
    c1, c2 : float, default=2.0
        The acceleration towards a particle's own best position, and towards the swarm's.
    inertia_start, inertia_end : float, default=0.9 and 0.4
        The inertia of the first and the last iteration. It changes linearly in between.
    velocity_limit : float, default=2.0
        The largest size of any component of a velocity.
    constriction : float, default=1.0
        The share of its velocity by which a particle moves. This scales the position step alone,
        and is not Clerc's constriction, for which use ``optimizer="clerc"``.
    verbose : bool or int, default=False
        Whether to report progress on stderr.
    optimizer : callable, str or None, default=None
        None is the paper's swarm, which makes ``n_particles * (max_iter + 1)`` evaluations. Any
        other optimiser is held to ``n_particles * max_iter``: ``"pso"`` (the same swarm),
        ``"ring"``, ``"clerc"``, ``"cooperative"``, ``"genetic"``, ``"differential_evolution"``,
        ``"random_search"``, ``"gradient"``, a function ``optimizer(problem, rng)``, or
        ``"module:function"``. ``"gradient"`` adds and removes units and refines their exponents by
        L-BFGS, and stops when that gains no more. The function calls ``problem.evaluate`` on
        arrays of shape ``(n, problem.dimension)``, or ``problem.gradient``, while
        ``problem.remaining`` allows; the problem keeps the best position.
    fitness : callable, str or None, default=None
        Replaces the paper's fitness, and with it `k` and `error`: ``"bic"``, ``"aic"``, a function
        ``fitness(mse, n_hidden, n_rows)``, or ``"module:function"``. The function takes two arrays
        and a number, and returns an array; lower is better. `mse` is summed over the outputs, and
        is at least 1e-12. If the function has a parameter `n_exponents`, it is given each
        network's number of exponents that are not zero.
    scaling : {"paper", "none"}, default="paper"
        ``"paper"`` maps each input to [1, 3], and clips new rows to the training range. ``"none"``
        takes powers of the numbers as they are, and clips nothing. A column with a negative
        training value then takes whole exponents only, and one with a zero takes no negative
        exponent.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_ : int
        The number of product units. With none, the model predicts the largest class.
    exponents_ : ndarray of shape (n_hidden_, n_inputs)
        The exponents of the inputs, after `scaling`. Beside raw inputs, a category's or a gap's
        is that of a base of 1 or 2, as in `ProductUnitRegressor`.
    input_names_ : ndarray of shape (n_inputs,)
        A number column is one input. Each category, and each column with gaps, adds one.
    output_weights_, intercept_ : ndarray
        The weights and constants of `formula`.
    n_weights_ : int
        The number of exponents and output weights that are not zero, and of biases.
    fitness_, error_, penalty_ : float
        The network's fitness on the training rows, and the two parts that add up to it. `error_`
        is the fitness that the same MSE would have with no unit.
    empty_fitness_ : float
        The fitness of the network with no unit. A fit that is no better gives a
        ConvergenceWarning.
    history_ : DataFrame
        A row for each iteration: ``iteration`` (from 1), ``best_fitness`` and ``best_n_hidden``
        of the global best, ``mean_n_hidden`` and ``flag_flips`` over the whole swarm, and the
        ``evaluations`` so far. With an `optimizer`, an iteration is `n_particles` evaluations.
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
        bases, exponents, solution = self._find_network(encoding, inputs, labels)
        return self._finish_fit(y, encoding, bases.network(encoding, exponents, solution))


class PSPUNNRegressor(_PSPUNN, IntervalRegressor):
    """PSPUNN for a numeric target, which the paper does not try.

    The parameters and attributes are those of `PSPUNNClassifier`, without `classes_`. The target
    is standardised for the search, so the MSE in the fitness is ``1 - R2``, whatever the units.
    A unit then has to explain ``k / max_hidden`` of the variance, 5% by default. For a closer
    fit, lower `k`, or use ``error="log_mse"`` or ``fitness="bic"``.

    See Also
    --------
    ProductUnitRegressor : Takes powers of the inputs as they are, and so can find a law.

    Examples
    --------
    >>> import numpy as np
    >>> from pspunn import PSPUNNRegressor
    >>> X = np.random.default_rng(0).uniform(1, 3, (100, 2))
    >>> y = 5 * X[:, 0] ** 2 / X[:, 1]
    >>> model = PSPUNNRegressor(random_state=0).fit(X, y)
    >>> model.n_hidden_, model.score(X, y) > 0.99
    (1, True)
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for the network.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers or text, with NaN for a gap.
        y : array-like of shape (n_samples,)
            The number to predict for each row.

        Returns
        -------
        self
        """
        frame, target = self._start_fit(X, y)
        numbers, spread, scale = self._fit_numbers(target)
        encoding, inputs = self._encode(frame)
        mean = numbers.mean()
        bases, exponents, solution = self._find_network(encoding, inputs, (numbers - mean) / scale)
        solution = replace(
            solution, weights=scale * solution.weights, bias=mean + scale * solution.bias
        )
        network = bases.network(encoding, exponents, solution)
        with one_blas_thread():
            uncertainty = uncertainty_of_swarm(network, inputs, numbers)
        return self._finish_fit(
            y, encoding, network, target_std=spread, uncertainties=(uncertainty,)
        )
