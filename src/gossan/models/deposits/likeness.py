"""A record as a handful of terms drawn from one known deposit, or from others of its type.

Only listed terms are scored, so an unlisted mineral is unknown, and the length of a list is no evidence.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from gossan.models.deposits.members import Lesson
from gossan.models.deposits.records import VIEWS, by_view, with_values

SMOOTHING = 2.0  # deposits' worth of the whole compilation in each type's profile
STRAY = 0.03  # the share of any type's terms that could be anything
OWN = 0.7  # the share of a record's terms that come from the deposit, not its type
# Terms and traits repeat one another, so each view counts for less than a fresh draw, and a long list for less still.
WORTH = np.array([0.9, 0.5, 0.5, 0.3, 0.4, 0.3])
HALVED_AT = 8  # terms
MOST_DEPOSITS = 10_000
BLOCK = 1 << 18  # pairs of a record and a deposit, which fit in a processor's cache


def profiles(lesson: Lesson) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """The chance of drawing each feature from its view: in each deposit, in each type, and in all."""
    views, counts = lesson.features.views, lesson.counts
    deposits = with_values(counts, counts.data / by_view(counts, views))
    in_view = np.eye(len(VIEWS))[views]
    totals = (deposits.T @ np.eye(len(lesson.shares))[lesson.labels]).T
    lists = (totals @ in_view)[:, views]
    overall = totals.sum(axis=0) / lists.sum(axis=0)
    types = (totals + SMOOTHING * overall) / (lists + SMOOTHING)
    return deposits, (1 - STRAY) * types + STRAY * overall, overall


@dataclass(frozen=True)
class Likeness:
    views: np.ndarray
    gains: np.ndarray  # (feature, deposit): log-likelihood against the whole compilation, deposits sorted by type
    sizes: np.ndarray  # deposits of each type

    @classmethod
    def taught(cls, lesson: Lesson) -> Self:
        deposits, types, overall = profiles(lesson)
        kept, views = lesson.spread(MOST_DEPOSITS), lesson.features.views
        own = deposits[kept].toarray()
        share = OWN * (own @ np.eye(len(VIEWS), dtype=np.float32)[views] > 0)[:, views]
        gains = np.log((share * own + (1 - share) * types[lesson.labels[kept]]) / overall)
        return cls(views, np.ascontiguousarray(gains.T, np.float32), np.bincount(lesson.labels[kept]))

    def support(self, counts: sparse.csr_array) -> np.ndarray:
        present = counts.sign()
        weights = with_values(
            counts, WORTH[self.views[counts.indices]] / (1 + by_view(present, self.views) / HALVED_AT)
        )
        step = max(BLOCK // self.gains.shape[1], 1)
        blocks = (weights[start : start + step] @ self.gains for start in range(0, counts.shape[0], step))
        return np.concatenate([log_means(block, self.sizes) for block in blocks])


def log_means(logs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The log of the mean of `exp(logs)` over consecutive runs of columns. It overwrites `logs`."""
    starts = np.cumsum(sizes) - sizes
    peaks = np.maximum.reduceat(logs, starts, axis=1)
    logs -= np.repeat(peaks, sizes, axis=1)
    np.exp(np.maximum(logs, -80, out=logs), out=logs)  # beyond that lie subnormal numbers, which are slow
    return peaks + np.log(np.add.reduceat(logs, starts, axis=1) / sizes)
