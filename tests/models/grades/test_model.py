import numpy as np
import pytest
from scipy.special import expit

from gossan.models.grades.model import Classes, GradeCalibration, class_of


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
    calibration, losses = GradeCalibration.choose(scores, grades, np.array([5.0]))
    assert calibration.learner == "network"
    assert losses["network"] < losses["both"] < losses["trees"]
    assert calibration.exceedance(scores).mean() == pytest.approx(grades.mean() / 10, rel=1e-3)
    assert np.abs(calibration.exceedance(scores) - chance).mean() < 0.003
    calls = [calibration.support(calibration.exceedance(scores), each).argmax(axis=1).sum() for each in (True, False)]
    assert calls[0] > 5 * calls[1] > 0


def test_a_learner_that_ranks_backwards_calls_no_ore():
    grades = np.arange(100.0)
    scores = {"trees": -grades[:, None]}
    calibration, _ = GradeCalibration.choose(scores, grades, np.array([90.0]))
    assert calibration.exceedance(scores) == pytest.approx(0.1, abs=1e-3)
    assert not calibration.support(calibration.exceedance(scores), balanced=True).argmax(axis=1).any()
