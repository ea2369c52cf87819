"""What every scorer can do."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from gossan.models.scorers.storage import save_scorer
from gossan.models.windows import cropped


class Scorer:
    """A fitted model. Subclasses are frozen dataclasses, so threads may share them.

    Gaps are NaN. A cell's score depends neither on the other rows nor on the tile's size, to the last bit.
    """

    @property
    def inputs(self) -> int:
        raise NotImplementedError

    @property
    def reach(self) -> int:
        """How many cells on each side of a cell its score reads."""
        return 0

    @property
    def base(self) -> float:
        """The score from which contributions are measured."""
        return float(self._score(self._unknown(1))[0])

    def score(self, X: np.ndarray) -> np.ndarray:
        """Each row's score. Windows wider than the reach are cropped."""
        return self._score(self._checked(X))

    def score_tile(self, tile: np.ndarray) -> np.ndarray:
        """The (height, width) scores of an (inputs, height, width) tile that has been padded by the reach."""
        tile = np.asarray(tile, np.float32)
        if tile.ndim != 3 or len(tile) != self.inputs or min(tile.shape[1:]) <= 2 * self.reach:
            raise ValueError(f"A tile must hold {self.inputs} inputs, padded by {self.reach} cells, not {tile.shape}")
        return self._score_tile(tile)

    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Each input's part in each row's score, as (rows, inputs). With `base`, they sum to the score."""
        return self._contributions(self._checked(X))

    def pruned(self) -> tuple[np.ndarray, Scorer]:
        """The inputs that matter, and the same model over only those."""
        return np.arange(self.inputs), self

    def save(self, folder: Path) -> None:
        """Write JSON and plain arrays into a new folder, for `load_scorer`."""
        save_scorer(self, folder)

    def _score(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _score_tile(self, tile: np.ndarray) -> np.ndarray:
        return self._score(tile.reshape(len(tile), tile[0].size).T).reshape(tile.shape[1:])

    def _contributions(self, X: np.ndarray) -> np.ndarray:
        """Reveal the inputs one at a time, forwards and backwards: Shapley's values if only pairs interact."""
        parts, base = np.zeros(X.shape[:2]), self.base
        for order in (range(self.inputs), reversed(range(self.inputs))):
            known, before = self._unknown(len(X)), np.full(len(X), base)
            for n in order:
                known[:, n] = X[:, n]
                after = self._score(known)
                parts[:, n] += (after - before) / 2
                before = after
        return parts

    def _unknown(self, rows: int) -> np.ndarray:
        window = (2 * self.reach + 1,) * 2 if self.reach else ()
        return np.full((rows, self.inputs, *window), np.nan, np.float32)

    def _checked(self, X: np.ndarray) -> np.ndarray:
        X = cropped(np.asarray(X, np.float32), self.reach)
        if X.shape[1] != self.inputs:
            raise ValueError(f"The model reads {self.inputs} inputs, but X holds {X.shape[1]}")
        return X


def in_batches(work: Callable[[np.ndarray], np.ndarray], X: np.ndarray, size: int) -> np.ndarray:
    """Work through batches of exactly one size, since matrix libraries round differently for each shape."""
    results = []
    for start in range(0, max(len(X), 1), size):
        part, batch = X[start : start + size], np.zeros((size, *X.shape[1:]), X.dtype)
        batch[: len(part)] = part
        results.append(work(batch)[: len(part)])
    return np.concatenate(results)
