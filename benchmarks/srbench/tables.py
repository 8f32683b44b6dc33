"""The black-box track: test R2 on tables with no known formula."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import sympy
from sklearn.model_selection import train_test_split

from benchmarks.accuracy.datasets import REGRESSION, Fold
from benchmarks.accuracy.runs import OPERON, Row, run, score, timed_fit, warm_up
from pspunn import ProductUnitRegressor

_SEEDS = (23654, 15795, 860, 5390, 16850, 29910, 4426, 21962, 14423, 28020)
_MOST_ROWS_FOR_ALL_SEEDS = 1_000
FRIEDMAN, GENERAL = "Friedman", "general"


def kind_of(dataset: str) -> str:
    """Tell Friedman's synthetic sets from the others."""
    return FRIEDMAN if "fri_c" in dataset else GENERAL


def splits(folder: Path) -> Iterator[Fold]:
    """Yield SRBench's splits of each table: ten of a small one, fewer of the others."""
    for path in sorted(folder.glob("*.csv.gz")):
        table, name = pd.read_csv(path), path.name.removesuffix(".csv.gz")
        is_small = len(table) <= _MOST_ROWS_FOR_ALL_SEEDS
        count = 3 if kind_of(name) == FRIEDMAN else len(_SEEDS) if is_small else 1
        for number, seed in enumerate(_SEEDS[:count]):
            X, X_test, y, y_test = train_test_split(
                table.iloc[:, :-1],
                table.iloc[:, -1].to_numpy(float),
                train_size=0.75,
                random_state=seed,
            )
            yield Fold(REGRESSION, name, seed, number, X, y, X_test, y_test)


def run_split(method: str, fold: Fold) -> Row:
    """Fit the learner or Operon to one split. The size is the number of nodes in the expression."""
    key = {"dataset": fold.dataset, "method": method, "seed": fold.seed}
    if method == OPERON:
        row = run(OPERON, fold)
        r2 = row.get("score", -100) / 100
        return {**key, "r2": r2, "size": row.get("size"), "seconds": row.get("seconds")}
    warm_up()
    model = ProductUnitRegressor(loss="squared", random_state=fold.seed)
    with warnings.catch_warnings(action="ignore"):
        seconds = timed_fit(model, fold.X_train, fold.y_train)
        r2 = score(fold, model.predict(fold.X_test)) / 100
    size = sum(1 for _ in sympy.preorder_traversal(model.to_sympy()))
    return {**key, "r2": r2, "size": size, "seconds": seconds}
