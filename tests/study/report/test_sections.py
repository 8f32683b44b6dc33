import dataclasses
import itertools

import pandas as pd
import pytest

from pspunn.runner import compose
from pspunn.study.report.runs import StudyRuns
from pspunn.study.report.styles import style_of
from pspunn.study.results import MethodSummary

PAPER = ("pspunn", "pso-fhmax", "pso-fhmin", "cascade")


def grid(**values):
    points = [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]
    return [MethodSummary(f"g{p}", f"g{p}", "sklearn.Estimator", p, 1, "g", p) for p in points]


def scoring(**scores):
    return lambda row: {"test_score": scores[row["method"]]}


def test_means_and_intervals(make_parts):
    parts = make_parts(methods=["a"], change=lambda row: {"test_score": 0.9 + 0.04 * row["fold"]})
    # 94 - 4.303 * 4 * sqrt(1/3 + 1/2), and no accuracy is above 100.
    assert parts["scores-classification"].frame["Test accuracy (%)"][0] == "94.0 (78.3, 100.0)"
    assert parts["scores-classification"].numbers["test_score"][0] == pytest.approx(0.94)
    assert "pairs" not in parts


def test_each_task_has_its_own_table(make_parts):
    parts = make_parts(["iris", "regression"], ["cascade", "a"])
    assert "Balanced accuracy (%)" in parts["scores-classification"].frame
    assert "Balanced accuracy (%)" not in parts["scores-regression"].frame
    assert parts["scores-regression"].frame["Method"].tolist() == ["a"]
    assert parts["headline-regression"].frame["Method"].tolist() == ["a"]
    assert set(parts["headline"].numbers["dataset"]) == {"iris", "regression"}
    assert "failures" not in parts


def test_a_figure_has_one_task_and_only_the_methods_that_do_it(make_parts):
    parts = make_parts(["iris", "regression", "wine"], ["cascade", "a"])
    first, second = (parts[name].draw().axes for name in ("scores.png", "scores.2.png"))
    assert [axes.get_title() for axes in first[:2]] == ["(a) iris", "(b) wine"]
    assert [label.get_text() for label in second[0].get_yticklabels()] == ["a"]
    assert parts["scores.2.png"].caption.endswith("(Continued.)")


@pytest.mark.parametrize(("size", "compressed"), [(15, False), (16, True)])
def test_a_caption_owns_up_to_an_uneven_axis(make_parts, size, compressed):
    picture = make_parts(change=lambda _: {"n_hidden": size})["scores.png"]
    assert (picture.draw().axes[-1].get_xscale() != "linear") == compressed
    assert ("arcsinh" in picture.caption) == compressed


def test_more_repeats_are_not_advised_for_a_method_that_always_failed(make_parts):
    parts = make_parts(change=lambda row: {"error": "Boom" * (row["method"] == "b")})
    assert parts["pairs"].frame["Outcome"].tolist() == ["no pairs"]
    assert "More repeats" not in parts["text"]


def test_the_report_says_when_the_baselines_follow_an_unlisted_pspunn(make_parts):
    renamed = MethodSummary("small", "small", "pspunn", {}, 1)
    assert "default settings" in make_parts(methods=[renamed, "cascade"])["methods"].note
    assert "default settings" not in make_parts(methods=PAPER)["methods"].note


def test_pairs_use_the_splits_that_both_methods_finished(make_parts):
    def change(row):
        failed = (row["method"], row["repeat"], row["fold"]) == ("a", 0, 0)
        score = 0.3 + 0.1 * row["fold"] + 0.2 * row["repeat"] + 0.1 * (row["method"] == "b")
        return {"test_score": score, "error": "Boom" * failed}

    b = MethodSummary("b", "b", "sklearn.Estimator", {}, 2)
    pairs = make_parts(methods=["a", b], repeats=3, change=change)["pairs"]
    assert pairs.frame.loc[0, ["Pairs", "Outcome"]].tolist() == ["5 of 6", "better"]
    assert pairs.numbers["difference"][0] == pytest.approx(0.1)


@pytest.mark.parametrize(("repeats", "outcome"), [(1, "too few runs to tell"), (4, "cannot tell")])
def test_equal_methods(make_parts, repeats, outcome):
    parts = make_parts(repeats=repeats, change=scoring(a=0.9, b=0.9))
    assert parts["pairs"].frame.loc[0, ["Adjusted p", "Outcome"]].tolist() == ["1.000", outcome]
    assert parts["scores-classification"].frame["Rank"].tolist() == ["1", "1"]


def test_a_pair_with_the_first_method_has_its_own_family_and_one_p_in_all_tables(make_parts):
    parts = make_parts(["x", "y"], "abc", change=scoring(a=0.5, b=0.5, c=0.6))
    pairs, every = parts["pairs"].numbers, parts["all-pairs"].numbers
    assert every["holm_p"][1] == pairs["holm_p"][1] == pytest.approx(2 * pairs["p"][1])
    assert every["holm_p"][2] == pytest.approx(3 * every["p"][2])


def test_the_headline_marks_the_best_and_what_is_worse(make_parts):
    table = make_parts(methods="abc", change=scoring(a=0.5, b=0.9, c=0.899))["headline"]
    assert [cell.partition(" ")[0] for cell in table.frame["iris"]] == ["50.0†", "90.0", "89.9"]
    assert table.bold == {(1, 1)}


def test_the_best_method_has_rank_one_everywhere(make_parts):
    parts = make_parts("vwxyz", "abc", change=scoring(a=0.7, b=0.9, c=0.8))
    assert parts["scores-classification"].frame["Rank"].tolist() == ["3", "1", "2"] * 5
    assert parts["ranks-classification"].frame.iloc[:, :3].to_numpy().tolist() == [
        ["b", "1.00", "best rank"],
        ["c", "2.00", "cannot tell"],
        ["a", "3.00", "worse"],
    ]
    axes = parts["critical-difference-classification.png"].draw().axes[0]
    assert axes.texts[0].get_text() == "b (1.00)"
    assert axes.lines[0].get_xdata()[0] == 1


@pytest.mark.parametrize(("datasets", "outcome"), [("vwxyz", "cannot tell"), ("uvwxyz", "worse")])
def test_two_methods_get_the_sign_test(make_parts, datasets, outcome):
    parts = make_parts(datasets, change=scoring(a=0.7, b=0.9))
    assert parts["ranks-classification"].frame.iloc[1, :3].tolist() == ["a", "2.00", outcome]
    assert "critical-difference-classification.png" not in parts


def test_four_data_sets_are_too_few_to_rank(make_parts):
    parts = make_parts(["w", "x", "y", "z", "regression"], "abc")
    assert "ranks-classification" not in parts


def test_a_method_that_failed_on_a_data_set_is_left_out_of_the_ranking_aloud(make_parts):
    def change(row):
        return {"error": "Boom" * (row["method"] == "d" and row["dataset"] == "z")}

    table = make_parts("vwxyz", "abcd", change=change)["ranks-classification"]
    assert sorted(table.frame["Method"]) == ["a", "b", "c"]
    assert table.note.endswith("Left out for want of finished runs: d.")


def test_everything_that_rests_on_fewer_runs_says_so(make_parts):
    def change(row):
        return {"error": "Boom"} if (row["method"], row["fold"]) == ("pspunn", 1) else None

    parts = make_parts(methods=[*PAPER, "a"], change=change, sections=["paper", "claims"])
    assert parts["failures"].frame.iloc[0, :3].tolist() == ["iris", "PSPUNN", "1 of 3"]
    for name in ("headline", "table2", "scores-classification", "pairs", "verdicts", "claims"):
        assert "2 of 3" in parts[name].frame.to_string(), name
    for name in ("figure4", "figure5", "figure6", "figure7", "curves"):
        assert "PSPUNN on iris has 2 of 3" in parts[f"{name}.png"].draw().get_supxlabel(), name


def test_rows_that_are_not_there_count_as_missing(make_results):
    results = make_results(["x", "y"])
    parts = compose(dataclasses.replace(results, runs=results.runs.iloc[:-3]))
    table = next(part for part in parts if hasattr(part, "frame"))
    assert table.frame.to_numpy().tolist() == [["y", "b", "3 of 3", "Not run."]]


def test_the_papers_tables_round_hidden_units_down(make_parts):
    def change(row):
        return {"n_hidden": (2, 3, 3)[row["fold"]], "test_score": 0.9 + 0.02 * row["fold"]}

    parts = make_parts(["iris", "wine"], PAPER, change=change, sections=["paper"])
    expected = ["iris", "40", "2", "98.0 ± 0.0", "92.0 ± 2.0", "3"]
    assert parts["table2"].frame.iloc[0].tolist() == expected
    assert parts["table1"].frame.iloc[0].tolist() == ["iris", "150", "4", "3", "100", "50", "n/a"]
    assert "not available to us" in parts["text"]


@pytest.mark.parametrize(("datasets", "chosen"), [(["x", "wine"], "wine"), (["x", "y"], "x")])
def test_figures_6_and_7_prefer_wine(make_parts, datasets, chosen):
    parts = make_parts(datasets, PAPER, sections=["paper"])
    assert f" on {chosen}," in parts["figure6.png"].caption
    assert f" on {chosen}," in parts["figure7.png"].caption


def test_a_small_grid_joins_the_main_tables_and_a_large_one_does_not(make_parts):
    small = make_parts(methods=["a", *grid(k=range(6))])
    large = make_parts(methods=["a", *grid(k=range(7))])
    assert (len(small["headline"].frame), len(large["headline"].frame)) == (7, 1)
    assert large["grid"].frame["Against"].tolist() == ["a"] * 7


@pytest.mark.parametrize(
    ("values", "n_figures"),
    [
        ({"k": [1]}, 1),
        ({"k": [10, 2, 1], "sizes": [[1], [1, 2]]}, 1),
        ({"a": "xy", "k": [10, 2, 1], "b": [True, False], "c": [None, 0.5]}, 2),
    ],
)
def test_the_sensitivity_figures_show_every_point_once(make_parts, values, n_figures):
    points = grid(**values)
    scores = {point.name: place / 100 for place, point in enumerate(points)}
    parts = make_parts(methods=points, change=scoring(**scores))
    figures = [part.draw() for name, part in parts.items() if name.startswith("sensitivity.")]
    panels = [axes for f in figures for axes in f.axes if axes.get_ylabel().startswith("Test")]
    drawn = sorted(y for axes in panels for line in axes.lines for y in line.get_ydata())
    assert len(figures) == n_figures
    assert drawn == pytest.approx(range(len(points)))
    ticks = [tick.get_text() for tick in figures[0].axes[-1].get_xticklabels()]
    assert ticks == [str(k) for k in sorted(values["k"])]


def test_thirty_methods_differ_in_look_and_ours_keep_theirs(make_results):
    many = StudyRuns(make_results(methods=[*map(str, range(29)), "cascade"]))
    few = StudyRuns(make_results(methods=PAPER))
    assert len({style_of(many, method) for method in many.methods}) == 30
    assert style_of(many, many.methods[-1]) == style_of(few, few.methods[-1])


def test_curves_run_along_evaluations_when_every_history_has_them(make_results):
    results = make_results(methods=["a"])
    ends = [([10, 20], [4, 2]), ([5, 30], [8, 1]), ([10], [6])]
    histories = {
        ("iris", "a", 0, fold): pd.DataFrame({"iteration": 1, "evaluations": x, "best_fitness": y})
        for fold, (x, y) in enumerate(ends)
    }
    parts = compose(dataclasses.replace(results, histories=histories))
    [picture] = [part for part in parts if getattr(part, "name", "") == "curves"]
    points = picture.numbers[["evaluations", "mean", "low", "high"]].to_numpy().tolist()
    assert points == [[10, 6, 4, 8], [20, 16 / 3, 2, 8], [30, 3, 1, 6]]
    axes = picture.draw().axes[0]
    assert (axes.get_xlabel(), axes.get_yscale()) == ("Evaluations", "log")
    assert axes.lines[0].get_xydata().tolist() == [point[:2] for point in points]


def test_a_fitness_on_another_scale_has_its_own_figure(make_results):
    settings = {"pspunn": {}, "bic": {"fitness": "bic"}, "ring": {"optimizer": "ring"}}
    methods = [MethodSummary(name, name, "pspunn", own, 1) for name, own in settings.items()]
    results = make_results(methods=methods)
    history = results.histories["iris", "pspunn", 0, 0]
    histories = {("iris", name, 0, 0): history for name in settings}
    parts = compose(dataclasses.replace(results, histories=histories))
    figures = [part for part in parts if getattr(part, "name", "").startswith("curves")]
    assert [set(each.numbers["method"]) for each in figures] == [{"pspunn", "ring"}, {"bic"}]
    assert set(figures[0].numbers["measure"]) == {"best_fitness", "best_n_hidden"}


def test_every_figure_has_its_numbers(make_parts):
    parts = make_parts("vwxyz", [*PAPER, *grid(k=[1, 2])], sections=["paper"])
    pictures = {name: part for name, part in parts.items() if name.endswith(".png")}
    del pictures["figure1.png"], pictures["figure2.png"]  # which are diagrams
    assert len(pictures) > 10
    assert all(len(picture.numbers) for picture in pictures.values())
    assert set(pictures["scores.2.png"].numbers["dataset"]) == {"z"}
