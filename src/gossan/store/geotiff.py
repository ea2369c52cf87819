"""Cloud-optimised GeoTIFFs of a release's arrays."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil

from gossan.grid import Window
from gossan.store.arrays import Arrays


def write_cog(arrays: Arrays, array: str, tiles: Iterable[Window], file: Path) -> None:
    grid, plain = arrays.grid, file.with_suffix(".plain")
    layout = {"tiled": True, "blockxsize": grid.tile, "blockysize": grid.tile, "sparse_ok": True, "bigtiff": "yes"}
    place = {"crs": grid.crs, "transform": rasterio.Affine(*grid.transform)}
    with rasterio.Env(GDAL_CACHEMAX=64 << 20):
        with rasterio.open(
            plain, "w", "GTiff", grid.width, grid.height, 1, dtype="float32", nodata=np.nan, **place, **layout
        ) as out:
            for tile in tiles:
                out.write(arrays.read(array, tile), 1, ((tile.top, tile.bottom), (tile.left, tile.right)))
        options = {
            "compress": "deflate",
            "level": 1,
            "predictor": "yes",
            "resampling": "average",
            "bigtiff": "if_safer",
        }
        rasterio.shutil.copy(plain, file, driver="COG", num_threads="all_cpus", **options)
    plain.unlink()


def read_overview(file: Path, longest_side: int) -> np.ndarray:
    with rasterio.open(file) as raster:
        shrink = max(max(raster.shape) / longest_side, 1)
        return raster.read(1, out_shape=tuple(max(round(side / shrink), 1) for side in raster.shape))
