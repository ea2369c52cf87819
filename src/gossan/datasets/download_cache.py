"""Local copies of downloads and of archives' members, kept between runs with their checksums.

fsspec's and Pooch's caches will not do: the first can be left holding half a file, and the second must be told each
file's checksum before it can tell that the file has changed.
"""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter

from gossan.errors import InputError
from gossan.store.files import files_under, replace_text, sync
from gossan.store.fingerprints import fingerprint, sha256, stamp

CHUNK_BYTES = 1 << 20
DISK_REMEDY = "Free some space, or move the output folder."


class Copy(BaseModel, frozen=True):
    sha256: str
    stamp: list[int]
    version: str  # what a server calls this content, if anything
    run: str = ""  # the last that found it up to date


INDEX = TypeAdapter(dict[str, Copy])  # by the file's path within the cache, with the latest to be used last


class DownloadCache:
    """One task's view of the copies. A copy counts only once it is whole, and only while it matches its checksum.

    Tasks use the cache at the same time, on threads or in processes. Each appends what it keeps to a journal, and reads
    the others' entries whenever it takes a lock. `drop_unused` folds the journal into the index.
    """

    def __init__(self, root: Path, run: str | None = None) -> None:
        self.used: dict[Path, Copy] = {}  # by this task
        self.written: list[Path] = []
        self.names: dict[Path, str] = {}  # as users know them
        self._taken: set[str] = set()
        self._root = root
        self._run = run or uuid.uuid4().hex
        self._index = root.with_suffix(".json")
        self._journal = root.with_suffix(".journal")
        self._locks = root.with_suffix(".locks")
        self._bytes_read = 0  # of the journal
        self._copies: dict[str, Copy] = {}
        root.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            self._add(self._index.read_bytes())
        self._read_journal()

    def folder(self, *identity: object) -> Path:
        return self._root / fingerprint(*identity)

    def holds(self, file: Path) -> bool:
        return file.is_relative_to(self._root)

    def latest_in(self, folder: Path) -> Path | None:
        start = f"{self._key(folder)}/"
        return next((self._root / key for key in reversed(self._copies) if key.startswith(start)), None)

    @contextmanager
    def locked(self, path: Path) -> Iterator[None]:
        """Wait for any task that is writing this file or folder, and learn what it kept. Hold one lock at a time."""
        with FileLock(self._locks / fingerprint(self._key(path))):
            self._read_journal()
            yield

    def intact(self, file: Path) -> Copy | None:
        if not (copy := self._copies.get(self._key(file))) or not file.is_file():
            return None
        if (now := stamp(file)) == copy.stamp:
            return copy
        return copy.model_copy(update={"stamp": now}) if sha256(file) == copy.sha256 else None

    def is_current(self, copy: Copy) -> bool:
        """Whether a task of this run has already found it up to date."""
        return copy.run == self._run

    def keep(self, file: Path, name: str, copy: Copy) -> None:
        key = self._key(file)
        kept = Copy(sha256=copy.sha256, stamp=copy.stamp, version=copy.version, run=self._run)
        if kept != self._copies.pop(key, None):
            with _writing(name), self._journal.open("ab") as journal:
                journal.write(b"\n%b\n" % INDEX.dump_json({key: kept}))  # on its own line, even after a torn one
        self._copies[key] = kept
        self.used[file] = kept
        self.label(file, name)

    def label(self, file: Path, name: str) -> None:
        """No two of a task's files have the same name."""
        if file not in self.names:
            self.names[file] = next(each for n in count(1) if (each := numbered(name, n)) not in self._taken)
            self._taken.add(self.names[file])

    def put(self, file: Path, name: str, chunks: Iterable[bytes], size: int | None, version: str = "") -> None:
        """Replace a copy, unless `chunks` raises. An `OSError` is taken to be the disk's."""
        from gossan.store.workers import progress

        self.require_room(name, size or 0)
        draft = self._root / f"draft-{uuid.uuid4().hex}"
        running = hashlib.sha256()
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
        self.written.append(file)
        self.keep(file, name, Copy(sha256=running.hexdigest(), stamp=stamp(file), version=version))

    def require_room(self, name: str, size: int) -> None:
        if size > (free := shutil.disk_usage(self._root).free):
            raise InputError(name, f"needs {gigabytes(size)}, and the disk has {gigabytes(free)} free", DISK_REMEDY)

    def drop_written(self) -> None:
        for file in self.written:
            file.unlink(missing_ok=True)

    def drop_unused(self) -> None:
        """Remove what no task of this run asked for. None may still be fetching."""
        current = {key: copy for key, copy in self._copies.items() if self.is_current(copy)}
        folders = {key.partition("/")[0] for key in current}
        for folder in self._root.glob("*/"):
            if folder.name not in folders and folder.is_dir():
                shutil.rmtree(folder)
        for file in files_under(self._root):
            if self._key(file) not in current:
                file.unlink()
        replace_text(self._index, INDEX.dump_json(current).decode())
        self._journal.unlink(missing_ok=True)
        shutil.rmtree(self._locks, ignore_errors=True)

    def _key(self, file: Path) -> str:
        return str(file).removeprefix(f"{self._root}{os.sep}").replace(os.sep, "/")

    def _read_journal(self) -> None:
        with suppress(FileNotFoundError), self._journal.open("rb") as journal:
            journal.seek(self._bytes_read)
            whole_lines = journal.read().rpartition(b"\n")[0]
            self._bytes_read += len(whole_lines)
            for line in filter(None, whole_lines.split(b"\n")):
                self._add(line)

    def _add(self, entries: bytes) -> None:
        with suppress(ValueError):  # a damaged entry costs only a download
            for key, copy in INDEX.validate_json(entries).items():
                self._copies.pop(key, None)
                self._copies[key] = copy


def numbered(name: str, number: int) -> str:
    return f"{name} ({number})" if number > 1 else name


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(name, f"cannot be saved ({error.strerror})", DISK_REMEDY) from error
