"""What held-out scores say of a model, beside a control that uses no evidence. Intervals resample blocks of ground."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from gossan.models.metrics import (
    TAILS,
    Interval,
    Metrics,
    Reliability,
    block_interval,
    omitted_if_none,
    reliability,
    resampled_totals,
    tenths,
)
from gossan.models.splitters import FOLDS, Fold, RandomKFold

CURVE = np.linspace(0, 1, 201)
ENOUGH_DEPOSITS = 10
RANDOM_FOLDS = 3
COVER_BANDS = (0, 10, 50, 200, 500)  # metres at which each starts

Verdict = Literal["too_few", "behind_control", "like_chance", "like_control", "beats_control"]


class SuccessCurve(Metrics):
    area: list[float]
    deposits: list[float]


class SuccessRate(Metrics):
    search: float  # the share of the area that outranks a deposit, on average
    top10: float  # the share of the deposits in the best tenth of the area
    success_rate: SuccessCurve


class PredictionArea(Metrics):
    """Where the two curves of a prediction-area plot cross."""

    area: float
    deposits: float


class SearchMetrics(SuccessRate):
    intervals: dict[str, Interval]  # of `search` and `top10`
    prediction_area: PredictionArea
    auc_against_barren: float | None = omitted_if_none()


class Advantage(Metrics):
    """How much less of the area the model searches than the control does."""

    search: float
    interval: Interval


class ControlComparison(Metrics):
    verdict: Verdict
    advantage: Advantage
    blocks_with_deposits: int


class Confusion(Metrics):
    true_positive: int
    false_negative: int
    false_positive: int
    true_negative: int


class RocCurve(Metrics):
    false_positive_rate: list[float]
    recall: list[float]


class PrecisionRecallCurve(Metrics):
    recall: list[float]
    precision: list[float]


class BinaryMetrics(Metrics):
    against: str | None = omitted_if_none()  # the kind of row that deposits were told from
    auc: float
    accuracy: float
    precision: float
    recall: float
    f1: float
    kappa: float
    mcc: float
    brier: float
    intervals: dict[str, Interval]  # of each figure above
    confusion: Confusion
    roc: RocCurve
    precision_recall: PrecisionRecallCurve
    calibration: Reliability


class CoverBand(Metrics):
    top: int = Field(validation_alias="from", serialization_alias="from")  # metres
    bottom: int | None = Field(validation_alias="to", serialization_alias="to")
    area: float
    deposits: int
    search: float | None


class CoverMetrics(Metrics):
    source: str
    bands: list[CoverBand]


class RandomSplitMetrics(SuccessRate):
    note: str
    auc: float
    accuracy: float


class SpatialValidation(Metrics):
    """A job's `validation`. It has either the reason why it was `skipped`, or the figures."""

    block: float
    buffer: float
    folds: int
    skipped: str | None = omitted_if_none()
    verdict: Verdict | None = omitted_if_none()
    advantage: Advantage | None = omitted_if_none()
    blocks_with_deposits: int | None = omitted_if_none()
    model: SearchMetrics | None = omitted_if_none()
    control: SearchMetrics | None = omitted_if_none()
    by_cover: CoverMetrics | None = omitted_if_none()
    classification: BinaryMetrics | None = omitted_if_none()
    share_with_data: float | None = omitted_if_none()
    random_split: RandomSplitMetrics | None = omitted_if_none()


def share_above(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The share of `among` that outranks each score. A tie counts half."""
    ordered = np.sort(among)
    return 1 - (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))


def nearness(xy: np.ndarray, deposit: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """The control: held-out ground scored only by how near it is to a deposit that its fold knows."""
    from scipy.spatial import KDTree

    scores = np.empty(len(xy))
    for train, test in folds:
        scores[test] = -KDTree(xy[train & deposit]).query(xy[test])[0]
    return scores


def random_folds(deposit: np.ndarray, barren: np.ndarray) -> list[Fold]:
    """Rows at random, with deposits, barren sites and background each spread evenly."""
    return RandomKFold(RANDOM_FOLDS).folds(deposit, 2 * deposit + barren)


def success(deposits: np.ndarray, area: np.ndarray) -> SuccessRate:
    """How much of the area must be searched, best first, to find deposits with these scores."""
    searched = share_above(deposits, area)
    found = (searched <= CURVE[:, None]).mean(axis=1)
    curve = SuccessCurve(area=CURVE.round(3).tolist(), deposits=found.round(4).tolist())
    return SuccessRate(search=searched.mean(), top10=(searched <= 0.1).mean(), success_rate=curve)


def searching(deposits: np.ndarray, area: np.ndarray, blocks: np.ndarray) -> SearchMetrics:
    """The success rate of deposits in these blocks, with intervals, and where its prediction-area curves cross."""
    searched = share_above(deposits, area)
    found = np.searchsorted(np.sort(searched), CURVE, "right") / len(searched)
    crossing = float(np.interp(1, found + CURVE, CURVE))
    return SearchMetrics(
        **dict(success(deposits, area)),
        intervals={"search": block_interval(searched, blocks), "top10": block_interval(searched <= 0.1, blocks)},
        prediction_area=PredictionArea(area=crossing, deposits=1 - crossing),
    )


def against_control(model: np.ndarray, control: np.ndarray, blocks: np.ndarray) -> ControlComparison:
    """Whether the model beats the control, from the share of the area that each searches for each deposit."""
    advantage = Advantage(search=(control - model).mean(), interval=block_interval(control - model, blocks))
    block_count = len(np.unique(blocks))
    verdict: Verdict
    if len(model) < ENOUGH_DEPOSITS or block_count < FOLDS:
        verdict = "too_few"
    elif model.mean() >= control.mean():
        verdict = "behind_control"
    elif block_interval(model, blocks)[1] >= 0.5:
        verdict = "like_chance"
    else:
        verdict = "beats_control" if advantage.interval[0] > 0 else "like_control"
    return ControlComparison(verdict=verdict, advantage=advantage, blocks_with_deposits=block_count)


def classification(scores: np.ndarray, deposit: np.ndarray, blocks: np.ndarray) -> BinaryMetrics:
    """Deposits against the other rows, split at a probability of one half. The two classes weigh the same."""
    from scipy.special import expit  # a run with nothing to do reads the records above

    probability = expit(scores)
    called = scores > 0
    outcomes = [deposit & called, deposit & ~called, ~deposit & called, ~deposit & ~called]
    errors = [kind * (probability - deposit) ** 2 for kind in (deposit, ~deposit)]
    resampled = _rates(*resampled_totals(blocks, [*outcomes, *errors], deposit))
    intervals = {name: tuple(np.quantile(values, TAILS).tolist()) for name, values in resampled.items()}
    outranked = 1 - share_above(scores[deposit], scores[~deposit])
    balanced = np.where(deposit, 0.5 / deposit.sum(), 0.5 / (~deposit).sum())
    roc, precision_recall = _curves(scores, deposit)
    return BinaryMetrics(
        auc=outranked.mean(),
        **_rates(*map(np.sum, (*outcomes, *errors))),
        intervals={"auc": block_interval(outranked, blocks[deposit])} | intervals,
        confusion=Confusion(**{name: each.sum() for name, each in zip(Confusion.model_fields, outcomes, strict=True)}),
        roc=roc,
        precision_recall=precision_recall,
        calibration=reliability(probability, deposit, tenths(probability), balanced),
    )


def by_cover(scores: np.ndarray, deposit: np.ndarray, area: np.ndarray, depth: np.ndarray) -> list[CoverBand]:
    """Skill within each band of cover, so that merely telling outcrop from cover earns nothing."""
    bands = []
    for top, bottom in zip(COVER_BANDS, [*COVER_BANDS[1:], None], strict=True):
        inside = (np.maximum(depth, 0) >= top) & (depth < (bottom or np.inf))
        if (inside & area).any():
            searched = share_above(scores[inside & deposit], scores[inside & area])
            search = float(searched.mean()) if len(searched) else None
            share = float(inside[area].mean())
            bands.append(CoverBand(top=top, bottom=bottom, area=share, deposits=len(searched), search=search))
    return bands


def _rates(hit: Any, missed: Any, false: Any, rejected: Any, error: Any, other_error: Any) -> dict[str, Any]:
    """From totals, so that all 1,000 resamples take one call. scikit-learn's scorers would take one call for each."""
    recall = hit / (hit + missed)
    alarm = false / (false + rejected)
    called = recall + alarm
    return {
        "accuracy": (1 + recall - alarm) / 2,
        "precision": recall / np.maximum(called, 1e-12),
        "recall": recall,
        "f1": 2 * recall / (1 + called),
        "kappa": recall - alarm,
        "mcc": (recall - alarm) / np.sqrt(np.maximum(called * (2 - called), 1e-12)),
        "brier": (error / (hit + missed) + other_error / (false + rejected)) / 2,
    }


def _curves(scores: np.ndarray, deposit: np.ndarray) -> tuple[RocCurve, PrecisionRecallCurve]:
    """At about a hundred quantiles of each class, so that the file's size does not grow with the rows."""
    kinds = [np.sort(scores[deposit]), np.sort(scores[~deposit])]
    cuts = np.unique([np.quantile(each, CURVE[::2], method="nearest") for each in kinds])[::-1]
    recall, alarm = (1 - np.searchsorted(each, cuts) / len(each) for each in kinds)
    precision = (recall / (recall + alarm))[recall > 0]
    return (
        RocCurve(false_positive_rate=[0, *alarm.round(4).tolist()], recall=[0, *recall.round(4).tolist()]),
        PrecisionRecallCurve(recall=recall[recall > 0].round(4).tolist(), precision=precision.round(4).tolist()),
    )
