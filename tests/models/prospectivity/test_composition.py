"""Augmentation, tuning, and classical models against scikit-learn's own scores."""

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from gossan.models import InputColumn
from gossan.models.prospectivity.composition import FOR_PATCHES, METHODS, Augmented, make_model
from gossan.models.prospectivity.neural import LeNet, Perceptron
from gossan.models.splitters import Fold, SpatialBlockKFold


def taught(kind, method, ground, X=None, **settings):
    """The rows that reach a model from its augmentation."""
    seen = []

    class Watched(kind):
        def _learn(self, rows):
            seen.append(rows)
            return super()._learn(rows)

    model = ground.fit(Augmented(Watched(epochs=4, **settings), method), X)
    return model, seen[0]


@pytest.mark.parametrize("method", METHODS)
def test_synthetic_rows_are_new_and_keep_their_class(method, ground, elsewhere):
    patches = METHODS[method] in FOR_PATCHES
    model, rows = taught(LeNet, method, ground, reach=2) if patches else taught(Perceptron, method, ground)
    real, made = (rows.take(which).within(0) for which in (~rows.synthetic, rows.synthetic))
    assert made.deposit.mean() == 0.5
    assert len(np.unique(rows.X, axis=0)) > len(real) + 0.2 * len(made)
    for kind in (True, False):
        ours = made.X[made.deposit == kind]
        theirs = real.X[real.deposit == kind]
        np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=1)
        np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.6)
    assert roc_auc_score(elsewhere.deposit, model.decision_function(elsewhere.X(model.scorer_.reach))) > 0.9


@pytest.mark.parametrize("method", ["location_jitter", "pixel_pairs", "autoencoder"])
def test_groups_that_stop_training_play_no_part_in_augmentation(method, ground):
    model, rows = taught(Perceptron, method, ground)
    held = rows.held_out()[~rows.synthetic]
    assert 0.15 < held.mean() < 0.5
    assert not set(ground.groups[held]) & set(ground.groups[~held])
    X = ground.X(model.reach)
    X[held] += 100
    np.testing.assert_array_equal(taught(Perceptron, method, ground, X)[1].X[rows.synthetic], rows.X[rows.synthetic])


@pytest.mark.parametrize("method", ["clip_and_repair", "smote_gan"])
def test_every_wrapper_works_at_once_on_patches_with_gaps(method, small, ground, elsewhere):
    model = small("unet", reach=1, augment=method, hybrid={"epochs": 2}, pretrain=1)
    X = ground.X(1)
    X[::9, 4] = np.nan
    assert roc_auc_score(elsewhere.deposit, ground.fit(model, X).decision_function(elsewhere.X(1))) > 0.9


def folds_of(ground):
    xy = np.column_stack([ground.rows, ground.across])
    return SpatialBlockKFold(xy, block=32, buffer=2).folds(xy, ground.deposit)


def test_tuning_prefers_the_setting_that_holds_in_other_ground(ground):
    model = ground.fit(make_model("svm", {"tune": {"gamma": [900, 0.5]}}), folds=folds_of(ground))
    assert model.report_["tuning"]["best"] == {"gamma": 0.5}
    np.testing.assert_array_equal(
        model.decision_function(ground.X(0)), ground.fit(make_model("svm")).decision_function(ground.X(0))
    )
    with pytest.raises(ValueError, match="needs spatial folds"):
        ground.fit(model)


def test_a_random_search_nests_inside_a_fold(ground):
    folds = folds_of(ground)
    outer = folds[0].train
    model = make_model("logistic", {"tune": {"grid": {"penalty": [0.1, 1, 10, 100, 1000]}, "trials": 3}})
    model.fit(ground.X(0)[outer], ground.deposit[outer], folds=[Fold(a[outer], b[outer]) for a, b in folds])
    tried = model.report_["tuning"]["tried"]
    assert [len(each["auc"]) for each in tried] == [len(folds) - 1] * 3
    train, test = (part & outer for part in folds[1])
    direct = make_model("logistic", tried[0]["settings"]).fit(ground.X(0)[train], ground.deposit[train])
    assert tried[0]["auc"][0] == roc_auc_score(ground.deposit[test], direct.decision_function(ground.X(0)[test]))


def test_reach_can_be_tuned(small, ground):
    model = small("lenet", epochs=1, tune={"reach": [1, 3]})
    assert model.reach == 3
    assert ground.fit(model, folds=folds_of(ground)[:1]).scorer_.reach == model.report_["tuning"]["best"]["reach"]


def test_support_vectors_rank_as_scikit_learn_does(ground, elsewhere):
    X = ground.X(0)
    other = elsewhere.X(0)
    spread = X[~ground.deposit].std(axis=0)
    weight = np.where(ground.deposit, 1, 100 / 1100)
    theirs = SVC(gamma=0.5 / 6).fit(X / spread, ground.deposit, weight).decision_function(other / spread)
    assert spearmanr(ground.fit(make_model("svm")).decision_function(other), theirs).statistic > 0.9999


def test_the_out_of_bag_score_foretells_other_ground(small, ground, elsewhere, barren):
    for here, there in ((ground, elsewhere), barren):
        model = here.fit(small("random_forest"))
        auc = roc_auc_score(there.deposit, model.decision_function(there.X(0)))
        assert model.report_["out_of_bag"]["auc"] == pytest.approx(auc, abs=0.1)


def test_a_mineral_system_can_name_an_autoencoders_error(ground, elsewhere):
    model = make_model("fuzzy", {"system": {"layer": "a error", "large": [1, 1]}, "hybrid": "errors"})
    model.fit(ground.X(0), columns=[InputColumn(name) for name in "abcdef"])
    assert roc_auc_score(elsewhere.deposit, model.decision_function(elsewhere.X(0))) > 0.9


@pytest.mark.parametrize(
    ("name", "settings", "network"),
    [
        ("logistic", {}, False),
        ("logistic", {"augment": "pixel_pairs"}, False),
        ("logistic", {"augment": "autoencoder"}, True),
        ("logistic", {"hybrid": {"epochs": 1}}, True),
        ("logistic", {"tune": {"penalty": [1, 10]}}, False),
        ("mlp", {"epochs": 1, "tune": {"width": [4, 8]}}, True),
        ("autoencoder", {"epochs": 1}, True),
    ],
)
def test_a_model_foretells_whether_it_trains_a_network_and_says_what_trained_it(name, settings, network, ground):
    model = make_model(name, settings)
    assert model.uses_gpu == network
    model.fit(ground.X(0), ground.deposit, folds=folds_of(ground))
    assert model.hardware_.torch == (torch.__version__ if network else None)
