"""Checking, before any work is done, that a command's output can be written."""

import os
from pathlib import Path

from pspunn.errors import InputError
from pspunn.files import probe_folder


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse a `path` that is one of `inputs`, or that cannot be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.is_file() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(
            f"Writing {path} would overwrite the command's input. Choose another name."
        )
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    if path.is_file() or not path.exists():
        _probe(path.resolve().parent, path)


def check_output_folder(folder: Path) -> None:
    """Refuse a `folder` that can be neither written to nor made."""
    _probe(next(place for place in (folder, *folder.resolve().parents) if place.exists()), folder)


def _probe(folder: Path, wanted: Path) -> None:
    try:
        probe_folder(folder)
    except FileNotFoundError as error:
        raise InputError(f"Cannot write {wanted}: the folder {folder} does not exist.") from error
    except OSError as error:
        raise InputError(f"Cannot write {wanted}: {error.strerror}.") from error
