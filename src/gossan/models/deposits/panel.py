"""Members taught on the same deposits, and how their raw opinions become verdicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from gossan.models.deposits import blend
from gossan.models.deposits.decisions import cheapest
from gossan.models.deposits.forest import Forest
from gossan.models.deposits.guard import STRANGE, Evidence, Guard, ranks
from gossan.models.deposits.likeness import Likeness
from gossan.models.deposits.members import Lesson, Member
from gossan.models.deposits.network import Network, PlainNetwork
from gossan.models.deposits.pnn import Presence
from gossan.models.deposits.records import Features, Records

MEMBERS: dict[str, tuple[type[Member], ...]] = {"auto": (Likeness, Network, PlainNetwork, Forest), "pnn": (Presence,)}
DOUBTS = ("", "too little evidence", "fits no trained type", "between types")
CONFIDENT, THIN, UNFAMILIAR, TORN = range(len(DOUBTS))


class Opinions(NamedTuple):
    """Arrays of (record, type), but for `amounts`."""

    support: np.ndarray  # with a last axis for the members
    bare: np.ndarray  # the same without ubiquitous terms, on which no confident answer may rest
    trained: np.ndarray
    typicality: np.ndarray
    enough: np.ndarray
    amounts: np.ndarray

    @classmethod
    def joined(cls, parts: list[Opinions]) -> Opinions:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> Opinions:
        return Opinions(*(each[rows] for each in self))


@dataclass(frozen=True)
class Panel:
    features: Features
    members: tuple[Member, ...]
    guard: Guard
    trained: np.ndarray  # which types it was shown

    @classmethod
    def taught(
        cls, records: Records, labels: np.ndarray, types: int, model: str, min_share: float, seed: int, effort: float
    ) -> Panel:
        records, shown = records.compact(), np.unique(labels, return_inverse=True)[1]
        lesson = Lesson(records, shown, Features.chosen(records, shown, min_share), seed, effort)
        members = tuple(member.taught(lesson) for member in MEMBERS[model])
        return cls(lesson.features, members, Guard.taught(lesson), np.bincount(labels, minlength=types) > 0)

    def opinions(self, records: Records) -> Opinions:
        evidence, support = Evidence.of(records, self.features), self.support(records)
        bare, telling = support.copy(), records.only(np.array([not term.ubiquitous for term in records.terms], bool))
        if (differ := telling.lengths < records.lengths).any():
            bare[differ] = self.support(telling[differ])
        typicality = self.guard.typicality(self.features.counts(records), evidence).astype(np.float32)
        trained, enough = np.broadcast_to(self.trained, support.shape[:2]), self.guard.enough(evidence)
        return Opinions(support, bare, trained, self._placed(typicality), self._placed(enough), evidence.known)

    def support(self, records: Records) -> np.ndarray:
        counts = self.features.counts(records)
        support = np.stack([member.support(counts) for member in self.members], axis=-1)
        return self._placed((support - support.mean(axis=1, keepdims=True)).astype(np.float32))

    def _placed(self, columns: np.ndarray) -> np.ndarray:
        """With a column for every type. What lands on one that was not trained is never read."""
        return columns[:, np.maximum(np.cumsum(self.trained) - 1, 0)]


class Policy(NamedTuple):
    """What the user decides."""

    priors: np.ndarray
    costs: np.ndarray | None  # (true type, called type)
    min_probability: float
    min_fit: float


class Verdicts(NamedTuple):
    probability: np.ndarray  # (record, type)
    called: np.ndarray
    fit: np.ndarray
    doubt: np.ndarray  # indexes into DOUBTS

    @classmethod
    def joined(cls, parts: list[Verdicts]) -> Verdicts:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> Verdicts:
        return Verdicts(*(each[rows] for each in self))

    @property
    def order(self) -> np.ndarray:
        """Each record's types: the one called, which with costs need not be the likeliest, and then the rest."""
        is_called = np.arange(self.probability.shape[1]) == self.called[:, None]
        return np.argsort(-(self.probability + is_called), axis=1, kind="stable")


@dataclass(frozen=True)
class Calibration:
    weights: np.ndarray
    reference: np.ndarray  # the typicality and amount of held-out records

    @classmethod
    def fitted(cls, held: Opinions, labels: np.ndarray, priors: np.ndarray, reweigh: bool) -> Calibration:
        """`priors` are those of the held-out records themselves. Any of a type that was not trained are passed over."""
        fair = held.trained[np.arange(len(labels)), labels]
        held, labels = held.take(fair), labels[fair]
        weights, logs = blend.first_weights(held.support.shape[2]), np.where(held.trained, np.log(priors), -np.inf)
        if reweigh:
            weights = blend.fit_weights(held.support, logs, held.amounts, labels)
        best = np.arange(len(labels)), (blend.blended(held.support, held.amounts, weights) + logs).argmax(axis=1)
        judged = held.enough[best] & (held.typicality[best] > STRANGE)
        return cls(weights, np.column_stack([held.typicality[best], held.amounts]).astype(np.float32)[judged])

    def verdicts(self, opinions: Opinions, policy: Policy) -> Verdicts:
        priors = np.where(opinions.trained, np.log(policy.priors), -np.inf)
        probability, bare = (
            softmax(blend.blended(support, opinions.amounts, self.weights) + priors, axis=1)
            for support in (opinions.support, opinions.bare)
        )
        called = np.arange(len(probability)), cheapest(probability, policy.costs, opinions.trained)
        fit = ranks(opinions.typicality[called], opinions.amounts, self.reference)
        is_torn = np.minimum(probability[called], bare[called]) < policy.min_probability
        doubt = np.select(
            [~opinions.enough[called], fit < policy.min_fit, is_torn], [THIN, UNFAMILIAR, TORN], CONFIDENT
        )
        return Verdicts(probability, called[1], fit, doubt)
