"""From a spec to a checked study, and from a study to its fits."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from pspunn.errors import InputError, Option, respelling, respelt, suggestion
from pspunn.limits import MAX_FITS, MAX_METHODS, check_limit
from pspunn.methods import LEADER, PAPER_METHODS
from pspunn.study.datasets import Dataset, data_file, dataset_name, find_copies, load_dataset
from pspunn.study.entrants import (
    Entrant,
    build,
    combinations,
    count_points,
    entry_name,
    resolve_entry,
    with_leaders,
)
from pspunn.study.fingerprints import own_fingerprint
from pspunn.study.fitting import DiscreteRuns, FoldFit, perform
from pspunn.study.readings import reading_variants
from pspunn.study.results import NOT_RUN, PLACE_COLUMNS, RUN_COLUMNS, Place, StudyResults
from pspunn.study.spec import MethodEntry, Spec, SpecError, noting, read_spec
from pspunn.study.store import TaskResult

_BY_COLUMN = ("fixed", "monotonic", "units")  # our parameters whose keys are columns

_Entry = TypeVar("_Entry", Dataset, Entrant)


@dataclass(frozen=True, eq=False)
class Study:
    """An experiment whose data is loaded and whose methods are checked.

    `leader` is the PSPUNN that PSO-FHmin and Cascade-Correlation follow: the method named
    "pspunn", or else one with the defaults. `inputs` are the user's files.
    """

    title: str
    spec: Spec
    datasets: tuple[Dataset, ...]
    entrants: tuple[Entrant, ...]
    leader: Entrant
    inputs: tuple[Path, ...]


@dataclass(frozen=True)
class Run:
    """One method on one fold of one repeat of one data set."""

    dataset: Dataset
    entrant: Entrant
    repeat: int
    fold: int

    @property
    def place(self) -> Place:
        """Its first four columns in runs.csv."""
        return self.dataset.summary.name, self.entrant.summary.name, self.repeat, self.fold

    def __str__(self) -> str:
        return (
            f"{self.entrant.summary.name} on {self.dataset.summary.name}, "
            f"repeat {self.repeat}, fold {self.fold}"
        )


@dataclass(frozen=True, eq=False)
class StudyTask:
    """A piece of work, its data, and the fingerprint of any outside modules that it runs."""

    work: FoldFit | DiscreteRuns
    dataset: Dataset | None = None
    modules: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """A name that changes with anything that could change the outcome."""
        data = self.dataset.checksum if self.dataset else None
        parts = [vars(self.work), data, own_fingerprint(), self.modules]
        return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()

    def call(self) -> Callable[[], TaskResult]:
        """Return what does the work in a process on this machine."""
        rows = self.dataset and self.dataset.rows
        return partial(perform, self.work, rows, {**own_fingerprint(), **self.modules})


def load_study(path: Path, uci_copies: Path | None = None) -> Study:
    """Read the experiment file at `path`, and check all of it."""
    mistakes: list[str] = []
    with noting(mistakes, str(path)):
        study = prepare_study(read_spec(path), path.parent, path.stem, uci_copies)
        return replace(study, inputs=(path, *study.inputs))
    raise SpecError(mistakes)


def prepare_study(spec: Spec, folder: Path, title: str, uci_copies: Path | None = None) -> Study:
    """Check the methods and load the data of `spec`, whose paths start at `folder`."""
    check_size(spec)
    mistakes: list[str] = []
    entrants: list[Entrant] = []
    for method in spec.methods:
        with noting(mistakes, f"method {entry_name(method)!r}"):
            entrants.extend(resolve_entry(method, folder, spec.repeats))
    if not mistakes:
        with noting(mistakes, ""):
            entrants = with_leaders(entrants)
        mistakes.extend(_mistaken_arms(spec, entrants))
        with noting(mistakes, "readings"):
            entrants.extend(reading_variants(spec, entrants, folder))
            passes = sum(entrant.summary.repeats for entrant in entrants)
            check_limit(passes * spec.folds * len(spec.datasets), MAX_FITS, "fits")
    datasets = []
    copies = find_copies(spec.datasets, uci_copies) if uci_copies else {}
    for entry in spec.datasets:
        with noting(mistakes, f"data set {dataset_name(entry)!r}"), respelling(Option.as_key):
            seed = _seed(spec.seed, "rows", dataset_name(entry))
            dataset = load_dataset(entry, folder, spec.folds, copies.get(entry.uci), seed)
            if entry.shuffle_labels:
                dataset = dataset.shuffled(_seed(spec.seed, "labels", dataset.summary.name))
            notes = (respelt(note, Option.as_key) for note in dataset.summary.notes)
            datasets.append(dataset.with_notes(notes))
    mistakes.extend(_repeated("data sets", map(dataset_name, spec.datasets)))
    mistakes.extend(
        _repeated("methods", map(entry_name, spec.methods))
        or _repeated("methods", (entrant.summary.name for entrant in entrants))
    )
    if mistakes:
        raise SpecError(mistakes)
    study = assemble_study(spec, folder, title, datasets, entrants)
    return replace(study, inputs=(*study.inputs, *copies.values()))


def check_size(spec: Spec) -> None:
    """Refuse a spec with too many methods or fits, before anything is expanded or loaded."""
    check_limit(sum(map(count_points, spec.methods)), MAX_METHODS, "methods and grid points")
    passes = 0
    for entry in spec.methods:
        inner = spec.inner_folds * math.prod(map(len, entry.tune.values())) if entry.tune else 0
        passes += count_points(entry) * (entry.repeats or spec.repeats) * (1 + inner)
    check_limit(passes * spec.folds * len(spec.datasets), MAX_FITS, "fits")


def assemble_study(
    spec: Spec, folder: Path, title: str, datasets: list[Dataset], entrants: list[Entrant]
) -> Study:
    """Pair the methods with the data sets. Each of them must have something to do."""
    if mistakes := list(_mismatches(datasets, entrants)):
        raise SpecError(mistakes)
    datasets = _labelled_apart([_with_notes(each, entrants, spec.folds) for each in datasets])
    labelled = _labelled_apart([_labelled_for(entrant, datasets) for entrant in entrants])
    # A follower must wait for the very object that is run.
    entrants = with_leaders(labelled)
    named = [entrant for entrant in entrants if entrant.summary.name == LEADER]
    return Study(
        title=spec.title or title,
        spec=spec,
        datasets=tuple(datasets),
        entrants=tuple(entrants),
        leader=(named or resolve_entry(MethodEntry(method=LEADER), folder, spec.repeats))[0],
        inputs=tuple(path for entry in spec.datasets if (path := data_file(entry, folder))),
    )


def planned_runs(study: Study) -> list[Run]:
    """Return the study's runs, in the order of runs.csv."""
    return [
        Run(dataset, entrant, repeat, fold)
        for dataset in study.datasets
        for entrant in study.entrants
        if dataset.summary.task in entrant.estimators and dataset.summary.admits(entrant.summary)
        for repeat in range(entrant.summary.repeats)
        for fold in range(study.spec.folds)
    ]


def planned_results(study: Study, environment: Mapping[str, str]) -> StudyResults:
    """Return the study's results as they stand before its first fit."""
    spec = study.spec

    @cache
    def sizes(dataset: Dataset, repeat: int) -> list[dict[str, int]]:
        folds = dataset.rows.folds(spec.folds, _split_seed(study, dataset, repeat))
        return [{"n_train": len(train), "n_test": len(test)} for train, test in folds]

    rows = [
        dict(zip(PLACE_COLUMNS, run.place, strict=True))
        | sizes(run.dataset, run.repeat)[run.fold]
        | {"seed": _run_seed(study, run), "error": NOT_RUN}
        for run in planned_runs(study)
    ]
    return StudyResults(
        title=study.title,
        folds=spec.folds,
        repeats=spec.repeats,
        seed=spec.seed,
        datasets=[dataset.summary for dataset in study.datasets],
        methods=[entrant.summary for entrant in study.entrants],
        runs=pd.DataFrame(rows, columns=list(RUN_COLUMNS)),
        histories={},
        discrete=None,
        sections=list(dict.fromkeys(spec.report)),
        environment=environment,
        note=" ".join(spec.note.split()),
        arms=spec.arms,
        inner_folds=spec.inner_folds,
        clock="CPU",
    )


def outline(study: Study) -> pd.DataFrame:
    """Return the number of fits of each method on each data set."""
    counts = Counter((run.dataset, run.entrant) for run in planned_runs(study))
    rows = [
        (data.name, data.task, data.n_rows, data.n_features, entrant.summary.name, fits)
        for (dataset, entrant), fits in counts.items()
        for data in [dataset.summary]
    ]
    return pd.DataFrame(rows, columns=["Data set", "Task", "Rows", "Features", "Method", "Fits"])


def _run_seed(study: Study, run: Run) -> int:
    """Return the seed of the run's estimator."""
    if isinstance(fixed := _params_for(run.dataset, run.entrant).get("random_state"), int):
        return fixed
    names = run.dataset.summary.name, run.entrant.summary.name
    return _seed(study.spec.seed, "fit", *names, run.repeat, run.fold)


def _split_seed(study: Study, dataset: Dataset, repeat: int) -> int:
    """Return the seed of a repeat's folds, which every method shares."""
    return _seed(study.spec.seed, "folds", dataset.summary.name, repeat)


def fit_task(study: Study, run: Run, from_pspunn: Mapping[str, Any]) -> StudyTask:
    """Return the task that does `run`."""
    entrant, dataset, tune = run.entrant, run.dataset, run.entrant.summary.tune
    fit = FoldFit(
        estimator=entrant.estimators[dataset.summary.task],
        params={**from_pspunn, **_params_for(dataset, entrant)},
        seed=_run_seed(study, run),
        n_folds=study.spec.folds,
        fold=run.fold,
        split_seed=_split_seed(study, dataset, run.repeat),
        keep_history=entrant.has_curves,
        candidates=combinations(tune) if tune else (),
        inner_folds=study.spec.inner_folds if tune else 0,
        keep=sorted(set(study.spec.keep)),
    )
    return StudyTask(fit, dataset, entrant.modules)


def discrete_task(spec: Spec) -> StudyTask | None:
    """Return the task for the discrete problem, if the study has it."""
    if (table := spec.discrete) is None:
        return None
    limits, seed = tuple(table.velocity_limits), _seed(spec.seed, "discrete")
    return StudyTask(
        DiscreteRuns(table.runs, table.particles, table.iterations, limits, seed, table.controls)
    )


def _seed(*parts: str | int) -> int:
    """Derive a seed from names, so that it does not depend on what else is in the study."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:4]) >> 1


def _params_for(dataset: Dataset, entrant: Entrant) -> Mapping[str, Any]:
    return {**entrant.params, **entrant.per_dataset.get(dataset.summary.name, {})}


def _check_params(dataset: Dataset, entrant: Entrant) -> None:
    """Refuse parameters that name a class or a column which `dataset` lacks."""
    params, name = _params_for(dataset, entrant), dataset.summary.name
    estimator = entrant.estimators[dataset.summary.task]
    if name in entrant.per_dataset:  # they may suit only the method's estimator for the other task
        build(estimator, {**entrant.params, **entrant.per_dataset[name]})
    for weights in (params.get("class_weight"), *entrant.summary.tune.get("class_weight", ())):
        for label in weights.keys() - dataset.rows.classes if isinstance(weights, dict) else ():
            hint = suggestion(label, dataset.rows.classes)
            raise InputError(
                f"'class_weight' names {label!r}, which is not a class of {name!r}. {hint}"
            )
    columns = [str(column) for column in dataset.rows.X.columns]
    for key in (key for key in _BY_COLUMN if entrant.method and isinstance(params.get(key), dict)):
        for column in sorted(params[key].keys() - columns):
            raise InputError(
                f"{key!r} names {column!r}, which is not an input of {name!r}. "
                f"{suggestion(column, columns)} What suits one data set goes in 'per_dataset'."
            )


def _mistaken_arms(spec: Spec, entrants: list[Entrant]) -> Iterator[str]:
    for arm, stand_ins in spec.arms.items():
        for kind, name in stand_ins.items():
            able = [e.summary.name for e in entrants if e.summary.kind == kind]
            if kind not in PAPER_METHODS:
                yield f"arm {arm!r}: There is no key {kind!r}. {suggestion(kind, PAPER_METHODS)}"
            elif name not in able:
                hint = suggestion(name, able) if able else "Add one."
                yield f"arm {arm!r}: No method of the kind {kind!r} is named {name!r}. {hint}"


def _labelled_for(entrant: Entrant, datasets: list[Dataset]) -> Entrant:
    """Call a linear model logistic regression, say, if all the data sets have classes."""
    task, *others = {dataset.summary.task for dataset in datasets}
    method, summary = entrant.method, entrant.summary
    if others or not method or task not in method.task_labels or summary.name == summary.label:
        return entrant
    label = summary.label.replace(method.label, method.task_labels[task], 1)
    return replace(entrant, summary=replace(summary, label=label))


def _repeated(what: str, names: Iterable[str]) -> list[str]:
    return [
        f"{count} {what} are named {name!r}. Remove one, or give it another 'name'."
        for name, count in Counter(names).items()
        if count > 1
    ]


def _labelled_apart(entries: list[_Entry]) -> list[_Entry]:
    """Add the name to a label that several share, as the embedded Iris and UCI's do."""
    counts = Counter(entry.summary.label for entry in entries)
    return [
        replace(entry, summary=replace(summary, label=f"{summary.label} ({summary.name})"))
        if counts[summary.label] > 1 and summary.label != summary.name
        else entry
        for entry in entries
        for summary in [entry.summary]
    ]


def _mismatches(datasets: list[Dataset], entrants: list[Entrant]) -> Iterator[str]:
    for entrant in entrants:
        place = f"method {entrant.summary.grid_name or entrant.summary.name!r}"
        suited = [dataset for dataset in datasets if dataset.summary.task in entrant.estimators]
        if not suited:
            task = next(iter(entrant.estimators))
            yield f"{place}: It does only {task}, and no data set has that task."
        mistakes: list[str] = []
        for dataset in suited:
            with noting(mistakes, place):
                _check_params(dataset, entrant)
        yield from mistakes
        names = [dataset.summary.name for dataset in datasets]
        for name in sorted(entrant.per_dataset.keys() - names):
            yield f"{place}: 'per_dataset' names no data set {name!r}. {suggestion(name, names)}"
    known = dict.fromkeys(e.summary.grid_name or e.summary.name for e in entrants)
    for summary in (dataset.summary for dataset in datasets):
        for name in (name for name in summary.methods or () if name not in known):
            hint = suggestion(name, known)
            yield f"data set {summary.name!r}: There is no method {name!r}. {hint}"
        if not any(summary.task in entrant.estimators for entrant in entrants):
            yield (
                f"data set {summary.name!r}: Its task is {summary.task}, which none of the methods "
                "can do. Add a method that can, or set 'task'."
            )


def _with_notes(dataset: Dataset, entrants: list[Entrant], folds: int) -> Dataset:
    summary, notes = dataset.summary, []
    idle = (
        e.summary for e in entrants if summary.task not in e.estimators and not e.summary.reading
    )
    if names := dict.fromkeys(method.grid_name or method.name for method in idle):
        notes.append(f"This is a {summary.task} task, so it is run without {'; '.join(names)}.")
    if rare := dataset.rare_classes(folds):
        shown = ", ".join(map(repr, rare[:5])) + (", ..." if len(rare) > 5 else "")
        notes.append(f"Warning: some folds lack the classes with under {folds} rows: {shown}.")
    return dataset.with_notes([*summary.notes, *notes])
