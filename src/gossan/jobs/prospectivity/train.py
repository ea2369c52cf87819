"""Give every job a model: the published one while it stands, or else a new one unless that is clearly worse."""

import logging
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gossan.errors import InputError
from gossan.jobs.prospectivity.assessment import assess
from gossan.jobs.prospectivity.features import Cube
from gossan.jobs.prospectivity.fitting import fit_all, prepare, starting_point
from gossan.jobs.prospectivity.labels import read_labels
from gossan.jobs.prospectivity.model import HELD_OUT, Model, model_fingerprint
from gossan.jobs.prospectivity.training import Job
from gossan.jobs.protocol import Job
from gossan.models.metrics import block_interval
from gossan.stages.jobs import install_model
from gossan.store.files import read_json, write_json
from gossan.store.fingerprints import fingerprint, folder_digest
from gossan.store.release import job_folder

CLEARLY_WORSE = 0.02  # more of the area searched, for the average deposit
SITES = "sites.json"
log = logging.getLogger(__name__)


def train(job: Job, cube: Cube) -> list[Job]:
    jobs = [plan_job(job, cube, name) for name in job.project.prospectivity]
    published = {job.name: _usable_model(job, cube, job) for job in jobs}
    due = [
        job for job in jobs if not (published[job.name] and job.kept("prospectivity", job.name, job.record["basis"]))
    ]
    if job.engine.scope:
        _put_off(job, due, published)
        due = []
    trained = _trained(job, cube, due)
    for job in jobs:
        old, new = published[job.name], trained.get(job.name)
        replaces, why = _succeeds(job, job, new, old) if new else (False, "")
        if new and not replaces:
            log.warning("  %s: %s", job.name, why)
        chosen = new if replaces else old
        assert chosen
        install_model(chosen, job.folder)
        write_json(job.folder / SITES, {"deposits": job.labels.deposits.tolist(), "barren": job.labels.barren.tolist()})
        trained_in = job.staging.name if replaces else _last_record(job, job)["trained_in"]
        job.record.update(model=model_fingerprint(chosen), trained_in=trained_in, **{"choice": why} if why else {})
    return jobs


def plan_job(job: Job, cube: Cube, name: str) -> Job:
    settings, labels = job.project.prospectivity[name], read_labels(job, name)
    start, own = starting_point(settings, job.file), settings.model_dump(exclude={"deposits", "barren"})
    asked = fingerprint(own, labels.deposits, labels.barren, labels.sizes, start and folder_digest(start))
    layers = {layer.name: [layer.role, layer.quantity] for layer in cube.layers.values()}
    record = {"rows": labels.rows, "asked": asked, "basis": fingerprint(asked, layers, replace(job.grid, tile=0))}
    return Job(name, settings, labels, job.staging / job_folder(name), record)


def _last_record(job: Job, job: Job) -> dict:
    return job.previous.manifest["prospectivity"][job.name] if job.previous else {}


def _usable_model(job: Job, cube: Cube, job: Job) -> Path | None:
    if not job.previous or replace(job.previous.arrays.grid, tile=0) != replace(job.grid, tile=0):
        return None
    folder = job.previous.model(job.name)
    return folder if folder and Model.load(folder).layers <= cube.layers.keys() else None


def _put_off(job: Job, due: list[Job], published: dict[str, Path | None]) -> None:
    """A regional run never trains. The job keeps its old basis, so the next national run will."""
    for job in due:
        if not published[job.name]:
            raise InputError(job.name, "has no published model that fits these layers", "Run once without --region.")
        job.record.update({key: _last_record(job, job)[key] for key in ("asked", "basis")}, training_due=True)


def _trained(job: Job, cube: Cube, jobs: list[Job]) -> dict[str, Path]:
    if not jobs:
        return {}
    evidence = fingerprint([[layer, job.ledger.digests(layer.array)] for layer in cube.layers.values()])
    keys = {job.name: [job.record["basis"], evidence] for job in jobs}
    folders = {job.name: found for job in jobs if (found := job.cache.find(keys[job.name]))}
    if untrained := [job for job in jobs if job.name not in folders]:
        for fitted in fit_all(job, prepare(job, cube, untrained)):
            name = fitted.training.job.name
            folders[name] = job.cache.folder(keys[name], partial(assess, job, fitted))
        shutil.rmtree(job.checkpoints, ignore_errors=True)
    return folders


def _succeeds(job: Job, job: Job, new: Path, old: Path | None) -> tuple[bool, str]:
    """Whether the new model replaces the old, and why. Each is judged by its own held-out result."""
    if not old:
        return True, ""
    if job.record["asked"] != _last_record(job, job)["asked"]:
        return True, "The new model is used, since the job's settings or sites have changed."
    if job.settings.always_replace:
        return True, "The new model is used, as the project file asks."
    if not ((old / HELD_OUT).exists() and (new / HELD_OUT).exists()):
        return True, "The new model is used: it and the published one were not both validated."
    was, now = read_json(old / HELD_OUT), read_json(new / HELD_OUT)
    if (was["cells"], was["block"]) != (now["cells"], now["block"]):
        return True, "The new model is used: its deposits or folds differ from the published one's."
    extra = np.subtract(now["searched"], was["searched"])
    figures = f"{np.mean(now['searched']):.1%} of the area against {np.mean(was['searched']):.1%}"
    if extra.mean() > CLEARLY_WORSE and block_interval(extra, np.array(now["blocks"]))[0] > 0:
        return (
            False,
            f"The published model is kept: on the same folds, the new one is clearly worse, searching {figures}.",
        )
    return True, f"The new model is used: on the same folds, it is not clearly worse, searching {figures}."
