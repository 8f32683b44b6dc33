"""The form of an experiment file. docs/experiments.md describes each key."""

import itertools
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from pspunn import limits
from pspunn.data.functions import FUNCTIONS
from pspunn.data.table import ReadOptions
from pspunn.errors import InputError, suggestion
from pspunn.study.results import Kept, Section, TaskName
from pspunn.text import one_line

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_Count = Annotated[int, Field(ge=1, le=limits.MAX_FITS)]
FILE_KEYS = tuple(option.name for option in fields(ReadOptions))
_FUNCTION_KEYS = ("rows", "noise", "idle_inputs")


def _as_column_names(value: Any) -> list[Any]:
    """Accept one column without brackets, and a position without quotes."""
    entries = value if isinstance(value, list) else [value]
    return [str(entry) if type(entry) is int else entry for entry in entries]


_Columns = Annotated[list[str], BeforeValidator(_as_column_names)]


class SpecError(InputError):
    """Everything that is wrong with an experiment, each mistake in one line."""

    def __init__(self, mistakes: Sequence[str]) -> None:
        self.mistakes = [one_line(mistake) for mistake in dict.fromkeys(mistakes)]
        super().__init__(" ".join(self.mistakes))


@contextmanager
def noting(mistakes: list[str], place: str) -> Iterator[None]:
    """Add the block's InputError to `mistakes`, so that the checking can go on."""
    try:
        yield
    except InputError as error:
        found = error.mistakes if isinstance(error, SpecError) else [str(error)]
        mistakes.extend(f"{place}: {mistake}" if place else mistake for mistake in found)


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    def _require_one_of(self, *keys: str) -> None:
        if sum(getattr(self, key) is not None for key in keys) != 1:
            raise ValueError(f"give exactly one of the keys {', '.join(map(repr, keys))}")


class DatasetEntry(_Form):
    """An entry of ``datasets``."""

    embedded: str | None = None
    path: Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$")] | None = None
    uci: Annotated[int, Field(ge=1, le=10**9)] | None = None
    name: _Name | None = None
    target: str | int | None = None
    task: TaskName | None = None
    columns: _Columns | None = None
    drop: _Columns = []
    text: _Columns = []
    number: _Columns = []
    replicates: _Columns = []
    group: str | int | None = None
    shuffle_labels: bool = False
    methods: Annotated[list[str], Field(min_length=1)] | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: Annotated[int, Field(ge=0)] | None = None
    sheet: str | int | None = None
    below_limit: str | None = None
    skip_rows: _Columns = []
    missing: _Columns = []
    date_order: str | None = None
    function: str | None = None
    rows: Annotated[int, Field(ge=1, le=limits.MAX_ROWS)] = 200
    noise: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    idle_inputs: Annotated[int, Field(ge=0, le=limits.MAX_COLUMNS // 2)] = 0

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        self._require_one_of("embedded", "path", "uci", "function")
        if self.path is not None and self.target is None:
            raise ValueError("a file needs the key 'target', the column to predict")
        if self.path is None and (keys := [k for k in FILE_KEYS if k in self.model_fields_set]):
            raise ValueError(f"the key {keys[0]!r} applies only to a file given by 'path'")
        given = self.model_fields_set
        if self.function is None and (keys := [k for k in _FUNCTION_KEYS if k in given]):
            raise ValueError(f"the key {keys[0]!r} applies only to a 'function'")
        others = sorted(given - {"function", "name", "methods", *_FUNCTION_KEYS})
        if self.function is not None and others:
            raise ValueError(f"the key {others[0]!r} does not apply to a 'function'")
        return self


class MethodEntry(_Form):
    """An entry of ``methods``."""

    method: str | None = None
    estimator: str | None = None
    name: _Name | None = None
    params: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    per_dataset: dict[str, dict[str, Any]] = {}
    repeats: _Count | None = None
    history: bool | None = None
    tune: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    follows: str | None = None
    task: TaskName | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        self._require_one_of("method", "estimator")
        names = {
            "params": set(self.params),
            "per_dataset": set().union(*self.per_dataset.values()),
            "grid": set(self.grid),
            "tune": set(self.tune),
        }
        for first, second in itertools.combinations(names, 2):
            # A setting for one data set may replace the one for all.
            if second != "per_dataset" and (both := sorted(names[first] & names[second])):
                raise ValueError(f"{both[0]!r} is in both {first!r} and {second!r}")
        return self


class DiscreteEntry(_Form):
    """The ``[discrete]`` table."""

    runs: Annotated[_Count, Field(ge=2)] = 200
    particles: Annotated[int, Field(ge=1, le=limits.MAX_PARTICLES)] = 10
    iterations: Annotated[int, Field(ge=1, le=limits.MAX_ITERATIONS)] = 200
    velocity_limits: Annotated[
        list[Annotated[float, Field(gt=0, le=1e6)]], Field(min_length=1, max_length=20)
    ] = [1.0, 2.0, 6.0, 20.0]
    controls: bool = False

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if len(set(self.velocity_limits)) < len(self.velocity_limits):
            raise ValueError("'velocity_limits' lists a value twice")
        contenders = (len(self.velocity_limits) + 1) * (1 + self.controls) + self.controls
        iterations = self.runs * contenders * self.iterations
        limits.check_limit(iterations, limits.MAX_DISCRETE_ITERATIONS, "iterations over all runs")
        limits.check_limit(
            self.runs * self.particles, limits.MAX_DISCRETE_PARTICLES, "particles over all runs"
        )
        return self


class ReadingsEntry(_Form):
    """The ``[readings]`` table."""

    max_hidden: Annotated[list[int], Field(min_length=1, max_length=10)] | None = None
    error: Annotated[list[str], Field(min_length=1, max_length=10)] | None = None
    scaling: Annotated[list[str], Field(min_length=1, max_length=10)] | None = None


def _dataset_by_name(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return {"function" if value in FUNCTIONS else "embedded": value}


def _method_by_name(value: Any) -> Any:
    return {"method": value} if isinstance(value, str) else value


class Spec(_Form):
    """An experiment."""

    title: _Name | None = None
    note: str = ""
    folds: Annotated[_Count, Field(ge=2)] = 3
    repeats: _Count = 1
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    datasets: Annotated[
        list[Annotated[DatasetEntry, BeforeValidator(_dataset_by_name)]], Field(min_length=1)
    ]
    methods: Annotated[
        list[Annotated[MethodEntry, BeforeValidator(_method_by_name)]], Field(min_length=1)
    ]
    report: list[Section] = []
    curve_points: Annotated[int, Field(ge=2)] | None = None
    discrete: DiscreteEntry | None = None
    readings: ReadingsEntry | None = None
    arms: dict[_Name, dict[str, str]] = {}
    inner_folds: Annotated[_Count, Field(ge=2)] = 3
    keep: list[Kept] = []

    @model_validator(mode="after")
    def _check_readings(self) -> Self:
        for table in ("readings", "arms"):
            if getattr(self, table) and "claims" not in self.report:
                raise ValueError(f'the table [{table}] needs report = ["claims"], which shows them')
        return self


_FORMS: Mapping[object, type[_Form]] = {
    "datasets": DatasetEntry,
    "methods": MethodEntry,
    "discrete": DiscreteEntry,
    "readings": ReadingsEntry,
}
_CHOICES: Mapping[object, tuple[str, ...]] = {
    "task": get_args(TaskName),
    "report": get_args(Section),
    "keep": get_args(Kept),
}
_WANTED = {
    "model_type": "should be a table, { key = value }",
    "dict_type": "should be a table, { key = value }",
    "list_type": "should be a list, [...]",
    "string_type": "should be text in quotes",
    "string_pattern_mismatch": "should be the name of a file, with / between folders",
    "bool_type": "should be true or false",
    "too_short": "should not be empty",
}


def unreadable(path: Path, error: OSError) -> InputError:
    """Return the error for a file that cannot be opened, with the nearest name if it is absent."""
    hint = ""
    if isinstance(error, FileNotFoundError):
        with suppress(OSError):
            if names := sorted(other.name for other in path.parent.iterdir() if other.is_file()):
                hint = " " + suggestion(path.name, names)
    return InputError(f"Cannot read {path}: {error.strerror}.{hint}")


def read_spec(path: Path) -> Spec:
    """Read the experiment file at `path`, and check its form."""
    try:
        with path.open("rb") as stream:
            content = stream.read(limits.MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    if len(content) > limits.MAX_SPEC_BYTES:
        raise InputError(f"An experiment file may have {limits.MAX_SPEC_BYTES:,} bytes at most.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("This is not UTF-8 text. Save it as UTF-8.") from error
    return parse_spec(_parse_toml(text))


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # Escapes make a curly quote or a no-break space stand out.
        found = re.search(r"at line (\d+)", str(error))
        lines = text.split("\n")[int(found[1]) - 1 :] if found else []
        quoted = f" The line is {lines[0].strip()[:100]!a}." if lines else ""
        raise InputError(f"This is not valid TOML: {error}.{quoted}") from error


def parse_spec(content: Mapping[str, Any]) -> Spec:
    """Check the form of an experiment that is given as plain data."""
    try:
        return Spec.model_validate(content)
    except ValidationError as error:
        details = error.errors()
        unknown = [str(d["loc"][-1]) for d in details if d["type"] == "extra_forbidden"]
        hints = {suggestion(key, Spec.model_fields) for key in unknown}
        # A misspelt key is one mistake, though it also leaves the right one missing.
        raise SpecError(
            [
                _explain(detail)
                for detail in details
                if detail["type"] != "missing" or f"Did you mean {detail['loc'][0]!r}?" not in hints
            ]
        ) from error


def _explain(detail: Mapping[str, Any]) -> str:
    kind, location, value = detail["type"], detail["loc"], detail["input"]
    if kind == "missing":
        return f"The key {location[-1]!r} is missing."
    if kind == "extra_forbidden":
        *location, key = location
        form = _FORMS[location[0]] if location else Spec
        if location and key in Spec.model_fields:
            hint = "It belongs at the top of the file, above any line in [brackets]."
        elif not location and key in DatasetEntry.model_fields:
            hint = f"It belongs to a data set: {{ path = ..., {key} = ... }}."
        else:
            hint = suggestion(key, form.model_fields)
        if form is MethodEntry and hint.startswith("Choose"):
            hint += f" An estimator's parameter goes in params = {{ {key} = ... }}."
        problem = f"There is no key {key!r}. {hint}"
    elif kind == "literal_error":
        choices = _CHOICES.get(location[-1]) or _CHOICES[location[0]]
        problem = f"{value!r} is unknown. {suggestion(str(value), choices)}"
    elif kind == "value_error":
        reason = str(detail["ctx"]["error"]).removesuffix(".")
        problem = f"{reason[0].upper()}{reason[1:]}."
    elif location[-1] in ("str", "int") and len(location) == 4 and location[0] == "datasets":
        location, problem = location[:-1], "This should be a name in quotes, or a position."
    else:
        wanted = _WANTED.get(kind) or detail["msg"].partition(" ")[2]
        problem = f"This {wanted.replace('a valid integer', 'a whole number')}. Got {value!r:.60}."
    place = ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in location)
    return f"{place}: {problem}" if place else problem
