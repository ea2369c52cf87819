"""The main flow: bring a project up to date."""

import time
from pathlib import Path

from prefect import flow, get_client
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.runtime import flow_run
from prefect.settings import get_current_settings

from gossan.errors import InputError
from gossan.reports.findings import finding
from gossan.stages import pipeline
from gossan.stages.pipeline import Outcome, Request
from gossan.tasks import TrackedRunner

RECORDING_SECONDS = 20


@flow(name="gossan-update", persist_result=False)
def update(
    file: Path,
    output: Path | None = None,
    retrain: bool = False,
    scheduler: str | None = None,
    region: str | None = None,
) -> Outcome:
    """Ingest what changed, train where needed, score, and publish a release."""
    runner = TrackedRunner()
    try:
        release, is_new, _ = outcome = pipeline.run(Request(file, output, retrain, scheduler, region), runner)
    finally:
        _wait_until_recorded(runner.tasks_started)
    findings = [f"- **{job}**: {finding(release.metrics(job))}" for job in release.jobs]
    title = f"{'Published' if is_new else 'Nothing has changed since'} `{release.id}`"
    create_markdown_artifact("\n".join([title, "", *findings]), description="Release")
    return outcome


def run_tracked(request: Request) -> Outcome:
    """Run the flow on the configured Prefect server, or on a temporary one that keeps its records."""
    request.project()  # a slip in the file is reported without waiting for a server
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(
                "PREFECT_API_URL",
                f"no Prefect server answers ({type(error).__name__})",
                "Start it, or run with --untracked.",
            )
    return update(**vars(request))


def _wait_until_recorded(tasks: int) -> None:
    """Tasks are recorded in the background, and a temporary server would exit with them unwritten."""
    if get_current_settings().api.url:
        return
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run.id]))
    deadline = time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            states = [run.state for run in client.read_task_runs(flow_run_filter=this_run)]
            if sum(bool(state and state.is_final()) for state in states) >= min(tasks, 200):
                return
            time.sleep(0.1)
