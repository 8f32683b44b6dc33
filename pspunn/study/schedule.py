"""Getting every run of a study done: from the store, or by workers, the longest first."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

import pandas as pd

from pspunn.errors import InputError
from pspunn.evaluation.processes import LocalWorkers
from pspunn.study.cluster import ClusterWorkers
from pspunn.study.fitting import FoldFit, failure
from pspunn.study.plan import Run, Study, StudyTask, discrete_task, fit_task, planned_runs
from pspunn.study.results import Place
from pspunn.study.store import RunStore, TaskResult

Workers = LocalWorkers | ClusterWorkers

_UNKNOWN_PASSES = 100_000  # for a method without a swarm: as costly as a PSPUNN of 5 units
_PRUNED_SHARE = 0.2  # of max_hidden that is active in a search for the structure


class Schedule:
    """The runs of a study that are done, ready, or waiting for PSPUNN on their fold.

    `outcomes` are by run, and the discrete problem stands under None. `note` is told the place,
    the key and any error of each.
    """

    def __init__(
        self, study: Study, store: RunStore, note: Callable[[Place | None, str, str], None]
    ) -> None:
        self._study, self._store, self._note = study, store, note
        self._followers: dict[Run | None, list[Run]] = defaultdict(list)
        self._ready: list[tuple[float, int, Run | None, StudyTask]] = []
        self._arrival = itertools.count()
        self.outcomes: dict[Run | None, TaskResult] = {}

        free: dict[Run, None] = {}
        followers = 0
        for run in planned_runs(study):
            if run.entrant.follows_pspunn:
                leader = replace(run, entrant=run.entrant.leader or study.leader)
                self._followers[leader].append(run)
                free[leader] = None
                followers += 1
            else:
                free[run] = None
        discrete = discrete_task(study.spec)
        self.total = len(free) + followers + (discrete is not None)
        for run in free:
            self._offer(run, fit_task(study, run, {}))
        if discrete:
            self._offer(None, discrete)

    def complete(self, workers: Workers, progress: Callable[[int, int], None]) -> None:
        """Keep `workers` busy until every run has a result. Each is stored as it comes in."""
        running: dict[Future[TaskResult], tuple[Run | None, StudyTask]] = {}
        while self._ready or running:
            progress(len(self.outcomes), self.total)
            # Nothing is queued: a death would be blamed on what waits at that worker too.
            for _ in range(min(len(self._ready), workers.capacity() - len(running))):
                _, _, run, task = heapq.heappop(self._ready)
                running[workers.start(task)] = run, task
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                (run, task), outcome = running.pop(future), _outcome(future, workers)
                self._store.save(task.key, outcome)
                self._record(run, outcome, task.key)

    def _offer(self, run: Run | None, task: StudyTask) -> None:
        if stored := self._stored(task):
            self._record(run, *stored)
            return
        # A fit counts with those that wait for it. The discrete problem needs no kernel, so it
        # goes first, while another worker compiles.
        cost = sum(map(_cost, [run, *self._followers.get(run, [])])) if run else math.inf
        heapq.heappush(self._ready, (-cost, next(self._arrival), run, task))

    def _stored(self, task: StudyTask) -> tuple[TaskResult, str] | None:
        """Return the task's stored outcome, and the key that it is under."""
        if stored := self._store.load(task.key):
            return stored, task.key
        if isinstance(task.work, FoldFit) and not task.work.keep_history:
            # The fit may date from when its grid was small enough to keep histories.
            key = replace(task, work=replace(task.work, keep_history=True)).key
            if earlier := self._store.load(key):
                return replace(earlier, table=None), key
        return None

    def _record(self, run: Run | None, outcome: TaskResult, key: str = "") -> None:
        # Series take less memory than lists.
        table = outcome.table and {name: pd.Series(v) for name, v in outcome.table.items()}
        self.outcomes[run] = replace(outcome, table=table)
        self._note(run.place if run else None, key, outcome.error)
        for follower in self._followers.pop(run, []):
            if outcome.error:
                reason = f"PSPUNN failed on this fold: {outcome.error}"
                self._record(follower, TaskResult(error=reason))
                continue
            size, accuracy = (outcome.measurements[name] for name in ("n_hidden", "train_score"))
            derived = follower.entrant.from_pspunn(int(size), accuracy)
            self._offer(follower, fit_task(self._study, follower, derived))


def _outcome(future: Future[TaskResult], workers: Workers) -> TaskResult:
    """Return what a task gave. A worker that refuses the work stops the whole run."""
    if future.cancelled():
        raise InputError("Lost the Dask scheduler, or it cancelled a fit.")
    if (error := future.exception()) is None:
        return future.result()
    if isinstance(error, InputError | ImportError):
        raise InputError(str(error)) from error
    return TaskResult(error=reason) if (reason := workers.death(error)) else failure(error)


def _cost(run: Run) -> float:
    """Guess a fit's length, as rows times evaluations of a unit. It only sets the order."""
    summary = run.entrant.summary
    params: Mapping = summary.params if run.entrant.method else {}
    passes: float = _UNKNOWN_PASSES
    if "n_particles" in params:
        units = params.get("max_hidden") or params.get("n_hidden") or 3
        share = _PRUNED_SHARE if params.get("learn_structure") else 1
        passes = params["n_particles"] * params["max_iter"] * units * share
    n_settings = math.prod(map(len, summary.tune.values()))
    return run.dataset.summary.n_rows * passes * n_settings
