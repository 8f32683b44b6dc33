"""The time to read a clean CSV file of a million rows, beside ``pandas.read_csv``.

Run ``python -m benchmarks.reading``. It writes results/benchmarks/reading.md.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.machine import describe_machine
from pspunn.data.training import load_training_table
from pspunn.files import write_text

_REPORT = Path(__file__).resolve().parents[1] / "results" / "benchmarks" / "reading.md"
_REPEATS = 3


def _tables(n_rows: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any], dict[str, Any]]]:
    """Yield each table's description, its columns, and how pandas writes and reads it."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.uniform(1, 100, (n_rows, 10))).add_prefix("x")
    short = numbers.round(3)
    yield "10 columns of 3 decimals", short, {}, {}
    yield "10 columns in full precision", numbers, {}, {}
    yield "The first, with three numbered classes", short.assign(y=np.arange(n_rows) % 3), {}, {}
    yield "The first, with spaces between cells", short, {"sep": " "}, {"sep": r"\s+"}
    mixed = short.iloc[:, :6].assign(
        count=rng.integers(0, 500, n_rows),
        colour=rng.choice(["red", "green", "dark blue"], n_rows),
        y=short["x9"],
    )
    yield "Numbers and text", mixed, {}, {}
    yield "Numbers and quoted text", mixed, {"quoting": csv.QUOTE_NONNUMERIC}, {}
    times = pd.date_range("2024-01-01", periods=n_rows, freq="min")
    labels = pd.DataFrame({"id": [f"S{i}" for i in range(n_rows)], "when": times})
    yield "Numbers and text, with IDs and times", labels.join(mixed), {}, {}
    yield "Dates as the only input", labels[["when"]].join(mixed["y"]), {}, {"parse_dates": [0]}


def _report(n_rows: int, path: Path) -> str:
    lines = [
        f"# Reading\n\nWritten by `python -m benchmarks.reading` on {describe_machine()}.\n",
        f"CSV files of {n_rows:,} rows. pspunn's time covers all that `fit` does before it fits: "
        "finding the table, typing and checking each column, and choosing the task. Each time is "
        f"the least CPU time of {_REPEATS} runs, taken in turns in one process. pandas is told of "
        "spaces between cells, and of the dates where they are the input.\n",
        "| Table | MB | `pandas.read_csv`, s | pspunn, s | Ratio |\n|---|--:|--:|--:|--:|",
    ]
    for description, table, writing, reading in _tables(n_rows):
        table.to_csv(path, index=False, **writing)
        readers = partial(pd.read_csv, path, **reading), partial(load_training_table, path, "last")
        seconds = np.empty((_REPEATS, len(readers)))
        for repeat, reader in np.ndindex(seconds.shape):
            start = time.process_time()
            readers[reader]()
            seconds[repeat, reader] = time.process_time() - start
        baseline, ours = seconds.min(axis=0)
        size = path.stat().st_size / 1e6
        lines.append(
            f"| {description} | {size:.0f} | {baseline:.2f} | {ours:.2f} | {ours / baseline:.1f} |"
        )
    return "\n".join(lines) + "\n"


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="another number of rows; print, and keep nothing")
    n_rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        report = _report(n_rows or 1_000_000, Path(folder, "table.csv"))
    print(report)
    if not n_rows:
        write_text(_REPORT, report)


if __name__ == "__main__":
    main()
