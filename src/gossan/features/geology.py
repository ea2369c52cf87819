"""Geological units on the grid, the contacts between them, and their variety."""

import math

import numpy as np

from gossan.features.kernel import kernel
from gossan.features.proximity import distance
from gossan.features.smoothing import gaussian, gaussian_reach
from gossan.grid import Window

DIVERSITY_SIGMA = 5.0
DIVERSITY_REACH = gaussian_reach(DIVERSITY_SIGMA)


def paint(segments: np.ndarray, starts: np.ndarray, codes: np.ndarray, window: Window) -> np.ndarray:
    """The code of the polygon over each cell's centre, or NaN. Later polygons cover earlier ones.

    Polygon `n` is bounded, holes and all, by `segments[starts[n]:starts[n + 1]]`.
    """
    out = np.full(window.shape, np.nan, np.float32)
    flips = np.zeros((window.height, window.width + 1), bool)  # where a row passes into or out of the polygon
    _paint(segments, starts, codes.astype(np.float32), window.top, window.left, flips, out)
    return out


@kernel
def _paint(
    segments: np.ndarray, starts: np.ndarray, codes: np.ndarray, top: int, left: int, flips: np.ndarray, out: np.ndarray
) -> None:
    height, width = out.shape
    for polygon in range(len(codes)):
        first_row, last_row, first_column, last_column = height, -1, width, -1
        for n in range(starts[polygon], starts[polygon + 1]):
            x0, y0, x1, y1 = segments[n, 0], segments[n, 1], segments[n, 2], segments[n, 3]
            if y1 < y0:  # neighbours run along a shared edge in opposite senses, and must agree on it
                x0, y0, x1, y1 = x1, y1, x0, y0
            for row in range(max(math.ceil(y0 - 0.5) - top, 0), min(math.ceil(y1 - 0.5) - top, height)):
                crossing = x0 + (row + top + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                column = min(max(math.ceil(crossing - 0.5) - left, 0), width)
                flips[row, column] = not flips[row, column]
                first_row, last_row = min(first_row, row), max(last_row, row)
                first_column, last_column = min(first_column, column), max(last_column, column)
        for row in range(first_row, last_row + 1):
            inside = False
            for column in range(first_column, last_column + 1):
                inside ^= flips[row, column]
                flips[row, column] = False
                if inside:
                    out[row, column] = codes[polygon]


def contacts(units: np.ndarray, window: Window) -> np.ndarray:
    """The cell edges between unlike units, as segments. The edge of the mapping is no contact."""
    row, column = np.nonzero(np.abs(np.diff(units, axis=1)) > 0)
    upright = np.column_stack([column + 1, row, column + 1, row + 1])
    row, column = np.nonzero(np.abs(np.diff(units, axis=0)) > 0)
    level = np.column_stack([column, row + 1, column + 1, row + 1])
    return np.concatenate([upright, level]) + np.array([window.left, window.top] * 2, float)


def signed_distance(segments: np.ndarray, starts: np.ndarray, window: Window, reach: float) -> np.ndarray:
    """Exact distance in cells to the edge of polygons, negative inside them and capped at `reach`.

    Polygons are given as for `paint`. Every edge counts, so dissolve those that touch first.
    """
    to_edge = distance(segments, window, reach)
    return np.where(np.isnan(paint(segments, starts, np.ones(len(starts) - 1), window)), to_edge, -to_edge)


def diversity(units: np.ndarray) -> np.ndarray:
    """The effective number of units around each cell. The result is smaller by `DIVERSITY_REACH` on every side.

    This is the inverse Simpson index `1 / Σp²`, where `p` is a unit's Gaussian-weighted share of the
    mapped ground: 1 within a unit, and 2 on a straight contact. Unmapped cells stay gaps.
    """
    from scipy.ndimage import find_objects

    whole = Window(0, 0, *units.shape)
    inner, mapped = whole.padded(-DIVERSITY_REACH), ~np.isnan(units)
    numbers = np.searchsorted(np.unique(units[mapped]), units) + 1
    total, squares = np.zeros((2, *inner.shape), np.float32)
    for number, (rows, columns) in enumerate(find_objects(numbers * mapped), 1):
        extent = Window(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)
        reached = extent.padded(DIVERSITY_REACH).overlap(inner)
        share = gaussian(numbers[reached.padded(DIVERSITY_REACH).within(whole)] == number, DIVERSITY_SIGMA)
        total[reached.within(inner)] += share
        squares[reached.within(inner)] += share * share
    return total * total / np.where(mapped[inner.within(whole)], squares, np.float32(np.nan))
