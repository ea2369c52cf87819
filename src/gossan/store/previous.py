"""The latest release as a run sees it, with any confidential part that was withheld from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gossan.grid import NO_GRID, Grid, Window
from gossan.store.arrays import Arrays
from gossan.store.files import read_json
from gossan.store.ledger import Entry, read_ledger
from gossan.store.release import MANIFEST, Release, damage, job_folder


@dataclass(frozen=True)
class Previous:
    release: Release
    withheld: Path

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.release.path, self.withheld) if folder.exists()]

    @cached_property
    def manifest(self) -> dict[str, Any]:
        manifest, hidden = self.release.manifest, self.withheld / MANIFEST
        return (
            manifest | {"sources": manifest["sources"] | read_json(hidden)["sources"]} if hidden.exists() else manifest
        )

    @cached_property
    def arrays(self) -> Arrays:
        grid = {name: value for name, value in (self.manifest["grid"] or vars(NO_GRID)).items() if name != "area_cells"}
        return Arrays(self.release.path, Grid(**grid), self.withheld)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {chunk: entry for folder in self.folders for chunk, entry in read_ledger(folder).items()}

    def digest(self, array: str, tile: Window) -> str:
        return self.entries.get(self.arrays.chunk(array, tile), Entry("")).digest

    def find(self, name: str) -> Path | None:
        return next((folder / name for folder in self.folders if (folder / name).exists()), None)

    def record(self, section: str, name: str) -> dict[str, Any]:
        """What the manifest says of a source or a job, if anything."""
        return self.manifest[section].get(name, {})

    def whole(self, name: str) -> Path | None:
        """One of its folders, unless that is missing or damaged."""
        return next(
            (root / name for root in self.folders if (root / name).exists() and not damage(root, f"{name}/")), None
        )

    def model(self, job: str) -> Path | None:
        return self.whole(f"{job_folder(job)}/model")
