"""The public face of the tree kernels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gossan.models.trees.ensemble import LEAF, Ensemble
from gossan.models.trees.from_lightgbm import read_lightgbm
from gossan.models.trees.from_sklearn import read_sklearn
from gossan.models.trees.keys import encode, goes_left, plan_keys
from gossan.models.trees.scoring import Scorer
from gossan.models.trees.simd import LANES, aligned_zeros
from gossan.models.trees.storage import read_ensemble, write_ensemble

# By package and class name, so that recognising a model imports neither library.
READERS = {
    ("lightgbm", "Booster"): read_lightgbm,
    ("lightgbm", "LGBMModel"): read_lightgbm,
    ("sklearn", "ForestClassifier"): read_sklearn,
    ("sklearn", "ForestRegressor"): read_sklearn,
}
CHUNK_KEYS = 2**17
MIN_BLOCKS = 8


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

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Each cell's raw score, as float64. A forest classifier's is its second class's probability."""
        return self._run(self._scorer, X, 1)[0]

    def select(self, indexes: Sequence[int] | np.ndarray) -> Self:
        """The same model over `X[indexes]`, which must hold every feature that it uses."""
        rows = np.arange(self.n_features)[np.asarray(indexes, np.intp)]
        if len(dropped := np.setdiff1d(self.features_used, rows)):
            raise ValueError(f"The selection leaves out features that the model uses: {dropped.tolist()}")
        position = np.full(self.n_features + 1, LEAF)  # The spare last entry keeps leaves as they are.
        position[rows] = np.arange(len(rows))
        return type(self)(
            replace(self._ensemble, n_features=len(rows), feature=position[self._ensemble.feature])
        )

    def with_gaps_as(self, values: ArrayLike) -> Self:
        """The same model, but a NaN in feature i goes the way that `values[i]`, as float32, would."""
        cell = np.array(values, np.float32)
        if cell.shape != (self.n_features,):
            raise ValueError(
                f"Expected one value for each of {self.n_features} features, not shape {cell.shape}"
            )
        splits, nan_left = self._ensemble.splits, self._ensemble.nan_left.copy()
        nan_left[splits] = goes_left(self._columns, self._tests[splits], cell)
        return type(self)(replace(self._ensemble, nan_left=nan_left))

    def _run(self, compute: Callable[[np.ndarray, np.ndarray], None], X: np.ndarray, rows: int) -> np.ndarray:
        bits = self._checked(X).view(np.int32)
        n_columns, n_cells = len(self._columns.feature), bits.shape[1]
        n_blocks = max(CHUNK_KEYS // (LANES * max(n_columns, 1)), MIN_BLOCKS)
        keys = aligned_zeros((n_blocks, n_columns, LANES), np.int32)
        sums = aligned_zeros((n_blocks, rows, LANES), np.float64)
        result = np.empty((rows, n_cells))
        for start in range(0, n_cells, n_blocks * LANES):
            count = min(n_blocks * LANES, n_cells - start)
            used = -(-count // LANES)
            encode(self._columns, bits, start, keys[:used])
            compute(keys[:used], sums[:used])
            result[:, start : start + count] = sums[:used].transpose(1, 0, 2).reshape(rows, -1)[:, :count]
        return result

    def _checked(self, X: np.ndarray) -> np.ndarray:
        X = np.asarray(X)
        if X.ndim != 2 or len(X) != self.n_features:
            raise ValueError(f"X must have shape ({self.n_features} features, cells), not {X.shape}")
        if X.dtype != np.float32:
            raise ValueError(f"X must be float32, not {X.dtype}: rounding it could change a cell's leaf")
        return np.ascontiguousarray(X)
