"""The three ways of bringing a project up to date. They share one graph, and may send its fits to a fourth flow."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import Flow, flow, get_client, get_run_logger
from prefect.client.schemas import State
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import deployment, flow_run
from prefect.states import Completed, Failed

from gossan.config.project import Project
from gossan.errors import GateError, GossanError, InputError, TransientError
from gossan.flows import pipeline
from gossan.flows.alerts import STALE, Presence, ping_monitor, report_ending
from gossan.flows.pipeline import Outcome, Request
from gossan.flows.tracking import Tracked, describe_release
from gossan.tasks.records import Run, Sampled

RECORDING_SECONDS = 20
server_is_temporary = ContextVar("server_is_temporary", default=False)


class HeldError(GateError):
    def __init__(self, outcome: Outcome) -> None:
        title = f"Release {outcome.release.id} is held until it is promoted."
        super().__init__("\n  ".join([title, *outcome.held, *outcome.stale]))
        self.outcome = outcome


@flow(name="gossan-national-update", persist_result=False)
def national_update(
    file: Path, output: Path | None = None, scheduler: str | None = None, trainer: str | None = None
) -> Outcome | State:
    """Ingest what changed, train where needed, score, and publish a release."""
    return _monitored(Request(file, output, scheduler=scheduler), trainer)


@flow(name="gossan-regional-rescore", persist_result=False)
def regional_rescore(
    file: Path, region: str, output: Path | None = None, scheduler: str | None = None
) -> Outcome | State:
    """Bring one named region up to date with the published model."""
    return _monitored(Request(file, output, scheduler=scheduler, region=region))


@flow(name="gossan-training", persist_result=False)
def training(
    file: Path, output: Path | None = None, scheduler: str | None = None, trainer: str | None = None
) -> Outcome | State:
    """Fit every model and whole-map statistic afresh, score, and publish a release."""
    return _monitored(Request(file, output, retrain=True, scheduler=scheduler), trainer)


@flow(name="gossan-fit", persist_result=False)
def fit(run: Run, job: str, sampled: Sampled, gpu: bool = False) -> State | None:
    """Fit one job's model on this worker, for the update that sent it. With `gpu`, a network must have one."""
    from gossan.models.devices import usable_gpu
    from gossan.tasks import jobs

    here = replace(run, scheduler=None)  # a Dask cluster's workers have no GPU
    try:
        if gpu and sampled.job(job).plan.uses_gpu and not usable_gpu():
            cause = "was sent to a GPU pool, whose worker has no GPU that torch can use"
            raise InputError(job, cause, "Check its driver and its build of torch, or train on another pool.")
        with Tracked(here) as executor:
            executor.result(executor.submit(jobs.fit, job, sampled))
    except GossanError as error:
        get_run_logger().error("%s", error)
        return Failed(
            name="Failed" if isinstance(error, TransientError) else "BadInput", message=str(error), data=error
        )
    return None


def flow_for(region: str | None, retrain: bool) -> Flow:
    return regional_rescore if region else training if retrain else national_update


def parameters(request: Request) -> dict[str, Any]:
    """A request as a flow takes it, from any working directory."""
    given = {name: value for name, value in vars(request).items() if value and name != "retrain"}
    return {name: str(value.absolute()) if isinstance(value, Path) else value for name, value in given.items()}


def run_flow(request: Request, temporary_server: bool) -> Outcome:
    """Run the flow that a command asks for, on the server that Prefect's settings name."""
    server_is_temporary.set(temporary_server)
    try:
        outcome = flow_for(request.region, request.retrain)(**parameters(request))
    except HeldError as held:
        return held.outcome
    Presence.leave()
    return outcome


def _monitored(request: Request, trainer: str | None = None) -> Outcome | State:
    """A failure that the user can act on ends the run in a state named for it, without a traceback."""
    project = None
    try:
        project = request.project()
        outcome = _persistently(request, project, trainer)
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
    ping_monitor(project)
    if outcome.stale:
        get_run_logger().warning("%s", message := "\n".join(outcome.stale))
        return _reported(project, Completed(name=STALE, message=message, data=outcome))
    return outcome


def _persistently(request: Request, project: Project, trainer: str | None) -> Outcome:
    """Someone who started a run at a terminal hears of a fault at once. A deployment tries again.

    Prefect retries the task that failed. A fault that no task could mend calls for a fresh start.
    """
    pauses = project.retry_seconds if deployment.id else []
    for pause in pauses:
        try:
            return _attempt(request, project, pauses, trainer)
        except TransientError as error:
            if error.retried:
                raise
            get_run_logger().warning("%s Trying again in %g s.", error, pause)
            time.sleep(pause)
    return _attempt(request, project, pauses, trainer)


def _attempt(request: Request, project: Project, pauses: list[float], trainer: str | None) -> Outcome:
    presence = Presence(request.releases(project).output)
    presence.arrive(flow_run.id)
    with get_client(sync_client=True) as client:
        presence.mark_dead_as_crashed(client, project)

    @contextmanager
    def tracked(run: Run) -> Iterator[Tracked]:
        executor = Tracked(run, pauses, trainer)
        try:
            with executor:
                yield executor
        finally:
            if server_is_temporary.get():
                _wait_until_recorded(executor.finished)

    return pipeline.run(request, tracked)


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
