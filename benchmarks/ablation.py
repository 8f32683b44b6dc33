"""Take each mechanism out of the lasso path in turn, and measure what the model loses."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy.datasets import REGRESSION, Fold, all_folds, parse_arguments
from benchmarks.accuracy.report import by_dataset, markdown_table, rounded
from benchmarks.accuracy.runs import Row, score, timed_fit, warm_up
from benchmarks.machine import describe_machine
from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.files import write_text
from pspunn.learner import tuning
from pspunn.learner.formula_proposer import FormulaProposer
from pspunn.learner.lasso import path, units
from pspunn.learner.network_proposer import NetworkProposer

_MOST_ROWS = 400
_SEED = 7  # of the folds: not one that the accuracy benchmark scores


def _only_with_hinges(followed: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, has_factors: followed(self, True) if has_factors else ()


SHIPPED = "As shipped"
VARIANTS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    SHIPPED: nullcontext,
    "No hinges": lambda: patch.object(tuning, "KNOTS", 0),
    "No second path of plain powers": lambda: patch.object(
        NetworkProposer, "_followed", _only_with_hinges(NetworkProposer._followed)
    ),
    "No adaptive penalty": lambda: patch.object(path, "_relevance", lambda *_: 1.0),
    "No pruning": lambda: patch.object(path.Stage, "smaller", lambda *_: ()),
    "New units not ranked": lambda: patch.object(
        units.UnitScore, "__call__", lambda _, pool: np.zeros(len(pool))
    ),
}
_FOR_NUMBERS_ONLY = ("No adaptive penalty",)


def run(variant: str, fold: Fold) -> Row:
    """Fit one fold with one variant, and without the search over trees."""
    warm_up()
    rows = np.random.default_rng(fold.number).permutation(len(fold.y_train))[:_MOST_ROWS]
    fold = replace(fold, X_train=fold.X_train.iloc[rows], y_train=fold.y_train[rows])
    model: Any = ProductUnitClassifier(random_state=fold.number)
    if fold.task == REGRESSION:
        model = ProductUnitRegressor(loss="squared", random_state=fold.number)
    with (
        patch.object(FormulaProposer, "_searches", []),
        VARIANTS[variant](),
        warnings.catch_warnings(action="ignore"),
    ):
        seconds = timed_fit(model, fold.X_train, fold.y_train)
        result = score(fold, model.predict(fold.X_test))
    size = model.front_["n_exponents"][model.front_["selected"]].item()
    measures = {"score": result, "exponents": size, "seconds": seconds}
    return {**fold.key, "task": fold.task, "method": variant, **measures}


def _summary(runs: pd.DataFrame) -> pd.DataFrame:
    scores = by_dataset(runs, "score")
    changes = scores.sub(scores[SHIPPED], axis=0)
    return pd.DataFrame(
        {
            "Mean score": scores.mean(),
            "Change": changes.mean(),
            "Its standard error": changes.sem(),
            "Median exponents": by_dataset(runs, "exponents").median(),
            "Mean CPU s": by_dataset(runs, "seconds").mean(),
        }
    )


def _report(runs: pd.DataFrame) -> str:
    parts = [
        "# Ablation of the lasso path\n",
        f"Written by `python -m benchmarks.ablation` on: {describe_machine()}. Scores are accuracy "
        f"or R2, times 100, from at most {_MOST_ROWS:,} training rows. The method is in "
        "docs/accuracy.md. Every fit is in [ablation.csv](ablation.csv).\n",
    ]
    for task, fits in runs.groupby("task"):
        summary = _summary(fits).apply(rounded, decimals=2).reset_index(names="Variant")
        title = f"Over {fits['dataset'].nunique()} {task} sets"
        parts.append(markdown_table(title, summary))
    return "\n".join(parts)


def main() -> None:
    """Run every variant on every fold, and write the tables."""
    arguments = parse_arguments(__doc__)
    jobs = (
        delayed(run)(variant, fold)
        for fold in all_folds(arguments.folders, arguments.task, 1, _SEED)
        for variant in VARIANTS
        if fold.task == REGRESSION or variant not in _FOR_NUMBERS_ONLY
    )
    runs = pd.DataFrame(Parallel(arguments.jobs, verbose=5)(jobs))
    write_text(arguments.out / "ablation.csv", runs.to_csv(index=False, float_format="%.6g"))
    write_text(arguments.out / "ablation.md", page := _report(runs))
    print(page)


if __name__ == "__main__":
    main()
