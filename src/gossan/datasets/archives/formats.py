"""The members of zips and tars, and their bytes. Nothing here writes a file."""

import bz2
import copy
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from gossan.datasets.shelf import CHUNK_BYTES

DEFLATE64 = 9  # what Windows uses for large files
LINK = -1  # in place of a size, for anything but a plain file
FAULTS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)
DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
Contents = Iterator[tuple[PurePosixPath, Iterator[bytes]]]


def member_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))


def chunks_of(stream: IO[bytes], size: int = CHUNK_BYTES) -> Iterator[bytes]:
    return iter(partial(stream.read, size), b"")


class Zip:
    SUFFIXES = (".zip",)
    READ_WHOLE = False

    @staticmethod
    def members(file: Path) -> Iterator[tuple[PurePosixPath, int]]:
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                if not entry.filename.endswith(("/", "\\")):
                    is_link = entry.external_attr >> 28 == 0o12
                    yield member_path(entry.filename), LINK if is_link else entry.file_size

    @staticmethod
    def contents(file: Path, wanted: Collection[PurePosixPath]) -> Contents:
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                if (member := member_path(entry.filename)) in wanted:
                    if entry.flag_bits & 1:
                        raise zipfile.BadZipFile("it is encrypted")
                    yield member, (_inflated64 if entry.compress_type == DEFLATE64 else _unzipped)(archive, entry)


class Tar:
    SUFFIXES = (".tar", ".tar.bz2", ".tar.gz", ".tar.xz", ".tbz2", ".tgz", ".txz")
    READ_WHOLE = True  # to list it, or to reach its last member

    @staticmethod
    def members(file: Path) -> Iterator[tuple[PurePosixPath, int]]:
        with tarfile.open(file) as archive:
            for entry in archive:
                if not entry.isdir():
                    yield member_path(entry.name), entry.size if entry.isfile() else LINK
            # A tar that is cut or damaged between members just seems to end. A whole one ends in zeros, and
            # reading to the end checks the compression's checksum too.
            stream: Any = archive.fileobj
            stream.seek(archive.offset)
            if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE) or stream.read(CHUNK_BYTES).strip(b"\0"):
                raise tarfile.ReadError("it is cut short or damaged")

    @staticmethod
    def contents(file: Path, wanted: Collection[PurePosixPath]) -> Contents:
        with tarfile.open(file) as archive:
            for entry in archive:
                member = member_path(entry.name)
                if member in wanted and entry.isfile() and (stream := archive.extractfile(entry)):
                    yield member, chunks_of(stream)


def format_of(name: str) -> type[Zip] | type[Tar] | None:
    if name.lower().endswith(Zip.SUFFIXES):
        return Zip
    return Tar if name.lower().endswith(Tar.SUFFIXES) else None


def _unzipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, size: int = CHUNK_BYTES) -> Iterator[bytes]:
    with archive.open(entry) as stream:
        yield from chunks_of(stream, size)


def _inflated64(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    """Python cannot inflate these, so it is asked for the bytes as they are stored."""
    from inflate64 import Inflater

    stored = copy.copy(entry)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, entry.compress_size
    del stored.CRC
    inflater, checksum, size = Inflater(), 0, 0
    for packed in _unzipped(archive, stored, 1 << 13):  # small, since each may grow 18,000-fold
        chunk = inflater.inflate(packed)
        checksum, size = zlib.crc32(chunk, checksum), size + len(chunk)
        if size > entry.file_size:
            break
        yield chunk
    if (checksum, size) != (entry.CRC, entry.file_size):
        raise zipfile.BadZipFile(f"Bad CRC-32 for file {entry.filename!r}")
