"""What GDAL reads wrongly in the headers of ER Mapper and ZMap grids."""

import math
import re
from pathlib import Path

import rasterio
from rasterio import Affine

from gossan.errors import InputError, as_input_error

ER_MAPPER_AXES = (("eastings", "northings"), ("metersx", "metersy"), ("longitude", "latitude"))


def placed(file: Path, raster: rasterio.DatasetReader) -> Affine:
    if raster.driver == "ERS":
        return _er_mapper(file) or raster.transform
    return _zmap(file, raster) if raster.driver == "ZMap" else raster.transform


def stated_null(file: Path, raster: rasterio.DatasetReader) -> float | None:
    """A ZMap grid may give its null in a second field, and leave blank the first, which GDAL then takes for zero."""
    if raster.driver != "ZMap":
        return None
    with file.open("rb") as stream:
        second = re.search(rb"(?m)^@.*\n[^,]*,\s*,\s*([-+]?\d*\.?\d+\.?([eE][-+]?\d+)?)?", stream.read(1 << 16))
    return float(second[1] or "nan") if second else None


def _er_mapper(file: Path) -> Affine | None:
    """GDAL passes over MetersX and any rotation, and loses the sign of an angle such as -0:30:0."""
    entries = re.findall(r'(?m)^\s*(\w+)\s*=\s*"?([-+\d.:e]+)', file.read_text("latin-1").lower())
    header = dict(reversed(entries))  # later blocks use the same names
    axes = next((pair for pair in ER_MAPPER_AXES if header.keys() >= set(pair)), None)
    with as_input_error(file, "Export it as a GeoTIFF.", ValueError):
        if _decimal(header.get("rotation", "0")) % 360:
            raise InputError(file, f"is rotated by {header['rotation']}", "Export it north up, or as a GeoTIFF.")
        if not axes:
            return None
        x, y = (_decimal(header[axis]) for axis in axes)
        across, down = (_decimal(header.get(f"{axis}dimension", "1")) for axis in "xy")
        column, row = (float(header.get(f"registrationcell{axis}", 0)) for axis in "xy")
    return Affine(across, 0, x - column * across, 0, -down, y + row * down)


def _decimal(text: str) -> float:
    """A number, or degrees:minutes:seconds."""
    size = sum(abs(float(part)) / 60**n for n, part in enumerate(text.split(":")))
    return -size if text.startswith("-") else size


def _zmap(file: Path, raster: rasterio.DatasetReader) -> Affine:
    """The header's limits are the outer nodes. GDAL reads them as edges, and by default writes edges there."""
    west, south, east, north = raster.bounds
    across = (east - west) / max(raster.width - 1, 1)
    down = (north - south) / max(raster.height - 1, 1)
    with file.open("rb") as stream:
        by_gdal = b"Created by GDAL" in stream.read(100)
    square_only_as_nodes = math.isclose(across, down, rel_tol=1e-6) and raster.width != raster.height
    if by_gdal and not square_only_as_nodes:
        return raster.transform
    return Affine(across, 0, west - across / 2, 0, -down, north + down / 2)
