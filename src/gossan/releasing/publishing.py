"""A release that has been built: check that it is whole, take what is confidential out of it, and publish it."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gossan.config.project import Project
from gossan.grid import Window
from gossan.jobs.protocol import Job
from gossan.releasing.stac import ITEM, write_item
from gossan.store.arrays import Arrays
from gossan.store.files import remove, write_json
from gossan.store.layers import Layer
from gossan.store.ledger import LEDGER, Area, ChunkSource, Ledger, write_ledger
from gossan.store.manifest import Gate, JobRecord, Manifest, SourceRecord
from gossan.store.release import CHECKSUMS, CUBE, MANIFEST, write_checksums
from gossan.store.releases import Releases
from gossan.validations.gates import release_gate
from gossan.validations.log import Logged
from gossan.validations.rows import QUARANTINE, QUARANTINE_HEADER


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


def completeness_gate(staged: Staged, private: Path) -> Gate:
    """An earlier try at publishing may have moved some files to `private` already."""

    def size(name: str) -> int:
        return next((file.stat().st_size for root in (staged.folder, private) if (file := root / name).exists()), 0)

    chunks = [{"file": chunk, "whole": size(chunk) == entry.size} for chunk, entry in staged.ledger.entries.items()]
    names = ["sources.html", *(f"{each.job.place}/{name}" for each in staged.jobs for name in each.files)]
    names += [f"{CUBE}/.zmetadata"] * bool(staged.project.gridded)
    return release_gate(chunks + [{"file": name, "whole": size(name) > 0} for name in names])


def reasons_to_hold(project: Project, releases: Releases, drift: Sequence[str]) -> list[str]:
    policy = project.releases.hold
    return [
        *(drift if policy != "never" else []),
        *["The project asks for every release to be promoted."] * (policy == "always"),
        *["The output was rolled back, and no release has been promoted since."] * releases.rolled_back,
    ]


def publish(
    staged: Staged, manifest: Manifest, gates: Sequence[Logged], releases: Releases, latest: Sequence[ChunkSource]
) -> None:
    """`latest` holds the chunks of the last release, which are on disk for good already."""
    private = releases.withheld(manifest.release) if any(each.confidential for each in staged.sources) else None
    for name in (LEDGER, QUARANTINE, MANIFEST, ITEM, CHECKSUMS):
        remove(staged.folder / name)  # an earlier try may have made them read-only
    write_ledger(staged.folder, staged.ledger.entries)
    if private:
        _withhold(staged, private)
    gather_quarantine(gates, staged.folder, private)
    write_json(staged.folder / MANIFEST, manifest.model_dump(mode="json"))
    write_item(staged.folder, manifest)
    write_checksums(staged.folder)
    synced = {chunk for chunk in staged.ledger.entries if any(each.shares(chunk, staged.folder) for each in latest)}
    releases.publish(staged.folder, bool(manifest.held), synced)


def gather_quarantine(gates: Sequence[Logged], public: Path, private: Path | None) -> None:
    _concatenate((each.quarantine for each in gates if not each.confidential), public)
    if private:
        _concatenate((each.quarantine for each in gates if each.confidential), private)


def _concatenate(parts: Iterable[Path | None], folder: Path) -> None:
    with (folder / QUARANTINE).open("wb") as whole:
        whole.write(QUARANTINE_HEADER.encode())
        for part in filter(None, parts):
            with part.open("rb") as rows:
                shutil.copyfileobj(rows, whole)


def _withhold(staged: Staged, private: Path) -> None:
    """Move the confidential sources to where only later runs read them."""
    confidential = [source for source in staged.sources if source.confidential]
    hidden = {layer.array: layer for source in confidential for layer in source.layers}
    # A model's folder holds its layers' ranks, and an account of all the evidence that it was offered.
    offered = any(layer.is_evidence for layer in hidden.values())
    models = [f"{each.job.place}/model" for each in staged.jobs if offered and each.job.layers]
    for name in [*hidden, *models]:
        if not (private / name).exists():
            (private / name).parent.mkdir(parents=True, exist_ok=True)
            (staged.folder / name).rename(private / name)
    layers = [layer for source in staged.sources for layer in source.layers]
    for root, is_private in ((staged.folder, False), (private, True)):
        entries = staged.ledger.entries.items()
        write_ledger(
            root, {chunk: each for chunk, each in entries if (chunk.rpartition("/")[0] in hidden) == is_private}
        )
        own = {layer.name: layer.attributes for layer in layers if (layer.array in hidden) == is_private}
        Arrays(root, staged.area.grid).describe(CUBE, own, title=staged.project.name)
    write_json(private / MANIFEST, {"sources": {each.name: each.record.model_dump() for each in confidential}})
    write_checksums(private)
