"""A stated formula is fitted with no starting values, on any scale, and comes out as written."""

from pathlib import Path

import numpy as np
import pytest

from pspunn.formula.catalogue import SHAPES
from pspunn.formula.equation import read_equation
from pspunn.formula.fitting import Observations, fit
from pspunn.formula.losses import LOSSES
from pspunn.formula.multistart import Problem
from pspunn.formula.tree import Column, constants_of, evaluate, with_constants

PEAK = "exp(-((x - {}) / {})^2)"
# The true constants in the order of reading, and the range of x.
CURVES = {
    "a * exp(-b / x)": ((3e8, 6900), 283, 353),
    "a + (b - a) / (1 + (x / c)^d)": ((6, 103, 4e-8, 1.2), 0, 4e-7),
    "a / (1 + exp(-b * (x - c)))": ((820, 0.41, 2003), 1980, 2020),
    "a * exp(-b * x) + c * exp(-d * x)": ((28, 1900, 6, 170), 0, 0.016),
    "a * (exp(-b * x) - exp(-c * x))": ((11, 0.09, 1.4), 0, 24),
    "a * sin(b * x + c) + d * x": ((0.4, 37, -1, 2), 0, 5),
    "a * sin(2 * pi * x / b) + c * cos(2 * pi * x / d)": ((3, 1100, 1, 470), 0, 1e4),
    "a + b * x + c * max(x - d, 0)": ((4, -0.3, 0.5, 1011), 1000, 1020),
    "a / (1 + ((x - b) / c)^2)": ((3, 32768, 2), 32700, 32900),
    " + ".join(f"{h} * {PEAK.format(m, w)}" for h, m, w in ("abc", "def", "ghi")): (
        (5, 420, 6, 2, 540, 9, 9, 690, 5),
        400,
        750,
    ),
    "two_decays(x)": ((5, 3, 2, 0.2), 0, 10),
    "damped_sine(x) + line(x)": ((2, 0.3, 14, 0.8, 0.1, 4), 0, 8),
}


@pytest.mark.parametrize("text", CURVES, ids=lambda text: text[:40])
def test_the_true_constants_are_found_for_nearly_every_seed(text):
    values, low, high = CURVES[text]
    equation, x = read_equation(text, {"x": Column(0)}, ()), np.linspace(low, high, 150)[:, None]
    truth = with_constants(
        equation.tree, dict(zip(constants_of(equation.tree), values, strict=True))
    )
    exact, n_found = evaluate(truth, x), 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        rows = Observations(x, exact + 0.01 * exact.std() * rng.standard_normal(150))
        best = Problem(equation, rows, LOSSES["squared"], {}, {}, rng).best_fit()
        wanted = constants_of(fit(truth, rows).tree)
        n_found += constants_of(best.tree) == pytest.approx(wanted, rel=1e-3)
    assert n_found >= 4


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("gaussian(x) + line(x)", "height1 centre width slope intercept"),
        ("decay(x) + decay(x) + A1", "A2 k1 A3 k2 A1"),
        ("decay(x, a, k) + decay(height, b, k)", "a k b"),
    ],
)
def test_a_shapes_constants_keep_their_names_unless_those_are_taken(text, names):
    equation = read_equation(text, {"x": Column(0), "height": Column(1)}, ())
    assert list(constants_of(equation.tree)) == names.split()


def test_the_manual_lists_every_shape():
    page = (Path(__file__).parents[2] / "docs/your-formula.md").read_text("utf-8")
    assert [name for name, s in SHAPES.items() if f"| `{name}(x)` | `{s.text}` |" not in page] == []
