"""How often the intervals hold: ``python -m benchmarks.intervals [FOLDER]``."""

import argparse
from itertools import product
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from benchmarks.intervals import found, noises, predictions, stated
from benchmarks.machine import describe_machine
from pspunn.files import write_text
from pspunn.report.document import table_markdown


def main() -> None:
    """Measure stated formulas, or with a folder those that the search finds, and write a page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="of CSV tables, with the target last")
    parser.add_argument("--stated", type=int, default=250, help="samples of each stated formula")
    parser.add_argument("--noisy", type=int, default=120, help="samples of each curve and noise")
    parser.add_argument("--found", type=int, default=36, help="samples of each law to search")
    parser.add_argument("--curves", type=int, default=2, help="samples of each everyday curve")
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--out", type=Path, help="by default, a page in results/benchmarks")
    arguments = parser.parse_args()
    parts: list[tuple[Any, Any, Any]]
    if arguments.folder is None:
        name, title = "stated-intervals.md", "Intervals of a stated formula"
        samples = product(noises.NOISES, noises.ROWS, noises.CURVES, range(arguments.noisy))
        experiments = product(stated.CASES, range(arguments.stated))
        parts = [
            (stated.stated_table, stated.one_experiment, experiments),
            (noises.noise_table, noises.one_sample, samples),
        ]
    else:
        if not (paths := sorted(arguments.folder.glob("*.csv"))):
            parser.error(f"{arguments.folder} holds no CSV file")
        name, title = "intervals.md", "Intervals of a found formula"
        beyond = predictions.beyond_jobs(arguments.curves)
        parts = [
            (found.found_table, found.one_law, product(found.LAWS, range(arguments.found))),
            (predictions.real_table, predictions.one_table, zip(paths)),
            (predictions.beyond_table, predictions.one_beyond, beyond),
        ]
    page = [f"# {title}\n\nWritten by `python -m benchmarks.intervals` on {describe_machine()}.\n"]
    with Parallel(arguments.jobs) as parallel:
        for table, run, jobs in parts:
            page.append(table_markdown(table(parallel(delayed(run)(*job) for job in jobs))))
            print(page[-1], flush=True)
    write_text(arguments.out or Path("results/benchmarks", name), "\n".join(page))


if __name__ == "__main__":
    main()
