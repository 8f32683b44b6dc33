"""Made-up studies, whose numbers a test can set."""

import numpy as np
import pandas as pd
import pytest

from pspunn.methods import STUDY_METHODS as METHODS
from pspunn.report.document import Bullets, Picture, ReportTable
from pspunn.runner import compose
from pspunn.study.measuring import search_totals
from pspunn.study.results import RUN_COLUMNS, DatasetSummary, MethodSummary, StudyResults


def dataset_named(name):
    if name.startswith("regression"):
        return DatasetSummary(name, name, "regression", 150, 4, None, "Made up.")
    return DatasetSummary(name, name, "classification", 150, 4, 3, "Made up.")


def method_named(name, repeats):
    if name in METHODS:
        return MethodSummary(name, METHODS[name].label, name, {"max_hidden": 40}, repeats)
    return MethodSummary(name, name, "sklearn.Estimator", {}, repeats)


def made_up_results(
    datasets=("iris",),
    methods=("a", "b"),
    *,
    repeats=1,
    change=None,
    sections=(),
    discrete=None,
    flips=None,
):
    """`change` takes a row of the runs, and returns the entries to replace in it."""
    rng = np.random.default_rng(0)
    datasets = [dataset_named(name) for name in datasets]
    methods = [method_named(each, repeats) if isinstance(each, str) else each for each in methods]
    rows, histories = [], {}
    for dataset in datasets:
        for method in methods:
            if method.kind in METHODS and dataset.task not in METHODS[method.kind].estimators:
                continue
            for repeat, fold in np.ndindex(method.repeats, 3):
                score = rng.integers(42, 51) / 50
                balanced = score - 0.05 if dataset.n_classes else None
                values = (dataset.name, method.name, repeat, fold, rng.integers(1, 5), None, 0.98)
                values += (score, balanced, 0.5, 100, 50, 7, "")
                row = dict(zip(RUN_COLUMNS, values, strict=False))
                row |= (change and change(row)) or {}
                if row["error"]:
                    row |= dict.fromkeys(RUN_COLUMNS[4:10])
                elif method.name == "pspunn":
                    fall = rng.uniform(0.8, 1.2) / np.arange(1, 21)
                    histories[values[:4]] = pd.DataFrame(
                        {
                            "iteration": np.arange(1, 21),
                            "best_fitness": fall,
                            "best_n_hidden": 10 * fall,
                            "mean_n_hidden": 20 * fall,
                            "flag_flips": 100 * fall if flips is None else flips,
                        }
                    )
                    row = search_totals(histories[values[:4]].to_dict("list")) | row
                rows.append(row)
    runs = pd.DataFrame(rows, columns=RUN_COLUMNS)
    environment = {"Python": "3.11"}
    return StudyResults(
        "A study",
        3,
        repeats,
        5,
        datasets,
        methods,
        runs,
        histories,
        discrete,
        sections,
        environment,
    )


def named(results):
    """Return the tables and figures by name, the verdicts by claim, and the "text"."""
    parts = compose(results)
    tables = {part.name: part for part in parts if isinstance(part, ReportTable)}
    pictures = {f"{part.name}.png": part for part in parts if isinstance(part, Picture)}
    bullets = (item for part in parts if isinstance(part, Bullets) for item in part.items)
    verdicts = {lead.partition(".")[0]: text for lead, text in bullets}
    return tables | pictures | verdicts | {"text": " ".join(p for p in parts if isinstance(p, str))}


@pytest.fixture
def parts_of():
    return named


@pytest.fixture
def make_results():
    return made_up_results


@pytest.fixture
def make_parts():
    def make(*args, **kwargs):
        return named(made_up_results(*args, **kwargs))

    return make
