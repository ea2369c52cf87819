"""From learners' scores at balanced classes to probabilities at the real rate, and the choice of learner."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from gossan.models.grades.classes import class_of, class_shares

Scores = Mapping[str, np.ndarray]  # by learner, as (metres, cut-offs)
BOTH = "both"
MOST_ROWS = 60_000


class Calibration(NamedTuple):
    """Platt's scaling for each of one element's cut-offs, fitted on scores of metres that were not trained on."""

    learner: str  # or BOTH, for the mean of their scores
    cutoffs: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    rates: np.ndarray  # the share of assayed metres in each class

    @classmethod
    def choose(cls, scores: Scores, grades: np.ndarray, cutoffs: np.ndarray) -> tuple[Calibration, dict[str, float]]:
        """The learner with the least log loss once calibrated, and the loss of each."""
        rows = np.flatnonzero(~np.isnan(grades))
        rows = rows[:: len(rows) // MOST_ROWS + 1]
        scores, truth = {name: each[rows] for name, each in scores.items()}, class_of(grades[rows], cutoffs)
        tried = [cls._fit(name, scores, truth, cutoffs) for name in [*scores, *[BOTH] * (len(scores) > 1)]]
        losses = {each.learner: _log_loss(class_shares(each.exceedance(scores)), truth) for each in tried}
        return min(tried, key=lambda each: losses[each.learner]), losses

    @classmethod
    def _fit(cls, learner: str, scores: Scores, truth: np.ndarray, cutoffs: np.ndarray) -> Calibration:
        counts = np.bincount(truth, minlength=len(cutoffs) + 1) + 1e-3
        rates = counts / counts.sum()
        lines = [_platt(score, truth > n, rates[n + 1 :].sum()) for n, score in enumerate(_of(learner, scores).T)]
        slopes, intercepts = np.transpose(lines)
        return cls(learner, cutoffs, slopes, intercepts, rates)

    def uses(self, learner: str) -> bool:
        return self.learner in (learner, BOTH)

    def exceedance(self, scores: Scores) -> np.ndarray:
        """The probability of reaching each cut-off, which never rises with the cut-off."""
        return np.minimum.accumulate(expit(_of(self.learner, scores) * self.slopes + self.intercepts), axis=1)

    def support(self, exceedance: np.ndarray, balanced: bool) -> np.ndarray:
        """Each class's probability, as it is or were all classes equally common. The greatest is the class called."""
        shares = class_shares(exceedance) / (self.rates if balanced else 1)
        shares *= 1 - 1e-3 * np.arange(len(self.rates))  # a model that knows nothing calls the lowest class
        return shares / shares.sum(axis=1, keepdims=True)


def _of(learner: str, scores: Scores) -> np.ndarray:
    return np.mean(list(scores.values()), axis=0) if learner == BOTH else scores[learner]


def _log_loss(shares: np.ndarray, truth: np.ndarray) -> float:
    return float(-np.log(shares[np.arange(len(truth)), truth].clip(1e-4)).sum() / max(len(truth), 1))


def _platt(score: np.ndarray, reaches: np.ndarray, rate: float) -> tuple[float, float]:
    """A slope and an intercept by Newton's method. Scores that rank backwards leave just the rate."""
    flat = 0.0, float(logit(rate))
    if reaches.all() or not reaches.any():
        return flat
    design, ridge = np.stack([score, np.ones(len(score))]), np.diag([1.0, 1e-9])
    line = np.array(flat)
    for _ in range(100):
        chance = expit(line @ design)
        curvature = (design * (chance * (1 - chance))) @ design.T + ridge
        step = np.linalg.solve(curvature, design @ (reaches - chance) - ridge @ line)
        reach = np.abs(step @ design).max()
        line += step / max(reach / 4, 1)  # a full step overshoots when the class is rare
        if reach < 1e-3:
            break
    return (line[0], line[1]) if line[0] > 0 else flat
