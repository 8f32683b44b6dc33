"""Coverage for the constants of a formula that the search found."""

import warnings
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pspunn import ProductUnitRegressor
from pspunn.estimators.base import model_of
from pspunn.formula.fitting import Observations, fit
from pspunn.formula.parser import parse
from pspunn.formula.tree import Column, constants_of, evaluate
from pspunn.report.document import ReportTable

_ROWS_IN_A_GROUP = 5


class Law(NamedTuple):
    """A law of uniform columns. `noise` is a share of each value or, if even, of the mean."""

    formula: str
    columns: str
    n_rows: int
    noise: float
    kind: str = "proportional"
    low: float = 1
    high: float = 5


LAWS = {
    "3 x^0.72": Law("3 * x^0.72", "x", 20, 0.1, high=20),
    "3 x^0.72, far from x = 1": Law("3 * x^0.72", "x", 20, 0.1, low=100, high=3000),
    "3 x^(3/4)": Law("3 * x^0.75", "x", 20, 0.1, high=20),
    "5 + 2 x, even noise": Law("5 + 2 * x", "x", 25, 0.05, "even", 0, 10),
    "Decay, even noise": Law("50 * exp(-0.31 * x)", "x", 20, 0.06, "even", 0, 10),
    "Michaelis-Menten, even noise": Law("212 * x / (0.64 + x)", "x", 30, 0.02, "even", 0.05),
    "Three powers, two idle columns": Law("1.7 * a^1.9 * b^0.55 / c^1.1", "abcde", 40, 0.1),
    "The same, in groups of 5": Law("1.7 * a^1.9 * b^0.55 / c^1.1", "abcde", 100, 0.1, "groups"),
    "Weights 1/sigma^2": Law("2 * a^2 * b * sqrt(d) / c", "abcd", 200, 0.05, "precisions"),
    "Survey weights": Law("2.3 * a^1.37 * b^0.8", "abc", 100, 0.1, "survey"),
}


def one_law(name: str, repeat: int) -> dict[str, Any]:
    """Search one sample, and return which of its intervals hold the truth, if its form is right."""
    law, rng = LAWS[name], np.random.default_rng([zlib.crc32(name.encode()), repeat])
    inputs = rng.uniform(law.low, law.high, (law.n_rows, len(law.columns)))
    noise, groups = rng.standard_normal(law.n_rows), np.arange(law.n_rows) // _ROWS_IN_A_GROUP
    if law.kind == "groups":  # the first column belongs to the group
        inputs[:, 0] = inputs[groups, 0]
        noise = (noise + rng.standard_normal(law.n_rows)[groups]) / 2**0.5
    exact = evaluate(parse(law.formula, {c: Column(i) for i, c in enumerate(law.columns)}), inputs)
    y = (
        exact + law.noise * noise * exact.mean()
        if law.kind == "even"
        else exact * np.exp(law.noise * noise)
    )
    told = {
        "groups": {"groups": groups},
        "precisions": {"sample_weight": (law.noise * exact) ** -2},
        "survey": {"sample_weight": rng.lognormal(0, 0.8, law.n_rows)},
    }.get(law.kind, {})
    with warnings.catch_warnings(action="ignore"):
        X = pd.DataFrame(inputs, columns=list(law.columns))
        model = ProductUnitRegressor(random_state=0).fit(X, y, **told)
        table, uncertainty = model.summary(), model_of(model).uncertainty
    outcome = {"law": name, "holds": [], "is_right": False}
    outcome["contains"] = bool(table["estimate"].between(table["low"], table["high"]).all())
    if uncertainty and uncertainty.formula:
        # The form is right if it can give the exact values, and needs every constant for that.
        ideal = fit(uncertainty.formula.tree, Observations(inputs, exact))
        truth = np.array(list(constants_of(ideal.tree).values()))
        is_exact = ideal.deviance < 1e-16 * (exact @ exact)
        if is_exact and ideal.basis.shape[1] == len(truth) and np.abs(truth).min() > 1e-6:
            truth = truth.round(8)
            holds = (table["low"] <= truth) & (truth <= table["high"])
            outcome |= {
                "is_right": True,
                "holds": list(zip(table["kind"] == "exponent", holds, strict=True)),
            }
    return outcome


def found_table(outcomes: list[dict[str, Any]]) -> ReportTable:
    """Show each law's coverage, and that of all."""
    frame = pd.DataFrame(outcomes)

    def share(part: pd.DataFrame, of_exponents: bool) -> str:
        holds = [held for each in part["holds"] for kind, held in each if kind == of_exponents]
        return f"{np.mean(holds):.1%} of {len(holds)}" if holds else "-"

    rows = [
        {
            "Law": str(name),
            "Rows": str(LAWS[str(name)].n_rows) if name in LAWS else "-",
            "Every constant inside its interval": f"{part['contains'].mean():.0%}",
            "Right form": f"{part['is_right'].mean():.0%}",
            "Exponents covered": share(part, True),
            "Other constants covered": share(part, False),
        }
        for name, part in [*frame.groupby("law", sort=False), ("All", frame)]
    ]
    note = (
        f"{len(frame) // (len(rows) - 1)} samples of each law, fitted with the defaults. Noise is "
        "in proportion to the value unless it is called even. Coverage is among the fits whose "
        "form is right: with nothing rounded, it can give the exact law, and has no spare constant."
    )
    return ReportTable("found", "95% intervals of a found formula", pd.DataFrame(rows), note)
