import numpy as np

from gossan.features.intervals import along
from gossan.jobs.core_grades.features import CoreNovelty, zones


def test_zones_go_by_depth_and_stay_in_their_hole():
    depths = np.r_[np.arange(13), 30, 0]
    abundance = np.column_stack([depths, np.where(depths == 9, np.nan, 1)]).astype("f4")
    found = zones(abundance, along([0] * 14 + [1], depths), np.array([10, 13, 14]))
    assert found[0].T.tolist() == [[3.5, 8.5, 10, 11.5, 11.5], [1] * 5]
    assert found[1:, :, 0].tolist() == [[30] * 5, [0] * 5]


def test_novelty_spares_rare_ore_and_flags_the_unseen():
    rocks = np.array([[0.5, 0.5, 0, 0, 1], [0, 0, 1, 0, 1], [0, 0, 0, 1, 1]], "f4")
    familiar = CoreNovelty.fit(np.repeat(rocks, [500, 500, 2], axis=0))
    assert not familiar.novel(rocks, np.zeros(3)).any()
    mixed, richer, no_tir = [0.25, 0.25, 0.25, 0.25, 1], [0.65, 0.35, 0, 0, 1], [0, 0, 1, 0, np.nan]
    assert familiar.novel(np.array([mixed, richer, no_tir, rocks[0]], "f4"), np.array([0, 0, 0, 0.2])).all()
