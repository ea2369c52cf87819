"""Rasters, on their own cells."""

import math
from typing import Any

import numpy as np
import rasterio
import xarray as xr
from pyproj import CRS

from gossan.config.sources import Raster
from gossan.datasets.geometry import transformer
from gossan.datasets.rasters import Band, georeferenced, open_bands
from gossan.errors import InputError, listing
from gossan.grid import Grid
from gossan.reading.files import fetched, notes, require_distinct, settings_of

FACTS = {"format", "name", "crs", "unit", "scale", "offset", "declared_codes", "found_codes"}


def read(keys: dict[str, Any]) -> xr.DataArray | xr.Dataset:
    settings = settings_of(Raster, "raster", keys)
    stated = settings.model_dump(include={"scale", "offset"}, exclude_none=True)
    with fetched(settings) as (inputs, folder):
        files = inputs.files(settings)
        bands = []
        for number, file in enumerate(files):
            (own := folder / str(number)).mkdir()
            found = open_bands(file, own, settings.crs, settings.nodata, settings.categorical, None, settings.variable)
            bands += [band.model_copy(update=stated) for band in found]
        if settings.mosaic:
            names = list(dict.fromkeys(band.name for band in bands))
            layers = [_mosaic([band for band in bands if band.name == name], bands, settings) for name in names]
        else:
            names = ["_".join(filter(None, [band.file.stem * (len(files) > 1), band.name])) for band in bands]
            _require_one_grid(bands, settings)
            layers = [_layer(band) for band in bands]
        facts = [
            {"file": files[band.file], **band.model_dump(include=FACTS), "zero_fill": bool(band.zero_fill)}
            for band in bands
        ]
        noted = notes(folder, {"files": facts})
    if len(layers) == 1:
        return layers[0].rename(names[0] or bands[0].file.stem).assign_attrs(noted)
    require_distinct(names, settings.path)
    return xr.Dataset(dict(zip(names, layers, strict=True)), attrs=noted)


def _layer(band: Band) -> xr.DataArray:
    codes = [float(np.float32(value * band.scale + band.offset)) for value, _ in band.classes]
    return _with_classes(band.to_xarray(), [name for _, name in band.classes], codes)


def _with_classes(grid: xr.DataArray, names: list[str] | None, codes: list[float] | None) -> xr.DataArray:
    return grid.assign_attrs(classes=names, class_codes=codes) if names else grid


def _require_one_grid(bands: list[Band], settings: Raster) -> None:
    if len({(band.crs, band.transform, band.whole) for band in bands}) > 1:
        remedy = "Read one file or one 'variable' at a time, or join them with mosaic=True."
        raise InputError(settings.path, "has layers on different cells", remedy)


def _mosaic(bands: list[Band], every: list[Band], settings: Raster) -> xr.DataArray:
    from gossan.sources.rasters import whole_mosaic

    if len(units := {band.unit.casefold(): band.unit for band in bands if band.unit}) > 1:
        cause = f"its files have different units, {listing(units.values())}"
        raise InputError(settings.path, cause, "Make one mosaic for each unit.")
    grid = _covering(every)
    layer, values = whole_mosaic(bands, settings, grid)
    joined = georeferenced(values, rasterio.Affine(*grid.transform), grid.crs, next(iter(units.values()), None))
    return _with_classes(joined, layer.classes, layer.class_codes)


def _covering(bands: list[Band]) -> Grid:
    """The finest band's cells, or cells of their size in a suitable projection, as far as any band goes."""
    from gossan.datasets.drillholes.holes import WORLD, is_metric, suited
    from gossan.sources.warp import pixel_metres

    def bounds(band: Band, crs: str) -> tuple[float, float, float, float]:
        x, y = rasterio.transform.xy(
            rasterio.Affine(*band.transform), [0, 0, band.height, band.height], [0, band.width] * 2, offset="ul"
        )
        return transformer(band.crs, crs).transform_bounds(min(x), min(y), max(x), max(y))

    finest = min(bands, key=pixel_metres)
    crs = CRS(finest.crs)
    if not is_metric(crs):
        crs = suited(crs, *np.reshape([bounds(band, WORLD) for band in bands], (-1, 2)).T)
    cell = pixel_metres(finest)
    west, _, _, north = bounds(finest, crs.srs)
    edges = ((np.array([bounds(band, crs.srs) for band in bands]) - [west, north] * 2) / cell).round(6)
    left, bottom = map(math.floor, edges[:, :2].min(axis=0))
    right, top = map(math.ceil, edges[:, 2:].max(axis=0))
    return Grid(crs.srs, cell, west + left * cell, north + top * cell, top - bottom, right - left, tile=1024)
