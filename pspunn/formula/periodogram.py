"""Lomb's (1976) periodogram, which allows uneven sampling."""

from typing import NamedTuple

import numpy as np

from pspunn.arrays import Floats

_CELLS_PER_CYCLE = 8  # at the highest frequency
_OVERSAMPLING = 4  # frequencies tried across the width of one peak


class Wave(NamedTuple):
    """A sine, ``sin(omega * x + phase)``, and the weighted squares that it explains."""

    omega: float
    phase: float
    explained: float


class Periodogram:
    """The sines that values at the places `x` may hold, up to the median gap's Nyquist frequency.

    The sums are taken by FFT on a fine grid, as in Press and Rybicki (1989).

    Attributes
    ----------
    omegas : ndarray
        The angular frequencies. None has more than `most_cycles` over the range of `x`.
    """

    def __init__(self, x: Floats, most_cycles: int = 2**14) -> None:
        distinct = np.unique(x)
        self._first, span = distinct[0], distinct[-1] - distinct[0]
        cycles = min(span / (2 * np.median(np.diff(distinct))), most_cycles)
        cells = 2 ** int(np.ceil(np.log2(_CELLS_PER_CYCLE * max(cycles, 4))))
        self._places = np.rint((x - self._first) * (cells / span)).astype(np.intp)
        self._length = cells * _OVERSAMPLING
        steps = np.arange(1, max(int(cycles * _OVERSAMPLING), 2))
        self.omegas = 2 * np.pi * steps / (span * _OVERSAMPLING)

    def spectrum(self, y: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the squares that each frequency explains, and its complex amplitude."""
        weights = np.ones(len(y)) if weights is None else weights
        sums = [np.bincount(self._places, values) for values in (weights * y, weights)]
        signal, window = np.fft.rfft(sums, self._length)
        count, total = len(self.omegas), weights.sum()
        signal, doubled = signal[1 : count + 1], window[2 : 2 * count + 1 : 2]
        determinant = np.maximum(total**2 - np.abs(doubled) ** 2, 1e-3 * total**2)
        amplitudes = 2 * (total * signal - doubled * signal.conj()) / determinant
        return (amplitudes * signal.conj()).real, amplitudes

    def peaks(self, y: Floats, count: int, weights: Floats | None = None) -> list[Wave]:
        """Return the `count` highest peaks."""
        explained, amplitudes = self.spectrum(y, weights)
        padded = np.concatenate([[-np.inf], explained, [-np.inf]])
        peaks = np.flatnonzero((explained >= padded[:-2]) & (explained > padded[2:]))
        best = peaks[np.argsort(-explained[peaks], kind="stable")[:count]]
        phases = np.pi / 2 + np.angle(amplitudes[best]) - self.omegas[best] * self._first
        return list(map(Wave, self.omegas[best], phases % (2 * np.pi), explained[best]))
