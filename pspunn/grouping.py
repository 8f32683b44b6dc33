"""Rows that belong together, and so must be left out together when an error is estimated."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# A number column that an experimenter sets has at most this many values.
_MOST_SETTINGS = 12
# With no more distinct rows than this, leaving one out leaves too little to learn from.
_FEW_DISTINCT_ROWS = 8


def repeated_rows(X: pd.DataFrame, y: Any) -> NDArray[np.intp] | None:
    """Return a group for each row, shared by rows with equal inputs.

    The result is None if no row repeats, or if the repeats are those of a designed experiment.
    There, new rows will have the same inputs, and each repeat is evidence of its own.
    """
    groups = np.zeros(len(X), np.intp)
    settings = []
    for _, column in X.items():
        try:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
        except TypeError:  # a cell such as a dict, which the encoding refuses by name
            return None
        groups = pd.factorize(groups * len(distinct) + codes)[0]
        if groups.max() + 1 == len(X):
            return None
        if pd.api.types.is_numeric_dtype(column) and len(distinct) > 2:
            settings.append(len(distinct))
    n_distinct = groups.max() + 1
    # In a design, the settings of one column recur beside other settings of the rest.
    is_grid = max(settings, default=0) <= _MOST_SETTINGS and (
        len(settings) <= 1 or max(settings) < n_distinct
    )
    outcomes = pd.factorize(np.asarray(y))[0]
    are_copies = len(pd.unique(groups * (outcomes.max() + 1) + outcomes)) == n_distinct
    is_design = is_grid and (not are_copies or not settings or n_distinct <= _FEW_DISTINCT_ROWS)
    return None if is_design or n_distinct == 1 else groups


def joined(first: Any, second: Any) -> NDArray[np.intp] | None:
    """Return groups that keep together whatever either grouping does. Each may be None."""
    given = [pd.factorize(np.asarray(each))[0] for each in (first, second) if each is not None]
    if len(given) < 2:
        return given[0] if given else None
    from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

    size = given[0].max() + given[1].max() + 2
    ends = given[0], given[1] + given[0].max() + 1
    links = coo_array((np.ones(len(ends[0])), ends), shape=(size, size))
    return pd.factorize(csgraph.connected_components(links, directed=False)[1][given[0]])[0]
