"""Distance to, and density of, lines and points.

Shapes are rows of (x0, y0, x1, y1) in cells; a point is a segment of no length.
"""

import numpy as np

from gossan.features.kernel import kernel
from gossan.features.smoothing import gaussian, gaussian_reach
from gossan.grid import Window

BLOCK = 8
DENSITY_SIGMA = 5.0
DENSITY_REACH = gaussian_reach(DENSITY_SIGMA)
PIECES_PER_CELL = 4


def distance(segments: np.ndarray, window: Window, reach: float) -> np.ndarray:
    """Exact distance in cells from each cell's centre to the nearest segment, capped at `reach`."""
    return _distance(segments, *nearby(segments, window, 1, reach), *window, reach)


def density(segments: np.ndarray, window: Window) -> np.ndarray:
    """Length of line, or number of points, per cell: a Gaussian mean around each cell."""
    return gaussian(_amount_by_cell(segments, *window.padded(DENSITY_REACH)), DENSITY_SIGMA)


def nearby(segments: np.ndarray, window: Window, count: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Narrow a nearest-neighbour search down to a short list for each block of cells.

    Returns rows of (top, left, start, stop) for the blocks with anything in reach, and the indexes
    that `start:stop` slices. They include the `count` nearest segments of each cell, in the given order.
    """
    return _nearby(segments, *window, count, float(reach))


@kernel
def _nearby(
    segments: np.ndarray, top: int, left: int, height: int, width: int, count: int, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    size = BLOCK
    while size < max(height, width):
        size *= 2
    blocks = np.empty((-(-height // BLOCK) * -(-width // BLOCK), 4), np.int64)
    lists, found, listed = np.empty(1024, np.int32), 0, 0
    gaps, best = np.empty(len(segments)), np.empty(count)
    squares = [(top, left, size, np.arange(len(segments)).astype(np.int32))]
    while squares:
        row, column, size, candidates = squares.pop()
        best[:] = np.inf
        for n, index in enumerate(candidates):
            gaps[n] = _squared_gap(segments, index, column + size / 2, row + size / 2)
            _keep_smallest(best, gaps[n])
        # No cell is farther than `slack` from the centre, which bounds how much its distances can differ.
        slack = 0.7072 * (size - 1)
        limit = min(np.sqrt(best[-1]) + slack, reach) + slack
        candidates = candidates[gaps[: len(candidates)] <= limit * limit]
        if not len(candidates):
            continue
        if size > BLOCK:
            size //= 2
            for down, across in ((size, size), (size, 0), (0, size), (0, 0)):
                if row + down < top + height and column + across < left + width:
                    squares.append((row + down, column + across, size, candidates))
            continue
        while listed + len(candidates) > len(lists):
            lists = np.concatenate((lists, lists))
        for n, index in enumerate(candidates):
            lists[listed + n] = index
        blocks[found] = row, column, listed, listed + len(candidates)
        found, listed = found + 1, listed + len(candidates)
    return blocks[:found], lists[:listed]


@kernel
def _keep_smallest(best: np.ndarray, value: float) -> None:
    if value < best[-1]:
        for n in range(len(best)):
            best[n], value = min(best[n], value), max(best[n], value)


@kernel
def _squared_gap(segments: np.ndarray, index: int, x: float, y: float) -> float:
    x0, y0 = segments[index, 0], segments[index, 1]
    return _squared_gap_from_origin(segments[index, 2] - x0, segments[index, 3] - y0, x - x0, y - y0)


@kernel
def _squared_gap_from_origin(run: float, rise: float, x: float, y: float) -> float:
    along = min(max((x * run + y * rise) * (1 / (run * run + rise * rise + 1e-300)), 0.0), 1.0)
    return (x - along * run) ** 2 + (y - along * rise) ** 2


@kernel
def _distance(
    segments: np.ndarray,
    blocks: np.ndarray,
    lists: np.ndarray,
    top: int,
    left: int,
    height: int,
    width: int,
    reach: float,
) -> np.ndarray:
    out = np.full((height + BLOCK, width + BLOCK), reach, np.float32)
    nearest, x, y = np.empty(BLOCK * BLOCK), np.empty(BLOCK * BLOCK), np.empty(BLOCK * BLOCK)
    for row, column, start, stop in blocks:
        for n in range(len(nearest)):
            nearest[n], x[n], y[n] = reach * reach, column + n % BLOCK + 0.5, row + n // BLOCK + 0.5
        for index in lists[start:stop]:
            x0, y0 = segments[index, 0], segments[index, 1]
            run, rise = segments[index, 2] - x0, segments[index, 3] - y0
            for n in range(len(nearest)):
                nearest[n] = min(nearest[n], _squared_gap_from_origin(run, rise, x[n] - x0, y[n] - y0))
        for n in range(len(nearest)):
            out[row - top + n // BLOCK, column - left + n % BLOCK] = np.sqrt(nearest[n])
    return out[:height, :width]


@kernel
def _amount_by_cell(segments: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    amount = np.zeros((height, width), np.float32)
    for x0, y0, x1, y1 in segments:
        if max(x0, x1) < left or min(x0, x1) > left + width or max(y0, y1) < top or min(y0, y1) > top + height:
            continue
        length = np.hypot(x1 - x0, y1 - y0)
        pieces = int(length * PIECES_PER_CELL) + 1
        for piece in range(pieces):
            along = (piece + 0.5) / pieces
            row, column = int(np.floor(y0 + along * (y1 - y0))), int(np.floor(x0 + along * (x1 - x0)))
            if top <= row < top + height and left <= column < left + width:
                amount[row - top, column - left] += length / pieces if length else 1.0
    return amount
