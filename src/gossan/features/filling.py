"""Fill a grid's gaps smoothly, for filters that cannot take them."""

import math

import numpy as np

from gossan.features.kernel import kernel

TENSION = 0.1  # 0 would be minimum curvature, which overshoots far from the data; 1 would leave a kink at its edge
FEWEST_SWEEPS, MOST_SWEEPS = 8, 64


def fill(values: np.ndarray, sweeps: int = FEWEST_SWEEPS) -> None:
    """Replace the NaNs of a float32 grid, in place, by a spline in tension that wraps round its edges.

    The gaps are filled at half the resolution first, and that surface is relaxed against the data.
    """
    gaps = np.isnan(values)
    if gaps.all() or not gaps.any():
        values[gaps] = 0
        return
    height, width = values.shape
    coarse = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    _halve(values, coarse)
    fill(coarse, min(2 * sweeps, MOST_SWEEPS))
    runs = np.flatnonzero(np.diff(gaps, axis=1, prepend=False, append=False)).reshape(-1, 2)
    rows, columns = np.arange(-2, height + 2) % height, np.arange(-2, width + 2) % width
    _relax(coarse, runs, rows, columns, sweeps, values)


@kernel
def _halve(values: np.ndarray, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            total, count = 0.0, 0
            for corner in range(4):
                down, across = 2 * row + corner // 2, 2 * column + corner % 2
                if down < values.shape[0] and across < values.shape[1] and not math.isnan(values[down, across]):
                    total, count = total + values[down, across], count + 1
            out[row, column] = total / count


@kernel
def _relax(
    coarse: np.ndarray, runs: np.ndarray, rows: np.ndarray, columns: np.ndarray, sweeps: int, values: np.ndarray
) -> None:
    """Interpolate `coarse` into the runs of gaps, then sweep them. `rows` and `columns` wrap indexes from -2."""
    stiff, taut = 1 - TENSION, TENSION
    centre = 20 * stiff + 4 * taut
    for sweep in range(-1, sweeps):
        for run in range(len(runs)):
            row, first = divmod(runs[run, 0], values.shape[1] + 1)
            above, here, below = values[rows[row + 1]], values[row], values[rows[row + 3]]
            far_above, far_below = values[rows[row]], values[rows[row + 4]]
            own, other = coarse[row // 2], coarse[rows[row + 1 + 2 * (row % 2)] // 2]
            for n in range(first, first + runs[run, 1] - runs[run, 0]):
                west, east = columns[n + 1], columns[n + 3]
                if sweep < 0:
                    beside = (east if n % 2 else west) // 2
                    here[n] = (9 * own[n // 2] + 3 * (own[beside] + other[n // 2]) + other[beside]) / 16
                    continue
                sides = above[n] + below[n] + here[east] + here[west]
                corners = above[west] + above[east] + below[west] + below[east]
                beyond = far_above[n] + far_below[n] + here[columns[n + 4]] + here[columns[n]]
                here[n] = (8 * stiff + taut) / centre * sides - stiff / centre * (2 * corners + beyond)
