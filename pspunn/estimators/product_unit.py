"""The product-unit learners: the estimators to use on your own data."""

import sys
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from pspunn import limits
from pspunn.arrays import Floats, Integers
from pspunn.errors import InputError, Message, Parameter, SizeCapWarning, suggestion
from pspunn.estimators.base import (
    TableClassifier,
    model_of,
    one_blas_thread,
    report_progress,
    target_name,
)
from pspunn.estimators.intervals import IntervalRegressor
from pspunn.estimators.parameters import (
    POSITIVE,
    RANDOM_STATE,
    VERBOSE,
    Rule,
    generator,
    integer,
    number,
    one_of,
)
from pspunn.estimators.resampling import ResamplingMixin, Rows
from pspunn.estimators.rows import checked_weights, group_codes
from pspunn.formula.fitting import Observations
from pspunn.formula.losses import LOSSES
from pspunn.jit import announcing_compilation
from pspunn.learner.budget import Budget
from pspunn.learner.constraints import Constraints, describe_groups
from pspunn.learner.learning import Learned, Learner
from pspunn.learner.selection import Candidate
from pspunn.learner.tuning import DEFAULT_MAX_EXPONENTS
from pspunn.model.links import Link
from pspunn.model.uncertainty import Deferred, Uncertainty
from pspunn.uncertainty.record import uncertainty_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _by_column(values: str, accepts: Callable[[Any], bool]) -> Rule:
    return Rule(
        f"a dict from columns to {values}",
        lambda given: (
            isinstance(given, dict)
            and all(
                isinstance(key, str | Integral) and accepts(value) for key, value in given.items()
            )
        ),
    ).or_none()


_SHARED_RULES = {
    "max_hidden": integer(1, limits.MAX_HIDDEN),
    "max_exponents": integer(1, limits.MAX_HIDDEN * limits.MAX_INPUTS).or_none(),
    "time_limit": POSITIVE.or_none(),
    "verbose": VERBOSE,
    "random_state": RANDOM_STATE,
    "factors": one_of("auto", "powers"),
    "monotonic": _by_column(
        "1, -1 or 0", lambda value: number(-1, 1).accepts(value) and not value % 1
    ),
    "gross_values": one_of("exclude", "keep"),
}


class _ProductUnitLearner(ResamplingMixin):
    """What the classifier and the regressor share: the search, and the front that it leaves."""

    max_hidden: int
    max_exponents: int | None
    time_limit: float | None
    verbose: bool
    random_state: Any
    factors: str
    monotonic: dict[Any, int] | None
    gross_values: str

    @property
    def front_(self) -> pd.DataFrame:
        """The models to choose from, a row each, from the smallest to the largest."""
        model = model_of(self)
        rows = [
            {
                "n_hidden": point.network.n_hidden,
                "n_exponents": point.network.n_exponents,
                "error": point.error,
                "extrapolates": point.extrapolates,
                "selected": index == model.selected,
                "loss": point.loss,
                "doubt": point.doubt,
            }
            for index, point in enumerate(model.front)
        ]
        return pd.DataFrame(rows).rename_axis("point")

    @property
    def extrapolates_(self) -> bool:
        """Whether the formula passes the checks of extrapolation. That is evidence, not proof."""
        return not self.doubt_

    @property
    def doubt_(self) -> str:
        """Which check of extrapolation the formula fails, in words. Empty if it passes them all."""
        model = model_of(self)
        return model.front[model.selected].doubt

    @property
    def n_weights_(self) -> int:
        """The number of fitted constants in the formula."""
        return len(model_of(self).formula.constants)

    @property
    def gross_values_(self) -> pd.DataFrame:
        """The values whose rows the fit left out: `row` (a position in X), `column` and `value`."""
        return pd.DataFrame(list(model_of(self).outliers), columns=["row", "column", "value"])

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

    def _rows(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Rows:
        frame, target = clone(self)._start_fit(X, y)
        weights = checked_weights(sample_weight, None, len(frame))
        return Rows(frame, target, weights, group_codes(groups, len(frame)))

    def _learn(
        self,
        frame: pd.DataFrame,
        y: ArrayLike,
        target: NDArray[Any],
        weights: Floats,
        groups: ArrayLike | None,
        constraints: Constraints,
        *,
        n_classes: int = 0,
        loss: str = "",
        has_sigma: bool = False,
    ) -> Learned:
        budget = Budget(
            self.max_hidden,
            self.max_exponents or DEFAULT_MAX_EXPONENTS,
            generator(self.random_state),
            time.monotonic() + (self.time_limit or np.inf),
            has_factors=self.factors == "auto",
        )
        self.n_iter_ = 0

        def report(done: int, total: int, news: str) -> None:
            self.n_iter_ += 1
            report_progress(done, total)
            if self.verbose:
                print(f"[{done}/{total}] {news}", file=sys.stderr, flush=True)

        learner = Learner(
            frame=frame,
            target=target,
            target_name=target_name(y),
            weights=weights,
            has_sigma=has_sigma,
            groups=group_codes(groups, len(frame)),
            n_classes=n_classes,
            loss=loss,
            constraints=constraints,
            keeps_outliers=self.gross_values == "keep",
            encode=self._encode,
            budget=budget,
            adds_levels=self.max_exponents is None,
            progress=report,
        )
        with one_blas_thread(), announcing_compilation("the learner's solver"):
            learned = learner.learn()
        if budget.expired and not learned.best.size:
            learned.warnings.append(
                ConvergenceWarning(
                    f"The time limit of {self.time_limit:g} s ended the search before any formula "
                    "beat a constant, so the model ignores its inputs. Allow more time."
                )
            )
        if learned.is_capped and self.max_exponents is None:
            problem = f"The model has reached the cap of {learned.cap} exponents"
            advice = ", and a larger one may be more accurate. To allow that, raise "
            message = Message(problem, advice, Parameter("max_exponents"), ".")
            learned.warnings.append(SizeCapWarning(message))
        return learned

    def _keep(self, y: ArrayLike, learned: Learned, constraints: Constraints, **more: Any) -> Self:
        rows, fixed = learned.observations(), constraints.tied_inputs(learned.encoding)
        uncertainties = Deferred(
            partial(_uncertainty, each, rows, fixed, learned.rows.has_sigma)
            for each in learned.front
        )
        self._finish_fit(
            y,
            learned.encoding,
            learned.best.formula,
            front=tuple(map(learned.point, learned.front)),
            selected=learned.selected,
            loss=learned.best.loss,
            outliers=learned.outliers,
            uncertainties=uncertainties,
            **more,
        )
        for note in learned.warnings:
            warnings.warn(note, stacklevel=3)
        return self


def _uncertainty(
    candidate: Candidate, rows: Observations, fixed: list[int], has_sigma: bool
) -> Uncertainty:
    with one_blas_thread():
        return uncertainty_of(
            candidate.formula.trees,
            rows,
            candidate.loss,
            held_out=candidate.held_out if candidate.is_regularised else None,
            rivals=candidate.rivals,
            fixed=fixed,
            has_sigma=has_sigma,
        )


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
    factors : {"auto", "powers"}, default="auto"
        "auto" also allows a bend such as ``max(x, 3)``, or a test such as ``[x = 4]``, where it
        pays on left-out rows.
    monotonic : dict, optional
        For two classes: 1 for a column with which the second class's probability never falls, and
        -1 for one with which it never rises.
    gross_values : {"exclude", "keep"}, default="exclude"
        What to do with a row that holds a value far from all others in its column, such as -999.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_ : int
        The number of product units.
    exponents_ : ndarray of shape (n_hidden_, n_inputs)
        Exactly zero where a unit does not use an input.
    input_names_ : ndarray of shape (n_inputs,)
        A number column is one input. Each category, and each column with gaps, adds one.
        So does each factor in use.
    output_weights_, intercept_ : ndarray
        The weights and constants of `formula`. With two classes, the first's are zero.
    front_ : DataFrame
        The models that `select` can switch to: `n_hidden`, `n_exponents`, `error` (the Brier
        score, by approximate leave-one-out), `extrapolates`, `selected` and `loss`.
    gross_values_ : DataFrame
        The values whose rows were left out: `row` (a position in X), `column` and `value`.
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
        factors: str = "auto",
        monotonic: dict[Any, int] | None = None,
        gross_values: str = "exclude",
    ) -> None:
        self.max_hidden = max_hidden
        self.max_exponents = max_exponents
        self.class_weight = class_weight
        self.time_limit = time_limit
        self.verbose = verbose
        self.random_state = random_state
        self.factors = factors
        self.monotonic = monotonic
        self.gross_values = gross_values

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search for the front, and select a model on it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers or text, with gaps if need be.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Only their ratios matter. A row of weight zero is left out.
        groups : array-like of shape (n_samples,), optional
            A label for each row. Rows with one label, such as the measurements of one specimen,
            are left out together when an error is estimated. So are rows with equal inputs.

        Returns
        -------
        self
        """
        frame, target = self._start_fit(X, y)
        weights = checked_weights(sample_weight, None, len(frame))
        labels = self._fit_classes(target)
        weights = self._with_class_weights(weights, labels)
        if any((self.monotonic or {}).values()) and len(self.classes_) > 2:
            problem = f" needs two classes, and there are {len(self.classes_)}."
            raise InputError(Message(Parameter("monotonic"), problem))
        constraints = Constraints(monotonic=self.monotonic or {})
        learned = self._learn(
            frame, y, labels, weights, groups, constraints, n_classes=len(self.classes_)
        )
        return self._keep(y, learned, constraints)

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


class ProductUnitRegressor(_ProductUnitLearner, IntervalRegressor):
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
    loss : {"auto", "squared", "relative", "poisson"}, default="auto"
        "squared" predicts the mean. "relative" is the squared error of logarithms, for a positive
        target, and predicts the median. "poisson" is for counts, and predicts the mean. Neither of
        those two ever predicts a negative number. "auto" takes the one of the first two that
        explains left-out rows better.
    factors : {"auto", "powers"}, default="auto"
        "auto" also allows ``(1 + u)^p``, ``exp(u)``, ``sin(u)``, ``cos(u)`` and ``log(u)`` of a
        product u, bends, and unshifted powers of signed columns, where they pay on left-out rows.
    fixed : dict, optional
        ``{"height": 1}`` makes the prediction exactly proportional to ``height^1``. Here and below
        a key is a column's name, or its position from 0.
    monotonic : dict, optional
        1 for a column with which the prediction never falls, and -1 for one with which it never
        rises.
    units : dict, optional
        Such as ``{"load": "kN"}``, in Pint's words. A column that is not named has no dimension.
        Every term then has the dimension of `target_unit`, and every inner product has none.
    target_unit : str, optional
    gross_values : {"exclude", "keep"}, default="exclude"
        What to do with a row that holds a value far from what all others suggest, such as -999 or
        a slipped decimal point.

    Attributes
    ----------
    loss_ : str
        The loss that was used.
    dimensionless_groups_ : list of str
        Empty without `units`.
    n_hidden_ : int
        The number of product units.
    exponents_ : ndarray of shape (n_hidden_, n_inputs)
        Exactly zero where a unit does not use an input.
    input_names_ : ndarray of shape (n_inputs,)
        A number column is one input. Each category, and each column with gaps, adds one.
        So does each factor in use.
    output_weights_, intercept_ : ndarray
        The weights and constant of `formula`.
    front_ : DataFrame
        The models that `select` can switch to: `n_hidden`, `n_exponents`, `error` (the root mean
        squared error, by approximate leave-one-out), `extrapolates`, `selected` and `loss`.
    gross_values_ : DataFrame
        The values whose rows were left out: `row` (a position in X), `column` and `value`.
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

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_SHARED_RULES,
        "loss": Rule(
            f"one of {', '.join(map(repr, ['auto', *LOSSES]))}",
            lambda name: isinstance(name, str) and (name == "auto" or name in LOSSES),
        ),
        "fixed": _by_column("powers from -100 to 100", number(-100, 100).accepts),
        "units": _by_column("units as text", lambda unit: isinstance(unit, str)),
        "target_unit": Rule("a unit as text", lambda unit: isinstance(unit, str)).or_none(),
    }

    def __init__(
        self,
        *,
        max_hidden: int = 12,
        max_exponents: int | None = None,
        time_limit: float | None = None,
        verbose: bool = False,
        random_state: Any = None,
        loss: str = "auto",
        factors: str = "auto",
        fixed: dict[Any, float] | None = None,
        monotonic: dict[Any, int] | None = None,
        units: dict[Any, str] | None = None,
        target_unit: str | None = None,
        gross_values: str = "exclude",
    ) -> None:
        self.max_hidden = max_hidden
        self.max_exponents = max_exponents
        self.time_limit = time_limit
        self.verbose = verbose
        self.random_state = random_state
        self.loss = loss
        self.factors = factors
        self.fixed = fixed
        self.monotonic = monotonic
        self.units = units
        self.target_unit = target_unit
        self.gross_values = gross_values

    @property
    def loss_(self) -> str:
        """The loss that the fit used: "squared", "relative" or "poisson"."""
        return model_of(self).loss

    @property
    def dimensionless_groups_(self) -> list[str]:
        """The products of columns with no dimension, of which the formula is made given `units`."""
        return describe_groups(self._constraints(), model_of(self).encoding)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
    ) -> Self:
        """Search for the front, and select a model on it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers or text, with gaps if need be.
        y : array-like of shape (n_samples,)
            Numbers.
        sample_weight : array-like of shape (n_samples,), optional
            Each multiplies its row's loss. They may be precisions, such as 1 / sigma^2, or survey
            weights: the residuals tell which. Only their ratios matter, and a row of weight zero
            is left out.
        groups : array-like of shape (n_samples,), optional
            A label for each row. Rows with one label, such as the measurements of one specimen,
            are left out together when an error is estimated. So are rows with equal inputs.
        sigma : array-like of shape (n_samples,), optional
            The known standard error of each value of `y`. Intervals then rest on these, and
            `statistics_` has chi-square.

        Returns
        -------
        self
        """
        frame, target = self._start_fit(X, y)
        weights, constraints = (
            checked_weights(sample_weight, sigma, len(frame)),
            self._constraints(),
        )
        target, _, _ = self._fit_numbers(target, weights)
        learned = self._learn(
            frame,
            y,
            target,
            weights,
            groups,
            constraints,
            loss=self.loss,
            has_sigma=sigma is not None,
        )
        spread = self._fit_numbers(learned.rows.target)[1]
        return self._keep(y, learned, constraints, target_std=spread)

    def _constraints(self) -> Constraints:
        return Constraints(
            self.fixed or {}, self.monotonic or {}, self.units or {}, self.target_unit
        )
