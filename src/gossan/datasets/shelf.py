"""Local copies of downloads and of archives' members, kept between runs with their checksums."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter

from gossan.errors import InputError
from gossan.store.files import files_under, replace_text, sync
from gossan.store.fingerprints import fingerprint, stamp

CHUNK_BYTES = 1 << 20
DISK_REMEDY = "Free some space, or move the output folder."


class Copy(BaseModel):
    sha256: str
    stamp: list[int]
    version: str  # what a server calls this content, if anything


LEDGER = TypeAdapter(dict[str, Copy])
CONFIRMED = TypeAdapter(tuple[dict[Path, Copy], dict[Path, str]])


class Shelf:
    """A copy counts only once it is whole, and only while it matches its checksum."""

    def __init__(self, root: Path) -> None:
        self._root, self._ledger = root, root.with_suffix(".json")
        self._copies: dict[Path, Copy] = {}
        self._taken: set[str] = set()
        self.used: dict[Path, Copy] = {}  # confirmed by this run
        self.written = 0
        self.names: dict[Path, str] = {}  # as users know them
        with suppress(OSError, ValueError):
            self._copies = {root / file: copy for file, copy in LEDGER.validate_json(self._ledger.read_bytes()).items()}

    def folder(self, *identity: object) -> Path:
        return self._root / fingerprint(*identity)

    def held_in(self, folder: Path) -> list[Path]:
        return [file for file in self._copies if file.parent == folder]

    def holds(self, file: Path) -> bool:
        return file.is_relative_to(self._root)

    def intact(self, file: Path) -> Copy | None:
        if not (copy := self._copies.get(file)) or not file.is_file():
            return None
        if (now := stamp(file)) != copy.stamp:
            with file.open("rb") as stream:
                if hashlib.file_digest(stream, "sha256").hexdigest() != copy.sha256:
                    return None
            copy.stamp = now
        return copy

    def keep(self, file: Path, name: str) -> None:
        self.used[file] = self._copies[file]
        self.label(file, name)

    def label(self, file: Path, name: str) -> None:
        """URLs that differ only in their queries look alike, so the later ones are numbered."""
        if file not in self.names:
            spellings = (f"{name} ({n})" if n > 1 else name for n in count(1))
            self.names[file] = next(each for each in spellings if each not in self._taken)
            self._taken.add(self.names[file])

    def put(self, file: Path, name: str, chunks: Iterable[bytes], size: int | None, version: str = "") -> None:
        """Replace a copy, unless `chunks` raises. An `OSError` is taken to be the disk's."""
        from gossan.store.workers import progress

        self.require_room(name, size or 0)
        draft, running = self._root / "draft", hashlib.sha256()
        try:
            with _writing(name):
                with draft.open("wb") as out, progress(name, size, "B") as bar:
                    for chunk in chunks:
                        out.write(chunk)
                        running.update(chunk)
                        bar.update(len(chunk))
                sync(draft)
                file.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        self.written += 1
        self._copies[file] = Copy(sha256=running.hexdigest(), stamp=stamp(file), version=version)
        self.keep(file, name)

    def require_room(self, name: str, size: int) -> None:
        self._root.mkdir(parents=True, exist_ok=True)
        if size > (free := shutil.disk_usage(self._root).free):
            raise InputError(name, f"needs {gigabytes(size)}, and the disk has {gigabytes(free)} free", DISK_REMEDY)

    def drop_unused(self) -> None:
        self._copies = dict(self.used)
        folders = {self._root / file.relative_to(self._root).parts[0] for file in self.used}
        for folder in self._root.glob("*/"):
            if folder not in folders and folder.is_dir():
                shutil.rmtree(folder)
        for file in files_under(self._root):
            if file not in self.used:
                file.unlink()

    def save(self) -> None:
        if self._root.exists():
            copies = {file.relative_to(self._root).as_posix(): copy for file, copy in self._copies.items()}
            replace_text(self._ledger, LEDGER.dump_json(copies).decode())


@contextmanager
def open_shelf(root: Path, notes: Path) -> Iterator[Shelf]:
    """One task at a time has it, and knows what the run's earlier tasks confirmed."""
    with FileLock(notes / "copies.lock"):
        shelf = Shelf(root)
        if (confirmed := notes / "copies.json").exists():
            shelf.used, shelf.names = CONFIRMED.validate_json(confirmed.read_bytes())
            shelf._taken = set(shelf.names.values())
        try:
            yield shelf
        finally:
            shelf.save()
            confirmed.write_bytes(CONFIRMED.dump_json((shelf.used, shelf.names)))


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(name, f"cannot be saved ({error.strerror})", DISK_REMEDY) from error
