"""The public face of the tree kernels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gossan.models.trees.blocks import run_in_blocks
from gossan.models.trees.ensemble import LEAF, Ensemble
from gossan.models.trees.from_lightgbm import read_lightgbm
from gossan.models.trees.from_sklearn import read_sklearn
from gossan.models.trees.keys import goes_left, plan_keys
from gossan.models.trees.scoring import Scorer
from gossan.models.trees.shap_tables import Explainer
from gossan.models.trees.storage import read_ensemble, write_ensemble

# By package and class name, so that recognising a model imports neither library.
READERS = {
    ("lightgbm", "Booster"): read_lightgbm,
    ("lightgbm", "LGBMModel"): read_lightgbm,
    ("sklearn", "ForestClassifier"): read_sklearn,
    ("sklearn", "ForestRegressor"): read_sklearn,
}


class CompiledTrees:
    """A fitted tree ensemble, laid out to score and explain many cells on the calling thread.

    X is float32, of shape (features, cells), with NaN for gaps. A cell's result does not depend on
    the other cells, to the last bit. Objects never change, so threads may share them.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._columns, self._tests = plan_keys(ensemble)
        self._scorer = Scorer(ensemble, self._tests)

    def __reduce__(self) -> tuple[type, tuple[Ensemble]]:
        return type(self), (self._ensemble,)

    @classmethod
    def from_model(cls, model: Any) -> Self:
        """Compile a binary or regression model: LightGBM's, or a scikit-learn forest."""
        for kind in type(model).__mro__:
            if read := READERS.get((kind.__module__.partition(".")[0], kind.__name__)):
                return cls(read(model))
        raise ValueError(
            f"Cannot compile a {type(model).__name__}: "
            "expected a LightGBM model, or scikit-learn's random forest or extra trees"
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file that `save` wrote."""
        return cls(read_ensemble(Path(path)))

    def save(self, path: str | Path) -> None:
        """Write the trees as one .npz file, at exactly this path."""
        write_ensemble(self._ensemble, Path(path))

    @property
    def n_features(self) -> int:
        """How many rows X must have."""
        return self._ensemble.n_features

    @property
    def features_used(self) -> np.ndarray:
        """The rows of X that any split reads, in ascending order."""
        return np.unique(self._columns.feature).astype(np.intp)

    @property
    def base(self) -> float:
        """The mean score over the training data, from which contributions are measured."""
        return self._ensemble.mean_score

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Each cell's raw score, as float64.

        That is LightGBM's `predict(raw_score=True)`, which in rf mode is the trees' sum, not their
        mean; a forest regressor's prediction; or a forest classifier's probability of its second class.
        """
        return run_in_blocks(self._scorer, self._columns, self._checked(X), 1)[0]

    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Exact path-dependent TreeSHAP, as float64 of X's shape. With `base`, it sums to the score."""
        return run_in_blocks(self._explainer, self._columns, self._checked(X), self.n_features)

    def select(self, indexes: Sequence[int] | np.ndarray) -> Self:
        """The same model over `X[indexes]`, which must hold every feature that it uses."""
        rows = np.arange(self.n_features)[list(indexes)]
        if len(dropped := np.setdiff1d(self.features_used, rows)):
            raise ValueError(f"The selection leaves out features that the model uses: {dropped.tolist()}")
        position = np.full(self.n_features + 1, LEAF)  # The spare last entry keeps leaves as they are.
        position[rows] = np.arange(len(rows))
        return type(self)(replace(self._ensemble, n_features=len(rows), feature=position[self._ensemble.feature]))

    def with_gaps_as(self, values: ArrayLike) -> Self:
        """The same model, but a NaN in feature i goes the way that `values[i]`, as float32, would."""
        cell = np.array(values, np.float32)
        if cell.shape != (self.n_features,):
            raise ValueError(f"Expected one value for each of {self.n_features} features, not shape {cell.shape}")
        splits, nan_left = self._ensemble.splits, self._ensemble.nan_left.copy()
        nan_left[splits] = goes_left(self._columns, self._tests[splits], cell)
        return type(self)(replace(self._ensemble, nan_left=nan_left))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._ensemble, self._tests)

    def _checked(self, X: np.ndarray) -> np.ndarray:
        X = np.asarray(X)
        if X.ndim != 2 or len(X) != self.n_features:
            raise ValueError(f"X must have shape ({self.n_features} features, cells), not {X.shape}")
        if X.dtype != np.float32:
            raise ValueError(f"X must be float32, not {X.dtype}: rounding it could change a cell's leaf")
        return X
