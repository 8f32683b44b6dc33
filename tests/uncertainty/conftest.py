import numpy as np
import pandas as pd
import pytest

from pspunn.model.encoding import Encoding
from pspunn.model.fitted import Model
from pspunn.model.product import ProductNetwork, Scaling


@pytest.fixture(scope="session")
def formula():
    """Make a model by hand, so that no test here depends on what a search finds."""

    def make(X, exponents, weights, bias=0.0, factors=(), loss="squared"):
        encoding = Encoding.fit(pd.DataFrame(X), list(map(str, pd.DataFrame(X).columns)))
        ones, count = np.ones(len(encoding.inputs)), len(weights)
        network = ProductNetwork(
            Scaling(1e-9 * ones, 1e9 * ones, 0 * ones, ones, 0 * ones),
            np.array(exponents, float),
            np.zeros(count),
            np.full(count, 200.0),
            np.array(weights, float)[:, None],
            np.array([bias]),
            tuple(factors),
        )
        return Model(encoding, network, loss=loss)

    return make
