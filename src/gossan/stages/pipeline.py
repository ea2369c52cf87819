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
from gossan.errors import GateError, InputError, suggestion
from gossan.reports.pages import render
from gossan.stages.inputs import Inputs
from gossan.store.cache import Cache
from gossan.store.files import replace_text
from gossan.store.fingerprints import fingerprint, software
from gossan.store.releases import Release, Releases

if TYPE_CHECKING:
    from gossan.stages.build import Build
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
        return Releases(self.output or self.file.parent / project.output)


class Outcome(NamedTuple):
    release: Release
    is_new: bool

    @property
    def held(self) -> list[str]:
        """Why the release waits to be promoted, if it does."""
        return self.release.manifest.get("held", [])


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
    releases = request.releases(project)
    try:
        with releases.writing():
            return _update(request, runner, project, releases)
    except OSError as error:
        cause = f"cannot be used ({error.strerror or error})"
        raise InputError(error.filename or releases.output, cause, "Check the disk's space and permissions.") from error


def _update(request: Request, runner: Runner, project: Project, releases: Releases) -> Outcome:
    inputs = Inputs(project, request.file.absolute().parent, releases.work)
    key = fingerprint(software(), project.recipe(), inputs.checksums)
    release = previous = releases.latest()
    shutil.rmtree(releases.output / FAILURE, ignore_errors=True)
    if request.retrain or not release or release.manifest["fingerprints"]["run"] != key:
        with inputs.own_names():
            release = _rebuild(request, runner, project, releases, inputs, key)
    releases.drop_attempts()
    index, page = (
        releases.output / "index.html",
        render("index.html", project=project, releases=releases.all(), latest=release),
    )
    if not index.exists() or index.read_bytes() != page.encode():
        replace_text(index, page)
    return Outcome(release, is_new=release != previous)


def _rebuild(
    request: Request, runner: Runner, project: Project, releases: Releases, inputs: Inputs, key: str
) -> Release:
    from gossan.stages import area, publish

    build, outline = start(request, runner, project, releases, inputs)
    cache = build.cache
    try:
        runner.stage("Mark the area", area.mark_area, build, outline)
        results = _stages(build, runner)
    except GateError as error:
        publish.record_failure(build, releases.output / FAILURE)
        raise GateError(
            f"{error}\nThe gates' results and any quarantined rows are in {releases.output / FAILURE}"
        ) from None
    finally:
        if changed := inputs.changed():  # what was made from it matches neither its old checksum nor its new
            cache.drop_used()
            releases.drop_attempts()
            raise InputError(changed[0], "changed while it was being read", "Run again once it is complete.")
    release = runner.stage("Publish", publish.publish, build, releases, key, *results)
    cache.drop_unused()
    return release


def start(request: Request, runner: Runner, project: Project, releases: Releases, inputs: Inputs) -> tuple[Build, Step]:
    """A build in a new staging folder, and the step that marks its area."""
    from gossan.stages.area import lay_grid
    from gossan.stages.build import Build
    from gossan.store.arrays import Arrays
    from gossan.store.engine import Engine
    from gossan.store.workers import Workers

    assert project.grid
    _require_known_models(request.file, project)
    previous, (staging, attempts) = releases.latest(), releases.stage()
    grid, outline = lay_grid(request.file, project.grid, inputs, releases.scratch())
    engine = Engine(Arrays(staging, grid), Workers(request.scheduler), previous.path if previous else None, attempts)
    frozen = None if request.retrain else previous
    return Build(project, inputs, Cache(releases.work / "cache"), engine, frozen, runner.gate), outline


def _stages(build: Build, runner: Runner) -> tuple[Any, Any]:
    from gossan.stages import cube, features, ingest, previews, products, score, train

    sources = [runner.stage(f"Ingest {name}", ingest.ingest, build, name) for name in build.project.sources]
    layers = runner.stage("Build the cube", cube.build_cube, build, sources)
    runner.stage("Describe the sources", previews.describe_sources, build, sources)
    if not build.project.prospectivity:
        return sources, []
    evidence = features.Cube(build.arrays, {layer.name: layer for layer in layers if layer.role in features.STATISTICS})
    jobs = runner.stage("Train", train.train, build, evidence)
    runner.stage("Score", score.score, build, evidence, jobs)
    runner.stage("Make maps and reports", products.make_products, build, jobs)
    return sources, jobs


def _require_known_models(file: Path, project: Project) -> None:
    from gossan.models import MODELS, estimator

    for name, job in project.prospectivity.items():
        place = f"'prospectivity.{name}.model'"
        if job.model.name not in MODELS:
            raise InputError(
                file, f"{place} is an unknown model, '{job.model.name}'", suggestion(job.model.name, MODELS)
            )
        if settings := job.model.model_extra:
            model = estimator(job.model.name)()
            for setting in settings.keys() - model.get_params():
                raise InputError(
                    file, f"{place} has an unknown key '{setting}'", suggestion(setting, model.get_params())
                )
            try:
                model.set_params(**settings)._validate_params()
            except ValueError as error:
                raise InputError(file, f"{place} has a setting out of range", str(error)) from error
