"""The objects under one prefix of a bucket, read and written by their names within it."""

import json
import mimetypes
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from boto3.s3.transfer import TransferConfig
from botocore import exceptions

from gossan.config.locations import Url
from gossan.errors import InputError, TransientError, blaming
from gossan.store.s3 import s3_client

POINTER = "latest.json"
TIMEOUT_SECONDS, ATTEMPTS = 60, 4  # of each request
PARTS = TransferConfig(multipart_threshold=64 << 20, multipart_chunksize=64 << 20, use_threads=False)
MOST_DELETED = 1000  # in one request


class Prefix:
    def __init__(self, url: Url) -> None:
        self._url, self._root = url, f"{url.path.strip('/')}/".lstrip("/")
        with self._reporting():
            self._client = s3_client(url.login, TIMEOUT_SECONDS, ATTEMPTS)

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker makes a client of its own."""
        return Prefix, (self._url,)

    def __str__(self) -> str:
        return str(self._url).rstrip("/")

    def close(self) -> None:
        self._client.close()

    def read(self, name: str) -> tuple[bytes, str] | tuple[None, None]:
        """An object's content and version, if it exists."""
        with self._reporting():
            try:
                answer = self._client.get_object(**self._at(name))
            except self._client.exceptions.NoSuchKey:
                return None, None
            with closing(answer["Body"]) as body:
                return body.read(), answer["ETag"]

    def named_in(self, pointer: bytes) -> str:
        with blaming(f"{self}/{POINTER}", "Delete it, and publish again.", ValueError, KeyError, TypeError):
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

    def swap(self, name: str, content: bytes, version: str | None) -> None:
        """Replace an object only if it is still the version that was read, or still absent."""
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        headers = {"CacheControl": "no-cache", **_typed(name), **condition}
        with self._reporting():
            try:
                self._client.put_object(Body=content, **self._at(name), **headers)
            except exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] not in (409, 412):
                    raise
                if self.read(name)[0] != content:  # or it was our own request, repeated after a lost reply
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
        again, settings = "Check the network and the server, then run again.", "Check the bucket and your AWS settings."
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


def _typed(name: str) -> dict[str, str]:
    """So that a browser shows a report, where it would otherwise save it."""
    return {"ContentType": mimetypes.guess_type(name)[0] or "application/octet-stream"}
