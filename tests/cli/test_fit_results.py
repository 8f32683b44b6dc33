"""What the command says about a fit, and about its scores."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pspunn import errors
from pspunn.cli import fit_report
from pspunn.estimators.base import keep_model, model_of
from pspunn.evaluation.assessment import Recipe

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


@pytest.mark.usefixtures("remembered_fits")
def test_a_law_is_vouched_for_on_one_screen(run):
    printed = run(FIT, law())
    assert "may be used outside the data" in prose(printed)
    assert "folds chose" not in printed.out
    assert len((printed.err + printed.out).splitlines()) <= 40
    assert max(map(len, printed.out.splitlines())) <= 100


def test_a_curve_is_not_vouched_for(run, after_each_fit):
    after_each_fit(
        lambda model, _: replace(
            model, front=tuple(replace(point, extrapolates=False) for point in model.front)
        )
    )
    assert "not a law: do not use it outside the data" in run(FIT, law()).out


@pytest.mark.parametrize(
    ("loss", "gives"), [("squared", "mean"), ("relative", "median"), ("poisson", "mean")]
)
def test_it_says_what_the_formula_gives(run, after_each_fit, loss, gives):
    after_each_fit(lambda model, _: replace(model, loss=loss))
    printed = run(FIT, law())
    assert f"Fitted by {loss}" in printed.out.replace("Poisson", "poisson")
    assert f"gives a {gives}." in prose(printed)
    assert prose(printed).count("gives") == 1
    assert ("Poisson regression" in printed.out) == (loss == "poisson")


def test_a_defeat_is_said_and_withdraws_the_claim_of_a_law(run):
    printed = prose(run(f"{FIT} --max-exponents 1", law()))
    assert "loses to 'Log-log fit'" in printed
    assert "by chance" not in printed
    assert "do not use it outside the data" in printed


def test_scores_that_flatter_the_saved_formula_are_disowned(run, after_each_fit):
    after_each_fit(lambda model, is_saved: model.select(0) if is_saved else model)
    assert "The folds chose better formulas than the saved one" in prose(run(FIT, law()))


def test_a_saved_formula_that_fails_only_on_small_values_is_disowned_too(run, after_each_fit):
    def shifted(model, is_saved):
        network = replace(model.network, bias=model.network.bias + 0.02 * is_saved)
        return replace(model, network=network, loss="squared")

    after_each_fit(shifted)
    assert "saved one, whose % error is" in prose(run(FIT, law()))


def test_folds_that_chose_other_terms_are_counted(run, after_each_fit):
    after_each_fit(lambda model, is_saved: model if is_saved else model.select(0))
    printed = prose(run(FIT, law()))
    assert "None of the 2 folds chose the same terms" in printed
    assert "the folds cast doubt on it" in printed


def test_negative_predictions_of_a_positive_target_are_counted(run, after_each_fit):
    def lowered(model, _):
        network = replace(model.network, bias=model.network.bias - 1e6, floor=-np.inf)
        return replace(model, network=network)

    after_each_fit(lowered)
    assert "never negative, but 40 predictions are. --loss relative" in prose(run(FIT, law()))
    printed = run(f"{FIT} --method pspunn --max-hidden 1", law().assign(y=np.arange(40)))
    assert "are. The default method with --loss poisson" in prose(printed)


def test_class_weights_are_not_advised_to_a_method_that_takes_none(run):
    data = "x,y\n" + "".join(f"{x % 3}.5,{'rare' if x < 3 else 'usual'}\n" for x in range(30))
    printed = run(f"{FIT} --method pspunn --max-hidden 1", data)
    assert "of class 'rare'. Use the probabilities.\n" in printed.out


def test_a_slip_is_named_by_its_line_and_neither_ruins_nor_escapes_the_scores(
    run, after_each_fit, monkeypatch
):
    monkeypatch.setattr(fit_report, "Picture", lambda _, caption, draw: caption)  # slow to draw

    def with_a_slip(model, is_saved):
        warnings.warn("X has a gross value at position 5.", errors.GrossValueWarning, stacklevel=1)
        warnings.warn("Raise max_exponents.", errors.SizeCapWarning, stacklevel=1)
        return replace(model, gross_values=((5, "y", 123456.0),)) if is_saved else model

    after_each_fit(with_a_slip)
    data = law()
    data.loc[5, "y"] = 123456
    printed = run(f"{FIT} --report r.html", "A title\n\n" + data.to_csv(index=False))
    slip, cap = (line for line in printed.err.splitlines() if line.startswith("Warning"))
    assert "123456 in row 9, column 'y'" in slip
    assert "--gross-values keep" in slip
    assert "Raise --max-exponents" in cap
    assert "learner    1.0000" in printed.out
    assert "leave out row 9, which the fit set aside. Over all rows they are R2 -" in prose(printed)
    assert "123456 in row 9" in Path("r.html").read_text("utf-8")


def test_repeats_groups_and_times_are_mentioned(run):
    data = law(20).assign(site=list("pq") * 10, day=pd.date_range("2024-01-01", periods=20))
    printed = run(f"{FIT} --group site --drop day", pd.concat([data, data[:3]]))
    assert printed.err.count("same inputs") == 1
    assert "6 rows have the same inputs as another" in printed.err
    assert "(2-fold cross-validation, grouped by 'site')" in printed.out
    assert "(2 folds, forward in 'day')" in run(f"{FIT} --time day", data).out
