"""The ground-truth track: whether the formula found from 10,000 noisy rows is the true one."""

import warnings
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
from sklearn.metrics import r2_score

from benchmarks.accuracy.runs import Row, timed_fit, warm_up
from pspunn import ProductUnitRegressor
from pspunn.arrays import Floats

_TRAINING_ROWS, _TEST_ROWS = 10_000, 500
# The table of units counts volts and kelvins as base dimensions. Pint derives the volt, so an
# ampere, which is otherwise absent, stands in for it.
_BASE_UNITS = {"m": "m", "s": "s", "kg": "kg", "T": "K", "V": "A"}


class Equation(NamedTuple):
    """A formula, the range of each input, and the unit of each variable."""

    name: str
    output: str
    formula: str
    ranges: dict[str, tuple[float, float]]
    units: dict[str, str]

    def sample(self, n_rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Floats]:
        """Return uniform inputs and exact values."""
        X = pd.DataFrame({name: rng.uniform(*span, n_rows) for name, span in self.ranges.items()})
        symbols = {name: sympy.Symbol(name) for name in X}
        return X, _values(sympy.sympify(self.formula, locals=symbols), X)


def read_equations(folder: Path) -> list[Equation]:
    """Read ``feynman.csv`` and ``feynman-units.csv``."""
    table = pd.read_csv(folder / "feynman-units.csv", keep_default_na=False).set_index("Variable")
    units = {
        name: "*".join(f"{unit}**({row[base]})" for base, unit in _BASE_UNITS.items() if row[base])
        for name, row in table.iterrows()
    }
    equations = []
    for row in pd.read_csv(folder / "feynman.csv").itertuples():
        parts = (each.split(":") for each in row.inputs.split())
        ranges = {name: (float(low), float(high)) for name, low, high in parts}
        known = {name: units.get(name) or "1" for name in (row.output, *ranges)}
        equations.append(Equation(row.name, row.output, row.formula, ranges, known))
    return equations


def run_equation(equation: Equation, noise: float, with_units: bool, seed: int = 0) -> Row:
    """Fit one sample, whose noise is a share of the target's root mean square."""
    warm_up()
    rng = np.random.default_rng([seed, zlib.crc32(equation.name.encode())])
    X, y = equation.sample(_TRAINING_ROWS, rng)
    y = y + rng.normal(0, noise * np.sqrt(np.mean(y**2)), len(y))
    model = ProductUnitRegressor(loss="squared", random_state=seed)
    if with_units:
        units = {name: equation.units[name] for name in X}
        model.set_params(units=units, target_unit=equation.units[equation.output])
    X_test, y_test = equation.sample(_TEST_ROWS, rng)
    with warnings.catch_warnings(action="ignore"):
        seconds = timed_fit(model, X, y)
        r2 = r2_score(y_test, model.predict(X_test))
        is_solved = r2 > 0.5 and is_solution(model.to_sympy(), X_test, y_test)
    point = model.front_[model.front_["selected"]].iloc[0]
    return {
        "equation": equation.name,
        "noise": noise,
        "units": with_units,
        "solved": is_solved,
        "passes": point["extrapolates"],
        "r2": r2,
        "exponents": point["n_exponents"],
        "seconds": seconds,
        "formula": " ".join(model.formula().split("\n\n")[0].split()),
    }


def is_solution(expression: Any, X: pd.DataFrame, truth: Floats) -> bool:
    """Tell whether `expression`, rounded to three decimals, is `truth` but for one constant."""
    rounded = expression.xreplace({each: round(each, 3) for each in expression.atoms(sympy.Float)})
    values = _values(rounded, X)
    is_shifted = np.ptp(values - truth) <= 1e-9 * np.abs(truth).max()
    ratios = values / truth
    return bool(is_shifted or (ratios.any() and np.ptp(ratios) <= 1e-7 * np.abs(ratios).max()))


def _values(expression: Any, X: pd.DataFrame) -> Floats:
    function = sympy.lambdify([sympy.Symbol(name) for name in X], expression, dummify=True)
    return function(*X.to_numpy().T) + np.zeros(len(X))
