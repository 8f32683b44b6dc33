import numpy as np
import pytest

from pspunn.estimators.base import model_of
from pspunn.formula import tree
from pspunn.formula.bounds import Bounds
from pspunn.formula.parser import parse
from tests.export.cases import random_formula


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2", (0, 9)),
        ("1 / x", (-np.inf, np.inf)),
        ("1 / (x + 2)", (0.2, 1)),
        ("log(x)", (-np.inf, np.log(3))),
        ("2^x * sin(z)", (-8, 8)),
        ("clip(z, 1, 4)^-0.5", (0.5, 1)),
    ],
)
def test_a_span_is_tight_where_each_input_stands_once(text, expected):
    node = parse(text, {"x": tree.Column(0), "z": tree.Column(1)})
    assert Bounds({0: (-1, 3)})(node) == pytest.approx(expected)


def test_every_value_of_every_node_is_within_its_span():
    for seed in range(60):
        estimator, frame = random_formula(seed)
        model = model_of(estimator)
        inputs = model.encoding.expand(model.encoding.read(frame))
        spans = zip(inputs.min(axis=0), inputs.max(axis=0), strict=True)
        bounds, value = Bounds(dict(enumerate(spans))), tree.Evaluator(inputs)
        for node in tree.nodes(model.formula.tree):
            values, (low, high) = value(node)[np.isfinite(value(node))], bounds(node)
            assert ((values >= low - 1e-9) & (values <= high + 1e-9)).all()
