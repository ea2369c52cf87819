"""What a model learns from: its rows, their weights, and how their gaps are filled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gossan.models.splitters import Fold, StratifiedGroupHoldOut
from gossan.models.trees import CompiledTrees
from gossan.models.windows import cropped

HELD_SHARE = 0.2


class InputColumn(NamedTuple):
    """One input. A layer of classes gives each code's name."""

    name: str
    classes: Mapping[float, str] | None = None
    regional: bool = False  # a mean over so much ground that it could tell a tree where a cell is
    prior: float = 0  # its weight in what is known beforehand of such deposits: above zero if high values favour them


@dataclass(frozen=True)
class TrainingRows:
    X: np.ndarray
    deposit: np.ndarray
    weight: np.ndarray
    groups: np.ndarray  # rows of one group are held out together
    synthetic: np.ndarray  # made by augmentation, so never used to judge a model
    columns: Sequence[InputColumn]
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

    def take(self, which: np.ndarray) -> TrainingRows:
        each = ("X", "deposit", "weight", "groups", "synthetic")
        folds = [Fold(fold.train[which], fold.test[which]) for fold in self.folds]
        return replace(self, folds=folds, **{name: getattr(self, name)[which] for name in each})

    def within(self, reach: int) -> TrainingRows:
        return replace(self, X=cropped(self.X, reach), unlabelled=cropped(self.unlabelled, reach))

    def filled(self, seed: int) -> TrainingRows:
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
        held = np.zeros(len(self), bool)
        held[real] = StratifiedGroupHoldOut(HELD_SHARE).test_mask(self.deposit[real], self.groups[real])
        return held


# Keep a model from learning that being surveyed predicts a deposit.
#
# Surveys are flown and sampled where deposits are already known, so whether a layer has a value says
# much about the past and nothing about the rock.

DECILES = np.array([5, 4, 6, 3, 7, 2, 8, 1, 9]) / 10  # a tie goes to the most central
TREE_PROBES = 256


def fill_from_background(X: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill each gap from a random background row, which leaves a model no way to tell that it was one.

    A row's gaps come from one donor where they can, so that related features stay consistent.
    """
    filled = X.copy()
    donors = rng.permutation(np.flatnonzero(background))
    draw = rng.random(len(X))
    for feature in np.flatnonzero(np.isnan(X).any(axis=0)):
        offered = X[donors, feature]
        offered = offered[~np.isnan(offered)]
        missing = np.isnan(X[:, feature])
        if len(offered):
            filled[missing, feature] = offered[(draw[missing] * len(offered)).astype(int)]
        else:
            filled[:, feature] = 0
    return filled


def with_neutral_gaps(trees: CompiledTrees, background: np.ndarray, gappy: np.ndarray) -> CompiledTrees:
    """The same model, where a gap speaks neither for a cell nor against it.

    A gap is scored as the median, or for a feature known to have gaps, as the decile that disturbs the
    background's scores least. The median alone would count against unsurveyed ground wherever only a
    feature's extremes are favourable.
    """
    values = np.median(background, axis=0)
    rows = background[:TREE_PROBES].T
    probes = np.tile(rows, len(DECILES))
    scores = trees.predict(rows)
    for feature in np.intersect1d(np.flatnonzero(gappy), trees.features_used):
        candidates = np.quantile(background[:, feature], DECILES)
        own = probes[feature].copy()
        probes[feature] = candidates.repeat(len(scores))
        change = trees.predict(probes).reshape(len(DECILES), -1) - scores
        values[feature] = candidates[(change**2).sum(axis=1).argmin()]
        probes[feature] = own
    return trees.with_gaps_as(values)


# How much each training row counts.

COVER_RANGES = 8
LIGHTEST = 0.25


def by_size(sizes: np.ndarray) -> np.ndarray:
    """A median deposit weighs 1, and one a thousand times its size about 10. An unknown size is a small one."""
    known = sizes[sizes > 0]
    if not len(known):
        return np.ones(len(sizes))
    return np.maximum(np.log2(1 + np.nan_to_num(sizes) / np.median(known)), LIGHTEST)


def matched_to_cover(cover: np.ndarray, deposit: np.ndarray) -> np.ndarray:
    """Weigh the other rows so that they lie under as much cover as the deposits do.

    Otherwise anything that merely shows where rock is exposed would seem to predict ore.
    """
    known = cover[deposit & ~np.isnan(cover)]
    if not len(known):
        return np.ones(len(cover))
    count = min(COVER_RANGES, max(len(known) // 8, 1))
    edges = np.unique(np.quantile(known, np.arange(1, count + 1) / count, method="higher"))
    ranges = np.where(np.isnan(cover), len(edges) + 1, np.searchsorted(edges, cover))
    deposits, others = (np.bincount(ranges[kind], minlength=len(edges) + 2) for kind in (deposit, ~deposit))
    ratio = (deposits + 0.1) / np.maximum(others, 1)
    weights = np.where(deposit, 1, ratio[ranges])
    return np.where(deposit, 1, weights / weights[~deposit].mean())


def with_barren(deposit: np.ndarray, barren: np.ndarray) -> np.ndarray:
    """A barren site weighs as much as a deposit, until together they are half of the negative class."""
    unlabelled = np.count_nonzero(~deposit & ~barren)
    share = min(barren.sum() / max(deposit.sum(), 1), 0.5)
    each = share / (1 - share) * unlabelled / barren.sum() if barren.any() and unlabelled else 1
    return np.where(barren, max(each, 1), 1.0)
