"""Fit a job's model, and the folds that validate it, side by side."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gossan.config.block_models import BlockModel
from gossan.errors import InputError
from gossan.jobs.protocol import Job
from gossan.models.blocks import evaluation
from gossan.models.blocks.geometry import Composites
from gossan.models.blocks.model import ESTIMATORS, RockEstimator, fit
from gossan.store.files import write_json
from gossan.store.workers import in_parallel


def train(job: Job, settings: BlockModel, samples: Composites, folder: Path) -> None:
    settings = settings.model.given
    if settings.model.name == "mlp":
        settings["checkpoints"] = job.checkpoints
    seed = settings.model.seed
    hidden = [None, evaluation.random_split(samples, seed), *evaluation.hole_folds(samples, settings.folds, seed)]
    task = partial(_fit, ESTIMATORS[settings.model.name](**settings), samples)
    whole, split, *folds = in_parallel(job.workers, "Training", "models", task, hidden)
    whole.model.save(folder)
    logged = samples.take(samples.logged)
    honoured = float((whole.model.at(logged.points).argmax(axis=1) == logged.labels).mean())
    metrics = {
        "model": settings.model.name,
        "training": {"holes": len(np.unique(logged.holes)), "samples": len(logged), "honoured": honoured},
        "learnt": whole.report,
        "validation": evaluation.held_out_figures(samples, folds).model_dump(),
        "random_split": evaluation.random_figures(samples, split).model_dump(),
        "grades": {
            name: evaluation.grade_figures(samples, name, each).model_dump() for name, each in whole.estimates.items()
        },
    }
    write_json(folder / "metrics.json", metrics)


def _fit(estimator: RockEstimator, samples: Composites, hidden: np.ndarray | None) -> Any:
    """The model of all the samples, or a trial without those `hidden`."""
    try:
        return fit(estimator, samples) if hidden is None else evaluation.predict_held_out(estimator, samples, hidden)
    except ValueError as error:
        raise InputError("The block model", f"cannot be fitted ({error})", "Check its 'model'.") from error
