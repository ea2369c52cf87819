"""Fit a job's model to its training set, and judge it on held-out ground."""

from pathlib import Path

from gossan.config.jobs import Prospectivity
from gossan.jobs.prospectivity.assessment import assess
from gossan.jobs.prospectivity.estimators import make_estimator
from gossan.jobs.prospectivity.fitting import fit_with_folds
from gossan.jobs.prospectivity.sampling import read_training_set
from gossan.jobs.protocol import Job
from gossan.models.devices import Hardware


def train(job: Job[Prospectivity], folder: Path) -> Hardware:
    estimator = make_estimator(job.name, job.settings, job.file, job.checkpoints)
    fitted = fit_with_folds(job.workers, estimator, read_training_set(job))
    assess(job, fitted, folder)
    return fitted.hardware
