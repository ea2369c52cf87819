"""Whether a record says enough, and whether it is like the deposits of a type at all.

A classifier must share its probability among the types that it knows, however ill they fit. So the guard asks
two other questions: how usual are these terms in the type, and how much more usual than in any deposit?
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gossan.models.deposits.likeness import profiles
from gossan.models.deposits.members import Lesson
from gossan.models.deposits.records import FIELDS, MINERAL, ROCK, VIEWS, Features, Records

STRANGE = -20.0  # the typicality of a record that has no mineral in common with the training deposits
AMOUNTS = (3, 5, 9, 17)  # of terms, which part records into like kinds
FEWEST_ALIKE = 50


class Evidence(NamedTuple):
    """How many terms of each sort every record lists."""

    known: np.ndarray  # to the model, if only by their traits
    known_minerals: np.ndarray
    minerals: np.ndarray
    ores: np.ndarray
    rocks: np.ndarray
    new: np.ndarray  # (record, mineral or rock): real ones that no training deposit has

    @classmethod
    def of(cls, records: Records, features: Features) -> Evidence:
        links = features.projection(records.terms)
        known, named = links.sum(axis=1) > 0, links @ (features.views < len(FIELDS)) > 0
        common = np.array([term.common for term in records.terms], bool)
        recognised = np.array([term.recognised for term in records.terms], bool)
        mineral, rock = ((records.fields == field) & (known | recognised) for field in (MINERAL, ROCK))
        sorts = [known, mineral & known, mineral, mineral & ~common, rock & ~common, mineral & ~named, rock & ~named]
        counts = (records.listed @ np.array(sorts, np.float32).T).astype(int)
        return cls(counts[:, 0], counts[:, 1], counts[:, 2], counts[:, 3], counts[:, 4], counts[:, 5:])


@dataclass(frozen=True)
class Guard:
    """Arrays of (question, feature, type). Two more rows stand for a mineral and a rock that training never met."""

    excess: np.ndarray  # a feature's score, less the mean score of a draw from the type
    variance: np.ndarray  # of such a draw
    needs_ore: np.ndarray  # by type; a deposit of gypsum or of kaolin has none to list

    @classmethod
    def taught(cls, lesson: Lesson) -> Self:
        _, types, overall = profiles(lesson)
        views = np.r_[lesson.features.views, MINERAL, ROCK]
        in_view, chances = np.eye(len(VIEWS))[views], np.pad(types, [(0, 0), (0, 2)])
        excess, variance = [], []
        for logs in (np.log(types), np.log(types / overall)):
            scores = np.column_stack([logs, *[logs.min(axis=1, initial=0)] * 2])
            excess.append(scores - (chances * scores @ in_view)[:, views])
            variance.append((chances * excess[-1] ** 2 @ in_view)[:, views])
        has_ore = Evidence.of(lesson.records, lesson.features).ores > 0
        needs_ore = np.bincount(lesson.labels, has_ore) > 0.5 * np.bincount(lesson.labels)
        return cls(np.swapaxes(excess, 1, 2), np.swapaxes(variance, 1, 2), needs_ore)

    def enough(self, evidence: Evidence) -> np.ndarray:
        """(record, type). The paper's rule, two minerals or one and a rock, and one of them an ore mineral."""
        two = evidence.minerals + np.minimum(evidence.rocks, evidence.minerals) >= 2
        return two[:, None] & ((evidence.ores > 0)[:, None] | ~self.needs_ore)

    def typicality(self, counts: np.ndarray, evidence: Evidence) -> np.ndarray:
        """(record, type): the sum of both questions' standard scores."""

        def summed(table: np.ndarray) -> np.ndarray:
            return counts @ table[:-2] + evidence.new @ table[-2:]

        scores = sum(summed(a) / np.sqrt(summed(b) + 0.01) for a, b in zip(self.excess, self.variance, strict=True))
        return np.where(evidence.known_minerals[:, None] > 0, scores, STRANGE)


def ranks(typicality: np.ndarray, amounts: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The share of held-out records with as many terms that are no more typical: a conformal p-value.

    `reference` has rows of typicality and amount.
    """
    kinds, known_kinds = np.digitize(amounts, AMOUNTS), np.digitize(reference[:, 1], AMOUNTS)
    shares = np.empty(len(typicality))
    for kind in np.unique(kinds):
        alike = known_kinds == kind
        known = np.sort(reference[alike if alike.sum() >= FEWEST_ALIKE else slice(None), 0])
        shares[kinds == kind] = (1 + np.searchsorted(known, typicality[kinds == kind], "right")) / (1 + len(known))
    return np.where(typicality > STRANGE, shares, 0)
