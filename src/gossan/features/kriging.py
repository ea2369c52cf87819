"""Local ordinary kriging, and the variogram that it needs. Distances are in cells."""

import math
from typing import NamedTuple

import numpy as np

from gossan.features.inverse_distance import sample_spacing
from gossan.features.kernel import kernel
from gossan.features.proximity import BLOCK, CELLS, lanes, nearby
from gossan.grid import Window

NEIGHBOURS = 16
LAGS = 16
MOST_PAIRS = 1_000_000
LEAST_NUGGET = 1e-4  # as a share of the sill: keeps the system solvable when samples coincide
TARGET, ONES, VALUES = range(NEIGHBOURS, NEIGHBOURS + 3)  # right-hand sides, as rows below the covariances
NOBODY = 0x7FFFFFFF << 32  # the key of sample 0, farther than any distance
ZERO = np.float32(0)
ONE = np.float32(1)


class Variogram(NamedTuple):
    """A nugget and one spherical structure, which adds `partial_sill` by `range` cells."""

    nugget: float
    partial_sill: float
    range: float


def fit_variogram(positions: np.ndarray, values: np.ndarray, radius: float) -> Variogram:
    """Fit the lags that kriging uses: up to twice the size of a full neighbourhood, or twice `radius` cells.

    Semivariances are Cressie and Hawkins's, which a few extreme assays do not inflate. Misfits are
    relative, and weighted by a lag's pairs over its squared distance, since the shortest matter most.
    """
    from scipy.optimize import nnls

    has = ~np.isnan(values)
    positions = positions[has]
    values = values[has].astype(float)
    if len(values) < NEIGHBOURS:  # too few to show any structure
        return Variogram(float(np.var(values)) if len(values) else 0.0, 0.0, float(radius))
    longest = 2 * min(max(sample_spacing(positions), 1), radius)
    lags, semivariances, pairs = _semivariances(positions, values, longest)
    if len(lags) < 3:
        return Variogram(float(np.var(values)), 0.0, float(radius))
    level = semivariances + (semivariances.mean() or 1) / 10
    weights = np.sqrt(pairs) / np.maximum(lags, longest / LAGS) / level
    fits = []
    for extent in np.geomspace(lags[1], 2 * longest, 100):
        terms = np.array([[1, 1 - _correlation(lag)] for lag in (lags / extent).astype(np.float32)])
        (nugget, partial_sill), misfit = nnls(terms * weights[:, None], semivariances * weights)
        nugget = max(nugget, 2 * LEAST_NUGGET * partial_sill)
        fits.append((misfit, Variogram(float(nugget), float(partial_sill), float(extent))))
    return min(fits)[1]


def krige(
    positions: np.ndarray, values: np.ndarray, variogram: Variogram, window: Window, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """The estimate at each cell's centre, in the unit of `values` (samples), and its kriging variance.

    Each cell uses the 16 nearest samples that have a value, within `radius` cells; a cell with none
    is NaN. The nugget is taken as noise, so the surface has no spike at a sample.
    """
    has = ~np.isnan(values)
    points = np.tile(positions[has].astype(float), 2)
    values = values[has].astype(np.float32)
    sill = variogram.nugget + variogram.partial_sill
    structured = min(variogram.partial_sill / sill, 1 - LEAST_NUGGET) if sill else 0.0
    out = np.full((2, window.height + BLOCK, window.width + BLOCK), np.nan, np.float32)
    blocks, lists = nearby(points, window, NEIGHBOURS, radius)
    model = np.float32(structured), np.float32(1 / variogram.range), float(radius)
    scratch = lanes(NEIGHBOURS + 1, np.int64).ravel(), lanes(NEIGHBOURS), lanes(NEIGHBOURS), lanes(5)
    system = lanes((VALUES + 1) * NEIGHBOURS).reshape(-1, NEIGHBOURS, CELLS)
    _krige(points, values, blocks, lists, window.top, window.left, *model, *scratch, system, out)
    estimate, variance = out[:, : window.height, : window.width]
    return estimate, variance * np.float32(sill)


def _semivariances(positions: np.ndarray, values: np.ndarray, longest: float) -> tuple[np.ndarray, ...]:
    """Each lag's mean distance, semivariance and number of pairs."""
    from scipy.spatial import KDTree

    tree = KDTree(positions)
    order = np.random.default_rng(0).permutation(len(positions))
    partners = tree.query_ball_point(positions[order[:5000]], longest, return_length=True)
    probes = order[: np.searchsorted(np.cumsum(partners), MOST_PAIRS) + 1]
    found = KDTree(positions[probes]).sparse_distance_matrix(tree, longest, output_type="ndarray")
    found = found[probes[found["i"]] != found["j"]]
    lag = np.minimum(np.sqrt(found["v"] / longest) * LAGS, LAGS - 1).astype(int)  # finer at short distances
    roots = np.sqrt(np.abs(values[probes[found["i"]]] - values[found["j"]]))
    pairs = np.bincount(lag)
    lags, roots = (np.bincount(lag, each)[pairs > 0] / pairs[pairs > 0] for each in (found["v"], roots))
    pairs = pairs[pairs > 0]
    return lags, roots**4 / (0.914 + 0.988 / pairs), pairs


@kernel
def _correlation(lag: np.float32) -> np.float32:
    """The spherical model, for a lag in ranges."""
    rest = ONE - lag if lag < ONE else ZERO
    return rest * rest * (ONE + np.float32(0.5) * lag)


@kernel
def _krige(
    points: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    lists: np.ndarray,
    top: int,
    left: int,
    structured: float,
    per_cell: float,
    radius: float,
    keys: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    sums: np.ndarray,
    system: np.ndarray,
    out: np.ndarray,
) -> None:
    """A block's 64 systems are built and solved side by side, so every inner loop vectorises."""
    for block in range(len(blocks)):
        row = blocks[block, 0]
        column = blocks[block, 1]
        _find_nearest(points, lists[blocks[block, 2] : blocks[block, 3]], row, column, radius, keys)
        for n in range(NEIGHBOURS):
            for cell in range(CELLS):
                key = keys[n * CELLS + cell]
                sample = np.uint32(key)
                x[n, cell] = points[sample, 0] - (column + cell % BLOCK + 0.5)
                y[n, cell] = points[sample, 1] - (row + cell // BLOCK + 0.5)
                system[ONES, n, cell] = ONE if key != NOBODY else ZERO
                system[VALUES, n, cell] = values[sample] if key != NOBODY else ZERO
        _covariances(x, y, structured, per_cell, system)
        _eliminate(system, sums[0], sums[1])
        _combine(system, sums)
        for cell in range(CELLS):
            down = row - top + cell // BLOCK
            across = column - left + cell % BLOCK
            out[0, down, across] = sums[0, cell]
            out[1, down, across] = sums[1, cell]


@kernel
def _find_nearest(
    points: np.ndarray, samples: np.ndarray, row: int, column: int, radius: float, keys: np.ndarray
) -> None:
    """Each cell's neighbours in order, as flat rows of keys: the squared distance above the sample's index."""
    for place in range(NEIGHBOURS * CELLS):
        keys[place] = NOBODY
    cells = len(keys) // (NEIGHBOURS + 1)
    for sample in samples:
        x = points[sample, 0] - 0.5
        y = points[sample, 1] - 0.5
        for cell in range(cells):
            across = x - (column + cell % BLOCK)
            down = y - (row + cell // BLOCK)
            squared = across * across + down * down
            new = np.int64(np.float32(squared).view(np.int32)) << 32 | sample if squared < radius * radius else NOBODY
            keys[NEIGHBOURS * CELLS + cell] = new
        for cell in range(CELLS):
            new = keys[NEIGHBOURS * CELLS + cell]
            for rank in range(NEIGHBOURS):
                held = keys[rank * CELLS + cell]
                keys[rank * CELLS + cell] = held if held < new else new
                new = held if held > new else new


@kernel
def _covariances(x: np.ndarray, y: np.ndarray, structured: float, per_cell: float, system: np.ndarray) -> None:
    """Below the diagonal and the target's row, for a sill of 1. An absent neighbour correlates with nothing."""
    for i in range(NEIGHBOURS):
        for j in range(i):
            for cell in range(x.shape[1]):
                across = x[i, cell] - x[j, cell]
                down = y[i, cell] - y[j, cell]
                lag = np.float32(math.sqrt(across * across + down * down) * per_cell)
                system[i, j, cell] = structured * _correlation(lag) * system[ONES, i, cell]
        for cell in range(x.shape[1]):
            lag = np.float32(math.sqrt(x[i, cell] * x[i, cell] + y[i, cell] * y[i, cell]) * per_cell)
            system[TARGET, i, cell] = structured * _correlation(lag) * system[ONES, i, cell]


@kernel
def _eliminate(system: np.ndarray, entry: np.ndarray, scale: np.ndarray) -> None:
    """Cholesky's factorisation in place, which carries the rows below through the forward substitution.

    The diagonal's ones are implied. It and all above it hold zeros, so columns can be taken four at a time.
    """
    cells = len(entry)
    flat = system.ravel()
    for j in range(NEIGHBOURS):
        for i in range(j, len(system)):
            own = i * NEIGHBOURS * CELLS
            pivot = j * NEIGHBOURS * CELLS
            for cell in range(cells):
                entry[cell] = flat[np.uint64(own + j * CELLS + cell)] if i > j else ONE
            for k in range(0, j * CELLS, 4 * CELLS):
                for cell in range(cells):
                    rest = entry[cell]
                    for step in range(4):
                        place = k + step * CELLS + cell
                        rest -= flat[np.uint64(own + place)] * flat[np.uint64(pivot + place)]
                    entry[cell] = rest
            if i == j:
                for cell in range(cells):
                    scale[cell] = ONE / math.sqrt(entry[cell])
            else:
                for cell in range(cells):
                    flat[np.uint64(own + j * CELLS + cell)] = entry[cell] * scale[cell]


@kernel
def _combine(system: np.ndarray, sums: np.ndarray) -> None:
    """Simple kriging, with the weight that is left over given to the local mean. Leaves estimate and variance."""
    cells = sums.shape[1]
    for n, (one, other) in enumerate(
        ((TARGET, VALUES), (TARGET, TARGET), (TARGET, ONES), (ONES, VALUES), (ONES, ONES))
    ):
        for cell in range(cells):
            sums[n, cell] = 0
        for k in range(NEIGHBOURS):
            for cell in range(cells):
                sums[n, cell] += system[one, k, cell] * system[other, k, cell]
    for cell in range(cells):
        rest = ONE - sums[2, cell]
        share = rest / sums[4, cell] if sums[4, cell] else np.float32(math.nan)
        sums[0, cell] += share * sums[3, cell]
        sums[1, cell] = ONE - sums[1, cell] + share * rest
