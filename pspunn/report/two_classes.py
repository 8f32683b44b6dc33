"""How well probabilities tell two classes apart, and what a threshold on them would catch."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from pspunn.report.drawing import label
from pspunn.report.scores import Scorecard
from pspunn.report.style import PALETTE, new_figure

_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_MOST_BINS = 10
_FEWEST_ROWS_IN_A_BIN = 15


def sought_class(card: Scorecard) -> int:
    """Return the class that a threshold is meant to catch: the rarer, or else the second."""
    first, second = np.bincount(card.actual, card.weights, 2)
    return int(second <= first)


def thresholds_frame(card: Scorecard) -> pd.DataFrame:
    """Return, as display strings, what flagging the rows at or above each threshold would do."""
    k = sought_class(card)
    chances, is_sought = card.own[:, k], card.actual == k

    def share(part: np.ndarray, whole: np.ndarray) -> str:
        return f"{np.average(part[whole], weights=card.weights[whole]):.1%}" if whole.any() else "-"

    rows = []
    for threshold in _THRESHOLDS:
        flagged = chances >= threshold
        # Far under the class's own share, a threshold is of no use.
        if threshold == 0.5 or (threshold >= is_sought.mean() / 10 and 0 < flagged.mean() < 1):
            rows.append(
                {
                    "threshold": f"{threshold:g}",
                    "rows flagged": f"{flagged.sum():,}",
                    "caught": share(flagged, is_sought),
                    "false alarms": share(flagged, ~is_sought),
                    "precision": share(is_sought, flagged),
                }
            )
    return pd.DataFrame(rows)


def roc_figure(card: Scorecard) -> Figure:
    """Draw the share caught against the share of false alarms, for all but the trivial baseline."""
    k = sought_class(card)
    figure, ((axes,),) = new_figure(size=(5.2, 4.4))
    for colour, (name, chances) in zip(PALETTE, list(card.predictions.items())[:-1], strict=False):
        alarms, caught, _ = roc_curve(card.actual == k, chances[:, k], sample_weight=card.weights)
        axes.plot(alarms, caught, color=colour, label=name)
    axes.plot([0, 1], [0, 1], color="0.6", lw=1, ls="--")
    sought, other = (label(card.classes[each], 30, 1) for each in (k, 1 - k))
    axes.set(xlabel=f"Share of '{other}' flagged", ylabel=f"Share of '{sought}' caught")
    axes.set_title("ROC curve")
    axes.legend(frameon=False, loc="lower right")
    return figure


def calibration_bins(card: Scorecard) -> pd.DataFrame:
    """Return the mean `predicted` and `observed` share in bins of equal size, and its `error`."""
    k = sought_class(card)
    chances, is_sought = card.own[:, k], card.actual == k
    n_bins = min(max(len(chances) // _FEWEST_ROWS_IN_A_BIN, 2), _MOST_BINS)
    # By value, so that rows with one probability are never parted.
    bins = np.searchsorted(np.quantile(chances, np.arange(1, n_bins) / n_bins), chances)
    rows = []
    for inside in (bins == each for each in np.unique(bins)):
        weights = card.weights[inside] / card.weights[inside].sum()
        predicted, observed = weights @ chances[inside], weights @ is_sought[inside]
        error = np.sqrt(max(predicted * (1 - predicted), 0) * (weights @ weights))
        rows.append({"predicted": predicted, "observed": observed, "error": error})
    return pd.DataFrame(rows)


def calibration_figure(card: Scorecard) -> Figure:
    """Draw how often the sought class came true, against its predicted probability."""
    bins = calibration_bins(card)
    figure, ((axes,),) = new_figure(size=(5.2, 4.4))
    highest = max(bins["predicted"].max(), (bins["observed"] + 2 * bins["error"]).max())
    top = min(1.1 * highest, 1.02) or 1
    axes.plot([0, top], [0, top], color="0.6", lw=1, ls="--")
    axes.errorbar(
        bins["predicted"], bins["observed"], 2 * bins["error"], fmt="o-", color=PALETTE[0], ms=4
    )
    sought = label(card.classes[sought_class(card)], 30, 1)
    axes.set(xlabel=f"Predicted probability of '{sought}'", ylabel="Observed share")
    axes.set(title="Calibration", xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    return figure
