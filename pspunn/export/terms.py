"""Each term of a formula: how it is written, and its part in each prediction."""

import warnings

import numpy as np
import pandas as pd

from pspunn.export.folding import fold
from pspunn.export.plain import written_terms
from pspunn.model.fitted import ProductModel


def parts_of_terms(model: ProductModel, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a column for each term. A row adds up to the prediction, or to each class's score."""
    network, outputs = model.network, model.outputs(frame)
    with warnings.catch_warnings(action="ignore"):  # the outputs have warned already
        units = network.units(model.encoding.expand(model.encoding.read(frame)))
    is_printed = np.array([any(unit.coefficients) for unit in fold(model).units], bool)
    names, by_output = written_terms(model), []
    for k, weights in enumerate(network.weights.T):
        parts = pd.DataFrame((units * weights)[:, is_printed], frame.index, names)
        parts["constant"] = network.bias[k] + units[:, ~is_printed] @ weights[~is_printed]
        if (is_raised := outputs[:, k] == network.floor).any():
            parts["raised to the floor"] = is_raised * (network.floor - parts.sum(axis=1))
        by_output.append(parts)
    if len(by_output) <= 2:
        return by_output[1] - by_output[0] if model.labels else by_output[0]
    return pd.concat(by_output, axis=1, keys=model.labels, names=["class", "term"])
