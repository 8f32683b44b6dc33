"""``pspunn fit --formula``, and what works on its model."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from pspunn import load_model

FIT = "fit t.csv --target rate --formula 'Vmax * conc / (Km + conc)'"
QUICK = f"{FIT} --folds 0"


def michaelis_menten(conc, Vmax, Km):
    return Vmax * conc / (Km + conc)


def enzyme(noise=3.0):
    conc, state = np.tile([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 4), np.repeat(["on", "off"], 12)
    rate = michaelis_menten(conc, np.where(state == "on", 210, 160), 0.06)
    rate += np.random.default_rng(0).normal(0, noise, 24)
    return pd.DataFrame({"conc": conc, "state": state, "rate": rate})


def numbers(printed, name):
    (line,) = (line for line in printed.out.splitlines() if line.startswith(f"{name}  "))
    return [float(word) for word in line.removeprefix(name).split() if word != "to"]


def prose(printed):
    return " ".join(printed.out.split())


def records(printed):
    return list(csv.DictReader(io.StringIO(printed.out)))


def test_the_constants_and_their_errors_are_scipys(run):
    data = enzyme()[:12]
    printed = run(QUICK, data)
    values, covariance = optimize.curve_fit(
        michaelis_menten, data["conc"], data["rate"], (200, 0.1)
    )
    assert printed.out.startswith("rate = Vmax * conc / (Km + conc)\n")
    for name, value, error in zip(("Vmax", "Km"), values, np.diag(covariance) ** 0.5, strict=True):
        found, found_error, low, high = numbers(printed, name)
        assert (found, found_error) == pytest.approx((value, error), rel=5e-3)
        assert (high - low) / 2 == pytest.approx(stats.t.ppf(0.975, 10) * error, rel=0.1)
    assert "on 10 degrees of freedom. AIC" in printed.out
    assert printed.out.endswith("Fitted on 12 rows: conc from 0.02 to 1.1.\n")


@pytest.mark.parametrize("per", ["STATE=Vmax,Km", "state", "state=Vmax --per state=Km"])
def test_constants_by_category_are_tested_and_derived(run, per):
    derive = "--derive 'efficiency = Vmax / Km' --derive 'Vmax[on] - Vmax[off]'"
    printed = run(f"{QUICK} --per {per} {derive}", enzyme())
    assert printed.out.startswith("rate = Vmax * conc / (Km + conc)\n")
    assert "Vmax differs with state" in printed.out
    assert "Km does not differ significantly with state" in printed.out
    value = load_model("model.json").constants_
    ratio, difference = value["Vmax[on]"] / value["Km[on]"], value["Vmax[on]"] - value["Vmax[off]"]
    assert numbers(printed, "efficiency[on]")[0] == pytest.approx(ratio, rel=1e-3)
    assert numbers(printed, "Vmax[on] - Vmax[off]")[0] == pytest.approx(difference, rel=1e-3)


def test_numbered_categories_come_in_their_order(run):
    data = pd.DataFrame(
        {"id": np.repeat([10, 2], 3), "x": [1, 2, 3] * 2, "y": [1, 2, 3.1, 2, 4, 6]}
    )
    printed = run("fit t.csv --target y --formula 'a * x' --per id --folds 0", data)
    assert re.findall(r"^a\[(\d+)]", printed.out, re.M) == ["2", "10"]
    (row,) = records(run("predict model.json t.csv", "id,x\n2.0,5\n"))
    assert float(row["prediction"]) == pytest.approx(10)


@pytest.mark.parametrize(("sigma", "said"), [(3, "agrees with"), (0.3, "more than their sigmas")])
def test_sigmas_give_a_chi_square(run, sigma, said):
    data = enzyme()[:12].assign(error=sigma)
    printed = run(f"{QUICK} --sigma error", data)
    residuals = data["rate"] - load_model("model.json").predict(data[["conc", "state"]])
    chi_square = float(re.search(r"Chi-square (\S+)", printed.out)[1])
    assert chi_square == pytest.approx(((residuals / sigma) ** 2).sum(), rel=1e-3)
    assert said in prose(printed)
    cells = data.assign(rate=[f"{rate} ± {sigma}" for rate in data["rate"]]).drop(columns="error")
    assert run(QUICK, cells).out == printed.out


def test_initial_values_and_bounds_reach_the_fit(run):
    run(f"{QUICK} --initial Km=1/10,Vmax=200 --bounds Km=0,1: --bounds Vmax=:1e3", enzyme())
    model = load_model("model.json")
    assert model.initial == {"Km": 0.1, "Vmax": 200}
    assert model.constants_["Km"] == pytest.approx(0.1)


@pytest.mark.slow
def test_the_search_is_preferred_only_to_a_wrong_formula(run):
    x = np.linspace(1, 9, 30)
    data = pd.DataFrame({"x": x, "y": 3 * x**2 + np.random.default_rng(0).normal(0, 1, 30)})
    fit = "fit t.csv --target y --folds 3 --jobs 1 --formula"
    wrong = run(f"{fit} 'line(x)'", data).out
    assert re.search(r"The data prefer the formula that the search found .*:\n  y = .*x\^2", wrong)
    assert "prefer" not in run(f"{fit} 'a * x^2'").out
    assert "search" not in run(f"{fit} 'line(x)' --no-search").out


def test_a_row_that_alone_ruins_the_score_is_named(run):
    x = np.r_[np.linspace(1, 2, 19), 30]
    y = np.sqrt(x) + np.random.default_rng(0).normal(0, 0.02, 20)
    fit = "fit t.csv --target y --no-search --jobs 1 --formula 'a + b * x + c * x^3'"
    printed = prose(run(fit, pd.DataFrame({"x": x, "y": y})))
    assert "row 21 missed by more than the target's whole range" in printed


def test_a_date_that_the_formula_names_is_an_input(run):
    data = enzyme().assign(day=pd.date_range("2024-03-01", periods=24))
    data["rate"] = 5 + 2 * np.arange(24) + data["conc"]
    printed = run("fit t.csv --target rate --folds 0 --formula 'a + b * day + conc'", data)
    assert numbers(printed, "b")[0] == pytest.approx(2)
    assert "days since 2024-03-01" in printed.out
    assert "day from 2024-03-01 to 2024-03-24" in prose(printed)


def test_a_row_with_a_gap_is_neither_fitted_nor_scored(run):
    data, fit = enzyme(), f"{FIT} --folds 2 --jobs 1 --no-search"
    whole = run(fit, data.drop(3))
    data.loc[3, "conc"] = np.nan
    printed = run(fit, data)
    assert printed.out == whole.out
    assert "row 5" in printed.err
    assert "median" not in printed.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--formula 'a * cocn'", "Did you mean 'conc'"),
        ("--formula 'a * (conc'", "At character 5"),
        ("--formula ''", "The formula is empty"),
        ("--formula 'a * log(conc - 0.05)'", "row 2"),
        ("--formula 'a * conc' --drop conc", "'conc', which is a column but not an input"),
        ("--formula 'a * rate'", "'rate', which is a column but not an input"),
        ("--formula 'a * conc' --per state=b", "--per names 'b'"),
        ("--formula 'a * conc' --per stat=a", "Did you mean 'state'"),
        ("--formula 'a * conc' --per state=", "COLUMN=NAMES"),
        ("--formula 'a * conc' --initial a", "--initial takes NAME=VALUE"),
        ("--formula 'a * conc' --bounds a=3:1", "--bounds takes NAME=LOW:HIGH"),
        ("--formula 'a * conc' --monotonic conc=up", "--monotonic guides the search"),
        ("--formula 'a * conc' --method pspunn", "--method cannot be used with --formula"),
        ("--formula 'a * conc' --per state --group state", "one option or the other"),
        ("--per state", "--per needs --formula"),
    ],
)
def test_a_mistake_gets_one_line_and_no_model(run, options, message):
    printed = run(f"fit t.csv --target rate {options}", enzyme(), status=1)
    assert message in printed.err.splitlines()[-1]
    assert not Path("model.json").exists()


def test_solve_gives_the_input_for_each_reading(run):
    run(f"{QUICK} --per state=Vmax", enzyme())
    value = load_model("model.json").constants_
    readings = "tube,state,rate\na,on,100\nb,off,100\nc,off,\nd,off,500\n"
    printed = run("predict model.json t.csv --solve CONC --keep tube", readings)
    rows = records(printed)
    assert list(rows[0]) == ["tube", "estimate", "low", "high", "note"]
    for row, state in zip(rows, ("on", "off"), strict=False):
        exact = value["Km"] * 100 / (value[f"Vmax[{state}]"] - 100)
        assert float(row["low"]) < float(row["estimate"]) == pytest.approx(exact)
    assert [row["estimate"] for row in rows[2:]] == ["", ""]
    assert rows[3]["note"].startswith("no solution")
    assert "rows 4, 5" in printed.err
    solve = "predict model.json t.csv --solve conc --keep tube --replicates r1,r2"
    both, one = records(run(solve, "tube,state,r1,r2\na,on,98,102\nb,on,,100\n"))
    assert (both["tube"], one["tube"], both["estimate"]) == ("a", "b", rows[0]["estimate"])
    assert float(both["high"]) < float(one["high"]) == pytest.approx(float(rows[0]["high"]))


def test_several_solutions_are_said_and_a_range_chooses(run):
    x = np.arange(11.0)
    data = pd.DataFrame({"x": x, "y": (x - 5) ** 2 + 0.01 * (-1) ** x})
    run("fit t.csv --target y --folds 0 --formula 'quadratic(x)'", data)
    solve = "predict model.json t.csv --solve x"
    (row,) = records(run(solve, "y\n9\n"))
    assert (row["estimate"], row["note"][:17]) == ("", "several solutions")
    (row,) = records(run(f"{solve} --between 5:10"))
    assert float(row["estimate"]) == pytest.approx(8, abs=0.01)
    assert "no input 'z'" in run("predict model.json t.csv --solve z", status=1).err


def test_predict_and_score_name_the_rows_where_the_formula_is_undefined(run):
    run("fit t.csv --target rate --folds 0 --formula 'a + b * log(conc)'", enzyme())
    printed = run("predict model.json t.csv", "Title\n\nconc,rate\n0.5,160\n-1,3\n0.1,100\n")
    assert [bool(row["prediction"]) for row in records(printed)] == [True, False, True]
    assert "no value for 1 row (row 5)" in printed.err
    scored = run("score model.json t.csv")
    assert "no value for 1 row (row 5)" in scored.err
    assert "Scores on 2 rows" in scored.out
