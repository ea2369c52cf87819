"""Releases that were published to S3, read where they lie."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any, cast

from zarr.core.buffer import Buffer, BufferPrototype, default_buffer_prototype
from zarr.storage import MemoryStore

from gossan.config.locations import Url
from gossan.errors import InputError, blaming
from gossan.store.prefix import POINTER, Prefix
from gossan.store.release import MANIFEST, Release


class ObjectPath(MemoryStore):
    """What a `Release` asks of its path, over a bucket. It is also the Zarr store at that path.

    Published stores are consolidated and unsharded, so reading them takes only whole objects, by name.
    """

    def __init__(self, prefix: Prefix, parts: tuple[str, ...] = ()) -> None:
        super().__init__(read_only=True)
        self._prefix, self._parts = prefix, parts

    def __truediv__(self, name: str) -> ObjectPath:
        return ObjectPath(self._prefix, (*self._parts, name))

    def __str__(self) -> str:
        return "/".join([str(self._prefix), *self._parts])

    __repr__ = __str__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectPath) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    @property
    def name(self) -> str:
        return self._parts[-1].rpartition("/")[2]

    def content(self) -> bytes | None:
        return self._prefix.read("/".join(self._parts))[0]

    def read_bytes(self) -> bytes:
        if (content := self.content()) is None:
            raise InputError(self, "does not exist", "Check the address. The release may have been pruned.")
        return content

    async def get(self, key: str, prototype: BufferPrototype | None = None, byte_range: Any = None) -> Buffer | None:
        content = await asyncio.to_thread((self / key).content)
        return None if content is None else (prototype or default_buffer_prototype()).buffer.from_bytes(content)


def open_published(address: str, release: str | None) -> Release:
    with blaming("The address", "Write it as s3://BUCKET/PREFIX.", ValueError):
        url = Url.parse(address)
    root = ObjectPath(prefix := Prefix(url))
    folder = root / "releases" / (release or prefix.named_in((root / POINTER).read_bytes()))
    (folder / MANIFEST).read_bytes()  # uploaded last, so a release that has one is whole
    return Release(cast(Path, folder))
