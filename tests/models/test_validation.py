import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

from gossan.models.validation import choose_block, nearness, spatial_folds, success

rng = np.random.default_rng(0)
XY = rng.uniform(0, 1000, (3000, 2))
DEPOSIT = rng.random(3000) < 0.03


def test_folds_hold_out_whole_blocks_behind_a_buffer():
    folds = spatial_folds(XY, DEPOSIT, block=200, buffer=20)
    assert (sum(fold.test for fold in folds) == 1).all()
    assert np.ptp([DEPOSIT[fold.test].sum() for fold in folds]) <= 3
    for train, test in folds:
        assert KDTree(XY[test]).query(XY[train])[0].min() >= 20
        assert train.sum() > 0.6 * len(XY)


def test_the_control_cannot_see_held_out_deposits():
    assert nearness(XY, DEPOSIT, spatial_folds(XY, DEPOSIT, 200, 20)).max() <= -20


def test_search_is_the_complement_of_auc_even_with_ties():
    deposits, area = rng.integers(2, 8, 40), rng.integers(0, 6, 500)
    auc = roc_auc_score(np.arange(540) < 40, np.r_[deposits, area])
    assert success(deposits, area)["search"] == pytest.approx(1 - auc)


def test_blocks_shrink_to_separate_clustered_deposits():
    assert choose_block(1e6, 1, XY[DEPOSIT]) == 160
    assert choose_block(1e6, 1, XY[DEPOSIT] / 5) < 100
