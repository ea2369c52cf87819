"""How well a block model names the rock in holes that it never saw. All that is learnt is learnt again in each fold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import spearmanr

from gossan.models.blocks.geometry import Composites
from gossan.models.blocks.model import RockEstimator, fit
from gossan.models.figures import (
    BlockGradeValidation,
    DistanceBand,
    GradeErrors,
    HoleValidation,
    RandomSplitValidation,
    RockMetrics,
    RockSummary,
)
from gossan.models.metrics import (
    block_interval,
    class_metrics,
    class_rates,
    reliability,
    tenths,
)
from gossan.models.splitters import NOWHERE, RoundRobinGroupKFold, WithinGroupHoldOut

RANDOM_SHARE = 0.3
GRADE_FOLDS = 20
COMMON = 0.01  # of the samples


class HeldOutRocks(NamedTuple):
    """The predictions for some hidden, logged samples."""

    rows: np.ndarray
    probability: np.ndarray
    nearest: np.ndarray  # the rock of the nearest sample that was not hidden
    distance: np.ndarray  # to it


def hole_folds(samples: Composites, folds: int, seed: int) -> list[np.ndarray]:
    """Masks that hide whole logged holes, assays and all."""
    holes = np.where(np.isin(samples.holes, samples.holes[samples.logged]), samples.holes, NOWHERE)
    return [fold.test for fold in RoundRobinGroupKFold(folds, seed).folds(samples, groups=holes)]


def random_split(samples: Composites, seed: int) -> np.ndarray:
    """Hides logged samples at random, as the paper does."""
    return WithinGroupHoldOut(RANDOM_SHARE, seed).test_mask(groups=np.where(samples.logged, samples.holes, NOWHERE))


def predict_held_out(estimator: RockEstimator, samples: Composites, hidden: np.ndarray) -> HeldOutRocks:
    rows = np.flatnonzero(hidden & samples.logged)
    known = samples.take(~hidden & samples.logged)
    model = fit(estimator, samples.take(~hidden), publish_grades=False).model
    distance, nearest = KDTree(known.points[:, :3]).query(samples.points[rows, :3])
    return HeldOutRocks(rows, model.at(samples.points[rows]), known.labels[nearest], distance)


def held_out_figures(samples: Composites, folds: Sequence[HeldOutRocks]) -> HoleValidation:
    joined = HeldOutRocks(*map(np.concatenate, zip(*folds, strict=True)))
    truth = samples.labels[joined.rows]
    calls = joined.probability.argmax(axis=1)
    right = calls == truth
    nearest_right = joined.nearest == truth
    confidence = joined.probability.max(axis=1)
    metrics = class_metrics(truth, joined.probability, samples.rocks)
    return HoleValidation(
        folds=len(folds),
        model=RockMetrics(**dict(metrics), common_f1=_summary(truth, calls, samples.rocks).common_f1),
        nearest=_summary(truth, joined.nearest, samples.rocks),
        commonest_rock=np.bincount(truth).max() / len(truth),
        gain=block_interval(right.astype(float) - nearest_right, samples.holes[joined.rows], tails=(0.05, 0.95)),
        by_distance=_by_distance(joined.distance, right, nearest_right),
        calibration=reliability(confidence, right, tenths(confidence)),
    )


def random_figures(samples: Composites, split: HeldOutRocks) -> RandomSplitValidation:
    truth = samples.labels[split.rows]
    return RandomSplitValidation(
        model=_summary(truth, split.probability.argmax(axis=1), samples.rocks),
        nearest=_summary(truth, split.nearest, samples.rocks),
    )


def grade_figures(samples: Composites, element: str, estimate: np.ndarray) -> BlockGradeValidation:
    assays = samples.grades[:, samples.elements.index(element)]
    known = ~np.isnan(assays)
    grade = assays[known]
    points = samples.points[known, :3]
    nearest = np.empty(len(grade))
    for train, test in RoundRobinGroupKFold(GRADE_FOLDS).folds(points, groups=samples.holes[known]):
        nearest[test] = grade[train][KDTree(points[train]).query(points[test])[1]]
    return BlockGradeValidation(
        count=len(grade), mean=grade.mean(), model=_errors(grade, estimate[known]), nearest=_errors(grade, nearest)
    )


def _errors(truth: np.ndarray, estimate: np.ndarray) -> GradeErrors:
    varied = np.ptp(truth) > 0 and np.ptp(estimate) > 0
    return GradeErrors(
        mean=estimate.mean(),
        rmse=np.sqrt(np.square(estimate - truth).mean()),
        rank_correlation=spearmanr(truth, estimate).statistic if varied else None,
    )


def _summary(truth: np.ndarray, calls: np.ndarray, rocks: list[str]) -> RockSummary:
    rates = class_rates(truth, calls, len(rocks))
    common = rates.rows >= min(COMMON * len(truth), rates.rows.max())
    return RockSummary(
        accuracy=np.mean(calls == truth),
        balanced_accuracy=rates.balanced_accuracy,
        macro_f1=rates.macro_f1,
        common_f1=rates.f1[common].mean(),
    )


def _by_distance(distance: np.ndarray, right: np.ndarray, nearest_right: np.ndarray) -> list[DistanceBand]:
    return [
        DistanceBand(
            count=len(rows),
            low=distance[rows[0]],
            high=distance[rows[-1]],
            mean=distance[rows].mean(),
            model=right[rows].mean(),
            nearest=nearest_right[rows].mean(),
        )
        for rows in np.array_split(np.argsort(distance, kind="stable"), min(10, len(distance)))
    ]
