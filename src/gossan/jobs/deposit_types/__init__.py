"""Deposit-type jobs: learn types from described deposits, and name those of mineral occurrences."""

from functools import partial

from gossan.config.prospectivity import PredictedDeposits
from gossan.errors import InputError, listing, suggestion
from gossan.jobs.protocol import Job
from gossan.jobs.deposit_types.occurrences import Occurrences, read_occurrences
from gossan.jobs.deposit_types.products import FILES, PACKAGE, produce
from gossan.jobs.deposit_types.tracts import read_tracts
from gossan.jobs.deposit_types.training import Deposits, known_deposits, train
from gossan.stages.jobs import Plan
from gossan.store.fingerprints import fingerprint


def plan(job: Job, name: str) -> Plan:
    settings = job.project.deposit_types[name]
    training = read_occurrences(job, f"{name}.training", settings, settings.training)
    deposits = known_deposits(job, name, training)
    sites = read_occurrences(job, f"{name}.sites", settings, settings.sites)
    _check_uses(job, name, deposits, sites)
    tracts = read_tracts(job, settings.tracts, deposits.groups) if settings.tracts else None
    return Plan(
        basis=fingerprint(deposits.digest(), settings.model, settings.min_probability, settings.min_fit),
        inputs=fingerprint(name, job.inputs.fingerprint(settings)),
        train=partial(train, job, settings, deposits),
        produce=lambda folder, _: produce(job, name, deposits, sites, tracts, folder),
        files=[*FILES, *([PACKAGE] if sites.crs else [])],
        rows={"training": training.facts["rows"], "sites": sites.facts["rows"]},
        notes=[
            ("types", listing((f"{each} ({count:,})" for each, count in deposits.counts().items()), 40)),
            *(("training", note) for note in [*training.notes(), *deposits.notes]),
            *(("sites", note) for note in sites.notes()),
            ("not recognised", f"In training: {training.unknown_words()}. In sites: {sites.unknown_words()}."),
        ],
    )


def _check_uses(job: Job, name: str, deposits: Deposits, sites: Occurrences) -> None:
    """Refuse a misspelt type, or a map of sites that have no place, before any training."""
    settings, jobs = job.project.deposit_types[name], job.project.prospectivity.values()
    labels = [settings.deposits for job in jobs if isinstance(settings.deposits, PredictedDeposits)]
    labels = [each for each in labels if each.deposit_types == name]
    types = [*settings.model.named_types(), *(one for each in labels for one in each.type)]
    groups = [one for each in labels for one in each.group]
    for what, named, known in (("type", types, list(deposits.groups)), ("group", groups, [*deposits.groups.values()])):
        for each in named:
            if each not in known:
                raise InputError(job.file, f"{name} has no trained {what} '{each}'", suggestion(each, known))
    if (labels or settings.tracts) and not sites.crs:
        need = "a prospectivity job" if labels else "'tracts'"
        raise InputError(settings.sites.path, f"has no coordinates, which {need} needs", "Give 'x', 'y' and 'crs'.")
