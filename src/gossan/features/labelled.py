"""Between labelled grids, whose axes may run any way and whose values may be lazy, and the arrays that kernels take."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gossan.grid import Grid, Window

if TYPE_CHECKING:
    import xarray as xr

EVEN = 0.01  # of a cell, by which rounded coordinates may stray
METRES = ("m", "metre", "metres", "meter", "meters")
NEEDS_CRS = "The grid needs a projected CRS in metres: use rio.write_crs or rio.reproject."


class NorthUp:
    """Turns a labelled grid's values into the rows that kernels expect, north to south and west to east, and back.

    Coordinates with no CRS are metres, as in Verde and Harmonica, unless they could be degrees or state another unit.
    """

    def __init__(self, like: xr.DataArray) -> None:
        import rioxarray  # noqa: F401
        import xarray as xr

        if not isinstance(like, xr.DataArray):
            raise TypeError(f"The grid must be one DataArray, with coordinates, not a {type(like).__name__}.")
        self.axes = _axes(like)
        y, x = (like.indexes[axis].to_numpy(float) for axis in self.axes)
        self._crs = like.rio.crs
        if self._crs:
            metric = self._crs.is_projected and self._crs.linear_units_factor[1] == 1
        else:
            stated = all(like[axis].attrs.get("units", "m") in METRES for axis in self.axes)
            metric = stated and (np.abs(x).max() > 360 or np.abs(y).max() > 90)
        if not metric:
            raise ValueError(NEEDS_CRS)
        self._grid_mapping = like.rio.grid_mapping if self._crs else None
        across, down = _stated_spacing(like, self._grid_mapping)
        self.spacing = _spacing(x, across), _spacing(y, down)
        self.shape = len(y), len(x)
        self.west = float(x.min()) - self.spacing[0] / 2
        self.north = float(y.max()) + self.spacing[1] / 2
        self.middle = float(x[0] + x[-1]) / 2, float(y[0] + y[-1]) / 2
        self._turn = np.s_[:: 1 if y[0] > y[-1] else -1, :: 1 if x[0] < x[-1] else -1]
        self._transposed = like.dims != self.axes
        self._dims = like.dims
        self._coordinates = like.coords.copy()  # without the values, which may be large
        self._chunks = self._turned(like.data).chunks if like.chunks else None

    @property
    def crs(self) -> str:
        if not self._crs:
            raise ValueError(NEEDS_CRS)
        return self._crs.to_wkt()

    @property
    def cell(self) -> float:
        """For kernels that work in square cells."""
        across, down = self.spacing
        if not math.isclose(across, down, rel_tol=1e-6):
            raise ValueError(f"The grid's cells must be square, but are {across:g} by {down:g} m: use rio.reproject.")
        return across

    @property
    def grid(self) -> Grid:
        return Grid(self.crs, self.cell, self.west, self.north, *self.shape, max(self.shape))

    def has_cells_of(self, other: NorthUp) -> bool:
        offset = math.hypot(self.west - other.west, self.north - other.north) / min(self.spacing)
        alike = self.shape == other.shape and np.allclose(self.spacing, other.spacing)
        return alike and offset < EVEN and self._crs == other._crs

    def data(self, grid: xr.DataArray) -> Any:
        """A NumPy array, or a Dask array if the grid is lazy."""
        return self._turned(with_gaps(grid).data)

    def values(self, grid: xr.DataArray) -> np.ndarray:
        return np.ascontiguousarray(self.data(grid))

    def labelled(self, values: Any, units: str | None = None) -> xr.DataArray:
        import xarray as xr

        turned = values[self._turn]
        grid = xr.DataArray(turned.T if self._transposed else turned, self._coordinates, self._dims)
        grid.name = None  # or it would be Dask's key
        return described(grid, units, self._grid_mapping)

    def by_window(self, compute: Callable[[Window], np.ndarray], planes: tuple[int, ...] = ()) -> Any:
        """The whole grid's values, or for a lazy grid, those of each chunk when it is asked for."""
        if not self._chunks:
            return compute(Window(0, 0, *self.shape))
        return lazy_windows(compute, (*((count,) for count in planes), *self._chunks))

    def _turned(self, data: Any) -> Any:
        return (data.T if self._transposed else data)[self._turn]


def lazy_windows(compute: Callable[[Window], np.ndarray], chunks: tuple[tuple[int, ...], ...]) -> Any:
    """A Dask array of float32, each of whose chunks is `compute` of its window on the last two axes."""
    import dask.array

    meta = np.empty((0,) * len(chunks), np.float32)
    return dask.array.map_blocks(partial(_chunk, compute), chunks=chunks, meta=meta, name=f"gossan-{uuid.uuid4().hex}")


def within_reach(kernel: Callable[[np.ndarray], np.ndarray], data: Any, reach: int) -> Any:
    """Apply a kernel whose result is smaller by `reach` on every side. Beyond the grid are gaps."""
    if isinstance(data, np.ndarray):
        return kernel(np.pad(data, reach, constant_values=np.nan))
    from dask.array.overlap import ensure_minimum_chunksize, overlap

    if min(data.shape) < reach:  # Dask cannot overlap by more than it has
        data = data.rechunk(-1)
        return data.map_blocks(partial(within_reach, kernel, reach=reach), dtype=np.float32)
    data = data.rechunk([ensure_minimum_chunksize(reach, sizes) for sizes in data.chunks])
    return overlap(data, reach, np.nan).map_blocks(kernel, chunks=data.chunks, meta=np.empty((0, 0), np.float32))


def with_gaps(grid: xr.DataArray) -> xr.DataArray:
    import rioxarray  # noqa: F401

    nodata = grid.rio.nodata
    return grid if nodata is None or np.isnan(nodata) else grid.where(grid != nodata)


def described(grid: xr.DataArray, units: str | None, grid_mapping: str | None) -> xr.DataArray:
    grid.attrs = {"units": units} if units else {}
    grid.encoding = {"grid_mapping": grid_mapping} if grid_mapping in grid.coords else {}
    return grid


def _chunk(compute: Callable[[Window], np.ndarray], block_info: dict[Any, Any]) -> np.ndarray:
    *_, (top, bottom), (left, right) = block_info[None]["array-location"]
    return compute(Window(int(top), int(left), int(bottom - top), int(right - left))).astype(np.float32, copy=False)


def _axes(like: xr.DataArray) -> tuple[str, str]:
    axes = ("northing", "easting") if {"northing", "easting"} <= set(like.dims) else (like.rio.y_dim, like.rio.x_dim)
    if like.ndim != 2 or not all(axis in like.indexes for axis in axes):
        raise ValueError(f"The grid must have two dimensions, x and y, with coordinates. It has {like.dims}.")
    return axes


def _stated_spacing(like: xr.DataArray, grid_mapping: str | None) -> tuple[float, float]:
    stated = like[grid_mapping].attrs.get("GeoTransform") if grid_mapping in like.coords else None
    coefficients = [float(each) for each in stated.split()] if stated else [0.0] * 6
    return coefficients[1], coefficients[5]


def _spacing(centres: np.ndarray, stated: float) -> float:
    """The stated size of a cell is exact, but is out of date in a grid that has been thinned."""
    measured = float(np.ptp(centres)) / max(len(centres) - 1, 1)
    steps = np.diff(centres) * np.sign(centres[-1] - centres[0])
    if not measured or np.abs(steps - measured).max() > EVEN * measured:
        raise ValueError("The grid must have two or more evenly spaced cells along each axis.")
    return abs(stated) if math.isclose(abs(stated), measured, rel_tol=1e-6) else measured
