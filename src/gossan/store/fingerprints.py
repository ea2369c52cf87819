"""Short digests that change when, and only when, what they stand for does."""

import dataclasses
import hashlib
import json
import platform
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from pydantic import BaseModel

import gossan
from gossan.store.files import files_under, json_text, read_json, replace_text

LIBRARIES = (
    "dask", "geopandas", "great-expectations", "lightgbm", "numba", "numcodecs", "numpy", "polars", "prefect",
    "pyogrio", "pyproj", "rasterio", "scikit-learn", "scipy", "shapely", "xarray", "zarr",
)  # fmt: skip
SETTLED_NS = 2_000_000_000  # the coarsest clock that a file system stamps files with


def digest(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def fingerprint(*parts: Any) -> str:
    """A digest of settings, arrays and other fingerprints."""
    return digest(json.dumps(parts, sort_keys=True, default=_plain).encode())


def steady(metres: np.ndarray) -> np.ndarray:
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


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {"gossan": gossan.__version__, "python": platform.python_version(), **libraries}


@cache
def software() -> str:
    """The version of every step. Taken from the code itself, so that nobody can forget to raise it."""
    files = [file for file in files_under(Path(gossan.__file__).parent) if "__pycache__" not in file.parts]
    return fingerprint([digest(file.read_bytes()) for file in files], versions())


def stamp(file: Path) -> list[int]:
    """Changes with every write, even one that restores the size and the modification time."""
    status = file.stat()
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Checksums:
    """SHA-256 of input files, remembered so that an untouched archive is not read again."""

    def __init__(self, memo: Path) -> None:
        self._memo = memo
        self._remembered: dict[str, list[Any]] = {}
        self._seen: dict[Path, tuple[list[int], str]] = {}
        self._settled_before = time.time_ns() - SETTLED_NS
        with suppress(OSError, ValueError):
            self._remembered = read_json(memo)

    def of(self, file: Path) -> str:
        if file not in self._seen:
            now = stamp(file)
            then, checksum = self._remembered.get(str(file), (None, ""))
            if then != now:
                checksum = sha256(file)
            self._seen[file] = now, checksum
        return self._seen[file][1]

    def changed(self) -> list[Path]:
        """Files that have changed or gone since their checksums were taken."""

        def differs(file: Path, then: list[int], checksum: str) -> bool:
            now = stamp(file) if file.exists() else []
            # A new link or owner moves only the last part of a stamp, and changes nothing that was read.
            return now != then and (now[:-1] != then[:-1] or sha256(file) != checksum)

        return [file for file, seen in self._seen.items() if differs(file, *seen)]

    def save(self) -> None:
        # A file written just now could be written again within the same tick of its clock.
        settled = {str(file): seen for file, seen in self._seen.items() if seen[0][-1] < self._settled_before}
        replace_text(self._memo, json_text(settled))
