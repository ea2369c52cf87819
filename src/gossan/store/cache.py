"""Results that are not tiles, such as parsed tables and models, kept between runs by fingerprint."""

import shutil
from collections.abc import Callable
from pathlib import Path

from gossan.store.fingerprints import fingerprint, folder_digest, software


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._used: set[str] = set()

    def find(self, inputs: object) -> Path | None:
        """The folder made from these inputs, unless it is missing, unfinished or damaged."""
        folder = self._place(inputs)
        seal = folder.with_suffix(".seal")
        return folder if seal.exists() and seal.read_bytes() == folder_digest(folder).encode() else None

    def folder(self, inputs: object, fill: Callable[[Path], None]) -> Path:
        """The folder made from these inputs, which `fill` makes if need be."""
        if found := self.find(inputs):
            return found
        folder = self._place(inputs)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        folder.with_suffix(".seal").write_bytes(folder_digest(folder).encode())
        return folder

    def _place(self, inputs: object) -> Path:
        key = fingerprint(software(), str(self.root), inputs)  # an entry may hold its own path
        self._used.add(key)
        return self.root / key

    def drop_unused(self) -> None:
        for entry in self.root.glob("*"):
            if entry.stem not in self._used:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    def drop_used(self) -> None:
        """Forget what this run built, as when an input changed under it."""
        for key in self._used:
            (self.root / f"{key}.seal").unlink(missing_ok=True)
