"""Rasters: whatever GDAL opens."""

from gossan.datasets.rasters.bands import Band, open_bands

__all__ = ["Band", "open_bands"]
