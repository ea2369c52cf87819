"""Geological units on the grid, and the contacts between them."""

import numpy as np

from gossan.features.kernel import kernel
from gossan.grid import Window


def paint(segments: np.ndarray, starts: np.ndarray, codes: np.ndarray, window: Window) -> np.ndarray:
    """The code of the polygon over each cell's centre, or NaN. Later polygons cover earlier ones.

    Polygon `n` is bounded, holes and all, by `segments[starts[n]:starts[n + 1]]`.
    """
    return _paint(segments, starts, codes.astype(np.float32), *window)


@kernel
def _paint(
    segments: np.ndarray, starts: np.ndarray, codes: np.ndarray, top: int, left: int, height: int, width: int
) -> np.ndarray:
    out = np.full((height, width), np.nan, np.float32)
    flips = np.zeros((height, width + 1), np.bool_)  # where a row passes into or out of the polygon
    for polygon, code in enumerate(codes):
        first_row, last_row, first_column, last_column = height, -1, width, -1
        for x0, y0, x1, y1 in segments[starts[polygon] : starts[polygon + 1]]:
            if y1 < y0:  # neighbours run along a shared edge in opposite senses, and must agree on it
                x0, y0, x1, y1 = x1, y1, x0, y0
            for row in range(max(int(np.ceil(y0 - 0.5)) - top, 0), min(int(np.ceil(y1 - 0.5)) - top, height)):
                crossing = x0 + (row + top + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                column = min(max(int(np.ceil(crossing - 0.5)) - left, 0), width)
                flips[row, column] = not flips[row, column]
                first_row, last_row = min(first_row, row), max(last_row, row)
                first_column, last_column = min(first_column, column), max(last_column, column)
        for row in range(first_row, last_row + 1):
            inside = False
            for column in range(first_column, last_column + 1):
                inside ^= flips[row, column]
                flips[row, column] = False
                if inside:
                    out[row, column] = code
    return out


def contacts(units: np.ndarray, window: Window) -> np.ndarray:
    """The cell edges between unlike units, as segments. The edge of the mapping is no contact."""
    row, column = np.nonzero(np.abs(np.diff(units, axis=1)) > 0)
    upright = np.column_stack([column + 1, row, column + 1, row + 1])
    row, column = np.nonzero(np.abs(np.diff(units, axis=0)) > 0)
    level = np.column_stack([column, row + 1, column + 1, row + 1])
    return np.concatenate([upright, level]) + np.array([window.left, window.top] * 2, float)
