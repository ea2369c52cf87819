"""A source's binned files as one archive, with one gate and one account of what was read."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from gossan.config.drillholes import CoreScans
from gossan.config.files import files_in
from gossan.datasets.scans import Scans
from gossan.datasets.scans.archive import join, name_holes, require_one_level, save_scans
from gossan.errors import InputError, listing
from gossan.sources.core_scans.aliases import read_aliases
from gossan.sources.core_scans.files import FACTS, RULES, pieces_in
from gossan.sources.protocol import Reading, Source
from gossan.store.files import read_json
from gossan.validations.rows import QUARANTINE, QUARANTINE_HEADER, Audit

NO_MINERALS = "Check that it has system results (sTSAS, sjCLST or sTSAT) or abundances, and is not all masked."
log = logging.getLogger(__name__)


def join_files(source: Source, name: str, settings: CoreScans, binned: dict[Path, Path], folder: Path) -> Reading:
    """Fill the folder with what `stores.load` loads."""
    names = {file: label for each in files_in(settings) for file, label in source.inputs.files(each).items()}
    facts = {names[file]: read_json(own / FACTS) for file, own in binned.items()}
    audit = _audit(name, folder, names, binned.values(), facts.values())
    aliases = read_aliases(source, settings.aliases, audit)
    if audit.counts["read"] and not (gate := audit.gate(settings.gate)).passed:
        return Reading(gate=gate, facts={})
    pieces = [piece for file, own in binned.items() for piece in pieces_in(own, names[file])]
    if not any(piece.bins.minerals for piece in pieces):
        raise InputError(listing(facts, 3), "has no minerals", NO_MINERALS)
    require_one_level(pieces)
    holes, shared = name_holes(pieces, aliases, settings.unique_names)
    if shared:
        log.warning(
            "  %s: scans that may be of different holes share a name, and are kept apart: %s", name, listing(shared)
        )
    scans, repeated = join(name, pieces, holes)
    save_scans(scans, folder, settings.by)
    notes = [*_contents(scans), *_remarks(facts, repeated, shared)]
    record = {"rows": audit.counts, "holes": len(scans.holes), "metres": len(scans.depth_from)}
    return Reading(gate=gate, facts=record | {"notes": [note for note in notes if note[1]]})


def _audit(name: str, folder: Path, names: dict[Path, str], binned: Iterable[Path], facts: Iterable[Any]) -> Audit:
    """The whole source's audit, from those of its files."""
    headers = QUARANTINE_HEADER.strip().split(",")
    quarantines = [file for own in binned if (file := own / QUARANTINE).exists()]
    bad = [
        pl.read_csv(file.read_bytes(), has_header=False, new_columns=headers, infer_schema=False)
        for file in quarantines
    ]
    named = {Path(label): label for rows in bad for label in rows["file"].unique()}
    audit = Audit(name, folder, {file: label for file, label in names.items() if Path(label) not in named} | named)
    for own in facts:
        audit.counts.update(own["rows"])
        audit.hints |= own["hints"]
    for rows in bad:
        for (label, reason), cells in rows.group_by("file", "reason", maintain_order=True):
            audit.quarantine(Path(label), RULES[reason], cells[["row", "column", "value"]])
    return audit


def _contents(scans: Scans) -> Iterator[tuple[str, str]]:
    yield "holes", f"{len(scans.holes):,}, with {len(scans.depth_from):,} m"
    for sensor in dict.fromkeys(scans.sensors):
        minerals = [name for name, own in zip(scans.minerals, scans.sensors, strict=True) if own == sensor]
        metres = int((scans.abundance[:, scans.sensors.index(sensor)] >= 0).sum())
        yield sensor, f"{metres:,} m; {listing(minerals, 30)}"


def _remarks(facts: dict[str, Any], repeated: int, shared: list[str]) -> Iterator[tuple[str, str]]:
    forms = Counter(each for own in facts.values() for each in own["results"] or filter(None, [own.get("unit")]))
    yield "files with", listing(f"{each}: {count:,}" for each, count in forms.items())
    yield "no results", listing(name for name, own in facts.items() if not own["metres"])
    yield "not read", listing(dict.fromkeys(header for own in facts.values() for header in own["left_out"]), 80)
    if repeated:
        yield "read twice", f"{repeated:,} m, averaged"
    if shared:
        yield (
            "shared names",
            f"{listing(shared)} may each be several holes. Give each scan an alias, or add unique_names: true.",
        )
