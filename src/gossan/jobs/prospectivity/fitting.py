"""Fit a job's model and its folds side by side."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gossan.errors import InputError
from gossan.jobs.prospectivity.sampling import Training
from gossan.models import Scorer
from gossan.models.devices import Hardware
from gossan.models.splitters import Fold
from gossan.store.workers import Workers, in_parallel

if TYPE_CHECKING:
    from gossan.models.prospectivity.base import Estimator


class Fit(NamedTuple):
    scorer: Scorer
    report: dict[str, Any]
    hardware: Hardware


class Fitted(NamedTuple):
    training: Training
    estimator: "Estimator"  # never itself fitted
    scorer: Scorer
    report: dict[str, Any]
    hardware: Hardware
    fold_scorers: list[Scorer]  # none, if the job is not validated

    def held_out_scores(self) -> np.ndarray:
        scores = np.empty(len(self.training.cells))
        for fold, scorer in zip(self.training.folds, self.fold_scorers, strict=True):
            scores[fold.test] = scorer.score(self.training.inputs(fold.test))
        return scores


def fit_with_folds(workers: Workers, estimator: "Estimator", training: Training) -> Fitted:
    """A model that never sees a label has nothing to hold out, and stands for every fold."""
    folds = [] if training.unvalidated else training.folds
    parts = [training.taught, *(fold.train for fold in folds if training.needs_labels)]
    whole, *of_folds = in_parallel(workers, "train", "models", partial(fit, estimator, training), parts)
    return Fitted(training, estimator, *whole, [each.scorer for each in of_folds or [whole] * len(folds)])


def fit(estimator: "Estimator", training: Training, rows: np.ndarray) -> Fit:
    """A model of these rows alone."""
    from sklearn.base import clone

    rows = rows & training.taught & (training.unlabelled | training.needs_labels)
    try:
        fitted = clone(estimator).fit(
            training.inputs(rows),
            training.deposit[rows],
            training.weights(rows) if training.needs_labels else None,
            groups=training.blocks[rows],
            columns=[feature.column for feature in training.sample.features],
            folds=[Fold(fold.train[rows], fold.test[rows]) for fold in training.folds],
        )
    except ValueError as error:
        raise InputError(training.name, f"its model cannot be fitted ({error})", "Check its settings.") from error
    return Fit(fitted.scorer_, fitted.report_, fitted.hardware_)
