import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

from pspunn.evaluation.folds import forward_split, split


def as_lists(folds):
    return [(list(train), list(test)) for train, test in folds]


@pytest.mark.parametrize(("classify", "splitter"), [(True, StratifiedKFold), (False, KFold)])
@pytest.mark.parametrize("seed", range(3))
def test_without_groups_the_folds_are_those_of_scikit_learn(classify, splitter, seed):
    y = np.random.default_rng(seed).choice(list("cab"), 61, p=[0.2, 0.5, 0.3])
    expected = splitter(4, shuffle=True, random_state=seed).split(y, y)
    assert as_lists(split(y, 4, seed, classify=classify)) == as_lists(expected)


@pytest.mark.parametrize("classify", [True, False])
def test_a_group_is_never_parted_and_every_row_is_tested_once(classify):
    rng = np.random.default_rng(0)
    groups, y = rng.choice(list("abcde"), 60), rng.integers(0, 3, 60)
    folds = split(y, 5, 0, classify=classify, groups=groups)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(60))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


def test_groups_that_hold_a_rare_class_are_spread_over_the_folds():
    y, groups = np.zeros(200, dtype=int), np.arange(200) // 4
    y[[3, 43, 83, 123, 163]] = 1
    assert [y[test].sum() for _, test in split(y, 5, 0, classify=True, groups=groups)] == [1] * 5


def test_forward_folds_test_later_rows_and_keep_one_time_together():
    times = np.array([3, 1, 2, 2, 4, 1])
    assert as_lists(forward_split(times, 9)) == [
        ([1, 5], [2, 3]),
        ([1, 2, 3, 5], [0]),
        ([0, 1, 2, 3, 5], [4]),
    ]
    assert forward_split(np.ones(4), 3) == []


def test_forward_folds_test_a_group_whole():
    folds = forward_split(np.arange(6), 2, groups=np.array(list("aababb")))
    assert as_lists(folds) == [([0, 1], [2, 4, 5])]
