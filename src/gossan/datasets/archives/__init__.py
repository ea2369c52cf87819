"""Datasets inside zips, tars and compressed files."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from gossan.datasets import files
from gossan.datasets.archives.formats import DECOMPRESSORS, FAULTS, LINK, chunks_of, format_of
from gossan.datasets.shelf import Shelf, gigabytes
from gossan.errors import InputError, as_input_error, listing, suggestion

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


def unpack(archive: Path, name: str, checksum: str, pattern: str, shelf: Shelf) -> list[Path]:
    """Copies of the datasets that a pattern matches or, with no pattern, of the only one."""
    folder = shelf.folder(name, checksum)
    members = _remembered_members(archive, name, shelf.folder(folder.name) / "members.json", shelf)
    chosen = _chosen(name, pattern, members)
    needed, waiting = set[PurePosixPath](), chosen
    while parts := set(files.with_listed_parts(waiting, members)) - needed:
        needed |= parts
        _require_modest(archive, name, sum(members[member] for member in needed))
        extract(archive, name, {member: members[member] for member in parts}, folder, shelf)
        waiting = [source for part in parts for source in files.inner_sources(folder / part, folder, f"{name}/{part}")]
    for member in chosen:
        shelf.label(folder / member, f"{name}/{member}")
    return [folder / member for member in chosen]


def decompress(parts: dict[Path, str], checksums: list[str], shelf: Shelf) -> Path:
    """The first of these named files unpacked, with copies of the others, its sidecars, beside it."""
    folder = shelf.folder(list(parts.values()), checksums)
    copies = [folder / (file.stem if file.suffix.lower() in DECOMPRESSORS else file.name) for file in parts]
    for (file, name), copy in zip(parts.items(), copies, strict=True):
        shelf.names.setdefault(copy, name)
        if shelf.intact(copy):
            shelf.keep(copy, name)
        else:
            shelf.put(copy, name, _blamed(name, _decompressed(file, name)), None)
    return copies[0]


def _decompressed(file: Path, name: str) -> Iterator[bytes]:
    size = 0
    with DECOMPRESSORS.get(file.suffix.lower(), open)(file, "rb") as stream:
        for chunk in chunks_of(stream):
            _require_modest(file, name, size := size + len(chunk))
            yield chunk


def members_of(archive: Path, name: str) -> Members:
    kind, members, passed = format_of(archive.name), Members(), 0
    assert kind
    with _reading(name):
        for n, (member, size) in enumerate(kind.members(archive)):
            if ".." in member.parts:
                raise InputError(name, f"has a member outside its own folder, '{member}'", "Pack it again.")
            if n >= MAX_MEMBERS:
                raise InputError(name, f"has over {MAX_MEMBERS:,} members", "Unpack what you need yourself.")
            if kind.READ_WHOLE:
                _require_modest(archive, name, passed := passed + size)
            members[member] = size
    return members


def _remembered_members(archive: Path, name: str, memo: Path, shelf: Shelf) -> Members:
    """Listing a tar means reading all of it."""
    label = f"the members of {name}"
    if shelf.intact(memo):
        shelf.keep(memo, label)
    else:
        listed = {str(member): size for member, size in members_of(archive, name).items()}
        shelf.put(memo, label, [json.dumps(listed).encode()], None)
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


def extract(archive: Path, name: str, members: Members, folder: Path, shelf: Shelf) -> None:
    _require_modest(archive, name, sum(members.values()))
    missing = Members()
    for member, size in members.items():
        if size == LINK:
            raise InputError(f"{name}/{member}", "is a link", "Name the file that it points to.")
        if shelf.intact(folder / member):
            shelf.keep(folder / member, f"{name}/{member}")
        else:
            missing[member] = size
    if missing and (kind := format_of(archive.name)):
        shelf.require_room(name, sum(missing.values()))
        with _reading(name):
            for member, chunks in kind.contents(archive, missing):
                shelf.put(folder / member, f"{name}/{member}", _blamed(name, chunks), missing[member])


def _require_modest(archive: Path, name: str, size: int) -> None:
    if size > (limit := min(max(ANY_RATIO_BYTES, MAX_RATIO * archive.stat().st_size), MAX_BYTES)):
        cause = f"would unpack to more than {gigabytes(limit)}, the limit for a file of its size"
        raise InputError(name, cause, "If you trust it, unpack it yourself.")


def _reading(name: str) -> AbstractContextManager[None]:
    return as_input_error(name, "Download it again or, if it has a password, unpack it yourself.", *FAULTS)


def _blamed(name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Tells a fault in the archive from one in the disk that it is unpacked to."""
    with _reading(name):
        yield from chunks
