"""Coverage with the default settings, by the kind of noise and the number of rows."""

import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.intervals.stated import CASES, LEVEL, curve_of, holds, textbook
from pspunn import FormulaRegressor
from pspunn.arrays import Floats
from pspunn.report.document import ReportTable

CURVES = ("Line", "Michaelis-Menten", "Decay")
ROWS = (8, 20, 50, 200)
_SIZE = 0.05  # of the noise, against the curve's mean
_RUN_IN = 200


def _drift(rng: np.random.Generator, n_rows: int, link: float) -> Floats:
    shocks = rng.normal(0, (1 - link**2) ** 0.5, n_rows + _RUN_IN)
    return lfilter([1], [1, -link], shocks)[_RUN_IN:]


# Each takes the curve's values over their mean.
NOISES: dict[str, Callable[[np.random.Generator, Floats], Floats]] = {
    "Even": lambda rng, y: rng.normal(size=len(y)),
    "Heavy tails (t, 3 degrees)": lambda rng, y: rng.standard_t(3, len(y)) / 3**0.5,
    "Skewed (exponential)": lambda rng, y: rng.exponential(size=len(y)) - 1,
    "As the value's root": lambda rng, y: rng.normal(0, y**0.5),
    "In proportion to the value": lambda rng, y: rng.normal(0, y),
    "Fourfold from first row to last": lambda rng, y: rng.normal(0, np.geomspace(0.5, 2, len(y))),
    "Autocorrelation 0.5": lambda rng, y: _drift(rng, len(y), 0.5),
    "Autocorrelation 0.9": lambda rng, y: _drift(rng, len(y), 0.9),
}


def one_sample(noise: str, n_rows: int, curve: str, repeat: int) -> dict[str, Any]:
    """Fit one sample from the true constants, and return which intervals hold."""
    case = CASES[curve]
    rng = np.random.default_rng([zlib.crc32(f"{noise} {curve}".encode()), n_rows, repeat])
    case = case._replace(x=np.quantile(case.x, np.linspace(0, 1, n_rows)))
    exact, X = curve_of(case)(case.x, *case.truth.values()), pd.DataFrame({"x": case.x})
    y, new = (exact + _SIZE * exact.mean() * NOISES[noise](rng, exact / exact.mean()) for _ in "12")
    with warnings.catch_warnings(action="ignore"):
        model = FormulaRegressor(case.formula, initial=case.truth).fit(X, y)
        constants = model.summary(LEVEL).set_index("name").loc[list(case.truth)]
        low, high = model.predict_interval(X, LEVEL).T
        theirs = textbook(case, y, {})
    return {
        "noise": noise,
        "rows": n_rows,
        "curve": curve,
        "constants": holds(constants, [*case.truth.values()]),
        "textbook": theirs,
        "predictions": np.mean((low <= new) & (new <= high)),
        "is_plain": (constants["note"] == "").all(),
    }


def noise_table(outcomes: list[dict[str, Any]]) -> ReportTable:
    """Show the coverage under each noise, over all constants and for the least covered."""

    def shares(part: pd.DataFrame, column: str) -> str:
        each = np.ravel([np.mean(own.tolist(), axis=0) for _, own in part.groupby("curve")[column]])
        return f"{each.mean():.1%} ({each.min():.0%} to {each.max():.0%})"

    rows = [
        {
            "Noise": part["noise"].iloc[0],
            "Rows": str(part["rows"].iloc[0]),
            "Constants": shares(part, "constants"),
            "By curve_fit": shares(part, "textbook"),
            "Predictions": f"{part['predictions'].mean():.1%}",
            "Noise taken as even": f"{part['is_plain'].mean():.0%}",
        }
        for _, part in pd.DataFrame(outcomes).groupby(["noise", "rows"], sort=False)
    ]
    repeats = len(outcomes) // len(rows) // len(CURVES)
    note = (
        f"A line, a saturation and a decay, each fitted {repeats} times by the default loss, with "
        "nothing said of the noise. The mean is over their six constants. The range in brackets "
        f"is too, and each of its ends has a standard error of about "
        f"{np.sqrt(LEVEL * (1 - LEVEL) / repeats):.1%}. Predictions are for a second, independent "
        "series at the same inputs."
    )
    return ReportTable("noises", "95% intervals under other noise", pd.DataFrame(rows), note)
