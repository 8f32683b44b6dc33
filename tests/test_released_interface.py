"""What the last release's user docs show is still there. Additions pass.

fixtures/documented-interface.json is what this file prints, run as a script against that release.
Remove an entry only together with an upgrade step in CHANGELOG.md.
"""

import inspect
import json
import re
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main
from sklearn.base import BaseEstimator, is_classifier

import pspunn
from pspunn.cli.app import app, run_command
from pspunn.data.embedded import EMBEDDED
from pspunn.export.formats import FORMAT_OF_SUFFIX, FORMATS
from pspunn.methods import METHODS
from pspunn.study import results, spec

FIXTURES = Path(__file__).parent / "fixtures"
RELEASE = FIXTURES / "documented-interface.json"
RELEASED = json.loads(RELEASE.read_text()) if __name__ != "__main__" else {}
BRIEF = {"max_iter": 2, "max_hidden": 2, "max_epochs": 2, "backend": "numpy", "random_state": 0}


def signature(function):
    """Return the parameters that may be given by position, in order, and each one's default."""
    parameters = inspect.signature(function).parameters.values()
    return {
        "positional": [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD],
        "defaults": {p.name: default(p.default, p.default is p.empty) for p in parameters},
    }


def default(value, required):
    return (
        "required" if required else f"= {value.as_posix() if isinstance(value, Path) else value!r}"
    )


@cache
def table():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (40, 2)), columns=["a", "b"])
    return X, X["a"] ** 2 / X["b"]


@cache
def fitted(name):
    model, (X, y) = getattr(pspunn, name)(), table()
    model.set_params(**{key: BRIEF[key] for key in BRIEF.keys() & model.get_params().keys()})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # so brief a search falls short
        return model.fit(X, np.where(y > 2, "high", "low") if is_classifier(model) else y)


def member(value):
    if inspect.ismethod(value):
        # scikit-learn's own methods change with its version.
        return signature(value) if value.__module__.startswith("pspunn") else {}
    if isinstance(value, pd.DataFrame):
        return {"columns": list(value.columns), "index": value.index.name}
    return {"dimensions": np.ndim(value)}


def public_name(name):
    value = getattr(pspunn, name)
    if inspect.isclass(value) and issubclass(value, Exception):
        return {"bases": dict.fromkeys(base.__name__ for base in value.__mro__)}
    if not (inspect.isclass(value) and issubclass(value, BaseEstimator)):
        return signature(value)
    model = fitted(name)
    members = [key for key in dir(model) if not re.match(r"_|set_.*_request", key)]
    own = [key for key in members if key not in model.get_params() and hasattr(model, key)]
    return {**signature(value), "members": {key: member(getattr(model, key)) for key in own}}


def command(found):
    options = [each for each in found.params if each.param_type_name == "option"]
    arguments = [each for each in found.params if each not in options]
    return {
        "arguments": [default(each.default, each.required) for each in arguments],
        "flags": {
            flag: {
                "default": default(option.default, option.required),
                "takes a value": not option.is_flag,
                "repeats": option.multiple,
            }
            for option in options
            for flag in [*option.opts, *option.secondary_opts]
        },
    }


def commands():
    group = typer.main.get_command(app)
    return {"": command(group)} | {name: command(each) for name, each in group.commands.items()}


def experiment_keys():
    forms = (spec.Spec, spec.DatasetEntry, spec.MethodEntry, spec.DiscreteEntry)
    return {
        place: {key: default(f.default, f.is_required()) for key, f in form.model_fields.items()}
        for place, form in zip(("", "datasets", "methods", "discrete"), forms, strict=True)
    }


def choices():
    return {
        "methods": dict.fromkeys(METHODS),
        "embedded": dict.fromkeys(EMBEDDED),
        "formats": dict.fromkeys(FORMATS),
        "endings": dict(FORMAT_OF_SUFFIX),
        "report": dict.fromkeys(results.Section.__args__),
        "task": dict.fromkeys(results.TaskName.__args__),
    }


def csv_columns():
    columns = {"runs.csv": list(results.RUN_COLUMNS)}
    with tempfile.TemporaryDirectory() as folder:
        model, data, out = (f"{folder}/{name}" for name in ("m.json", "d.csv", "p.csv"))
        table()[0].to_csv(data, index=False)
        for name in ("ProductUnitRegressor", "ProductUnitClassifier"):
            pspunn.save_model(fitted(name), model)
            assert run_command(["predict", model, data, "--out", out]) == 0
            columns[f"predict, {name}"] = list(pd.read_csv(out).columns)
    return columns


PARTS = {part.__name__: part for part in (commands, experiment_keys, choices, csv_columns)}


def losses(old, new, place=""):
    """Yield what `new` lacks of `old`. A dict may gain keys, and a list entries at its end."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from losses(value, new[key], f"{place}/{key}")
            else:
                yield f"{place}/{key} is gone"
        for key in new.keys() - old.keys():
            if new[key] == "required" or (
                place.endswith("flags") and "required" in new[key].values()
            ):
                yield f"{place}/{key} is new, and required"
    elif isinstance(old, list) and isinstance(new, list):
        if new[: len(old)] != old or "required" in new[len(old) :]:
            yield f"{place} was {old}, and is {new}"
    elif old != new and old != "required" and not (place.endswith("/repeats") and new is True):
        yield f"{place} was {old}, and is {new}"


@pytest.mark.parametrize("name", RELEASED.get("names", ()))
def test_a_name_keeps_its_parameters_attributes_and_columns(name):
    assert name in pspunn.__all__
    assert not list(losses(RELEASED["names"][name], public_name(name)))


@pytest.mark.parametrize("part", PARTS)
def test_flags_keys_choices_and_columns_stay(part):
    assert not list(losses(RELEASED[part], PARTS[part]()))


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        (lambda a, b=1, d=4, *, c=2, e=5: 0, False),
        (lambda a=0, b=1, c=2: 0, False),
        (lambda a, d=4, b=1, *, c=2: 0, True),
        (lambda a, *, b=1, c=2: 0, True),
        (lambda a, b=7, *, c=2: 0, True),
        (lambda a, b=1: 0, True),
        (lambda a, b=1, *, c=2, d: 0, True),
    ],
)
def test_the_comparison_tells_an_addition_from_a_break(new, breaks):
    assert any(losses(signature(lambda a, b=1, *, c=2: 0), signature(new))) == breaks


if __name__ == "__main__":
    names = {name: public_name(name) for name in pspunn.__all__}
    manual = "".join(page.read_text() for page in [Path("README.md"), *Path("docs").glob("*.md")])
    for name, entry in names.items():
        words = set(re.findall(r"\w+", manual + inspect.getdoc(getattr(pspunn, name))))
        for key in entry.get("members", {}).keys() - words:
            del entry["members"][key]
    print(json.dumps({"names": names} | {key: part() for key, part in PARTS.items()}, indent=1))
