"""Geochemistry. Each element in each medium is a layer in ppm."""

from gossan.stages.ingest.geochem.gridding import gridders
from gossan.stages.ingest.geochem.reading import read

__all__ = ["gridders", "read"]
