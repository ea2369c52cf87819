"""Choose, from holes left out, how much each family of trees counts and how votes become probabilities."""

import numpy as np
from scipy.optimize import nnls

from gossan.models.blocks.planting import Habit, Nursery

ROUNDS = 3
ALIKE = 0.005  # ridge, which shares weight between families that the holes cannot tell apart
POWERS = (0.8, 1.0, 1.2, 1.5, 1.9, 2.4, 3.0)
CORRECTIONS = (0.0, 0.05, 0.1, 0.15, 0.2)
COMMON = 0.01  # rarer rocks are too few to steer the correction


def family_weights(nursery: Nursery, families: list[tuple[Habit, np.ndarray]]) -> np.ndarray:
    """The mixture with the least squared error in unseen holes, were each family to have endless trees.

    A few trees' mean is noisy. Products between separate rounds have no such noise in them, on average.
    """
    truth = np.arange(len(nursery.labels)), nursery.labels
    sums, own_squares = [], []
    for habit, normals in families:
        rounds = [nursery.unseen_means(list(nursery.round(habit, normals))) for _ in range(ROUNDS)]
        sums.append(sum(rounds[1:], rounds[0]))
        own_squares.append(sum(np.square(each).sum(dtype=float) for each in rounds))
    products = np.array([[(one * other).sum(dtype=float) for one in sums] for other in sums])
    gram = products / ROUNDS**2
    np.fill_diagonal(gram, (products.diagonal() - own_squares) / (ROUNDS * (ROUNDS - 1)))
    right = np.array([each[truth].sum(dtype=float) / ROUNDS for each in sums])
    weights = _least_squares(gram / len(nursery.labels), right / len(nursery.labels))
    return weights / weights.sum() if weights.any() else np.full(len(families), 1 / len(families))


def _least_squares(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Non-negative weights from normal equations that noise may have left indefinite."""
    values, vectors = np.linalg.eigh(gram)
    roots = np.sqrt(values.clip(0) + ALIKE)
    return nnls(roots[:, None] * vectors.T, vectors.T @ right / roots)[0]


def prior_correction(votes: np.ndarray, labels: np.ndarray) -> float:
    """The power of each rock's frequency by which to divide its votes.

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
    """The power of the votes that makes the best probabilities, by the Brier score. It changes no block's rock."""

    def error(power: float) -> float:
        probability = votes**power / (votes**power).sum(axis=1, keepdims=True)
        return np.square(probability).sum() - 2 * probability[np.arange(len(labels)), labels].sum()

    return min(POWERS, key=error)
