import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pspunn.model.encoding import Encoding
from pspunn.model.expression import Evaluator, bounds
from pspunn.model.factors import (
    FACTORS,
    MAX_INNER,
    Bend,
    Cos,
    Equals,
    Exp,
    Log,
    OnePlus,
    Plain,
    Product,
    Sin,
)
from pspunn.model.fitted import Model
from pspunn.model.product import FrontPoint, ProductNetwork, Scaling

X = Plain(0, -10, 10)
U = Product(1.0, ((X, 1),))
EXAMPLES = [
    (Plain(0, -2, 3, 1, 4), lambda x: (np.clip(x, -2, 3) + 1) / 4),
    (Bend(0, 1, "max", -2, 3, 2, 4), lambda x: (np.clip(x, 1, 3) + 2) / 4),
    (Bend(0, 1, "min", -2, 3), lambda x: np.clip(x, -2, 1)),
    (Equals(0, 0.5), lambda x: 1.0 + (x == 0.5)),
    (OnePlus(U), lambda x: 1 + x),
    (Exp(U), np.exp),
    (Sin(U, 0.3), lambda x: np.sin(x + 0.3)),
    (Cos(U, 0.3), lambda x: np.cos(x + 0.3)),
    (Log(U), lambda x: np.log(np.maximum(x, 1e-300))),
]


def column(*values):
    return np.array(values, float)[:, None]


def network(*powers, cap=200.0, weight=1.0, floor=-math.inf):
    factors, exponents = zip(*powers, strict=True)
    scaling = Scaling.to_paper_range(column(0, 1))
    arrays = [[0, *exponents]], [0], [cap], [[weight]], [0]
    return ProductNetwork(scaling, *(np.array(a, float) for a in arrays), factors, floor)


def test_every_factor_has_an_example():
    assert {type(factor) for factor, _ in EXAMPLES} == set(FACTORS.values())


@pytest.mark.parametrize(("factor", "expected"), EXAMPLES)
def test_a_factor_knows_its_value_and_its_derivative(factor, expected):
    x = column(-4, -1.5, 0.25, 0.5, 2, 5)
    assert factor.base(x) == pytest.approx(expected(x[:, 0]))
    assert np.exp(factor.log(x)) == pytest.approx(np.abs(expected(x[:, 0])))
    differences = (factor.base(x + 1e-6) - factor.base(x - 1e-6)) / 2e-6
    assert factor.derivative(x) == pytest.approx(differences, abs=1e-6)
    assert len({factor, pickle.loads(pickle.dumps(factor))}) == 1


@pytest.mark.parametrize(
    ("exponent", "expected"),
    [
        (3, [-8, 0, 64]),
        (2, [4, 0, 16]),
        (0.5, [0, 0, 2]),
        (0.01, [0, 0, 4**0.01]),
        (-1, [-0.5, 100, 0.25]),
        (-0.5, [100, 100, 0.5]),
    ],
)
def test_signs_and_zeros_in_a_unit_and_in_an_inner_product(exponent, expected):
    x = column(-2, 0, 4)
    outputs = network((X, exponent), cap=math.log(100)).outputs(x)[:, 0]
    np.testing.assert_allclose(outputs, expected)
    np.testing.assert_allclose(Product(-1, ((X, exponent),), 100).value(x), -np.array(expected))


def test_exp_does_not_overflow_inside_a_product():
    up, down = Exp(Product(900, ((X, 1),))), Exp(Product(-899, ((X, 1),)))
    assert network((up, 1), (down, 1)).outputs(column(2)) == pytest.approx(math.exp(2))
    assert Product(1, ((up, 1), (down, 1))).value(column(2)) == pytest.approx(math.exp(2))
    assert Product(1, ((up, 1),)).value(column(2)) == pytest.approx(MAX_INNER)


def test_outputs_stop_at_the_floor():
    assert network((X, 1), floor=0.5).outputs(column(-2, 3))[:, 0] == pytest.approx([0.5, 3])


EXPONENTS = st.sampled_from([1, 2, 3, -1, -2, 0.5, -0.7, 40])
NESTED = st.recursive(
    st.sampled_from([Plain(0, -math.inf, math.inf), Plain(0, 0, 9), *(f for f, _ in EXAMPLES)]),
    lambda inside: st.builds(
        lambda kind, coefficient, powers: kind(Product(coefficient, powers)),
        st.sampled_from([OnePlus, Exp, Sin, Cos, Log]),
        st.sampled_from([0, -1, 0.3, 1e100]),
        st.lists(st.tuples(inside, EXPONENTS), max_size=3),
    ),
    max_leaves=6,
)


@given(NESTED, EXPONENTS, st.floats(allow_nan=False, allow_infinity=False))
def test_any_nesting_is_finite_and_equals_its_expression(factor, exponent, value):
    x, net = column(value, 0, -1, 1, 0.5, 1e308, -1e308), network((factor, exponent), (X, 1))
    outputs = net.outputs(x)[:, 0]
    assert np.isfinite(outputs).all()
    np.testing.assert_allclose(Evaluator(x)(net.expressions([False])[0]), outputs, 1e-9)
    low, high = bounds(factor.expression)
    assert (np.clip(factor.base(x), low, high) == pytest.approx(factor.base(x))) or low == math.inf


def test_a_value_that_a_nested_factor_clips_brings_a_warning():
    frame = pd.DataFrame({"x": [-1.0, 1.0]})
    net = network((Exp(Product(1, ((Plain(0, -1.2, 1.2), 1),))), 1))
    model = Model(Encoding.fit(frame, ["x"]), net, front=(FrontPoint(net, 0, False),))
    assert net.used_inputs.tolist() == [True]
    with pytest.warns(UserWarning, match=r"'x' in 1 row\(s\), such as 1.3"):
        model.predict(pd.DataFrame({"x": [1.1, 1.3]}))
