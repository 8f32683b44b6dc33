"""Empty fits, recall, tuned values, known functions, and searches at any budget."""

import dataclasses
import math

import numpy as np
import pandas as pd
import pytest

from pspunn.study.results import MethodSummary


def test_fits_that_are_empty_or_no_better_are_counted_in_the_opening(make_parts):
    def change(row):
        units, fitness = [(0, 0.5), (2, 0.6), (2, 0.4)][row["fold"] if row["dataset"] == "x" else 2]
        parts = {"fitness_error": fitness - 0.05 * units, "fitness_penalty": 0.05 * units}
        return {"n_hidden": units, "final_fitness": fitness, "empty_fitness": 0.5} | parts

    parts = make_parts("xy", ["pspunn"], change=change)
    assert "no unit: 2 of 6 for PSPUNN (2 of 3 on x)." in parts["text"]
    row = parts["fitness-parts"].frame.iloc[0].tolist()
    assert row == ["x", "PSPUNN", "0.433", "0.067", "0.500", "0.500", "1", "2 of 3"]


def test_recall_is_a_mean_over_the_folds_that_have_the_class(make_results, parts_of):
    def change(row):
        return {"test_recalls": ["1 0.5", "0.7 nan", "0.7 0"][row["fold"]]}

    results = make_results(methods=["a"], change=change)
    dataset = dataclasses.replace(results.datasets[0], class_counts={"big": 148, "rare": 2})
    parts = parts_of(dataclasses.replace(results, datasets=[dataset]))
    assert parts["recall"].frame.iloc[:, 1:].to_numpy().tolist() == [
        ["big", "148", "80"],
        ["rare", "2", "25"],
    ]
    assert parts["datasets"].frame["Largest class (%)"][0] == "98.7"


def test_the_values_that_tuning_chose_are_counted(make_results, parts_of):
    tuned = MethodSummary("t", "t", "pspunn", {}, 1, tune={"k": [2, 0.5], "error": ["mse"]})
    results = make_results(methods=[tuned])
    runs = results.runs.assign(tuned_k=[2.0, 0.5, 0.5], tuned_error="mse")
    parts = parts_of(dataclasses.replace(results, runs=runs))
    assert parts["tuned"].frame["iris"][0] == "0.5/mse (2), 2/mse (1)"
    assert "k tuned among [2, 0.5]" in parts["methods"].frame["Settings"][0]


def test_an_infinite_error_beyond_the_range_counts_in_the_median(make_parts):
    def change(row):
        beyond = math.inf if row["method"] == "a" and row["fold"] else 3.0
        return {"inside_rmse": 0.1, "beyond_rmse": beyond, "recovered": int(beyond == 3)}

    parts = make_parts(["regression"], change=change)
    assert parts["rmse-beyond"].frame["regression"].tolist() == ["inf", "3"]
    assert parts["recovered"].frame["regression"].tolist() == ["1 of 3", "3 of 3"]
    assert parts["rmse-beyond"].bold == parts["recovered"].bold == {(1, 1)}


def test_a_grid_is_a_line_of_accuracy_against_size_beside_the_references(make_parts):
    grid = [MethodSummary(f"g{k}", f"g{k}", "pspunn", {}, 1, "g", {"k": k}) for k in (1, 2)]
    points = {"g1": (40, 0.9), "g2": (10, 0.8), "linear": (15, 0.85), "majority": (None, 0.7)}

    def change(row):
        return dict(zip(("n_weights", "test_score"), points[row["method"]], strict=True))

    picture = make_parts(methods=[*grid, "linear", "majority"], change=change)
    linear, line, level = picture["size-classification.png"].draw().axes[0].lines
    assert linear.get_xydata() == pytest.approx(np.array([[15, 85]]))
    assert line.get_xydata() == pytest.approx(np.array([[10, 80], [40, 90]]))
    assert level.get_ydata()[0] == pytest.approx(70)


@pytest.mark.parametrize(("datasets", "repeats"), [("x", 4), ("abcdefgh", 1)])
def test_a_search_may_lead_at_one_budget_and_trail_at_another(
    make_results, parts_of, datasets, repeats
):
    # From 1 with no unit to 0 at best, a fitness of 0.09 reaches the ten targets from 0.1 up.
    courses = {"slow": ([10, 1000], [2.0, 0.0]), "quick": ([10], [0.09])}
    methods = [MethodSummary(name, name, "pspunn", {}, repeats) for name in courses]

    def change(row):
        spent, best = courses[row["method"]]
        return {"evaluations": spent[-1], "final_fitness": best[-1], "empty_fitness": 1.0}

    results = make_results(datasets, methods, change=change, sections=["fitness"])
    histories = {
        tuple(place): pd.DataFrame(
            dict(zip(("evaluations", "best_fitness"), courses[place[1]], strict=True))
        )
        for place in results.runs.iloc[:, :4].itertuples(index=False)
    }
    parts = parts_of(dataclasses.replace(results, histories=histories))
    assert parts["anytime"].frame.to_numpy().tolist() == [
        ["slow", "0", "0", "100"],
        ["quick", "50 (better)", "50 (better)", "50 (worse)"],
    ]
    slow, quick = parts["anytime.png"].draw().axes[0].lines
    assert (slow.get_ydata()[[0, -1]].tolist(), set(quick.get_ydata())) == ([0, 100], {50})
