"""The product-unit learners: the estimators to use on your own data."""

import sys
import time
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from pspunn import limits
from pspunn.errors import InputError, suggestion
from pspunn.estimators.base import (
    TableClassifier,
    TableEstimator,
    TableRegressor,
    as_floats,
    model_of,
    one_blas_thread,
    report_progress,
)
from pspunn.estimators.formula import FormulaMixin
from pspunn.estimators.parameters import (
    POSITIVE,
    RANDOM_STATE,
    VERBOSE,
    Rule,
    generator,
    integer,
    number,
)
from pspunn.jit import announcing_compilation
from pspunn.learner.budget import Budget
from pspunn.learner.losses import CrossEntropy, Loss, SquaredLoss
from pspunn.learner.sampling import effective
from pspunn.learner.search import search
from pspunn.learner.tuning import DEFAULT_MAX_EXPONENTS
from pspunn.model.arrays import Floats, Integers
from pspunn.model.links import Link

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARED_RULES = {
    "max_hidden": integer(1, limits.MAX_HIDDEN),
    "max_exponents": integer(1, limits.MAX_HIDDEN * limits.MAX_INPUTS).or_none(),
    "time_limit": POSITIVE.or_none(),
    "verbose": VERBOSE,
    "random_state": RANDOM_STATE,
}


class _ProductUnitLearner(FormulaMixin, TableEstimator):
    """What the classifier and the regressor share: the search, and the front that it leaves."""

    def __init__(
        self,
        *,
        max_hidden: int = 12,
        max_exponents: int | None = None,
        time_limit: float | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.max_hidden = max_hidden
        self.max_exponents = max_exponents
        self.time_limit = time_limit
        self.verbose = verbose
        self.random_state = random_state

    @property
    def front_(self) -> pd.DataFrame:
        """The models to choose from, a row each, from the smallest to the largest."""
        model = model_of(self)
        rows = [
            {
                "n_hidden": point.network.n_hidden,
                "n_exponents": np.count_nonzero(point.network.exponents),
                "error": point.error,
                "extrapolates": point.extrapolates,
                "selected": index == model.selected,
            }
            for index, point in enumerate(model.front)
        ]
        return pd.DataFrame(rows).rename_axis("point")

    def select(self, point: int) -> Self:
        """Switch to another model on the front, without refitting.

        Parameters
        ----------
        point : int
            An index of `front_`.

        Returns
        -------
        self
            Its predictions, formula and exports are now those of `point`.
        """
        model = model_of(self)
        rule = integer(0, len(model.front) - 1)
        if not rule.accepts(point):
            raise InputError(f"The point must be {rule.wanted}, a row of front_. Got {point!r}.")
        self._model = model.select(int(point))
        return self

    def plot_front(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the estimated error of each model on the front against its size.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure is made, outside pyplot.

        Returns
        -------
        matplotlib Axes
            Save it with ``ax.figure.savefig("front.png")``.
        """
        from pspunn.report.front import draw_front  # matplotlib is slow to import

        return draw_front(self.front_, self._model.error_name, ax)

    def _start_weighted_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[pd.DataFrame, NDArray[Any], Floats]:
        frame, target = self._start_fit(X, y)
        weights = as_floats(1.0 if sample_weight is None else sample_weight, "sample_weight")
        if weights.ndim and weights.shape != target.shape:
            raise InputError(f"sample_weight must have shape {target.shape}, not {weights.shape}.")
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("sample_weight must be finite, and must not be negative.")
        # Only ratios matter, and on this scale no sum or product of weights overflows.
        return frame, target, np.broadcast_to(weights / (weights.max() or 1), target.shape)

    def _search(self, frame: pd.DataFrame, y: ArrayLike, loss: Loss, **more: Any) -> Self:
        deadline = time.monotonic() + (self.time_limit or np.inf)
        rows = np.flatnonzero(loss.row_weights)
        if not len(rows):
            raise InputError("Every row has a weight of zero. At least one must be positive.")
        loss = loss.subset(rows, effective(loss.row_weights[rows]))
        encoding, inputs = self._encode(frame if len(rows) == len(frame) else frame.iloc[rows])
        max_exponents = self.max_exponents or DEFAULT_MAX_EXPONENTS
        budget = Budget(self.max_hidden, max_exponents, generator(self.random_state), deadline)
        self.n_iter_ = 0

        def report(done: int, total: int, news: str) -> None:
            self.n_iter_ += 1
            report_progress(done, total)
            if self.verbose:
                print(f"[{done}/{total}] {news}", file=sys.stderr, flush=True)

        with one_blas_thread(), announcing_compilation("the learner's solver"):
            front, selected = search(inputs, loss, budget, report)
        network = front[selected].network
        if budget.expired and not network.n_hidden:
            warnings.warn(
                f"The time limit of {self.time_limit:g} s ended the search before any formula beat "
                "a constant, so the model ignores its inputs. Allow more time.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self._finish_fit(y, encoding, network, front=front, selected=selected, **more)


class ProductUnitClassifier(_ProductUnitLearner, TableClassifier):
    """A classifier whose class scores are short sums of products of powers.

    It chooses the number of product units, and the inputs of each, from the training rows. The
    classes share the units, and a softmax turns their scores into probabilities.

    Parameters
    ----------
    max_hidden : int, default=12
        The most product units in a model.
    max_exponents : int, optional
        The most non-zero exponents in a model, over all its units. None means 400.
    class_weight : dict or "balanced", optional
        A weight for each label, which multiplies `sample_weight`.
    time_limit : float, optional
        Seconds after which the search ends with what it has found. The model then depends on
        the machine's speed. By default the work is bounded by counts.
    verbose : bool, default=False
        Print each step of the search on stderr.
    random_state : int, RandomState or Generator, optional
        One seed gives one model.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_ : int
        The number of product units.
    exponents_ : ndarray of shape (n_hidden_, n_inputs)
        Exactly zero where a unit does not use an input.
    input_names_ : ndarray of shape (n_inputs,)
        A number column is one input. Each category, and each column with gaps, adds one.
    output_weights_, intercept_ : ndarray
        The weights and constants of `formula`. With two classes, the first's are zero.
    front_ : DataFrame
        The models that `select` can switch to: `n_hidden`, `n_exponents`, `error` (the Brier
        score, by approximate leave-one-out), `extrapolates` and `selected`.
    n_iter_ : int
        The steps that the search took.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` had text column names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pspunn import ProductUnitClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ProductUnitClassifier(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    _link: ClassVar[Link] = "softmax"
    _rules: ClassVar[Mapping[str, Rule]] = {
        **_SHARED_RULES,
        "class_weight": Rule(
            "None, 'balanced' or a dict from labels to numbers of at least 0",
            lambda value: (
                all(map(number(0).accepts, value.values()))
                if isinstance(value, dict)
                else value is None or (isinstance(value, str) and value == "balanced")
            ),
        ),
    }

    def __init__(
        self,
        *,
        max_hidden: int = 12,
        max_exponents: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        time_limit: float | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            max_hidden=max_hidden,
            max_exponents=max_exponents,
            time_limit=time_limit,
            verbose=verbose,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for the front, and select a model on it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers or text, with gaps if need be.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Only their ratios matter. A row of weight zero is left out.

        Returns
        -------
        self
        """
        frame, target, weights = self._start_weighted_fit(X, y, sample_weight)
        labels = self._fit_classes(target)
        weights = self._with_class_weights(weights, labels)
        return self._search(frame, y, CrossEntropy(labels, weights, n_classes=len(self.classes_)))

    def _with_class_weights(self, weights: Floats, labels: Integers) -> Floats:
        if self.class_weight == "balanced":
            totals = np.bincount(labels, weights)
            return weights / np.where(totals > 0, totals, 1.0)[labels]
        given = self.class_weight if isinstance(self.class_weight, dict) else {}
        classes = self.classes_.tolist()
        unknown = [label for label in given if label not in classes]
        # A fold may lack a class, so a spare label is a mistake only if some class has no weight.
        if unknown and any(label not in given for label in classes):
            raise InputError(
                f"class_weight names {unknown[0]!r}, which is not a class. "
                + suggestion(str(unknown[0]), map(str, classes))
            )
        return weights * np.array([given.get(label, 1.0) for label in classes], float)[labels]


class ProductUnitRegressor(_ProductUnitLearner, TableRegressor):
    """A regressor that is a short sum of products of powers.

    It chooses the number of product units, and the inputs of each, from the training rows. A true
    power law comes out with its exponents in the units of the data, and extrapolates.

    Parameters
    ----------
    max_hidden : int, default=12
        The most product units in a model.
    max_exponents : int, optional
        The most non-zero exponents in a model, over all its units. None means 400.
    time_limit : float, optional
        Seconds after which the search ends with what it has found. The model then depends on
        the machine's speed. By default the work is bounded by counts.
    verbose : bool, default=False
        Print each step of the search on stderr.
    random_state : int, RandomState or Generator, optional
        One seed gives one model.

    Attributes
    ----------
    n_hidden_ : int
        The number of product units.
    exponents_ : ndarray of shape (n_hidden_, n_inputs)
        Exactly zero where a unit does not use an input.
    input_names_ : ndarray of shape (n_inputs,)
        A number column is one input. Each category, and each column with gaps, adds one.
    output_weights_, intercept_ : ndarray
        The weights and constant of `formula`.
    front_ : DataFrame
        The models that `select` can switch to: `n_hidden`, `n_exponents`, `error` (the root mean
        squared error, by approximate leave-one-out), `extrapolates` and `selected`.
    n_iter_ : int
        The steps that the search took.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` had text column names.

    Examples
    --------
    >>> import numpy as np
    >>> from pspunn import ProductUnitRegressor
    >>> X = np.random.default_rng(0).uniform(1, 5, (200, 3))
    >>> y = 6.283 * X[:, 0] ** 1.5 / X[:, 1] ** 0.5
    >>> ProductUnitRegressor(random_state=0).fit(X, y).exponents_.tolist()
    [[1.5, -0.5, 0.0]]
    """

    _rules: ClassVar[Mapping[str, Rule]] = _SHARED_RULES

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for the front, and select a model on it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers or text, with gaps if need be.
        y : array-like of shape (n_samples,)
            Numbers.
        sample_weight : array-like of shape (n_samples,), optional
            Only their ratios matter. A row of weight zero is left out.

        Returns
        -------
        self
        """
        frame, target, weights = self._start_weighted_fit(X, y, sample_weight)
        target, spread, scale = self._fit_numbers(target, weights)
        return self._search(frame, y, SquaredLoss(target / scale, weights, scale), spread=spread)
