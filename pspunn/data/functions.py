"""Known functions on which trainers of product units are tested, and samples of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pspunn.arrays import Floats
from pspunn.errors import InputError, suggestion

_PROBE_ROWS = 1_000
_WIDENING = 0.5  # of the training range's width, for rows beyond it


@dataclass(frozen=True)
class Function:
    """A function of inputs x1, x2, ..., each drawn uniformly from `low` to `high`.

    `units` has the exponents of each of its terms, if it is a sum of products of powers.
    """

    label: str
    formula: str
    n_inputs: int
    low: float
    high: float
    value: Callable[..., Floats]
    units: Sequence[Sequence[float]] | None
    credit: str = ""

    @property
    def source(self) -> str:
        """The formula, its range and its authors."""
        credit = f" The function is from {self.credit}." if self.credit else ""
        return f"y = {self.formula}, with inputs uniform on [{self.low:g}, {self.high:g}].{credit}"


FUNCTIONS = {
    "quadratic": Function("Quadratic", "x1^2", 1, -1, 1, lambda x: x**2, [[2]]),
    "cubic": Function("Cubic", "x1^3 - 0.04 x1", 1, -1, 1, lambda x: x**3 - 0.04 * x, [[3], [1]]),
    "henon": Function(
        "Henon map",
        "1 - 1.4 x1^2 + 0.3 x2",
        *(2, -1, 1),
        lambda a, b: 1 - 1.4 * a**2 + 0.3 * b,
        [[2, 0], [0, 1]],
        "Henon (1976)",
    ),
    "polynomial": Function(
        "Polynomial",
        "x1^3 x2^7 - 0.5 x1^6",
        *(2, -1, 1),
        lambda a, b: a**3 * b**7 - 0.5 * a**6,
        [[3, 7], [6, 0]],
    ),
    "friedman-1": Function(
        "Friedman 1",
        "10 sin(pi x1 x2) + 20 (x3 - 0.5)^2 + 10 x4 + 5 x5",
        *(5, 0, 1),
        lambda a, b, c, d, e: 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e,
        None,
        "Friedman (1991)",
    ),
    "saito-nakano-1": Function(
        "Saito-Nakano 1",
        "2 + 3 x1 x2 + 4 x3 x4 x5",
        *(5, 0, 1),
        lambda a, b, c, d, e: 2 + 3 * a * b + 4 * c * d * e,
        [[1, 1, 0, 0, 0], [0, 0, 1, 1, 1]],
        "Saito and Nakano",
    ),
    "saito-nakano-2": Function(
        "Saito-Nakano 2",
        "2 + 3 x1^-1 x2^3 + 4 x3 x4^(1/2) x5^(-1/3)",
        *(5, 1, 2),
        lambda a, b, c, d, e: 2 + 3 * b**3 / a + 4 * c * np.sqrt(d) / np.cbrt(e),
        [[-1, 3, 0, 0, 0], [0, 0, 1, 1 / 2, -1 / 3]],
        "Saito and Nakano",
    ),
}

Sample = tuple[pd.DataFrame, Floats]


@dataclass(frozen=True, eq=False)
class Truth:
    """What a fit to a function is held against: rows without noise, and the true exponents."""

    inside: Sample
    beyond: Sample
    units: Floats | None


def sample_function(
    name: str, n_rows: int, noise: float, idle_inputs: int, seed: int
) -> tuple[Sample, Truth]:
    """Return rows to learn from, and the truth behind them.

    `noise` is the standard deviation of normal errors, as a share of the function's own.
    Idle inputs come last, and have no effect on the target.
    """
    if name not in FUNCTIONS:
        raise InputError(f"There is no function {name!r}. {suggestion(name, FUNCTIONS)}")
    function = FUNCTIONS[name]
    low, high, width = function.low, function.high, function.n_inputs + idle_inputs
    # A stream for each, so that more rows or more noise leave the rest as it was.
    for_rows, for_noise, for_probes = np.random.default_rng(seed).spawn(3)

    def sample(inputs: Floats) -> Sample:
        frame = pd.DataFrame(inputs, columns=[f"x{i + 1}" for i in range(width)])
        return frame, function.value(*inputs.T[: function.n_inputs])

    inside = sample(for_probes.uniform(low, high, (_PROBE_ROWS, width)))
    # A range without negative numbers gets none, since a power of one may not exist.
    margin = _WIDENING * (high - low)
    wider = (low - margin / 2, high + margin / 2) if low < 0 else (low, high + margin)
    drawn = for_probes.uniform(*wider, (5 * _PROBE_ROWS, width))
    is_outside = ((drawn < low) | (drawn > high))[:, : function.n_inputs].any(axis=1)
    units = None
    if function.units is not None:
        units = np.pad(np.array(function.units, dtype=float), ((0, 0), (0, idle_inputs)))

    X, y = sample(for_rows.uniform(low, high, (n_rows, width)))
    y = y + noise * inside[1].std() * for_noise.standard_normal(n_rows)
    return (X, y), Truth(inside, sample(drawn[is_outside][:_PROBE_ROWS]), units)
