"""The kinds of network in a model file, and the checks that keep their outputs finite."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from pspunn import limits
from pspunn.arrays import Floats
from pspunn.model.encoding import Encoding
from pspunn.model.formula import Formula
from pspunn.model.product import MAX_LOG_VALUE, ProductNetwork, Scaling
from pspunn.modelfile.migration import FactorRecord, Migration
from pspunn.modelfile.records import LARGEST_WEIGHT, Items, Matrix, Record, Vector, array, require
from pspunn.modelfile.trees import FormulaRecord
from pspunn.networks.cascade import CascadeNetwork
from pspunn.networks.mlp import MLPNetwork
from pspunn.networks.standardisation import Standardisation


class ProductRecord(Record):
    """A `ProductNetwork`. Only version 2 has `factors` and `floor`."""

    kind: Literal["product"]
    low: Vector
    high: Vector
    origin: Vector
    scale: Vector
    offset: Vector
    exponents: Matrix
    log_shifts: Vector
    log_caps: Vector
    weights: Matrix
    bias: Vector
    factors: Items[FactorRecord] | None = None
    floor: float | None = None

    @staticmethod
    def describe(network: ProductNetwork) -> dict[str, Any]:
        """Return the fields for `network`."""
        scaling = network.scaling
        return _fields(
            "product",
            low=scaling.low,
            high=scaling.high,
            origin=scaling.origin,
            scale=scaling.scale,
            offset=scaling.offset,
            exponents=network.exponents,
            log_shifts=network.log_shifts,
            log_caps=network.log_caps,
            weights=network.weights,
            bias=network.bias,
        )

    def build(self, encoding: Encoding, n_outputs: int) -> ProductNetwork | Formula:
        """Return the network, which must have these inputs and outputs."""
        n_inputs, n_hidden = len(encoding.inputs), _count_units(self.exponents)
        scaling = Scaling(
            array("low", self.low, n_inputs),
            array("high", self.high, n_inputs),
            array("origin", self.origin, n_inputs),
            array("scale", self.scale, n_inputs),
            array("offset", self.offset, n_inputs),
        )
        require((scaling.low <= scaling.high).all(), "low must not exceed high")
        with np.errstate(all="ignore"):
            # A base is monotonic in its input, so what holds at the limits holds between them.
            logs = scaling.log_bases(np.array([scaling.low, scaling.high]))
        require(np.isfinite(logs).all(), "every base must be positive and finite")
        log_caps = array("log_caps", self.log_caps, n_hidden)
        require((log_caps <= MAX_LOG_VALUE).all(), f"log_caps must not exceed {MAX_LOG_VALUE:g}")
        factors = self.factors or []
        limits.check_limit(len(factors), limits.MAX_INPUTS, "factors")
        network = ProductNetwork(
            scaling,
            _weights("exponents", self.exponents, n_hidden, n_inputs + len(factors)),
            _weights("log_shifts", self.log_shifts, n_hidden),
            log_caps,
            _weights("weights", self.weights, n_hidden, n_outputs),
            _weights("bias", self.bias, n_outputs),
        )
        if not factors and self.floor is None:
            return network
        floor = -math.inf if self.floor is None else self.floor
        try:
            with np.errstate(all="ignore"):
                return Migration(encoding).formula(network, factors, floor)
        except ArithmeticError:
            raise ValueError("network holds too large a number") from None


class _StandardisedRecord(Record):
    mean: Vector
    gain: Vector

    def _standardisation(self, n_inputs: int) -> Standardisation:
        # A larger mean could overflow x - mean, and infinity times a gain of 0 is NaN.
        mean = _weights("mean", self.mean, n_inputs)
        return Standardisation(mean, array("gain", self.gain, n_inputs))


class CascadeRecord(_StandardisedRecord):
    """A `CascadeNetwork`."""

    kind: Literal["cascade"]
    hidden_weights: Matrix
    output_weights: Matrix
    sigmoid_outputs: bool

    @staticmethod
    def describe(network: CascadeNetwork) -> dict[str, Any]:
        """Return the fields for `network`."""
        return _fields(
            "cascade",
            mean=network.standardisation.mean,
            gain=network.standardisation.gain,
            hidden_weights=network.hidden_weights,
            output_weights=network.output_weights,
            sigmoid_outputs=network.sigmoid_outputs,
        )

    def build(self, encoding: Encoding, n_outputs: int) -> CascadeNetwork:
        """Return the network, which must have these inputs and outputs."""
        n_inputs, n_hidden = len(encoding.inputs), _count_units(self.hidden_weights)
        n_sources = 1 + n_inputs + n_hidden
        return CascadeNetwork(
            self._standardisation(n_inputs),
            _weights("hidden_weights", self.hidden_weights, n_hidden, n_sources),
            _weights("output_weights", self.output_weights, n_sources, n_outputs),
            self.sigmoid_outputs,
        )


class MLPRecord(_StandardisedRecord):
    """An `MLPNetwork`."""

    kind: Literal["mlp"]
    input_weights: Matrix
    hidden_bias: Vector
    output_weights: Matrix
    output_bias: Vector

    @staticmethod
    def describe(network: MLPNetwork) -> dict[str, Any]:
        """Return the fields for `network`."""
        return _fields(
            "mlp",
            mean=network.standardisation.mean,
            gain=network.standardisation.gain,
            input_weights=network.input_weights,
            hidden_bias=network.hidden_bias,
            output_weights=network.output_weights,
            output_bias=network.output_bias,
        )

    def build(self, encoding: Encoding, n_outputs: int) -> MLPNetwork:
        """Return the network, which must have these inputs and outputs."""
        n_inputs, n_hidden = len(encoding.inputs), _count_units(self.hidden_bias)
        return MLPNetwork(
            self._standardisation(n_inputs),
            _weights("input_weights", self.input_weights, n_inputs, n_hidden),
            _weights("hidden_bias", self.hidden_bias, n_hidden),
            _weights("output_weights", self.output_weights, n_hidden, n_outputs),
            _weights("output_bias", self.output_bias, n_outputs),
        )


NetworkRecord = Annotated[
    FormulaRecord | ProductRecord | CascadeRecord | MLPRecord, Field(discriminator="kind")
]
_RECORD_OF: dict[type, Any] = {
    Formula: FormulaRecord,
    ProductNetwork: ProductRecord,
    CascadeNetwork: CascadeRecord,
    MLPNetwork: MLPRecord,
}


def describe_network(network: Any) -> dict[str, Any]:
    """Return the fields of a `NetworkRecord`."""
    return _RECORD_OF[type(network)].describe(network)


def _fields(kind: str, **values: Floats | bool) -> dict[str, Any]:
    return {"kind": kind} | {name: np.asarray(value).tolist() for name, value in values.items()}


def _count_units(per_unit: list[Any]) -> int:
    limits.check_limit(len(per_unit), limits.MAX_HIDDEN, "units")
    return len(per_unit)


def _weights(name: str, values: list[Any], *shape: int) -> Floats:
    weights = array(name, values, *shape)
    require((np.abs(weights) <= LARGEST_WEIGHT).all(), f"{name} holds too large a number")
    return weights
