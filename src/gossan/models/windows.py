"""Square windows around cells, and batches of them.

An array of cells is (rows, inputs) at reach 0, and otherwise (rows, inputs, side, side), where the side
is twice the reach plus one. A tile is (inputs, height, width), padded on every side by the reach.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def patches_at(tile: np.ndarray, rows: np.ndarray, columns: np.ndarray, reach: int) -> np.ndarray:
    """The windows around some cells of a padded tile. Rows and columns count from inside the padding."""
    side = 2 * reach + 1
    windows = np.moveaxis(sliding_window_view(tile, (side, side), axis=(1, 2)), 0, 2)[rows, columns]
    return np.ascontiguousarray(windows if reach else windows[:, :, 0, 0])


def reach_of(X: np.ndarray) -> int:
    if X.ndim == 2:
        return 0
    if X.ndim != 4 or X.shape[2] != X.shape[3] or X.shape[2] % 2 == 0:
        raise ValueError(f"X must be (rows, inputs) or (rows, inputs, side, side) with an odd side, not {X.shape}")
    return X.shape[2] // 2


def cropped(X: np.ndarray, reach: int) -> np.ndarray:
    """The middle of each window."""
    given = reach_of(X)
    if given < reach:
        raise ValueError(f"The model reads {reach} cells around each cell, but X holds only {given}")
    if X.ndim == 2:
        return X
    middle = slice(given - reach, given + reach + 1) if reach else given
    return X[:, :, middle, middle]


def by_input(values: np.ndarray, X: np.ndarray) -> np.ndarray:
    """One value for each input, shaped to broadcast over an array of cells."""
    return values.reshape(-1, *[1] * (X.ndim - 2))


def over_window(X: np.ndarray) -> tuple[int, ...]:
    return tuple(range(2, X.ndim))


def window_counts(mask: np.ndarray, reach: int) -> np.ndarray:
    """How many cells are set in the window around each cell of one padded layer."""
    side = 2 * reach + 1
    totals = np.pad(mask.cumsum(0, dtype=np.int32).cumsum(1, dtype=np.int32), (1, 0))
    return totals[side:, side:] - totals[:-side, side:] - totals[side:, :-side] + totals[:-side, :-side]


def in_batches(work: Callable[[np.ndarray], np.ndarray], X: np.ndarray, size: int) -> np.ndarray:
    """Work through batches of exactly one size, since matrix libraries round differently for each shape."""
    results = []
    for start in range(0, max(len(X), 1), size):
        part = X[start : start + size]
        batch = np.zeros((size, *X.shape[1:]), X.dtype)
        batch[: len(part)] = part
        results.append(work(batch)[: len(part)])
    return np.concatenate(results)
