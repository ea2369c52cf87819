"""From a learner's scores or votes to probabilities, by a fit to rows that it was not trained on.

Scores take Platt's (1999) scaling, `probability = expit(slope * score + intercept)`. Votes take a power.
"""

import numpy as np
from scipy.special import expit, logit

POWERS = (0.8, 1.0, 1.2, 1.5, 1.9, 2.4, 3.0)
CORRECTIONS = (0.0, 0.05, 0.1, 0.15, 0.2)
COMMON = 0.01  # rarer classes are too few to steer the correction


def platt(
    scores: np.ndarray, happened: np.ndarray, rate: float, weight: np.ndarray | float = 1.0
) -> tuple[float, float]:
    """The slope and intercept at the real rate, by Newton's method. Scores that rank backwards leave just the rate."""
    flat = (0.0, float(logit(rate)))
    if happened.all() or not happened.any():
        return flat
    design = np.stack([scores, np.ones(len(scores))])
    ridge = np.diag([1.0, 1e-9])
    line = np.array(flat)
    for _ in range(100):
        chance = expit(line @ design)
        curvature = (design * (weight * chance * (1 - chance))) @ design.T + ridge
        step = np.linalg.solve(curvature, design @ (weight * (happened - chance)) - ridge @ line)
        reach = np.abs(step @ design).max()
        line += step / max(reach / 4, 1)  # a full step overshoots when the class is rare
        if reach < 1e-3:
            break
    return (line[0], line[1]) if line[0] > 0 else flat


def weighted_platt(scores: np.ndarray, happened: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The slope and intercept for a map, whose ranks must not change: the slope is drawn to 1, and stays above 0.

    That bound needs a general optimiser, which takes five times as long as `platt` (22 ms against 4 ms on 60,000
    rows), so it does not serve for grades, which calibrate every cut-off of every element in every fold.
    """
    from scipy.optimize import minimize

    sign = np.where(happened, 1, -1)

    def loss(line: np.ndarray) -> float:
        return weight @ np.logaddexp(0, -sign * (line[0] * scores + line[1])) + (line[0] - 1) ** 2 / 2

    slope, intercept = minimize(loss, [1, 0], bounds=[(0.1, None), (None, None)]).x
    return float(slope), float(intercept)


def prior_correction(votes: np.ndarray, labels: np.ndarray) -> float:
    """The power of each class's frequency by which to divide its votes.

    Averaging erodes thin and scarce rocks. This gives back as much as is best for accuracy and macro-F1 together.
    """
    count = np.bincount(labels)

    def merit(correction: float) -> float:
        called = (votes * count**-correction).argmax(axis=1)
        right = np.bincount(labels[called == labels], minlength=len(count))
        f1 = 2 * right / (count + np.bincount(called, minlength=len(count)))
        return right.sum() / len(labels) + f1[count >= min(COMMON * len(labels), count.max())].mean()

    return max(CORRECTIONS, key=merit)


def sharpness(votes: np.ndarray, labels: np.ndarray) -> float:
    """The power of the votes that makes the best probabilities, by the Brier score. It changes no row's class."""

    def error(power: float) -> float:
        probability = votes**power / (votes**power).sum(axis=1, keepdims=True)
        return np.square(probability).sum() - 2 * probability[np.arange(len(labels)), labels].sum()

    return min(POWERS, key=error)
