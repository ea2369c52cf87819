import numpy as np
import pytest
from scipy import stats

from gossan.models.grades.evaluation import comparison


def test_comparison_is_a_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 60))
    found = comparison(first, second, np.arange(60) // 10)
    peer = stats.ttest_rel(first, second)
    assert (found.t, found.p) == pytest.approx((peer.statistic, peer.pvalue))
    means = [each.reshape(6, 10).mean(axis=1) for each in (first, second)]
    assert found.p_by_prospect == pytest.approx(stats.ttest_rel(*means).pvalue)
    assert comparison(first, first, np.arange(60)).t is None
