"""`core_scans` sources: each file is binned and kept on its own, and then all are joined and published."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from gossan.config.drillholes import CoreScans
from gossan.datasets.scans import Scans
from gossan.datasets.scans.archive import STORE, holes_in, load_scans
from gossan.errors import InputError, listing
from gossan.sources import drillholes
from gossan.sources.core_scans.archive import join_files
from gossan.sources.core_scans.files import Reader
from gossan.sources.protocol import Reading, Source, Subject
from gossan.store.cache import Cache
from gossan.store.files import files_under, link
from gossan.store.fingerprints import fingerprint

NOT_OF_FILES = {"path", "aliases", "drillholes", "nvcl", "gate", "licence", "credit"}  # keys that change no bins
_loaded: WeakValueDictionary[Path, Scans] = WeakValueDictionary()


def ingest(source: Source[CoreScans]) -> tuple[Path, Reading]:
    name = source.name
    settings = source.settings
    binned = _bin_files(source, name, settings)  # even if the whole is cached, so that its parts stay in the cache
    folder, reading = source.read_once(name, settings, partial(join_files, source, name, settings, binned))
    _publish(folder / STORE, source.staging / "core_scans" / f"{name}.zarr")
    for label, holes in _absences(source, settings, holes_in(folder)):
        reading.facts["notes"].append([label, f"{len(holes):,}: {listing(holes)}"])
        reading.facts[label.replace(" ", "_")] = holes
    return folder, reading


def load(reader: Subject, name: str) -> Scans:
    """A source that has been read. Jobs that hold it at the same time share one copy."""
    folder = reader.readings[name]
    return _loaded.get(folder) or _loaded.setdefault(folder, load_scans(folder))


def _bin_files(source: Source, name: str, settings: CoreScans) -> dict[Path, Path]:
    """Each file's folder in the cache. Every file is tried, so that one message can name all that are damaged."""
    names, recipe = source.inputs.files(settings), fingerprint(name, settings.model_dump(exclude=NOT_OF_FILES))
    keys = {file: [recipe, label, source.inputs.content(file)] for file, label in names.items()}
    folders: dict[Path, Any] = {file: source.cache.find(key) for file, key in keys.items()}
    if due := [file for file, folder in folders.items() if not folder]:
        bin_file = partial(_bin_file, source.cache, Reader(name, settings))
        calls = [(bin_file, file, names[file], keys[file]) for file in due]
        source.workers.run(f"Read {name}", calls, folders.update, "files")
    if faults := {file: fault for file, fault in folders.items() if isinstance(fault, InputError)}:
        first, *others = faults
        file, cause, remedy = faults[first].args
        more = f" These cannot be read either: {listing((names[other] for other in others), 50)}." if others else ""
        raise type(faults[first])(file, cause, remedy + more)
    return folders


def _bin_file(cache: Cache, reader: Reader, file: Path, name: str, key: object) -> dict[Path, Path | InputError]:
    try:
        return {file: cache.folder(key, partial(reader.read, file, name))}
    except InputError as error:
        return {file: error}


def _publish(store: Path, target: Path) -> None:
    for file in files_under(store):
        (copy := target / file.relative_to(store)).parent.mkdir(parents=True, exist_ok=True)
        link(file, copy)


def _absences(source: Source, settings: CoreScans, holes: list[str]) -> Iterator[tuple[str, list[str]]]:
    if missed := source.inputs.missed(settings):
        yield "not harvested", [f"{hole} ({reason})" for hole, reason in missed.items()]
    if settings.drillholes and (unmatched := _unmatched(source, settings.drillholes, holes)):
        yield "unmatched", unmatched


def _unmatched(source: Source, drilling: str, holes: list[str]) -> list[str]:
    if drilling not in source.readings:  # `gossan check` goes on past drillholes that cannot be read
        return []
    collars = drillholes.load(source, drilling).match(holes)
    return [hole for hole, collar in zip(holes, collars, strict=True) if collar is None]
