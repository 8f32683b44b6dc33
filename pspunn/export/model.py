"""The parts of a model that reach its outputs."""

import numpy as np

from pspunn.model.fitted import ProductModel


def used_units(model: ProductModel) -> list[int]:
    """Return the units that reach an output."""
    return np.flatnonzero(model.network.weights.any(axis=1)).tolist()


def used_inputs(model: ProductModel) -> list[int]:
    """Return the inputs that reach an output."""
    return np.flatnonzero(model.network.exponents[used_units(model)].any(axis=0)).tolist()


def used_columns(model: ProductModel) -> list[int]:
    """Return the columns that reach an output."""
    return sorted({model.encoding.inputs[i].column for i in used_inputs(model)})


def scaling_of(model: ProductModel, index: int) -> tuple[float, ...]:
    """Return one input's low, high, origin, scale and offset."""
    scaling = model.network.scaling
    fields = (scaling.low, scaling.high, scaling.origin, scaling.scale, scaling.offset)
    return tuple(float(field[index]) for field in fields)
