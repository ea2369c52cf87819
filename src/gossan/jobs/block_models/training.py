"""Fit a job's model, and the folds that validate it, side by side."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gossan.config.jobs import BlockModel
from gossan.errors import InputError
from gossan.jobs.block_models.deposit import Deposit
from gossan.jobs.block_models.metrics import BlockTrainingMetrics, LoggedSamples
from gossan.jobs.notes import read_note
from gossan.jobs.outputs import write_metrics
from gossan.jobs.protocol import Job
from gossan.models.blocks import evaluation
from gossan.models.blocks.geometry import Composites
from gossan.models.blocks.model import ESTIMATORS, RockEstimator, fit
from gossan.models.devices import Hardware
from gossan.store.workers import in_parallel


def train(job: Job[BlockModel], folder: Path) -> Hardware:
    model = job.settings.model
    samples = read_note(job.notes, Deposit).samples
    parameters: dict[str, Any] = model.given | ({"checkpoints": job.checkpoints} if model.name == "mlp" else {})
    hole_folds = evaluation.hole_folds(samples, job.settings.folds, model.seed)
    hidden = [None, evaluation.random_split(samples, model.seed), *hole_folds]
    task = partial(_fit, ESTIMATORS[model.name](**parameters), samples)
    whole, split, *folds = in_parallel(job.workers, "Training", "models", task, hidden)
    whole.model.save(folder)
    logged = samples.take(samples.logged)
    honoured = (whole.model.at(logged.points).argmax(axis=1) == logged.labels).mean()
    metrics = BlockTrainingMetrics(
        model=model.name,
        training=LoggedSamples(holes=len(np.unique(logged.holes)), samples=len(logged), honoured=honoured),
        learnt=whole.report,
        validation=evaluation.held_out_figures(samples, folds),
        random_split=evaluation.random_figures(samples, split),
        grades={name: evaluation.grade_figures(samples, name, each) for name, each in whole.estimates.items()},
    )
    write_metrics(folder, metrics)
    return whole.hardware


def _fit(estimator: RockEstimator, samples: Composites, hidden: np.ndarray | None) -> Any:
    """The model of all the samples, or a trial without those `hidden`."""
    try:
        return fit(estimator, samples) if hidden is None else evaluation.predict_held_out(estimator, samples, hidden)
    except ValueError as error:
        raise InputError("The block model", f"cannot be fitted ({error})", "Check its 'model'.") from error
