"""Version 1 of the model file, and how it maps to and from a fitted estimator.

The field names here are the format. They stay as they are when an estimator's attributes change.
"""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.base import is_classifier

import pspunn
from pspunn import limits
from pspunn.errors import InputError, suggestion
from pspunn.learner.front import FrontPoint
from pspunn.model.encoding import Encoding, TextColumn
from pspunn.modelfile.columns import ClassesRecord, ColumnRecord, describe_column
from pspunn.modelfile.networks import CascadeRecord, MLPRecord, NetworkRecord, ProductRecord
from pspunn.modelfile.records import Count, Items, Record, require

FORMAT = "pspunn-model"
VERSION = 1


@dataclass(frozen=True)
class _Contents:
    network: Any
    has_front: bool = False
    has_history: bool = False


# The only classes that a file can name.
ESTIMATORS = {
    "ProductUnitClassifier": _Contents(ProductRecord, has_front=True),
    "ProductUnitRegressor": _Contents(ProductRecord, has_front=True),
    "PSPUNNClassifier": _Contents(ProductRecord, has_history=True),
    "CascadeCorrelationClassifier": _Contents(CascadeRecord),
    "PSOMLPClassifier": _Contents(MLPRecord, has_history=True),
}

_Scalar = str | bool | int | float | None
_Pair = Annotated[list[_Scalar], Field(min_length=2, max_length=2)]
_Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class TargetRecord(Record):
    """The name of y and, for a regressor, its standard deviation."""

    name: str
    spread: Annotated[float, Field(ge=0)] | None = None


class PointRecord(Record):
    """One model on the size-against-error front."""

    error: float
    extrapolates: bool
    network: ProductRecord


class ModelRecord(Record):
    """The whole file. It has either `network`, or `front` and `selected`."""

    format: Literal["pspunn-model"]
    version: Literal[1]
    written_by: str
    estimator: str
    parameters: dict[str, _Scalar | Items[_Pair]]
    named_columns: bool
    columns: Annotated[Items[ColumnRecord], Field(min_length=1)]
    target: TargetRecord
    classes: ClassesRecord | None = None
    network: NetworkRecord | None = None
    selected: Count | None = None
    front: Items[PointRecord] | None = None
    n_iter: Count | None = None
    history: dict[str, Items[_Int64] | Items[float | None]] | None = None

    @staticmethod
    def describe(model: Any) -> dict[str, Any]:
        """Return the fields for a fitted estimator, as plain JSON values."""
        contents = ESTIMATORS[type(model).__name__]
        fields: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"pspunn {pspunn.__version__}",
            "estimator": type(model).__name__,
            "parameters": {name: _plain(value) for name, value in model.get_params().items()},
            "named_columns": hasattr(model, "feature_names_in_"),
            "columns": [describe_column(column) for column in model._encoding.columns],
            "target": {"name": model._target_name},
        }
        if is_classifier(model):
            fields["classes"] = ClassesRecord.describe(model.classes_)
        else:
            fields["target"]["spread"] = float(model._target_spread)
        if contents.has_front:
            fields["selected"] = int(model._selected)
            fields["front"] = [
                {
                    "error": float(point.error),
                    "extrapolates": bool(point.extrapolates),
                    "network": ProductRecord.describe(point.network),
                }
                for point in model._front
            ]
        else:
            fields["network"] = contents.network.describe(model._network)
        if hasattr(model, "n_iter_"):
            fields["n_iter"] = int(model.n_iter_)
        if contents.has_history:
            fields["history"] = {
                name: values.astype(object).where(np.isfinite(values), None).tolist()
                for name, values in model.history_.items()
            }
        return fields

    def build(self) -> Any:
        """Return the fitted estimator. Fields that do not fit together raise ValueError."""
        require(
            self.estimator in ESTIMATORS,
            f"there is no estimator {self.estimator!r}. {suggestion(self.estimator, ESTIMATORS)}",
        )
        contents = ESTIMATORS[self.estimator]
        model = self._unfitted()
        model._encoding = self._encoding()
        model.n_features_in_ = len(self.columns)
        if self.named_columns:
            model.feature_names_in_ = np.array([c.name for c in self.columns], dtype=object)
        model._target_name = self.target.name
        if is_classifier(model):
            model.classes_ = self._needed("classes").build()
        else:
            require(self.target.spread is not None, "target.spread is missing")
            model._target_spread = self.target.spread
        sizes = len(model._encoding.inputs), len(model.classes_) if is_classifier(model) else 1
        if contents.has_front:
            model._front = tuple(
                FrontPoint(point.network.build(*sizes), point.error, point.extrapolates)
                for point in self._needed("front")
            )
            require(self._needed("selected") < len(model._front), "selected is not on the front")
            model._selected, model._network = self.selected, model._front[self.selected].network
        else:
            network = self._needed("network")
            require(isinstance(network, contents.network), "network is of the wrong kind")
            model._network = network.build(*sizes)
        if self.n_iter is not None:
            model.n_iter_ = self.n_iter
        if contents.has_history:
            model.history_ = _history(self._needed("history"))
        return model

    def _needed(self, field: str) -> Any:
        require(getattr(self, field) is not None, f"{field} is missing")
        return getattr(self, field)

    def _unfitted(self) -> Any:
        model = getattr(pspunn, self.estimator)()
        known = model.get_params()
        for name, value in self.parameters.items():
            require(name in known, f"{self.estimator} has no parameter {name!r}")
            setattr(model, name, {p[0]: p[1] for p in value} if isinstance(value, list) else value)
        model._check_parameters()
        return model

    def _encoding(self) -> Encoding:
        limits.check_limit(len(self.columns), limits.MAX_COLUMNS, "columns")
        columns = tuple(column.build() for column in self.columns)
        require(len({c.name for c in columns}) == len(columns), "two columns have one name")
        n_inputs = sum(len(c.levels) if isinstance(c, TextColumn) else 1 for c in columns)
        limits.check_limit(n_inputs, limits.MAX_INPUTS, "inputs")
        return Encoding(columns)


def _plain(parameter: Any) -> Any:
    if isinstance(parameter, dict):  # JSON's keys are text, and a label need not be
        return [[_plain(key), _plain(value)] for key, value in parameter.items()]
    if isinstance(parameter, np.random.RandomState | np.random.Generator):
        return None  # the fit has moved it on, so its state could not repeat the fit
    if isinstance(parameter, bool | np.bool_):
        return bool(parameter)
    if isinstance(parameter, Real):
        return int(parameter) if isinstance(parameter, Integral) else float(parameter)
    if parameter is None or isinstance(parameter, str):
        return parameter and str(parameter)
    raise InputError(f"A model file cannot hold {parameter!r} in a parameter.")


def _history(columns: dict[str, list[Any]]) -> pd.DataFrame:
    require(len(set(map(len, columns.values()))) == 1, "history must have columns of one length")
    return pd.DataFrame({name: pd.to_numeric(values) for name, values in columns.items()})
