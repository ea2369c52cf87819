"""A weight for each class or range of each layer, summed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from gossan.models.scorers.base import Scorer


@dataclass(frozen=True, eq=False)
class Weights(Scorer):
    """Each layer has `weights` and their `variances`, for its class `codes` or the ranges between its `cuts`.

    A gap, or a class that training never saw, has no weight.
    """

    layers: list[dict[str, Any]]
    deposits: float
    prior: float  # the deposits' share of the training weight

    @property
    def inputs(self) -> int:
        return len(self.layers)

    def posterior(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probability of a deposit under the training prior, and its standard deviation."""
        probability = expit(logit(self.prior) + self.score(X))
        variance = 1 / self.deposits + sum(self._looked_up(self._checked(X), "variances"))
        return probability, probability * np.sqrt(variance)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return sum(self._looked_up(X, "weights"), np.zeros(len(X)))

    def _contributions(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([*self._looked_up(X, "weights")])

    def _looked_up(self, X: np.ndarray, what: str) -> Iterator[np.ndarray]:
        return (np.r_[layer[what], 0.0][bin_of(values, layer)] for layer, values in zip(self.layers, X.T, strict=True))


def bin_of(values: np.ndarray, layer: dict[str, Any]) -> np.ndarray:
    """Each value's class or range, or -1. A value on a cut belongs below it."""
    if "cuts" in layer:
        return np.where(np.isnan(values), -1, np.searchsorted(np.array(layer["cuts"], np.float32), values))
    codes = np.array([*layer["codes"], np.nan], np.float32)
    position = np.searchsorted(codes, values)
    return np.where(codes[position] == values, position, -1)
