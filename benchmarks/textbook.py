"""Textbook laws on their real scales, judged beyond the range that was fitted."""

import argparse
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from joblib import Parallel, delayed

from benchmarks.accuracy.report import markdown_table
from benchmarks.accuracy.runs import Row, timed_fit, warm_up
from benchmarks.machine import describe_machine
from pspunn import ProductUnitRegressor
from pspunn.arrays import Floats
from pspunn.files import write_text

TOLERANCE, SHARE_OF_ROWS = 0.1, 0.9
_TRAINED_SHARE, _TEST_ROWS = 0.6, 1_000

# A formula, and each input's whole range. One that spans a factor of 20 is drawn by its logarithm.
LAWS = {
    "Antoine": ("10**(8.071 - 1730.6 / (233.4 + T))", "T:1:100"),
    "Arrhenius": ("2e9 * exp(-7200 / T)", "T:270:420"),
    "Arrhenius, second order": ("4e6 * a * b * exp(-5400 / T)", "a:0.01:2 b:0.01:2 T:280:400"),
    "Barometric": ("101325 * exp(-0.0342 * h / T)", "h:0:12000 T:230:310"),
    "Beer-Lambert": ("I0 * exp(-5200 * c * l)", "I0:50:500 c:2e-5:3e-4 l:0.2:2"),
    "Bernoulli": ("p + rho * v**2 / 2 + 9.81 * rho * h", "p:5e4:3e5 rho:700:1300 v:1:18 h:1:18"),
    "Butler-Volmer": ("2e-3 * (exp(19.5 * eta) - exp(-19.5 * eta))", "eta:-0.15:0.15"),
    "Capacitor, charging": (
        "V * (1 - exp(-t / (R * C)))",
        "V:3:24 t:.01:.15 R:1e3:1e4 C:5e-6:3e-5",
    ),
    "Carnot": ("1 - Tc / Th", "Tc:250:330 Th:400:1100"),
    "Carreau": ("12 * (1 + (0.8 * rate)**2)**-0.3", "rate:0.01:1000"),
    "Clausius-Clapeyron": ("611 * exp(5420 * (1 / 273.15 - 1 / T))", "T:260:370"),
    "Competitive inhibition": ("80 * S / (S + 0.4 * (1 + J / 2))", "S:0.02:20 J:0.1:30"),
    "Compound interest": ("P * (1 + r)**n", "P:100:1e5 r:0.01:0.12 n:2:30"),
    "Damped oscillator": ("0.2 * exp(-0.4 * t) * cos(5 * t)", "t:0:6"),
    "Decay with background": ("900 * exp(-t / 35) + 40", "t:0:240"),
    "Diode": ("2e-12 * exp(11604 * V / (1.4 * T))", "V:0.4:0.75 T:270:350"),
    "Doppler": ("f / (1 - v / 343)", "f:100:4000 v:-150:200"),
    "Drag and rolling": ("0.12 * m + 0.6 * A * v**2", "m:800:2500 A:0.5:1.1 v:3:50"),
    "Eyring": ("3e7 * T * exp(-6000 / T)", "T:250:600"),
    "Gaussian": ("3 * exp(-x**2 / (2 * s**2)) / s", "x:-3:3 s:1:2.5"),
    "Gompertz": ("120 * exp(-5 * exp(-0.3 * t))", "t:0:22"),
    "Haldane": ("0.9 * S / (2 + S + S**2 / 40)", "S:0.1:600"),
    "Hall-Petch": ("70 + 0.74 / sqrt(d)", "d:5e-7:5e-4"),
    "Hill": ("100 * p**2.8 / (26**2.8 + p**2.8)", "p:4:150"),
    "Impedance": ("sqrt(R**2 + (2 * pi * f * L)**2)", "R:10:500 f:50:5000 L:0.005:0.08"),
    "Langmuir": ("4.2 * 3e-5 * p / (1 + 3e-5 * p)", "p:1e3:1e6"),
    "Lennard-Jones": ("4 * 0.0104 * ((3.4 / r)**12 - (3.4 / r)**6)", "r:3.1:7"),
    "Log law of the wall": ("u * log(z / 0.03) / 0.41", "u:0.1:1 z:0.5:200"),
    "Logistic growth": ("660 / (1 + 70 * exp(-0.54 * t))", "t:0:18"),
    "Lorentz": ("m / sqrt(1 - v**2 / 299792458**2)", "m:1e-30:1e-26 v:3e7:2.9e8"),
    "Manning": ("R**(2 / 3) * sqrt(S) / n", "R:0.1:5 S:1e-4:0.02 n:0.01:0.06"),
    "Michaelis-Menten": ("212 * S / (0.064 + S)", "S:0.004:3"),
    "Nernst": ("0.34 + 4.31e-5 * T * log(c)", "T:275:360 c:1e-6:2"),
    "Newton's cooling": ("Ta + (T0 - Ta) * exp(-t / 600)", "Ta:5:30 T0:60:95 t:0:2400"),
    "Parallel resistors": ("a * b / (a + b)", "a:10:1e4 b:10:1e4"),
    "Planck": ("1.19e-16 / (w**5 * (exp(0.01439 / (w * T)) - 1))", "w:5e-7:8e-6 T:2000:6000"),
    "Projectile range": ("v**2 * sin(2 * a) / 9.81", "v:5:80 a:0.05:1.5"),
    "Projectile range, degrees": ("v**2 * sin(pi * a / 90) / 9.81", "v:5:80 a:3:87"),
    "Radiation exchange": ("5.67e-8 * A * (T**4 - T0**4)", "A:0.1:4 T:400:1100 T0:250:380"),
    "Resonance": ("F / sqrt((1 - (w / 30)**2)**2 + (w / 100)**2)", "F:1:10 w:4:70"),
    "Rocket": ("u * log(m0 / m1)", "u:2000:4500 m0:2e4:3e5 m1:1e3:1.5e4"),
    "Shannon": ("B * log(1 + S / N) / log(2)", "B:1e3:1e6 S:1e-4:1e-1 N:1e-4:1e-2"),
    "Snell": ("n1 * sin(a) / n2", "n1:1:1.4 n2:1.4:2.4 a:0.08:1.5"),
    "Sound level": ("10 * log(P / (4e-12 * pi * r**2)) / log(10)", "P:1e-4:10 r:1:200"),
    "Stokes settling": (
        "0.545 * (s - f) * d**2 / mu",
        "s:1500:8e3 f:700:1200 d:1e-6:1e-4 mu:1e-3:1",
    ),
    "Sutherland": ("1.458e-6 * T**1.5 / (T + 110.4)", "T:60:2000"),
    "Thermal expansion": ("L * (1 + 2e-3 * (T - 20))", "L:0.1:10 T:-50:300"),
    "Two resistances": ("dT / (1 / h + d / k)", "dT:5:80 h:5:200 d:0.02:0.3 k:0.3:5"),
    "Van der Waals": ("8.314 * T / (V - 4.27e-5) - 0.364 / V**2", "T:310:600 V:1e-4:5e-3"),
    "Von Bertalanffy": ("85 * (1 - exp(-0.22 * t))", "t:1:19"),
    "Weibull survival": ("exp(-(t / 1200)**1.7)", "t:150:2600"),
    "Wind chill": ("13.12 + 0.6215 * T + (0.3965 * T - 11.37) * v**0.16", "T:-40:10 v:5:80"),
}


class Design(NamedTuple):
    """How many rows are measured, and how well."""

    name: str
    n_rows: int
    relative_noise: float
    even_noise: float


DESIGNS = (
    Design("300 rows, 1% relative noise", 300, 0.01, 0.0),
    Design("300 rows, even noise of 1% of the spread", 300, 0.0, 0.01),
    Design("40 rows, 3% relative noise", 40, 0.03, 0.0),
)


def sample(
    name: str, n_rows: int, rng: np.random.Generator, is_inside: bool
) -> tuple[pd.DataFrame, Floats]:
    """Return rows in the middle of every range, or beyond that in some, and their exact values."""
    formula, ranges = LAWS[name]
    spans = {part.split(":")[0]: tuple(map(float, part.split(":")[1:])) for part in ranges.split()}
    places = rng.uniform(-0.5, 0.5, (20 * n_rows, len(spans)))
    places = places[(np.abs(places) < _TRAINED_SHARE / 2).all(axis=1) == is_inside][:n_rows] + 0.5
    X = pd.DataFrame(
        {
            column: low * (high / low) ** at if 0 < 20 * low <= high else low + (high - low) * at
            for (column, (low, high)), at in zip(spans.items(), places.T, strict=True)
        }
    )
    symbols = {column: sympy.Symbol(column) for column in X}
    y = sympy.lambdify([*symbols.values()], sympy.sympify(formula, locals=symbols))(*X.to_numpy().T)
    return X.assign(idle=rng.uniform(1, 5, len(X))), y


def run(name: str, design: Design, seed: int) -> Row:
    """Fit one sample with the defaults, and judge the model outside its range."""
    warm_up()
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    X, y = sample(name, design.n_rows, rng, is_inside=True)
    noise = design.relative_noise * y + design.even_noise * y.std()
    X_test, truth = sample(name, _TEST_ROWS, rng, is_inside=False)
    model = ProductUnitRegressor(random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        seconds = timed_fit(model, X, y + noise * rng.standard_normal(len(y)))
        misses = np.abs(model.predict(X_test) - truth)
    # Near a change of sign, or under even noise, a small value is not known to a share of itself.
    least = y.std() / 5 if design.even_noise or y.min() < 0 else 0.0
    miss = np.quantile(misses / np.maximum(np.abs(truth), least), SHARE_OF_ROWS)
    return {
        "law": name,
        "design": design.name,
        "seed": seed,
        "holds": miss < TOLERANCE,
        "passes": model.front_["extrapolates"][model.front_["selected"]].item(),
        "miss": miss,
        "seconds": seconds,
        "formula": " ".join(model.formula().split("\n\n")[0].split()),
    }


def report(fits: pd.DataFrame) -> str:
    """Return the page."""
    fits = fits.assign(right=fits["passes"] & fits["holds"], wrong=fits["passes"] & ~fits["holds"])
    counts = fits.groupby("design", sort=False)[["passes", "right", "wrong"]].sum()
    counts.columns = pd.Index(["Pass the checks", "And holds", "And fails"])
    counts.insert(0, "Fits", fits.groupby("design").size())
    verdicts = np.select([fits["right"], fits["wrong"]], ["passes", "PASSES WRONGLY"], "doubted")
    each = fits.assign(verdict=verdicts).pivot(index="law", columns="design", values="verdict")
    return "\n".join(
        [
            "# Textbook laws, beyond the data\n",
            f"Written by `python -m benchmarks.textbook` on: {describe_machine()}. The method is "
            "in docs/accuracy.md. Every formula is in [textbook.csv](textbook.csv).\n",
            markdown_table(f"{len(each)} laws", counts.reset_index(names="Sample")),
            markdown_table("Each law", each[counts.index].reset_index(names="Law")),
        ]
    )


def main() -> None:
    """Run every fit, and write the page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="worker processes, of one thread each")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    jobs = (delayed(run)(name, design, arguments.seed) for design in DESIGNS for name in LAWS)
    fits = pd.DataFrame(Parallel(arguments.jobs)(jobs))
    write_text(arguments.out / "textbook.csv", fits.to_csv(index=False, float_format="%.3g"))
    write_text(arguments.out / "textbook.md", page := report(fits))
    print(page)


if __name__ == "__main__":
    main()
