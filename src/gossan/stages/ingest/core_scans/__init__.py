"""`core_scans` sources: each file is binned and kept on its own, and then all are joined and published."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import polars as pl

from gossan.config.core_scans import CoreScans
from gossan.datasets.scans import Scans, stores, tsg
from gossan.datasets.scans.bins import Bins
from gossan.datasets.scans.joining import Piece, join, require_one_level
from gossan.datasets.scans.naming import name_holes
from gossan.errors import InputError, listing
from gossan.stages.build import Build
from gossan.stages.ingest.core_scans.aliases import read_aliases
from gossan.stages.ingest.core_scans.files import FACTS, RULES, Reader
from gossan.stages.ingest.reading import Reading, read_once
from gossan.store.cache import Cache
from gossan.store.files import files_under, link, read_json
from gossan.store.fingerprints import fingerprint
from gossan.validations.gates import Sieve
from gossan.validations.rows import QUARANTINE, QUARANTINE_HEADER, Audit

JOINING = {"path", "aliases", "drillholes", "nvcl", "gate", "licence", "credit"}  # keys that change no file's bins
log = logging.getLogger(__name__)
_loaded: WeakValueDictionary[Path, Scans] = WeakValueDictionary()


def read_source(build: Build, name: str, settings: CoreScans) -> tuple[Path, Reading]:
    binned = _bin_files(build, name, settings)
    folder, reading = read_once(build, name, settings, partial(_join, build, name, settings, binned))
    for file in files_under(folder / stores.STORE):
        target = build.staging / "core_scans" / f"{name}.zarr" / file.relative_to(folder / stores.STORE)
        target.parent.mkdir(parents=True, exist_ok=True)
        link(file, target)
    return folder, reading


def load(build: Build, name: str) -> Scans:
    """A source that has been read. Jobs that hold it at the same time share one copy."""
    folder = build.readings[name]
    return _loaded.get(folder) or _loaded.setdefault(folder, stores.load(folder))


def _bin_files(build: Build, name: str, settings: CoreScans) -> dict[Path, Path]:
    """Each file's folder in the cache. Every file is tried, so that one message can name all that are damaged."""
    names, recipe = build.inputs.files(settings), fingerprint(name, settings.model_dump(exclude=JOINING))
    keys = {file: [recipe, label, build.inputs.content(file)] for file, label in names.items()}
    folders: dict[Path, Any] = {file: build.cache.find(key) for file, key in keys.items()}
    bin_file = partial(_bin_file, build.cache, Reader(name, settings, Sieve()))
    calls = [(bin_file, file, names[file], keys[file]) for file, folder in folders.items() if not folder]
    build.engine.workers.run(f"Read {name}", calls, folders.update, "files")
    if faults := {file: fault for file, fault in folders.items() if isinstance(fault, InputError)}:
        first, *others = faults
        file, cause, remedy = faults[first].args
        more = f" These cannot be read either: {listing(names[other] for other in others)}." if others else ""
        raise type(faults[first])(file, cause, remedy + more)
    return folders


def _bin_file(cache: Cache, reader: Reader, file: Path, name: str, key: object) -> dict[Path, Path | InputError]:
    try:
        return {file: cache.folder(key, partial(reader.read, file, name))}
    except InputError as error:
        return {file: error}


def _join(build: Build, name: str, settings: CoreScans, binned: dict[Path, Path], folder: Path) -> Reading:
    names = build.inputs.files(settings)
    facts = {names[file]: read_json(own / FACTS) for file, own in binned.items()}
    audit = _audit(name, folder, names | (build.inputs.files(settings.aliases) if settings.aliases else {}), binned)
    aliases = read_aliases(build, settings.aliases, audit)
    pieces = [
        Piece(tsg.package_name(names[file]), each, Bins.load(each))
        for file, own in binned.items()
        for each in sorted(own.glob("*.npz"))
    ]
    if not any(piece.bins.minerals for piece in pieces):
        if audit.counts["read"] and not (gate := audit.gate(settings.gate)).passed:
            return Reading(gate=gate, facts={})
        raise InputError(
            listing(names.values(), 3), "has no minerals", "TSG files need sTSAS, sjCLST or sTSAT results."
        )
    require_one_level(pieces)
    holes, shared = name_holes(pieces, aliases)
    scans, repeated = join(name, pieces, holes)
    stores.save(scans, folder, settings.by)
    empty = [names[file] for file, own in binned.items() if not any(own.glob("*.npz"))]
    notes = {
        **dict(_contents(scans)),
        "results": listing(f"{each} in {n:,}" for each, n in Counter(_all(facts, "results")).items()),
        "read twice": repeated and f"{repeated:,} m, averaged",
        "one name, different rock": listing(shared) and f"{listing(shared)}. Give each scan an alias",
        "no results": listing(empty),
        "not read": listing(dict.fromkeys(_all(facts, "left_out")), 60),
    }
    if shared:
        log.warning("  %s: scans of different rock share a name, and are kept apart: %s", name, listing(shared))
    record = {"rows": audit.counts, "holes": len(scans.holes), "metres": len(scans.depth_from)}
    return Reading(
        gate=audit.gate(settings.gate), facts=record | {"notes": [each for each in notes.items() if each[1]]}
    )


def _audit(name: str, folder: Path, names: dict[Path, str], binned: dict[Path, Path]) -> Audit:
    """The whole source's audit, from those of its files."""
    headers = QUARANTINE_HEADER.strip().split(",")
    found = [file for own in binned.values() if (file := own / QUARANTINE).exists()]
    bad = [pl.read_csv(file, has_header=False, new_columns=headers, infer_schema=False) for file in found]
    audit = Audit(name, folder, names | {Path(file): file for rows in bad for file in rows["file"].unique()})
    for own in binned.values():
        facts = read_json(own / FACTS)
        audit.counts.update(facts["rows"])
        audit.hints |= facts["hints"]
    for rows in bad:
        for (file, reason), cells in rows.group_by("file", "reason", maintain_order=True):
            audit.quarantine(Path(file), RULES[reason], cells[["row", "column", "value"]])
    return audit


def _all(facts: dict[str, Any], key: str) -> Iterator[str]:
    return (each for own in facts.values() for each in own[key])


def _contents(scans: Scans) -> Iterator[tuple[str, str]]:
    yield "holes", f"{len(scans.holes):,}, with {len(scans.depth_from):,} m"
    for sensor in dict.fromkeys(scans.sensors):
        minerals = [name for name, own in zip(scans.minerals, scans.sensors, strict=True) if own == sensor]
        metres = int((scans.abundance[:, scans.sensors.index(sensor)] >= 0).sum())
        yield sensor, f"{metres:,} m; {listing(minerals, 30)}"
