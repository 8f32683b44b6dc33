import numpy as np
import pandas as pd
import pytest

from pspunn.estimators.base import model_of
from tests.export.cases import fitted, formula_cases

sympy = pytest.importorskip("sympy")


def test_a_law_has_exact_exponents_and_plain_symbols():
    frame = pd.DataFrame({"N": [1.0, 5], "lambda": [4.0, 1]})
    n, lam, k = sympy.symbols("N lambda k")
    model = fitted("2 * pi * N^1.5 / sqrt(lambda) + k", frame, k=0.123)
    law = 2 * sympy.pi * n ** sympy.Rational(3, 2) / sympy.sqrt(lam)
    assert (model.to_sympy(), model.to_sympy(names=True)) == (law + 0.123, law + k)


def test_every_operator_has_its_value():
    model, frame = next(formula_cases(0))
    found = [model.to_sympy().subs(row) for row in frame.to_dict("records")]
    np.testing.assert_allclose(np.array(found, float), model.predict(frame), 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_scores_equal_the_models(random_model, seed):
    model, frame = random_model(seed, ["no", "yes"])
    scores = model.to_sympy()
    symbols = [sympy.Symbol(f"[{name}]" if " " in name else name) for name in model.input_names_]
    compute = sympy.lambdify(symbols, [scores["no"], scores["yes"]])
    inputs = model_of(model).encoding.expand(model_of(model).encoding.read(frame))
    np.testing.assert_allclose(
        [compute(*row) for row in inputs], model_of(model).outputs(frame), 1e-9
    )


@pytest.mark.parametrize("exponent", [9, 80, -80.3])
def test_a_steep_power_of_a_tiny_column_does_not_overflow(make_model, exponent):
    frame = pd.DataFrame({"x": [1e-19, 2e-19, 3e-19]})  # its base has no shift
    model = make_model(frame, exponent, 5, 0)
    compute = sympy.lambdify(sympy.Symbol("x"), model.to_sympy())
    np.testing.assert_allclose(compute(frame["x"]), model.predict(frame), 1e-9)


def test_odd_names_are_distinct_symbols(odd_model, make_model):
    frame = odd_model[1].iloc[:, :-1].assign(**{"[c = u]": np.arange(len(odd_model[1])), "c": "u"})
    frame.loc[0, "c"] = "v"
    n_inputs = frame.shape[1] + 1
    assert len(make_model(frame, [1] * n_inputs, 1, 0).to_sympy().free_symbols) == n_inputs


def test_a_step_far_from_zero_does_not_overflow():
    frame = pd.DataFrame({"year": [1990.0, 2000, 2003]})
    model = fitted("1 / (1 + exp(-k * (year - half)))", frame, k=0.6, half=2001.5)
    compute = sympy.lambdify([sympy.Symbol("year")], model.to_sympy())
    np.testing.assert_allclose(compute(frame["year"].to_numpy()), model.predict(frame), 1e-9)
