"""Trees, linear models and kernel machines."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from gossan.models.scorers.base import Scorer, in_batches
from gossan.models.trees import CompiledTrees

STRAY_VOTES = 0.002  # added to each side of a forest's vote, so that a unanimous one is finite


@dataclass(frozen=True, eq=False)
class Trees(Scorer):
    """Trees whose leaves sum to log-odds. Contributions are TreeSHAP's."""

    trees: CompiledTrees

    @property
    def inputs(self) -> int:
        return self.trees.n_features

    @property
    def base(self) -> float:
        return self.trees.base

    def pruned(self) -> tuple[np.ndarray, Scorer]:
        used = self.trees.features_used
        return (used, replace(self, trees=self.trees.select(used))) if len(used) else super().pruned()

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.trees.predict(X.T)

    def _contributions(self, X: np.ndarray) -> np.ndarray:
        return self.trees.contributions(X.T).T


@dataclass(frozen=True, eq=False)
class Forest(Trees):
    """Trees that vote. Contributions are TreeSHAP's parts of the vote, stretched to sum to the log-odds."""

    slope: float
    shift: float

    @property
    def base(self) -> float:
        return float(self._log_odds(np.array(self.trees.base)))

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self._log_odds(super()._score(X))

    def _contributions(self, X: np.ndarray) -> np.ndarray:
        parts = super()._contributions(X)
        moved = parts.sum(axis=1, keepdims=True)
        moved[np.abs(moved) < 1e-9] = 1e-9
        return parts * (self._log_odds(self.trees.base + moved) - self.base) / moved

    def _log_odds(self, votes: np.ndarray) -> np.ndarray:
        return self.slope * vote_log_odds(votes) + self.shift


def vote_log_odds(votes: np.ndarray) -> np.ndarray:
    return logit((votes + STRAY_VOTES) / (1 + 2 * STRAY_VOTES))


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    """A weighted sum of standardised inputs."""

    slopes: np.ndarray
    intercept: float

    @property
    def inputs(self) -> int:
        return len(self.slopes)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return sum((slope * values for slope, values in zip(self.slopes, X.T, strict=True)), np.array(self.intercept))

    def _contributions(self, X: np.ndarray) -> np.ndarray:
        return X * self.slopes


@dataclass(frozen=True, eq=False)
class Kernels(Scorer):
    """A weighted sum of Gaussians around standardised support vectors."""

    vectors: np.ndarray
    weights: np.ndarray
    gamma: float
    intercept: float

    @property
    def inputs(self) -> int:
        return self.vectors.shape[1]

    def _score(self, X: np.ndarray) -> np.ndarray:
        lengths = (self.vectors**2).sum(axis=1)

        def score(batch: np.ndarray) -> np.ndarray:
            squared = (batch**2).sum(axis=1, keepdims=True) + lengths - 2 * batch @ self.vectors.T
            return (np.exp(-self.gamma * squared) * self.weights).sum(axis=1)

        return in_batches(score, X, 128) + self.intercept

    def _unknown(self, rows: int) -> np.ndarray:
        return np.zeros((rows, self.inputs), np.float32)
