"""Members taught on the same deposits, and how their raw opinions become verdicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from gossan.models.deposits import blend
from gossan.models.deposits.decisions import cheapest
from gossan.models.deposits.forest import Forest
from gossan.models.deposits.guard import STRANGE, Evidence, Guard, ranks
from gossan.models.deposits.likeness import Likeness
from gossan.models.deposits.members import Lesson, Member
from gossan.models.deposits.network import Network
from gossan.models.deposits.pnn import Presence
from gossan.models.deposits.records import Features, Records

MEMBERS: dict[str, tuple[type[Member], ...]] = {"auto": (Likeness, Network, Forest), "pnn": (Presence,)}
DOUBTS = ("", "too little evidence", "fits no trained type", "between types")
CONFIDENT, THIN, UNFAMILIAR, TORN = range(len(DOUBTS))


class Opinions(NamedTuple):
    """Arrays of (record, type), but for `amounts`."""

    support: np.ndarray  # with a last axis for the members
    trained: np.ndarray
    typicality: np.ndarray
    enough: np.ndarray
    amounts: np.ndarray

    def take(self, rows: np.ndarray) -> Opinions:
        return Opinions(*(each[rows] for each in self))


@dataclass(frozen=True)
class Panel:
    features: Features
    members: tuple[Member, ...]
    guard: Guard
    trained: np.ndarray  # which types it was shown

    @classmethod
    def taught(cls, records: Records, labels: np.ndarray, types: int, model: str, min_share: float, seed: int) -> Panel:
        records, shown = records.compact(), np.unique(labels, return_inverse=True)[1]
        lesson = Lesson(records, shown, Features.chosen(records, shown, min_share), seed)
        members = tuple(member.taught(lesson) for member in MEMBERS[model])
        return cls(lesson.features, members, Guard.taught(lesson), np.bincount(labels, minlength=types) > 0)

    def opinions(self, records: Records) -> Opinions:
        counts, evidence = self.features.counts(records), Evidence.of(records, self.features)
        support = np.stack([member.support(counts) for member in self.members], axis=-1)
        place = np.maximum(np.cumsum(self.trained) - 1, 0)  # what lands on a type that is not trained is never read
        return Opinions(
            (support - support.mean(axis=1, keepdims=True)).astype(np.float32)[:, place],
            np.broadcast_to(self.trained, (len(records), len(self.trained))),
            self.guard.typicality(counts, evidence).astype(np.float32)[:, place],
            self.guard.enough(evidence)[:, place],
            evidence.known,
        )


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

    def log_probability(self, opinions: Opinions, priors: np.ndarray) -> np.ndarray:
        logs = blend.blended(opinions.support, opinions.amounts, self.weights) + np.log(priors)
        return log_softmax(np.where(opinions.trained, logs, -np.inf), axis=1)

    def verdicts(self, opinions: Opinions, policy: Policy) -> Verdicts:
        probability = np.exp(self.log_probability(opinions, policy.priors))
        called = np.arange(len(probability)), cheapest(probability, policy.costs, opinions.trained)
        fit = ranks(opinions.typicality[called], opinions.amounts, self.reference)
        faults = [~opinions.enough[called], fit < policy.min_fit, probability[called] < policy.min_probability]
        return Verdicts(probability, called[1], fit, np.select(faults, [THIN, UNFAMILIAR, TORN], CONFIDENT))
