import numpy as np
import pandas as pd
import pytest

from pspunn import FormulaRegressor


def drawn(axes, marker):
    return [line.get_xydata() for line in axes.lines if (line.get_marker() != "None") == marker]


def test_one_input_has_the_raw_points_and_a_curve_and_a_band_for_each_category():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"conc": np.tile(np.arange(1.0, 7), 2), "state": ["a"] * 6 + ["b"] * 6})
    y = np.where(X["state"] == "a", 9, 5) * X["conc"] / (2 + X["conc"]) + rng.normal(0, 0.1, 12)
    model = FormulaRegressor("V * conc / (K + conc)", per={"state": ["V"]}).fit(X, y)
    (axes,) = model.plot_effects(X, y, level=0.95).axes
    parts = zip("ab", drawn(axes, True), drawn(axes, False), axes.collections, strict=True)
    for state, points, curve, band in parts:
        own = X["state"] == state
        assert sorted(points.tolist()) == np.c_[X["conc"][own], y[own]].tolist()
        along = pd.DataFrame({"conc": curve[:, 0], "state": state})
        np.testing.assert_allclose(curve[:, 1], model.predict(along))
        top = band.get_paths()[0].vertices[:, 1].max()
        assert top == pytest.approx(model.predict_interval(along, 0.95).max())


def test_many_categories_get_a_panel_each_in_their_natural_order():
    X = pd.DataFrame({"x": np.tile([1.0, 2, 3], 11), "run": np.repeat(range(1, 12), 3)})
    y = X["x"] * X["run"] + np.tile([0.1, -0.1, 0], 11)
    X = X.astype({"run": "category"})
    figure = FormulaRegressor("a * x", per={"run": ["a"]}).fit(X, y).plot_effects(X, y)
    titles = [axes.get_title() for axes in figure.axes if axes.get_visible()]
    assert titles == [f"run = {run}" for run in range(1, 12)]


@pytest.mark.parametrize("others", ["", "+ d * mass"])
def test_a_column_with_few_values_is_drawn_at_those_values(others):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"cyl": rng.choice([3.0, 4, 6, 8], 41), "mass": rng.uniform(1, 2, 41)})
    y = 20 - X["cyl"] + 5 * (X["cyl"] == 4) + X["mass"] + rng.normal(0, 0.1, 41)
    model = FormulaRegressor(f"a + b * cyl + c * [cyl = 4] {others}").fit(X, y)
    marks = model.plot_effects(X, y).axes[0].lines[0].get_xydata()
    typical = pd.DataFrame({"cyl": [3.0, 4, 6, 8], "mass": X["mass"].median()})
    np.testing.assert_allclose(marks, np.c_[typical["cyl"], model.predict(typical)])


def test_an_axis_of_dates_gives_its_origin_and_unit_and_the_dates():
    X = pd.DataFrame({"date": pd.date_range("1988-01-15", periods=60, freq="91D")})
    y = np.arange(60) + np.random.default_rng(0).normal(size=60)
    figure = FormulaRegressor("a + b * date").fit(X, y).plot_effects(X, y)
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert axes.get_xlabel() == "date (years since 1988-01-01)"
    (top,) = axes.child_axes
    tick = next(tick for tick in top.get_xticklabels() if tick.get_text() == "2000")
    place = top.transData.transform(tick.get_position())
    assert axes.transData.inverted().transform(place)[0] == pytest.approx(12, abs=0.01)


@pytest.mark.parametrize(
    ("x", "scale"),
    [
        (np.geomspace(0.01, 100, 9), "log"),
        (np.r_[0, np.geomspace(0.01, 100, 9)], "symlog"),
        (np.r_[0.001, np.arange(1.0, 10)], "linear"),
    ],
)
def test_only_values_that_are_spread_by_ratios_get_a_log_axis(x, scale):
    X, y = pd.DataFrame({"x": x}), np.arange(len(x))
    (axes,) = FormulaRegressor("a + b * x").fit(X, y).plot_effects(X, y).axes
    assert axes.get_xscale() == scale
    assert axes.get_xlim()[0] < x.min()


def test_a_count_of_zero_does_not_cost_the_effects_their_log_axis():
    X = np.geomspace(0.5, 500, 30)[:, None]
    y = np.random.default_rng(0).poisson(X[:, 0]) * (X[:, 0] > 0.5)
    (axes,) = FormulaRegressor("a * x0^b", loss="poisson").fit(X, y).plot_effects(X, y).axes
    assert (axes.get_yscale(), axes.get_ylim()[0]) == ("symlog", 0)
    assert y.max() < axes.get_ylim()[1]
