"""The deposit type of a record of minerals and rocks, with calibrated probabilities, a guard and reasons."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin

from gossan.models.deposits.blend import blended
from gossan.models.deposits.decisions import Costs, Priors, cost_table, prior_shares
from gossan.models.deposits.folds import NOWHERE, WAYS, asked, few_repeats, folds_of, rows_asked
from gossan.models.deposits.guard import Evidence
from gossan.models.deposits.panel import Calibration, Opinions, Panel, Policy, Verdicts
from gossan.models.deposits.records import Records, with_values
from gossan.models.validation import Mapper

BATCH = 20_000


@dataclass(frozen=True)
class Trials:
    """Panels taught without some deposits, and asked about those."""

    records: Records
    labels: np.ndarray
    teach: Callable[..., Panel]
    seed: int
    effort: float = 1.0

    def __call__(self, hidden: np.ndarray) -> Opinions:
        panel = self.teach(self.records[~hidden], self.labels[~hidden], effort=self.effort)
        return panel.opinions(asked(self.records[hidden], np.random.default_rng(self.seed)))

    def run(self, rounds: np.ndarray, mapper: Mapper) -> HeldOut:
        """`rounds` says when each deposit is hidden."""
        masks = [rounds == each for each in np.unique(rounds[rounds != NOWHERE])]
        opinions = Opinions.joined(list(mapper(self, masks)))
        rows = np.concatenate([rows_asked(mask) for mask in masks])
        ways = np.concatenate([np.repeat(np.arange(len(WAYS) + 1), mask.sum()) for mask in masks])
        return HeldOut(opinions, self.labels[rows], rounds[rows], ways)


@dataclass(frozen=True)
class HeldOut:
    opinions: Opinions
    labels: np.ndarray
    rounds: np.ndarray
    ways: np.ndarray


@dataclass(eq=False, repr=False)
class DepositClassifier(ClassifierMixin, BaseEstimator):
    """`model` is `auto` or `pnn`. X is `Records`. Blend weights and the guard's scale come from held-out regions."""

    model: str = "auto"
    min_share: float = 0.0
    priors: Priors = "training"
    costs: Costs = None
    calibrate: bool = True
    min_probability: float = 0.5
    min_fit: float = 0.1
    seed: int = 0

    def fit(self, X: Records, y: Any, regions: np.ndarray | None = None, mapper: Mapper = map) -> Self:
        """Without `regions`, only equal records are held out together. `mapper` may run the folds in parallel."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        kept = few_repeats(X, labels, np.random.default_rng(self.seed))
        records, labels = X[kept].compact(), labels[kept]
        if regions is None or len(set(regions[kept]) - {NOWHERE}) < 2:
            regions = X.distinct(np.searchsorted(self.classes_, y))[1]
        self.counts_ = np.bincount(labels)
        teach = partial(
            Panel.taught, types=len(self.classes_), model=self.model, min_share=self.min_share, seed=self.seed
        )
        self.trials_ = Trials(records, labels, teach, self.seed)
        self.folds_ = folds_of(regions[kept])
        self.held_out_ = self.trials_.run(self.folds_, mapper)
        self.calibration_ = self.calibrated(self.held_out_.opinions, self.held_out_.labels, self.counts_)
        self.panel_ = teach(records, labels, effort=1.0)
        return self

    def calibrated(self, opinions: Opinions, labels: np.ndarray, counts: np.ndarray) -> Calibration:
        return Calibration.fitted(opinions, labels, counts / counts.sum(), self.calibrate)

    def policy(self, counts: np.ndarray | None = None) -> Policy:
        priors = prior_shares(self.priors, self.classes_, self.counts_ if counts is None else counts)
        return Policy(priors, cost_table(self.costs, self.classes_), self.min_probability, self.min_fit)

    def verdicts(self, X: Records) -> Verdicts:
        policy = self.policy()
        parts = [self.calibration_.verdicts(self.panel_.opinions(batch), policy) for batch in _batches(X)]
        return Verdicts.joined(parts)

    def predict_proba(self, X: Records) -> np.ndarray:
        return self.verdicts(X).probability

    def predict(self, X: Records) -> np.ndarray:
        return self.classes_[self.verdicts(X).called]

    def effects(self, X: Records, called: np.ndarray) -> sparse.csr_array:
        """For each listed term, how much lower the log-odds of the type called would be without it."""
        without, owners = X.each_left_out()
        return with_values(X.listed, self._log_odds(X, called)[owners] - self._log_odds(without, called[owners]))

    def _log_odds(self, records: Records, called: np.ndarray) -> np.ndarray:
        panel, priors = self.panel_, np.log(self.policy().priors)
        batches = [
            blended(panel.support(batch), Evidence.of(batch, panel.features).known, self.calibration_.weights)
            for batch in _batches(records)
        ]
        logs, chosen = np.concatenate([np.empty((0, len(priors))), *batches]) + priors, np.eye(len(priors), dtype=bool)
        return logs[chosen[called]] - logsumexp(np.where(chosen[called], -np.inf, logs), axis=1)


def _batches(records: Records) -> Iterable[Records]:
    return (records[start : start + BATCH].compact() for start in range(0, len(records), BATCH))
