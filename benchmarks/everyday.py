"""Curves of a laboratory's ordinary day, simulated on their real scales."""

import zlib
from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.fitting import Observations, fit
from pspunn.formula.parser import parse
from pspunn.formula.tree import Column, Node, evaluate, with_constants


class Curve(NamedTuple):
    """A true form, its constants, and how it is measured.

    `spacing` is "even", "random", "log", or "doses", which is "log" in triplicate with zeros.
    `noise` is a share of each value if `is_relative`, and else of the values' range.
    """

    text: str
    constants: dict[str, float]
    low: float
    high: float
    n_rows: int
    spacing: str = "even"
    noise: float = 0.02
    is_relative: bool = False

    @property
    def tree(self) -> Node:
        """The truth."""
        return with_constants(parse(self.text, {"x": Column(0)}), self.constants)


def _curve(text: str, values: tuple[float, ...], *design: float | str) -> Curve:
    return Curve(text, dict(zip("abcdefg", values, strict=False)), *design)  # type: ignore[arg-type]


_PEAK = "a * exp(-((x - b) / c)^2 / 2)"
CURVES = {
    "Calibration line": _curve("a * x + b", (0.0431, 0.12), 0, 50, 8),
    "Sensor drift, Unix time": _curve(
        "a * (x - 1.7e9) + b", (2.3e-5, 19.4), 1.7e9, 1.7e9 + 86400, 200
    ),
    "Sea level by year": _curve(
        "a * (x - 1950)^2 + b * (x - 1950) + c", (0.021, 1.2, -40), 1950, 2020, 71
    ),
    "Thrown ball": _curve("a * x^2 + b * x + c", (-4.9, 11.3, 1.7), 0, 2.2, 12),
    "Stopping distance": _curve("a * x + b * x^2", (0.28, 0.0062), 20, 130, 30, "random"),
    "Metabolic rate": _curve("a * x^b", (3.4, 0.72), 0.02, 4000, 40, "log", 0.05, True),
    "Lamp at a distance": _curve("a / x^2", (830,), 0.5, 4, 10, "even", 0.03, True),
    "Electrode potential": _curve("a * log(x) + b", (25.7, 310), 1e-5, 0.1, 9, "log"),
    "Radioactive decay": _curve("a * exp(-b * x)", (5200, 0.0045), 0, 900, 16, "even", 0.03, True),
    "Population by year": _curve(
        "a * exp(b * (x - 1900))", (3.9, 0.021), 1900, 2000, 11, "even", 0.02, True
    ),
    "Cooling cup": _curve("a + b * exp(-c * x)", (21.5, 66, 0.034), 0, 90, 19),
    "Charging capacitor": _curve("a * (1 - exp(-b * x))", (4.97, 213), 0, 0.02, 100),
    "Oxygen demand": _curve("a * (1 - exp(-b * x))", (214, 0.35), 1, 12, 8),
    "Injected drug": _curve(
        "a * exp(-b * x) + c * exp(-d * x)", (28, 1.9, 6.1, 0.17), 0.1, 16, 14, "log", 0.03, True
    ),
    "Swallowed drug": _curve(
        "a * (exp(-b * x) - exp(-c * x))", (11.2, 0.087, 1.4), 0.25, 24, 11, "log", 0.03
    ),
    "Enzyme rate": _curve("a * x / (b + x)", (0.83, 37), 4, 400, 10, "log"),
    "Inhibited enzyme": _curve("a * x / (b + x + x^2 / c)", (12, 0.8, 14), 0.1, 60, 24, "log"),
    "Oxygen saturation": _curve("a * x^c / (b^c + x^c)", (98, 26.5, 2.7), 4, 110, 18),
    "Inhibitor, with controls": _curve(
        "a + (b - a) / (1 + (x / c)^d)", (6, 103, 4.2e-8, 1.15), 1e-10, 1e-5, 27, "doses", 0.03
    ),
    "Immunoassay": _curve(
        "a + (b - a) / (1 + (x / c)^d)", (2.9, 0.07, 310, 1.3), 8, 8000, 24, "doses"
    ),
    "Culture growth": _curve("a / (1 + exp(-b * (x - c)))", (1.35, 0.62, 8.4), 0, 20, 41),
    "Melting protein": _curve(
        "d + a / (1 + exp(-b * (x - c)))", (820, 0.41, 331, 150), 300, 360, 61
    ),
    "Tumour volume": _curve("a * exp(-exp(-b * (x - c)))", (2400, 0.11, 19), 3, 60, 20),
    "Reaction rate": _curve("a * exp(-b / x)", (3.1e8, 6900), 283, 353, 8, "even", 0.04, True),
    "Vapour pressure, Celsius": _curve(
        "a * exp(-b / (x + c))", (1.57e7, 3985, 233.4), 5, 95, 19, "even", 0.01, True
    ),
    "Spectral line": _curve(f"{_PEAK} + d", (1400, 486.1, 0.9, 210), 478, 494, 160),
    "Peak on a slope": _curve(f"{_PEAK} + d + e * x", (0.61, 7.3, 0.22, 0.05, 0.013), 4, 10, 240),
    "Two peaks": _curve(
        f"{_PEAK} + d * exp(-((x - e) / f)^2 / 2)", (90, 1173, 21, 74, 1332, 24), 1000, 1500, 250
    ),
    "Resonance": _curve("a / (1 + ((x - b) / c)^2)", (3.3, 32768, 4.5), 32740, 32800, 61),
    "Tide": _curve("a * sin(b * x + c) + d", (1.7, 0.5059, 2.1, 3.2), 0, 96, 97, "even", 0.03),
    "Variable star": _curve(
        "a * sin(b * (x - 59000) + c) + d", (0.41, 1.171, 0.6, 9.3), 59000, 59150, 120, "random"
    ),
    "Seasons on a trend": _curve(
        "a * sin(b * (x - 2005) + c) + d + e * (x - 2005)",
        (2.9, 6.2832, 0.4, 380, 2.1),
        *(2005, 2020, 181, "even", 0.01),
    ),
    "Ringing circuit": _curve(
        "a * exp(-b * x) * sin(c * x + d)", (2.4, 900, 14100, 0.8), 0, 0.004, 400
    ),
    "Spring with an offset": _curve(
        "a * exp(-b * x) * sin(c * x + d) + e", (0.06, 0.31, 5.2, 1.3, 0.44), 0, 8, 160
    ),
    "Laser threshold": _curve("a + b * x + c * max(x - d, 0)", (0.1, 0.01, 0.8, 23), 5, 50, 24),
    "Titration by conductance": _curve(
        "a + b * x + c * max(x - d, 0)", (4.1, -0.27, 0.46, 10.6), 0, 20, 21
    ),
    "Plate height": _curve("a + b / x + c * x", (0.09, 2.7, 0.0042), 4, 90, 15, "log", 0.02, True),
    "Polariser, degrees": _curve("a * sin(b * x + c) + d", (47, 0.03491, 1.1, 50), 0, 360, 37),
}


class Measurement(NamedTuple):
    """Noisy rows of a curve, and how the true form's fit to them misses the truth."""

    x: Floats
    y: Floats
    inside: Floats
    beyond: Floats
    best_miss: float


def measure(name: str, seed: int) -> Measurement:
    """Draw a curve's rows. `beyond` reaches half a range past each end, but never past zero."""
    curve, rng = CURVES[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    low, high, count = curve.low, curve.high, curve.n_rows
    is_log = curve.spacing in ("log", "doses")
    inside = (np.geomspace if is_log else np.linspace)(low, high, 400)
    if curve.spacing == "doses":
        x = np.repeat([0, *np.geomspace(low, high, count // 3 - 1)], 3)
    elif curve.spacing == "random":
        x = np.sort(rng.uniform(low, high, count))
    else:
        x = (np.geomspace if is_log else np.linspace)(low, high, count)
    half = (high - low) / 2
    below = np.linspace(max(low - half, low / 2) if low >= 0 else low - half, low, 50)
    beyond = np.concatenate([below if low else [], np.linspace(high, high + half, 100)])
    truth = evaluate(curve.tree, x[:, None])
    y = truth + curve.noise * (truth if curve.is_relative else np.ptp(truth)) * rng.normal(
        size=len(x)
    )
    loss = "relative" if curve.is_relative else "squared"
    best = fit(curve.tree, Observations(x[:, None], y), loss).tree
    return Measurement(x, y, inside, beyond, miss(curve, inside, evaluate(best, inside[:, None])))


def miss(curve: Curve, x: Floats, predictions: Floats) -> float:
    """Return the root mean squared distance from the truth, on the scale of the curve's noise."""
    truth = evaluate(curve.tree, x[:, None])
    return float(
        np.sqrt(np.mean(((predictions - truth) / (truth if curve.is_relative else 1)) ** 2))
    )


def is_found(name: str, measurement: Measurement, inside: Floats, beyond: Floats) -> bool:
    """Judge a model by its predictions at a measurement's two sets of places.

    It must miss the truth by at most twice what the true form's fit does, and stay within a tenth
    of the truth's greatest value beyond the data.
    """
    curve = CURVES[name]
    truth = evaluate(curve.tree, np.concatenate([measurement.beyond, measurement.inside])[:, None])
    is_near = miss(curve, measurement.inside, inside) <= 2 * measurement.best_miss
    return is_near and bool(np.abs(beyond - truth[: len(beyond)]).max() <= np.abs(truth).max() / 10)
