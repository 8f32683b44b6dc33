"""The losses of a regression. A new one is one entry of `LOSSES`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pspunn.arrays import Booleans, Floats


@dataclass(frozen=True)
class Loss:
    """How errors are counted: by least squares on some scale, with weights from the prediction.

    Attributes
    ----------
    deviance : callable
        Each row's error, from its target and its prediction.
    transform : str
        The operator that gives the scale on which residuals are taken, if any.
    unit : float
        What values are divided by before `transform`.
    variance : callable or None
        In proportion to a residual's variance at a prediction. None if that is constant.
    accepts : callable
        Marks the targets that it can take. `needs` says the same in words.
    is_positive : bool
        Whether predictions must be above 0, so that effects are expected to multiply.
    is_share : bool
        Whether they must be below 1 too. A row's weight is then its number of trials.
    may_be_certain : bool
        Whether a prediction may be at such a limit, on a row whose target is.
    predicts : {"mean", "median"}
    measure : str
        The name of the mean deviance, or of its root if `variance` is None.
    """

    deviance: Callable[[Floats, Floats], Floats]
    transform: str = ""
    unit: float = 1.0
    variance: Callable[[Floats], Floats] | None = None
    accepts: Callable[[Floats], Booleans] = np.isfinite
    needs: str = ""
    is_positive: bool = False
    is_share: bool = False
    may_be_certain: bool = False
    predicts: str = "mean"
    measure: str = "mean deviance"


def _poisson_deviance(y: Floats, mean: Floats) -> Floats:
    return 2 * np.maximum(y * np.log(np.where(y > 0, y / mean, 1.0)) - y + mean, 0)


LOSSES: dict[str, Loss] = {
    "squared": Loss(lambda y, mean: (y - mean) ** 2, measure="root mean squared error"),
    "relative": Loss(
        lambda y, median: np.log(y / median) ** 2,
        transform="log",
        accepts=lambda y: y > 0,
        needs="above 0",
        is_positive=True,
        predicts="median",
        measure="root mean squared log ratio",
    ),
    "poisson": Loss(
        _poisson_deviance,
        variance=lambda mean: mean,
        accepts=lambda y: y >= 0,
        needs="at least 0",
        is_positive=True,
        measure="mean Poisson deviance",
    ),
    "binomial": Loss(
        lambda y, chance: _poisson_deviance(y, chance) + _poisson_deviance(1 - y, 1 - chance),
        variance=lambda chance: chance * (1 - chance),
        accepts=lambda y: (y >= 0) & (y <= 1),
        needs="from 0 to 1",
        is_positive=True,
        is_share=True,
        predicts="probability",
        measure="mean binomial deviance",
    ),
}


def searched_losses() -> list[str]:
    """Return the search's choices. To find a formula for a yes or a no is the classifier's job."""
    return ["auto", *(name for name, loss in LOSSES.items() if not loss.is_share)]
