"""Models with chosen or random formulas, so that no test depends on what a search finds."""

import numpy as np
import pandas as pd

from pspunn import ProductUnitRegressor
from pspunn.estimators.base import keep_model, model_of
from pspunn.formula import tree
from pspunn.formula.operators import OPERATORS
from pspunn.formula.parser import parse
from pspunn.model.encoding import Encoding
from pspunn.model.fitted import FrontPoint, Model
from pspunn.model.formula import Formula, numbered

ODD_NAMES = [
    *["N", "lambda", "temp_%", "a b", "a_b", "a  b", "a\nb", "a\\nb", "h1", "", " ", "1", "int"],
    *['say "hi"', "it's", "`", "'''", '"""', "back\\", "*/ x /*", "/*/", "what??/", "??)", "{0}"],
    *[
        "NAN",
        "errno",
        "row",
        "größe",
        "grosse",
        "Δt",
        "\u0391",
        "温度",
        "湿度",
        "🙂",
        "a\u202eb",
        "a\rb",
    ],
    *["$x^2$", "\\input{x}", "#&~", "a--b", "[1]", "x" * 70, "x" * 71, "µ°C²", "łő\u0328ǎΩςϑ"],
]


def fitted(formula, frame, /, encoding=None, **constants):
    """Return a regressor that predicts by `formula`, which is text or a tree."""
    encoding = encoding or Encoding.fit(frame, list(frame.columns))
    if isinstance(formula, str):
        columns = Model(encoding, None).input_nodes
        formula = tree.with_constants(parse(formula, columns, constants=constants), constants)
    network = Formula(formula)
    outputs = network.outputs(encoding.expand(encoding.read(frame)))
    spread = float(np.nanstd(outputs)) if np.isfinite(outputs).any() else 1.0
    front = (FrontPoint(network, spread / 10, spread / 10),)
    model = Model(encoding, network, spread=spread, loss="squared", front=front)
    return keep_model(ProductUnitRegressor(), model)


def random_formula(seed):
    """Return a regressor with any operators, which is defined on most of its rows, and those."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "mass": rng.uniform(1, 5, 30),
            "dose (mg)": np.tile([0.0, 0.5, 1, 2, 4], 6),
            "shift": np.where(np.arange(30) < 4, np.nan, rng.normal(size=30)),
            "colour": ["red", "dark green", "blue", None, "red"] * 6,
        }
    )

    def number():
        if rng.random() < 0.6:
            return tree.Constant("", rng.normal() * rng.choice([0.1, 1, 3]))
        return tree.Number(float(rng.choice([-1, 2, -2, 0.5, -0.5, 1 / 3, 3, np.pi])))

    def grow(depth):
        kind = rng.integers(5) if depth else -1
        if kind == 0:
            name = str(rng.choice([*OPERATORS]))
            return tree.call(name, *(grow(depth - 1) for _ in range(OPERATORS[name].arity)))
        if kind == 1:
            return tree.power(grow(depth - 1), number() if rng.random() < 0.8 else grow(0))
        if kind in (2, 3, 4):
            join = (tree.add, tree.multiply, tree.divide)[kind - 2]
            return join(grow(depth - 1), grow(rng.integers(depth)))
        return number() if rng.random() < 0.3 else tree.Column(int(rng.choice([0, 0, 1, 2, 4, 6])))

    while True:
        model = fitted(numbered([grow(4)])[0], frame)
        inner = model_of(model)
        value = tree.Evaluator(inner.encoding.expand(inner.encoding.read(frame)))
        sizes = np.abs([value(node) for node in tree.nodes(inner.formula.tree)])
        is_tame = (sizes[np.isfinite(sizes)] < 1e3).all()
        if is_tame and np.isfinite(sizes[-1]).mean() > 0.7 and inner.spread > 1e-3:
            return model, frame
