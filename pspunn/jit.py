"""How every kernel is compiled."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache

from pspunn.files import probe_folder

Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickProbe:
    """Mends numba's test of a cache folder, which on Windows hangs if the folder is forbidden."""

    def ensure_cache_path(self: Any) -> None:
        os.makedirs(self.get_cache_path(), exist_ok=True)
        probe_folder(self.get_cache_path())


def _with_quick_probe(locator: type) -> Any:
    return type(locator.__name__, (_QuickProbe, locator), {})


class _CacheFiles(CompileResultCacheImpl):
    _locator_classes: Any = tuple(map(_with_quick_probe, CompileResultCacheImpl._locator_classes))


class _OptionalCache(FunctionCache):
    """numba's disk cache, except that a damaged file or a full disk does not fail the fit."""

    _impl_class = _CacheFiles
    included = ""  # a hash of the other source file that the machine code depends on

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return *super()._index_key(sig, codegen), self.included  # type: ignore[misc]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._forgetting_on_error():
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with self._forgetting_on_error():
            super().save_overload(sig, data)

    @contextmanager
    def _forgetting_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # the index is damaged, or points at a damaged or an older file


def is_enabled() -> bool:
    """Tell whether kernels are compiled. Under NUMBA_DISABLE_JIT=1 they stay Python functions."""
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def compiled(includes: Any = None, **options: Any) -> Callable[[Function], Function]:
    """Return a decorator for a serial numba kernel that is cached on disk where possible.

    numba's cache misses edits to other files. So kernels that call each other share one file, but
    for those of the one module whose ``__spec__`` is `includes`.
    """
    source = includes.loader.get_data(includes.origin) if includes else b""

    def decorate(function: Function) -> Function:
        kernel: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # no folder is writable: compile in each process
            kernel._cache = _OptionalCache(function)
            kernel._cache.included = hashlib.sha256(source).hexdigest()
        return kernel

    return decorate


class _Announcer(event.Listener):
    def __init__(self, what: str) -> None:
        self.pending = [f"pspunn: compiling {what}; this takes some seconds"]

    def on_start(self, event: event.Event) -> None:
        if not self.pending:
            return
        ending = (
            ", on first use only."
            if event.data["dispatcher"].stats.cache_path
            else ". To do it only once, set NUMBA_CACHE_DIR to a writable folder."
        )
        with suppress(OSError):  # a closed stderr must not fail the fit
            print(self.pending.pop() + ending, file=sys.stderr, flush=True)

    def on_end(self, event: event.Event) -> None:
        pass


@contextmanager
def announcing_compilation(what: str) -> Iterator[None]:
    """Say on stderr if the block has to compile `what`. Loading from the cache is silent."""
    with event.install_listener("numba:compile", _Announcer(what)):
        yield
