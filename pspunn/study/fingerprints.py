"""Which code a result comes from.

A fingerprint maps names to versions and checksums. It is part of every stored run's key, and a
worker computes nothing for a task whose fingerprint differs from its own.
"""

import ast
import hashlib
import importlib.metadata
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

from pspunn import jit
from pspunn.errors import InputError

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba")

_PACKAGE = Path(__file__).parents[1]
_NUMERICAL_CODE = (
    "optimizers/**/*.py",
    "model/**/*.py",
    "networks/**/*.py",
    "learner/**/*.py",
    "estimators/**/*.py",
    "formula/**/*.py",
    "grouping.py",
    "jit.py",
    "study/fitting.py",
    "study/measuring.py",
    "evaluation/folds.py",
)


@cache
def own_fingerprint() -> Mapping[str, str]:
    """Return the fingerprint of our numerical code and its libraries.

    It is taken once, because a process goes on running the code that it loaded.
    """
    sources = (path for pattern in _NUMERICAL_CODE for path in sorted(_PACKAGE.glob(pattern)))
    versions = {name: importlib.metadata.version(name) for name in LIBRARIES}
    if not jit.is_enabled():  # the NumPy code rounds differently
        versions["numba"] += ", switched off"
    return {"pspunn": checksum(sources), **versions}


def modules_fingerprint(modules: Iterable[str]) -> dict[str, str]:
    """Return the fingerprint of outside `modules`, and of the user's files that they import."""
    names = {*modules, *own_modules(modules)}
    outside = sorted(name for name in names if _is_outside(name) and name not in LIBRARIES)
    return {name: _module_fingerprint(name) for name in outside}


def own_modules(modules: Iterable[str]) -> set[str]:
    """Return those of `modules` that are the user's own files, and the ones that they import."""
    found: set[str] = set()
    pending = list(modules)
    while pending:
        name = pending.pop()
        pending += name.rpartition(".")[:1] if "." in name else []  # its package runs first
        if name not in found and (path := uninstalled_source(name)):
            found.add(name)
            pending.extend(_imported_names(path, name))
    return found


def check_fingerprint(fingerprint: Mapping[str, str]) -> None:
    """Refuse to work for a process whose code, libraries or outside modules differ from ours."""
    for name, value in fingerprint.items():
        if (own_fingerprint().get(name) or _loaded_fingerprint(name)) != value:
            raise InputError(
                f"A worker's copy of {name} differs from the one that this run started with. "
                "Give both the same version, restart any cluster workers, and run again."
            )


def package_version(package: str) -> str:
    """Return the version of a top-level package, or nothing if it has none."""
    if version := getattr(sys.modules.get(package), "__version__", None):
        return str(version)
    return _installed_version(package)


def _installed_version(package: str) -> str:
    distributions = _distributions().get(package, [])
    return ", ".join(sorted({importlib.metadata.version(name) for name in distributions}))


_distributions = cache(importlib.metadata.packages_distributions)


@cache
def _loaded_fingerprint(name: str) -> str | None:
    try:
        import_module(name)
    except ImportError:
        return None
    return _module_fingerprint(name)


def _module_fingerprint(name: str) -> str:
    path = _source_file(name)
    # The __version__ of a user's file would count only once something had imported it.
    version = _installed_version if uninstalled_source(name) else package_version
    return f"{version(name.partition('.')[0])} {checksum([path] if path else [])}"


def checksum(paths: Iterable[Path]) -> str:
    """Return a digest of source files, whatever their line endings."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()


def _is_outside(name: str) -> bool:
    package = name.partition(".")[0]
    return package != "pspunn" and package not in sys.stdlib_module_names


def _source_file(name: str) -> Path | None:
    """Find a module's source without running it: it may be imported only inside `fit`."""
    if loaded := getattr(sys.modules.get(name), "__file__", None):
        candidates = [Path(loaded)]
    else:
        stems = [Path(folder, *name.split(".")) for folder in sys.path]
        candidates = [p for stem in stems for p in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next((path for path in candidates if path.suffix == ".py" and path.is_file()), None)


def uninstalled_source(name: str) -> Path | None:
    """Return a module's source if it is one of the user's own files."""
    path = _source_file(name) if _is_outside(name) else None
    return None if path is None or {"site-packages", "dist-packages"} & set(path.parts) else path


def _imported_names(path: Path, module: str) -> Iterator[str]:
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    with suppress(SyntaxError):  # the fit that imports this file will report it
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                yield parent
                yield from (f"{parent}.{alias.name}" for alias in node.names)
