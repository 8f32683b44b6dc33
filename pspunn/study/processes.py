"""Workers on this machine."""

import os
import re
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from pspunn.errors import InputError
from pspunn.study.fingerprints import check_fingerprint, own_fingerprint
from pspunn.study.fitting import DatasetRows, DiscreteRuns, FoldFit, failure, perform
from pspunn.study.store import Outcome
from pspunn.study.tasks import Task

_ENVIRONMENT = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", ""),  # loky's default is a long dump
}


class LocalWorkers:
    """Up to `jobs` processes, started when they are first needed.

    Each has an executor of its own: a process that dies breaks its executor, and so costs one fit.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: dict[Future[Outcome], tuple[Task, ProcessPoolExecutor]] = {}
        # Nothing is ever sent: the workers see this pipe close when we end, even by kill -9.
        self._lifeline, self._held_end = Pipe(duplex=False)

    def has_room(self) -> bool:
        """Tell whether another task can start now."""
        return len(self._busy) < self._jobs

    def start(self, task: Task) -> None:
        """Hand `task` to an idle process, or to a new one."""
        executor = self._idle.pop() if self._idle else self._new_executor(1)
        rows = task.dataset.rows if task.dataset else None
        try:
            with _ignoring_ctrl_c():
                future = executor.submit(_work, task.work, rows, own_fingerprint(), task.modules)
                self._busy[future] = task, executor
        except BrokenProcessPool:  # it died while idle, which is no fault of this task
            self.start(task)

    def finished(self) -> list[tuple[Task, Outcome]]:
        """Wait a moment at most, and return the tasks that have ended since the last call."""
        done, _ = wait(self._busy, timeout=1, return_when=FIRST_COMPLETED)
        return [self._collect(future) for future in done]

    def map(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """Yield `function`'s result for each tuple of arguments. One death ends them all."""
        executor = self._new_executor(self._jobs)
        self._idle.append(executor)  # for `close`
        futures: deque[Future[Any]] = deque()
        try:
            for arguments in calls:
                # loky prints a traceback if it is shut down with more than its queue holds.
                if len(futures) == 2 * self._jobs:
                    yield futures.popleft().result()
                with _ignoring_ctrl_c():
                    futures.append(executor.submit(function, *arguments))
            yield from (future.result() for future in futures)
        except BrokenProcessPool as error:
            raise ChildProcessError(f"{_death(error)} Try fewer --jobs.") from error

    def describe(self) -> Mapping[str, str]:
        """Return what the report should say of these workers."""
        return {"Fits at once": str(self._jobs)}

    def close(self) -> None:
        """End every process."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # loky asks for psutil where there is no pgrep
            for executor in [*self._idle, *(executor for _, executor in self._busy.values())]:
                executor.shutdown(kill_workers=True)
        self._held_end.close()
        self._lifeline.close()

    def _new_executor(self, size: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            size, initializer=_prepare_worker, initargs=(self._lifeline,), env=_ENVIRONMENT
        )

    def _collect(self, future: Future[Outcome]) -> tuple[Task, Outcome]:
        task, executor = self._busy.pop(future)
        error = future.exception()
        if isinstance(error, BrokenProcessPool):
            executor.shutdown()
            return task, Outcome(error=_death(error))
        self._idle.append(executor)
        if isinstance(error, InputError):
            raise error
        return task, failure(error) if error else future.result()


def _death(error: BrokenProcessPool) -> str:
    # loky gives the signal or the exit status only in its message.
    found = re.search(r"exit codes of the workers are \{(.+)\}", str(error))
    cause = f" with {found[1]}" if found else ""
    return f"The worker died{cause}: it crashed or ran out of memory."


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Make a process that starts in this block leave Ctrl-C to us, even while it imports."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _prepare_worker(lifeline: Connection) -> None:
    def end_with_the_runner() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=end_with_the_runner, daemon=True).start()
    os.dup2(2, 1)  # what an estimator prints is a message, and stdout is for results


def _work(
    work: FoldFit | DiscreteRuns,
    rows: DatasetRows | None,
    own: Mapping[str, str],
    modules: Mapping[str, str],
) -> Outcome:
    check_fingerprint(own, modules)
    return perform(work, rows)
