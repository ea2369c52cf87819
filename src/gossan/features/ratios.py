"""Ratios of radioelements and of satellite bands. Each reads no other cell."""

import numpy as np

FLOOR = 0.1  # of the median

# Numerator and denominator. K is in per cent, and eTh and eU in ppm.
RADIOMETRIC = {"Th_K": ("Th", "K"), "U_K": ("U", "K"), "U_Th": ("U", "Th")}

# Iron oxides reflect red and absorb blue; ASTER has no blue band, so green stands in.
# Clays and micas reflect at 1.6 µm and absorb at 2.2 µm.
SPECTRAL = {
    "aster": {"iron_oxide": ("B2", "B1"), "hydroxyl": ("B4", "B6")},
    "landsat_tm": {"iron_oxide": ("B3", "B1"), "hydroxyl": ("B5", "B7")},
    "landsat_etm": {"iron_oxide": ("B3", "B1"), "hydroxyl": ("B5", "B7")},
    "landsat_oli": {"iron_oxide": ("B4", "B2"), "hydroxyl": ("B6", "B7")},
    "sentinel2": {"iron_oxide": ("B4", "B2"), "hydroxyl": ("B11", "B12")},
}


def fit_floor(denominator: np.ndarray) -> float:
    """The least that a denominator may count for: a tenth of the median of a sample's positive values."""
    positive = denominator[denominator > 0]
    return FLOOR * float(np.median(positive)) if len(positive) else 0.0


def ratio(numerator: np.ndarray, denominator: np.ndarray, floor: float) -> np.ndarray:
    """A ratio of concentrations or of reflectances that noise near zero cannot blow up.

    The denominator counts for at least `floor`, and a negative numerator for zero. Over water and in
    shadow the ratio is therefore low, not wild. Digital numbers must have their offset taken off first.
    """
    above, below = np.maximum(numerator, 0, dtype=np.float32), np.maximum(denominator, floor, dtype=np.float32)
    return above / np.where(below > 0, below, np.float32(np.nan))
