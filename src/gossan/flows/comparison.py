"""Rank models on the same folds. Nothing is published."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gossan.config.prospectivity import Model
from gossan.errors import InputError, suggestion
from gossan.models.metrics import block_interval
from gossan.models.prospectivity.evaluation import nearness, share_above
from gossan.stages import area, pipeline
from gossan.stages.build import Build
from gossan.datasets.inputs import Inputs
from gossan.jobs.prospectivity import train
from gossan.jobs.prospectivity.fitting import fit_all, make_estimator, prepare
from gossan.jobs.prospectivity.training import Training

CONTROL = "nearness (control)"


class Standing(NamedTuple):
    model: str
    search: float
    interval: tuple[float, float]
    behind: tuple[float, float]  # an interval for how much more it searches than the best, deposit by deposit
    top10: float
    seconds: float  # of processor time, to fit it and its folds


def compare(request: pipeline.Request, job: str | None, chosen: dict[str, Model]) -> dict[str, list[Standing]]:
    """For each job, or the one named, its models from best to worst."""
    project, runner = request.project(), pipeline.Runner()
    if not project.prospectivity or (job and job not in project.prospectivity):
        raise InputError(
            request.file, f"has no job {job or 'to compare models on'}", suggestion(job or "", project.prospectivity)
        )
    variants = {
        name: [settings.model_copy(update={"model": model, "products": ["report"]}) for model in chosen.values()]
        for name, settings in project.prospectivity.items()
        if job in (None, name)
    }
    for name, each in variants.items():
        for settings in each:
            make_estimator(name, settings, request.file)
    with (releases := request.releases(project)).writing():
        inputs = Inputs(project, request.file.absolute().parent, releases.work, releases.output)
        with inputs.own_names():
            build, outline = pipeline.start(request, runner, project, releases, inputs)
            assert outline
            area.mark_area(build, outline)
            cube = pipeline.gather_evidence(build, runner)[-1]
            jobs = {name: train.plan_job(build, cube, name) for name in variants}
            trainings = {
                name: prepare(build, cube, [replace(jobs[name], settings=each) for each in variants[name]])
                for name in jobs
            }
            return {
                name: _ranked(each[0], dict(_results(build, dict(zip(chosen, each, strict=True)))))
                for name, each in trainings.items()
            }


def _results(build: Build, trainings: dict[str, Training]) -> Iterator[tuple[str, tuple[np.ndarray, float]]]:
    for label, training in trainings.items():
        if reason := training.unvalidated:
            raise InputError(
                training.job.name, f"cannot be validated: {reason}", "Add deposits, or use a smaller 'block'."
            )
        start = time.process_time()
        scores = fit_all(build, [training])[0].held_out_scores()
        yield label, (share_above(scores[training.deposit], scores[training.unlabelled]), time.process_time() - start)


def _ranked(training: Training, results: dict[str, tuple[np.ndarray, float]]) -> list[Standing]:
    control, blocks = nearness(training.xy, training.deposit, training.folds), training.blocks[training.deposit]
    results[CONTROL] = share_above(control[training.deposit], control[training.unlabelled]), 0.0
    order = sorted(results, key=lambda label: results[label][0].mean())
    best = results[order[0]][0]
    return [
        Standing(
            label,
            searched.mean(),
            block_interval(searched, blocks),
            block_interval(searched - best, blocks),
            (searched <= 0.1).mean(),
            seconds,
        )
        for label in order
        for searched, seconds in [results[label]]
    ]
