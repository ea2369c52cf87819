"""Cheng's local singularity, which shows weak anomalies against any level of background."""

import numpy as np

SIDES = (3, 5, 9, 13, 17)  # of the squares, in cells
REACH = max(SIDES) // 2


def singularity(concentration: np.ndarray) -> np.ndarray:
    """The exponent at each cell of a grid of concentrations. The result is smaller by `REACH` on every side.

    It is 2 plus the slope of the log of the mean in a square against the log of its side: below 2 where
    an element is enriched, and above where depleted. Gaps, and values that are not positive, carry no
    weight and stay gaps.
    """
    present = concentration > 0
    amounts = np.where(present, concentration, 0).astype(float)
    scales = np.log(SIDES) - np.log(SIDES).mean()
    with np.errstate(invalid="ignore"):
        means = (_square_sums(amounts, side) / _square_sums(present.astype(float), side) for side in SIDES)
        slope = sum(scale * np.log(mean) for scale, mean in zip(scales, means, strict=True)) / (scales @ scales)
    return np.where(present[REACH:-REACH, REACH:-REACH], 2 + slope, np.nan).astype(np.float32)


def _square_sums(values: np.ndarray, side: int) -> np.ndarray:
    from scipy.ndimage import correlate1d  # not a running sum, whose rounding would depend on the tile

    rows = correlate1d(values, np.ones(side), axis=1)[:, REACH:-REACH]
    return correlate1d(rows, np.ones(side), axis=0)[REACH:-REACH]
