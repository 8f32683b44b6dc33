from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks import everyday
from benchmarks.search import ablation, rivals, tracks
from benchmarks.search.__main__ import store
from benchmarks.search.report import report
from benchmarks.search.runs import run_ours
from pspunn.formula.tree import evaluate


def test_an_everyday_curve_must_be_near_the_truth_inside_and_beyond():
    problem = next(tracks.everyday_problems(1))
    rows = everyday.measure(problem.name, 0)
    truth = evaluate(everyday.CURVES[problem.name].tree, problem.tasks[0].X_test)
    is_inside = np.arange(len(truth)) < len(rows.inside)
    assert problem.judge(truth + 1.9 * rows.best_miss * is_inside) == (True, pytest.approx(1.9))
    assert not problem.judge(truth + 2.1 * rows.best_miss * is_inside).solved
    assert problem.judge(truth + 0.09 * truth.max() * ~is_inside).solved
    assert not problem.judge(truth + 0.11 * truth.max() * ~is_inside).solved
    assert not problem.judge(np.where(is_inside, truth, np.nan)).solved


@pytest.mark.filterwarnings("ignore:Values far outside")
def test_a_real_curve_is_judged_against_its_fields_model_on_the_same_folds():
    x = np.arange(15.0)
    y = 2 * x + np.random.default_rng(0).normal(size=15)
    curve = tracks.RealCurve("line", "x", "y", "a * x + b")
    problem = tracks.real_problem("line", curve, pd.DataFrame({"x": x, "y": y}))
    assert not any(np.isin(task.X_test, task.X).any() for task in problem.tasks)
    lines = np.concatenate(
        [
            np.polyval(np.polyfit(task.X[:, 0], task.y, 1), task.X_test[:, 0])
            for task in problem.tasks
        ]
    )
    held_out = y[np.concatenate([task.X_test[:, 0] for task in problem.tasks]).astype(int)]
    assert problem.judge(lines) == (True, pytest.approx(1))
    assert problem.judge(held_out + 1.6 * (lines - held_out)) == (False, pytest.approx(1.6))


@pytest.mark.parametrize(
    ("certified", "miss", "is_solved"),
    [
        (4, 1.04, True),
        (4, 1.05, False),
        (4, np.nan, False),
        (1e-25, 1e-11, True),
        (1e-25, 1e-9, False),
    ],
)
def test_a_nist_problem_needs_the_certified_sum_or_rounding_errors(certified, miss, is_solved):
    assert tracks.judge_squares(np.zeros(4), certified, np.full(4, miss)).solved == is_solved


@pytest.mark.parametrize("wrong", [1 + 2e-10, np.nan, np.inf])
def test_an_equation_may_miss_one_row_in_a_hundred(wrong):
    truth = np.geomspace(1e-33, 1e-30, 1000)
    for n_wrong, is_solved in ((10, True), (11, False)):
        predictions = truth * np.where(np.arange(1000) < n_wrong, wrong, 1 + 5e-11)
        assert tracks.judge_exact(truth, predictions).solved == is_solved


def test_an_equations_rows_are_of_their_kinds_and_where_it_is_finite():
    inputs = "a:uniform:-1:1 b:whole:1:3 c:signedlog:1e-4:1 d:log:1:1e4"
    X, y = tracks.srsd_sample("sqrt(a) * b * c / d", inputs, 1000, np.random.default_rng(0))
    a, b, c, d = X.T
    assert_allclose(y, np.sqrt(a) * b * c / d, equal_nan=False)
    assert (len(y), set(b)) == (1000, {1, 2, 3})
    assert_allclose([np.mean(c < 0), np.mean(abs(c) < 0.01), np.mean(d < 100)], 0.5, atol=0.06)


def test_a_rivals_single_precision_does_not_cost_it_an_equation():
    X = np.random.default_rng(0).uniform(1, 5, (50, 2))
    y = X[:, 0] ** 2 * np.exp(-X[:, 1] / 3)
    model = rivals.from_operon("(0.000001 + (((1.000001 * X1) ^ 2) * exp(((-0.333333) * X2))))")
    assert_allclose(model(X), y, rtol=1e-4)
    assert not tracks.judge_exact(y, model(X)).solved
    assert tracks.judge_exact(y, rivals.polished(model, X, y)(X)).solved


def test_a_rerun_replaces_only_its_own_rows_and_rivals_meet_us_on_the_same_problems(tmp_path):
    def run(method, solved, **more):
        rows = {"problem": list("ABC")[: len(solved)], "solved": solved, "seconds": 2.0}
        key = {"track": "srsd", "method": method, "multiple": 1, "group": "easy", "seed": 0}
        return store(tmp_path / "search.csv", pd.DataFrame(rows | key | more))

    run("pspunn", [False, False, False])
    run("Operon", [True, False], on_front=True, budget=1.5)
    page = report(run("pspunn", [True, True, False]))
    assert "| easy | 2 of 3 (67%) |" in page
    assert "Missed: C." in page
    assert "| Operon | 1x, 1.50 s | 2.00 | 2.00 | 1 of 2 (50%) | 2 | 0 | 2 of 2 (100%) |" in page


def test_the_ablation_takes_a_mechanism_out_and_counts_the_misses():
    peak = next(each for each in tracks.everyday_problems(1) if each.name == "Spectral line")
    variants = [ablation.SHIPPED, "No shapes as starts", "No shapes as moves"]
    fit = partial(run_ours, peak)
    runs = pd.DataFrame([ablation.run(each, "Curves", peak.name, fit) for each in variants[:1]])
    with ablation.VARIANTS[variants[1]]():
        runs.loc[1] = ablation.run(variants[2], "Curves", peak.name, fit)
    assert runs["solved"].tolist() == [True, False]
    assert "| No shapes as moves | 0 |" in ablation.report(runs)
