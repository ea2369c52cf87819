"""TreeSHAP for shallow trees by table look-up.

A twig is the path from a root down to a split that has a leaf. What that split's leaves contribute
depends only on which way a cell goes at each of the twig's few splits, so every case is worked out
once, by the general method, and kept.
"""

from typing import NamedTuple

import numpy as np

from gossan.models.trees.ensemble import LEAF, Ensemble, run_starts
from gossan.models.trees.keys import TEST, goes_right, with_fields
from gossan.models.trees.shap_paths import add_by_tour, plan_tour
from gossan.models.trees.simd import (
    LANES,
    TABLE_SIZE,
    aligned_zeros,
    kernel,
    load,
    lookup,
    splat,
    store,
    where,
)

MAX_HEIGHT = TABLE_SIZE.bit_length() - 1


class Twigs(NamedTuple):
    starts: np.ndarray
    splits: np.ndarray  # Each twig's, from the root down: a test and its feature.
    tables: np.ndarray  # Each split's credit in each case, whose bit d is set for right at depth d.


class Explainer:
    """Adds SHAP values to `sums`, of shape (blocks, features, LANES), from tables where trees allow."""

    def __init__(self, ensemble: Ensemble, tests: np.ndarray) -> None:
        is_shallow = ensemble.heights <= MAX_HEIGHT
        self._twigs = _plan_twigs(ensemble, tests, is_shallow)
        self._tour = plan_tour(ensemble, tests, np.flatnonzero(~is_shallow), ensemble.feature)

    def __call__(self, keys: np.ndarray, sums: np.ndarray) -> None:
        _add_from_tables(self._twigs, keys, sums)
        add_by_tour(self._tour, keys, sums)


def _plan_twigs(ensemble: Ensemble, tests: np.ndarray, is_shallow: np.ndarray) -> Twigs:
    leaves = (ensemble.left == LEAF) & (ensemble.depth > 0) & is_shallow[ensemble.tree]
    tips = np.unique(ensemble.parent[leaves])
    paths = np.empty((len(tips), MAX_HEIGHT), np.intp)
    nodes = tips
    for _ in range(MAX_HEIGHT):
        paths[np.arange(len(tips)), ensemble.depth[nodes]] = nodes
        nodes = ensemble.parent[nodes]
    on_twig = np.arange(MAX_HEIGHT) <= ensemble.depth[tips, None]
    splits = paths[on_twig]

    # A tour adds up all of a tree's leaves, so take one twig from each tree at a time.
    tables, rank = np.empty((len(tips), MAX_HEIGHT, TABLE_SIZE)), ensemble.rank_in_tree(tips)
    for turn in np.unique(rank):
        tables[rank == turn] = _tabulate(ensemble, tips[rank == turn])
    starts = run_starts(on_twig.sum(axis=1))
    return Twigs(starts, with_fields(tests[splits], feature=ensemble.feature[splits]), tables[on_twig])


def _tabulate(ensemble: Ensemble, tips: np.ndarray) -> np.ndarray:
    """Tables of shape (twigs, depths, cases), from made-up cells whose key d is bit d of their case."""
    keys = (np.arange(LANES, dtype=np.int32) >> np.arange(MAX_HEIGHT, dtype=np.int32)[:, None]) & 1
    tests = np.zeros(len(ensemble.left), TEST)
    tests["column"] = ensemble.depth
    trees = ensemble.tree[tips]
    row = np.searchsorted(trees, ensemble.tree) * MAX_HEIGHT + ensemble.depth

    tour = plan_tour(ensemble, tests, trees, row)
    tour.nodes["value"][~np.isin(ensemble.parent, tips)] = 0
    sums = aligned_zeros((1, len(tips) * MAX_HEIGHT, LANES), np.float64)
    add_by_tour(tour, keys[None], sums)
    return sums.reshape(len(tips), MAX_HEIGHT, LANES)[..., :TABLE_SIZE]


@kernel
def _add_from_tables(twigs: Twigs, keys: np.ndarray, sums: np.ndarray) -> None:
    for block in range(len(keys)):
        block_keys, block_sums = keys[block], sums[block]
        for twig in range(len(twigs.starts) - 1):
            first, stop = twigs.starts[twig], twigs.starts[twig + 1]
            cases = splat(np.uint8(0))
            for n in range(first, stop):
                cases = where(goes_right(twigs.splits[n], block_keys), cases + (1 << (n - first)), cases)
            for n in range(first, stop):
                row = twigs.splits[n].feature
                store(block_sums, row, load(block_sums, row) + lookup(twigs.tables, n * TABLE_SIZE, cases))
