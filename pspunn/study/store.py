"""Finished fits on disk, so that a study goes on where it stopped.

A fit's file is ``KEY.run``. Version 1 is two lines of ASCII, as in
tests/study/runner/version-1.run:

1. ``pspunn-run 1``, a space, and the SHA-256 digest of the key followed by line 2 with its newline.
2. A JSON object: ``measurements`` (values by the column names of runs.csv), ``table`` (the fit's
   ``history_`` or the discrete runs, as lists by column, or null) and ``warnings``. If the study
   keeps them, ``predictions`` (lists by column) and ``model`` (the text of a model file) follow.

A file with another version or a wrong digest is computed again. Nothing is unpickled or executed.
"""

import hashlib
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock

from pspunn.errors import InputError
from pspunn.files import probe_folder, write_text

STORE_FOLDER = ".runs"
_FORMAT = "pspunn-run 1"


@dataclass(frozen=True)
class TaskResult:
    """What a task gave, as plain data: measurements and a table by column, or else an error."""

    measurements: Mapping[str, Any] = field(default_factory=dict)
    table: Mapping[str, Sequence[Any]] | None = None
    warnings: Sequence[str] = ()
    error: str = ""
    predictions: Mapping[str, Sequence[Any]] | None = None
    model: str | None = None


class RunStore:
    """A folder with one file per finished task: a line with a checksum, then a line of JSON."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, key: str) -> TaskResult | None:
        """Return the outcome stored under `key`, or None if there is no sound one."""
        path = self._path(key)
        try:
            header, _, body = path.read_text(encoding="ascii", errors="replace").partition("\n")
        except FileNotFoundError:
            return None
        if header != _header(key, body):
            warnings.warn(
                f"The stored run {path} is damaged or in an unknown format. It is computed again.",
                stacklevel=2,
            )
            return None
        return TaskResult(**json.loads(body))

    def save(self, key: str, outcome: TaskResult) -> None:
        """Store `outcome` atomically, unless it is a failure, which the next run tries again."""
        if outcome.error:
            return
        fields = {name: getattr(outcome, name) for name in ("measurements", "table", "warnings")}
        fields |= {name: v for name in ("predictions", "model") if (v := getattr(outcome, name))}
        body = json.dumps(fields, separators=(",", ":")) + "\n"
        write_text(self._path(key), f"{_header(key, body)}\n{body}")

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.run"


def _header(key: str, body: str) -> str:
    # The checksum covers the key, so a file under another fit's name is not believed.
    return f"{_FORMAT} {hashlib.sha256((key + body).encode()).hexdigest()}"


@contextmanager
def locked_store(out: Path) -> Iterator[RunStore]:
    """Open the store of the output folder `out`, and keep other runs out of that folder."""
    folder = out / STORE_FOLDER
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe_folder(out)  # find out now, not after the last fit
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {out}: {error.strerror}. Choose another with --out."
        ) from error
    try:
        lock = _acquire(folder / "lock")
    except filelock.Timeout as error:
        raise InputError(
            f"Another run is writing to {out}. Wait for it, or choose another folder with --out. "
            f"If that run was killed, delete {error.lock_file}."
        ) from error
    try:
        for draft in folder.glob(".*.part"):  # left by a run that was killed while writing
            draft.unlink()
        write_text(folder / ".gitignore", "*\n")
        yield RunStore(folder)
    finally:
        lock.release()


def _acquire(path: Path) -> filelock.BaseFileLock:
    lock: filelock.BaseFileLock = filelock.FileLock(path, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise
    except OSError:
        # Some cluster disks refuse flock. filelock's own fallback covers only one kind of refusal.
        lock = filelock.SoftFileLock(path.with_suffix(".held"), blocking=False)
        lock.acquire()
    return lock
