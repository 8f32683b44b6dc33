import math

import numpy as np
import pytest
from scipy import stats

from pspunn.study.report import statistics
from pspunn.study.report.statistics import estimate, holm, signed_rank, tally


def test_corrected_t_test_worked_by_hand():
    # Mean 0.04, variance 0.0004, and 1/3 + 1/2 in place of 1/3. With 2 degrees of freedom,
    # p = 1 - t / sqrt(2 + t^2) and the 97.5% point is 4.3027.
    result = estimate([0.02, 0.04, 0.06], overlap=0.5)
    standard_error = math.sqrt(0.0004 * 5 / 6)
    assert result.standard_error == pytest.approx(standard_error)
    assert result.p_value == pytest.approx(1 - math.sqrt(4.8 / 6.8))
    half_width = 4.3027 * standard_error
    assert result.interval() == pytest.approx((0.04 - half_width, 0.04 + half_width), abs=1e-5)


def test_independent_runs_give_students_test():
    values = [0.3, -0.1, 0.8, 0.4, 0.5]
    expected = stats.ttest_1samp(values, 0)
    assert estimate(values).p_value == pytest.approx(expected.pvalue)
    assert estimate(values).interval(0.01) == pytest.approx(expected.confidence_interval(0.99))


def test_one_more_right_answer_on_each_of_three_folds_proves_nothing():
    result = estimate([0.02] * 3, overlap=0.5, step=0.02)
    assert result.p_value == pytest.approx(1 - math.sqrt(14.4 / 16.4))  # t^2 = 12 / (5/6)
    assert result.interval()[0] < 0


@pytest.mark.parametrize(("value", "p"), [(0.0, 1.0), (0.5, 0.0)])
def test_no_variance_and_no_step(value, p):
    result = estimate([value] * 3)
    assert result.p_value == p
    assert result.interval() == (value, value)


@pytest.mark.parametrize("values", [[], [0.5]])
def test_fewer_than_two_runs_give_no_interval_and_no_p(values):
    result = estimate(values)
    assert np.isnan([*result.interval(), result.p_value]).all()


def test_holm_worked_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == pytest.approx([1, 1])
    assert holm([math.nan, 0.02]) == pytest.approx([math.nan, 0.04], nan_ok=True)


def test_the_highest_score_has_rank_one_and_rounding_breaks_no_tie():
    ranked = statistics.ranks([0.1 + 0.2, 0.3, 0.9, math.nan])
    assert ranked == pytest.approx([2.5, 2.5, 1, math.nan], nan_ok=True)


def test_friedman_worked_by_hand():
    # Rank sums of 6, 9 and 15: 12 / (5 * 3 * 4) * 342 - 60 = 8.4, and p = exp(-8.4 / 2).
    ranked = np.array([[1.0, 2, 3]] * 4 + [[2, 1, 3]])
    assert statistics.friedman(ranked) == pytest.approx((8.4, math.exp(-4.2)))
    assert statistics.friedman(np.full((5, 3), 2.0)) == (0, 1)


@pytest.mark.parametrize(("n_methods", "q"), [(2, 1.960), (3, 2.343), (4, 2.569), (10, 3.164)])
def test_critical_difference_follows_demsars_table_5(n_methods, q):
    expected = q * math.sqrt(n_methods * (n_methods + 1) / (6 * 14))
    assert statistics.critical_difference(n_methods, 14) == pytest.approx(expected, rel=5e-4)


def test_sign_test():
    assert statistics.sign_test(5, 0) == pytest.approx(2 / 32)
    assert statistics.sign_test(0, 0) == 1


def test_groups_are_the_longest_runs_within_the_gap():
    ranks = np.array([1.0, 1.5, 2.0, 2.8, 5.0])
    assert statistics.inseparable_groups(ranks, 1.0) == [(0, 2), (2, 3)]
    assert statistics.inseparable_groups(ranks, np.inf) == [(0, 4)]


@pytest.mark.parametrize(
    "differences", [[1.5, -0.2, 3, 4, -2.5, 6, 0.7], [1, 1, -1, 2, 2, 0, 3, -2, 1], [-1, -2, -3]]
)
def test_the_signed_rank_test_agrees_with_trying_every_sign(differences):
    values = np.array([value for value in differences if value])
    every_sign = stats.PermutationMethod(n_resamples=2**10)
    leaning, p = signed_rank(differences)
    assert p == pytest.approx(stats.wilcoxon(values, method=every_sign).pvalue)
    assert leaning == np.sign(values) @ stats.rankdata(abs(values))


def test_rounding_noise_is_a_tie():
    assert tally([0.1 + 0.2 - 0.3, 1, 1, -1]) == (2, 1, 1)
    assert signed_rank([0.1 + 0.2 - 0.3]) == (0, 1)
