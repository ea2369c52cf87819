"""The deposit type of a record of minerals and rocks, with calibrated probabilities, outlier detection and reasons."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin

from gossan.models.deposits.ensemble import (
    MEMBERS,
    Costs,
    DecisionRule,
    EnsembleCalibration,
    MemberScores,
    OutlierDetector,
    Priors,
    TermCounts,
    TypeEnsemble,
    TypePredictions,
    blended,
    cost_table,
    prior_shares,
)
from gossan.models.deposits.forest import TermForest
from gossan.models.deposits.members import MixtureClassifier, TermNetwork, UnevenedNetwork
from gossan.models.deposits.pnn import PresencePnn
from gossan.models.deposits.records import WHOLE, Records, TermFeatures, thinned, thinned_variously, with_values
from gossan.models.devices import Hardware
from gossan.models.splitters import NOWHERE, Mapper, RegionKFold
from gossan.models.storage import read_arrays, read_description, write_arrays, write_description

BATCH = 20_000
ARRAYS = "classifier.npz"
STORED_AS = {  # These names are part of the format.
    TermFeatures: "Features",
    OutlierDetector: "Guard",
    EnsembleCalibration: "Calibration",
    MixtureClassifier: "Likeness",
    TermNetwork: "Network",
    UnevenedNetwork: "PlainNetwork",
    TermForest: "Forest",
    PresencePnn: "Presence",
}
# The forms in which a held-out deposit is queried: the most minerals, and the most rocks, that its record keeps.
QUERIES = {"full": (WHOLE, WHOLE), "three minerals": (3, WHOLE), "three minerals, no rocks": (3, 0)}


def few_repeats(records: Records, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows to keep, so that n equal records of a type count as the root of n: most are a stock entry."""
    place = records.distinct(labels)[1]
    order = np.lexsort((rng.random(len(place)), place))
    sizes = np.bincount(place)
    turn = np.arange(len(place)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[turn < np.sqrt(sizes)[place[order]]])


def query_records(records: Records, rng: np.random.Generator) -> Records:
    """Every record in each form of QUERIES, and then once more, cut to a random length."""
    return Records.stacked(
        [*(thinned(records, *most, rng) for most in QUERIES.values()), thinned_variously(records, rng)]
    )


def query_rows(hidden: np.ndarray) -> np.ndarray:
    """Which deposit each record of `query_records(records[hidden])` is."""
    return np.tile(np.flatnonzero(hidden), len(QUERIES) + 1)


@dataclass(frozen=True)
class CrossFitter:
    """Fits an ensemble without some deposits, and scores those."""

    records: Records
    labels: np.ndarray
    fit_ensemble: Callable[..., TypeEnsemble]
    seed: int
    effort: float = 1.0

    def __call__(self, hidden: np.ndarray) -> MemberScores:
        ensemble = self.fit_ensemble(self.records[~hidden], self.labels[~hidden], effort=self.effort)
        return ensemble.member_scores(query_records(self.records[hidden], np.random.default_rng(self.seed)))

    def run(self, rounds: np.ndarray, mapper: Mapper) -> HeldOutScores:
        """`rounds` says when each deposit is hidden."""
        masks = [rounds == each for each in np.unique(rounds[rounds != NOWHERE])]
        member_scores = MemberScores.joined(list(mapper(self, masks)))
        rows = np.concatenate([query_rows(mask) for mask in masks])
        queries = np.concatenate([np.repeat(np.arange(len(QUERIES) + 1), mask.sum()) for mask in masks])
        return HeldOutScores(member_scores, self.labels[rows], rounds[rows], queries)


@dataclass(frozen=True)
class HeldOutScores:
    member_scores: MemberScores
    labels: np.ndarray
    rounds: np.ndarray
    queries: np.ndarray


@dataclass(eq=False, repr=False)
class DepositClassifier(ClassifierMixin, BaseEstimator):
    """`model` is `auto` or `pnn`. X is `Records`. Blend weights and the outlier scale come from held-out regions."""

    model: str = "auto"
    min_share: float = 0.0
    priors: Priors = "training"
    costs: Costs = None
    calibrate: bool = True
    min_probability: float = 0.5
    min_fit: float = 0.1
    seed: int = 0

    uses_gpu = False

    def fit(self, X: Records, y: Any, regions: np.ndarray | None = None, mapper: Mapper = map) -> Self:
        """Without `regions`, only equal records are held out together. `mapper` may run the folds in parallel."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        kept = few_repeats(X, labels, np.random.default_rng(self.seed))
        records = X[kept].compact()
        labels = labels[kept]
        if regions is None or len(set(regions[kept]) - {NOWHERE}) < 2:
            regions = X.distinct(np.searchsorted(self.classes_, y))[1]
        self.counts_ = np.bincount(labels)
        fit_ensemble = partial(
            TypeEnsemble.fit, types=len(self.classes_), model=self.model, min_share=self.min_share, seed=self.seed
        )
        self.cross_fitter_ = CrossFitter(records, labels, fit_ensemble, self.seed)
        self.folds_ = RegionKFold().assign(records, groups=regions[kept])
        self.held_out_ = self.cross_fitter_.run(self.folds_, mapper)
        self.calibration_ = self.calibrated(self.held_out_.member_scores, self.held_out_.labels, self.counts_)
        self.ensemble_ = fit_ensemble(records, labels, effort=1.0)
        self.hardware_ = Hardware()
        return self

    def calibrated(self, member_scores: MemberScores, labels: np.ndarray, counts: np.ndarray) -> EnsembleCalibration:
        return EnsembleCalibration.fitted(member_scores, labels, counts / counts.sum(), self.calibrate)

    def decision_rule(self, counts: np.ndarray | None = None) -> DecisionRule:
        priors = prior_shares(self.priors, self.classes_, self.counts_ if counts is None else counts)
        return DecisionRule(priors, cost_table(self.costs, self.classes_), self.min_probability, self.min_fit)

    def predictions(self, X: Records) -> TypePredictions:
        decision_rule = self.decision_rule()
        parts = [
            self.calibration_.predictions(self.ensemble_.member_scores(batch), decision_rule) for batch in _batches(X)
        ]
        return TypePredictions.joined(parts)

    def predict_proba(self, X: Records) -> np.ndarray:
        return self.predictions(X).probability

    def predict(self, X: Records) -> np.ndarray:
        return self.classes_[self.predictions(X).called]

    def has_evidence(self, X: Records) -> np.ndarray:
        """Whether each record lists a mineral, and something that the model knows. A rock alone is no deposit."""
        counts = TermCounts.of(X, self.ensemble_.features)
        return (counts.minerals > 0) & (counts.known > 0)

    def effects(self, X: Records, called: np.ndarray) -> sparse.csr_array:
        """For each listed term, how much lower the log-odds of the type called would be without it."""
        without, owners = X.each_left_out()
        return with_values(X.listed, self._log_odds(X, called)[owners] - self._log_odds(without, called[owners]))

    def save(self, folder: Path) -> None:
        ensemble = self.ensemble_
        parts: list[Any] = [ensemble.features, ensemble.outliers, self.calibration_, *ensemble.members]
        arrays = {
            f"{STORED_AS[type(part)]}.{each.name}": getattr(part, each.name) for part in parts for each in fields(part)
        }
        write_arrays(folder / ARRAYS, arrays, compressed=True)
        counts = dict(zip(self.classes_.tolist(), self.counts_.tolist(), strict=True))
        write_description(folder, {"settings": self.get_params(), "types": counts})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """A classifier that can predict and explain. Its held-out scores are not stored."""
        about = read_description(folder)
        arrays = read_arrays(folder / ARRAYS)

        def part(kind: Any) -> Any:
            return kind(*(arrays[f"{STORED_AS[kind]}.{each.name}"] for each in fields(kind)))

        classifier = cls(**about["settings"])
        classifier.classes_ = np.array(list(about["types"]))
        classifier.counts_ = np.array(list(about["types"].values()))
        members = tuple(map(part, MEMBERS[classifier.model]))
        trained = np.ones(len(classifier.classes_), bool)
        classifier.ensemble_ = TypeEnsemble(part(TermFeatures), members, part(OutlierDetector), trained)
        classifier.calibration_ = part(EnsembleCalibration)
        return classifier

    def _log_odds(self, records: Records, called: np.ndarray) -> np.ndarray:
        ensemble = self.ensemble_
        priors = np.log(self.decision_rule().priors)
        batches = [
            blended(ensemble.support(batch), TermCounts.of(batch, ensemble.features).known, self.calibration_.weights)
            for batch in _batches(records)
        ]
        logs = np.concatenate([np.empty((0, len(priors))), *batches]) + priors
        chosen = np.eye(len(priors), dtype=bool)
        return logs[chosen[called]] - logsumexp(np.where(chosen[called], -np.inf, logs), axis=1)


def _batches(records: Records) -> Iterable[Records]:
    return (records[start : start + BATCH].compact() for start in range(0, len(records), BATCH))
