"""What needs a fresh process: starting up, peak memory, and the whole of ``pspunn reproduce``."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.speed.findings import Findings

_ROOT = Path(__file__).resolve().parents[2]


def _run(*arguments: str, cache: str | None = None) -> tuple[float, str]:
    """Run a module, with numba's cache in `cache`. Return the wall time and stdout."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=_ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"python -m {' '.join(arguments)} failed:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def _child(cache: str | None = None, **params: object) -> dict[str, float]:
    return json.loads(_run("benchmarks.speed.child", json.dumps(params), cache=cache)[1])


def startup(quick: bool) -> Findings:
    """Time compiling, loading the cache and ``--help``."""
    repeats = 1 if quick else 3
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (_child(cache, n_rows=100, max_iter=1) for _ in range(1 + repeats))
    loading = statistics.median(run["first"] for run in warm)
    helping = statistics.median(_run("pspunn", "--help")[0] for _ in range(repeats))
    steps = {
        "First fit, with an empty cache": cold["first"],
        "First fit of a later process": loading,
        "`pspunn --help`": helping,
    }
    return Findings(
        "Starting up",
        "Wall time in fresh processes: one run with an empty `NUMBA_CACHE_DIR`, and the median of "
        f"{repeats} for the rest. A fit is one iteration on 100 rows, without the imports. "
        "`--help` is the whole process.",
        [{"Step": step, "Seconds": f"{seconds:.3f}"} for step, seconds in steps.items()],
    )


def quick_commands(quick: bool) -> Findings:
    """Time the commands that use a saved model, beside importing pandas."""
    repeats, model = 1 if quick else 7, "tests/fixtures/version-1/ProductUnitRegressor.json"
    rows = json.loads((_ROOT / model).with_name("expected.json").read_bytes())["rows"]
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(rows).head(3).to_csv(data := f"{folder}/rows.csv", index=False)
        commands = {
            "`import pandas`": ("timeit", "-n1", "-r1", "import pandas"),
            "`pspunn predict` on three rows": ("pspunn", "predict", model, data),
            "`pspunn export`": ("pspunn", "export", model),
        }
        turns = [[_run(*command)[0] for command in commands.values()] for _ in range(repeats)]
    times = [statistics.median(column) for column in zip(*turns, strict=True)]
    return Findings(
        "Commands that use a saved model",
        f"Wall time of the whole process, as the median of {repeats} runs taken in turn.",
        [
            {"Command": name, "Seconds": f"{seconds:.2f}", "Ratio": f"{seconds / times[0]:.2f}"}
            for name, seconds in zip(commands, times, strict=True)
        ],
    )


def scaling(quick: bool) -> Findings:
    """Measure time and memory against the number of rows."""
    sizes = (500, 5_000, 50_000) if quick else (5_000, 50_000, 500_000)
    max_iter = 2 if quick else 20
    _child(n_rows=100, max_iter=1)  # compiling would raise the peak of the first run
    rows = []
    for method, flags in (("PSPUNN", True), ("PSO-FHmax", False)):
        runs = [_child(n_rows=n, max_iter=max_iter, learn_structure=flags) for n in sizes]
        times = [run["seconds"] / n for run, n in zip(runs, sizes, strict=True)]
        memory = [(run["peak"] - run["before"]) / n for run, n in zip(runs, sizes, strict=True)]
        rows += [
            {
                "Method": method,
                "Rows": f"{n:,}",
                "Seconds": f"{runs[i]['seconds']:.2f}",
                "Microseconds a row": f"{1e6 * times[i]:.1f}",
                "Peak MB": f"{runs[i]['peak'] / 1e6:.0f}",
                "Added bytes a row": f"{memory[i]:,.0f}",
            }
            for i, n in enumerate(sizes)
        ]
    return Findings(
        "Scaling with rows",
        f"One fit of {max_iter} iterations on 10 uniform features and 3 classes, each in a fresh "
        "process. Seconds are processor time. "
        "The peak is the whole process's resident memory, with the table and the "
        "libraries; the added bytes are what the table and the fit put on top of a tiny fit.",
        rows,
    )


def reproduce(quick: bool) -> Findings:
    """Time the paper's experiments from an empty cache. There is no smaller version of them."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as out:
        seconds = _run("pspunn", "reproduce", "--jobs", "2", "--out", out, cache=cache)[0]
        fits = pd.read_csv(Path(out, "runs.csv")).groupby("method", sort=False).fit_seconds.sum()
    shares = fits / fits.sum()
    return Findings(
        "`pspunn reproduce`",
        f"The whole command took {seconds:.0f} s of wall time with two jobs, an empty "
        "`NUMBA_CACHE_DIR` and an empty output folder. The table sums `fit_seconds` in its "
        "`runs.csv`.",
        [
            {"Method": method, "Seconds": f"{fits[method]:.1f}", "Share": f"{share:.0%}"}
            for method, share in shares.items()
        ],
    )
