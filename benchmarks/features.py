"""Gridding and distances beside the usual tools, a tile at a time: `python -m benchmarks.features`."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import shapely
from pykrige import OrdinaryKriging
from scipy.spatial import cKDTree

from benchmarks.harness import Row, main
from gossan.features import kriging
from gossan.features.inverse_distance import NEIGHBOURS, idw
from gossan.features.proximity import distance
from gossan.grid import Grid, Window

TILE = 512
BATCH = 4096  # Cells that the IDW peer gathers at once, so that it stays in cache.


def inverse_distance() -> Iterator[Row]:
    side, radius, random = 1536, 20.0, np.random.default_rng(0)
    positions = random.uniform(0, side, (200_000, 2))
    values = random.standard_normal((len(positions), 40), np.float32)
    gappy = np.where(random.random(values.shape) < 0.02, np.float32(np.nan), values)

    def gossan(values: np.ndarray) -> list[np.ndarray]:
        def tile(window: Window) -> np.ndarray:
            near = window.padded(math.ceil(radius)).holds(*positions.T)
            return idw(positions[near], values[near], window, radius)

        return _by_tile(tile, side)

    def peer(positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        tree, cells = cKDTree(positions), _centres(side)
        out = np.empty((len(cells), values.shape[1]), np.float32)
        for start in range(0, len(cells), BATCH):
            gaps, found = tree.query(cells[start : start + BATCH], NEIGHBOURS + 1, distance_upper_bound=radius)
            closeness = 1 / np.minimum(gaps, radius)
            weights = ((closeness[:, :-1] - closeness[:, -1:]) ** 2).astype(np.float32)
            weights /= weights.sum(axis=1, keepdims=True)
            out[start : start + BATCH] = (weights[:, None] @ values.take(found[:, :-1], axis=0, mode="clip"))[:, 0]
        return out.T

    def check_gappy(ours: list[np.ndarray], _: np.ndarray) -> None:
        """One search cannot honour each element's gaps, so the peer is timed without them and checked apart."""
        for element in (0, 39):
            has = ~np.isnan(gappy[:, element])
            _agree(side, 1e-4, [tile[element] for tile in ours], peer(positions[has], gappy[has][:, [element]]))

    work, whole = "IDW of 40 elements from 200,000 samples", partial(peer, positions, values)
    yield Row(work, "cKDTree", partial(gossan, values), whole, 4, partial(_agree, side, 1e-4))
    yield Row("The same, with 2% of each element missing", "cKDTree", partial(gossan, gappy), whole, 4, check_gappy)


def fault_distance() -> Iterator[Row]:
    side, reach, random = 1024, 200, np.random.default_rng(0)
    headings = random.uniform(0, 2 * np.pi, (50_000, 1)) + random.normal(0, 0.3, (50_000, 6))
    steps = np.stack([np.cos(headings), np.sin(headings)], axis=-1)
    vertices = random.uniform(-side, 2 * side, (50_000, 1, 2)) + 3 * steps.cumsum(axis=1)
    segments = np.concatenate([vertices[:, :-1], vertices[:, 1:]], axis=-1).reshape(-1, 4)
    faults, cells = shapely.linestrings(vertices), shapely.points(_centres(side))

    def gossan() -> list[np.ndarray]:
        return _by_tile(lambda window: distance(segments, window, reach), side)

    def peer() -> np.ndarray:
        return shapely.STRtree(faults).query_nearest(cells, return_distance=True, all_matches=False)[1]

    yield Row("Exact distance to 50,000 faults", "STRtree", gossan, peer, 15, partial(_agree, side, 1e-5))


def local_kriging() -> Iterator[Row]:
    """Few samples, since PyKrige builds the matrix of all their pairs. Its quickest backend is used."""
    side, radius, random = 512, 150.0, np.random.default_rng(0)
    positions = random.uniform(0, side, (2000, 2))
    values = np.sin(positions / 40).sum(axis=1) + random.normal(0, 0.3, len(positions))
    variogram = kriging.fit_variogram(positions, values, radius)
    settings = {"psill": variogram.partial_sill, "range": variogram.range, "nugget": variogram.nugget}
    model, centres = OrdinaryKriging(*positions.T, values, "spherical", settings), np.arange(side) + 0.5

    def gossan() -> list[np.ndarray]:
        return _by_tile(lambda window: np.array(kriging.krige(positions, values, variogram, window, radius)), side)

    def peer() -> np.ndarray:
        return np.array(model.execute("grid", centres, centres, backend="C", n_closest_points=kriging.NEIGHBOURS))

    yield Row("Local kriging and its variance, 16 neighbours", "PyKrige", gossan, peer, 20, partial(_agree, side, 1e-5))


def _by_tile(compute: Callable[[Window], np.ndarray], side: int) -> list[np.ndarray]:
    return [compute(window) for window in Grid("", 1, 0, 0, side, side, TILE).tiles()]


def _centres(side: int) -> np.ndarray:
    return np.indices((side, side))[::-1].reshape(2, -1).T + 0.5


def _agree(side: int, tolerance: float, tiles: list[np.ndarray], theirs: np.ndarray) -> None:
    theirs = theirs.reshape(*tiles[0].shape[:-2], side, side)
    places = _by_tile(lambda window: theirs[..., window.top : window.bottom, window.left : window.right], side)
    for ours, expected in zip(tiles, places, strict=True):
        np.testing.assert_allclose(ours, expected, atol=tolerance)


if __name__ == "__main__":
    main(inverse_distance, fault_distance, local_kriging)
