"""Results that are not tiles, such as parsed tables and models, kept between runs by fingerprint."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

import xxhash

from gossan.store.files import files_under
from gossan.store.fingerprints import fingerprint, software


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._used: set[str] = set()

    def find(self, inputs: object) -> Path | None:
        """The folder made from these inputs, unless it is missing, unfinished or damaged."""
        folder = self._place(inputs)
        seal = folder.with_suffix(".seal")
        return folder if seal.exists() and seal.read_bytes() == _contents(folder) else None

    def folder(self, inputs: object, fill: Callable[[Path], None]) -> Path:
        """The folder made from these inputs, which `fill` makes if need be."""
        if found := self.find(inputs):
            return found
        folder = self._place(inputs)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        folder.with_suffix(".seal").write_bytes(_contents(folder))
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


def _contents(folder: Path) -> bytes:
    running = xxhash.xxh3_128()
    for file in files_under(folder):
        running.update(bytes(file.relative_to(folder)))
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: running)
    return running.digest()
