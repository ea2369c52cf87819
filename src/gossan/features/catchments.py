"""Stream sediments speak for the ground upstream: each sample's catchment, and what its own part must hold.

Drainage is by pyflwdir, which fills depressions and sends each cell's water to one of its eight neighbours.
"""

import math
from typing import NamedTuple

import numpy as np

STREAM = 50  # cells upstream. Beyond this a channel draws a sample no harder, so it stays on its tributary
SCATTER = 0.15  # of a sediment's result, as a share of it
NO_GROUND = -1e9


class Catchments(NamedTuple):
    """Numbered from 1, and 0 is none. Arrays by catchment have a place for 0 too."""

    cells: np.ndarray  # for each cell, the first catchment that its water leaves by
    of_samples: np.ndarray
    downstream: np.ndarray  # by catchment, the one that it drains into
    area: np.ndarray  # by catchment, in cells, with all those nested in it


def trace(elevation: np.ndarray, positions: np.ndarray, snap: float) -> Catchments:
    """`positions` are in cells, and each moves up to `snap` cells to its stream. `elevation` is overwritten."""
    import pyflwdir

    flow = pyflwdir.from_dem(np.nan_to_num(elevation, copy=False, nan=NO_GROUND), nodata=NO_GROUND)
    upstream = flow.upstream_area()
    cells = _snapped(upstream, positions, snap)
    outlets = np.unique(cells[cells >= 0])
    area = np.r_[0, upstream.ravel()[outlets]].astype(float)
    del upstream
    basins = flow.basins(idxs=outlets) if len(outlets) else np.zeros(elevation.shape, np.uint32)
    below = flow.idxs_ds[outlets]
    downstream = np.r_[0, np.where(below == outlets, 0, basins.ravel()[below])].astype(np.int64)
    return Catchments(basins, np.where(cells >= 0, np.searchsorted(outlets, cells) + 1, 0), downstream, area)


def _snapped(upstream: np.ndarray, positions: np.ndarray, snap: float) -> np.ndarray:
    """The number of the cell that best combines being near with being a stream, or -1 if there is no ground."""
    height, width = upstream.shape
    best = np.full(len(positions), -np.inf)
    cells = np.full(len(positions), -1)
    reach = math.ceil(snap)
    for step in np.ndindex(2 * reach + 1, 2 * reach + 1):
        column, row = (np.floor(positions) + step - reach).astype(np.int64).T
        gap = np.hypot(column + 0.5 - positions[:, 0], row + 0.5 - positions[:, 1])
        area = upstream[row.clip(0, height - 1), column.clip(0, width - 1)]
        near = (row >= 0) & (row < height) & (column >= 0) & (column < width) & (area > 0) & (gap <= max(snap, 0.71))
        merit = np.log(area.clip(1, STREAM)) - 2 * (gap / snap) ** 2
        better = near & (merit > best)
        best[better] = merit[better]
        cells[better] = (row * width + column)[better]
    return cells


def own_ground(catchments: Catchments, ppm: np.ndarray) -> np.ndarray:
    """By catchment, the concentration in the ground that no sample upstream drains. `ppm` is by sample.

    A sediment is the mean of its ground, weighted by area (Hawkes, 1976), so the load of nested samples is taken away.
    That magnifies their scatter, and what it could account for is shrunk toward the median. A catchment whose samples
    have no result is part of the next one downstream.
    """
    count = len(catchments.area)
    known = ~np.isnan(ppm) & (catchments.of_samples > 0)
    if not known.any():
        return np.full(count, np.nan, np.float32)
    owners = catchments.of_samples[known]
    with np.errstate(invalid="ignore"):
        found = np.exp(np.bincount(owners, np.log(ppm[known]), count) / np.bincount(owners, minlength=count))
    sampled = np.where(np.isnan(found), catchments.downstream, np.arange(count))
    while (sampled != sampled[sampled]).any():
        sampled = sampled[sampled]
    area = np.where(np.isnan(found), 0, catchments.area)

    def nested(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(sampled[catchments.downstream], np.nan_to_num(amounts), count)

    usual = np.nanmedian(found)
    excess = area * (found - usual) - nested(area * (found - usual))
    variance = SCATTER**2 * ((nested(area) * found) ** 2 + nested((area * found) ** 2))
    trusted = excess**2 / np.maximum(excess**2 + 4 * variance, 1e-300)
    own = usual + trusted * excess / np.maximum(area - nested(area), 1)
    return np.maximum(own, np.minimum(found, usual) / 2)[sampled].astype(np.float32)
