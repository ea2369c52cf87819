"""What a model learns from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gossan.models.gaps import fill_from_background
from gossan.models.validation import Fold
from gossan.models.windows import cropped

HELD_SHARE = 0.2


class Column(NamedTuple):
    """One input. A layer of classes gives each code's name."""

    name: str
    classes: Mapping[float, str] | None = None


@dataclass(frozen=True)
class Rows:
    X: np.ndarray
    deposit: np.ndarray
    weight: np.ndarray
    groups: np.ndarray  # rows of one group are held out together
    synthetic: np.ndarray  # made by augmentation, so never used to judge a model
    columns: Sequence[Column]
    unlabelled: np.ndarray  # further cells like those of X, which may be none
    folds: Sequence[Fold] = ()

    def __len__(self) -> int:
        return len(self.X)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def balanced(self) -> np.ndarray:
        """The weights, scaled so that each class sums to one."""
        label = self.deposit.astype(int)
        return self.weight / np.bincount(label, self.weight)[label]

    def take(self, which: np.ndarray) -> Rows:
        each = ("X", "deposit", "weight", "groups", "synthetic")
        folds = [Fold(fold.train[which], fold.test[which]) for fold in self.folds]
        return replace(self, folds=folds, **{name: getattr(self, name)[which] for name in each})

    def within(self, reach: int) -> Rows:
        return replace(self, X=cropped(self.X, reach), unlabelled=cropped(self.unlabelled, reach))

    def filled(self, seed: int) -> Rows:
        """The same rows, with each gap filled from the background so that no model can tell that it was one."""
        if not (np.isnan(self.X).any() or np.isnan(self.unlabelled).any()):
            return self
        cells = np.concatenate([self.X, self.unlabelled])
        background = np.r_[~self.deposit, np.ones(len(self.unlabelled), bool)]
        flat = np.asfortranarray(cells.reshape(len(cells), -1))
        cells = fill_from_background(flat, background, np.random.default_rng(seed)).reshape(cells.shape)
        return replace(self, X=cells[: len(self)], unlabelled=cells[len(self) :])

    def held_out(self) -> np.ndarray:
        """Whole groups with about a fifth of each class, or none if a class cannot spare any.

        Synthetic rows take no part, so the choice is the same before and after augmentation.
        """
        real = ~self.synthetic
        groups, member = np.unique(self.groups[real], return_inverse=True)
        counts = np.column_stack([np.bincount(member, kind[real]) for kind in (self.deposit, ~self.deposit)])
        totals, taken, chosen = counts.sum(axis=0), np.zeros(2), []
        shuffled = np.random.default_rng(0).permutation(len(groups))
        for n in shuffled[np.argsort(counts[shuffled, 0] == 0, kind="stable")]:
            kind = 0 if counts[n, 0] else 1
            if taken[kind] < HELD_SHARE * totals[kind] and (taken + counts[n] <= totals / 2).all():
                chosen.append(n)
                taken += counts[n]
        return real & np.isin(self.groups, groups[chosen]) & (taken[totals > 0] > 0).all()
