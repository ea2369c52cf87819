"""Stand-ins for results below a detection limit."""

import numpy as np

FEWEST_BELOW = 10
KNOTS = 24


def fit_stand_ins(ppm: np.ndarray, below: np.ndarray) -> list[list[float]]:
    """Rows of a limit and the geometric mean of all that is known to lie under it.

    `ppm` holds measurements, or where `below`, limits.
    """
    order = np.lexsort((~below, ppm))
    upper, best_guess = ppm[order], np.log(np.where(below, ppm / 2, ppm))[order]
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
