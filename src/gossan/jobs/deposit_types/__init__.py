"""Deposit-type jobs: learn types from described deposits, and name those of mineral occurrences."""

from functools import partial

from gossan.config.prospectivity import PredictedDeposits
from gossan.errors import InputError, listing, suggestion
from gossan.stages.build import Build
from gossan.stages.deposit_types.occurrences import Occurrences, read_occurrences
from gossan.stages.deposit_types.products import FILES, PACKAGE, produce
from gossan.stages.deposit_types.tracts import read_tracts
from gossan.stages.deposit_types.training import Deposits, known_deposits, train
from gossan.stages.jobs import Plan
from gossan.store.fingerprints import fingerprint


def plan(build: Build, name: str) -> Plan:
    settings = build.project.deposit_types[name]
    training = read_occurrences(build, f"{name}.training", settings, settings.training)
    deposits = known_deposits(build, name, training)
    sites = read_occurrences(build, f"{name}.sites", settings, settings.sites)
    _check_uses(build, name, deposits, sites)
    tracts = read_tracts(build, settings.tracts, deposits.groups) if settings.tracts else None
    return Plan(
        basis=fingerprint(deposits.digest(), settings.model, settings.min_probability, settings.min_fit),
        inputs=fingerprint(name, build.inputs.fingerprint(settings)),
        train=partial(train, build, settings, deposits),
        produce=lambda folder, _: produce(build, name, deposits, sites, tracts, folder),
        files=[*FILES, *([PACKAGE] if sites.crs else [])],
        rows={"training": training.facts["rows"], "sites": sites.facts["rows"]},
        notes=[
            ("types", listing((f"{each} ({count:,})" for each, count in deposits.counts().items()), 40)),
            *(("training", note) for note in [*training.notes(), *deposits.notes]),
            *(("sites", note) for note in sites.notes()),
            ("not recognised", f"In training: {training.unknown_words()}. In sites: {sites.unknown_words()}."),
        ],
    )


def _check_uses(build: Build, name: str, deposits: Deposits, sites: Occurrences) -> None:
    """Refuse a misspelt type, or a map of sites that have no place, before any training."""
    settings, jobs = build.project.deposit_types[name], build.project.prospectivity.values()
    labels = [job.deposits for job in jobs if isinstance(job.deposits, PredictedDeposits)]
    labels = [each for each in labels if each.deposit_types == name]
    types = [*settings.model.named_types(), *(one for each in labels for one in each.type)]
    groups = [one for each in labels for one in each.group]
    for what, named, known in (("type", types, list(deposits.groups)), ("group", groups, [*deposits.groups.values()])):
        for each in named:
            if each not in known:
                raise InputError(build.file, f"{name} has no trained {what} '{each}'", suggestion(each, known))
    if (labels or settings.tracts) and not sites.crs:
        need = "a prospectivity job" if labels else "'tracts'"
        raise InputError(settings.sites.path, f"has no coordinates, which {need} needs", "Give 'x', 'y' and 'crs'.")
