"""Statistics of a layer around each cell, at three scales.

Values are first replaced by their ranks, so that a few extreme cells do not swamp their neighbours.
Gaps carry no weight, and a mean that rests on too little is itself a gap.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from gossan.features.kernel import kernel
from gossan.grid import Window

FINE = 1.2  # Gaussian sigmas, in cells
NEAR = 3.0
WIDE = 10.0
LEAST_WEIGHT = 0.05
LEVELS = np.array([0, 0.002, 0.008, *np.linspace(1 / 32, 31 / 32, 16), 0.992, 0.998, 1])

Mean = Callable[[np.ndarray, Window], np.ndarray]
Ranks = tuple[tuple[float, float], ...]  # values and their ranks, both rising

COARSE = 4  # cells along the side of one cell of the coarser level


def fit_ranks(sample: np.ndarray, levels: np.ndarray = LEVELS) -> Ranks:
    """Tied values share their middle rank."""
    ordered = np.sort(sample[~np.isnan(sample)])
    values = np.unique(np.quantile(ordered, levels, method="nearest")) if len(ordered) else ordered
    ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(ordered) or 1)
    return tuple(zip(values.tolist(), ranks.tolist(), strict=True))


def ranked(values: np.ndarray, ranks: Ranks) -> np.ndarray:
    knots, levels = np.array(ranks).T
    slopes = np.minimum(np.diff(levels) / np.diff(knots), np.finfo(np.float32).max)
    return _piecewise_linear(values, knots.astype(np.float32), slopes.astype(np.float32), np.float32(levels[0]))


@kernel
def _piecewise_linear(values: np.ndarray, knots: np.ndarray, slopes: np.ndarray, first: float) -> np.ndarray:
    """A sum of ramps, which vectorises where a search would not."""
    out = np.empty(values.shape, np.float32)
    for row in range(len(values)):
        given = values[row]
        total = out[row]
        for n in range(len(total)):
            total[n] = first + given[n] * np.float32(0)  # a gap stays a gap
        for k, slope in enumerate(slopes):
            low = knots[k]
            high = knots[k + 1]
            for n in range(len(total)):
                value = given[n] if given[n] > low else low
                total[n] += ((value if value < high else high) - low) * slope
    return out


def surroundings(window: Window) -> Window:
    """All that the statistics of a window read. It starts and ends on the coarse level's blocks."""
    top = window.top - window.top % COARSE
    left = window.left - window.left % COARSE
    height, width = (-(-side // COARSE) * COARSE for side in (window.bottom - top, window.right - left))
    return Window(top, left, height, width).padded(REACH)


class Neighbourhood:
    """A window's statistics, from values that cover its `surroundings`. Shared terms are made once."""

    def __init__(self, values: np.ndarray, window: Window) -> None:
        self._values = values
        self._window = window
        self._gappy = bool(np.isnan(values.min()))
        self._filled = np.fmax(values, 0) if self._gappy else values

    @cached_property
    def value(self) -> np.ndarray:
        return self._values[self._window.within(surroundings(self._window))]

    @property
    def fine(self) -> np.ndarray:
        return _fine_mean(self._filled, self._window) / self._weight(_fine_mean)

    @cached_property
    def near(self) -> np.ndarray:
        return _near_mean(self._filled, self._window) / self._near_weight

    @cached_property
    def wide(self) -> np.ndarray:
        return _wide_mean(self._filled, self._window) / self._wide_weight

    @property
    def band(self) -> np.ndarray:
        return self.near - self.wide

    @property
    def residual(self) -> np.ndarray:
        return self.value - self.near

    @property
    def contrast(self) -> np.ndarray:
        return self.value - self.wide

    @property
    def deviation(self) -> np.ndarray:
        return _deviation(_near_mean(self._squares, self._window) / self._near_weight, self.near)

    @property
    def wide_deviation(self) -> np.ndarray:
        return _deviation(_wide_mean(self._squares, self._window) / self._wide_weight, self.wide)

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.square(self._filled)

    @cached_property
    def _near_weight(self) -> np.ndarray:
        return self._weight(_near_mean)

    @cached_property
    def _wide_weight(self) -> np.ndarray:
        return self._weight(_wide_mean)

    def _weight(self, mean: Mean) -> np.ndarray:
        if not self._gappy:
            return _full_weight(mean)
        weight = mean((~np.isnan(self._values)).astype(np.float32), self._window)
        return np.where(weight < LEAST_WEIGHT, np.float32(np.nan), weight)


def _mean(sigma: float, values: np.ndarray, window: Window) -> np.ndarray:
    return gaussian(values[window.padded(gaussian_reach(sigma)).within(surroundings(window))], sigma)


_fine_mean = partial(_mean, FINE)
_near_mean = partial(_mean, NEAR)


def _wide_mean(values: np.ndarray, window: Window) -> np.ndarray:
    smooth = refine(gaussian(coarsen(values), WIDE / COARSE) / np.float32(COARSE**2))
    return smooth[window.within(surroundings(window).padded(-REACH))]


@cache
def _full_weight(mean: Mean) -> np.ndarray:
    """One, but for rounding. It must round as it would in a window that had a gap somewhere else."""
    cell = Window(0, 0, 1, 1)
    return mean(np.ones(surroundings(cell).shape, np.float32), cell)


@kernel
def _deviation(mean_square: np.ndarray, mean: np.ndarray) -> np.ndarray:
    for row in range(len(mean)):
        for n in range(mean.shape[1]):
            variance = mean_square[row, n] - mean[row, n] * mean[row, n]
            mean_square[row, n] = np.sqrt(np.float32(0) if variance < 0 else variance)
    return mean_square


def gaussian_reach(sigma: float) -> int:
    return math.ceil(3 * sigma)


REACH = COARSE * (gaussian_reach(WIDE / COARSE) + 1)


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
