"""The slope and roughness of the ground, and ratios of radioelements and of satellite bands.

Slope and roughness come from nine cells, `step` apart, of an elevation grid in metres. They are gaps where any of
the nine is.
"""

import re

import numpy as np

FEET = re.compile(r"ft|f(oo|ee)t", re.IGNORECASE)
FOOT = 0.3048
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


def metres_in(units: str | None) -> float:
    """The length of an elevation's unit."""
    return FOOT if FEET.search(units or "") else 1.0


def slope(elevation: np.ndarray, cell: float, step: int = 1) -> np.ndarray:
    """Degrees from the horizontal, by Horn's weighted differences over cells of `cell` metres."""
    rises = _rises(elevation, step)
    across = sum(rise * (x * (2 - abs(y))) for (y, x), rise in rises.items())
    down = sum(rise * (y * (2 - abs(x))) for (y, x), rise in rises.items())
    return np.degrees(np.arctan(np.hypot(across, down) / np.float32(8 * cell * step)))


def roughness(elevation: np.ndarray, step: int = 1) -> np.ndarray:
    """The root-mean-square departure from the best plane, in metres. An even slope has none, however steep."""
    rises = _rises(elevation, step)
    level = sum(rises.values()) / 9
    across = sum(rise * x for (_, x), rise in rises.items()) / 6
    down = sum(rise * y for (y, _), rise in rises.items()) / 6
    return np.sqrt(sum((rise - level - across * x - down * y) ** 2 for (y, x), rise in rises.items()) / 9)


def _rises(elevation: np.ndarray, step: int) -> dict[tuple[int, int], np.ndarray]:
    """Each neighbour's height above the cell, by its offset in rows and columns."""
    around = np.lib.stride_tricks.sliding_window_view(elevation.astype(np.float32), (2 * step + 1,) * 2)
    around = around[..., ::step, ::step]
    return {(y, x): around[..., y + 1, x + 1] - around[..., 1, 1] for y in (-1, 0, 1) for x in (-1, 0, 1)}


def fit_floor(denominator: np.ndarray) -> float:
    """The least that a denominator may count for: a tenth of the median of a sample's positive values."""
    positive = denominator[denominator > 0]
    return FLOOR * float(np.median(positive)) if len(positive) else 0.0


def ratio(numerator: np.ndarray, denominator: np.ndarray, floor: float) -> np.ndarray:
    """A ratio of concentrations or of reflectances that noise near zero cannot blow up.

    The denominator counts for at least `floor`, and a negative numerator for zero. Over water and in
    shadow the ratio is therefore low, not wild. Digital numbers must have their offset taken off first.
    """
    above = np.maximum(numerator, 0, dtype=np.float32)
    below = np.maximum(denominator, floor, dtype=np.float32)
    return above / np.where(below > 0, below, np.float32(np.nan))


def ratio_units(numerator: str | None, denominator: str | None) -> str | None:
    return f"{numerator}/{denominator}" if numerator and denominator else None
