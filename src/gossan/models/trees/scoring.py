"""Score cells without a branch that depends on them.

A tree's crown, the splits that many cells reach, is swept: a vector of cells meets every split in
turn. Each cell holds a slot, at first zero; the crown's n-th split leaves the cells that go left in
its own slot and moves those that go right to slot n. Small trees are all crown. In large ones,
cells then walk the rest of the way a step at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from gossan.models.trees.ensemble import LEAF, Ensemble, run_starts
from gossan.models.trees.keys import goes_right, with_fields
from gossan.models.trees.simd import LANES, TABLE_SIZE, inlined, kernel, load, lookup, splat, store, where

MAX_SWEEPS = 255  # Slots are bytes.
SMALL_TREE = 255  # Up to this many nodes, sweeping them all is quicker than starting to walk.
BUSY_SHARE = 1 / 64  # In a larger tree, a sweep pays where a split sees this share of the cells.


class Crowns(NamedTuple):
    starts: np.ndarray  # Of each tree's sweeps. It has one slot more, so its slots start at `start + tree`.
    sweeps: np.ndarray  # A test, and the slot that it divides.
    slot_link: np.ndarray
    slot_value: np.ndarray


class Scorer:
    """Adds one leaf per tree to `sums`, of shape (blocks, 1, LANES), in the order of the trees."""

    def __init__(self, ensemble: Ensemble, tests: np.ndarray) -> None:
        nodes = np.arange(len(tests), dtype=np.int32)
        link = np.where(ensemble.left == LEAF, ~nodes, nodes)  # Negative at a leaf, where a walk stops.
        self._crowns = _plan_crowns(ensemble, tests, link)
        self._value = ensemble.value
        self._steps = None
        if len(self._crowns.sweeps) < len(ensemble.splits):
            self._steps = with_fields(tests, links=np.column_stack([link[ensemble.left], link[ensemble.right]]))

    def __call__(self, keys: np.ndarray, sums: np.ndarray) -> None:
        if self._steps is None:
            _score_small_trees(self._crowns, keys, sums)
        else:
            _score_large_trees(self._crowns, self._steps, self._value, keys, sums)


def _choose_crowns(ensemble: Ensemble) -> np.ndarray:
    """The splits to sweep, tree by tree and parents first."""
    least_cover = np.where(ensemble.tree_sizes <= SMALL_TREE, 0, BUSY_SHARE * ensemble.cover[ensemble.roots])
    levels = ensemble.levels(within=ensemble.cover >= least_cover[ensemble.tree])
    splits = np.concatenate([ensemble.splits[:0], *levels])
    splits = splits[np.argsort(ensemble.tree[splits], kind="stable")]
    return splits[ensemble.rank_in_tree(splits) < MAX_SWEEPS]


def _plan_crowns(ensemble: Ensemble, tests: np.ndarray, link: np.ndarray) -> Crowns:
    splits = _choose_crowns(ensemble)
    in_crown = np.zeros(len(tests), bool)
    in_crown[splits] = True

    slot = np.zeros(len(tests), np.uint8)
    slot[ensemble.right[splits]] = ensemble.rank_in_tree(splits) + 1
    for level in ensemble.levels(within=in_crown):
        slot[ensemble.left[level]] = slot[level]

    ends = np.concatenate([ensemble.roots, ensemble.left[splits], ensemble.right[splits]])
    ends = ends[~in_crown[ends]]
    ends = ends[np.lexsort([slot[ends], ensemble.tree[ends]])]
    return Crowns(
        starts=run_starts(np.bincount(ensemble.tree[splits], minlength=len(ensemble.roots))),
        sweeps=with_fields(tests[splits], slot=slot[splits]),
        slot_link=link[ends],
        slot_value=np.pad(ensemble.value[ends], (0, TABLE_SIZE)),
    )


@inlined
def _sweep(crowns: Crowns, tree: int, keys: np.ndarray) -> Any:
    """The slots that a block of cells ends in."""
    first = crowns.starts[tree]
    slots = splat(np.uint8(0))
    for n in range(crowns.starts[tree + 1] - first):
        split = crowns.sweeps[np.uintp(first + n)]
        slots = where((slots == split.slot) & goes_right(split, keys), n + 1, slots)
    return slots


@kernel
def _score_small_trees(crowns: Crowns, keys: np.ndarray, sums: np.ndarray) -> None:
    ends = np.empty(LANES, np.uint8)
    for block in range(len(keys)):
        block_keys, scores = keys[block], sums[block, 0]
        for tree in range(len(crowns.starts) - 1):
            slots, first = _sweep(crowns, tree, block_keys), crowns.starts[tree] + tree
            if crowns.starts[tree + 1] - crowns.starts[tree] < TABLE_SIZE:
                store(scores, 0, load(scores, 0) + lookup(crowns.slot_value, first, slots))
            else:
                store(ends, 0, slots)
                for lane in range(LANES):
                    scores[lane] += crowns.slot_value[np.uintp(first + ends[lane])]


@kernel
def _score_large_trees(
    crowns: Crowns, steps: np.ndarray, value: np.ndarray, keys: np.ndarray, sums: np.ndarray
) -> None:
    ends, links, walkers = np.empty(LANES, np.uint8), np.empty(LANES, np.int32), np.empty(LANES, np.uint32)
    # Trees are the outer loop, since a forest is far larger than the cache.
    for tree in range(len(crowns.starts) - 1):
        first = crowns.starts[tree] + tree
        for block in range(len(keys)):
            store(ends, 0, _sweep(crowns, tree, keys[block]))
            for lane in range(LANES):
                links[lane] = crowns.slot_link[np.uintp(first + ends[lane])]
            _walk(steps, keys[block], links, walkers)
            for lane in range(LANES):
                sums[block, 0, lane] += value[np.uintp(~links[lane])]


@inlined
def _walk(steps: np.ndarray, keys: np.ndarray, links: np.ndarray, walkers: np.ndarray) -> None:
    """Follow each cell's link down to a leaf. Cells take turns, so that their waits for memory overlap.

    Indexes are unsigned to spare numba's check for negative ones.
    """
    count = 0
    for lane in range(LANES):
        walkers[np.uintp(count)] = lane
        count += links[lane] >= 0
    while count:
        turns, count = count, 0
        for turn in range(turns):
            lane = walkers[turn]
            step = steps[np.uint32(links[lane])]
            link = step.links[np.uintp(np.int32(keys[step.column, lane] + step.wrap) > step.limit)]
            links[lane], walkers[np.uintp(count)] = link, lane
            count += link >= 0
