"""Fitting one method, or the user's own formula, to a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from pspunn.data.training import TrainingTable
from pspunn.estimators.base import reporting_progress
from pspunn.methods import METHODS, Method

Progress = Callable[[int, int], None]

OWN_FORMULA = "formula"
_METHODS = {
    **METHODS,
    OWN_FORMULA: Method("Your formula", {"regression": "pspunn.FormulaRegressor"}),
}
_FIT_PARAMETERS = {"weight": "sample_weight", "sigma": "sigma", "group": "groups"}


@dataclass(frozen=True)
class Recipe:
    """Everything but the rows that decides a fit.

    Attributes
    ----------
    method : str
        A key of `METHODS`, or `OWN_FORMULA`.
    task : str
    seed : int
    params : mapping
        The user's parameters of the estimator.
    size : int, optional
        Select the largest model on the front that has no more exponents than this.
    """

    method: str
    task: str
    seed: int
    params: Mapping[str, Any] = field(default_factory=dict)
    size: int | None = None

    @property
    def label(self) -> str:
        """Its name in a table of scores."""
        return _METHODS[self.method].label

    def estimator(self) -> Any:
        """Return the unfitted estimator."""
        method = _METHODS[self.method]
        kind = resolve_name(method.estimators[self.task])
        return kind(**{**method.params, **self.params}, random_state=self.seed)

    def takes(self, parameter: str) -> bool:
        """Tell whether the estimator's fit has a `parameter`, such as "groups"."""
        return bool(has_fit_parameter(self.estimator(), parameter))

    def fit(self, table: TrainingTable, progress: Progress | None = None) -> Any:
        """Return an estimator fitted to the table, with the weights and groups that it takes."""
        X, y = table.timed_inputs, table.y
        model = self.estimator()
        # A fixed-size PSPUNN has no size of its own. Cascade-Correlation can stop by itself.
        from_pspunn = _METHODS[self.method].from_pspunn
        if from_pspunn and model.get_params().get("learn_structure") is False:
            first = replace(self, method="pspunn").fit(table)
            model.set_params(**from_pspunn(first.n_hidden_, first.score(X, y)))
        by_row = {
            parameter: table.roles[role].to_numpy()
            for role, parameter in _FIT_PARAMETERS.items()
            if role in table.roles and self.takes(parameter)
        }
        with reporting_progress(progress):
            model.fit(X, y, **by_row)
        if self.size is not None:
            model.select(max(int((model.front_["n_exponents"] <= self.size).sum()) - 1, 0))
        return model
