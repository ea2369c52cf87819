"""Local copies of remote files, fetched again only when they change."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote

from gossan.config.locations import Url
from gossan.datasets import files
from gossan.datasets.remote.replies import (
    DeniedError,
    MissingError,
    PageError,
    PassingError,
    checked,
    in_words,
    names_a_file,
)
from gossan.datasets.shelf import Shelf
from gossan.errors import InputError

if TYPE_CHECKING:
    from gossan.datasets.remote.bucket import Bucket
    from gossan.datasets.remote.web import Web

PAUSES_SECONDS = (1, 4, 16)  # between attempts
# Parts of a query that grant access to a file, and do not choose it.
LOGIN = r"x-amz-.*|x-goog-.*|(access_)?token|api_?key"
# Ordinary words, such as `st` and `policy`, do so only beside the keys that mark a kind of signed link.
SIGNED_LINKS = {
    ("sig", "sv"): r"sig|s[eiprstv]|sip|spr|srt|sk(oid|tid|[estv])",  # Azure
    ("signature", "awsaccesskeyid"): r"signature|awsaccesskeyid|expires",
    ("signature", "googleaccessid"): r"signature|googleaccessid|expires",
    ("signature", "key-pair-id"): r"signature|key-pair-id|expires|policy",  # CloudFront
}
# A server cannot always be listed, so each format's sidecars are asked for by name.
ASKED = {
    ".asc": (".prj", ".asc.aux.xml"), ".bil": (".hdr", ".prj"), ".bsq": (".hdr", ".prj"), ".flt": (".hdr", ".prj"),
    ".dat": (".dfn", ".met", ".hdr", ".prj"), ".dfn": (".dat", ".met", ".prj"), ".ers": ("",),
    ".grd": (".grd.xml", ".grd.aux.xml", ".prj"), ".gxf": (".prj",), ".img": (".hdr", ".img.aux.xml"),
    ".jpg": (".jgw", ".wld", ".prj", ".jpg.aux.xml"), ".png": (".pgw", ".wld", ".prj", ".png.aux.xml"),
    ".nc": (".nc.aux.xml",), ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tif": (".tfw", ".prj", ".tif.aux.xml", ".tif.msk", ".tif.vat.dbf", ".tif.vat.cpg"),
    ".tiff": (".tfw", ".prj", ".tiff.aux.xml", ".tiff.msk", ".tiff.vat.dbf", ".tiff.vat.cpg"),
    ".tsg": files.TSG_PARTS,
}  # fmt: skip
REQUIRED = ("", ".bip", ".dat", ".dbf", ".shx")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


def fetch(url: Url, shelf: Shelf) -> list[Path]:
    """Up-to-date copies of the datasets at a URL, with their sidecars beside them."""
    if url.scheme == "s3":
        from gossan.datasets.remote.bucket import Bucket

        key = PurePosixPath(url.path.lstrip("/"))
        with closing(_persisting(str(url), partial(Bucket, url))) as bucket:
            mirror = _Mirror(url, bucket, shelf, "")
            if files.WILDCARD.search(url.path) or not key.suffix or key.suffix.lower() in files.FOLDERS:
                return mirror.matches(str(key), bucket)
            return [mirror.dataset(key)]
    from gossan.datasets.remote.web import Web

    path = PurePosixPath(unquote(url.path).lstrip("/"))
    with closing(Web(url)) as web:
        if not names_a_file(path):
            return [_Mirror(url, web, shelf, f"{url.path}?{url.query}").answer(path)]
        return [_Mirror(url, web, shelf, _without_login(url.query)).dataset(path)]


def _without_login(query: str) -> str:
    keys = {pair: pair.partition("=")[0].lower() for pair in query.split("&")}
    signed = [words for marks, words in SIGNED_LINKS.items() if set(marks) <= set(keys.values())]
    return "&".join(pair for pair, key in keys.items() if not re.fullmatch("|".join([LOGIN, *signed]), key))


class _Mirror:
    """A folder laid out like the server, so that files find their neighbours."""

    def __init__(self, url: Url, server: Web | Bucket, shelf: Shelf, choice: str) -> None:
        self._server, self._shelf = server, shelf
        self._origin = f"{url.scheme}://{url.host}"
        self._root = shelf.folder(self._origin, choice)
        self._followed: set[Path] = set()  # VRTs may name each other

    def dataset(self, file: PurePosixPath) -> Path:
        copy = self._local(file)
        if copy not in self._shelf.used:
            self._retried(file, partial(self._update, file, copy))
        if copy not in self._followed:
            self._followed.add(copy)
            plain = file.with_suffix("") if file.suffix.lower() in files.COMPRESSED else file
            for suffix in ASKED.get(plain.suffix.lower(), ()):
                sidecar = plain.with_name(plain.stem + (suffix.upper() if plain.suffix.isupper() else suffix))
                self._retried(sidecar, partial(self._sidecar, sidecar, suffix in REQUIRED))
            self._vrt_sources(file)
        return copy

    def matches(self, pattern: str, bucket: Bucket) -> list[Path]:
        name = self._name(pattern)
        prefix = files.fixed_folder(pattern) if files.WILDCARD.search(pattern) else pattern
        versions = _persisting(name, partial(bucket.versions, prefix))
        if not (chosen := files.choose(pattern, versions)):
            raise InputError(name, "matches no object", "Check the bucket and the key, whose letter case counts.")
        for file in files.with_listed_parts(chosen, versions):
            held = self._shelf.intact(copy := self._local(file))
            if held and held.version == versions[file]:
                self._shelf.keep(copy, self._name(file))
            else:
                self._retried(file, partial(self._update, file, copy, may_be_empty=file not in chosen))
        for file in chosen:
            self._shelf.label(self._local(file), self._name(file))
            self._vrt_sources(file)
        return [self._local(file) for file in chosen]

    def answer(self, service: PurePosixPath) -> Path:
        """What a download service sends, under the name that it gives."""
        held = next(reversed(self._shelf.held_in(self._root)), None)
        if held and held in self._shelf.used:
            return held
        return self._retried(service, partial(self._update, service, held, renamed=True))

    def _vrt_sources(self, file: PurePosixPath) -> None:
        for source in files.inner_sources(self._local(file), self._root, self._name(file)):
            self.dataset(source)

    def _sidecar(self, file: PurePosixPath, required: bool) -> None:
        try:
            self._update(file, self._local(file), may_be_empty=not required)
        except (MissingError, DeniedError, PageError) as error:
            # Only a plain "not found" shows that a sidecar which was there has been withdrawn.
            if required or (self._local(file).exists() and not isinstance(error, MissingError)):
                raise

    def _update(
        self, file: PurePosixPath, copy: Path | None, may_be_empty: bool = False, renamed: bool = False
    ) -> Path:
        held = self._shelf.intact(copy) if copy else None
        with self._server.open(file, held.version if held else "") as reply:
            if copy and held and held.version and reply.version == held.version:
                self._shelf.keep(copy, self._name(file))
                return copy
            if renamed or not copy:
                copy = self._local(PurePosixPath(reply.filename))
            chunks = checked(reply, may_be_empty)
            whole = chunks if reply.framed else self._confirmed(file, chunks)
            self._shelf.put(copy, self._name(file), whole, reply.size, reply.version)
        return copy

    def _confirmed(self, file: PurePosixPath, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """A reply with no stated end is whole only if a second one is as long."""
        size = 0
        for chunk in chunks:
            size += len(chunk)
            yield chunk
        with self._server.open(file, "") as again:
            if sum(map(len, again.chunks)) != size:
                raise PassingError("the download was cut short")

    def _retried(self, file: PurePosixPath, attempt: Callable[[], Result]) -> Result:
        return _persisting(self._name(file), attempt)

    def _name(self, file: PurePosixPath | str) -> str:
        return f"{self._origin}/{file}"

    def _local(self, file: PurePosixPath) -> Path:
        if file.is_absolute() or ".." in file.parts or "\0" in str(file):
            raise InputError(self._name(file), "cannot be kept under that name", "Use an address without '..'.")
        return self._root / file


def _persisting(name: str, attempt: Callable[[], Result]) -> Result:
    with in_words(name):
        return retrying(name, attempt)


def retrying(name: str, attempt: Callable[[], Result]) -> Result:
    for pause in PAUSES_SECONDS:
        try:
            return attempt()
        except PassingError as error:
            log.warning("  %s: %s. Trying again in %s s", name, error, pause)
        time.sleep(pause)
    return attempt()
