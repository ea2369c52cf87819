"""What held-out predictions say of a grade model, as plain JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gossan.models.grades.classifier import Tested
from gossan.models.multiclass import class_metrics
from gossan.models.validation import RESAMPLES

BANDS = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9]
HEADLINE = ("count", "accuracy", "balanced_accuracy", "precision", "recall")


def measures(tested: Tested, names: Sequence[str]) -> dict[str, Any]:
    """Those of `class_metrics`. The precision and recall beside them are the top class's."""
    truth, _, support, _ = tested.take(tested.truth >= 0)
    if not len(truth):
        return dict.fromkeys(HEADLINE) | {"count": 0}
    found = class_metrics(truth, support, names)
    return found | {rate: found["by_class"][names[-1]][rate] for rate in ("precision", "recall")}


def headline(tested: Tested) -> dict[str, Any]:
    found = measures(tested, [str(n) for n in range(tested.support.shape[1])])
    return {key: found[key] for key in HEADLINE}


def majority(tested: Tested) -> dict[str, Any]:
    """The control, which calls every metre the class that was commonest in training."""
    return headline(tested._replace(support=np.eye(tested.support.shape[1])[tested.majority]))


def interval(tested: Tested, groups: np.ndarray) -> list[float]:
    """A 95% interval for balanced accuracy, from resampling whole groups."""
    rows = tested.truth >= 0
    truth, member = tested.truth[rows], np.unique(groups[rows], return_inverse=True)[1]
    tallies = np.zeros((2, member.max() + 1, tested.support.shape[1]))
    np.add.at(tallies[0], (member, truth), tested.support[rows].argmax(axis=1) == truth)
    np.add.at(tallies[1], (member, truth), 1)
    count = tallies.shape[1]
    right, present = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES) @ tallies
    balanced = np.mean(right / np.maximum(present, 1), axis=1, where=present > 0)
    return np.quantile(balanced, [0.025, 0.975]).tolist()


def reliability(tested: Tested) -> dict[str, Any]:
    """How often the top class occurs at each band of its probability, and the Brier score beside a constant's."""
    truth, probability, _, _ = tested.take(tested.truth >= 0)
    top, chance = truth == probability.shape[1] - 1, probability[:, -1]
    band = np.unique(np.digitize(chance, BANDS), return_inverse=True)[1]
    counts = np.bincount(band)
    return {
        "probability": (np.bincount(band, chance) / counts).round(4).tolist(),
        "observed": (np.bincount(band, top) / counts).round(4).tolist(),
        "count": counts.tolist(),
        "brier": float(np.mean((chance - top) ** 2)),
        "constant_brier": float(top.var()),
    }


def comparison(first: np.ndarray, second: np.ndarray, groups: np.ndarray) -> dict[str, float | None]:
    """The paper's statistics for two models' probabilities of the top class, on the same metres.

    Neighbouring metres are not independent, so the paired t-test is also given for the groups' means.
    """
    difference, member = first - second, np.unique(groups, return_inverse=True)[1]
    t, p = _t_test(difference)
    return {
        "correlation": float(np.corrcoef(first, second)[0, 1]) if min(np.ptp(first), np.ptp(second)) > 1e-9 else None,
        "mean_difference": float(difference.mean()),
        "spread": float(difference.std()),
        "t": t,
        "p": p,
        "p_by_prospect": _t_test(np.bincount(member, difference) / np.bincount(member))[1],
    }


def _t_test(differences: np.ndarray) -> tuple[float | None, float | None]:
    from scipy.special import stdtr

    if np.ptp(differences) < 1e-12:
        return None, None
    t = differences.mean() / differences.std(ddof=1) * np.sqrt(len(differences))
    return float(t), float(2 * stdtr(len(differences) - 1, -abs(t)))
