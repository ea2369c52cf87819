"""Distance to, and density of, lines and points.

Shapes are rows of (x0, y0, x1, y1) in cells; a point is a segment of no length.
Kernels here index plainly and leave allocation to their callers, which keeps them quick to compile.
"""

import math

import numpy as np

from gossan.features.kernel import kernel
from gossan.features.neighbourhood import gaussian, gaussian_reach
from gossan.grid import Grid, Window

BLOCK = 8
CELLS = BLOCK * BLOCK
DENSITY_SIGMA = 5.0
DENSITY_REACH = gaussian_reach(DENSITY_SIGMA)
PIECES_PER_CELL = 4


def distance(segments: np.ndarray, window: Window, reach: float) -> np.ndarray:
    """Exact distance in cells from each cell's centre to the nearest segment, capped at `reach`."""
    segments = np.ascontiguousarray(segments, float)
    out = np.full((window.height + BLOCK, window.width + BLOCK), reach, np.float32)
    blocks, lists = nearby(segments, window, 1, reach)
    _distance(segments, blocks, lists, window.top, window.left, float(reach), lanes(3, np.float64), out)
    return out[: window.height, : window.width]


def stepped(distances: np.ndarray, step: float) -> np.ndarray:
    """Distances as buffer rings of width `step`, in the same unit. A ring's value is its farther edge."""
    return np.copysign(np.ceil(np.abs(distances) / step) * step, distances)


def density(segments: np.ndarray, window: Window) -> np.ndarray:
    """Length of line, or number of points, per cell: a Gaussian mean around each cell."""
    around = window.padded(DENSITY_REACH)
    amount = np.zeros(around.shape, np.float32)
    _add_by_cell(np.ascontiguousarray(segments, float), around.top, around.left, amount)
    return gaussian(amount, DENSITY_SIGMA)


def in_metres(cells: np.ndarray, grid: Grid) -> np.ndarray:
    return cells * np.float32(grid.cell)


def per_square_km(per_cell: np.ndarray, grid: Grid, dimension: int) -> np.ndarray:
    """A density of points, or of lines in kilometres."""
    return per_cell * np.float32((grid.cell / 1000) ** (dimension - 2))


def lanes(rows: int, dtype: type = np.float32) -> np.ndarray:
    """Rows of zeros, one for each cell of a block. They start on a cache line, so that no vector straddles two."""
    memory: np.ndarray = np.zeros((rows + 1) * CELLS, dtype)
    return memory[-memory.ctypes.data % 64 // memory.itemsize :][: rows * CELLS].reshape(rows, CELLS)


def nearby(segments: np.ndarray, window: Window, count: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Narrow a nearest-neighbour search down to a short list for each block of cells.

    Returns rows of (top, left, start, stop) for the blocks with anything in reach, and the indexes
    that `start:stop` slices. They include the `count` nearest segments of each cell, in the given order.
    """
    levels = (-(-max(window.shape) // BLOCK) - 1).bit_length()
    squares = np.empty((3 * levels + 1, 5), np.int64)
    stack = np.empty(len(segments) * (levels + 2) + 1, np.int32)
    stack[: len(segments)] = np.arange(len(segments))
    blocks = np.empty((-(-window.height // BLOCK) * -(-window.width // BLOCK), 4), np.int64)
    gaps = np.empty(len(segments))
    best = np.empty(count)
    lists = np.empty(0, np.int32)
    needed = len(blocks) * (64 + 8 * count)
    found = 0
    while needed > len(lists):  # twice only where shapes are unusually dense
        lists = np.empty(needed, np.int32)
        squares[0] = window.top, window.left, BLOCK << levels, 0, len(segments)
        found, needed = _nearby(
            segments, window.bottom, window.right, float(reach), squares, stack, gaps, best, blocks, lists
        )
    return blocks[:found], lists[:needed]


@kernel
def _nearby(
    segments: np.ndarray,
    bottom: int,
    right: int,
    reach: float,
    squares: np.ndarray,
    stack: np.ndarray,
    gaps: np.ndarray,
    best: np.ndarray,
    blocks: np.ndarray,
    lists: np.ndarray,
) -> tuple[int, int]:
    """Quarter the window depth first. Each square sifts its parent's candidates onto the top of `stack`."""
    waiting = 1
    found = 0
    listed = 0
    while waiting:
        waiting -= 1
        row = squares[waiting, 0]
        column = squares[waiting, 1]
        size = squares[waiting, 2]
        start = squares[waiting, 3]
        stop = squares[waiting, 4]
        for n in range(start, stop):
            x0 = segments[stack[n], 0]
            y0 = segments[stack[n], 1]
            run = segments[stack[n], 2] - x0
            rise = segments[stack[n], 3] - y0
            gaps[n - start] = _squared_gap(run, rise, column + size / 2 - x0, row + size / 2 - y0)
        # No cell is farther than `slack` from the centre, which bounds how much its distances can differ.
        slack = 0.7072 * (size - 1)
        limit = min(math.sqrt(_last_of_smallest(gaps, stop - start, best)) + slack, reach) + slack
        end = stop
        for n in range(start, stop):
            stack[end] = stack[n]
            end += gaps[n - start] <= limit * limit
        if end > stop and size > BLOCK:
            for quarter in range(3, -1, -1):
                top = row + quarter // 2 * (size // 2)
                left = column + quarter % 2 * (size // 2)
                if top < bottom and left < right:
                    squares[waiting, 0] = top
                    squares[waiting, 1] = left
                    squares[waiting, 2] = size // 2
                    squares[waiting, 3] = stop
                    squares[waiting, 4] = end
                    waiting += 1
        elif end > stop:
            blocks[found, 0] = row
            blocks[found, 1] = column
            blocks[found, 2] = listed
            for n in range(stop, end):
                if listed < len(lists):
                    lists[listed] = stack[n]
                listed += 1
            blocks[found, 3] = listed
            found += 1
    return found, listed


@kernel
def _last_of_smallest(values: np.ndarray, count: int, best: np.ndarray) -> float:
    """The `len(best)`-th smallest of the first `count` values, or infinity."""
    for rank in range(len(best)):
        best[rank] = math.inf
    for n in range(count):
        value = values[n]
        if value < best[-1]:
            for rank in range(len(best)):
                best[rank], value = min(best[rank], value), max(best[rank], value)
    return best[-1]


@kernel
def _squared_gap(run: float, rise: float, x: float, y: float) -> float:
    """From a point to a segment that starts at the origin."""
    along = min(max((x * run + y * rise) * (1 / (run * run + rise * rise + 1e-300)), 0.0), 1.0)
    across = x - along * run
    down = y - along * rise
    return across * across + down * down


@kernel
def _distance(
    segments: np.ndarray,
    blocks: np.ndarray,
    lists: np.ndarray,
    top: int,
    left: int,
    reach: float,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    nearest = scratch[0]
    x = scratch[1]
    y = scratch[2]
    for block in range(len(blocks)):
        row = blocks[block, 0]
        column = blocks[block, 1]
        for cell in range(CELLS):
            nearest[cell] = reach * reach
            x[cell] = column + cell % BLOCK + 0.5
            y[cell] = row + cell // BLOCK + 0.5
        for n in range(blocks[block, 2], blocks[block, 3]):
            x0 = segments[lists[n], 0]
            y0 = segments[lists[n], 1]
            run = segments[lists[n], 2] - x0
            rise = segments[lists[n], 3] - y0
            for cell in range(len(nearest)):
                nearest[cell] = min(nearest[cell], _squared_gap(run, rise, x[cell] - x0, y[cell] - y0))
        for cell in range(CELLS):
            out[row - top + cell // BLOCK, column - left + cell % BLOCK] = math.sqrt(nearest[cell])


@kernel
def _add_by_cell(segments: np.ndarray, top: int, left: int, amount: np.ndarray) -> None:
    bottom = top + amount.shape[0]
    right = left + amount.shape[1]
    for n in range(len(segments)):
        x0 = segments[n, 0]
        y0 = segments[n, 1]
        x1 = segments[n, 2]
        y1 = segments[n, 3]
        if max(x0, x1) < left or min(x0, x1) > right or max(y0, y1) < top or min(y0, y1) > bottom:
            continue
        length = math.hypot(x1 - x0, y1 - y0)
        pieces = int(length * PIECES_PER_CELL) + 1
        for piece in range(pieces):
            along = (piece + 0.5) / pieces
            row = math.floor(y0 + along * (y1 - y0))
            column = math.floor(x0 + along * (x1 - x0))
            if top <= row < bottom and left <= column < right:
                amount[row - top, column - left] += length / pieces if length else 1.0
