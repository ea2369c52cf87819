"""Cloud-optimised GeoTIFFs of a release's arrays."""

import errno
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from gossan.grid import Window
from gossan.store.arrays import Arrays

OPTIONS = {"compress": "deflate", "level": 1, "resampling": "average", "bigtiff": "if_safer", "num_threads": "all_cpus"}
ROOM = 3  # times the raw size: a plain copy, its overviews, and the result


def write_cog(
    arrays: Arrays, array: str, tiles: Sequence[Window], file: Path, tags: Mapping[str, Any] | None = None
) -> None:
    """`tags` are a layer's attributes. The overviews of a layer of classes hold only its own codes."""
    tags = tags or {}
    options = OPTIONS | ({"resampling": "nearest"} if tags.get("role") == "classes" else {})
    plain = file.with_suffix(".plain")
    # GDAL can meet a full disk in silence, so room is asked for first, and the end is read back.
    if shutil.disk_usage(file.parent).free < ROOM * 4 * arrays.grid.tile**2 * len(tiles):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file)
    try:
        with rasterio.Env(GDAL_CACHEMAX=64 << 20):
            _write_plain(arrays, array, tiles, plain, tags)
            rasterio.shutil.copy(plain, file, driver="COG", **options)
        with rasterio.open(file) as written:
            whole = np.array_equal(
                written.read(1, window=_ranges(tiles[-1])), arrays.read(array, tiles[-1]), equal_nan=True
            )
    except (RasterioError, CPLE_BaseError):
        whole = False
    if not whole:
        raise OSError(errno.EIO, "it was not written whole", file)
    plain.unlink()


def _write_plain(arrays: Arrays, array: str, tiles: Sequence[Window], file: Path, tags: Mapping[str, Any]) -> None:
    grid = arrays.grid
    layout = {"tiled": True, "blockxsize": grid.tile, "blockysize": grid.tile, "sparse_ok": True, "bigtiff": "yes"}
    place = grid.crs, rasterio.Affine(*grid.transform)
    with rasterio.open(file, "w", "GTiff", grid.width, grid.height, 1, *place, "float32", np.nan, **layout) as out:
        if tags:
            out.update_tags(1, **tags)
            out.set_band_description(1, tags.get("long_name", ""))
            out.set_band_unit(1, tags.get("units", ""))
        for tile in tiles:
            out.write(arrays.read(array, tile), 1, _ranges(tile))


def _ranges(tile: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    return (tile.top, tile.bottom), (tile.left, tile.right)
