"""The fitted model: all that predicting, printing and saving need, with no estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pspunn.arrays import Booleans, Floats
from pspunn.errors import InputError, LimitWarning, Message, Part, Row, UndefinedWarning
from pspunn.formula.tree import columns_of
from pspunn.model.encoding import Encoding, NumberColumn
from pspunn.model.formula import Formula, Layer
from pspunn.model.links import Link, probabilities
from pspunn.model.product import ProductNetwork
from pspunn.model.uncertainty import Uncertainty
from pspunn.text import counted

_VALUES_PER_BATCH, _FEWEST_ROWS_PER_BATCH = 500_000, 2048
_MOST_ROWS_NAMED = 5

Label: TypeAlias = str | bool | int | float


class Network(Protocol):
    """A fitted network of any kind."""

    @property
    def n_hidden(self) -> int:
        """The number of hidden units."""

    def outputs(self, inputs: Floats) -> Floats:
        """Map (n_rows, n_inputs) to (n_rows, n_outputs)."""


_Network = TypeVar("_Network", bound=Network, covariant=True)


@dataclass(frozen=True, eq=False)
class FrontPoint:
    """One model on the Pareto front of size against error.

    Attributes
    ----------
    network : Formula or ProductNetwork
    error : float
        Estimated on held-out rows: the Brier score, or the root mean squared error.
    loss : float
        The value of the loss that the search used.
    doubt : str
        Why it fails the checks of extrapolation. Empty if it passes them.
    """

    network: Formula | ProductNetwork
    error: float
    loss: float
    doubt: str = ""

    @property
    def extrapolates(self) -> bool:
        """Whether it passes the checks of extrapolation."""
        return not self.doubt


@dataclass(frozen=True, eq=False)
class Model(Generic[_Network]):
    """A fitted classifier or regressor.

    Attributes
    ----------
    encoding : Encoding
        The columns, with their ranges and units.
    network : Network
    target : str
        The name of what is predicted.
    named_columns : bool
        False if it was fitted on an array, whose columns had no names.
    classes : ndarray or None
        A classifier's label for each output.
    link : {"softmax", "clip"} or None
        How a classifier's outputs become probabilities.
    target_std : float
        The standard deviation of a regressor's target. Rounding errs by a small share of it.
    loss : {"squared", "relative", "poisson", ""}
        What a regressor's fit minimised. Empty for a classifier.
    front : tuple of FrontPoint
        The networks to choose from, if the search left any.
    selected : int
        The point of `front` whose network is `network`.
    outliers : tuple of (row position, column name, value)
        The training values that the fit left out. A model from a file has NaN for each value.
    uncertainties : sequence of Uncertainty
        One for each point of `front`, or for its one network. Files of version 1 have none.
    is_picked : bool
        Whether the user has moved to another point than the search chose. No file holds this.
    """

    encoding: Encoding
    network: _Network
    target: str = "y"
    named_columns: bool = True
    classes: NDArray[Any] | None = None
    link: Link | None = None
    target_std: float = 1.0
    loss: str = ""
    front: tuple[FrontPoint, ...] = ()
    selected: int = 0
    outliers: tuple[tuple[int, str, float], ...] = ()
    uncertainties: Sequence[Uncertainty] = ()
    is_picked: bool = False

    @property
    def uncertainty(self) -> Uncertainty | None:
        """That of `network`, if it is known."""
        return self.uncertainties[self.selected] if self.uncertainties else None

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes as plain values, with dates as text. Empty for a regressor."""
        if self.classes is None:
            return ()
        is_plain = self.classes.dtype.kind not in "mMS"
        return tuple((self.classes if is_plain else self.classes.astype(str)).tolist())

    @property
    def has_formula(self) -> bool:
        """Whether the network is one of product units, which the exports can write."""
        return isinstance(self.network, Formula | ProductNetwork)

    @cached_property
    def formula(self) -> Formula:
        """The network as trees of the raw inputs, if it `has_formula`."""
        network: Any = self.network
        return network if isinstance(network, Formula) else Formula(*network.trees(self.encoding))

    @cached_property
    def layer(self) -> Layer:
        """The formula's units and their coefficients, with an entry for each hidden unit."""
        network: Any = self.network
        return network.layer if isinstance(network, Formula) else network.layer(self.encoding)

    @cached_property
    def used_inputs(self) -> list[int]:
        """The inputs that the predictions depend on."""
        network: Any = self.network
        if isinstance(network, Formula):
            return columns_of(*network.trees)
        return np.flatnonzero(network.used_inputs).tolist()

    @property
    def used_columns(self) -> list[int]:
        """The positions of the columns that the predictions depend on."""
        return sorted({self.encoding.inputs[index].column for index in self.used_inputs})

    @property
    def error_name(self) -> str:
        """What the `error` of a point of the front measures."""
        return "Brier score" if self.link else "root mean squared error"

    def select(self, point: int) -> "ProductModel":
        """Return the model at another point of the front."""
        model: Any = self
        is_picked = self.is_picked or point != self.selected
        return replace(
            model, network=self.front[point].network, selected=point, is_picked=is_picked
        )

    def outputs(self, frame: pd.DataFrame) -> Floats:
        """Map the encoding's columns, in order, to (n_rows, n_outputs).

        It warns of far values, of rows that a limit changed, and of undefined rows. Those are NaN.
        """
        values = self.encoding.read(frame)
        self._warn_of_far_values(values)
        network: Any = self.network
        width = len(self.encoding.inputs) + getattr(network, "n_nodes", network.n_hidden)
        step = max(_FEWEST_ROWS_PER_BATCH, _VALUES_PER_BATCH // width)
        batches = (
            self.encoding.expand(values, slice(start, start + step))
            for start in range(0, max(len(frame), 1), step)
        )
        if not self.has_formula:
            return np.concatenate([*map(network.outputs, batches)])
        results = zip(*map(network.outputs_and_limited, batches), strict=True)
        outputs, is_limited = map(np.concatenate, results)
        if is_limited.any():
            message = Message(
                "A limit in the formula (clip, min or max) changed the prediction of ",
                _rows(frame, is_limited),
                ". Such rows are unlike the training rows, so treat them with caution.",
            )
            warnings.warn(message, LimitWarning, stacklevel=3)
        if (is_undefined := np.isnan(outputs).any(axis=1)).any():
            message = Message(
                "The formula has no value for ",
                _rows(frame, is_undefined),
                ": it divides by zero, overflows, or takes a root, power or logarithm that does "
                "not exist. Check the inputs there.",
            )
            if self.classes is not None:  # no label can stand for "none"
                raise InputError(message)
            warnings.warn(message, UndefinedWarning, stacklevel=3)
        return outputs

    def predict(self, frame: pd.DataFrame) -> NDArray[Any]:
        """Return a number or a label for each row."""
        outputs = self.outputs(frame)
        return outputs[:, 0] if self.classes is None else self.classes[outputs.argmax(axis=1)]

    def predict_proba(self, frame: pd.DataFrame) -> Floats:
        """Return a classifier's probabilities, of shape (n_rows, n_classes)."""
        assert self.link, "a regressor has no probabilities"
        return probabilities(self.outputs(frame), self.link)

    def expected_ranges(self) -> dict[int, tuple[float, float]]:
        """Return, by its position, the values of each used number column that bring no warning."""
        ranges = {}
        for index in self.used_inputs:
            source = self.encoding.inputs[index]
            column = self.encoding.columns[source.column]
            if source.kind == "number" and isinstance(column, NumberColumn):
                margin = (column.high - column.low) / 2
                lowest, highest = column.low - margin, column.high + margin
                if column.low > 0:
                    lowest = max(lowest, column.low / 10)
                ranges[source.column] = lowest, highest
        return ranges

    def _warn_of_far_values(self, values: list[Floats]) -> None:
        findings = []
        for position, (lowest, highest) in self.expected_ranges().items():
            column: Any = self.encoding.columns[position]
            numbers = values[position]
            if (far := numbers[(numbers < lowest) | (numbers > highest)]).size:
                findings.append(
                    f"{column.name!r} in {far.size} row(s), such as {column.text(far[0])} "
                    f"(trained on {column.text(column.low)} to {column.text(column.high)})"
                )
        if findings:
            more = f"; and {len(findings) - 3} more columns" if len(findings) > 3 else ""
            warnings.warn(
                "Values far outside the training range make predictions unreliable: "
                f"{'; '.join(findings[:3])}{more}.",
                stacklevel=4,  # the caller of an estimator's predict
            )


def predictions_of(model: Model[Any], frame: pd.DataFrame) -> Floats:
    """Return numbers or probabilities without a warning, and with NaN where there are none."""
    with warnings.catch_warnings(action="ignore"):
        values, step = model.encoding.read(frame), _FEWEST_ROWS_PER_BATCH
        batches = (slice(i, i + step) for i in range(0, len(frame), step))
        outputs = np.vstack(
            [model.network.outputs(model.encoding.expand(values, b)) for b in batches]
        )
        return probabilities(outputs, model.link) if model.link else outputs[:, 0]


def _rows(frame: pd.DataFrame, is_named: Booleans) -> Message:
    """Return, for example, ``2 rows (index 3, index 8)``."""
    positions = np.flatnonzero(is_named)
    parts: list[Part] = [f"{counted(len(positions), 'row')} ("]
    for position in positions[:_MOST_ROWS_NAMED].tolist():
        parts += [Row(position, frame.index[position]), ", "]
    return Message(*parts[:-1], ", ...)" if len(positions) > _MOST_ROWS_NAMED else ")")


ProductModel: TypeAlias = Model[Any]  # one that has a formula
