"""A law for every factor, and rows that no model was trained on."""

import math

import numpy as np
import pandas as pd

from pspunn import ProductUnitRegressor
from pspunn.estimators.base import keep_model
from pspunn.model.encoding import Encoding
from pspunn.model.factors import Bend, Cos, Equals, Exp, Log, OnePlus, Plain, Product, Sin
from pspunn.model.fitted import Model
from pspunn.model.product import FrontPoint, ProductNetwork, Scaling

KINDS = [(None, None), (["no", "yes"], "softmax"), ([3, 10, 12], "softmax"), ([1, 2, 3], "clip")]
_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "a": _rng.uniform(1, 2, 60),
        "b": _rng.uniform(3, 9, 60),
        "s": _rng.uniform(-2, 2, 60),
        "n": _rng.integers(0, 7, 60).astype(float),
        "kind": ["p", "q", "q"] * 20,
    }
)
STRANGE = pd.DataFrame(
    {
        "a": [0, -1, 1e308, np.nan, 7, 1.5],
        "b": [0, 5, -1e308, np.nan, 3, 1e4],
        "s": [0, -1e308, 50, np.nan, -1, 1e-200],
        "n": [0, -3, 4, np.nan, 1e308, 4.5],
        "kind": ["p", "new", "q", None, "", "p"],
    }
)
# The scales must fold away.
A, B = Plain(0, 1e-6, 1e6, scale=2), Plain(1, 1e-6, 1e6, scale=4)
S, N = Plain(2, -1e3, 1e3, scale=0.5), Plain(3, 0, 1e6)


def u(coefficient, *powers, **more):
    """Return an inner product whose coefficient is given in the columns' own units."""
    return Product(coefficient * math.prod(f.divisor**p for f, p in powers), powers, **more)


def law(coefficient, *powers, bias=0.0, floor=-math.inf, own=(0,) * 6, frame=FRAME, **more):
    encoding = Encoding.fit(frame, list(frame))
    inputs = encoding.expand(encoding.read(frame))
    factors, exponents = zip(*powers, strict=True)
    scaling = Scaling.to_paper_range(inputs)
    shift = float(np.median(sum(p * f.log(inputs) for f, p in powers).clip(-1e4, 1e4)))
    weight = u(coefficient, *powers).coefficient * math.exp(min(shift, 300))
    arrays = [[*own, *exponents]], [shift], [200], [[weight]], [bias]
    network = ProductNetwork(scaling, *(np.array(a, float) for a in arrays), factors, floor)
    fields = {"spread": float(network.outputs(inputs).std()), "loss": "squared", **more}
    model = Model(encoding, network, front=(FrontPoint(network, 1.0, True, 0.5),), **fields)
    return keep_model(ProductUnitRegressor(), model)


LAWS = {
    "s^2": (1, (S, 2)),
    "-3 * s^3": (-3, (S, 3)),
    "2.5 * n^(1/2)": (2.5, (N, 0.5)),
    "(s + 2.5)^0.3": (1, (Plain(2, -2.4, 99, 2.5, 3), 0.3)),
    "212.7 * n / (0.064 + n)": (212.7, (OnePlus(u(0.064, (N, -1))), -1)),
    "b^3 / (b^2 - 2)": (1, (B, 1), (OnePlus(u(-2, (B, -2))), -1)),
    "n / (1 - a^2 / b^2)^(1/2)": (1, (N, 1), (OnePlus(u(-1, (A, 2), (B, -2))), -0.5)),
    "exp(-5.2 / a)": (1, (Exp(u(2.6, (A, -1))), -2)),
    "3 * exp(0.3 * b^0.45 / a - s)": (
        3,
        (Exp(u(0.3, (B, 0.45), (A, -1))), 1),
        (Exp(u(-1, (S, 1))), 1),
    ),
    "max(b, 4.5)^(3/4)": (1, (Bend(1, 4.5, "max", 0, 1e6, scale=5), 0.75)),
    "1 / (min(s, 0.5) + 3)": (1, (Bend(2, 0.5, "min", -2.5, 1e6, 3), -1)),
    "2 * 1.3^[n = 4]": (2, (Equals(3, 4), math.log2(1.3))),
    "exp(a * 4^[kind = q])": (1, (Exp(u(1, (A, 1), (Equals(5, 1.0), 2))), 1)),
    "sin(pi * a * s)": (1, (Sin(u(math.pi, (A, 1), (S, 1))), 1)),
    "cos(2 * pi * s + pi / 3)^2": (1, (Cos(u(2 * math.pi, (S, 1)), math.pi / 3), 2)),
    "-2 * a * sin(b / 3) / 3": (-2 / 3, (A, 1), (Sin(u(1 / 3, (B, 1))), 1)),
    "a / (4 * pi * b^2)": (1 / (4 * math.pi), (A, 1), (B, -2)),
    "exp(-0.5 * s^2) / (2 * pi)^(1/2)": ((2 * math.pi) ** -0.5, (Exp(u(-0.5, (S, 2))), 1)),
    "2 * log(b / a)": (2, (Log(u(1, (B, 1), (A, -1))), 1)),
    "1 / (1 - exp(a / b))": (1, (OnePlus(u(-1, (Exp(u(1, (A, 1), (B, -1))), 1))), -1)),
    "a * (1 + 0.5 * cos(s))": (1, (A, 1), (OnePlus(u(0.5, (Cos(u(1, (S, 1))), 1))), 1)),
    "sin(2 * (1 + 0.5 * s) * (1 - 0.1 * n))": (
        1,
        (Sin(u(2, (OnePlus(u(0.5, (S, 1))), 1), (OnePlus(u(-0.1, (N, 1))), 1))), 1),
    ),
}


def assert_agrees(run, model, frame, folder=None):
    predictions, shares = run(model, frame, folder)
    if shares is None:
        np.testing.assert_allclose(predictions, model.predict(frame), 1e-9, equal_nan=False)
    else:
        assert predictions == model.predict(frame).tolist()
        expected = model.predict_proba(frame)[:, : len(shares[0])]
        np.testing.assert_allclose(shares, expected, 0, 1e-9, equal_nan=False)


def with_strange_rows(frame, value):
    strange = pd.DataFrame(
        {
            "mass": [value, 0, -5, np.nan],
            "year": [1e308, value, -1e308, np.nan],
            "shift": [np.nan, 0, value, np.nan],
            "colour": ["mauve", "Red", "", None],
            "grade": pd.Series([2.0, "1", 2.5, None], dtype=object),
            "fixed": [value, 7, 0, np.nan],
        }
    )
    return pd.concat([frame, strange], ignore_index=True)
