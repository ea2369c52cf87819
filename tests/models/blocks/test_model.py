"""Block models as arrays: against geology that is known everywhere, and against slow, plain arithmetic."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from geologies import drill, ground
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from gossan.models.blocks import evaluation
from gossan.models.blocks.forest import PlaneForest
from gossan.models.blocks.geometry import BlockGrid, Composites
from gossan.models.blocks.grades import network_input
from gossan.models.blocks.model import FittedBlockModel, RockPerceptron, fit
from gossan.models.devices import Hardware

FAR = np.array([500_000, 7_000_000, 0, 0])  # where float32 is only good to half a metre


def samples_of(style, holes):
    points, rocks, numbers = drill(style, holes, step=8)
    grades = np.exp(rocks + np.random.default_rng(0).normal(0, 0.2, len(rocks)))[:, None]
    return Composites(points + FAR, numbers, rocks, grades, list("ABCDEFG"), ["Cu"])


def columns_of(chunk, size=(23, 31, 7)):
    layout = BlockGrid.covering(FAR[:3] - 40, FAR[:3] + 640, size)
    x, y = np.meshgrid(layout.centres["x"] - FAR[0], layout.centres["y"] - FAR[1])
    return layout.columns(chunk, ground(x, y))


@pytest.fixture(scope="module")
def beds():
    samples = samples_of("dipping", 20)
    return samples, fit(PlaneForest(60), samples)


@pytest.mark.parametrize(("style", "most"), [("dipping", 0.4), ("folded", 0.6), ("porphyry", 1), ("veins", 0.9)])
def test_fewer_errors_than_either_baseline_in_new_holes(style, most):
    (X, y, holes) = drill(style, 30, step=8)
    (new, truth, _) = drill(style, 60, step=8, seed=1)
    peers = KNeighborsClassifier(1), RandomForestClassifier(20, random_state=0)
    best = min((peer.fit(X[:, :3], y).predict(new[:, :3]) != truth).mean() for peer in peers)
    assert (PlaneForest(100).fit(X, y, holes).predict(new) != truth).mean() < most * best


def test_the_dip_of_beds_is_learnt(beds):
    planes = beds[1].report["planes"]
    assert np.median(planes["dip"]) == pytest.approx(32.8, abs=4)
    assert np.median(planes["dip_direction"]) == pytest.approx(56.3, abs=6)


def test_columns_are_scored_as_their_points_are(beds):
    model = beds[1].model
    columns = columns_of(np.s_[2:15, 3:22])
    probability = model.down(columns)
    alike = np.isclose(probability.reshape(-1, 7), model.at(columns.points()), atol=1e-6).all(axis=1)
    assert alike.mean() > 0.999  # a centre may lie on a plane, to within rounding
    np.testing.assert_allclose(probability.sum(axis=2), 1, atol=1e-6)
    assert not probability[..., 6].any()
    at_points = model.grades["Cu"].at(columns.points())
    for rock, grade in model.grades["Cu"].by_rock(columns, np.ones(7, bool)):
        assert np.isclose(grade.ravel(), at_points[:, rock]).mean() > 0.99


def test_a_block_gets_the_same_bits_in_any_chunk(beds):
    model = beds[1].model
    for read in (model.down, lambda columns: next(model.grades["Cu"].by_rock(columns, np.ones(7, bool)))[1]):
        whole, part = (read(columns_of(chunk)) for chunk in (np.s_[0:20, 0:20], np.s_[5:8, 9:20]))
        np.testing.assert_array_equal(whole.reshape(20, 20, -1)[5:8, 9:].ravel(), part.ravel())


@pytest.mark.parametrize("rounding", [3, -1])  # to tens, many samples share an elevation, or a place
@pytest.mark.parametrize("count", [1, 2, 800])
def test_distances_are_exact(beds, rounding, count):
    xyz = beds[0].points[:count, :3].round(rounding)
    columns = columns_of(np.s_[0:22, 0:30], (9, 11, 13))
    expected = KDTree(xyz).query(columns.points()[:, :3])[0]
    np.testing.assert_allclose(columns.distances(xyz).ravel(), expected, atol=1e-3)


def test_a_samples_estimated_grade_owes_nothing_to_its_own_hole(beds):
    samples = beds[0]
    grade = np.ones(len(samples))
    own = samples.holes == 3
    grade[own] = 1000
    grade[np.flatnonzero(own)[::4]] = np.nan
    trees, estimate = network_input(replace(samples, grades=grade[:, None]), 0, 0)
    np.testing.assert_allclose(estimate[own], 1)
    assert np.median(trees.mean(samples.points[own])) > 300


@pytest.mark.parametrize("estimator", [PlaneForest(20), RockPerceptron(epochs=2)])
def test_hidden_holes_logs_and_assays_change_nothing_that_is_said_of_them(beds, estimator):
    samples = beds[0]
    hidden = evaluation.hole_folds(beds[0], 5, 0)[0]
    altered = samples.take(np.arange(len(samples)))
    altered.labels[hidden] = 6
    altered.grades[hidden] = 1e5
    one, other = (evaluation.predict_held_out(estimator, each, hidden) for each in (samples, altered))
    assert not set(samples.holes[hidden]) & set(samples.holes[~hidden])
    np.testing.assert_array_equal(one.rocks.probability, other.rocks.probability)
    np.testing.assert_array_equal(one.grades["Cu"].by_rock, other.grades["Cu"].by_rock)
    np.testing.assert_array_equal(one.grades["Cu"].kriged, other.grades["Cu"].kriged)


def test_a_random_split_flatters_rock_that_is_noise():
    points, _, holes = drill("veins", 30, step=8)
    samples = Composites(
        points, holes, np.random.default_rng(0).integers(3, size=30)[holes], points[:, :0], [*"ABC"], []
    )
    folds = [
        evaluation.predict_held_out(PlaneForest(20), samples, hidden) for hidden in evaluation.hole_folds(samples, 3, 0)
    ]
    split = evaluation.predict_held_out(PlaneForest(20), samples, evaluation.random_split(samples, 0))
    assert evaluation.held_out_figures(samples, folds).model.accuracy < 0.55
    assert evaluation.random_figures(samples, split.rocks).nearest.accuracy > 0.9


def test_the_papers_network_learns_and_both_models_survive_storage(beds, tmp_path):
    samples = samples_of("porphyry", 30)
    columns = columns_of(np.s_[0:4, 0:4])
    network = fit(RockPerceptron(epochs=20, learning_rate=0.01), samples).model
    assert [layer.shape for layer in network.scorer.layers] == [(5, 20), (21, 15), (16, 10), (11, 6)]
    commonest = np.bincount(samples.labels).max() / len(samples)
    assert (network.at(samples.points).argmax(axis=1) == samples.labels).mean() > commonest + 0.15
    for model in (network, beds[1].model):
        model.save(tmp_path)
        loaded = FittedBlockModel.load(tmp_path)
        np.testing.assert_array_equal(loaded.down(columns), model.down(columns))
        np.testing.assert_array_equal(loaded.grades["Cu"].at(samples.points), model.grades["Cu"].at(samples.points))


def test_a_fit_says_what_trained_it_even_from_another_process(beds):
    assert not PlaneForest().uses_gpu
    assert beds[1].hardware == Hardware()
    assert RockPerceptron().uses_gpu
    sent = pickle.loads(pickle.dumps(fit(RockPerceptron(epochs=1), beds[0])))
    assert sent.hardware.torch == torch.__version__
