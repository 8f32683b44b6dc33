"""Data sets from the UCI Machine Learning Repository, downloaded once and then kept on disk."""

import json
import os
import warnings
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from threading import Thread
from traceback import walk_tb
from typing import Any

import numpy as np
import pandas as pd
from ucimlrepo.fetch import DatasetNotFoundError, fetch_ucirepo

from pspunn.data.table import Declared
from pspunn.errors import InputError
from pspunn.files import write_text
from pspunn.text import one_line

# A binary variable is read by its values: 0 and 1 serve as numbers.
_TYPES: dict[str, Declared] = {
    "Categorical": "text",
    "Continuous": "real",
    "Real": "real",
    "Date": "date",
}


@dataclass(frozen=True, eq=False)
class UciTable:
    """A data set's name, its feature columns, and its target columns if it names any."""

    name: str
    features: pd.DataFrame
    targets: pd.DataFrame | None
    declared: dict[str, Declared] | None  # None in a copy that version 0.1.0 cached


def fetch_uci(uci_id: int | np.integer, *, timeout: float = 60.0) -> UciTable:
    """Return a UCI data set from the cache, or else download it within `timeout` seconds.

    The cache is in the folder PSPUNN_CACHE if that is set, else in the user's cache folder.
    """
    if isinstance(uci_id, bool) or not isinstance(uci_id, int | np.integer) or uci_id < 1:
        raise InputError(f"A UCI id is a whole number from 1 up, not {uci_id!r}.")
    path = _cache_folder() / "uci" / f"{uci_id}.json"
    cached = None
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):  # absent or damaged
        if (cached := _parse(path.read_bytes())).declared is not None:
            return cached
    try:
        text = _download(int(uci_id), timeout)  # ucimlrepo refuses NumPy's integers
    except InputError as error:
        if cached is None:
            raise
        warnings.warn(f"{error} The cached copy is used, without UCI's types.", stacklevel=2)
        return cached
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, text)
    except OSError as error:
        warnings.warn(
            f"UCI data set {uci_id} was not cached in {path.parent}: {error.strerror}. "
            "Set PSPUNN_CACHE to a folder that you can write to.",
            stacklevel=2,
        )
    return _parse(text)  # the same dtypes as every later call gets


def _cache_folder() -> Path:
    if folder := os.environ.get("PSPUNN_CACHE"):
        return Path(os.path.expanduser(folder))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "pspunn"


def _parse(text: str | bytes) -> UciTable:
    stored = json.loads(text)
    targets = None if stored["targets"] is None else pd.DataFrame(stored["targets"])
    types = stored.get("types")
    declared = types and {name: _TYPES[kind] for name, kind in types.items() if kind in _TYPES}
    return UciTable(stored["name"], pd.DataFrame(stored["features"]), targets, declared)


def _download(uci_id: int, timeout: float) -> str:
    """Return the data set in the form that the cache holds."""
    reply: Future[Any] = Future()

    def ask() -> None:
        try:
            reply.set_result(fetch_ucirepo(id=uci_id))
        except Exception as error:
            reply.set_exception(error)

    # ucimlrepo has no timeout. A daemon thread can be left waiting without keeping Python alive.
    asker = Thread(target=ask, daemon=True)
    asker.start()
    asker.join(timeout)
    failure = f"Cannot fetch UCI data set {uci_id}"
    if not reply.done():
        raise InputError(
            f"{failure}: the download did not finish within {timeout:g} s. Try again later, or "
            "download the set yourself and give its path."
        )
    if error := reply.exception():
        raise InputError(one_line(f"{failure}: {_cause(error)}")) from error
    data, name = reply.result().data, reply.result().metadata.name
    if data.features is None:
        raise InputError(f"UCI data set {uci_id} marks none of its columns as a feature.")
    targets = None if data.targets is None else data.targets.to_dict("list")
    types = {row["name"]: row.get("type") for row in reply.result().variables.to_dict("records")}
    features = data.features.to_dict("list")
    return json.dumps({"name": name, "features": features, "targets": targets, "types": types})


def _cause(error: BaseException) -> str:
    # ucimlrepo replaces a network error by one of its own, which hides the reason.
    network_error = error.__context__ if isinstance(error.__context__, OSError) else error
    if isinstance(network_error, OSError | HTTPException):
        reason = getattr(network_error, "reason", network_error)
        return f"the download failed ({reason}). Check the network, or try again later."
    if isinstance(error, DatasetNotFoundError):
        if "not available for import" in str(error):
            return "UCI does not serve it as a table. Download it and give its path instead."
        if "Error reading" in str(error):
            return "its table has no rows."
        # ucimlrepo reports every status but 200 as "not found". Its frame still holds the reply.
        replies = [frame.f_locals.get("data") for frame, _ in walk_tb(error.__traceback__)]
        if isinstance(replies[-1], dict) and (status := replies[-1].get("status")) != 404:
            detail = replies[-1].get("message", "no message")
            return f"UCI's server failed with status {status} ({detail}). Try again later."
        return f"UCI does not know that id ({error})."
    if isinstance(error, json.JSONDecodeError):
        return "the server's reply is not JSON. A proxy or a login page may be in the way."
    if isinstance(error, pd.errors.ParserError | pd.errors.EmptyDataError):
        return f"its table is not valid CSV ({str(error).strip()})."
    return f"the reply is not in the form that ucimlrepo expects ({type(error).__name__}: {error})."
