"""Slope and roughness, from the nine cells around each cell of an elevation grid in metres.

Results are smaller by `REACH` on every side, and are gaps where any of the nine is.
"""

import numpy as np

REACH = 1


def slope(elevation: np.ndarray, cell: float) -> np.ndarray:
    """Degrees from the horizontal, by Horn's weighted differences over cells of `cell` metres."""
    rises = _rises(elevation)
    across = sum(rise * (x * (2 - abs(y))) for (y, x), rise in rises.items())
    down = sum(rise * (y * (2 - abs(x))) for (y, x), rise in rises.items())
    return np.degrees(np.arctan(np.hypot(across, down) / np.float32(8 * cell)))


def roughness(elevation: np.ndarray) -> np.ndarray:
    """The root-mean-square departure from the best plane, in metres. An even slope has none, however steep."""
    rises = _rises(elevation)
    level = sum(rises.values()) / 9
    across = sum(rise * x for (_, x), rise in rises.items()) / 6
    down = sum(rise * y for (y, _), rise in rises.items()) / 6
    return np.sqrt(sum((rise - level - across * x - down * y) ** 2 for (y, x), rise in rises.items()) / 9)


def _rises(elevation: np.ndarray) -> dict[tuple[int, int], np.ndarray]:
    """Each neighbour's height above the cell, by its offset in rows and columns."""
    around = np.lib.stride_tricks.sliding_window_view(elevation.astype(np.float32), (3, 3))
    return {(y, x): around[..., y + 1, x + 1] - around[..., 1, 1] for y in (-1, 0, 1) for x in (-1, 0, 1)}
