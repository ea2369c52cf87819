"""Give every job a model: the published one while it stands, or else a new one, with its validation."""

import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gossan.config.project import Prospectivity
from gossan.models import CompiledTrees, estimator
from gossan.models.validation import Fold, choose_block, nearness, share_above, spatial_folds, success
from gossan.stages.build import Build
from gossan.stages.features import Cube, Sample, sample_features
from gossan.stages.labels import Labels, read_labels
from gossan.stages.model import Model, model_fingerprint
from gossan.store.files import write_json
from gossan.store.fingerprints import fingerprint
from gossan.store.releases import job_folder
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


def train(build: Build, cube: Cube) -> list[Job]:
    jobs = [_job(build, cube, name) for name in build.project.prospectivity]
    evidence = [[layer, build.engine.digests(layer.array)] for layer in cube.layers.values()]
    keys = {job.name: [job.record["basis"], fingerprint(evidence)] for job in jobs}
    origins = {job.name: _published(build, job) or build.cache.find(keys[job.name]) for job in jobs}
    if untrained := [job for job in jobs if not origins[job.name]]:
        sites = np.concatenate([cells for job in untrained for cells in (job.labels.deposits, job.labels.barren)])
        sample = sample_features(build, cube, sites)
        trainings = [_training(build, job, sample) for job in untrained]
        for name, save in _fit_all(build, sample, trainings).items():
            origins[name] = build.cache.folder(keys[name], save)
    for job in jobs:
        origin = origins[job.name]
        assert origin
        shutil.copytree(origin / "model", job.folder / "model")
        shutil.copyfile(origin / "metrics.json", job.folder / "metrics.json")
        job.record["model"] = model_fingerprint(job.folder / "model")
    return jobs


def _job(build: Build, cube: Cube, name: str) -> Job:
    settings, labels = build.project.prospectivity[name], read_labels(build, name)
    basis = fingerprint(
        settings.model_dump(exclude={"deposits", "barren"}),
        [labels.deposits, labels.barren],
        {layer.name: layer.role for layer in cube.layers.values()},
        replace(build.grid, tile=0),
    )
    kept = build.kept("prospectivity", name, basis)
    record = {"rows": labels.rows, "basis": basis, "trained_in": kept["trained_in"] if kept else build.staging.name}
    return Job(name, settings, labels, build.staging / job_folder(name), record)


def _published(build: Build, job: Job) -> Path | None:
    stands = build.frozen and build.kept("prospectivity", job.name, job.record["basis"])
    return build.frozen.folder(job.name) if stands and build.frozen else None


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


def _fit_all(build: Build, sample: Sample, trainings: list[Training]) -> dict[str, Any]:
    """Fit every job's model and folds side by side. Returns, by job, a function that saves the results."""
    fit = partial(_fit, sample)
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
            validation |= _held_out(build, sample, training, folds, models)
        write_json(folder / "metrics.json", {"training": _counts(training), "validation": validation})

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


def _held_out(
    build: Build, sample: Sample, training: Training, folds: list[Fold], models: list[CompiledTrees]
) -> dict[str, Any]:
    scores = np.empty(len(training.cells))
    for fold, model in zip(folds, models, strict=True):
        scores[fold.test] = model.predict(sample.at(training.cells[fold.test]).T)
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
