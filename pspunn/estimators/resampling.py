"""Fitting again on resampled rows, to see what of a formula comes back."""

import textwrap
import warnings
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike, NDArray
from rich.console import Console
from rich.progress import track
from sklearn.base import clone

from pspunn import limits
from pspunn.arrays import Floats, Integers
from pspunn.errors import InputError
from pspunn.estimators.base import model_of, report_progress, reporting_progress
from pspunn.estimators.formula import FormulaMixin
from pspunn.estimators.parameters import generator, integer
from pspunn.estimators.rows import checked_weights
from pspunn.export.plain import to_text
from pspunn.formula.losses import LOSSES
from pspunn.formula.tree import Call, Column, Constant, Node, Number, base_and_exponent, columns_of
from pspunn.grouping import joined, repeated_rows
from pspunn.model.fitted import Model, ProductModel
from pspunn.model.formula import all_factors, inside_limits
from pspunn.model.links import probabilities
from pspunn.model.uncertainty import stabiliser

Terms: TypeAlias = frozenset[frozenset[tuple[int | str, ...]]]  # a formula's, and their factors
Starmap: TypeAlias = Callable[[Callable[..., Any], Iterable[tuple[Any, ...]]], Iterable[Any]]

_STANDARD_ERRORS = 2.0  # a rival whose error is larger by less fits as well
_MOST_RIVALS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """What came back when a model was fitted again on resampled rows.

    Attributes
    ----------
    n_resamples : int
    same_form : float
        The share of refits with the same columns in the same terms and kinds of factor.
    same_exponents : float
        The share that also have the very same exponents.
    inputs : Series
        For each column, the share of refits that use it.
    rivals : DataFrame
        Other formulas that fit as well: `formula`, `n_exponents`, the `share` of refits with its
        form, and `error_ratio`, its mean loss on all rows over the model's.
    """

    n_resamples: int
    same_form: float
    same_exponents: float
    inputs: pd.Series
    rivals: pd.DataFrame

    def __repr__(self) -> str:
        lines = [
            f"Of {self.n_resamples} refits, {self.same_form:.0%} have the same form, and "
            f"{self.same_exponents:.0%} the same exponents too.",
            "Used by: " + ", ".join(f"{name} {share:.0%}" for name, share in self.inputs.items()),
            "Rivals that fit as well:" if len(self.rivals) else "No rival fits as well.",
            *(textwrap.indent(formula, "  ") for formula in self.rivals["formula"]),
        ]
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class Rows:
    """What a model was fitted to."""

    frame: pd.DataFrame
    target: NDArray[Any]
    weights: Floats
    given_groups: Integers | None
    sigma: Floats | None = None

    @cached_property
    def groups(self) -> Integers:
        """A number for each row, shared by those that are drawn together."""
        groups = joined(self.given_groups, repeated_rows(self.frame, self.target))
        if groups is None or not groups.any():  # the repeats can tie every group to the others
            groups = self.given_groups
        return np.arange(len(self.target)) if groups is None else groups


class ResamplingMixin(FormulaMixin):
    """For an estimator with a front, whose fit takes weights and groups."""

    def resample(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        sigma: ArrayLike | None = None,
        n_resamples: int = 50,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> Stability:
        """Fit again on bootstrap samples, to see how much of the formula comes back.

        The model stays as it is, and its `summary` gains the columns `input_share` and
        `form_share`. After `select`, each refit is held to that point's size.

        Parameters
        ----------
        X, y, sample_weight, groups, sigma
            As given to `fit`. Whole groups are drawn, and so are rows with equal inputs.
        n_resamples : int, default=50
            Each costs about one fit.
        n_jobs : int or None, default=-1
            How many run at once, as in scikit-learn. The result does not depend on it.
        progress : bool, default=True
            Whether to draw a bar, in a terminal or a notebook.

        Returns
        -------
        Stability
            Prints as a short report. `same_form` and `same_exponents` are shares of the refits,
            `inputs` is the share that use each column, and `rivals` is a table of other formulas
            that fit as well.
        """
        if not (rule := integer(2, limits.MAX_FITS)).accepts(n_resamples):
            raise InputError(f"n_resamples must be {rule.wanted}. Got {n_resamples!r}.")

        def starmap(
            function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]
        ) -> Iterable[Any]:
            done = Parallel(n_jobs, return_as="generator")(delayed(function)(*c) for c in calls)
            console = Console(stderr=True)
            if not (progress and (console.is_terminal or console.is_jupyter)):
                return done
            return track(done, "Resampling", n_resamples, console=console, transient=True)

        return resampled(self, (X, y, sample_weight, groups), n_resamples, starmap, sigma)

    def summary(self, level: float = 0.95) -> pd.DataFrame:  # noqa: D102
        table, model = super().summary(level), model_of(self)
        network, stability = getattr(self, "_resampled", (None, None))
        if stability is not None and network is model.network:
            shares = {
                name: stability.inputs.iloc[source.column]
                for source in model.encoding.inputs
                for name in [model.encoding.input_name(source)]
            }
            table.insert(table.shape[1] - 1, "input_share", table["input"].map(shares))
            table.insert(table.shape[1] - 1, "form_share", stability.same_form)
        return table

    summary.__doc__ = FormulaMixin.summary.__doc__

    @abstractmethod
    def _rows(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Rows:
        """Check the arguments of a fit."""


def form_of(model: Model[Any]) -> Terms | None:
    """Return which columns, in which kinds of factor, meet in the terms of a model's formula."""
    if not model.has_formula:
        return None

    def kind(factor: Node) -> tuple[int | str, ...]:
        base = inside_limits(base_and_exponent(factor)[0])
        columns = sorted({model.encoding.inputs[index].column for index in columns_of(factor)})
        if isinstance(base, Column | Constant | Number):
            return tuple(columns)
        return (base.name if type(base) is Call else "bracket", *columns)

    return frozenset(frozenset(map(kind, all_factors(unit))) for unit in model.formula.units)


def resampled(
    estimator: Any,
    data: tuple[Any, ...],
    count: int,
    starmap: Starmap,
    sigma: ArrayLike | None = None,
) -> Stability:
    """Refit `count` times, given the four arguments of `fit`. The estimator keeps the result."""
    model, rng = model_of(estimator), generator(estimator.random_state)
    estimator._checked(data[0])
    rows = estimator._rows(*data)
    if sigma is not None:
        if model.classes is not None:
            raise InputError("A classifier takes no sigma.")
        rows = replace(rows, sigma=checked_weights(None, sigma, len(rows.target)) ** -0.5)
    if (n_groups := len(np.unique(rows.groups[rows.weights > 0]))) < 3:
        raise InputError(f"Resampling needs at least 3 rows or groups, and there are {n_groups}.")
    size = model.network.n_exponents if model.is_picked else None
    seeds = rng.integers(2**32, size=count).tolist()
    unfitted = clone(estimator).set_params(verbose=False)
    refits: list[ProductModel] = []
    report_progress(0, count)
    for refit in starmap(_refit, ((unfitted, rows, seed, size) for seed in seeds)):
        refits.append(refit)
        report_progress(len(refits), count)
    names = [column.name for column in model.encoding.columns]
    uses = np.mean([np.isin(range(len(names)), each.used_columns) for each in refits], axis=0)
    form, exponents = form_of(model), _exponents(model)
    alike = [each for each in refits if form_of(each) == form]
    rivals = pd.DataFrame(
        list(_rivals(model, refits, rows)),
        columns=["formula", "n_exponents", "share", "error_ratio"],
    )
    stability = Stability(
        count,
        len(alike) / count,
        sum(_exponents(each) == exponents for each in alike) / count,
        pd.Series(uses, names, name="share"),
        rivals,
    )
    estimator._resampled = model.network, stability
    return stability


def _refit(unfitted: Any, rows: Rows, seed: int, size: int | None) -> ProductModel:
    rng, estimator = np.random.default_rng(seed), clone(unfitted).set_params(random_state=seed)
    present = np.unique(rows.groups[rows.weights > 0])
    drawn = present[:1]
    while drawn.min() == drawn.max():  # one group alone leaves none to leave out
        drawn = rng.choice(present, len(present))
    # Drawing a group twice doubles its weight, so that no row has a copy to predict it from.
    weights = rows.weights * np.bincount(drawn, minlength=rows.groups.max() + 1)[rows.groups]
    # Whatever a refit has to say was said of the model itself.
    with warnings.catch_warnings(action="ignore"), reporting_progress(None):
        known = {} if rows.sigma is None else {"sigma": rows.sigma}
        estimator.fit(rows.frame, rows.target, weights, rows.given_groups, **known)
    model = model_of(estimator)
    if size is None:
        return model
    return model.select(max(sum(p.network.n_exponents <= size for p in model.front) - 1, 0))


def _exponents(model: ProductModel) -> list[tuple[list[int], float]]:
    """Return each exponent that is a plain value, with the inputs of its base."""
    units = model.formula.units
    powers = [base_and_exponent(factor) for unit in units for factor in all_factors(unit)]
    return sorted(
        (columns_of(base), round(exponent.value, 9))
        for base, exponent in powers
        if isinstance(exponent, Number | Constant)
    )


def _rivals(
    model: ProductModel, refits: list[ProductModel], rows: Rows
) -> Iterator[tuple[str, int, float, float]]:
    """Yield the best refit of each other form, commonest first, if it is as good and not long."""
    by_form: dict[Terms | None, list[ProductModel]] = defaultdict(list)
    for refit in refits:
        by_form[form_of(refit)].append(refit)
    by_form.pop(form_of(model), None)
    weights = np.array(rows.weights)
    if rows.sigma is not None:
        weights /= (rows.sigma * stabiliser(model.loss).slope(np.abs(rows.target))) ** 2
    weights[[row for row, _, _ in model.outliers]] = 0
    own, found = _row_errors(model, model.loss, rows, weights), 0
    for members in sorted(by_form.values(), key=len, reverse=True):
        errors = [_row_errors(each, model.loss, rows, weights) for each in members]
        best = int(np.argmin(np.sum(errors, axis=1)))
        if not np.isfinite(errors[best]).all():
            continue
        excess = np.bincount(rows.groups, errors[best] - own)
        size = members[best].network.n_exponents
        is_as_good = excess.sum() <= _STANDARD_ERRORS * excess.std() * len(excess) ** 0.5
        if is_as_good and size <= 2 * model.network.n_exponents + 2:
            rival = replace(members[best], target=model.target)
            ratio = errors[best].sum() / (own.sum() or 1)
            yield to_text(rival).partition("\n\n")[0], size, len(members) / len(refits), ratio
            if (found := found + 1) == _MOST_RIVALS:
                return


def _row_errors(model: ProductModel, loss: str, rows: Rows, weights: Floats) -> Floats:
    """Return each row's weighted error under `loss`, which a refit need not have chosen."""
    with warnings.catch_warnings(action="ignore"):
        outputs = model.outputs(rows.frame)
    if model.classes is not None:
        is_own = rows.target[:, None] == model.classes
        return weights * np.square(probabilities(outputs, "softmax") - is_own).sum(axis=1)
    with np.errstate(all="ignore"):
        errors = LOSSES[loss].deviance(rows.target.astype(float), outputs[:, 0])
        return np.where(weights > 0, weights * np.nan_to_num(errors, nan=np.inf), 0)
