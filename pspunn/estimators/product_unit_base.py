"""What the two product-unit learners share: the search, and the Pareto front that it leaves."""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from pspunn import limits
from pspunn.arrays import Floats
from pspunn.errors import InputError, Message, Parameter, SizeCapWarning, TimeOrderWarning
from pspunn.estimators.base import (
    model_of,
    one_blas_thread,
    report_progress,
    target_name,
)
from pspunn.estimators.exactness import within_intervals
from pspunn.estimators.fit_checks import refuse_tiny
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
from pspunn.jit import announcing_compilation
from pspunn.learner.budget import Budget
from pspunn.learner.constraints import Constraints
from pspunn.learner.learning import Learned, Learner
from pspunn.learner.outliers import as_table
from pspunn.learner.screening import learn
from pspunn.learner.selection import Candidate
from pspunn.learner.tuning import BEAM, DEFAULT_MAX_EXPONENTS
from pspunn.model.encoding import Encoding
from pspunn.model.fitted import Model
from pspunn.model.uncertainty import Deferred, Uncertainty
from pspunn.uncertainty.record import uncertainty_of
from pspunn.uncertainty.time_order import are_walks, clock_of, time_order, with_order

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def by_column(values: str, accepts: Callable[[Any], bool]) -> Rule:
    """Accept None, or a dict from columns to values that `accepts` takes."""
    return Rule(
        f"a dict from columns to {values}",
        lambda given: (
            isinstance(given, dict)
            and all(
                isinstance(key, str | Integral) and accepts(value) for key, value in given.items()
            )
        ),
    ).or_none()


SHARED_RULES = {
    "max_hidden": integer(1, limits.MAX_HIDDEN),
    "max_exponents": integer(1, limits.MAX_HIDDEN * limits.MAX_INPUTS).or_none(),
    "time_limit": POSITIVE.or_none(),
    "verbose": VERBOSE,
    "random_state": RANDOM_STATE,
    "factors": one_of("auto", "powers"),
    "monotonic": by_column(
        "1, -1 or 0", lambda value: number(-1, 1).accepts(value) and not value % 1
    ),
    "gross_values": one_of("exclude", "keep"),
}

_IN_TIME_ORDER = (
    "The rows follow each other in time, so whole blocks of time are held out when an error is "
    "estimated. Hold out blocks in your own cross-validation too: shuffled rows flatter a score."
)


class ProductUnitLearner(ResamplingMixin):
    """The base of the classifier and the regressor."""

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
        """The outliers that were left out: `row` (a position in X), `column` and `value`."""
        return as_table(model_of(self).outliers)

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
        codes = group_codes(groups, len(frame))
        if codes is None:
            clock = _clock(model_of(self), frame, target, weights)
            order = time_order(clock, model_of(self), frame, target, weights > 0)
            codes = order.blocks() if order else None
        return Rows(frame, target, weights, codes)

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
    ) -> tuple[Learned, Observations]:
        """Return the result of the search, and the rows as its intervals are to take them."""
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

        def encode(rows: pd.DataFrame) -> tuple[Encoding, Floats]:
            encoding, inputs = self._encode(rows)
            refuse_tiny(encoding, target)
            return encoding, inputs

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
            encode=encode,
            budget=budget,
            adds_levels=self.max_exponents is None,
            progress=report,
        )
        with one_blas_thread(), announcing_compilation("the learner's solver"):
            learned, order = learn(learner), None
            if groups is None and not budget.expired:
                first = Model(learned.encoding, learned.best.formula)
                if n_classes:
                    first = replace(first, classes=np.arange(n_classes), link="softmax")
                clock = _clock(first, frame, target, weights)
                # A large model can follow a drift, and so hide it. So can any model of walks.
                may_hide = learned.best.is_regularised or (
                    clock is not None
                    and not n_classes
                    and are_walks(frame, first.used_columns, target, weights > 0)
                )
                small = learned.front[:BEAM] if may_hide else []
                models = (replace(first, network=each.formula) for each in (*small, learned.best))
                orders = (time_order(clock, each, frame, target, weights > 0) for each in models)
                order = next(filter(None, orders), None)
            if order:
                learned = learn(replace(learner, groups=order.blocks(), times=order.places))
                learned.warnings.append(TimeOrderWarning(_IN_TIME_ORDER))
        rows = learned.observations()
        if not n_classes:  # a model of the drift says more than a few blocks do
            rows = rows if order is None else replace(rows, groups=None)
            rows = with_order(rows, frame, learned.positions)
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
        return learned, rows

    def _keep(
        self,
        y: ArrayLike,
        learned: Learned,
        rows: Observations,
        constraints: Constraints,
        **more: Any,
    ) -> Self:
        fixed = constraints.tied_inputs(learned.encoding)
        uncertainty = cache(
            partial(_uncertainty, rows=rows, fixed=fixed, has_sigma=learned.rows.has_sigma)
        )
        with one_blas_thread():
            learned.front[learned.selected] = within_intervals(learned, constraints, uncertainty)
        self._finish_fit(
            y,
            learned.encoding,
            learned.best.formula,
            front=tuple(map(learned.point, learned.front)),
            selected=learned.selected,
            loss=learned.best.loss,
            outliers=learned.outliers,
            uncertainties=Deferred(partial(uncertainty, each) for each in learned.front),
            **more,
        )
        for note in learned.warnings:
            warnings.warn(note, stacklevel=3)
        return self


def _clock(
    model: Model[Any], frame: pd.DataFrame, target: NDArray[Any], weights: Floats
) -> pd.Series | None:
    """Return the table's clock, or else the rows' places if the model relates random walks."""
    clock, used = clock_of(frame), model.used_columns
    if clock is None and not model.labels and are_walks(frame, used, target, weights > 0):
        return pd.Series(np.arange(len(frame)))
    return clock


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
