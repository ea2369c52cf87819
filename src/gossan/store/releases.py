"""A project's output folder: which release is the latest, and how a new one appears all at once."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gossan.errors import InputError, as_input_error, suggestion
from gossan.store.files import discard, files_under, json_text, protect, read_json, replace_text, sync
from gossan.store.release import MANIFEST, Previous, Release

ATTEMPTS_KEPT = 3
FAILURE = "last-failure"
ID = "%Y%m%d-%H%M%S-%f"
log = logging.getLogger(__name__)


class Releases:
    """Anyone may read the folder. One process at a time writes to it."""

    def __init__(self, output: str | os.PathLike[str], confidential: bool = False) -> None:
        self.output = Path(output).resolve()
        # Working files hold the sources' values, so for a confidential one they lie outside what is shared.
        self.work = Path(f"{self.output}.private") if confidential else self.output / ".work"
        self._published, self._attempts = self.output / "releases", self.work / "attempts"
        self._pointer, self._next_pointer = self.output / "latest.json", self.output / ".next.json"
        self._history_file = self.output / "history.json"

    def all(self) -> list[Release]:
        """Oldest first."""
        return [Release(file.parent) for file in sorted(self._published.glob(f"*/{MANIFEST}"))]

    def latest(self) -> Release | None:
        return self._named_in(self._pointer) if self._pointer.exists() else None

    def current(self) -> list[Release]:
        """The latest release, and the newest if that is another."""
        return [each for each in dict.fromkeys([self.latest(), *self.all()[-1:]]) if each]

    def open(self, release: str | None = None) -> Release:
        known = {each.id: each for each in self.all()}
        if release and known and release not in known:
            raise InputError(self.output, f"has no release '{release}'", suggestion(release, known))
        if found := known.get(release) if release else self.latest():
            return found
        remedy = "Promote one that is held." if known else "Run the project first."
        raise InputError(self.output, "holds no current release", remedy)

    def withheld(self, release: str) -> Path:
        """Where a release that has confidential parts is kept whole."""
        return self.work / "withheld" / release

    def private_copy(self, release: Release) -> Release:
        whole = Previous(release, self.withheld(release.id)).release
        if whole == release:
            raise InputError(self.work, f"holds no whole copy of {release.id}", "Open it without private=True.")
        return whole

    def states(self) -> dict[str, str]:
        """Each release is `latest`, `held`, `superseded`, or `withdrawn` by a rollback; and perhaps `pinned`."""
        history, latest = self._history(), self.latest()

        def state(release: Release) -> str:
            if release == latest:
                return "latest"
            if release.id not in history["promoted"]:
                return "held"
            return "withdrawn" if latest and release.id > latest.id else "superseded"

        return {each.id: state(each) + ", pinned" * (each.id in history["pinned"]) for each in self.all()}

    @property
    def rolled_back(self) -> bool:
        latest = self.latest()
        return bool(latest and latest.id < max(self._history()["promoted"], default=""))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the writer's lock, which the system frees however its holder dies."""
        self.output.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.output / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another run that is writing to %s", self.output)
            lock.acquire()
        try:
            if self.work.parent != self.output:
                self.work.mkdir(mode=0o700, exist_ok=True)
                for each in self.output.glob(".work/*"):  # from before anything was confidential
                    if not (self.work / each.name).exists():
                        shutil.move(each, self.work / each.name)
                self._remove([self.output / ".work"])
            self._attempts.mkdir(parents=True, exist_ok=True)
            self.finish_publishing()  # in case the last writer died between its two renames
            yield
        finally:
            lock.release()

    def begin(self) -> str:
        """The id of a new run, whose `notes` folder is made."""
        # Ids must sort in the order of publishing, even if the clock is set back.
        moment = max([datetime.now(UTC), *(_begun(each) + timedelta(milliseconds=1) for each in self.all()[-1:])])
        run = moment.strftime(ID)[:-3]
        kept = set(self.unfinished()[:ATTEMPTS_KEPT]) - {run}
        self._remove(each for each in [*self._attempts.iterdir(), *self.notes("").glob("*")] if each.name not in kept)
        self.notes(run).mkdir(parents=True)
        return run

    def staging(self, run: str) -> Path:
        """Where a run builds its release."""
        return self._attempts / run

    def notes(self, run: str) -> Path:
        """Where a run's tasks leave what is too large for their records."""
        return self.work / "runs" / run

    def unfinished(self) -> list[str]:
        """The runs that have begun a release and not published it, newest first."""
        return sorted((folder.name for folder in self._attempts.iterdir()), reverse=True)

    def scratch(self) -> Path:
        """An empty folder for files that only this run needs."""
        self._remove([folder := self.work / "scratch"])
        folder.mkdir()
        return folder

    def publish(self, staging: Path, held: bool, already_synced: set[str]) -> Release:
        """Move a staged release among the others and, unless it is held, make it the latest."""
        roots = [staging, self.withheld(staging.name)]
        folders = [Path(folder) for root in roots for folder, _, _ in os.walk(root)]
        skipped = {root / name for root in roots for name in already_synced}
        with ThreadPoolExecutor(16) as pool:  # disks commit concurrent syncs together
            list(
                pool.map(
                    sync, [*(file for root in roots for file in files_under(root) if file not in skipped), *folders]
                )
            )
        for root in roots:
            protect(root)
        self._published.mkdir(exist_ok=True)
        if not held:
            replace_text(self._next_pointer, json_text({"release": staging.name}))
        release = Release(staging.rename(self._published / staging.name))
        sync(self._published)
        self.finish_publishing()
        return release

    def promote(self, release: Release) -> None:
        replace_text(self._next_pointer, json_text({"release": release.id}))
        self.finish_publishing()

    def pin(self, release: Release, pinned: bool) -> None:
        history = self._history()
        others = set(history["pinned"]) - {release.id}
        self._save_history(history | {"pinned": sorted(others | {release.id} if pinned else others)})

    def prunable(self, keep: int, grace: timedelta, urgent: Collection[Release] = ()) -> list[Release]:
        """Someone may still be reading a release, so its grace runs from when it stopped being the latest."""
        history, cutoff = self._history(), datetime.now(UTC) - grace
        retired = {name: datetime.fromisoformat(moment) for name, moment in history["retired"].items()}
        old = [each for each in self.all()[:-keep] if retired.get(each.id, _begun(each)) <= cutoff]
        return [
            each
            for each in self.all()
            if (each in old or each in urgent) and each != self.latest() and each.id not in history["pinned"]
        ]

    def remove(self, release: Release) -> None:
        """It vanishes at once, so that no reader meets half of it."""
        self._remove([release.path.rename(self.scratch() / release.id)])

    def retract(self, release: Release) -> Path:
        """Move a release out of what is shared, with any private copy that it has."""
        (folder := self.work / "retracted").mkdir(exist_ok=True)
        if self.withheld(release.id).exists():
            self.withheld(release.id).rename(folder / f"{release.id}.withheld")
        return release.path.rename(folder / release.id)

    def retracted(self, release: str) -> Release | None:
        """One that was moved out of what is shared: its private copy, if that is whole."""
        moved = {file.parent.name: file.parent for file in self.work.glob(f"retracted/*/{MANIFEST}")}
        if release not in moved:
            return None
        return Previous(Release(moved[release]), moved[release].with_name(f"{release}.withheld")).release

    def tidy(self) -> None:
        """Drop what unfinished runs left, and the private copies of releases that are gone."""
        withheld = [folder for folder in self.withheld("").glob("*") if not (self._published / folder.name).exists()]
        self._remove([*self._attempts.iterdir(), *self.notes("").glob("*"), *withheld])

    def finish_publishing(self) -> None:
        """Move the pointer, if a release that is in place is waiting for it."""
        if not (self._next_pointer.exists() and (release := self._named_in(self._next_pointer)).path.exists()):
            return
        history, now = self._history(), datetime.now(UTC).isoformat(timespec="milliseconds")
        history["retired"] |= {name: now for name in history["promoted"] if name not in history["retired"]}
        history["retired"].pop(release.id, None)
        history["promoted"][release.id] = now
        self._save_history(history)
        self._next_pointer.replace(self._pointer)
        sync(self.output)

    def _remove(self, folders: Iterable[Path]) -> None:
        if sum(map(discard, folders)):  # they may have shared chunks with the releases that remain
            protect(self._published)
            protect(self.withheld(""))

    def _history(self) -> dict[str, Any]:
        if not self._history_file.exists():
            return {"promoted": {}, "retired": {}, "pinned": []}
        with as_input_error(self._history_file, "Restore it, or delete it and pin releases again.", ValueError):
            return read_json(self._history_file)

    def _save_history(self, history: dict[str, Any]) -> None:
        replace_text(self._history_file, json_text(history))

    def _named_in(self, pointer: Path) -> Release:
        with as_input_error(pointer, "Promote a release to write it again.", ValueError, KeyError, TypeError):
            return Release(self._published / read_json(pointer)["release"])


def _begun(release: Release) -> datetime:
    with as_input_error(release.path, "Move it out of the releases' folder.", ValueError):
        return datetime.strptime(release.id, ID).replace(tzinfo=UTC)
