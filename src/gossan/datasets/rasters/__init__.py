"""Rasters: whatever GDAL opens, Geosoft and GXF grids, and Zarr stores."""

from gossan.datasets.rasters.bands import Band, georeferenced, open_bands

__all__ = ["Band", "georeferenced", "open_bands"]
