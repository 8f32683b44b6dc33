"""Fahlman's quickprop, and the rule by which a phase of it stalls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Floats

GROWTH_LIMIT = 2.0  # mu


@dataclass(frozen=True)
class Phase:
    """Ends after `max_epochs`, or once the value stays within `threshold` for `patience` epochs."""

    epsilon: float
    decay: float
    threshold: float
    patience: int
    max_epochs: int


def quickprop_step(slope: Floats, last_slope: Floats, last_step: Floats, epsilon: float) -> Floats:
    """Return each weight's step to the lowest point of a parabola through its last two slopes."""
    direction = np.sign(last_step)
    shrink = GROWTH_LIMIT / (1 + GROWTH_LIMIT)
    too_far = direction * slope <= direction * shrink * last_slope
    change = last_slope - slope
    to_vertex = np.divide(slope, change, out=np.zeros_like(slope), where=~too_far & (change != 0))
    step = last_step * np.where(too_far, GROWTH_LIMIT, to_vertex)
    still_downhill = (direction * slope < 0) | (direction == 0)
    return step - np.where(still_downhill, epsilon * slope, 0)


def descend(
    measure: Callable[[Floats], tuple[float, Floats]], weights: Floats, phase: Phase
) -> Floats:
    """Run one phase. `measure` returns the value to watch and the slope to descend."""
    step = last_slope = np.zeros_like(weights)
    reference, quiet_epochs = np.nan, 0
    for _ in range(phase.max_epochs):
        value, slope = measure(weights)
        slope = slope + phase.decay * weights
        step = quickprop_step(slope, last_slope, step, phase.epsilon)
        weights, last_slope = weights + step, slope
        if abs(value - reference) <= phase.threshold * reference:
            quiet_epochs += 1
            if quiet_epochs >= phase.patience:
                break
        else:
            reference, quiet_epochs = value, 0
    return weights
