"""Local copies of the scans in a node of the National Virtual Core Library, one file for each hole.

Only new and changed holes are fetched. Each is kept as soon as it is whole, so a harvest resumes where it stopped.
"""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gossan.config.drillholes import Nvcl
from gossan.config.files import Url
from gossan.datasets.download_cache import DownloadCache
from gossan.datasets.nvcl.boreholes import Borehole, chosen, listed_boreholes
from gossan.datasets.nvcl.catalogue import Dataset, all_datasets, datasets_of
from gossan.datasets.nvcl.service import Service
from gossan.datasets.remote import without_login
from gossan.datasets.remote.replies import FetchError, PassingError, SlowError, in_words
from gossan.errors import TransientError, listing
from gossan.store.fingerprints import fingerprint

CONNECTIONS = 4
MOST_FAILURES = 6  # one after another, before asking whether the server is down
log = logging.getLogger(__name__)


class Harvest(NamedTuple):
    files: list[Path]
    missed: dict[str, str]  # why a hole is absent or may be out of date, by its name


class _Update(NamedTuple):
    version: str = ""
    content: bytes | None = None  # None if the copy that is held is still the best
    fault: FetchError | None = None


def harvest(url: Url, settings: Nvcl, cache: DownloadCache, deadline_seconds: float) -> Harvest:
    """A hole that cannot be fetched is passed over until the next run, and any earlier copy of it is used."""
    choice = filter(None, [without_login(url.query)])
    folder = cache.folder(f"{url.scheme}://{url.host}{url.path}".rstrip("/"), *choice)
    with closing(Service(url, deadline_seconds)) as service, cache.locked(folder):
        holes, datasets = _survey(service, settings, deadline_seconds)
        files = {hole: folder / f"{fingerprint(hole.id, hole.name)}.parquet" for hole in holes}
        held = {}
        for hole, file in files.items():
            if copy := cache.intact(file):
                cache.keep(file, f"{service.name}/{hole.id}", copy)
                held[hole] = copy.version
        due = [hole for hole in holes if held.get(hole) != _version(datasets.get(hole.id, []))]
        missed = {}
        for hole, (version, content, fault) in _updates(service, due, held):
            if content:
                cache.put(files[hole], f"{service.name}/{hole.id}", [content], len(content), version)
            if fault:
                missed[hole.name] = f"{fault}; the earlier copy is used" if hole in held else str(fault)
    reasons = listing(f"{hole} ({reason})" for hole, reason in missed.items())
    if not (kept := [hole for hole in holes if hole in held or hole.name not in missed]):
        raise TransientError(service.name, f"gave no scans: {reasons}", "Check the address, or try later.")
    if missed:
        log.warning("  %s: not harvested: %s", service.name, reasons)
    return Harvest([files[hole] for hole in kept], missed)


def _survey(
    service: Service, settings: Nvcl, deadline_seconds: float
) -> tuple[list[Borehole], dict[str, list[Dataset]]]:
    """The holes that are wanted, and what one request can tell of every hole's datasets."""
    if not (settings.wfs and settings.wfs.url):
        with in_words(service.name):
            datasets = all_datasets(service)
        return chosen(service.name, [Borehole(each, each) for each in datasets], settings), datasets
    with in_words(settings.wfs), closing(Service(settings.wfs.url, deadline_seconds)) as wfs:
        holes = chosen(settings.wfs, listed_boreholes(wfs, settings.cql), settings)
    with suppress(FetchError):  # each hole can be asked about instead
        return holes, all_datasets(service)
    return holes, {}


def _updates(service: Service, holes: list[Borehole], held: dict[Borehole, str]) -> Iterator[tuple[Borehole, _Update]]:
    if not holes:
        return
    from gossan.store.workers import progress

    pool = ThreadPoolExecutor(CONNECTIONS)
    failures = 0
    try:
        with progress("Harvest", len(holes), "holes") as bar:
            for hole, update in zip(holes, pool.map(partial(_update, service, held), holes), strict=True):
                yield hole, update
                bar.update()
                failures = failures + 1 if isinstance(update.fault, PassingError | SlowError) else 0
                if failures and not failures % MOST_FAILURES:
                    _require_answer(service)
    finally:
        pool.shutdown(cancel_futures=True)


def _require_answer(service: Service) -> None:
    """Tell a server that is down from a run of holes that it cannot serve."""
    with suppress(FetchError):
        try:
            all_datasets(service)
        except (PassingError, SlowError) as error:
            raise TransientError(service.name, f"stopped answering ({error})", "Run again to resume.") from None


def _update(service: Service, held: dict[Borehole, str], hole: Borehole) -> _Update:
    try:
        datasets = datasets_of(service, hole.id)
        if (version := _version(datasets)) == held.get(hole):
            return _Update(version)
        from gossan.datasets.nvcl.scalars import download  # a run with nothing new has no need of Polars

        return _Update(version, download(service, hole.name, datasets))
    except FetchError as error:
        return _Update(fault=error)


def _version(datasets: list[Dataset]) -> str:
    return fingerprint([dataset.version for dataset in datasets])
