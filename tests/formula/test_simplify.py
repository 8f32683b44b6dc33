import numpy as np
import pytest

from pspunn.formula import tree
from pspunn.formula.parser import parse
from pspunn.formula.simplify import simplify
from pspunn.formula.tree import Column, evaluate, with_constants
from pspunn.learner.formulas.forms import outline

COLUMNS = {name: Column(index) for index, name in enumerate("uvw")}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("v / (1 + v / u)", "u * v / (u + v)"),
        ("1 / (1 / u + 1 / v)", "u * v / (u + v)"),
        ("u * (1 + v^2 / u^2)^0.5", "(u^2 + v^2)^0.5"),
        ("w / (1 - u^2 / v^2)^0.5", "w * (1 - u^2 * v^-2)^-0.5"),
        ("u * v + 2 * v * u + w", "3 * u * v + w"),
        ("k * u * w + k * v * w", "k * w * (u + v)"),
        ("u^2 - 2 * u * v + v^2 + w", "(u - v)^2 + w"),
        ("-w * (u - v)", "w * (v - u)"),
        ("u * (1 + v / u)", "u + v"),
        ("sign(u) * abs(u)^3 * abs(v)^2", "u^3 * v^2"),
        ("sin(u + 5 * pi / 2)", "cos(u)"),
        ("cos(u + pi / 2)", "-sin(u)"),
        ("exp(k * log(u))", "u^k"),
    ],
)
def test_formulas_are_written_as_people_write_them(written, expected):
    simplified = simplify(parse(written, COLUMNS), positive={0, 1, 2})
    assert outline(simplified) == outline(parse(expected, COLUMNS))


def random_tree(rng, depth):
    if not depth or rng.random() < 0.15:
        leaves = [*COLUMNS.values(), *COLUMNS.values(), tree.Constant("k"), tree.Number(-2.0)]
        return leaves[rng.integers(len(leaves))]
    left, right = random_tree(rng, depth - 1), random_tree(rng, depth - 1)
    return [
        tree.add(left, right),
        tree.subtract(left, right),
        tree.multiply(left, right),
        tree.divide(left, right),
        tree.power(left, float(rng.choice([2, -2, 3, 0.5, -0.5]))),
        tree.call(str(rng.choice(["abs", "sign", "sin", "exp"])), left),
    ][rng.integers(6)]


def test_simplifying_keeps_every_value_whatever_the_signs():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(0.5, 2, (20, 3)) * [1, 1, -1]
    inputs[::2, 1] *= -1
    n_compared = 0
    for _ in range(400):
        formula = with_constants(random_tree(rng, 4), {"k": -0.7})
        parts = np.abs([evaluate(node, inputs) for node in tree.nodes(formula)])
        # Away from where a part is undefined, or cancels to a rounding error.
        rows = ((parts > 1e-6) & (parts < 1e6)).all(axis=0)
        simplified = evaluate(simplify(formula, positive={0}), inputs)
        np.testing.assert_allclose(simplified[rows], evaluate(formula, inputs)[rows], rtol=1e-6)
        n_compared += rows.any()
    assert n_compared > 300
