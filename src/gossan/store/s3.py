"""S3 and compatible stores: a client, the objects under a prefix, and the releases published there.

Requests are boto3's. s3fs would hold botocore to a narrow range of versions, and obstore neither reads AWS's
configuration files nor finds a bucket's region. fsspec joins the client to Zarr's own store.
"""

from __future__ import annotations

import base64
import hashlib
import json
import logging
import mimetypes
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import urlsplit

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from fsspec import AbstractFileSystem
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from gossan.config.files import Url
from gossan.errors import InputError, TransientError, as_input_error

if TYPE_CHECKING:
    from zarr.storage import FsspecStore

POINTER = "latest.json"
TIMEOUT_SECONDS = 60
ATTEMPTS = 4  # of each request
PARTS = TransferConfig(multipart_threshold=64 << 20, multipart_chunksize=64 << 20, use_threads=False)
MOST_DELETED = 1000  # in one request
LONGEST_PAUSE_SECONDS = 120
AWS_HOSTS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")
# Many other stores refuse the checksums that boto3 has sent by default since version 1.36.
OLDER_CHECKSUMS = Config(request_checksum_calculation="when_required", response_checksum_validation="when_required")


def s3_client(keys: tuple[str, str] | None, timeout: float = TIMEOUT_SECONDS, attempts: int = ATTEMPTS) -> Any:
    """Signs with these keys or with AWS's usual ones, and is anonymous where there are none."""
    logging.getLogger("botocore").setLevel(logging.WARNING)  # below this it logs keys and tokens
    session = boto3.Session(*keys or ())
    config = Config(
        signature_version=None if session.get_credentials() else UNSIGNED,
        connect_timeout=timeout,
        read_timeout=timeout,
        retries={"mode": "standard", "total_max_attempts": attempts},
    )
    client = session.client("s3", config=config)
    if not (urlsplit(client.meta.endpoint_url).hostname or "").endswith(AWS_HOSTS):
        client.close()
        client = session.client("s3", config=config.merge(OLDER_CHECKSUMS))
        for operation in ("DeleteObjects", "PutObject", "UploadPart"):
            client.meta.events.register(f"before-sign.s3.{operation}", _with_md5)
    client.meta.events.register_first("needs-retry.s3", partial(_asked_pause, attempts))
    return client


def _with_md5(request: Any, **_: Any) -> None:
    """The checksum that every store knows. boto3 sends a newer one with a deletion even when told not to."""
    for name in [name for name in request.headers if "checksum" in name.lower()]:
        del request.headers[name]
    body = request.body or b""
    if isinstance(body, bytes):
        md5 = hashlib.md5(body, usedforsecurity=False)
    else:
        start = body.tell()
        md5 = hashlib.md5(usedforsecurity=False)
        for block in iter(partial(body.read, 1 << 20), b""):
            md5.update(block)
        body.seek(start)
    del request.headers["Content-MD5"]
    request.headers["Content-MD5"] = base64.b64encode(md5.digest()).decode()


def _asked_pause(most: int, response: Any, attempts: int, **_: Any) -> float | Literal[False] | None:
    """boto3 ignores `Retry-After`. False gives up, and None leaves the matter to boto3."""
    if not (response and response[0].status_code in (429, 503) and (asked := response[0].headers.get("Retry-After"))):
        return None
    try:
        seconds = Retry().parse_retry_after(asked)
    except InvalidHeader:
        return None
    return seconds if attempts < most and seconds <= LONGEST_PAUSE_SECONDS else False


class StoredObject(NamedTuple):
    content: bytes
    etag: str


class Prefix:
    """The objects under one prefix of a bucket, read and written by their names within it."""

    def __init__(self, url: Url) -> None:
        self._url = url
        self._root = f"{url.path.strip('/')}/".lstrip("/")
        with self._reporting():
            self._client = s3_client(url.login)

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker makes a client of its own."""
        return Prefix, (self._url,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prefix) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return str(self._url).rstrip("/")

    def close(self) -> None:
        self._client.close()

    def read(self, name: str) -> StoredObject | None:
        with self._reporting():
            try:
                answer = self._client.get_object(**self._at(name))
            except self._client.exceptions.NoSuchKey:
                return None
            with closing(answer["Body"]) as body:
                return StoredObject(body.read(), answer["ETag"])

    def has(self, name: str) -> bool:
        with self._reporting():
            try:
                self._client.head_object(**self._at(name))
            except exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] != 404:
                    raise
                return False
        return True

    def release_in(self, pointer: bytes) -> str:
        with as_input_error(f"{self}/{POINTER}", "Delete it, and publish again.", ValueError, KeyError, TypeError):
            return str(json.loads(pointer)["release"])

    def sizes(self, folder: str) -> dict[str, int]:
        """The objects under a folder, by their names within it."""
        start = f"{self._root}{folder}/"
        with self._reporting():
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._url.host, Prefix=start)
            return {each["Key"][len(start) :]: each["Size"] for page in pages for each in page.get("Contents", [])}

    def upload(self, file: Path, name: str) -> None:
        with file.open("rb") as content, self._reporting():
            self._client.upload_fileobj(content, **self._at(name), ExtraArgs=_typed(name), Config=PARTS)

    def copy(self, source: str, name: str, size: int) -> None:
        with self._reporting():
            if size < PARTS.multipart_threshold:  # one request, where the managed copy would make two
                self._client.copy_object(CopySource=self._at(source), **self._at(name))
            else:
                self._client.copy(self._at(source), **self._at(name), ExtraArgs=_typed(name), Config=PARTS)

    def swap(self, name: str, content: bytes, before: StoredObject | None) -> None:
        """Replace an object only if it is still the version that was read, or still absent."""
        condition = {"IfMatch": before.etag} if before else {"IfNoneMatch": "*"}
        headers = {"CacheControl": "no-cache", **_typed(name), **condition}
        with self._reporting():
            try:
                self._client.put_object(Body=content, **self._at(name), **headers)
            except exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] not in (409, 412):
                    raise
                now = self.read(name)
                if not now or now.content != content:  # or it was our own request, repeated after a lost reply
                    remedy = "Give each project a prefix of its own."
                    raise InputError(f"{self}/{name}", "was changed by another publisher", remedy) from None

    def delete(self, names: list[str]) -> None:
        for start in range(0, len(names), MOST_DELETED):
            batch = [{"Key": self._root + name} for name in names[start : start + MOST_DELETED]]
            with self._reporting():
                if self._client.delete_objects(Bucket=self._url.host, Delete={"Objects": batch}).get("Errors"):
                    raise InputError(self, "still holds a pruned release", "Let these credentials delete objects.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """In words of our own, since the library's may quote credentials."""
        again = "Check the network and the server, then run again."
        settings = "Check the bucket and your AWS settings."
        try:
            yield
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            cause = f"cannot be used (the server answered {status} {error.response['Error'].get('Code')})"
            passing = status in (408, 429) or status >= 500
            raise TransientError(self, cause, again) if passing else InputError(self, cause, settings) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
            raise TransientError(self, f"cannot be reached ({type(error).__name__})", again) from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise InputError(self, f"cannot be used ({type(error).__name__})", settings) from None

    def _at(self, name: str) -> dict[str, str]:
        return {"Bucket": self._url.host, "Key": self._root + name}


class PrefixFileSystem(AbstractFileSystem):
    """Published Zarr stores are consolidated, so reading them takes only objects, by name."""

    cachable = False

    def __init__(self, prefix: Prefix) -> None:
        super().__init__()
        self._prefix = prefix

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        if not (stored := self._prefix.read(path)):
            raise FileNotFoundError(path)
        return stored.content[start:end]


@dataclass(frozen=True)
class ObjectPath:
    """What a `Release` asks of its path, under a prefix."""

    prefix: Prefix
    key: PurePosixPath

    def __truediv__(self, name: str) -> ObjectPath:
        return ObjectPath(self.prefix, self.key / name)

    def __repr__(self) -> str:
        return f"{self.prefix}/{self.key}"

    @property
    def name(self) -> str:
        return self.key.name

    def exists(self) -> bool:
        return self.prefix.has(str(self.key))

    def read_bytes(self) -> bytes:
        if not (stored := self.prefix.read(str(self.key))):
            raise InputError(self, "does not exist", "Check the address. The release may have been pruned.")
        return stored.content

    def zarr_store(self) -> FsspecStore:
        from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
        from zarr.storage import FsspecStore

        objects = AsyncFileSystemWrapper(PrefixFileSystem(self.prefix), asynchronous=True, skip_instance_cache=True)
        return FsspecStore(objects, read_only=True, path=str(self.key))


def published_folder(address: str, release: str | None) -> ObjectPath:
    """The folder of the release of this name, or of the latest."""
    with as_input_error("The address", "Write it as s3://BUCKET/PREFIX.", ValueError):
        prefix = Prefix(Url.parse(address))
    root = ObjectPath(prefix, PurePosixPath())
    return root / "releases" / (release or prefix.release_in((root / POINTER).read_bytes()))


def _typed(name: str) -> dict[str, str]:
    """So that a browser shows a report, where it would otherwise save it."""
    return {"ContentType": mimetypes.guess_type(name)[0] or "application/octet-stream"}
