"""Fit jobs' models and their folds side by side."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gossan.config.prospectivity import Prospectivity
from gossan.errors import InputError, suggestion
from gossan.features.neighbourhood import REACH
from gossan.models import MODELS, Scorer
from gossan.jobs.protocol import Job
from gossan.store.workers import in_parallel
from gossan.jobs.prospectivity.features import Cube
from gossan.jobs.prospectivity.model import SCORER
from gossan.jobs.prospectivity.sampling import Sampler
from gossan.jobs.prospectivity.training import Job, Training


class Fitted(NamedTuple):
    training: Training
    scorer: Scorer
    report: dict[str, Any]
    fold_scorers: list[Scorer]  # none, if the job is not validated

    def held_out_scores(self) -> np.ndarray:
        scores = np.empty(len(self.training.cells))
        for fold, scorer in zip(self.training.folds, self.fold_scorers, strict=True):
            scores[fold.test] = scorer.score(self.training.inputs(fold.test))
        return scores


def make_estimator(job: str, settings: Prospectivity, file: Path, checkpoints: Path | None = None) -> Any:
    """The job's model, with its settings checked."""
    from gossan.models.prospectivity.composition import UnknownSettingError, make_model

    place, name, given = f"'prospectivity.{job}.model'", settings.model.name, dict(settings.model.model_extra or {})
    if name not in MODELS:
        raise InputError(file, f"{place} is an unknown model, '{name}'", suggestion(name, MODELS))
    if start := starting_point(settings, file):
        given["start_from"] = start
    try:
        model = make_model(name, given)
        if checkpoints and model.stops_early:
            model = make_model(name, given | {"checkpoints": checkpoints})
    except UnknownSettingError as error:
        raise InputError(
            file, f"{place} has an unknown key '{error.setting}'", suggestion(error.setting, error.known)
        ) from error
    except ValueError as error:
        raise InputError(file, f"{place} has a setting out of range", str(error)) from error
    if model.reach > REACH:
        raise InputError(file, f"{place} reads past the limit of {REACH} cells around each", "Use a smaller patch.")
    if model.needs_labels and not settings.deposits:
        raise InputError(file, f"'prospectivity.{job}.deposits' is missing", f"Add it: {name} learns from deposits.")
    return model


def starting_point(settings: Prospectivity, file: Path) -> Path | None:
    """The saved network that the job's model starts from, if any."""
    start = settings.model.starting_folder
    return file.absolute().parent / start / SCORER if start else None


def prepare(job: Job, cube: Cube, jobs: list[Job]) -> list[Training]:
    sites = np.concatenate([cells for job in jobs for cells in (job.labels.deposits, job.labels.barren)])
    sampler = Sampler(job, cube, sites)
    return [
        Training.of(job, sampler, job, make_estimator(job.name, job.settings, job.file, job.checkpoints))
        for job in jobs
    ]


def fit_all(job: Job, trainings: list[Training]) -> list[Fitted]:
    parts = [(n, rows) for n, each in enumerate(trainings) for rows in (each.taught, *_fold_rows(each))]
    results, fitted = iter(in_parallel(job.workers, "train", "models", partial(_fit, trainings), parts)), []
    for each in trainings:
        scorer, report = next(results)
        folds = [next(results)[0] for _ in _fold_rows(each)] or [scorer] * len(each.folds)
        fitted.append(Fitted(each, scorer, report, [] if each.unvalidated else folds))
    return fitted


def _fold_rows(training: Training) -> list[np.ndarray]:
    """A model that never sees a label has nothing to hold out, and stands for every fold."""
    return [fold.train for fold in training.folds] if training.model.needs_labels and not training.unvalidated else []


def _fit(trainings: list[Training], part: tuple[int, np.ndarray]) -> tuple[Scorer, dict[str, Any]]:
    number, rows = part
    return trainings[number].fit(rows)
