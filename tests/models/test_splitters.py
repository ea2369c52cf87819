import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.model_selection import GridSearchCV, check_cv, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from gossan.models.prospectivity.evaluation import nearness
from gossan.models.splitters import (
    NOWHERE,
    GroupHoldOut,
    MultiTargetGroupKFold,
    RandomKFold,
    RegionKFold,
    RoundRobinGroupKFold,
    SpatialBlockKFold,
    StratifiedGroupHoldOut,
    WithinGroupHoldOut,
    blocks_of,
    choose_block,
    geographic_blocks,
    prospects,
)

rng = np.random.default_rng(0)
XY = rng.uniform(0, 1000, (3000, 2))
DEPOSIT = rng.random(3000) < 0.03


def test_folds_hold_out_whole_blocks_behind_a_buffer():
    folds = SpatialBlockKFold(XY, block=200, buffer=20).folds(XY, DEPOSIT)
    assert (sum(fold.test for fold in folds) == 1).all()
    assert np.ptp([DEPOSIT[fold.test].sum() for fold in folds]) <= 3
    for train, test in folds:
        assert KDTree(XY[test]).query(XY[train])[0].min() >= 20
        assert train.sum() > 0.6 * len(XY)


def test_the_control_cannot_see_held_out_deposits():
    assert nearness(XY, DEPOSIT, SpatialBlockKFold(XY, 200, 20).folds(XY, DEPOSIT)).max() <= -20


def test_blocks_shrink_to_separate_clustered_deposits():
    assert choose_block(1e6, 1, XY[DEPOSIT]) == 160
    assert choose_block(1e6, 1, XY[DEPOSIT] / 5) < 100


def test_blocks_shrink_to_suit_a_small_region_and_are_held_out_whole():
    longitude, latitude = np.random.default_rng(0).uniform([[-117], [36]], [[-115], [38]], (2, 200))
    longitude[:10] = np.nan
    regions, side = geographic_blocks(longitude, latitude)
    held = RegionKFold().assign(regions, groups=regions)
    assert side == 0.625
    assert set(held[:10]) == {NOWHERE}
    assert len(set(zip(regions, held, strict=True))) == len(set(regions))
    assert geographic_blocks(np.full(200, np.nan), latitude) is None
    assert geographic_blocks(np.ones(200), np.ones(200)) is None


def test_prospects_are_chains_of_holes_and_shrink_until_there_are_enough():
    collars = np.array([[1e4 * site + 300 * hole, 0] for site in range(4) for hole in range(9)])
    metres = np.ones(36)
    has_top = np.ones((36, 1), bool)
    prospect, apart = prospects(collars, metres, has_top, 2000)
    assert (apart, len(set(prospect)), np.ptp(prospect.reshape(4, 9), axis=1).max()) == (2000, 4, 0)
    assert prospects(collars[:9], metres[:9], has_top[:9], 2000)[1] == 250
    assert prospects(collars, metres, collars[:, :1] < 5000, 2000)[1] == 250
    assert prospects(collars[:3], metres[:3], has_top[:3], 2000)[1] == 0


def test_scikit_learn_takes_the_spatial_splitter_and_is_not_flattered_by_neighbours():
    noise = np.random.default_rng(1).integers(2, size=400)[np.unique(blocks_of(XY, 50), return_inverse=True)[1]]
    spatial = SpatialBlockKFold(XY, block=200, buffer=20)
    assert cross_val_score(KNeighborsClassifier(1), XY, noise, cv=RandomKFold()).mean() > 0.8
    assert cross_val_score(KNeighborsClassifier(1), XY, noise, cv=spatial).mean() < 0.6
    assert GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=spatial).fit(XY, noise).n_splits_ == 5
    with pytest.raises(ValueError, match="X has 10 rows, but the splitter has coordinates for 3000"):
        spatial.folds(XY[:10], noise[:10])


@pytest.mark.parametrize(
    ("splitter", "splits", "whole_groups"),
    [
        (RandomKFold(3), 3, False),
        (RoundRobinGroupKFold(4, seed=1), 4, True),
        (RegionKFold(), 5, True),
        (MultiTargetGroupKFold(), 4, True),
        (GroupHoldOut(0.2), 1, True),
        (StratifiedGroupHoldOut(0.2), 1, True),
        (WithinGroupHoldOut(0.3), 1, False),
    ],
    ids=repr,
)
def test_every_splitter_follows_scikit_learns_interface(splitter, splits, whole_groups):
    groups = np.arange(len(XY)) // 100
    y = DEPOSIT[:, None].astype(int) if isinstance(splitter, MultiTargetGroupKFold) else DEPOSIT
    pairs = list(check_cv(splitter).split(XY, y, groups))
    assert len(pairs) == splitter.get_n_splits(XY, y, groups) == splits
    for train, test in pairs:
        assert sorted([*train, *test]) == list(range(len(XY)))
        assert len(test) / len(XY) == pytest.approx(getattr(splitter, "share", 1 / splits), abs=0.07)
        assert set(groups[train]).isdisjoint(groups[test]) == whole_groups


@pytest.mark.parametrize("splitter", [RoundRobinGroupKFold(2), RegionKFold(2), WithinGroupHoldOut(0.9)], ids=repr)
def test_a_row_without_a_group_is_never_held_out(splitter):
    groups = np.arange(40) % 4 - 1
    fold = splitter.assign(groups, groups=groups)
    assert (fold[groups == NOWHERE] == NOWHERE).all()
    assert (fold != NOWHERE).sum() >= 27
