import numpy as np
import pandas as pd
import pytest
import sympy

from benchmarks import scaling
from benchmarks.accuracy.runs import OURS
from benchmarks.srbench.equations import Equation, is_solution, run_equation
from benchmarks.srbench.report import by_table, draw, report


@pytest.mark.parametrize(
    ("found", "is_right"),
    [
        ("a * b + a", True),
        ("2.71 * a * (b + 1)", True),
        ("a * b + a + 4.2", True),
        ("a * b**1.0004 + a", True),
        ("a * b**1.001 + a", False),
        ("a * b + 1.01 * a", False),
        ("0.0001 * a", False),
    ],
)
def test_a_solution_may_differ_by_one_constant_after_rounding(found, is_right):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (50, 2)), columns=["a", "b"])
    assert is_solution(sympy.sympify(found), X, (X.a * X.b + X.a).to_numpy()) == is_right


def test_both_tracks_reach_the_page(monkeypatch):
    monkeypatch.setattr("benchmarks.srbench.equations._TRAINING_ROWS", 200)
    ohm = Equation(
        "Ohm", "U", "I * R", {"I": (1, 5), "R": (1, 5)}, {"U": "V", "I": "A", "R": "ohm"}
    )
    formulas = pd.DataFrame([run_equation(ohm, 0.01, with_units=True)])
    tables = pd.DataFrame(
        {"dataset": ["1_a", "1_a", "1_a", "2_fri_c0"], "r2": [0.1, 0.8, 0.9, -3]}
    ).assign(method=OURS, seed=1, size=9, seconds=1.0)
    assert by_table(tables)["r2"].tolist() == [0.8, 0]
    published = pd.DataFrame({"dataset": ["1_a", "2_fri_c0"], "algorithm": "XGB", "r2_test": 0.5})
    published = published.assign(model_size=900, fit_seconds=9)
    page = report(formulas, tables, published)
    assert "| 1% | yes | 100.0 | 1 | 0 (0%) |" in page
    assert "| 1_a | 0.800 | 0.500 | 0.300 |" in page
    assert draw(tables, published).axes[0].collections[0].get_offsets().tolist() == [[9, 0.8]]


def test_both_methods_of_the_scaling_benchmark_fit_a_power_law(tmp_path):
    x = np.geomspace(1, 1e4, 20)
    pd.DataFrame({"x": x, "y": 3 * x**0.5}).to_csv(tmp_path / "root.csv", index=False)
    row = scaling.run(tmp_path / "root.csv", 0)
    assert (row["Product units"], row["Log-log"]) == pytest.approx((100, 100))
