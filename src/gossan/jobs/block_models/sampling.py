"""A block model's plan."""

from collections.abc import Sequence
from dataclasses import replace

from gossan.config.block_models import BlockModel
from gossan.errors import listing
from gossan.jobs.block_models.deposit import read_deposit
from gossan.jobs.block_models.records import EXPORTS, STORE, TONNAGE, Deposit
from gossan.jobs.notes import write_note
from gossan.jobs.plans import HEAVY_STEP_BYTES, Plan
from gossan.jobs.protocol import Job
from gossan.store.fingerprints import fingerprint, steady

BYTES_PER_COMPOSITE = 8000  # roughly, in the trees of the folds
BYTES_PER_BLOCK = 20  # roughly, in the exports


def plan(job: Job[BlockModel]) -> Plan:
    settings = job.settings
    deposit = read_deposit(job)
    write_note(job.notes, deposit)
    samples = replace(deposit.samples, points=steady(deposit.samples.points))
    layout = deposit.layout
    basis = fingerprint(settings.model, settings.folds, samples)
    return Plan(
        basis=basis,
        inputs=fingerprint(job.inputs.fingerprint(settings), steady(deposit.tops), deposit.names, layout, deposit.crs),
        files=["report.html", f"{STORE}/.zmetadata", TONNAGE, *(EXPORTS[kind] for kind in settings.exports)],
        published_fits=job.published_basis == basis,
        uses_gpu=settings.model.name == "mlp",
        heavy=max(len(samples) * BYTES_PER_COMPOSITE, layout.blocks * BYTES_PER_BLOCK) > HEAVY_STEP_BYTES,
        notes=_notes(deposit),
    )


def sample(jobs: Sequence[Job[BlockModel]]) -> None:
    """The training set is the composites, which `plan` has left, since the report needs them too."""


def _notes(deposit: Deposit) -> list[tuple[str, str]]:
    layout = deposit.layout
    samples = deposit.samples
    counts, size = (" x ".join(f"{n:g}" for n in each) for each in (layout.counts, layout.size))
    notes = [("Blocks", f"{counts}, of {size} m"), ("Composites", f"{len(samples):,}, of {deposit.composite:g} m")]
    return [*notes, ("Rock types", listing(samples.rocks)), ("Grades", listing(samples.elements) or "none")]
