"""The model file, and how it maps to and from a fitted model.

The field names here are the format. They stay as they are when the model's attributes change.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

import pspunn
from pspunn import limits
from pspunn.errors import InputError, suggestion
from pspunn.formula.losses import LOSSES
from pspunn.model.encoding import Encoding, TextColumn
from pspunn.model.fitted import FrontPoint, Model
from pspunn.model.links import Link
from pspunn.model.uncertainty import Uncertainty
from pspunn.modelfile.columns import ClassesRecord, ColumnRecord, describe_column
from pspunn.modelfile.networks import (
    CascadeRecord,
    MLPRecord,
    NetworkRecord,
    ProductRecord,
    describe_network,
)
from pspunn.modelfile.records import Count, Items, Record, require
from pspunn.modelfile.trees import FormulaRecord
from pspunn.modelfile.uncertainty import UncertaintyRecord

FORMAT = "pspunn-model"
VERSION = 3
_NO_REASON = "the model file is from a release that kept no reason"
FITNESS_PARTS = ("fitness", "error", "penalty", "empty_fitness")


@dataclass(frozen=True)
class _Contents:
    network: Any
    link: Link | None  # None for a regressor
    has_front: bool = False
    has_history: bool = False


_WITH_FORMULA = FormulaRecord | ProductRecord

# The only classes that a file can name.
ESTIMATORS = {
    "ProductUnitClassifier": _Contents(_WITH_FORMULA, "softmax", has_front=True),
    "ProductUnitRegressor": _Contents(_WITH_FORMULA, None, has_front=True),
    "FormulaRegressor": _Contents(FormulaRecord, None),
    "PSPUNNClassifier": _Contents(_WITH_FORMULA, "clip", has_history=True),
    "PSPUNNRegressor": _Contents(_WITH_FORMULA, None, has_history=True),
    "EPUNNClassifier": _Contents(_WITH_FORMULA, "softmax", has_history=True),
    "CascadeCorrelationClassifier": _Contents(CascadeRecord, "clip"),
    "PSOMLPClassifier": _Contents(MLPRecord, "softmax", has_history=True),
}


@dataclass(frozen=True, eq=False)
class SavedModel:
    """What a file holds: a model, and what it takes to make its estimator again."""

    model: Model[Any]
    estimator: str
    parameters: Mapping[str, Any]
    n_iter: int | None = None
    history: pd.DataFrame | None = None
    fitness: Mapping[str, float] | None = None  # by the names in `FITNESS_PARTS`


_Scalar = str | bool | int | float | None
_Pair = Annotated[list[_Scalar | Items[_Scalar]], Field(min_length=2, max_length=2)]
_Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class TargetRecord(Record):
    """The name of y, the unit in its cells and, for a regressor, its standard deviation."""

    name: str
    unit: str = ""
    spread: Annotated[float, Field(ge=0)] | None = None


class PointRecord(Record):
    """One model on the Pareto front. Before version 3 it has `extrapolates`, and no `doubt`."""

    error: float
    loss: float | None = None
    doubt: str = ""
    extrapolates: bool = True
    network: Annotated[FormulaRecord | ProductRecord, Field(discriminator="kind")]

    def build(self, encoding: Encoding, n_outputs: int) -> FrontPoint:
        """Return the point, whose network must have these inputs and outputs."""
        network = self.network.build(encoding, n_outputs)
        loss = self.error if self.loss is None else self.loss
        return FrontPoint(
            network, self.error, loss, self.doubt if self.extrapolates else _NO_REASON
        )


class OutlierRecord(Record):
    """Where a training value stood that the fit left out. Only version 2 holds the value."""

    row: Count
    column: str
    value: float | None = None

    def build(self) -> tuple[int, str, float]:
        """Return the row, the column and the value, which is NaN if it is not known."""
        return self.row, self.column, np.nan if self.value is None else self.value


class ModelRecord(Record):
    """The whole file. It has either `network`, or `front` and `selected`."""

    format: Literal["pspunn-model"]
    version: Literal[1, 2, 3]
    written_by: str
    estimator: str
    parameters: dict[str, _Scalar | Items[_Pair]]
    named_columns: bool
    columns: Annotated[Items[ColumnRecord], Field(min_length=1)]
    target: TargetRecord
    loss: str = "squared"
    gross_values: Items[OutlierRecord] | None = None
    exact_constants: bool = True  # of version 2, and ignored
    classes: ClassesRecord | None = None
    network: NetworkRecord | None = None
    selected: Count | None = None
    front: Items[PointRecord] | None = None
    uncertainty: Items[UncertaintyRecord] | None = None
    n_iter: Count | None = None
    history: dict[str, Items[_Int64] | Items[float | None]] | None = None
    fitness: dict[str, float | None] | None = None

    @staticmethod
    def describe(saved: SavedModel) -> dict[str, Any]:
        """Return the fields, as plain JSON values."""
        model, contents = saved.model, ESTIMATORS[saved.estimator]
        fields: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"pspunn {pspunn.__version__}",
            "estimator": saved.estimator,
            "parameters": {name: _plain(value) for name, value in saved.parameters.items()},
            "named_columns": model.named_columns,
            "columns": [describe_column(column) for column in model.encoding.columns],
            "target": {"name": model.target},
        }
        if model.encoding.target_unit:
            fields["target"]["unit"] = model.encoding.target_unit
        if model.classes is not None:
            fields["classes"] = ClassesRecord.describe(model.classes)
        else:
            fields["target"]["spread"] = float(model.target_std)
            fields["loss"] = model.loss or "squared"
        if model.outliers:
            fields["gross_values"] = [
                {"row": int(row), "column": str(column)} for row, column, _ in model.outliers
            ]
        if contents.has_front:
            fields["selected"] = int(model.selected)
            fields["front"] = [
                {
                    "error": float(point.error),
                    "loss": float(point.loss),
                    "doubt": point.doubt,
                    "network": describe_network(point.network),
                }
                for point in model.front
            ]
        else:
            fields["network"] = describe_network(model.network)
        if model.uncertainties:
            fields["uncertainty"] = list(map(UncertaintyRecord.describe, model.uncertainties))
        if saved.n_iter is not None:
            fields["n_iter"] = int(saved.n_iter)
        if saved.history is not None:
            fields["history"] = {
                name: values.astype(object).where(np.isfinite(values), None).tolist()
                for name, values in saved.history.items()
            }
        if saved.fitness:
            fields["fitness"] = {
                name: float(value) if np.isfinite(value) else None
                for name, value in saved.fitness.items()
            }
        return fields

    def build(self) -> SavedModel:
        """Return the contents. Fields that do not fit together raise ValueError."""
        require(
            self.estimator in ESTIMATORS,
            f"there is no estimator {self.estimator!r}. {suggestion(self.estimator, ESTIMATORS)}",
        )
        contents = ESTIMATORS[self.estimator]
        parameters = {
            name: _mapping(value) if isinstance(value, list) else value
            for name, value in self.parameters.items()
        }
        history = _history(self._needed("history")) if contents.has_history else None
        parts = self.fitness or {}
        require(set(parts) <= set(FITNESS_PARTS), f"fitness has only {', '.join(FITNESS_PARTS)}")
        fitness = {name: np.nan if value is None else value for name, value in parts.items()}
        model = self._model(contents)
        return SavedModel(model, self.estimator, parameters, self.n_iter, history, fitness)

    def _model(self, contents: _Contents) -> Model[Any]:
        encoding = self._encoding()
        more: dict[str, Any]
        if contents.link:
            more = {"classes": self._needed("classes").build(), "link": contents.link}
        else:
            require(self.target.spread is not None, "target.spread is missing")
            require(self.loss in LOSSES, f"loss must be one of {', '.join(LOSSES)}")
            more = {"target_std": self.target.spread, "loss": self.loss}
        more["outliers"] = tuple(outlier.build() for outlier in self.gross_values or ())
        sizes = encoding, len(more["classes"]) if contents.link else 1
        if contents.has_front:
            front = tuple(point.build(*sizes) for point in self._needed("front"))
            selected = self._needed("selected")
            require(selected < len(front), "selected is not on the front")
            network = front[selected].network
            more |= {"front": front, "selected": selected}
        else:
            record = self._needed("network")
            require(isinstance(record, contents.network), "network is of the wrong kind")
            network = record.build(*sizes)
        if self.uncertainty is not None:
            more["uncertainties"] = self._uncertainties(len(encoding.inputs))
        return Model(encoding, network, self.target.name, self.named_columns, **more)

    def _uncertainties(self, n_inputs: int) -> tuple[Uncertainty, ...]:
        networks: list[Any] = [point.network for point in self.front or ()] or [self.network]
        records = self.uncertainty or []
        require(len(records) == len(networks), f"uncertainty must have {len(networks)} entries")
        # Version 2 told by a floor that the target was never negative.
        floors = (getattr(network, "floor", None) for network in networks)
        return tuple(
            record.model_copy(update={} if floor is None else {"is_nonnegative": floor >= 0}).build(
                n_inputs
            )
            for record, floor in zip(records, floors, strict=True)
        )

    def _needed(self, field: str) -> Any:
        require(getattr(self, field) is not None, f"{field} is missing")
        return getattr(self, field)

    def _encoding(self) -> Encoding:
        limits.check_limit(len(self.columns), limits.MAX_COLUMNS, "columns")
        columns = tuple(column.build() for column in self.columns)
        require(len({c.name for c in columns}) == len(columns), "two columns have one name")
        n_inputs = sum(len(c.levels) if isinstance(c, TextColumn) else 1 for c in columns)
        limits.check_limit(n_inputs, limits.MAX_INPUTS, "inputs")
        return Encoding(columns, self.target.unit)


def _plain(parameter: Any) -> Any:
    if isinstance(parameter, Mapping):  # JSON's keys are text, and a label need not be
        return [[_plain(key), _plain(value)] for key, value in parameter.items()]
    if isinstance(parameter, list | tuple | set | np.ndarray):  # an infinite bound is none
        return [None if item in (-np.inf, np.inf) else _plain(item) for item in parameter]
    if isinstance(parameter, np.random.RandomState | np.random.Generator):
        return None  # the fit has moved it on, so its state could not repeat the fit
    if callable(parameter):
        return None  # a file holds no code
    if isinstance(parameter, bool | np.bool_):
        return bool(parameter)
    if isinstance(parameter, Real):
        return int(parameter) if isinstance(parameter, Integral) else float(parameter)
    if parameter is None or isinstance(parameter, str):
        return parameter and str(parameter)
    raise InputError(f"A model file cannot hold {parameter!r} in a parameter.")


def _mapping(pairs: list[list[Any]]) -> dict[Any, Any]:
    """Return a parameter's dict. A list of names stays one, and one of bounds becomes a tuple."""
    require(not any(isinstance(key, list) for key, _ in pairs), "a parameter's key is a list")
    return {
        key: tuple(value) if isinstance(value, list) and str not in map(type, value) else value
        for key, value in pairs
    }


def _history(columns: dict[str, list[Any]]) -> pd.DataFrame:
    require(len(set(map(len, columns.values()))) == 1, "history must have columns of one length")
    return pd.DataFrame({name: pd.to_numeric(values) for name, values in columns.items()})
