"""Twenty laws of physics and economics, and noisy data to recover them from."""

import numpy as np
import pandas as pd

from pspunn.arrays import Floats

N_ROWS = 500
N_IDLE_COLUMNS = 2
NOISE = 0.01
TOLERANCE = 0.05

# Each term is a coefficient and the exponents of a, b, c and so on.
LAWS: dict[str, list[tuple[float, tuple[float, ...]]]] = {
    "Ohm": [(1, (1, 1))],
    "Kinetic energy": [(0.5, (1, 2))],
    "Gravitation": [(1, (1, 1, -2))],
    "Ideal gas": [(8.314, (1, 1, -1))],
    "Pendulum": [(6.283, (0.5, -0.5))],
    "Kepler": [(6.283, (1.5, -0.5))],
    "Stefan-Boltzmann": [(1, (1, 4))],
    "Poiseuille": [(0.3927, (1, 4, -1, -1))],
    "Cantilever deflection": [(1 / 3, (1, 3, -1, -1))],
    "Cobb-Douglas": [(1.01, (0.75, 0.25))],
    "Blasius friction": [(0.316, (-0.25,))],
    "Darcy-Weisbach": [(0.5, (1, 1, 1, 2, -1))],
    "Uniform acceleration": [(1, (1, 1, 0)), (0.5, (0, 2, 1))],
    "Mechanical energy": [(0.5, (1, 2, 0, 0)), (1, (1, 0, 1, 1))],
    "Cylinder surface": [(6.283, (2, 0)), (6.283, (1, 1))],
    "Thin lens": [(1, (-1, 0)), (1, (0, -1))],
    "Effective potential": [(0.5, (2, 0, -2)), (-1, (0, 1, -1))],
    "Oscillator energy": [(0.5, (1, 2, 0, 0)), (0.5, (0, 0, 1, 2))],
    "Box surface": [(2, (1, 1, 0)), (2, (0, 1, 1)), (2, (1, 0, 1))],
    "Bernoulli": [(5, (1, 0, 0, 0, 0)), (0.5, (0, 1, 2, 0, 0)), (1, (0, 1, 0, 1, 1))],
}


def true_exponents(name: str) -> Floats:
    """Return a law's exponents, idle columns included: (n_terms, n_columns)."""
    exponents = np.array([exponents for _, exponents in LAWS[name]], float)
    return np.pad(exponents, ((0, 0), (0, N_IDLE_COLUMNS)))


def sample(name: str, seed: int) -> tuple[pd.DataFrame, Floats]:
    """Return inputs that are uniform on [1, 5], and the law's values with relative noise."""
    rng = np.random.default_rng([seed, list(LAWS).index(name)])
    exponents = true_exponents(name)
    X = rng.uniform(1, 5, (N_ROWS, exponents.shape[1]))
    y = np.exp(np.log(X) @ exponents.T) @ [coefficient for coefficient, _ in LAWS[name]]
    table = pd.DataFrame(X, columns=list("abcdefg"[: X.shape[1]]))
    return table, y * (1 + NOISE * rng.standard_normal(N_ROWS))


def is_recovered(name: str, exponents: Floats) -> bool:
    """Tell whether `exponents` has exactly the law's terms, in any order, and no other input."""
    truth = true_exponents(name)
    if exponents.shape != truth.shape:
        return False
    found, true = exponents[:, None], truth[None]
    agree = (np.abs(found - true) <= TOLERANCE) & ((found == 0) == (true == 0))
    return bool(agree.all(axis=2).any(axis=0).all())
