"""A `block_models` job: rock types and grades between drillholes, and their tonnage."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gossan.errors import listing
from gossan.jobs.block_models import exports
from gossan.jobs.block_models.deposit import Deposit, read_deposit
from gossan.jobs.block_models.presentation import present
from gossan.jobs.block_models.scoring import STORE, score_blocks
from gossan.jobs.block_models.tonnage import TONNAGE, tonnage
from gossan.jobs.block_models.training import train
from gossan.jobs.outputs import add_metrics, load_model, write_csv
from gossan.jobs.protocol import Job
from gossan.models.blocks.model import FittedBlockModel
from gossan.stages.jobs import Plan
from gossan.store.fingerprints import fingerprint, steady
from gossan.validations.block_models import blocks_gate


def plan(job: Job, name: str) -> Plan:
    job = job.project.block_models[name]
    deposit = read_deposit(job, name)
    samples, tops = replace(deposit.samples, points=steady(deposit.samples.points)), steady(deposit.tops)
    return Plan(
        basis=fingerprint(settings.model, settings.folds, samples),
        inputs=fingerprint(job.inputs.fingerprint(job), tops, deposit.names, deposit.layout, deposit.crs),
        train=partial(train, job, job, deposit.samples),
        produce=partial(_produce, job, name, deposit),
        files=[f"{STORE}/.zmetadata", TONNAGE, *(exports.FILES[kind] for kind in settings.exports)],
        notes=_notes(deposit),
    )


def _produce(job: Job, name: str, deposit: Deposit, folder: Path, _: Path | None) -> None:
    job, layout = job.project.block_models[name], deposit.layout
    model = load_model(FittedBlockModel.load, folder / "model")
    ground, from_collars = deposit.surface.over(layout)
    site = deposit.site(ground, open_sky=settings.surface != "none", bands=np.unique(settings.distances))
    totals = score_blocks(job.workers, model, site, folder / STORE, job.project.name)
    job.gates.require(blocks_gate(name, [totals.soundness]))
    table = tonnage(totals, model, site, deposit.densities)
    write_csv(folder / TONNAGE, table)
    for kind in settings.exports:
        exports.WRITERS[kind](folder / STORE, layout, deposit.densities, folder / exports.FILES[kind])
    blocks = {
        "size": layout.size,
        "counts": layout.counts,
        "extent": layout.extent,
        "total": layout.blocks,
        "air": layout.blocks - int(table["blocks"].sum()),
        "tonnes": float(table["tonnes"].sum()),
        "surface": settings.surface if isinstance(settings.surface, str) else "raster",
        "ground_from_collars": from_collars,
        "composite": deposit.composite,
    }
    metrics = add_metrics(folder, {"blocks": blocks})
    present(folder, metrics, deposit, site, table, project=job.project, job=name)


def _notes(deposit: Deposit) -> list[tuple[str, str]]:
    layout, samples = deposit.layout, deposit.samples
    counts, size = (" x ".join(f"{n:g}" for n in each) for each in (layout.counts, layout.size))
    notes = [("Blocks", f"{counts}, of {size} m"), ("Composites", f"{len(samples):,}, of {deposit.composite:g} m")]
    return [*notes, ("Rock types", listing(samples.rocks)), ("Grades", listing(samples.elements) or "none")]
