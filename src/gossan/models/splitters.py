"""Every way in which rows are held out, and the groups that are held out whole: blocks of ground and prospects.

Splitters follow scikit-learn's interface, so any of them can be given as `cv=`. They do not inherit from its classes,
since a run that only scores would then have to import it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

FOLDS = 5
NOWHERE = -1  # the group, and the fold, of a row that is never held out
FEWEST_GROUPS = 3  # one to train on, one to calibrate on and one to test

BLOCKS_IN_AREA = 40
WIDEST_BLOCK = 5.0  # degrees
NARROWEST_BLOCK = 0.01
FEWEST_BLOCKS = 15
PROSPECT_FOLDS = 4
LARGEST_SHARE = 0.5  # of the assayed metres, in one prospect

Mapper = Callable[..., Iterable[Any]]  # `map`, or a stand-in that fits folds in parallel


class Fold(NamedTuple):
    """Masks over the rows."""

    train: np.ndarray
    test: np.ndarray


class Splitter(ABC):
    """A subclass says which fold tests each row. Masks and scikit-learn's indexes follow from that."""

    @abstractmethod
    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """Each row's fold, from 0, or NOWHERE."""

    def folds(self, X: Any, y: Any = None, groups: Any = None) -> list[Fold]:
        fold = self.assign(X, y, groups)
        return [Fold(fold != n, fold == n) for n in np.unique(fold[fold != NOWHERE])]

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for train, test in self.folds(X, y, groups):
            yield np.flatnonzero(train), np.flatnonzero(test)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.folds(X, y, groups))


@dataclass(frozen=True, eq=False)
class SpatialBlockKFold(Splitter):
    """Square blocks of ground, in folds with like numbers of deposits, which `y` marks with 1.

    `xy` holds each row's coordinates, in the units of `block` and `buffer`. No fold trains within `buffer` of the
    blocks that it tests. See Roberts and others (2017), Ecography 40, 913-929.
    """

    xy: np.ndarray
    block: float
    buffer: float = 0.0
    n_splits: int = FOLDS

    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        if X is not None and np.shape(X)[0] != len(self.xy):
            raise ValueError(f"X has {np.shape(X)[0]} rows, but the splitter has coordinates for {len(self.xy)}")
        blocks, member = np.unique(blocks_of(self.xy, self.block), return_inverse=True)
        rows = np.bincount(member)
        deposits = np.zeros(len(blocks)) if y is None else np.bincount(member, np.asarray(y) > 0)
        fold_of_block = np.empty(len(blocks), int)
        fold_deposits = np.zeros(self.n_splits)
        fold_rows = np.zeros(self.n_splits)
        shuffled = np.random.default_rng(0).permutation(len(blocks))
        for n in shuffled[np.argsort(-deposits[shuffled], kind="stable")]:
            fold = (fold_deposits if deposits[n] else fold_rows).argmin()
            fold_of_block[n] = fold
            fold_deposits[fold] += deposits[n]
            fold_rows[fold] += rows[n]
        return fold_of_block[member]

    def folds(self, X: Any, y: Any = None, groups: Any = None) -> list[Fold]:
        own = blocks_of(self.xy, self.block)
        offsets = product((-self.buffer, 0, self.buffer), repeat=2)
        touched = np.array([blocks_of(self.xy + offset, self.block) for offset in offsets])
        return [Fold(np.isin(touched, own[test]).sum(axis=0) == 0, test) for _, test in super().folds(X, y, groups)]


@dataclass(frozen=True)
class RandomKFold(Splitter):
    """Single rows at random, with each class of `y` spread evenly if it is given.

    Neighbours fall on both sides of such a split, so its figures are optimistic.
    """

    n_splits: int = FOLDS
    seed: int = 0

    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        rank = rng.permutation(len(X)) if y is None else np.argsort(np.lexsort((rng.random(len(X)), y)))
        return rank % self.n_splits


@dataclass(frozen=True)
class RoundRobinGroupKFold(Splitter):
    """Whole groups, given to each fold in turn: shuffled by `seed`, or without one, in order."""

    n_splits: int = FOLDS
    seed: int | None = None

    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        grouped = groups != NOWHERE
        names, member = np.unique(groups[grouped], return_inverse=True)
        rank = np.arange(len(names))
        if self.seed is not None:
            rank = np.argsort(np.random.default_rng(self.seed).permutation(rank))
        fold = np.full(len(groups), NOWHERE)
        fold[grouped] = rank[member] % self.n_splits
        return fold


@dataclass(frozen=True)
class RegionKFold(Splitter):
    """scikit-learn's GroupKFold, which evens out the folds' sizes, over the rows that have a region."""

    n_splits: int = FOLDS

    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        from sklearn.model_selection import GroupKFold

        fold = np.full(len(groups), NOWHERE)
        placed = np.flatnonzero(groups != NOWHERE)
        splitter = GroupKFold(min(self.n_splits, len(np.unique(groups[placed]))))
        for number, (_, test) in enumerate(splitter.split(placed, groups=groups[placed])):
            fold[placed[test]] = number
        return fold


@dataclass(frozen=True)
class MultiTargetGroupKFold(Splitter):
    """Whole groups, largest first, placed so as to spread every class of every target over the folds.

    `y` holds class numbers as (rows, targets), and -1 where unknown. scikit-learn's StratifiedGroupKFold takes only
    one target.
    """

    n_splits: int = PROSPECT_FOLDS

    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        names, member = np.unique(groups, return_inverse=True)
        if len(names) < FEWEST_GROUPS:
            raise ValueError(f"Validation needs at least {FEWEST_GROUPS} groups, not {len(names)}")
        classes = [target == n for target in y.T for n in range(max(target.max(), 0) + 1)]
        shares = np.column_stack([np.bincount(member, rows) / max(rows.sum(), 1) for rows in classes])
        fold = np.empty(len(names), int)
        fold_shares = np.zeros((min(self.n_splits, len(names)), len(classes)))
        for turn, group in enumerate(np.argsort(-shares.sum(axis=1), kind="stable")):
            fold[group] = turn if turn < len(fold_shares) else (fold_shares @ shares[group]).argmin()
            fold_shares[fold[group]] += shares[group]
        return fold[member]


@dataclass(frozen=True)
class HoldOut(Splitter):
    """One split, which tests about `share` of what there is."""

    share: float
    seed: int = 0

    @abstractmethod
    def test_mask(self, y: Any = None, groups: Any = None) -> np.ndarray:
        """Which rows are held out."""

    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        return np.where(self.test_mask(y, groups), 0, NOWHERE)


class GroupHoldOut(HoldOut):
    """A share of the groups, which is none if they are too few."""

    def test_mask(self, y: Any = None, groups: Any = None) -> np.ndarray:
        names = np.random.default_rng(self.seed).permutation(np.unique(groups))
        return np.isin(groups, names[: round(self.share * len(names))])


class StratifiedGroupHoldOut(HoldOut):
    """Whole groups with a share of each of two classes, and never over half. None, if a class cannot spare any."""

    def test_mask(self, y: Any = None, groups: Any = None) -> np.ndarray:
        names, member = np.unique(groups, return_inverse=True)
        deposit = np.asarray(y) > 0
        counts = np.column_stack([np.bincount(member, kind) for kind in (deposit, ~deposit)])
        totals = counts.sum(axis=0)
        taken = np.zeros(2)
        chosen = []
        shuffled = np.random.default_rng(self.seed).permutation(len(names))
        for n in shuffled[np.argsort(counts[shuffled, 0] == 0, kind="stable")]:
            kind = 0 if counts[n, 0] else 1
            if taken[kind] < self.share * totals[kind] and (taken + counts[n] <= totals / 2).all():
                chosen.append(n)
                taken += counts[n]
        return np.isin(member, chosen) & (taken[totals > 0] > 0).all()


class WithinGroupHoldOut(HoldOut):
    """Single rows at random, but never a group's first, so that every group is still trained on."""

    def test_mask(self, y: Any = None, groups: Any = None) -> np.ndarray:
        grouped = np.flatnonzero(groups != NOWHERE)
        others = np.delete(grouped, np.unique(groups[grouped], return_index=True)[1])
        count = max(round(self.share * len(grouped)), 1)
        test = np.zeros(len(groups), bool)
        test[np.random.default_rng(self.seed).permutation(others)[:count]] = True
        return test


def blocks_of(xy: np.ndarray, block: float) -> np.ndarray:
    """A number for the square block that each point lies in."""
    return np.floor(xy / block).astype(np.int64) @ [1, 1 << 32]


def choose_block(area: float, cell: float, deposits: np.ndarray) -> float:
    """A block's side: about forty to the area, but small enough to spread the deposits over every fold."""
    block = math.sqrt(area / BLOCKS_IN_AREA)
    while block > 20 * cell and len(np.unique(blocks_of(deposits, block))) < FOLDS:
        block /= 2
    return float(f"{max(block, 5 * cell):.2g}")


def geographic_blocks(longitude: np.ndarray, latitude: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Each deposit's block, and their side: halved until there are enough. None if most deposits have no place."""
    placed = np.isfinite(longitude + latitude)
    side = WIDEST_BLOCK
    regions = np.full(len(placed), NOWHERE)
    while placed.mean() >= 0.5 and side >= NARROWEST_BLOCK:
        corners = np.column_stack([longitude[placed] % 360, latitude[placed]]) // side
        _, regions[placed], sizes = np.unique(corners, axis=0, return_inverse=True, return_counts=True)
        if len(sizes) >= min(FEWEST_BLOCKS, max(placed.sum() // 4, 2)) and sizes.max() <= placed.sum() / 2:
            return regions, side
        side /= 2
    return None


def prospects(collars: np.ndarray, metres: np.ndarray, has_top: np.ndarray, apart: float) -> tuple[np.ndarray, float]:
    """Number the holes so that any two within `apart` share a prospect. Also gives the distance that served.

    It is halved until there is something to validate: the prospects fill the folds, none has most of the assayed
    `metres`, and some element's top class, by `has_top` (holes, elements), is in three. At zero, holes stand alone.
    """
    from sklearn.cluster import AgglomerativeClustering

    while apart >= 1:
        prospect = AgglomerativeClustering(None, linkage="single", distance_threshold=apart).fit_predict(collars)
        sizes = np.bincount(prospect, metres)
        spread = max(len(set(prospect[each])) for each in has_top.T)
        if (
            len(sizes) >= PROSPECT_FOLDS
            and spread >= FEWEST_GROUPS
            and sizes.max() <= max(LARGEST_SHARE * sizes.sum(), metres.max())
        ):
            return prospect, apart
        apart /= 2
    return np.arange(len(collars)), 0.0
