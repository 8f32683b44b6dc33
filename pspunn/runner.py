"""Running a study into a folder: its fits, their numbers and the report."""

import os
import signal
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from joblib import cpu_count

from pspunn import replication
from pspunn.errors import InputError
from pspunn.estimators.parameters import integer
from pspunn.evaluation.processes import LocalWorkers, handling
from pspunn.report.document import Part, ReportTable
from pspunn.study import saved
from pspunn.study.cluster import ClusterWorkers
from pspunn.study.entrants import count_points, entry_name, forgetting_user_modules
from pspunn.study.environment import describe_environment
from pspunn.study.plan import (
    Run,
    Study,
    load_study,
    planned_results,
    planned_runs,
    prepare_study,
)
from pspunn.study.report import arrange
from pspunn.study.report.comparisons import Comparisons
from pspunn.study.report.folder import save_report
from pspunn.study.report.runs import StudyRuns
from pspunn.study.results import (
    LARGEST_SMALL_GRID,
    StudyResults,
)
from pspunn.study.schedule import Schedule, Workers
from pspunn.study.spec import parse_spec
from pspunn.study.store import STORE_FOLDER, TaskResult, locked_store

_NUMBERS = (saved.RUNS, saved.DESCRIPTION, saved.CURVES, saved.DISCRETE, saved.PREDICTIONS)
_OUTPUTS = (*_NUMBERS, "report.md", "report.html", "tables", "figures", STORE_FOLDER)

ProgressBar = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


@dataclass(frozen=True)
class Completed:
    """A study that has been run: the tables worth printing, and a line for each kind of failure."""

    tables: list[ReportTable]
    failures: list[str]


def run_study(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    uci_copies: str | os.PathLike[str] | None = None,
    verbose: bool = False,
) -> StudyResults:
    """Run an experiment as ``pspunn run`` does. The same call resumes it.

    Parameters
    ----------
    spec : path or dict
        The experiment file, or its content, whose paths then start at the working folder.
    out : path, optional
        The folder for the results. The default is results/NAME, after the file.
    n_jobs : int, optional
        How many fits run at once. None or -1 means every core. It never changes a score.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the fits.
    uci_copies : path, optional
        A folder of files to read in place of the UCI sets of the same names.
    verbose : bool, default=False
        Say on stderr how each table was read, as the report does, and how far the fits are.

    Returns
    -------
    results
        As from `load_results`. A fit that failed gives a warning, and a row with its `error`.

    Examples
    --------
    >>> from pspunn import load_results, run_study
    >>> guess = {"estimator": "sklearn.dummy.DummyClassifier"}
    >>> run_study({"datasets": ["iris"], "methods": [guess], "folds": 2}, "guess", n_jobs=1)
    <Results of 'study': 2 runs, 0 curves>
    >>> load_results("guess").runs["test_score"].round(2).tolist()
    [0.33, 0.33]
    """
    copies = None if uci_copies is None else Path(uci_copies).expanduser()
    workers = choose_workers(n_jobs, scheduler, _warn)
    with forgetting_user_modules():
        if isinstance(spec, Mapping):
            name, study = "study", prepare_study(parse_spec(dict(spec)), Path(), "study", copies)
        else:
            name, study = Path(spec).stem, load_study(Path(spec).expanduser(), copies)
        say: Callable[[str], None] = partial(print, file=sys.stderr) if verbose else lambda _: None
        for note in notes(study):
            (_warn if ": Warning: " in note else say)(note)
        folder = Path("results", name) if out is None else Path(out).expanduser()
        completed = carry_out(study, folder, workers, say, partial(_in_tenths, say))
    for failure in completed.failures:
        _warn(failure)
    return saved.load_results(folder)


@contextmanager
def _in_tenths(say: Callable[[str], None], title: str) -> Iterator[Callable[[int, int], None]]:
    """Report progress in ten lines at most, which suits a notebook or a log."""
    once = cache(say)
    yield lambda done, total: once(f"{title}: {10 * done // total * 10}% of {total} runs")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def choose_workers(
    jobs: int | None, scheduler: str | None, notify: Callable[[str], None]
) -> Callable[[], Workers]:
    """Return what opens the workers: a cluster's, or so many on this machine."""
    if jobs is not None and jobs != -1 and not integer(1, 2**16).accepts(jobs):
        raise InputError(f"n_jobs must be a whole number from 1 up, or -1. Got {jobs!r}.")
    if scheduler is None:
        return partial(LocalWorkers, cpu_count() if jobs is None or jobs == -1 else jobs)
    if jobs is not None:
        raise InputError("n_jobs does not apply with a scheduler: the cluster's workers decide.")
    return partial(ClusterWorkers, scheduler, notify)


def notes(study: Study) -> list[str]:
    """Return what the user should know before the first fit."""
    summaries = [dataset.summary for dataset in study.datasets]
    return [f"{summary.name}: {note}" for summary in summaries for note in summary.notes] + [
        f"{entry_name(entry)}: Warning: a grid of over {LARGEST_SMALL_GRID} points keeps no "
        "history_ of its fits, unless it has history = true."
        for entry in study.spec.methods
        if entry.history is None and count_points(entry) > LARGEST_SMALL_GRID
    ]


def compose(results: StudyResults) -> list[Part]:
    """Return the parts of a study's report in reading order, with no figure drawn yet."""
    study = StudyRuns(results)
    comparisons = Comparisons(study, replication.claimed_pairs(study))
    return arrange(study, comparisons, *replication.sections(study))


def write_report(results: StudyResults, folder: Path) -> list[ReportTable]:
    """Write the report into `folder`, and return the tables that are worth printing."""
    parts = compose(results)
    save_report(parts, folder)
    return [part for part in parts if isinstance(part, ReportTable) and part.printed]


def redraw(folder: Path, out: Path) -> list[ReportTable]:
    """Write into `out` the report of the results in `folder`, and return the tables to print."""
    results = saved.load_results(folder)
    if not (out.exists() and out.samefile(folder)):
        return write_report(results, out)
    if missing := [name for name in saved.missing_files(folder) if name != saved.PREDICTIONS]:
        raise InputError(
            f"Without {missing[0]}, the new report would lose any curves that the old one has. "
            "Choose another folder for it with --out."
        )
    with _exiting_on_signals(), locked_store(out):
        if (folder / saved.RUNS).exists() and not (folder / saved.DESCRIPTION).exists():
            saved.save_all_but_runs(results, folder)  # the old report was its only description
        return write_report(results, out)


def carry_out(
    study: Study,
    out: Path,
    open_workers: Callable[[], Workers],
    notify: Callable[[str], None],
    progress_bar: ProgressBar,
) -> Completed:
    """Compute what the store in `out` lacks, and write the numbers and the report there."""
    _protect_inputs(study, out)
    with _exiting_on_signals(), locked_store(out) as store:
        planned = planned_results(study, describe_environment(study))
        schedule = Schedule(study, store, saved.begin(planned, out))
        if schedule.outcomes:
            notify(
                f"{len(schedule.outcomes)} of {schedule.total} runs are already stored in {out}."
            )
        try:
            with closing(open_workers()) as workers, progress_bar("Fitting") as progress:
                schedule.complete(workers, progress)
            planned = replace(planned, environment={**planned.environment, **workers.describe()})
            tables = write_report(_save(planned, schedule, study, out), out)
        except (KeyboardInterrupt, SystemExit, OSError, InputError):
            if kept := sum(not outcome.error for outcome in schedule.outcomes.values()):
                notify(
                    f"Stopped. {kept} of {schedule.total} runs are stored in {out}, and the same "
                    "command goes on from there."
                )
            raise
    _repeat_warnings(schedule.outcomes)
    return Completed(tables, _failures(schedule.outcomes))


def _save(planned: StudyResults, schedule: Schedule, study: Study, out: Path) -> StudyResults:
    outcomes = {run.place if run else None: outcome for run, outcome in schedule.outcomes.items()}
    results = saved.with_outcomes(planned, outcomes, study.spec.curve_points)
    models = {r.place: m for r in planned_runs(study) if (m := schedule.outcomes[r].model)}
    results = replace(results, models=saved.save_models(models, out))
    saved.save_results(results, out)
    saved.finish(out)
    return results


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Unwind when a job's time is up or its terminal closes, so that the folder is unlocked."""
    with ExitStack() as stack:
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) is signal.SIG_DFL:  # and not, say, ignored under nohup
                stack.enter_context(handling(number, lambda got, _: sys.exit(128 + got)))
        yield


def _protect_inputs(study: Study, out: Path) -> None:
    names = [*_OUTPUTS, saved.MODELS] if "models" in study.spec.keep else _OUTPUTS
    outputs = [(out / name).resolve() for name in names]
    for path in study.inputs:
        for place in (path.resolve(), *path.resolve().parents):
            # samefile sees through links and through file systems that ignore case.
            if any(output.exists() and output.samefile(place) for output in outputs):
                raise InputError(
                    f"The results could overwrite {path}. Choose another folder with --out."
                )


def _repeat_warnings(outcomes: Mapping[Run | None, TaskResult]) -> None:
    """Give each method's first warning once, though a worker may have met it in every fit."""
    by_method = defaultdict(list)
    for run, outcome in outcomes.items():
        if run and outcome.warnings:
            summary = run.entrant.summary
            name = summary.kind if summary.reading else summary.grid_name or summary.name
            by_method[name].append(outcome.warnings[0])
    for method, messages in sorted(by_method.items()):
        warnings.warn(f"{method} warned in {len(messages)} fit(s): {min(messages)}", stacklevel=3)


def _failures(outcomes: Mapping[Run | None, TaskResult]) -> list[str]:
    by_cause = defaultdict(list)
    for run, outcome in outcomes.items():
        if outcome.error:
            method = run.entrant.summary.name if run else ""
            by_cause[method, outcome.error].append(str(run or "the discrete problem"))
    return [
        f"Failed: {min(runs)}{f' and {len(runs) - 1} more' if len(runs) > 1 else ''}: {error}"
        for (_, error), runs in sorted(by_cause.items())
    ]
