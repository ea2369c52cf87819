"""Local copies of remote files, fetched again only when they change.

requests and boto3 make the requests, and repeat those that get no answer. A download that breaks later fails its task.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote

from gossan.config.files import Url
from gossan.datasets import files
from gossan.datasets.download_cache import DownloadCache, numbered
from gossan.datasets.remote.replies import (
    CutShortError,
    DeniedError,
    MissingError,
    PageError,
    checked,
    in_words,
    names_a_file,
)
from gossan.errors import InputError
from gossan.store.files import stays_within

if TYPE_CHECKING:
    from gossan.datasets.remote.bucket import Bucket
    from gossan.datasets.remote.web import Web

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
SIDECARS_BY_FORMAT = {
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


def fetch(url: Url, number: int, cache: DownloadCache, deadline_seconds: float) -> list[Path]:
    """Up-to-date copies of the datasets at a URL, with their sidecars beside them.

    `number` tells it from the project's other URLs that look the same once their secrets are hidden.
    """
    if url.scheme == "s3":
        from gossan.datasets.remote.bucket import Bucket

        key = PurePosixPath(url.path.lstrip("/"))
        with in_words(str(url)), closing(Bucket(url, deadline_seconds)) as bucket:
            downloader = _Downloader(url, number, bucket, cache)
            if files.WILDCARD.search(url.path) or not key.suffix or key.suffix.lower() in files.FOLDERS:
                return downloader.matches(str(key), bucket)
            return [downloader.dataset(key)]
    from gossan.datasets.remote.web import Web

    path = _path_of(url)
    with closing(Web(url, deadline_seconds)) as web:
        downloader = _Downloader(url, number, web, cache)
        return [downloader.dataset(path) if names_a_file(path) else downloader.answer(path)]


def selection(url: Url) -> str:
    """What, besides the part of a URL that is shown, chooses the content that a server sends."""
    if url.scheme == "s3":
        return ""
    return f"{url.path}?{without_login(url.query) if names_a_file(_path_of(url)) else url.query}"


def _path_of(url: Url) -> PurePosixPath:
    return PurePosixPath(unquote(url.path).lstrip("/"))


def without_login(query: str) -> str:
    keys = {pair: pair.partition("=")[0].lower() for pair in query.split("&")}
    signed = [words for marks, words in SIGNED_LINKS.items() if set(marks) <= set(keys.values())]
    return "&".join(pair for pair, key in keys.items() if not re.fullmatch("|".join([LOGIN, *signed]), key))


class _Downloader:
    """Fills a folder in which files find their neighbours, as they do on the server."""

    def __init__(self, url: Url, number: int, server: Web | Bucket, cache: DownloadCache) -> None:
        self._server = server
        self._cache = cache
        self._number = number
        self._url = url
        self._root = cache.folder(f"{url.scheme}://{url.host}", selection(url))
        # A web server's folders may be secret, and only a VRT has need of them.
        self._flat = url.scheme != "s3" and not url.path.lower().endswith(".vrt")
        self._followed: set[Path] = set()  # VRTs may name each other

    def dataset(self, file: PurePosixPath) -> Path:
        copy = self._local(file)
        if copy not in self._followed:
            self._followed.add(copy)
            with in_words(self._name(file)), self._cache.locked(copy):
                self._update(file, copy)
            plain = file.with_suffix("") if file.suffix.lower() in files.COMPRESSED else file
            for suffix in SIDECARS_BY_FORMAT.get(plain.suffix.lower(), ()):
                sidecar = plain.with_name(plain.stem + (suffix.upper() if plain.suffix.isupper() else suffix))
                self._sidecar(sidecar, suffix in REQUIRED)
            self._vrt_sources(file)
        return copy

    def matches(self, pattern: str, bucket: Bucket) -> list[Path]:
        versions = bucket.versions(files.fixed_folder(pattern) if files.WILDCARD.search(pattern) else pattern)
        if not (chosen := files.choose(pattern, versions)):
            remedy = "Check the bucket and the key, whose letter case counts."
            raise InputError(self._name(pattern), "matches no object", remedy)
        for file in files.with_listed_parts(chosen, versions):
            held = self._cache.intact(copy := self._local(file))
            if held and held.version == versions[file]:
                self._cache.keep(copy, self._name(file), held)
            else:
                with in_words(self._name(file)), self._cache.locked(copy):
                    self._update(file, copy, may_be_empty=file not in chosen)
        for file in chosen:
            self._cache.label(self._local(file), self._name(file))
            self._vrt_sources(file)
        return [self._local(file) for file in chosen]

    def answer(self, service: PurePosixPath) -> Path:
        """What a download service sends, under the name that it gives."""
        with in_words(self._name(service)), self._cache.locked(self._root):
            return self._update(service, self._cache.latest_in(self._root), renamed=True)

    def _vrt_sources(self, file: PurePosixPath) -> None:
        for source in files.inner_sources(self._local(file), self._root, self._name(file)):
            self.dataset(source)

    def _sidecar(self, file: PurePosixPath, required: bool) -> None:
        copy = self._local(file)
        with in_words(self._name(file)), self._cache.locked(copy):
            try:
                self._update(file, copy, may_be_empty=not required)
            except (MissingError, DeniedError, PageError) as error:
                # Only a plain "not found" shows that a sidecar which was there has been withdrawn.
                if required or (copy.exists() and not isinstance(error, MissingError)):
                    raise

    def _update(
        self, file: PurePosixPath, copy: Path | None, may_be_empty: bool = False, renamed: bool = False
    ) -> Path:
        """The caller holds the copy's lock."""
        name = self._name(file)
        held = self._cache.intact(copy) if copy else None
        if copy and held and self._cache.is_current(held):
            self._cache.keep(copy, name, held)
            return copy
        with self._server.open(file, held.version if held else "") as reply:
            if copy and held and held.version and reply.version == held.version:
                self._cache.keep(copy, name, held)
                return copy
            if renamed or not copy:
                copy = self._local(PurePosixPath(reply.filename))
            chunks = checked(reply, may_be_empty)
            whole = chunks if reply.framed else self._confirmed(file, chunks)
            self._cache.put(copy, name, whole, reply.size, reply.version)
        return copy

    def _confirmed(self, file: PurePosixPath, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """A reply with no stated end is whole only if a second one is as long."""
        size = 0
        for chunk in chunks:
            size += len(chunk)
            yield chunk
        with self._server.open(file, "") as again:
            if sum(map(len, again.chunks)) != size:
                raise CutShortError

    def _name(self, file: PurePosixPath | str) -> str:
        return numbered(self._url.name_of(f"/{file}"), self._number)

    def _local(self, file: PurePosixPath) -> Path:
        if not stays_within(file) or "\0" in str(file):
            raise InputError(self._name(file), "cannot be kept under that name", "Use an address without '..'.")
        return self._root / (file.name if self._flat else file)
