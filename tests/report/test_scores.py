from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from pspunn.report.scores import Scorecard
from pspunn.report.two_classes import calibration_bins, thresholds_frame


def test_scores_of_numbers_agree_with_scikit_learn():
    actual, predicted, weights = np.random.default_rng(0).uniform(0.1, 9, (3, 30))
    scores = Scorecard(actual, {"m": predicted}, weights, loss="poisson").scores.loc["m"]
    given = {"y_true": actual, "y_pred": predicted, "sample_weight": weights}
    assert scores.to_dict() == pytest.approx(
        {
            "R2": metrics.r2_score(**given),
            "RMSE": metrics.root_mean_squared_error(**given),
            "MAE": metrics.mean_absolute_error(**given),
            "% error": 100 * metrics.mean_absolute_percentage_error(**given),
            "deviance": metrics.mean_poisson_deviance(**given),
        }
    )


def test_the_rmse_of_logarithms_needs_predictions_of_the_right_sign():
    actual, found = np.array([1.0, 4.0]), {"m": np.array([2.0, 2.0]), "n": np.array([-1.0, 4.0])}
    card = Scorecard(actual, found, np.ones(2), loss="relative")
    np.testing.assert_allclose(card.scores["log RMSE"], [np.log(2), np.nan])
    assert card.best("log RMSE", ["n", "m"]) == "m"


def test_scores_of_classes_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    actual, chances, w = rng.integers(0, 3, 40), rng.dirichlet([1] * 3, 40), rng.uniform(size=40)
    scores = Scorecard(actual, {"m": chances}, w, tuple("abc")).scores.loc["m"]
    assert scores.tolist() == pytest.approx(
        [
            metrics.accuracy_score(actual, chances.argmax(1), sample_weight=w),
            metrics.balanced_accuracy_score(actual, chances.argmax(1), sample_weight=w),
            metrics.roc_auc_score(actual, chances, multi_class="ovr", sample_weight=w),
            metrics.log_loss(actual, chances, sample_weight=w),
        ]
    )


def test_the_auc_compares_rows_of_one_fold_where_it_can():
    actual, first = np.array([0, 0, 1, 0, 1, 1]), np.array([0.3, 0.3, 0.3, 0.7, 0.7, 0.7])
    card = Scorecard(actual, {"m": np.c_[first, 1 - first]}, np.ones(6), ("a", "b"))
    assert replace(card, folds=np.arange(6) // 3).scores["AUC"]["m"] == 0.5
    assert replace(card, folds=np.arange(6)).scores["AUC"]["m"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("size", [1e-200, 1e150])
def test_scores_follow_the_targets_unit(size):
    actual = size * np.array([1.0, 3.0])
    scores = Scorecard(actual, {"m": actual + size / 2}, np.ones(2)).scores.loc["m"]
    assert (scores["R2"], scores["RMSE"] / size) == pytest.approx((0.75, 0.5))


@pytest.mark.parametrize(
    ("errors", "theirs", "found"),
    [
        (np.full(20, 2.0), 1, (True, True)),
        (np.r_[np.ones(19), 5], 1, (True, False)),
        (np.full(20, 1.02), 1, (False, True)),
        (np.full(20, 1e-9), 1e-12, (False, True)),
    ],
    ids=["every row", "one row", "hardly", "rounding"],
)
def test_a_lead_is_told_from_chance_and_from_rounding(errors, theirs, found):
    actual = np.arange(20.0)
    card = Scorecard(actual, {"ours": actual + errors, "line": actual + theirs}, np.ones(20))
    assert card.lead("RMSE", "line", "ours") == found


def test_a_lead_in_one_of_few_groups_is_not_significant():
    actual = np.arange(40.0)
    found = {"ours": actual + 1 + 3 * (actual < 10), "line": actual + 1}
    card = Scorecard(actual, found, np.ones(40))
    assert card.lead("RMSE", "line", "ours") == (True, True)
    assert replace(card, groups=np.arange(40) // 10).lead("RMSE", "line", "ours") == (True, False)


def two_classes(actual, chances):
    chances = np.asarray(chances)
    both = np.c_[chances, 1 - chances]
    return Scorecard(np.asarray(actual), {"m": both}, np.ones(len(both)), ("ill", "well"))


def test_a_threshold_catches_the_class_that_is_named():
    card = two_classes([0, 0, 1, 1, 1, 1], [0.9, 0.25, 0.6, 0.25, 0.1, 0.1])
    table = thresholds_frame(card, 0).set_index("threshold")
    assert table.loc["0.2"].tolist() == ["", "4", "100.0%", "50.0%", "50.0%"]
    assert table.loc["0.7"].tolist() == ["", "1", "50.0%", "0.0%", "100.0%"]
    table = thresholds_frame(card, 1).set_index("threshold")
    assert table.loc["0.8"].tolist() == ["", "2", "50.0%", "0.0%", "100.0%"]


def test_the_highest_thresholds_that_catch_80_90_and_95_percent_are_listed():
    chances = np.r_[np.arange(1, 21) / 21, np.full(20, 0.1)]
    table = thresholds_frame(two_classes([0] * 20 + [1] * 20, chances), 0).set_index("chosen to")
    assert table.drop("")[["threshold", "caught"]].T.to_dict("list") == {
        "catch 80%": ["0.238", "80.0%"],
        "catch 90%": ["0.142", "90.0%"],
        "catch 95%": ["0.0952", "95.0%"],
    }


def test_calibration_compares_each_bin_with_what_came_true():
    card = two_classes([0] * 2 + [1] * 18 + [0] * 10 + [1] * 10, [0.2] * 20 + [0.8] * 20)
    bins = calibration_bins(card, 0)
    np.testing.assert_allclose(bins, [[0.2, 0.1, 0.4 / 20**0.5], [0.8, 0.5, 0.4 / 20**0.5]])
