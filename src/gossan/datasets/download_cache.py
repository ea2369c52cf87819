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
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter

from gossan.errors import FullDiskError, InputError, tells_of_full_disk
from gossan.store.files import files_under, link, replace_text, sync
from gossan.store.fingerprints import fingerprint, sha256, stamp

CHUNK_BYTES = 1 << 20
DISK_REMEDY = "Free some space, or move the output folder."


class Copy(BaseModel, frozen=True):
    sha256: str
    stamp: list[int]
    version: str  # what a server calls this content, if anything
    run: str = ""  # the last that found it up to date


class Download(BaseModel, frozen=True):
    """All that one URL gave, by paths within the cache."""

    datasets: list[str]
    copies: dict[str, Copy]  # with their sidecars
    names: dict[str, str]
    confirmed: datetime  # when the server last said that this was current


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
        self._downloads = root.with_suffix(".downloads")  # each URL's last good download, and this run's
        self._replaced = root.with_suffix(".replaced")  # the files of good downloads that newer ones have replaced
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
                self._set_aside(file)
                draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        self.written.append(file)
        self.keep(file, name, Copy(sha256=running.hexdigest(), stamp=stamp(file), version=version))

    def require_room(self, name: str, size: int) -> None:
        if size > (free := shutil.disk_usage(self._root).free):
            raise FullDiskError(name, f"needs {gigabytes(size)}, and the disk has {gigabytes(free)} free")

    def note_download(self, url: str, datasets: list[Path], parts: Iterable[Path]) -> None:
        """It becomes the last good download of the URL with this fingerprint if the run passes its gates."""
        download = Download(
            datasets=[self._key(file) for file in datasets],
            copies={self._key(file): self.used[file] for file in parts},
            names={self._key(file): self.names[file] for file in (*datasets, *parts)},
            confirmed=datetime.now(UTC),
        )
        self._note(url, download)

    def restore(self, url: str) -> tuple[list[Path], datetime] | None:
        """Put back a URL's last good download, if all of it is still here. Gives its datasets, and its date."""
        try:
            download = Download.model_validate_json((self._downloads / f"{url}.good").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        for key, copy in download.copies.items():
            file = self._root / key
            with self.locked(file):
                if not _matches(file, copy):
                    if not _matches(earlier := self._replaced / fingerprint(key), copy):
                        return None
                    file.parent.mkdir(parents=True, exist_ok=True)
                    earlier.replace(file)
                self.keep(file, download.names[key], copy.model_copy(update={"stamp": stamp(file)}))
        for key in download.datasets:
            self.label(self._root / key, download.names[key])
        self._note(url, download)
        return [self._root / key for key in download.datasets], download.confirmed

    def accept_downloads(self) -> None:
        """This run's downloads are now the last good ones, and no others are needed."""
        accepted = {file.replace(file.with_suffix(".good")) for file in list(self._downloads.glob(f"*.{self._run}"))}
        for file in set(self._downloads.glob("*")) - accepted:
            file.unlink()
        shutil.rmtree(self._replaced, ignore_errors=True)

    def drop_written(self) -> None:
        for file in self.written:
            file.unlink(missing_ok=True)

    def drop_unused(self) -> None:
        """Remove what no task of this run asked for. None may still be fetching."""
        current = {key: copy for key, copy in self._copies.items() if self.is_current(copy)}
        for file in files_under(self._root):
            if self._key(file) not in current:
                self._set_aside(file)
                file.unlink(missing_ok=True)
        folders = {key.partition("/")[0] for key in current}
        for folder in self._root.glob("*/"):
            if folder.name not in folders and folder.is_dir():
                shutil.rmtree(folder)
        replace_text(self._index, INDEX.dump_json(current).decode())
        self._journal.unlink(missing_ok=True)
        shutil.rmtree(self._locks, ignore_errors=True)

    def _note(self, url: str, download: Download) -> None:
        self._downloads.mkdir(exist_ok=True)
        with self.locked(file := self._downloads / f"{url}.{self._run}"):
            replace_text(file, download.model_dump_json())

    @cached_property
    def _good(self) -> set[tuple[str, str]]:
        """The path and the checksum of each file of a good download."""
        found = set()
        for file in self._downloads.glob("*.good"):
            with suppress(ValueError):
                copies = Download.model_validate_json(file.read_bytes()).copies
                found |= {(key, copy.sha256) for key, copy in copies.items()}
        return found

    def _set_aside(self, file: Path) -> None:
        """Keep a good file until the download that replaces it has proved good too."""
        key = self._key(file)
        if (copy := self.intact(file)) and (key, copy.sha256) in self._good:
            self._replaced.mkdir(exist_ok=True)
            link(file, self._replaced / fingerprint(key))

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


def _matches(file: Path, copy: Copy) -> bool:
    return file.is_file() and (stamp(file) == copy.stamp or sha256(file) == copy.sha256)


def numbered(name: str, number: int) -> str:
    return f"{name} ({number})" if number > 1 else name


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if tells_of_full_disk(error):
            raise FullDiskError(name) from error
        raise InputError(name, f"cannot be saved ({error.strerror})", DISK_REMEDY) from error
