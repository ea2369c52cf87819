"""What held-out scores say of a model, as plain JSON values. Intervals resample whole blocks of ground."""

from typing import Any

import numpy as np
from scipy.special import expit

from gossan.models.statistics import TAILS, block_interval, reliability, resampled_totals, tenths
from gossan.models.validation import CURVE, FOLDS, Fold, share_above, success

ENOUGH_DEPOSITS = 10
RANDOM_FOLDS = 3
COVER_BANDS = (0, 10, 50, 200, 500)  # metres at which each starts


def searching(deposits: np.ndarray, area: np.ndarray, blocks: np.ndarray) -> dict[str, Any]:
    """The success rate of deposits in these blocks, with intervals, and where its prediction-area curves cross."""
    searched = share_above(deposits, area)
    found = np.searchsorted(np.sort(searched), CURVE, "right") / len(searched)
    crossing = float(np.interp(1, found + CURVE, CURVE))
    return success(deposits, area) | {
        "intervals": {"search": block_interval(searched, blocks), "top10": block_interval(searched <= 0.1, blocks)},
        "prediction_area": {"area": crossing, "deposits": 1 - crossing},
    }


def verdict(model: np.ndarray, control: np.ndarray, blocks: np.ndarray) -> dict[str, Any]:
    """Whether the model beats the control, from the share of the area that each searches for each deposit."""
    low, high = block_interval(control - model, blocks)
    if len(model) < ENOUGH_DEPOSITS or len(np.unique(blocks)) < FOLDS:
        word = "too_few"
    elif model.mean() >= control.mean():
        word = "behind_control"
    elif block_interval(model, blocks)[1] >= 0.5:
        word = "like_chance"
    else:
        word = "beats_control" if low > 0 else "like_control"
    advantage = {"search": float((control - model).mean()), "interval": [low, high]}
    return {"verdict": word, "advantage": advantage, "blocks_with_deposits": len(np.unique(blocks))}


def classification(scores: np.ndarray, deposit: np.ndarray, blocks: np.ndarray) -> dict[str, Any]:
    """Deposits against the other rows, split at a probability of one half. The two classes weigh the same."""
    probability, called = expit(scores), scores > 0
    outcomes = [deposit & called, deposit & ~called, ~deposit & called, ~deposit & ~called]
    errors = [kind * (probability - deposit) ** 2 for kind in (deposit, ~deposit)]
    totals = resampled_totals(blocks, [*outcomes, *errors])
    drawn = _rates(*totals[:, (totals[:2].sum(axis=0) > 0) & (totals[2:4].sum(axis=0) > 0)])
    outranked = 1 - share_above(scores[deposit], scores[~deposit])
    balanced = np.where(deposit, 0.5 / deposit.sum(), 0.5 / (~deposit).sum())
    names = ("true_positive", "false_negative", "false_positive", "true_negative")
    return {
        "auc": float(outranked.mean()),
        **{name: float(value) for name, value in _rates(*map(np.sum, (*outcomes, *errors))).items()},
        "intervals": {"auc": block_interval(outranked, blocks[deposit])}
        | {name: np.quantile(values, TAILS).tolist() for name, values in drawn.items()},
        "confusion": {name: int(each.sum()) for name, each in zip(names, outcomes, strict=True)},
        **_curves(scores, deposit),
        "calibration": reliability(probability, deposit, tenths(probability), balanced),
    }


def random_folds(deposit: np.ndarray, barren: np.ndarray) -> list[Fold]:
    """Rows dealt at random, each kind evenly. Neighbours then vouch for each other, which flatters a model."""
    order = np.lexsort((np.random.default_rng(0).random(len(deposit)), barren, deposit))
    dealt = np.argsort(order) % RANDOM_FOLDS
    return [Fold(dealt != n, dealt == n) for n in range(RANDOM_FOLDS)]


def by_cover(scores: np.ndarray, deposit: np.ndarray, area: np.ndarray, depth: np.ndarray) -> list[dict[str, Any]]:
    """Skill within each band of cover, so that merely telling outcrop from cover earns nothing."""
    bands = []
    for top, bottom in zip(COVER_BANDS, [*COVER_BANDS[1:], None], strict=True):
        inside = (np.maximum(depth, 0) >= top) & (depth < (bottom or np.inf))
        if (inside & area).any():
            searched = share_above(scores[inside & deposit], scores[inside & area])
            search = float(searched.mean()) if len(searched) else None
            share = float(inside[area].mean())
            bands.append({"from": top, "to": bottom, "area": share, "deposits": len(searched), "search": search})
    return bands


def _rates(hit: Any, missed: Any, false: Any, rejected: Any, error: Any, other_error: Any) -> dict[str, Any]:
    recall, alarm = hit / (hit + missed), false / (false + rejected)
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


def _curves(scores: np.ndarray, deposit: np.ndarray) -> dict[str, Any]:
    kinds = np.sort(scores[deposit]), np.sort(scores[~deposit])
    cuts = np.unique([np.quantile(each, CURVE[::2], method="nearest") for each in kinds])[::-1]
    recall, alarm = (1 - np.searchsorted(each, cuts) / len(each) for each in kinds)
    return {
        "roc": {"false_positive_rate": [0, *alarm.round(4).tolist()], "recall": [0, *recall.round(4).tolist()]},
        "precision_recall": {
            "recall": recall[recall > 0].round(4).tolist(),
            "precision": (recall / (recall + alarm))[recall > 0].round(4).tolist(),
        },
    }
