"""Fitting the user's own formula, against SciPy and against results that R publishes."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from pspunn import FormulaRegressor, InputError, load_model, save_model

# Treloar (1974), as in Bates and Watts (1988) and R's Puromycin.
PUROMYCIN = pd.DataFrame(
    {
        "conc": np.tile(np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2), 2)[:23],
        "state": ["treated"] * 12 + ["untreated"] * 11,
    }
)
RATE = pd.Series(
    [
        *(76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200),
        *(67, 51, 84, 86, 98, 115, 131, 124, 144, 158, 160),
    ],
    name="rate",
)
ENZYME = "Vmax * conc / (Km + conc)"
TIME = pd.DataFrame({"time": np.linspace(0, 10, 30)})
NOISE = np.random.default_rng(0).standard_normal(30)
SIGNAL = (5 * np.exp(-0.4 * TIME["time"]) + 1 + 0.05 * NOISE).rename("signal")


@pytest.fixture(scope="module")
def treated():
    return FormulaRegressor(ENZYME).fit(PUROMYCIN[:12], RATE[:12])


@pytest.fixture(scope="module")
def by_state():
    return FormulaRegressor(ENZYME, per={"state": ["Vmax", "Km"]}).fit(PUROMYCIN, RATE)


@parametrize_with_checks([FormulaRegressor("a * x0 + b")])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_constants_errors_and_statistics_are_scipys(treated):
    x, y = PUROMYCIN["conc"][:12], RATE[:12]
    values, covariance = optimize.curve_fit(lambda x, v, k: v * x / (k + x), x, y, [200, 0.1])
    table, residuals = treated.summary(), y - treated.predict(PUROMYCIN[:12])
    assert treated.constants_.to_dict() == pytest.approx({"Vmax": values[0], "Km": values[1]}, 1e-4)
    assert table["std_error"].tolist() == pytest.approx(np.sqrt(covariance.diagonal()), 1e-3)
    aic = -2 * stats.norm.logpdf(residuals, 0, np.sqrt(np.mean(residuals**2))).sum() + 2 * 3
    expected = {"n_rows": 12, "degrees_of_freedom": 10, "residual_std": 10.9337, "aic": aic}
    assert treated.statistics_.to_dict() == pytest.approx(expected, 1e-5)


def test_an_interval_ends_where_the_refitted_squares_rise_by_the_f_quantile(treated):
    x, y = PUROMYCIN["conc"][:12].to_numpy(), RATE[:12].to_numpy()

    def squares(km):
        return np.linalg.lstsq((x / (km + x))[:, None], y)[1][0]

    best = treated.constants_["Km"]
    limit = squares(best) * (1 + stats.f.ppf(0.95, 1, 10) / 10)
    ends = [optimize.brentq(lambda km: squares(km) - limit, best, far) for far in (1e-3, 1)]
    assert treated.summary().loc[1, ["low", "high"]].tolist() == pytest.approx(ends, 1e-3)


def test_constants_by_category_and_the_test_of_their_difference(by_state):
    names = ["Vmax[treated]", "Vmax[untreated]", "Km[treated]", "Km[untreated]"]
    assert by_state.constants_[names].tolist() == pytest.approx(
        [212.7, 160.3, 0.0641, 0.0477], 1e-3
    )
    km = by_state.differences_.loc["Km"]
    assert [km.difference, km.high - km.difference] == pytest.approx([0.0164, 0.0239], abs=1e-4)
    assert km.p_value == pytest.approx(0.167, abs=1e-3)
    assert by_state.differences_.loc["Vmax", "p_value"] < 1e-4


def test_the_test_of_many_categories_is_the_analysis_of_variance():
    X = pd.DataFrame({"run": np.arange(30) % 10 + 1})
    model = FormulaRegressor("level", per={"run": "all"}).fit(X, NOISE)
    assert model.constants_.index[[1, -1]].tolist() == ["level[2]", "level[10]"]
    reference = stats.f_oneway(*NOISE.reshape(3, 10).T)
    assert model.differences_.loc["level", ["statistic", "p_value"]].tolist() == pytest.approx(
        reference
    )


def test_each_category_gets_a_search_of_its_own_and_keeps_the_terms_in_order():
    x, centres = np.linspace(0, 100, 200), {"a": (10, 30), "b": (55, 90), "c": (20, 70)}
    X = pd.DataFrame({"x": np.tile(x, 3), "run": np.repeat(list(centres), 200)})
    y = np.concatenate(
        [np.exp(-((x - a) ** 2)) + np.exp(-((x - b) ** 2)) for a, b in centres.values()]
    )
    found = FormulaRegressor("gaussian(x) + gaussian(x)", per={"run": "all"}).fit(X, y).constants_
    for run, pair in centres.items():
        assert found[[f"centre1[{run}]", f"centre2[{run}]"]].tolist() == pytest.approx(pair)


@pytest.mark.parametrize("loss", ["squared", "relative"])
def test_known_errors_give_absolute_standard_errors_and_a_chi_square(loss):
    sigma, link = np.linspace(0.08, 0.04, 30), np.log if loss == "relative" else np.positive
    model = FormulaRegressor("a * exp(-k * time) + c", loss=loss).fit(TIME, SIGNAL, sigma=sigma)
    errors = sigma / SIGNAL if loss == "relative" else sigma
    _, covariance, details, *_ = optimize.curve_fit(
        lambda t, a, k, c: link(a * np.exp(-k * t) + c),
        *(TIME["time"], link(SIGNAL), [5, 0.4, 1], errors, True),
        full_output=True,
    )
    assert model.summary()["std_error"].tolist() == pytest.approx(
        covariance.diagonal() ** 0.5, 1e-3
    )
    chi_square = np.sum(details["fvec"] ** 2)
    expected = [chi_square, stats.chi2.sf(chi_square, 27)]
    assert model.statistics_[["chi_square", "p_value"]].tolist() == pytest.approx(expected)
    with pytest.warns(UserWarning, match="more than their sigmas allow"):
        table = model.fit(TIME, SIGNAL, sigma=sigma / 3).summary()
    assert (table["high"] - table["low"] > 2 * 2 * 1.96 * table["std_error"]).all()


def test_bounds_hold_and_equal_bounds_fix():
    bounds = {"k": (0.5, None), "plateau": (1, 1)}
    table = FormulaRegressor("plateau(time)", bounds=bounds).fit(TIME, SIGNAL).summary(0.99)
    assert table["name"].tolist() == ["y0", "k"]
    assert table.loc[1, ["estimate", "low", "note"]].tolist() == [0.5, 0.5, "at its bound"]


def test_a_bad_hint_does_no_harm():
    y = np.exp(-((TIME["time"] - 2) ** 2)) + NOISE / 50
    model = FormulaRegressor("gaussian(time)", initial={"centre": 8.5, "width": 0.2}).fit(TIME, y)
    assert model.constants_["centre"] == pytest.approx(2, abs=0.05)


def test_constants_that_the_data_cannot_determine_are_said_to_be_so():
    with pytest.warns(UserWarning, match="cannot determine 'a', 'b'"):
        model = FormulaRegressor("a * b * exp(-k * time) + c").fit(TIME, SIGNAL)
    assert model.summary()["low"].isna().tolist() == [True, True, False, False]
    assert np.isnan(model.derive("a / b")["low"].item())
    plain = FormulaRegressor("a * exp(-k * time) + c").fit(TIME, SIGNAL)
    assert model.derive("a * b").to_numpy() == pytest.approx(plain.derive("a").to_numpy(), 1e-3)


def test_a_curve_that_never_levels_off_sets_no_upper_limit():
    X = TIME.rename(columns={"time": "conc"})
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = FormulaRegressor(ENZYME).fit(X, 300 * X["conc"] / (300 + X["conc"]) + NOISE / 3)
    assert (np.ptp(model.summary()[["low", "high"]], axis=1) == np.inf).all()
    assert model.summary()["note"].str.contains("no upper limit|cannot determine").all()
    _, low, high = model.derive("Vmax / Km").iloc[0]
    assert 0.85 < low < 1 < high < 1.15


def test_rows_with_gaps_are_left_out_and_not_filled():
    gappy = TIME.assign(time=TIME["time"].where(TIME.index > 1), unused=np.nan)
    with pytest.warns(UserWarning, match="left out 2 rows with a gap in 'time'"):
        model = FormulaRegressor("plateau(time)").fit(gappy, SIGNAL)
    rest = FormulaRegressor("plateau(time)").fit(TIME[2:], SIGNAL[2:])
    pd.testing.assert_frame_equal(model.summary(), rest.summary())


@pytest.mark.parametrize(
    ("text", "more", "words"),
    [
        ("a * log(time)", {}, r"log\(time\) has no value at index 0, where time is 0"),
        ("a * (time - 3)^b", {}, r"\(time - 3\)\^b has no value at index 0"),
        ("a * exp(-k * t)", {}, "uses no column.*'time'"),
        ("a * exp(-k * tmie)", {}, "character 14.*Did you mean 'time'"),
        ("a * signal + time", {}, "'signal' is the target"),
        ("sine(time, a)", {}, r"sine\(x, amplitude, omega, phase\)"),
        ("logistic5(time)", {}, "There are exp"),
        ("gausian(time)", {}, "Did you mean 'gaussian'"),
        ("logistic4(time - 9)", {}, "takes the dose itself.*down to -9"),
        ("hill(log10(time + 2))", {}, "seems to be a logarithm"),
        ("plateau(time)", {"loss": "binomial"}, "from 0 to 1"),
        ("plateau(time)", {"bounds": {"K": (0, 1)}}, "Did you mean 'k'"),
        ("plateau(time)", {"bounds": {"k": (1, 0)}}, "pairs"),
        ("plateau(time)", {"initial": {"k[a]": 1}}, "no constant"),
        ("plateau(time)", {"per": {"run": ["k"]}}, "no column"),
        ("-a^2 - time", {"loss": "relative"}, "above 0 on every row"),
        (" + ".join(f"a{i} * time^{i}" for i in range(31)), {}, "31 constants, and 30 samples"),
        (" + ".join(f"a{i} * time" for i in range(501)), {}, "limit is 500"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_mistakes_are_named(text, more, words):
    with pytest.raises(InputError, match=words):
        FormulaRegressor(text, **more).fit(TIME, SIGNAL)


def test_a_far_origin_that_would_overflow_is_refused_with_the_cure():
    with pytest.raises(InputError, match=r"write \(time - 2000\)"):
        FormulaRegressor("plateau(time)").fit(TIME + 2000, SIGNAL)
    model = FormulaRegressor("plateau(time - 2000)").fit(TIME + 2000, SIGNAL)
    assert model.constants_["k"] == pytest.approx(0.4, 0.05)


def test_a_function_of_one_constant_has_the_image_of_its_interval(by_state):
    table = by_state.summary(0.9).set_index("name")[["estimate", "high", "low"]]
    expected = 1 / table.loc[["Km[treated]", "Km[untreated]"]].to_numpy()
    assert by_state.derive("1 / Km", 0.9).to_numpy() == pytest.approx(expected)
    assert by_state.derive("1 / (Km[treated] - 0.06)")["high"].item() == np.inf
    with pytest.raises(InputError, match="Did you mean 'Km'"):
        by_state.derive("1 / km")


def test_solving_a_line_inverts_its_prediction_interval():
    model = FormulaRegressor("line(time)").fit(TIME, 2 * TIME["time"] + 5 + NOISE)
    solved = model.solve("time", pd.Series([9.0, 20.0], index=["p", "q"]))
    assert solved.index.tolist() == ["p", "q"]
    slope, intercept = model.constants_
    assert solved["estimate"].tolist() == pytest.approx((np.array([9, 20]) - intercept) / slope)
    for end, side in (("low", 1), ("high", 0)):
        ends = model.predict_interval(solved[end].to_frame("time"), 0.95)[:, side]
        assert ends == pytest.approx([9, 20], 1e-6)
    line = stats.linregress(TIME["time"], 2 * TIME["time"] + 5 + NOISE)
    x, noise = solved["estimate"]["q"], model.statistics_["residual_std"]
    error = np.sqrt(noise**2 * (1 + 1 / 30) + (line.stderr * (x - 5)) ** 2) / slope
    assert np.ptp(solved.loc["q"]) == pytest.approx(2 * stats.t.ppf(0.975, 28) * error, 0.05)


def test_solving_uses_the_other_columns_and_takes_no_root_beyond_a_pole(by_state):
    X = pd.DataFrame({"state": ["treated", "untreated", "untreated", "untreated"]})
    with pytest.warns(UserWarning, match="2 rows, such as index 2: no solution"):
        solved = by_state.solve("conc", [100, 100, 165, 400], X)
    assert by_state.predict(
        X.assign(conc=solved["estimate"])[:2][["conc", "state"]]
    ) == pytest.approx(100)
    assert solved.isna().to_numpy()[2:].tolist() == [[True, False, False], [True, True, True]]
    assert 0.2 < solved["low"][2] < 1.1
    with pytest.raises(InputError, match="also uses 'state'"):
        by_state.solve("conc", 100)


def test_several_solutions_are_listed_and_one_can_be_chosen():
    model = FormulaRegressor("quadratic(time)").fit(TIME, (TIME["time"] - 5) ** 2)
    with pytest.warns(UserWarning, match="several solutions: 3.0, 7.0"):
        assert model.solve("time", 4).isna().all(axis=None)
    assert model.solve("time", 4, between=(5, 10))["estimate"].item() == pytest.approx(7)


def test_a_file_and_a_pickle_give_the_same_answers_and_hold_no_rows(by_state, tmp_path):
    save_model(by_state, tmp_path / "m.json")
    fresh = FormulaRegressor(**by_state.get_params()).fit(PUROMYCIN, RATE)
    assert RATE.to_numpy(float).tobytes() not in pickle.dumps(fresh)
    for copy in (load_model(tmp_path / "m.json"), pickle.loads(pickle.dumps(fresh))):
        for ask in (
            lambda model: model.summary(0.8),
            lambda model: model.differences_,
            lambda model: model.statistics_.to_frame(),
            lambda model: model.derive("Vmax / Km"),
            lambda model: model.solve("conc", [80, 120], {"state": "treated"}),
        ):
            pd.testing.assert_frame_equal(ask(copy), ask(by_state))


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_small_table_gives_a_consistent_fit_or_an_input_error(seed, tmp_path):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(3, 21)
    x, y = (
        rng.choice(
            [rng.normal(size=n_rows), rng.integers(0, 3, n_rows), rng.lognormal(size=n_rows)]
        )
        * 10.0 ** rng.integers(-9, 10)
        for _ in range(2)
    )
    shape = rng.choice(
        ["line", "power", "plateau", "hill", "logistic", "gaussian", "sine", "hinge"]
    )
    X, loss = pd.DataFrame({"x": x}), rng.choice(["squared", "squared", "relative", "poisson"])
    try:
        model = FormulaRegressor(f"{shape}(x)", loss=loss).fit(X, y)
    except InputError:
        return
    table, predictions = model.summary(), model.predict(X)
    assert np.isfinite(predictions).all()
    assert (table["estimate"].between(table["low"], table["high"]) | (table["note"] != "")).all()
    save_model(model, tmp_path / "m.json")
    pd.testing.assert_frame_equal(load_model(tmp_path / "m.json").summary(), table)
    if model.statistics_["degrees_of_freedom"]:
        low, high = model.predict_interval(X).T
        assert ((low <= predictions) & (predictions <= high)).all()
        assert len(model.solve("x", y)) == n_rows


def test_noise_that_grows_widens_the_interval_and_leaves_the_standard_error():
    x = np.linspace(0, 10, 400)
    y = 50 * np.exp(-0.4 * x) * np.random.default_rng(0).normal(1, 0.1, 400)
    size = FormulaRegressor("decay(x0)").fit(x[:, None], y).summary().iloc[0]
    values, covariance = optimize.curve_fit(lambda x, a, k: a * np.exp(-k * x), x, y, [50, 0.4])
    assert size.std_error == pytest.approx(covariance[0, 0] ** 0.5, 1e-3)
    assert size.high - values[0] > 2 * 1.96 * size.std_error
    assert "uneven noise" in size.note


def test_an_interval_ends_at_no_overflow_where_the_profile_is_flat():
    days = pd.DataFrame({"day": [*range(0, 21, 2), 21]})
    grams = [42, 51, 59, 64, 76, 93, 106, 125, 149, 171, 199, 205]  # chick 1 of R's ChickWeight
    assert FormulaRegressor("logistic(day)").fit(days, grams).summary()["high"][0] == np.inf


@pytest.mark.parametrize(("name", "lowest"), [("c", -9), ("logC", 1), ("log10_dose", 1)])
def test_log_doses_are_refused_with_a_cure_that_gives_the_hill_slope(name, lowest):
    X = pd.DataFrame({name: lowest + np.arange(6.0)})
    y = 5 + 95 / (1 + 10 ** (1.3 * (X[name] - lowest - 2.4)))
    with pytest.raises(InputError, match=rf"write 10\^{name} in its place"):
        FormulaRegressor(f"logistic4({name})").fit(X, y)
    model = FormulaRegressor(f"logistic4(10^{name})").fit(X, y)
    assert model.constants_["hill"] == pytest.approx(1.3)


@pytest.mark.filterwarnings("ignore")
def test_a_flat_curve_has_no_ec50_and_the_active_one_beside_it_has():
    dose, notes = np.repeat(np.geomspace(0.01, 100, 8), 3), []
    X = pd.DataFrame({"dose": np.tile(dose, 2), "drug": ["flat"] * 24 + ["active"] * 24})
    for noise in np.random.default_rng(0).normal(0, 3, (8, 24)):
        model = FormulaRegressor("logistic4(dose)", per={"drug": "all"})
        table = model.fit(X, np.r_[50 + noise, 100 / (1 + dose) - noise]).summary()
        notes.append(table.set_index("name")["note"]["EC50[flat]"])
        assert np.ptp(table.set_index("name").loc["EC50[active]", ["low", "high"]]) < 1
    assert notes.count("the data cannot determine it") >= 7


def test_a_count_that_the_formula_makes_zero_changes_nothing():
    y = np.random.default_rng(0).poisson(40 * TIME["time"] / (2 + TIME["time"]))
    model = FormulaRegressor("michaelis_menten(time)", loss="poisson")
    without = model.fit(TIME[1:], y[1:]).summary()
    pd.testing.assert_frame_equal(model.fit(TIME, y).summary(), without, rtol=1e-4)
    assert model.predict_interval(TIME[:1])[0, 0] == 0
    with pytest.raises(InputError, match="above 0"):
        model.fit(TIME, y + 1)


def test_the_binomial_loss_is_logistic_regression_on_trials_or_on_their_shares():
    X = pd.DataFrame({"dose": np.repeat(np.arange(6.0), 20)})
    y = (np.arange(120) % 20 < np.repeat([1, 4, 9, 13, 18, 20], 20)).astype(int)
    reference = LogisticRegression(C=1e12, tol=1e-10).fit(X, y)
    design, p = np.column_stack([np.ones(120), X]), reference.predict_proba(X)[:, 1]
    errors = np.linalg.inv(design.T * (p * (1 - p)) @ design).diagonal() ** 0.5
    model = FormulaRegressor("1 / (1 + exp(-a - b * dose))", loss="binomial")
    shares = y.reshape(6, 20).mean(axis=1)
    for given in ((X, y), (X[::20], shares, np.full(6, 20))):
        table = model.fit(*given).summary()
        expected = [*reference.intercept_, *reference.coef_[0]]
        assert table["estimate"].tolist() == pytest.approx(expected, 1e-4)
        assert table["std_error"].tolist() == pytest.approx(errors, 1e-3)
        half = model.solve("dose", 0.5).to_numpy()
        assert half == pytest.approx(model.derive("-a / b").to_numpy(), 0.03)
    with pytest.raises(InputError, match="number of trials"):
        model.fit(X[::20], shares)


def test_replicates_of_a_reading_are_averaged_and_narrow_its_interval():
    model = FormulaRegressor("line(time)").fit(TIME, 2 * TIME["time"] + 5 + NOISE)
    solved = model.solve("time", [[14, 15, 16, 15], [15, np.nan, np.nan, np.nan]])
    assert solved["estimate"][0] == solved["estimate"][1]
    four, one = solved["high"] - solved["low"]
    assert four / one == pytest.approx(np.sqrt((1 / 4 + 1 / 30) / (1 + 1 / 30)), 0.01)
