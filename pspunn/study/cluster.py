"""Workers of a Dask cluster. They need pspunn installed, and no disk in common with us."""

import logging
import pickle
import sys
import tempfile
import threading
import time
import uuid
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from pspunn.errors import InputError
from pspunn.extras import import_extra
from pspunn.study.datasets import Dataset
from pspunn.study.fingerprints import checksum, own_fingerprint, uninstalled_source
from pspunn.study.plan import StudyTask
from pspunn.text import one_line

_CONNECT_SECONDS = 10
_IMPORTING = threading.Lock()


class ClusterWorkers:
    """The workers of the scheduler at `address`, which may come and go during the run."""

    def __init__(self, address: str, notify: Callable[[str], None]) -> None:
        self._dask = import_extra("distributed", "cluster", "Running on a cluster")
        self._address, self._notify = address, notify
        self._asked: dict[Future[Any], str] = {}  # the worker that each task was meant for
        self._threads: Counter[str] | None = None  # by worker, once the scheduler has been asked
        self._most_threads = 0
        self._sent, self._uploaded = cache(self._send), cache(self._upload)
        self._archives: list[str] = []
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address}: {one_line(str(error))}"
            ) from error

    def capacity(self) -> int:
        """Return how many tasks can run at once. If none can, wait a moment first."""
        with self._connected():
            threads = Counter(self._client.nthreads())
            if threads.keys() - Counter(self._threads).keys():
                self._check_pythons()
        if not threads:
            if self._threads != {}:
                self._notify(f"The scheduler at {self._address} has no workers yet. Waiting.")
            time.sleep(0.5)
        self._threads, self._most_threads = threads, max(threads.total(), self._most_threads)
        return threads.total()

    def start(self, task: StudyTask) -> Future[Any]:
        """Hand `task` to the scheduler."""
        # Left to itself, Dask queues a task where its data is, while other workers idle.
        self._asked = {future: name for future, name in self._asked.items() if not future.done()}
        [(worker, _)] = (Counter(self._threads) - Counter(self._asked.values())).most_common(1)
        with self._connected():
            archive, own = self._uploaded(tuple(task.modules.items()))
            installed = {name: value for name, value in task.modules.items() if name not in own}
            code = pickle.dumps((archive, own, {**own_fingerprint(), **installed}))
            dask = self._client.get_executor(pure=False, workers=[worker], allow_other_workers=True)
            future = dask.submit(_remote(), code, pickle.dumps(task.work), self._sent(task.dataset))
        self._asked[future] = worker
        return future

    def death(self, error: BaseException) -> str | None:
        """Say that workers died, if that is what `error` reports."""
        died = isinstance(error, self._dask.KilledWorker)
        reason = "Every worker that tried this fit died: it crashed or ran out of memory."
        return reason if died else None

    def describe(self) -> Mapping[str, str]:
        """Return what the report should say of these workers."""
        return {"Cluster": f"Dask {self._dask.__version__}, {self._most_threads} threads at most"}

    def close(self) -> None:
        """Disconnect, which cancels our tasks. The cluster stays up."""
        log = logging.getLogger("distributed.client")
        log.disabled, was_disabled = True, log.disabled  # a traceback, if the scheduler is gone
        try:
            with suppress(Exception):  # or every worker that ever joins would get them
                for archive in self._archives if self._client.status == "running" else ():
                    self._client.unregister_worker_plugin(archive)
            self._client.close()
        finally:
            log.disabled = was_disabled

    def _send(self, dataset: Dataset | None) -> Any:
        # Scattered data is lost with its worker. The scheduler keeps a task's arguments.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(bytes, pickle.dumps(dataset and dataset.rows), pure=False)

    def _upload(self, modules: tuple[tuple[str, str], ...]) -> tuple[str, list[str]]:
        """Send the user's own modules to all workers, present and to come, as one zip file.

        Return its name and theirs.
        """
        files = {name: path for name, _ in modules if (path := uninstalled_source(name))}
        for name, fingerprint in modules:
            if name in files and not fingerprint.endswith(checksum([files[name]])):
                raise InputError(
                    f"{files[name].name} was edited after this run began. Run it again."
                )
        if not files:
            return "", []
        name = f"pspunn-{uuid.uuid4().hex}.zip"
        with tempfile.TemporaryDirectory() as folder:
            with zipfile.ZipFile(Path(folder, name), "w") as archive:
                _pack(files, archive)
            upload = self._dask.UploadFile(str(Path(folder, name)), load=False)
        self._client.register_plugin(upload, name=name)
        self._archives.append(name)
        return name, list(files)

    def _check_pythons(self) -> None:
        """Refuse another Python before it gets our bytecode, on which it would crash."""
        found, ours = self._client.get_versions(), [str(part) for part in sys.version_info[:2]]
        workers = (("A worker", versions) for versions in found["workers"].values())
        for who, versions in [("The scheduler", found["scheduler"]), *workers]:
            if (theirs := versions["host"]["python"].split(".")[:2]) != ours:
                raise InputError(
                    f"{who} runs Python {'.'.join(theirs)}, and this command {'.'.join(ours)}. "
                    "Use one version on every machine."
                )

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Dask reports a lost scheduler through many kinds of exception.
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(f"Lost the Dask scheduler at {self._address}.") from error


def _pack(files: Mapping[str, Path], archive: zipfile.ZipFile) -> None:
    folders: set[PurePosixPath] = set()
    for module, path in files.items():
        depth = module.count(".") + (2 if path.name == "__init__.py" else 1)
        inside = PurePosixPath(*path.parts[-depth:])
        archive.writestr(str(inside), path.read_bytes())
        folders.update(inside.parents[:-1])
    for folder in sorted(folders):  # without its entry, a folder with no __init__.py is not found
        archive.mkdir(str(folder))


def import_from(archive: Path, modules: Sequence[str]) -> None:
    """Make a worker take `modules` from `archive`. It may hold older ones from an earlier run."""
    with _IMPORTING:
        if str(archive) not in sys.path:
            sys.path.insert(0, str(archive))
            packages = {module.partition(".")[0] for module in modules}
            for loaded in [name for name in sys.modules if name.partition(".")[0] in packages]:
                del sys.modules[loaded]


def _remote() -> Callable[[bytes, bytes, bytes], Any]:
    # Nested, and naming nothing of ours, so that it travels by value: the scheduler needs no
    # pspunn, and a worker without it can say so. For the same reason it raises only ImportError.
    def pspunn_fit(code: bytes, work: bytes, rows: bytes) -> Any:
        try:
            from distributed import get_worker

            from pspunn.study.cluster import import_from
            from pspunn.study.fingerprints import check_fingerprint
            from pspunn.study.fitting import perform

            archive, modules, fingerprint = pickle.loads(code)
            if archive:
                import_from(Path(get_worker().local_directory, archive), modules)
            check_fingerprint(fingerprint)
            fit = pickle.loads(work)
        except Exception as error:
            advice = "Install there what is missing, and this version of pspunn."
            cause = f"A worker cannot load the study's code ({type(error).__name__}: {error})."
            refusal = type(error).__name__ == "InputError"
            raise ImportError(str(error) if refusal else f"{cause} {advice}") from None
        return perform(fit, pickle.loads(rows), {})

    return pspunn_fit
