"""Slope and roughness, from the nine cells around each cell of an elevation grid in metres.

The nine are `step` cells apart. Results are smaller by `step` on every side, and are gaps where any of the nine is.
"""

import numpy as np


def slope(elevation: np.ndarray, cell: float, step: int = 1) -> np.ndarray:
    """Degrees from the horizontal, by Horn's weighted differences over cells of `cell` metres."""
    rises = _rises(elevation, step)
    across = sum(rise * (x * (2 - abs(y))) for (y, x), rise in rises.items())
    down = sum(rise * (y * (2 - abs(x))) for (y, x), rise in rises.items())
    return np.degrees(np.arctan(np.hypot(across, down) / np.float32(8 * cell * step)))


def roughness(elevation: np.ndarray, step: int = 1) -> np.ndarray:
    """The root-mean-square departure from the best plane, in metres. An even slope has none, however steep."""
    rises = _rises(elevation, step)
    level = sum(rises.values()) / 9
    across = sum(rise * x for (_, x), rise in rises.items()) / 6
    down = sum(rise * y for (y, _), rise in rises.items()) / 6
    return np.sqrt(sum((rise - level - across * x - down * y) ** 2 for (y, x), rise in rises.items()) / 9)


def _rises(elevation: np.ndarray, step: int) -> dict[tuple[int, int], np.ndarray]:
    """Each neighbour's height above the cell, by its offset in rows and columns."""
    around = np.lib.stride_tricks.sliding_window_view(elevation.astype(np.float32), (2 * step + 1,) * 2)
    around = around[..., ::step, ::step]
    return {(y, x): around[..., y + 1, x + 1] - around[..., 1, 1] for y in (-1, 0, 1) for x in (-1, 0, 1)}
