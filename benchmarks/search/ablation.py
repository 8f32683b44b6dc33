"""Take each mechanism out of the search over formulas in turn, and count what it then misses."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy.report import markdown_table
from benchmarks.accuracy.runs import Row
from benchmarks.machine import describe_machine
from benchmarks.search.report import TITLES
from benchmarks.search.runs import run_ours
from benchmarks.search.tracks import EVERYDAY, NIST, SRSD, problems
from benchmarks.srbench.equations import read_equations, run_equation
from pspunn.files import write_text
from pspunn.learner.formulas import regressions, search
from pspunn.learner.formulas.behaviour import Behaviour
from pspunn.learner.formulas.moves import Scan
from pspunn.learner.search import Search

_SEED = 3  # of the noisy rows: not one that the benchmarks score
_FEYNMAN = "Feynman at 1%"


def _without(owner: object, name: str) -> Callable[[], AbstractContextManager[Any]]:
    return lambda: patch.object(owner, name, lambda *_: ())


SHIPPED = "As shipped"
VARIANTS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    SHIPPED: nullcontext,
    "No shapes as starts": _without(search._Stage, "_begin_with_shapes"),
    "No polynomials as starts": _without(regressions, "polynomials"),
    "No sums and ratios as starts": _without(regressions, "sums"),
    "No other functions of a group": _without(regressions, "corrections"),
    "No turn for the plain power law": _without(search._Stage, "_correct"),
    "No shapes as moves": _without(Scan, "_shapes"),
    "No functions as factors": _without(Scan, "_functions"),
    "No waves": _without(Scan, "_waves"),
    "No broken powers": _without(Scan, "_breaks"),
    "No cuts": _without(search, "cuts"),
    "Only the best is extended": lambda: patch.object(
        search._Stage, "_yield", lambda _, noise, length, complexity: -length
    ),
    "No price on behaviour": lambda: patch.object(Behaviour, "cost", lambda *_: 0.0),
    "No rounding": lambda: patch("pspunn.learner.formulas.pool.rounded", lambda _, each: each),
}


def cases(folder: Path) -> Iterator[tuple[str, str, Callable[[], Row]]]:
    """Yield each problem's track and name, and what fits it."""
    for track, step in ((EVERYDAY, 1), (NIST, 1), (SRSD, 4)):
        for problem in problems(track, folder, _SEED + 1)[::step]:
            if track != EVERYDAY or problem.seed == _SEED:
                yield TITLES[track], problem.name, partial(run_ours, problem)
    for equation in read_equations(folder / "equations")[::6]:
        yield _FEYNMAN, equation.name, partial(run_equation, equation, 0.01, False, _SEED)


def run(variant: str, track: str, name: str, fit: Callable[[], Row]) -> Row:
    """Fit one problem with one variant, and without the lasso path."""
    with VARIANTS[variant](), patch.object(Search, "_is_final", lambda *_: True):
        row = fit()
    key = {"variant": variant, "track": track, "problem": name}
    return key | {"solved": bool(row["solved"]), "seconds": row["seconds"]}


def report(runs: pd.DataFrame) -> str:
    """Return the page."""
    counts = runs[runs["variant"] == SHIPPED].groupby("track").size()
    table = runs.pivot_table("solved", "variant", "track", "sum", sort=False)
    table.columns = [f"{track}, of {counts[track]}" for track in table]
    seconds = runs.groupby("variant")["seconds"].sum()
    table["CPU time, over the shipped"] = (seconds / seconds[SHIPPED]).round(2)
    return "\n".join(
        [
            "# Ablation of the search over formulas\n",
            f"Written by `python -m benchmarks.search.ablation DATA` on: {describe_machine()}. The "
            "method is in docs/accuracy.md. Every fit is in "
            "[search-ablation.csv](search-ablation.csv).\n",
            markdown_table("Problems solved", table.reset_index(names="Variant")),
        ]
    )


def main() -> None:
    """Run every variant on every problem, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds nist and equations")
    parser.add_argument("--jobs", type=int, default=2, help="worker processes, of one thread each")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    arguments = parser.parse_args()
    jobs = (delayed(run)(each, *case) for case in cases(arguments.folder) for each in VARIANTS)
    runs = pd.DataFrame(Parallel(arguments.jobs, verbose=5)(jobs))
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_text(arguments.out / "search-ablation.csv", runs.to_csv(index=False, float_format="%.4g"))
    write_text(arguments.out / "search-ablation.md", page := report(runs))
    print(page)


if __name__ == "__main__":
    main()
