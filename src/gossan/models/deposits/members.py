"""What the models of a blend share. Each keeps only plain arrays, and says how far a record favours each type."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from gossan.models.deposits.records import Features, Records
from gossan.models.deposits.thinning import rewritten, told_by_length

COPIES = 40
FEWEST_COPIES, MOST_COPIES = 8000, 300_000


class Copies(NamedTuple):
    """Many rewritten copies of the deposits, in random order."""

    counts: sparse.csr_array
    labels: np.ndarray
    told_by_length: np.ndarray


@dataclass(frozen=True)
class Lesson:
    """Deposits of known type. Labels count from 0, and every one occurs."""

    records: Records
    labels: np.ndarray
    features: Features
    seed: int
    effort: float = 1.0  # the share of the usual number of copies

    @cached_property
    def counts(self) -> sparse.csr_array:
        return self.features.counts(self.records)

    @cached_property
    def shares(self) -> np.ndarray:
        return np.bincount(self.labels) / len(self.labels)

    @cached_property
    def evened(self) -> Copies:
        return self.copies(evened=True)

    def copies(self, evened: bool) -> Copies:
        rng, deposits = np.random.default_rng([self.seed, evened]), len(self.labels)
        count = max(int(self.effort * min(COPIES * deposits, MOST_COPIES)), FEWEST_COPIES, deposits)
        rows = rng.permutation(count) % deposits
        records, labels = rewritten(self.records, self.labels, rows, rng, evened), self.labels[rows]
        return Copies(self.features.counts(records), labels, told_by_length(records, labels))

    def spread(self, most: int) -> np.ndarray:
        """About `most` deposits or fewer, in order of type. The commonest types give up theirs first."""
        rng, sizes = np.random.default_rng(self.seed), np.bincount(self.labels)
        cap = next((cap for cap in range(1, sizes.max()) if np.minimum(sizes, cap).sum() >= most), sizes.max())
        types = (np.flatnonzero(self.labels == label) for label in range(len(sizes)))
        return np.concatenate([np.sort(rng.permutation(rows)[:cap]) for rows in types])


class Member(Protocol):
    @classmethod
    def taught(cls, lesson: Lesson) -> Self: ...

    def support(self, counts: sparse.csr_array) -> np.ndarray:
        """Each type's log-likelihood of each record, give or take a constant for the record."""
