"""The options that become an estimator's parameters, or a role of a column."""

import numpy as np
import pandas as pd
import pytest

from pspunn import InputError, load_model
from pspunn.cli.fit_parameters import recipe_for
from pspunn.data.training import TrainingTable
from pspunn.evaluation.recipe import Recipe

TABLE = TrainingTable(
    pd.DataFrame(columns=["Mass", "a=b", "dose, mg", "kind"]).astype({"kind": "category"}),
    pd.Series(["No", "yes"]),
    "regression",
    (),
)


@pytest.fixture
def parameters(monkeypatch):
    """Return the parameters that options give, to an estimator that takes them all."""

    def of(**options):
        taker = type("Taker", (), {"get_params": lambda _: options})
        monkeypatch.setattr(Recipe, "estimator", lambda _: taker())
        return recipe_for(TABLE, "product-unit", 0, options, None).params

    return of


@pytest.mark.parametrize(
    ("name", "entries", "expected"),
    [
        ("fixed", ["mass=2/3", "a=b = -1,5"], {"Mass": 2 / 3, "a=b": -1.5}),
        ("fixed", ["1=1,2=2"], {"Mass": 1, "a=b": 2}),
        ("monotonic", ["dose, mg=+1", "MASS=Down"], {"dose, mg": 1, "Mass": -1}),
        ("class_weight", ["no=1,YES=2.5"], {"No": 1, "yes": 2.5}),
        ("class_weight", ["Balanced"], "balanced"),
    ],
)
def test_pairs_are_read_as_people_type_them(parameters, name, entries, expected):
    assert parameters(**{name: entries}) == {name: expected}


def test_a_unit_is_passed_on_as_written(parameters):
    assert parameters(units=["mass=kg m/s^2"], target_unit="N")["units"] == {"Mass": "kg m/s^2"}


@pytest.mark.parametrize(
    ("name", "entries", "message"),
    [
        ("fixed", ["mass"], "--fixed takes COLUMN=POWER"),
        ("fixed", ["mass=1/0"], "--fixed takes"),
        ("fixed", ["mass=nan"], "--fixed takes"),
        ("fixed", ["mass=1", "Mass=2"], "two different values"),
        ("monotonic", ["mass=2"], "COLUMN=up or COLUMN=down"),
        ("units", ["mas=kg"], "--units mas=kg: .* Did you mean 'Mass'"),
        ("units", ["mass=kg"], "needs --target-unit"),
        ("fixed", ["kind=1"], "--fixed kind=1: Column 'kind' holds categories"),
        ("class_weight", ["yess=2"], "Did you mean 'yes'"),
        ("class_weight", ["yes=-1"], "a positive weight"),
    ],
)
def test_a_bad_pair_names_its_option(parameters, name, entries, message):
    with pytest.raises(InputError, match=message):
        parameters(**{name: entries})


def test_weights_reach_the_fit_and_the_scores(run):
    x = np.arange(1.0, 61)  # enough for each fold to trust its law beyond its own rows
    data = pd.DataFrame({"x": x, "w": x % 2, "y": np.where(x % 2, 2.5 * x, 100 - x)})
    printed = run("fit t.csv --target y --weight W --folds 2 --jobs 1", data)
    assert printed.out.startswith("y = 2.5 * x\n")
    assert "weighted by 'w'" in printed.out
    assert "'w'): R2 1.0000" in printed.out


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ("--fixed a=3 --monotonic b=up --factors powers", 0, "constraints (--fixed, --monotonic)."),
        ("--fixed a=1 --monotonic a=down", 1, "Error: --monotonic cannot be met"),
        ("--fixed a=1,b=1 --max-exponents 1", 1, "than --max-exponents allows"),
        ("--loss relative --gross-values keep", 1, "is -1 at row 5. Use another --loss."),
        ("--method cascade --max-hidden 1", 0, "--max-hidden allows more."),
    ],
)
def test_an_estimators_messages_name_options_and_rows(run, options, status, said):
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 40))
    y = np.arange(40) % 2 if "cascade" in options else b / a
    if "--loss" in options:
        y[[0, 3]] = np.nan, -1
    data = pd.DataFrame({"a": a, "b": b, "y": y})
    printed = run(f"fit t.csv --target y --folds 0 {options}", data, status)
    assert said in printed.err
    assert "_" not in printed.err


def test_class_weights_reach_the_fit(run):
    data = "x,y\n" + "".join(f"{x % 3}.5,{'rare' if x < 3 else 'usual'}\n" for x in range(30))
    assert "under 20% of class 'rare'" in run("fit t.csv --target y --jobs 1 --folds 2", data).out
    run("fit t.csv --target y --class-weight rare=50 --folds 0")
    assert load_model("model.json").predict(pd.DataFrame({"x": [1.5]}))[0] == "rare"


def test_help_groups_the_options(run):
    sections = run("fit --help").out.split("\n\n")
    (scores,) = (text for text in sections if text.startswith("Scores on held-out rows:"))
    assert [line.split()[0] for line in scores.splitlines() if line.startswith("  --")] == [
        "--folds",
        "--group",
        "--time",
    ]


def test_stated_units_are_those_of_new_rows_and_must_agree_with_the_file(run):
    fit = "fit t.csv --target y --folds 0 --units x=m --target-unit m"
    run(fit, "x,y\n" + "".join(f"{i}.5,{2 * i + 1}.0\n" for i in range(12)))
    assert float(run("predict model.json t.csv", "x\n150 cm\n").out.split()[1]) == pytest.approx(3)
    assert "1 mm is 0.001 m" in run("score model.json t.csv", "x,y\n1,2000 mm\n2,4000 mm\n").err
    assert "Pass --units x=cm." in run(fit, "x,y\n1 cm,2.5\n2 cm,4\n3 cm,6\n", 1).err
