"""Rasters: whatever GDAL opens, Geosoft and GXF grids, and Zarr stores."""

from gossan.datasets.rasters.bands import Band, open_bands

__all__ = ["Band", "open_bands"]
