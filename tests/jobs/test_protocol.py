"""What every registered kind of job must do. A new kind inherits these tests, once `project` has a job of it."""

import inspect
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from markupsafe import escape
from support import contents

from gossan.flows import pipeline
from gossan.jobs import Kind, finding, protocol
from gossan.models.devices import Hardware
from gossan.store import software
from gossan.store.manifest import JOB_KINDS

pytestmark = pytest.mark.parametrize("kind", JOB_KINDS)
STEPS = {
    "sampling": protocol.Sampling,
    "training": protocol.Fitting,
    "scoring": protocol.Scoring,
    "report": protocol.Reporting,
}
STAMPED = (".gpkg", ".omf")  # with the time of writing, or with random ids


def project(folder):
    """A small one with a job of every kind, and no release."""
    with tarfile.open(Path(__file__).parents[1] / "releases/format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    shutil.rmtree(folder / "out")
    return folder / "gossan.yaml"


def watch(kind, patch):
    """Record what a kind's steps give and leave, and do each but training twice, as a retry would."""
    seen = SimpleNamespace()
    steps = Kind(kind)

    def after(module, name, note, times):
        step = getattr(module, name)

        def repeated(given, *more):
            job = given[0] if isinstance(given, list) else given
            seen.job = job
            results = []
            for _ in range(times):
                result = step(given, *more)
                results.append(note(job, result))
            setattr(seen, name, results)
            return result

        patch.setattr(module, name, repeated)

    def products(job, _):
        return {file: content for file, content in contents(job.folder).items() if file.suffix not in STAMPED}

    after(steps.sampling, "plan", lambda _, plan: plan, 2)
    after(steps.sampling, "sample", lambda job, _: contents(job.notes).keys(), 2)
    after(steps.training, "train", lambda job, hardware: (hardware, job.folder.exists()), 1)
    after(steps.scoring, "score", products, 2)
    after(steps.report, "report", products, 2)
    return seen


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        seen = {kind: watch(kind, patch) for kind in JOB_KINDS}
        return pipeline.run(pipeline.Request(project(tmp_path_factory.mktemp("kinds")))).release, seen


def test_each_step_is_a_module_with_the_protocols_functions(kind):
    for step, promise in STEPS.items():
        for name, promised in vars(promise).items():
            if not name.startswith("_"):
                own = inspect.signature(getattr(getattr(Kind(kind), step), name))
                assert len(own.parameters) == len(inspect.signature(promised).parameters) - 1, (step, name)


def test_its_page_is_its_own_and_remakes_its_report(kind):
    package = software.PACKAGE / "jobs" / kind
    assert (package / "templates/report.html").exists()
    assert {*package.rglob("*.html"), *package.rglob("*.js")} <= software.dependencies(
        Kind(kind).module("report")
    ).files


def test_a_plan_is_the_same_each_time_and_its_files_are_published(kind, run):
    release, seen = run
    first, second = seen[kind].plan
    assert first == second
    assert "report.html" in first.files
    assert [name for name in first.files if not (release.path / seen[kind].job.place / name).exists()] == []


def test_training_says_what_it_ran_on_and_leaves_the_release_alone(kind, run):
    ((hardware, wrote_to_release),) = run[1][kind].train
    assert isinstance(hardware, Hardware)
    assert (hardware.torch is not None) == run[1][kind].plan[0].uses_gpu
    assert not wrote_to_release


@pytest.mark.parametrize("step", ["sample", "score", "report"])
def test_a_step_that_is_tried_again_leaves_the_same_files(kind, step, run):
    first, second = getattr(run[1][kind], step)
    assert first
    assert first == second


def test_only_the_report_writes_metrics(kind, run):
    assert Path("metrics.json") not in run[1][kind].score[0]
    assert Path("metrics.json") in run[1][kind].report[0]


def test_its_finding_opens_its_page_and_needs_no_heavy_library(kind, run):
    release, seen = run
    place = seen[kind].job.place
    script = (
        "import json, sys; from gossan.jobs import Kind; print(Kind(sys.argv[1]).finding(json.load(sys.stdin))); "
        "print(*{'numba', 'pandas', 'xarray', 'sklearn'} & set(sys.modules))"
    )
    metrics = (release.path / place / "metrics.json").read_bytes()
    printed = subprocess.run([sys.executable, "-c", script, kind], input=metrics, capture_output=True, check=True)
    assert printed.stdout.decode().splitlines() == [finding(release, place), ""]
    assert escape(finding(release, place)) in (release.path / place / "report.html").read_text(encoding="utf-8")
