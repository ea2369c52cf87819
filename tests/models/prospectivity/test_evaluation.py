"""Held-out figures, against scikit-learn and against models whose truth is known."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.utils.class_weight import compute_sample_weight

from gossan.models.prospectivity import evaluation

RNG = np.random.default_rng


def test_classification_agrees_with_scikit_learn():
    deposit = np.arange(2000) < 150
    scores = RNG(0).normal(1.5 * deposit - 0.5)
    ours = evaluation.classification(scores, deposit, np.arange(2000) % 40).model_dump()
    weighted = {"sample_weight": compute_sample_weight("balanced", deposit)}
    called = scores > 0
    theirs = {
        "auc": metrics.roc_auc_score(deposit, scores),
        "accuracy": metrics.accuracy_score(deposit, called, **weighted),
        "precision": metrics.precision_score(deposit, called, **weighted),
        "recall": metrics.recall_score(deposit, called),
        "f1": metrics.f1_score(deposit, called, **weighted),
        "kappa": metrics.cohen_kappa_score(deposit, called, **weighted),
        "mcc": metrics.matthews_corrcoef(deposit, called, **weighted),
        "brier": metrics.brier_score_loss(deposit, expit(scores), **weighted),
    }
    for name, value in theirs.items():
        assert ours[name] == pytest.approx(value), name
        assert ours["intervals"][name][0] < value < ours["intervals"][name][1]
    assert [*ours["confusion"].values()] == metrics.confusion_matrix(deposit, called).ravel()[::-1].tolist()
    assert metrics.auc(*ours["roc"].values()) == pytest.approx(theirs["auc"], abs=0.005)


def test_true_log_odds_are_calibrated_however_rare_deposits_are():
    deposit = np.arange(60_000) < 6000
    curve = evaluation.classification(2 * RNG(0).normal(2 * deposit - 1), deposit, np.arange(60_000) % 9).calibration
    np.testing.assert_allclose(curve.observed, curve.probability, atol=0.04)


def test_copies_within_a_block_do_not_narrow_an_interval():
    deposits = RNG(0).normal(1, size=20)
    area = RNG(1).normal(size=5000)
    blocks = np.arange(20)
    once, copied = (evaluation.searching(deposits.repeat(n), area, blocks.repeat(n)) for n in (1, 10))
    assert once.intervals["search"] == pytest.approx(copied.intervals["search"])


def test_prediction_and_area_cross_where_theory_says():
    result = evaluation.searching(RNG(0).normal(2, size=5000), RNG(1).normal(size=5000), np.arange(5000) % 9)
    assert result.prediction_area.deposits == pytest.approx(0.841, abs=0.015)


@pytest.mark.parametrize(
    ("model", "control", "blocks", "word"),
    [
        (0.1, 0.4, np.arange(30), "beats_control"),
        (0.2, 0.21, np.arange(30), "like_control"),
        (0.3, 0.2, np.arange(30), "behind_control"),
        (0.5, 0.8, np.arange(30), "like_chance"),
        (0.1, 0.4, np.arange(9), "too_few"),
        (0.1, 0.4, np.arange(30) % 4, "too_few"),
    ],
)
def test_verdicts(model, control, blocks, word):
    scatter = np.linspace(-0.1, 0.1, len(blocks))
    assert evaluation.against_control(model + scatter, control - scatter, blocks).verdict == word


def test_telling_outcrop_from_cover_is_no_skill_within_either():
    depth = RNG(0).choice([0.0, 300.0], 4000)
    deposit = (depth == 0) & (np.arange(4000) < 800)
    outcrop, covered = evaluation.by_cover(RNG(1).normal(-depth), deposit, ~deposit, depth)
    assert outcrop.search == pytest.approx(0.5, abs=0.04)
    assert (covered.model_dump()["from"], covered.deposits, covered.search) == (200, 0, None)


def test_search_is_the_complement_of_auc_even_with_ties():
    deposits = RNG(0).integers(2, 8, 40)
    area = RNG(1).integers(0, 6, 500)
    auc = metrics.roc_auc_score(np.arange(540) < 40, np.r_[deposits, area])
    assert evaluation.success(deposits, area).search == pytest.approx(1 - auc)
