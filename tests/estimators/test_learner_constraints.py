import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pspunn import ProductUnitClassifier, ProductUnitRegressor, load_model, save_model
from pspunn.errors import ConstraintWarning, InputError
from pspunn.formula.tree import columns_of
from pspunn.learner import formula_proposer
from pspunn.learner.formulas.search import find_formulas

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "error",
        "ignore:Values far outside",
        "ignore::pspunn.errors.LimitWarning",
        "ignore::pspunn.errors.UndefinedWarning",
    ),
]

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 5, (60, 3)), columns=["a", "b", "c"])
NOISE = RNG.normal(size=60)
SCATTER = np.exp(0.05 * NOISE)
MOTION = {"units": {"a": "m", "b": "s", "c": "m/s"}, "target_unit": "m"}
GRID = np.unique([*-np.logspace(-4, 4, 9), *np.logspace(-4, 4, 9), *np.linspace(-6, 6, 49)])


def fit(X, y, **params):
    return ProductUnitRegressor(random_state=0, **params).fit(X, y)


def assert_scales(model, X, powers, power):
    """Multiplying each column by t to its power multiplies every prediction by t ** power."""
    rows = pd.concat([X[:9], X[:9] * 30, X[:9] / 30])
    for point in model.front_.index:
        before = model.select(point).predict(rows)
        for t in (0.01, 100.0):
            moved = rows.assign(**{name: rows[name] * t**p for name, p in powers.items()})
            assert_allclose(model.predict(moved), before * t**power, rtol=1e-8)


def assert_monotonic(model, X):
    rows = pd.concat([X[:5], X[:3] * 30, X[:3] * -3], ignore_index=True)
    for point in model.front_.index:
        model.select(point)
        for name, sign in model.monotonic.items():
            swept = rows.loc[rows.index.repeat(len(GRID))]
            swept = swept.assign(**{name: np.tile(GRID, len(rows))})
            is_class = hasattr(model, "classes_")
            values = model.predict_proba(swept)[:, 1] if is_class else model.predict(swept)
            values = values.reshape(len(rows), -1)
            highest = np.fmax.accumulate(sign * values, axis=1)  # passes over undefined rows
            assert not (highest - sign * values > 1e-9 * np.abs(values)).any()


@pytest.mark.parametrize("loss", ["squared", "relative", "poisson"])
def test_a_fixed_power_holds_against_the_data_with_a_warning(loss):
    with pytest.warns(ConstraintWarning, match=r"contradict .*\(fixed\).* from 0\.\d+ to"):
        model = fit(X, X.a * X.b * SCATTER, loss=loss, fixed={"a": -0.5}, factors="powers")
    assert_scales(model, X, {"a": 1}, -0.5)
    assert not model.front_["extrapolates"].any()


@pytest.mark.parametrize("lowest", [0, -2])
def test_a_fixed_column_may_reach_zero_or_below(lowest):
    table = X.assign(a=X.a - X.a.min() + lowest)
    model = fit(table, table.a * table.b * SCATTER, fixed={"a": 1})
    assert not model.predict(table.assign(a=0.0)).any()
    assert_scales(model, table, {"a": 1}, 1)


def test_a_power_of_zero_leaves_a_column_out():
    assert_scales(fit(X, X.b * SCATTER, fixed={0: 0}, factors="powers"), X, {"a": 1}, 0)


def test_with_every_power_fixed_only_the_coefficient_is_fitted():
    model = fit(X, 7 * X.a * X.b / X.c, fixed={"a": 1, "b": 1, "c": -1})
    assert model.exponents_.tolist() == [[1, 1, -1]]
    assert_allclose(model.output_weights_, 7)


@pytest.mark.usefixtures("recwarn")
@pytest.mark.parametrize("cap", [{"max_hidden": 1}, {"max_exponents": 2}])
def test_a_cap_counts_the_fixed_part_and_still_gets_the_best_formula_within_it(cap):
    y = X.a * (3 + X.b)
    model = fit(X, y, fixed={"a": 1}, factors="powers", **cap)
    assert model.front_["n_hidden"].max() == 1
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize(("loss", "shift"), [("squared", 3), ("relative", 0), ("poisson", 3)])
def test_directions_hold_against_the_data_with_a_warning(loss, shift):
    y = np.exp(np.sin(X.a) + 0.3 * X.c - 0.2 * X.b) * SCATTER
    with pytest.warns(ConstraintWarning, match=r"contradict .*\(monotonic\)"):
        model = fit(X - shift, y, loss=loss, monotonic={"a": 1, "b": -1})
    assert_monotonic(model, X - shift)


@pytest.mark.usefixtures("recwarn")
def test_directions_hold_for_two_classes_on_a_table_that_is_sampled():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-3, 3, (6500, 2)), columns=["a", "b"])
    y = np.abs(table.a + 1) - table.b + rng.normal(size=6500) > 2
    model = ProductUnitClassifier(monotonic={"a": 1, "b": -1}, max_hidden=2, random_state=0)
    assert model.fit(table, y).score(table, y) > 0.8
    assert_monotonic(model, table)


def test_a_direction_holds_below_a_column_that_stopped_at_zero():
    table = X.assign(a=X.a - X.a.min())
    y = table.a**2 * table.b
    model = fit(table, y, monotonic={"a": 1})
    assert model.score(table, y) > 0.9999
    assert_monotonic(model, table)


@pytest.mark.usefixtures("recwarn")
def test_bends_follow_a_rising_step():
    y = (1 / (1 + np.exp(6 - 2 * X.a)) + X.b / 9) * SCATTER**0.1
    model = fit(X, y, monotonic={"a": 1, "b": 1})
    assert model.score(X, y) > 0.99
    assert_monotonic(model, X)


@pytest.mark.parametrize("shift", [0, [3, 0, 3]])
def test_a_change_of_units_rescales_the_prediction(shift):
    table = X - shift
    y = table.a + table.b * table.c
    model = fit(table, y + 0.01 * NOISE, **MOTION)
    assert model.dimensionless_groups_ == ["b * c / a"]
    assert model.score(table, y) > 0.9999
    assert_scales(model, table, {"a": 1, "c": 1}, 1)
    assert_scales(model, table, {"b": 1, "c": -1}, 0)


@pytest.mark.parametrize(
    ("formula", "is_consistent"),
    [("a * exp(-b * c / a)", True), ("a * exp(-b / 4)", False), ("b * c + 2", False)],
)
def test_a_free_formula_replaces_a_regularised_model_if_it_keeps_to_the_units(
    formula, is_consistent, monkeypatch
):
    def without_formulas_of_groups(table, *more):
        proposals = find_formulas(table, *more)
        return [
            each for each in proposals if table.inputs.shape[1] > 1 or not columns_of(each.tree)
        ]

    monkeypatch.setattr(formula_proposer, "find_formulas", without_formulas_of_groups)
    table = X[["a", "b", "c"]]
    with warnings.catch_warnings(action="ignore", category=ConstraintWarning):
        model = fit(table, table.eval(formula) * SCATTER, loss="relative", **MOTION)
    assert ("regularised" not in model.doubt_ and model.n_weights_ < 4) == is_consistent
    assert model.front_["n_exponents"].is_monotonic_increasing
    assert_scales(model, table, {"a": 1, "c": 1}, 1)
    assert_scales(model, table, {"b": 1, "c": -1}, 0)


def test_units_can_leave_one_product_or_a_constant_with_a_unit():
    table, units = X[["a", "b"]], {"a": "m", "b": "s"}
    model = fit(table, X.a / X.b * SCATTER, units=units, target_unit="km/h")
    assert (model.dimensionless_groups_, model.exponents_.tolist()) == ([], [[1, -1]])
    with pytest.warns(ConstraintWarning, match="No product of the columns has the target's unit"):
        model = fit(table, 2 * X.a**0.5 * SCATTER, units=units, target_unit="kg")
    assert model.exponents_.tolist() == [[0.5, 0]]


def test_units_and_directions_allow_a_sum_that_obeys_both(tmp_path):
    y = X.a + X.b * X.c
    model = fit(X, y * SCATTER, monotonic={"a": 1, "b": 1, "c": 1}, **MOTION)
    assert model.score(X, y) > 0.999
    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert loaded.dimensionless_groups_ == ["b * c / a"]
    exec(loaded.formula("python"), module := {})
    far = X[:5] * [1000, 0.001, 50]
    assert_allclose([module["predict"](row) for row in far.to_dict("records")], model.predict(far))
    assert_monotonic(loaded, X)
    assert_scales(loaded, X, {"a": 1, "c": 1}, 1)


def test_units_and_directions_hold_against_the_data():
    with pytest.warns(ConstraintWarning, match="contradict"):
        model = fit(X, 9 * X.a - X.b * X.c, monotonic={"a": 1, "b": 1}, **MOTION)
    assert_monotonic(model, X)
    assert_scales(model, X, {"b": 1, "c": -1}, 0)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"fixed": {"A": 1}}, "not a column. Did you mean 'a'"),
        ({"monotonic": {9: 1}}, "not a column"),
        ({"fixed": {"kind": 1}}, "categories"),
        ({"fixed": {"signed": 0.5}}, "'signed' to a broken power"),
        ({"fixed": {"a": 1, "b": 2}, "max_exponents": 1}, "more exponents than max_exponents"),
        ({"fixed": {"a": 1}, "monotonic": {"a": -1}}, "cannot be met"),
        ({"fixed": {"signed": 1, "a": 1}, "monotonic": {"a": 1}}, "changes sign"),
        ({"units": {"a": "m"}}, "needs target_unit"),
        ({"units": {"a": "m^"}, "target_unit": "m"}, "not a unit"),
        ({"units": {"a": "degC"}, "target_unit": "K"}, "arbitrary"),
    ],
)
def test_a_constraint_that_cannot_be_met_is_explained(params, message):
    table = X[["a", "b"]].assign(kind="one", signed=X.c - 3)[:12]
    with pytest.raises(InputError, match=message):
        fit(table, X.a[:12], factors="powers", **params)


def test_a_saturating_curve_keeps_its_standard_form_under_a_direction():
    table = pd.DataFrame({"s": np.geomspace(0.02, 2, 60)})
    model = fit(table, 200 * table.s / (0.1 + table.s) * SCATTER**0.3, monotonic={"s": 1})
    assert model.constants_["Km"] == pytest.approx(0.1, rel=0.05)
    assert_monotonic(model, table)


def test_a_direction_holds_for_a_negative_target():
    model = fit(X, -X.a * X.b * SCATTER, monotonic={"a": -1})
    assert model.score(X, -X.a * X.b) > 0.99
    assert_monotonic(model, X)
