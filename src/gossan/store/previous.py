"""The latest release as a run sees it, with any confidential part that was withheld from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gossan.grid import NO_GRID
from gossan.store.arrays import Arrays
from gossan.store.files import read_json
from gossan.store.ledger import LEDGER, Ledger, read_ledger
from gossan.store.manifest import Manifest, SourceRecord
from gossan.store.release import MANIFEST, Release, damage


@dataclass(frozen=True)
class Previous:
    release: Release
    withheld: Path

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.release.path, self.withheld) if folder.exists()]

    @cached_property
    def manifest(self) -> Manifest:
        public = self.release.record
        file = self.withheld / MANIFEST
        withheld = read_json(file)["sources"] if file.exists() else {}
        sources = {name: SourceRecord.model_validate(record) for name, record in withheld.items()}
        return public.model_copy(update={"sources": public.sources | sources})

    @cached_property
    def arrays(self) -> Arrays:
        return Arrays(self.release.path, self.manifest.grid.grid if self.manifest.grid else NO_GRID, self.withheld)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.arrays, read_ledger(*(folder / LEDGER for folder in self.folders)))

    def whole(self, name: str) -> Path | None:
        """One of its folders, unless that is missing or damaged."""
        return next(
            (root / name for root in self.folders if (root / name).exists() and not damage(root, f"{name}/")), None
        )
