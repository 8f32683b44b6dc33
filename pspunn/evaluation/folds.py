"""Cross-validation folds, for ``pspunn fit`` and for studies."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from pspunn.arrays import Integers

Fold = tuple[Integers, Integers]  # the training rows, and the test rows


def split(
    y: NDArray[Any],
    n_folds: int,
    seed: int,
    *,
    classify: bool,
    groups: NDArray[Any] | None = None,
) -> list[Fold]:
    """Return shuffled folds, stratified if there are classes, that never part a group.

    `n_folds` may not exceed the number of groups, or of rows if there are no groups.
    """
    group = np.arange(len(y)) if groups is None else _numbered(groups)
    strata = np.zeros(group.max() + 1, dtype=int)
    if classify:
        # A group counts as its rarest class, which most needs spreading over the folds.
        classes = _numbered(y)
        rarest_first = np.lexsort((classes, np.bincount(classes)[classes]))
        strata = classes[rarest_first][np.unique(group[rarest_first], return_index=True)[1]]
    stratify = classify and np.bincount(strata).max() >= n_folds
    splitter = (StratifiedKFold if stratify else KFold)(n_folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a rare class is reported once, with its data set
        held_out = [np.isin(group, test) for _, test in splitter.split(strata, strata)]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]


def forward_split(
    times: NDArray[Any], n_folds: int, groups: NDArray[Any] | None = None
) -> list[Fold]:
    """Return up to `n_folds` folds, each tested on rows later than all its training rows.

    The earliest rows are never tested. Rows of one time stay together, and a group is tested
    whole, in the fold of its first row.
    """
    order = np.unique(times, return_inverse=True)[1]
    starts = order
    if groups is not None:
        starts = pd.Series(order).groupby(_numbered(groups)).transform("min").to_numpy()
    distinct = np.unique(starts)
    if len(distinct) < 3:
        blocks = [distinct[1:]] if len(distinct) == 2 else []
    else:
        splitter = TimeSeriesSplit(min(n_folds, len(distinct) - 1))
        blocks = [distinct[test] for _, test in splitter.split(distinct)]
    return [
        (np.flatnonzero(order < block[0]), np.flatnonzero(np.isin(starts, block)))
        for block in blocks
    ]


def block_split(places: Integers, n_folds: int, memory: float) -> list[Fold]:
    """Test each of `n_folds` stretches of time by a fit that also leaves out the rows beside it."""
    n_rows = len(places)
    stretch, margin = places * n_folds // n_rows, min(memory, n_rows / n_folds / 2)
    folds = []
    for test in (np.flatnonzero(stretch == each) for each in np.unique(stretch)):
        start = places[test].min()
        is_far = (places < start - margin) | (places >= start + len(test) + margin)
        folds.append((np.flatnonzero(is_far), test))
    return folds


def _numbered(labels: NDArray[Any]) -> Integers:
    return pd.factorize(np.asarray(labels), use_na_sentinel=False)[0]
