"""What held-out probabilities say of a model of several classes, as plain JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

ALARM_RATES = np.r_[0, np.geomspace(0.001, 0.1, 15), np.linspace(0.15, 1, 18)]


def class_metrics(
    truth: np.ndarray, probability: np.ndarray, classes: Sequence[str], calls: np.ndarray | None = None
) -> dict[str, Any]:
    """`truth` numbers the classes, and each row is called its likeliest, unless `calls` says otherwise.

    Means are over the classes that occur. The confusion matrix has a row for each true class.
    """
    count, calls = len(classes), probability.argmax(axis=1) if calls is None else calls
    confusion = np.bincount(truth * np.int64(count) + calls, minlength=count**2).reshape(count, count)
    right, true, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    rates = {
        "precision": right / np.maximum(called, 1),
        "recall": right / np.maximum(true, 1),
        "f1": 2 * right / np.maximum(true + called, 1),
    }
    member = truth[:, None] == np.arange(count)
    by_class = {
        name: {"count": int(true[n])}
        | {rate: float(values[n]) for rate, values in rates.items()}
        | _ranking(probability[:, n], member[:, n])
        for n, name in enumerate(classes)
    }
    return {
        "count": len(truth),
        "accuracy": float(right.sum() / len(truth)),
        "balanced_accuracy": float(rates["recall"][true > 0].mean()),
        "macro_f1": float(rates["f1"][true > 0].mean()),
        "micro_auc": _ranking(probability.ravel(), member.ravel())["auc"],
        "classes": list(classes),
        "confusion": confusion.tolist(),
        "alarm_rates": ALARM_RATES.round(4).tolist(),
        "by_class": by_class,
    }


def _ranking(scores: np.ndarray, member: np.ndarray) -> dict[str, Any]:
    """The area under the ROC curve, and the curve's recall at each of ALARM_RATES."""
    if member.all() or not member.any():
        return {"auc": None, "roc": []}
    members, others = np.sort(scores[member]), np.sort(scores[~member])
    cuts = np.unique(members)[::-1]  # the curve rises only at these, and slopes across any tie
    recall, alarm = _share_passing(members, cuts), _share_passing(others, cuts)
    return {"auc": float(np.trapezoid(recall, alarm)), "roc": np.interp(ALARM_RATES, alarm, recall).round(4).tolist()}


def _share_passing(ordered: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    below = np.column_stack([np.searchsorted(ordered, cuts, "right"), np.searchsorted(ordered, cuts)])
    return np.r_[0, 1 - below.ravel() / len(ordered), 1]
