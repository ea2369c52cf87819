"""The default model of rock type: trees of planes, which learn their own settings by leaving whole holes out."""

from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from gossan.models.blocks import blending
from gossan.models.blocks.columns import Columns
from gossan.models.blocks.orientation import any_normals, learnt_normals, poles
from gossan.models.blocks.planting import Habit, nursery
from gossan.models.blocks.trees import Tree, Trees
from gossan.models.trees.simd import kernel

# From trees that see few holes and smooth over noisy logs, to those that see most and trace every contact.
FAMILIES = (
    Habit(share=1 / 5, draws=6, oriented=False),
    Habit(share=1 / 3, draws=14, turns=3, oriented=False),
    Habit(share=1 / 2, draws=6, oriented=False, leaf=24),
    Habit(share=1 / 3, draws=6),
    Habit(share=5 / 6, draws=3),
    Habit(share=5 / 6, draws=10, turns=6),
)


class Votes(NamedTuple):
    """A fitted forest. A rock's probability is in proportion to `strength[its votes] * favour[rock]`."""

    trees: Trees
    strength: np.ndarray
    favour: np.ndarray

    @classmethod
    def of(cls, strength: np.ndarray, favour: np.ndarray, **trees: np.ndarray) -> Self:
        return cls(Trees(**trees), strength, favour)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"strength": self.strength, "favour": self.favour, **self.trees._asdict()}

    def at(self, X: np.ndarray) -> np.ndarray:
        votes = self.trees.at(X, len(self.favour)).astype(np.int16)
        return _probabilities(votes[None], self.strength, self.favour)[0]

    def down(self, columns: Columns, grades: list[np.ndarray]) -> np.ndarray:
        """Probabilities, with shape (columns, levels, rocks)."""
        return _probabilities(self.trees.down(columns, len(self.favour), np.int16), self.strength, self.favour)


@dataclass(eq=False, repr=False)
class PlaneForest(ClassifierMixin, BaseEstimator):
    """X holds x, y, z and depth below the ground, in metres; any further columns are ignored. Groups are holes."""

    trees: int = 300
    seed: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Self:
        if len(np.unique(groups)) < 2:
            raise ValueError("The samples must come from at least two holes")
        self.classes_, labels = np.unique(y, return_inverse=True)
        plot, origin = nursery(X, labels, groups, self.seed)
        self.normals_ = learnt_normals(plot)
        families = [(habit, self.normals_ if habit.oriented else any_normals()) for habit in FAMILIES]
        weights = blending.family_weights(plot, families)
        numbers = np.diff(np.round(np.r_[0, weights.cumsum()] * self.trees)).astype(int)
        grown: list[tuple[Tree, np.ndarray]] = []
        for family, number in zip(families, numbers, strict=True):
            grown += islice(chain.from_iterable(plot.round(*family) for _ in count()), number)
        votes = np.nan_to_num(plot.unseen_means(grown), nan=1)
        correction = blending.prior_correction(votes, labels)
        favour = (np.bincount(labels) / len(labels)) ** -correction
        power = blending.sharpness(votes * favour, labels)
        strength = np.linspace(0, 1, self.trees + 1) ** power
        self.scorer_ = Votes(Trees.of([tree for tree, _ in grown], origin), strength, favour**power)
        self.report_: dict[str, Any] = {
            "families": [habit._asdict() | {"trees": int(n)} for habit, n in zip(FAMILIES, numbers, strict=True)],
            "prior_correction": correction,
            "sharpness": power,
            "planes": poles(self.normals_),
        }
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.scorer_.at(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@kernel
def _probabilities(votes: np.ndarray, strength: np.ndarray, favour: np.ndarray) -> np.ndarray:
    probability = np.empty(votes.shape, np.float32)
    for column in range(votes.shape[0]):
        for level in range(votes.shape[1]):
            total = 0.0
            for rock in range(len(favour)):
                total += strength[votes[column, level, rock]] * favour[rock]
            scale = 1 / total
            for rock in range(len(favour)):
                probability[column, level, rock] = strength[votes[column, level, rock]] * favour[rock] * scale
    return probability
