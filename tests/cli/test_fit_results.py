"""What the command says about a fit, and about its scores."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pspunn import load_model
from pspunn.estimators.base import keep_model, model_of
from pspunn.evaluation.recipe import Recipe
from pspunn.formula.tree import add
from pspunn.model.formula import Formula

FIT = "fit t.csv --target y --folds 2 --jobs 1"


def law(n_rows=40):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 9, (2, n_rows))
    return pd.DataFrame({"a": a, "b": b, "y": 3 * a**2 / b * rng.normal(1, 0.001, n_rows)})


def prose(printed):
    return " ".join(printed.out.split())


@pytest.fixture
def after_each_fit(monkeypatch, remembered_fits):
    """Have `change(model, is_saved)` alter each fitted model, as another search might."""

    def install(change):
        fit = Recipe.fit

        def changed(recipe, table, progress=None):
            estimator = fit(recipe, table, progress)
            return keep_model(estimator, change(model_of(estimator), progress is not None))

        monkeypatch.setattr(Recipe, "fit", changed)

    return install


def with_doubt(doubt):
    return lambda model, _: replace(
        model, front=tuple(replace(p, doubt=doubt) for p in model.front)
    )


def shifted(model, by):
    return replace(model, network=Formula(add(model.formula.tree, by)), loss="squared")


def test_the_default_is_the_formula_its_constants_one_score_and_the_range(run, after_each_fit):
    after_each_fit(with_doubt(""))
    printed, model = run(FIT, law()), load_model("model.json")
    formula, *_, constants, score, ranges = printed.out.strip().split("\n\n")
    assert formula == model.formula().partition("\n\n")[0]
    assert all(f"\n{name} " in constants for name in model.summary()["name"])
    assert re.fullmatch(
        r"Held out \(2 folds\): R2 1.0000, .*\. Best baseline: .* \(Log-log fit\)\.", score
    )
    assert re.fullmatch(r"Fitted on 40 rows: a from [\d.]+ to [\d.]+; b from .*", ranges)
    assert len(printed.out.splitlines()) <= 20
    assert max(map(len, printed.out.splitlines())) <= 100
    details = prose(run(f"{FIT} --details"))
    for part in ("Always the mean", "Pareto front", "2 of the 2 folds", "predicts the me"):
        assert part in details
    assert "may be used" not in details


def test_the_reason_for_a_failed_check_is_printed(run, after_each_fit):
    after_each_fit(with_doubt("its residuals show a pattern"))
    assert "outside that range: its residuals show a pattern." in prose(run(FIT, law()))


def test_a_better_baseline_is_named(run):
    printed = prose(run(f"{FIT} --max-exponents 1", law()))
    assert "The baseline 'Log-log fit' predicts better. Consider it" in printed


def test_scores_that_flatter_the_saved_formula_are_disowned(run, after_each_fit):
    after_each_fit(lambda model, is_saved: model.select(0) if is_saved else model)
    assert "The folds found better formulas than the saved one" in prose(run(FIT, law()))


def test_folds_that_found_other_formulas_are_mentioned(run, after_each_fit):
    after_each_fit(lambda model, is_saved: model if is_saved else model.select(0))
    printed = prose(run(f"{FIT} --details", law()))
    assert "The folds found different formulas" in printed
    assert "not clearly better than always predicting the mean" in printed


def test_negative_predictions_of_a_positive_target_are_counted(run, after_each_fit):
    after_each_fit(lambda model, is_saved: model if is_saved else shifted(model, -1e6))
    assert "but 40 predictions are. To rule that out, use --loss relative" in prose(run(FIT, law()))


def test_class_weights_are_not_advised_to_a_method_that_takes_none(run):
    data = "x,y\n" + "".join(f"{x % 3}.5,{'rare' if x < 3 else 'usual'}\n" for x in range(30))
    printed = run(f"{FIT} --method pspunn --max-hidden 1", data)
    assert "of class 'rare'. Use the probabilities.\n" in printed.out
    assert "Its constants have no intervals: " in printed.out
    assert "std error" not in printed.out


def test_an_outlier_is_named_by_its_line_and_counts_in_the_headline(run):
    data = law()
    data.loc[5, "y"] = 123456
    printed = run(FIT, "A title\n\n" + data.to_csv(index=False))
    (warning,) = (line for line in printed.err.splitlines() if line.startswith("Warning"))
    assert "row 9" in warning
    assert "--gross-values keep" in warning
    assert "Held out (2 folds): R2 -" in printed.out
    assert "Without the outliers in row 9: R2 1.0000" in prose(printed)


@pytest.mark.parametrize("options", ["", "--drop date"])
def test_random_walks_by_date_are_scored_on_blocks_of_time(run, options):
    values = 100 + np.random.default_rng(0).normal(size=(100, 3)).cumsum(axis=0)
    data = pd.DataFrame(values, pd.date_range("2020-01-01", periods=100), ["a", "b", "y"])
    fit = f"fit t.csv --target y --formula 'p + q * a + r * b' --no-search --jobs 1 {options}"
    printed = prose(run(fit, data.sample(frac=1, random_state=0).to_csv(index_label="date")))
    assert "Held out (5 blocks of time): R2 -" in printed
    assert "follow each other in the order of 'date'" in printed
    assert "not clearly better than always predicting the mean" in printed
    by_blocks = load_model("model.json").summary()["std_error"]
    run(fit.replace(options or "--jobs 1", "--folds 0"), data.sample(frac=1, random_state=0))
    assert (by_blocks > 1.5 * load_model("model.json").summary()["std_error"]).all()


def test_repeats_groups_and_times_are_mentioned(run):
    data = law(20).assign(site=list("pq") * 10, day=pd.date_range("2024-01-01", periods=20))
    printed = run(f"{FIT} --group site --drop day", pd.concat([data, data[:3]]))
    assert printed.err.count("same inputs") == 1
    assert "6 rows have the same inputs as another" in printed.err
    assert "(2 folds, grouped by 'site')" in printed.out
    assert "(2 folds, forward in 'day')" in run(f"{FIT} --time day", data).out


def test_a_loggers_dates_become_an_input_and_a_warning_shows_them_as_dates(run):
    times, noise = pd.date_range("2026-03-01", periods=96, freq="h"), np.random.default_rng(0)
    heat = 15 + 4 * np.sin(np.arange(96) * np.pi / 12) + noise.normal(0, 0.1, 96)
    # Only the unbroken nights show that the month comes first.
    data = {"when": times.strftime("%m/%d/%y %H:%M"), "volts": noise.normal(3, 0.1, 96), "y": heat}
    assert "sin(6.28" in run("fit t.csv --target y --folds 0", pd.DataFrame(data)).out
    printed = run("predict model.json t.csv --interval 0.9", "when\n03/20/26 06:00\n")
    assert "such as 2026-03-20 06:00:00 (trained on 2026-03-01 to" in printed.err
    assert "'when' (2026-03-01 to 2026-03-04 23:00:00)" in printed.err
