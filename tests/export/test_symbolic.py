import numpy as np
import pandas as pd
import pytest

from pspunn.estimators.base import model_of

sympy = pytest.importorskip("sympy")


def test_a_law_has_exact_exponents_and_plain_symbols(make_model):
    frame = pd.DataFrame({"N": [1.0, 5], "lambda": [4.0, 1]})
    n, lam = sympy.Symbol("N"), sympy.Symbol("lambda")
    expression = make_model(frame, [1.5, -0.5], 1, 0, raw=True).to_sympy()
    assert expression == n ** sympy.Rational(3, 2) / sympy.sqrt(lam)


@pytest.mark.parametrize("seed", range(8))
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
