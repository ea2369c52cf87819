"""The probabilistic neural network of Singer and Kouda (1997): Parzen densities with a width per class and variable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gossan.models.deposits.decisions import Costs, Priors, cheapest, cost_table, prior_shares
from gossan.models.deposits.likeness import BLOCK, log_means
from gossan.models.deposits.members import Lesson
from gossan.models.deposits.records import FIELDS

ITERATIONS = 25
NARROWEST, WIDEST = 0.02, 20.0  # of the variables' range
TETHER = 2.0  # holds each log width near the shared one; alone, leave-one-out fits a small class's accidents
MOST_PATTERNS = 4000  # that widths are fitted on


@dataclass(frozen=True)
class Parzen:
    patterns: np.ndarray  # the training rows, sorted by class
    sizes: np.ndarray
    widths: np.ndarray  # (class, variable)

    def log_density(self, values: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
        """A kernel's exponent is linear in a row and its square, so a block of rows needs one matrix product."""
        linear, constant, precision = (np.asarray(each, dtype) for each in self._terms())
        density, step = np.empty((len(values), len(self.sizes))), max(BLOCK // len(self.patterns), 1)
        for start in range(0, len(values), step):
            rows = np.asarray(values[start : start + step], dtype)
            logs = rows @ linear
            logs += constant
            density[start : start + step] = log_means(logs, self.sizes) - 0.5 * rows**2 @ precision.T
        return density - np.log(self.widths * np.sqrt(2 * np.pi)).sum(axis=1)

    def _terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        precision = self.widths**-2.0
        weighted = self.patterns * np.repeat(precision, self.sizes, axis=0)
        return np.ascontiguousarray(weighted.T), -0.5 * (weighted * self.patterns).sum(axis=1), precision

    def leave_one_out(self) -> tuple[float, np.ndarray]:
        """The cross-entropy of the patterns, each judged by the rest under their own priors; its slope by log width."""
        rows, labels = self.patterns.astype(np.float32), np.repeat(np.arange(len(self.sizes)), self.sizes)
        linear, constant, precision = (each.astype(np.float32) for each in self._terms())
        kernels, own = linear.T @ rows.T + constant[:, None], np.eye(len(self.sizes))[labels]
        np.fill_diagonal(kernels, np.where(self.sizes[labels] > 1, -np.inf, kernels.diagonal()))
        blocks = np.split(kernels, np.cumsum(self.sizes)[:-1])
        logs = np.column_stack([_normalise(block) for block in blocks]) - 0.5 * rows**2 @ precision.T
        logs += np.log(self.sizes / np.maximum(self.sizes - own, 1)) - np.log(self.widths).sum(axis=1)
        errors = (softmax(logs, axis=1) - own).astype(np.float32)
        classes = zip(blocks, np.split(rows, np.cumsum(self.sizes)[:-1]), errors.T, strict=True)
        spreads = np.array([_spread(block, patterns, rows, error) for block, patterns, error in classes])
        loss = (np.logaddexp.reduce(logs, axis=1) - (logs * own).sum(axis=1)).sum()
        return loss, spreads * precision - errors.sum(axis=0)[:, None]


def _normalise(logs: np.ndarray) -> np.ndarray:
    """Turn each column into shares of its sum, in place, and give the log of that sum."""
    peaks = logs.max(axis=0)
    logs -= peaks
    np.exp(np.maximum(logs, -40, out=logs), out=logs)
    logs /= (totals := logs.sum(axis=0))
    return peaks + np.log(totals)


def _spread(shares: np.ndarray, patterns: np.ndarray, rows: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Squared differences of rows from a class's patterns, weighted by each kernel's share and each row's error."""
    weighted = rows * errors[:, None]
    return errors @ rows**2 - 2 * (patterns * (shares @ weighted)).sum(axis=0) + (shares @ errors) @ patterns**2


def fit_widths(patterns: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """By leave-one-out: first one width for all, and from there one for each class and variable."""
    shape, ranges = (len(sizes), patterns.shape[1]), np.ptp(patterns, axis=0)
    ranges = np.where(ranges > 0, ranges, 1.0)
    scaled, limits = (patterns - patterns.min(axis=0)) / ranges, (np.log(NARROWEST), np.log(WIDEST))

    def shared(log_width: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slope = Parzen(scaled, sizes, np.full(shape, np.exp(log_width[0]))).leave_one_out()
        return loss / len(scaled), slope.sum(keepdims=True)[0] / len(scaled)

    start = minimize(shared, [-1.0], jac=True, bounds=[limits], tol=1e-3).x[0]

    def separate(logs: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slope = Parzen(scaled, sizes, np.exp(logs).reshape(shape)).leave_one_out()
        return loss + TETHER * np.square(logs - start).sum(), slope.ravel() + 2 * TETHER * (logs - start)

    first = np.full(shape, start).ravel()
    best = minimize(separate, first, jac=True, bounds=[limits] * len(first), options={"maxiter": ITERATIONS})
    return np.exp(best.x).reshape(shape) * ranges


class Pnn(ClassifierMixin, BaseEstimator):
    """For any numeric variables. `widths` are fitted unless given, as one number or by class and variable."""

    def __init__(self, widths: Any = None, priors: Priors = "equal", costs: Costs = None) -> None:
        self.widths, self.priors, self.costs = widths, priors, costs

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
        self.centre_ = X.mean(axis=0)  # far from the origin, squares would swamp their differences
        patterns = X[np.argsort(labels, kind="stable")] - self.centre_
        widths = fit_widths(patterns, sizes) if self.widths is None else self.widths
        self.parzen_ = Parzen(patterns, sizes, np.broadcast_to(widths, (len(sizes), X.shape[1])).astype(float))
        return self

    def log_density(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.parzen_.log_density(validate_data(self, X, reset=False) - self.centre_, np.float64)

    def predict_proba(self, X: Any) -> np.ndarray:
        density = self.log_density(X)
        return softmax(density + np.log(prior_shares(self.priors, self.classes_, self.parzen_.sizes)), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        called = cheapest(self.predict_proba(X), cost_table(self.costs, self.classes_))
        return self.classes_[called]


@dataclass(frozen=True)
class Presence(Parzen):
    """The network on whether each term is listed. As in the paper, a mineral that is not listed is absent."""

    columns: np.ndarray

    @classmethod
    def taught(cls, lesson: Lesson) -> Self:
        columns = np.flatnonzero(lesson.features.views < len(FIELDS))

        def patterns(most: int) -> tuple[np.ndarray, np.ndarray]:
            rows = lesson.spread(most)
            return (lesson.counts[rows][:, columns] > 0).toarray().astype(np.uint8), np.bincount(lesson.labels[rows])

        return cls(*patterns(len(lesson.labels)), fit_widths(*patterns(int(MOST_PATTERNS * lesson.effort))), columns)

    def support(self, counts: sparse.csr_array) -> np.ndarray:
        return self.log_density((counts[:, self.columns] > 0).toarray())
