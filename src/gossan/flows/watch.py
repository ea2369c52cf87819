"""What `gossan serve` looks for between runs: the dead, the late, and alerts still to be sent."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled

from gossan.config.project import Project
from gossan.flows.alerts import report_ending, report_once
from gossan.flows.presence import Presence, bury

MISSED = "missed"  # the tag of a run whose lateness has been reported
REMEMBERED = timedelta(days=7)  # how long an undelivered alert is tried


@dataclass(frozen=True)
class Watch:
    project: Project
    presence: Presence
    deployments: list[UUID]

    def clear_up(self, served_here: list[UUID]) -> None:
        """Bury what an earlier `gossan serve` took on, even if that died before it could leave a trace."""
        with get_client(sync_client=True) as client, self.presence.guard:
            for run in self._runs(client, ["PENDING", "RUNNING", "CANCELLING"]):
                if run.deployment_id in served_here and not self.presence.is_alive(run.id):
                    bury(client, self.project, run)

    def look(self) -> None:
        now = datetime.now(UTC)
        with get_client(sync_client=True) as client:
            self.presence.bury_dead(client, self.project)
            self._catch_up(client, now)
            with self.presence.guard:
                for run in self._runs(client, ["FAILED", "CRASHED"], expected_start_time={"after_": now - REMEMBERED}):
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
