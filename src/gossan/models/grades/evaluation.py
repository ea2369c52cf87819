"""What held-out predictions say of a grade model, as plain JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gossan.models.grades.classifier import Tested
from gossan.models.multiclass import class_metrics
from gossan.models.statistics import TAILS, reliability, resampled_totals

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
    truth, _, support, _ = tested.take(rows := tested.truth >= 0)
    classes, is_right = [truth == n for n in range(support.shape[1])], support.argmax(axis=1) == truth
    present, right = np.split(resampled_totals(groups[rows], [*classes, *(each & is_right for each in classes)]), 2)
    return np.quantile(np.mean(right / np.maximum(present, 1), axis=0, where=present > 0), TAILS).tolist()


def calibration(tested: Tested) -> dict[str, Any]:
    """How often the top class occurs at each band of its probability, and the Brier score beside a constant's."""
    truth, probability, _, _ = tested.take(tested.truth >= 0)
    top, chance = truth == probability.shape[1] - 1, probability[:, -1]
    briers = {"brier": float(np.mean((chance - top) ** 2)), "constant_brier": float(top.var())}
    return reliability(chance, top, np.digitize(chance, BANDS)) | briers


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
