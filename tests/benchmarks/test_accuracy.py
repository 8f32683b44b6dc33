import numpy as np
import pandas as pd
import pytest

from benchmarks import ablation, laws
from benchmarks.accuracy.datasets import all_folds
from benchmarks.accuracy.report import draw, headline, report
from benchmarks.accuracy.runs import LINEAR, OURS, run


def test_a_law_counts_only_with_exactly_its_terms():
    truth = laws.true_exponents("Thin lens")
    assert truth.tolist() == [[-1, 0, 0, 0], [0, -1, 0, 0]]
    assert laws.is_recovered("Thin lens", truth[::-1] * 1.04)
    for wrong in (truth * 1.06, truth + 0.01, truth[[0, 0]], truth[:1], truth[[0, 1, 1]]):
        assert not laws.is_recovered("Thin lens", wrong)


def test_samples_follow_their_law():
    X, y = laws.sample("Effective potential", 0)
    assert np.std(y / (0.5 * X.a**2 / X.c**2 - X.b / X.c)) == pytest.approx(0.01, rel=0.1)


def test_the_headline_figures_are_means_over_data_sets():
    runs = pd.DataFrame(
        [
            ("iris", OURS, 90.0),
            ("iris", OURS, 94.0),
            ("iris", LINEAR, 94.0),
            ("wine", OURS, 100.0),
            ("wine", LINEAR, 99.0),
        ],
        columns=["dataset", "method", "score"],
    ).assign(panel="paper", seconds=1.0, size=9, units=1, exponents=4, weights=3, log_loss=0.1)
    found = pd.DataFrame(
        {
            "law": ["Ohm"],
            "seed": 0,
            "recovered": True,
            "extrapolates": False,
            "formula": "y = a * b",
        }
    )
    assert list(headline(runs, found).values()) == [96, 2, 1, 1, 1, 0]
    assert "| Worst loss to the linear model on one set (points) | 2 |" in report(runs, found)
    assert draw(runs).axes[0].collections[0].get_offsets().tolist() == [[9, 96]]


def test_a_folder_is_read_and_its_name_gives_the_task(tmp_path):
    folder = tmp_path / "regression"
    folder.mkdir()
    laws.sample("Ohm", 0)[0].eval("y = a * b")[:60].to_csv(folder / "ohm.csv", index=False)
    fold = list(all_folds([folder], None, 1))[-1]
    assert (fold.task, fold.dataset, len(fold.y_test)) == ("regression", "ohm", 20)
    row = run(OURS, fold)
    assert (row["score"], row["exponents"], row["size"]) == (pytest.approx(100), 2, 3)


@pytest.mark.parametrize("variant", ablation.VARIANTS)
def test_every_variant_of_the_ablation_learns_iris(variant):
    assert ablation.run(variant, next(all_folds([], None, 1)))["score"] > 85
