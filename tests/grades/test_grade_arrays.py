"""Down-hole context, classes, calibration, prospects, novelty and intercepts."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from gossan.config.core_grades import CoreGrades
from gossan.errors import InputError
from gossan.features.downhole import zones
from gossan.features.familiarity import Familiarity
from gossan.features.intercepts import Metres, further_potential, intercepts
from gossan.features.intervals import along
from gossan.models.grades.calibration import Calibration
from gossan.models.grades.classes import Classes, class_of
from gossan.models.grades.evaluation import comparison
from gossan.models.grades.folds import deal, prospects
from gossan.stages.core_grades.elements import parse_classes


def test_zones_go_by_depth_and_stay_in_their_hole():
    depths = np.r_[np.arange(13), 30, 0]
    abundance = np.column_stack([depths, np.where(depths == 9, np.nan, 1)]).astype("f4")
    found = zones(abundance, along([0] * 14 + [1], depths), np.array([10, 13, 14]))
    assert found[0].T.tolist() == [[3.5, 8.5, 10, 11.5, 11.5], [1] * 5]
    assert found[1:, :, 0].tolist() == [[30] * 5, [0] * 5]


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["0.07 %"], Classes((700,))),
        (["1 g/t", "170ppb"], Classes((0.17, 1))),
        ([".5 wt%"], Classes((5000,))),
        (["P75", "97.5th percentile"], Classes((75, 97.5), percentiles=True)),
    ],
)
def test_cutoffs_as_people_write_them(written, classes):
    assert parse_classes(Path("gossan.yaml"), "Cu", written) == classes


@pytest.mark.parametrize(
    "written",
    [["3000"], ["1,150 ppm"], ["3 mg/L"], ["0 ppm"], ["101 %"], ["p100"], ["p90", "1 %"], ["1 %", "10000 ppm"], []],
)
def test_unclear_cutoffs_are_refused(written):
    with pytest.raises(InputError, match="Cu"):
        parse_classes(Path("gossan.yaml"), "Cu", written)


def test_elements_may_be_listed_with_or_without_cutoffs():
    job = CoreGrades(drillholes="a", core_scans="b", elements=["Zn", {"Cu": "0.3 %"}])
    assert job.elements == {"Zn": ["p90"], "Cu": ["0.3 %"]}


def test_assays_tied_at_the_detection_limit_are_never_elevated():
    grades = np.r_[np.full(97, 0.5), 2, 3, 4, np.nan]
    assert Classes((90,), percentiles=True).cutoffs(grades) == [2]
    assert Classes((50, 90), percentiles=True).cutoffs(np.arange(1.0, 101)).tolist() == [51, 91]


def test_an_assay_on_the_cutoff_reaches_it_in_single_precision_too():
    assert class_of(np.array([0.7, 0.69, np.nan], "f4").astype(float), np.array([0.7])).tolist() == [1, 0, -1]


def test_calibration_finds_the_real_rate_and_the_better_learner():
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 20_000, 1))
    chance = expit(2 * signal - 5)
    grades = 10.0 * (rng.random(chance.shape) < chance)[:, 0]
    scores = {"trees": noise, "network": 7 * signal}
    calibration, losses = Calibration.choose(scores, grades, np.array([5.0]))
    assert calibration.learner == "network"
    assert losses["network"] < losses["both"] < losses["trees"]
    assert calibration.exceedance(scores).mean() == pytest.approx(grades.mean() / 10, rel=1e-3)
    assert np.abs(calibration.exceedance(scores) - chance).mean() < 0.003
    calls = [calibration.support(calibration.exceedance(scores), each).argmax(axis=1).sum() for each in (True, False)]
    assert calls[0] > 5 * calls[1] > 0


def test_a_learner_that_ranks_backwards_calls_no_ore():
    grades = np.arange(100.0)
    scores = {"trees": -grades[:, None]}
    calibration, _ = Calibration.choose(scores, grades, np.array([90.0]))
    assert calibration.exceedance(scores) == pytest.approx(0.1, abs=1e-3)
    assert not calibration.support(calibration.exceedance(scores), balanced=True).argmax(axis=1).any()


def test_prospects_are_chains_of_holes_and_shrink_until_there_are_enough():
    collars = np.array([[1e4 * site + 300 * hole, 0] for site in range(4) for hole in range(9)])
    metres, has_top = np.ones(36), np.ones((36, 1), bool)
    prospect, apart = prospects(collars, metres, has_top, 2000)
    assert (apart, len(set(prospect)), np.ptp(prospect.reshape(4, 9), axis=1).max()) == (2000, 4, 0)
    assert prospects(collars[:9], metres[:9], has_top[:9], 2000)[1] == 250
    assert prospects(collars, metres, collars[:, :1] < 5000, 2000)[1] == 250
    assert prospects(collars[:3], metres[:3], has_top[:3], 2000)[1] == 0


def test_folds_keep_prospects_whole_and_share_out_the_ore():
    groups = np.repeat(np.arange(20), 10)
    grades = np.where(groups % 5 == 0, 100.0, 1)[:, None]
    fold = deal(groups, grades, [Classes((50,))])
    assert not np.ptp(fold.reshape(20, 10), axis=1).any()
    assert np.bincount(fold).tolist() == [50] * 4
    assert np.bincount(fold, grades[:, 0] > 50).tolist() == [10] * 4


def test_comparison_is_a_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 60))
    found, peer = comparison(first, second, np.arange(60) // 10), stats.ttest_rel(first, second)
    assert (found["t"], found["p"]) == pytest.approx((peer.statistic, peer.pvalue))
    means = [each.reshape(6, 10).mean(axis=1) for each in (first, second)]
    assert found["p_by_prospect"] == pytest.approx(stats.ttest_rel(*means).pvalue)
    assert comparison(first, first, np.arange(60))["t"] is None


def test_novelty_spares_rare_ore_and_flags_the_unseen():
    rocks = np.array([[0.5, 0.5, 0, 0, 1], [0, 0, 1, 0, 1], [0, 0, 0, 1, 1]], "f4")
    familiar = Familiarity.fit(np.repeat(rocks, [500, 500, 2], axis=0))
    assert not familiar.novel(rocks, np.zeros(3)).any()
    mixed, richer, no_tir = [0.25, 0.25, 0.25, 0.25, 1], [0.65, 0.35, 0, 0, 1], [0, 0, 1, 0, np.nan]
    assert familiar.novel(np.array([mixed, richer, no_tir, rocks[0]], "f4"), np.array([0, 0, 0, 0.2])).all()


def drawn(*holes):
    """A letter for each metre: O and B are assayed ore and barren, o and . are called so, and n is novel ore."""
    letters = np.array(list("".join(holes)))
    position = np.concatenate([along(n, np.arange(len(hole))) for n, hole in enumerate(holes)])
    assayed, called = np.select([letters == "O", letters == "B"], [1, 0], -1), np.isin(letters, list("Oon"))
    return Metres(position, assayed, called.astype(int), np.where(called, 0.8, 0.1), letters == "n")


def test_holes_with_further_potential():
    holes = "OO..", "Oo..", "..oooooo", "oooo.ooooo", "oooooooooo", "Boooooooooo", "BB..", "...."
    assert further_potential(drawn(*holes), 1) == {
        "assayed_ore_only": 1,
        "assayed_and_further_predicted": 1,
        "predicted_and_no_assay": 3,
        "of_those_10_m": 1,
        "percent_of_assayed_ore": 50,
        "predicted_where_assays_are_barren": 1,
    }


def test_intercepts_bridge_waste_but_never_an_assay_or_a_hole():
    found = intercepts(drawn("oo..oo...o", "ooBooo", "nnnnnnn"), 1)
    assert list(zip(found["first"], found["last"], strict=True)) == [(0, 5), (13, 15), (10, 11), (9, 9), (16, 22)]
    assert found["expected_metres"][0] == pytest.approx(3.4)
    assert not len(intercepts(drawn("..BO"), 1)["first"])
