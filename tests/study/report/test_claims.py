import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pspunn.replication.claims import FAILS, HOLDS, OPEN, verdict
from pspunn.study.report import wording
from pspunn.study.results import MethodSummary

PAPER = ("pspunn", "pso-fhmax", "pso-fhmin", "cascade")


@pytest.mark.parametrize(
    ("low", "high", "margin", "expected"),
    [
        (0.1, 2, None, HOLDS),
        (0, 2, None, OPEN),
        (-2, -0.1, None, FAILS),
        (math.nan, math.nan, None, OPEN),
        (0.002, 0.009, 0.01, HOLDS),
        (-0.02, 0.005, 0.01, OPEN),
        (-0.02, 0.02, 0.01, OPEN),
        (0.011, 0.02, 0.01, FAILS),
        (-0.02, -0.011, 0.01, FAILS),
        (math.nan, math.nan, 0.01, OPEN),
    ],
)
def test_the_rule(low, high, margin, expected):
    assert verdict(low, high, margin) == expected


def test_an_interval_shows_the_digit_that_decided_its_verdict():
    assert wording.effect(1.0, (0.004, 1.996), 1) == "+1.000 (+0.004, +1.996)"
    assert wording.effect(1.0, (-0.04, 2.04), 1) == "+1.00 (-0.04, +2.04)"


def test_each_claim_looks_in_the_right_direction(make_parts):
    def change(row):
        wins = ("pspunn", "pso-fhmin") if row["dataset"] == "iris" else ("pso-fhmax", "cascade")
        won = row["method"] in wins
        return {"test_score": 0.9 if won else 0.7, "n_hidden": 2 if won else 9}

    parts = make_parts(["iris", "wine"], PAPER, change=change, sections=["claims"], repeats=5)
    rows = parts["verdicts"].frame.to_numpy()[:, 1:].tolist()
    mixed = ["holds on iris; does not hold on wine"] * 2
    assert rows == [["not run", "n/a"], *[mixed] * 4, ["holds on all 2"] * 2]
    assert parts["Claim 2"] == "Holds on iris (+20.0 points); does not hold on wine (-20.0)."
    by_set = parts["verdicts"].numbers[["iris", "wine", "In every case"]].to_numpy().tolist()
    assert by_set == [["n/a", "n/a", "not run"], *[[HOLDS, FAILS, FAILS]] * 4, [HOLDS] * 3]


@pytest.mark.parametrize("repeats", [1, 2])
def test_what_would_carry_to_new_rows_is_there_on_these_however_few_the_repeats(
    make_parts, repeats
):
    def change(row):
        return {"test_score": 0.5 + (0.3 + 0.04 * row["repeat"]) * (row["method"] == "pspunn")}

    parts = make_parts(["iris", "wine"], PAPER, change=change, sections=["claims"], repeats=repeats)
    assert parts["claims"].numbers.loc[0, ["verdict_here", "verdict"]].tolist() == [HOLDS, HOLDS]


def test_a_steady_lead_is_there_on_these_rows_and_may_not_be_on_new_ones(make_parts):
    lead = np.array([[-8, 4, 16], [-8, 4, 19], [-8, 4, 22], [-8, 4, 25]])  # by repeat and fold

    def change(row):
        own = lead[row["repeat"], row["fold"]] * (row["method"] == "pspunn")
        return {"test_score": 0.7 + own / 100}

    parts = make_parts(["iris", "wine"], PAPER, change=change, sections=["claims"], repeats=4)
    row = parts["claims"].numbers.iloc[0]
    level = 1 - 0.05 / 2  # for two data sets
    here = stats.ttest_1samp([4, 5, 6, 7], 0).confidence_interval(level)
    assert (row["here_low"], row["here_high"]) == pytest.approx(here)
    error = math.sqrt(lead.var(ddof=1) * (1 / 12 + 1 / 2))
    fresh = stats.t.interval(level, 11, 5.5, error)
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(fresh)
    assert row[["claim", "verdict_here", "verdict"]].tolist() == [2, HOLDS, OPEN]
    assert row[["wins", "ties", "losses", "first_median"]].tolist() == pytest.approx([4, 0, 0, 74])


@pytest.mark.parametrize(("n_datasets", "expected"), [(7, OPEN), (8, HOLDS)])
def test_across_data_sets_a_clean_sweep_needs_eight(make_parts, n_datasets, expected):
    def change(row):
        return {"test_score": 0.8 + {"pspunn": 0.1, "pso-fhmin": -0.1}.get(row["method"], 0)}

    parts = make_parts("abcdefgh"[:n_datasets], PAPER, change=change, sections=["claims"])
    second, third = parts["across"].numbers.iloc[:2].to_dict("records")
    assert (second["wins"], second["p"]) == (n_datasets, 2 / 2**n_datasets)
    assert (second["verdict"], third["verdict"]) == (expected, FAILS if expected == HOLDS else OPEN)


def test_each_reading_takes_its_own_rivals_and_reuses_the_rest(make_parts):
    usual = {"max_hidden": 40, "error": "mse", "scaling": "standard"}
    log, paper = {"error": "log_mse"}, {"scaling": "paper"}
    sizes = {"pspunn": 3, "cascade": 1, "pso-fhmin": 3, "pso-fhmax": 40}
    methods = [MethodSummary(kind, kind, kind, usual, 3) for kind in sizes]
    for kind, reading, size in [
        ("pspunn", log, 20),
        ("pso-fhmin", log, 20),
        ("cascade", log, 5),
        ("cascade", paper, 9),
        ("cascade", log | paper, 12),
    ]:
        sizes[name := f"{kind} {reading}"] = size
        methods.append(MethodSummary(name, name, kind, usual | reading, 3, reading=reading))

    def change(row):
        swarm = row["method"].startswith(("pspunn", "pso-fhmin"))
        flips = {"early_flips": 9, "late_flips": 1}
        return {"n_hidden": sizes[row["method"]], "test_score": 0.7 + 0.2 * swarm} | flips

    parts = make_parts(methods=methods, change=change, sections=["claims"])
    sizes = parts["readings.png"].numbers.query("claim == 4").set_index(["error", "scaling"])
    assert sizes["difference"].to_dict() == {
        ("mse", "standard"): -2,
        ("mse", "paper"): 6,
        ("log_mse", "standard"): -15,
        ("log_mse", "paper"): -8,
    }
    assert parts["Claim 2"].endswith("under 4 readings): holds in all.")
    assert parts["Claim 4"].endswith("under 4 readings): holds in 1, does not hold in 3.")
    assert "all hold together under: summed error, [1, 3]." in parts["text"]
    assert len(parts["headline"].frame) == 4
    assert [text.get_text() for text in parts["readings.png"].draw().axes[2].texts][:2] == [
        "-2.0",
        "+6.0",
    ]


def test_an_arm_decides_again_only_the_pairs_that_it_changes(make_results, parts_of):
    scores = {"pspunn": 0.7, "pso-fhmax": 0.8, "pso-fhmin": 0.7, "cascade": 0.8, "linear": 0.95}
    more = [
        MethodSummary("tuned", "tuned", "pspunn", {}, 1),
        MethodSummary("after", "after", "cascade", {}, 1, follows="tuned"),
    ]

    def change(row):
        return {"test_score": (scores | {"tuned": 0.9, "after": 0.9})[row["method"]]}

    results = make_results("abcdefgh", [*scores, *more], change=change, sections=["claims"])
    arms = {"A": {"pspunn": "tuned", "cascade": "after"}, "B": {"pspunn": "tuned"}}
    parts = parts_of(dataclasses.replace(results, arms=arms))
    assert parts["arms"].frame[["Claim 2", "Claim 3", "Claim 5"]].to_numpy().tolist() == [
        ["does not hold (0-0-8, -10.0)"] * 3,
        ["holds (8-0-0, +10.0)", "-", "cannot tell (0-8-0, +0.0)"],
        ["-", "-", "holds (8-0-0, +10.0)"],
    ]
    assert parts["Claim 5"].startswith("Does not hold across the 8 data sets: 0 go")
    assert parts["Claim 5"].endswith("holds for “B”; cannot tell for “A”.")
    gains = parts["gains"].frame.iloc[1, -2:].tolist()
    assert gains == ["better (8-0-0, +20.0)", "worse (0-0-8, -5.0)"]
    assert "“tuned”: no (0-0-8" in parts["Which PSPUNN is more accurate than “Linear model”?"]
    assert "after" not in parts["headline"].frame
    assert "Against the best" not in parts["ranks-classification"].frame


def test_every_table_gives_a_pair_the_verdict_of_its_claim(make_parts):
    # Leads from clear to none: some pass the claim's correction but not Holm's, or the reverse.
    rng = np.random.default_rng(1)
    leads = dict(zip("abcd", (0.0, 0.012, 0.016, 0.02), strict=True))

    def change(row):
        lead = leads[row["dataset"]] * (row["method"] == "pspunn")
        return {"test_score": 0.8 + lead + rng.normal(0, 0.012)}

    seen = set()
    for _ in range(4):
        parts = make_parts(leads, PAPER[:2], change=change, sections=["claims"], repeats=6)
        verdicts = parts["claims"].numbers.query("claim == 2")["verdict_here"]
        outcomes = verdicts.map({HOLDS: "worse", FAILS: "better", OPEN: OPEN}).tolist()
        assert parts["pairs"].frame["Outcome"].tolist() == outcomes
        marked = parts["headline"].frame["PSO-FHmax"].str.contains("†")
        assert marked.tolist() == (verdicts == HOLDS).tolist()
        seen |= set(verdicts)
    assert seen == {HOLDS, OPEN}


def discrete_runs(offsets):
    luck = np.random.default_rng(0).uniform(0, 5, 50)  # swamps the effects unless runs are paired
    rows = [
        (*setting, run, iteration, 9.0 if iteration == 1 else luck[run] + offset)
        for setting, offset in offsets.items()
        for run in range(50)
        for iteration in (1, 2)
    ]
    columns = ["optimiser", "velocity_limit", "inertia", "run", "iteration", "best_value"]
    return pd.DataFrame(rows, columns=columns).sample(frac=1, random_state=0)


def test_claim_1_in_three_parts_at_each_inertia(make_parts):
    offsets = {
        ("binary", 6, "constant"): 0,
        ("binary", 6, "falling"): 0.051,
        ("hardlim", 1, "falling"): 0.05,
        ("hardlim", 2, "falling"): 0.052,
        ("hardlim", 1, "constant"): 0.002,
        ("hardlim", 2, "constant"): 2,
        ("random", 0, "none"): 1,
    }
    parts = make_parts(discrete=discrete_runs(offsets), sections=["claims", "paper"])
    verdicts = parts["inertia"].frame.iloc[:, 1:].map(lambda cell: cell.partition(" for ")[0])
    assert verdicts.to_numpy().tolist() == [[HOLDS, HOLDS, FAILS]] * 2 + [[FAILS, HOLDS, FAILS]]
    assert len(parts["figure3.png"].draw().legends[0].texts) == 3


def test_the_discrete_runs_of_the_first_release_had_no_inertia(make_parts):
    runs = discrete_runs(
        {("binary", 6, ""): 0, ("hardlim", 1, ""): 0.05, ("hardlim", 2, ""): 0.002}
    )
    parts = make_parts(discrete=runs.drop(columns="inertia"), sections=["claims"])
    evidence = parts["claim1"].numbers.query("claim == '1c'")
    assert evidence["difference"].tolist() == pytest.approx([0.05, 0.002])
    assert parts["verdicts"].frame.iloc[1, 1] == "does not hold for 1 of 2 velocity limits"


def test_claim_6_compares_the_first_and_last_tenth(make_parts):
    flips = [1, 3, *[50] * 16, 6, 8]
    row = make_parts(methods=["pspunn"], flips=flips, sections=["claims"])["claims"].numbers.iloc[0]
    assert row[["claim", "first", "second", "verdict"]].tolist() == [6, 2, 7, FAILS]


def test_a_shuffled_set_is_a_control_and_no_evidence_for_a_claim(make_results, parts_of):
    results = make_results(["iris", "noise"], PAPER, sections=["claims"], repeats=4)
    control = dataclasses.replace(results.datasets[1], shuffled=True, methods=["pspunn"])
    runs = results.runs.query("dataset == 'iris' or method == 'pspunn'")
    parts = parts_of(
        dataclasses.replace(results, datasets=[results.datasets[0], control], runs=runs)
    )
    assert set(parts["claims"].numbers["case"]) == {"iris"}
    assert parts["settling"].numbers["case"].tolist() == ["iris", "noise"]
    assert "on shuffled labels it holds on 1 of 1 set" in parts["Claim 6"]
    assert "failures" not in parts


def test_searches_are_compared_only_on_one_fitness_and_lower_wins(make_parts):
    ends = {"first": 0.5, "lower": 0.3, "other": 0.1}
    methods = [MethodSummary(n, n, "pspunn", {"k": 1 + (n == "other")}, 3) for n in ends]

    def change(row):
        return {"final_fitness": ends[row["method"]], "test_score": ends[row["method"]]}

    parts = make_parts(methods=methods, change=change, sections=["fitness"])
    columns = ["Method", "Mean", "Repeats won-tied-lost", "Outcome"]
    assert parts["fitness"].frame[columns].iloc[-1].tolist() == [
        "lower",
        "0.3000",
        "3-0-0",
        "better",
    ]
    assert "shares their fitness: other." in parts["text"]


def test_a_setting_for_one_data_set_counts_there_and_only_there(make_parts):
    own = {"max_hidden": 40, "per_dataset": {"wine": {"max_hidden": 10}}}
    methods = ["pspunn", MethodSummary("other", "other", "pspunn", own, 1)]
    options = {"change": lambda _: {"final_fitness": 1}, "sections": ["fitness", "paper"]}
    parts = make_parts(["iris", "wine"], methods, **options)
    assert set(parts["fitness"].frame["Data set"]) == {"iris"}
    parts = make_parts(["iris", "wine"], methods[1:], **options)
    assert parts["table2"].frame["Nmax"].tolist() == ["40", "10"]
