"""Log-ratios of concentrations, and their robust principal components.

`parts` has elements on its first axis, and samples or cells on the rest. Units and closure do not matter,
so long as each element keeps one unit. A concentration that is not positive is a gap.
"""

import math
from typing import NamedTuple

import numpy as np

from gossan.features.kernel import kernel

MOST_SAMPLES = 10_000
SUPPORT = 0.75  # the share of samples that the search for outliers takes to be background
STEPS = 20
RIDGE = 1e-3  # of the mean variance: elements that sit at a detection limit together have none between them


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
    size, freedom = len(elements), np.isfinite(logs).sum(axis=0) - 1
    centring = np.eye(size) - 1 / size
    centre, precision = np.nanmedian(logs, axis=1), centring
    for step in range(STEPS + 1):
        ratios = centring @ _deviations(logs, centre, precision)
        distances = (ratios * (precision @ ratios)).sum(axis=0)
        typical = distances / chi2.median(np.arange(1, size))[freedom - 1]
        kept = typical <= np.quantile(typical, SUPPORT)
        if step == STEPS:  # take back all that are not clear outliers
            kept |= distances <= np.median(typical) * chi2.ppf(0.975, freedom)
        centre, covariance = centre + ratios[:, kept].mean(axis=1), np.cov(ratios[:, kept])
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
    deviations, size = np.subtract(logs, centre[:, None], order="C"), len(centre)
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
                deviations[element, sample], missing[count] = 0, element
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
