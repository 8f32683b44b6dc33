"""Fitting the constants of a formula that the user states."""

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from pspunn import limits
from pspunn.arrays import Booleans, Floats, Integers
from pspunn.errors import InputError, Message, Parameter, Row, suggestion
from pspunn.estimators.base import as_floats, model_of, one_blas_thread, target_name
from pspunn.estimators.fit_checks import (
    refuse_far_origin,
    refuse_log_doses,
    refuse_tiny,
    undefined_error,
    warn_of_doubts,
)
from pspunn.estimators.formula import FormulaMixin
from pspunn.estimators.intervals import IntervalRegressor, are_codes
from pspunn.estimators.parameters import RANDOM_STATE, Rule, generator, one_of
from pspunn.estimators.rows import checked_weights, group_codes
from pspunn.formula.equation import Equation, by_category, in_category, read_equation
from pspunn.formula.fitting import Fit, Observations
from pspunn.formula.losses import LOSSES
from pspunn.formula.multistart import Problem
from pspunn.formula.program import Bounds
from pspunn.formula.tree import (
    Column,
    Node,
    Number,
    columns_of,
    constants_of,
    substitute,
)
from pspunn.jit import announcing_compilation
from pspunn.learner import outliers
from pspunn.learner.gaps import gap_warning
from pspunn.model.encoding import Encoding, Input, TextColumn
from pspunn.model.formula import Formula
from pspunn.model.uncertainty import Deferred, stabiliser
from pspunn.text import counted, listed, shown
from pspunn.uncertainty.deriving import differences_of
from pspunn.uncertainty.record import uncertainty_of_stated
from pspunn.uncertainty.time_order import with_order

_ALL = "all"
_OPEN = (-math.inf, math.inf)


def _by_name(values: str, accepts: Any) -> Rule:
    return Rule(
        f"a dict from names to {values}",
        lambda given: (
            isinstance(given, dict)
            and all(isinstance(key, str) and accepts(value) for key, value in given.items())
        ),
    ).or_none()


def _is_bounds(pair: Any) -> bool:
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        return False
    low, high = (default if end is None else end for end, default in zip(pair, _OPEN, strict=True))
    are_numbers = isinstance(low, Real) and isinstance(high, Real)
    return are_numbers and low <= high and low < math.inf and high > -math.inf


def _is_names(names: Any) -> bool:
    is_list = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    return isinstance(names, str) or is_list


class FormulaRegressor(FormulaMixin, IntervalRegressor):
    """Fit the constants of your own formula by nonlinear least squares, with no starting values.

    Parameters
    ----------
    equation : str
        Such as ``"Vmax * conc / (Km + conc)"``. A name that is no column of X is a constant. The
        columns of an array are ``x0``, ``x1`` and so on. Powers are ``^`` or ``**``, and a name
        with spaces goes in backticks. Standard shapes are functions, as in ``"gaussian(nm) +
        line(nm)"``. The text is parsed, never run.
    initial : dict, optional
        A first guess at some constants, such as ``{"Km": 0.1}``. It is never needed.
    bounds : dict, optional
        The least and greatest value of some constants, such as ``{"Km": (0, None)}``. Two equal
        bounds fix a constant.
    per : dict, optional
        ``{"state": ["Vmax", "Km"]}`` gives those constants a value in each category of the column
        ``state``, with names such as ``Km[treated]``. ``"all"`` stands for every constant.
    loss : {"squared", "relative", "poisson", "binomial"}, default="squared"
        "relative" is the squared error of logarithms, for noise in proportion to a positive target.
        "poisson" is for counts, and "binomial" for the probability of a target that is 0 or 1.
    random_state : int, RandomState or Generator, optional
        For drawing the starts. None is the same as 0, so that a fit can be repeated.
    gross_values : {"exclude", "keep"}, default="exclude"
        What to do with a row that holds an outlier: an isolated value that the formula, fitted to
        the other rows, misses by far, such as one with a misplaced decimal point.

    Attributes
    ----------
    constants_ : Series
        The value of each constant, by name. `summary` adds standard errors and intervals.
    statistics_ : Series
        `n_rows`, `degrees_of_freedom`, `residual_std` and `aic`. Given `sigma`, also `chi_square`
        and its `p_value`.
    differences_ : DataFrame
        For each constant in `per`, the test of whether it differs by category.
    gross_values_ : DataFrame
        The outliers, whose rows were left out: `row` (a position in X), `column` and `value`.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` had text column names.

    Examples
    --------
    >>> import pandas as pd
    >>> from pspunn import FormulaRegressor
    >>> X = pd.DataFrame({"conc": [0.02, 0.06, 0.11, 0.22, 0.56, 1.1]})
    >>> model = FormulaRegressor("Vmax * conc / (Km + conc)").fit(X, [50, 100, 130, 157, 181, 190])
    >>> model.constants_.round(2).to_dict()
    {'Vmax': 200.33, 'Km': 0.06}
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "equation": Rule("a formula as text", lambda text: isinstance(text, str)),
        "initial": _by_name("numbers", lambda v: isinstance(v, Real) and math.isfinite(v)),
        "bounds": _by_name("pairs (least, greatest), in which None is no limit", _is_bounds),
        "per": _by_name("lists of constants, or to 'all'", _is_names),
        "loss": one_of(*LOSSES),
        "random_state": RANDOM_STATE,
        "gross_values": one_of("exclude", "keep"),
    }

    def __init__(
        self,
        equation: str,
        *,
        initial: dict[str, float] | None = None,
        bounds: dict[str, tuple[float | None, float | None]] | None = None,
        per: dict[str, list[str] | str] | None = None,
        loss: str = "squared",
        random_state: Any = None,
        gross_values: str = "exclude",
    ) -> None:
        self.equation = equation
        self.initial = initial
        self.bounds = bounds
        self.per = per
        self.loss = loss
        self.random_state = random_state
        self.gross_values = gross_values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # it is as good as the formula that it is given
        tags.target_tags.positive_only = self.loss != "squared"
        return tags

    @property
    def differences_(self) -> pd.DataFrame:
        """Wald's test that a constant in `per` is the same in all categories of its `column`.

        With two categories, `difference` is the first's value less the second's, with its 95%
        interval from `low` to `high`. `statistic` is F. A small `p_value` says that they differ.
        """
        model = model_of(self)
        return differences_of(model, self._separate(list(by_category(model.formula.constants))))

    @property
    def gross_values_(self) -> pd.DataFrame:
        """The outliers that were left out: `row` (a position in X), `column` and `value`."""
        return outliers.as_table(model_of(self).outliers)

    def summary(self, level: float = 0.95) -> pd.DataFrame:  # noqa: D102
        return super().summary(level)[["name", "estimate", "std_error", "low", "high", "note"]]

    summary.__doc__ = FormulaMixin.summary.__doc__

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
    ) -> Self:
        """Find the constants that fit best.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            A row with a gap in a column of the formula is left out, with a warning.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Only their ratios matter. A row of weight zero is left out. Under the binomial loss they
            are numbers of trials, and the target may be the share of them that succeeded.
        groups : array-like of shape (n_samples,), optional
            A label for each row. Rows with one label, such as those of one subject, may err alike,
            and the intervals allow for that.
        sigma : float or array-like of shape (n_samples,), optional
            The known standard error of each row's target. The constants' errors then follow from
            these, and `statistics_` has a chi-square test of the fit.

        Returns
        -------
        self
        """
        frame, target = self._start_fit(X, y)
        weights = checked_weights(sample_weight, sigma, len(frame))
        target = self._fit_numbers(target, weights)[0]
        weights = weights * ~are_codes(target, frame.index, "fit")
        target, spread, _ = self._fit_numbers(target, weights)
        if LOSSES[self.loss].is_share and sample_weight is not None:
            weights = weights * np.max(as_floats(sample_weight, "sample_weight"))
        encoding = Encoding.fit(*self._with_categories(frame))
        refuse_tiny(encoding, target)
        columns = {encoding.input_name(s): Column(i) for i, s in enumerate(encoding.inputs)}
        equation, bounds = self._read(columns, target_name(y))
        tests = self._tests(equation, encoding)
        values = encoding.read(frame)
        kept = np.flatnonzero((weights > 0) & ~self._gaps(equation, tests, encoding, values, frame))
        codes = group_codes(groups, len(frame))
        rows = Observations(encoding.expand(values), target, weights, codes).take(kept)
        rows = with_order(rows, frame, kept)
        refuse_log_doses(equation, encoding, rows.inputs)
        rows = self._on_the_scale_of_the_loss(rows, sigma is not None, frame, kept)
        rng = generator(0 if self.random_state is None else self.random_state)
        loss = replace(LOSSES[self.loss], may_be_certain=True)
        problem = Problem(equation, rows, loss, self.initial or {}, bounds, rng)
        self._check_sizes(equation, tests, len(kept))

        def fitted(rows: Observations) -> Fit:
            own = replace(problem, rows=rows)
            return own.best_fit_by_category(tests) if tests else own.best_fit()

        with one_blas_thread(), announcing_compilation("the fit of formulas"):
            if not (best := fitted(rows)).deviance < np.inf:
                raise undefined_error(best, encoding, frame, kept, self.loss)
            with np.errstate(all="ignore"):
                keeps = self.gross_values == "keep"
                best, found = (best, []) if keeps else outliers.of_stated(best, fitted)
        names = [encoding.columns[source.column].name for source in encoding.inputs]
        left_out = tuple(
            (int(kept[row]), target_name(y), float(rows.target[row]))
            if i is None
            else (int(kept[row]), names[i], float(rows.inputs[row, i]))
            for row, i in found
        )
        if left_out:
            warnings.warn(outliers.outlier_warning(left_out, frame.index), stacklevel=2)
            weights[[row for row, *_ in left_out]] = 0
            spread = self._fit_numbers(target, weights)[1]
        refuse_far_origin(best, encoding)
        warn_of_doubts(best, sigma is not None)
        bounds = problem.bounds_by_category(tests)
        recipe = partial(uncertainty_of_stated, best, self.loss, bounds, sigma is not None)
        more = {"target_std": spread, "loss": self.loss, "uncertainties": Deferred([recipe])}
        return self._finish_fit(y, encoding, Formula(best.tree), outliers=left_out, **more)

    def _with_categories(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Return the table with the columns of `per` as categories, and its columns' names."""
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.shape[1])])
        names = [str(name) for name in names]
        for column in self.per or ():
            if column not in names:
                problem = f" names {shown(column)}, which is no column. {suggestion(column, names)}"
                raise InputError(Message(Parameter("per"), problem))
            frame = frame.astype({frame.columns[names.index(column)]: "category"})
        return frame, names

    def _read(self, columns: Mapping[str, Node], target: str) -> tuple[Equation, Bounds]:
        """Return the formula, with the constants that equal bounds fix put in, and other bounds."""
        named = {*(self.initial or ()), *(self.bounds or ()), *self._separate([])}
        equation = read_equation(self.equation, columns, named)
        names = list(constants_of(equation.tree))
        if target in names and target != "y":
            raise InputError(
                f"{shown(target)} is the target, so it cannot stand in its own formula."
            )
        if len(names) > 1 and not columns_of(equation.tree):
            raise InputError(
                f"The formula uses no column: it takes {listed(names)} for constants. The columns "
                f"are {listed(dict.fromkeys(name.partition(' = ')[0] for name in columns))}."
            )
        bounds = {
            name: tuple(None if end is None or math.isinf(end) else float(end) for end in pair)
            for name, pair in (self.bounds or {}).items()
        }
        fixed: dict[str | int, Node] = {
            name: Number(low)
            for name, (low, high) in bounds.items()
            if low is not None and low == high
        }
        for parameter, given in (("initial", self.initial), ("bounds", self.bounds)):
            for name in given or ():
                if name not in names and (name in fixed or not by_category([name])):
                    raise _no_such_constant(parameter, name, names)
        tree = substitute(equation.tree, fixed) if fixed else equation.tree
        free = {name: (pair[0], pair[1]) for name, pair in bounds.items() if name not in fixed}
        return equation._replace(tree=tree), free

    def _separate(self, constants: list[str]) -> dict[str, str]:
        """Return the column of each constant in `per`. `constants` are those that "all" means."""
        columns: dict[str, str] = {}
        for column, given in (self.per or {}).items():
            for name in (
                constants if given == _ALL else [given] if isinstance(given, str) else given
            ):
                if columns.setdefault(name, column) != column:
                    problem = f" lets {shown(name)} differ by two columns. Join them into one."
                    raise InputError(Message(Parameter("per"), problem))
        return columns

    def _tests(self, equation: Equation, encoding: Encoding) -> dict[str, dict[str, Node]]:
        """Return, for each constant in `per`, the 0/1 input of each of its categories."""
        names, tests = list(constants_of(equation.tree)), dict[str, dict[str, Node]]()
        positions = {column.name: position for position, column in enumerate(encoding.columns)}
        for name, column in self._separate(names).items():
            if name not in names:
                raise _no_such_constant("per", name, names)
            if not isinstance(described := encoding.columns[positions[column]], TextColumn):
                raise InputError(f"Column {shown(column)} is empty, so it has no categories.")
            first = encoding.inputs.index(Input(positions[column], "level"))
            levels = sorted(enumerate(described.levels), key=lambda pair: _natural(pair[1]))
            tests[name] = {level: Column(first + place) for place, level in levels}
        known = [*names, *(in_category(name, each) for name in tests for each in tests[name])]
        for parameter, given in (("initial", self.initial), ("bounds", self.bounds)):
            for members in by_category(given or ()).values():
                if unknown := set(members.values()) - set(known):
                    raise _no_such_constant(parameter, unknown.pop(), known)
        return tests

    def _gaps(
        self,
        equation: Equation,
        tests: Mapping[str, Mapping[str, Node]],
        encoding: Encoding,
        values: list[Floats],
        frame: pd.DataFrame,
    ) -> Booleans:
        """Mark the rows with a gap in a column of the formula, unless it tests for that gap."""
        nodes = [equation.tree, *(test for each in tests.values() for test in each.values())]
        used = [encoding.inputs[index] for index in columns_of(*nodes)]
        positions = {each.column for each in used} - {s.column for s in used if s.kind == "gap"}
        gaps = {p: is_gap for p in sorted(positions) if (is_gap := np.isnan(values[p])).any()}
        is_gap = np.logical_or.reduce([np.zeros(len(frame), bool), *gaps.values()])
        if gaps:
            rows, names = np.flatnonzero(is_gap).tolist(), [encoding.columns[p].name for p in gaps]
            warnings.warn(gap_warning(rows, names, frame.index), stacklevel=3)
        return is_gap

    def _on_the_scale_of_the_loss(
        self, rows: Observations, has_sigma: bool, frame: pd.DataFrame, kept: Integers
    ) -> Observations:
        """Check that the loss can take the target, and turn known errors to the loss's scale."""
        loss, weights = LOSSES[self.loss], rows.row_weights
        if not (is_taken := loss.accepts(rows.target)).all():
            first = int(kept[is_taken.argmin()])
            needs = (
                f" needs a target that is {loss.needs}, but it is {rows.target[~is_taken][0]:g} at "
            )
            raise InputError(
                Message(Parameter("loss", self.loss), needs, Row(first, frame.index[first]), ".")
            )
        if loss.is_share and (weights == 1).all() and (rows.target % 1).any():
            problem = " needs the number of trials behind each share. Give it as each row's weight."
            raise InputError(Message(Parameter("loss", self.loss), problem))
        if has_sigma and loss.variance:
            problem = " sets each row's error itself. Leave out "
            raise InputError(
                Message(Parameter("loss", self.loss), problem, Parameter("sigma"), ".")
            )
        if has_sigma:
            weights = weights / stabiliser(self.loss).slope(rows.target) ** 2
        is_weighted = has_sigma or (weights != 1).any()
        return replace(rows, weights=weights if is_weighted else None)

    def _check_sizes(self, equation: Equation, tests: Mapping[str, Any], n_rows: int) -> None:
        count = len(constants_of(equation.tree)) + sum(len(each) - 1 for each in tests.values())
        limits.check_limit(count, limits.MAX_CONSTANTS, "constants in the formula")
        limits.check_limit(count * n_rows, limits.MAX_CELLS, "values (rows x constants)")
        if n_rows < max(count, 1):
            raise InputError(
                f"The formula has {counted(count, 'constant')}, and {counted(n_rows, 'sample')} "
                "cannot determine so many. Measure more, or use a formula with fewer."
            )


def _natural(label: str) -> list[str]:
    """Return a key that sorts run 2 before run 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", label)]


def _no_such_constant(parameter: str, name: str, names: list[str]) -> InputError:
    problem = (
        f" names {shown(name)}, which is no constant of the formula. {suggestion(name, names)}"
    )
    return InputError(Message(Parameter(parameter), problem))
