"""A release that has been built, and is yet to be compared and published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gossan.config.project import Project
from gossan.grid import Window
from gossan.jobs.protocol import Job
from gossan.store.area import Area
from gossan.store.layers import Layer
from gossan.store.ledger import Ledger
from gossan.store.manifest import JobRecord, SourceRecord


class StagedSource(NamedTuple):
    name: str
    record: SourceRecord
    layers: Sequence[Layer]
    confidential: bool

    @property
    def public_record(self) -> SourceRecord:
        """Ranges, fits and the names of units are all values."""
        return SourceRecord(kind=self.record.kind, confidential=True) if self.confidential else self.record


class StagedJob(NamedTuple):
    job: Job
    record: JobRecord
    files: Sequence[str]  # that its folder must hold


@dataclass(frozen=True)
class Staged:
    project: Project
    checksums: Mapping[str, str]  # of its inputs, by name
    ledger: Ledger
    area: Area
    sources: Sequence[StagedSource]
    jobs: Sequence[StagedJob]

    @property
    def folder(self) -> Path:
        return self.ledger.arrays.root

    def stale(self) -> dict[str, list[tuple[float, float, float, float]]]:
        """By store, the bounds of the tiles that a regional run left out of date."""
        stores: dict[str, set[Window]] = {}
        for chunk, entry in self.ledger.entries.items():
            if entry.stale:
                stores.setdefault(chunk.rsplit("/", 2)[0], set()).add(self.ledger.arrays.tile_of(chunk))
        return {store: [self.area.grid.bounds(tile) for tile in sorted(tiles)] for store, tiles in stores.items()}
