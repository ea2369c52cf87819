"""Datasets inside zips, tars and compressed files.

zipfile and tarfile do the reading. fsspec's archive file systems wrap the same two, but cannot inflate Deflate64, and
do not notice a tar that was cut between members.
"""

import bz2
import gzip
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from copy import copy as shallow_copy
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from gossan.datasets import files
from gossan.datasets.download_cache import CHUNK_BYTES, DownloadCache, gigabytes
from gossan.errors import InputError, as_input_error, listing, suggestion
from gossan.store.files import stays_within

MAX_MEMBERS = 1_000_000
MAX_RATIO = 200
ANY_RATIO_BYTES = 10e9  # a grid that is nearly all gaps packs a thousandfold
MAX_BYTES = 1e12
STREAMED = ("", ".csv", ".psv", ".tab", ".tsv", ".txt", ".xyz")  # text tables are read without being unpacked
PAPERWORK = re.compile(
    r".*\.(docx?|html?|ini|log|lyrx?|md|mxd|pdf|qgz|rtf|sld|style|url)|thumbs\.db"
    r"|.*(read.?me|licen[cs]e|copyright|disclaimer|metadata)[^.]*(\.txt)?",
    re.IGNORECASE,
)
PICTURES = (".gif", ".jpeg", ".jpg", ".png")
DEFLATE64 = 9  # what Windows uses for large files
LINK = -1  # in place of a size, for anything but a plain file
FAULTS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)
DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
Contents = Iterator[tuple[PurePosixPath, Iterator[bytes]]]
Members = dict[PurePosixPath, int]


def is_archive(name: str) -> bool:
    return format_of(name) is not None


def is_compressed(file: Path) -> bool:
    """Whether this is one compressed file that its reader needs unpacked."""
    return file.suffix.lower() in DECOMPRESSORS and file.with_suffix("").suffix.lower() not in STREAMED


def split(path: str) -> tuple[str, str]:
    """A path as far as the first archive in it, and what it names inside."""
    parts = path.split("/")
    end = next((n + 1 for n, part in enumerate(parts) if is_archive(part)), len(parts))
    return "/".join(parts[:end]), "/".join(parts[end:])


def unpack(archive: Path, name: str, checksum: str, pattern: str, cache: DownloadCache) -> list[Path]:
    """Copies of the datasets that a pattern matches or, with no pattern, of the only one."""
    folder = cache.folder(name, checksum)
    members = _remembered_members(archive, name, cache.folder(folder.name) / "members.json", cache)
    chosen = _chosen(name, pattern, members)
    needed: set[PurePosixPath] = set()
    waiting = chosen
    while parts := set(files.with_listed_parts(waiting, members)) - needed:
        needed |= parts
        _require_within_limit(archive, name, sum(members[member] for member in needed))
        with cache.locked(folder):
            extract(archive, name, {member: members[member] for member in parts}, folder, cache)
        waiting = [source for part in parts for source in files.inner_sources(folder / part, folder, f"{name}/{part}")]
    for member in chosen:
        cache.label(folder / member, f"{name}/{member}")
    return [folder / member for member in chosen]


def decompress(parts: dict[Path, str], checksums: list[str], cache: DownloadCache) -> Path:
    """The first of these named files unpacked, with copies of the others, its sidecars, beside it."""
    folder = cache.folder(list(parts.values()), checksums)
    copies = [folder / (file.stem if file.suffix.lower() in DECOMPRESSORS else file.name) for file in parts]
    for (file, name), copy in zip(parts.items(), copies, strict=True):
        cache.names.setdefault(copy, name)
        with cache.locked(copy):
            if held := cache.intact(copy):
                cache.keep(copy, name, held)
            else:
                cache.put(copy, name, _checked(name, _decompressed(file, name)), None)
    return copies[0]


def _decompressed(file: Path, name: str) -> Iterator[bytes]:
    size = 0
    with DECOMPRESSORS.get(file.suffix.lower(), open)(file, "rb") as stream:
        for chunk in chunks_of(stream):
            _require_within_limit(file, name, size := size + len(chunk))
            yield chunk


def members_of(archive: Path, name: str) -> Members:
    kind = format_of(archive.name)
    assert kind
    members = Members()
    passed = 0
    with _reading(name):
        for n, (member, size) in enumerate(kind.members(archive)):
            if not stays_within(member):
                raise InputError(name, f"has a member outside its own folder, '{member}'", "Pack it again.")
            if n >= MAX_MEMBERS:
                raise InputError(name, f"has over {MAX_MEMBERS:,} members", "Unpack what you need yourself.")
            if kind.READ_WHOLE:
                _require_within_limit(archive, name, passed := passed + size)
            members[member] = size
    return members


def _remembered_members(archive: Path, name: str, memo: Path, cache: DownloadCache) -> Members:
    """Listing a tar means reading all of it."""
    label = f"the members of {name}"
    with cache.locked(memo):
        if held := cache.intact(memo):
            cache.keep(memo, label, held)
        else:
            listed = {str(member): size for member, size in members_of(archive, name).items()}
            cache.put(memo, label, [json.dumps(listed).encode()], None)
    return {PurePosixPath(member): size for member, size in json.loads(memo.read_bytes()).items()}


def _usable(members: Collection[PurePosixPath]) -> list[PurePosixPath]:
    def is_preview(file: PurePosixPath) -> bool:
        return file.suffix.lower() in PICTURES and not any(other in members for other in files.possible_sidecars(file))

    found = files.datasets(files.with_folders(members))
    return [file for file in found if not (PAPERWORK.fullmatch(file.name) or is_preview(file))]


def _chosen(name: str, pattern: str, members: Members) -> list[PurePosixPath]:
    if pattern and (matches := files.choose(pattern, members)):
        return matches
    if not (usable := _usable(members)):
        raise InputError(name, "holds no dataset", f"Check the archive, which holds {listing(members) or 'nothing'}.")
    if pattern:
        raise InputError(name, f"has no member '{pattern}'", suggestion(pattern, map(str, usable)))
    if len(usable) > 1:
        example = f"{name}{'/' if is_archive(name) else '#'}{usable[0]}"
        raise InputError(name, f"holds several datasets: {listing(usable, 30)}", f"Choose, as in '{example}'.")
    return usable


def extract(archive: Path, name: str, members: Members, folder: Path, cache: DownloadCache) -> None:
    _require_within_limit(archive, name, sum(members.values()))
    missing = Members()
    for member, size in members.items():
        if size == LINK:
            raise InputError(f"{name}/{member}", "is a link", "Name the file that it points to.")
        if held := cache.intact(folder / member):
            cache.keep(folder / member, f"{name}/{member}", held)
        else:
            missing[member] = size
    if missing and (kind := format_of(archive.name)):
        cache.require_room(name, sum(missing.values()))
        with _reading(name):
            for member, chunks in kind.contents(archive, missing):
                cache.put(folder / member, f"{name}/{member}", _checked(name, chunks), missing[member])


def _require_within_limit(archive: Path, name: str, size: int) -> None:
    if size > (limit := min(max(ANY_RATIO_BYTES, MAX_RATIO * archive.stat().st_size), MAX_BYTES)):
        cause = f"would unpack to more than {gigabytes(limit)}, the limit for a file of its size"
        raise InputError(name, cause, "If you trust it, unpack it yourself.")


def _reading(name: str) -> AbstractContextManager[None]:
    return as_input_error(name, "Download it again or, if it has a password, unpack it yourself.", *FAULTS)


def _checked(name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Tells a fault in the archive from one in the disk that it is unpacked to."""
    with _reading(name):
        yield from chunks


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

    stored = shallow_copy(entry)
    stored.compress_type = zipfile.ZIP_STORED
    stored.file_size = entry.compress_size
    del stored.CRC
    inflater = Inflater()
    checksum = 0
    size = 0
    for packed in _unzipped(archive, stored, 1 << 13):  # small, since each may grow 18,000-fold
        chunk = inflater.inflate(packed)
        checksum = zlib.crc32(chunk, checksum)
        size += len(chunk)
        if size > entry.file_size:
            break
        yield chunk
    if (checksum, size) != (entry.CRC, entry.file_size):
        raise zipfile.BadZipFile(f"Bad CRC-32 for file {entry.filename!r}")
