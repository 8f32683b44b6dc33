"""Running a study into a folder: its fits, runs.csv and the report."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pspunn.errors import InputError
from pspunn.files import write_text
from pspunn.study.environment import describe_environment
from pspunn.study.plan import Run, Study, planned_runs, run_seed, split_seed
from pspunn.study.report import ReportTable, write_report
from pspunn.study.results import RUN_COLUMNS, StudyResults
from pspunn.study.schedule import Finished, Schedule
from pspunn.study.store import STORE_FOLDER, locked_store
from pspunn.study.tasks import Workers
from pspunn.text import spreadsheet_cell

_OUTPUTS = ("runs.csv", "report.md", "tables", "figures", STORE_FOLDER)

ProgressBar = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


@dataclass(frozen=True)
class Completed:
    """A study that has been run: the tables worth printing, and a line for each kind of failure."""

    tables: list[ReportTable]
    failures: list[str]


def run_study(
    study: Study,
    out: Path,
    open_workers: Callable[[], Workers],
    notify: Callable[[str], None],
    progress_bar: ProgressBar,
) -> Completed:
    """Compute what the store in `out` lacks, and write runs.csv and the report there."""
    _protect_inputs(study, out)
    with locked_store(out) as store:
        schedule = Schedule(study, store)
        if schedule.results:
            notify(f"{len(schedule.results)} of {schedule.total} runs are already stored in {out}.")
        try:
            with closing(open_workers()) as workers, progress_bar("Fitting") as progress:
                schedule.complete(workers, progress)
            environment = {**describe_environment(study), **workers.describe()}
            results = _gather(study, schedule.results, environment)
            _write_runs(results.runs, out / "runs.csv")
            tables = write_report(results, out)
        except (KeyboardInterrupt, OSError, InputError):
            if kept := sum(not done.outcome.error for done in schedule.results.values()):
                notify(
                    f"Stopped. {kept} of {schedule.total} runs are stored in {out}, and the same "
                    "command goes on from there."
                )
            raise
    _repeat_warnings(schedule.results)
    return Completed(tables, _failures(schedule.results))


def _protect_inputs(study: Study, out: Path) -> None:
    outputs = [(out / name).resolve() for name in _OUTPUTS]
    for path in study.inputs:
        for place in (path.resolve(), *path.resolve().parents):
            # samefile sees through links and through file systems that ignore case.
            if any(output.exists() and output.samefile(place) for output in outputs):
                raise InputError(
                    f"The results could overwrite {path}. Choose another folder with --out."
                )


def _gather(
    study: Study, finished: Mapping[Run | None, Finished], environment: Mapping[str, str]
) -> StudyResults:
    spec, rows, histories = study.spec, [], {}
    # The sizes of the folds are the same in every repeat.
    sizes = {
        dataset: [
            {"n_train": len(train), "n_test": len(test)}
            for train, test in dataset.rows.folds(spec.folds, split_seed(study, dataset, 0))
        ]
        for dataset in study.datasets
    }
    for run in planned_runs(study):
        place = run.dataset.summary.name, run.entrant.summary.name, run.repeat, run.fold
        done = finished[run]
        rows.append(
            {
                **dict(zip(RUN_COLUMNS, place, strict=False)),
                **done.outcome.measurements,
                **sizes[run.dataset][run.fold],
                "seed": run_seed(study, run),
                "error": done.outcome.error,
            }
        )
        if done.frame is not None:
            histories[place] = done.frame
    return StudyResults(
        title=study.title,
        folds=spec.folds,
        repeats=spec.repeats,
        seed=spec.seed,
        datasets=[dataset.summary for dataset in study.datasets],
        methods=[entrant.summary for entrant in study.entrants],
        runs=pd.DataFrame(rows, columns=list(RUN_COLUMNS)),
        histories=histories,
        discrete=finished[None].frame if None in finished else None,
        sections=list(dict.fromkeys(spec.report)),
        environment=environment,
    )


def _write_runs(runs: pd.DataFrame, path: Path) -> None:
    texts = {name: runs[name].map(spreadsheet_cell) for name in ("dataset", "method", "error")}
    table = runs.assign(**texts).astype({"n_hidden": "Int64", "n_exponents": "Int64"})
    write_text(path, table.round({"fit_seconds": 6}).to_csv(index=False, lineterminator="\n"))


def _repeat_warnings(finished: Mapping[Run | None, Finished]) -> None:
    """Give each method's first warning once, though a worker may have met it in every fit."""
    by_method = defaultdict(list)
    for run, done in finished.items():
        if run and done.outcome.warnings:
            summary = run.entrant.summary
            by_method[summary.grid_name or summary.name].append(done.outcome.warnings[0])
    for method, messages in sorted(by_method.items()):
        warnings.warn(f"{method} warned in {len(messages)} fit(s): {min(messages)}", stacklevel=3)


def _failures(finished: Mapping[Run | None, Finished]) -> list[str]:
    by_cause = defaultdict(list)
    for run, done in finished.items():
        if done.outcome.error:
            method = run.entrant.summary.name if run else ""
            by_cause[method, done.outcome.error].append(str(run or "the discrete problem"))
    return [
        f"Failed: {min(runs)}{f' and {len(runs) - 1} more' if len(runs) > 1 else ''}: {error}"
        for (_, error), runs in sorted(by_cause.items())
    ]
