"""Grid samples that were taken because of what was already known, without letting them give it away."""

import numpy as np

from gossan.features.idw import NEIGHBOURS
from gossan.features.kernel import kernel
from gossan.features.proximity import BLOCK, nearby
from gossan.grid import Window

MOST_WITHIN = 25  # squares of half the exclusion's side that a circle of that radius can touch


def declustered(positions: np.ndarray, values: np.ndarray, exclusion: float) -> tuple[np.ndarray, np.ndarray]:
    """Means over squares, so that a drilled-out deposit counts as a few samples and not as thousands."""
    square = np.unique(np.floor(positions / (exclusion / 2)), axis=0, return_inverse=True)[1].ravel()

    def means(columns: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.column_stack(
                [np.bincount(square, np.nan_to_num(each)) / np.bincount(square, ~np.isnan(each)) for each in columns.T]
            )

    return means(positions), means(values).astype(np.float32)


def surrounding(
    positions: np.ndarray, values: np.ndarray, window: Window, exclusion: float, radius: float
) -> np.ndarray:
    """Inverse-distance means, as (variables, rows, columns), of the 12 nearest samples beyond `exclusion`."""
    out = np.full((values.shape[1], window.height + BLOCK, window.width + BLOCK), np.nan, np.float32)
    blocks, lists = nearby(np.tile(positions, 2), window, NEIGHBOURS + 1 + MOST_WITHIN, radius)
    _surrounding(
        positions, np.ascontiguousarray(values), blocks, lists, window.top, window.left, exclusion, radius, out
    )
    return out[:, : window.height, : window.width]


@kernel
def _surrounding(
    positions: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    lists: np.ndarray,
    top: int,
    left: int,
    exclusion: float,
    radius: float,
    out: np.ndarray,
) -> None:
    gaps, nearest = np.empty(len(positions)), np.empty(NEIGHBOURS + 1)
    totals, weights = np.empty(values.shape[1]), np.empty(values.shape[1])
    for row, column, start, stop in blocks:
        for cell in range(BLOCK * BLOCK):
            down, across = row + cell // BLOCK, column + cell % BLOCK
            nearest.fill(radius)
            for sample in lists[start:stop]:
                gap = gaps[sample] = np.sqrt(
                    (positions[sample, 0] - across - 0.5) ** 2 + (positions[sample, 1] - down - 0.5) ** 2
                )
                if exclusion < gap < nearest[-1]:
                    for rank in range(len(nearest)):
                        nearest[rank], gap = min(nearest[rank], gap), max(nearest[rank], gap)
            totals.fill(0)
            weights.fill(0)
            for sample in lists[start:stop]:
                if exclusion < gaps[sample] < nearest[-1]:
                    # Weights fade at both edges of the ring, so the surface has no steps.
                    weight = (1 / gaps[sample] - 1 / nearest[-1]) ** 2 * min(gaps[sample] / exclusion - 1, 1)
                    for variable in range(len(totals)):
                        known = not np.isnan(values[sample, variable])
                        totals[variable] += weight * values[sample, variable] if known else 0
                        weights[variable] += weight if known else 0
            for variable in range(len(totals)):
                out[variable, down - top, across - left] = totals[variable] / weights[variable]
