"""From samples and shapes to a grid: interpolation, distance and density.

Each gives a `DataArray` on the coordinates of `like`, whichever way they run. Its cells must be square, in a CRS
in metres. Samples and shapes may be in any CRS, and lengths are metres.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from gossan.datasets.geometry import Shapes, on_grid, single_parts
from gossan.features import inverse_distance, kriging, proximity, splines
from gossan.features.filters import NorthUp
from gossan.grid import Grid

if TYPE_CHECKING:
    import geopandas as gpd
    import xarray as xr


class Kriged(NamedTuple):
    estimate: xr.DataArray
    variance: xr.DataArray


def inverse_distance_weighting(
    samples: gpd.GeoDataFrame, column: str, like: xr.DataArray, radius: float, units: str | None = None
) -> xr.DataArray:
    """A weighted mean of the 12 nearest samples within `radius`. A cell with none is a gap."""
    frame = NorthUp(like)
    grid = frame.grid
    positions, values = _measurements(samples, column, grid)
    return frame.labelled(inverse_distance.idw(positions, values[:, None], grid.whole, radius / grid.cell)[0], units)


def ordinary_kriging(
    samples: gpd.GeoDataFrame, column: str, like: xr.DataArray, radius: float, units: str | None = None
) -> Kriged:
    """From the 16 nearest samples within `radius`, with a spherical variogram that is fitted to them all."""
    frame = NorthUp(like)
    grid = frame.grid
    positions, values = _measurements(samples, column, grid)
    variogram = kriging.fit_variogram(positions, values, radius / grid.cell)
    estimate, variance = kriging.krige(positions, values, variogram, grid.whole, radius / grid.cell)
    return Kriged(frame.labelled(estimate, units), frame.labelled(variance, units and f"({units})2"))


def minimum_curvature(
    samples: gpd.GeoDataFrame, column: str, like: xr.DataArray, radius: float, units: str | None = None
) -> xr.DataArray:
    """The smoothest surface through flight lines or stations, as far as `radius` from them."""
    frame = NorthUp(like)
    grid = frame.grid
    points = splines.block_means(np.column_stack(_measurements(samples, column, grid)))
    cells = radius / grid.cell
    scales = splines.Scales(max(min(splines.natural_scales(points[:, :2]).block, int(cells)), 1), cells)
    values = splines.minimum_curvature(splines.block_means(points, scales.block), grid.whole, scales)
    return frame.labelled(values, units)


def distance_to(shapes: gpd.GeoSeries | gpd.GeoDataFrame, like: xr.DataArray, reach: float) -> xr.DataArray:
    """Metres from each cell's centre to the nearest line or point, up to `reach`."""
    frame = NorthUp(like)
    grid = frame.grid
    segments, _ = _segments(shapes, grid, math.ceil(reach / grid.cell))
    return frame.labelled(proximity.in_metres(proximity.distance(segments, grid.whole, reach / grid.cell), grid), "m")


def density_of(shapes: gpd.GeoSeries | gpd.GeoDataFrame, like: xr.DataArray) -> xr.DataArray:
    """Kilometres of line, or points, in a square kilometre: a Gaussian mean with a sigma of five cells."""
    frame = NorthUp(like)
    grid = frame.grid
    segments, dimension = _segments(shapes, grid, proximity.DENSITY_REACH)
    values = proximity.per_square_km(proximity.density(segments, grid.whole), grid, dimension)
    return frame.labelled(values, "km/km2" if dimension else "1/km2")


def _measurements(samples: gpd.GeoDataFrame, column: str, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The positions in cells, and the values, of the samples that have both."""
    places = samples.geometry.to_crs(grid.crs)
    positions = np.column_stack(grid.positions(places.x.to_numpy(), places.y.to_numpy()))
    values = samples[column].to_numpy(float, na_value=np.nan)
    known = np.isfinite(positions).all(axis=1) & np.isfinite(values)
    if not known.any():
        raise ValueError(f"No sample has both a place and a value of '{column}'.")
    return positions[known], values[known]


def _segments(shapes: gpd.GeoSeries | gpd.GeoDataFrame, grid: Grid, margin: int) -> tuple[np.ndarray, int]:
    """Segments in cells, and whether they come from points (0) or lines (1)."""
    if not shapes.crs:
        raise ValueError("The shapes need a CRS: use set_crs.")
    geometry = shapes.geometry.dropna().to_numpy()
    dimensions = set(shapely.get_dimensions(geometry).tolist())
    if dimensions not in ({0}, {1}):
        raise ValueError("The shapes must be all points or all lines. For polygons, give their boundary.")
    (dimension,) = dimensions
    parts, _ = single_parts(on_grid(geometry, shapes.crs, grid, margin), dimension)
    return Shapes.of(parts, np.zeros(len(parts), int)).segments, dimension
