"""Gaps for models that have no notion of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gossan.models.rows import Rows
from gossan.models.scorers.base import Scorer
from gossan.models.windows import by_input, cropped, over_window, window_counts

EXTREME = 10  # standard deviations


class Scale(NamedTuple):
    """Each input's median and deviation in the background."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, filled: Rows) -> Scale:
        background = cropped(filled.X, 0)[~filled.deposit]
        spread = background.std(axis=0, dtype=float).astype(np.float32)
        return cls(np.median(background, axis=0), np.where(spread > 0, spread, 1))

    def apply(self, X: np.ndarray) -> np.ndarray:
        """Standard scores, where a gap is zero."""
        with np.errstate(over="ignore"):
            scores = X - by_input(self.centre, X)
            scores /= by_input(self.spread, X)
        np.copyto(scores, 0, where=np.isnan(scores))
        return scores.clip(-EXTREME, EXTREME, out=scores)

    def undo(self, scores: np.ndarray) -> np.ndarray:
        return scores * by_input(self.spread, scores) + by_input(self.centre, scores)


@dataclass(frozen=True, eq=False)
class Wrapper(Scorer):
    inner: Scorer

    @property
    def inputs(self) -> int:
        return self.inner.inputs

    @property
    def reach(self) -> int:
        return self.inner.reach


@dataclass(frozen=True, eq=False)
class Standardised(Wrapper):
    """A model of standard scores, to which a gap is the median."""

    centre: np.ndarray
    spread: np.ndarray

    @property
    def scale(self) -> Scale:
        return Scale(self.centre, self.spread)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.inner.score(self.scale.apply(X))

    def _score_tile(self, tile: np.ndarray) -> np.ndarray:
        return self.inner.score_tile(self.scale.apply(tile[None])[0])

    def _contributions(self, X: np.ndarray) -> np.ndarray:
        return self.inner.contributions(self.scale.apply(X))


@dataclass(frozen=True, eq=False)
class Neutral(Wrapper):
    """A model whose gaps are given back what they cost or gain the background on average.

    No one value is neutral to a curved model: the median is the least anomalous of all, for example.
    """

    offsets: np.ndarray

    @property
    def base(self) -> float:
        return self.inner.base

    def pruned(self) -> tuple[np.ndarray, Scorer]:
        used, inner = self.inner.pruned()
        return used, replace(self, inner=inner, offsets=self.offsets[used])

    def _score(self, X: np.ndarray) -> np.ndarray:
        scores = self.inner.score(X)
        for n in np.flatnonzero(self.offsets):
            scores += self.offsets[n] * missing_shares(X[:, n : n + 1])[:, 0]
        return scores

    def _score_tile(self, tile: np.ndarray) -> np.ndarray:
        scores = self.inner.score_tile(tile)
        for n in np.flatnonzero(self.offsets):
            if (gaps := np.isnan(tile[n])).any():
                scores += self.offsets[n] * (window_counts(gaps, self.reach) / (2 * self.reach + 1) ** 2)
        return scores

    def _contributions(self, X: np.ndarray) -> np.ndarray:
        return self.inner.contributions(X) + self.offsets * missing_shares(X)


def missing_shares(X: np.ndarray) -> np.ndarray:
    """How much of each row's window each input lacks."""
    return np.isnan(X).mean(axis=over_window(X))
