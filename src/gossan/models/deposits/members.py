"""What the models of a blend share. Each keeps only plain arrays, and says how far a record favours each type."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from gossan.models.deposits.records import Features, Records
from gossan.models.deposits.thinning import rewritten

COPIES = 40
FEWEST_COPIES, MOST_COPIES = 20_000, 300_000


@dataclass(frozen=True)
class Lesson:
    """Deposits of known type. Labels count from 0, and every one occurs."""

    records: Records
    labels: np.ndarray
    features: Features
    seed: int

    @cached_property
    def counts(self) -> sparse.csr_array:
        return self.features.counts(self.records)

    @cached_property
    def shares(self) -> np.ndarray:
        return np.bincount(self.labels) / len(self.labels)

    @cached_property
    def copies(self) -> tuple[sparse.csr_array, np.ndarray]:
        """The feature counts and labels of many rewritten copies, in random order."""
        rng = np.random.default_rng(self.seed)
        rows = rng.permutation(np.clip(COPIES * len(self.labels), FEWEST_COPIES, MOST_COPIES)) % len(self.labels)
        return self.features.counts(rewritten(self.records, self.labels, rows, rng)), self.labels[rows]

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
