"""Vertical columns of blocks, the unit in which everything is scored, and their distance from drilling."""

from typing import NamedTuple

import numpy as np

from gossan.models.trees.simd import kernel

PATCH_ROWS, PATCH = 8, 64


class Columns(NamedTuple):
    tops: np.ndarray  # x, y and the ground's elevation, for each column
    bottom: float  # the elevation of the lowest centre
    step: float
    levels: int
    width: int  # columns in a row

    @property
    def elevations(self) -> np.ndarray:
        return self.bottom + self.step * np.arange(self.levels)

    def points(self) -> np.ndarray:
        """Each centre's x, y, z and depth, column by column from the bottom up."""
        x, y, ground = np.repeat(self.tops, self.levels, axis=0).T
        z = np.tile(self.elevations, len(self.tops))
        return np.column_stack([x, y, z, ground - z])

    def patches(self) -> np.ndarray:
        """Rows of PATCH columns that stand together. Some repeat, to fill the last."""
        row, across = np.divmod(np.arange(len(self.tops)), self.width)
        order = np.lexsort([across, row // PATCH_ROWS])
        return np.pad(order, (0, -len(order) % PATCH), "edge").reshape(-1, PATCH)

    def distances(self, samples: np.ndarray) -> np.ndarray:
        """From each centre to the nearest of some x, y, z, exactly, with shape (columns, levels)."""
        upwards = samples[np.argsort(samples[:, 2], kind="stable"), :3] - [0, 0, self.bottom]
        distances = np.empty((len(self.tops), self.levels), np.float32)
        for patch in self.patches():
            feet = self.tops[patch, :2]
            middle = feet.mean(axis=0)
            near = _contenders(upwards, *middle, np.linalg.norm(feet - middle, axis=1).max())
            distances[patch] = _distances(upwards[near], feet, float(self.step), self.levels)
        return distances


@kernel
def _hull(samples: np.ndarray, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
    """The samples that are nearest to some point of a vertical line, and each one's squared distance from its foot.

    They are those on the lower convex hull of that square against z. `samples` must be in order of z.
    """
    hull, squares, size = np.empty(len(samples), np.int64), np.empty(len(samples)), 0
    for at in range(len(samples)):
        z = samples[at, 2]
        squares[at] = (samples[at, 0] - x) ** 2 + (samples[at, 1] - y) ** 2 + z**2
        if size and z == samples[hull[size - 1], 2]:
            if squares[at] >= squares[hull[size - 1]]:
                continue
            size -= 1
        while size > 1:
            one, other = hull[size - 2], hull[size - 1]
            run, rise = samples[other, 2] - samples[one, 2], squares[other] - squares[one]
            if run * (squares[at] - squares[one]) > rise * (z - samples[one, 2]):
                break
            size -= 1
        hull[size], size = at, size + 1
    return hull[:size], squares


@kernel
def _contenders(samples: np.ndarray, x: float, y: float, radius: float) -> np.ndarray:
    """Which samples could be on the hull of a line within `radius` of this one.

    Moving the line lowers a sample towards the hull by no more than 2 * radius * its offset from the hull in plan.
    """
    (hull, squares), kept, edge = _hull(samples, x, y), np.ones(len(samples), np.bool_), 0
    for at in range(hull[0], hull[-1]):
        edge += at == hull[edge + 1]
        one, other = hull[edge], hull[edge + 1]
        share = (samples[at, 2] - samples[one, 2]) / (samples[other, 2] - samples[one, 2])
        east = samples[at, 0] - samples[one, 0] - share * (samples[other, 0] - samples[one, 0])
        north = samples[at, 1] - samples[one, 1] - share * (samples[other, 1] - samples[one, 1])
        above = squares[at] - squares[one] - share * (squares[other] - squares[one])
        kept[at] = above**2 <= 4 * radius**2 * (east**2 + north**2)
    return kept


@kernel
def _distances(samples: np.ndarray, feet: np.ndarray, step: float, levels: int) -> np.ndarray:
    distances = np.empty((len(feet), levels), np.float32)
    for column in range(len(feet)):
        hull, squares = _hull(samples, feet[column, 0], feet[column, 1])
        z, square, at = samples[hull, 2], squares[hull], 0
        for level in range(levels):
            height = level * step
            while at + 1 < len(hull) and square[at + 1] - square[at] <= 2 * height * (z[at + 1] - z[at]):
                at += 1
            distances[column, level] = np.sqrt(max(square[at] + height * (height - 2 * z[at]), 0))
    return distances
