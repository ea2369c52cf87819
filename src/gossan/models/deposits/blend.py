"""Members' support made into calibrated probabilities, by weights that depend on how much a record says."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

RICH = 24  # terms, from which a record counts as full
TETHER = 0.2  # for each record: holds the members to a like say, unless one is clearly better
PRIOR_SAY = 1.0  # holds their sum near 1 where there are few held-out records


def first_weights(members: int) -> np.ndarray:
    """(member, thinnest or fullest record)"""
    return np.full((members, 2), 1 / members)


def blended(support: np.ndarray, amounts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`support` is (record, type, member). A record with no term favours nothing."""
    return np.einsum("rtm,rm->rt", support, _richness(amounts) @ weights.T)


def fit_weights(support: np.ndarray, priors: np.ndarray, amounts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Those that make held-out records likeliest. `priors` are logs, for each record, and -inf where untrained."""
    start, richness, rows = first_weights(support.shape[2]), _richness(amounts), np.arange(len(labels))
    tether = TETHER * len(labels)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(start.shape)
        logs = log_softmax(blended(support, amounts, weights) + priors, axis=1)
        errors = np.exp(logs)
        errors[rows, labels] -= 1
        uneven, excess = weights - weights.mean(axis=0), weights.sum(axis=0) - 1
        penalty = tether * np.square(uneven).sum() + PRIOR_SAY * np.square(excess).sum()
        slope = np.einsum("rt,rtm->rm", errors, support).T @ richness + 2 * (tether * uneven + PRIOR_SAY * excess)
        return penalty - logs[rows, labels].sum(), slope.ravel()

    return minimize(loss, start.ravel(), jac=True, bounds=[(0.001, 2)] * start.size, tol=1e-6).x.reshape(start.shape)


def _richness(amounts: np.ndarray) -> np.ndarray:
    rich = np.log(np.clip(amounts, 1, RICH)) / np.log(RICH)
    return np.column_stack([1 - rich, rich]) * (amounts > 0)[:, None]
