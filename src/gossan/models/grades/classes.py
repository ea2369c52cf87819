"""An element's grade classes, and the labels that learners are taught."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

SOFTNESS = 0.25  # of the spread of log grades
SUREST = 0.999
ROUNDING = 2e-7  # of single precision


class Classes(NamedTuple):
    """Two to four classes, divided at rising grades or percentiles."""

    bounds: tuple[float, ...]
    percentiles: bool = False

    def cutoffs(self, grades: np.ndarray) -> np.ndarray:
        """The least grade of each class but the lowest. Assays that tie with a percentile stay below it."""
        if not self.percentiles:
            return np.array(self.bounds, float)
        ordered = np.append(np.sort(grades[~np.isnan(grades)]), np.inf)
        at = ordered[np.ceil(np.array(self.bounds) / 100 * (len(ordered) - 1)).astype(int) - 1]
        return ordered[np.searchsorted(ordered[:-1], at * (1 + 2 * ROUNDING), "right")]


def cutoffs_of(classes: Sequence[Classes], grades: np.ndarray) -> list[np.ndarray]:
    return [each.cutoffs(column) for each, column in zip(classes, grades.T, strict=True)]


def class_of(grades: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """Class numbers from 0, and -1 where there is no assay. An assay on a cut-off reaches it, however it rounded."""
    return np.where(np.isnan(grades), -1, np.searchsorted(cutoffs * (1 - ROUNDING), grades, "right"))


def soft_exceedance(grades: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """How surely each assay reaches each cut-off, as (assays, cut-offs).

    An assay near a cut-off would often fall on its other side if repeated, so it teaches less than a clear one.
    """
    if not (grades > 0).any():
        return np.full((len(grades), len(cutoffs)), 1 - SUREST)
    logs = np.log(np.maximum(grades, grades[grades > 0].min() / 2))
    width = SOFTNESS * logs.std() + 1e-6
    return expit((logs[:, None] - np.log(cutoffs)) / width).clip(1 - SUREST, SUREST)


def class_shares(exceedance: np.ndarray) -> np.ndarray:
    """From the probability of reaching each cut-off, along the last axis, that of each class."""
    return -np.diff(exceedance, prepend=1, append=0)


def balancing(labels: np.ndarray) -> np.ndarray:
    """Weights that average 1 and give every class that is present the same total."""
    counts = np.bincount(labels)
    return len(labels) / (np.count_nonzero(counts) * counts[labels])
