"""Workers of a Dask cluster. They need pspunn installed, and no disk in common with us."""

import pickle
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from pspunn.errors import InputError
from pspunn.extras import import_extra
from pspunn.study.datasets import Dataset
from pspunn.study.fingerprints import own_fingerprint, own_modules
from pspunn.study.fitting import failure
from pspunn.study.store import Outcome
from pspunn.study.tasks import Task
from pspunn.text import one_line

_CONNECT_SECONDS = 10


class ClusterWorkers:
    """The workers of the scheduler at `address`, which may come and go during the run."""

    def __init__(self, address: str, notify: Callable[[str], None]) -> None:
        self._dask = import_extra("distributed", "cluster", "Running on a cluster")
        self._address, self._notify = address, notify
        self._running: dict[Any, tuple[Task, str]] = {}  # with the worker asked for
        self._data: dict[Dataset, Any] = {}
        self._threads: Counter[str] | None = None  # by worker, once the scheduler has been asked
        self._most_threads = 0
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address}: {one_line(str(error))}"
            ) from error

    def has_room(self) -> bool:
        """Tell whether a thread is free. Dask blames a death on every task queued at a worker."""
        return len(self._running) < Counter(self._threads).total()

    def start(self, task: Task) -> None:
        """Hand `task` to the scheduler."""
        shipped = own_modules(task.modules)
        installed = {name: value for name, value in task.modules.items() if name not in shipped}
        # Left to itself, Dask queues a task where its data is, while other workers idle.
        busy = Counter(worker for _, worker in self._running.values())
        [(worker, _)] = (Counter(self._threads) - busy).most_common(1)
        with self._connected():
            future = self._client.submit(
                _remote_function(),
                _pickled(task.work, by_value=shipped),
                self._sent(task.dataset) if task.dataset else pickle.dumps(None),
                pickle.dumps((own_fingerprint(), installed)),
                pure=False,
                workers=[worker],
                allow_other_workers=True,
            )
        self._running[future] = task, worker

    def finished(self) -> list[tuple[Task, Outcome]]:
        """Wait a moment at most, and return the tasks that have ended since the last call."""
        with self._connected():
            if self._running:
                with suppress(TimeoutError):
                    self._dask.wait(list(self._running), timeout=1, return_when="FIRST_COMPLETED")
            elif self._threads == {}:
                time.sleep(0.5)
            self._count_threads()
            done = [future for future in self._running if future.done()]
            outcomes = {future: self._outcome(future) for future in done}
        return [(self._running.pop(f)[0], outcome) for f, outcome in outcomes.items() if outcome]

    def describe(self) -> Mapping[str, str]:
        """Return what the report should say of these workers."""
        return {"Cluster": f"Dask {self._dask.__version__}, {self._most_threads} threads at most"}

    def close(self) -> None:
        """Disconnect, which cancels our tasks. The cluster stays up."""
        self._client.close()

    def _sent(self, dataset: Dataset) -> Any:
        # Scattered data is lost with its worker. The scheduler keeps a task's arguments.
        if dataset not in self._data:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                data = pickle.dumps(dataset.rows)
                self._data[dataset] = self._client.submit(bytes, data, pure=False)
        return self._data[dataset]

    def _count_threads(self) -> None:
        threads = Counter(self._client.nthreads())
        if not threads and self._threads != {}:
            self._notify(f"The scheduler at {self._address} has no workers yet. Waiting for some.")
        self._threads, self._most_threads = threads, max(threads.total(), self._most_threads)

    def _outcome(self, future: Any) -> Outcome | None:
        try:
            if future.status == "error":
                error = future.exception()
                died = isinstance(error, self._dask.KilledWorker)
                reason = "Every worker that tried this fit died: it crashed or ran out of memory."
                return Outcome(error=reason) if died else failure(error)
            reply = future.result(timeout=1)
        except TimeoutError:  # its worker has just died, and Dask is computing it again
            return None
        if isinstance(reply, str):
            raise InputError(reply)
        return reply

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Dask reports a lost scheduler through many kinds of exception.
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(f"Lost the Dask scheduler at {self._address}.") from error


def _pickled(work: object, by_value: set[str]) -> bytes:
    """Pickle `work` with the code of the user's own modules, which the workers do not have."""
    cloudpickle = import_extra("cloudpickle", "cluster", "Running on a cluster")
    modules = [sys.modules[name] for name in by_value if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(work)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Cannot send {', '.join(sorted(by_value))} to the cluster: {error}. "
            "Install that code as a package, here and on the workers."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _remote_function() -> Callable[[bytes, bytes, bytes], Outcome | str]:
    # Nested, and naming nothing of ours, so that it travels by value: the scheduler needs no
    # pspunn, and a worker without it can say so.
    def pspunn_fit(work: bytes, rows: bytes, fingerprint: bytes) -> "Outcome | str":
        try:
            from pspunn.study.fingerprints import check_fingerprint
            from pspunn.study.fitting import perform

            check_fingerprint(*pickle.loads(fingerprint))
        except ImportError as error:
            return f"A worker cannot import pspunn ({error}). Install this version on each worker."
        except ValueError as error:
            return str(error)
        return perform(pickle.loads(work), pickle.loads(rows))

    return pspunn_fit
