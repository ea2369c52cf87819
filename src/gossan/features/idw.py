"""Inverse-distance gridding of many variables at once."""

import numpy as np

from gossan.features.kernel import kernel
from gossan.features.proximity import BLOCK, nearby
from gossan.grid import Window

NEIGHBOURS = 12


def idw(positions: np.ndarray, values: np.ndarray, window: Window, radius: float) -> np.ndarray:
    """Grid `values` (samples, variables) from `positions` (samples, 2) into (variables, rows, columns).

    Each variable uses the 12 nearest samples that have it, within `radius` cells; a cell with none is
    NaN. Weights are Franke and Little's `(1/d - 1/R)²`, where `R` is the distance to the 13th sample or
    the radius. They fall to zero as a sample leaves the neighbourhood, so the surface has no steps.
    """
    out = np.full((values.shape[1], window.height + BLOCK, window.width + BLOCK), np.nan, np.float32)
    present = ~np.isnan(values.T)
    sharing_samples: dict[bytes, list[int]] = {}
    for variable, has in enumerate(present):
        sharing_samples.setdefault(has.tobytes(), []).append(variable)
    for variables in sharing_samples.values():
        has = present[variables[0]]
        points = np.tile(positions[has].astype(float), 2)
        own = np.ascontiguousarray(values[has][:, variables], np.float32)
        blocks, lists = nearby(points, window, NEIGHBOURS + 1, radius)
        _idw(points, own, blocks, lists, window.top, window.left, radius, np.array(variables), out)
    return out[:, : window.height, : window.width]


def sample_spacing(positions: np.ndarray) -> float:
    """A radius within which nine samples in ten have a full neighbourhood."""
    from scipy.spatial import KDTree

    probes = positions[:: len(positions) // 20_000 + 1]
    farthest = KDTree(positions).query(probes, [min(NEIGHBOURS + 1, len(positions))])[0]
    return float(np.quantile(farthest, 0.9))


@kernel
def _idw(
    points: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    lists: np.ndarray,
    top: int,
    left: int,
    radius: float,
    variables: np.ndarray,
    out: np.ndarray,
) -> None:
    cells = BLOCK * BLOCK
    total, sums = np.empty(cells, np.float32), np.empty((len(variables), cells), np.float32)
    for row, column, start, stop in blocks:
        samples = lists[start:stop]
        weights = _weights(points, samples, row, column, radius)
        total[:], sums[:] = 0, 0
        for n, sample in enumerate(samples):
            for cell in range(cells):
                total[cell] += weights[n, cell]
            for variable in range(len(variables)):
                value = values[sample, variable]
                for cell in range(cells):
                    sums[variable, cell] += weights[n, cell] * value
        for variable, plane in enumerate(variables):
            for cell in range(cells):
                mean = sums[variable, cell] / total[cell]
                out[plane, row - top + cell // BLOCK, column - left + cell % BLOCK] = mean


@kernel
def _weights(points: np.ndarray, samples: np.ndarray, row: int, column: int, radius: float) -> np.ndarray:
    """Each sample's weight in each cell of a block. Inner loops run over cells, so they vectorise."""
    cells = BLOCK * BLOCK
    weights, carried = np.empty((len(samples), cells), np.float32), np.empty(cells, np.float32)
    closest = np.full((NEIGHBOURS + 1, cells), 1 / radius, np.float32)  # the largest 1/d so far, in order
    for n, sample in enumerate(samples):
        x, y = points[sample, 0] - 0.5, points[sample, 1] - 0.5
        for cell in range(cells):
            across, down = x - (column + cell % BLOCK), y - (row + cell // BLOCK)
            carried[cell] = np.float32(1) / np.sqrt(np.float32(across * across + down * down + 1e-12))
            weights[n, cell] = carried[cell]
        for rank in range(NEIGHBOURS + 1):
            for cell in range(cells):
                held, new = closest[rank, cell], carried[cell]
                closest[rank, cell], carried[cell] = max(held, new), min(held, new)
    for n in range(len(samples)):
        for cell in range(cells):
            weights[n, cell] = max(weights[n, cell] - closest[NEIGHBOURS, cell], np.float32(0)) ** 2
    return weights
