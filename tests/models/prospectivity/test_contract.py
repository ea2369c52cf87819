"""What every model in the registry must do."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from gossan.models import MODELS, estimator, load_scorer, patches_at
from gossan.models.prospectivity.composition import make_model

SUPERVISED = [name for name in MODELS if estimator(name)().needs_labels]
VARIANTS = {name: (name, {}) for name in MODELS} | {
    "attention": ("resnet", {"attention": True, "reach": 6}),
    "hybrid trees": ("boosted_trees", {"hybrid": {"use": "both", "epochs": 5}}),
    "hybrid patches": ("lenet", {"hybrid": {"use": "errors", "epochs": 5}, "reach": 3}),
    "hybrid weights": ("weights_of_evidence", {"hybrid": {"use": "errors", "epochs": 5}}),
}


def with_gaps(values, share=0.05):
    return np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values).astype("f4")


@pytest.fixture(scope="module", params=VARIANTS)
def model(request, small, ground):
    name, settings = VARIANTS[request.param]
    model = small(name, **settings)
    return ground.fit(model, with_gaps(ground.X(model.reach), 0.02))


def test_the_planted_signal_is_found_in_another_area(model, elsewhere):
    X = elsewhere.X(model.reach)
    assert roc_auc_score(elsewhere.deposit, model.decision_function(X)) > (0.9 if model.needs_labels else 0.8)
    if model.needs_labels:  # At balanced classes, the rare class is found too.
        assert model.predict(X)[elsewhere.deposit].mean() > 0.7
        assert model.predict(X)[~elsewhere.deposit].mean() < 0.3
    json.dumps(model.report_, allow_nan=False)


def test_saved_and_pickled_scorers_give_the_same_scores(model, elsewhere, tmp_path):
    X = with_gaps(elsewhere.X(model.reach)[:200])
    scores = model.scorer_.score(X)
    model.scorer_.save(tmp_path / "model")
    assert {file.suffix for file in tmp_path.rglob("*.*")} <= {".json", ".npy", ".npz"}
    for copy in (load_scorer(tmp_path / "model"), pickle.loads(pickle.dumps(model.scorer_))):
        with ThreadPoolExecutor(2) as pool:
            for result in pool.map(copy.score, [X, X]):
                np.testing.assert_array_equal(result, scores)
    used, pruned = model.scorer_.pruned()
    np.testing.assert_array_equal(pruned.score(X[:, used]), scores)


def test_tiles_equal_patches_and_have_no_seams(model, elsewhere):
    scorer = model.scorer_
    rim = 2 * model.scorer_.reach
    tile = with_gaps(elsewhere.padded(scorer.reach)[:, : 70 + rim, : 80 + rim])
    scores = scorer.score_tile(tile)
    rows, columns = np.divmod(np.arange(0, 70 * 80, 19), 80)
    patches = patches_at(tile, rows, columns, scorer.reach)
    np.testing.assert_allclose(scores[rows, columns], scorer.score(patches), atol=1e-4)
    np.testing.assert_array_equal(scorer.score_tile(tile[:, 13:, 27:-5]), scores[13:, 27:-5])
    np.testing.assert_array_equal(scorer.score(patches[7:50]), scorer.score(patches)[7:50])


def test_scores_are_finite_whatever_is_missing_or_extreme(model, elsewhere):
    X = with_gaps(elsewhere.X(model.reach)[:20], 0.5)
    X[0] = np.nan
    X[1] = 3e38
    X[2] = -3e38
    assert np.isfinite(model.scorer_.score(X)).all()
    assert model.scorer_.score(X[:0]).shape == (0,)


def test_contributions_sum_to_the_score_and_name_the_planted_layers(model, elsewhere):
    scorer = model.scorer_
    X = with_gaps(elsewhere.X(model.reach)[:16], 0.02)
    parts = scorer.contributions(X)
    np.testing.assert_allclose(scorer.base + parts.sum(axis=1), scorer.score(X), atol=1e-5)
    assert parts.mean(axis=0).argmax() in (0, 1)


@pytest.mark.parametrize("name", MODELS)
def test_results_repeat_with_a_seed_even_side_by_side(name, small, ground):
    model = small(name)
    model.set_params(**{key: 2 for key in ("epochs", "steps") if key in model.get_params()})
    X = with_gaps(ground.X(model.reach), 0.02 * (not model.reach))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda each: ground.fit(each, X).decision_function(X[:64]), [model, clone(model)])
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", SUPERVISED)
def test_shuffled_labels_stay_at_chance(name, small, ground):
    model = small(name)
    y = np.random.default_rng(0).permutation(np.arange(1200) < 300)
    X = ground.X(model.reach)
    test = ground.groups % 2 == 1
    scores = model.fit(X[~test], y[~test], groups=ground.groups[~test]).decision_function(X[test])
    assert roc_auc_score(y[test], scores) == pytest.approx(0.5, abs=0.08)
    assert abs(np.median(scores)) < 0.6  # Knowing nothing gives even odds, not the prior's -1.1.


@pytest.mark.parametrize(
    ("name", "settings"), [*VARIANTS.values(), ("mlp", {"augment": "pixel_pairs"})], ids=[*VARIANTS, "augmented"]
)
def test_being_surveyed_does_not_predict_deposits(name, settings, small, barren):
    here, there = barren
    model = small(name, **settings)
    X = here.X(model.reach)
    unsurveyed = ~here.deposit & (np.random.default_rng(0).random(1200) < 0.75)
    X[unsurveyed, 2:5] = np.nan  # Each follows a complete layer, so a careless filling shows.
    here.fit(model, X)
    X = there.X(model.reach)
    surveyed = model.decision_function(X)
    X[:, 2:5] = np.nan
    blank = model.decision_function(X)
    # A model that learned the survey's outline would be out by log(4).
    if hasattr(model.scorer_, "posterior"):  # Counted weights are neutral in the odds, not in their logarithm.
        assert blank.mean() > surveyed.mean() - 0.15
        assert np.exp(blank).mean() < 1.15 * np.exp(surveyed).mean()
    else:
        assert blank.mean() == pytest.approx(surveyed.mean(), abs=0.15)
    if len(np.unique(blank)) > 20:  # Ranks mean little among a few tied scores.
        assert roc_auc_score(np.arange(2400) < 1200, np.r_[surveyed, blank]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", ["auto", "logistic", "information_value", "mlp"])
def test_scikit_learn_can_drive_a_model(name, small, ground):
    X = ground.X(0)
    y = np.where(ground.deposit, "ore", "barren")
    assert cross_val_score(small(name), X, y, cv=3, scoring="roc_auc").mean() > 0.9
    model = small(name).fit(X, y)
    assert (model.predict(X[ground.deposit]) == "ore").mean() > 0.8
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("svm", {"costs": 1}, "no setting 'costs'"),
        ("auto", {"depth": 0}, "'depth'"),
        ("vgg", {"reach": 99}, "'reach'"),
        ("vgg", {"augment": "flip"}, "'method'"),
        ("svm", {"augment": "sliding_window"}, "read patches"),
        ("autoencoder", {"augment": "pixel_pairs"}, "learn from deposits"),
        ("svm", {"hybrid": {"uses": "codes"}}, "no setting 'uses'"),
        ("svm", {"tune": {"cost": 3}}, "list of values"),
        ("svm", {"tune": {"cost": [1, -1]}}, "'cost'"),
        ("svm", {"tune": {"depth": [1]}}, "names the setting 'depth'"),
        ("fuzzy", {}, "system must hold"),
        ("fuzzy", {"system": {"or": [{"layer": "a", "linear": [1, 1]}]}}, r"system.or\[0\].linear"),
        ("weights_of_evidence", {"thresholds": {"a": "high"}}, "one number"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(ValueError, match=message):
        make_model(name, settings)


def test_a_later_format_is_refused(ground, tmp_path):
    ground.fit(make_model("logistic")).scorer_.save(tmp_path / "model")
    file = tmp_path / "model" / "scorer.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 2}))
    with pytest.raises(ValueError, match="format is version 2"):
        load_scorer(tmp_path / "model")


def test_libraries_load_only_when_needed(ground, tmp_path):
    ground.fit(make_model("svm")).scorer_.save(tmp_path / "model")
    script = """
import sys, pathlib, gossan.models
gossan.models.load_scorer(pathlib.Path(sys.argv[1])).score([[0] * 6])
assert not {"torch", "sklearn", "lightgbm"} & sys.modules.keys()
from gossan.models.prospectivity.composition import make_model
make_model("unet", {"augment": "smote_gan", "hybrid": "codes"})
assert not {"torch", "lightgbm"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)
