"""Immutable releases: how they are read, and how a new one appears all at once."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from gossan.errors import InputError, blaming, suggestion
from gossan.store.files import files_under, json_text, read_json, replace_text, sync

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
MANIFEST = "manifest.json"
CUBE = "cube.zarr"
ATTEMPTS_KEPT = 3
log = logging.getLogger(__name__)


def job_folder(job: str) -> str:
    return f"prospectivity/{job}"


@dataclass(frozen=True)
class Release:
    """One published release. It never changes, whatever is published after it is opened."""

    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @cached_property
    def manifest(self) -> dict[str, Any]:
        file = self.path / MANIFEST
        with blaming(file, "Restore the release, or publish to another folder.", OSError, ValueError):
            manifest = read_json(file)
        if manifest["format"] > FORMAT:
            raise InputError(self.path, "was written by a newer Gossan", "Upgrade Gossan to use it.")
        return manifest

    @property
    def jobs(self) -> list[str]:
        return list(self.manifest["prospectivity"])

    @property
    def cube(self) -> xr.Dataset:
        """The evidence: one (y, x) variable per layer."""
        return _open_zarr(self.path / CUBE)

    def maps(self, job: str) -> xr.Dataset:
        return _open_zarr(self.folder(job) / "maps.zarr")

    def metrics(self, job: str) -> dict[str, Any]:
        return read_json(self.folder(job) / "metrics.json")

    def folder(self, job: str) -> Path:
        if job not in self.jobs:
            raise InputError(self.path, f"has no job '{job}'", suggestion(job, self.jobs))
        return self.path / job_folder(job)


def _open_zarr(path: Path) -> xr.Dataset:
    import xarray as xr

    return xr.open_zarr(path)


class Releases:
    """A project's output folder. Anyone may read it; one process at a time writes to it."""

    def __init__(self, output: str | os.PathLike[str]) -> None:
        self.output = Path(output).resolve()
        self.work = self.output / ".work"
        self._published, self._attempts = self.output / "releases", self.work / "attempts"
        self._pointer, self._next_pointer = self.output / "latest.json", self.output / ".next.json"

    def all(self) -> list[Release]:
        """Oldest first."""
        return [Release(file.parent) for file in sorted(self._published.glob(f"*/{MANIFEST}"))]

    def latest(self) -> Release | None:
        return self._named_in(self._pointer) if self._pointer.exists() else None

    def open(self, release: str | None = None) -> Release:
        known = {each.id: each for each in self.all()}
        if not (latest := self.latest()):
            raise InputError(self.output, "holds no release", "Run the project first.")
        if release and release not in known:
            raise InputError(self.output, f"has no release '{release}'", suggestion(release, known))
        return known[release] if release else latest

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the writer's lock, which the system frees however its holder dies."""
        self._attempts.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.output / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another run that is writing to %s", self.output)
            lock.acquire()
        try:
            self._swap_pointer()  # in case the last writer died between its two renames
            yield
        finally:
            lock.release()

    def stage(self) -> tuple[Path, list[Path]]:
        """A new folder to build a release in, and those that unfinished runs left, newest first."""
        attempts = sorted(self._attempts.iterdir(), reverse=True)
        for stale in attempts[ATTEMPTS_KEPT:]:
            shutil.rmtree(stale)
        staging = self._attempts / datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")[:-3]
        staging.mkdir()
        return staging, attempts[:ATTEMPTS_KEPT]

    def scratch(self) -> Path:
        """An empty folder for files that only this run needs."""
        shutil.rmtree(folder := self.work / "scratch", ignore_errors=True)
        folder.mkdir()
        return folder

    def publish(self, staging: Path) -> Release:
        folders = [Path(root) for root, _, _ in os.walk(staging)]
        with ThreadPoolExecutor(16) as pool:  # disks commit concurrent syncs together
            list(pool.map(sync, [*files_under(staging), *folders]))
        self._published.mkdir(exist_ok=True)
        replace_text(self._next_pointer, json_text({"release": staging.name}))
        release = Release(staging.rename(self._published / staging.name))
        sync(self._published)
        self._swap_pointer()
        return release

    def drop_attempts(self) -> None:
        for attempt in self._attempts.iterdir():
            shutil.rmtree(attempt)

    def _swap_pointer(self) -> None:
        if self._next_pointer.exists() and self._named_in(self._next_pointer).path.exists():
            self._next_pointer.replace(self._pointer)
            sync(self.output)

    def _named_in(self, pointer: Path) -> Release:
        with blaming(pointer, 'It should hold {"release": "<id>"}.', ValueError, KeyError, TypeError):
            return Release(self._published / read_json(pointer)["release"])
