"""Run the project's schedules, and watch between runs for the dead, the late, and alerts still to be sent."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args
from uuid import UUID

import httpx
from filelock import FileLock, Timeout
from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import FlowRunSort
from prefect.deployments.runner import EntrypointType
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.states import Cancelled

from gossan.config.project import Event, Project
from gossan.errors import InputError, as_input_error
from gossan.flows.alerts import STALE, Presence, mark_crashed, report_ending, report_once
from gossan.flows.pipeline import Request
from gossan.flows.server import OwnServer, login_file, prefect_server
from gossan.flows.tracking import slug
from gossan.flows.update import fit, flow_for, national_update, parameters, regional_rescore, training
from gossan.store.fingerprints import fingerprint

MISSED = "missed"  # the tag of a run whose lateness has been reported
RECONNECT_SECONDS = 5
REMEMBERED = timedelta(days=7)  # how long an undelivered alert is tried


@dataclass(frozen=True)
class Watch:
    project: Project
    presence: Presence
    deployments: list[UUID]

    def clear_up(self, served_here: list[UUID]) -> None:
        """Mark as crashed what an earlier `gossan serve` took on, even if that died before it could leave a trace."""
        with get_client(sync_client=True) as client, self.presence.guard:
            for run in self._runs(client, ["PENDING", "RUNNING", "CANCELLING"]):
                if run.deployment_id in served_here and not self.presence.is_alive(run.id):
                    mark_crashed(client, self.project, run)

    def look(self) -> None:
        now = datetime.now(UTC)
        with get_client(sync_client=True) as client:
            client.read_deployment(self.deployments[0])  # a server that came back empty must be told of them again
            self.presence.mark_dead_as_crashed(client, self.project)
            self._catch_up(client, now)
            with self.presence.guard:
                recent = {"after_": now - REMEMBERED}
                failed = self._runs(client, ["FAILED", "CRASHED"], expected_start_time=recent)
                stale = self._runs(client, [], expected_start_time=recent, state={"name": {"any_": [STALE]}})
                for run in failed + stale:
                    assert run.state
                    if not report_ending(client, self.project, run, run.state):
                        break  # a silent webhook must not keep new runs waiting for the guard

    def _catch_up(self, client: SyncPrefectClient, now: datetime) -> None:
        """One run does the work of any number that are overdue, so keep the oldest of each kind."""
        kinds = set()
        for run in reversed(self._runs(client, ["SCHEDULED", "PENDING"], expected_start_time={"before_": now})):
            assert run.state
            assert run.expected_start_time
            kind = (run.deployment_id, str(sorted(run.parameters.items())))
            if not run.auto_scheduled or run.run_count:  # someone started it, or restarted it, by hand
                continue
            if kind in kinds and run.state.is_scheduled():
                client.set_flow_run_state(run.id, Cancelled(name="Skipped", message="An earlier run still waits."))
                continue
            kinds.add(kind)
            if now - run.expected_start_time > timedelta(minutes=self.project.alerts.late_minutes):
                message = f"The run due at {run.expected_start_time:%Y-%m-%d %H:%M} UTC did not start on time."
                report_once(client, self.project, run, "missed", message, MISSED)

    def _runs(self, client: SyncPrefectClient, states: list[str], **more: Any) -> list[FlowRun]:
        """Newest first."""
        chosen = {"deployment_id": {"any_": self.deployments}, "state": {"type": {"any_": states}}, **more}
        newest = FlowRunSort.EXPECTED_START_TIME_DESC
        return client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(chosen), sort=newest)


log = logging.getLogger(__name__)


def serve(request: Request, port: int, pool: str | None, training_pool: str | None) -> None:
    """Run until interrupted. A flow that has a pool is left to its workers; the others run here, one at a time."""
    project = request.project()
    _require_servable(request.file, project)
    output = request.releases(project).output
    with _sole_server(output), prefect_server(port) as server, suppress(KeyboardInterrupt):
        runner, watch = _register(request, project, pool, training_pool)
        _announce(project, is_own_server=server is not None)
        while True:
            try:
                return asyncio.run(_keep_going(runner, watch, server))
            except Exception as error:  # Prefect's runner gives up on a silent server in many ways
                if isinstance(error, InputError):
                    raise
                log.warning("Prefect's server was lost (%s). Waiting for it", type(error).__name__)
            runner, watch = _once_back(partial(_register, request, project, pool, training_pool), server)
            log.info("Prefect's server is back")


def _register(request: Request, project: Project, pool: str | None, training_pool: str | None) -> tuple[Runner, Watch]:
    """Tell the server of the project's deployments, and settle what was left unfinished."""
    output = request.releases(project).output
    _require_pools({name for name in (pool, training_pool) if name})
    # Schedules stay active at exit, so that the next start sees what was missed.
    runner = Runner(limit=1, prefetch_seconds=0, pause_on_shutdown=False)
    name = slug(project.name, fingerprint(str(output))[:6])  # two projects may share a name
    given = parameters(request)
    trains = dict(given)
    if training_pool and training_pool != pool:  # a pool's only worker cannot wait for a run on that same pool
        _deploy(runner, fit, name, {"gpu": "gpu" in training_pool.casefold()}, project, training_pool)
        trains["trainer"] = f"{fit.name}/{name}"
    flows: dict[Any, dict[str, Any]] = {national_update: trains, regional_rescore: given, training: trains}
    ids = [_deploy(runner, flow, name, own, project, pool) for flow, own in flows.items()]
    watch = Watch(project, Presence(output), ids)
    watch.clear_up([] if pool else ids)
    watch.look()
    return runner, watch


def _once_back(register: Callable[[], tuple[Runner, Watch]], server: OwnServer | None) -> tuple[Runner, Watch]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # the last runner's handler has nothing left to stop
    while True:
        time.sleep(RECONNECT_SECONDS)
        _revive(server)
        with get_client(sync_client=True) as client, suppress(httpx.HTTPError):
            client.hello()
            return register()


def _revive(server: OwnServer | None) -> None:
    if server and not server.is_running:
        log.warning("Prefect's server has stopped, and is being started again")
        server.restart()


def _require_servable(file: Path, project: Project) -> None:
    for event in get_args(Event):
        project.alerts.url(event)
    project.alerts.monitor_url()
    for name, schedule in project.schedules.items():
        if schedule.region and not project.regions:
            raise InputError(file, f"'schedules.{name}' names a region, but there are none", "Add 'regions'.")
        with as_input_error(
            f"{file}, 'schedules.{name}.cron'", "Use numbers, names, '*', ',', '-' and '/'.", ValueError
        ):
            CronSchedule(cron=schedule.cron, timezone=schedule.timezone)


@contextmanager
def _sole_server(output: Path) -> Iterator[None]:
    lock = FileLock(output / ".serve.lock")
    with as_input_error(output, "Check the disk's space and permissions.", OSError):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(output, "is already being served", "Stop the other 'gossan serve' first.") from None
    try:
        yield
    finally:
        lock.release()


def _require_pools(names: set[str]) -> None:
    with get_client(sync_client=True) as client:
        for name in sorted(names):
            try:
                client.read_work_pool(name)
            except ObjectNotFound:
                remedy = f"Create it with: prefect work-pool create '{name}' --type process"
                raise InputError(name, "is not a work pool on this Prefect server", remedy) from None


def _deploy(runner: Runner, flow: Flow, name: str, given: dict[str, Any], project: Project, pool: str | None) -> UUID:
    schedules = [
        DeploymentScheduleCreate(
            schedule=CronSchedule(cron=schedule.cron, timezone=schedule.timezone),
            parameters={"region": schedule.region} if schedule.region else {},
            slug=slug(title, fingerprint(title)[:4]),
        )
        for title, schedule in project.schedules.items()
        if flow_for(schedule.region, schedule.retrain) is flow
    ]
    deployment: Any = flow.to_deployment(
        name,
        schedules=schedules,
        parameters=given,
        work_pool_name=pool,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.model_fields_set.difference_update({"concurrency_limit", "concurrency_options"})  # keep the operator's
    _drop_leftovers(deployment.full_name, pool, {schedule.slug for schedule in schedules})
    return deployment.apply() if pool else cast(UUID, runner.add_deployment(deployment))


def _drop_leftovers(name: str, pool: str | None, slugs: set[str | None]) -> None:
    """Updating a deployment removes neither its last schedule nor its pool."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        old = client.read_deployment_by_name(name)
        for schedule in old.schedules:
            if schedule.slug not in slugs:
                client.delete_deployment_schedule(old.id, schedule.id)
        if old.work_pool_name and not pool:
            client.delete_deployment(old.id)


def _announce(project: Project, is_own_server: bool) -> None:
    for title, schedule in project.schedules.items():
        flow = flow_for(schedule.region, schedule.retrain)
        log.info("%s: %s at '%s', %s", title, flow.name, schedule.cron, schedule.timezone)
    if not project.schedules:
        log.info("There are no 'schedules', so runs start only from the UI")
    if is_own_server:
        log.info("Sign in with the line in %s", login_file())
    log.info("Serving %s. Prefect's UI is at %s", project.name, get_current_settings().ui_url)


async def _keep_going(runner: Runner, watch: Watch, server: OwnServer | None) -> None:
    running = asyncio.create_task(runner.start())
    while not (await asyncio.wait([running], timeout=runner.query_seconds))[0]:
        try:
            if not runner.stopping:  # the runs that it stops have not crashed
                await asyncio.to_thread(_revive, server)
                await asyncio.to_thread(watch.look)
        except (httpx.HTTPError, OSError) as error:
            log.warning("The runs could not be checked this time (%s)", type(error).__name__)
    running.result()
