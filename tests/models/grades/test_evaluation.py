import numpy as np
import pytest
from scipy import stats

from gossan.models.grades.classifier import HeldOutGrades
from gossan.models.grades.evaluation import comparison, validate


def test_comparison_is_a_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 60))
    found = comparison(first, second, np.arange(60) // 10)
    peer = stats.ttest_rel(first, second)
    assert (found.t, found.p) == pytest.approx((peer.statistic, peer.pvalue))
    means = [each.reshape(6, 10).mean(axis=1) for each in (first, second)]
    assert found.p_by_prospect == pytest.approx(stats.ttest_rel(*means).pvalue)
    assert comparison(first, first, np.arange(60)).t is None


def test_a_rare_class_that_is_never_found_counts_in_the_whole_interval():
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 50
    truth = np.r_[[3] * 5, rng.integers(0, 3, 595)]
    calls = np.eye(4)[np.where(rng.random(600) < 0.9, truth, truth + 1) % 3]
    tested = HeldOutGrades.none(600, 4)._replace(truth=truth, probability=calls, support=calls)
    found = validate(tested, tested, list("abcd"), groups).held_out
    low, high = found.interval
    assert 0.6 < low < found.balanced_accuracy < high < 0.75
