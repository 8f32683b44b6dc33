"""The estimators' methods that say how sure they are, in Python and from the commands."""

import copy
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pspunn import (
    InputError,
    ProductUnitClassifier,
    ProductUnitRegressor,
    PSPUNNRegressor,
    load_model,
    save_model,
)
from pspunn.cli.app import run_command

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version-1"


def law(n_rows=60, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 5, (n_rows, 3)), columns=["a", "b", "idle"])
    return X, (3 * X["a"] ** 2 / X["b"] * rng.lognormal(0, 0.02, n_rows)).rename("y")


@pytest.fixture(scope="module")
def fitted():
    return ProductUnitRegressor(random_state=0).fit(*law())


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


@pytest.fixture(scope="module")
def swarm():
    return PSPUNNRegressor(max_hidden=4, k=0.01, max_iter=100, random_state=0).fit(*law(300))


def test_the_summary_lists_the_formulas_numbers_at_any_level(model):
    table = model.summary()
    assert list(table.columns[:5]) == ["term", "input", "estimate", "low", "high"]
    assert table["input"].tolist() == ["", "a", "b"]
    assert table["estimate"].tolist() == pytest.approx([3, 2, -1], rel=0.01)
    wide = model.summary(0.999)
    assert ((wide["low"] < table["low"]) & (table["high"] < wide["high"])).all()
    assert ((wide["low"] < [3, 2, -1]) & (wide["high"] > [3, 2, -1])).all()


def test_a_fixed_power_has_no_interval():
    table = ProductUnitRegressor(fixed={"a": 2}, random_state=0).fit(*law()).summary()
    assert table.set_index("input")["low"].isna().to_dict() == {"": False, "a": True, "b": False}


@pytest.mark.parametrize("level", [0, 1, 95, "0.9", None, np.nan])
def test_a_level_is_a_share(model, level):
    for method in (model.summary, lambda level: model.predict_interval(law()[0], level)):
        with pytest.raises(InputError, match="between 0 and 1"):
            method(level)


def test_every_point_covers_new_rows_and_does_the_same_from_its_file(model, swarm, tmp_path):
    X, y = law(2000, seed=1)
    for each in (model, swarm):
        save_model(each, tmp_path / "m.json")
        loaded = load_model(tmp_path / "m.json")
        for point in model.front_.index if each is model else [None]:
            if point is not None:
                each.select(point), loaded.select(point)
            low, high = each.predict_interval(X).T
            assert 0.8 < np.mean((low < y) & (y < high)) < 0.98
            assert (loaded.predict_interval(X) == np.column_stack([low, high])).all()
            pd.testing.assert_frame_equal(loaded.summary(), each.summary())


def test_outside_the_training_range_the_interval_widens_and_warns(model):
    X = pd.DataFrame({"a": [3, 6.5, 3], "b": 2, "idle": [3, 3, 1000]})
    with pytest.warns(UserWarning, match=r"1 row\(s\) lie outside the training range of 'a'"):
        low, high = model.predict_interval(X).T
    inside, outside, idle = np.log(high / low)
    assert outside > 1.1 * inside
    assert idle == inside


def test_a_version_1_file_falls_back_on_its_stored_error():
    old = load_model(VERSION_1 / "ProductUnitRegressor.json")
    columns = json.loads((VERSION_1 / "ProductUnitRegressor.json").read_text("utf-8"))["columns"]
    row = pd.DataFrame({column["name"]: [column["fill"]] for column in columns})
    with pytest.warns(UserWarning, match="saved without intervals"):
        interval = old.predict_interval(row, 0.95)
    error = old.front_.query("selected")["error"].item()
    assert np.ptp(interval) == pytest.approx(2 * 1.96 * error, rel=1e-4)
    assert old.summary()["note"].str.contains("fit the model again").all()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda records: records.pop(), "uncertainty must have"),
        (lambda records: records[0]["quantiles"].reverse(), "quantiles must rise"),
        (lambda records: records[0].update(reach=0.0), "reach"),
    ],
)
def test_a_damaged_record_is_refused(model, tmp_path, change, reason):
    save_model(model, path := tmp_path / "m.json")
    fields = json.loads(path.read_text())
    change(fields["uncertainty"])
    path.write_text(json.dumps(fields))
    with pytest.raises(InputError, match=reason):
        load_model(path)


def test_terms_add_up_to_the_prediction(model, swarm):
    X = law()[0][10:20]
    assert model.explain(X).columns[0] == model.formula().splitlines()[0].removeprefix("y = ")
    assert swarm.explain(X).shape == (10, swarm.n_hidden_ + 1)
    for each in (model, swarm):
        pd.testing.assert_series_equal(
            each.explain(X).sum(axis=1), pd.Series(each.predict(X), X.index)
        )
    assert swarm.summary()["note"].str.startswith("no interval").all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_explains_its_scores_and_gives_separated_classes_no_interval(n_classes):
    X, y = law()
    model = ProductUnitClassifier(random_state=0).fit(X, pd.qcut(y, n_classes, labels=False))
    parts, logs = model.explain(X), np.log(model.predict_proba(X))
    scores = parts.sum(axis=1) if n_classes == 2 else (parts[1] - parts[0]).sum(axis=1)
    assert scores.to_numpy() == pytest.approx(logs[:, 1] - logs[:, 0], abs=1e-6)
    assert model.summary()["low"].isna().all()
    assert model.summary()["note"].str.startswith("no interval").all()
    assert model.plot_effects(X).axes[0].get_ylabel().startswith("Probability")


def test_the_plot_shows_each_used_column_with_its_rows_about_the_curve(model):
    X, y = law()
    panels = model.plot_effects(X, y).axes
    assert [axes.get_xlabel() for axes in panels] == ["a", "b"]
    curve, rows = (line.get_xydata() for line in panels[0].lines)
    assert curve[:, 1] == pytest.approx(3 * curve[:, 0] ** 2 / X["b"].median(), rel=0.01)
    ratios = rows[:, 1] / np.interp(rows[:, 0], *curve.T)
    assert np.sort(ratios) == pytest.approx(np.sort(y / model.predict(X)), rel=0.01)


def test_a_notebook_gets_the_formula_typeset_once_there_is_one(model):
    assert "<math" in model._repr_mimebundle_()["text/html"]
    unfitted = ProductUnitRegressor()
    assert "<math" not in unfitted._repr_mimebundle_()["text/html"]
    assert unfitted._repr_mimebundle_()["text/plain"] == "ProductUnitRegressor()"
    assert unfitted._repr_latex_() is None


def test_resampling_draws_whole_groups_and_finds_a_twin_columns_formula(monkeypatch):
    rng = np.random.default_rng(0)
    a, groups = rng.uniform(1, 9, 40), np.arange(40) // 2
    X = pd.DataFrame({"a": a, "twin": a * rng.lognormal(0, 0.005, 40)})
    y = (X["a"] * X["twin"]) ** 0.5 * rng.lognormal(0, 0.05, 40)
    model, drawn = ProductUnitRegressor(factors="powers", random_state=0).fit(X, y), []
    fit, formula = ProductUnitRegressor.fit, model.formula()
    monkeypatch.setattr(ProductUnitRegressor, "fit", lambda *all: drawn.append(all[3]) or fit(*all))
    found = model.resample(X, y, groups=groups, n_resamples=8, n_jobs=1)
    assert all((w[::2] == w[1::2]).all() and w.sum() == 40 and not w.all() for w in drawn)
    assert 0 < found.same_form < 1
    assert (found.inputs < 1).any()
    assert found.rivals["error_ratio"].between(0.8, 1.3).all()
    assert found.rivals["formula"][0] in repr(found)
    assert model.formula() == formula
    table = model.summary()
    assert table["input_share"][1] == found.inputs[table["input"][1]]
    assert "form_share" not in model.select(0).summary()


@pytest.mark.slow
def test_the_commands_print_and_write_intervals(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = law()
    X.assign(y=y).to_csv("t.csv", index=False)
    line = "fit t.csv --target y --folds 0 --jobs 1 --resamples 2 --details --report r.html"
    units = "--units a=m,b=m --target-unit m"
    assert run_command([*line.split(), *units.split()]) == 0
    printed, model = capsys.readouterr().out, load_model("model.json")
    (row,) = (line for line in printed.splitlines() if "exponent of a" in line)
    low, high = (float(word) for word in row.split()[-3::2])
    assert [low, high] == pytest.approx(model.summary().loc[1, ["low", "high"]].tolist(), abs=1e-3)
    for words in (row.split("  ")[-1].strip(), "Of 2 refits", "dimensionless groups are: b / a"):
        assert words in printed
        assert words in Path("r.html").read_text("utf-8")
    for level in ("0.8", "80%", "80"):
        assert run_command(["predict", "model.json", "t.csv", "--interval", level]) == 0
        written = pd.read_csv(io.StringIO(capsys.readouterr().out))
        assert written[["low", "high"]].to_numpy() == pytest.approx(model.predict_interval(X, 0.8))
    for level in ("1", "wide", "nan", "100%"):
        assert run_command(["predict", "model.json", "t.csv", "--interval", level]) == 1
        assert "--interval takes a level" in capsys.readouterr().err
