"""The product-unit learners: the estimators to use on your own data."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from pspunn.arrays import Floats, Integers
from pspunn.errors import InputError, Message, Parameter, suggestion
from pspunn.estimators.base import (
    TableClassifier,
    model_of,
)
from pspunn.estimators.intervals import IntervalRegressor, are_codes
from pspunn.estimators.parameters import (
    Rule,
    number,
)
from pspunn.estimators.product_unit_base import SHARED_RULES, ProductUnitLearner, by_column
from pspunn.estimators.rows import checked_weights
from pspunn.formula.losses import searched_losses
from pspunn.learner.constraints import Constraints, describe_groups
from pspunn.model.links import Link


class ProductUnitClassifier(ProductUnitLearner, TableClassifier):
    """A classifier whose class scores are short sums of products of powers.

    It chooses the number of product units, and the inputs of each, from the training rows. The
    classes share the units, and a softmax turns their scores into probabilities.

    Parameters
    ----------
    max_hidden : int, default=12
        The most product units in a model.
    max_exponents : int, optional
        The most non-zero exponents in a model, over all its units. None means 400, plus one for
        each category of a column that has more than 12.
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
        "auto" also allows a hinge such as ``max(x, 3)``, or a test such as ``[x = 4]``, where it
        pays on held-out rows.
    monotonic : dict, optional
        For two classes: 1 for a column with which the second class's probability never falls, and
        -1 for one with which it never rises.
    gross_values : {"exclude", "keep"}, default="exclude"
        What to do with a row that holds an outlier: an isolated value, far from all others in its
        column and in its class.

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
        The Pareto front, whose models `select` can switch to: `n_hidden`, `n_exponents`, `error`
        (the Brier score on held-out rows), `extrapolates`, `selected`, `loss` and `doubt`.
    gross_values_ : DataFrame
        The outliers, whose rows were left out: `row` (a position in X), `column` and `value`.
    n_weights_ : int
        The number of fitted constants.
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
        **SHARED_RULES,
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
            are held out together when an error is estimated. So are rows with equal inputs.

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
        learned, rows = self._learn(
            frame, y, labels, weights, groups, constraints, n_classes=len(self.classes_)
        )
        return self._keep(y, learned, rows, constraints)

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


class ProductUnitRegressor(ProductUnitLearner, IntervalRegressor):
    """Symbolic regression: finds a short formula, such as a sum of products of powers.

    It searches over formulas, standard curves among them, and follows a lasso path of product-unit
    networks. The model with the shortest description length is selected. A true power law comes
    out with its exponents in the units of the data.

    Parameters
    ----------
    max_hidden : int, default=12
        The most product units in a model.
    max_exponents : int, optional
        The most non-zero exponents in a model, over all its units. None means 400, plus one for
        each category of a column that has more than 12.
    time_limit : float, optional
        Seconds after which the search ends with what it has found. The model then depends on
        the machine's speed. By default the work is bounded by counts.
    verbose : bool, default=False
        Print each step of the search on stderr.
    random_state : int, RandomState or Generator, optional
        One seed gives one model.
    loss : {"auto", "squared", "relative", "poisson"}, default="auto"
        "squared" predicts the mean. "relative" is the squared error of logarithms, for a positive
        target, and predicts the median. "poisson" is for counts, and predicts the mean. "auto"
        takes "squared", unless "relative" describes the rows clearly better.
    factors : {"auto", "powers"}, default="auto"
        "auto" also allows sums inside a factor, functions such as ``exp`` and ``sin``, standard
        curves and hinges, where they shorten the description. "powers" allows only sums of
        products of powers.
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
        What to do with a row that holds an outlier: an isolated value far from what all other rows
        suggest, such as one with a misplaced decimal point, or a target of -999.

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
        The Pareto front, whose models `select` can switch to: `n_hidden`, `n_exponents`, `error`
        (the root mean squared error on held-out rows), `extrapolates`, `selected`, `loss` and
        `doubt`.
    extrapolates_ : bool
        Whether the formula passes the checks of extrapolation. That is evidence, and no proof.
    doubt_ : str
        The check that it fails, in words.
    gross_values_ : DataFrame
        The outliers, whose rows were left out: `row` (a position in X), `column` and `value`.
    n_weights_ : int
        The number of fitted constants.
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
        **SHARED_RULES,
        "loss": Rule(
            f"one of {', '.join(map(repr, searched_losses()))}",
            lambda name: isinstance(name, str) and name in searched_losses(),
        ),
        "fixed": by_column("powers from -100 to 100", number(-100, 100).accepts),
        "units": by_column("units as text", lambda unit: isinstance(unit, str)),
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
            are held out together when an error is estimated. So are rows with equal inputs.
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
        target = self._fit_numbers(target, weights)[0]
        weights = weights * ~are_codes(target, frame.index, "fit")
        target = self._fit_numbers(target, weights)[0]
        learned, rows = self._learn(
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
        return self._keep(y, learned, rows, constraints, target_std=spread)

    def _constraints(self) -> Constraints:
        return Constraints(
            self.fixed or {}, self.monotonic or {}, self.units or {}, self.target_unit
        )
