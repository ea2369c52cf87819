"""Grow trees on some holes and leave the others out, so that every tree can be judged on holes that it never saw.

A tree that sees only a few holes also cannot follow one logger's habits, or one cluster of holes, very far.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gossan.models.blocks.growing import grow
from gossan.models.blocks.trees import Tree


class Habit(NamedTuple):
    """How a family of trees grows."""

    share: float  # of the holes that each tree sees: 1/n or 1 - 1/n
    draws: int  # planes tried at each split
    turns: int = 0  # and attempts to improve on the best of them
    oriented: bool = True  # whether planes are drawn from the learnt orientations, or from all alike
    leaf: int = 1


@dataclass(frozen=True)
class Nursery:
    points: np.ndarray  # float32: x, y, z and depth, from a local origin
    labels: np.ndarray  # int32
    holes: np.ndarray  # numbered from 0
    rng: np.random.Generator
    values: np.ndarray | None = None  # if given, a leaf holds their mean; otherwise it votes for a label

    @property
    def channels(self) -> int:
        return int(self.labels.max()) + 1 if self.values is None else 1

    def round(self, habit: Habit, normals: np.ndarray) -> Iterator[tuple[Tree, np.ndarray]]:
        """Deal the holes into groups, and grow a tree for each. Every hole is left out equally often.

        Yields the trees, with masks of the samples that each has not seen.
        """
        count = self.holes.max() + 1
        groups = min(round(1 / min(habit.share, 1 - habit.share)), count)
        dealt = (self.rng.permutation(count) % groups)[self.holes]
        for group in range(groups):
            seen = (dealt == group) if habit.share <= 0.5 or groups == 1 else (dealt != group)
            yield self._tree(np.flatnonzero(seen), habit, normals), ~seen

    def unseen_means(self, grown: list[tuple[Tree, np.ndarray]]) -> np.ndarray:
        """At each sample, the mean of the trees that never saw its hole. NaN where there are none."""
        tallies, count = np.zeros((len(self.points), self.channels), np.float32), np.zeros(len(self.points), np.float32)
        for tree, unseen in grown:
            tree.add_to(tallies, self.points, np.flatnonzero(unseen))
            count += unseen
        return tallies / np.where(count, count, np.nan)[:, None]

    def _tree(self, rows: np.ndarray, habit: Habit, normals: np.ndarray) -> Tree:
        seed = int(self.rng.integers(2**31))
        planes, child, spans = grow(self.points, self.labels, rows, normals, habit.draws, habit.turns, habit.leaf, seed)
        leaf = child == 0
        start, stop = spans[leaf].T
        if self.values is None:  # the rare leaf that is still mixed votes for one of its samples
            child[leaf], planes[leaf, 4] = -self.labels[rows[self.rng.integers(start, stop)]], 1
        else:
            sums = np.r_[0, np.cumsum(self.values[rows])]
            planes[leaf, 4] = (sums[stop] - sums[start]) / (stop - start)
        return Tree(planes, child)


def nursery(
    X: np.ndarray, labels: np.ndarray, holes: np.ndarray, seed: int, values: np.ndarray | None = None
) -> tuple[Nursery, np.ndarray]:
    """A nursery for these samples, and the origin of its points."""
    origin = np.r_[X[:, :3].mean(axis=0).round(), 0]
    points, numbered = (X[:, :4] - origin).astype(np.float32, order="C"), np.unique(holes, return_inverse=True)[1]
    return Nursery(points, labels.astype(np.int32), numbered, np.random.default_rng(seed), values), origin
