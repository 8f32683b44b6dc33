"""What every export starts from."""

from dataclasses import dataclass

import numpy as np

from pspunn.model.encoding import Encoding
from pspunn.model.links import Link
from pspunn.model.product import ProductNetwork

Label = str | bool | int | float


@dataclass(frozen=True)
class ProductModel:
    """A fitted product-unit model, without its estimator.

    Attributes
    ----------
    encoding : Encoding
    network : ProductNetwork
    target : str
        The name of what is predicted.
    labels : tuple
        A classifier's label for each output. Empty for a regressor.
    link : {"softmax", "clip"} or None
        How a classifier's outputs become probabilities.
    spread : float
        The standard deviation of a regressor's target. Rounding errs by a small share of it.
    """

    encoding: Encoding
    network: ProductNetwork
    target: str
    labels: tuple[Label, ...] = ()
    link: Link | None = None
    spread: float = 1.0

    @property
    def used_units(self) -> list[int]:
        """The units that reach an output."""
        return np.flatnonzero(self.network.weights.any(axis=1)).tolist()

    @property
    def used_inputs(self) -> list[int]:
        """The inputs that reach an output."""
        return np.flatnonzero(self.network.exponents[self.used_units].any(axis=0)).tolist()

    @property
    def used_columns(self) -> list[int]:
        """The columns that reach an output."""
        return sorted({self.encoding.inputs[i].column for i in self.used_inputs})

    def scaling_of(self, index: int) -> tuple[float, ...]:
        """Return one input's low, high, origin, scale and offset."""
        scaling = self.network.scaling
        fields = (scaling.low, scaling.high, scaling.origin, scaling.scale, scaling.offset)
        return tuple(float(field[index]) for field in fields)
