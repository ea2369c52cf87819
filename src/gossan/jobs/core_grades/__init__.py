"""A `core_grades` job: learn grade classes from the scanned metres that have assays, and predict every metre."""

from functools import partial

from gossan.errors import listing
from gossan.jobs.protocol import Job
from gossan.jobs.core_grades.core import Core
from gossan.jobs.core_grades.domains import read_domains
from gossan.jobs.core_grades.elements import chosen_elements
from gossan.jobs.core_grades.products import FILES, produce
from gossan.jobs.core_grades.training import Labels, train
from gossan.sources import core_scans, drillholes
from gossan.stages.jobs import Plan
from gossan.store.fingerprints import fingerprint, steady
from gossan.validations.core_grades import training_gate


def plan(job: Job, name: str) -> Plan:
    job = job.project.core_grades[name]
    holes, scans = drillholes.load(job, settings.drillholes), core_scans.load(job, settings.core_scans)
    core = Core.join(holes, scans)
    elements = chosen_elements(job.file, name, job, core)
    labels = Labels.of(core, elements)
    job.gates.require(
        training_gate(name, core.summary, [each.summary(core) for each in elements], len(labels.minerals))
    )
    domains, counts = (
        read_domains(job, name, settings.domains, holes.crs, labels.collars) if settings.domains else ({}, None)
    )
    notes = [("scanned holes", f"{len(core.holes):,} with collars, over {len(core.rows):,} m")]
    notes += [("no collar", listing(core.unmatched))] if core.unmatched else []
    return Plan(
        basis=fingerprint(settings.model_dump(exclude={"drillholes", "core_scans", "domains"}), labels.digest, domains),
        inputs=fingerprint(name, core.digests, core.unmatched, holes.crs, steady(core.places)),
        train=partial(train, job, job, labels, domains),
        produce=partial(produce, job, name, core, elements),
        files=FILES,
        rows={"domains": counts} if counts else {},
        notes=[*notes, *((each.name, each.description) for each in elements)],
    )
