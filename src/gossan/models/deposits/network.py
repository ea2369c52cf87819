"""One hidden layer beside a linear term, trained on rewritten records. Sparse input makes NumPy the quick way."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from gossan.models.deposits.members import Copies, Lesson
from gossan.models.deposits.records import FIELDS, by_view, with_values

HIDDEN = 96
BATCH = 512
STEPS = 80, 200  # the fewest and the most
RATE = 0.01
DECAY = 0.5
DROPOUT = 0.3
TRAIT = 0.7  # of a term's weight


@dataclass(frozen=True)
class Network:
    views: np.ndarray
    first: np.ndarray  # (feature, hidden units and then types)
    bias: np.ndarray
    second: np.ndarray  # (hidden unit, type)

    @classmethod
    def taught(cls, lesson: Lesson) -> Self:
        rng, types = np.random.default_rng(lesson.seed), len(lesson.shares)
        shapes = (len(lesson.features), HIDDEN + types), HIDDEN + types, (HIDDEN, types)
        weights = [0.05 * rng.standard_normal(shape, np.float32) for shape in shapes]
        network, moments = cls(lesson.features.views, *weights), [np.zeros((2, *each.shape), "f4") for each in weights]
        counts, labels, told = cls._copies(lesson)
        inputs, steps = network._inputs(counts), np.clip(len(labels) // BATCH, *STEPS).item()
        for step, (start, end) in enumerate(pairwise(np.linspace(0, len(labels), steps + 1, dtype=int))):
            slopes = network._slopes(inputs[start:end], labels[start:end], told[start:end], rng)
            for each, slope, moment in zip(weights, slopes, moments, strict=True):
                _adam(each, slope, moment, step, RATE * (1 - step / steps))
        return network

    @staticmethod
    def _copies(lesson: Lesson) -> Copies:
        return lesson.evened

    def support(self, counts: sparse.csr_array) -> np.ndarray:
        sums = self._inputs(counts) @ self.first + self.bias
        return sums[:, HIDDEN:] + np.maximum(sums[:, :HIDDEN], 0) @ self.second

    def _inputs(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Each term of a long list counts for a little less."""
        worth = np.where(self.views < len(FIELDS), 1, TRAIT).astype(np.float32)[counts.indices]
        return with_values(counts, worth * np.sqrt(counts.data / np.sqrt(by_view(counts, self.views))))

    def _slopes(
        self, inputs: sparse.csr_array, labels: np.ndarray, told: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Of the cross-entropy. What lengths have `told` is added in, so learning it would gain the network nothing."""
        sums = inputs @ self.first + self.bias
        live = (sums[:, :HIDDEN] > 0) & (rng.random((len(labels), HIDDEN), np.float32) > DROPOUT)
        gate = live / np.float32(1 - DROPOUT)
        hidden = sums[:, :HIDDEN] * gate
        errors = softmax(sums[:, HIDDEN:] + hidden @ self.second + told, axis=1)
        errors[np.arange(len(labels)), labels] -= 1
        back = np.hstack([errors @ self.second.T * gate, errors])
        return [inputs.T @ back, back.sum(axis=0), hidden.T @ errors]


class PlainNetwork(Network):
    """Taught on lists of their own lengths. They are truer to life than evened ones, and it errs in other ways."""

    @staticmethod
    def _copies(lesson: Lesson) -> Copies:
        return lesson.copies(evened=False)


def _adam(weights: np.ndarray, slope: np.ndarray, moments: np.ndarray, step: int, rate: float) -> None:
    """A step of AdamW, in place."""
    moments[0] += 0.1 * (slope - moments[0])
    moments[1] += 0.001 * (slope**2 - moments[1])
    unbiased = (1 - 0.999 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
    weights *= 1 - rate * DECAY
    weights -= rate * unbiased * moments[0] / (np.sqrt(moments[1]) + 1e-6)
