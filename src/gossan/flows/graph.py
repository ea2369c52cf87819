"""One run, from a project file to a release. It is written once; a `Runner` decides how it is watched.

Nothing heavy is imported until there is work to do, so that a run with nothing to do is quick.
"""

from __future__ import annotations

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gossan.config.loading import load_project
from gossan.config.project import Project
from gossan.errors import GateError, InputError, TransientError, listing
from gossan.stages.inputs import Inputs
from gossan.stages.releasing.keeping import changing, revealing
from gossan.store.cache import Cache
from gossan.store.fingerprints import fingerprint, folder_digest, software
from gossan.store.release import Release
from gossan.store.releases import Releases

if TYPE_CHECKING:
    from gossan.stages.build import Build
    from gossan.stages.ingest import Ingested
    from gossan.stages.jobs import Finished
    from gossan.stages.prospectivity.features import Cube
    from gossan.stages.releasing.publish import Staged
    from gossan.store.engine import Step
    from gossan.validations.gates import Gate

FAILURE = "last-failure"
Result = TypeVar("Result")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    file: Path
    output: Path | None = None
    retrain: bool = False
    scheduler: str | None = None
    region: str | None = None

    def project(self) -> Project:
        project = load_project(self.file)
        if not (project.sources or project.deposit_types):
            raise InputError(self.file, "has nothing to build", "Add 'sources', or a job.")
        if project.publish and self.output and self.output.resolve() != (self.file.parent / project.output).resolve():
            log.warning("Nothing is sent to %s, which mirrors the project's own output.", project.publish)
            return project.model_copy(update={"publish": None})
        return project

    def releases(self, project: Project) -> Releases:
        return Releases(self.output or self.file.parent / project.output, bool(project.confidential))


class Outcome(NamedTuple):
    release: Release
    is_new: bool
    held: list[str]  # why it waits to be promoted, if it does

    @property
    def drifted(self) -> bool:
        """Whether it is held by a failed gate, and not merely because a person asked."""
        return bool(self.held) and not all(gate["passed"] for gate in self.release.manifest["gates"])


class Runner:
    """Calls each stage directly."""

    def stage(self, name: str, function: Callable[..., Result], *arguments: Any) -> Result:
        log.info(name)
        return function(*arguments)

    def gate(self, gate: Gate) -> None:
        for check in gate.checks:
            if check.passed and check.failures:
                log.warning(
                    "  %s: %d quarantined, against the rule that %s", gate.subject, check.failures, check.expectation
                )


def run(request: Request, runner: Runner) -> Outcome:
    """Bring the project's output up to date with its inputs."""
    project = request.project()
    if request.region and request.retrain:
        raise InputError(request.file, "a regional run never trains", "Give --region or --retrain, not both.")
    releases = request.releases(project)
    with changing(project, releases):
        inputs = Inputs(project, request.file.absolute().parent, releases.work, releases.output)
        starts = filter(None, (job.model.starting_folder for job in project.prospectivity.values()))
        networks = [folder_digest(request.file.parent / start) for start in starts]
        key = fingerprint(software(), project.recipe(), inputs.checksums, networks)
        for folder in (releases.output, releases.work):
            shutil.rmtree(folder / FAILURE, ignore_errors=True)
        earlier = releases.all()
        if not (release := _up_to_date(request, releases, key)):
            with inputs.own_names():
                release = _rebuild(request, runner, project, releases, inputs, key)
        if exposing := [each.id for each in revealing(project, releases)]:
            log.warning(
                "Releases %s still show a confidential source. Remove them with gossan prune.", listing(exposing)
            )
        waiting = release.manifest["held"] or ["It was withdrawn by a rollback."]
        return Outcome(release, release not in earlier, [] if release == releases.latest() else waiting)


def _up_to_date(request: Request, releases: Releases, key: str) -> Release | None:
    accepted = [] if request.retrain else [key, fingerprint(key, request.region)]
    matches = [each for each in releases.current() if each.manifest["fingerprints"]["run"] in accepted]
    # A name that is no region's must still be refused, and that needs the regions to be read.
    return next((each for each in matches if request.region in (None, each.manifest["region"])), None)


def _rebuild(
    request: Request, runner: Runner, project: Project, releases: Releases, inputs: Inputs, key: str
) -> Release:
    from gossan.stages import area, regions
    from gossan.stages.releasing import publish

    build, outline = start(request, runner, project, releases, inputs)
    try:
        if outline:
            runner.stage("Mark the area", area.mark_area, build, outline)
        if request.region:
            regions.confine(build, request.region)
        staged = _stages(build, runner)
    except GateError as error:
        publish.record_failure(build, failure := releases.output / FAILURE, private := releases.work / FAILURE)
        places = f"{failure} and {private}" if build.confidential else failure
        raise GateError(f"{error}\nThe gates' results and any quarantined rows are in {places}") from None
    finally:
        if changed := inputs.changed():  # what was made from it matches neither its old checksum nor its new
            build.cache.drop_used()
            releases.tidy()
            raise TransientError(changed[0], "changed while it was being read", "Run again once it is complete.")
    release = runner.stage("Publish", publish.publish, build, releases, staged, key, request.region)
    build.cache.drop_unused()
    return release


def start(
    request: Request, runner: Runner, project: Project, releases: Releases, inputs: Inputs
) -> tuple[Build, Step | None]:
    """A build in a new staging folder, and the step that marks its area, if it has anything to grid."""
    from gossan.grid import NO_GRID
    from gossan.stages.area import lay_grid
    from gossan.stages.build import Build
    from gossan.stages.previous import Previous
    from gossan.stages.prospectivity.fitting import make_estimator
    from gossan.store.arrays import Arrays
    from gossan.store.engine import Engine, donor
    from gossan.store.workers import Workers

    for name, job in project.prospectivity.items():
        if job.model.name != "auto" or job.model.model_extra or not job.deposits:  # else spare loading scikit-learn
            make_estimator(name, job, request.file)
    previous = Previous(latest, releases.withheld(latest.id)) if (latest := releases.latest()) else None
    staging, attempts = releases.stage()
    layout = project.grid if project.gridded else None
    grid, outline = lay_grid(request.file, layout, inputs, releases.scratch()) if layout else (NO_GRID, None)
    # Retraining takes nothing on trust, so it also mends a damaged release.
    published = [donor(folder, trusted=not request.retrain) for folder in (previous.folders if previous else [])]
    waiting = [release.path for release in releases.current() if release != latest]
    others = [donor(folder, trusted=False) for folder in [*waiting, *attempts]]
    engine = Engine(Arrays(staging, grid), Workers(request.scheduler), published, others)
    cache = Cache(releases.work / "cache")
    return Build(
        request.file,
        project,
        inputs,
        cache,
        engine,
        previous,
        request.retrain,
        runner.gate,
        confidential=project.confidential,
    ), outline


def gather_evidence(build: Build, runner: Runner) -> tuple[list[Ingested], list[Finished], Cube]:
    """All that comes before prospectivity. Jobs without a grid come before the cube, which may hold their results."""
    from gossan.stages import cube, ingest, jobs
    from gossan.stages.prospectivity.features import STATISTICS, Cube

    project = build.project
    down_hole = [runner.stage(f"Ingest {name}", ingest.ingest, build, name) for name in project.down_hole]
    finished = [
        runner.stage(f"Run {kind}/{name}", jobs.run_job, build, kind, name)
        for kind, names in project.jobs.items()
        for name in names
        if kind != "prospectivity"
    ]
    gridded = [runner.stage(f"Ingest {name}", ingest.ingest, build, name) for name in project.gridded]
    layers = runner.stage("Build the cube", cube.build_cube, build, gridded) if gridded else []
    evidence = Cube(build.arrays, {each.name: each for each in layers if each.role in STATISTICS})
    return [*gridded, *down_hole], finished, evidence


def _stages(build: Build, runner: Runner) -> Staged:
    from gossan.stages.prospectivity import movement, products, score, train
    from gossan.stages.releasing import drift, holes, previews, publish

    sources, finished, evidence = gather_evidence(build, runner)
    for source in sources:
        if source.record["kind"] == "drillholes":
            runner.stage(f"Summarise {source.name}", holes.summarise, build, source)
    public = [source for source in sources if source.name not in build.confidential]
    runner.stage("Describe the sources", previews.describe_sources, build, public)
    jobs = []
    if build.project.prospectivity:
        jobs = runner.stage("Train", train.train, build, evidence)
        runner.stage("Score", score.score, build, evidence, jobs)
        runner.stage("Make maps and reports", products.make_products, build, jobs)
    finished += [job.finished for job in jobs]
    movements = partial(movement.movements, build, evidence, jobs)
    signs = runner.stage("Compare with the last release", drift.compare, build, sources, finished, movements)
    return publish.Staged(sources, finished, signs)
