"""The two studies that need no experiment file from the user."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pspunn.errors import InputError
from pspunn.study.datasets import load_dataset
from pspunn.study.entrants import resolve_entry
from pspunn.study.plan import Study, assemble_study, check_size, load_study
from pspunn.study.spec import SpecError, parse_spec

_COMPARED: Mapping[str, list[Any]] = {
    "classification": [
        "pspunn",
        "pso-fhmax",
        "pso-fhmin",
        "cascade",
        "product-unit",
        {"name": "Logistic regression", "method": "linear"},
        "majority",
    ],
    "regression": [
        "product-unit",
        "pspunn",
        {"name": "Linear regression", "estimator": "sklearn.linear_model.LinearRegression"},
        {"name": "Random forest", "estimator": "sklearn.ensemble.RandomForestRegressor"},
        "majority",
    ],
}


def paper_study() -> Study:
    """Return the paper's protocol, which a wheel holds here and a clone in experiments/."""
    packaged = Path(__file__).with_name("paper.toml")
    return load_study(
        packaged if packaged.exists() else Path(__file__).parents[2] / "experiments" / "paper.toml"
    )


def comparison_study(entry: Mapping[str, Any], **protocol: int) -> Study:
    """Return the comparison of our methods on the one data set that `entry` describes."""
    content = {"datasets": [entry], **protocol}
    try:
        draft = parse_spec({**content, "methods": ["pspunn"]})
    except SpecError as error:  # the user typed options, not keys
        raise InputError(f"--{error.mistakes[0].removeprefix('datasets, entry 1, ')}") from error
    dataset = load_dataset(draft.datasets[0], Path(), draft.folds)
    task = dataset.summary.task
    sections = ["paper"] if task == "classification" else []
    spec = parse_spec({**content, "methods": _COMPARED[task], "report": sections})
    check_size(spec)
    entrants = [e for method in spec.methods for e in resolve_entry(method, Path(), spec.repeats)]
    return assemble_study(
        spec, Path(), f"Methods compared on {dataset.summary.source}", [dataset], entrants
    )
