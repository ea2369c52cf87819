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
from gossan.releasing.withholding import Withholding, link_files, names_under
from gossan.reports.releases import head_pages, write_quarantine
from gossan.store.files import path_from, remove, write_json
from gossan.store.layers import Layer
from gossan.store.ledger import LEDGER, Area, ChunkSource, Entry, Ledger, write_ledger
from gossan.store.manifest import Gate, JobRecord, Manifest, SourceRecord
from gossan.store.release import CHECKSUMS, CUBE, MANIFEST, write_checksums
from gossan.store.releases import Releases
from gossan.validations.gates import release_gate
from gossan.validations.log import Logged
from gossan.validations.rows import QUARANTINE, QUARANTINE_HEADER
from gossan.validations.suites import SUITES, stored


class StagedSource(NamedTuple):
    name: str
    record: SourceRecord
    layers: Sequence[Layer]
    confidential: bool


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
    withholding: Withholding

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


def completeness_gate(staged: Staged) -> Gate:
    def size(name: str) -> int:
        return file.stat().st_size if (file := staged.folder / name).exists() else 0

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
    """`latest` holds the chunks of the last release, which are on disk for good already.

    If anything is confidential, the staged files are linked into a whole release that is kept private, and some of
    them into the one that is published. They stay where they are, so this can be tried again.
    """
    public = staged.folder
    entries = staged.ledger.entries
    if staged.withholding.subjects:
        private = releases.withheld(manifest.release)
        public = releases.notes(manifest.release) / "public" / manifest.release
        remove(private)
        remove(public)
        link_files(staged.folder, private, names_under(staged.folder))
        whole = [each.model_copy(update={"confidential": False}) for each in gates]
        _describe(private, staged.project, manifest, whole, entries, path_from(private, releases.output))
        staged.withholding.link_public_files(staged.folder, public)
        manifest = staged.withholding.manifest(manifest)
        entries = {chunk: entry for chunk, entry in entries.items() if staged.withholding.is_public(chunk)}
    _describe(public, staged.project, manifest, gates, entries, Path("../.."))
    synced = {chunk for chunk in staged.ledger.entries if any(each.shares(chunk, staged.folder) for each in latest)}
    releases.publish(public, bool(manifest.held), synced)


def _describe(
    folder: Path,
    project: Project,
    manifest: Manifest,
    gates: Sequence[Logged],
    entries: Mapping[str, Entry],
    to_output: Path,
) -> None:
    for name in (LEDGER, QUARANTINE, SUITES, MANIFEST, ITEM, CHECKSUMS):
        remove(folder / name)  # an earlier try may have made them read-only
    manifest = manifest.model_copy(update={"gates": [each.public for each in gates]})
    write_ledger(folder, entries)
    write_json(folder / SUITES, stored(manifest.gates))
    gather_quarantine([each for each in gates if not each.confidential], folder)
    write_json(folder / MANIFEST, manifest.model_dump(mode="json"))
    write_item(folder, manifest)
    write_quarantine(folder, project)
    head_pages(folder, manifest, to_output)
    write_checksums(folder)


def gather_quarantine(gates: Iterable[Logged], folder: Path) -> None:
    with (folder / QUARANTINE).open("wb") as whole:
        whole.write(QUARANTINE_HEADER.encode())
        for part in filter(None, (each.quarantine for each in gates)):
            with part.open("rb") as rows:
                shutil.copyfileobj(rows, whole)
