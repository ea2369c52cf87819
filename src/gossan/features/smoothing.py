"""Gaussian means, at full resolution and on a coarser level."""

import math

import numpy as np

from gossan.features.kernel import kernel

COARSE = 4  # cells along the side of one cell of the coarser level


def gaussian_reach(sigma: float) -> int:
    return math.ceil(3 * sigma)


def gaussian(values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian mean of values without gaps. The result is smaller by the reach on every side."""
    reach = gaussian_reach(sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return _convolve(np.ascontiguousarray(values, np.float32), (taps[reach:] / taps.sum()).astype(np.float32))


@kernel
def _convolve(values: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Separable and symmetric: `taps` runs from the centre outwards."""
    reach = len(taps) - 1
    out = np.empty((values.shape[0] - 2 * reach, values.shape[1] - 2 * reach), np.float32)
    line = np.empty(values.shape[1], np.float32)
    for row in range(len(out)):
        _scale(values[row + reach], taps[0], line)
        for step in range(1, reach + 1):
            _add_pair(values[row + reach - step], values[row + reach + step], taps[step], line)
        _scale(line[reach:], taps[0], out[row])
        for step in range(1, reach + 1):
            _add_pair(line[reach - step :], line[reach + step :], taps[step], out[row])
    return out


@kernel
def _scale(values: np.ndarray, tap: float, out: np.ndarray) -> None:
    for n in range(len(out)):
        out[n] = values[n] * tap


@kernel
def _add_pair(before: np.ndarray, after: np.ndarray, tap: float, out: np.ndarray) -> None:
    for n in range(len(out)):
        out[n] += (before[n] + after[n]) * tap


@kernel
def coarsen(values: np.ndarray) -> np.ndarray:
    """Sums over blocks of cells. Windows must start on a block's corner."""
    out = np.zeros((values.shape[0] // COARSE, values.shape[1] // COARSE), np.float32)
    for row in range(len(out) * COARSE):
        for column in range(out.shape[1]):
            for step in range(COARSE):
                out[row // COARSE, column] += values[row, column * COARSE + step]
    return out


@kernel
def refine(coarse: np.ndarray) -> np.ndarray:
    """Bilinear interpolation back to cells. The result is smaller by one block on every side."""
    out = np.empty(((coarse.shape[0] - 2) * COARSE, (coarse.shape[1] - 2) * COARSE), np.float32)
    line = np.empty(coarse.shape[1], np.float32)
    for row in range(len(out)):
        above, down = _between_blocks(row)
        for column in range(len(line)):
            line[column] = coarse[above, column] + down * (coarse[above + 1, column] - coarse[above, column])
        for column in range(out.shape[1]):
            before, across = _between_blocks(column)
            out[row, column] = line[before] + across * (line[before + 1] - line[before])
    return out


@kernel
def _between_blocks(cell: int) -> tuple[int, np.float32]:
    """The block whose centre comes last before a cell's, and how far on the cell is towards the next."""
    shifted = cell + COARSE // 2
    return shifted // COARSE, np.float32((shifted % COARSE + 0.5) / COARSE)
