"""Score cells without a branch that depends on them.

A tree's crown, the splits that many cells reach, is swept: a vector of cells meets every split in
turn. Each cell holds a slot, at first zero; the crown's n-th split leaves the cells that go left in
its own slot and moves those that go right to slot n. Small trees are all crown. In large ones,
cells then walk the rest of the way a step at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from gossan.models.trees.ensemble import Ensemble, run_starts
from gossan.models.trees.keys import TEST
from gossan.models.trees.simd import LANES, inlined, kernel, load, splat, store, where

SMALL_TREE = 127  # Nodes.
BUSY_SHARE = 1 / 48  # A sweep pays when a split sees more than this share of the cells.

SWEEP = np.dtype([*TEST.descr, ("slot", "i4")], align=True)
STEP = np.dtype([*TEST.descr, ("children", "u4", 2)], align=True)


class Crowns(NamedTuple):
    starts: np.ndarray  # Of each tree's sweeps. Its slots, of which it has one more, start at `start + tree`.
    sweeps: np.ndarray
    slot_node: np.ndarray
    slot_value: np.ndarray


class Scorer:
    """Sums the trees' leaves for blocks of keys."""

    def __init__(self, ensemble: Ensemble, tests: np.ndarray) -> None:
        self._crowns = _plan_crowns(ensemble, tests)
        self._value = ensemble.value
        self._steps = (
            None if len(self._crowns.sweeps) == len(ensemble.splits) else _plan_steps(ensemble, tests)
        )

    def __call__(self, keys: np.ndarray, scores: np.ndarray) -> None:
        if self._steps is None:
            _score_small_trees(self._crowns, keys, scores)
        else:
            _score_large_trees(self._crowns, self._steps, self._value, keys, scores)


def _crown_levels(ensemble: Ensemble) -> list[np.ndarray]:
    least_cover = np.where(ensemble.tree_sizes <= SMALL_TREE, 0, BUSY_SHARE * ensemble.cover[ensemble.roots])
    return list(ensemble.levels(within=ensemble.cover >= least_cover[ensemble.tree]))


def _plan_crowns(ensemble: Ensemble, tests: np.ndarray) -> Crowns:
    levels = _crown_levels(ensemble)
    splits = np.sort(np.concatenate([ensemble.splits[:0], *levels]))
    starts = run_starts(np.bincount(ensemble.tree[splits], minlength=len(ensemble.roots)))

    slot = np.zeros(len(tests), np.int32)
    slot[ensemble.right[splits]] = np.arange(len(splits)) - starts[ensemble.tree[splits]] + 1
    for level in levels:
        slot[ensemble.left[level]] = slot[level]

    ends = np.concatenate([ensemble.roots, ensemble.left[splits], ensemble.right[splits]])
    ends = ends[np.isin(ends, splits, invert=True)]
    slot_node = ends[np.lexsort([slot[ends], ensemble.tree[ends]])].astype(np.uint32)
    return Crowns(
        starts, with_tests(SWEEP, tests[splits], slot=slot[splits]), slot_node, ensemble.value[slot_node]
    )


def _plan_steps(ensemble: Ensemble, tests: np.ndarray) -> np.ndarray:
    return with_tests(STEP, tests, children=np.maximum(np.column_stack([ensemble.left, ensemble.right]), 0))


def with_tests(dtype: np.dtype, tests: np.ndarray, **others: np.ndarray) -> np.ndarray:
    records = np.empty(len(tests), dtype)
    for name in dtype.names or ():
        records[name] = others[name] if name in others else tests[name]
    return records


@inlined
def _sweep(crowns: Crowns, tree: int, keys: np.ndarray) -> Any:
    """The slots that a block of cells ends in."""
    sweeps = crowns.sweeps[crowns.starts[tree] : crowns.starts[tree + 1]]
    slots = splat(np.int32(0))
    for n in range(len(sweeps)):
        split = sweeps[n]
        slots = where(
            (slots == split.slot) & (load(keys, split.column) + split.wrap > split.limit), n + 1, slots
        )
    return slots


@kernel
def _score_small_trees(crowns: Crowns, keys: np.ndarray, scores: np.ndarray) -> None:
    slots = np.empty(LANES, np.uint32)
    for block in range(len(keys)):
        total = scores[block, 0]
        store(total, 0, 0.0)
        for tree in range(len(crowns.starts) - 1):
            store(slots, 0, _sweep(crowns, tree, keys[block]))
            values = crowns.slot_value[crowns.starts[tree] + tree :]
            for lane in range(LANES):
                total[lane] += values[slots[lane]]


@kernel
def _score_large_trees(
    crowns: Crowns, steps: np.ndarray, value: np.ndarray, keys: np.ndarray, scores: np.ndarray
) -> None:
    slots = np.empty(LANES, np.uint32)
    scores[:] = 0
    for tree in range(len(crowns.starts) - 1):
        nodes = crowns.slot_node[crowns.starts[tree] + tree :]
        for block in range(len(keys)):
            store(slots, 0, _sweep(crowns, tree, keys[block]))
            for lane in range(LANES):
                node = nodes[slots[lane]]
                while steps[node].children[0]:
                    step = steps[node]
                    node = step.children[
                        int(np.int32(keys[block, step.column, lane] + step.wrap) > step.limit)
                    ]
                scores[block, 0, lane] += value[node]
