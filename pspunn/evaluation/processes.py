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
from typing import Any, Protocol

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

_ENVIRONMENT = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", ""),  # loky's default is a long dump
}


class _Work(Protocol):
    def call(self) -> Callable[[], Any]: ...


class LocalWorkers:
    """Up to `jobs` processes, started when they are first needed.

    Each has an executor of its own: a process that dies breaks its executor, and so costs one fit.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._latest: dict[ProcessPoolExecutor, Future[Any]] = {}  # each one's last call
        # Nothing is ever sent: the workers see this pipe close when we end, even by kill -9.
        self._lifeline, self._held_end = Pipe(duplex=False)

    def capacity(self) -> int:
        """Return how many tasks can run at once."""
        return self._jobs

    def start(self, task: _Work) -> Future[Any]:
        """Hand `task` to an idle process, or to a new one."""
        return self._submit(task.call())

    def map(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """Yield `function`'s result for each tuple of arguments. One death ends them all."""
        futures: deque[Future[Any]] = deque()
        try:
            for arguments in calls:
                if len(self._latest) == self._jobs:
                    wait(self._latest.values(), return_when=FIRST_COMPLETED)
                futures.append(self._submit(function, *arguments))
                while futures and futures[0].done():
                    yield futures.popleft().result()
            yield from (future.result() for future in futures)
        except BrokenProcessPool as error:
            raise ChildProcessError(f"{self.death(error)} Try fewer --jobs.") from error

    def death(self, error: BaseException) -> str | None:
        """Say how a worker died, if that is what `error` reports."""
        if not isinstance(error, BrokenProcessPool):
            return None
        # loky gives the signal or the exit status only in its message.
        found = re.search(r"exit codes of the workers are \{(.+)\}", str(error))
        cause = f" with {found[1]}" if found else ""
        return f"The worker died{cause}: it crashed or ran out of memory."

    def describe(self) -> Mapping[str, str]:
        """Return what the report should say of these workers."""
        return {"Fits at once": str(self._jobs)}

    def close(self) -> None:
        """End every process."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # loky asks for psutil where there is no pgrep
            for executor in self._latest:
                executor.shutdown(kill_workers=True)
        self._held_end.close()
        self._lifeline.close()

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        idle = (executor for executor, future in self._latest.items() if future.done())
        executor = next(idle, None) or ProcessPoolExecutor(
            1, initializer=_prepare_worker, initargs=(self._lifeline,), env=_ENVIRONMENT
        )
        try:
            # A process that starts here leaves Ctrl-C to us, even while it imports.
            with handling(signal.SIGINT, signal.SIG_IGN):
                self._latest[executor] = executor.submit(function, *arguments)
        except BrokenProcessPool:  # it died earlier, which is no fault of this call
            del self._latest[executor]
            return self._submit(function, *arguments)
        return self._latest[executor]


@contextmanager
def handling(number: int, handler: Any) -> Iterator[None]:
    """Give a signal another handler for the block. Python lets only the main thread do so."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def _prepare_worker(lifeline: Connection) -> None:
    def end_with_the_runner() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=end_with_the_runner, daemon=True).start()
    os.dup2(2, 1)  # what an estimator prints is a message, and stdout is for results
