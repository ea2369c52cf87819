"""Zarr stores of either version, read with xarray because GDAL knows only version 2."""

from __future__ import annotations

from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import CRSError

from gossan.datasets.rasters.copies import new_copy
from gossan.errors import InputError, blaming

if TYPE_CHECKING:
    import xarray as xr

X_NAMES, Y_NAMES = ("x", "lon", "longitude", "easting"), ("y", "lat", "latitude", "northing")
PIECE = 1024  # pixels along the side of what is copied at once, unless chunks are larger
FAULTS = (OSError, ValueError, KeyError, RuntimeError)
REMEDY = "Check that it is a whole Zarr store, which xarray opens."


def is_zarr(file: Path) -> bool:
    return any((file / name).is_file() for name in (".zgroup", "zarr.json"))


def zarr_grids(file: Path) -> dict[str, xr.DataArray]:
    """The variables that lie on x and y, as stored, with those two dimensions last."""
    import xarray as xr

    with blaming(file, REMEDY, *FAULTS):
        store = xr.open_zarr(file, chunks=None, consolidated=False, decode_cf=False)
    grids = {}
    for name, array in sorted(store.data_vars.items()):
        y, x = ([d for d in array.dims if str(d).lower() in names and d in store] for names in (Y_NAMES, X_NAMES))
        if x and y and array.ndim <= 3 and array.dtype.kind in "fiu":
            grids[str(name)] = array.transpose(..., y[0], x[0]).assign_attrs(crs=_crs(store, array))
    return grids


def copy_zarr(file: Path, array: xr.DataArray, target: Path) -> None:
    (north, down), (west, across) = (_axis(file, array[name]) for name in array.dims[-2:])
    transform, stated = rasterio.Affine(across, 0, west, 0, down, north), array.attrs
    chunks = [array.encoding["preferred_chunks"][name] for name in array.dims[-2:]]
    steps = [chunk * max(PIECE // chunk, 1) for chunk in chunks]
    with (
        blaming(file, REMEDY, *FAULTS),
        new_copy(file, target, array.shape, transform, stated["crs"], array.dtype.name) as copy,
    ):
        # Zarr's default fill value is 0, and says nothing about gaps.
        copy.nodata = stated.get("missing_value", stated.get("_FillValue") or None)
        copy.scales = [stated.get("scale_factor", 1)] * copy.count
        copy.offsets = [stated.get("add_offset", 0)] * copy.count
        copy.units = [str(stated.get("units", ""))] * copy.count
        if array.ndim == 3 and array.dims[0] in array.coords:
            copy.descriptions = [str(label) for label in array[array.dims[0]].values]
        for top, left in product(*(range(0, side, step) for side, step in zip(copy.shape, steps, strict=True))):
            piece = array[..., top : top + steps[0], left : left + steps[1]].values
            height, width = piece.shape[-2:]
            copy.write(piece.reshape(-1, height, width), window=((top, top + height), (left, left + width)))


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
