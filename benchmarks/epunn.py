"""Compare EPUNN with its authors' program in KEEL, and time it beside PSPUNN."""

import argparse
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.machine import describe_machine
from pspunn import EPUNNClassifier, PSPUNNClassifier
from pspunn.data.embedded import EMBEDDED, load_embedded

_FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
_MEASURES = ["training accuracy", "test accuracy", "units", "links", "CPU seconds"]

# One run of KEEL's NNEP with its defaults on these folds, on a 2 GHz Xeon.
_KEEL = {
    "iris": (99.0, 96.7, 3, 15, 16),
    "wine": (100.0, 96.6, 4, 29, 20),
    "new-thyroid": (100.0, 96.3, 4, 19, 21),
    "glass": (69.6, 64.5, 4, 38, 33),
    "heart-statlog": (89.8, 83.3, 4, 28, 22),
    "ionosphere": (98.3, 91.5, 4, 46, 34),
}


def _load(name: str, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    if name in EMBEDDED:
        return load_embedded(name)
    table = pd.read_csv(folder / f"{name}.csv")
    return table.iloc[:, :-1], table.iloc[:, -1]


def _cross_validate(estimator: type, X: pd.DataFrame, y: pd.Series, seed: int) -> pd.Series:
    rows = []
    for fold, (train, test) in enumerate(_FOLDS.split(X, y)):
        start = time.process_time()
        model = estimator(random_state=3 * seed + fold).fit(X.iloc[train], y.iloc[train])
        seconds = time.process_time() - start
        accuracies = [100 * model.score(X.iloc[part], y.iloc[part]) for part in (train, test)]
        rows.append([*accuracies, model.n_hidden_, model.n_weights_, seconds])
    return pd.DataFrame(rows, columns=_MEASURES).mean()


def main() -> None:
    """Print each method's means over the seeds, and how much its test accuracy varies."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.epunn", description=__doc__)
    parser.add_argument(
        "folder",
        type=Path,
        help="holds glass.csv, heart-statlog.csv and ionosphere.csv, with the class last",
    )
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # empty fits and far test rows count as they fall
    tables = {name: _load(name, options.folder) for name in _KEEL}
    estimators = {"EPUNN": EPUNNClassifier, "PSPUNN": PSPUNNClassifier}
    for estimator in estimators.values():
        estimator(random_state=0).fit(*tables["iris"])  # compiles or loads the kernel
    rows = {}
    for name, table in tables.items():
        rows[name, "KEEL"] = pd.Series(_KEEL[name], _MEASURES)
        for label, estimator in estimators.items():
            runs = pd.DataFrame(_cross_validate(estimator, *table, s) for s in range(options.seeds))
            rows[name, label] = runs.mean()
            rows[name, label]["test s.d."] = runs["test accuracy"].std()
    print(f"On {describe_machine()}:")
    print(pd.DataFrame(rows).T[[*_MEASURES, "test s.d."]].round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
