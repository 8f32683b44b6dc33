"""A study's methods: finding their estimators, expanding grids, and checking parameters."""

import inspect
import itertools
import math
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from pspunn.errors import InputError, suggestion
from pspunn.estimators.base import TableEstimator, check_parameters
from pspunn.methods import LEADER, PAPER_METHODS, STUDY_METHODS, Method
from pspunn.study.fingerprints import modules_fingerprint, own_modules
from pspunn.study.results import LARGEST_SMALL_GRID, MethodSummary
from pspunn.study.spec import MethodEntry, SpecError, noting

_IMPORT_PATH = "the full import path of a class, such as 'sklearn.svm.SVC'"
_FUNCTION_PARAMETERS = ("optimizer", "fitness")  # their value may be "module:function"


@dataclass(frozen=True, eq=False)
class Entrant:
    """A method with one setting of its parameters, and its estimator for each task it can do."""

    summary: MethodSummary
    estimators: Mapping[str, type[BaseEstimator]]
    params: Mapping[str, Any]
    per_dataset: Mapping[str, Mapping[str, Any]]
    modules: Mapping[str, str]
    method: Method | None
    has_curves: bool
    leader: "Entrant | None" = None  # the PSPUNN that it follows, if not the study's

    def from_pspunn(self, n_hidden: int, train_accuracy: float) -> dict[str, Any]:
        """Return the parameters that follow from PSPUNN's fit, unless the spec sets them."""
        return _from_pspunn(
            self.method, {**self.params, **self.summary.tune}, n_hidden, train_accuracy
        )

    @property
    def follows_pspunn(self) -> bool:
        """Whether each fit has to wait for PSPUNN's on the same fold."""
        return bool(self.from_pspunn(1, 1.0))


def entry_name(entry: MethodEntry) -> str:
    """Return the name of an entry. Its grid points add their values to it."""
    return entry.name or entry.method or str(entry.estimator).rpartition(".")[2]


def combinations(values: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return every setting that takes one of the `values` of each parameter."""
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


def count_points(entry: MethodEntry) -> int:
    """Return how many methods the entry stands for."""
    return math.prod(len(values) for values in entry.grid.values())


def resolve_entry(entry: MethodEntry, folder: Path, repeats: int) -> list[Entrant]:
    """Return the entry's method, or one for each point of its grid. Modules may lie in `folder`."""
    name = entry_name(entry)
    method, estimators = _find_estimators(entry, folder)
    if name in PAPER_METHODS and name != entry.method:
        raise InputError(f"The name {name!r} belongs to one of our methods. Choose another.")
    defining = [] if method else [base.__module__ for base in estimators[0].__mro__]
    label = method.label if method and name == entry.method else name
    small = count_points(entry) <= LARGEST_SMALL_GRID
    has_curves = small if entry.history is None else entry.history
    fingerprint = cache(modules_fingerprint)

    entrants: list[Entrant] = []
    mistakes: list[str] = []
    for point in combinations(entry.grid):
        params = {**(method.params if method else {}), **entry.params, **point}
        with noting(mistakes, ""):
            settings = [
                {**params, **own, **candidate}
                for own in ({}, *entry.per_dataset.values())
                for candidate in combinations(entry.tune)
            ]
            functions = [name for each in settings for name in _function_modules(each, folder)]
            modules = fingerprint((*defining, *functions))
            built, *_ = [_build_those_that_fit(estimators, each) for each in settings]
            is_ours = method and isinstance(built[0], TableEstimator)
            shown = _all_params(method, built[0], settings[0]) if method and is_ours else params
            shown = {key: value for key, value in shown.items() if key not in entry.tune}
            setting = ", ".join(f"{key}={value}" for key, value in point.items())
            suffix = f" ({setting})" if point else ""
            summary = MethodSummary(
                name=name + suffix,
                label=label + suffix,
                kind=entry.method or str(entry.estimator),
                params={**shown, "per_dataset": entry.per_dataset} if entry.per_dataset else shown,
                repeats=entry.repeats or repeats,
                grid_name=name if point else None,
                grid_point=point,
                tune=entry.tune,
                follows=entry.follows,
            )
            by_task = {_task_of(estimator): type(estimator) for estimator in built}
            if entry.task and entry.task not in by_task:
                raise InputError(f"It cannot do {entry.task}, which its 'task' asks for.")
            by_task = {task: each for task, each in by_task.items() if entry.task in (None, task)}
            entrants.append(
                Entrant(summary, by_task, params, entry.per_dataset, modules, method, has_curves)
            )
    if mistakes:
        raise SpecError(mistakes)
    return entrants


def with_leaders(entrants: list[Entrant]) -> list[Entrant]:
    """Give each method that has the key `follows` the PSPUNN of that name."""
    leaders = {e.summary.name: e for e in entrants if e.summary.kind == LEADER}
    for entrant in entrants:
        place, name = f"method {entrant.summary.name!r}", entrant.summary.follows
        if name is not None and not entrant.follows_pspunn:
            raise InputError(f"{place}: It takes nothing from PSPUNN, so 'follows' does not apply.")
        if name is not None and name not in leaders:
            hint = suggestion(name, leaders) if leaders else "Add one."
            raise InputError(f"{place}: There is no PSPUNN named {name!r} to follow. {hint}")
    return [
        replace(entrant, leader=leaders[name]) if (name := entrant.summary.follows) else entrant
        for entrant in entrants
    ]


def _from_pspunn(
    method: Method | None, given: Mapping[str, Any], n_hidden: int, train_accuracy: float
) -> dict[str, Any]:
    derived = method.from_pspunn(n_hidden, train_accuracy) if method and method.from_pspunn else {}
    return {name: value for name, value in derived.items() if name not in given}


def _all_params(method: Method, estimator: BaseEstimator, given: Mapping[str, Any]) -> dict:
    varying = {"random_state", *_from_pspunn(method, given, 1, 1.0)} - given.keys()
    return {name: value for name, value in estimator.get_params().items() if name not in varying}


def _find_estimators(entry: MethodEntry, folder: Path) -> tuple[Method | None, list[type]]:
    if entry.estimator is not None:
        _make_importable(folder)
        return None, [_import_estimator(entry.estimator)]
    if entry.method not in STUDY_METHODS:
        name = str(entry.method)
        hint = (
            f'Write {{ estimator = "{name}" }}.' if "." in name else suggestion(name, STUDY_METHODS)
        )
        raise InputError(f"There is no method {name!r}. {hint}")
    method = STUDY_METHODS[entry.method]
    return method, [_import_estimator(path) for path in method.estimators.values()]


@contextmanager
def forgetting_user_modules() -> Iterator[None]:
    """Undo the block's imports from an experiment's folder: the next may reuse their names."""
    path, loaded = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        added = [Path(place) for place in sys.path if place not in path]
        for name in own_modules(sys.modules.keys() - loaded):
            top = name.partition(".")[0]
            if any((place / top).exists() or (place / f"{top}.py").exists() for place in added):
                sys.modules.pop(name, None)
        sys.path[:] = path


def _make_importable(folder: Path) -> None:
    # Workers inherit the path. The folder comes last, so that a user's random.py hides nothing.
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)
    invalidate_caches()


def _function_modules(params: Mapping[str, Any], folder: Path) -> list[str]:
    """Check each "module:function" among `params`, and return the modules behind them."""
    modules = []
    for path in (params.get(name) for name in _FUNCTION_PARAMETERS):
        if isinstance(path, str) and ":" in path:
            module_name, _, name = path.partition(":")
            if not all(part.isidentifier() for part in (*module_name.split("."), name)):
                raise InputError(f"{path!r} is not of the form 'module:function'.")
            _make_importable(folder)
            module = _import_module(module_name, path)
            if not callable(function := getattr(module, name, None)):
                known = [key for key, value in vars(module).items() if callable(value)]
                hint = suggestion(name, [key for key in known if not key.startswith("_")])
                raise InputError(f"{module_name} has no function {name!r}. {hint}")
            modules += [module_name, getattr(function, "__module__", None) or module_name]
    return modules


def _import_module(name: str, path: str) -> ModuleType:
    if name == "__main__":
        raise InputError(
            f"Workers cannot import {path!r}. Move it to a file beside the experiment."
        )
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        hint = _nearest_module(error.name or name)
        raise InputError(f"Cannot import {path!r}: {error}. {hint}") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {path!r}: {type(error).__name__}: {error}") from error


def _import_estimator(path: str) -> type:
    module_name, _, class_name = path.rpartition(".")
    if not module_name or not all(part.isidentifier() for part in path.split(".")):
        raise InputError(f"{path!r} is not {_IMPORT_PATH}.")
    module = _import_module(module_name, path)
    if class_name not in dir(module):
        known = [name for name in dir(module) if name[0].isupper()]
        hint = suggestion(class_name, known) if known else f"Give {_IMPORT_PATH}."
        raise InputError(f"{module_name} has no {class_name!r}. {hint}")
    found = getattr(module, class_name)
    if not (isinstance(found, type) and issubclass(found, BaseEstimator)):
        raise InputError(f"{path!r} is not a scikit-learn estimator class (a BaseEstimator).")
    return found


def _nearest_module(missing: str) -> str:
    parent = missing.rpartition(".")[0]
    places = getattr(sys.modules.get(parent), "__path__", []) if parent else None
    names = [module.name for module in pkgutil.iter_modules(places, f"{parent}." if parent else "")]
    hint = suggestion(missing, names)
    return hint if hint.startswith("Did") else "Install it, or put its file beside the experiment."


def _build_those_that_fit(estimators: list[type], params: Mapping[str, Any]) -> list[BaseEstimator]:
    """Build each estimator that takes `params`: only a classifier has class weights, say."""
    built, errors = [], []
    for estimator in estimators:
        try:
            built.append(build(estimator, params))
        except InputError as error:
            errors.append(error)
    if not built:
        raise errors[0]
    return built


def build(estimator: type, params: Mapping[str, Any]) -> BaseEstimator:
    """Return the estimator with `params`, once they have been checked."""
    name = estimator.__name__
    accepted = inspect.signature(estimator).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        unknown = [key for key in params if key not in accepted]
        if unknown:
            raise SpecError(
                [f"{name} has no parameter {key!r}. {suggestion(key, accepted)}" for key in unknown]
            )
    try:
        built = estimator(**params)
        built.get_params()
        _task_of(built)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot build {name}: {error}") from error
    for needed in ("fit", "predict"):
        if not hasattr(estimator, needed):
            raise InputError(f"{name} has no method {needed!r}.")
    if isinstance(built, TableEstimator):
        check_parameters(built)
    else:
        _check_sklearn_parameters(built)
    return built


def _check_sklearn_parameters(estimator: BaseEstimator) -> None:
    """Let scikit-learn check the values: its `fit` does so before it looks at the data."""
    if not estimator.fit.__module__.startswith("sklearn."):
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            estimator.fit(None, None)
        except Exception as error:
            if type(error).__name__ == "InvalidParameterError":  # its module is private
                raise InputError(str(error)) from error


def _task_of(estimator: BaseEstimator) -> str:
    if is_classifier(estimator):
        return "classification"
    if is_regressor(estimator):
        return "regression"
    raise InputError(
        f"{type(estimator).__name__} is neither a classifier nor a regressor. Its bases need "
        "ClassifierMixin or RegressorMixin, before BaseEstimator."
    )
