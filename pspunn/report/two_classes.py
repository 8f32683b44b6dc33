"""How well probabilities tell two classes apart, and what a threshold on them would catch."""

from decimal import ROUND_FLOOR, Context

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from pspunn.arrays import Booleans
from pspunn.report.drawing import label
from pspunn.report.scores import Scorecard
from pspunn.report.style import PALETTE, new_figure

_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_SHARES_TO_CATCH = (0.8, 0.9, 0.95)
_MOST_BINS = 10
_FEWEST_ROWS_IN_A_BIN = 15


def thresholds_frame(card: Scorecard, k: int) -> pd.DataFrame:
    """Return, as display strings, what flagging the rows at or above each threshold would do.

    The thresholds are round ones, and the highest that catch 80, 90 and 95% of class `k`.
    """
    chances, is_positive = card.own[:, k], card.actual == k

    def share(part: Booleans, whole: Booleans) -> str:
        return f"{np.average(part[whole], weights=card.weights[whole]):.1%}" if whole.any() else "-"

    # Far under the class's own share, a threshold is of no use.
    aims = {
        threshold: ""
        for threshold in _THRESHOLDS
        if threshold == 0.5
        or (threshold >= is_positive.mean() / 10 and chances.min() < threshold <= chances.max())
    }
    _, caught, cuts = roc_curve(
        is_positive, chances, sample_weight=card.weights, drop_intermediate=False
    )
    for aim in _SHARES_TO_CATCH:
        aims[_rounded_down(cuts[np.argmax(caught >= aim - 1e-12)])] = f"catch {aim:.0%}"
    rows = []
    for threshold, purpose in sorted(aims.items()):
        flagged = chances >= threshold
        rows.append(
            {
                "threshold": f"{threshold:g}",
                "chosen to": purpose,
                "rows flagged": f"{flagged.sum():,}",
                "caught": share(flagged, is_positive),
                "false alarms": share(flagged, ~is_positive),
                "precision": share(is_positive, flagged),
            }
        )
    return pd.DataFrame(rows)


def _rounded_down(threshold: float) -> float:
    """Keep three digits, so that the threshold as shown still catches as many."""
    return float(Context(3, ROUND_FLOOR).create_decimal(repr(float(threshold))))


def roc_figure(card: Scorecard, k: int) -> Figure:
    """Draw the share caught against the share of false alarms, for all but the trivial baseline."""
    figure, ((axes,),) = new_figure(size=(5.2, 4.4))
    for colour, (name, chances) in zip(PALETTE, list(card.predictions.items())[:-1], strict=False):
        alarms, caught, _ = roc_curve(card.actual == k, chances[:, k], sample_weight=card.weights)
        axes.plot(alarms, caught, color=colour, label=name)
    axes.plot([0, 1], [0, 1], color="0.6", lw=1, ls="--")
    positive, other = (label(card.classes[each], 30, 1) for each in (k, 1 - k))
    axes.set_xlabel(f"False alarms: share of '{other}' flagged")
    axes.set_ylabel(f"Sensitivity: share of '{positive}' caught")
    axes.set_title("ROC curve")
    axes.legend(frameon=False, loc="lower right")
    return figure


def calibration_bins(card: Scorecard, k: int) -> pd.DataFrame:
    """Return the mean `predicted` and `observed` share in bins of equal size, and its `error`."""
    chances, is_positive = card.own[:, k], card.actual == k
    n_bins = min(max(len(chances) // _FEWEST_ROWS_IN_A_BIN, 2), _MOST_BINS)
    # By mean rank, so that rows with one probability are never parted.
    bins = (pd.Series(chances).rank().to_numpy() - 0.5) * n_bins // len(chances)
    rows = []
    for inside in (bins == each for each in np.unique(bins)):
        weights = card.weights[inside] / card.weights[inside].sum()
        predicted, observed = weights @ chances[inside], weights @ is_positive[inside]
        error = np.sqrt(max(predicted * (1 - predicted), 0) * (weights @ weights))
        rows.append({"predicted": predicted, "observed": observed, "error": error})
    return pd.DataFrame(rows)


def calibration_figure(card: Scorecard, k: int) -> Figure:
    """Draw how often class `k` came true, against its predicted probability."""
    bins = calibration_bins(card, k)
    figure, ((axes,),) = new_figure(size=(5.2, 4.4))
    highest = max(bins["predicted"].max(), (bins["observed"] + 2 * bins["error"]).max())
    top = min(1.1 * highest, 1.02) or 1
    axes.plot([0, top], [0, top], color="0.6", lw=1, ls="--")
    axes.errorbar(
        bins["predicted"], bins["observed"], 2 * bins["error"], fmt="o", color=PALETTE[0], ms=4
    )
    positive = label(card.classes[k], 30, 1)
    axes.set(xlabel=f"Predicted probability of '{positive}'", ylabel="Observed share")
    axes.set(title="Calibration", xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    return figure
