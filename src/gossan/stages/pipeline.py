"""One run, from a project file to a release. It is written once; a `Runner` decides how it is watched.

Nothing heavy is imported until there is work to do, so that a run with nothing to do is quick.
"""

from __future__ import annotations

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gossan.config.loading import load_project
from gossan.config.project import Project
from gossan.errors import GateError, InputError, TransientError
from gossan.stages.inputs import Inputs
from gossan.stages.keeping import changing
from gossan.store.cache import Cache
from gossan.store.fingerprints import fingerprint, software
from gossan.store.release import Release
from gossan.store.releases import Releases

if TYPE_CHECKING:
    from gossan.stages.build import Build
    from gossan.stages.features import Cube
    from gossan.stages.ingest import Ingested
    from gossan.stages.publish import Staged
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
        if not project.sources:
            raise InputError(self.file, "has nothing to build", "Add 'grid' and 'sources'.")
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
        key = fingerprint(software(), project.recipe(), inputs.checksums)
        for folder in (releases.output, releases.work):
            shutil.rmtree(folder / FAILURE, ignore_errors=True)
        earlier = releases.all()
        if not (release := _up_to_date(request, releases, key)):
            with inputs.own_names():
                release = _rebuild(request, runner, project, releases, inputs, key)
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
    from gossan.stages import area, publish, regions

    build, outline = start(request, runner, project, releases, inputs)
    try:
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


def start(request: Request, runner: Runner, project: Project, releases: Releases, inputs: Inputs) -> tuple[Build, Step]:
    """A build in a new staging folder, and the step that marks its area."""
    from gossan.stages.area import lay_grid
    from gossan.stages.build import Build
    from gossan.stages.fitting import make_estimator
    from gossan.stages.previous import Previous
    from gossan.store.arrays import Arrays
    from gossan.store.engine import Engine, donor
    from gossan.store.workers import Workers

    assert project.grid
    for name, job in project.prospectivity.items():
        if job.model.name != "auto" or job.model.model_extra or not job.deposits:  # else spare loading scikit-learn
            make_estimator(name, job, request.file)
    previous = Previous(latest, releases.withheld(latest.id)) if (latest := releases.latest()) else None
    staging, attempts = releases.stage()
    grid, outline = lay_grid(request.file, project.grid, inputs, releases.scratch())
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


def gather_evidence(build: Build, runner: Runner) -> tuple[list[Ingested], Cube]:
    from gossan.stages import cube, features, ingest

    sources = [runner.stage(f"Ingest {name}", ingest.ingest, build, name) for name in build.project.sources]
    layers = runner.stage("Build the cube", cube.build_cube, build, sources)
    return sources, features.Cube(
        build.arrays, {each.name: each for each in layers if each.role in features.STATISTICS}
    )


def _stages(build: Build, runner: Runner) -> Staged:
    from gossan.stages import drift, previews, products, score, train
    from gossan.stages.publish import Staged

    sources, evidence = gather_evidence(build, runner)
    public = [source for source in sources if source.name not in build.confidential]
    runner.stage("Describe the sources", previews.describe_sources, build, public)
    jobs = []
    if build.project.prospectivity:
        jobs = runner.stage("Train", train.train, build, evidence)
        runner.stage("Score", score.score, build, evidence, jobs)
        runner.stage("Make maps and reports", products.make_products, build, jobs)
    return Staged(
        sources, jobs, runner.stage("Compare with the last release", drift.compare, build, sources, evidence, jobs)
    )
