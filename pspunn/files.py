"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once the block has ended without error."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device such as /dev/stdout must be written to, never replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        # Name the user's file, not the draft.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def probe_folder(folder: str | os.PathLike[str]) -> None:
    """Raise OSError unless a file can be written in `folder`.

    In a forbidden folder on Windows, `tempfile` would try 2**31 names before it gave up.
    """
    probe = Path(folder, f".{uuid.uuid4().hex}.part")
    try:
        with probe.open("xb") as stream:
            stream.write(b"0")  # a full disk still has room for an empty file
    finally:
        with suppress(OSError):
            probe.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write `text` to `path` as UTF-8, atomically."""
    with replacing(path) as stream:
        stream.write(text.encode())
