"""Dense scoring, transfer, and what networks report."""

import numpy as np
import pytest

from gossan.models import InputColumn, patches_at
from gossan.models.networks.architectures import TRUNKS, build
from gossan.models.networks.training import initialised
from gossan.models.prospectivity.network_scorers import Network


@pytest.mark.parametrize("name", TRUNKS)
@pytest.mark.parametrize(("reach", "attention"), [(1, True), (2, False), (5, True), (12, True)])
def test_dense_scores_equal_those_of_patches_at_any_reach(name, reach, attention):
    design = {"name": name, "inputs": 9, "reach": reach, "width": 8, "dropout": 0.2, "attention": attention}
    network = Network.of(initialised(build(**design), seed=0), design, list("abcdefghi"))
    tile = np.random.default_rng(0).normal(size=(9, 5 + 2 * reach, 6 + 2 * reach)).astype("f4")
    scores = network.score(patches_at(tile, *np.divmod(np.arange(30), 6), reach))
    assert scores.std() > 1e-4
    np.testing.assert_allclose(network.score_tile(tile).ravel(), scores, atol=2e-6)


def test_integrated_gradients_match_the_effect_of_a_lone_input(small, ground):
    scorer = ground.fit(small("mlp")).scorer_.inner
    X = np.array([[2, -2, 0, 0, 0, 0]], "f4")
    path = np.linspace(0, 1, 501)[:, None] * X
    only_a = path[:-1].copy()
    only_a[:, 0] = path[1:, 0]
    stepped = (scorer.score(only_a) - scorer.score(path[:-1])).sum()
    assert scorer.contributions(X)[0, 0] == pytest.approx(stepped, rel=0.02)


def test_a_saved_network_is_a_head_start(small, ground, elsewhere, tmp_path):
    ground.fit(small("lenet", reach=3)).scorer_.save(tmp_path / "saved")
    brief = {"reach": 3, "epochs": 1, "steps": 1}
    cold, warm = (elsewhere.fit(small("lenet", **brief, start_from=start)) for start in (None, tmp_path / "saved"))
    assert warm.report_["curves"]["validation"][0] < cold.report_["curves"]["validation"][0] / 2
    with pytest.raises(ValueError, match="start_from has reach 3, but this model has 4"):
        ground.fit(small("lenet", reach=4, start_from=tmp_path / "saved"))
    with pytest.raises(ValueError, match="start_from has layers"):
        small("lenet", **brief, start_from=tmp_path / "saved").fit(ground.X(3), ground.deposit)


@pytest.mark.parametrize("name", ["mlp", "vgg", "lstm"])
def test_pretraining_learns_without_labels_and_is_kept(name, small, ground, elsewhere):
    plain = ground.fit(small(name, epochs=1))
    model = ground.fit(small(name, epochs=1, pretrain=5), unlabelled=elsewhere.X(plain.reach))
    curve = model.report_["pretraining"]["training"]
    assert curve[-1] < 0.8 * curve[0]
    assert model.report_["curves"]["training"] != plain.report_["curves"]["training"]


def test_the_best_order_of_layers_is_kept(small, ground):
    model = ground.fit(small("gru", orders=4, epochs=2))
    best = min(model.report_["orders"], key=lambda tried: tried["loss"])
    assert len({tuple(tried["order"]) for tried in model.report_["orders"]}) == 4
    assert ["abcdef"[n] for n in model.scorer_.inner.design["order"]] == best["order"]


@pytest.mark.parametrize("name", ["autoencoder", "conv_autoencoder"])
def test_leaving_out_a_layer_of_noise_matters_least(name, small, barren):
    model = small(name, epochs=15)
    ground = barren[0]
    X = ground.X(model.reach)
    X = np.concatenate([X, np.random.default_rng(0).normal(size=X[:, :1].shape)], axis=1)
    importance = model.fit(X, columns=[*ground.columns, InputColumn("noise")]).report_["importance"]
    assert min(importance, key=importance.get) == "noise"
