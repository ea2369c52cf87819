"""Geologists assay what looks promising, so the core that they pass over is poorer than assayed core of like minerals.

A choice made at random, or by the minerals that the scans see, biases nothing. So a correction needs two steps.
Assays beside passed-over core must be poorer than their scores say, which shows that the choice knew more than the
scans. Then the assays are weighted by grade until their scores are distributed like those of the passed-over core.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata, ttest_1samp

from gossan.models.grades.estimates import band_edges

# What became of a metre, for one element.
ASSAYED, PASSED_OVER, IN_UNASSAYED_HOLE = range(3)
STRATA = 8  # of grade, beside those that the cut-offs make
SIGNIFICANCE = 0.001  # strict, since a job tests many elements and a needless correction hides ore
ROUNDS = 500
AT_RANDOM = 0.002  # the least share of passed-over core that is taken to be like the assayed core


def fates(grades: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """For each metre of whole holes, from one element's grades."""
    is_assayed = ~np.isnan(grades)
    in_assayed_hole = np.bincount(hole, is_assayed)[hole] > 0
    return np.select([is_assayed, in_assayed_hole], [ASSAYED, PASSED_OVER], IN_UNASSAYED_HOLE).astype(np.int8)


def share_beside(is_passed_over: np.ndarray, position: np.ndarray, reach: int) -> np.ndarray:
    """The share of the metres within `reach` of each ascending position that were passed over."""
    first = np.searchsorted(position, position - reach)
    end = np.searchsorted(position, position + reach, "right")
    running = np.r_[0, np.cumsum(is_passed_over)]
    return (running[end] - running[first]) / (end - first)


class PassedOverCore(NamedTuple):
    """What the assayed holes say of the choice of what to assay."""

    X: np.ndarray  # a sample of their metres that lack some assay
    is_passed_over: np.ndarray  # (sample, elements)
    neighbour: np.ndarray  # for each, the row of an assayed metre in its hole
    odds: np.ndarray  # for each element, metres passed over for each one assayed
    beside: np.ndarray  # (assayed metres, elements): the share of the core beside each that was passed over
    hole: np.ndarray  # of each assayed metre


def knew_more(scores: np.ndarray, grades: np.ndarray, beside: np.ndarray, hole: np.ndarray) -> bool:
    """Whether, among metres that score alike, those beside passed-over core are clearly the poorer."""
    band = np.unique(np.searchsorted(band_edges(scores), scores, "right"), return_inverse=True)[1]
    poorer, nearer = (
        each - (np.bincount(band, each) / np.bincount(band))[band] for each in (-rankdata(grades), beside)
    )
    by_hole = np.bincount(np.unique(hole, return_inverse=True)[1], poorer * nearer)
    is_varied = len(by_hole) > 1 and np.ptp(by_hole) > 0
    return bool(is_varied and ttest_1samp(by_hole, 0, alternative="greater").pvalue < SIGNIFICANCE)


def passed_over_weights(
    scores: np.ndarray, grades: np.ndarray, cutoffs: np.ndarray, passed_over: np.ndarray
) -> np.ndarray:
    """Weights that average 1, never rise with grade, and make the assays' `scores` most like those `passed_over`.

    Passed-over core is taken as a mixture of the assays below each of several grades. Expectation-maximisation finds
    the shares, as it finds priors in Saerens and others (2002).
    """
    edges = band_edges(scores)
    band, other = (np.searchsorted(edges, each, "right") for each in (scores, passed_over))
    limits = np.unique([*np.quantile(grades, np.arange(1, STRATA) / STRATA), *cutoffs, np.inf])
    below = grades < limits[limits > grades.min(), None]
    members = below / below.sum(axis=1, keepdims=True)
    expected = np.array([np.bincount(band, each, len(edges) + 1) for each in members])
    observed = np.bincount(other, minlength=len(edges) + 1) / len(other)
    shares = np.full(len(members), 1 / len(members))
    for _ in range(ROUNDS):
        shares *= expected @ (observed / np.maximum(shares @ expected, 1e-12))
        shares[-1] = max(shares[-1], AT_RANDOM)
        shares /= shares.sum()
    return len(grades) * shares @ members
