"""How well a block model names the rock in holes that it never saw. All that is learnt is learnt again in each fold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from gossan.models.blocks.model import Estimator, fit
from gossan.models.blocks.samples import Samples
from gossan.models.multiclass import class_metrics
from gossan.models.statistics import block_interval, reliability, tenths

RANDOM_SHARE = 0.3
GRADE_FOLDS = 20
COMMON = 0.01
SUMMARY = ("accuracy", "balanced_accuracy", "macro_f1", "common_f1")


class Trial(NamedTuple):
    """What was said of some hidden, logged samples."""

    rows: np.ndarray
    probability: np.ndarray
    nearest: np.ndarray  # the rock of the nearest sample that was not hidden
    distance: np.ndarray  # to it


def hole_folds(samples: Samples, folds: int, seed: int) -> list[np.ndarray]:
    """Masks that hide whole holes, assays and all."""
    holes = np.random.default_rng(seed).permutation(np.unique(samples.holes[samples.logged]))
    return [np.isin(samples.holes, holes[fold::folds]) for fold in range(min(folds, len(holes)))]


def random_split(samples: Samples, seed: int) -> np.ndarray:
    """Hides samples at random, as the paper does, though never the first that is logged in a hole."""
    hidden, logged = np.zeros(len(samples), bool), np.flatnonzero(samples.logged)
    others = np.delete(logged, np.unique(samples.holes[logged], return_index=True)[1])
    hidden[np.random.default_rng(seed).permutation(others)[: max(round(RANDOM_SHARE * len(logged)), 1)]] = True
    return hidden


def trial(estimator: Estimator, samples: Samples, hidden: np.ndarray) -> Trial:
    rows, known = np.flatnonzero(hidden & samples.logged), samples.take(~hidden & samples.logged)
    model = fit(estimator, samples.take(~hidden), publish_grades=False).model
    distance, nearest = KDTree(known.points[:, :3]).query(samples.points[rows, :3])
    return Trial(rows, model.at(samples.points[rows]), known.labels[nearest], distance)


def held_out_figures(samples: Samples, trials: Sequence[Trial]) -> dict[str, Any]:
    joined = Trial(*map(np.concatenate, zip(*trials, strict=True)))
    truth, holes = samples.labels[joined.rows], samples.holes[joined.rows]
    model, control = joined.probability.argmax(axis=1) == truth, joined.nearest == truth
    confidence = joined.probability.max(axis=1)
    return {
        "folds": len(trials),
        "model": _figures(truth, joined.probability, samples.rocks),
        "nearest": _summary(truth, _certain(joined.nearest, samples.rocks), samples.rocks),
        "commonest_rock": float(np.bincount(truth).max() / len(truth)),
        "gain": block_interval(model.astype(float) - control, holes, tails=(0.05, 0.95)),
        "by_distance": _profile(joined.distance, model=model, nearest=control),
        "calibration": reliability(confidence, model, tenths(confidence)),
    }


def random_figures(samples: Samples, split: Trial) -> dict[str, Any]:
    truth, rocks = samples.labels[split.rows], samples.rocks
    nearest = _certain(split.nearest, rocks)
    return {"model": _summary(truth, split.probability, rocks), "nearest": _summary(truth, nearest, rocks)}


def grade_figures(samples: Samples, element: str, estimate: np.ndarray) -> dict[str, Any]:
    """Estimates from other holes, beside the nearest assay in another hole."""
    grade = samples.grades[:, samples.elements.index(element)]
    known = ~np.isnan(grade)
    grade, estimate, points = grade[known], estimate[known], samples.points[known, :3]
    folds, nearest = np.unique(samples.holes[known], return_inverse=True)[1] % GRADE_FOLDS, np.empty(len(grade))
    for hidden in (folds == fold for fold in np.unique(folds)):
        nearest[hidden] = grade[~hidden][KDTree(points[~hidden]).query(points[hidden])[1]]
    errors = {"model": _errors(grade, estimate), "nearest": _errors(grade, nearest)}
    return {"count": len(grade), "mean": float(grade.mean())} | errors


def _certain(labels: np.ndarray, rocks: list[str]) -> np.ndarray:
    return np.eye(len(rocks), dtype=np.float32)[labels]


def _errors(truth: np.ndarray, estimate: np.ndarray) -> dict[str, float | None]:
    varied = np.ptp(truth) > 0 and np.ptp(estimate) > 0
    return {
        "mean": float(estimate.mean()),
        "rmse": float(np.sqrt(np.square(estimate - truth).mean())),
        "rank_correlation": float(np.corrcoef(rankdata(truth), rankdata(estimate))[0, 1]) if varied else None,
    }


def _figures(truth: np.ndarray, probability: np.ndarray, rocks: list[str]) -> dict[str, Any]:
    """`common_f1` leaves out the rocks that are too scarce for any model to find."""
    metrics = class_metrics(truth, probability, rocks)
    least = min(COMMON * len(truth), np.bincount(truth).max())
    return metrics | {
        "common_f1": float(np.mean([c["f1"] for c in metrics["by_class"].values() if c["count"] >= least]))
    }


def _summary(truth: np.ndarray, probability: np.ndarray, rocks: list[str]) -> dict[str, float]:
    figures = _figures(truth, probability, rocks)
    return {name: figures[name] for name in SUMMARY}


def _profile(measure: np.ndarray, **right: np.ndarray) -> list[dict[str, float]]:
    """Accuracy in each tenth of the samples, by rising `measure`."""
    return [
        {"count": len(rows), "low": float(measure[rows[0]]), "high": float(measure[rows[-1]])}
        | {"mean": float(measure[rows].mean())}
        | {name: float(each[rows].mean()) for name, each in right.items()}
        for rows in np.array_split(np.argsort(measure, kind="stable"), min(10, len(measure)))
    ]
