"""How often the intervals hold: ``python -m benchmarks.intervals FOLDER``."""

import argparse
from itertools import product
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.intervals import found, predictions, stated
from benchmarks.machine import describe_machine
from pspunn.files import write_text
from pspunn.report.document import table_markdown


def main() -> None:
    """Run the four measurements, and write their page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of real tables as CSV, with the target last")
    parser.add_argument("--stated", type=int, default=250, help="samples of each stated formula")
    parser.add_argument("--found", type=int, default=36, help="samples of each law to search")
    parser.add_argument("--curves", type=int, default=2, help="samples of each everyday curve")
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks/intervals.md"))
    arguments = parser.parse_args()
    if not (paths := sorted(arguments.folder.glob("*.csv"))):
        parser.error(f"{arguments.folder} holds no CSV file")
    parts = [
        (
            stated.stated_table,
            stated.one_experiment,
            product(stated.CASES, range(arguments.stated)),
        ),
        (found.found_table, found.one_law, product(found.LAWS, range(arguments.found))),
        (predictions.real_table, predictions.one_table, zip(paths)),
        (
            predictions.beyond_table,
            predictions.one_beyond,
            predictions.beyond_jobs(arguments.curves),
        ),
    ]
    page = [
        f"# Intervals\n\nWritten by `python -m benchmarks.intervals` on {describe_machine()}.\n"
    ]
    with Parallel(arguments.jobs) as parallel:
        for table, run, jobs in parts:
            page.append(table_markdown(table(parallel(delayed(run)(*job) for job in jobs))))
            print(page[-1], flush=True)
    write_text(arguments.out, "\n".join(page))


if __name__ == "__main__":
    main()
