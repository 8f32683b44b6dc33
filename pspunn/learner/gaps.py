"""Rows that lack a value which the target depends on.

A gap counts as the median, so such a row is far off the curve through no fault of its target.
A few of them would decide the formula, as outliers do.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pspunn.arrays import Floats
from pspunn.errors import Message, Row
from pspunn.formula.losses import LOSSES
from pspunn.learner import tuning
from pspunn.learner.selection import Candidate
from pspunn.model.encoding import Encoding
from pspunn.text import counted, listed

_STANDARD_ERRORS = 3.0  # gaps that fall at random pass this in three tables of a thousand


def vital_columns(
    best: Candidate, encoding: Encoding, values: Sequence[Floats], target: Floats, among: list[int]
) -> list[int]:
    """Return those of the columns `among` in which a gap leaves a row almost worthless.

    That is so if the model errs several times as much without the column, unless the gaps say
    something themselves, as they do where only high values go unrecorded.
    """
    is_mark = [source.kind == "gap" for source in encoding.inputs]

    def residuals(without: int | None) -> Floats:
        inputs = encoding.expand([v * np.nan if i == without else v for i, v in enumerate(values)])
        inputs[:, is_mark] = 0
        predictions = best.formula.outputs(inputs)[:, 0]
        sizes = np.sqrt(LOSSES[best.loss].deviance(target, predictions))
        return np.nan_to_num(sizes * np.sign(target - predictions))

    is_whole = ~np.isnan([values[column] for column in among]).any(axis=0)
    if is_whole.sum() <= tuning.FEWEST_ROWS:
        return []
    usual, vital = np.median(np.abs(residuals(None)[is_whole])), []
    for column in among:
        errors = residuals(column)
        blanked, own = np.sort(errors[is_whole]), errors[np.isnan(values[column])]
        # Mann and Whitney's test.
        ranks = (np.searchsorted(blanked, own) + np.searchsorted(blanked, own, "right")) / 2
        variance = len(own) * len(blanked) * (len(own) + len(blanked) + 1) / 12
        is_random = np.sum(ranks - len(blanked) / 2) ** 2 <= _STANDARD_ERRORS**2 * variance
        if is_random and np.median(np.abs(blanked)) > tuning.OUTLIER_LEAD * usual:
            vital.append(column)
    return vital


def gap_warning(rows: Sequence[int], names: Sequence[str], index: pd.Index) -> Warning:
    """Say that the rows at these positions were not fitted, for a gap in one of these columns."""
    lead = f"The fit left out {counted(len(rows), 'row')} with a gap in {listed(names)}, such as "
    return UserWarning(Message(lead, Row(rows[0], index[rows[0]]), "."))
