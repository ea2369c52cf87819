"""Block models as arrays: against geology that is known everywhere, and against slow, plain arithmetic."""

import numpy as np
import pytest
from geologies import drill, ground
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from gossan.models.blocks import validation
from gossan.models.blocks.forest import PlaneForest
from gossan.models.blocks.grades import fit_grade
from gossan.models.blocks.ground import surface_through
from gossan.models.blocks.layout import Layout
from gossan.models.blocks.model import BlockModel, fit
from gossan.models.blocks.orientation import any_normals
from gossan.models.blocks.perceptron import Perceptron
from gossan.models.blocks.samples import Samples

FAR = np.array([500_000, 7_000_000, 0, 0])  # where float32 is only good to half a metre


def samples_of(style, holes):
    points, rocks, numbers = drill(style, holes, step=8)
    grades = np.exp(rocks + np.random.default_rng(0).normal(0, 0.2, len(rocks)))[:, None]
    return Samples(points + FAR, numbers, rocks, grades, list("ABCDEFG"), ["Cu"])


def columns_of(chunk, size=(23, 31, 7)):
    layout = Layout.covering(FAR[:3] - 40, FAR[:3] + 640, size)
    x, y = np.meshgrid(layout.centres["x"] - FAR[0], layout.centres["y"] - FAR[1])
    return layout.columns(chunk, ground(x, y))


@pytest.fixture(scope="module")
def beds():
    samples = samples_of("dipping", 20)
    return samples, fit(PlaneForest(60), samples)


@pytest.mark.parametrize(("style", "most"), [("dipping", 0.4), ("folded", 0.6), ("porphyry", 1), ("veins", 0.9)])
def test_fewer_errors_than_either_baseline_in_new_holes(style, most):
    (X, y, holes), (new, truth, _) = drill(style, 30, step=8), drill(style, 60, step=8, seed=1)
    peers = KNeighborsClassifier(1), RandomForestClassifier(20, random_state=0)
    best = min((peer.fit(X[:, :3], y).predict(new[:, :3]) != truth).mean() for peer in peers)
    assert (PlaneForest(100).fit(X, y, holes).predict(new) != truth).mean() < most * best


def test_the_dip_of_beds_is_learnt(beds):
    planes = beds[1].report["planes"]
    assert np.median(planes["dip"]) == pytest.approx(32.8, abs=4)
    assert np.median(planes["dip_direction"]) == pytest.approx(56.3, abs=6)


def test_columns_are_scored_as_their_points_are(beds):
    model, columns = beds[1].model, columns_of(np.s_[2:15, 3:22])
    probability, grades = model.down(columns)
    alike = np.isclose(probability.reshape(-1, 7), model.at(columns.points()), atol=1e-6).all(axis=1)
    assert alike.mean() > 0.999  # a centre may lie on a plane, to within rounding
    np.testing.assert_allclose(probability.sum(axis=2), 1, atol=1e-6)
    assert not probability[..., 6].any()
    trees = model.grades["Cu"]
    assert np.isclose(grades["Cu"].ravel(), trees.at(columns.points(), 1)[:, 0] / trees.size).mean() > 0.999


def test_a_block_gets_the_same_bits_in_any_chunk(beds):
    whole, part = (beds[1].model.down(columns_of(chunk)) for chunk in (np.s_[0:20, 0:20], np.s_[5:8, 9:20]))
    np.testing.assert_array_equal(whole[0].reshape(20, 20, -1)[5:8, 9:].ravel(), part[0].ravel())
    np.testing.assert_array_equal(whole[1]["Cu"].reshape(20, 20, -1)[5:8, 9:].ravel(), part[1]["Cu"].ravel())


@pytest.mark.parametrize("rounding", [3, -1])  # to tens, many samples share an elevation, or a place
@pytest.mark.parametrize("count", [1, 2, 800])
def test_distances_are_exact(beds, rounding, count):
    xyz, columns = beds[0].points[:count, :3].round(rounding), columns_of(np.s_[0:22, 0:30], (9, 11, 13))
    expected = KDTree(xyz).query(columns.points()[:, :3])[0]
    np.testing.assert_allclose(columns.distances(xyz).ravel(), expected, atol=1e-3)


def test_a_samples_estimated_grade_owes_nothing_to_its_own_hole(beds):
    samples, grade = beds[0], np.ones(len(beds[0]))
    own = samples.holes == 3
    grade[own], grade[np.flatnonzero(own)[::4]] = 1000, np.nan
    trees, estimate = fit_grade(samples.points, grade, samples.holes, any_normals(), 0)
    np.testing.assert_allclose(estimate[own], 1)
    assert np.median(trees.at(samples.points[own], 1) / trees.size) > 300


def test_grades_beat_the_nearest_assay(beds):
    figures = validation.grade_figures(beds[0], "Cu", beds[1].estimates["Cu"])
    assert figures["model"]["rmse"] < 0.7 * figures["nearest"]["rmse"]
    assert figures["model"]["mean"] == pytest.approx(figures["mean"], rel=0.15)


@pytest.mark.parametrize("estimator", [PlaneForest(20), Perceptron(epochs=2)])
def test_hidden_holes_logs_and_assays_change_nothing_that_is_said_of_them(beds, estimator):
    samples, hidden = beds[0], validation.hole_folds(beds[0], 5, 0)[0]
    altered = samples.take(np.arange(len(samples)))
    altered.labels[hidden], altered.grades[hidden] = 6, 1e5
    one, other = (validation.trial(estimator, each, hidden) for each in (samples, altered))
    assert not set(samples.holes[hidden]) & set(samples.holes[~hidden])
    np.testing.assert_array_equal(one.probability, other.probability)


def test_a_random_split_flatters_rock_that_is_noise():
    points, _, holes = drill("veins", 30, step=8)
    samples = Samples(points, holes, np.random.default_rng(0).integers(3, size=30)[holes], points[:, :0], [*"ABC"], [])
    folds = [validation.trial(PlaneForest(20), samples, hidden) for hidden in validation.hole_folds(samples, 3, 0)]
    split = validation.trial(PlaneForest(20), samples, validation.random_split(samples, 0))
    assert validation.held_out_figures(samples, folds)["model"]["accuracy"] < 0.55
    assert validation.random_figures(samples, split)["nearest"]["accuracy"] > 0.9


def test_the_papers_network_learns_and_both_models_survive_storage(beds, tmp_path):
    samples, columns = samples_of("porphyry", 30), columns_of(np.s_[0:4, 0:4])
    network = fit(Perceptron(epochs=20, learning_rate=0.01), samples).model
    assert [layer.shape for layer in network.scorer.layers] == [(5, 20), (21, 15), (16, 10), (11, 6)]
    commonest = np.bincount(samples.labels).max() / len(samples)
    assert (network.at(samples.points).argmax(axis=1) == samples.labels).mean() > commonest + 0.15
    for model in (network, beds[1].model):
        model.save(tmp_path)
        np.testing.assert_array_equal(BlockModel.load(tmp_path).down(columns)[0], model.down(columns)[0])


def test_underground_collars_do_not_pull_the_ground_down():
    x, y = np.random.default_rng(0).uniform(0, 600, (2, 80))
    collars = np.column_stack([x, y, ground(x, y)])
    underground = np.array([[300, 300, 100]] * 70 + [[200, 420, 150]])
    surface = surface_through(np.concatenate([collars, collars[:5], underground]))
    np.testing.assert_allclose(surface(underground[:, :2]), ground(*underground.T[:2]), atol=4)
    np.testing.assert_allclose(surface(collars[:, :2]), collars[:, 2], atol=0.5)


def test_blocks_cover_the_extent_and_chunks_cover_the_blocks():
    layout = Layout.covering([0, 0, 0], [0.1 + 0.2, 25, 10], [0.1, 10, 10])
    assert layout.counts == (3, 3, 1)
    assert Layout.around(np.array([[-3, 12, 5], [19, 20, 5]]), [10] * 3).extent == [-10, 10, 0, 20, 20, 10]
    covered = np.zeros(layout.shape[1:])
    for chunk in layout.chunks(2):
        covered[chunk] += 1
    assert (covered == 1).all()
