"""Assays: stand-ins below detection, log-ratios, principal components and local singularity.

`parts` has elements on its first axis, and samples or cells on the rest. Units and closure do not matter,
so long as each element keeps one unit. A concentration that is not positive is a gap.
"""

import math
from typing import NamedTuple

import numpy as np

from gossan.features.kernel import kernel

FEWEST_BELOW = 10
KNOTS = 24

MOST_SAMPLES = 10_000
SUPPORT = 0.75  # the share of samples that the search for outliers takes to be background
STEPS = 20
RIDGE = 1e-3  # of the mean variance: elements that sit at a detection limit together have none between them

SIDES = (3, 5, 9, 13, 17)  # of the squares, in cells
SINGULARITY_REACH = max(SIDES) // 2


def fit_stand_ins(ppm: np.ndarray, below: np.ndarray) -> list[list[float]]:
    """Rows of a limit and the geometric mean of all that is known to lie under it.

    `ppm` holds measurements, or where `below`, limits.
    """
    order = np.lexsort((~below, ppm))
    upper = ppm[order]
    best_guess = np.log(np.where(below, ppm / 2, ppm))[order]
    limits = (
        np.unique(np.quantile(ppm[below], np.linspace(0, 1, KNOTS), method="nearest")) if below.any() else upper[:0]
    )
    limits = np.union1d(limits, np.quantile(ppm, [0.1, 0.3, 0.5, 0.7, 0.9, 1], method="nearest"))
    under = np.searchsorted(upper, limits)
    means = np.exp(np.r_[0, np.cumsum(best_guess)][under] / np.maximum(under, 1))
    return np.column_stack([limits, np.where(under >= FEWEST_BELOW, means, limits)]).tolist()


def stand_ins(limits: np.ndarray, fit: list[list[float]]) -> np.ndarray:
    """Half of each limit, or what finer analyses usually found beneath it, if that is less.

    Half alone would turn an old survey's "<100" into an anomaly over a background of 5.
    """
    known, means = np.array(fit).T
    return np.minimum(limits / 2, np.interp(limits, known, means))


class Components(NamedTuple):
    """A fit in plain lists. Each runs over `elements`, and describes their centred log-ratios."""

    elements: list[int]  # indexes into the parts
    centre: list[float]
    precision: list[list[float]]
    loadings: list[list[float]]  # one row for each component
    explained: list[float]  # each component's share of the variance


def clr(parts: np.ndarray) -> np.ndarray:
    """Centred log-ratios: the log of each part over the geometric mean of all. A gap in one is a gap in all."""
    logs = _logs(parts)
    return logs - sum(logs) / len(logs)  # added in order, which NumPy's sum does not promise


def ilr(parts: np.ndarray) -> np.ndarray:
    """Isometric log-ratios, as pivot coordinates: each part but the last against those that follow it."""
    logs = _logs(parts)
    following = np.cumsum(logs[:0:-1], axis=0)[::-1]
    counts = np.arange(len(following), 0, -1, dtype=logs.dtype).reshape(-1, *[1] * (logs.ndim - 1))
    return np.sqrt(counts / (counts + 1)) * (logs[:-1] - following / counts)


def fit_components(parts: np.ndarray, count: int = 5) -> Components | None:
    """Up to `count` principal components of the background in `parts` (elements, samples), or None if too few.

    The covariance is a reweighted minimum covariance determinant, found by concentration steps from the
    median, so mineralised samples do not turn the axes. Elements that most samples lack are left out.
    """
    from scipy.stats import chi2

    logs = _logs(parts[:, :: parts.shape[1] // MOST_SAMPLES + 1]).astype(float)
    elements = np.flatnonzero(2 * np.isfinite(logs).sum(axis=1) > logs.shape[1])
    logs = logs[elements][:, _enough(logs[elements])]
    if len(elements) < 3 or logs.shape[1] < 2 * len(elements) or np.isnan(logs).all(axis=1).any():
        return None
    size = len(elements)
    freedom = np.isfinite(logs).sum(axis=0) - 1
    centring = np.eye(size) - 1 / size
    centre = np.nanmedian(logs, axis=1)
    precision = centring
    for step in range(STEPS + 1):
        ratios = centring @ _deviations(logs, centre, precision)
        distances = (ratios * (precision @ ratios)).sum(axis=0)
        typical = distances / chi2.median(np.arange(1, size))[freedom - 1]
        kept = typical <= np.quantile(typical, SUPPORT)
        if step == STEPS:  # take back all that are not clear outliers
            kept |= distances <= np.median(typical) * chi2.ppf(0.975, freedom)
        centre = centre + ratios[:, kept].mean(axis=1)
        covariance = np.cov(ratios[:, kept])
        if covariance.trace() < 1e-12:
            return None
        precision = centring @ np.linalg.inv(covariance + RIDGE * covariance.trace() / size * np.eye(size)) @ centring
    variances, axes = (each.T[::-1][: min(count, size - 1)] for each in np.linalg.eigh(covariance))
    axes = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    fit = centre - centre.mean(), precision, axes @ centring, variances / covariance.trace()
    return Components(elements.tolist(), *(each.tolist() for each in fit))


def scores(parts: np.ndarray, fit: Components) -> np.ndarray:
    """Each component's score, in natural-log units, as (components, ...). Reads no other cell.

    A missing element takes the value that the others make likeliest. With fewer than half, a score is a gap.
    """
    logs = _logs(parts[fit.elements]).reshape(len(fit.elements), -1)
    usable = _enough(logs)
    deviations = _deviations(logs[:, usable], np.array(fit.centre), np.array(fit.precision))
    out = np.full((len(fit.loadings), logs.shape[1]), np.nan, np.float32)
    for score, loadings in zip(out, fit.loadings, strict=True):
        score[usable] = sum(map(np.multiply, loadings, deviations))  # in order, which BLAS does not promise
    return out.reshape(len(out), *parts.shape[1:])


def _logs(parts: np.ndarray) -> np.ndarray:
    return np.log(np.where((parts > 0) & (parts < np.inf), parts, np.nan))


def _enough(logs: np.ndarray) -> np.ndarray:
    return np.isfinite(logs).sum(axis=0) >= max(len(logs) / 2, 2)


def _deviations(logs: np.ndarray, centre: np.ndarray, precision: np.ndarray) -> np.ndarray:
    deviations = np.subtract(logs, centre[:, None], order="C")
    size = len(centre)
    gappy = np.flatnonzero(np.isnan(deviations).any(axis=0))
    _complete(deviations, gappy, precision, np.empty(size, np.int64), np.empty((size, size + 1)))
    return deviations


@kernel
def _complete(
    deviations: np.ndarray, samples: np.ndarray, precision: np.ndarray, missing: np.ndarray, system: np.ndarray
) -> None:
    """Fill gaps with their Gaussian conditional mean. The precision is blind to dilution, and so is this."""
    for sample in samples:
        count = 0
        for element in range(len(precision)):
            if math.isnan(deviations[element, sample]):
                deviations[element, sample] = 0
                missing[count] = element
                count += 1
        for i in range(count):
            system[i, count] = 0
            for element in range(len(precision)):
                system[i, count] -= precision[missing[i], element] * deviations[element, sample]
            for j in range(count):
                system[i, j] = precision[missing[i], missing[j]]
        for pivot in range(count):
            for i in range(count):
                factor = system[i, pivot] / system[pivot, pivot] if i != pivot else 0.0
                for j in range(pivot, count + 1):
                    system[i, j] -= factor * system[pivot, j]
        for i in range(count):
            deviations[missing[i], sample] = system[i, count] / system[i, i]


def singularity(concentration: np.ndarray) -> np.ndarray:
    """The exponent at each cell of a grid of concentrations. The result is smaller by the reach on every side.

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
    return np.where(
        present[SINGULARITY_REACH:-SINGULARITY_REACH, SINGULARITY_REACH:-SINGULARITY_REACH], 2 + slope, np.nan
    ).astype(np.float32)


def _square_sums(values: np.ndarray, side: int) -> np.ndarray:
    from scipy.ndimage import correlate1d  # not a running sum, whose rounding would depend on the tile

    rows = correlate1d(values, np.ones(side), axis=1)[:, SINGULARITY_REACH:-SINGULARITY_REACH]
    return correlate1d(rows, np.ones(side), axis=0)[SINGULARITY_REACH:-SINGULARITY_REACH]
