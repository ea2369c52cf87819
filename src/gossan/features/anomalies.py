"""How far each result departs from the background that its rock and its scavengers explain.

Values are natural logarithms, as (samples, elements). The background is a censored regression, fitted by expectation
and maximisation, in which results far from the fit carry no weight. A departure is in its standard deviations.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

SCAVENGERS = ("Fe", "Mn")
ROCK = ("Mg", "K", "Ca", "Ti", "Al", "Zr")  # which say what the rock is, and are seldom part of an ore
THRESHOLD = 3  # standard deviations
FEWEST_SAMPLES = 20
SAMPLES_FOR_A_SLOPE = 15  # results above detection
MOST_SAMPLES = 5000
SHARED = 0.9  # of an element's samples, that must have another element for it to explain them
UNIT_PRIOR = 5  # samples: a unit with so many gets half of its own offset
LEAST_SPREAD = 0.15  # so an anomaly is at least 1.6 times its background
SPREAD_UNSEEN = 0.5  # where nearly all results are below detection. An anomaly is then 4.5 times the limit
TRIMMED = 0.9733  # the variance of a normal distribution within three standard deviations
STEPS = 40
NEIGHBOURS = 6
MAD = 1.4826


class Background(NamedTuple):
    """A fit in plain lists."""

    level: float
    spread: float
    predictors: list[str]
    ranges: list[list[float]]  # each one's least, usual and greatest value. Beyond these it explains no more
    slopes: list[float]
    units: list[float]  # of a geological map, in order
    offsets: list[float]

    def expected(self, columns: Mapping[str, np.ndarray], units: np.ndarray | None, count: int) -> np.ndarray:
        total = np.full(count, self.level, np.float32)
        for name, (low, usual, high), slope in zip(self.predictors, self.ranges, self.slopes, strict=True):
            if name in columns:
                total += slope * np.nan_to_num(columns[name].clip(low, high) - usual)
        if self.units and units is not None:
            nearest = np.searchsorted(self.units, units).clip(max=len(self.units) - 1)
            total += np.where(np.take(self.units, nearest) == units, np.take(self.offsets, nearest), 0)
        return total

    def departures(self, values: np.ndarray, below: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """A result below detection is never above its background."""
        found = (values - expected) / np.float32(self.spread)
        return np.where(below, np.minimum(found, 0), found)


def predictors_of(element: str, available: Sequence[str]) -> list[str]:
    rock = [] if element in ROCK else ROCK
    return [name for name in (*(() if element in SCAVENGERS else SCAVENGERS), *rock) if name in available]


def fit_background(
    values: np.ndarray, below: np.ndarray, columns: Mapping[str, np.ndarray], units: np.ndarray | None = None
) -> Background | None:
    """Where `below`, `values` holds limits. `columns` may explain them, the likeliest first. None if too few."""
    rows = np.flatnonzero(~np.isnan(values))
    if len(rows) < FEWEST_SAMPLES:
        return None
    rows = rows[:: len(rows) // (MOST_SAMPLES if units is None else 4 * MOST_SAMPLES) + 1]
    values = values[rows].astype(float)
    below = below[rows]
    if below.mean() > 0.8:
        return Background(float(np.median(values[below])), SPREAD_UNSEEN, [], [], [], [], [])
    shared = [name for name, column in columns.items() if np.isfinite(column[rows]).mean() >= SHARED]
    names = shared[: max((~below).sum() // SAMPLES_FOR_A_SLOPE - 1, 0)]
    ranges = np.array([np.nanquantile(columns[name][rows], [0.01, 0.5, 0.99]) for name in names]).reshape(-1, 3)
    centred = [
        columns[name][rows].clip(low, high) - usual for name, (low, usual, high) in zip(names, ranges, strict=True)
    ]
    design = np.nan_to_num(np.column_stack([np.ones(len(rows)), *centred]))
    codes, unit = np.unique(np.full(len(rows), np.nan) if units is None else units[rows], return_inverse=True)
    coefficients, offsets, spread = _regress(values, below, design, unit, ~np.isnan(codes))
    level, *slopes = coefficients.tolist()
    mapped = ~np.isnan(codes)
    return Background(level, spread, names, ranges.tolist(), slopes, codes[mapped].tolist(), offsets[mapped].tolist())


def _regress(
    values: np.ndarray, below: np.ndarray, design: np.ndarray, unit: np.ndarray, mapped: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    from scipy.ndimage import median
    from scipy.special import log_ndtr

    fitted = median(values, unit, np.arange(len(mapped)))[unit]
    spread = max(MAD * np.median(abs(values - fitted)[~below]), LEAST_SPREAD)
    offsets = (median(values, unit, np.arange(len(mapped))) - np.median(values)) * mapped
    ridge = 1e-3 * np.diag(np.arange(design.shape[1]) > 0)
    for _ in range(STEPS):
        scores = (values - fitted) / spread
        kept = np.where(below, scores > -THRESHOLD, abs(scores) < THRESHOLD)
        limit = scores[below]
        mills = np.exp(-(limit**2) / 2 - math.log(2 * math.pi) / 2 - log_ndtr(limit))
        filled = values.copy()
        filled[below] = fitted[below] - spread * mills
        hidden = (spread**2 * (1 - limit * mills - mills**2))[kept[below]].sum()
        weighted = design.T * kept
        coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ (filled - offsets[unit]))
        trend = design @ coefficients
        offsets = mapped * np.bincount(unit, kept * (filled - trend)) / (np.bincount(unit, kept) + UNIT_PRIOR)
        moved = abs(trend + offsets[unit] - fitted).mean()
        fitted = trend + offsets[unit]
        variance = ((kept * (filled - fitted) ** 2).sum() + hidden) / max(kept.sum() - len(coefficients), 1)
        spread = max(math.sqrt(variance / TRIMMED), LEAST_SPREAD)
        if moved < 0.002:
            break
    # Real backgrounds have a longer upper tail than the normal, and results near detection are coarse.
    upper = np.quantile(np.where(below, 0, values - fitted), 0.9) / 1.2816
    return coefficients, offsets, float(max(spread, min(upper, 1.5 * spread), SPREAD_UNSEEN * below.mean() / 0.8))


def group_scale(departures: np.ndarray) -> float:
    """The robust standard deviation of a group's scores, which is over 1 where its elements rise together."""
    scores = group_scores(departures, 1)
    if np.isnan(scores).all():
        return 1.0
    return max(float(MAD * np.nanmedian(abs(scores - np.nanmedian(scores)))), 1.0)


def group_scores(departures: np.ndarray, scale: float) -> np.ndarray:
    """Of a group of pathfinders. No one of them counts for over five, and a sample needs half of them."""
    count = np.isfinite(departures).sum(axis=1)
    total = np.nansum(departures.clip(-THRESHOLD, 5), axis=1) / np.sqrt(np.maximum(count, 1))
    return np.where(2 * count >= departures.shape[1], total / scale, np.nan).astype(np.float32)


def clusters(positions: np.ndarray, chosen: np.ndarray, anomalous: np.ndarray) -> np.ndarray:
    """Number the `chosen` samples' anomalies. Mutual near neighbours are one if they are `anomalous` alike."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    nearest = KDTree(positions, balanced_tree=False).query(positions[chosen], NEIGHBOURS + 1)[1]
    number = np.full(len(positions) + 1, -1)
    number[chosen] = np.arange(len(chosen))
    this, rank = np.nonzero(number[nearest] >= 0)
    that = number[nearest[this, rank]]
    alike = (anomalous[this] & anomalous[that]).any(axis=1)
    links = sparse.csr_array((np.ones(alike.sum()), (this[alike], that[alike])), (len(chosen), len(chosen)))
    return connected_components(links.multiply(links.T), directed=False)[1]
