"""Which deposits are held out together, and the ways in which each is asked."""

import numpy as np
from sklearn.model_selection import GroupKFold

from gossan.models.deposits.records import Records
from gossan.models.deposits.thinning import WHOLE, thinned, thinned_variously

FOLDS = 5
NOWHERE = -1  # the region, and the fold, of a deposit that is never held out
WIDEST_BLOCK, NARROWEST_BLOCK = 5.0, 0.01  # degrees
FEWEST_BLOCKS = 15
WAYS = {"full": (WHOLE, WHOLE), "three minerals": (3, WHOLE), "three minerals, no rocks": (3, 0)}


def blocks(longitude: np.ndarray, latitude: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Each deposit's block, and their side: halved until there are enough. None if most deposits have no place."""
    placed, side = np.isfinite(longitude + latitude), WIDEST_BLOCK
    regions = np.full(len(placed), NOWHERE)
    while placed.mean() >= 0.5 and side >= NARROWEST_BLOCK:
        corners = np.column_stack([longitude[placed] % 360, latitude[placed]]) // side
        _, regions[placed], sizes = np.unique(corners, axis=0, return_inverse=True, return_counts=True)
        if len(sizes) >= min(FEWEST_BLOCKS, max(placed.sum() // 4, 2)) and sizes.max() <= placed.sum() / 2:
            return regions, side
        side /= 2
    return None


def folds_of(regions: np.ndarray) -> np.ndarray:
    folds, placed = np.full(len(regions), NOWHERE), np.flatnonzero(regions != NOWHERE)
    splitter = GroupKFold(min(FOLDS, len(np.unique(regions[placed]))))
    for fold, (_, held) in enumerate(splitter.split(placed, groups=regions[placed])):
        folds[placed[held]] = fold
    return folds


def few_repeats(records: Records, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows to keep, so that n equal records of a type count as the root of n: most are one habit, repeated."""
    place = records.distinct(labels)[1]
    order, sizes = np.lexsort((rng.random(len(place)), place)), np.bincount(place)
    turn = np.arange(len(place)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[turn < np.sqrt(sizes)[place[order]]])


def asked(records: Records, rng: np.random.Generator) -> Records:
    """Every record in each of WAYS, and then once more, cut to a random length."""
    return Records.stacked([*(thinned(records, *most, rng) for most in WAYS.values()), thinned_variously(records, rng)])


def rows_asked(hidden: np.ndarray) -> np.ndarray:
    """Which deposit each record of `asked(records[hidden])` is."""
    return np.tile(np.flatnonzero(hidden), len(WAYS) + 1)
