"""Short digests that change when, and only when, what they stand for does."""

import dataclasses
import hashlib
import json
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from pydantic import BaseModel

from gossan.store.files import files_under, json_text, read_json, replace_text

SETTLED_NS = 2_000_000_000  # the coarsest clock that a file system stamps files with
# Windows gives a file's creation time in place of its change time, so there only the content shows every write.
HAS_CHANGE_TIMES = sys.platform != "win32"


def digest(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def fingerprint(*parts: Any) -> str:
    """A digest of settings, arrays and other fingerprints."""
    return digest(json.dumps(parts, sort_keys=True, default=_plain).encode())


def quantised(metres: np.ndarray) -> np.ndarray:
    """Computed places to within 2 cm, since their last bits differ from one processor to another."""
    return np.rint(metres * 64) + 0.0  # which also turns -0 to 0


def _plain(part: Any) -> Any:
    if isinstance(part, np.ndarray):
        return [part.dtype.str, part.shape, digest(np.ascontiguousarray(part).data)]
    if isinstance(part, BaseModel):
        return part.model_dump()
    if dataclasses.is_dataclass(part):
        return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    raise TypeError(f"cannot fingerprint a {type(part).__name__}")


def folder_digest(folder: Path) -> str:
    running = xxhash.xxh3_128()
    for file in files_under(folder):
        running.update(bytes(file.relative_to(folder)))
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: running)
    return running.hexdigest()


class Stamped(NamedTuple):
    stamp: list[int]
    sha256: str


def stamp(file: Path) -> list[int]:
    """With change times, it moves at every write, even one that restores the size and the modification time."""
    status = file.stat()
    changed = status.st_ctime_ns if HAS_CHANGE_TIMES else status.st_mtime_ns
    return [status.st_size, status.st_ino, status.st_mtime_ns, changed]


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Checksums:
    """SHA-256 of input files, remembered so that an untouched archive is not read again.

    Each source has a memo of its own, so that they can be fetched at once, and looks in the others' for what it lacks.
    """

    def __init__(self, memo: Path) -> None:
        self.seen: dict[Path, Stamped] = {}
        self._memo = memo
        self._remembered = _read_memo(memo)
        self._settled_before = time.time_ns() - SETTLED_NS

    def of(self, file: Path) -> str:
        if file not in self.seen:
            now = stamp(file)
            known = self._remembered.get(str(file)) or self._remembered_by_others.get(str(file))
            self.seen[file] = known if known and known.stamp == now else Stamped(now, sha256(file))
        return self.seen[file].sha256

    @property
    def all_remembered(self) -> bool:
        """Whether the files are those of the last run, with the same content."""
        now = {str(file): each.sha256 for file, each in self.seen.items()}
        return now == {file: each.sha256 for file, each in self._remembered.items()}

    def save(self) -> None:
        # A file written just now could be written again within the same tick of its clock.
        memo = {
            str(file): each if HAS_CHANGE_TIMES and each.stamp[-1] < self._settled_before else Stamped([], each.sha256)
            for file, each in self.seen.items()
        }
        if memo != self._remembered:
            self._memo.parent.mkdir(exist_ok=True)
            replace_text(self._memo, json_text(memo))

    @cached_property
    def _remembered_by_others(self) -> dict[str, Stamped]:
        return {file: each for memo in self._memo.parent.glob("*.json") for file, each in _read_memo(memo).items()}


class NewInputError(Exception):
    """A file has changed, come or gone since the last run."""


class KnownChecksums(Checksums):
    """Gives up at the first difference from the last run, and leaves the memo for the task that deals with it."""

    def of(self, file: Path) -> str:
        known = self._remembered.get(str(file))
        if not known or known.stamp not in ([], stamp(file)) or super().of(file) != known.sha256:
            raise NewInputError(file)
        return known.sha256

    def save(self) -> None:
        if not self.all_remembered:
            raise NewInputError(self._memo)
        super().save()


def _read_memo(memo: Path) -> dict[str, Stamped]:
    with suppress(OSError, ValueError, TypeError):
        return {file: Stamped(*each) for file, each in read_json(memo).items()}
    return {}


def changed_files(seen: Mapping[Path, Stamped]) -> list[Path]:
    """Files that have changed or gone since their checksums were taken."""

    def differs(file: Path, then: Stamped) -> bool:
        now = stamp(file) if file.exists() else []
        if now == then.stamp and HAS_CHANGE_TIMES:
            return False
        # A new link or owner moves only the last part of a stamp, and changes nothing that was read.
        return now[:-1] != then.stamp[:-1] or sha256(file) != then.sha256

    return [file for file, then in seen.items() if differs(file, then)]
