"""What one mistyped value does to a short curve: ``python -m benchmarks.slips``."""

import argparse
import warnings
import zlib
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.everyday import CURVES, Curve, miss
from benchmarks.machine import describe_machine
from pspunn import FormulaRegressor, ProductUnitRegressor
from pspunn.arrays import Floats
from pspunn.files import write_text
from pspunn.formula.tree import evaluate
from pspunn.report.document import ReportTable, table_markdown

ROWS = (6, 8, 12, 30)
METHODS = ("Search", "Stated formula")
PLACES = ("first", "last", "inner", "input", "other", "none")
SLIPS = (10, 0.1, -1, 100)
SWAPS = (91 / 19, 19 / 91)  # two digits that changed places, which no moved point explains
_RUINED = 4  # times the noise
# Their honest last or first row stands far from all the others.
STEEP = {
    "Runaway": Curve("a + exp(x^2 / b)", {"a": 3, "b": 20}, 1, 10, 0, "even", 0.03, True),
    "Diode": Curve("a + b * exp(c * x)", {"a": 1, "b": 1e-3, "c": 14}, 0.1, 0.8, 0, "even", 0.003),
    "Queue": Curve("a / (b - x)", {"a": 2, "b": 1}, 0.1, 0.98, 0, "even", 0.03, True),
    "Rank": Curve("a / x^b + c", {"a": 900, "b": 1.6, "c": 4}, 1, 40, 0, "even", 0.03, True),
    "Flash": Curve("a * exp(-b * x) + c", {"a": 80, "b": 1.1, "c": 5}, 0, 9, 0, "even", 0.005),
}
SHORT = {
    name: curve
    for name, curve in CURVES.items()
    if len(curve.constants) < 4 and "sin" not in curve.text
} | STEEP


def one_table(method: str, n_rows: int, place: str, name: str, seed: int) -> dict[str, Any]:
    """Fit a curve with one slip or none, and tell whether it still follows the honest rows."""
    curve, key = SHORT[name], zlib.crc32(f"{name} {place}".encode())
    rng = np.random.default_rng([seed, n_rows, key])
    spaced = np.geomspace if curve.spacing == "log" else np.linspace
    x = spaced(curve.low, curve.high, n_rows)
    truth = evaluate(curve.tree, x[:, None])
    noise = curve.noise * (1 if curve.is_relative else np.ptp(truth))
    y = truth + noise * (truth if curve.is_relative else 1) * rng.normal(size=n_rows)
    slipped = {"first": [0], "last": [n_rows - 1], "inner": [rng.integers(1, n_rows - 1)]}
    if place == "input":
        rows = [rng.choice(np.flatnonzero(x))]
        x[rows] *= rng.choice([each for each in SLIPS if each > 0])
    elif place == "other":
        rows = [rng.integers(n_rows)]
        y[rows] *= rng.choice(SWAPS)
    else:
        rows = slipped.get(place, [])
        y[rows] *= rng.choice(SLIPS)
    honest = np.delete(np.arange(n_rows), rows)

    def fitted(x: Floats, y: Floats, gross_values: str) -> Any:
        model: Any = ProductUnitRegressor(random_state=0, gross_values=gross_values)
        if method != METHODS[0]:
            model = FormulaRegressor(curve.text, gross_values=gross_values)
        return model.fit(pd.DataFrame({"x": x}), y)

    def error(model: Any) -> float:
        return miss(curve, x[honest], model.predict(pd.DataFrame({"x": x[honest]})))

    with warnings.catch_warnings(action="ignore"):
        model = fitted(x, y, ProductUnitRegressor().gross_values)
        is_ruined = not error(model) <= _RUINED * noise
        # A fit that is as poor without the slip was not ruined by it.
        is_ruined = is_ruined and not error(model) < 2 * error(fitted(x[honest], y[honest], "keep"))
    return {
        "method": method,
        "rows": n_rows,
        "place": place,
        "name": name,
        "is_ruined": is_ruined,
        "loses_a_row": bool(model.gross_values_["row"].isin(honest).any()),
    }


def slip_table(outcomes: list[dict[str, Any]]) -> ReportTable:
    """Count the fits that a slip ruins, by its place, and those that leave out an honest row."""

    def count(flags: pd.Series) -> str:
        return f"{flags.sum()} of {len(flags)}"

    rows = []
    for (method, n_rows), part in pd.DataFrame(outcomes).groupby(["method", "rows"], sort=False):
        place, ruins = part["place"], part["is_ruined"]
        is_clean, is_steep = place == "none", part["name"].isin(STEEP)
        rows.append(
            {
                "Fit": method,
                "Rows": str(n_rows),
                "Ruined by a slip inside": count(ruins[place == "inner"]),
                "By one at an end": count(ruins[place.isin(["first", "last"])]),
                "By one in the input": count(ruins[place == "input"]),
                "By swapped digits": count(ruins[place == "other"]),
                "Clean tables that lose a row": count(part["loses_a_row"][is_clean & ~is_steep]),
                "Steep ones that do": count(part["loses_a_row"][is_clean & is_steep]),
            }
        )
    note = (
        f"The {len(SHORT) - len(STEEP)} everyday curves of up to three constants, and {len(STEEP)} "
        "with a very steep end. A slip multiplies one target by 10, 100, 0.1 or -1, or one input "
        "by 10, 100 or 0.1. Swapped digits multiply any one target by 91/19 or 19/91. A fit is "
        f"ruined if it misses the truth on the honest rows by {_RUINED} times the noise, and by "
        "twice as much as a fit to those rows alone."
    )
    return ReportTable("slips", "One mistyped value", pd.DataFrame(rows), note)


def main() -> None:
    """Measure both kinds of fit, and write a page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="samples of each table")
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks/slips.md"))
    arguments = parser.parse_args()
    jobs = product(METHODS, ROWS, PLACES, SHORT, range(arguments.seeds))
    table = table_markdown(
        slip_table(Parallel(arguments.jobs)(delayed(one_table)(*j) for j in jobs))
    )
    print(table)
    lead = f"# Outliers\n\nWritten by `python -m benchmarks.slips` on {describe_machine()}.\n"
    write_text(arguments.out, f"{lead}\n{table}")


if __name__ == "__main__":
    main()
