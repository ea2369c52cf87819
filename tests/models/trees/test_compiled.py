"""CompiledTrees against the answers of the libraries that fitted the trees."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import combinations
from math import comb

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from gossan.models.trees import CompiledTrees

N_FEATURES = 7
CODES = 4
CONSTANT = 5
QUIET = {"verbose": -1, "num_threads": 1, "seed": 0}
STUMP = {
    "format_version": 1,
    "n_features": 2,
    "tree_sizes": [3],
    "left": [1, -1, -1],
    "right": [2, -1, -1],
    "feature": [1, -1, -1],
    "threshold": [0.5, 0, 0],
    "rule": [0, 0, 0],
    "nan_left": [True, False, False],
    "value": [0, -1, 3],
    "cover": [4, 3, 1],
    "category_counts": [0, 0, 0],
    "categories": [],
}


def survey(n=1500, gaps=0.15, seed=0):
    """Rows of features, with zeros, gaps that carry signal, category codes and a constant; and a target."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n, N_FEATURES)).astype(np.float32)
    rows[rng.random(rows.shape) < 0.1] = 0
    rows[:, CODES] = rng.integers(0, 40, n)
    target = rows[:, 0] * rows[:, 1] + np.sin(3 * rows[:, 2]) + (rows[:, CODES] % 3 == 0) + (rows[:, 3] == 0)
    rows[rng.random(rows.shape) < gaps] = np.nan
    rows[:, CONSTANT] = 1
    return rows, target + 2 * np.isnan(rows[:, 6]) + rng.normal(0, 0.3, n)


def boost(rounds=20, gaps=0.15, categorical="auto", **params):
    rows, target = survey(gaps=gaps)
    label = target > 0.5 if params.get("objective") == "binary" else target
    return lgb.train(QUIET | params, lgb.Dataset(rows, label, categorical_feature=categorical), rounds)


def stopped_early():
    booster = lgb.train(
        QUIET | {"learning_rate": 0.9},
        lgb.Dataset(*survey()),
        100,
        valid_sets=[lgb.Dataset(*survey(seed=1))],
        callbacks=[lgb.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert 0 < booster.best_iteration < booster.num_trees()
    return booster


def fit(estimator, n=1500, gaps=0.15):
    rows, target = survey(n, gaps)
    return estimator.fit(rows, target > 0.5 if hasattr(estimator, "predict_proba") else target)


BOOSTERS = {
    "regression": boost,
    "binary": lambda: boost(objective="binary", num_leaves=16),
    "depth 3": lambda: boost(60, max_depth=3, extra_trees=True),
    "depth 4": lambda: boost(max_depth=4, categorical=[CODES], zero_as_missing=True),
    "mixed depths": lambda: boost(40, num_leaves=7),
    "stumps": lambda: boost(num_leaves=2),
    "large trees": lambda: boost(4, num_leaves=300, min_data_in_leaf=2),
    "many thresholds": lambda: boost(120, max_bin=4000, min_data_in_bin=1, extra_trees=True),
    "no gaps in training": lambda: boost(gaps=0),
    "missing ignored": lambda: boost(use_missing=False),
    "zero as missing": lambda: boost(zero_as_missing=True),
    "categorical": lambda: boost(categorical=[CODES], min_data_per_group=5),
    "rf": lambda: boost(boosting="rf", bagging_fraction=0.6, bagging_freq=1),
    "dart": lambda: boost(boosting="dart"),
    "best iteration": stopped_early,
    "single leaf": lambda: boost(min_data_in_leaf=5000),
    "wrapper": lambda: fit(lgb.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)),
}
FORESTS = {
    "forest regressor": lambda: fit(RandomForestRegressor(5, random_state=0)),
    "forest classifier": lambda: fit(RandomForestClassifier(8, class_weight="balanced", random_state=0)),
    "forest without gaps": lambda: fit(RandomForestRegressor(3, random_state=0), gaps=0),
    "extra regressor": lambda: fit(ExtraTreesRegressor(5, random_state=0)),
    "extra classifier": lambda: fit(ExtraTreesClassifier(8, max_leaf_nodes=20, random_state=0)),
    "lopsided": lambda: ExtraTreesRegressor(2, random_state=0).fit(survey()[0], 1.01 ** np.arange(1500) / 3e6),
    "some single leaves": lambda: fit(RandomForestRegressor(30, random_state=0), n=2),
}
MODELS = BOOSTERS | FORESTS


@cache
def fitted(name):
    model = MODELS[name]()
    return model, CompiledTrees.from_model(model)


def raw_score(model, X):
    if hasattr(model, "estimators_"):
        return model.predict_proba(X.T)[:, 1] if hasattr(model, "classes_") else model.predict(X.T)
    return getattr(model, "booster_", model).predict(X.T, raw_score=True, num_threads=1)


def awkward_cells(model, n=3000):
    """Cells of which many values sit on a threshold, one float to either side, or at an extreme."""
    if hasattr(model, "estimators_"):
        thresholds = np.concatenate([each.tree_.threshold for each in model.estimators_])
        extremes = []  # scikit-learn refuses infinities.
    else:
        lines = getattr(model, "booster_", model).model_to_string().splitlines()
        thresholds = np.array([t for line in lines if line[:10] == "threshold=" for t in line[10:].split()], float)
        extremes = [np.inf, -np.inf, 3.4e38, -3.4e38]
    edges = np.float32([*thresholds[np.abs(thresholds) < 1e30], 0, 1e-35, -1e-35])
    edges = np.concatenate([edges, np.nextafter(edges, np.float32(99)), np.nextafter(edges, np.float32(-99))])
    special = np.float32([*extremes, 0.0, -0.0, 1e-35, -1e-35, 1e-40, -0.5, -1, 1e10, np.nan, -np.nan])
    rng = np.random.default_rng(2)
    X = survey(n, seed=3)[0].T.copy()
    X = np.where(rng.random(X.shape) < 0.4, rng.choice(edges, X.shape), X)
    return np.where(rng.random(X.shape) < 0.1, rng.choice(special, X.shape), X)


@pytest.mark.parametrize("name", MODELS)
def test_scores_match_the_library(name):
    model, compiled = fitted(name)
    X = awkward_cells(model)
    assert_allclose(compiled.predict(X), raw_score(model, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", ["regression", "zero as missing", "categorical", "single leaf", "extra regressor"])
@pytest.mark.parametrize("values", [[0.3, -1, np.nan, 0, 3, 1, 0.01], [0] * N_FEATURES])
def test_gaps_go_the_way_of_their_stand_ins(name, values):
    model, compiled = fitted(name)
    X = awkward_cells(model)
    filled = np.where(np.isnan(X), np.float32(values)[:, None], X)
    assert_allclose(compiled.with_gaps_as(values).predict(X), raw_score(model, filled), rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", ["stumps", "categorical", "single leaf"])
def test_a_selection_reads_only_the_features_in_use(name):
    model, compiled = fitted(name)
    X = awkward_cells(model)
    used = compiled.features_used
    assert_array_equal(used, np.flatnonzero(model.feature_importance()))
    for rows in (used, [CONSTANT, *used[::-1]]):
        assert_array_equal(compiled.select(rows).predict(X[rows]), compiled.predict(X))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rows, y: lgb.train(QUIET | {"linear_tree": True}, lgb.Dataset(rows, y), 2), "linear leaves"),
        (
            lambda rows, y: lgb.LGBMClassifier(n_estimators=2, **QUIET).fit(rows, y.argsort() % 3),
            "multiclass",
        ),
        (lambda rows, y: lgb.LGBMRegressor(), "fit"),
        (lambda rows, y: RandomForestRegressor(), "fit it first"),
        (lambda rows, y: RandomForestClassifier(2).fit(rows, y.argsort() % 3), "binary"),
        (lambda rows, y: RandomForestClassifier(2).fit(rows, y > 99), "binary"),
        (lambda rows, y: RandomForestRegressor(2).fit(rows, np.c_[y, y]), "2 outputs"),
        (lambda rows, y: GradientBoostingRegressor(n_estimators=2).fit(rows, y), "Cannot compile"),
    ],
)
def test_models_that_cannot_be_scored_exactly_are_refused(make, message):
    model = make(*survey(200, gaps=0))
    with pytest.raises(ValueError, match=message):
        CompiledTrees.from_model(model)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda trees: trees.predict(np.zeros((20, N_FEATURES), np.float32)), "shape"),
        (lambda trees: trees.predict(np.zeros((N_FEATURES, 20))), "float32"),
        (lambda trees: trees.select([0, 1]), "leaves out"),
        (lambda trees: trees.with_gaps_as([0, 1]), "one value for each"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted("regression")[1])


@pytest.mark.parametrize("name", BOOSTERS)
def test_contributions_match_lightgbm(name):
    model, compiled = fitted(name)
    X = awkward_cells(model, 300)
    *expected, base = getattr(model, "booster_", model).predict(X.T, pred_contrib=True, num_threads=1).T
    assert_allclose(compiled.contributions(X), expected, rtol=0, atol=1e-10)
    assert_allclose(compiled.base, base, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_contributions_sum_to_the_score(name):
    model, compiled = fitted(name)
    X = awkward_cells(model, 300)
    assert_allclose(compiled.base + compiled.contributions(X).sum(axis=0), compiled.predict(X), atol=1e-11)


def expected_value(tree, X, known, node=0):
    """A scikit-learn tree's mean output for each cell when only some features are known."""
    left = tree.children_left[node]
    right = tree.children_right[node]
    feature = tree.feature[node]
    if left < 0:
        return np.full(X.shape[1], tree.value[node, 0, -1])
    to_left = tree.weighted_n_node_samples[left] / tree.weighted_n_node_samples[node]
    if feature in known:
        to_left = np.where(np.isnan(X[feature]), tree.missing_go_to_left[node], X[feature] <= tree.threshold[node])
    return to_left * expected_value(tree, X, known, left) + (1 - to_left) * expected_value(tree, X, known, right)


@pytest.mark.parametrize(
    "forest", [RandomForestClassifier(3, max_depth=4, random_state=0), ExtraTreesRegressor(2, random_state=0)]
)
def test_contributions_are_shapley_values(forest):
    X = awkward_cells(fit(forest, n=80), 50)
    subsets = [frozenset(each) for size in range(N_FEATURES + 1) for each in combinations(range(N_FEATURES), size)]
    worth = {
        known: np.mean([expected_value(each.tree_, X, known) for each in forest.estimators_], axis=0)
        for known in subsets
    }
    shapley = [
        sum(
            (worth[known | {i}] - worth[known]) / comb(N_FEATURES - 1, len(known))
            for known in subsets
            if i not in known
        )
        for i in range(N_FEATURES)
    ]
    assert_allclose(CompiledTrees.from_model(forest).contributions(X), np.divide(shapley, N_FEATURES), atol=1e-12)


@pytest.mark.parametrize("name", ["depth 3", "mixed depths", "categorical", "forest regressor"])
@pytest.mark.parametrize("method", ["predict", "contributions"])
def test_a_cell_gets_the_same_bits_in_any_batch_on_any_thread(name, method):
    model, _ = fitted(name)
    X = awkward_cells(model, 30_000)
    batches = [slice(0), slice(1), slice(5, 134), slice(-77, None), slice(None, None, -7), slice(None)]
    compute = getattr(CompiledTrees.from_model(model), method)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda batch: compute(X[:, batch]), batches))
    for batch, result in zip(batches, results, strict=True):
        assert result.tobytes() == results[-1][..., batch].tobytes()


@pytest.mark.parametrize("name", ["depth 4", "single leaf", "forest classifier"])
def test_saving_and_pickling_keep_the_model(name, tmp_path):
    model, compiled = fitted(name)
    X = awkward_cells(model, 200)
    compiled.save(tmp_path / "first.npz")
    for copy in (CompiledTrees.load(tmp_path / "first.npz"), pickle.loads(pickle.dumps(compiled))):
        assert_array_equal(copy.predict(X), compiled.predict(X))
        assert_array_equal(copy.contributions(X), compiled.contributions(X))
        copy.save(tmp_path / "second.npz")
        assert (tmp_path / "second.npz").read_bytes() == (tmp_path / "first.npz").read_bytes()


def test_a_version_1_file_stays_readable(tmp_path):
    np.savez(tmp_path / "stump.npz", **STUMP)
    stump = CompiledTrees.load(tmp_path / "stump.npz")
    assert_array_equal(stump.predict(np.float32([[9, 9, 9], [0.5, 0.6, np.nan]])), [-1, 3, -1])
    assert stump.base == 0


@pytest.mark.parametrize(
    "damage",
    [{"format_version": 2}, {"left": [0, -1, -1]}, {"right": [7, -1, -1]}, {"n_features": 1}, {"value": [0]}],
)
def test_a_file_that_is_not_a_model_is_refused(damage, tmp_path):
    np.savez(tmp_path / "stump.npz", **STUMP | damage)
    with pytest.raises(ValueError, match="Cannot read a tree model"):
        CompiledTrees.load(tmp_path / "stump.npz")


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "trees.npz"
    fitted("stumps")[1].save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="Cannot read a tree model"):
        CompiledTrees.load(path)


def test_a_plain_processor_gets_the_same_bits_without_the_fitting_libraries(tmp_path):
    model, compiled = fitted("mixed depths")
    X = awkward_cells(model, 200)
    compiled.save(tmp_path / "trees.npz")
    np.save(tmp_path / "X.npy", X)
    script = """
import sys, numpy as np
sys.modules["lightgbm"] = sys.modules["sklearn"] = None
sys.modules["gossan.models"] = package = type(sys)("gossan.models")  # Without the estimators.
package.__path__ = sys.argv[1:]
from gossan.models.trees import CompiledTrees
np.save("scores.npy", CompiledTrees.load("trees.npz").predict(np.load("X.npy")))
"""
    command = [sys.executable, "-c", script, *sys.modules["gossan.models"].__path__]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)
    assert_array_equal(np.load(tmp_path / "scores.npy"), compiled.predict(X))
