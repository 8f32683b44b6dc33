"""The search over trees. Noisy rows are a random experiment, so these tests assert rates."""

import math

import numpy as np
import pytest

from pspunn.formula.fitting import Observations, fit
from pspunn.formula.parser import parse
from pspunn.formula.tree import (
    Column,
    Number,
    add,
    constants_of,
    evaluate,
    multiply,
    nodes,
    with_constants,
)
from pspunn.learner import tuning
from pspunn.learner.budget import Budget
from pspunn.learner.finishing import with_plain_signs
from pspunn.learner.formulas import checks, regressions
from pspunn.learner.formulas.behaviour import Behaviour
from pspunn.learner.formulas.candidates import Sample, noise_families
from pspunn.learner.formulas.curves import Library
from pspunn.learner.formulas.description import description_length, form_cost, precision_cost
from pspunn.learner.formulas.forms import outline, shape_call
from pspunn.learner.formulas.moves import Scan
from pspunn.learner.formulas.search import find_formulas
from pspunn.learner.formulas.table import Table

COLUMNS = {name: Column(index) for index, name in enumerate("abcde")} | {"x": Column(0)}


def table_of(inputs, target):
    inputs = inputs.reshape(len(target), -1)
    order = np.random.default_rng(0).permutation(len(target))
    return Table(inputs[order], np.isin(inputs, (0, 1)).all(axis=0), target[order])


def search(inputs, target, **options):
    losses = ["squared", "relative"] if target.min() > 0 else ["squared"]
    return find_formulas(table_of(inputs, target), losses, Budget(20, 100, None), **options)


def truth(text, inputs):
    return evaluate(parse(text, COLUMNS), inputs.reshape(len(inputs), -1))


def noisy(values, share, seed):
    return values + share * values.std() * np.random.default_rng(seed).normal(size=len(values))


UNEVEN = np.sort(np.random.default_rng(0).uniform(0, 60, 150))
DOSES = np.repeat([0, *np.geomspace(0.01, 100, 9)], 3)


@pytest.mark.parametrize(
    ("text", "x", "names"),
    [
        ("4 + 55 * exp(-(x - 633)^2 / 50)", np.linspace(600, 670, 71), {"centre", "width"}),
        ("0.4 + 0.12 * cos(4.2 * x + 1)", UNEVEN, {"omega", "amplitude"}),
        ("8 + 92 / (1 + (x / 0.8)^1.6)", DOSES, {"EC50", "hill"}),
        ("3 + 0.5 * x + 4 * max(x - 18, 0)", np.arange(30.0), {"breakpoint"}),
        ("11 * (exp(-0.09 * x) - exp(-1.4 * x))", np.geomspace(0.25, 24, 11), {"ka", "ke"}),
        ("70 * x / (2 + x)", np.geomspace(0.3, 30, 8), {"Vmax", "Km"}),
        (
            "9 * exp(-(x - 17)^2 / 9) + 7 * exp(-(x - 33)^2 / 12)",
            np.linspace(0, 50, 120),
            {"centre1", "centre2"},
        ),
    ],
)
@pytest.mark.slow
def test_a_standard_curve_is_found_under_its_fields_names(text, x, names):
    found = [search(x, noisy(truth(text, x), 0.03, seed))[0].tree for seed in range(4)]
    assert sum(names <= constants_of(tree).keys() for tree in found) >= 3


@pytest.mark.parametrize(
    "text",
    [
        "cos(a - b)",
        "((a - b)^2 + c^2)^0.5",
        "a * b * c^-1 * (d^2 - b^2)^-1",
        "a * (exp(b * c / d) - 1)",
        "a * b / (a + b)",
    ],
)
@pytest.mark.slow
def test_a_sum_inside_a_factor_is_found_and_written_as_people_write_it(text):
    inputs = np.random.default_rng(0).uniform(1, 5, (150, 4)) + np.array([0, 0, 0, 5])
    found = [search(inputs, noisy(truth(text, inputs), 0.005, seed))[0].tree for seed in range(2)]
    assert outline(parse(text, COLUMNS)) in map(outline, found)


@pytest.mark.parametrize(
    "text", ["b^7 * a^3 - 0.5 * a^6", "2e-19 * a * b * c / d", "20 * (a - a^3 / 3 - b + 0.5)"]
)
def test_exact_rows_with_both_signs_and_many_decades_give_the_exact_formula(text):
    rng = np.random.default_rng(0)
    inputs = rng.choice([-1, 1], (400, 4)) * 10 ** rng.uniform(-1, 1, (400, 4))
    tree = search(inputs[:200], truth(text, inputs[:200]))[0].tree
    np.testing.assert_allclose(evaluate(tree, inputs[200:]), truth(text, inputs[200:]), rtol=1e-8)
    assert sum(type(node) is Column for node in nodes(tree)) <= 4


@pytest.mark.parametrize("text", ["3 + 0.4 * x", "20 + 60 * exp(-x / 9)", "2 * sin(0.9 * x) + 5"])
@pytest.mark.slow
def test_moving_the_origin_changes_no_prediction(text):
    x, later = np.arange(40.0), np.arange(60.0)[:, None]
    y = noisy(truth(text, x), 0.03, 0)
    near = evaluate(search(x, y)[0].tree, later)
    for origin in (1990, 1.7e9):
        far = evaluate(search(x + origin, y)[0].tree, later + origin)
        np.testing.assert_allclose(far, near, atol=0.02 * np.ptp(y))


@pytest.mark.slow
def test_few_noisy_rows_of_a_line_stay_a_line_and_noise_stays_a_constant():
    x = np.arange(1.0, 16)
    noises = [np.random.default_rng(seed).normal(size=15) for seed in range(8)]
    lines = [search(x, 5 + 2 * x + noise)[0].tree for noise in noises]
    assert sum(outline(tree) == "((c*x0)+c)" for tree in lines) >= 6
    assert sum(outline(search(x, noise)[0].tree) == "c" for noise in noises) >= 7


def test_a_rate_that_is_known_to_a_few_per_cent_is_never_made_exact():
    x = np.linspace(0, 6, 20)
    for seed, rate in enumerate([math.pi / 4, 0.5, 1.0, 3 / (8 * math.pi)]):
        tree = search(x, noisy(7 * np.exp(-rate * x), 0.05, seed))[0].tree
        assert {abs(node.value) for node in nodes(tree) if type(node) is Number} <= {1.0}


def test_a_wild_row_gets_no_term_of_its_own():
    x = np.linspace(1, 10, 60)
    y = noisy(2 + 3 * x, 0.02, 0)
    y[31] += 4
    assert len(constants_of(search(x, y)[0].tree)) == 2


def test_a_yes_or_no_column_is_a_ratio_or_a_step():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.uniform(1, 30, 60), rng.integers(2, size=60)])
    y = truth("3 * a^1.37 * 2.2^b", inputs) * np.exp(0.01 * rng.normal(size=60))
    ways = ("k * a^p * r^b", "(k + r * b) * a^p")
    assert outline(search(inputs, y)[0].tree) in {outline(parse(way, COLUMNS)) for way in ways}


def test_every_proposal_is_allowed_and_they_come_best_first():
    x = np.linspace(1, 10, 40)
    proposals = search(
        x, noisy(np.sin(x) + x, 0.02, 0), allows=lambda tree: len(constants_of(tree)) <= 3
    )
    assert len(proposals) > 2
    assert max(len(constants_of(each.tree)) for each in proposals) == 3
    assert [each.score for each in proposals] == sorted(each.score for each in proposals)


def test_the_description_length_is_hansen_and_yus():
    # n = 12, k = 2, S = 20 / 10, F = (420 - 20) / (2 * 2); ours takes log(1 + F).
    assert description_length(12, 20, 420, 2, 1.5) == pytest.approx(
        6 * math.log(2) + math.log(101) + 1.5
    )
    assert description_length(3, 1.0, 9.0, 3) == math.inf


def test_simpler_forms_cost_less():
    texts = ["k * a", "k * a^2", "k * a^0.5", "k * exp(p * a)", "k * exp(p * a) + q * b"]
    costs = [form_cost(with_constants(parse(text, COLUMNS), {"p": 1}), 2) for text in texts]
    assert costs == sorted(set(costs))


def test_a_shape_with_an_odd_sign_loses_its_discount():
    costs = [
        form_cost(shape_call("michaelis_menten", Column(0), {"Vmax": 3, "Km": km}), 1)
        for km in (2, -2)
    ]
    assert costs[1] > costs[0] + 3


def doubt(text, x, y, others=()):
    table = table_of(x, y)
    rows = Observations(x[:, None], y)
    trees = [fit(parse(each, COLUMNS), rows).tree for each in (text, *others)]
    first, *rest = (checks.Proposal(tree, "squared", 0.0, 0.0) for tree in trees)
    return checks.doubt(table, first, rest)


def test_each_check_of_extrapolation_gives_its_reason():
    x = np.linspace(10, 20, 80)
    line = noisy(30 + 2 * x, 0.02, 0)
    assert doubt("p * x + q", x, line) == ""
    assert "too few rows" in doubt("p * x + q", x[:4], line[:4])
    assert "pattern" in doubt("p * x + q", x, line + np.sin(3 * x))
    assert "outer rows" in doubt("p * x + q", x[::4], line[::4] + 1.5 * (x[::4] > 18.5))
    assert "undefined" in doubt("p * log(x - 9) + q", x, noisy(np.log(x - 9), 0.02, 0))
    assert "loosely" in doubt("p * x + q", x, noisy(2 * x - 15, 2, 0))
    assert "another formula" in doubt("p * x + q", x, line, ["p * x + q + 40 * max(x - 20, 0)"])


def test_a_column_that_barely_varies_does_not_stand_in_for_a_constant():
    # 3.6 volts times 1 would be the slope exactly, and would save a constant.
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.uniform(1, 9, 60), rng.uniform(3.59, 3.61, 60)])
    found = [search(inputs, noisy(3.6 * inputs[:, 0] + 5, 0.05, seed))[0].tree for seed in range(3)]
    assert not any(Column(1) in nodes(tree) for tree in found)


def test_a_constant_costs_the_digits_that_the_rows_fix_and_never_nothing():
    # Two constants with separate rows, each known to one part in 1,000 and all of the signal.
    assert precision_cost(1000 * np.eye(2), 1000) == pytest.approx(2 * math.log(1000), abs=1e-3)
    # Two that do the same have one direction between them.
    assert precision_cost(np.full((2, 1), 1000.0), 1000) == pytest.approx(
        math.log(1414.2), abs=1e-3
    )
    assert precision_cost(np.zeros((1, 5)), 1000) == pytest.approx(2)


def test_usual_shapes_and_sums_of_one_shape_cost_least():
    def shape(name):
        return shape_call(name, Column(0), {})

    costs = [form_cost(shape(name), 1) for name in ("decay", "logistic", "hill", "weibull")]
    assert np.diff(costs) == pytest.approx(math.log(2))
    peaks, mixed = (add(shape("gaussian"), shape(name)) for name in ("gaussian", "logistic"))
    assert form_cost(mixed, 1) == pytest.approx(form_cost(peaks, 1) + 2)
    own, other = (form_cost(multiply(Column(k), shape("hill")), 2) for k in (0, 1))
    assert own == pytest.approx(other + 2)


@pytest.mark.parametrize(
    ("text", "nats"),
    [
        ("5 + 0.1 * log(x)", 0),
        ("6 - 3 * exp(-x)", 0),
        ("6 - 9 * exp(-x)", 4),  # negative before the first row
        ("5 + 0.01 * max(x, 5)", 4),
        ("5 + 0.01 * max(x, 9.5)", math.inf),  # one row would decide the corner
        ("5 + 1e-4 * (x - 12.2)^-1", 4),  # a pole, and nothing more for the turn across it
        ("5 / (12.2 - x)", 4),  # nor for the change of sign
    ],
)
def test_what_measured_curves_seldom_do_has_a_price(text, nats):
    table = table_of(x := np.arange(1.0, 11), 5 + 0.1 * x)
    cost = Behaviour(table, table.inputs, lambda rows: rows).cost
    with np.errstate(divide="ignore"):
        assert cost(parse(text, COLUMNS)) == pytest.approx(nats, abs=0.05)


def is_exact(proposal, text, inputs):
    return np.allclose(evaluate(proposal.tree, inputs), truth(text, inputs), rtol=1e-7)


def test_a_short_formula_that_fits_worse_is_extended_too():
    # A ratio of polynomials fits far better than two decays, and leads nowhere.
    x, text = np.arange(24) / 20, "0.0951 * exp(-x) + 0.8607 * exp(-3 * x) + 1.5576 * exp(-5 * x)"
    assert is_exact(search(x, truth(text, x))[0], text, np.linspace(0, 3, 9)[:, None])


def test_a_broken_power_law_needs_its_move(monkeypatch):
    x, text = np.geomspace(1, 1000, 40), "3 * x^0.4 * max(x, 50)^-1.3"
    assert is_exact(search(x, truth(text, x))[0], text, x[:, None] * 3)
    monkeypatch.setattr(Scan, "_breaks", lambda *_: ())
    assert not is_exact(search(x, truth(text, x))[0], text, x[:, None] * 3)


def test_the_wrong_function_of_the_right_group_leads_to_the_right_one():
    inputs = np.random.default_rng(0).uniform(1, 3, (300, 4))
    table = table_of(inputs, noisy(truth("a / cosh(b * c / d)", inputs), 0.005, 0))
    with np.errstate(all="ignore"):
        sample = Sample(table, 300, noise_families(table.target, ["squared"]))
        library, noise = Library(sample), sample.noises[0]
        wrong = sample.fitted(sample.freed(parse("a * exp(-b * c / d)", COLUMNS)), noise)
        (group,) = library.monomials.groups(wrong.tree)
        trees = regressions.corrections(library, wrong, group)
        best = min((sample.fitted(tree, noise) for tree in trees), key=lambda each: each.score)
    assert group == ((1, 1), (2, 1), (3, -1))
    assert "cosh" in best.outline
    assert best.fit.deviance < wrong.fit.deviance / 10


@pytest.mark.slow
def test_a_power_law_with_relative_noise_is_mostly_found_as_one():
    names = []
    for rng in map(np.random.default_rng, range(16)):
        x = rng.uniform(1, 20, 20)
        names.append(set(constants_of(search(x, 3 * x**0.72 * rng.lognormal(0, 0.1, 20))[0].tree)))
    assert names.count({"a", "b"}) >= 6


def test_an_idle_column_does_not_hide_a_standard_shape():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.uniform(282, 348, 200), rng.uniform(1, 5, 200)])
    target = 2.5e11 * np.exp(-5420 / inputs[:, 0]) * rng.lognormal(0, 0.01, 200)
    assert constants_of(search(inputs, target)[0].tree)["B"] == pytest.approx(5420, rel=0.01)


@pytest.mark.parametrize(
    ("text", "values", "signs"),
    [
        ("p * tanh(q * x)", {"p": -3, "q": -2}, [1, 1]),
        ("p / (q * x^2 - 1)", {"p": -3, "q": -2}, [1, 1]),
        ("p / (1 + ((x - 4) / q)^2)", {"p": -3, "q": -2}, [-1, 1]),
        ("p * tanh(q * x)", {"p": 3, "q": -2}, [1, -1]),
        ("p * tanh(q * x) + q", {"p": -3, "q": -2}, [-1, -1]),
    ],
)
def test_minus_signs_that_cancel_are_taken_out(text, values, signs):
    tree, x = with_constants(parse(text, COLUMNS), values), np.linspace(1, 9, 5)[:, None]
    plain = with_plain_signs(tree)
    assert [np.sign(constants_of(plain)[name]) for name in "pq"] == signs
    assert evaluate(plain, x) == pytest.approx(evaluate(tree, x))


def test_a_few_rounded_rows_get_no_long_formula_for_lying_on_it_exactly(monkeypatch):
    x, y = np.arange(1, 7.0), np.round(2 * np.pi * np.arange(1, 7), 1)

    def n_uses(y):
        return sum(type(node) is Column for node in nodes(search(x, y)[0].tree))

    assert n_uses(y) == 1
    assert n_uses(x * (x + 1) / 2) == 2
    monkeypatch.setattr(tuning, "GRAIN", 0.0)
    assert n_uses(y) > 1


def test_a_formula_is_handed_on_with_one_coefficient_in_a_term():
    inputs = np.random.default_rng(0).uniform(1, 3, (20, 4))
    table = table_of(inputs, inputs[:, 0])
    sample = Sample(table, 20, noise_families(table.target, ["squared"]))
    tree = sample.for_table(with_constants(parse("0.25 * k * a", COLUMNS), {"k": 6}))
    assert constants_of(tree) == {"c1": 1.5}
    assert Number not in map(type, nodes(tree))
