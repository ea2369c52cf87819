"""Trees of planes, read at points or down whole columns of blocks.

Every plane is crossed at most once by a vertical line, so a tree cuts a column into a few runs of blocks. Scoring
marks where each run starts and ends, and never visits the blocks between. Neighbouring columns meet much the same
nodes, so a patch of them goes down a tree together, in the processor's vector lanes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gossan.models.blocks.columns import PATCH, Columns
from gossan.models.blocks.growing import along
from gossan.models.trees.simd import inlined, kernel

UPRIGHT = 1e-12  # the least rise, so that a vertical plane cuts a column far above or below it


class Tree(NamedTuple):
    """A leaf adds an amount to one channel: a vote for a rock, or a grade."""

    planes: np.ndarray  # a split's normal and offset; a leaf keeps its amount where the offset would be
    child: np.ndarray  # a split's first child; a leaf's channel, negated

    def leaves(self, points: np.ndarray) -> np.ndarray:
        return _leaves(self.planes, self.child, points)

    def add_to(self, tallies: np.ndarray, points: np.ndarray, rows: np.ndarray) -> None:
        leaves = self.leaves(points[rows])
        tallies[rows, -self.child[leaves]] += self.planes[leaves, 4]


class Trees(NamedTuple):
    planes: np.ndarray
    child: np.ndarray
    starts: np.ndarray  # each tree's first node, and then the end
    origin: np.ndarray  # taken from every point, since float32 cannot hold a northing

    @classmethod
    def of(cls, trees: Sequence[Tree], origin: np.ndarray) -> Self:
        planes, child = (np.concatenate(parts) for parts in zip(*trees, strict=True))
        return cls(planes, child, np.cumsum([0, *(len(tree.child) for tree in trees)]), origin)

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def at(self, points: np.ndarray, channels: int) -> np.ndarray:
        """The trees' sums, with shape (points, channels)."""
        local, tallies = (points[:, :4] - self.origin).astype(np.float32), np.zeros((len(points), channels))
        for nodes in map(slice, self.starts[:-1], self.starts[1:]):
            Tree(self.planes[nodes], self.child[nodes]).add_to(tallies, local, np.arange(len(points)))
        return tallies

    def down(self, columns: Columns, channels: int, dtype: type) -> np.ndarray:
        """The trees' sums, with shape (columns, levels, channels)."""
        sums: np.ndarray = np.empty((len(columns.tops), columns.levels, channels), dtype)
        (x, y, ground), bottom = columns.tops.T, float(columns.bottom - self.origin[2])
        feet = np.array([x - self.origin[0], y - self.origin[1], ground - columns.bottom], np.float32)
        for patch in columns.patches():
            marks = np.zeros_like(sums, shape=(PATCH, columns.levels + 1, channels))
            _tally(self.planes, self.child, self.starts, feet.take(patch, 1), bottom, float(columns.step), marks)
            sums[patch] = marks[:, :-1]
        return sums


@kernel
def _leaves(planes: np.ndarray, child: np.ndarray, points: np.ndarray) -> np.ndarray:
    leaves = np.empty(len(points), np.int32)
    for row in range(len(points)):
        node = 0
        while child[node] > 0:
            node = child[node] + (along(points, row, planes[node]) >= planes[node, 4])
        leaves[row] = node
    return leaves


@kernel
def _tally(
    planes: np.ndarray,
    child: np.ndarray,
    starts: np.ndarray,
    feet: np.ndarray,
    bottom: float,
    step: float,
    marks: np.ndarray,
) -> None:
    """Fill `marks` for one patch. `feet` has rows of x, y and depth, at the lowest centre of each column."""
    levels = marks.shape[1] - 1
    # Runs that wait their turn never overlap, so there cannot be more of them than blocks.
    nodes, ends = np.empty(levels * PATCH + 1, np.int64), np.empty((levels * PATCH + 1, 2 * PATCH), np.float32)
    for tree in range(len(starts) - 1):
        nodes[0], top = starts[tree], 0
        ends[0, :PATCH], ends[0, PATCH:] = 0, levels
        while top >= 0:
            node = nodes[top]
            if child[node] <= 0:
                _mark(marks, -child[node], planes[node, 4], ends, top)
                top -= 1
                continue
            rising, below, above = _cut(planes, node, feet, bottom, step, ends, top)
            first = starts[tree] + child[node]
            nodes[top], nodes[top + 1] = first + 1 - rising, first + rising
            if not below:
                nodes[top] = nodes[top + 1]
                for at in range(2 * PATCH):
                    ends[top, at] = ends[top + 1, at]
            top += below and above
    for column in range(PATCH):
        for level in range(1, levels):
            for channel in range(marks.shape[2]):
                marks[column, level, channel] += marks[column, level - 1, channel]


@inlined
def _cut(
    planes: np.ndarray, node: int, feet: np.ndarray, bottom: float, step: float, ends: np.ndarray, top: int
) -> tuple[bool, bool, bool]:
    """Cut the runs at `top` with a plane: their lower parts stay, and their upper parts go to the next row.

    Returns whether the plane's normal points up, and whether any block lies below it and above it.
    """
    rise = (planes[node, 2] - planes[node, 3]) * step
    scale = -1 / (rise if abs(rise) > UPRIGHT else UPRIGHT)
    east, north = np.float32(planes[node, 0] * scale), np.float32(planes[node, 1] * scale)
    down, rest = np.float32(planes[node, 3] * scale), np.float32((planes[node, 2] * bottom - planes[node, 4]) * scale)
    below = above = 0
    for column in range(PATCH):
        low, high = ends[top, column], ends[top, PATCH + column]
        cut = np.ceil(east * feet[0, column] + north * feet[1, column] + down * feet[2, column] + rest)
        cut = low if cut < low else cut
        cut = high if cut > high else cut
        ends[top, PATCH + column], ends[top + 1, column], ends[top + 1, PATCH + column] = cut, cut, high
        below, above = below | (low < cut), above | (cut < high)
    return scale < 0, below > 0, above > 0


@inlined
def _mark(marks: np.ndarray, channel: int, amount: float, ends: np.ndarray, top: int) -> None:
    """Add a leaf's amount where each of its runs starts, and take it off again just above the run."""
    for column in range(PATCH):
        low, high = np.uint32(ends[top, column]), np.uint32(ends[top, PATCH + column])
        if low < high:
            marks[column, low, channel] += amount
            marks[column, high, channel] -= amount
