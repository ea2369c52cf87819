"""Bring a project's output up to date: take the writer's lock, run the graph, and say what came of it."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gossan.config.files import files_in
from gossan.config.loading import load_project
from gossan.config.project import Project
from gossan.errors import GateError, GossanError, InputError, disk_faults
from gossan.flows import graph
from gossan.flows.execution import Executor, Untracked
from gossan.releasing.keeping import retract_revealing, write_index
from gossan.store.fingerprints import NewInputError, fingerprint, folder_digest
from gossan.store.release import Release
from gossan.store.releases import FAILURE, Releases
from gossan.store.software import software
from gossan.tasks.fetching import (
    OUTLINES,
    accept_downloads,
    drop_unused_copies,
    recall,
    require_unchanged,
    stale_sources,
)
from gossan.tasks.output import mirror
from gossan.tasks.records import Published, Run

Executors = Callable[[Run], AbstractContextManager[Executor]]
LIVE_RUNS = ".runs"  # the folder in the output where each tracked run keeps a file until its end is recorded
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    file: Path
    output: Path | None = None
    retrain: bool = False
    scheduler: str | None = None
    region: str | None = None
    content: dict[str, Any] | None = field(default=None, repr=False)  # in the place of the file's

    def project(self) -> Project:
        project = load_project(self.file, self.content)
        if not (project.sources or project.deposit_types):
            raise InputError(self.file, "has nothing to build", "Add 'sources', or a job.")
        if project.publish and self.output and self.output.resolve() != (self.file.parent / project.output).resolve():
            log.warning("Nothing is sent to %s, which mirrors the project's own output.", project.publish)
            return project.model_copy(update={"publish": None})
        return project

    def require_one_purpose(self) -> None:
        if self.region and self.retrain:
            raise InputError(self.file, "a regional run never trains", "Give --region or --retrain, not both.")

    def releases(self, project: Project) -> Releases:
        return Releases(self.output or self.file.parent / project.output, bool(project.confidential))

    def begin(self, project: Project, releases: Releases) -> Run:
        """The caller holds the writer's lock."""
        latest = releases.latest()
        run = Run(
            id=releases.begin(),
            file=self.file.absolute(),
            recipe=fingerprint(project.recipe()),
            output=releases.output,
            latest=latest.id if latest else None,
            retrain=self.retrain,
            region=self.region,
            scheduler=self.scheduler,
            content=self.content,
        )
        run.cache().used.mkdir()
        return run


class Outcome(NamedTuple):
    release: Release
    is_new: bool
    held: list[str]  # why it waits to be promoted, if it does

    @property
    def stale(self) -> list[str]:
        """A sentence for each source that is down."""
        return [outage.describe(subject) for subject, outage in self.release.record.stale_sources.items()]

    @property
    def drifted(self) -> bool:
        """Whether it is held by a failed gate or an old copy, and not merely because a person asked."""
        record = self.release.record
        too_old = any(outage.too_old for outage in record.stale_sources.values())
        return bool(self.held) and (too_old or not all(gate.passed for gate in record.gates))


def run(request: Request, executors: Executors = Untracked) -> Outcome:
    project = request.project()
    request.require_one_purpose()
    releases = request.releases(project)
    with disk_faults(releases.output), releases.writing():
        this = request.begin(project, releases)
        try:
            with executors(this) as executor:
                published = _update(this, executor, mirrored=bool(project.publish))
        except GossanError as error:
            raise _explained(this, error) from error.__cause__
        except Exception as error:
            _record_failure(
                this, f"Gossan stopped on an unexpected {type(error).__name__}. The run's log has the rest."
            )
            raise
        return _outcome(this, published.release)


def unchanged(request: Request) -> Outcome | None:
    """The outcome of a run that would have nothing to do and nothing to report, if local files alone show that."""
    project = load_project(request.file)
    releases = request.releases(project)
    remote = project.publish or project.alerts.monitor or any(each.path.url for each in files_in(project))
    unrecorded = any((releases.output / LIVE_RUNS).glob("*.run"))
    if request.retrain or remote or unrecorded or not releases.all():
        return None
    # The run itself meets any fault again, and records it.
    with suppress(GossanError, NewInputError), disk_faults(releases.output), releases.writing():
        this = request.begin(project, releases)
        inputs = [recall(this, subject).fingerprint for subject in (OUTLINES, *project.subjects)]
        release = _up_to_date(this, _key(this, inputs))
        if release and release == releases.latest():
            _clear_leftovers(this)
            retract_revealing(project, releases)
            write_index(project, releases)
            return _outcome(this, release.id)
    return None


def _outcome(run: Run, published: str) -> Outcome:
    releases = run.releases
    releases.tidy()
    release = releases.open(published)
    waiting = release.record.held or ["It was withdrawn by a rollback."]
    return Outcome(release, release.id == run.id, [] if release == releases.latest() else waiting)


def _clear_leftovers(run: Run) -> None:
    drop_unused_copies(run)
    for folder in (run.output, run.releases.work):
        shutil.rmtree(folder / FAILURE, ignore_errors=True)


def _update(run: Run, executor: Executor, mirrored: bool) -> Published:
    fetched = graph.fetch_all(run, executor)
    key = _key(run, [executor.result(each).fingerprint for each in fetched.values()])
    _clear_leftovers(run)
    published: Any
    if release := _up_to_date(run, key):
        published = outcome = Published(release=release.id, cached=True)
    else:
        published = graph.build(run, executor, fetched, key)
        outcome = executor.result(published)
        run.cache().drop_unused()
    release = run.releases.open(outcome.release)
    if release == run.releases.latest() or all(gate.passed for gate in release.record.gates):
        accept_downloads(run)
    retract_revealing(run.project, run.releases)
    write_index(run.project, run.releases)
    if mirrored:
        executor.result(executor.submit(mirror, "", published))
    return outcome


def _key(run: Run, inputs: list[str]) -> str:
    """A fingerprint of all that decides what a release holds."""
    models = [job.model for job in run.project.prospectivity.values()]
    starts = filter(None, (model.starting_folder or model.published_folder for model in models))
    networks = [folder_digest(run.file.parent / start) for start in starts]
    outages = {subject: outage.state for subject, outage in stale_sources(run).items()}
    return fingerprint(software(graph.__name__), run.project.recipe(), sorted(inputs), networks, outages)


def _up_to_date(run: Run, key: str) -> Release | None:
    accepted = [] if run.retrain else [key, fingerprint(key, run.region)]
    matches = [each for each in run.releases.current() if each.record.fingerprints.run in accepted]
    # A name that is no region's must still be refused, and that needs the regions to be read.
    return next((each for each in matches if run.region in (None, each.record.region)), None)


def _explained(run: Run, error: GossanError) -> GossanError:
    """An input that changed under the run accounts for any other fault."""
    try:
        require_unchanged(run)
    except GossanError as unsettled:
        _record_failure(run, str(unsettled))
        raise
    places = " and ".join(map(str, _record_failure(run, str(error))))
    if not (places and isinstance(error, GateError)):
        return error
    return GateError(f"{error}\nThe gates' results and any quarantined rows are in {places}")


def _record_failure(run: Run, message: str) -> list[Path]:
    """Show it in the index, and give the folders that say more."""
    from gossan.tasks.releases import record_failure

    with suppress(OSError, InputError):  # a full disk or a damaged output must not hide the run's own fault
        places = record_failure(run, message)
        write_index(run.project, run.releases)
        return places
    return []
