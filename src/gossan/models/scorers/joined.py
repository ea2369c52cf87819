"""A model that also reads what an autoencoder makes of each cell."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from gossan.models.scorers.base import Scorer
from gossan.models.scorers.network import Network
from gossan.models.scorers.neutral import Standardised, Wrapper


@dataclass(frozen=True, eq=False)
class Joined(Wrapper):
    encoder: Standardised
    encoded: list[int]  # the inputs that the autoencoder reads
    outputs: list[str]  # "codes", "errors" or both
    given: int

    @property
    def inputs(self) -> int:
        return self.given

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.inner.score(self._extended(X))

    def _score_tile(self, tile: np.ndarray) -> np.ndarray:
        return self.inner.score_tile(self._extended(tile[None])[0])

    def _extended(self, X: np.ndarray) -> np.ndarray:
        return np.concatenate([X, encodings(self.encoder, X[:, self.encoded], self.outputs)], axis=1)


def encodings(encoder: Scorer, X: np.ndarray, outputs: list[str]) -> np.ndarray:
    """The codes or the errors of every cell in X, windows included, along X's axis of inputs."""
    scaled = cast(Standardised, encoder)
    cells = np.moveaxis(scaled.scale.apply(X), 1, -1)
    table = cells.reshape(-1, cells.shape[-1])
    made = np.hstack([cast(Network, scaled.inner).output(name, table) for name in outputs])
    return np.moveaxis(made.reshape(*cells.shape[:-1], made.shape[1]), -1, 1)
