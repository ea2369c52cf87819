"""What held-out regions say of a classifier, and what held-out types say of its guard, as plain JSON values."""

from dataclasses import replace
from typing import Any

import numpy as np

from gossan.models.deposits.classifier import DepositClassifier, HeldOut
from gossan.models.deposits.folds import FOLDS, WAYS, rows_asked
from gossan.models.deposits.panel import CONFIDENT, UNFAMILIAR, Calibration, Opinions, Verdicts
from gossan.models.multiclass import class_metrics
from gossan.models.statistics import reliability, tenths
from gossan.models.validation import Mapper

MOST_ROUNDS = 24  # beyond that many types, several are left out at a time
EFFORT = 0.2  # for each of those many rounds; the guard itself does not depend on it


def on_regions(classifier: DepositClassifier, groups: np.ndarray, mapper: Mapper = map) -> dict[str, Any]:
    """By way of asking. A fold's priors, blend weights and guard all come from the other folds."""
    held, parts, commonest = classifier.held_out_, [], []
    for fold, calibration in enumerate(calibrations_without_each_fold(classifier, mapper)):
        hidden = held.rounds == fold
        counts = _counts(classifier, classifier.folds_ == fold)
        parts.append(calibration.verdicts(held.opinions.take(hidden), classifier.policy(counts)))
        commonest.append(np.full(hidden.sum(), counts.argmax()))
    verdicts, control = Verdicts.joined(parts), np.concatenate(commonest) == held.labels
    return {
        way: _agreement(verdicts.take(asked), held.labels[asked], classifier.classes_.tolist(), groups)
        | {"control": float(control[asked].mean())}
        for number, way in enumerate(WAYS)
        for asked in [held.ways == number]
    }


def calibrations_without_each_fold(classifier: DepositClassifier, mapper: Mapper = map) -> list[Calibration]:
    """The classifier's own trials will not do, since those of the other folds were taught on this one."""
    trials, folds = classifier.trials_, classifier.folds_
    inner = folds if folds.max() > 1 else trials.records.distinct()[1] % FOLDS  # a lone other fold is split at random
    outer = [folds == fold for fold in range(folds.max() + 1)]
    hidden = [_widened(fold, inner) for fold in outer]
    distinct = {mask.tobytes(): mask for masks in hidden for mask in masks}  # two folds share the trial of their pair
    opinions = dict(zip(distinct, mapper(trials, distinct.values()), strict=True))

    def calibration(fold: np.ndarray, masks: list[np.ndarray]) -> Calibration:
        rows = np.concatenate([np.empty(0, int), *map(rows_asked, masks)])
        none = classifier.held_out_.opinions.take(rows[:0])
        said, others = Opinions.joined([none, *(opinions[mask.tobytes()] for mask in masks)]), ~fold[rows]
        return classifier.calibrated(said.take(others), trials.labels[rows][others], _counts(classifier, fold))

    return list(map(calibration, outer, hidden))


def on_types(classifier: DepositClassifier, groups: np.ndarray, mapper: Mapper = map) -> dict[str, Any]:
    """By way of asking, and then by type: what becomes of its deposits when the model has never seen the type."""
    rounds = np.arange(len(groups)) % MOST_ROUNDS
    strangers = replace(classifier.trials_, effort=EFFORT).run(rounds[classifier.trials_.labels], mapper)
    verdicts = Verdicts.joined([_without(classifier, rounds == each, strangers, each) for each in np.unique(rounds)])
    confident = verdicts.doubt == CONFIDENT
    outcomes: dict[str, Any] = {
        "unfamiliar": verdicts.doubt == UNFAMILIAR,
        "confident": confident,
        "confident_in_another_group": confident & (groups[verdicts.called] != groups[strangers.labels]),
    }

    def summary(asked: np.ndarray) -> dict[str, Any]:
        by_type: dict[str, dict[str, Any]] = {
            name: {outcome: float(values[own].mean()) for outcome, values in outcomes.items()}
            | {"taken_for": str(classifier.classes_[np.bincount(verdicts.called[own]).argmax()])}
            for label, name in enumerate(classifier.classes_.tolist())
            for own in [asked & (strangers.labels == label)]
        }
        means = {outcome: float(np.mean([each[outcome] for each in by_type.values()])) for outcome in outcomes}
        return means | {"by_type": by_type}

    return {way: summary(strangers.ways == number) for number, way in enumerate(WAYS)}


def _widened(fold: np.ndarray, parts: np.ndarray) -> list[np.ndarray]:
    """The fold with each other part in turn, where that leaves something to learn from."""
    masks = (fold | (parts == part) for part in range(parts.max() + 1))
    return [mask for mask in masks if fold.sum() < mask.sum() < len(mask)]


def _counts(classifier: DepositClassifier, hidden: np.ndarray) -> np.ndarray:
    """The other deposits of each type, and at least one."""
    return np.maximum(np.bincount(classifier.trials_.labels[~hidden], minlength=len(classifier.classes_)), 1)


def _without(classifier: DepositClassifier, absent: np.ndarray, strangers: HeldOut, turn: int) -> Verdicts:
    """The absent types take no part in calibration either."""
    held = classifier.held_out_
    others: Opinions = held.opinions._replace(trained=held.opinions.trained & ~absent)
    calibration = classifier.calibrated(others, held.labels, classifier.counts_)
    return calibration.verdicts(strangers.opinions.take(strangers.rounds == turn), classifier.policy())


def _agreement(verdicts: Verdicts, labels: np.ndarray, classes: list[str], groups: np.ndarray) -> dict[str, Any]:
    called, claimed = verdicts.called, verdicts.probability[np.arange(len(labels)), verdicts.called]
    right, in_group, confident = called == labels, groups[called] == groups[labels], verdicts.doubt == CONFIDENT
    return class_metrics(labels, verdicts.probability, classes, called) | {
        "group_accuracy": float(in_group.mean()),
        "by_group": {
            str(group): {"count": int(own.sum()), "agreement": float(in_group[own].mean())}
            for group in np.unique(groups[labels])
            for own in [groups[labels] == group]
        },
        "top_three": float((verdicts.order[:, :3] == labels[:, None]).any(axis=1).mean()),
        "confident": float(confident.mean()),
        "unfamiliar": float((verdicts.doubt == UNFAMILIAR).mean()),
        "accuracy_when_confident": float(right[confident].mean()) if confident.any() else None,
        "calibration": reliability(claimed, right, tenths(claimed)),
        "calibration_error": float(np.abs(np.bincount(tenths(claimed), claimed - right)).sum() / len(right)),
    }
