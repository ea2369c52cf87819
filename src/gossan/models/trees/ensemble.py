"""A tree ensemble as flat arrays, which owe nothing to any library or kernel, and its file."""

import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np

from gossan.models.storage import FORMAT, check_format, read_arrays, write_arrays

LEAF = -1
NEAR_ZERO = np.float32(1e-35)  # LightGBM reads anything this small as zero.


class SplitRule(IntEnum):
    """Which numbers a split sends left. The values are part of the file format."""

    THRESHOLD = 0  # Those at or below the threshold.
    ZERO_LEFT = 1  # The same, with zero.
    ZERO_RIGHT = 2  # The same, without zero.
    CATEGORY = 3  # Those whose whole part is one of the split's categories.


DTYPES = {
    "tree_sizes": "<i4",
    "left": "<i4",
    "right": "<i4",
    "feature": "<i4",
    "threshold": "<f4",
    "rule": "i1",
    "nan_left": "?",
    "value": "<f8",
    "cover": "<f8",
    "category_counts": "<i4",
    "categories": "<i4",
}


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees laid end to end, each parent before its children. A score is the sum of one leaf per tree."""

    n_features: int
    tree_sizes: np.ndarray  # Nodes in each tree. The arrays below have one entry per node.
    left: np.ndarray  # Children are numbered across the whole ensemble; LEAF at a leaf.
    right: np.ndarray
    feature: np.ndarray  # LEAF at a leaf.
    threshold: np.ndarray
    rule: np.ndarray
    nan_left: np.ndarray
    value: np.ndarray  # Zero at a split.
    cover: np.ndarray  # The training weight that reached the node.
    category_counts: np.ndarray
    categories: np.ndarray  # Every split's categories in ascending order, end to end.

    def __post_init__(self) -> None:
        for name, dtype in DTYPES.items():
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype))

    def __reduce__(self) -> tuple[type, tuple]:
        return Ensemble, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def roots(self) -> np.ndarray:
        return run_starts(self.tree_sizes)[:-1]

    @cached_property
    def splits(self) -> np.ndarray:
        return np.flatnonzero(self.left != LEAF)

    @cached_property
    def tree(self) -> np.ndarray:
        """The tree that each node belongs to."""
        return np.repeat(np.arange(len(self.tree_sizes), dtype=np.int32), self.tree_sizes)

    @cached_property
    def category_starts(self) -> np.ndarray:
        return run_starts(self.category_counts)

    @cached_property
    def parent(self) -> np.ndarray:
        """Each node's parent. A root is its own."""
        parent = np.arange(len(self.left))
        parent[self.left[self.splits]] = parent[self.right[self.splits]] = self.splits
        return parent

    @cached_property
    def depth(self) -> np.ndarray:
        depth = np.zeros(len(self.left), np.int32)
        for level in self.levels():
            depth[self.left[level]] = depth[self.right[level]] = depth[level] + 1
        return depth

    @cached_property
    def heights(self) -> np.ndarray:
        """The depth of each tree's deepest leaf."""
        return np.maximum.reduceat(self.depth, self.roots)

    @cached_property
    def share(self) -> np.ndarray:
        """The part of its parent's cover that each node has."""
        whole = self.cover[self.parent]
        return np.divide(self.cover, whole, out=np.zeros_like(whole), where=whole > 0)

    @cached_property
    def mean_score(self) -> float:
        """The score to expect of a cell about which nothing is known."""
        chance = np.ones(len(self.left))
        for level in self.levels():
            for children in (self.left[level], self.right[level]):
                chance[children] = chance[level] * self.share[children]
        return math.fsum(chance * self.value)

    def categories_of(self, node: int) -> np.ndarray:
        return self.categories[self.category_starts[node] : self.category_starts[node + 1]]

    def rank_in_tree(self, nodes: np.ndarray) -> np.ndarray:
        """Number these nodes, which must come tree by tree, from zero in each tree."""
        return np.arange(len(nodes)) - np.searchsorted(self.tree[nodes], self.tree[nodes])

    def levels(self, within: np.ndarray | bool = True) -> Iterator[np.ndarray]:
        """Yield all trees' splits a depth at a time, from the roots down as far as a mask of nodes allows."""
        nodes = self.roots
        is_open = (self.left != LEAF) & within
        while len(splits := nodes[is_open[nodes]]):
            yield splits
            nodes = np.column_stack([self.left[splits], self.right[splits]]).ravel()


def run_starts(lengths: np.ndarray) -> np.ndarray:
    """Where runs of these lengths start when laid end to end, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(lengths)])


def round_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that divide float32 values just as these float64 ones do."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


# Keep an ensemble in one .npz file: plain arrays, no pickle, and the same bytes for the same trees.


def write_ensemble(ensemble: Ensemble, path: Path) -> None:
    header = {"format_version": np.array(FORMAT, "<i4"), "n_features": np.array(ensemble.n_features, "<i4")}
    write_arrays(path, header | {name: getattr(ensemble, name) for name in DTYPES})


def read_ensemble(path: Path) -> Ensemble:
    try:
        arrays = read_arrays(path)
        check_format(int(arrays["format_version"]))
        ensemble = Ensemble(int(arrays["n_features"]), **{name: arrays[name] for name in DTYPES})
        # The kernels check no bounds, so a bad index must stop here.
        if not (_sizes_agree(ensemble) and _forms_trees(ensemble) and _splits_are_known(ensemble)):
            raise ValueError("its arrays do not describe trees")
    except (KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read a tree model from {path}: {error}") from error
    return ensemble


def _sizes_agree(ensemble: Ensemble) -> bool:
    sizes = ensemble.tree_sizes
    counts = ensemble.category_counts
    shapes = dict.fromkeys(DTYPES, (sizes.sum(),)) | {
        "tree_sizes": (sizes.size,),
        "categories": (counts.sum(),),
    }
    return (
        all(getattr(ensemble, name).shape == shape for name, shape in shapes.items())
        and sizes.min() > 0
        and counts.min() >= 0
    )


def _forms_trees(ensemble: Ensemble) -> bool:
    """Whether every node but a root has just one parent, which comes earlier in the same tree."""
    parents = np.tile(ensemble.splits, 2)
    children = np.concatenate([ensemble.left[ensemble.splits], ensemble.right[ensemble.splits]])
    return (
        np.array_equal(np.sort(np.concatenate([ensemble.roots, children])), np.arange(len(ensemble.left)))
        and np.array_equal(ensemble.tree[children], ensemble.tree[parents])
        and bool((children > parents).all())
    )


def _splits_are_known(ensemble: Ensemble) -> bool:
    feature = ensemble.feature
    in_range = np.where(ensemble.left == LEAF, feature == LEAF, (feature >= 0) & (feature < ensemble.n_features))
    return bool(in_range.all() and np.isin(ensemble.rule, list(SplitRule)).all())
