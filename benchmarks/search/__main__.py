"""Run the learner, or its rivals, on the search's tracks. Other stored results are kept."""

import argparse
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.search.report import report
from benchmarks.search.rivals import RIVALS
from benchmarks.search.runs import OURS, run_against, run_ours
from benchmarks.search.tracks import EVERYDAY, NEEDS, SRSD, TRACKS, problems
from pspunn.files import write_text

_RUN = ["track", "method", "multiple"]
_COLUMNS = [*_RUN, "problem", "group", "seed", "solved", "miss", "on_front", "budget", "seconds"]


def store(path: Path, new: pd.DataFrame) -> pd.DataFrame:
    """Put a run in place of any stored one of that track, method and budget. Return all."""
    if path.exists():
        old = pd.read_csv(path)
        new = pd.concat([old[(old[_RUN] != new[_RUN].iloc[0]).any(axis=1)], new])
    fits = new.reindex(columns=[*_COLUMNS, "formula"]).sort_values(_RUN, kind="stable")
    write_text(path, fits.to_csv(index=False, float_format="%.4g"))
    return pd.read_csv(path)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds curves, jobs, nist and equations")
    parser.add_argument("--tracks", nargs="+", choices=TRACKS)
    parser.add_argument("--seeds", type=int, default=3, help="samples of each everyday curve")
    parser.add_argument("--jobs", type=int, default=1, help="the learner's worker processes")
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, help="run these, not the learner")
    parser.add_argument(
        "--multiples", nargs="+", type=int, default=[1, 30], help="of our median time, for rivals"
    )
    parser.add_argument("--every", type=int, default=1, help="give rivals every n-th problem")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    return parser


def main() -> None:
    """Run the fits, and write the results after each track."""
    arguments = (parser := _parser()).parse_args()
    rivals, path = arguments.rivals or [], arguments.out / "search.csv"
    tracks = arguments.tracks or ((EVERYDAY, SRSD) if rivals else TRACKS)
    fits = pd.read_csv(path) if path.exists() else pd.DataFrame(columns=_COLUMNS)
    ours = fits[fits["method"] == OURS].groupby("track")["seconds"].median()
    if min(arguments.seeds, arguments.every, *arguments.multiples) < 1:
        parser.error("--seeds, --every and --multiples must be 1 or more")
    for track in tracks:
        if missing := [name for name in NEEDS[track] if not any(arguments.folder.glob(name))]:
            parser.error(f"{arguments.folder} has no {missing[0]}")
        if rivals and track not in (EVERYDAY, SRSD):
            parser.error(f"rivals run on {EVERYDAY} and {SRSD} only")
        if rivals and track not in ours:
            parser.error(f"run {track} without --rivals first: its time sets their budget")
    if missing := [name for name in rivals if not find_spec(RIVALS[name].package)]:
        parser.error(f"{missing[0]} is not installed: it comes with pspunn[bench]")
    arguments.out.mkdir(parents=True, exist_ok=True)

    for track in tracks:
        cases = problems(track, arguments.folder, 1 if rivals else arguments.seeds)
        for method, multiple in product(rivals, arguments.multiples) if rivals else [(OURS, 1)]:
            if rivals:
                budget = multiple * ours[track]
                rows = run_against(method, cases[:: arguments.every], budget)
                run = pd.DataFrame(rows).assign(budget=budget)
            else:
                run = pd.DataFrame(Parallel(arguments.jobs)(map(delayed(run_ours), cases)))
            fits = store(path, run.assign(track=track, method=method, multiple=multiple))
            write_text(arguments.out / "search.md", report(fits))
    print(report(fits))


if __name__ == "__main__":
    main()
