"""The one rule for what a column of text holds, in a file and in a data frame.

People type files, so there a rare word among numbers is a typing error, and ``Red`` is ``red``.
A frame comes from a program, which is taken at its word wherever that is plausible.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pspunn.arrays import Floats, Integers
from pspunn.text import match_key

MOST_NUMERIC_CATEGORIES = 10
_MOST_STRAY_WORDS = 20  # different ones
_STRAY_SHARE = 0.05


def holds_numbers(values: Floats, counts: Integers, *, in_file: bool) -> bool:
    """Tell numbers, perhaps with stray words, from categories of which some are numerals.

    `values` has each different cell as a number, or NaN for a word, and `counts` its rows.
    """
    is_word = np.isnan(values)
    numbers, n_words, n_strays = values[~is_word], is_word.sum(), counts[is_word].sum()
    if not len(numbers) or not n_words:
        return bool(len(numbers))
    share = n_strays / counts.sum()
    if not in_file:
        return bool(share < 0.5 and len(numbers) > MOST_NUMERIC_CATEGORIES)
    if n_words > _MOST_STRAY_WORDS:
        return bool(share <= 2 * _STRAY_SHARE)
    if len(numbers) > MOST_NUMERIC_CATEGORIES:
        return bool(len(numbers) > n_words)
    is_rare = share <= _STRAY_SHARE or n_strays == 1
    return bool(share < 0.5 and (is_rare or (numbers != numbers.round()).any()))


def category_labels(texts: Sequence[str], counts: Integers, *, in_file: bool) -> list[str]:
    """Return each text's category. In a file, that is its most frequent spelling."""
    keys = [match_key(text) if in_file else text for text in texts]
    usual = {keys[i]: texts[i] for i in np.argsort(-counts, kind="stable")[::-1]}
    return [usual[key] for key in keys]


def as_pandas(table: Any) -> Any:
    """Turn a polars, Arrow or other frame into pandas', with its types. Leave all else alone."""
    if isinstance(table, pd.DataFrame | np.ndarray | list | tuple):
        return table
    import narwhals

    frame = narwhals.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        return table
    columns = {}
    for name, kind in frame.schema.items():  # narwhals' own to_pandas would need pyarrow
        if kind in (narwhals.Categorical, narwhals.Enum):
            columns[name] = pd.Series(frame[name].to_list(), dtype="category")
        elif kind in (narwhals.Int128, narwhals.UInt128):  # which NumPy lacks
            columns[name] = pd.Series(frame[name].to_list(), dtype=float)
        elif kind.is_float() or kind.is_integer() or kind == narwhals.Duration:
            columns[name] = pd.Series(frame[name].to_numpy())
        else:
            columns[name] = pd.Series(frame[name].to_list())
    return pd.DataFrame(columns, copy=False)
