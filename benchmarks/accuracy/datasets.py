"""The data sets of a benchmark, and their folds."""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from pspunn.data.embedded import EMBEDDED, load_embedded

PAPER = "paper"
CLASSIFICATION, REGRESSION = "classification", "regression"

# By the stem of the file's name.
UCI_IDS = {
    "airfoil": 291,
    "auto-mpg": 9,
    "balance-scale": 12,
    "banknote": 267,
    "concrete": 165,
    "ecoli": 39,
    "german-credit": 144,
    "glass": 42,
    "heart-statlog": 145,
    "ionosphere": 52,
    "mammographic-mass": 161,
    "satimage": 146,
    "segment": 147,
    "vehicle": 149,
    "wdbc": 17,
    "yacht": 243,
} | {name: record.uci_id for name, record in EMBEDDED.items()}


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of a data set. `panel` is "paper", "classification" or "regression"."""

    panel: str
    dataset: str
    seed: int
    number: int
    X_train: pd.DataFrame
    y_train: Any
    X_test: pd.DataFrame
    y_test: Any

    @property
    def task(self) -> str:
        """Classification or regression."""
        return REGRESSION if self.panel == REGRESSION else CLASSIFICATION

    @property
    def key(self) -> dict[str, Any]:
        """The columns that identify it in a table of runs."""
        return {
            "panel": self.panel,
            "dataset": self.dataset,
            "seed": self.seed,
            "fold": self.number,
        }


def parse_arguments(description: str | None, *flags: tuple[str, str]) -> argparse.Namespace:
    """Read the command line that the accuracy benchmark and the ablation share, and `flags`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        metavar="FOLDER",
        help="CSV files with a header and the target last; the paper's sets are always run",
    )
    parser.add_argument(
        "--task",
        choices=[CLASSIFICATION, REGRESSION],
        help="by default, regression if the folder's name holds that word",
    )
    parser.add_argument("--jobs", type=int, default=2, help="worker processes, of one thread each")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    for flag, meaning in flags:
        parser.add_argument(flag, action="store_true", help=meaning)
    arguments = parser.parse_args()
    stems = list(EMBEDDED)
    for folder in arguments.folders:
        if not (files := list(folder.glob("*.csv"))):
            parser.error(f"{folder} is not a folder of CSV files")
        stems += [file.stem for file in files]
    if repeated := [stem for stem in stems if stems.count(stem) > 1]:
        parser.error(f"two data sets are named {repeated[0]}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    return arguments


def all_folds(
    folders: Sequence[Path], task: str | None, paper_seeds: int, first_seed: int = 0
) -> Iterator[Fold]:
    """Yield three folds of each data set for each seed. Only the paper's sets have several."""
    for name in EMBEDDED:
        for seed in range(first_seed, first_seed + paper_seeds):
            yield from _folds(PAPER, name, *load_embedded(name), seed)
    for folder in folders:
        named = REGRESSION if REGRESSION in folder.resolve().name.lower() else CLASSIFICATION
        for path in sorted(folder.glob("*.csv")):
            table = pd.read_csv(path, keep_default_na=False, na_values=["", "?", "NA", "NaN"])
            yield from _folds(
                task or named, path.stem, table.iloc[:, :-1], table.iloc[:, -1], first_seed
            )


def _folds(panel: str, name: str, X: pd.DataFrame, y: pd.Series, seed: int) -> Iterator[Fold]:
    splitter = KFold if panel == REGRESSION else StratifiedKFold
    target = y.to_numpy(float) if panel == REGRESSION else pd.factorize(y, sort=True)[0]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a class of two rows
        splits = list(splitter(3, shuffle=True, random_state=seed).split(X, target))
    for number, (train, test) in enumerate(splits):
        yield Fold(
            panel, name, seed, number, X.iloc[train], target[train], X.iloc[test], target[test]
        )
