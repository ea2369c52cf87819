"""The four steps that every kind of job takes. Jobs on the grid are sampled and scored together, in one pass."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from gossan.datasets.inputs import Inputs
from gossan.jobs import Kind, plans
from gossan.jobs.protocol import Job
from gossan.models.devices import Hardware
from gossan.store.files import link, remove
from gossan.store.fingerprints import fingerprint, folder_digest
from gossan.store.ledger import PART, Area, Ledger
from gossan.store.manifest import JobRecord
from gossan.store.software import software
from gossan.tasks.records import (
    GATES,
    Cube,
    Fetched,
    Ingested,
    JobInputs,
    Planned,
    Record,
    Reported,
    Run,
    Sampled,
    Scored,
    StudyArea,
    Trained,
)
from gossan.tasks.sources import open_engine, open_ledger
from gossan.validations.log import GateLog

HARDWARE = "hardware.json"
log = logging.getLogger(__name__)


def sample(run: Run, places: str, area: StudyArea, upstream: Sequence[Record]) -> Sampled:
    """Read the jobs' own tables, decide which jobs need training, and gather their training sets."""
    evidence = gather_evidence(area, upstream)
    jobs = [open_job(run, "sample", place, evidence) for place in places.split(", ")]
    planned = [_planned(run, job) for job in jobs]
    if due := [job for job, own in zip(jobs, planned, strict=True) if needs_fitting(run, own)]:
        Kind(due[0].kind).sampling.sample(due)
    heavy = any(each.heavy for each in upstream) or any(own.plan.heavy for own in planned)
    cached = not (due or any(job.cache.made for job in jobs))
    return Sampled(evidence=evidence, jobs=tuple(planned), cached=cached, heavy=heavy)


def fit(run: Run, place: str, sampled: Sampled) -> Record:
    """Train a job's model into the cache. This is the part of `train` that a training pool does."""
    job = open_job(run, "train", place, sampled.evidence)

    def fill(folder: Path) -> None:
        (folder / "model").mkdir()
        hardware = Kind(job.kind).training.train(job, folder / "model")
        (folder / HARDWARE).write_text(hardware.model_dump_json(), encoding="utf-8")

    cache = run.cache()
    cache.folder(sampled.job(place).model, fill)
    shutil.rmtree(job.checkpoints, ignore_errors=True)
    return Record(cached=not cache.made)


def train(run: Run, place: str, sampled: Sampled) -> Trained:
    """Give a job its model: the published one while that stands, or else a new one unless it is clearly worse."""
    planned = sampled.job(place)
    published = _published(run, place, bool(sampled.evidence.cube.sources))
    remove(run.staging / place)  # what an earlier try left
    cached = planned.action != "train" or fit(run, place, sampled).cached
    if planned.action == "train":
        record = _install_new(run, planned, published)
    else:
        assert published
        record = _install_published(run, planned, published)
    return Trained(evidence=sampled.evidence, planned=planned, record=record, cached=cached, heavy=sampled.heavy)


def score(run: Run, places: str, models: Sequence[Trained]) -> Scored:
    """Apply each job's model, wherever it or its inputs have changed."""
    evidence = models[0].evidence
    kind = Kind(places.partition("/")[0])
    file = run.note("score", places, PART)
    engine = open_engine(run, evidence.area, evidence.cube.sources, software(kind.module("scoring")), file, "score")
    due = [each for each in models if each.planned.action != "carry"]
    jobs = [open_job(run, "score", each.planned.place, evidence, engine.ledger) for each in due]
    if jobs:
        earlier = {job.name: folder for job, each in zip(jobs, due, strict=True) if (folder := _earlier(run, each))}
        kind.scoring.score(jobs, engine, earlier)
    tiles = dict(engine.counts) if evidence.cube.sources else {}
    cached = not (tiles["computed"] if tiles else jobs)
    return Scored(jobs=tuple(models), ledger=file, tiles=tiles, cached=cached, heavy=models[0].heavy)


def report(run: Run, place: str, scored: Scored) -> Reported:
    """Write a job's tables, metrics and page."""
    trained = next(each for each in scored.jobs if each.planned.place == place)
    evidence = trained.evidence
    record = trained.record
    if trained.planned.action != "carry":
        job = open_job(run, "report", place, evidence, open_ledger(run, evidence.area, *evidence.cube.sources, scored))
        Kind(job.kind).report.report(job)
    return Reported(
        place=place,
        record=record,
        files=("metrics.json", *trained.planned.plan.files),
        content=fingerprint(record.model, record.inputs, record.software),
        scored=scored,
        cached=trained.planned.action == "carry",
    )


def needs_fitting(run: Run, planned: Planned) -> bool:
    return planned.action == "train" and not run.cache().find(planned.model)


def gather_evidence(area: StudyArea, upstream: Sequence[Record]) -> JobInputs:
    return JobInputs(
        area=area,
        fetched=(area.fetched, *(each for each in upstream if isinstance(each, Fetched))),
        holes=tuple(each for each in upstream if isinstance(each, Ingested)),
        cube=next((each for each in upstream if isinstance(each, Cube)), Cube()),
    )


def open_job(run: Run, step: str, place: str, evidence: JobInputs, ledger: Ledger | None = None) -> Job:
    kind, _, name = place.partition("/")
    ledger = ledger or open_ledger(run, evidence.area, *evidence.cube.sources)
    notes = run.note("sample", place, "")
    notes.mkdir(exist_ok=True)
    modules = {"sample": "sampling", "train": "training", "score": "scoring"}
    return Job(
        name=name,
        settings=run.project.settings_of(place),
        project=run.project,
        inputs=Inputs.joined(each.inputs for each in evidence.fetched),
        readings={each.name: each.folder for each in evidence.holes},
        ledger=ledger,
        area=Area(ledger),
        cache=run.cache().of(Kind(kind).module(modules.get(step, "report"))),
        workers=run.workers,
        gates=GateLog(run.note(step, place, GATES), place in run.project.confidential),
        kind=kind,
        file=run.file,
        notes=notes,
        layers=evidence.cube.layers,
        confidential=evidence.cube.confidential,
        previous=run.previous,
    )


def _planned(run: Run, job: Job) -> Planned:
    kind = Kind(job.kind)
    plan = kind.sampling.plan(job)
    published = _published(run, job.place, bool(job.layers))
    regions = run.project.regions and job.inputs.fingerprint(run.project.regions)  # which its map draws
    inputs = fingerprint(plan.inputs, run.project.name, run.project.description, regions)
    code = software(kind.module("scoring"), kind.module("report"))
    same_products = bool(published and (published.record.inputs, published.record.software) == (inputs, code))
    return Planned(
        place=job.place,
        plan=plan,
        action=plans.decide(job.name, plan, published, same_products, run.retrain, bool(run.region)),
        inputs=inputs,
        software=code,
        model=fingerprint(software(kind.module("sampling"), kind.module("training")), plan.basis, plan.evidence),
    )


def _published(run: Run, place: str, on_grid: bool) -> plans.PublishedJob | None:
    if not (run.previous and (record := run.previous.manifest.job(place))):
        return None
    folder = None if on_grid else run.previous.whole(place)
    return plans.PublishedJob(record, folder / "model" if folder else run.previous.whole(f"{place}/model"), folder)


def _install_new(run: Run, planned: Planned, published: plans.PublishedJob | None) -> JobRecord:
    fitted = run.cache().find(planned.model)
    assert fitted
    replaces, reason = plans.choose(planned.plan, fitted / "model", published)
    if published and not replaces:
        log.warning("  %s: %s", planned.place.partition("/")[2], reason)
        return _install_published(run, planned, published).model_copy(update={"choice": reason})
    hardware = Hardware.model_validate_json((fitted / HARDWARE).read_bytes())
    return JobRecord(
        rows=planned.plan.rows,
        basis=planned.plan.basis,
        model=folder_digest(shutil.copytree(fitted / "model", run.staging / planned.place / "model")),
        trained_in=run.id,
        device=hardware.device,
        torch=hardware.torch,
        asked=planned.plan.asked,
        choice=reason,
        inputs=planned.inputs,
        software=planned.software,
    )


def _install_published(run: Run, planned: Planned, published: plans.PublishedJob) -> JobRecord:
    plan = planned.plan
    was = published.record
    folder = run.staging / planned.place
    today: dict[str, object] = {"rows": plan.rows, "choice": None}
    if planned.action == "carry":
        assert published.folder
        shutil.copytree(published.folder, folder, copy_function=_share_chunks)
        due = (was.basis, was.inputs, was.software) != (plan.basis, planned.inputs, planned.software)
        return was.model_copy(update=today | {"training_due": due})
    assert published.model
    shutil.copytree(published.model, folder / "model", copy_function=shutil.copyfile)
    today |= {"inputs": planned.inputs, "software": planned.software, "training_due": None}
    if run.region and was.basis != plan.basis:  # it keeps its old basis, so that the next national run trains it
        return was.model_copy(update=today | {"training_due": True})
    return was.model_copy(update=today | {"basis": plan.basis, "asked": plan.asked})


def _earlier(run: Run, trained: Trained) -> Path | None:
    """The published folder of a job without a grid, if the same model and code made it."""
    published = None if run.retrain else _published(run, trained.planned.place, bool(trained.evidence.cube.sources))
    now = trained.record
    return (
        published.folder
        if published and (published.record.model, published.record.software) == (now.model, now.software)
        else None
    )


def _share_chunks(source: str, target: str) -> None:
    """Only Zarr's chunks are never changed in place by those who open them."""
    file = Path(source)
    is_chunk = file.parent.parent.suffix == ".zarr" and not file.name.startswith(".")
    (link if is_chunk else shutil.copyfile)(file, Path(target))
