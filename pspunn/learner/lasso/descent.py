"""The step on the exponents: a quadratic plus an L1 penalty."""

import numpy as np

from pspunn.arrays import Floats
from pspunn.jit import compiled

_MOST_SWEEPS = 60


@compiled()
def descend(hessian: Floats, slope: Floats, point: Floats, signs: Floats, penalty: float) -> None:
    """Minimise a quadratic plus ``penalty * |point|`` by coordinate descent, in place.

    `hessian` is positive definite, and `slope` is the quadratic's gradient at `point`. An
    entry of `signs` that is not zero is the only sign that its coordinate may take.
    """
    total_gain = 0.0
    for _ in range(_MOST_SWEEPS):
        gain = 0.0
        for i in range(len(point)):
            curvature = hessian[i, i]
            aim = point[i] - slope[i] / curvature
            size = abs(aim) - penalty / curvature
            new = np.copysign(size, aim) if size > 0 and aim * signs[i] >= 0 else 0.0
            change = new - point[i]
            if change != 0:
                point[i] = new
                gain += curvature * change * change
                for j in range(len(point)):
                    slope[j] += change * hessian[i, j]
        total_gain += gain
        if gain <= 1e-4 * total_gain:
            break
