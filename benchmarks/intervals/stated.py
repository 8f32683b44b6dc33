"""Coverage for a formula that the user states, beside the textbook's intervals from SciPy."""

import warnings
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import curve_fit

from pspunn import FormulaRegressor
from pspunn.arrays import Floats
from pspunn.formula.parser import parse
from pspunn.formula.tree import Column, evaluate, with_constants
from pspunn.report.document import ReportTable

LEVEL = 0.95
READINGS = 8
_ROWS_IN_A_GROUP = 4


class Case(NamedTuple):
    """An experiment. `noise` is a standard deviation, or a share where `kind` is proportional."""

    formula: str
    truth: dict[str, float]
    derived: str
    x: Floats
    noise: float
    kind: str = "even"
    loss: str = "squared"


def _line(n_rows: int, kind: str) -> Case:
    return Case("a + b * x", {"a": 5, "b": 2}, "-a / b", np.linspace(0, 10, n_rows), 1, kind)


def _power(n_rows: int, noise: float, kind: str, loss: str = "squared") -> Case:
    x = np.linspace(10, 100, n_rows)
    return Case("c * x^p", {"c": 3, "p": 0.72}, "c * 50^p", x, noise, kind, loss)


def _saturation(x: Floats, noise: float, kind: str = "even") -> Case:
    return Case("V * x / (K + x)", {"V": 200, "K": 0.3}, "V / K", x, noise, kind)


def _decay(n_rows: int, noise: float, kind: str = "even", loss: str = "squared") -> Case:
    x = np.linspace(0, 8, n_rows)
    return Case("A * exp(-k * x)", {"A": 50, "k": 0.3}, "log(2) / k", x, noise, kind, loss)


CASES = {
    "Line": _line(10, "even"),
    "Michaelis-Menten": _saturation(np.geomspace(0.02, 2, 12), 10),
    "Michaelis-Menten, far from saturation": _saturation(np.linspace(0.02, 0.3, 10), 7),
    "Decay": _decay(10, 3),
    "Power law": _power(20, 6, "even"),
    "Arrhenius": Case(
        "A * exp(-B / x)", {"A": 1e9, "B": 6000}, "A * exp(-B / 298)", np.linspace(300, 340, 10), 1
    ),
    "Dose and response": Case(
        "low + (high - low) / (1 + (x / EC50)^h)",
        {"low": 8, "high": 100, "EC50": 0.8, "h": 1.3},
        "EC50 * 9^(1 / h)",
        np.repeat([0, *np.geomspace(0.03, 30, 7)], 2),
        5,
    ),
    "Logistic growth": Case(
        "K / (1 + exp(-r * (x - m)))", {"K": 100, "r": 0.6, "m": 9}, "K * r / 4", np.arange(15.0), 3
    ),
    "Two decays": Case(
        "A * exp(-k * x) + B * exp(-m * x)",
        {"A": 6, "k": 2, "B": 3, "m": 0.2},
        "A / k + B / m",
        np.geomspace(0.1, 12, 24),
        0.12,
    ),
    "Power law, 10% noise, relative loss": _power(20, 0.1, "proportional", "relative"),
    "Power law, 10% noise, squared loss": _power(40, 0.1, "proportional"),
    "Decay, 10% noise, squared loss": _decay(20, 0.1, "proportional"),
    "Decay of counts, Poisson loss": _decay(15, 0, "counts", "poisson"),
    "Decay, known sigma": _decay(10, 2, "sigma"),
    "Michaelis-Menten, weights 1/sigma^2": _saturation(np.geomspace(0.02, 2, 20), 8, "precisions"),
    "Line, survey weights": _line(40, "survey"),
    "Line, 10 groups that share noise": _line(40, "groups"),
}


def curve_of(case: Case) -> Any:
    """Return the formula as a function of x and its constants."""
    tree = parse(case.formula, {"x": Column(0)})
    return lambda x, *values: evaluate(
        with_constants(tree, dict(zip(case.truth, values, strict=True))), x[:, None]
    )


def _measured(case: Case, x: Floats, rng: np.random.Generator) -> tuple[Floats, dict[str, Any]]:
    """Return noisy values at `x`, and what a fit is told of them."""
    exact, normal = curve_of(case)(x, *case.truth.values()), rng.standard_normal(len(x))
    uneven, groups = rng.lognormal(0, 0.8, len(x)), np.arange(len(x)) // _ROWS_IN_A_GROUP
    match case.kind:
        case "proportional":
            return exact * np.exp(case.noise * normal), {}
        case "counts":
            return rng.poisson(exact).astype(float), {}
        case "sigma":
            return exact + case.noise * uneven * normal, {"sigma": case.noise * uneven}
        case "precisions":
            return exact + case.noise * uneven * normal, {"sample_weight": uneven**-2}
        case "survey":
            return exact + case.noise * normal, {"sample_weight": uneven}
        case "groups":
            shared = rng.standard_normal(len(x))[groups]
            return exact + case.noise * (normal + shared) / 2**0.5, {"groups": groups}
    return exact + case.noise * normal, {}


def textbook(case: Case, y: Floats, told: dict[str, Any]) -> Floats:
    """Return whether estimate +- t x error holds each constant. The fit starts at the truth."""
    truth, curve = np.array([*case.truth.values()], float), curve_of(case)
    link = np.log if case.loss == "relative" else np.positive
    sigma = told.get("sigma", told.get("sample_weight", np.ones(len(y))) ** -0.5)
    sigma = np.sqrt(np.maximum(y, 1)) if case.loss == "poisson" else sigma
    try:
        values, covariance = curve_fit(
            lambda *given: link(curve(*given)), case.x, link(y), truth, sigma, "sigma" in told
        )
    except RuntimeError:
        return np.zeros(len(truth), bool)
    degrees = 1e9 if "sigma" in told else len(y) - len(truth)
    reach = stats.t.ppf((1 + LEVEL) / 2, degrees) * np.sqrt(covariance.diagonal())
    return np.abs(values - truth) <= reach


def holds(table: pd.DataFrame, truth: Any) -> Floats:
    """Tell which of some intervals hold the truth."""
    return ((table["low"] <= truth) & (truth <= table["high"])).to_numpy()


def one_experiment(name: str, repeat: int) -> dict[str, Any]:
    """Fit one sample with no starting values, and return which intervals hold the truth."""
    case, rng = CASES[name], np.random.default_rng([zlib.crc32(name.encode()), repeat])
    y, told = _measured(case, case.x, rng)
    unknown = rng.uniform(*np.quantile(case.x, [0.2, 0.8]), READINGS)
    readings = _measured(case, unknown, rng)[0]
    value = evaluate(with_constants(parse(case.derived, {}), case.truth), np.empty((1, 0)))
    with warnings.catch_warnings(action="ignore"):
        model = FormulaRegressor(case.formula, loss=case.loss)
        model.fit(pd.DataFrame({"x": case.x}), y, **told)
        constants = model.summary(LEVEL).set_index("name").loc[list(case.truth)]
        solved = model.solve("x", readings, level=LEVEL)
        theirs = textbook(case, y, told)

    return {
        "case": name,
        "constants": holds(constants, [*case.truth.values()]),
        "textbook": theirs,
        "derived": holds(model.derive(case.derived, LEVEL), value),
        "inverse": holds(solved, unknown),
        "unsolved": solved["estimate"].isna().to_numpy(),
    }


def stated_table(outcomes: list[dict[str, Any]]) -> ReportTable:
    """Show each case's coverage."""

    def spread(hits: pd.Series) -> str:
        shares = np.mean(hits.tolist(), axis=0)
        return f"{shares.min():.1%} to {shares.max():.1%}"

    rows = [
        {
            "Experiment": str(name),
            "Rows": str(len(CASES[str(name)].x)),
            "Constants": spread(part["constants"]),
            "By curve_fit": spread(part["textbook"]),
            "Derived value": f"{np.mean(part['derived'].tolist()):.1%}",
            "Inverse prediction": f"{np.mean(part['inverse'].tolist()):.1%}",
            "Unsolved": f"{np.mean(part['unsolved'].tolist()):.1%}",
        }
        for name, part in pd.DataFrame(outcomes).groupby("case", sort=False)
    ]
    repeats = len(outcomes) // len(rows)
    note = (
        f"Each experiment is repeated {repeats} times, so a share has a standard error of about "
        f"{np.sqrt(LEVEL * (1 - LEVEL) / repeats):.1%}. Ranges are over the formula's constants. "
        "curve_fit starts at the truth, is given the weights, and gives the estimate plus or minus "
        f"Student's t times its standard error. Each fit solves {READINGS} new readings. One that "
        "gets no solution counts as a miss."
    )
    return ReportTable("stated", "95% intervals of a stated formula", pd.DataFrame(rows), note)
