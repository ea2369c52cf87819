import numpy as np
import pytest
from scipy.special import expit, logit

from gossan.models.calibration import platt, weighted_platt

SCORES = np.random.default_rng(0).normal(size=20_000)
HAPPENED = np.random.default_rng(1).random(20_000) < expit(2 * SCORES - 3)


def test_the_true_line_is_found():
    assert platt(SCORES, HAPPENED, HAPPENED.mean()) == pytest.approx((2, -3), abs=0.1)
    assert weighted_platt(SCORES, HAPPENED, np.ones(20_000)) == pytest.approx((2, -3), abs=0.1)


def test_scores_that_rank_backwards_are_never_turned_round():
    assert platt(-SCORES, HAPPENED, 0.1) == (0, logit(0.1))
    assert weighted_platt(-SCORES, HAPPENED, np.ones(20_000))[0] == 0.1
