"""A record as a handful of terms drawn from one known deposit, or from others of its type.

Only listed terms are scored, so an unlisted mineral is unknown, and the length of a list is no evidence.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from gossan.models.deposits.members import Lesson
from gossan.models.deposits.records import VIEWS, by_view, indicator, with_values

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
    # (feature and then view, deposit), with deposits sorted by type: the log-likelihood of each feature against the
    # whole compilation, and then each view's `_losses`.
    gains: np.ndarray
    sizes: np.ndarray  # deposits of each type

    @classmethod
    def taught(cls, lesson: Lesson) -> Self:
        deposits, types, overall = profiles(lesson)
        kept, views = lesson.spread(MOST_DEPOSITS), lesson.features.views
        labels, own = lesson.labels[kept], deposits[kept].tocoo()
        usual = types[labels[own.row], own.col]
        mixed = OWN * own.data + (1 - OWN) * usual
        # Most features are not a deposit's own, and their gain depends only on its type and on having that view.
        has_view = (own @ np.eye(len(VIEWS), dtype=np.float32)[views] > 0).T
        gains = np.log(types / overall).T.astype(np.float32).take(labels, axis=1)
        gains += (has_view * np.float32(np.log(1 - OWN)))[views]
        gains[own.col, own.row] = np.log(mixed / overall[own.col])
        losses = _losses(has_view, (views[own.col], own.row), usual, mixed)
        return cls(views, np.vstack([gains, losses], dtype=np.float32), np.bincount(labels))

    def support(self, counts: sparse.csr_array) -> np.ndarray:
        worth = WORTH[self.views[counts.indices]] / (1 + by_view(counts.sign(), self.views) / HALVED_AT)
        amends = with_values(counts, worth * (1 - worth)) @ indicator(self.views[:, None].tolist(), len(VIEWS))
        weights = sparse.hstack([with_values(counts, worth), amends], "csr")
        step = max(BLOCK // self.gains.shape[1], 1)
        blocks = (weights[start : start + step] @ self.gains for start in range(0, counts.shape[0], step))
        return np.concatenate([log_means(block, self.sizes) for block in blocks])


def _losses(has_view: np.ndarray, entries: tuple[np.ndarray, ...], usual: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    """A likelihood raised to a power w sums to less than 1, and the more so the shorter a deposit's list is.

    Left alone, that would favour types with long lists. Its log is close to -w(1 - w) times this loss.
    """
    at_a_half = np.where(has_view, np.sqrt(1 - OWN), 1)
    np.add.at(at_a_half, entries, np.sqrt(usual * mixed) - np.sqrt(1 - OWN) * usual)
    return -4 * np.log(at_a_half)


def log_means(logs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The log of the mean of `exp(logs)` over consecutive runs of columns. It overwrites `logs`."""
    starts = np.cumsum(sizes) - sizes
    peaks = np.maximum.reduceat(logs, starts, axis=1)
    logs -= np.repeat(peaks, sizes, axis=1)
    np.exp(np.maximum(logs, -80, out=logs), out=logs)  # beyond that lie subnormal numbers, which are slow
    return peaks + np.log(np.add.reduceat(logs, starts, axis=1) / sizes)
