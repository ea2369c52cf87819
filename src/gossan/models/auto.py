"""The default prospectivity model."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from gossan.models.gaps import fill_from_background, with_neutral_gaps
from gossan.models.trees import CompiledTrees


class Auto(ClassifierMixin, BaseEstimator):
    """Shallow boosted trees with random splits, regularised for a few dozen clustered deposits.

    The two classes weigh the same, so `decision_function` gives log-odds at balanced classes.
    """

    _parameter_constraints: ClassVar = {
        "trees": [Interval(Integral, 1, 100_000, closed="both")],
        "depth": [Interval(Integral, 1, 8, closed="both")],
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "seed": [Interval(Integral, 0, 2**31, closed="left")],
    }

    def __init__(self, trees: int = 400, depth: int = 3, learning_rate: float = 0.02, seed: int = 0) -> None:
        self.trees = trees
        self.depth = depth
        self.learning_rate = learning_rate
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        import lightgbm

        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        self.classes_, label = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"y must hold two classes, deposits and background, not {len(self.classes_)}")
        weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        weight = weight * (label.sum() / np.bincount(label, weight))[label]
        filled = fill_from_background(X, label == 0, np.random.default_rng(self.seed))
        booster = lightgbm.train(self._settings(), lightgbm.Dataset(filled, label, weight=weight), self.trees)
        trees = CompiledTrees.from_model(booster)
        self.trees_ = with_neutral_gaps(trees, filled[label == 0], gappy=np.isnan(X).any(axis=0))
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.trees_.predict(
            validate_data(self, X, dtype=np.float32, ensure_all_finite="allow-nan", reset=False).T
        )

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def _settings(self) -> dict[str, Any]:
        return {
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "max_depth": self.depth,
            "num_leaves": 2**self.depth,
            "extra_trees": True,
            "feature_fraction": 0.2,
            "bagging_fraction": 0.6,
            "bagging_freq": 1,
            "lambda_l2": 10,
            "min_data_in_leaf": 5,
            "max_bin": 31,
            "seed": self.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
