"""The standard shapes of curve, and where in the data to start a fit of each.

A new shape is one entry of `SHAPES`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from pspunn.arrays import Floats
from pspunn.formula.parser import parse
from pspunn.formula.periodogram import Periodogram
from pspunn.formula.program import linear_constants
from pspunn.formula.tree import Column, Node, constants_of, substitute

Starts = Iterable[tuple[float, ...]]


@dataclass(frozen=True)
class Shape:
    """A standard curve of one argument.

    Attributes
    ----------
    text : str
        The formula in ``x``, with the names that its field gives the constants.
    guess : callable
        From the argument's values and the target's, starts for the constants that are not linear,
        in the order of reading.
    is_usual : callable
        Whether the constants, by name, have the signs that the field would expect.
    """

    text: str
    guess: Callable[[Floats, Floats], Starts]
    is_usual: Callable[[Mapping[str, float]], bool] = lambda constants: True

    @cached_property
    def template(self) -> Node:
        """The tree, whose argument is column 0."""
        return parse(self.text, {"x": Column(0)})

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The names of the constants, in the order of reading."""
        return tuple(constants_of(self.template))

    @cached_property
    def nonlinear(self) -> tuple[str, ...]:
        """The constants that need a start."""
        linear = linear_constants(self.template)
        return tuple(name for name in self.constants if name not in linear)

    def tree(self, argument: Node, constants: Mapping[str, Node] | None = None) -> Node:
        """Return the shape of `argument`, with other nodes in place of some of its constants."""
        replacements: dict[str | int, Node] = {0: argument}
        replacements.update((constants or {}).items())
        return substitute(self.template, replacements)

    def starts(self, x: Floats, y: Floats) -> list[dict[str, float]]:
        """Return starting values for the constants that are not linear, on the data's scales."""
        guesses = self.guess(x, y) if np.ptp(x) > 0 else ()
        starts = [dict(zip(self.nonlinear, map(float, start), strict=True)) for start in guesses]
        return starts or [dict.fromkeys(self.nonlinear, 1.0)]


def _geometric(low: float, high: float, ratio: float = 2.0, most: int = 16) -> Floats:
    count = int(np.clip(np.log(high / low) / np.log(ratio), 1, most - 1)) + 1
    return np.exp(np.linspace(np.log(low), np.log(high), count))


def _sizes(x: Floats) -> Floats:
    """Return values from the least size of `x` to beyond the greatest."""
    sizes = np.abs(x[x != 0])
    return _geometric(sizes.min() / 2, sizes.max() * 2)


def _decay_rates(x: Floats) -> Floats:
    """Return rates from a fall that the range barely shows to one that the first rows alone do."""
    distinct = np.unique(x)
    return _geometric(0.3 / np.ptp(x), 2 / (distinct[min(2, len(distinct) - 1)] - distinct[0]))


def _rates(x: Floats) -> Floats:
    return np.concatenate([_decay_rates(x), -np.array([0.5, 2, 5, 12]) / np.ptp(x)])


def _windows(x: Floats, most: int) -> list[tuple[float, float]]:
    """Return centres and widths that tile the rows in 2, 4, 8... parts."""
    distinct = np.unique(x)
    windows, parts = [], 2
    while parts <= max(min(most, len(distinct)), 2):
        ranks = np.linspace(0, len(distinct) - 1, parts + 1)
        centres = np.interp(ranks, np.arange(len(distinct)), distinct)
        windows += list(zip(centres, 0.7 * np.gradient(centres), strict=True))
        parts *= 2
    return windows


def _steps(x: Floats, y: Floats) -> Starts:
    return [(sign * 3 / width, centre) for centre, width in _windows(x, 16) for sign in (1, -1)]


def _doses(x: Floats, y: Floats) -> list[tuple[float, float]]:
    return list(product(_sizes(x), (0.7, 1.5, 3, 8)))


def _stretches(x: Floats, y: Floats) -> Starts:
    return product(_sizes(x), (0.6, 2.5))


def _log_windows(x: Floats, y: Floats) -> Starts:
    return product(_sizes(x), (0.3, 1.0))


def _waves(x: Floats, y: Floats) -> list[tuple[float, float]]:
    peaks = [(omega, phase) for omega, phase, _ in Periodogram(x).peaks(y - y.mean(), 5)]
    slow = product(np.array([0.25, 0.5, 1]) * 2 * np.pi / np.ptp(x), np.arange(4) * np.pi / 4)
    return peaks + list(slow)


def _damped_waves(x: Floats, y: Floats) -> Starts:
    return [(rate / np.ptp(x), *wave) for rate in (1, 4) for wave in _waves(x, y)]


def _breakpoints(x: Floats, y: Floats) -> Starts:
    distinct = np.unique(x)
    between = (distinct[1:] + distinct[:-1]) / 2
    return zip(between[:: len(between) // 24 + 1])


def _activations(x: Floats, y: Floats) -> Starts:
    nonzero = x[x != 0]
    return zip(_rates(1 / nonzero)) if np.ptp(nonzero) else ()


def _shifted_activations(x: Floats, y: Floats) -> Starts:
    shifts = np.ptp(x) * np.array([0.5, 3]) - x.min()
    return [(rate / np.ptp(1 / (x + shift)), shift) for shift in shifts for rate in (-5, -1, 1, 5)]


def _positive(*names: str) -> Callable[[Mapping[str, float]], bool]:
    return lambda constants: all(constants[name] > 0 for name in names)


SHAPES: dict[str, Shape] = {
    "line": Shape("slope * x + intercept", lambda x, y: [()]),
    "quadratic": Shape("a * x^2 + b * x + c", lambda x, y: [()]),
    "cubic": Shape("a * x^3 + b * x^2 + c * x + d", lambda x, y: [()]),
    "power": Shape("a * x^b", lambda x, y: zip((-3, -2, -1, -0.5, 0.3, 0.7, 1.5, 2, 3, 5))),
    "logarithm": Shape("a * log(x) + b", lambda x, y: [()]),
    "decay": Shape("A * exp(-k * x)", lambda x, y: zip(_rates(x))),
    "plateau": Shape("plateau + (y0 - plateau) * exp(-k * x)", lambda x, y: zip(_rates(x))),
    "association": Shape(
        "plateau * (1 - exp(-k * x))", lambda x, y: zip(_rates(x)), _positive("k")
    ),
    "two_decays": Shape(
        "A1 * exp(-k1 * x) + A2 * exp(-k2 * x)",
        lambda x, y: combinations(_decay_rates(x)[::-1], 2),
        lambda c: _positive("k1", "k2")(c) and c["A1"] * c["A2"] > 0,
    ),
    "absorption": Shape(
        "A * (exp(-ke * x) - exp(-ka * x))",
        lambda x, y: combinations(_decay_rates(x), 2),
        _positive("ke", "ka"),
    ),
    "stretched_decay": Shape("A * exp(-(x / tau)^beta)", _stretches, _positive("tau", "beta")),
    "weibull": Shape("A * (1 - exp(-(x / scale)^shape))", _stretches, _positive("scale", "shape")),
    "gamma_variate": Shape(
        "A * x^b * exp(-k * x)",
        lambda x, y: product((0.5, 2), _decay_rates(x)),
        _positive("b", "k"),
    ),
    "hyperbola": Shape("y0 / (1 + x / half)", lambda x, y: zip(_sizes(x)), _positive("half")),
    "tanh_saturation": Shape("A * tanh(x / scale)", lambda x, y: zip(_sizes(x))),
    "substrate_inhibition": Shape(
        "Vmax * x / (Km + x + x^2 / Ki)",
        lambda x, y: [(size / ratio, size * ratio) for size in _sizes(x) for ratio in (1, 5)],
        _positive("Km", "Ki"),
    ),
    "michaelis_menten": Shape("Vmax * x / (Km + x)", lambda x, y: zip(_sizes(x)), _positive("Km")),
    "hill": Shape(
        "Emax * x^hill / (EC50^hill + x^hill)", lambda x, y: [dose[::-1] for dose in _doses(x, y)]
    ),
    "logistic4": Shape("Einf + (E0 - Einf) / (1 + (x / EC50)^hill)", _doses),
    "logistic": Shape("K / (1 + exp(-r * (x - midpoint)))", _steps),
    "gompertz": Shape("K * exp(-exp(-r * (x - inflection)))", _steps),
    "arrhenius": Shape("A * exp(-B / x)", _activations),
    "antoine": Shape("A * exp(-B / (x + C))", _shifted_activations),
    "gaussian": Shape("height * exp(-((x - centre) / width)^2 / 2)", lambda x, y: _windows(x, 64)),
    "lorentzian": Shape("height / (1 + ((x - centre) / width)^2)", lambda x, y: _windows(x, 64)),
    "lognormal": Shape("height * exp(-(log(x / mode) / spread)^2 / 2)", _log_windows),
    "sine": Shape("amplitude * sin(omega * x + phase)", _waves),
    "damped_sine": Shape("amplitude * exp(-k * x) * sin(omega * x + phase)", _damped_waves),
    "hinge": Shape("change * max(x - breakpoint, 0)", _breakpoints),
    "two_lines": Shape("intercept + slope * x + change * max(x - breakpoint, 0)", _breakpoints),
}
