"""Measure the product-unit learner beside scikit-learn's models, FIGS and Operon."""

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy.datasets import all_folds, parse_arguments
from benchmarks.accuracy.report import draw, report
from benchmarks.accuracy.runs import AUTO, OURS, methods, run, run_law
from benchmarks.laws import LAWS
from pspunn.files import write_text
from pspunn.report.style import save_figure

_SEEDS = 3


def main() -> None:
    """Run every fit, and write the tables and the figure."""
    arguments = parse_arguments(
        __doc__, ("--keep-rivals", "take the rivals' fits from the last run's accuracy.csv")
    )
    parallel = Parallel(arguments.jobs, verbose=5)
    folds = list(all_folds(arguments.folders, arguments.task, _SEEDS))
    fits = [(method, fold) for fold in folds for method in methods(fold.task)]
    kept = pd.DataFrame()
    if arguments.keep_rivals:
        kept = pd.read_csv(arguments.out / "accuracy.csv")
        kept = kept[
            ~kept["method"].isin([OURS, AUTO]) & kept["dataset"].isin([f.dataset for f in folds])
        ]
        fits = [(method, fold) for method, fold in fits if method in (OURS, AUTO)]
    runs = pd.concat([pd.DataFrame(parallel(delayed(run)(*fit) for fit in fits)), kept])
    write_text(arguments.out / "accuracy.csv", runs.to_csv(index=False, float_format="%.6g"))
    laws = pd.DataFrame(
        parallel(delayed(run_law)(name, seed) for name in LAWS for seed in range(_SEEDS))
    )
    write_text(arguments.out / "laws.csv", laws.to_csv(index=False, float_format="%.3g"))
    save_figure(draw(runs), arguments.out / "accuracy.png")
    write_text(arguments.out / "accuracy.md", page := report(runs, laws))
    print(page)


if __name__ == "__main__":
    main()
