"""Tiled GeoTIFF copies of rasters that GDAL cannot read, or cannot read by window."""

import math
from pathlib import Path
from typing import Any

import rasterio

from gossan.errors import InputError

LAYOUT = {"driver": "GTiff", "tiled": True, "interleave": "band", "bigtiff": True, "sparse_ok": True}
MOST_PIXELS = 20_000_000_000
LONGEST_SIDE = 2_000_000


def require_copiable(file: Path, height: int, width: int, bands: int) -> None:
    if height * width * bands > MOST_PIXELS or max(height, width) > LONGEST_SIDE:
        cause = f"has {width:,} by {height:,} pixels, past the limit of {MOST_PIXELS:,}, or {LONGEST_SIDE:,} a side"
        raise InputError(file, cause, "Check that it is undamaged, or export it as a tiled GeoTIFF.")


def from_south_west(x: float, y: float, across: float, up: float, rotation: float, height: int) -> rasterio.Affine:
    """The transform of a grid that turns by `rotation` degrees anticlockwise about its south-west node."""
    cos, sin = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
    a, b, d, e = across * cos, up * sin, across * sin, -up * cos
    last = height - 0.5
    return rasterio.Affine(a, b, x - a / 2 - b * last, d, e, y - d / 2 - e * last)


def new_copy(
    file: Path, target: Path, shape: tuple[int, ...], transform: rasterio.Affine, crs: str | None, dtype: Any
) -> rasterio.io.DatasetWriter:
    """An empty copy of `file`, whose `shape` is rows and columns, after the number of bands if there are several."""
    bands, height, width = (1, *shape)[-3:]
    require_copiable(file, height, width, bands)
    return rasterio.open(
        target, "w", width=width, height=height, count=bands, crs=crs, transform=transform, dtype=dtype, **LAYOUT
    )
