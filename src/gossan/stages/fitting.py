"""Fit jobs' models, and validate them on held-out blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gossan.config.project import Prospectivity
from gossan.models import CompiledTrees, estimator
from gossan.models.validation import Fold, blocks_of, choose_block, nearness, share_above, spatial_folds, success
from gossan.stages.build import Build
from gossan.stages.features import Sample
from gossan.stages.labels import Labels
from gossan.stages.model import HELD_OUT, Model
from gossan.store.files import write_json
from gossan.validations.edges import FEWEST_SITES, training_gate

BACKGROUND = 4000


@dataclass(frozen=True)
class Job:
    name: str
    settings: Prospectivity
    labels: Labels
    folder: Path  # in the staged release
    record: dict[str, Any]  # for the manifest

    @property
    def validated(self) -> bool:
        return "report" in self.settings.products


@dataclass(frozen=True)
class Training:
    """A job's rows: its deposits, its barren sites, then the pool, which stands for the whole area."""

    job: Job
    cells: np.ndarray
    deposit: np.ndarray
    barren: np.ndarray
    taught: np.ndarray  # rows that a model may learn from

    @property
    def unlabelled(self) -> np.ndarray:
        return ~self.deposit & ~self.barren

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """A barren site weighs as much as a deposit, until together they are half of the negative class."""
        deposits, barren, unlabelled = (
            np.count_nonzero(kind[rows]) for kind in (self.deposit, self.barren, self.unlabelled)
        )
        share = min(barren / deposits, 0.5)
        each = share / (1 - share) * unlabelled / barren if barren and unlabelled else 1
        return np.where(self.barren[rows], max(each, 1), 1.0)


def _training(build: Build, job: Job, sample: Sample) -> Training:
    settings = job.settings
    deposits, barren = sample.having_evidence(job.labels.deposits), sample.having_evidence(job.labels.barren)
    pool = sample.pool[~np.isin(sample.pool, np.r_[deposits, barren])]
    background = min(BACKGROUND, len(pool)) if settings.background == "unlabelled" else 0
    negatives = "background" if settings.background == "unlabelled" else "barren"
    classes = [
        {"name": "deposit", "cells": len(deposits), "file": settings.deposits.path},
        {"name": negatives, "cells": len(barren) + background, "file": (settings.barren or settings.deposits).path},
    ]
    build.require(training_gate(job.name, classes))
    row, labelled = np.arange(len(deposits) + len(barren) + len(pool)), len(deposits) + len(barren)
    is_deposit = row < len(deposits)
    return Training(
        job, np.r_[deposits, barren, pool], is_deposit, ~is_deposit & (row < labelled), row < labelled + background
    )


def fit_jobs(build: Build, sample: Sample, jobs: list[Job]) -> dict[str, Callable[[Path], None]]:
    """Fit every job's model and folds side by side. Returns, by job, a function that saves the results."""
    trainings, fit = [_training(build, job, sample) for job in jobs], partial(_fit, sample)
    plans = {each.job.name: _plan_validation(build, each) for each in trainings}
    calls = [
        (fit, each, number, rows)
        for each in trainings
        for number, rows in enumerate([each.taught, *(each.taught & fold.train for fold in plans[each.job.name][1])])
    ]
    fitted: dict[tuple[str, int], CompiledTrees] = {}
    build.engine.workers.run("train", calls, fitted.update, unit="models")

    def save(training: Training, folder: Path) -> None:
        job = training.job
        validation, folds = plans[job.name]
        model = Model.of(fitted[job.name, 0], sample.features, sample.at(sample.pool))
        model.save(folder / "model", job.settings.model.model_dump())
        if folds:
            models = [fitted[job.name, n + 1] for n in range(len(folds))]
            scores = _held_out_scores(sample, training, folds, models)
            validation |= _success(build, training, folds, scores)
            write_json(folder / "model" / HELD_OUT, _by_deposit(build, training, scores, validation["block"]))
        write_json(folder / "model" / "metrics.json", {"training": _counts(training), "validation": validation})

    return {each.job.name: partial(save, each) for each in trainings}


def _fit(sample: Sample, training: Training, number: int, rows: np.ndarray) -> dict[tuple[str, int], CompiledTrees]:
    model = training.job.settings.model
    fitted = estimator(model.name)(**(model.model_extra or {}))
    fitted.fit(sample.at(training.cells[rows]), training.deposit[rows], training.weights(rows))
    return {(training.job.name, number): fitted.trees_}


def _metres(build: Build, cells: np.ndarray) -> np.ndarray:
    return np.column_stack(build.grid.centres(cells)) * build.grid.cell


def _plan_validation(build: Build, training: Training) -> tuple[dict[str, Any], list[Fold]]:
    if not training.job.validated:
        return {"skipped": "only the score was asked for"}, []
    cell, xy, deposit = build.grid.cell, _metres(build, training.cells), training.deposit
    block = training.job.settings.block or choose_block(build.area_cells * cell**2, cell, xy[deposit])
    buffer = min(max(block / 10, 2 * cell), block)
    folds = spatial_folds(xy, deposit, block, buffer)
    plan = {"block": block, "buffer": buffer, "folds": len(folds)}
    fewest = min(
        np.count_nonzero(fold.train & training.taught & kind) for fold in folds for kind in (deposit, ~deposit)
    )
    if fewest < FEWEST_SITES or not training.unlabelled.any():
        return plan | {"skipped": f"too few sites are left when blocks of {block:g} m are held out"}, []
    return plan, folds


def _held_out_scores(sample: Sample, training: Training, folds: list[Fold], models: list[CompiledTrees]) -> np.ndarray:
    scores = np.empty(len(training.cells))
    for fold, model in zip(folds, models, strict=True):
        scores[fold.test] = model.predict(sample.at(training.cells[fold.test]).T)
    return scores


def _by_deposit(build: Build, training: Training, scores: np.ndarray, block: float) -> dict[str, Any]:
    """Enough to compare this model with a later one, deposit by deposit."""
    cells = training.cells[training.deposit]
    return {
        "block": block,
        "cells": cells.tolist(),
        "blocks": blocks_of(_metres(build, cells), block).tolist(),
        "searched": share_above(scores[training.deposit], scores[training.unlabelled]).round(5).tolist(),
    }


def _success(build: Build, training: Training, folds: list[Fold], scores: np.ndarray) -> dict[str, Any]:
    control = nearness(_metres(build, training.cells), training.deposit, folds)
    results = {}
    for name, each in (("model", scores), ("control", control)):
        results[name] = success(each[training.deposit], each[training.unlabelled])
        if training.barren.any():
            results[name]["auc_against_barren"] = 1 - share_above(each[training.deposit], each[training.barren]).mean()
    return results


def _counts(training: Training) -> dict[str, int]:
    labels = training.job.labels
    deposits, barren = int(training.deposit.sum()), int(training.barren.sum())
    return {
        "deposits": deposits,
        "barren": barren,
        "background": int((training.unlabelled & training.taught).sum()),
        "sites_without_evidence": len(labels.deposits) + len(labels.barren) - deposits - barren,
    }
