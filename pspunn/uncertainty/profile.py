"""Profile intervals: how far a constant can move, with the others refitted, and still fit.

Unlike an estimate plus or minus so many standard errors, these hold where a formula is far from
linear in its constants, as it is in a coefficient beside an exponent (Bates and Watts, 1988).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import null_space
from scipy.special import fdtri

from pspunn.arrays import Floats
from pspunn.formula.fitting import Fit, fit, gradient
from pspunn.formula.program import Bounds, linear_constants
from pspunn.formula.tree import Constant, Number, constants_of, evaluate, substitute, with_constants
from pspunn.model.uncertainty import STORED_LEVEL, Estimate, Stabiliser, student
from pspunn.uncertainty.covariance import Covariance

_MOST_WORK = 2e7  # rows x constants^3
_NEARLY_EXACT = 1e-8  # of noise to predictions: there, the deviance is mostly rounding error
_STEP = 0.01  # in standard errors, for second derivatives
_TOLERANCE = 0.01  # of an end's distance
_MOST_TRIALS = 16
_MOST_SKEW = 2.0  # beyond it, second order shows only that a profile flattens to one side
_FARTHEST, _LARGEST_LOG = 1e4, 200.0  # in standard errors, and in the logarithm of a ratio


def estimates_of(
    best: Fit, covariance: Covariance, scale: Stabiliser, bounds: Bounds, refits: bool
) -> dict[str, Estimate | None]:
    """Return each constant's estimate, or None if other constants can make up for any change.

    Unless it `refits`, and that is not too much work, the profile is taken to second order.
    """
    profile = _Profile(best, covariance, scale, bounds)
    refits = refits and len(best.predictions) * len(profile.names) ** 3 <= _MOST_WORK
    estimates = {name: profile.estimate(index, refits) for index, name in enumerate(profile.names)}
    # The K of x / (K + x) passes from minus to plus infinity through a straight line. If noise has
    # made it negative, then the positive values that its user expects may fit too.
    falling = {n: e for n, e in estimates.items() if e and e.centre < 0 and e.low == -math.inf}
    if falling and not bounds:
        turned = substitute(
            best.tree, {n: Number(-_FARTHEST * e.centre) for n, e in falling.items()}
        )
        rise = fit(turned, best.observations, best.loss, steps=50).deviance - best.deviance
        if rise < max(profile.allowed_rise(profile.names.index(name)) for name in falling):
            estimates |= {name: each._replace(high=math.inf) for name, each in falling.items()}
    return estimates


def idle_constants(best: Fit, covariance: Covariance, bounds: Bounds) -> list[str]:
    """Return the constants of a term that the rows do not show, as the EC50 of a flat curve.

    Without that term any value fits. A profile misses this: it stays with the term that noise made.
    """
    values, linear = constants_of(best.tree), linear_constants(best.tree)
    others = [index for index, name in enumerate(values) if name not in linear]
    work = len(best.predictions) * len(values) ** 3
    if not (linear and others) or bounds.keys() & set(linear) or work > _MOST_WORK:
        return []
    terms = best.jacobian[:, [best.names.index(name) for name in linear]]
    sizes = np.linalg.norm(terms, axis=0) + 1e-300
    terms, fitted = terms / sizes, terms @ [values[name] for name in linear]
    # How each term changes with each other constant, and first the part that has no coefficient.
    trees = (
        with_constants(best.tree, {n: float(n == one) for n in linear}) for one in ("", *linear)
    )
    fixed, *slopes = (gradient(tree, best.observations.inputs)[1][:, others] for tree in trees)
    changes = np.nan_to_num(np.stack([each - fixed for each in slopes], axis=2) / sizes)
    changes /= np.abs(changes).max(axis=(0, 2), keepdims=True) + 1e-300
    idle = []
    for place, index in enumerate(others):
        unmoved = null_space(np.linalg.qr(changes[:, place], mode="r"), 1e-8)
        rise = np.square(
            fitted - terms @ unmoved @ np.linalg.lstsq(terms @ unmoved, fitted)[0]
        ).sum()
        n_idle = np.sum(np.abs(changes @ unmoved).max(axis=(0, 2), initial=0) < 1e-6)
        lost, noise = len(linear) - unmoved.shape[1] + n_idle, covariance.noise_of(index)
        limit = lost * fdtri(lost, min(covariance.degrees[index], 1e6), STORED_LEVEL) * noise**2
        if rise < limit and unmoved.shape[1] < len(linear) and not fixed[:, place].any():
            idle.append(best.names[index])
    return idle


class _Profile:
    def __init__(
        self, best: Fit, covariance: Covariance, scale: Stabiliser, bounds: Bounds
    ) -> None:
        self._best, self._covariance, self._scale, self._bounds = best, covariance, scale, bounds
        values = constants_of(best.tree)
        self.names, self._centres = list(values), np.array(list(values.values()))
        self._errors = np.linalg.norm(covariance.root, axis=1)
        self._units = np.linalg.norm(covariance.moves, axis=1)  # the errors, for noise of 1
        size = np.sqrt(np.mean(np.square(best.predictions * best.roots)))
        is_linear = scale.power == 1 and len(linear_constants(best.tree)) == len(values)
        self._is_straight = (is_linear and not bounds) or bool(
            (self._errors <= _NEARLY_EXACT * size * self._units).all()
        )
        self._skews = np.array([self._skew(index) for index in range(len(values))])
        # A log-normal estimate has the skew error / centre.
        self._is_log = self._skews * self._centres > self._errors / 2

    def estimate(self, index: int, refits: bool) -> Estimate | None:
        centre, error = float(self._centres[index]), float(self._errors[index])
        if self._covariance.is_loose[index] or not math.isfinite(error):
            return None
        least, most = self._bounds.get(self.names[index], (None, None))
        limits = (-math.inf if least is None else least, math.inf if most is None else most)
        degrees, skew = float(self._covariance.degrees[index]), self._skews[index]
        reach = student(degrees, STORED_LEVEL) * np.array([-1, 1])
        if self._is_straight or not (refits and error):
            with np.errstate(over="ignore"):
                ends = centre + error * (np.expm1(skew * reach) / skew if skew else reach)
            is_log_normal = abs(skew * centre - error) < error / 10
            if abs(skew * reach[1]) > _MOST_SKEW and not is_log_normal:
                ends = np.where(skew * reach > 0, np.inf * reach, centre + error * reach)
        else:
            ends = np.array([self._end(index, *side) for side in zip(reach, limits, strict=True)])
        low, high = ends.clip(*limits).tolist()
        reported = float(self._covariance.errors[index])
        return Estimate(centre, reported, degrees, min(low, centre), max(high, centre), *limits)

    def allowed_rise(self, index: int) -> float:
        """Return how far the deviance has risen at the ends of a constant's interval."""
        reach = student(self._covariance.degrees[index], STORED_LEVEL)
        return float((reach * self._covariance.noise_of(index)) ** 2)

    def _direction(self, index: int) -> Floats:
        """Return how all constants move along the profile of one, for one standard error of it."""
        moves, unit = self._covariance.moves, self._units[index]
        return moves @ (moves[index] / unit) * (self._errors[index] / unit)

    def _skew(self, index: int) -> float:
        """Return k: to second order, the profile is t at expm1(k t) / k errors."""
        if self._is_straight or self._covariance.is_loose[index] or not self._errors[index]:
            return 0.0
        best, scale, step = self._best, self._scale, _STEP * self._direction(index)
        with np.errstate(all="ignore"):
            sides = sum(
                scale.to(evaluate(with_constants(best.tree, values), best.observations.inputs))
                for moved in (self._centres + step, self._centres - step)
                for values in [dict(zip(self.names, moved, strict=True))]
            )
            bend = (sides - 2 * scale.to(best.predictions)) / _STEP**2
            bend *= best.roots / scale.slope(best.predictions)
            skew = -self._covariance.moves[index] @ (bend @ self._covariance.basis)
            skew /= self._errors[index]
        return float(skew) if np.isfinite(skew) else 0.0

    def _end(self, index: int, reach: float, limit: float) -> float:
        """Return the value at which the profile is `reach` standard errors high."""
        centre, side = self._centres[index], math.copysign(1, reach)
        step = reach * self._errors[index]
        if self._is_log[index]:
            growth = step / centre
            farthest = _LARGEST_LOG / abs(growth)
            if 0 < limit / centre < math.inf:
                farthest = min(farthest, math.log(limit / centre) / growth)
            rise = self._rise(index, reach, lambda share: centre * math.exp(growth * share))
            if (share := _crossing(rise, min(farthest, _FARTHEST))) is not None:
                return centre * math.exp(growth * share)
            if growth > 0 or limit / centre >= 0:
                return limit
        # Or else the constant may change its sign.
        rise = self._rise(index, reach, lambda share: centre + step * share)
        share = _crossing(rise, min(_FARTHEST, side * (limit - centre) / abs(step)))
        return limit if share is None else centre + step * share

    def _rise(
        self, index: int, reach: float, value_at: Callable[[float], float]
    ) -> Callable[[float], float]:
        """Return the profile, as the root of the deviance's rise over that wanted."""
        best, name = self._best, self.names[index]
        wanted = self.allowed_rise(index)
        bounds = {other: pair for other, pair in self._bounds.items() if other != name}
        is_log, centres = self._is_log, self._centres
        with np.errstate(all="ignore"):
            slope = reach * self._direction(index) / np.where(is_log, centres, 1)
        trace = {0.0: centres}  # the refitted constants at shares of the way that are inside

        def refit(start: Floats, value: float) -> Fit:
            values = zip(self.names, start.tolist(), strict=True)
            tree = substitute(
                best.tree, {n: Number(value) if n == name else Constant(n, v) for n, v in values}
            )
            present = constants_of(tree)
            limits = {other: pair for other, pair in bounds.items() if other in present}
            return fit(tree, best.observations, best.loss, bounds=limits, steps=50, tolerance=1e-7)

        def rise(share: float) -> float:
            last = max(known for known in trace if known <= share)
            with np.errstate(all="ignore"):
                move = slope * (share - last)
                start = np.where(is_log, trace[last] * np.exp(move), trace[last] + move)
            moved = refit(start, value_at(share))
            if moved.deviance - best.deviance > wanted * (1 + _TOLERANCE) ** 2:
                # A straight line may have left a curved valley.
                moved = min(moved, refit(trace[last], value_at(share)), key=lambda f: f.deviance)
            if (height := math.sqrt(max(moved.deviance - best.deviance, 0) / wanted)) < 1:
                found = constants_of(moved.tree)
                trace[share] = np.array([found.get(n, value_at(share)) for n in self.names])
            return height

        return rise


def _crossing(rise: Callable[[float], float], farthest: float) -> float | None:
    """Return where `rise`, which is 0 at 0 and about 1 at 1, reaches 1 before `farthest`."""
    if not farthest > 0:
        return None
    (near, low), (far, high), share = (0.0, 0.0), (math.inf, math.inf), min(1.0, farthest)
    for _ in range(_MOST_TRIALS):
        height = rise(share)
        gain = (height - low) / (share - near)
        if abs(height - 1) < _TOLERANCE and (far < math.inf or height - low > 10 * _TOLERANCE):
            return min(share + (1 - height) / gain if gain > 0 else share, far, farthest)
        if height < low - 5 * _TOLERANCE:  # over a ridge, to where terms have changed places
            far, high = share, math.inf
        elif height >= 1:
            far, high = share, height
        elif share >= farthest or (share > 1.5 * near > 0 and height - low < _TOLERANCE):
            return None
        else:
            near, low = share, height
        if far < math.inf:
            share = near + (far - near) * min(max((1 - low) / (high - low), 0.25), 0.9)
        else:
            share = near + (1 - low) / max(gain, 1e-9)
            share = min(max(share, 1.05 * near), 2 * near, farthest)
    return far if far < math.inf else None
