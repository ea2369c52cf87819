"""Geochemistry. Each element in each medium is a layer in ppm."""

from gossan.sources.geochem.gridding import gridders
from gossan.sources.geochem.reading import read

__all__ = ["gridders", "read"]
