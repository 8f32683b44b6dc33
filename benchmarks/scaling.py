"""Compare the learner with least squares on logarithms, on tables with a wide-ranging target."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

from benchmarks.accuracy.report import markdown_table, rounded
from benchmarks.accuracy.runs import Row, timed_fit, warm_up
from benchmarks.machine import describe_machine
from pspunn import ProductUnitRegressor
from pspunn.files import write_text


def _logarithms(X: pd.DataFrame) -> pd.DataFrame:
    """Return log x, or log(1 + x) where x reaches 0, or x where it is signed; text is one-hot."""
    logs = X.copy()
    for name, column in X.select_dtypes("number").items():
        low = column.min()
        logs[name] = np.log(column) if low > 0 else np.log1p(column) if low == 0 else column
    return pd.get_dummies(logs, dtype=float)


def run(path: Path, seed: int) -> Row:
    """Cross-validate both methods on one shuffle of a table, whose last column is the target."""
    warm_up()
    table = pd.read_csv(path)
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(float)
    logs, (ours, textbook, floors), fits = _logarithms(X), np.empty((3, len(y))), []
    for train, test in KFold(5, shuffle=True, random_state=seed).split(X):
        model = ProductUnitRegressor(random_state=seed)
        with warnings.catch_warnings(action="ignore"):
            seconds = timed_fit(model, X.iloc[train], y[train])
            ours[test] = model.predict(X.iloc[test])
        line = LinearRegression().fit(logs.iloc[train], np.log(y[train]))
        textbook[test], floors[test] = np.exp(line.predict(logs.iloc[test])), y[train].min() / 10
        size = model.front_["n_exponents"][model.front_["selected"]].item()
        fits.append(
            {
                "Relative loss (%)": 100 * (model.loss_ == "relative"),
                "Exponents": size,
                "Fit (CPU s)": seconds,
            }
        )
    scores = {
        name: 100 * r2_score(np.log(y), np.log(np.fmax(predictions, floors)))
        for name, predictions in (("Product units", ours), ("Log-log", textbook))
    }
    return {
        "Table": path.stem,
        "seed": seed,
        **scores,
        "Lead": scores["Product units"] - scores["Log-log"],
        "Not positive (%)": 100 * np.mean(~(ours > 0)),
        **pd.DataFrame(fits).mean(),
    }


def main() -> None:
    """Run every table of a folder, and write the page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="CSV files with a header and the target last")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    arguments = parser.parse_args()
    if not (paths := sorted(arguments.folder.glob("*.csv"))):
        parser.error(f"{arguments.folder} is not a folder of CSV files")
    jobs = (delayed(run)(path, seed) for path in paths for seed in (0, 1))
    means = (
        pd.DataFrame(Parallel(arguments.jobs)(jobs)).drop(columns="seed").groupby("Table").mean()
    )
    means.loc["Mean"] = means.mean()
    table = means.apply(lambda column: rounded(column, 2 if "CPU" in column.name else 1))
    page = (
        "# Tables with a wide-ranging target\n\n"
        f"Written by `python -m benchmarks.scaling` on: {describe_machine()}. The method is in "
        "docs/accuracy.md.\n\n" + markdown_table("R2 of the logarithm, x 100", table.reset_index())
    )
    write_text(arguments.out / "scaling.md", page)
    print(page)


if __name__ == "__main__":
    main()
