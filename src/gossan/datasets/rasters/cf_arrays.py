"""Grids read with xarray: Zarr stores, of which GDAL knows only version 2, and netCDF files that it misplaces."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import CRSError

from gossan.datasets.rasters.copies import new_copy
from gossan.errors import InputError, as_input_error

if TYPE_CHECKING:
    import xarray as xr

# An axis goes by its name, or by its `axis`, `standard_name` or `units`.
X = re.compile(r"x|lon|long|longitude|east|eastings?|projection_x_coordinate|degrees?_east", re.IGNORECASE)
Y = re.compile(r"y|lat|latitude|north|northings?|projection_y_coordinate|degrees?_north", re.IGNORECASE)
METRES = {r"km|kilomet(er|re)s?": 1000.0, r"ft|feet|foot": 0.3048, r"us_survey_f(oo|ee)t": 1200 / 3937}
PIECE = 1024  # pixels along the side of what is copied at once, unless chunks are larger
FAULTS = (OSError, ValueError, KeyError, RuntimeError)
REMEDY = "Check that it is whole, and that xarray opens it."


def is_zarr(file: Path) -> bool:
    return any((file / name).is_file() for name in (".zgroup", "zarr.json"))


def open_store(file: Path) -> xr.Dataset:
    import xarray as xr

    with as_input_error(file, REMEDY, *FAULTS):
        if is_zarr(file):
            return xr.open_zarr(file, chunks=None, consolidated=False, decode_cf=False)
        return xr.open_dataset(file, decode_cf=False, cache=False)


def gdal_misplaces(netcdf: Path) -> bool:
    """GDAL takes the last two dimensions for y and x, and heeds their unit only where the file states its CRS."""
    with suppress(InputError), open_store(netcdf) as store:  # GDAL opens more kinds of netCDF than xarray does
        return any(
            grid.dims != store[name].dims or (axis_metres(grid) and not grid.attrs["crs"])
            for name, grid in grids_in(store).items()
        )
    return False


def axis_metres(array: xr.DataArray) -> float | None:
    unit = str(array[array.dims[-1]].attrs.get("units")).lower()
    return next((metres for spellings, metres in METRES.items() if re.fullmatch(spellings, unit)), None)


def grids_in(store: xr.Dataset) -> dict[str, xr.DataArray]:
    """The variables that lie on x and y, as stored, with those two dimensions last."""
    grids = {}
    for name, array in sorted(store.data_vars.items()):
        y, x = ([d for d in array.dims if d in store and _is_axis(store[d], axis)] for axis in (Y, X))
        if x and y and array.ndim <= 3 and array.dtype.kind in "fiu":
            grids[str(name)] = array.transpose(..., y[0], x[0]).assign_attrs(crs=_crs(store, array))
    return grids


def copy_array(file: Path, array: xr.DataArray, target: Path) -> None:
    (north, down), (west, across) = (_axis(file, array[name]) for name in array.dims[-2:])
    transform, stated = rasterio.Affine(across, 0, west, 0, down, north), array.attrs
    chunks = [array.encoding.get("preferred_chunks", {}).get(name, 1) for name in array.dims[-2:]]
    steps = [chunk * max(PIECE // chunk, 1) for chunk in chunks]
    with (
        as_input_error(file, REMEDY, *FAULTS),
        new_copy(file, target, array.shape, transform, stated["crs"], array.dtype.name) as copy,
    ):
        # Zarr's default fill value is 0, and says nothing about gaps.
        fill = stated.get("_FillValue")
        copy.nodata = stated.get("missing_value", None if fill == 0 and is_zarr(file) else fill)
        copy.scales = [stated.get("scale_factor", 1)] * copy.count
        copy.offsets = [stated.get("add_offset", 0)] * copy.count
        copy.units = [str(stated.get("units", ""))] * copy.count
        if array.ndim == 3 and array.dims[0] in array.coords:
            copy.descriptions = [str(label) for label in array[array.dims[0]].values]
        for top, left in product(*(range(0, side, step) for side, step in zip(copy.shape, steps, strict=True))):
            piece = array[..., top : top + steps[0], left : left + steps[1]].values.astype(array.dtype.name)
            height, width = piece.shape[-2:]
            copy.write(piece.reshape(-1, height, width), window=((top, top + height), (left, left + width)))


def _is_axis(coordinate: xr.DataArray, axis: re.Pattern[str]) -> bool:
    words = [coordinate.name, *map(coordinate.attrs.get, ("axis", "standard_name", "units"))]
    return any(axis.fullmatch(str(word)) for word in words)


def _axis(file: Path, coordinate: xr.DataArray) -> tuple[float, float]:
    """Where an axis of pixel centres starts, and its step."""
    centres = coordinate.values.astype(float)
    step = (centres[-1] - centres[0]) / max(len(centres) - 1, 1)
    if not (np.abs(centres - np.linspace(centres[0], centres[-1], len(centres))) < 0.1 * abs(step)).all():
        raise InputError(file, f"its '{coordinate.name}' is not evenly spaced", "Resample it to a regular grid.")
    return centres[0] - step / 2, step


def _crs(store: xr.Dataset, array: xr.DataArray) -> str | None:
    """By GDAL's convention, or by CF's."""
    with suppress(CRSError, KeyError):
        if "_CRS" in array.attrs:
            return array.attrs["_CRS"]["wkt"]
        return CRS.from_cf(store[array.attrs.get("grid_mapping", "spatial_ref")].attrs).to_wkt()
    return None
