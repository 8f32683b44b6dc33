"""Sending the user's own modules to a cluster's workers, as source that is imported as usual."""

import atexit
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path

from pspunn.errors import InputError
from pspunn.study.fingerprints import checksum, source_file, uninstalled_source

Files = Mapping[str, tuple[str, bytes]]  # by module: its path on the sender's disk, and its source


def pack_modules(fingerprint: Iterable[tuple[str, str]]) -> Files:
    """Return the files of those modules in `fingerprint` that are not installed."""
    files = {}
    for name, value in fingerprint:
        if path := uninstalled_source(name):
            if not value.endswith(checksum([path])):
                raise InputError(f"{path.name} was edited after this run began. Run it again.")
            files[name] = path.resolve().as_posix(), path.read_bytes()
    return files


class _Received:
    """A worker's import hook. The worker outlives a run, so a module may come again, edited."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[Path, bytes]] = {}
        self._lock = threading.Lock()

    def add(self, files: Files) -> None:
        """Make `files` what their names import."""
        with self._lock:
            if self not in sys.meta_path:
                sys.meta_path.insert(0, self)
            known = {name: source for name, (_, source) in self._files.items()}
            if all(known.get(name) == source for name, (_, source) in files.items()):
                return
            edited = any(known.get(name, new) != new for name, (_, new) in files.items())
            # A module holds on to those that it imported, so one edit outdates them all.
            outdated = {*files, *known} if edited else files.keys() - known
            for name, (path, source) in files.items():
                if name in outdated:
                    self._files[name] = _on_disk(name, Path(path), source), source
            for name in outdated:
                module = sys.modules.pop(name, None)
                parent, _, child = name.rpartition(".")
                if module and getattr(sys.modules.get(parent), child, None) is module:
                    delattr(sys.modules[parent], child)  # or "from parent import child" finds it

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        """Tell Python where a module is, if it is one of those received."""
        if name in self._files:
            return spec_from_file_location(name, self._files[name][0])
        if any(other.startswith(f"{name}.") for other in list(self._files)):  # a plain folder
            return PathFinder.find_spec(name, path) or ModuleSpec(name, None, is_package=True)
        return None


def _on_disk(name: str, original: Path, source: bytes) -> Path:
    """Return a file with this source. An existing one is best: data files may lie beside it."""
    for path in (source_file(name), original):
        if path and os.access(path, os.R_OK) and path.read_bytes() == source:
            return path
    folder = tempfile.mkdtemp(prefix="pspunn-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    Path(folder, original.name).write_bytes(source)
    return Path(folder, original.name)


unpack_modules = _Received().add
