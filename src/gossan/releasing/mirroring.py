"""Keep a prefix in S3 equal to what the output folder publishes.

A release's manifest is uploaded last and deleted first, so a release that has one is whole. The
pointer moves only once its release is whole, and pruned releases go only once it has moved.
"""

from __future__ import annotations

import filecmp
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gossan.config.project import Project
from gossan.errors import InputError
from gossan.store.files import files_under, json_text, read_json, replace_text
from gossan.store.fingerprints import fingerprint
from gossan.store.release import MANIFEST, Release
from gossan.store.releases import Releases

if TYPE_CHECKING:
    from gossan.store.s3 import Prefix, StoredObject

TRANSFERS = 10  # as many as the client keeps connections for
log = logging.getLogger(__name__)


def mirror(project: Project, releases: Releases) -> bool:
    """Bring the project's `publish` prefix up to date, and say if it was behind. The caller holds the writer's lock."""
    if not (project.publish and (url := project.publish.url)):
        return False
    from gossan.store.s3 import POINTER, Prefix

    # A held release is not public until someone has promoted it.
    local = [
        each for each, state in zip(releases.all(), releases.states().values(), strict=True) if "held" not in state
    ]
    kept = {release.id for release in local}
    with closing(Prefix(url)) as prefix:
        # Only releases that came from this folder are ever deleted: a lost folder must not empty the bucket.
        record = releases.work / f"mirrored-{fingerprint(str(prefix))}.json"
        ours = kept | _recorded(record)
        pointer = prefix.read(POINTER)
        published = prefix.release_in(pointer.content) if pointer else None
        if pointer and published not in ours:
            remedy = f"Give this project a prefix of its own, or delete {POINTER} there to take that one over."
            raise InputError(prefix, "is published to from another output folder", remedy)
        latest = releases.latest()
        behind = _recorded(record) != kept or published != (latest and latest.id)
        replace_text(record, json_text(sorted(ours)))
        for before, release in zip([None, *local], local, strict=False):
            _send(prefix, release, before)
        _refresh(prefix, releases.output / "index.html", prefix.read("index.html"))
        _refresh(prefix, releases.output / POINTER, pointer)
        for pruned in sorted(ours - kept):
            folder = f"releases/{pruned}"
            prefix.delete([f"{folder}/{MANIFEST}"])
            prefix.delete([f"{folder}/{name}" for name in prefix.sizes(folder)])
        replace_text(record, json_text(sorted(kept)))
    return behind


def _recorded(record: Path) -> set[str]:
    with suppress(OSError, ValueError, TypeError):
        return set(read_json(record))
    return set()


def _send(prefix: Prefix, release: Release, before: Release | None) -> None:
    """Add what the bucket lacks of a release, by copying from the one before wherever they agree."""
    folder = f"releases/{release.id}"
    if prefix.read(f"{folder}/{MANIFEST}"):
        return
    there = prefix.sizes(folder)
    earlier = prefix.sizes(f"releases/{before.id}") if before else {}

    def send(file: Path) -> None:
        name = file.relative_to(release.path).as_posix()
        size = file.stat().st_size
        if there.get(name) == size:
            return
        if before and earlier.get(name) == size and _same(file, before.path / name):
            prefix.copy(f"releases/{before.id}/{name}", f"{folder}/{name}", size)
        else:
            prefix.upload(file, f"{folder}/{name}")

    log.info("Publish %s to %s", release.id, prefix)
    manifest = release.path / MANIFEST
    with ThreadPoolExecutor(TRANSFERS) as pool:
        list(pool.map(send, [file for file in files_under(release.path) if file != manifest]))
    send(manifest)


def _same(file: Path, other: Path) -> bool:
    return other.exists() and (file.samefile(other) or filecmp.cmp(file, other, shallow=False))


def _refresh(prefix: Prefix, file: Path, there: StoredObject | None) -> None:
    if file.exists() and (content := file.read_bytes()) != (there and there.content):
        prefix.swap(file.name, content, there)
