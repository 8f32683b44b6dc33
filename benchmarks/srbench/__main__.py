"""Run both tracks of SRBench, and write their tables and the plot of accuracy against size."""

import argparse
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy.runs import OPERON, OURS, missing_methods
from benchmarks.srbench.equations import read_equations, run_equation
from benchmarks.srbench.report import draw, report
from benchmarks.srbench.tables import run_split, splits
from pspunn.files import write_text
from pspunn.report.style import save_figure

# The noise, and whether the learner is given the units.
_CONDITIONS = ((0.01, False), (0.1, False), (0.01, True))
_MOST_ROWS_FOR_OPERON = 1_000  # on 10,000 it takes minutes a fit


def main() -> None:
    """Run every fit, and write the results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the folders equations and srbench")
    parser.add_argument("--jobs", type=int, default=2, help="worker processes, of one thread each")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    parser.add_argument(
        "--track", choices=["tables", "equations"], help="keep the other's last run"
    )
    parser.add_argument("--keep-rivals", action="store_true", help="keep Operon's last run")
    arguments = parser.parse_args()
    for needed in ("equations/feynman.csv", "equations/feynman-units.csv", "srbench/published.csv"):
        if not (arguments.folder / needed).is_file():
            parser.error(f"{arguments.folder} has no {needed}")
    parallel, out = Parallel(arguments.jobs, verbose=5), arguments.out
    out.mkdir(parents=True, exist_ok=True)

    if arguments.track != "equations":
        folds = list(splits(arguments.folder / "srbench"))
        fits, kept = [(OURS, fold) for fold in folds], pd.DataFrame()
        if arguments.keep_rivals:
            kept = pd.read_csv(out / "srbench.csv").query("method != @OURS")
        elif OPERON not in missing_methods():
            small = (fold for fold in folds if len(fold.y_train) <= _MOST_ROWS_FOR_OPERON)
            fits += [(OPERON, fold) for fold in small if not fold.number]
        tables = pd.concat([pd.DataFrame(parallel(delayed(run_split)(*fit) for fit in fits)), kept])
        write_text(out / "srbench.csv", tables.to_csv(index=False, float_format="%.6g"))
    if arguments.track != "tables":
        equations = read_equations(arguments.folder / "equations")
        jobs = (delayed(run_equation)(each, *given) for given in _CONDITIONS for each in equations)
        formulas = pd.DataFrame(parallel(jobs))
        write_text(out / "feynman.csv", formulas.to_csv(index=False, float_format="%.6g"))

    tables, formulas = (pd.read_csv(out / name) for name in ("srbench.csv", "feynman.csv"))
    published = pd.read_csv(arguments.folder / "srbench/published.csv")
    save_figure(draw(tables, published), out / "srbench.png")
    write_text(out / "srbench.md", page := report(formulas, tables, published))
    print(page)


if __name__ == "__main__":
    main()
