"""The three ways of bringing a project up to date. They share one pipeline."""

import time
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from prefect import Flow, flow, get_client, get_run_logger
from prefect.client.schemas import State
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import deployment, flow_run
from prefect.states import Failed

from gossan.config.project import Project
from gossan.errors import GateError, GossanError, InputError, TransientError
from gossan.flows.alerts import report_ending
from gossan.flows.presence import Presence
from gossan.flows.server import prefect_server
from gossan.stages import pipeline
from gossan.stages.pipeline import Outcome, Request
from gossan.tasks import TrackedRunner
from gossan.tasks.artifacts import describe_release

RECORDING_SECONDS = 20
server_is_temporary = ContextVar("server_is_temporary", default=False)


class HeldError(GateError):
    def __init__(self, outcome: Outcome) -> None:
        super().__init__("\n  ".join([f"Release {outcome.release.id} is held until it is promoted.", *outcome.held]))
        self.outcome = outcome


@flow(name="gossan-national-update", persist_result=False)
def national_update(file: Path, output: Path | None = None, scheduler: str | None = None) -> Outcome | State:
    """Ingest what changed, train where needed, score, and publish a release."""
    return _monitored(Request(file, output, scheduler=scheduler))


@flow(name="gossan-regional-rescore", persist_result=False)
def regional_rescore(
    file: Path, region: str, output: Path | None = None, scheduler: str | None = None
) -> Outcome | State:
    """Bring one named region up to date with the published model."""
    return _monitored(Request(file, output, scheduler=scheduler, region=region))


@flow(name="gossan-training", persist_result=False)
def training(file: Path, output: Path | None = None, scheduler: str | None = None) -> Outcome | State:
    """Fit every model and whole-map statistic afresh, score, and publish a release."""
    return _monitored(Request(file, output, retrain=True, scheduler=scheduler))


def flow_for(region: str | None, retrain: bool) -> Flow:
    if region and retrain:
        raise InputError("--region", "never trains", "Give --region or --retrain, not both.")
    return regional_rescore if region else training if retrain else national_update


def parameters(request: Request) -> dict[str, Any]:
    """A request as a flow takes it, from any working directory."""
    given = {name: value for name, value in vars(request).items() if value and name != "retrain"}
    return {name: str(value.absolute()) if isinstance(value, Path) else value for name, value in given.items()}


def run_tracked(request: Request) -> Outcome:
    """Run on the configured Prefect server, or on a temporary one that keeps its records."""
    request.project()  # a slip in the file is reported without waiting for a server
    chosen = flow_for(request.region, request.retrain)
    with prefect_server(meanwhile=partial(import_module, "great_expectations")) as own:
        server_is_temporary.set(own is not None)
        try:
            return chosen(**parameters(request))
        except HeldError as held:
            return held.outcome


def _monitored(request: Request) -> Outcome | State:
    """A failure that the user can act on ends the run in a state named for it, without a traceback."""
    project, runner = None, TrackedRunner()
    try:
        project = request.project()
        outcome = _persistently(request, project, runner)
        describe_release(project, outcome)
        if outcome.held:
            raise HeldError(outcome)
    except GossanError as error:
        name = "Held" if isinstance(error, HeldError) else "GateFailed" if isinstance(error, GateError) else "BadInput"
        get_run_logger().error("%s", error)
        return _reported(project, Failed(name=name, message=str(error), data=error))
    except Exception:
        _reported(project, Failed())
        raise
    finally:
        if server_is_temporary.get():
            _wait_until_recorded(runner.tasks_started)
    return outcome


def _persistently(request: Request, project: Project, runner: TrackedRunner) -> Outcome:
    """Someone who started a run at a terminal hears of a fault at once. A deployment tries again."""
    for pause in project.retry_seconds if deployment.id else []:
        try:
            return _attempt(request, project, runner)
        except TransientError as error:
            get_run_logger().warning("%s Trying again in %g s.", error, pause)
            time.sleep(pause)
    return _attempt(request, project, runner)


def _attempt(request: Request, project: Project, runner: TrackedRunner) -> Outcome:
    presence = Presence(request.releases(project).output)
    presence.arrive(flow_run.id)
    with get_client(sync_client=True) as client:
        presence.bury_dead(client, project)
    return pipeline.run(request, runner)


def _reported(project: Project | None, state: State) -> State:
    if project:
        with get_client(sync_client=True) as client:
            report_ending(client, project, client.read_flow_run(flow_run.id), state)
    return state


def _wait_until_recorded(tasks: int) -> None:
    """Tasks are recorded in the background, and a temporary server would exit with them unwritten."""
    this_run = FlowRunFilter.model_validate({"id": {"any_": [flow_run.id]}})
    deadline = time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            states = [run.state for run in client.read_task_runs(flow_run_filter=this_run)]
            if sum(bool(state and state.is_final()) for state in states) >= min(tasks, 200):
                return
            time.sleep(0.1)
